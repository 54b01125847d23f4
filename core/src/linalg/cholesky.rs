//! Cholesky factorization.

use super::batch::{Batch, Each, Outcome, Reviewed, all, each, failures};
use super::redo::Members;
use super::triangular::{Triangle, substitute};
use crate::array::{Array, Float};
use crate::backend::job::Cholesky;
use crate::backend::{Status, in_span};
use crate::base::{DType, Result};
use crate::runtime::{Remedy, Tensor};

/// The lower triangular `L` for which `a = L Lᴴ`. The lower triangle of `a` defines it.
///
/// # Errors
///
/// `NotPositiveDefinite` if a pivot is not positive, or is all rounding error in double precision. A single-precision
/// matrix is [redone](super#accuracy) in that if need be.
pub fn cholesky<T: Float>(a: &Array<T>) -> Result<Array<T>> {
    all(("cholesky", Remedy::TiledBatch), &[a.shape()], || Ok(factor_reliably(a.tensor())?.map(Array::wrap)))
}

/// [`cholesky`], with a verdict for each matrix.
pub fn cholesky_each<T: Float>(a: &Array<T>) -> Result<Each<Array<T>>> {
    each("cholesky_each", &[a.shape()], || Ok(factor_reliably(a.tensor())?.map(Array::wrap)))
}

/// The upper triangular `U` for which `a = Uᴴ U`. The upper triangle of `a` defines it.
///
/// # Errors
///
/// As for [`cholesky`].
pub fn cholesky_upper<T: Float>(a: &Array<T>) -> Result<Array<T>> {
    all("cholesky_upper", &[a.shape()], || {
        a.tensor().square_size()?;
        Ok(factor_reliably(&a.tensor().transposed())?.map(|lower| Array::wrap(lower.transposed())))
    })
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
pub fn cholesky_solve<T: Float>(lower: &Array<T>, b: &Array<T>) -> Result<Array<T>> {
    all("cholesky_solve", &[lower.shape(), b.shape()], || {
        Ok(substitute(lower.tensor(), b.tensor(), Triangle::Lower, true)?.map(Array::wrap))
    })
}

fn factor_reliably(a: &Tensor) -> Result<Reviewed<Tensor>> {
    let outcome = factor(a)?;
    if !a.dtype().is_single() {
        return Ok(outcome.into());
    }
    let batch = Batch::of(a)?;
    if failures(&outcome.status)?.is_empty() {
        return Ok(batch.sound(outcome.value));
    }
    // No precision helps a matrix that is not finite.
    let is_indefinite = outcome.status.map(|status| status.equal(f64::from(Status::NotPositiveDefinite as u32)));
    let suspects = failures(&is_indefinite.map(|it| it.cast(DType::U32)).eval()?)?;
    if suspects.is_empty() {
        return Ok(outcome.into());
    }
    let members = Members::of(a, &suspects)?;
    let wide = in_span("Cholesky in double precision", || factor(&members.take_widened(&batch.flatten(a)?)?))?;
    members.put_back(&wide.value, &batch.flatten(&outcome.value)?)?;
    members.put_back(&wide.status, &outcome.status.flatten()?)?;
    Ok(outcome.into())
}

pub(super) fn factor(a: &Tensor) -> Result<Outcome<Tensor>> {
    let (batch, n) = (Batch::of(a)?, a.square_size()?);
    let value = batch.output(a.dtype(), &[n, n])?;
    if a.size() == 0 {
        return batch.trivially(value);
    }
    let (a, verdicts) = (batch.flatten(a)?, batch.status()?);
    let (a, lower, status) = (a.view()?, batch.view(&value)?, batch.view(&verdicts)?);
    batch.device.submit(|backend, memory| backend.cholesky(&Cholesky { a, lower, status, memory }))?;
    Ok(Outcome { value, status: verdicts })
}
