//! [DLPack](https://dmlc.github.io/dlpack/latest/): arrays to and from NumPy, CuPy, PyTorch, JAX and others, without
//! a copy, on the CPU and CUDA.
//!
//! ```
//! # let dev = ndkeel_core::Device::new(ndkeel_cpu::CpuBackend::new());
//! # use ndkeel_core::{Array, dlpack};
//! let a = Array::<f32>::eye(&dev, 3)?;
//! let pointer = a.to_dlpack(None)?.into_raw(); // For a capsule named "dltensor_versioned".
//!
//! // SAFETY: the pointer is a DLPack tensor that nothing else will delete.
//! let tensor = unsafe { dlpack::Tensor::from_raw(pointer) };
//! let b = Array::<f32>::from_dlpack(&dev, tensor, None)?;
//! assert_eq!(a.as_ptr()?, b.as_ptr()?);
//! # Ok::<(), ndkeel_core::Error>(())
//! ```
//!
//! Each call takes the other library's CUDA stream, and orders the two streams without making the host wait. `None` is
//! right for any stream, at the price of waiting for more. The CPU needs none. Deleting a tensor that ndkeel has lent
//! queues nothing, so it may happen while the other library captures a graph.
#![expect(unsafe_code, reason = "DLPack is a C interface")]

mod abi;
mod export;
mod import;

use std::ffi::c_void;
use std::fmt;
use std::ptr::NonNull;

use crate::base::{DType, Result, fail};
use abi::{DLManagedTensor, DLManagedTensorVersioned, DLTensor};

/// An owned DLPack tensor. Dropping it calls its deleter.
pub struct Tensor(NonNull<DLManagedTensorVersioned>);

// SAFETY: its description never changes, and `from_raw` demands a deleter that any thread may call.
unsafe impl Send for Tensor {}
// SAFETY: shared references only read the description.
unsafe impl Sync for Tensor {}

impl Tensor {
    /// Takes over a `DLManagedTensorVersioned`.
    ///
    /// # Safety
    ///
    /// The tensor must be valid, describe its memory truly, and have a deleter that any thread may call and nothing
    /// else will. From its import until that call, nothing may write between its lowest and its highest element. A
    /// `bool` must be 0 or 1.
    pub unsafe fn from_raw(pointer: NonNull<c_void>) -> Self {
        Self(pointer.cast())
    }

    /// Takes over a `DLManagedTensor`, the structure of DLPack 0.x.
    ///
    /// # Safety
    ///
    /// As for [`from_raw`](Self::from_raw).
    pub unsafe fn from_raw_unversioned(pointer: NonNull<c_void>) -> Self {
        struct OwnedUnversioned(NonNull<DLManagedTensor>);
        impl Drop for OwnedUnversioned {
            fn drop(&mut self) {
                // SAFETY: the tensor is valid, and this is the only call of its deleter.
                unsafe { self.0.as_ref().deleter.inspect(|delete| delete(self.0.as_ptr())) };
            }
        }
        let owned = OwnedUnversioned(pointer.cast());
        // SAFETY: the caller vouches for it.
        Self::new(unsafe { owned.0.as_ref() }.description, 0, owned)
    }

    /// Gives up the tensor as a `DLManagedTensorVersioned`. The receiver must call its deleter, once.
    pub fn into_raw(self) -> NonNull<c_void> {
        std::mem::ManuallyDrop::new(self).0.cast()
    }

    /// Gives up the tensor as a `DLManagedTensor`, for a receiver that knows only DLPack 0.x. That structure has no
    /// read-only flag, but the result of [`to_dlpack`](crate::Array::to_dlpack) still must not be written.
    ///
    /// # Errors
    ///
    /// `Unsupported` for a tensor of a later major version than 1.
    pub fn into_raw_unversioned(self) -> Result<NonNull<c_void>> {
        unsafe extern "C" fn delete(tensor: *mut DLManagedTensor) {
            // SAFETY: both boxes are the ones made below, and a deleter is called once.
            drop(unsafe { Box::from_raw(Box::from_raw(tensor).context.cast::<Tensor>()) });
        }
        let (description, context) = (*self.description()?, Box::into_raw(Box::new(self)).cast());
        Ok(NonNull::from(Box::leak(Box::new(DLManagedTensor { description, context, deleter: Some(delete) }))).cast())
    }

    /// The type of the elements, if ndkeel has it.
    pub fn dtype(&self) -> Option<DType> {
        let own = self.description().ok()?.dtype;
        DType::ALL.iter().copied().find(|&dtype| own == dtype.into())
    }

    /// `owner` keeps alive all that `description` points to.
    fn new<O>(description: DLTensor, flags: u64, owner: O) -> Self {
        unsafe extern "C" fn delete<O>(tensor: *mut DLManagedTensorVersioned) {
            // SAFETY: both boxes are the ones made below, and a deleter is called once.
            drop(unsafe { Box::from_raw(Box::from_raw(tensor).context.cast::<O>()) });
        }
        let context = Box::into_raw(Box::new(owner)).cast();
        let tensor =
            DLManagedTensorVersioned { version: abi::VERSION, context, deleter: Some(delete::<O>), flags, description };
        Self(NonNull::from(Box::leak(Box::new(tensor))))
    }

    fn description(&self) -> Result<&DLTensor> {
        // SAFETY: every version starts with its number, and the rest is read only if it is the one declared here.
        unsafe {
            match (*self.0.as_ptr()).version {
                [1, _] => Ok(&self.0.as_ref().description),
                [major, _] => fail!(Unsupported, "the tensor is of DLPack {major}; ask for version 1"),
            }
        }
    }
}

impl Drop for Tensor {
    fn drop(&mut self) {
        // SAFETY: every version has its deleter in this place, and this is its only call.
        unsafe { (*self.0.as_ptr()).deleter.inspect(|delete| delete(self.0.as_ptr())) };
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tensor").field("dtype", &self.dtype()).finish_non_exhaustive()
    }
}
