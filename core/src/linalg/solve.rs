//! Square systems and inverses.

use super::batch::{Each, Reviewed, all, each};
use super::elimination::{self, Elimination};
use super::rescue::NearlySingular;
use super::sides::{as_columns, shaped_like};
use crate::array::{Array, Float};
use crate::base::Result;
use crate::runtime::{Remedy, Tensor};

/// The `x` for which `a x = b`, by elimination with partial pivoting. A `b` with exactly one axis is a vector.
///
/// A matrix whose elimination may have lost nearly every digit is [redone](super#accuracy).
///
/// ```
/// # use ndkeel_core::{Array, Device, linalg};
/// # let device = Device::new(ndkeel_cpu::CpuBackend::new());
/// let a = Array::from_slice(&device, &[2.0, 1.0, 1.0, 1.0], &[2, 2])?;
/// let b = Array::from_slice(&device, &[4.0, 3.0], &[2])?;
/// assert_eq!(linalg::solve(&a, &b)?.to_vec()?, [1.0, 2.0]);
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
///
/// # Errors
///
/// `Singular` if the matrix is singular to double precision. Short of that, [`cond`](super::cond) tells how good the
/// answer is.
pub fn solve<T: Float>(a: &Array<T>, b: &Array<T>) -> Result<Array<T>> {
    solve_with(a, b, NearlySingular::Refuse)
}

/// [`solve`], which may accept a matrix that is singular to double precision.
///
/// ```
/// # use ndkeel_core::{Array, Device, linalg};
/// # let device = Device::new(ndkeel_cpu::CpuBackend::new());
/// // A step of inverse iteration, with a shift that is an eigenvalue.
/// let a = Array::<f64>::from_slice(&device, &[2.0, 1.0, 1.0, 2.0], &[2, 2])?;
/// let shifted = (&a - Array::<f64>::eye(&device, 2)? * 3.0).eval()?;
/// let start = Array::from_slice(&device, &[1.0, 0.0], &[2])?;
/// let x = linalg::solve_with(&shifted, &start, linalg::NearlySingular::Accept)?.to_vec()?;
/// assert!((x[0] / x[1] - 1.0).abs() < 1e-14);
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
pub fn solve_with<T: Float>(a: &Array<T>, b: &Array<T>, policy: NearlySingular) -> Result<Array<T>> {
    all(("solve", Remedy::TiledBatch), &[a.shape(), b.shape()], || {
        Ok(solve_keeping(a.tensor(), b.tensor(), policy, &mut None)?.map(Array::wrap))
    })
}

/// [`solve`], with a verdict for each system.
pub fn solve_each<T: Float>(a: &Array<T>, b: &Array<T>) -> Result<Each<Array<T>>> {
    each("solve_each", &[a.shape(), b.shape()], || {
        Ok(solve_keeping(a.tensor(), b.tensor(), NearlySingular::Refuse, &mut None)?.map(Array::wrap))
    })
}

/// The inverse.
///
/// # Errors
///
/// As for [`solve`].
pub fn inv<T: Float>(a: &Array<T>) -> Result<Array<T>> {
    all(("inv", Remedy::TiledBatch), &[a.shape()], || Ok(invert(a.tensor())?.map(Array::wrap)))
}

/// [`inv`], with a verdict for each matrix.
pub fn inv_each<T: Float>(a: &Array<T>) -> Result<Each<Array<T>>> {
    each("inv_each", &[a.shape()], || Ok(invert(a.tensor())?.map(Array::wrap)))
}

pub(super) fn invert(a: &Tensor) -> Result<Reviewed<Tensor>> {
    let n = a.square_size()?;
    // An empty batch of huge matrices must not cost an identity of their size.
    let identity = if a.size() == 0 { a.clone() } else { Tensor::identity(a.device(), a.dtype(), &[], n)? };
    solve_keeping(a, &identity, NearlySingular::Refuse, &mut None)
}

/// Solves by the factors that are `kept` for `a`, or leaves them there.
pub(crate) fn solve_keeping(
    a: &Tensor,
    b: &Tensor,
    policy: NearlySingular,
    kept: &mut Option<Elimination>,
) -> Result<Reviewed<Tensor>> {
    a.square_size()?;
    Ok(elimination::solve(a, &as_columns(a, b)?, policy, kept)?.map(|x| shaped_like(x, b)))
}
