//! Selecting the first `k` of each row without sorting it.
//!
//! One sweep collects the elements that beat the `k`-th best so far, and thins them out whenever their room is full.
//! Soon almost nothing beats it, and whole groups are dismissed with a few vector instructions.

use ndkeel_core::Result;
use ndkeel_core::backend::job;
use rayon::prelude::*;

use super::key::Sortable;
use super::radix::Item;
use crate::dispatch::{vectorised, with_type};
use crate::parallel::{self, nth};
use crate::raw::{Region, Scratch};

/// The elements that are dismissed together, with a bit each in a mask.
const GROUP: usize = u32::BITS as usize;
/// A row is shared among threads in segments of this length,
const SEGMENT: usize = 1 << 18;
/// if `k` is at most this, so that little is left to do afterwards.
const SMALL_K: usize = SEGMENT / 64;

/// A key in the high half and a position in the low, so that ties go to the lower position.
type Candidate = u128;

pub fn top_k(job: &job::TopK) -> Result<()> {
    with_type!(job.keys.dtype(), T in ordered => top_k_as::<T>(job))
}

fn top_k_as<T: Sortable>(job: &job::TopK) -> Result<()> {
    let ([rows, length], [_, k]) = (job.keys.dims(), job.indices.dims());
    let (keys, indices) = (Region::of(&job.keys)?, Region::of(&job.indices)?);
    let segments = if k <= SMALL_K { length.div_ceil(SEGMENT) } else { 1 };
    let room_len = (2 * (k + GROUP)).min(length);

    parallel::for_each_range(rows, 2 * length + 32 * k, &|rows| {
        let mut room = Scratch::<Candidate>::new(job.memory, segments * room_len)?;
        for row in rows {
            let values = keys.slice::<T>(nth(row, length));
            if segments == 1 {
                select(values, 0, k, job.descending, &mut room);
            } else {
                (values.par_chunks(SEGMENT).zip(room.par_chunks_mut(room_len)).enumerate())
                    .for_each(|(segment, (values, room))| select(values, segment * SEGMENT, k, job.descending, room));
            }
            room.select_nth_unstable(k - 1);
            let positions = indices.slice_mut::<u64>(nth(row, k));
            positions.iter_mut().zip(&*room).for_each(|(position, &candidate)| *position = halves(candidate).1);
            positions.sort_unstable();
        }
        Ok(())
    })
}

/// Fills `room` with candidates that include the best `k` of `values`, whose positions start at `first`.
fn select<T: Sortable>(values: &[T], first: usize, k: usize, descending: bool, room: &mut [Candidate]) {
    let rank = move |value: &T| value.key(descending).rank();
    let candidate = move |value, index| Candidate::from(rank(value)) << 64 | (first + index) as Candidate;

    let start = room.len().min(values.len());
    (0..start).for_each(|index| room[index] = candidate(&values[index], index));
    let len = vectorised(
        #[inline(always)]
        || {
            let (rank, candidate, room, mut len, mut bar) = (rank, candidate, &mut *room, start, u64::MAX);
            for (group_index, group) in values[start..].chunks(GROUP).enumerate() {
                if len + GROUP > room.len() {
                    bar = halves(*room[..len].select_nth_unstable(k - 1).1).0;
                    len = k;
                }
                let mut beaters = 0u32;
                for (lane, value) in group.iter().enumerate() {
                    beaters |= u32::from(rank(value) < bar) << lane;
                }
                while beaters != 0 {
                    let index = start + group_index * GROUP + beaters.trailing_zeros() as usize;
                    room[len] = candidate(&values[index], index);
                    len += 1;
                    beaters &= beaters - 1;
                }
            }
            len
        },
    );
    room[len..].fill(Candidate::MAX);
}

#[expect(clippy::cast_possible_truncation, reason = "splits a word into its halves")]
fn halves(candidate: Candidate) -> (u64, u64) {
    ((candidate >> 64) as u64, candidate as u64)
}
