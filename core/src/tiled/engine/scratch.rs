//! Arrays that last from one pass to the next: in host memory up to a limit, and in nameless files beyond it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use memmap2::MmapMut;
use parking_lot::RwLock;

use super::host::Medium;
use super::shared::SharedMemory;
use super::{Host, Run};
use crate::backend::ask_for_huge_pages;
use crate::layout::check_shape;
use crate::{DType, Error, Result};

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

impl Run<'_> {
    /// The caller writes each element before it reads it.
    pub fn scratch(&self, dtype: DType, shape: &[usize]) -> Result<Host<'static>> {
        check_shape(shape, dtype)?;
        let bytes = shape.iter().product::<usize>() * dtype.size();
        let lease = Lease { bytes: bytes as u64, held: self.scratch_held.clone() };
        let fits = lease.held.fetch_add(lease.bytes, Ordering::Relaxed) + lease.bytes <= self.runner.scratch_memory;
        let medium = match fits.then(|| fresh_pages(bytes)) {
            Some(Ok(pages)) => Medium::Memory { bytes: SharedMemory::owning(pages), _lease: Some(lease) },
            _ => {
                let folder = self.runner.scratch_folder.clone().unwrap_or_else(std::env::temp_dir);
                let file = tempfile::tempfile_in(&folder).map_err(|error| Error::from(error).in_file(&folder))?;
                Medium::File(RwLock::new(file))
            }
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
    let pages = MmapMut::map_anon(bytes).map_err(|_| Error::out_of_memory("the host", bytes as u64, 0))?;
    ask_for_huge_pages(&raw const *pages);
    Ok(pages)
}
