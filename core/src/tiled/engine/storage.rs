//! Host storage for scratch: anonymous memory up to a limit, and nameless files beyond it.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use memmap2::MmapMut;

use crate::backend::{ask_for_huge_pages, host};
use crate::base::{Error, ErrorKind, Result};
use crate::tiled::Runner;

/// Counts `bytes` against `scratch_memory` until it is dropped.
pub struct ScratchLease {
    bytes: u64,
    held: Arc<AtomicU64>,
}

impl Drop for ScratchLease {
    fn drop(&mut self) {
        self.held.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

/// Storage that starts as zeros.
pub enum ScratchStorage {
    Memory(MmapMut, ScratchLease),
    File(File),
}

impl Runner {
    /// Storage in memory, if `scratch_memory` has that much room beside what is `held`, and if most of the process's
    /// room is then left for the tiles. Otherwise in a file.
    pub(in crate::tiled) fn scratch_storage(&self, bytes: usize, held: &Arc<AtomicU64>) -> Result<ScratchStorage> {
        let lease = ScratchLease { bytes: bytes as u64, held: held.clone() };
        let fits = held.fetch_add(lease.bytes, Ordering::Relaxed).saturating_add(lease.bytes) <= self.scratch_memory;
        if fits && lease.bytes <= host::room() / 4 {
            match fresh_pages(bytes) {
                Err(error) if error.kind() == ErrorKind::OutOfMemory => {}
                pages => return Ok(ScratchStorage::Memory(pages?, lease)),
            }
        }
        let folder = self.scratch_folder.clone().unwrap_or_else(std::env::temp_dir);
        let file = tempfile::tempfile_in(&folder).and_then(|file| file.set_len(lease.bytes).map(|()| file));
        file.map(ScratchStorage::File).map_err(|error| Error::from(error).in_file(&folder))
    }
}

/// Memory that is aligned for any element, and goes back to the system when dropped.
pub(super) fn fresh_pages(bytes: usize) -> Result<MmapMut> {
    let budget_error = || Error::out_of_memory("the host", bytes as u64, 0);
    let pages = host::allocate(bytes, || MmapMut::map_anon(bytes).ok(), budget_error)?;
    ask_for_huge_pages(&raw const *pages);
    Ok(pages)
}
