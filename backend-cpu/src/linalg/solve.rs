//! The fast path for small systems and determinants: one elimination each, with an estimate of its error.

use ndkeel_core::Result;
use ndkeel_core::backend::{Offer, Status, job};
use num_traits::{Float, NumCast, One, Zero};

use super::batch::{BatchOutputs, BatchWork, MatrixOutcome};
use super::field::{Field, all_finite, find_pivot};
use crate::dispatch::{vectorised, with_type};
use crate::raw::{DenseOutput, Input, ScratchSlice};

/// The largest matrix taken; blocked routines are faster beyond it.
const MAX_ORDER: usize = 32;
/// The most right-hand sides taken: for a matrix of up to half that order, and for a larger one.
const MAX_SIDES: [usize; 2] = [64, 8];

pub fn solve(job: &job::Solve, a: Input, b: Input, x: DenseOutput, status: DenseOutput) -> Result<Offer> {
    let [_, n, k] = job.x.dims();
    if n > MAX_ORDER || k > if n <= MAX_ORDER / 2 { MAX_SIDES[0] } else { MAX_SIDES[1] } {
        return Ok(Offer::Declined);
    }
    let outputs = BatchOutputs::new(status, [x]);
    with_type!(job.x.dtype(), T in floats => solve_as::<T>(job, a, b, outputs)).map(|()| Offer::Taken)
}

pub fn pivots(job: &job::Pivots, a: Input, pivots: DenseOutput, status: DenseOutput) -> Result<Offer> {
    if job.a.shape()[1] > MAX_ORDER {
        return Ok(Offer::Declined);
    }
    let outputs = BatchOutputs::new(status, [pivots]);
    with_type!(job.a.dtype(), T in floats => pivots_as::<T>(job, a, outputs)).map(|()| Offer::Taken)
}

fn solve_as<T: Field>(job: &job::Solve, a: Input, b: Input, outputs: BatchOutputs<1>) -> Result<()> {
    let [count, n, k] = job.x.dims();
    BatchWork::new(count, [n, 4 * n, n + k]).run_unpacked(outputs, &|indices, outputs, _| {
        let mut system = ScratchSlice::<T>::new(job.memory, n * (n + k))?;
        outputs.fill(indices, |index, [x]| {
            solve_reliably(&mut system, n, |system| {
                let (matrix, sides) = system.split_at_mut(n * n);
                a.load_matrix(index, matrix).and_then(|()| b.load_matrix(index, sides))
            })?;
            let solutions = &system[n * n..];
            for (row, x) in x.into_elements::<T>().chunks_exact_mut(k).enumerate() {
                x.iter_mut().enumerate().for_each(|(side, x)| *x = solutions[side * n + row]);
            }
            if all_finite(solutions) { Ok(()) } else { Err(Status::NonFinite) }
        })
    })
}

fn pivots_as<T: Field>(job: &job::Pivots, a: Input, outputs: BatchOutputs<1>) -> Result<()> {
    let [count, n, _] = job.a.dims();
    BatchWork::new(count, [n, 4 * n, n]).run_unpacked(outputs, &|indices, outputs, _| {
        let mut matrix = ScratchSlice::<T>::new(job.memory, n * n)?;
        outputs.fill(indices, |index, [pivots]| {
            solve_reliably(&mut matrix, n, |matrix| a.load_matrix(index, matrix))?;
            let pivots = pivots.into_elements::<T>();
            pivots.iter_mut().enumerate().for_each(|(step, pivot)| *pivot = matrix[step * (n + 1)]);
            // A pivot from double precision may lie outside the range of single precision.
            if pivots.iter().all(|pivot| pivot.magnitude().is_normal()) { Ok(()) } else { Err(Status::Singular) }
        })
    })
}

/// [`solve_in_place`] for the system that `load` writes, and again in double precision if single precision fails.
fn solve_reliably<T: Field>(system: &mut [T], n: usize, load: impl Fn(&mut [T]) -> MatrixOutcome) -> MatrixOutcome {
    load(system)?;
    // Loops of a few steps cost more to run than their arithmetic, unless the compiler knows their lengths.
    let outcome = match n {
        2 => solve_of_order::<T, 2>(system),
        3 => solve_of_order::<T, 3>(system),
        4 => solve_of_order::<T, 4>(system),
        5 => solve_of_order::<T, 5>(system),
        6 => solve_of_order::<T, 6>(system),
        7 => solve_of_order::<T, 7>(system),
        8 => solve_of_order::<T, 8>(system),
        _ => vectorised(
            #[inline(always)]
            || solve_in_place(system, n),
        ),
    };
    if outcome.is_ok() || T::DTYPE == T::Double::DTYPE {
        return outcome;
    }
    load(system)?;
    let mut wide: Vec<_> = system.iter().map(|&element| element.to_double()).collect();
    solve_in_place(&mut wide, n)?;
    system.iter_mut().zip(wide).for_each(|(element, wide)| *element = T::from_double(wide));
    Ok(())
}

fn solve_of_order<T: Field, const N: usize>(system: &mut [T]) -> MatrixOutcome {
    solve_in_place(system, N)
}

/// Turns the column-major `[a | b]` into `[u | a⁻¹ b]`. The first pivot changes sign with each exchange of rows, and
/// what is left below the diagonal is of no further use.
#[inline(always)]
fn solve_in_place<T: Field>(system: &mut [T], n: usize) -> MatrixOutcome {
    let scales = &mut [T::Part::zero(); MAX_ORDER][..n];
    system[..n * n].chunks_exact(n).for_each(|column| raise(scales, column));
    let (errors, mut is_odd) = (&mut [T::zero(); MAX_ORDER][..n], false);
    for step in 0..n {
        let pivot = step + find_pivot(&system[step * n..][step..n]).ok_or(Status::Singular)?;
        is_odd ^= pivot != step;
        scales.swap(step, pivot);
        errors.swap(step, pivot);
        let (column, later) = system[step * n..].split_at_mut(n);
        column.swap(step, pivot);
        let (diagonal, multipliers) = (column[step], &mut column[step + 1..]);
        if !all_finite(&[diagonal]) {
            return Err(Status::NonFinite);
        }
        diagonal.divide(multipliers);
        let error = pushed_outwards(errors[step], scales[step]);
        scales[step] = error.magnitude();
        subtract(&mut errors[step + 1..], error, multipliers);
        for target in later.chunks_exact_mut(n) {
            target.swap(step, pivot);
            let factor = target[step];
            subtract(&mut target[step + 1..], factor, multipliers);
        }
    }
    let (upper, sides) = system.split_at_mut(n * n);
    check_amplification(upper, scales)?;
    for side in sides.chunks_exact_mut(n) {
        (0..n).rev().for_each(|step| substitute(upper, step, side));
    }
    upper[0] = if is_odd { -upper[0] } else { upper[0] };
    Ok(())
}

/// The second half of the estimate that [`job::Solve`] asks for. `scales` holds `|w|`.
#[inline(always)]
fn check_amplification<T: Field>(upper: &[T], scales: &mut [T::Part]) -> MatrixOutcome {
    let n = scales.len();
    let largest = (0..n).fold(T::Part::one(), |largest, step| Float::max(largest, upper[step * (n + 1)].magnitude()));
    let underflow = largest * (<T::Part as Float>::min_positive_value() / <T::Part as Float>::epsilon());
    let limit = NumCast::from(job::Solve::max_amplification(T::DTYPE)).unwrap_or_else(<T::Part as Float>::max_value);
    let errors = &mut [T::zero(); MAX_ORDER][..n];
    for step in (0..n).rev() {
        errors[step] = pushed_outwards(errors[step], scales[step] + underflow);
        substitute(upper, step, errors);
        raise(&mut scales[..step], &upper[step * n..]);
    }
    if all_finite(errors) && errors.iter().all(|z| z.magnitude() < limit) { Ok(()) } else { Err(Status::Singular) }
}

/// `known ± scale`, with the sign that makes it larger.
#[inline(always)]
fn pushed_outwards<T: Field>(known: T, scale: T::Part) -> T {
    known + T::from_real_impl(&Float::copysign(scale, known.real_part()))
}

/// Solves for one unknown, and takes it out of the equations above it.
#[inline(always)]
fn substitute<T: Field>(upper: &[T], step: usize, side: &mut [T]) {
    let column = &upper[step * side.len()..];
    let (above, rest) = side.split_at_mut(step);
    column[step].divide(&mut rest[..1]);
    subtract(above, rest[0], column);
}

#[inline(always)]
fn subtract<T: Field>(target: &mut [T], factor: T, source: &[T]) {
    target.iter_mut().zip(source).for_each(|(target, &source)| *target -= source * factor);
}

/// Raises each scale to the magnitude of its element of `column`.
#[inline(always)]
fn raise<T: Field>(scales: &mut [T::Part], column: &[T]) {
    for (scale, element) in scales.iter_mut().zip(column) {
        *scale = if element.magnitude() > *scale { element.magnitude() } else { *scale };
    }
}
