//! Arrays that last from one pass to the next: in host memory up to a limit, and in nameless files beyond it.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use memmap2::MmapMut;
use parking_lot::RwLock;

use super::host::Medium;
use super::shared::SharedMemory;
use super::{Host, Run};
use crate::backend::{ask_for_huge_pages, host};
use crate::base::{DType, Error, Result, check_shape};
use crate::tiled::Runner;

/// Bytes counted as a call's scratch memory, for as long as this lives.
pub struct Lease {
    bytes: u64,
    held: Arc<AtomicU64>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.held.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

/// Zeros.
pub enum Space {
    Memory(MmapMut, Lease),
    File(File),
}

impl Runner {
    /// In memory, if `scratch_memory` has that much room beside what is `held`, and if that leaves most of the
    /// process's room to the tiles.
    pub(in crate::tiled) fn space(&self, bytes: usize, held: &Arc<AtomicU64>) -> Result<Space> {
        let lease = Lease { bytes: bytes as u64, held: held.clone() };
        let fits = held.fetch_add(lease.bytes, Ordering::Relaxed).saturating_add(lease.bytes) <= self.scratch_memory;
        if let Some(Ok(pages)) = (fits && lease.bytes <= host::room() / 4).then(|| fresh_pages(bytes)) {
            return Ok(Space::Memory(pages, lease));
        }
        let folder = self.scratch_folder.clone().unwrap_or_else(std::env::temp_dir);
        let file = tempfile::tempfile_in(&folder).and_then(|file| file.set_len(lease.bytes).map(|()| file));
        file.map(Space::File).map_err(|error| Error::from(error).in_file(&folder))
    }
}

impl Run<'_> {
    /// The caller writes each element before it reads it.
    pub fn scratch(&self, dtype: DType, shape: &[usize]) -> Result<Host<'static>> {
        check_shape(shape, dtype)?;
        let bytes = shape.iter().product::<usize>() * dtype.size();
        let medium = match self.runner.space(bytes, &self.scratch_held)? {
            Space::Memory(pages, lease) => Medium::Memory { bytes: SharedMemory::owning(pages), _lease: Some(lease) },
            Space::File(file) => Medium::File(RwLock::new(file)),
        };
        Ok(Host::new(dtype, shape, medium))
    }

    /// Room for a step on the way to `output`: that array itself if it can serve, and otherwise scratch.
    pub fn scratch_in<'a>(&self, output: &Host<'a>, dtype: DType, shape: &[usize]) -> Result<Host<'a>> {
        let serves = output.can_hold_scratch() && output.dtype == dtype && *output.shape == *shape;
        if serves { Ok(output.clone()) } else { self.scratch(dtype, shape) }
    }
}

/// Memory that is aligned for any element, and goes back to the system when dropped.
pub(super) fn fresh_pages(bytes: usize) -> Result<MmapMut> {
    let refusal = || Error::out_of_memory("the host", bytes as u64, 0);
    let pages = host::allocate(bytes, || MmapMut::map_anon(bytes).ok(), refusal)?;
    ask_for_huge_pages(&raw const *pages);
    Ok(pages)
}
