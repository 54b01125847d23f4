//! Cholesky factorization.

use super::batch::Batch;
use super::call::{Each, try_all, try_each};
use super::status::{MaybeChecked, Unchecked, nonzero_indices};
use super::subset::{Subset, partition};
use super::triangular::substitute;
use crate::array::{Array, ArrayLike, DynArray, DynArrayLike, Float};
use crate::backend::job::{Cholesky, Triangle};
use crate::backend::{Status, in_span};
use crate::base::Result;
use crate::runtime::{Remedy, Tensor};

/// The lower triangular `L` for which `a = L Lᴴ`. The lower triangle of `a` defines it.
///
/// # Errors
///
/// `NotPositiveDefinite` if a pivot is not positive, or is all rounding error in double precision. A single-precision
/// matrix is [redone](super#accuracy) in double precision if need be.
pub fn cholesky<T: Float>(a: &impl ArrayLike<T>) -> Result<Array<T>> {
    dynamic::cholesky(a).map(Array::typed)
}

/// [`cholesky`], with a status for each matrix.
pub fn cholesky_each<T: Float>(a: &impl ArrayLike<T>) -> Result<Each<Array<T>>> {
    dynamic::cholesky_each(a).map(|each| each.map(Array::typed))
}

/// The upper triangular `U` for which `a = Uᴴ U`. The upper triangle of `a` defines it.
///
/// # Errors
///
/// As for [`cholesky`].
pub fn cholesky_upper<T: Float>(a: &impl ArrayLike<T>) -> Result<Array<T>> {
    dynamic::cholesky_upper(a).map(Array::typed)
}

/// The `x` for which `L Lᴴ x = b`, where `L` is the factor from [`cholesky`]: the lower triangle of `lower`. A `b` with
/// exactly one axis is a vector.
///
/// ```
/// # use ndkeel_core::{Array, Device, linalg};
/// # let device = Device::new(ndkeel_cpu::CpuBackend::new());
/// let lower = linalg::cholesky(&Array::from_slice(&device, &[4.0, 2.0, 2.0, 2.0], &[2, 2])?)?;
/// let b = Array::from_slice(&device, &[8.0, 6.0], &[2])?;
/// assert_eq!(linalg::cholesky_solve(&lower, &b)?.to_vec()?, [1.0, 2.0]);
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
///
/// # Errors
///
/// As for [`solve_triangular`](super::solve_triangular).
pub fn cholesky_solve<T: Float>(lower: &impl ArrayLike<T>, b: &impl ArrayLike<T>) -> Result<Array<T>> {
    dynamic::cholesky_solve(lower, b).map(Array::typed)
}

pub mod dynamic {
    use super::*;

    /// The untyped [`cholesky`](super::cholesky).
    pub fn cholesky(a: &impl DynArrayLike) -> Result<DynArray> {
        try_all(("cholesky", Remedy::TiledBatch), [a], |[a]| factor_reliably(a))
    }

    /// The untyped [`cholesky_each`](super::cholesky_each).
    pub fn cholesky_each(a: &impl DynArrayLike) -> Result<Each<DynArray>> {
        try_each("cholesky_each", [a], |[a]| factor_reliably(a))
    }

    /// The untyped [`cholesky_upper`](super::cholesky_upper).
    pub fn cholesky_upper(a: &impl DynArrayLike) -> Result<DynArray> {
        try_all("cholesky_upper", [a], |[a]| {
            a.square_size()?;
            Ok(factor_reliably(&a.transposed())?.map(|lower| lower.transposed()))
        })
    }

    /// The untyped [`cholesky_solve`](super::cholesky_solve).
    pub fn cholesky_solve(lower: &impl DynArrayLike, b: &impl DynArrayLike) -> Result<DynArray> {
        try_all("cholesky_solve", [lower, b], |[lower, b]| substitute(lower, b, Triangle::Lower, true))
    }
}

/// [`factor`], redone in double precision for the matrices that single precision finds not positive definite.
fn factor_reliably(a: &Tensor) -> Result<MaybeChecked<Tensor>> {
    let lower = factor(a)?;
    if !a.dtype().is_single() {
        return Ok(lower.into());
    }
    let (batch, status) = (Batch::of(a)?, lower.status.flatten()?);
    let failed = nonzero_indices(&status)?;
    if failed.is_empty() {
        return Ok(batch.passed(lower.value));
    }
    // No precision helps a matrix that is not finite.
    let codes = Subset::new(a, &failed)?.take(&status)?.to_vec::<u32>()?;
    let (indefinite, _) = partition(&failed, codes.into_iter().map(|code| code == Status::NotPositiveDefinite as u32));
    if !indefinite.is_empty() {
        let subset = Subset::new(a, &indefinite)?;
        let wide = in_span("Cholesky in double precision", || factor(&subset.take_widened(&batch.flatten(a)?)?))?;
        subset.put_back(&wide.value, &batch.flatten(&lower.value)?)?;
        subset.put_back(&wide.status, &status)?;
    }
    Ok(lower.into())
}

pub(super) fn factor(a: &Tensor) -> Result<Unchecked<Tensor>> {
    let (batch, n) = (Batch::of(a)?, a.square_size()?);
    let value = batch.output(a.dtype(), &[n, n])?;
    if a.size() == 0 {
        return batch.all_ok(value);
    }
    let (a, statuses) = (batch.flatten(a)?, batch.status()?);
    let (a, lower, status) = (a.view()?, batch.view(&value)?, batch.view(&statuses)?);
    batch.device.submit(|backend, memory| backend.cholesky(&Cholesky { a, lower, status, memory }))?;
    Ok(Unchecked { value, status: statuses })
}
