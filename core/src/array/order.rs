//! Sorting and selection.

use super::Array;
use crate::health::operation;
use crate::layout::resolve_axis;
use crate::{Axis, Element, Ordered, Result};

/// Which end comes first. NaNs come last in both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Order {
    /// The smallest first.
    #[default]
    Ascending,
    /// The largest first.
    Descending,
}

/// The result of [`Array::top_k`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TopK<T: Element> {
    /// The `k` values, in order.
    pub values: Array<T>,
    /// Their positions along the axis.
    pub indices: Array<i64>,
}

/// Ordering. Equal elements keep their order, −0 equals +0, and NaNs of either sign come last. An axis out of
/// range is an `Axis` error.
impl<T: Ordered> Array<T> {
    /// Sorted along an axis, ascending.
    pub fn sort(&self, axis: impl Axis) -> Result<Self> {
        self.sort_with(axis, Order::Ascending)
    }

    /// Sorted along an axis, in either order.
    pub fn sort_with(&self, axis: impl Axis, order: Order) -> Result<Self> {
        self.derive("sort", |keys| keys.sort(resolve_axis(axis, keys.rank())?, order == Order::Descending))
    }

    /// The positions that would sort an axis, ascending.
    pub fn argsort(&self, axis: impl Axis) -> Result<Array<i64>> {
        self.argsort_with(axis, Order::Ascending)
    }

    /// The positions that would sort an axis, in either order.
    pub fn argsort_with(&self, axis: impl Axis, order: Order) -> Result<Array<i64>> {
        self.derive("argsort", |keys| keys.argsort(resolve_axis(axis, keys.rank())?, order == Order::Descending))
    }

    /// The first `k` elements of a sort: the smallest for [`Order::Ascending`]. Ties go to the lower index.
    ///
    /// ```
    /// # use ndkeel_core::{Array, Device, Order};
    /// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
    /// let top = Array::from_slice(&dev, &[5, 9, 5, 1], &[4])?.top_k(2, 0, Order::Descending)?;
    /// assert_eq!((top.values.to_vec()?, top.indices.to_vec()?), (vec![9, 5], vec![1, 0]));
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `InvalidArgument` if `k` exceeds the axis's length.
    pub fn top_k(&self, k: usize, axis: impl Axis, order: Order) -> Result<TopK<T>> {
        operation("top_k", &[self.shape()], || {
            let (values, indices) =
                self.tensor.top_k(k, resolve_axis(axis, self.ndim())?, order == Order::Descending)?;
            Ok(TopK { values: Self::wrap(values), indices: Array::wrap(indices) })
        })
    }
}
