//! A merge sort of one lane, in which the device does all the sorting.
//!
//! The first pass sorts tiles into runs. Each later one merges groups of runs: the host [cuts](super::cuts) a group
//! into tiles that follow one another in the result, and the device sorts each. The sort is stable, and a tile holds
//! its parts in the order of their runs, so equal keys keep their order.

use std::ops::Range;

use super::cuts::Cutter;
use crate::base::{DType, Result};
use crate::graph::Term;
use crate::runtime::Tensor;
use crate::tiled::engine::{Fetch, Host, Lanes, Parcel, Region, Run, bytes, footprint};

/// The most runs that are merged at once.
const MAX_FAN_IN: usize = 512;
/// A tile has at least this many elements for each run that is merged.
const ELEMENTS_PER_RUN: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Keep {
    First(usize),
    /// The first of each value.
    Distinct,
}

/// Its results are columns: the values, and then their indices if wanted.
#[derive(Clone, Copy)]
pub(super) struct Sorting {
    pub dtype: DType,
    pub descending: bool,
    pub keep: Keep,
    pub with_indices: bool,
}

/// Sorted runs, end to end in scratch.
struct Runs {
    columns: Vec<Host<'static>>,
    spans: Vec<Range<usize>>,
}

impl Runs {
    /// Adds sorted columns to the run of this number, which is the last one or a new one.
    fn append(&mut self, run: usize, columns: &[Tensor]) -> Result<Vec<Parcel<'static>>> {
        let end = self.spans.last().map_or(0, |span| span.end);
        self.spans.resize(run + 1, end..end);
        self.spans[run].end += columns[0].size();
        self.columns.iter().zip(columns).map(|(to, column)| to.parcel_rows(end, column)).collect()
    }
}

impl Sorting {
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
            _ if self.with_indices => <[_; 2]>::from(keys.sort_with_indices(axis, self.descending)?).into(),
            _ => vec![keys.sort(axis, self.descending)?],
        })
    }

    /// Sorts one lane of `x` into the same lane of `outputs`, which take the last columns.
    pub fn sort_lane(&self, run: &Run, x: &Lanes, lane: usize, outputs: &[Lanes]) -> Result<()> {
        let runs = self.sort_into_runs(run, x, lane, self.fan_in(run))?;
        let mut done = 0;
        self.merge(run, &runs, |_, columns| {
            let positions = done..done + columns[0].size();
            done = positions.end;
            let wanted = outputs.iter().rev().zip(columns.iter().rev());
            wanted.map(|(out, column)| out.host.parcel(out.region(&(lane..lane + 1), &positions), column)).collect()
        })
    }

    /// The distinct values of a single lane.
    pub fn distinct(&self, run: &Run, x: &Lanes) -> Result<Host<'static>> {
        let runs = self.sort_into_runs(run, x, 0, 1)?;
        Ok(runs.columns[0].window(0, &[runs.spans.first().map_or(0, Range::len)]))
    }

    fn tile_len(&self, run: &Run) -> usize {
        run.tile_len(0.0, self.cost(1))
    }

    fn fan_in(&self, run: &Run) -> usize {
        (self.tile_len(run) / ELEMENTS_PER_RUN).clamp(2, MAX_FAN_IN)
    }

    fn longest_run(&self) -> usize {
        if let Keep::First(k) = self.keep { k } else { usize::MAX }
    }

    /// Room for `count` runs made from `len` elements.
    fn empty_runs(&self, run: &Run, count: usize, len: usize) -> Result<Runs> {
        let len = len.min(count.saturating_mul(self.longest_run()));
        let dtypes = std::iter::once(self.dtype).chain(self.with_indices.then_some(DType::I64));
        Ok(Runs { columns: dtypes.map(|dtype| run.scratch(dtype, &[len])).collect::<Result<_>>()?, spans: Vec::new() })
    }

    /// Sorts and merges until there are no more than `most` runs.
    fn sort_into_runs(&self, run: &Run, x: &Lanes, lane: usize, most: usize) -> Result<Runs> {
        let tile_len = self.tile_len(run);
        let count = x.len.div_ceil(tile_len);
        let mut runs = self.empty_runs(run, count, x.len)?;
        let fetch = |tile: usize| {
            let positions = tile * tile_len..x.len.min((tile + 1) * tile_len);
            vec![x.host.fetch(x.region(&(lane..lane + 1), &positions), &[positions.len()])]
        };
        run.pass_fixed("sort", count, fetch, |tile, keys| {
            let columns = self.resident(&keys[0])?;
            columns[1..].iter().try_for_each(|indices| indices.modify(|index| index + Term::count(tile * tile_len)))?;
            runs.append(tile, &columns)
        })?;
        while runs.spans.len() > most {
            let (groups, len) = (runs.spans.len().div_ceil(self.fan_in(run)), runs.spans.iter().map(Range::len).sum());
            let mut longer = self.empty_runs(run, groups, len)?;
            self.merge(run, &runs, |group, columns| longer.append(group, columns))?;
            runs = longer;
        }
        Ok(runs)
    }

    /// Merges each group of runs, and hands its columns to `send` in order, a tile at a time, with its number.
    fn merge<'a>(
        &self,
        run: &Run,
        runs: &Runs,
        mut send: impl FnMut(usize, &[Tensor]) -> Result<Vec<Parcel<'a>>>,
    ) -> Result<()> {
        let cutter = Cutter { keys: &runs.columns[0], sorting: self, tile_len: self.tile_len(run) };
        let mut tiles = Vec::new();
        for (group, spans) in runs.spans.chunks(self.fan_in(run)).enumerate() {
            let (mut rest, mut wanted) = (spans.to_vec(), self.longest_run());
            while wanted > 0 && rest.iter().any(|span| !span.is_empty()) {
                let parts = cutter.take_smallest(&mut rest)?;
                let len: usize = parts.iter().map(Range::len).sum();
                let regions: Vec<_> = parts.iter().map(|part| Region::run(part.start, part.len())).collect();
                tiles.push(Tile { group, regions, len, kept: len.min(wanted) });
                wanted -= len.min(wanted);
            }
        }
        let fetch = |tile: usize| runs.columns.iter().map(|column| tiles[tile].fetch(column)).collect();
        run.pass_fixed("merge", tiles.len(), fetch, |tile, unsorted| {
            let Tile { group, kept, .. } = tiles[tile];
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
struct Tile {
    group: usize,
    regions: Vec<Region>,
    len: usize,
    /// How many of its elements are within the first `k` of the group.
    kept: usize,
}

impl Tile {
    fn fetch<'a>(&self, column: &Host<'a>) -> Fetch<'a> {
        Fetch { from: column.clone(), regions: self.regions.clone(), shape: [self.len][..].into() }
    }
}
