//! Least squares.

use super::batch::{Batch, Each, Outcome, all, each, judge_solutions};
use super::qr::Factors;
use super::rank::{Cutoff, usual_rtol};
use super::solve::{as_columns, shaped_like};
use super::{Kept, svd};
use crate::tensor::Tensor;
use crate::{Array, Float, Result};

/// The result of [`lstsq`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Lstsq<T: Float> {
    /// The solution.
    pub x: Array<T>,
    /// How many singular values of each `a` counted as not zero.
    pub rank: Array<i64>,
    /// The singular values of each `a`, descending.
    pub singular_values: Array<T::Real>,
}

/// The shortest `x` among those that minimise `‖a x − b‖`. A `b` with exactly one axis is a vector.
///
/// As in NumPy, singular values up to `ε max(m, n)` times the largest count as zero.
///
/// ```
/// # use ndkeel_core::{Array, Device, linalg};
/// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
/// // The line 1 + 2t, from its values at t = 0, 1 and 2.
/// let a = Array::<f64>::from_slice(&dev, &[1.0, 0.0, 1.0, 1.0, 1.0, 2.0], &[3, 2])?;
/// let fit = linalg::lstsq(&a, &Array::from_slice(&dev, &[1.0, 3.0, 5.0], &[3])?)?;
/// assert_eq!((format!("{:.6}", fit.x), fit.rank.item()?), ("[1. 2.]".into(), 2));
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
///
/// # Errors
///
/// `Shape` if `b` has another number of rows than `a`, and `NonFinite` also if the solution overflows.
pub fn lstsq<T: Float>(a: &Array<T>, b: &Array<T>) -> Result<Lstsq<T>> {
    all("lstsq", &[a.shape(), b.shape()], || Ok(minimise(&a.tensor, &b.tensor)?.map(typed)))
}

/// [`lstsq`], with a verdict for each system.
pub fn lstsq_each<T: Float>(a: &Array<T>, b: &Array<T>) -> Result<Each<Lstsq<T>>> {
    each("lstsq_each", &[a.shape(), b.shape()], || Ok(minimise(&a.tensor, &b.tensor)?.map(typed)))
}

fn typed<T: Float>([x, rank, s]: [Tensor; 3]) -> Lstsq<T> {
    Lstsq { x: Array::wrap(x), rank: Array::wrap(rank), singular_values: Array::wrap(s) }
}

fn minimise(a: &Tensor, b: &Tensor) -> Result<Outcome<[Tensor; 3]>> {
    minimise_with(a, b, None, &mut Kept::default())
}

/// `[x, rank, s]`, by the factors that are `kept` for `a`, or leaving them there. If `a` is the triangle of a taller
/// matrix, that one's `height` sets the bound for small singular values.
pub(crate) fn minimise_with(
    a: &Tensor,
    b: &Tensor,
    height: Option<usize>,
    kept: &mut Kept,
) -> Result<Outcome<[Tensor; 3]>> {
    let (columns, (_, m, n)) = (as_columns(a, b)?, a.as_matrices()?);
    Batch::of_both(a, &columns)?;
    let [u, s, vh, status] = kept.get_or(|| {
        let Outcome { value: [u, s, vh], status } = svd::decompose(a, Factors::Reduced)?;
        svd::fail_overflowed(&s, &status)?;
        Ok([u, s, vh, status])
    })?;
    let cutoff = Cutoff::new(&s, usual_rtol(a.dtype(), height.unwrap_or(m).max(n)))?;
    let (rank, coefficients) = (cutoff.rank()?, u.adjoint()?.matmul(&columns)?);
    cutoff.divide_rows(&coefficients)?;
    let solutions = judge_solutions(vh.adjoint()?.matmul(&coefficients)?, &status, &columns)?.fail_overflowed()?;
    Ok(solutions.map(|x| [shaped_like(x, b), rank, s]))
}
