//! Running sums and products.
//!
//! The values are written to the output and accumulated there. Sums are compensated, so their error does not grow
//! with the length. A few long sums are cut into segments, which start from the totals of those before them.

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::Zeroable;
use ndkeel_core::Result;
use ndkeel_core::backend::job::{self, Fold};
use num_traits::One;
use rayon::prelude::*;

use super::folders::multiply;
use super::wide::{Widen, with_widening_type};
use crate::dispatch::{unsupported, vectorised, with_type};
use crate::parallel::{self, piece};
use crate::raw::{Region, Scratch};
use crate::walk::dense_strides;

/// The most columns that advance together.
const STRIP: usize = 512;
/// With fewer strips than this, long sums are cut into segments to occupy the threads.
const FEW_STRIPS: usize = 8;
/// The elements in a segment.
const SEGMENT: usize = 1 << 17;
/// Each element waits for the one before it.
const COST: usize = 4;

pub fn scan(job: &job::Scan) -> Result<()> {
    crate::map::evaluate(&job.values, Region::of(&job.out)?, &dense_strides(job.values.shape))?;
    match job.fold {
        Fold::Sum => with_widening_type!(job.out.dtype(), T => Scan::<T, true>::run(job)),
        Fold::Product => with_widening_type!(job.out.dtype(), T => Scan::<T, false>::run(job)),
        other => Err(unsupported(other)),
    }
}

/// A running sum, or else product, in place.
struct Scan<'a, T, const SUM: bool> {
    out: Region<'a>,
    length: usize,
    inner: usize,
    width: usize,
    element: PhantomData<T>,
}

/// The totals of a strip's columns, and by how much rounding has made each too large.
struct Carry<'a, W> {
    totals: &'a mut [W],
    excesses: &'a mut [W],
}

impl<'a, W> Carry<'a, W> {
    fn new(room: &'a mut [W]) -> Self {
        let (totals, excesses) = room.split_at_mut(room.len() / 2);
        Self { totals, excesses }
    }
}

impl<T: Widen, const SUM: bool> Scan<'_, T, SUM> {
    fn run(job: &job::Scan) -> Result<()> {
        let [outer, length, inner] = job.out.dims();
        let width = inner.min(STRIP);
        let scan = Scan::<T, SUM> { out: Region::of(&job.out)?, length, inner, width, element: PhantomData };
        let strips = outer * inner.div_ceil(width);
        if SUM && strips < FEW_STRIPS && length * width >= 4 * SEGMENT {
            return (0..strips).try_for_each(|strip| scan.in_segments(job, strip));
        }
        parallel::for_each_range(strips, length * width * COST, &|strips| {
            let mut room = vec![T::Wide::zeroed(); 2 * width];
            for strip in strips {
                scan.advance::<true>(strip, 0..length, Self::start(&mut room));
            }
            Ok(())
        })
    }

    fn in_segments(&self, job: &job::Scan, strip: usize) -> Result<()> {
        let (height, carry_len) = (SEGMENT / self.width, 2 * self.width);
        let rows = |segment| piece(segment, height, self.length);
        let mut room = Scratch::<T::Wide>::new(job.memory, self.length.div_ceil(height) * carry_len)?;

        // Each segment's own total goes to the next, which then adds what came before.
        let (first, later) = room.split_at_mut(carry_len);
        (later.par_chunks_mut(carry_len).enumerate())
            .for_each(|(segment, room)| self.advance::<false>(strip, rows(segment), Self::start(room)));
        let mut before = Self::start(first);
        for carry in later.chunks_mut(carry_len).map(Carry::new) {
            for column in 0..self.width {
                carry.excesses[column] = carry.excesses[column] + before.excesses[column];
                Self::step(&mut carry.totals[column], &mut carry.excesses[column], before.totals[column]);
            }
            before = carry;
        }
        (room.par_chunks_mut(carry_len).enumerate())
            .for_each(|(segment, room)| self.advance::<true>(strip, rows(segment), Carry::new(room)));
        Ok(())
    }

    /// The carry before any value. Sums start from −0, which unlike +0 changes nothing that is added to it.
    fn start(room: &mut [T::Wide]) -> Carry<'_, T::Wide> {
        let carry = Carry::new(room);
        carry.totals.fill(if SUM { -T::Wide::zeroed() } else { T::Wide::one() });
        carry.excesses.fill(T::Wide::zeroed());
        carry
    }

    /// Takes `rows` of a strip into `carry`, and if `WRITE` replaces each value by the total so far.
    fn advance<const WRITE: bool>(&self, strip: usize, rows: Range<usize>, carry: Carry<T::Wide>) {
        let across = self.inner.div_ceil(self.width);
        let (first_row, columns) = (strip / across * self.length, piece(strip % across, self.width, self.inner));
        if self.inner == 1 {
            let (mut total, mut excess) = (carry.totals[0], carry.excesses[0]);
            for value in self.out.slice_mut(first_row + rows.start..first_row + rows.end) {
                Self::take::<WRITE>(&mut total, &mut excess, value);
            }
            (carry.totals[0], carry.excesses[0]) = (total, excess);
            return;
        }
        vectorised(
            #[inline(always)]
            || {
                for row in rows {
                    let start = (first_row + row) * self.inner;
                    let values = self.out.slice_mut(start + columns.start..start + columns.end);
                    for ((total, excess), value) in carry.totals.iter_mut().zip(&mut *carry.excesses).zip(values) {
                        Self::take::<WRITE>(total, excess, value);
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn take<const WRITE: bool>(total: &mut T::Wide, excess: &mut T::Wide, value: &mut T) {
        Self::step(total, excess, value.widen());
        if WRITE {
            *value = T::narrow(if SUM { *total - *excess } else { *total });
        }
    }

    #[inline(always)]
    fn step(total: &mut T::Wide, excess: &mut T::Wide, value: T::Wide) {
        if SUM {
            let sum = *total + value;
            *excess = *excess + T::excess(*total, value, sum);
            *total = sum;
        } else {
            *total = multiply(*total, value);
        }
    }
}
