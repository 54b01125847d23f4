//! Fourier transforms, one axis after another, with the lines of each axis shared among threads.

mod columns;
mod long;
mod plans;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use ndkeel_core::backend::job::{self, FftKind};
use ndkeel_core::{Error, ErrorKind, Result};
use num_complex::Complex;
use num_traits::AsPrimitive;
use rustfft::{FftDirection, FftNum};

use crate::dispatch::with_type;
use crate::parallel::{self, Chunks, nth};
use crate::raw::{DenseOutput, Input, ScratchSlice};
use long::LongFft;
pub use plans::FftPlanCache;

/// The elements that are copied and then transformed together, while they are in the cache.
const CACHED_ELEMENTS: usize = 1 << 13;

/// Without an `input`, `out` is transformed in place.
pub fn complex(job: &job::Fft, plans: &FftPlanCache, input: Option<Input>, out: DenseOutput) -> Result<()> {
    with_type!(out.dtype.real(), T in reals => {
        let out = out.into_elements();
        complex_rows::<T>(job, plans, input.map(Input::elements), out)?;
        leading_axes(job, plans, out)
    })
}

pub fn real_forward(job: &job::Fft, plans: &FftPlanCache, input: Input, out: DenseOutput) -> Result<()> {
    with_type!(out.dtype.real(), T in reals => {
        let out = out.into_elements();
        real_rows::<T>(job, plans, input.elements(), out)?;
        leading_axes(job, plans, out)
    })
}

/// Overwrites `input`.
pub fn real_inverse(job: &job::Fft, plans: &FftPlanCache, input: DenseOutput, out: DenseOutput) -> Result<()> {
    with_type!(out.dtype, T in reals => rows_to_real::<T>(job, plans, input.into_elements(), out.into_elements()))
}

fn direction(job: &job::Fft) -> FftDirection {
    match job.kind {
        FftKind::Forward | FftKind::RealForward => FftDirection::Forward,
        FftKind::Inverse | FftKind::RealInverse => FftDirection::Inverse,
    }
}

/// The number of transforms along the last axis, and their length.
fn rows_and_length(job: &job::Fft) -> [usize; 2] {
    let last = job.lengths.len();
    [job.out.shape()[..last].iter().product(), job.lengths[last - 1]]
}

/// Transforms, in place, the axes between the batch and the last.
fn leading_axes<T: FftNum + Pod>(job: &job::Fft, plans: &FftPlanCache, out: &mut [Complex<T>]) -> Result<()> {
    let shape = job.out.shape();
    (1..job.lengths.len()).rev().try_for_each(|axis| {
        let plan = plans.complex::<T>(job.memory, shape[axis], direction(job))?;
        let around = [shape[..axis].iter().product(), shape[axis], shape[axis + 1..].iter().product()];
        columns::transform(job.memory, &*plan.transform, out, around)
    })
}

fn complex_rows<T: FftNum + Pod>(
    job: &job::Fft,
    plans: &FftPlanCache,
    input: Option<&[Complex<T>]>,
    out: &mut [Complex<T>],
) -> Result<()>
where
    f64: AsPrimitive<T>,
{
    let [rows, length] = rows_and_length(job);
    if let Some(long) = LongFft::<T>::plan(job.memory, plans, [rows, length], direction(job))? {
        let mut copy = ScratchSlice::new(job.memory, if input.is_none() { length } else { 0 })?;
        return out.chunks_exact_mut(length).enumerate().try_for_each(|(row, spectrum)| match input {
            Some(input) => long.complex(&input[nth(row, length)], spectrum),
            None => {
                parallel::copy(cast_slice(spectrum), cast_slice_mut(&mut copy));
                long.complex(&copy, spectrum)
            }
        });
    }
    let plan = plans.complex::<T>(job.memory, length, direction(job))?;
    parallel::for_each_part(rows, cost(length), Chunks::new(out, length), &|rows, out| {
        let mut scratch = ScratchSlice::new(job.memory, plan.transform.get_inplace_scratch_len())?;
        let step = CACHED_ELEMENTS.next_multiple_of(length);
        for (start, lines) in (rows.start * length..).step_by(step).zip(out.elements.chunks_mut(step)) {
            if let Some(input) = input {
                lines.copy_from_slice(&input[start..start + lines.len()]);
            }
            plan.transform.process_with_scratch(lines, &mut scratch);
        }
        Ok(())
    })
}

fn real_rows<T: FftNum + Pod>(job: &job::Fft, plans: &FftPlanCache, input: &[T], out: &mut [Complex<T>]) -> Result<()>
where
    f64: AsPrimitive<T>,
{
    let [rows, length] = rows_and_length(job);
    let bins = length / 2 + 1;
    if let Some(long) = plan_long_real::<T>(job, plans)? {
        let mut rows = input.chunks_exact(length).zip(out.chunks_exact_mut(bins));
        return rows.try_for_each(|(signal, spectrum)| long.real_forward(signal, spectrum));
    }
    let plan = plans.real_forward::<T>(job.memory, length)?;
    parallel::for_each_part(rows, cost(length), Chunks::new(out, bins), &|rows, out| {
        let mut scratch = ScratchSlice::new(job.memory, plan.transform.get_scratch_len())?;
        // realfft overwrites its input.
        let mut signal = ScratchSlice::new(job.memory, length)?;
        for (row, spectrum) in rows.zip(out.elements.chunks_exact_mut(bins)) {
            signal.copy_from_slice(&input[nth(row, length)]);
            plan.transform.process_with_scratch(&mut signal, spectrum, &mut scratch).map_err(refused)?;
        }
        Ok(())
    })
}

fn rows_to_real<T: FftNum + Pod>(
    job: &job::Fft,
    plans: &FftPlanCache,
    input: &mut [Complex<T>],
    out: &mut [T],
) -> Result<()>
where
    f64: AsPrimitive<T>,
{
    let [rows, length] = rows_and_length(job);
    let bins = length / 2 + 1;
    if let Some(long) = plan_long_real::<T>(job, plans)? {
        let mut rows = input.chunks_exact_mut(bins).zip(out.chunks_exact_mut(length));
        return rows.try_for_each(|(spectrum, signal)| long.real_inverse(spectrum, signal));
    }
    let plan = plans.real_inverse::<T>(job.memory, length)?;
    let operands = (Chunks::new(input, bins), Chunks::new(out, length));
    parallel::for_each_part(rows, cost(length), operands, &|_, (input, out)| {
        let mut scratch = ScratchSlice::new(job.memory, plan.transform.get_scratch_len())?;
        for (spectrum, signal) in input.elements.chunks_exact_mut(bins).zip(out.elements.chunks_exact_mut(length)) {
            plan.transform.process_with_scratch(spectrum, signal, &mut scratch).map_err(refused)?;
        }
        Ok(())
    })
}

/// A real signal of even length is transformed as a complex one of half that length.
fn plan_long_real<'a, T: FftNum + Pod>(job: &job::Fft<'a>, plans: &FftPlanCache) -> Result<Option<LongFft<'a, T>>>
where
    f64: AsPrimitive<T>,
{
    let [rows, length] = rows_and_length(job);
    if !length.is_multiple_of(2) {
        return Ok(None);
    }
    LongFft::plan(job.memory, plans, [rows, length / 2], direction(job))
}

/// The cost of one transform, as [`parallel`] counts it.
fn cost(length: usize) -> usize {
    length.saturating_mul(length.ilog2() as usize + 1)
}

/// realfft refuses only wrong lengths, and imaginary parts that the job's contract sets to zero.
fn refused(error: realfft::FftError) -> Error {
    Error::new(ErrorKind::Internal, format!("realfft refused a transform: {error}"))
}
