//! Finds the smallest elements of several sorted runs, about a tile of them, by reading only a few keys.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::merge::{Keep, Sorting};
use crate::base::{DType, Ordered, Result};
use crate::ops::Order;
use crate::tiled::engine::{Host, Region};

pub(super) struct Cutter<'a> {
    pub keys: &'a Host<'a>,
    pub sorting: &'a Sorting,
    /// At least four times the number of runs.
    pub tile_len: usize,
}

impl Cutter<'_> {
    /// Splits off the start of each run, such that all of these come before all that is left.
    ///
    /// Runs are seen as blocks, and the blocks that end lowest are taken until the tile is three quarters full. The
    /// end of the last one is the bound. What else lies below it is within the next block of each run.
    pub fn take_smallest(&self, runs: &mut [Range<usize>]) -> Result<Vec<Range<usize>>> {
        let starts: Vec<_> = runs.iter().map(|run| run.start).collect();
        if runs.iter().map(Range::len).sum::<usize>() <= self.tile_len {
            runs.iter_mut().for_each(|run| run.start = run.end);
        } else {
            let block_len = (self.tile_len / (4 * runs.len())).max(1);
            let next_block = |run: &Range<usize>| run.start..run.end.min(run.start + block_len);
            let fence = |run: &Range<usize>, number: usize| {
                next_block(run).last().map(|last| self.rank(last).map(|rank| Reverse((rank, number))))
            };
            let fences = runs.iter().enumerate().filter_map(|(number, run)| fence(run, number));
            let (mut fences, mut bound) = (fences.collect::<Result<BinaryHeap<_>>>()?, (0, 0));
            for _ in runs.len()..self.tile_len / block_len {
                let Some(Reverse(lowest @ (_, number))) = fences.pop() else { break };
                (bound, runs[number].start) = (lowest, next_block(&runs[number]).end);
                fences.extend(fence(&runs[number], number).transpose()?);
            }
            // Equal keys go to the earlier run first; but to be made distinct, they must meet in one tile.
            let last_tied = if self.sorting.keep == Keep::Distinct { runs.len() } else { bound.1 };
            for (number, run) in runs.iter_mut().enumerate() {
                run.start = self.partition_point(next_block(run), |rank| (rank, number) < (bound.0, last_tied))?;
            }
        }
        Ok(starts.into_iter().zip(runs).map(|(start, run)| start..run.start).collect())
    }

    fn partition_point(&self, mut span: Range<usize>, is_below: impl Fn(u64) -> bool) -> Result<usize> {
        while !span.is_empty() {
            let middle = span.start + span.len() / 2;
            span = if is_below(self.rank(middle)?) { middle + 1..span.end } else { span.start..middle };
        }
        Ok(span.start)
    }

    /// The key at a position, as a number that orders as the sort does.
    fn rank(&self, position: usize) -> Result<u64> {
        let bytes = &mut [0; 8][..self.keys.dtype.size()];
        self.keys.read(Region::run(position, 1), bytes)?;
        Ok(rank_of(self.keys.dtype, bytes, self.sorting.descending))
    }
}

/// A number that ascends as a sort in this `order` proceeds. Equal numbers are ties, as those of −0 and +0 are.
pub fn sort_key<T: Ordered>(value: T, order: Order) -> u64 {
    rank_of(T::DTYPE, T::as_bytes(&[value]), order == Order::Descending)
}

fn rank_of(dtype: DType, value: &[u8], descending: bool) -> u64 {
    const SIGN: u64 = 1 << 63;
    // In the top bytes, where every type has its sign at the same place.
    let mut bytes = [0; 8];
    bytes[8 - value.len()..].copy_from_slice(value);
    let bits = u64::from_le_bytes(bytes);
    let infinity = if dtype == DType::F32 { u64::from(f32::INFINITY.to_bits()) << 32 } else { f64::INFINITY.to_bits() };
    let ascending = match dtype {
        DType::F32 | DType::F64 if bits & !SIGN > infinity => return u64::MAX,
        DType::F32 | DType::F64 if bits > SIGN => !bits,
        DType::F32 | DType::F64 => bits | SIGN,
        DType::I32 | DType::I64 => bits ^ SIGN,
        _ => bits,
    };
    if descending { !ascending } else { ascending }
}
