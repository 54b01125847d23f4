//! Reading by arrays of indices, and by masks.

use super::Array;
use crate::health::operation;
use crate::layout::resolve_axis;
use crate::tensor::{Tensor, check_same_device};
use crate::{Axis, Element, Operand, Result};

/// Gathering. Negative indices count from the end. One out of range is an `Index` error; checking for that waits for
/// the device.
impl<T: Element> Array<T> {
    /// The slices at `indices` along `axis`. The axes of `indices` take its place.
    ///
    /// ```
    /// # use ndkeel_core::{Array, Device};
    /// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
    /// let a = Array::from_slice(&dev, &[1, 2, 3, 4, 5, 6], &[2, 3])?;
    /// assert_eq!(a.take(&Array::from_slice(&dev, &[-1, 0], &[2])?, 1)?.to_vec()?, [3, 1, 6, 4]);
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    pub fn take(&self, indices: &Array<i64>, axis: impl Axis) -> Result<Self> {
        self.gather("take", indices, axis, Tensor::take)
    }

    /// `out[.., i, ..] = self[.., indices[.., i, ..], ..]`, as for the result of [`argsort`](Self::argsort).
    /// `indices` has as many axes as the array, and the others broadcast.
    ///
    /// # Errors
    ///
    /// `Shape` if they do not.
    pub fn take_along_axis(&self, indices: &Array<i64>, axis: impl Axis) -> Result<Self> {
        self.gather("take_along_axis", indices, axis, Tensor::take_along)
    }

    fn gather(
        &self,
        name: &'static str,
        indices: &Array<i64>,
        axis: impl Axis,
        gather: fn(&Tensor, &Tensor, usize) -> Result<Tensor>,
    ) -> Result<Self> {
        operation(name, &[self.shape(), indices.shape()], || {
            check_same_device(self.device(), indices.device())?;
            let axis = resolve_axis(axis, self.ndim())?;
            gather(&self.tensor, &indices.tensor.checked_indices(self.shape()[axis])?, axis).map(Self::wrap)
        })
    }
}

impl<T: Element> Array<T> {
    /// The elements or slices at which `mask` is true, in row-major order: NumPy's `a[mask]`. One axis takes the place
    /// of the leading ones that the mask covers. Waits for the device.
    ///
    /// ```
    /// # use ndkeel_core::{Array, Device};
    /// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
    /// let a = Array::from_slice(&dev, &[1, -2, -3, 4], &[2, 2])?;
    /// assert_eq!(a.take_masked(a.greater(0))?.to_vec()?, [1, 4]);
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `Shape` unless the array's shape starts with the mask's.
    pub fn take_masked(&self, mask: impl Operand<Element = bool>) -> Result<Self> {
        self.derive("take_masked", |tensor| tensor.take_masked(&mask.into_piece()?.into_lazy()?.materialize()?))
    }
}
