//! Triangular systems.

use super::batch::Batch;
use super::call::try_all;
use super::rhs::{as_columns, shaped_like};
use super::status::Unchecked;
use crate::array::{Array, ArrayLike, DynArray, DynArrayLike, Float};
use crate::backend::Status;
use crate::backend::job::{Fold, Triangle, TriangularSolve};
use crate::base::{DType, Result};
use crate::graph::Term;
use crate::runtime::Tensor;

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
    /// This part of `a`, with zeros elsewhere.
    pub(super) fn of(self, a: &Tensor) -> Result<Tensor> {
        if a.size() == 0 {
            return a.lazy().eval();
        }
        let part = if self.is_upper() { a.band(0, isize::MAX)? } else { a.band(isize::MIN, 0)? };
        if self.is_unit() {
            part.diagonal().write(Term::parameter(a.dtype(), 1.0))?;
        }
        Ok(part)
    }

    /// The status of this part of each matrix.
    fn status_of(self, a: &Tensor) -> Result<Tensor> {
        if a.size() == 0 {
            return Ok(Batch::of(a)?.all_ok(())?.status);
        }
        let (axis, code) = (a.rank() - 2, |status| Term::constant(DType::U32, f64::from(status as u32)));
        let [row, column] = [axis, axis + 1].map(|axis| Term::index_along(axis, a.shape()));
        // How far an element lies inside the part, from 0 at its edge.
        let depth = if self.is_upper() { column - row } else { row - column } - Term::count(self.is_unit().into());
        let of_element = |x: Term| {
            let is_zero_pivot = x.equal(0.0) & depth.equal(0.0);
            let if_finite =
                if self.is_unit() { code(Status::Ok) } else { is_zero_pivot.select(code(Status::Singular), 0.0) };
            (depth.less(0.0) | x.is_finite()).select(if_finite, code(Status::NonFinite))
        };
        a.map(of_element).fold(Fold::Max, &[axis, axis + 1])
    }
}

/// Solves by a `triangle` of `a`, and with `then_adjoint` by the adjoint of that triangle too, which must be `Lower`.
/// No caller keeps the solutions if any has failed, so those are not made NaN.
pub(super) fn substitute(a: &Tensor, b: &Tensor, triangle: Triangle, then_adjoint: bool) -> Result<Unchecked<Tensor>> {
    let (n, columns) = (a.square_size()?, as_columns(a, b)?);
    let batch = Batch::of_both(a, &columns)?;
    let x = batch.output(a.dtype(), &[n, columns.as_matrices()?.2])?;
    if x.size() == 0 {
        let status = triangle.status_of(a)?.broadcast_to(&batch.shape)?.lazy().eval()?;
        return Ok(Unchecked { value: shaped_like(x, b), status });
    }
    x.write(columns.term())?;
    solve_in_place(&batch.flatten(&a.contiguous()?)?, triangle, &x)?;
    if then_adjoint {
        solve_in_place(&batch.flatten(&a.transposed().map(|x| x.conj()).eval()?)?, Triangle::Upper, &x)?;
    }
    let (axis, non_finite) = (batch.shape.len(), Term::constant(DType::U32, f64::from(Status::NonFinite as u32)));
    let of_matrix = triangle.status_of(a)?.insert_axis(a.rank() - 2).insert_axis(a.rank() - 2).term();
    // A singular matrix is not blamed for the infinities that it leaves.
    let is_non_finite = |x: Term| !columns.term().is_finite() | (!x.is_finite() & of_matrix.equal(0.0));
    let status = x.map(|x| is_non_finite(x).select(non_finite, &of_matrix)).fold(Fold::Max, &[axis, axis + 1])?;
    Ok(Unchecked { value: shaped_like(x, b), status })
}

/// Replaces the dense `x` by the solutions. `a` has one leading axis, as a [`TriangularSolve`] takes it.
pub(super) fn solve_in_place(a: &Tensor, triangle: Triangle, x: &Tensor) -> Result<()> {
    let batch = Batch::of(x)?;
    let (a, x) = (a.view()?, batch.view(x)?);
    batch.device.submit(|backend, memory| backend.triangular_solve(&TriangularSolve { a, triangle, x, memory }))
}
