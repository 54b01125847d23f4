//! Pointers into device memory.

use std::marker::PhantomData;

/// A device address that borrows the memory it points into, so that the memory cannot return to the cache before the
/// work that uses it is queued. Like a raw pointer it has no bounds: offsetting it is safe, and using it is not.
#[derive(Clone, Copy, Debug)]
pub struct DevicePtr<'a> {
    address: u64,
    memory: PhantomData<&'a [u8]>,
}

impl DevicePtr<'_> {
    /// Tells a kernel that an optional array is absent.
    pub const NULL: Self = Self { address: 0, memory: PhantomData };

    /// # Safety
    ///
    /// The memory at `address` must stay allocated for the lifetime that the caller chooses.
    pub unsafe fn from_address(address: u64) -> Self {
        Self { address, memory: PhantomData }
    }

    pub fn address(self) -> u64 {
        self.address
    }

    /// The form that NVIDIA's libraries take. The host never dereferences it.
    #[expect(clippy::cast_possible_truncation, reason = "ndkeel-core builds only for 64-bit targets")]
    pub fn as_raw<T>(self) -> *mut T {
        std::ptr::without_provenance_mut(self.address as usize)
    }

    pub fn byte_add(self, bytes: usize) -> Self {
        self.byte_offset(bytes.cast_signed())
    }

    pub fn byte_offset(self, bytes: isize) -> Self {
        Self { address: self.address.wrapping_add_signed(bytes as i64), ..self }
    }

    pub fn is_aligned_to(self, bytes: usize) -> bool {
        self.address.is_multiple_of(bytes as u64)
    }
}
