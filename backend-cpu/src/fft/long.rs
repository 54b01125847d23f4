//! One long transform that threads share, by Bailey's four-step method.
//!
//! The signal is read as a matrix. Its columns are transformed, multiplied by roots of unity and written as the rows
//! of the output, whose own columns are then transformed in place. That leaves the bins in their natural order.

use std::f64::consts::TAU;
use std::sync::Arc;

use bytemuck::Pod;
use ndkeel_core::Result;
use ndkeel_core::backend::Memory;
use num_complex::{Complex, Complex64};
use num_traits::AsPrimitive;
use rustfft::{Fft, FftDirection, FftNum};

use super::columns;
use super::plans::{Plan, Plans};
use crate::dispatch::vectorised;
use crate::parallel::{self, nth, pieces};
use crate::raw::Region;

/// The fewest complex elements in a transform that is shared.
const SHORTEST: usize = 1 << 18;
/// From this many transforms on, each thread has its own. It must not depend on the pool, or the bits would.
const ENOUGH_ROWS: usize = 8;
/// A matrix with fewer rows would have too few strips in the second pass.
const FEWEST_ROWS: usize = 128;
/// Roots are made in runs of this length, by one multiplication each.
const RUN: usize = 32;

/// A transform of `rows × columns` complex elements.
pub struct Long<'a, T> {
    memory: &'a Memory,
    direction: FftDirection,
    rows: usize,
    columns: usize,
    plans: [Arc<Plan<dyn Fft<T>>>; 2],
    /// Of twice the length, which is that of a real signal.
    roots: Roots,
}

impl<'a, T: FftNum + Pod> Long<'a, T>
where
    f64: AsPrimitive<T>,
{
    /// For `count` transforms of `length`, if they are few and long, and that is the product of two large factors.
    pub fn plan(
        memory: &'a Memory,
        plans: &Plans,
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

    /// `signal` and `spectrum` must not overlap.
    pub fn complex(&self, signal: Region, spectrum: Region) -> Result<()> {
        let (&Self { memory, rows, columns, .. }, [first, second]) = (self, &self.plans);
        columns::for_each_transformed(memory, &*first.transform, signal, [1, rows, columns], &|strip| {
            for (column, line) in strip.lines() {
                self.twiddle(line, 2 * column, spectrum.slice_mut(nth(column, rows)));
            }
        })?;
        columns::transform(memory, &*second.transform, spectrum, [1, columns, rows])
    }

    /// Of a real signal of twice the length, whose even and odd samples pass for real and imaginary parts.
    pub fn real_forward(&self, signal: Region, spectrum: Region) -> Result<()> {
        self.complex(signal, spectrum)?;
        let (first, last) = self.ends(spectrum);
        (*first, *last) = ((first.re + first.im).into(), (first.re - first.im).into());
        self.mix_mirrored_bins(spectrum, 0.5.as_())
    }

    /// The reverse, which overwrites `spectrum`.
    pub fn real_inverse(&self, spectrum: Region, signal: Region) -> Result<()> {
        let (first, last) = self.ends(spectrum);
        *first = Complex::new(first.re + last.re, first.re - last.re);
        self.mix_mirrored_bins(spectrum, T::one())?;
        self.complex(spectrum, signal)
    }

    /// The first and the last bin of a real signal.
    fn ends<'r>(&self, spectrum: Region<'r>) -> (&'r mut Complex<T>, &'r mut Complex<T>) {
        let (front, last) = spectrum.slice_mut(0..self.rows * self.columns + 1).split_at_mut(self.rows * self.columns);
        (&mut front[0], &mut last[0])
    }

    /// Converts the inner bins between those of a real signal and those of the complex one that it passes for.
    fn mix_mirrored_bins(&self, spectrum: Region, scale: T) -> Result<()> {
        let length = self.rows * self.columns;
        let quarter_turn = if self.direction == FftDirection::Forward { -Complex::<T>::i() } else { Complex::i() };
        let mix = |root: Complex<T>, low: Complex<T>, high: Complex<T>| {
            let (even, odd) = (low + high.conj(), (low - high.conj()) * root);
            ((even + odd).scale(scale), (even - odd).conj().scale(scale))
        };
        if length.is_multiple_of(2) {
            let middle = &mut spectrum.slice_mut::<Complex<T>>(nth(length / 2, 1))[0];
            *middle = middle.conj().scale(scale + scale);
        }
        let steps = self.run(1);
        parallel::for_each_range((length - 1) / 2 / RUN + 1, 16 * RUN, &|runs| {
            for bins in pieces(1 + runs.start * RUN..length.div_ceil(2).min(1 + runs.end * RUN), RUN) {
                let first = quarter_turn * self.roots.get(bins.start);
                let highs = spectrum.slice_mut(length + 1 - bins.end..length + 1 - bins.start).iter_mut().rev();
                for ((low, high), step) in spectrum.slice_mut(bins).iter_mut().zip(highs).zip(steps) {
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

    fn run(&self, step: usize) -> [Complex<T>; RUN] {
        std::array::from_fn(|index| self.roots.get(index * step))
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
