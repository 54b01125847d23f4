//! Fourier transforms, one axis after another, with the lines of each axis shared among threads.

mod columns;
mod long;
mod plans;

use std::marker::PhantomData;

use bytemuck::{Pod, cast_slice_mut};
use ndkeel_core::backend::job::{self, FftKind};
use ndkeel_core::{Error, ErrorKind, Result};
use num_complex::Complex;
use num_traits::AsPrimitive;
use rustfft::{FftDirection, FftNum};

use crate::dispatch::{unsupported, with_type};
use crate::parallel::{self, nth, pieces};
use crate::raw::{Region, Scratch};
use long::Long;
pub use plans::Plans;

/// The elements that are copied and transformed together, while they are in the cache.
const BATCH: usize = 1 << 13;

pub fn transform(job: &job::Fft, plans: &Plans) -> Result<()> {
    let (input, out) = (Region::of(&job.input)?, Region::of(&job.out)?);
    with_type!(job.out.dtype().real(), T in reals => {
        Transform::<T> { job, plans, input, out, precision: PhantomData }.run()
    })
}

struct Transform<'a, T> {
    job: &'a job::Fft<'a>,
    plans: &'a Plans,
    input: Region<'a>,
    out: Region<'a>,
    precision: PhantomData<T>,
}

impl<T: FftNum + Pod> Transform<'_, T>
where
    f64: AsPrimitive<T>,
{
    fn run(&self) -> Result<()> {
        let (lengths, shape) = (self.job.lengths, self.job.out.shape());
        let last = lengths.len();
        let (rows, length) = (shape[..last].iter().product(), lengths[last - 1]);
        let direction = if self.job.kind == FftKind::Inverse { FftDirection::Inverse } else { FftDirection::Forward };
        match self.job.kind {
            FftKind::Forward | FftKind::Inverse => self.complex_rows(rows, length, direction)?,
            FftKind::RealForward => self.real_rows(rows, length)?,
            FftKind::RealInverse => self.rows_to_real(rows, length)?,
            other => return Err(unsupported(other)),
        }
        (1..last).rev().try_for_each(|axis| {
            let plan = self.plans.complex::<T>(self.job.memory, shape[axis], direction)?;
            let around = [shape[..axis].iter().product(), shape[axis], shape[axis + 1..].iter().product()];
            columns::transform(self.job.memory, &*plan.transform, self.out, around)
        })
    }

    fn complex_rows(&self, rows: usize, length: usize, direction: FftDirection) -> Result<()> {
        let in_place =
            self.input.shares_allocation(self.out) && self.job.input.byte_offset() == self.job.out.byte_offset();
        if let Some(long) = Long::<T>::plan(self.job.memory, self.plans, [rows, length], direction)? {
            let mut copy = Scratch::<Complex<T>>::new(self.job.memory, if in_place { length } else { 0 })?;
            return self.each_row(rows, [2 * length; 2], |signal, spectrum| {
                parallel::copy(signal.slice(0..size_of_val(&*copy)), cast_slice_mut(&mut copy));
                long.complex(if in_place { copy.region() } else { signal }, spectrum)
            });
        }
        let plan = self.plans.complex::<T>(self.job.memory, length, direction)?;
        parallel::for_each_range(rows, cost(length), &|rows| {
            let mut scratch = Scratch::new(self.job.memory, plan.transform.get_inplace_scratch_len())?;
            for span in pieces(rows.start * length..rows.end * length, BATCH.next_multiple_of(length)) {
                let lines = self.out.slice_mut(span.clone());
                if !in_place {
                    lines.copy_from_slice(self.input.slice(span));
                }
                plan.transform.process_with_scratch(lines, &mut scratch);
            }
            Ok(())
        })
    }

    fn real_rows(&self, rows: usize, length: usize) -> Result<()> {
        if let Some(long) = self.long_real(rows, length, FftDirection::Forward)? {
            return self.each_row(rows, [length, length + 2], |signal, spectrum| long.real_forward(signal, spectrum));
        }
        let plan = self.plans.real_forward::<T>(self.job.memory, length)?;
        parallel::for_each_range(rows, cost(length), &|rows| {
            let mut scratch = Scratch::new(self.job.memory, plan.transform.get_scratch_len())?;
            // The transform overwrites its input.
            let mut signal = Scratch::new(self.job.memory, length)?;
            for row in rows {
                signal.copy_from_slice(self.input.slice(nth(row, length)));
                let spectrum = self.out.slice_mut(nth(row, length / 2 + 1));
                plan.transform.process_with_scratch(&mut signal, spectrum, &mut scratch).map_err(refused)?;
            }
            Ok(())
        })
    }

    fn rows_to_real(&self, rows: usize, length: usize) -> Result<()> {
        if let Some(long) = self.long_real(rows, length, FftDirection::Inverse)? {
            return self.each_row(rows, [length + 2, length], |spectrum, signal| long.real_inverse(spectrum, signal));
        }
        let plan = self.plans.real_inverse::<T>(self.job.memory, length)?;
        parallel::for_each_range(rows, cost(length), &|rows| {
            let mut scratch = Scratch::new(self.job.memory, plan.transform.get_scratch_len())?;
            for row in rows {
                let spectrum = self.input.slice_mut(nth(row, length / 2 + 1));
                let signal = self.out.slice_mut(nth(row, length));
                plan.transform.process_with_scratch(spectrum, signal, &mut scratch).map_err(refused)?;
            }
            Ok(())
        })
    }

    fn long_real(&self, rows: usize, length: usize, direction: FftDirection) -> Result<Option<Long<'_, T>>> {
        if !length.is_multiple_of(2) {
            return Ok(None);
        }
        Long::plan(self.job.memory, self.plans, [rows, length / 2], direction)
    }

    /// Calls `transform` with each row of the input and of the output, whose lengths are counted in real numbers.
    fn each_row(
        &self,
        rows: usize,
        [from, to]: [usize; 2],
        mut transform: impl FnMut(Region, Region) -> Result<()>,
    ) -> Result<()> {
        (0..rows).try_for_each(|row| {
            transform(self.input.at::<T>((row * from).cast_signed()), self.out.at::<T>((row * to).cast_signed()))
        })
    }
}

fn cost(length: usize) -> usize {
    length.saturating_mul(length.ilog2() as usize + 1)
}

fn refused(error: realfft::FftError) -> Error {
    Error::new(ErrorKind::InvalidArgument, error.to_string())
}
