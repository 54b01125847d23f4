//! Square systems and inverses.

use super::Kept;
use super::batch::{Batch, Each, Outcome, all, each, judge_solutions};
use crate::backend::Status;
use crate::backend::job::{Lu, Solve, Triangle, TriangularSolve};
use crate::error::fail;
use crate::tensor::Tensor;
use crate::{Array, DType, Float, Result};

/// The `x` for which `a x = b`, by elimination with partial pivoting. A `b` with exactly one axis is a vector.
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

fn invert(a: &Tensor) -> Result<Outcome<Tensor>> {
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
        solve_by_lu(&batch, a, &columns, x, kept)?
    };
    Ok(outcome.map(|x| shaped_like(x, b)))
}

/// The statuses, if the backend has a fast path for these systems.
fn solve_directly(batch: &Batch, a: &Tensor, b: &Tensor, x: &Tensor) -> Result<Option<Tensor>> {
    if x.size() == 0 {
        return Ok(None);
    }
    let (a, b, verdicts) = (batch.flatten(a)?, batch.flatten(b)?, batch.status()?);
    let (a, b, x, status) = (a.view()?, b.view()?, batch.view(x)?, batch.view(&verdicts)?);
    let done = batch.device.offer(|backend, memory| backend.solve(&Solve { a, b, x, status, memory }))?;
    Ok(done.then_some(verdicts))
}

fn solve_by_lu(batch: &Batch, a: &Tensor, b: &Tensor, x: Tensor, kept: &mut Kept) -> Result<Outcome<Tensor>> {
    // A matrix that several systems share is factored once.
    let [factors, rows, status] = kept.get_or(|| lu(a).map(|lu| [lu.value.0, lu.value.1, lu.status]))?;
    if x.size() > 0 {
        let rows = rows.insert_axis(rows.rank());
        b.gather_into(&rows, b.rank() - 2, &x)?;
        let factors = batch.flatten(&factors)?;
        solve_triangular(&factors, Triangle::UnitLower, &x)?;
        solve_triangular(&factors, Triangle::Upper, &x)?;
    }
    judge_solutions(x, &status, b)
}

/// Replaces the dense `x` by the solutions. `a` has one leading axis, as a [`TriangularSolve`] takes it.
pub(super) fn solve_triangular(a: &Tensor, triangle: Triangle, x: &Tensor) -> Result<()> {
    let batch = Batch::of(x)?;
    let (a, x) = (a.view()?, batch.view(x)?);
    batch.device.submit(|backend, memory| backend.triangular_solve(&TriangularSolve { a, triangle, x, memory }))
}

/// The packed factors and the order of the rows.
pub(super) fn lu(a: &Tensor) -> Result<Outcome<(Tensor, Tensor)>> {
    let (batch, n) = (Batch::of(a)?, a.square_size()?);
    let (packed, order) = (batch.output(a.dtype(), &[n, n])?, batch.output(DType::I64, &[n])?);
    if a.size() == 0 {
        return batch.trivially((packed, order));
    }
    let (a, verdicts) = (batch.flatten(a)?, batch.status()?);
    let (a, factors, rows, status) = (a.view()?, batch.view(&packed)?, batch.view(&order)?, batch.view(&verdicts)?);
    batch.device.submit(|backend, memory| backend.lu(&Lu { a, factors, rows, status, memory }))?;
    // Overflow anywhere in an elimination reaches a pivot, and an infinite pivot would give a finite, wrong answer.
    let overflowed = packed.diagonal().map(|pivot| !pivot.is_finite()).any(&[batch.shape.len()])?.term();
    let non_finite = f64::from(Status::NonFinite as u32);
    verdicts.modify(|status| (status.not_equal(0.0) | !overflowed).select(status, non_finite))?;
    Ok(Outcome { value: (packed, order), status: verdicts })
}
