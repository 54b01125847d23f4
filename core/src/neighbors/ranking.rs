//! The neighbours found so far, before their keys become distances.

use super::keys::{self, key_dtype};
use super::options::Options;
use super::points::Points;
use crate::backend::job::Fold;
use crate::backend::{even_run, in_shrinking_runs};
use crate::base::{DType, Result};
use crate::graph::Term;
use crate::runtime::{Device, Tensor};

/// A row for each query, nearest first.
pub(crate) struct Ranking {
    /// The sort keys, of [`key_dtype`]. A smaller key is nearer.
    pub keys: Tensor,
    /// The rows of the data.
    pub rows: Tensor,
}

impl Ranking {
    pub(super) fn uninit(device: &Device, queries: usize, k: usize) -> Result<Self> {
        let output = |dtype| Tensor::uninit(device, dtype, &[queries, k]);
        Ok(Self { keys: output(key_dtype(device))?, rows: output(DType::I64)? })
    }

    /// The ranking in which each query has its one of `rows`.
    pub(super) fn of(data: &Points, queries: &Points, rows: Tensor) -> Result<Self> {
        Ok(Self { keys: keys::to_rows(queries, data, &rows)?.materialize()?, rows: rows.cast(DType::I64)? })
    }

    /// Joins what `rank` gives for each tile of [`in_tiles`].
    pub(super) fn in_tiles(
        queries: &Points,
        k: usize,
        bytes_per_query: usize,
        mut rank: impl FnMut(usize, &Points) -> Result<Self>,
    ) -> Result<Self> {
        let mut whole = Self::uninit(queries.device(), queries.count(), k)?;
        in_tiles(queries, bytes_per_query, |start, tile| {
            let part = rank(start, tile)?;
            if tile.count() == queries.count() {
                whole = part;
                return Ok(());
            }
            whole.keys.narrow(0, start, tile.count()).write(part.keys.term())?;
            whole.rows.narrow(0, start, tile.count()).write(part.rows.term())
        })?;
        Ok(whole)
    }

    /// Writes `part` over the queries at these `indices`.
    pub(super) fn replace(&self, indices: &Tensor, part: &Self) -> Result<()> {
        self.keys.scatter_along(&indices.insert_axis(1), 0, &part.keys)?;
        self.rows.scatter_along(&indices.insert_axis(1), 0, &part.rows)
    }

    /// At most `k` nearest, from this ranking and from `later`, which ranks the data from row `first` on.
    pub fn merged(&self, later: &Self, first: usize, k: usize) -> Result<Self> {
        let keys = Tensor::concat(&[self.keys.clone(), later.keys.clone()], 1)?;
        let rows = Tensor::concat(&[self.rows.clone(), later.rows.map(|row| row + Term::count(first)).eval()?], 1)?;
        let (keys, positions) = keys.top_k(k.min(keys.shape()[1]), 1, false)?;
        Ok(Self { keys, rows: rows.take_along(&positions, 1)? })
    }

    /// If `options` exclude each query's own row, drops it, or the farthest neighbour where it is not ranked. The first
    /// query here is number `start` of the search.
    pub fn without_excluded(self, options: Options, start: usize) -> Result<Self> {
        let Some(first) = options.first_own_row else { return Ok(self) };
        let (device, count, k) = (self.keys.device(), self.keys.shape()[0], self.keys.shape()[1] - 1);
        let own = Tensor::positions(device, count, first + start)?.insert_axis(1);
        let is_own = self.rows.narrow(1, 0, k).map(|row| row.equal(own.term()).cast(DType::I64));
        let sources = is_own.scan(Fold::Sum, 1)?;
        sources.modify(|passed| passed + Term::position() % Term::count(k))?;
        Ok(Self { keys: self.keys.take_along(&sources, 1)?, rows: self.rows.take_along(&sources, 1)? })
    }
}

/// Calls `work` with tiles of `points` that suit the budget, and with smaller ones if memory runs out. Each comes with
/// the index of its first point.
pub(super) fn in_tiles(
    points: &Points,
    bytes_per_point: usize,
    mut work: impl FnMut(usize, &Points) -> Result<()>,
) -> Result<()> {
    const MAX_TILE_BYTES: usize = 2 << 30;
    let tile_bytes = (points.device().settled_memory()?.room() / 2).min(MAX_TILE_BYTES);
    // Equal tiles, so that none is too short to be efficient.
    let even = even_run(points.count(), tile_bytes / bytes_per_point);
    in_shrinking_runs(points.count(), even, |start, len| work(start, &points.narrow(start, len)?))
}
