//! Triangular systems.

use super::batch::Batch;
use super::call::try_all;
use super::rhs::{as_columns, shaped_like};
use super::status::{Unchecked, solutions};
use crate::array::{Array, ArrayLike, DynArray, DynArrayLike, Float};
use crate::backend::Status;
use crate::backend::job::{self, TriangularSolve};
use crate::base::{DType, Result};
use crate::graph::Term;
use crate::runtime::Tensor;

/// The part of a square matrix that counts. The rest is not read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Triangle {
    /// The diagonal and the elements below it.
    Lower,
    /// The diagonal and the elements above it.
    Upper,
    /// The elements below the diagonal, with ones on it.
    UnitLower,
    /// The elements above the diagonal, with ones on it.
    UnitUpper,
}

/// The `x` for which `triangle(a) x = b`, by substitution. A `b` with exactly one axis is a vector.
///
/// # Errors
///
/// `Singular` for a zero on the diagonal, and `NonFinite` also if the solution overflows.
pub fn solve_triangular<T: Float>(
    a: &impl ArrayLike<T>,
    b: &impl ArrayLike<T>,
    triangle: Triangle,
) -> Result<Array<T>> {
    dynamic::solve_triangular(a, b, triangle).map(Array::typed)
}

pub mod dynamic {
    use super::*;

    /// The untyped [`solve_triangular`](super::solve_triangular).
    pub fn solve_triangular(a: &impl DynArrayLike, b: &impl DynArrayLike, triangle: Triangle) -> Result<DynArray> {
        try_all("solve_triangular", [a, b], |[a, b]| substitute(a, b, triangle, false))
    }
}

impl Triangle {
    /// Reverses `axes`, which count from the end, from 1. Reversing both makes a lower triangle an upper one, and back,
    /// so backends need to solve only upper ones.
    fn flip_if_lower(self, x: &Tensor, axes: &[usize]) -> Tensor {
        let is_lower = matches!(self, Self::Lower | Self::UnitLower);
        axes.iter().filter(|_| is_lower).fold(x.clone(), |x, back| x.flip(x.rank() - back))
    }

    /// A dense copy of this part of `a`, [flipped](Self::flip_if_lower), with zeros below it.
    fn as_upper(self, a: &Tensor) -> Result<Tensor> {
        if a.size() == 0 {
            return a.lazy().eval();
        }
        a.square_size()?;
        let upper = self.flip_if_lower(a, &[1, 2]).band(0, isize::MAX)?;
        if matches!(self, Self::UnitLower | Self::UnitUpper) {
            upper.diagonal().write(Term::parameter(a.dtype(), 1.0))?;
        }
        Ok(upper)
    }

    /// This part of `a`, with zeros elsewhere.
    pub(super) fn of(self, a: &Tensor) -> Result<Tensor> {
        self.flip_if_lower(&self.as_upper(a)?, &[1, 2]).contiguous()
    }
}

/// Solves by a `triangle` of `a`, and with `then_adjoint` by the adjoint of that triangle too.
pub(super) fn substitute(a: &Tensor, b: &Tensor, triangle: Triangle, then_adjoint: bool) -> Result<Unchecked<Tensor>> {
    let (n, columns) = (a.square_size()?, as_columns(a, b)?);
    let batch = Batch::of_both(a, &columns)?;
    let mut x = batch.output(a.dtype(), &[n, columns.as_matrices()?.2])?;
    let upper = triangle.as_upper(a)?;
    if x.size() > 0 {
        x.write(triangle.flip_if_lower(&columns, &[2]).term())?;
        solve_in_place(&batch.flatten(&upper)?, job::Triangle::Upper, &x)?;
        if then_adjoint {
            // The adjoint is a lower triangle, so everything is flipped once more.
            x = Triangle::Lower.flip_if_lower(&x, &[2]).lazy().eval()?;
            let adjoint = Triangle::Lower.flip_if_lower(&upper.transposed(), &[1, 2]).map(|x| x.conj()).eval()?;
            solve_in_place(&batch.flatten(&adjoint)?, job::Triangle::Upper, &x)?;
            x = Triangle::Lower.flip_if_lower(&x, &[2]);
        }
        x = triangle.flip_if_lower(&x, &[2]).contiguous()?;
    }
    Ok(solutions(x, &status_of(&upper)?, &columns)?.map(|x| shaped_like(x, b)))
}

fn status_of(upper: &Tensor) -> Result<Tensor> {
    let (axis, code) = (upper.rank() - 2, |status| Term::constant(DType::U32, f64::from(status as u32)));
    let is_non_finite = upper.map(|x| !x.is_finite()).any(&[axis, axis + 1])?;
    let is_singular = upper.diagonal().map(|pivot| pivot.equal(0.0)).any(&[axis])?.term();
    is_non_finite
        .map(|is_non_finite| {
            is_non_finite.select(code(Status::NonFinite), is_singular.select(code(Status::Singular), 0.0))
        })
        .eval()
}

/// Replaces the dense `x` by the solutions. `a` has one leading axis, as a [`TriangularSolve`] takes it.
pub(super) fn solve_in_place(a: &Tensor, triangle: job::Triangle, x: &Tensor) -> Result<()> {
    let batch = Batch::of(x)?;
    let (a, x) = (a.view()?, batch.view(x)?);
    batch.device.submit(|backend, memory| backend.triangular_solve(&TriangularSolve { a, triangle, x, memory }))
}
