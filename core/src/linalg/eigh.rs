//! Eigenvalues and eigenvectors of Hermitian matrices.

use super::batch::Batch;
use super::call::{Each, try_all, try_each};
use super::status::Unchecked;
use crate::array::{Array, ArrayLike, DynArray, DynArrayLike, Float};
use crate::backend::job;
use crate::base::Result;
use crate::runtime::{Remedy, Tensor};

/// The result of [`eigh`]: `a = vectors diag(values) vectorsᴴ`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Eigh<T: Float> {
    /// The eigenvalues, ascending.
    pub values: Array<T::Real>,
    /// An orthonormal eigenvector in each column. Its sign or phase may differ between devices.
    pub vectors: Array<T>,
}

impl<T: Float> Eigh<T> {
    fn typed((values, vectors): (DynArray, DynArray)) -> Self {
        Self { values: Array::typed(values), vectors: Array::typed(vectors) }
    }
}

/// The eigendecomposition of a symmetric or Hermitian matrix, which its lower triangle defines.
///
/// ```
/// # use ndkeel_core::{Array, Device, linalg};
/// # let device = Device::new(ndkeel_cpu::CpuBackend::new());
/// let a = Array::<f64>::from_slice(&device, &[2.0, 1.0, 1.0, 2.0], &[2, 2])?;
/// assert_eq!(linalg::eigh(&a)?.values.round().eval()?.to_vec()?, [1.0, 3.0]);
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
///
/// # Errors
///
/// [The usual ones](super#failures), and `NoConvergence` if the iteration fails.
pub fn eigh<T: Float>(a: &impl ArrayLike<T>) -> Result<Eigh<T>> {
    dynamic::eigh(a).map(Eigh::typed)
}

/// [`eigh`], with a status for each matrix.
pub fn eigh_each<T: Float>(a: &impl ArrayLike<T>) -> Result<Each<Eigh<T>>> {
    dynamic::eigh_each(a).map(|each| each.map(Eigh::typed))
}

/// The eigenvalues of [`eigh`] alone.
pub fn eigvalsh<T: Float>(a: &impl ArrayLike<T>) -> Result<Array<T::Real>> {
    dynamic::eigvalsh(a).map(Array::typed)
}

pub mod dynamic {
    use super::*;

    /// The `values` and `vectors` of [`eigh`](super::eigh).
    pub fn eigh(a: &impl DynArrayLike) -> Result<(DynArray, DynArray)> {
        try_all(("eigh", Remedy::TiledBatch), [a], |[a]| with_vectors(a))
    }

    /// The `values` and `vectors` of [`eigh_each`](super::eigh_each).
    pub fn eigh_each(a: &impl DynArrayLike) -> Result<Each<(DynArray, DynArray)>> {
        try_each("eigh_each", [a], |[a]| with_vectors(a))
    }

    /// The untyped [`eigvalsh`](super::eigvalsh).
    pub fn eigvalsh(a: &impl DynArrayLike) -> Result<DynArray> {
        try_all(("eigvalsh", Remedy::MapBatch), [a], |[a]| run_job(a, None))
    }
}

/// `[values, vectors]`
pub(super) fn with_vectors(a: &Tensor) -> Result<Unchecked<[Tensor; 2]>> {
    a.square_size()?;
    let vectors = Tensor::uninit(a.device(), a.dtype(), a.shape())?;
    Ok(run_job(a, Some(&vectors))?.map(|values| [values, vectors]))
}

fn run_job(a: &Tensor, vectors: Option<&Tensor>) -> Result<Unchecked<Tensor>> {
    let (batch, n) = (Batch::of(a)?, a.square_size()?);
    let value = batch.output(a.dtype().real(), &[n])?;
    if a.size() == 0 {
        return batch.all_ok(value);
    }
    let (a, statuses) = (batch.flatten(a)?, batch.status()?);
    let (a, values, status) = (a.view()?, batch.view(&value)?, batch.view(&statuses)?);
    let vectors = vectors.map(|vectors| batch.view(vectors)).transpose()?;
    batch.device.submit(|backend, memory| backend.eigh(&job::Eigh { a, values, vectors, status, memory }))?;
    Ok(Unchecked { value, status: statuses })
}
