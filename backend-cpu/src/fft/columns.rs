//! Transforms down columns, which are gathered into lines a strip at a time.

use std::ops::Range;

use bytemuck::Pod;
use ndkeel_core::Result;
use ndkeel_core::backend::Memory;
use num_complex::Complex;
use rustfft::{Fft, FftNum};

use super::{BATCH, cost};
use crate::parallel::{self, piece};
use crate::raw::{CACHE_LINE, Region, Scratch};

/// The bytes of each row in a strip.
const STRIP_BYTES: usize = 4 * CACHE_LINE;
/// The rows that are moved together, so that each line gets a whole cache line or more.
const BAND: usize = 8;
/// How many rows ahead memory is asked for. The processor does not follow a stride this long by itself.
const AHEAD: usize = 2 * BAND;
/// Lines whose size is a multiple of this would compete for the same few places in the cache.
const CRITICAL_BYTES: usize = 8 * CACHE_LINE;

/// Transforms the middle axis of `array`, in place.
pub fn transform<T: FftNum + Pod>(memory: &Memory, plan: &dyn Fft<T>, array: Region, shape: [usize; 3]) -> Result<()> {
    for_each_transformed(memory, plan, array, shape, &|strip| strip.store())
}

/// Hands `finish` the transforms along the middle axis of `array`, which this does not write.
pub fn for_each_transformed<T: FftNum + Pod>(
    memory: &Memory,
    plan: &dyn Fft<T>,
    array: Region,
    [outer, length, inner]: [usize; 3],
    finish: &(dyn Fn(&Strip<Complex<T>>) + Sync),
) -> Result<()> {
    let size = size_of::<Complex<T>>();
    let width = (STRIP_BYTES / size).max(BATCH / length).min(inner);
    let pitch = length + if (length * size).is_multiple_of(CRITICAL_BYTES) { CACHE_LINE / size } else { 0 };
    let across = inner.div_ceil(width);
    parallel::for_each_range(outer * across, width.saturating_mul(cost(length)), &|strips| {
        let mut scratch = Scratch::new(memory, plan.get_inplace_scratch_len())?;
        let mut room = Scratch::new(memory, width * pitch)?;
        for index in strips {
            let (first_row, columns) = (index / across * length, piece(index % across, width, inner));
            let lines = &mut room[..columns.len() * pitch];
            let mut strip = Strip { array, first_row, length, inner, columns, lines, pitch };
            strip.load();
            if pitch == length {
                plan.process_with_scratch(strip.lines, &mut scratch);
            } else {
                for line in strip.lines.chunks_exact_mut(pitch) {
                    plan.process_with_scratch(&mut line[..length], &mut scratch);
                }
            }
            finish(&strip);
        }
        Ok(())
    })
}

/// Some columns of `length` rows of an array, each held as a line.
pub struct Strip<'a, E> {
    array: Region<'a>,
    first_row: usize,
    length: usize,
    /// The elements in a row of the array.
    inner: usize,
    columns: Range<usize>,
    lines: &'a mut [E],
    /// From the start of one line to that of the next.
    pitch: usize,
}

impl<'a, E: Pod> Strip<'a, E> {
    /// With their columns.
    pub fn lines(&self) -> impl Iterator<Item = (usize, &[E])> {
        self.columns.clone().zip(self.lines.chunks_exact(self.pitch).map(|line| &line[..self.length]))
    }

    fn load(&mut self) {
        let whole = self.length / BAND * BAND;
        (0..whole).step_by(BAND).for_each(|top| self.load_rows::<BAND>(top));
        (whole..self.length).for_each(|top| self.load_rows::<1>(top));
    }

    fn store(&self) {
        let whole = self.length / BAND * BAND;
        (0..whole).step_by(BAND).for_each(|top| self.store_rows::<BAND>(top));
        (whole..self.length).for_each(|top| self.store_rows::<1>(top));
    }

    fn load_rows<const N: usize>(&mut self, top: usize) {
        let rows: [&[E]; N] = std::array::from_fn(|row| self.array.slice(self.visit(top + row)));
        for (column, line) in self.lines.chunks_exact_mut(self.pitch).enumerate() {
            line[top..top + N].iter_mut().zip(&rows).for_each(|(element, row)| *element = row[column]);
        }
    }

    fn store_rows<const N: usize>(&self, top: usize) {
        let mut rows: [&mut [E]; N] = std::array::from_fn(|row| self.array.slice_mut(self.visit(top + row)));
        for (column, line) in self.lines.chunks_exact(self.pitch).enumerate() {
            line[top..top + N].iter().zip(&mut rows).for_each(|(element, row)| row[column] = *element);
        }
    }

    /// Where a row lies in the array. Asks for a later one to be fetched.
    #[inline(always)]
    fn visit(&self, row: usize) -> Range<usize> {
        let start = (self.first_row + row) * self.inner + self.columns.start;
        self.array.prefetch::<E>(start + AHEAD * self.inner, STRIP_BYTES + CACHE_LINE);
        start..start + self.columns.len()
    }
}
