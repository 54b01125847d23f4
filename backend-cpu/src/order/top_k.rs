//! Selecting the first `k` of each row without sorting it.
//!
//! One sweep collects the elements that beat the `k`-th best so far, and thins them out whenever their room is full.
//! Soon almost nothing beats it, and whole groups are dismissed with a few vector instructions.

use ndkeel_core::Result;
use ndkeel_core::backend::{Offer, job};
use rayon::prelude::*;

use super::key::Sortable;
use super::radix::RadixItem;
use crate::dispatch::{vectorised, with_type};
use crate::parallel::{self, nth};
use crate::raw::{DenseOutput, Input, ScratchSlice};

/// The elements that are dismissed together, with a bit each in a mask.
const GROUP: usize = u32::BITS as usize;
/// The length of the segments in which threads share a row.
const SEGMENT: usize = 1 << 18;
/// The largest `k` for which they do so, since one thread then merges all the segments' candidates.
const SMALL_K: usize = SEGMENT / 64;

/// A key in the high half and a position in the low, so that ties go to the lower position.
type Candidate = u128;

pub fn top_k(job: &job::TopK, keys: Input, indices: DenseOutput) -> Result<Offer> {
    parallel::prepare_for(job.keys.size());
    with_type!(job.keys.dtype(), T in sortable => top_k_as::<T>(job, keys.elements(), indices)).map(|()| Offer::Taken)
}

fn top_k_as<T: Sortable>(job: &job::TopK, keys: &[T], indices: DenseOutput) -> Result<()> {
    let ([rows, length], [_, k]) = (job.keys.dims(), job.indices.dims());
    let segments = if k <= SMALL_K { length.div_ceil(SEGMENT) } else { 1 };
    let room_len = (2 * (k + GROUP)).min(length);

    parallel::for_each_part(rows, 2 * length + 32 * k, indices, &|rows, indices| {
        let mut room = ScratchSlice::<Candidate>::new(job.memory, segments * room_len)?;
        for (row, positions) in rows.zip(indices.into_elements::<u64>().chunks_exact_mut(k)) {
            let values = &keys[nth(row, length)];
            if segments == 1 {
                select(values, 0, k, job.descending, &mut room);
            } else {
                (values.par_chunks(SEGMENT).zip(room.par_chunks_mut(room_len)).enumerate())
                    .for_each(|(segment, (values, room))| select(values, segment * SEGMENT, k, job.descending, room));
            }
            room.select_nth_unstable(k - 1);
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
            let (rank, candidate, room, mut len, mut threshold) = (rank, candidate, &mut *room, start, u64::MAX);
            for (group_index, group) in values[start..].chunks(GROUP).enumerate() {
                if len + GROUP > room.len() {
                    threshold = halves(*room[..len].select_nth_unstable(k - 1).1).0;
                    len = k;
                }
                let mut below = 0u32;
                for (lane, value) in group.iter().enumerate() {
                    below |= u32::from(rank(value) < threshold) << lane;
                }
                while below != 0 {
                    let index = start + group_index * GROUP + below.trailing_zeros() as usize;
                    room[len] = candidate(&values[index], index);
                    len += 1;
                    below &= below - 1;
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
