//! One long transform that threads share, by Bailey's four-step method.
//!
//! The signal is read as a matrix. Its columns are transformed, multiplied by roots of unity and written as the rows
//! of the output, whose own columns are then transformed in place. That leaves the bins in their natural order.

use std::f64::consts::TAU;
use std::sync::Arc;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use ndkeel_core::Result;
use ndkeel_core::backend::Memory;
use num_complex::{Complex, Complex64};
use num_traits::AsPrimitive;
use rustfft::{Fft, FftDirection, FftNum};

use super::columns::{self, StripLines};
use super::cost;
use super::plans::{CachedFft, FftPlanCache};
use crate::dispatch::vectorised;
use crate::parallel::{self, Chunks, SplitOff};

/// The fewest complex elements in a transform that threads share.
const SHORTEST: usize = 1 << 18;
/// From this many transforms on, each thread has its own. This must not depend on the pool, or the bits would.
const ENOUGH_ROWS: usize = 8;
/// A matrix with fewer rows would have too few strips in the second pass.
const FEWEST_ROWS: usize = 128;
/// Roots are made in runs of this length, by one multiplication each.
const RUN: usize = 32;

/// A transform of `rows × columns` complex elements.
pub struct LongFft<'a, T> {
    memory: &'a Memory,
    direction: FftDirection,
    rows: usize,
    columns: usize,
    plans: [Arc<CachedFft<dyn Fft<T>>>; 2],
    /// Their order is twice the length, which is the length of a real signal.
    roots: Roots,
}

impl<'a, T: FftNum + Pod> LongFft<'a, T>
where
    f64: AsPrimitive<T>,
{
    /// Plans `count` transforms, if they are few and long, and `length` is the product of two large factors.
    pub fn plan(
        memory: &'a Memory,
        plans: &FftPlanCache,
        [count, length]: [usize; 2],
        direction: FftDirection,
    ) -> Result<Option<Self>> {
        if count >= ENOUGH_ROWS || length < SHORTEST {
            return Ok(None);
        }
        let Some(rows) = (FEWEST_ROWS..=length.isqrt()).rfind(|&rows| length.is_multiple_of(rows)) else {
            return Ok(None);
        };
        let columns = length / rows;
        let plans = [plans.complex(memory, rows, direction)?, plans.complex(memory, columns, direction)?];
        Ok(Some(Self { memory, direction, rows, columns, plans, roots: Roots::new(2 * length, direction) }))
    }

    pub fn complex(&self, signal: &[Complex<T>], spectrum: &mut [Complex<T>]) -> Result<()> {
        let (&Self { memory, rows, columns, .. }, [first, second]) = (self, &self.plans);
        let width = columns::strip_width::<T>(rows, columns);
        let (strip_cost, out) = (width.saturating_mul(cost(rows)), Chunks::new(spectrum, width * rows));
        parallel::for_each_part(columns.div_ceil(width), strip_cost, out, &|strips, out| {
            let mut lines = StripLines::new(memory, &*first.transform, width)?;
            for (strip, out) in strips.zip(out.elements.chunks_mut(width * rows)) {
                let (left, width) = (strip * width, out.len() / rows);
                lines.load_and_transform(width, columns, |row| &signal[row * columns + left..][..width]);
                for ((column, line), out) in (left..).zip(lines.lines()).zip(out.chunks_exact_mut(rows)) {
                    self.twiddle(line, 2 * column, out);
                }
            }
            Ok(())
        })?;
        columns::transform(memory, &*second.transform, spectrum, [1, columns, rows])
    }

    /// Transforms a real signal of twice the length, whose even and odd samples are read as real and imaginary parts.
    pub fn real_forward(&self, signal: &[T], spectrum: &mut [Complex<T>]) -> Result<()> {
        let (bins, nyquist) = spectrum.split_at_mut(self.rows * self.columns);
        self.complex(cast_slice(signal), bins)?;
        (bins[0], nyquist[0]) = ((bins[0].re + bins[0].im).into(), (bins[0].re - bins[0].im).into());
        self.mix_mirrored_bins(bins, 0.5.as_())
    }

    /// The inverse of [`Self::real_forward`]. It overwrites `spectrum`.
    pub fn real_inverse(&self, spectrum: &mut [Complex<T>], signal: &mut [T]) -> Result<()> {
        let (bins, nyquist) = spectrum.split_at_mut(self.rows * self.columns);
        bins[0] = Complex::new(bins[0].re + nyquist[0].re, bins[0].re - nyquist[0].re);
        self.mix_mirrored_bins(bins, T::one())?;
        self.complex(bins, cast_slice_mut(signal))
    }

    /// Converts all bins but the first between those of a real signal and those of the complex one that it is read as.
    fn mix_mirrored_bins(&self, bins: &mut [Complex<T>], scale: T) -> Result<()> {
        let pairs = (bins.len() - 1) / 2;
        let quarter_turn = if self.direction == FftDirection::Forward { -Complex::<T>::i() } else { Complex::i() };
        let mix = |root: Complex<T>, low: Complex<T>, high: Complex<T>| {
            let (even, odd) = (low + high.conj(), (low - high.conj()) * root);
            ((even + odd).scale(scale), (even - odd).conj().scale(scale))
        };
        let (low, rest) = bins[1..].split_at_mut(pairs);
        let (middle, high) = rest.split_at_mut(rest.len() - pairs);
        middle.iter_mut().for_each(|middle| *middle = middle.conj().scale(scale + scale));
        let steps = self.run(1);
        parallel::for_each_part(pairs / RUN + 1, 16 * RUN, MirroredBins { low, high }, &|runs, bins| {
            for ((run, lows), highs) in runs.zip(bins.low.chunks_mut(RUN)).zip(bins.high.rchunks_mut(RUN)) {
                let first = quarter_turn * self.roots.get(1 + run * RUN);
                for ((low, high), step) in lows.iter_mut().zip(highs.iter_mut().rev()).zip(steps) {
                    (*low, *high) = mix(first * step, *low, *high);
                }
            }
            Ok(())
        })
    }

    /// Multiplies element `k` of `line` by root `k × step`.
    fn twiddle(&self, line: &[Complex<T>], step: usize, out: &mut [Complex<T>]) {
        let steps = self.run(step);
        vectorised(
            #[inline(always)]
            move || {
                for (index, (out, line)) in out.chunks_mut(RUN).zip(line.chunks(RUN)).enumerate() {
                    let first = self.roots.get::<T>(index * RUN * step);
                    for ((out, &value), &step) in out.iter_mut().zip(line).zip(&steps) {
                        *out = value * (first * step);
                    }
                }
            },
        );
    }

    /// The first [`RUN`] powers of root `step`.
    fn run(&self, step: usize) -> [Complex<T>; RUN] {
        std::array::from_fn(|index| self.roots.get(index * step))
    }
}

/// Bins that pair up from the outside in: the first of `low` with the last of `high`. A work item is [`RUN`] pairs.
struct MirroredBins<'a, T> {
    low: &'a mut [Complex<T>],
    high: &'a mut [Complex<T>],
}

impl<T: Send> SplitOff for MirroredBins<'_, T> {
    fn split_off(&mut self, at: usize) -> Self {
        let (low, high);
        (self.low, low) = std::mem::take(&mut self.low).split_at_mut(at * RUN);
        (high, self.high) = std::mem::take(&mut self.high).split_at_mut(low.len());
        Self { low, high }
    }
}

/// The roots of unity of some order, each the product of entries of two short tables.
struct Roots {
    coarse: Vec<Complex64>,
    fine: Vec<Complex64>,
    fine_bits: u32,
}

impl Roots {
    fn new(order: usize, direction: FftDirection) -> Self {
        let turn = if direction == FftDirection::Forward { -TAU } else { TAU };
        // Angles past half a turn are taken the short way round, which rounds less.
        let root = |k: usize| {
            Complex64::cis((k as f64 - if k > order / 2 { order as f64 } else { 0.0 }) / order as f64 * turn)
        };
        let fine_bits = order.ilog2() / 2;
        let coarse = (0..order).step_by(1 << fine_bits).map(root).collect();
        Self { coarse, fine: (0..1 << fine_bits).map(root).collect(), fine_bits }
    }

    #[inline(always)]
    fn get<T: Copy + 'static>(&self, k: usize) -> Complex<T>
    where
        f64: AsPrimitive<T>,
    {
        let root = self.coarse[k >> self.fine_bits] * self.fine[k & (self.fine.len() - 1)];
        Complex::new(root.re.as_(), root.im.as_())
    }
}
