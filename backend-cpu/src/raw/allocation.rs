//! The storage behind a buffer.

use std::alloc::{self, Layout};
use std::ptr::NonNull;

use ndkeel_core::{Error, Result};

use crate::host;

/// A cache line, and the widest vector.
const ALIGNMENT: usize = 64;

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
        let layout = Layout::array::<u8>(bytes.saturating_add(ALIGNMENT)).map_err(|_| refused())?;
        // SAFETY: the layout is not empty.
        let base = NonNull::new(unsafe { alloc::alloc_zeroed(layout) }).ok_or_else(refused)?;
        let allocation = Self { base, layout };
        #[cfg(target_os = "linux")]
        allocation.ask_for_huge_pages();
        Ok(allocation)
    }

    /// The usable bytes.
    pub(super) fn bytes(&self) -> *mut [u8] {
        let start = self.base.as_ptr().map_addr(|address| address.next_multiple_of(ALIGNMENT));
        std::ptr::slice_from_raw_parts_mut(start, self.layout.size() - ALIGNMENT)
    }

    /// Page faults otherwise cost more than most operations on a new array.
    #[cfg(target_os = "linux")]
    fn ask_for_huge_pages(&self) {
        const HUGE_PAGE: usize = 2 << 20;
        if self.layout.size() >= 2 * HUGE_PAGE {
            let start = self.base.as_ptr().map_addr(|address| address.next_multiple_of(HUGE_PAGE));
            let len = (self.layout.size() - (start.addr() - self.base.addr().get())) / HUGE_PAGE * HUGE_PAGE;
            // SAFETY: the range lies in this allocation, and the advice changes no contents. Refusal is harmless.
            unsafe { libc::madvise(start.cast(), len, libc::MADV_HUGEPAGE) };
        }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: `base` came from the global allocator with this layout.
        unsafe { alloc::dealloc(self.base.as_ptr(), self.layout) }
    }
}
