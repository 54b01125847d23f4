//! LU factorization, and solving by its factors.

use super::batch::{Batch, Outcome, all, judge_solutions};
use super::solve::{as_columns, shaped_like};
use super::triangular::{Triangle, solve_in_place};
use crate::backend::{Status, job};
use crate::tensor::Tensor;
use crate::{Array, DType, Float, Result};

/// The result of [`lu`]: row `i` of `lower upper` is row `rows[i]` of `a`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Lu<T: Float> {
    /// The upper factor, and below the diagonal the lower one.
    packed: Array<T>,
    rows: Array<i64>,
}

/// Factors a square matrix with partial pivoting, so that each later [`solve`](Lu::solve) costs only `n²` steps for
/// a right-hand side.
///
/// ```
/// # use ndkeel_core::{Array, Device, linalg};
/// # let device = Device::new(ndkeel_cpu::CpuBackend::new());
/// let factors = linalg::lu(&Array::from_slice(&device, &[0.0, 2.0, 4.0, 0.0], &[2, 2])?)?;
/// let x = factors.solve(&Array::from_slice(&device, &[8.0, 16.0], &[2])?)?;
/// assert_eq!(factors.solve(&x)?.to_vec()?, [1.0, 2.0]);
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
///
/// # Errors
///
/// `Singular` if a pivot is exactly zero.
pub fn lu<T: Float>(a: &Array<T>) -> Result<Lu<T>> {
    all("lu", &[a.shape()], || {
        Ok(factor(&a.tensor)?.map(|[packed, rows]| Lu { packed: Array::wrap(packed), rows: Array::wrap(rows) }))
    })
}

impl<T: Float> Lu<T> {
    /// The `x` for which `a x = b`. A `b` with exactly one axis is a vector.
    ///
    /// # Errors
    ///
    /// `Shape` if `b` does not suit `a`, and `NonFinite` for NaN or infinity in `b` or if the solution overflows.
    pub fn solve(&self, b: &Array<T>) -> Result<Array<T>> {
        let (packed, rows, b) = (&self.packed.tensor, &self.rows.tensor, &b.tensor);
        all("lu_solve", &[packed.shape(), b.shape()], || {
            let columns = as_columns(packed, b)?;
            let x = Batch::of_both(packed, &columns)?.output(T::DTYPE, &columns.shape()[columns.rank() - 2..])?;
            let sound = Batch::of(packed)?.trivially(())?.status;
            let outcome = solve_into(x, [packed, rows, &sound], &columns)?;
            Ok(outcome.map(|x| Array::wrap(shaped_like(x, b))))
        })
    }

    /// The lower triangular factor, which has ones on its diagonal.
    pub fn lower(&self) -> Result<Array<T>> {
        self.packed.derive("lower", |packed| Triangle::UnitLower.of(packed))
    }

    /// The upper triangular factor.
    pub fn upper(&self) -> Result<Array<T>> {
        self.packed.derive("upper", |packed| Triangle::Upper.of(packed))
    }

    /// The order that pivoting gave the rows.
    pub fn rows(&self) -> &Array<i64> {
        &self.rows
    }
}

/// The packed factors and the order of the rows.
pub(super) fn factor(a: &Tensor) -> Result<Outcome<[Tensor; 2]>> {
    let (batch, n) = (Batch::of(a)?, a.square_size()?);
    let (packed, order) = (batch.output(a.dtype(), &[n, n])?, batch.output(DType::I64, &[n])?);
    if a.size() == 0 {
        return batch.trivially([packed, order]);
    }
    let (a, verdicts) = (batch.flatten(a)?, batch.status()?);
    let (a, factors, rows, status) = (a.view()?, batch.view(&packed)?, batch.view(&order)?, batch.view(&verdicts)?);
    batch.device.submit(|backend, memory| backend.lu(&job::Lu { a, factors, rows, status, memory }))?;
    // Overflow anywhere in an elimination reaches a pivot, and an infinite pivot would give a finite, wrong answer.
    // The job need not look for that, since blocked and vendor routines do not.
    let overflowed = packed.diagonal().map(|pivot| !pivot.is_finite()).any(&[batch.shape.len()])?.term();
    let non_finite = f64::from(Status::NonFinite as u32);
    verdicts.modify(|status| (status.not_equal(0.0) | !overflowed).select(status, non_finite))?;
    Ok(Outcome { value: [packed, order], status: verdicts })
}

/// Fills the dense `x` with the solutions for the matrices `b`, from what [`factor`] gave.
pub(super) fn solve_into(x: Tensor, [packed, rows, status]: [&Tensor; 3], b: &Tensor) -> Result<Outcome<Tensor>> {
    if x.size() > 0 {
        b.gather_into(&rows.insert_axis(rows.rank()), b.rank() - 2, &x)?;
        let factors = Batch::of(&x)?.flatten(packed)?;
        solve_in_place(&factors, job::Triangle::UnitLower, &x)?;
        solve_in_place(&factors, job::Triangle::Upper, &x)?;
    }
    judge_solutions(x, status, b)?.fail_overflowed()
}
