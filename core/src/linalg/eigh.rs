//! Eigenvalues and eigenvectors of Hermitian matrices.

use super::batch::{Batch, Each, Outcome, all, each};
use crate::array::{Array, Float};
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
pub fn eigh<T: Float>(a: &Array<T>) -> Result<Eigh<T>> {
    all(("eigh", Remedy::TiledBatch), &[a.shape()], || with_vectors(a))
}

/// [`eigh`], with a verdict for each matrix.
pub fn eigh_each<T: Float>(a: &Array<T>) -> Result<Each<Eigh<T>>> {
    each("eigh_each", &[a.shape()], || with_vectors(a))
}

/// The eigenvalues of [`eigh`] alone.
pub fn eigvalsh<T: Float>(a: &Array<T>) -> Result<Array<T::Real>> {
    all(("eigvalsh", Remedy::MapBatch), &[a.shape()], || Ok(decompose(a.tensor(), None)?.map(Array::wrap)))
}

fn with_vectors<T: Float>(a: &Array<T>) -> Result<Outcome<Eigh<T>>> {
    a.tensor().square_size()?;
    let vectors = Tensor::uninit(a.device(), T::DTYPE, a.shape())?;
    let outcome = decompose(a.tensor(), Some(&vectors))?;
    Ok(outcome.map(|values| Eigh { values: Array::wrap(values), vectors: Array::wrap(vectors) }))
}

fn decompose(a: &Tensor, vectors: Option<&Tensor>) -> Result<Outcome<Tensor>> {
    let (batch, n) = (Batch::of(a)?, a.square_size()?);
    let value = batch.output(a.dtype().real(), &[n])?;
    if a.size() == 0 {
        return batch.trivially(value);
    }
    let (a, verdicts) = (batch.flatten(a)?, batch.status()?);
    let (a, values, status) = (a.view()?, batch.view(&value)?, batch.view(&verdicts)?);
    let vectors = vectors.map(|vectors| batch.view(vectors)).transpose()?;
    batch.device.submit(|backend, memory| backend.eigh(&job::Eigh { a, values, vectors, status, memory }))?;
    Ok(Outcome { value, status: verdicts })
}
