//! Sorting rows.

use std::ops::Range;

use bytemuck::{Pod, cast, cast_slice_mut};
use ndkeel_core::Result;
use ndkeel_core::backend::job;
use num_traits::AsPrimitive;
use rayon::prelude::*;

use super::key::{Key, Sortable};
use super::radix::{self, Item};
use crate::dispatch::{vectorised, with_type};
use crate::parallel::{self, nth};
use crate::raw::{Region, Scratch};

/// The work of sorting, for each element.
const COST: usize = 32;
/// Up to this length, the standard library's sorting networks beat a radix pass over bare keys.
const SHORT: usize = 64;
/// The elements that a search dismisses together.
const GROUP: usize = 128;

pub fn sort(job: &job::Sort) -> Result<()> {
    with_type!(job.keys.dtype(), T in ordered => sort_as::<T>(job))
}

fn sort_as<T: Sortable>(job: &job::Sort) -> Result<()> {
    let [rows, length] = job.keys.dims();
    let values = job.values.as_ref().map(Region::of).transpose()?;
    let indices = job.indices.as_ref().map(Region::of).transpose()?;
    let fits_a_word = size_of::<T>() <= 4 && u32::try_from(length).is_ok();
    let sort_rows = |rows: Range<usize>| match (values, indices) {
        (_, Some(indices)) if fits_a_word => match u64::vector_sort() {
            // Bytes take only one radix pass.
            Some(sort) if size_of::<T>() > 1 => sort_packed::<T>(job, rows, values, indices, sort),
            _ => sort_with_indices::<T, u32>(job, rows, values, indices),
        },
        (_, Some(indices)) => sort_with_indices::<T, u64>(job, rows, values, indices),
        (Some(values), None) => sort_values::<T>(job, rows, values),
        (None, None) => Ok(()),
    };
    // Long rows take turns with all the threads, so that one row's scratch is enough.
    if length >= radix::PARALLEL {
        sort_rows(0..rows)
    } else {
        parallel::for_each_range(rows, length * COST, &sort_rows)
    }
}

/// Sorts the bare keys, in the output's memory, and turns them back into elements.
fn sort_values<T: Sortable>(job: &job::Sort, rows: Range<usize>, values: Region) -> Result<()> {
    let ([_, length], descending) = (job.keys.dims(), job.descending);
    let (input, vector_sort) = (Region::of(&job.keys)?, T::Key::vector_sort());
    let mut spare = Scratch::<T::Key>::new(job.memory, if vector_sort.is_some() { 0 } else { length })?;
    for row in rows {
        let span = nth(row, length);
        let (source, keys) = (input.slice::<T>(span.clone()), values.slice_mut::<T::Key>(span));
        update(keys, source, move |_, _, value| value.key(descending));
        match vector_sort {
            Some(sort) => sort(keys),
            None if length <= SHORT => keys.sort_unstable(),
            None => radix::sort(keys, &mut spare),
        }

        let mut ties = [const { 0..0 }; 2];
        for (ties, tied) in ties.iter_mut().zip(T::AMBIGUOUS.iter().map(|value| value.key(descending))) {
            *ties = keys.partition_point(|&key| key < tied)..keys.partition_point(|&key| key <= tied);
        }
        update(keys, source, move |_, key, _| cast(T::from_key(key, descending)));
        let values = cast_slice_mut::<_, T>(keys);
        for (ties, &tied) in ties.into_iter().zip(T::AMBIGUOUS) {
            restore(&mut values[ties], source, tied);
        }
    }
    Ok(())
}

/// Zeros and NaNs lose their signs and payloads in a key. A stable sort leaves them in their first order, so `ties`
/// gets the elements of `source` that tie with `tied`.
fn restore<T: Sortable>(ties: &mut [T], source: &[T], tied: T) {
    let (key, mut found) = (tied.key(false), 0);
    vectorised(
        #[inline(always)]
        move || {
            for group in source.chunks(GROUP) {
                if found == ties.len() {
                    break;
                }
                if group.iter().fold(false, |any, value| any | (value.key(false) == key)) {
                    for &value in group.iter().filter(|value| value.key(false) == key) {
                        ties[found] = value;
                        found += 1;
                    }
                }
            }
        },
    );
}

/// Sorts words with a key in the high half and a position in the low, in the memory of the indices. No two are equal,
/// so any sort is stable.
#[expect(clippy::cast_possible_truncation, reason = "the low half is the position")]
fn sort_packed<T: Sortable>(
    job: &job::Sort,
    rows: Range<usize>,
    values: Option<Region>,
    indices: Region,
    sort: fn(&mut [u64]),
) -> Result<()> {
    let ([_, length], descending, input) = (job.keys.dims(), job.descending, Region::of(&job.keys)?);
    for row in rows {
        let span = nth(row, length);
        let (source, words) = (input.slice::<T>(span.clone()), indices.slice_mut::<u64>(span.clone()));
        update(words, source, move |position, _, value| value.key(descending).rank() << 32 | position as u64);
        sort(words);
        update(words, source, move |_, word, _| u64::from(word as u32));
        if let Some(values) = values {
            update(values.slice_mut(span), words, move |_, _, position| source[position as usize]);
        }
    }
    Ok(())
}

/// Sorts pairs of a key and a position, both held as `W`.
fn sort_with_indices<T: Sortable, W: Item + AsPrimitive<usize>>(
    job: &job::Sort,
    rows: Range<usize>,
    values: Option<Region>,
    indices: Region,
) -> Result<()>
where
    u64: AsPrimitive<W>,
{
    let ([_, length], descending) = (job.keys.dims(), job.descending);
    let (input, mut room) = (Region::of(&job.keys)?, Scratch::<[W; 2]>::new(job.memory, 2 * length)?);
    let (pairs, spare) = room.split_at_mut(length);
    for row in rows {
        let span = nth(row, length);
        let source = input.slice::<T>(span.clone());
        update(pairs, source, move |position, _, value| [value.key(descending).rank().as_(), (position as u64).as_()]);
        radix::sort(pairs, spare);
        update(indices.slice_mut(span.clone()), pairs, move |_, _, pair| pair[1].rank());
        if let Some(values) = values {
            update(values.slice_mut(span), pairs, move |_, _, pair| source[pair[1].as_()]);
        }
    }
    Ok(())
}

/// Replaces each element of `target` by a formula of its position, itself and its counterpart in `source`.
fn update<T: Pod + Send, S: Pod + Sync>(
    target: &mut [T],
    source: &[S],
    formula: impl Fn(usize, T, S) -> T + Copy + Sync,
) {
    let update_share = |(share, (target, source)): (usize, (&mut [T], &[S]))| {
        vectorised(
            #[inline(always)]
            move || {
                // A local copy cannot alias the target, so the loop vectorises.
                let formula = formula;
                for (index, (target, &source)) in target.iter_mut().zip(source).enumerate() {
                    *target = formula(share * radix::PARALLEL + index, *target, source);
                }
            },
        );
    };
    if target.len() <= radix::PARALLEL {
        update_share((0, (target, source)));
    } else {
        let shares = target.par_chunks_mut(radix::PARALLEL).zip(source.par_chunks(radix::PARALLEL));
        shares.enumerate().for_each(update_share);
    }
}
