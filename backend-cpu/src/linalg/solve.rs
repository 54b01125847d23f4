//! Small general systems, solved in one go.
//!
//! nalgebra's own LU multiplies by the reciprocals of pivots, and so would miss exactly singular matrices.

use faer::traits::math_utils::is_finite;
use nalgebra::DMatrixViewMut;
use ndkeel_core::Result;
use ndkeel_core::backend::{Status, declined, job};

use super::batch::{self, Batch, Outcome, Report};
use super::field::{Field, find_pivot};
use crate::dispatch::with_type;
use crate::raw::Scratch;

/// The largest matrix taken; blocked routines are faster beyond it.
const MAX_ORDER: usize = 16;
/// Likewise for the number of right-hand sides.
const MAX_SIDES: usize = 64;

pub fn solve(job: &job::Solve) -> Result<()> {
    let [_, n, k] = job.x.dims();
    if n > MAX_ORDER || k > MAX_SIDES {
        return declined();
    }
    with_type!(job.x.dtype(), T in floats => solve_as::<T>(job))
}

fn solve_as<T: Field>(job: &job::Solve) -> Result<()> {
    let [count, n, k] = job.x.dims();
    let (a, b, x) = (Batch::new(&job.a)?, Batch::new(&job.b)?, Batch::new(&job.x)?);
    let report = Report::new(&job.status, [x])?;
    batch::share(count, [n, 4 * n, n + k], &|indices, _| {
        let mut augmented = Scratch::<T>::new(job.memory, n * (n + k))?;
        report.each(indices, |index| {
            let (matrix, sides) = augmented.split_at_mut(n * n);
            a.load(index, matrix)?;
            b.load(index, sides)?;
            let mut system = DMatrixViewMut::from_slice(&mut augmented, n, n + k);
            eliminate(&mut system)?;
            substitute_back(&mut system);
            for (row, x) in x.member::<T>(index).chunks_exact_mut(k).enumerate() {
                x.iter_mut().zip(n..).for_each(|(x, side)| *x = system[(row, side)]);
            }
            if augmented[n * n..].iter().all(is_finite) { Ok(()) } else { Err(Status::NonFinite) }
        })
    })
}

/// Makes the square part of `[a | b]` upper triangular. What is left below its diagonal is of no further use.
fn eliminate<T: Field>(system: &mut DMatrixViewMut<T>) -> Outcome {
    for step in 0..system.nrows() {
        let pivot = find_pivot(&system.column(step).as_slice()[step..]).ok_or(Status::Singular)?;
        system.swap_rows(step, step + pivot);
        if !is_finite(&system[(step, step)]) {
            return Err(Status::NonFinite);
        }
        let (mut column, mut later) = system.columns_range_pair_mut(step, step + 1..);
        column[step].divide(&mut column.as_mut_slice()[step + 1..]);
        for mut target in later.column_iter_mut() {
            let factor = target[step];
            subtract(&mut target.as_mut_slice()[step + 1..], factor, &column.as_slice()[step + 1..]);
        }
    }
    Ok(())
}

/// Turns `[u | b]` into `[u | u⁻¹ b]`.
fn substitute_back<T: Field>(system: &mut DMatrixViewMut<T>) {
    let n = system.nrows();
    let (upper, mut sides) = system.columns_range_pair_mut(..n, n..);
    for mut side in sides.column_iter_mut() {
        for step in (0..n).rev() {
            let (above, rest) = side.as_mut_slice().split_at_mut(step);
            upper[(step, step)].divide(&mut rest[..1]);
            subtract(above, rest[0], upper.column(step).as_slice());
        }
    }
}

#[inline(always)]
fn subtract<T: Field>(target: &mut [T], factor: T, source: &[T]) {
    target.iter_mut().zip(source).for_each(|(target, &source)| *target -= source * factor);
}
