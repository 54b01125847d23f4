//! The typed array that users hold. Its methods check their arguments and hand over to [`Tensor`].

mod arrange;
mod bins;
mod create;
mod display;
mod index;
mod interop;
mod order;
mod quantile;
mod search;
mod unique;
mod views;
mod write;

pub use arrange::Padding;
pub use bins::{Bins, Histogram};
pub use create::Indexing;
pub use interop::{NalgebraMatrix, NdarrayArray};
pub use order::{Order, TopK};
pub use search::Side;
pub use unique::{UniqueAll, UniqueCounts, UniqueInverse};
pub use views::broadcast_shapes;

use std::marker::PhantomData;

use crate::health::operation;
use crate::tensor::Tensor;
use crate::{DType, Device, Element, Result};

/// An n-dimensional array on a [`Device`].
///
/// Clones and views are snapshots that share storage. Writing takes `&mut self` and first copies storage that is
/// shared, so no write is ever seen through another array, on any thread.
///
/// Calls queue work and may return before it has run; reading a result on the host waits for it. Any call that
/// makes an array can return `OutOfMemory` or `SizeOverflow`, and any call at all `DeviceLost`.
///
/// ```
/// # use ndkeel_core::{Array, Device, s};
/// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
/// let mut a = Array::from_slice(&dev, &[1.0, 2.0, 3.0, 4.0], &[2, 2])?;
/// let first_row = a.slice(s![0])?;
/// a.update(|a| a * 10.0)?;
/// assert_eq!(a.sum(0)?.to_vec()?, [40.0, 60.0]);
/// assert_eq!(first_row.to_vec()?, [1.0, 2.0]);
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Array<T> {
    pub(crate) tensor: Tensor,
    element: PhantomData<T>,
}

impl<T: Element> Array<T> {
    pub(crate) fn wrap(tensor: Tensor) -> Self {
        debug_assert_eq!(tensor.dtype(), T::DTYPE);
        Self { tensor, element: PhantomData }
    }

    /// Runs a public method that makes another array from this one.
    pub(crate) fn derive<U: Element>(
        &self,
        name: &'static str,
        body: impl FnOnce(&Tensor) -> Result<Tensor>,
    ) -> Result<Array<U>> {
        operation(name, &[self.shape()], || body(&self.tensor).map(Array::wrap))
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.tensor.shape()
    }

    /// The number of axes.
    pub fn ndim(&self) -> usize {
        self.tensor.rank()
    }

    /// The number of elements.
    pub fn size(&self) -> usize {
        self.tensor.size()
    }

    /// The element type, as a run-time value.
    pub fn dtype(&self) -> DType {
        T::DTYPE
    }

    /// Where the elements live.
    pub fn device(&self) -> &Device {
        self.tensor.device()
    }

    /// The elements on the host, in row-major order.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        operation("to_vec", &[self.shape()], || self.tensor.to_vec())
    }

    /// The only element.
    ///
    /// # Errors
    ///
    /// `Shape` unless there is exactly one.
    pub fn item(&self) -> Result<T> {
        operation("item", &[self.shape()], || self.tensor.item())
    }

    /// This array on another device, copied through the host.
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        self.derive("to_device", |tensor| tensor.to_device(device))
    }

    /// A dense, row-major copy in storage of its own. Use it to let go of a large array that a small view keeps alive.
    pub fn copy(&self) -> Result<Self> {
        self.derive("copy", |tensor| tensor.lazy().eval())
    }
}
