//! Triangular systems.

use super::batch::{Batch, Outcome, all, judge_solutions};
use super::sides::{as_columns, shaped_like};
use crate::array::{Array, Float};
use crate::backend::Status;
use crate::backend::job::{self, TriangularSolve};
use crate::base::{DType, Result};
use crate::graph::Term;
use crate::runtime::Tensor;

/// The part of a square matrix that counts. The rest is not read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Triangle {
    /// The diagonal and what is below it.
    Lower,
    /// The diagonal and what is above it.
    Upper,
    /// What is below the diagonal, with ones on it.
    UnitLower,
    /// What is above the diagonal, with ones on it.
    UnitUpper,
}

/// The `x` for which `triangle(a) x = b`, by substitution. A `b` with exactly one axis is a vector.
///
/// # Errors
///
/// `Singular` for a zero on the diagonal, and `NonFinite` also if the solution overflows.
pub fn solve_triangular<T: Float>(a: &Array<T>, b: &Array<T>, triangle: Triangle) -> Result<Array<T>> {
    all("solve_triangular", &[a.shape(), b.shape()], || {
        Ok(substitute(a.tensor(), b.tensor(), triangle, false)?.map(Array::wrap))
    })
}

impl Triangle {
    /// Reversing both axes makes a lower triangle an upper one, and back. `axes` count from the end, from 1.
    fn turn(self, x: &Tensor, axes: &[usize]) -> Tensor {
        let is_lower = matches!(self, Self::Lower | Self::UnitLower);
        axes.iter().filter(|_| is_lower).fold(x.clone(), |x, back| x.flip(x.rank() - back))
    }

    /// A dense copy of this part of `a`, [turned](Self::turn), with zeros below it.
    fn as_upper(self, a: &Tensor) -> Result<Tensor> {
        if a.size() == 0 {
            return a.lazy().eval();
        }
        a.square_size()?;
        let upper = self.turn(a, &[1, 2]).band(0, isize::MAX)?;
        if matches!(self, Self::UnitLower | Self::UnitUpper) {
            upper.diagonal().write(Term::parameter(a.dtype(), 1.0))?;
        }
        Ok(upper)
    }

    /// This part of `a`, with zeros elsewhere.
    pub(super) fn of(self, a: &Tensor) -> Result<Tensor> {
        self.turn(&self.as_upper(a)?, &[1, 2]).contiguous()
    }
}

/// Solves by a `triangle` of `a`, and then if asked by its adjoint.
pub(super) fn substitute(a: &Tensor, b: &Tensor, triangle: Triangle, then_adjoint: bool) -> Result<Outcome<Tensor>> {
    let (n, columns) = (a.square_size()?, as_columns(a, b)?);
    let batch = Batch::of_both(a, &columns)?;
    let mut x = batch.output(a.dtype(), &[n, columns.as_matrices()?.2])?;
    let upper = triangle.as_upper(a)?;
    if x.size() > 0 {
        x.write(triangle.turn(&columns, &[2]).term())?;
        solve_in_place(&batch.flatten(&upper)?, job::Triangle::Upper, &x)?;
        if then_adjoint {
            // The adjoint is a lower triangle, so everything is turned once more.
            x = Triangle::Lower.turn(&x, &[2]).lazy().eval()?;
            let adjoint = Triangle::Lower.turn(&upper.transposed(), &[1, 2]).map(|x| x.conj()).eval()?;
            solve_in_place(&batch.flatten(&adjoint)?, job::Triangle::Upper, &x)?;
            x = Triangle::Lower.turn(&x, &[2]);
        }
        x = triangle.turn(&x, &[2]).contiguous()?;
    }
    let outcome = judge_solutions(x, &status_of(&upper)?, &columns)?.fail_overflowed()?;
    Ok(outcome.map(|x| shaped_like(x, b)))
}

fn status_of(upper: &Tensor) -> Result<Tensor> {
    let (axis, code) = (upper.rank() - 2, |status| Term::constant(DType::U32, f64::from(status as u32)));
    let spoilt = upper.map(|x| !x.is_finite()).any(&[axis, axis + 1])?;
    let singular = upper.diagonal().map(|pivot| pivot.equal(0.0)).any(&[axis])?.term();
    spoilt.map(|spoilt| spoilt.select(code(Status::NonFinite), singular.select(code(Status::Singular), 0.0))).eval()
}

/// Replaces the dense `x` by the solutions. `a` has one leading axis, as a [`TriangularSolve`] takes it.
pub(super) fn solve_in_place(a: &Tensor, triangle: job::Triangle, x: &Tensor) -> Result<()> {
    let batch = Batch::of(x)?;
    let (a, x) = (a.view()?, batch.view(x)?);
    batch.device.submit(|backend, memory| backend.triangular_solve(&TriangularSolve { a, triangle, x, memory }))
}
