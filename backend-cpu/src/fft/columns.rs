//! Transforms down columns. A strip of columns is copied into contiguous lines, transformed there, and copied back.

use bytemuck::Pod;
use ndkeel_core::Result;
use ndkeel_core::backend::Memory;
use num_complex::Complex;
use rustfft::{Fft, FftNum};

use super::{CACHED_ELEMENTS, cost};
use crate::parallel;
use crate::raw::{CACHE_LINE, ScratchSlice, Strip, Strips, prefetch};

/// The bytes of each row in a strip.
const STRIP_BYTES: usize = 4 * CACHE_LINE;
/// The rows that are copied together, so that each line gets a whole cache line or more.
const BAND: usize = 8;
/// How many rows ahead to prefetch. The processor does not follow a stride this long by itself.
const AHEAD: usize = 2 * BAND;
/// Lines whose size is a multiple of this would compete for the same few cache sets.
const CRITICAL_BYTES: usize = 8 * CACHE_LINE;

/// Transforms the middle axis of `array`, in place.
pub fn transform<T: FftNum + Pod>(
    memory: &Memory,
    plan: &dyn Fft<T>,
    array: &mut [Complex<T>],
    shape @ [_, length, inner]: [usize; 3],
) -> Result<()> {
    let width = strip_width::<T>(length, inner);
    let strips = Strips::new(array, shape, width);
    parallel::for_each_part(strips.len(), width.saturating_mul(cost(length)), strips, &|_, strips| {
        let mut lines = StripLines::new(memory, plan, width)?;
        for mut strip in strips {
            lines.load_and_transform(strip.width(), strip.pitch(), |row| strip.row(row));
            lines.store(&mut strip);
        }
        Ok(())
    })
}

/// The columns in a strip of a matrix with `length` rows and `inner` columns.
pub fn strip_width<T>(length: usize, inner: usize) -> usize {
    (STRIP_BYTES / size_of::<Complex<T>>()).max(CACHED_ELEMENTS / length).min(inner)
}

/// The columns of one strip, each as a contiguous line.
pub struct StripLines<'a, T> {
    plan: &'a dyn Fft<T>,
    elements: ScratchSlice<Complex<T>>,
    fft_scratch: ScratchSlice<Complex<T>>,
    length: usize,
    /// From the start of one line to that of the next.
    pitch: usize,
}

impl<'a, T: FftNum + Pod> StripLines<'a, T> {
    /// Room for up to `width` lines.
    pub fn new(memory: &Memory, plan: &'a dyn Fft<T>, width: usize) -> Result<Self> {
        let (length, size) = (plan.len(), size_of::<Complex<T>>());
        let pitch = length + if (length * size).is_multiple_of(CRITICAL_BYTES) { CACHE_LINE / size } else { 0 };
        let fft_scratch = ScratchSlice::new(memory, plan.get_inplace_scratch_len())?;
        Ok(Self { plan, elements: ScratchSlice::new(memory, width * pitch)?, fft_scratch, length, pitch })
    }

    pub fn lines(&self) -> impl Iterator<Item = &[Complex<T>]> {
        self.elements.chunks_exact(self.pitch).map(|line| &line[..self.length])
    }

    /// Fills the first `width` lines with the transforms of a strip's columns. Its rows lie `row_pitch` apart.
    pub fn load_and_transform<'r>(&mut self, width: usize, row_pitch: usize, row: impl Fn(usize) -> &'r [Complex<T>]) {
        let (length, pitch, whole_bands) = (self.length, self.pitch, self.length / BAND * BAND);
        let lines = &mut self.elements[..width * pitch];
        for top in (0..whole_bands).step_by(BAND) {
            load_rows::<_, BAND>(std::array::from_fn(|index| row(top + index)), row_pitch, top, lines, pitch);
        }
        (whole_bands..length).for_each(|top| load_rows([row(top)], row_pitch, top, lines, pitch));
        if pitch == length {
            self.plan.process_with_scratch(lines, &mut self.fft_scratch);
        } else {
            for line in lines.chunks_exact_mut(pitch) {
                self.plan.process_with_scratch(&mut line[..length], &mut self.fft_scratch);
            }
        }
    }

    fn store(&self, strip: &mut Strip<Complex<T>>) {
        let whole_bands = self.length / BAND * BAND;
        (0..whole_bands).step_by(BAND).for_each(|top| self.store_rows::<BAND>(strip, top));
        (whole_bands..self.length).for_each(|top| self.store_rows::<1>(strip, top));
    }

    fn store_rows<const N: usize>(&self, strip: &mut Strip<Complex<T>>, top: usize) {
        let (width, row_pitch) = (strip.width(), strip.pitch());
        let mut rows = strip.rows_mut::<N>(top);
        rows.iter().for_each(|row| prefetch_ahead(row, row_pitch));
        for (column, line) in (0..width).zip(self.elements.chunks_exact(self.pitch)) {
            line[top..top + N].iter().zip(&mut rows).for_each(|(element, row)| row[column] = *element);
        }
    }
}

/// Copies `rows` to the positions from `top` on of lines that lie `pitch` apart.
#[inline(always)]
fn load_rows<E: Copy, const N: usize>(rows: [&[E]; N], row_pitch: usize, top: usize, lines: &mut [E], pitch: usize) {
    rows.iter().for_each(|row| prefetch_ahead(row, row_pitch));
    for (column, line) in lines.chunks_exact_mut(pitch).enumerate() {
        line[top..top + N].iter_mut().zip(&rows).for_each(|(element, row)| *element = row[column]);
    }
}

#[inline(always)]
fn prefetch_ahead<E>(row: &[E], row_pitch: usize) {
    prefetch(row.as_ptr().wrapping_add(AHEAD * row_pitch), STRIP_BYTES + CACHE_LINE);
}
