//! A merge sort of one lane, in which the device does all the sorting.
//!
//! The first pass sorts tiles into runs. Each later pass merges groups of runs: the host [splits](super::splitter) a
//! group into tiles that follow one another in the result, and the device sorts each tile. That sort is stable, and a
//! tile holds its parts in the order of their runs, so equal keys keep their order.

use std::ops::Range;

use super::splitter::RunSplitter;
use crate::base::{DType, Result};
use crate::graph::Term;
use crate::runtime::Tensor;
use crate::tiled::engine::{Attempt, Fetch, HostArray, Lanes, StridedRange, Writeback, bytes, footprint};

/// The most runs that are merged at once.
const MAX_FAN_IN: usize = 512;
/// A tile has at least this many elements for each run that is merged.
const ELEMENTS_PER_RUN: usize = 16;

/// Which elements of the sorted lane make the result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Keep {
    First(usize),
    /// The first of each value.
    Distinct,
}

/// A sort, a selection or a search for distinct values. Its results are columns: the values, then their indices if
/// wanted.
#[derive(Clone, Copy)]
pub(super) struct SortSpec {
    pub dtype: DType,
    pub descending: bool,
    pub keep: Keep,
    pub with_indices: bool,
}

/// Sorted runs, end to end in scratch.
struct SortedRuns {
    columns: Vec<HostArray<'static>>,
    spans: Vec<Range<usize>>,
}

impl SortedRuns {
    /// Adds sorted columns to the run of this number, which is the last one or a new one.
    fn append(&mut self, number: usize, columns: &[Tensor]) -> Result<Vec<Writeback<'static>>> {
        let end = self.spans.last().map_or(0, |span| span.end);
        self.spans.resize(number + 1, end..end);
        self.spans[number].end += columns[0].size();
        self.columns.iter().zip(columns).map(|(to, column)| to.writeback_rows(end, column)).collect()
    }
}

impl SortSpec {
    /// The memory of a pass, for each lane of `len`.
    pub fn cost(&self, len: usize) -> f64 {
        let (keys, indices) = (bytes(self.dtype, &[len]), bytes(DType::I64, &[len]));
        let columns = if self.with_indices { keys + indices } else { keys };
        footprint(columns, 3.0 * (keys + indices), columns)
    }

    pub fn least_room(&self) -> f64 {
        self.cost(2 * ELEMENTS_PER_RUN)
    }

    /// Sorts along the last axis.
    pub fn resident(&self, keys: &Tensor) -> Result<Vec<Tensor>> {
        let axis = keys.rank() - 1;
        Ok(match self.keep {
            Keep::Distinct => vec![keys.unique_values()?],
            Keep::First(k) if k < keys.shape()[axis] => <[_; 2]>::from(keys.top_k(k, axis, self.descending)?).into(),
            Keep::First(_) if self.with_indices => {
                <[_; 2]>::from(keys.sort_with_indices(axis, self.descending)?).into()
            }
            Keep::First(_) => vec![keys.sort(axis, self.descending)?],
        })
    }

    /// Sorts one lane of `x` into the same lane of `outputs`, which take the last columns.
    pub fn sort_lane(&self, attempt: &Attempt, x: &Lanes, lane: usize, outputs: &[Lanes]) -> Result<()> {
        let runs = self.sort_into_runs(attempt, x, lane, self.fan_in(attempt))?;
        let mut done = 0;
        self.merge(attempt, &runs, |_, columns| {
            let positions = done..done + columns[0].size();
            done = positions.end;
            let wanted = outputs.iter().rev().zip(columns.iter().rev());
            wanted
                .map(|(out, column)| out.array.writeback(out.range_of(&(lane..lane + 1), &positions), column))
                .collect()
        })
    }

    /// The distinct values of a single lane.
    pub fn distinct(&self, attempt: &Attempt, x: &Lanes) -> Result<HostArray<'static>> {
        let runs = self.sort_into_runs(attempt, x, 0, 1)?;
        Ok(runs.columns[0].window(0, &[runs.spans.first().map_or(0, Range::len)]))
    }

    fn tile_len(&self, attempt: &Attempt) -> usize {
        attempt.tile_len(0.0, self.cost(1))
    }

    fn fan_in(&self, attempt: &Attempt) -> usize {
        (self.tile_len(attempt) / ELEMENTS_PER_RUN).clamp(2, MAX_FAN_IN)
    }

    fn longest_run(&self) -> usize {
        if let Keep::First(k) = self.keep { k } else { usize::MAX }
    }

    /// Room for `count` runs made from `len` elements.
    fn empty_runs(&self, attempt: &Attempt, count: usize, len: usize) -> Result<SortedRuns> {
        let len = len.min(count.saturating_mul(self.longest_run()));
        let dtypes = std::iter::once(self.dtype).chain(self.with_indices.then_some(DType::I64));
        Ok(SortedRuns {
            columns: dtypes.map(|dtype| attempt.scratch(dtype, &[len])).collect::<Result<_>>()?,
            spans: Vec::new(),
        })
    }

    /// Sorts and merges until there are no more than `most` runs.
    fn sort_into_runs(&self, attempt: &Attempt, x: &Lanes, lane: usize, most: usize) -> Result<SortedRuns> {
        let tile_len = self.tile_len(attempt);
        let count = x.len.div_ceil(tile_len);
        let mut runs = self.empty_runs(attempt, count, x.len)?;
        let fetch = |tile: usize| {
            let positions = tile * tile_len..x.len.min((tile + 1) * tile_len);
            vec![x.array.fetch(x.range_of(&(lane..lane + 1), &positions), &[positions.len()])]
        };
        attempt.pass_fixed("sort", count, fetch, |tile, keys| {
            let columns = self.resident(&keys[0])?;
            columns[1..].iter().try_for_each(|indices| indices.modify(|index| index + Term::count(tile * tile_len)))?;
            runs.append(tile, &columns)
        })?;
        while runs.spans.len() > most {
            let (groups, len) =
                (runs.spans.len().div_ceil(self.fan_in(attempt)), runs.spans.iter().map(Range::len).sum());
            let mut longer = self.empty_runs(attempt, groups, len)?;
            self.merge(attempt, &runs, |group, columns| longer.append(group, columns))?;
            runs = longer;
        }
        Ok(runs)
    }

    /// Merges each group of runs. `send` gets the group's number and its columns, in order and a tile at a time.
    fn merge<'a>(
        &self,
        attempt: &Attempt,
        runs: &SortedRuns,
        mut send: impl FnMut(usize, &[Tensor]) -> Result<Vec<Writeback<'a>>>,
    ) -> Result<()> {
        let splitter = RunSplitter {
            keys: &runs.columns[0],
            descending: self.descending,
            keeps_ties_together: self.keep == Keep::Distinct,
            tile_len: self.tile_len(attempt),
        };
        let mut tiles = Vec::new();
        for (group, spans) in runs.spans.chunks(self.fan_in(attempt)).enumerate() {
            let (mut rest, mut wanted) = (spans.to_vec(), self.longest_run());
            while wanted > 0 && rest.iter().any(|span| !span.is_empty()) {
                let parts = splitter.take_smallest(&mut rest)?;
                let len: usize = parts.iter().map(Range::len).sum();
                let ranges: Vec<_> =
                    parts.iter().map(|part| StridedRange::contiguous(part.start, part.len())).collect();
                tiles.push(MergeTile { group, ranges, len, kept: len.min(wanted) });
                wanted -= len.min(wanted);
            }
        }
        let fetch = |tile: usize| runs.columns.iter().map(|column| tiles[tile].fetch(column)).collect();
        attempt.pass_fixed("merge", tiles.len(), fetch, |tile, unsorted| {
            let MergeTile { group, kept, .. } = tiles[tile];
            let keep = if self.keep == Keep::Distinct { Keep::Distinct } else { Keep::First(kept) };
            let mut columns = Self { keep, ..*self }.resident(&unsorted[0])?;
            if self.with_indices {
                columns[1] = unsorted[1].take_along(&columns[1], 0)?;
            }
            send(group, &columns)
        })
    }
}

/// A part of each run in a group.
struct MergeTile {
    group: usize,
    ranges: Vec<StridedRange>,
    len: usize,
    /// How many of the tile's elements are within the first `k` of the group.
    kept: usize,
}

impl MergeTile {
    fn fetch<'a>(&self, column: &HostArray<'a>) -> Fetch<'a> {
        Fetch { from: column.clone(), ranges: self.ranges.clone(), shape: [self.len][..].into() }
    }
}
