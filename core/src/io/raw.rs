//! Raw pointers and streams, for the user's own kernels.

use crate::array::Array;
use crate::base::{Element, Result};
use crate::runtime::{Tensor, operation};

/// Raw access, on the CPU and CUDA. On CUDA the pointers are the device's, and are for work that is queued on
/// [its stream](crate::Device::stream) while the array lives. `examples/own_kernel.rs` shows that.
impl<T: Element> Array<T> {
    /// The step along each axis, in elements. A view's may be negative or zero; for a length of 1 it means nothing.
    pub fn strides(&self) -> &[isize] {
        &self.tensor().layout().strides
    }

    /// Whether the elements are dense and in row-major order. Those of a [`copy`](Self::copy) are.
    pub fn is_contiguous(&self) -> bool {
        self.tensor().layout().is_contiguous()
    }

    /// The address of element `[0, 0, ..]`, for reading only, until the array is next changed. The others are at its
    /// [`strides`](Self::strides). It is null for an empty array.
    ///
    /// # Errors
    ///
    /// `Unsupported` on wgpu, whose memory has no addresses.
    pub fn as_ptr(&self) -> Result<*const T> {
        operation("as_ptr", &[self.shape()], || Ok(self.tensor().address()?.cast_const().cast()))
    }

    /// The address of the elements, dense and in row-major order, for reading and writing until the array is next
    /// used. They are copied first if they lie otherwise, or if anything shares them.
    ///
    /// ```
    /// # let dev = ndkeel_core::Device::new(ndkeel_cpu::CpuBackend::new());
    /// # use ndkeel_core::Array;
    /// let mut a = Array::<f32>::zeros(&dev, &[2])?;
    /// let snapshot = a.clone();
    /// // SAFETY: on the CPU, the pointer is the host's.
    /// unsafe { a.as_mut_ptr()?.write(7.0) };
    /// assert_eq!((a.to_vec()?, snapshot.to_vec()?), (vec![7.0, 0.0], vec![0.0, 0.0]));
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `Unsupported` on wgpu.
    pub fn as_mut_ptr(&mut self) -> Result<*mut T> {
        let shape = self.shape().to_vec();
        operation("as_mut_ptr", &[&shape], || {
            self.device().sharing()?;
            *self.tensor_mut() = self.tensor().contiguous()?;
            self.tensor_mut().make_writable()?;
            Ok(self.tensor().address()?.cast())
        })
    }
}

impl Tensor {
    /// Of element `[0, 0, ..]`, or null if there is none.
    pub fn address(&self) -> Result<*mut u8> {
        let sharing = self.device().sharing()?;
        if self.size() == 0 {
            return Ok(std::ptr::null_mut());
        }
        let view = self.view()?;
        Ok(self.device().guarded(|| sharing.address(view.buffer()))?.wrapping_add(view.byte_offset()))
    }
}
