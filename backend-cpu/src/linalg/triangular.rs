//! Triangular systems.

use faer::linalg::triangular_solve as solve;
use faer::{MatMut, MatRef};
use ndkeel_core::Result;
use ndkeel_core::backend::job;
use num_traits::Float;

use super::batch::BatchWork;
use super::field::Field;
use crate::dispatch::with_type;
use crate::raw::{DenseOutput, Input};

pub fn triangular_solve(job: &job::TriangularSolve, a: Input, x: DenseOutput) -> Result<()> {
    with_type!(x.dtype, T in floats => solve_as::<T>(job, a, x))
}

fn solve_as<T: Field>(job: &job::TriangularSolve, a: Input, x: DenseOutput) -> Result<()> {
    let [count, n, k] = job.x.dims();
    BatchWork::new(count, [n, n, k]).run(x, &|indices, x, par| {
        for (index, x) in indices.zip(x.into_elements::<T>().chunks_exact_mut(n * k)) {
            let (a, sides) = (a.matrix::<T>(index), MatMut::from_row_major_slice_mut(x, n, k));
            match (job.triangle.is_upper(), job.triangle.is_unit()) {
                (false, true) => solve::solve_unit_lower_triangular_in_place(a, sides, par),
                (true, true) => solve::solve_unit_upper_triangular_in_place(a, sides, par),
                (is_upper, false) if !has_reciprocals(a) => substitute(a, is_upper, x, k),
                (false, false) => solve::solve_lower_triangular_in_place(a, sides, par),
                (true, false) => solve::solve_upper_triangular_in_place(a, sides, par),
            }
        }
        Ok(())
    })
}

/// Whether the reciprocals of the diagonal, by which faer multiplies, are in range. A failed matrix, all NaN, passes.
fn has_reciprocals<T: Field>(a: MatRef<T>) -> bool {
    let tiny = <T::Part as Float>::min_positive_value();
    !(0..a.nrows()).map(|index| a[(index, index)].magnitude()).any(|size| {
        let is_subnormal = size < tiny && size > num_traits::zero();
        is_subnormal || size > Float::recip(tiny)
    })
}

/// Solves a triangular system by division. `x` has rows of `k`.
fn substitute<T: Field>(a: MatRef<T>, is_upper: bool, x: &mut [T], k: usize) {
    for row in (0..a.nrows()).map(|done| if is_upper { a.nrows() - 1 - done } else { done }) {
        let (above, rest) = x.split_at_mut(row * k);
        let (unknown, below) = rest.split_at_mut(k);
        let (first, solved) = if is_upper { (row + 1, below) } else { (0, above) };
        for (column, solved) in (first..).zip(solved.chunks_exact(k)) {
            unknown.iter_mut().zip(solved).for_each(|(unknown, &solved)| *unknown -= a[(row, column)] * solved);
        }
        a[(row, row)].divide(unknown);
    }
}
