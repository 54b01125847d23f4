//! Numerical rank and the pseudo-inverse, which both disregard small singular values.

use super::batch::{Batch, Outcome, all};
use super::pseudo_inverse::{Cutoff, PseudoInverse};
use super::svd;
use crate::array::{Array, Float};
use crate::base::Result;
use crate::graph::Term;
use crate::runtime::{Remedy, Tensor};

/// How many singular values exceed `ε max(m, n)` times the largest, as in NumPy. For a tall matrix in single precision
/// that is coarse; the rank that [`lstsq`](super::lstsq) finds does not depend on the number of rows.
///
/// # Errors
///
/// As for [`svd`](fn@super::svd).
pub fn matrix_rank<T: Float>(a: &Array<T>) -> Result<Array<i64>> {
    all(("matrix_rank", Remedy::MapBatch), &[a.shape()], || Ok(rank(a.tensor(), None)?.map(Array::wrap)))
}

/// How many singular values exceed `rtol` times the largest.
///
/// # Errors
///
/// `InvalidArgument` if `rtol` is negative or not finite.
pub fn matrix_rank_with<T: Float>(a: &Array<T>, rtol: f64) -> Result<Array<i64>> {
    all(("matrix_rank", Remedy::MapBatch), &[a.shape()], || Ok(rank(a.tensor(), Some(rtol))?.map(Array::wrap)))
}

/// The Moore–Penrose pseudo-inverse, in which the same singular values count as zero as in [`lstsq`](super::lstsq).
///
/// # Errors
///
/// `NonFinite` also if the result overflows.
pub fn pinv<T: Float>(a: &Array<T>) -> Result<Array<T>> {
    all(("pinv", Remedy::MapBatch), &[a.shape()], || Ok(pseudo_inverse(a.tensor(), None)?.map(Array::wrap)))
}

/// [`pinv`], in which singular values up to `rtol` times the largest count as zero.
///
/// # Errors
///
/// As for [`pinv`], and `InvalidArgument` if `rtol` is negative or not finite.
pub fn pinv_with<T: Float>(a: &Array<T>, rtol: f64) -> Result<Array<T>> {
    all(("pinv", Remedy::MapBatch), &[a.shape()], || Ok(pseudo_inverse(a.tensor(), Some(rtol))?.map(Array::wrap)))
}

fn rank(a: &Tensor, rtol: Option<f64>) -> Result<Outcome<Tensor>> {
    let (batch, m, n) = a.as_matrices()?;
    let Outcome { value: s, status } = if rtol.is_none() || Cutoff::new(rtol, a.dtype(), [m, n])?.is_coarse() {
        svd::singular_values(a)?
    } else {
        svd::reliable_values(a)?
    };
    svd::fail_overflowed(&s, &status)?;
    // Past 1/ε rows, NumPy's rule would discard even the largest value.
    let rtol = Term::parameter(s.dtype(), rtol.unwrap_or((a.dtype().limits().epsilon * m.max(n) as f64).min(0.5)));
    let largest = s.narrow(batch.len(), 0, m.min(n).min(1)).term();
    Ok(Outcome { value: s.map(|s| s.greater(largest * rtol)).count_nonzero(&[batch.len()])?, status })
}

fn pseudo_inverse(a: &Tensor, rtol: Option<f64>) -> Result<Outcome<Tensor>> {
    let (batch, (_, m, n)) = (Batch::of(a)?, a.as_matrices()?);
    let cutoff = Cutoff::new(rtol, a.dtype(), [m, n])?;
    let inverse = PseudoInverse::of(&batch.flatten(a)?, cutoff)?;
    let [.., status] = inverse.spectrum(&batch)?;
    Outcome { value: batch.unflatten(&inverse.times(None)?)?, status }.fail_overflowed()
}
