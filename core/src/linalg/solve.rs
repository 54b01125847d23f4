//! Square systems and inverses.

use super::call::{Each, try_all, try_each};
use super::elimination::{self, Elimination};
use super::rescue::NearlySingular;
use super::rhs::{as_columns, shaped_like};
use super::status::MaybeChecked;
use crate::array::{Array, ArrayLike, DynArray, DynArrayLike, Float};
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
pub fn solve<T: Float>(a: &impl ArrayLike<T>, b: &impl ArrayLike<T>) -> Result<Array<T>> {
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
pub fn solve_with<T: Float>(a: &impl ArrayLike<T>, b: &impl ArrayLike<T>, policy: NearlySingular) -> Result<Array<T>> {
    dynamic::solve_with(a, b, policy).map(Array::typed)
}

/// [`solve`], with a status for each system.
pub fn solve_each<T: Float>(a: &impl ArrayLike<T>, b: &impl ArrayLike<T>) -> Result<Each<Array<T>>> {
    dynamic::solve_each(a, b).map(|each| each.map(Array::typed))
}

/// The inverse.
///
/// # Errors
///
/// As for [`solve`].
pub fn inv<T: Float>(a: &impl ArrayLike<T>) -> Result<Array<T>> {
    dynamic::inv(a).map(Array::typed)
}

/// [`inv`], with a status for each matrix.
pub fn inv_each<T: Float>(a: &impl ArrayLike<T>) -> Result<Each<Array<T>>> {
    dynamic::inv_each(a).map(|each| each.map(Array::typed))
}

pub mod dynamic {
    use super::*;

    /// The untyped [`solve`](super::solve).
    pub fn solve(a: &impl DynArrayLike, b: &impl DynArrayLike) -> Result<DynArray> {
        solve_with(a, b, NearlySingular::Refuse)
    }

    /// The untyped [`solve_with`](super::solve_with).
    pub fn solve_with(a: &impl DynArrayLike, b: &impl DynArrayLike, policy: NearlySingular) -> Result<DynArray> {
        try_all(("solve", Remedy::TiledBatch), [a, b], |[a, b]| solve_cached(a, b, policy, &mut None))
    }

    /// The untyped [`solve_each`](super::solve_each).
    pub fn solve_each(a: &impl DynArrayLike, b: &impl DynArrayLike) -> Result<Each<DynArray>> {
        try_each("solve_each", [a, b], |[a, b]| solve_cached(a, b, NearlySingular::Refuse, &mut None))
    }

    /// The untyped [`inv`](super::inv).
    pub fn inv(a: &impl DynArrayLike) -> Result<DynArray> {
        try_all(("inv", Remedy::TiledBatch), [a], |[a]| invert(a))
    }

    /// The untyped [`inv_each`](super::inv_each).
    pub fn inv_each(a: &impl DynArrayLike) -> Result<Each<DynArray>> {
        try_each("inv_each", [a], |[a]| invert(a))
    }
}

pub(super) fn invert(a: &Tensor) -> Result<MaybeChecked<Tensor>> {
    let n = a.square_size()?;
    // An empty batch of huge matrices must not cost an identity of their size.
    let identity = if a.size() == 0 { a.clone() } else { Tensor::identity(a.device(), a.dtype(), &[], n)? };
    solve_cached(a, &identity, NearlySingular::Refuse, &mut None)
}

/// Solves `a x = b` by the factors of `a` in `cache`. An empty cache is filled if factors are computed.
pub(crate) fn solve_cached(
    a: &Tensor,
    b: &Tensor,
    policy: NearlySingular,
    cache: &mut Option<Elimination>,
) -> Result<MaybeChecked<Tensor>> {
    a.square_size()?;
    Ok(elimination::solve(a, &as_columns(a, b)?, policy, cache)?.map(|x| shaped_like(x, b)))
}
