//! Fourier transforms, one axis after another, with the lines of each axis shared among threads.

mod plans;

use std::marker::PhantomData;

use bytemuck::Pod;
use ndkeel_core::backend::job::{self, FftKind};
use ndkeel_core::{Error, ErrorKind, Result};
use num_complex::Complex;
use rustfft::{FftDirection, FftNum};

use crate::dispatch::{unsupported, with_type};
use crate::parallel::{self, nth, piece, pieces};
use crate::raw::{Patch, Region, Scratch};
pub use plans::Plans;

/// The elements that are copied and transformed together, while they are in the cache.
const BATCH: usize = 1 << 13;
/// The bytes of each row that are gathered for columns to be transformed: two cache lines.
const STRIP_BYTES: usize = 128;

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

impl<T: FftNum + Pod> Transform<'_, T> {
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
            self.columns([shape[..axis].iter().product(), shape[axis], shape[axis + 1..].iter().product()], direction)
        })
    }

    fn complex_rows(&self, rows: usize, length: usize, direction: FftDirection) -> Result<()> {
        let plan = self.plans.complex::<T>(self.job.memory, length, direction)?;
        let in_place =
            self.input.shares_allocation(self.out) && self.job.input.byte_offset() == self.job.out.byte_offset();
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

    /// Transforms the middle axis of the output, a strip of columns at a time.
    fn columns(&self, [outer, length, inner]: [usize; 3], direction: FftDirection) -> Result<()> {
        let plan = self.plans.complex::<T>(self.job.memory, length, direction)?;
        let width = (STRIP_BYTES / size_of::<Complex<T>>()).max(BATCH / length).min(inner);
        let across = inner.div_ceil(width);
        parallel::for_each_range(outer * across, width.saturating_mul(cost(length)), &|strips| {
            let mut scratch = Scratch::new(self.job.memory, plan.transform.get_inplace_scratch_len())?;
            let mut room = Scratch::<Complex<T>>::new(self.job.memory, width * length)?;
            for strip in strips {
                let columns = piece(strip % across, width, inner);
                let first = strip / across * length * inner + columns.start;
                // A few rows at a time, so that each cache line is used up before it is evicted.
                let patches = || {
                    pieces(0..length, 8).map(|rows| {
                        let offset = (first + rows.start * inner).cast_signed();
                        let shape = [columns.len(), rows.len()];
                        (Patch { offset, shape, strides: [1, inner.cast_signed()] }, rows.start)
                    })
                };
                let lines = &mut room[..columns.len() * length];
                patches().for_each(|(patch, start)| self.out.read(patch, &mut lines[start..], length));
                plan.transform.process_with_scratch(lines, &mut scratch);
                patches().for_each(|(patch, start)| self.out.write(patch, &lines[start..], length));
            }
            Ok(())
        })
    }
}

fn cost(length: usize) -> usize {
    length.saturating_mul(length.ilog2() as usize + 1)
}

fn refused(error: realfft::FftError) -> Error {
    Error::new(ErrorKind::InvalidArgument, error.to_string())
}
