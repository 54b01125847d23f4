//! Singular value decomposition.

use super::batch::Batch;
use super::call::{Each, try_all, try_each};
use super::gram_svd;
use super::qr::{self, Factors};
use super::status::{Unchecked, nonzero_indices};
use super::subset::Subset;
use crate::array::{Array, ArrayLike, DynArray, DynArrayLike, Float};
use crate::backend::Status;
use crate::backend::job::{self, Factorization};
use crate::base::{DType, Result};
use crate::graph::Term;
use crate::runtime::{Device, Remedy, Tensor};

/// Matrices with more rows than this, and at least twice as many as columns, are first reduced to a triangle.
const TALL_ROWS: usize = 128;
/// The least ratio of the smallest singular value to the largest at which single precision suffices.
pub(super) const RELIABLE_RATIO: f64 = 1.0 / 1024.0;

/// The result of [`svd`]: `a = u diag(s) vh`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Svd<T: Float> {
    /// The left singular vectors, in columns. Their signs or phases may differ between devices.
    pub u: Array<T>,
    /// The singular values, descending.
    pub s: Array<T::Real>,
    /// The conjugates of the right singular vectors, in rows.
    pub vh: Array<T>,
}

impl<T: Float> Svd<T> {
    pub(super) fn typed((u, s, vh): (DynArray, DynArray, DynArray)) -> Self {
        Self { u: Array::typed(u), s: Array::typed(s), vh: Array::typed(vh) }
    }
}

/// The reduced singular value decomposition.
///
/// ```
/// # use ndkeel_core::{Array, Device, linalg};
/// # let device = Device::new(ndkeel_cpu::CpuBackend::new());
/// let a = Array::<f64>::from_slice(&device, &[3.0, 0.0, 4.0], &[3, 1])?;
/// let found = linalg::svd(&a)?;
/// assert_eq!((found.u.shape(), found.s.round().eval()?.item()?), (&[3, 1][..], 5.0));
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
///
/// # Errors
///
/// [The usual ones](super#failures), and `NoConvergence` if the iteration fails.
pub fn svd<T: Float>(a: &impl ArrayLike<T>) -> Result<Svd<T>> {
    svd_with(a, Factors::Reduced)
}

/// The singular value decomposition, reduced or full.
pub fn svd_with<T: Float>(a: &impl ArrayLike<T>, factors: Factors) -> Result<Svd<T>> {
    dynamic::svd_with(a, factors).map(Svd::typed)
}

/// [`svd`], with a status for each matrix.
pub fn svd_each<T: Float>(a: &impl ArrayLike<T>) -> Result<Each<Svd<T>>> {
    dynamic::svd_each(a).map(|each| each.map(Svd::typed))
}

/// The singular values of [`svd`] alone.
pub fn svdvals<T: Float>(a: &impl ArrayLike<T>) -> Result<Array<T::Real>> {
    dynamic::svdvals(a).map(Array::typed)
}

pub mod dynamic {
    use super::*;

    /// The `u`, `s` and `vh` of [`svd`](super::svd).
    pub fn svd(a: &impl DynArrayLike) -> Result<(DynArray, DynArray, DynArray)> {
        svd_with(a, Factors::Reduced)
    }

    /// The `u`, `s` and `vh` of [`svd_with`](super::svd_with).
    pub fn svd_with(a: &impl DynArrayLike, factors: Factors) -> Result<(DynArray, DynArray, DynArray)> {
        try_all(("svd", Remedy::TiledTall), [a], |[a]| decompose(a, factors))
    }

    /// The `u`, `s` and `vh` of [`svd_each`](super::svd_each).
    pub fn svd_each(a: &impl DynArrayLike) -> Result<Each<(DynArray, DynArray, DynArray)>> {
        try_each("svd_each", [a], |[a]| decompose(a, Factors::Reduced))
    }

    /// The untyped [`svdvals`](super::svdvals).
    pub fn svdvals(a: &impl DynArrayLike) -> Result<DynArray> {
        try_all(("svdvals", Remedy::TiledTall), [a], |[a]| singular_values(a))
    }
}

/// Fails each matrix whose largest singular value is infinite, since ratios to that would be wrong.
pub(super) fn fail_overflowed(s: &Tensor, status: &Tensor) -> Result<()> {
    let overflowed = s.map(|s| s.is_inf()).any(&[status.rank()])?;
    status.modify(|status| overflowed.term().select(status.like(f64::from(Status::NonFinite as u32)), status))?;
    s.modify(|s| overflowed.insert_axis(status.rank()).term().select(s.like(f64::NAN), s))
}

/// The indices of the matrices whose singular values, `[count, k]`, are in single precision and fall to `ratio` of the
/// largest. May wait for the device.
pub(super) fn ill_conditioned(s: &Tensor, ratio: f64) -> Result<Vec<i64>> {
    if s.size() == 0 || !s.dtype().is_single() {
        return Ok(Vec::new());
    }
    let least = s.at(1, s.shape()[1] - 1).term();
    let is_ill_conditioned = s.at(1, 0).map(|largest| !least.greater(largest * Term::parameter(s.dtype(), ratio)));
    nonzero_indices(&is_ill_conditioned.map(|it| it.cast(DType::U32)).eval()?)
}

/// [`singular_values`], redone in double precision where single precision has lost the small ones.
pub(super) fn reliable_values(a: &Tensor) -> Result<Unchecked<Tensor>> {
    let batch = Batch::of(a)?;
    let a = batch.flatten(a)?;
    let Unchecked { value: s, status } = singular_values(&a)?;
    let indices = ill_conditioned(&s, RELIABLE_RATIO)?;
    if !indices.is_empty() {
        let subset = Subset::new(&a, &indices)?;
        let wide = singular_values(&subset.take_widened(&a)?)?;
        subset.put_back(&wide.value, &s)?;
        subset.put_back(&wide.status, &status)?;
    }
    Ok(Unchecked { value: batch.unflatten(&s)?, status: batch.unflatten(&status)? })
}

pub(crate) fn is_tall(m: usize, n: usize) -> bool {
    m > TALL_ROWS && m / 2 >= n
}

/// Whether [`gram_svd`] beats the backend's own SVD, of these matrices or, if they are tall, of their triangles.
pub(crate) fn suits_products(device: &Device, dtype: DType, [count, m, n]: [usize; 3]) -> bool {
    device.prefers_products(Factorization::Svd, dtype, [count, if is_tall(m, n) { n } else { m }, n])
}

fn by_products(a: &Tensor) -> Result<Option<Unchecked<[Tensor; 3]>>> {
    let (_, m, n) = a.as_matrices()?;
    let suits = a.size() > 0 && suits_products(a.device(), a.dtype(), [a.size() / (m * n), m, n]);
    if suits { gram_svd::decompose(a) } else { Ok(None) }
}

pub(super) fn singular_values(a: &Tensor) -> Result<Unchecked<Tensor>> {
    match a.as_matrices()? {
        (_, m, n) if m < n => singular_values(&a.transposed()),
        (_, m, n) if is_tall(m, n) => singular_values(&qr::factor(a, Factors::Reduced)?.value[1]),
        _ => by_products(a)?.map_or_else(|| run_job(a, None), |found| Ok(found.map(|[_, s, _]| s))),
    }
}

/// `[u, s, vh]`. Where a QR step fails it leaves NaN, which fails the step after it.
pub(crate) fn decompose(a: &Tensor, factors: Factors) -> Result<Unchecked<[Tensor; 3]>> {
    let (_, m, n) = a.as_matrices()?;
    if m < n {
        return Ok(decompose(&a.transposed(), factors)?.map(|[u, s, vh]| [vh.transposed(), s, u.transposed()]));
    }
    let needs_completion = factors == Factors::Full && m > n;
    if !needs_completion && let Some(found) = by_products(a)? {
        return Ok(found);
    }
    if is_tall(m, n) || needs_completion {
        let (row_axis, column_axis) = (a.rank() - 2, a.rank() - 1);
        let [q, r] = qr::factor(a, factors)?.value;
        let Unchecked { value: [inner_u, s, vh], status } = decompose(&r.narrow(row_axis, 0, n), Factors::Reduced)?;
        let mut u = q.narrow(column_axis, 0, n).matmul(&inner_u)?;
        if factors == Factors::Full {
            u = Tensor::concat(&[u, q.narrow(column_axis, n, m - n)], column_axis)?;
        }
        return Ok(Unchecked { value: [u, s, vh], status });
    }
    by_backend(a)
}

/// The reduced `[u, s, vh]` of matrices with no more columns than rows.
pub(super) fn by_backend(a: &Tensor) -> Result<Unchecked<[Tensor; 3]>> {
    let (batch, (_, m, n)) = (Batch::of(a)?, a.as_matrices()?);
    let (u, vh) = (batch.output(a.dtype(), &[m, n])?, batch.output(a.dtype(), &[n, n])?);
    Ok(run_job(a, Some([&u, &vh]))?.map(|s| [u, s, vh]))
}

fn run_job(a: &Tensor, vectors: Option<[&Tensor; 2]>) -> Result<Unchecked<Tensor>> {
    let batch = Batch::of(a)?;
    let value = batch.output(a.dtype().real(), &[a.as_matrices()?.2])?;
    if a.size() == 0 {
        return batch.all_ok(value);
    }
    let (a, statuses) = (batch.flatten(a)?, batch.status()?);
    let (a, values, status) = (a.view()?, batch.view(&value)?, batch.view(&statuses)?);
    let vectors = match vectors {
        Some([u, vh]) => Some([batch.view(u)?, batch.view(vh)?]),
        None => None,
    };
    batch.device.submit(|backend, memory| backend.svd(&job::Svd { a, values, vectors, status, memory }))?;
    Ok(Unchecked { value, status: statuses })
}
