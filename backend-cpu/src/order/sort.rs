//! Sorting rows.

use bytemuck::{Pod, cast, cast_slice_mut};
use ndkeel_core::Result;
use ndkeel_core::backend::job;
use num_traits::AsPrimitive;
use rayon::prelude::*;

use super::key::{SortKey, Sortable};
use super::radix::{self, RadixItem};
use crate::dispatch::{vectorised, with_type};
use crate::parallel;
use crate::raw::{DenseOutput, Input, ScratchSlice};

/// The work of sorting, for each element.
const COST: usize = 32;
/// Up to this length, the standard library's sorting networks beat a radix pass over bare keys.
const SHORT: usize = 64;
/// The elements that [`restore_ties`] tests together.
const GROUP: usize = 128;

pub fn sort(job: &job::Sort, keys: Input, values: Option<DenseOutput>, indices: Option<DenseOutput>) -> Result<()> {
    parallel::prepare_for(job.keys.size());
    let outputs = (values.unwrap_or_default(), indices.unwrap_or_default());
    with_type!(job.keys.dtype(), T in sortable => sort_as::<T>(job, keys.elements(), outputs))
}

fn sort_as<T: Sortable>(job: &job::Sort, input: &[T], outputs: (DenseOutput, DenseOutput)) -> Result<()> {
    let [rows, length] = job.keys.dims();
    let fits_a_word = size_of::<T>() <= 4 && u32::try_from(length).is_ok();
    let sort_rows = |input: &[T], (values, indices): (DenseOutput, DenseOutput)| {
        let values = values.into_elements::<T>();
        let Some(indices) = indices.into_wanted() else { return sort_values(job, input, values) };
        match u64::vector_sort() {
            _ if !fits_a_word => sort_with_indices::<T, u64>(job, input, values, indices),
            // Bytes take only one radix pass.
            Some(sort) if size_of::<T>() > 1 => sort_packed(job, input, values, indices, sort),
            _ => sort_with_indices::<T, u32>(job, input, values, indices),
        }
    };
    // Long rows take turns with all the threads, so that one row's scratch is enough.
    if length >= radix::PARALLEL {
        return sort_rows(input, outputs);
    }
    parallel::for_each_part(rows, length * COST, outputs, &|rows, outputs| {
        sort_rows(&input[rows.start * length..rows.end * length], outputs)
    })
}

/// Sorts the bare keys, in the output's memory, and turns them back into elements.
fn sort_values<T: Sortable>(job: &job::Sort, input: &[T], values: &mut [T]) -> Result<()> {
    let ([_, length], descending, vector_sort) = (job.keys.dims(), job.descending, T::Key::vector_sort());
    let mut spare = ScratchSlice::<T::Key>::new(job.memory, if vector_sort.is_some() { 0 } else { length })?;
    for (source, keys) in input.chunks_exact(length).zip(cast_slice_mut::<_, T::Key>(values).chunks_exact_mut(length)) {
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
            restore_ties(&mut values[ties], source, tied);
        }
    }
    Ok(())
}

/// Zeros and NaNs lose their signs and payloads in a key. A stable sort leaves them in their first order, so `ties`
/// gets the elements of `source` that tie with `tied`.
fn restore_ties<T: Sortable>(ties: &mut [T], source: &[T], tied: T) {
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
/// so any sort is stable. `values` is empty unless they are wanted.
#[expect(clippy::cast_possible_truncation, reason = "the low half is the position")]
fn sort_packed<T: Sortable>(
    job: &job::Sort,
    input: &[T],
    values: &mut [T],
    indices: &mut [u64],
    sort: fn(&mut [u64]),
) -> Result<()> {
    let ([_, length], descending) = (job.keys.dims(), job.descending);
    let mut value_rows = values.chunks_exact_mut(length);
    for (source, words) in input.chunks_exact(length).zip(indices.chunks_exact_mut(length)) {
        update(words, source, move |position, _, value| value.key(descending).rank() << 32 | position as u64);
        sort(words);
        update(words, source, move |_, word, _| u64::from(word as u32));
        if let Some(values) = value_rows.next() {
            update(values, words, move |_, _, position| source[position as usize]);
        }
    }
    Ok(())
}

/// Sorts pairs of a key and a position, both held as `W`. `values` is empty unless they are wanted.
fn sort_with_indices<T: Sortable, W: RadixItem + AsPrimitive<usize>>(
    job: &job::Sort,
    input: &[T],
    values: &mut [T],
    indices: &mut [u64],
) -> Result<()>
where
    u64: AsPrimitive<W>,
{
    let ([_, length], descending) = (job.keys.dims(), job.descending);
    let mut room = ScratchSlice::<[W; 2]>::new(job.memory, 2 * length)?;
    let ((pairs, spare), mut value_rows) = (room.split_at_mut(length), values.chunks_exact_mut(length));
    for (source, indices) in input.chunks_exact(length).zip(indices.chunks_exact_mut(length)) {
        update(pairs, source, move |position, _, value| [value.key(descending).rank().as_(), (position as u64).as_()]);
        radix::sort(pairs, spare);
        update(indices, pairs, move |_, _, pair| pair[1].rank());
        if let Some(values) = value_rows.next() {
            update(values, pairs, move |_, _, pair| source[pair[1].as_()]);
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
