//! The storage behind a buffer.

use std::alloc::{self, Layout};
use std::ptr::NonNull;

use ndkeel_core::backend::host::allocate;
use ndkeel_core::backend::{Buffer, ask_for_huge_pages};
use ndkeel_core::{Error, ErrorKind, Result};

use crate::host;

/// In bytes. The widest vector is as large.
pub const CACHE_LINE: usize = 64;

/// Initialised bytes: our own on the heap, which start on a cache line, or another library's.
pub struct HostAllocation {
    bytes: *mut [u8],
    _owner: Box<dyn Send + Sync>,
}

// SAFETY: any thread may use or free plain bytes.
unsafe impl Send for HostAllocation {}
// SAFETY: a shared reference gives only a raw pointer; whoever dereferences it answers for races.
unsafe impl Sync for HostAllocation {}

impl HostAllocation {
    pub fn new(size: usize) -> Result<Self> {
        let refused = || host::out_of_memory(size);
        // Aligned by hand: asked for more than its usual alignment, the system allocator writes the zeros itself,
        // instead of mapping pages that are zeroed on first touch.
        let layout = Layout::array::<u8>(size.saturating_add(CACHE_LINE)).map_err(|_| refused())?;
        // SAFETY: the layout is not empty.
        let attempt = || NonNull::new(unsafe { alloc::alloc_zeroed(layout) }).map(|base| Heap { base, layout });
        let heap = allocate(size, attempt, refused)?;
        let start = heap.base.as_ptr().map_addr(|address| address.next_multiple_of(CACHE_LINE));
        let bytes = std::ptr::slice_from_raw_parts_mut(start, size);
        ask_for_huge_pages(bytes);
        Ok(Self { bytes, _owner: Box::new(heap) })
    }

    /// # Safety
    ///
    /// The bytes must be initialised, and valid until `owner` is dropped.
    pub unsafe fn borrowed(bytes: *mut [u8], owner: Box<dyn Send + Sync>) -> Self {
        Self { bytes, _owner: owner }
    }

    pub fn bytes(&self) -> *mut [u8] {
        self.bytes
    }
}

/// The `len` bytes that lie `offset` bytes into the storage of `buffer`.
#[inline]
pub fn bytes_in(buffer: &Buffer, offset: usize, len: usize) -> Result<*mut [u8]> {
    let bytes = buffer.storage::<HostAllocation>()?.bytes;
    if offset.saturating_add(len) > bytes.len() {
        let message = format!("{len} bytes at {offset} do not fit an allocation of {}", bytes.len());
        return Err(Error::new(ErrorKind::Internal, message));
    }
    Ok(std::ptr::slice_from_raw_parts_mut(bytes.cast::<u8>().wrapping_add(offset), len))
}

/// Hints that `len` bytes from `start` on will be used soon. Any address will do.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables, reason = "only x86 has a stable hint"))]
pub fn prefetch<T>(start: *const T, len: usize) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0..len).step_by(CACHE_LINE) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 has the instruction, which accesses nothing and never faults.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(start.wrapping_byte_add(offset).cast()) };
    }
}

/// Frees a block of the global allocator when it is dropped.
struct Heap {
    base: NonNull<u8>,
    layout: Layout,
}

// SAFETY: any thread may free the bytes.
unsafe impl Send for Heap {}
// SAFETY: a shared reference gives no access to the bytes.
unsafe impl Sync for Heap {}

impl Drop for Heap {
    fn drop(&mut self) {
        // SAFETY: `base` came from the global allocator with this layout.
        unsafe { alloc::dealloc(self.base.as_ptr(), self.layout) }
    }
}
