//! Singular value decomposition.

use super::batch::{Batch, Each, Outcome, all, each, failures};
use super::qr::{self, Factors};
use super::redo::Members;
use crate::array::{Array, Float};
use crate::backend::{Status, job};
use crate::base::{DType, Result, fail};
use crate::graph::Term;
use crate::runtime::{Remedy, Tensor};

/// Matrices with more rows than this, and at least twice as many as columns, are first reduced to a triangle.
const TALL_ROWS: usize = 128;
/// The least ratio of singular values for which single precision will do.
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
pub fn svd<T: Float>(a: &Array<T>) -> Result<Svd<T>> {
    svd_with(a, Factors::Reduced)
}

/// The singular value decomposition, reduced or full.
pub fn svd_with<T: Float>(a: &Array<T>, factors: Factors) -> Result<Svd<T>> {
    all(("svd", Remedy::TiledTall), &[a.shape()], || Ok(decompose(a.tensor(), factors)?.map(typed)))
}

/// [`svd`], with a verdict for each matrix.
pub fn svd_each<T: Float>(a: &Array<T>) -> Result<Each<Svd<T>>> {
    each("svd_each", &[a.shape()], || Ok(decompose(a.tensor(), Factors::Reduced)?.map(typed)))
}

/// The singular values of [`svd`] alone.
pub fn svdvals<T: Float>(a: &Array<T>) -> Result<Array<T::Real>> {
    all(("svdvals", Remedy::TiledTall), &[a.shape()], || Ok(singular_values(a.tensor())?.map(Array::wrap)))
}

/// The largest singular value over the smallest, or infinity if that is 0. A solution from [`solve`](super::solve)
/// has a relative error of about this many times the machine epsilon.
///
/// # Errors
///
/// `Shape` for a matrix without elements.
pub fn cond<T: Float>(a: &Array<T>) -> Result<Array<T::Real>> {
    a.derive(("cond", Remedy::MapBatch), |a| {
        let (batch, m, n) = a.as_matrices()?;
        if m.min(n) == 0 {
            fail!(Shape, "an empty matrix has no condition number");
        }
        let values = reliable_values(a)?;
        fail_overflowed(&values.value, &values.status)?;
        let s = values.checked()?;
        let (largest, smallest) = (s.at(batch.len(), 0), s.at(batch.len(), m.min(n) - 1).term());
        largest.map(|largest| smallest.greater(0.0).select(largest / &smallest, f64::INFINITY)).eval()
    })
}

pub(super) fn typed<T: Float>([u, s, vh]: [Tensor; 3]) -> Svd<T> {
    Svd { u: Array::wrap(u), s: Array::wrap(s), vh: Array::wrap(vh) }
}

/// Fails each matrix whose largest singular value is infinite, since ratios to that would be wrong.
pub(crate) fn fail_overflowed(s: &Tensor, status: &Tensor) -> Result<()> {
    let overflowed = s.map(|s| s.is_inf()).any(&[status.rank()])?;
    status.modify(|status| overflowed.term().select(status.like(f64::from(Status::NonFinite as u32)), status))?;
    s.modify(|s| overflowed.insert_axis(status.rank()).term().select(s.like(f64::NAN), s))
}

/// The matrices whose singular values, `[count, k]`, are in single precision and fall to `ratio` of the largest. May
/// wait for the device.
pub(super) fn ill_conditioned(s: &Tensor, ratio: f64) -> Result<Vec<i64>> {
    if s.size() == 0 || !s.dtype().is_single() {
        return Ok(Vec::new());
    }
    let least = s.at(1, s.shape()[1] - 1).term();
    failures(
        &s.at(1, 0)
            .map(|largest| (!least.greater(largest * Term::parameter(s.dtype(), ratio))).cast(DType::U32))
            .eval()?,
    )
}

/// [`singular_values`], redone in double precision where single precision has lost the small ones.
pub(super) fn reliable_values(a: &Tensor) -> Result<Outcome<Tensor>> {
    let batch = Batch::of(a)?;
    let a = batch.flatten(a)?;
    let Outcome { value: s, status } = singular_values(&a)?;
    let suspects = ill_conditioned(&s, RELIABLE_RATIO)?;
    if !suspects.is_empty() {
        let members = Members::of(&a, &suspects)?;
        let wide = singular_values(&members.take_widened(&a)?)?;
        members.put_back(&wide.value, &s)?;
        members.put_back(&wide.status, &status)?;
    }
    Ok(Outcome { value: batch.unflatten(&s)?, status: batch.unflatten(&status)? })
}

fn is_tall(m: usize, n: usize) -> bool {
    m > TALL_ROWS && m / 2 >= n
}

pub(super) fn singular_values(a: &Tensor) -> Result<Outcome<Tensor>> {
    match a.as_matrices()? {
        (_, m, n) if m < n => singular_values(&a.transposed()),
        (_, m, n) if is_tall(m, n) => singular_values(&qr::factor(a, Factors::Reduced)?.value[1]),
        _ => run_job(a, None),
    }
}

/// `[u, s, vh]`. Where a QR step fails it leaves NaN, which fails the step after it.
pub(crate) fn decompose(a: &Tensor, factors: Factors) -> Result<Outcome<[Tensor; 3]>> {
    let (batch, (_, m, n)) = (Batch::of(a)?, a.as_matrices()?);
    if m < n {
        return Ok(decompose(&a.transposed(), factors)?.map(|[u, s, vh]| [vh.transposed(), s, u.transposed()]));
    }
    if is_tall(m, n) || (factors == Factors::Full && m > n) {
        let (row_axis, column_axis) = (a.rank() - 2, a.rank() - 1);
        let [q, r] = qr::factor(a, factors)?.value;
        let Outcome { value: [inner_u, s, vh], status } = decompose(&r.narrow(row_axis, 0, n), Factors::Reduced)?;
        let mut u = q.narrow(column_axis, 0, n).matmul(&inner_u)?;
        if factors == Factors::Full {
            u = Tensor::concat(&[u, q.narrow(column_axis, n, m - n)], column_axis)?;
        }
        return Ok(Outcome { value: [u, s, vh], status });
    }
    let (u, vh) = (batch.output(a.dtype(), &[m, n])?, batch.output(a.dtype(), &[n, n])?);
    Ok(run_job(a, Some([&u, &vh]))?.map(|s| [u, s, vh]))
}

fn run_job(a: &Tensor, vectors: Option<[&Tensor; 2]>) -> Result<Outcome<Tensor>> {
    let batch = Batch::of(a)?;
    let value = batch.output(a.dtype().real(), &[a.as_matrices()?.2])?;
    if a.size() == 0 {
        return batch.trivially(value);
    }
    let (a, verdicts) = (batch.flatten(a)?, batch.status()?);
    let (a, values, status) = (a.view()?, batch.view(&value)?, batch.view(&verdicts)?);
    let vectors = match vectors {
        Some([u, vh]) => Some([batch.view(u)?, batch.view(vh)?]),
        None => None,
    };
    batch.device.submit(|backend, memory| backend.svd(&job::Svd { a, values, vectors, status, memory }))?;
    Ok(Outcome { value, status: verdicts })
}
