//! Takes some matrices out of a batch, to be redone in double precision, and puts their results back.

use crate::base::{DType, Result};
use crate::runtime::{Device, Tensor};

/// `x` in double precision, on the device that [computes in that](Device::for_double_precision).
pub(super) fn widened(x: &Tensor) -> Result<Tensor> {
    let device = x.device().for_double_precision();
    let dtype = if device.supports(x.dtype().double()) { x.dtype().double() } else { x.dtype() };
    x.to_device(device)?.cast(dtype)
}

/// Undoes [`widened`].
pub(super) fn narrowed(wide: &Tensor, device: &Device, dtype: DType) -> Result<Tensor> {
    wide.cast(dtype)?.to_device(device)
}

/// The `indices` at which `mask` is true, and the others.
pub(super) fn partition(indices: &[i64], mask: impl IntoIterator<Item = bool>) -> (Vec<i64>, Vec<i64>) {
    let mut mask = mask.into_iter();
    indices.iter().partition(|_| mask.next() == Some(true))
}

/// Some matrices of a batch, by their indices along its one leading axis.
#[derive(Clone)]
pub(super) struct Subset {
    sources: Tensor,
    /// Like `sources`, but negative for a matrix whose results are not wanted.
    targets: Tensor,
}

impl Subset {
    /// The matrices at `indices`, for batches on the device of `batch`.
    pub fn new(batch: &Tensor, indices: &[i64]) -> Result<Self> {
        let sources = batch.vector_beside(indices.iter().copied())?;
        Ok(Self { targets: sources.clone(), sources })
    }

    /// The same matrices, of which only the `wanted` are put back.
    pub fn keeping_only(self, wanted: &[bool]) -> Result<Self> {
        let wanted = self.sources.vector_beside(wanted.iter().copied())?;
        Ok(Self { targets: self.sources.map(|index| wanted.term().select(index, -1.0)).eval()?, ..self })
    }

    /// A copy of these matrices of `batch`.
    pub fn take(&self, batch: &Tensor) -> Result<Tensor> {
        batch.take(&self.sources, 0)
    }

    /// A [`widened`] copy of these matrices of `batch`.
    pub fn take_widened(&self, batch: &Tensor) -> Result<Tensor> {
        widened(&self.take(batch)?)
    }

    /// Overwrites these matrices of `batch` with `results`, cast to its dtype.
    pub fn put_back(&self, results: &Tensor, batch: &Tensor) -> Result<()> {
        batch.scatter_slices(&self.targets, 0, &narrowed(results, batch.device(), batch.dtype())?)
    }
}
