//! Eigenvalues and eigenvectors of general matrices.

use super::batch::Batch;
use super::call::{Each, try_all, try_each};
use super::status::Unchecked;
use crate::array::{Array, ArrayLike, DynArray, DynArrayLike, Float};
use crate::backend::{Status, job};
use crate::base::Result;
use crate::graph::Term;
use crate::runtime::{Remedy, Tensor};

/// The result of [`eig`]: `a vectors = vectors diag(values)`. Both are complex, whatever `a` is.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Eig<T: Float> {
    /// The eigenvalues, in an order that may differ between devices. Those of a real matrix are exactly real, or come
    /// in exactly conjugate, adjacent pairs with the positive imaginary part first.
    pub values: Array<T::Complex>,
    /// An eigenvector of norm 1 in each column. Its phase may differ between devices. Those of a defective matrix
    /// are not independent.
    pub vectors: Array<T::Complex>,
}

impl<T: Float> Eig<T> {
    fn typed((values, vectors): (DynArray, DynArray)) -> Self {
        Self { values: Array::typed(values), vectors: Array::typed(vectors) }
    }
}

/// The eigenvalues and right eigenvectors of a square matrix. For a Hermitian one, [`eigh`](super::eigh) is much
/// faster. On CUDA, matrices of more than 32 rows go one at a time, and partly through the host.
///
/// ```
/// # use ndkeel_core::{Array, Complex64, Device, linalg};
/// # let device = Device::new(ndkeel_cpu::CpuBackend::new());
/// let quarter_turn = Array::from_slice(&device, &[0.0, -1.0, 1.0, 0.0], &[2, 2])?;
/// assert_eq!(linalg::eig(&quarter_turn)?.values.to_vec()?, [Complex64::I, -Complex64::I]);
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
///
/// # Errors
///
/// `NoConvergence` if the iteration fails, and `Unsupported` on a device that
/// [declares](crate::DeviceInfo::unsupported_operations) this gap, as wgpu does.
pub fn eig<T: Float>(a: &impl ArrayLike<T>) -> Result<Eig<T>> {
    dynamic::eig(a).map(Eig::typed)
}

/// [`eig`], with a status for each matrix.
pub fn eig_each<T: Float>(a: &impl ArrayLike<T>) -> Result<Each<Eig<T>>> {
    dynamic::eig_each(a).map(|each| each.map(Eig::typed))
}

/// The eigenvalues of [`eig`] alone, not always in the same order.
///
/// # Errors
///
/// As for [`eig`].
pub fn eigvals<T: Float>(a: &impl ArrayLike<T>) -> Result<Array<T::Complex>> {
    dynamic::eigvals(a).map(Array::typed)
}

pub mod dynamic {
    use super::*;

    /// The `values` and `vectors` of [`eig`](super::eig).
    pub fn eig(a: &impl DynArrayLike) -> Result<(DynArray, DynArray)> {
        try_all(("eig", Remedy::MapBatch), [a], |[a]| with_vectors(a))
    }

    /// The `values` and `vectors` of [`eig_each`](super::eig_each).
    pub fn eig_each(a: &impl DynArrayLike) -> Result<Each<(DynArray, DynArray)>> {
        try_each("eig_each", [a], |[a]| with_vectors(a))
    }

    /// The untyped [`eigvals`](super::eigvals).
    pub fn eigvals(a: &impl DynArrayLike) -> Result<DynArray> {
        try_all(("eigvals", Remedy::MapBatch), [a], |[a]| run_job(a, None))
    }
}

/// `[values, vectors]`, with the vectors complex and of norm 1.
fn with_vectors(a: &Tensor) -> Result<Unchecked<[Tensor; 2]>> {
    a.square_size()?;
    let (packed, row_axis) = (Tensor::uninit(a.device(), a.dtype(), a.shape())?, a.rank() - 2);
    let Unchecked { value: values, status } = run_job(a, Some(&packed))?;
    let vectors = if a.dtype().is_complex() { packed } else { unpack(&packed, &values.insert_axis(row_axis))? };
    if a.size() == 0 {
        return Ok(Unchecked { value: [values, vectors], status });
    }
    let lengths = vectors.lazy().norm(&[row_axis])?;
    vectors.modify(|z| z.map_parts(|part| part / lengths.insert_axis(row_axis).term()))?;
    let results = Unchecked { value: [values, vectors], status };
    results.fail_where(&lengths.map(|x| !(x.greater(0.0) & x.is_finite())).any(&[row_axis])?, Status::NoConvergence)?;
    Ok(results)
}

/// The complex vectors of a real matrix, from the form that [`job::Eig`] gives them in. `values` is a row.
fn unpack(packed: &Tensor, values: &Tensor) -> Result<Tensor> {
    let vectors = packed.map(|x| x.cast(values.dtype())).eval()?;
    let axis = packed.rank() - 1;
    let pairs = packed.shape()[axis].saturating_sub(1);
    let [real, imag] = [0, 1].map(|first| packed.narrow(axis, first, pairs).term());
    let starts_pair = values.narrow(axis, 0, pairs).term().imag().greater(0.0);
    for (first, sign) in [(0, 1.0), (1, -1.0)] {
        let of_pair = real.with_imag(&imag * Term::parameter(packed.dtype(), sign));
        vectors.narrow(axis, first, pairs).modify(|vector| starts_pair.select(of_pair, vector))?;
    }
    Ok(vectors)
}

fn run_job(a: &Tensor, vectors: Option<&Tensor>) -> Result<Unchecked<Tensor>> {
    let (batch, n) = (Batch::of(a)?, a.square_size()?);
    let value = batch.output(a.dtype().complex(), &[n])?;
    if a.size() == 0 {
        return batch.all_ok(value);
    }
    let (a, statuses) = (batch.flatten(a)?, batch.status()?);
    let (a, values, status) = (a.view()?, batch.view(&value)?, batch.view(&statuses)?);
    let vectors = vectors.map(|vectors| batch.view(vectors)).transpose()?;
    batch.device.submit(|backend, memory| backend.eig(&job::Eig { a, values, vectors, status, memory }))?;
    Ok(Unchecked { value, status: statuses })
}
