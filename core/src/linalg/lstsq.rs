//! Least squares.

use super::batch::Batch;
use super::call::{Each, try_all, try_each};
use super::cutoff::Cutoff;
use super::pseudo_inverse::PseudoInverse;
use super::rhs::{RhsGrouping, as_columns, shaped_like};
use super::status::{Unchecked, solutions};
use crate::array::{Array, ArrayLike, DynArray, DynArrayLike, Float};
use crate::base::Result;
use crate::runtime::{Remedy, Tensor};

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

impl<T: Float> Lstsq<T> {
    fn typed((x, rank, singular_values): (DynArray, DynArray, DynArray)) -> Self {
        Self { x: Array::typed(x), rank: Array::typed(rank), singular_values: Array::typed(singular_values) }
    }
}

/// The shortest `x` among those that minimise `‖a x − b‖`. A `b` with exactly one axis is a vector.
///
/// As in NumPy, singular values up to `ε max(m, n)` times the largest count as zero, with the `ε` of double precision,
/// in which an ill-conditioned single-precision matrix is [redone](super#accuracy). In such a matrix, so do the values
/// that rounding its elements to single precision could have made.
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
pub fn lstsq<T: Float>(a: &impl ArrayLike<T>, b: &impl ArrayLike<T>) -> Result<Lstsq<T>> {
    dynamic::lstsq(a, b).map(Lstsq::typed)
}

/// [`lstsq`], in which singular values up to `rtol` times the largest count as zero.
///
/// # Errors
///
/// As for [`lstsq`], and `InvalidArgument` if `rtol` is negative or not finite.
pub fn lstsq_with<T: Float>(a: &impl ArrayLike<T>, b: &impl ArrayLike<T>, rtol: f64) -> Result<Lstsq<T>> {
    dynamic::lstsq_with(a, b, rtol).map(Lstsq::typed)
}

/// [`lstsq`], with a status for each system.
pub fn lstsq_each<T: Float>(a: &impl ArrayLike<T>, b: &impl ArrayLike<T>) -> Result<Each<Lstsq<T>>> {
    dynamic::lstsq_each(a, b).map(|each| each.map(Lstsq::typed))
}

pub mod dynamic {
    use super::*;

    /// The `x`, `rank` and `singular_values` of [`lstsq`](super::lstsq).
    pub fn lstsq(a: &impl DynArrayLike, b: &impl DynArrayLike) -> Result<(DynArray, DynArray, DynArray)> {
        try_all(("lstsq", Remedy::TiledTall), [a, b], |[a, b]| lstsq_cached(a, b, None, &mut None))
    }

    /// The `x`, `rank` and `singular_values` of [`lstsq_with`](super::lstsq_with).
    pub fn lstsq_with(
        a: &impl DynArrayLike,
        b: &impl DynArrayLike,
        rtol: f64,
    ) -> Result<(DynArray, DynArray, DynArray)> {
        try_all(("lstsq", Remedy::TiledTall), [a, b], |[a, b]| lstsq_cached(a, b, Some(rtol), &mut None))
    }

    /// The `x`, `rank` and `singular_values` of [`lstsq_each`](super::lstsq_each).
    pub fn lstsq_each(a: &impl DynArrayLike, b: &impl DynArrayLike) -> Result<Each<(DynArray, DynArray, DynArray)>> {
        try_each("lstsq_each", [a, b], |[a, b]| lstsq_cached(a, b, None, &mut None))
    }
}

/// `[x, rank, s]`, by the factors of `a` in `cache`. An empty cache is filled.
pub(crate) fn lstsq_cached(
    a: &Tensor,
    b: &Tensor,
    rtol: Option<f64>,
    cache: &mut Option<PseudoInverse>,
) -> Result<Unchecked<[Tensor; 3]>> {
    let (columns, (_, m, n)) = (as_columns(a, b)?, a.as_matrices()?);
    let (systems, matrices, count) = (Batch::of_both(a, &columns)?, Batch::of(a)?, columns.as_matrices()?.2);
    let inverse = match cache {
        Some(inverse) => inverse,
        None => cache.insert(PseudoInverse::of(&matrices.flatten(a)?, Cutoff::new(rtol, a.dtype(), [m, n])?)?),
    };
    let x = if systems.shape.contains(&0) {
        systems.output(a.dtype(), &[n, count])?
    } else {
        let grouping = RhsGrouping::new(&systems, &matrices.shape, count);
        grouping.ungroup(&inverse.times(Some(&grouping.group(&columns)?))?)?
    };
    let [rank, s, status] = inverse.spectrum(&matrices)?;
    Ok(solutions(x, &status, &columns)?.map(|x| [shaped_like(x, b), rank, s]))
}
