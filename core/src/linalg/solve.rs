//! Square systems and inverses.

use super::batch::{Batch, Each, Outcome, all, each};
use super::{Kept, lu};
use crate::backend::job::Solve;
use crate::backend::using;
use crate::error::fail;
use crate::tensor::Tensor;
use crate::{Array, Float, Result};

/// The largest systems that are copied for the sake of a fast path, which may yet decline them.
const MAX_COPIED_ORDER: usize = 32;

/// The `x` for which `a x = b`, by elimination with partial pivoting. A `b` with exactly one axis is a vector.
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
/// `Singular` if a pivot is exactly zero. A nearly singular system gets a backward-stable answer, and
/// [`cond`](super::cond) tells how good that is.
pub fn solve<T: Float>(a: &Array<T>, b: &Array<T>) -> Result<Array<T>> {
    all("solve", &[a.shape(), b.shape()], || Ok(solve_any(&a.tensor, &b.tensor)?.map(Array::wrap)))
}

/// [`solve`], with a verdict for each system.
pub fn solve_each<T: Float>(a: &Array<T>, b: &Array<T>) -> Result<Each<Array<T>>> {
    each("solve_each", &[a.shape(), b.shape()], || Ok(solve_any(&a.tensor, &b.tensor)?.map(Array::wrap)))
}

/// The inverse.
///
/// # Errors
///
/// As for [`solve`].
pub fn inv<T: Float>(a: &Array<T>) -> Result<Array<T>> {
    all("inv", &[a.shape()], || Ok(invert(&a.tensor)?.map(Array::wrap)))
}

/// [`inv`], with a verdict for each matrix.
pub fn inv_each<T: Float>(a: &Array<T>) -> Result<Each<Array<T>>> {
    each("inv_each", &[a.shape()], || Ok(invert(&a.tensor)?.map(Array::wrap)))
}

pub(super) fn invert(a: &Tensor) -> Result<Outcome<Tensor>> {
    let n = a.square_size()?;
    // An empty batch of huge matrices must not cost an identity of their size.
    let identity = if a.size() == 0 { a.clone() } else { Tensor::identity(a.device(), a.dtype(), &[], n)? };
    solve_any(a, &identity)
}

/// Right-hand sides as matrices that suit `a`.
pub(super) fn as_columns(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    let columns = if b.rank() == 1 { b.insert_axis(1) } else { b.clone() };
    check_rows(a.as_matrices()?.1, columns.as_matrices()?.1).map(|()| columns)
}

/// Accepts right-hand sides of `given` rows for a matrix of `rows`.
pub(crate) fn check_rows(rows: usize, given: usize) -> Result<()> {
    if rows != given {
        fail!(Shape, "a has {rows} rows, but b has {given}; a batch of vectors needs a last axis of length 1");
    }
    Ok(())
}

/// Solutions in the form that `b` was given in.
pub(super) fn shaped_like(x: Tensor, b: &Tensor) -> Tensor {
    if b.rank() == 1 { x.at(x.rank() - 1, 0) } else { x }
}

fn solve_any(a: &Tensor, b: &Tensor) -> Result<Outcome<Tensor>> {
    solve_with(a, b, &mut Kept::default())
}

/// Solves by the factors that are `kept` for `a`, or leaves them there.
pub(crate) fn solve_with(a: &Tensor, b: &Tensor, kept: &mut Kept) -> Result<Outcome<Tensor>> {
    let n = a.square_size()?;
    let columns = as_columns(a, b)?;
    let batch = Batch::of_both(a, &columns)?;
    let x = batch.output(a.dtype(), &[n, columns.as_matrices()?.2])?;
    let outcome = if n == 0 || batch.count() == 0 {
        batch.trivially(x)?
    } else if let Some(status) = solve_directly(&batch, a, &columns, &x)? {
        Outcome { value: x, status }
    } else {
        // A matrix that several systems share is factored once.
        let factor = || lu::factor(a).map(|Outcome { value: [packed, rows], status }| [packed, rows, status]);
        using("LU and triangular solves", || lu::solve_into(x, kept.get_or(factor)?.each_ref(), &columns))?
    };
    Ok(outcome.map(|x| shaped_like(x, b)))
}

/// The statuses, if the backend has a fast path for these systems.
fn solve_directly(batch: &Batch, a: &Tensor, b: &Tensor, x: &Tensor) -> Result<Option<Tensor>> {
    if x.size() == 0 || (a.square_size()? > MAX_COPIED_ORDER && !(batch.is_flat(a)? && batch.is_flat(b)?)) {
        return Ok(None);
    }
    let (a, b, verdicts) = (batch.flatten(a)?, batch.flatten(b)?, batch.status()?);
    let (a, b, x, status) = (a.view()?, b.view()?, batch.view(x)?, batch.view(&verdicts)?);
    let done =
        batch.device.offer("fused solve", |backend, memory| backend.solve(&Solve { a, b, x, status, memory }))?;
    Ok(done.then_some(verdicts))
}
