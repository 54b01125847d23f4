//! Least squares.

use super::batch::{Batch, Each, Outcome, all, each, judge_solutions};
use super::qr::Factors;
use super::solve::{as_columns, shaped_like};
use super::{Kept, svd};
use crate::backend::job::Fold;
use crate::expr::Term;
use crate::tensor::Tensor;
use crate::{Array, DType, Float, Result};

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
    let (columns, (batch, m, n)) = (as_columns(a, b)?, a.as_matrices()?);
    Batch::of_both(a, &columns)?;
    let [u, s, vh, status] = kept.get_or(|| {
        let Outcome { value: [u, s, vh], status } = svd::decompose(a, Factors::Reduced)?;
        svd::fail_overflowed(&s, &status)?;
        Ok([u, s, vh, status])
    })?;
    let axis = batch.len();
    // Past 1/ε rows NumPy's rule would discard even the largest value.
    let ratio = (a.dtype().epsilon() * height.unwrap_or(m).max(n) as f64).min(0.5);
    let largest = s.narrow(axis, 0, m.min(n).min(1));
    let counts = s.map(|s| s.greater(largest.term() * Term::parameter(s.dtype(), ratio))).eval()?;
    let rank = counts.map(|counts| counts.cast(DType::I64)).fold(Fold::Sum, &[axis])?;

    let coefficients = u.adjoint()?.matmul(&columns)?;
    let (counts, divisor) = (counts.insert_axis(axis + 1).term(), s.insert_axis(axis + 1).term());
    coefficients.modify(|c| counts.select(c.map_parts(|part| part / &divisor), 0.0))?;
    let solutions = judge_solutions(vh.adjoint()?.matmul(&coefficients)?, &status, &columns)?;
    Ok(solutions.map(|x| [shaped_like(x, b), rank, s]))
}
