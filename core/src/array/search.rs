//! Finding elements: those that are not zero, and their places in other arrays.

use super::Array;
use crate::error::fail;
use crate::health::operation;
use crate::tensor::check_same_device;
use crate::{Element, Ordered, Result};

/// On which side of equal elements [`Array::searchsorted`] puts a value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Side {
    /// Before them.
    #[default]
    Left,
    /// After them.
    Right,
}

/// Searching.
impl<T: Element> Array<T> {
    /// For each axis, the coordinates of the elements that are not zero, in row-major order. Waits for the device.
    ///
    /// # Errors
    ///
    /// `Shape` for a 0-d array.
    pub fn nonzero(&self) -> Result<Vec<Array<i64>>> {
        operation("nonzero", &[self.shape()], || Ok(self.tensor.nonzero()?.into_iter().map(Array::wrap).collect()))
    }

    /// Whether each element equals one of `members`, which may have any shape. NaN equals nothing.
    ///
    /// # Errors
    ///
    /// `DeviceMismatch` if they are on another device.
    pub fn isin(&self, members: &Self) -> Result<Array<bool>> {
        operation("isin", &[self.shape(), members.shape()], || {
            check_same_device(self.device(), members.device())?;
            self.tensor.is_in(&members.tensor).map(Array::wrap)
        })
    }
}

impl<T: Ordered> Array<T> {
    /// Where each of `values` would go in this array, which is [sorted](Self::sort), to keep it so.
    ///
    /// ```
    /// # use ndkeel_core::{Array, Device, Side};
    /// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
    /// let (sorted, values) = (Array::from_slice(&dev, &[1, 3, 3], &[3])?, Array::from_slice(&dev, &[3, 0], &[2])?);
    /// assert_eq!(sorted.searchsorted(&values, Side::Left)?.to_vec()?, [1, 0]);
    /// assert_eq!(sorted.searchsorted(&values, Side::Right)?.to_vec()?, [3, 0]);
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `Shape` unless this array has one axis. That it is sorted is not checked.
    pub fn searchsorted(&self, values: &Self, side: Side) -> Result<Array<i64>> {
        operation("searchsorted", &[self.shape(), values.shape()], || {
            check_same_device(self.device(), values.device())?;
            if self.ndim() != 1 {
                fail!(Shape, "the sorted array must have one axis");
            }
            self.tensor.count_before(&values.tensor, side == Side::Right).map(Array::wrap)
        })
    }
}
