//! The storage behind a buffer.

use std::alloc::{self, Layout};
use std::ptr::NonNull;

use ndkeel_core::backend::ask_for_huge_pages;
use ndkeel_core::{Error, Result};

use crate::host;

/// In bytes. The widest vector is as large.
pub const CACHE_LINE: usize = 64;

/// Bytes on the heap that start on a cache line and are always initialised.
pub struct Allocation {
    base: NonNull<u8>,
    layout: Layout,
}

// SAFETY: it owns plain bytes, which any thread may free.
unsafe impl Send for Allocation {}
// SAFETY: a shared reference gives only a raw pointer; `Region` answers for its use.
unsafe impl Sync for Allocation {}

impl Allocation {
    pub fn new(bytes: usize) -> Result<Self> {
        let refused = || Error::out_of_memory("the host", bytes as u64, host::free_memory());
        // Aligned by hand: asked for more than its usual alignment, the system allocator writes the zeros itself,
        // instead of mapping pages that are zeroed on first touch.
        let layout = Layout::array::<u8>(bytes.saturating_add(CACHE_LINE)).map_err(|_| refused())?;
        // SAFETY: the layout is not empty.
        let base = NonNull::new(unsafe { alloc::alloc_zeroed(layout) }).ok_or_else(refused)?;
        let allocation = Self { base, layout };
        ask_for_huge_pages(allocation.bytes());
        Ok(allocation)
    }

    /// The usable bytes.
    pub(super) fn bytes(&self) -> *mut [u8] {
        let start = self.base.as_ptr().map_addr(|address| address.next_multiple_of(CACHE_LINE));
        std::ptr::slice_from_raw_parts_mut(start, self.layout.size() - CACHE_LINE)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: `base` came from the global allocator with this layout.
        unsafe { alloc::dealloc(self.base.as_ptr(), self.layout) }
    }
}
