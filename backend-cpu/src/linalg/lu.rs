//! LU factorization: recursive on the columns, so that nearly all the work is in matrix products.

use std::cmp::Ordering;

use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::solve_unit_lower_triangular_in_place;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, MatMut, MatRef, Par};
use ndkeel_core::Result;
use ndkeel_core::backend::{Status, job};
use rayon::prelude::*;

use super::batch::{self, BatchOutputs, BatchWork, MatrixOutcome};
use super::field::{Field, find_pivot};
use crate::dispatch::{vectorised, with_type};
use crate::parallel;
use crate::raw::{DenseOutput, Input, ScratchSlice};

/// The largest matrix that is eliminated as a whole, a column at a time.
const SMALL: usize = 48;
/// The widest panel of a larger matrix that is eliminated a column at a time.
const PANEL: usize = 8;

pub fn lu(job: &job::Lu, a: Input, factors: DenseOutput, rows: DenseOutput, status: DenseOutput) -> Result<()> {
    with_type!(job.a.dtype(), T in floats => lu_as::<T>(job, a, BatchOutputs::new(status, [factors, rows])))
}

fn lu_as<T: Field>(job: &job::Lu, a: Input, outputs: BatchOutputs<2>) -> Result<()> {
    let [count, n, _] = job.a.dims();
    BatchWork::new(count, [n, n, n.div_ceil(3)]).run(outputs, &|indices, outputs, par| {
        let mut pivots = ScratchSlice::<usize>::new(job.memory, n)?;
        outputs.fill(indices, |index, [factors, rows]| {
            let (factors, rows) = (factors.into_elements::<T>(), rows.into_elements::<i64>());
            rows.iter_mut().zip(0..).for_each(|(row, identity)| *row = identity);
            a.load_matrix(index, factors)?;
            if n <= SMALL {
                eliminate(factors, n, 0, &mut pivots)?;
            } else if has_equal_rows(MatRef::from_column_major_slice(factors, n, n), &mut pivots) {
                return Err(Status::Singular);
            } else {
                factor(factors, n, 0, &mut pivots, par)?;
            }
            pivots.iter().enumerate().for_each(|(row, &pivot)| rows.swap(row, pivot));
            batch::transpose(factors, n);
            Ok(())
        })
    })
}

/// Factors whole `columns` of length `n`, from row `first` down. Row `first + i` is swapped with row `pivots[i]`.
fn factor<T: Field>(columns: &mut [T], n: usize, first: usize, pivots: &mut [usize], par: Par) -> MatrixOutcome {
    let width = pivots.len();
    if width <= PANEL {
        return eliminate(columns, n, first, pivots);
    }
    let half = (width / 2).next_multiple_of(PANEL);
    let par = if (n - first) * half * half < 1 << 21 { Par::Seq } else { par };
    let ((left, right), (left_pivots, right_pivots)) = (columns.split_at_mut(half * n), pivots.split_at_mut(half));

    factor(left, n, first, left_pivots, par)?;
    swap_rows(right, n, first, left_pivots, par);
    let (l11, l21) = MatRef::from_column_major_slice(left, n, half).get(first.., ..).split_at_row(half);
    let remainder = MatMut::from_column_major_slice_mut(right, n, width - half).get_mut(first.., ..);
    let (mut u12, a22) = remainder.split_at_row_mut(half);
    solve_unit_lower_triangular_in_place(l11, u12.rb_mut(), par);
    matmul(a22, Accum::Add, l21, u12.rb(), -T::one(), par);
    factor(right, n, first + half, right_pivots, par)?;
    swap_rows(left, n, first + half, right_pivots, par);
    Ok(())
}

/// [`factor`], a column at a time.
fn eliminate<T: Field>(columns: &mut [T], n: usize, first: usize, pivots: &mut [usize]) -> MatrixOutcome {
    vectorised(
        #[inline(always)]
        || {
            for (index, pivot) in pivots.iter_mut().enumerate() {
                let row = first + index;
                *pivot = row + find_pivot(&columns[index * n..][row..n]).ok_or(Status::Singular)?;
                columns.chunks_exact_mut(n).for_each(|column| column.swap(row, *pivot));

                let (column, later) = columns[index * n..].split_at_mut(n);
                let (diagonal, multipliers) = (column[row], &mut column[row + 1..]);
                diagonal.divide(multipliers);
                for column in later.chunks_exact_mut(n) {
                    let above = column[row];
                    for (value, &multiplier) in column[row + 1..].iter_mut().zip(&*multipliers) {
                        *value -= multiplier * above;
                    }
                }
            }
            Ok(())
        },
    )
}

fn swap_rows<T: Field>(columns: &mut [T], n: usize, first: usize, pivots: &[usize], par: Par) {
    let swap = |column: &mut [T]| (first..).zip(pivots).for_each(|(row, &pivot)| column.swap(row, pivot));
    if par != Par::Seq && parallel::is_worthwhile(columns.len() / n * pivots.len() * 8) {
        columns.par_chunks_exact_mut(n).for_each(swap);
    } else {
        columns.chunks_exact_mut(n).for_each(swap);
    }
}

/// Elimination by single columns cancels equal rows exactly. Blocked elimination rounds them differently and would
/// miss the zero pivot, so this looks for them beforehand. Most comparisons end at the first column.
fn has_equal_rows<T: Field>(a: MatRef<T>, order: &mut [usize]) -> bool {
    let compare = |&i: &usize, &j: &usize| {
        let difference = a.row(i).iter().zip(a.row(j).iter()).find(|(x, y)| x != y);
        difference.and_then(|(x, y)| x.parts().partial_cmp(y.parts())).unwrap_or(Ordering::Equal)
    };
    order.iter_mut().enumerate().for_each(|(index, row)| *row = index);
    order.sort_unstable_by(compare);
    order.windows(2).any(|pair| compare(&pair[0], &pair[1]).is_eq())
}
