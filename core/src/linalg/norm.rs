//! Norms of vectors and of matrices.

use super::call::FLOATS;
use super::svd::singular_values;
use crate::array::{Array, ArrayLike, DynArray, DynArrayLike, Float};
use crate::backend::job::Fold;
use crate::base::{Axes, AxisSet, Result, fail};
use crate::graph::{Lazy, Term};
use crate::runtime::Tensor;

/// The norm that [`matrix_norm_with`] computes. Each says which `ord` it is in NumPy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MatrixNorm {
    /// `"fro"`: the Euclidean norm of all elements.
    #[default]
    Frobenius,
    /// `"nuc"`: the sum of the singular values.
    Nuclear,
    /// `2`: the spectral norm.
    MaxSingularValue,
    /// `-2`
    MinSingularValue,
    /// `1`: the largest sum of absolute values in a column.
    MaxColumnSum,
    /// `-1`
    MinColumnSum,
    /// `inf`: the largest sum of absolute values in a row.
    MaxRowSum,
    /// `-inf`
    MinRowSum,
}

/// The Euclidean norm over `axes`; over two, that is the Frobenius norm. The squares neither overflow nor underflow.
///
/// # Errors
///
/// `Axis` for an axis that is out of range or repeated.
pub fn vector_norm<T: Float>(a: &impl ArrayLike<T>, axes: impl Axes) -> Result<Array<T::Real>> {
    vector_norm_with(a, axes, 2.0)
}

/// `(Σ |x|ᵒʳᵈ)^(1 / ord)` over `axes`, in which the powers neither overflow nor underflow. An `ord` of ∞ gives the
/// largest `|x|`, −∞ the smallest, and 0 how many are not zero.
///
/// ```
/// # use ndkeel_core::{Array, Device, linalg};
/// # let device = Device::new(ndkeel_cpu::CpuBackend::new());
/// let x = Array::<f64>::from_slice(&device, &[3.0, 0.0, -4.0], &[3])?;
/// assert_eq!(linalg::vector_norm_with(&x, .., 1.0)?.item()?, 7.0);
/// assert_eq!(linalg::vector_norm_with(&x, .., f64::INFINITY)?.item()?, 4.0);
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
///
/// # Errors
///
/// `Axis` for an axis that is out of range or repeated, `InvalidArgument` if `ord` is NaN, and `Shape` for the smallest
/// of no elements.
pub fn vector_norm_with<T: Float>(a: &impl ArrayLike<T>, axes: impl Axes, ord: f64) -> Result<Array<T::Real>> {
    dynamic::vector_norm_with(a, axes, ord).map(Array::typed)
}

/// The Frobenius norm of each matrix.
///
/// # Errors
///
/// `Shape` if there are fewer than two axes.
pub fn matrix_norm<T: Float>(a: &impl ArrayLike<T>) -> Result<Array<T::Real>> {
    matrix_norm_with(a, MatrixNorm::Frobenius)
}

/// Any norm of each matrix.
///
/// # Errors
///
/// `Shape` if there are fewer than two axes, or for the smallest of no values. The norms that need singular values
/// fail as [`svdvals`](super::svdvals) does; the others pass NaN on.
pub fn matrix_norm_with<T: Float>(a: &impl ArrayLike<T>, norm: MatrixNorm) -> Result<Array<T::Real>> {
    dynamic::matrix_norm_with(a, norm).map(Array::typed)
}

pub mod dynamic {
    use super::*;

    /// The untyped [`vector_norm`](super::vector_norm).
    pub fn vector_norm(a: &impl DynArrayLike, axes: impl Axes) -> Result<DynArray> {
        vector_norm_with(a, axes, 2.0)
    }

    /// The untyped [`vector_norm_with`](super::vector_norm_with).
    pub fn vector_norm_with(a: &impl DynArrayLike, axes: impl Axes, ord: f64) -> Result<DynArray> {
        let norm = |x: &Lazy, axes: &[usize]| norm_of_order(&*FLOATS.promote_lazy(x)?, axes, ord);
        a.to_expr().into_lazy()?.reduce("vector_norm", &AxisSet::of(axes), &norm).map(DynArray::wrap)
    }

    /// The untyped [`matrix_norm`](super::matrix_norm).
    pub fn matrix_norm(a: &impl DynArrayLike) -> Result<DynArray> {
        matrix_norm_with(a, MatrixNorm::Frobenius)
    }

    /// The untyped [`matrix_norm_with`](super::matrix_norm_with).
    pub fn matrix_norm_with(a: &impl DynArrayLike, norm: MatrixNorm) -> Result<DynArray> {
        FLOATS.derive("matrix_norm", [a], |[a]| norm_of_matrices(a, norm))
    }
}

fn norm_of_matrices(a: &Tensor, norm: MatrixNorm) -> Result<Tensor> {
    let axis = a.as_matrices()?.0.len();
    let (sums, spectrum) = (|along| norm_of_order(&a.lazy(), &[along], 1.0), || singular_values(a)?.checked());
    let (values, ord) = match norm {
        MatrixNorm::Frobenius => return a.lazy().norm(&[axis, axis + 1]),
        MatrixNorm::Nuclear => (spectrum()?, 1.0),
        MatrixNorm::MaxSingularValue => (spectrum()?, f64::INFINITY),
        MatrixNorm::MinSingularValue => (spectrum()?, f64::NEG_INFINITY),
        MatrixNorm::MaxColumnSum => (sums(axis)?, f64::INFINITY),
        MatrixNorm::MinColumnSum => (sums(axis)?, f64::NEG_INFINITY),
        MatrixNorm::MaxRowSum => (sums(axis + 1)?, f64::INFINITY),
        MatrixNorm::MinRowSum => (sums(axis + 1)?, f64::NEG_INFINITY),
    };
    norm_of_order(&values.lazy(), &[axis], ord)
}

fn norm_of_order(x: &Lazy, axes: &[usize], ord: f64) -> Result<Tensor> {
    let (magnitudes, real, is_empty) = (x.map(Term::abs), x.term.dtype().real(), x.count_along(axes) == 0);
    let extreme = if ord > 0.0 { Fold::Max } else { Fold::Min };
    match ord {
        _ if ord.is_nan() => fail!(InvalidArgument, "the order of a norm cannot be NaN"),
        2.0 => x.norm(axes),
        0.0 => x.count_nonzero(axes)?.map(|count| count.cast(real)).eval(),
        _ if ord == 1.0 || (ord > 0.0 && is_empty) => magnitudes.fold(Fold::Sum, axes),
        // For such a large order, `count^(1 / ord)` rounds to 1, so only the extreme element matters.
        _ if ord.abs() * real.limits().epsilon >= 128.0 => magnitudes.fold(extreme, axes),
        _ => {
            // Relative to the element with the largest power, the powers sum to between 1 and their count. Small orders
            // narrow the range anyway, and there a ratio that underflows would still matter.
            let scale = (ord.abs() >= 1.0 && !is_empty).then(|| magnitudes.fold(extreme, axes)).transpose()?;
            let (divisor, factor) = match &scale {
                Some(scale) => {
                    scale.modify(|scale| (scale.greater(0.0) & scale.is_finite()).select(&scale, 1.0))?;
                    (x.restore_axes(scale, axes)?.term(), scale.term())
                }
                None => (Term::constant(real, 1.0), Term::constant(real, 1.0)),
            };
            let norm = magnitudes
                .map(|magnitude| (magnitude / &divisor).pow(&Term::parameter(real, ord)))
                .fold(Fold::Sum, axes)?;
            norm.modify(|sum| sum.pow(&Term::parameter(real, ord.recip())) * factor)?;
            Ok(norm)
        }
    }
}
