//! A stable radix sort that starts from the most significant digit.
//!
//! Each pass spreads the range that its keys actually span over its buckets, so shared leading bits cost nothing
//! and clusters are resolved by the next pass. Once buckets are tiny, insertion finishes them all in one sweep.

use std::slice::IterMut;

use bytemuck::Pod;
use rayon::prelude::*;

use crate::dispatch::vectorised;

/// The most items that are sorted by insertion.
const INSERTION: usize = 24;
/// The most bits in a digit: its buckets' cache lines should stay in the cache.
const DIGIT_BITS: u32 = 11;
/// The fewest items for which threads share a pass.
pub const PARALLEL: usize = 1 << 17;

/// A key, perhaps with a payload.
pub trait RadixItem: Pod + Send + Sync {
    fn rank(self) -> u64;
}

macro_rules! items {
    ($($key:ty),+) => {$(
        impl RadixItem for $key {
            #[inline(always)]
            fn rank(self) -> u64 {
                self.into()
            }
        }
    )+};
}
items!(u8, u16, u32, u64);

impl<K: RadixItem> RadixItem for [K; 2]
where
    Self: Pod,
{
    #[inline(always)]
    fn rank(self) -> u64 {
        self[0].rank()
    }
}

/// Sorts `items`, with the help of `spare`, which is as long.
pub fn sort<I: RadixItem>(items: &mut [I], spare: &mut [I]) {
    if items.len() <= INSERTION {
        insertion_sort(items);
    } else if items.len() < PARALLEL {
        sort_serially(items, spare);
    } else {
        sort_in_parallel(items, spare);
    }
}

fn sort_serially<I: RadixItem>(items: &mut [I], spare: &mut [I]) {
    let Some(digit) = Digit::spanning(bounds(items), items.len()) else { return };
    let mut ends = digit.histogram(items);
    let (mut start, mut largest) = (0, 0);
    for end in &mut ends {
        largest = largest.max(*end);
        start += std::mem::replace(end, start);
    }
    spare.copy_from_slice(items);
    for &item in &*spare {
        let end = &mut ends[digit.of(item)];
        items[*end] = item;
        *end += 1;
    }
    if digit.is_last() {
        return;
    }
    if largest <= INSERTION {
        return insertion_sort(items);
    }
    let (mut start, mut sorted) = (0, 0);
    for end in ends {
        if end - start > INSERTION {
            insertion_sort(&mut items[sorted..start]);
            sort_serially(&mut items[start..end], &mut spare[..end - start]);
            sorted = end;
        }
        start = end;
    }
    insertion_sort(&mut items[sorted..]);
}

fn sort_in_parallel<I: RadixItem>(items: &mut [I], spare: &mut [I]) {
    let share = items.len().div_ceil(2 * rayon::current_num_threads()).max(PARALLEL / 4);
    let widen = |a: [u64; 2], b: [u64; 2]| [a[0].min(b[0]), a[1].max(b[1])];
    let bounds = items.par_chunks(share).map(bounds).reduce(|| [u64::MAX, 0], widen);
    let Some(digit) = Digit::spanning(bounds, items.len()) else { return };
    let histograms: Vec<_> = (items.par_chunks(share).zip(spare.par_chunks_mut(share)))
        .map(|(items, spare)| {
            spare.copy_from_slice(items);
            digit.histogram(items)
        })
        .collect();

    // Every share gets its own range of slots in every bucket, in order, which keeps the sort stable.
    let mut slots: Vec<Vec<IterMut<I>>> = histograms.iter().map(|_| Vec::with_capacity(digit.buckets)).collect();
    let mut rest = &mut *items;
    for bucket in 0..digit.buckets {
        for (slots, histogram) in slots.iter_mut().zip(&histograms) {
            slots.push(take_front(&mut rest, histogram[bucket]).iter_mut());
        }
    }
    spare.par_chunks(share).zip(slots).for_each(|(share, mut slots)| {
        for &item in share {
            if let Some(slot) = slots[digit.of(item)].next() {
                *slot = item;
            }
        }
    });
    if digit.is_last() {
        return;
    }

    let (mut items, mut spare) = (items, spare);
    let buckets: Vec<_> = (0..digit.buckets)
        .map(|bucket| histograms.iter().map(|histogram| histogram[bucket]).sum())
        .filter(|&len| len > 0)
        .map(|len| (take_front(&mut items, len), take_front(&mut spare, len)))
        .collect();
    buckets.into_par_iter().with_max_len(8).for_each(|(items, spare)| sort(items, spare));
}

fn take_front<'a, I>(slice: &mut &'a mut [I], len: usize) -> &'a mut [I] {
    let (front, rest) = std::mem::take(slice).split_at_mut(len);
    *slice = rest;
    front
}

fn insertion_sort<I: RadixItem>(items: &mut [I]) {
    for next in 1..items.len() {
        let (item, mut place) = (items[next], next);
        while place > 0 && items[place - 1].rank() > item.rank() {
            items[place] = items[place - 1];
            place -= 1;
        }
        items[place] = item;
    }
}

/// The least and the greatest rank.
fn bounds<I: RadixItem>(items: &[I]) -> [u64; 2] {
    vectorised(
        #[inline(always)]
        || {
            let (mut least, mut greatest) = (u64::MAX, 0);
            for item in items {
                (least, greatest) = (least.min(item.rank()), greatest.max(item.rank()));
            }
            [least, greatest]
        },
    )
}

/// The bits by which one pass sorts.
#[derive(Clone, Copy)]
struct Digit {
    least: u64,
    shift: u32,
    buckets: usize,
}

impl Digit {
    /// With about a bucket for each of `len` items, or `None` if they are all equal.
    fn spanning([least, greatest]: [u64; 2], len: usize) -> Option<Self> {
        let span_bits = (greatest - least).checked_ilog2()? + 1;
        let shift = span_bits.saturating_sub(DIGIT_BITS.min(len.ilog2() + 2));
        let digit = Self { least, shift, buckets: 0 };
        Some(Self { buckets: digit.of(greatest) + 1, ..digit })
    }

    #[inline(always)]
    #[expect(clippy::cast_possible_truncation, reason = "a digit has at most `DIGIT_BITS` bits")]
    fn of(self, item: impl RadixItem) -> usize {
        ((item.rank() - self.least) >> self.shift) as usize
    }

    /// Whether the items in a bucket are all equal.
    fn is_last(self) -> bool {
        self.shift == 0
    }

    fn histogram<I: RadixItem>(self, items: &[I]) -> Vec<usize> {
        let mut counts = vec![0; self.buckets];
        items.iter().for_each(|&item| counts[self.of(item)] += 1);
        counts
    }
}
