//! Sorting rows.

use std::ops::Range;

use bytemuck::{cast, cast_slice_mut};
use ndkeel_core::Result;
use ndkeel_core::backend::job;
use num_traits::AsPrimitive;

use super::key::Sortable;
use super::radix::{self, Item};
use crate::dispatch::{vectorised, with_type};
use crate::parallel::{self, nth};
use crate::raw::{Region, Scratch};

/// The work of sorting, for each element.
const COST: usize = 32;
/// Up to this length, the standard library's sorting networks beat a radix pass over bare keys.
const SHORT: usize = 64;

pub fn sort(job: &job::Sort) -> Result<()> {
    with_type!(job.keys.dtype(), T in ordered => sort_as::<T>(job))
}

fn sort_as<T: Sortable>(job: &job::Sort) -> Result<()> {
    let [rows, length] = job.keys.dims();
    let values = job.values.as_ref().map(Region::of).transpose()?;
    let indices = job.indices.as_ref().map(Region::of).transpose()?;
    let sort_rows = |rows: Range<usize>| match (values, indices) {
        (_, Some(indices)) if size_of::<T>() <= 4 && u32::try_from(length).is_ok() => {
            sort_with_indices::<T, u32>(job, rows, values, indices)
        }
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
    let (input, mut spare) = (Region::of(&job.keys)?, Scratch::<T::Key>::new(job.memory, length)?);
    for row in rows {
        let span = nth(row, length);
        let (source, keys) = (input.slice::<T>(span.clone()), values.slice_mut::<T::Key>(span));
        vectorised(
            #[inline(always)]
            || keys.iter_mut().zip(source).for_each(|(key, value)| *key = value.key(descending)),
        );
        if length <= SHORT {
            keys.sort_unstable();
        } else {
            radix::sort(keys, &mut spare);
        }

        let mut ties = [const { 0..0 }; 2];
        for (ties, tied) in ties.iter_mut().zip(T::AMBIGUOUS.iter().map(|value| value.key(descending))) {
            *ties = keys.partition_point(|&key| key < tied)..keys.partition_point(|&key| key <= tied);
        }
        let values = cast_slice_mut::<_, T>(keys);
        vectorised(
            #[inline(always)]
            || values.iter_mut().for_each(|value| *value = T::from_key(cast(*value), descending)),
        );
        // Zeros and NaNs lost their signs and payloads. Being stable, the sort leaves them in their first order.
        for (ties, tied) in ties.into_iter().zip(T::AMBIGUOUS) {
            let originals = source.iter().filter(|value| value.key(descending) == tied.key(descending));
            values[ties].iter_mut().zip(originals).for_each(|(value, original)| *value = *original);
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
        for (position, (pair, value)) in pairs.iter_mut().zip(source).enumerate() {
            *pair = [value.key(descending).rank().as_(), (position as u64).as_()];
        }
        radix::sort(pairs, spare);
        indices.slice_mut(span.clone()).iter_mut().zip(&*pairs).for_each(|(index, pair)| *index = pair[1].rank());
        if let Some(values) = values {
            values.slice_mut(span).iter_mut().zip(&*pairs).for_each(|(value, pair)| *value = source[pair[1].as_()]);
        }
    }
    Ok(())
}
