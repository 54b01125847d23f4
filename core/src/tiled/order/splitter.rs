//! Splits about a tile of the smallest elements off several sorted runs, by reading only a few keys.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::key::key_of;
use crate::base::{Result, Scalar};
use crate::tiled::engine::{HostArray, StridedRange};

pub(super) struct RunSplitter<'a> {
    pub keys: &'a HostArray<'a>,
    pub descending: bool,
    /// Whether equal keys of different runs must come in one tile, as they must for duplicates to be dropped.
    pub keeps_ties_together: bool,
    /// The most elements to split off, which is at least four times the number of runs.
    pub tile_len: usize,
}

impl RunSplitter<'_> {
    /// Splits off the start of each run, such that all these starts sort before all that is left.
    ///
    /// Runs are seen as blocks, and the blocks with the lowest last keys (fences) are taken until the tile is three
    /// quarters full. The last fence taken is the bound. Any other key below it lies within the next block of its run.
    pub fn take_smallest(&self, runs: &mut [Range<usize>]) -> Result<Vec<Range<usize>>> {
        let starts: Vec<_> = runs.iter().map(|run| run.start).collect();
        if runs.iter().map(Range::len).sum::<usize>() <= self.tile_len {
            runs.iter_mut().for_each(|run| run.start = run.end);
        } else {
            let block_len = (self.tile_len / (4 * runs.len())).max(1);
            let next_block = |run: &Range<usize>| run.start..run.end.min(run.start + block_len);
            let fence = |run: &Range<usize>, number: usize| {
                next_block(run).last().map(|last| self.key_at(last).map(|key| Reverse((key, number))))
            };
            let fences = runs.iter().enumerate().filter_map(|(number, run)| fence(run, number));
            let (mut fences, mut bound) = (fences.collect::<Result<BinaryHeap<_>>>()?, (0, 0));
            for _ in runs.len()..self.tile_len / block_len {
                let Some(Reverse(lowest @ (_, number))) = fences.pop() else { break };
                (bound, runs[number].start) = (lowest, next_block(&runs[number]).end);
                fences.extend(fence(&runs[number], number).transpose()?);
            }
            // Equal keys are taken from earlier runs first, which keeps the sort stable.
            let last_tied = if self.keeps_ties_together { runs.len() } else { bound.1 };
            for (number, run) in runs.iter_mut().enumerate() {
                run.start = self.partition_point(next_block(run), |key| (key, number) < (bound.0, last_tied))?;
            }
        }
        Ok(starts.into_iter().zip(runs).map(|(start, run)| start..run.start).collect())
    }

    fn partition_point(&self, mut span: Range<usize>, is_below: impl Fn(u64) -> bool) -> Result<usize> {
        while !span.is_empty() {
            let middle = span.start + span.len() / 2;
            span = if is_below(self.key_at(middle)?) { middle + 1..span.end } else { span.start..middle };
        }
        Ok(span.start)
    }

    /// The key at a position, as a number that orders as the sort does.
    fn key_at(&self, position: usize) -> Result<u64> {
        let bytes = &mut [0; 8][..self.keys.dtype.size()];
        self.keys.read(StridedRange::contiguous(position, 1), bytes)?;
        Ok(key_of(Scalar::from_bytes(self.keys.dtype, bytes), self.descending))
    }
}
