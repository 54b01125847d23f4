//! The functions that compare small singular values with the largest: condition number, rank and pseudo-inverse.

use super::batch::Batch;
use super::call::{FLOATS, try_all};
use super::cutoff::Cutoff;
use super::pseudo_inverse::PseudoInverse;
use super::status::Unchecked;
use super::svd;
use crate::array::{Array, ArrayLike, DynArray, DynArrayLike, Float};
use crate::base::{Result, fail};
use crate::graph::Term;
use crate::runtime::{Remedy, Tensor};

/// The largest singular value over the smallest, or infinity if that is 0. A solution from [`solve`](super::solve)
/// has a relative error of about this many times the machine epsilon.
///
/// # Errors
///
/// `Shape` for a matrix without elements.
pub fn cond<T: Float>(a: &impl ArrayLike<T>) -> Result<Array<T::Real>> {
    dynamic::cond(a).map(Array::typed)
}

/// How many singular values exceed `ε max(m, n)` times the largest, as in NumPy. For a tall matrix in single precision
/// that is coarse; the rank that [`lstsq`](super::lstsq) finds does not depend on the number of rows.
///
/// # Errors
///
/// As for [`svd`](fn@super::svd).
pub fn matrix_rank<T: Float>(a: &impl ArrayLike<T>) -> Result<Array<i64>> {
    dynamic::matrix_rank(a).map(Array::typed)
}

/// How many singular values exceed `rtol` times the largest.
///
/// # Errors
///
/// `InvalidArgument` if `rtol` is negative or not finite.
pub fn matrix_rank_with<T: Float>(a: &impl ArrayLike<T>, rtol: f64) -> Result<Array<i64>> {
    dynamic::matrix_rank_with(a, rtol).map(Array::typed)
}

/// The Moore–Penrose pseudo-inverse, in which the same singular values count as zero as in [`lstsq`](super::lstsq).
///
/// # Errors
///
/// `NonFinite` also if the result overflows.
pub fn pinv<T: Float>(a: &impl ArrayLike<T>) -> Result<Array<T>> {
    dynamic::pinv(a).map(Array::typed)
}

/// [`pinv`], in which singular values up to `rtol` times the largest count as zero.
///
/// # Errors
///
/// As for [`pinv`], and `InvalidArgument` if `rtol` is negative or not finite.
pub fn pinv_with<T: Float>(a: &impl ArrayLike<T>, rtol: f64) -> Result<Array<T>> {
    dynamic::pinv_with(a, rtol).map(Array::typed)
}

pub mod dynamic {
    use super::*;

    /// The untyped [`cond`](super::cond).
    pub fn cond(a: &impl DynArrayLike) -> Result<DynArray> {
        FLOATS.derive(("cond", Remedy::MapBatch), [a], |[a]| condition_number(a))
    }

    /// The untyped [`matrix_rank`](super::matrix_rank).
    pub fn matrix_rank(a: &impl DynArrayLike) -> Result<DynArray> {
        try_all(("matrix_rank", Remedy::MapBatch), [a], |[a]| rank(a, None))
    }

    /// The untyped [`matrix_rank_with`](super::matrix_rank_with).
    pub fn matrix_rank_with(a: &impl DynArrayLike, rtol: f64) -> Result<DynArray> {
        try_all(("matrix_rank", Remedy::MapBatch), [a], |[a]| rank(a, Some(rtol)))
    }

    /// The untyped [`pinv`](super::pinv).
    pub fn pinv(a: &impl DynArrayLike) -> Result<DynArray> {
        try_all(("pinv", Remedy::MapBatch), [a], |[a]| pseudo_inverse(a, None))
    }

    /// The untyped [`pinv_with`](super::pinv_with).
    pub fn pinv_with(a: &impl DynArrayLike, rtol: f64) -> Result<DynArray> {
        try_all(("pinv", Remedy::MapBatch), [a], |[a]| pseudo_inverse(a, Some(rtol)))
    }
}

fn condition_number(a: &Tensor) -> Result<Tensor> {
    let (batch, m, n) = a.as_matrices()?;
    if m.min(n) == 0 {
        fail!(Shape, "an empty matrix has no condition number");
    }
    let values = svd::reliable_values(a)?;
    svd::fail_overflowed(&values.value, &values.status)?;
    let s = values.checked()?;
    let (largest, smallest) = (s.at(batch.len(), 0), s.at(batch.len(), m.min(n) - 1).term());
    largest.map(|largest| smallest.greater(0.0).select(largest / &smallest, f64::INFINITY)).eval()
}

fn rank(a: &Tensor, rtol: Option<f64>) -> Result<Unchecked<Tensor>> {
    let (batch, m, n) = a.as_matrices()?;
    let Unchecked { value: s, status } =
        if rtol.is_none() || Cutoff::new(rtol, a.dtype(), [m, n])?.suits_single_precision() {
            svd::singular_values(a)?
        } else {
            svd::reliable_values(a)?
        };
    svd::fail_overflowed(&s, &status)?;
    // Past 1/ε rows, NumPy's rule would discard even the largest value.
    let rtol = Term::parameter(s.dtype(), rtol.unwrap_or((a.dtype().limits().epsilon * m.max(n) as f64).min(0.5)));
    let largest = s.narrow(batch.len(), 0, m.min(n).min(1)).term();
    Ok(Unchecked { value: s.map(|s| s.greater(largest * rtol)).count_nonzero(&[batch.len()])?, status })
}

fn pseudo_inverse(a: &Tensor, rtol: Option<f64>) -> Result<Unchecked<Tensor>> {
    let (batch, (_, m, n)) = (Batch::of(a)?, a.as_matrices()?);
    let cutoff = Cutoff::new(rtol, a.dtype(), [m, n])?;
    let inverse = PseudoInverse::of(&batch.flatten(a)?, cutoff)?;
    let [.., status] = inverse.spectrum(&batch)?;
    Unchecked { value: batch.unflatten(&inverse.times(None)?)?, status }.fail_overflowed()
}
