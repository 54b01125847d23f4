//! Least squares.

use super::batch::{Batch, Each, Outcome, all, each, judge_solutions};
use super::pseudo_inverse::{Cutoff, PseudoInverse};
use super::sides::{Grouping, as_columns, shaped_like};
use crate::array::{Array, Float};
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
pub fn lstsq<T: Float>(a: &Array<T>, b: &Array<T>) -> Result<Lstsq<T>> {
    all(("lstsq", Remedy::TiledTall), &[a.shape(), b.shape()], || {
        Ok(minimise(a.tensor(), b.tensor(), None, &mut None)?.map(typed))
    })
}

/// [`lstsq`], in which singular values up to `rtol` times the largest count as zero.
///
/// # Errors
///
/// As for [`lstsq`], and `InvalidArgument` if `rtol` is negative or not finite.
pub fn lstsq_with<T: Float>(a: &Array<T>, b: &Array<T>, rtol: f64) -> Result<Lstsq<T>> {
    all(("lstsq", Remedy::TiledTall), &[a.shape(), b.shape()], || {
        Ok(minimise(a.tensor(), b.tensor(), Some(rtol), &mut None)?.map(typed))
    })
}

/// [`lstsq`], with a verdict for each system.
pub fn lstsq_each<T: Float>(a: &Array<T>, b: &Array<T>) -> Result<Each<Lstsq<T>>> {
    each("lstsq_each", &[a.shape(), b.shape()], || Ok(minimise(a.tensor(), b.tensor(), None, &mut None)?.map(typed)))
}

fn typed<T: Float>([x, rank, s]: [Tensor; 3]) -> Lstsq<T> {
    Lstsq { x: Array::wrap(x), rank: Array::wrap(rank), singular_values: Array::wrap(s) }
}

/// `[x, rank, s]`, by the factors that are `kept` for `a`, or leaving them there.
pub(crate) fn minimise(
    a: &Tensor,
    b: &Tensor,
    rtol: Option<f64>,
    kept: &mut Option<PseudoInverse>,
) -> Result<Outcome<[Tensor; 3]>> {
    let (columns, (_, m, n)) = (as_columns(a, b)?, a.as_matrices()?);
    let (systems, matrices, count) = (Batch::of_both(a, &columns)?, Batch::of(a)?, columns.as_matrices()?.2);
    let inverse = match kept {
        Some(inverse) => inverse,
        None => kept.insert(PseudoInverse::of(&matrices.flatten(a)?, Cutoff::new(rtol, a.dtype(), [m, n])?)?),
    };
    let x = if systems.shape.contains(&0) {
        systems.output(a.dtype(), &[n, count])?
    } else {
        let grouping = Grouping::new(&systems, &matrices.shape, count);
        grouping.ungroup(&inverse.times(Some(&grouping.group(&columns)?))?)?
    };
    let [rank, s, status] = inverse.spectrum(&matrices)?;
    Ok(judge_solutions(x, &status, &columns)?.fail_overflowed()?.map(|x| [shaped_like(x, b), rank, s]))
}
