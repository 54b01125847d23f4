//! Numerical rank and the pseudo-inverse, which both disregard small singular values.

use super::batch::{Outcome, all};
use super::qr::Factors;
use super::svd;
use crate::error::fail;
use crate::expr::Term;
use crate::tensor::Tensor;
use crate::{Array, DType, Float, Result};

/// How many singular values exceed `ε max(m, n)` times the largest.
///
/// # Errors
///
/// As for [`svd`](fn@super::svd).
pub fn matrix_rank<T: Float>(a: &Array<T>) -> Result<Array<i64>> {
    all("matrix_rank", &[a.shape()], || Ok(rank(&a.tensor, None)?.map(Array::wrap)))
}

/// How many singular values exceed `rtol` times the largest.
///
/// # Errors
///
/// `InvalidArgument` if `rtol` is negative or not finite.
pub fn matrix_rank_with<T: Float>(a: &Array<T>, rtol: f64) -> Result<Array<i64>> {
    all("matrix_rank", &[a.shape()], || Ok(rank(&a.tensor, Some(rtol))?.map(Array::wrap)))
}

/// The Moore–Penrose pseudo-inverse, in which singular values up to `ε max(m, n)` times the largest count as zero.
///
/// # Errors
///
/// `NonFinite` also if the result overflows.
pub fn pinv<T: Float>(a: &Array<T>) -> Result<Array<T>> {
    all("pinv", &[a.shape()], || Ok(pseudo_inverse(&a.tensor, None)?.map(Array::wrap)))
}

/// [`pinv`], in which singular values up to `rtol` times the largest count as zero.
///
/// # Errors
///
/// As for [`pinv`], and `InvalidArgument` if `rtol` is negative or not finite.
pub fn pinv_with<T: Float>(a: &Array<T>, rtol: f64) -> Result<Array<T>> {
    all("pinv", &[a.shape()], || Ok(pseudo_inverse(&a.tensor, Some(rtol))?.map(Array::wrap)))
}

fn rank(a: &Tensor, rtol: Option<f64>) -> Result<Outcome<Tensor>> {
    let rtol = checked_rtol(a, rtol)?;
    let Outcome { value: s, status } = svd::singular_values(a)?;
    svd::fail_overflowed(&s, &status)?;
    Ok(Outcome { value: Cutoff::new(&s, rtol)?.rank()?, status })
}

fn pseudo_inverse(a: &Tensor, rtol: Option<f64>) -> Result<Outcome<Tensor>> {
    let rtol = checked_rtol(a, rtol)?;
    let Outcome { value: [u, s, vh], status } = svd::decompose(a, Factors::Reduced)?;
    svd::fail_overflowed(&s, &status)?;
    let left = u.adjoint()?;
    Cutoff::new(&s, rtol)?.divide_rows(&left)?;
    Outcome { value: vh.adjoint()?.matmul(&left)?, status }.fail_overflowed()
}

fn checked_rtol(a: &Tensor, rtol: Option<f64>) -> Result<f64> {
    let (_, m, n) = a.as_matrices()?;
    match rtol {
        None => Ok(usual_rtol(a.dtype(), m.max(n))),
        Some(rtol) if rtol >= 0.0 && rtol.is_finite() => Ok(rtol),
        Some(rtol) => fail!(InvalidArgument, "rtol is {rtol}, but must be finite and not negative"),
    }
}

/// NumPy's rule, except that past 1/ε rows it would discard even the largest value.
pub(super) fn usual_rtol(dtype: DType, longer_side: usize) -> f64 {
    (dtype.epsilon() * longer_side as f64).min(0.5)
}

/// Singular values, and which of them count.
pub(super) struct Cutoff<'a> {
    s: &'a Tensor,
    counts: Tensor,
}

impl<'a> Cutoff<'a> {
    pub fn new(s: &'a Tensor, rtol: f64) -> Result<Self> {
        let axis = s.rank() - 1;
        let largest = s.narrow(axis, 0, s.shape()[axis].min(1));
        Ok(Self { s, counts: s.map(|s| s.greater(largest.term() * Term::parameter(s.dtype(), rtol))).eval()? })
    }

    pub fn rank(&self) -> Result<Tensor> {
        self.counts.lazy().count_nonzero(&[self.s.rank() - 1])
    }

    /// Divides each row in place by its singular value, or makes it zero if that does not count.
    pub fn divide_rows(&self, rows: &Tensor) -> Result<()> {
        let [counts, divisor] = [&self.counts, self.s].map(|x| x.insert_axis(x.rank()).term());
        rows.modify(|x| counts.select(x.map_parts(|part| part / &divisor), 0.0))
    }
}
