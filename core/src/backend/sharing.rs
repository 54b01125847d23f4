//! Sharing a device's memory with other libraries in the process.
#![expect(unsafe_code, reason = "foreign pointers cannot be checked")]

use std::any::Any;
use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::Arc;

use super::Buffer;
use crate::base::Result;

/// A CUDA stream, as a `CUstream` or `cudaStream_t`.
#[derive(Clone, Debug)]
pub struct Stream {
    handle: usize,
    /// A device's own stream lives as long as the device.
    _owner: Option<Arc<dyn Any + Send + Sync>>,
}

impl Stream {
    /// The legacy default stream, on which CuPy and PyTorch work unless told otherwise.
    pub const DEFAULT: Self = Self { handle: 1, _owner: None };

    /// The stream with this handle, which is also its number in Python's `__dlpack__(stream=...)`.
    ///
    /// # Safety
    ///
    /// The stream must exist whenever this value is passed to ndkeel.
    pub unsafe fn from_raw(handle: *mut c_void) -> Self {
        Self { handle: handle.expose_provenance(), _owner: None }
    }

    /// A stream that exists as long as `owner` does.
    pub(crate) fn owned_by(handle: NonNull<c_void>, owner: Arc<dyn Any + Send + Sync>) -> Self {
        Self { handle: handle.as_ptr().expose_provenance(), _owner: Some(owner) }
    }

    /// The `CUstream` or `cudaStream_t`.
    pub fn as_raw(&self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.handle)
    }
}

/// The part of a backend that gives its arrays raw pointers, and lets them travel by [DLPack](crate::dlpack).
///
/// # Safety
///
/// [`address`](Self::address) must return where the storage really is, in the memory that [`place`](Self::place) names.
/// A [`stream`](Self::stream) must live as long as the backend.
pub unsafe trait Sharing {
    /// DLPack's `DLDeviceType`, and the device's number.
    fn place(&self) -> (i32, i32);
    /// Where a buffer's storage starts.
    fn address(&self, buffer: &Buffer) -> Result<*mut u8>;
    /// A buffer over another library's memory, which jobs will only read. Dropping it drops `owner`, once the work
    /// queued on it is done.
    ///
    /// # Safety
    ///
    /// The bytes must be in this device's memory, and stay valid and unchanged until `owner` is dropped.
    unsafe fn adopt(&self, start: NonNull<u8>, bytes: usize, owner: Box<dyn Send + Sync>) -> Result<Buffer>;

    /// The stream that orders this backend's work. `None`, the default, means that jobs finish before they return.
    fn stream(&self) -> Option<NonNull<c_void>> {
        None
    }
    /// Makes `other` wait for the work queued here so far.
    fn precede(&self, _other: &Stream) -> Result<()> {
        Ok(())
    }
    /// Makes later work here wait for what is queued so far on `other`, or with `None` on any stream of the device.
    fn follow(&self, _other: Option<&Stream>) -> Result<()> {
        Ok(())
    }
    /// Another library has given `buffer` back, and may still have work queued on it, on any stream. Whatever next
    /// uses or frees the buffer must wait for that work.
    ///
    /// A garbage collector may cause this call at any time, as while its library captures a graph. So it is best to
    /// leave the device alone until that next use.
    fn take_back(&self, _buffer: &Buffer) -> Result<()> {
        self.follow(None)
    }
}
