//! Which singular values count as zero, in least squares, the pseudo-inverse and the rank.

use super::svd;
use crate::base::{DType, Result, fail};
use crate::runtime::Tensor;

/// The rule for matrices of one dtype and shape.
#[derive(Clone, Copy)]
pub(crate) struct Cutoff {
    /// The caller's ratio to the largest value, if any.
    rtol: Option<f64>,
    /// The dtype of the matrix, before any widening.
    pub(super) input_dtype: DType,
    shape: [usize; 2],
}

impl Cutoff {
    pub fn new(rtol: Option<f64>, input_dtype: DType, shape: [usize; 2]) -> Result<Self> {
        if let Some(rtol) = rtol.filter(|rtol| !(*rtol >= 0.0 && rtol.is_finite())) {
            fail!(InvalidArgument, "rtol is {rtol}, but must be finite and not negative");
        }
        Ok(Self { rtol, input_dtype, shape })
    }

    /// The least ratio of singular values at which single precision suffices. It is higher for a tall matrix, since the
    /// error of a least-squares solution grows with the square of the condition number if there is a residual.
    fn reliable_ratio(&self) -> f64 {
        svd::RELIABLE_RATIO * if self.shape[0] > self.shape[1] { 4.0 } else { 1.0 }
    }

    /// Whether the caller's `rtol` discards all the values that single precision cannot resolve.
    pub(super) fn suits_single_precision(&self) -> bool {
        self.rtol.is_some_and(|rtol| rtol >= self.reliable_ratio())
    }

    /// The indices of the matrices whose singular values `s` are too far apart for their precision.
    pub(super) fn ill_conditioned(&self, s: &Tensor) -> Result<Vec<i64>> {
        if self.suits_single_precision() { Ok(Vec::new()) } else { svd::ill_conditioned(s, self.reliable_ratio()) }
    }

    /// The ratio to the largest value that any other must exceed: the caller's, or NumPy's in double precision.
    pub(super) fn least_ratio(&self) -> f64 {
        self.rtol.unwrap_or(f64::EPSILON * self.longer_side())
    }

    /// The relative error in the matrix's elements, for a decomposition in `dtype`. `None` unless it decides the rank,
    /// as it does for single-precision input with no `rtol`.
    pub(super) fn noise(&self, dtype: DType) -> Option<f64> {
        // Sums in single precision add errors of their own.
        let roundings = if dtype.is_single() { self.longer_side().sqrt() } else { 1.0 };
        (self.rtol.is_none() && self.input_dtype.is_single()).then(|| self.input_dtype.limits().epsilon * roundings)
    }

    fn longer_side(&self) -> f64 {
        self.shape[0].max(self.shape[1]) as f64
    }
}
