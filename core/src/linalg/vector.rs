//! Inner products and norms.

use crate::backend::job::Fold;
use crate::error::fail;
use crate::expr::Lazy;
use crate::health::operation;
use crate::layout::{AxisSet, resolve_axis};
use crate::tensor::Tensor;
use crate::{Array, Axes, Axis, Float, Result};

/// The sum of `conj(a) * b` along an axis of each. The other axes broadcast.
///
/// # Errors
///
/// `Shape` if that axis has different lengths in the two.
pub fn vecdot<T: Float>(a: &Array<T>, b: &Array<T>, axis: impl Axis) -> Result<Array<T>> {
    operation("vecdot", &[a.shape(), b.shape()], || {
        let vectors = |x: &Array<T>| -> Result<(Array<T>, usize)> {
            let axis = resolve_axis(axis, x.ndim())?;
            Ok((Array::wrap(x.tensor.move_to_end(&[axis])), x.shape()[axis]))
        };
        let ((a, a_len), (b, b_len)) = (vectors(a)?, vectors(b)?);
        if a_len != b_len {
            fail!(Shape, "the vectors have lengths {a_len} and {b_len}");
        }
        (a.conj() * b).sum(-1)
    })
}

/// The Euclidean norm over `axes`; over two, that is the Frobenius norm. The squares neither overflow nor underflow.
pub fn vector_norm<T: Float>(a: &Array<T>, axes: impl Axes) -> Result<Array<T::Real>> {
    a.tensor.lazy().reduce("vector_norm", &AxisSet::of(axes), &Lazy::norm).map(Array::wrap)
}

impl Lazy {
    pub(crate) fn norm(&self, axes: &[usize]) -> Result<Tensor> {
        if self.count_along(axes) == 0 {
            return self.map(|x| x.real()).fold(Fold::Sum, axes);
        }
        let scale = self.map(|x| x.real().abs().maximum(x.imag().abs())).fold(Fold::Max, axes)?;
        // A power of two near the largest element, so that scaling is exact. One serves for zero, infinity and NaN.
        scale
            .modify(|largest| (largest.greater(0.0) & largest.is_finite()).select(largest.power_of_two_below(), 1.0))?;
        let divisor = self.restore_axes(&scale, axes)?.term();
        let norm = self.map(|x| x.map_parts(|part| part / &divisor).abs_squared()).fold(Fold::Sum, axes)?;
        norm.modify(|sum| sum.sqrt() * scale.term())?;
        Ok(norm)
    }
}
