//! Ranks only some candidates for each query, and proves that they hold its neighbours.
//!
//! A filter bounds the exact key of every row that is no candidate. If that bound lies above the `k`th exact key among
//! the candidates, no such row can be a neighbour, or tie with one.

use super::keys;
use super::points::Points;
use super::ranking::Ranking;
use crate::backend::in_span;
use crate::backend::job::Fold;
use crate::base::{DType, Result};
use crate::graph::{Lazy, Term};
use crate::runtime::Tensor;

/// Data, prepared for picking candidates.
pub(super) trait Filter: Send + Sync {
    /// The memory that an attempt needs for each query, or `None` if it would save too little work.
    fn bytes_per_query(&self, attempt: &Attempt) -> Option<usize>;

    fn candidates(&self, queries: &Points, attempt: &Attempt) -> Result<Candidates>;
}

/// One try at some queries. Each takes those that the one before could not settle, and picks more candidates.
pub(super) struct Attempt {
    pub k: usize,
    /// How many came before.
    pub number: u32,
    /// `[queries, 1]`: the `k`th key that the one before has found.
    pub farthest: Option<Tensor>,
}

pub(super) struct Candidates {
    /// `[queries, count]`, with at least `k` distinct rows each. A row past the data's last stands for none.
    pub rows: Tensor,
    /// `[queries, 1]`: the bound for all other rows. For distances it bounds their squares.
    pub bound: Term,
    /// Whether each query's list ends in a run of none, which may be most of it.
    pub are_ragged: bool,
}

/// How many candidates a product of low precision picks at first, for `k` neighbours.
pub(super) fn candidates_for(k: usize) -> usize {
    k + k / 4 + 16
}

impl dyn Filter + '_ {
    /// The nearest candidates for each query, and the indices of the queries where they are not proved the nearest
    /// rows. `None` if the attempt is not worth making.
    pub fn rank(&self, data: &Points, queries: &Points, attempt: &Attempt) -> Result<Option<(Ranking, Tensor)>> {
        let Some(bytes_per_query) = self.bytes_per_query(attempt) else { return Ok(None) };
        in_span("filter and exact re-rank", || self.rank_in_tiles(data, queries, attempt, bytes_per_query)).map(Some)
    }

    fn rank_in_tiles(
        &self,
        data: &Points,
        queries: &Points,
        attempt: &Attempt,
        bytes: usize,
    ) -> Result<(Ranking, Tensor)> {
        let (unproved, k) = (Tensor::uninit(data.device(), DType::Bool, &[queries.count(), 1])?, attempt.k);
        let ranking = Ranking::in_tiles(queries, k, bytes, |start, queries| {
            let own = |all: &Tensor| all.narrow(0, start, queries.count());
            let attempt = Attempt { farthest: attempt.farthest.as_ref().map(own), ..*attempt };
            let Candidates { rows, bound, are_ragged } = self.candidates(queries, &attempt)?;
            let ranking = if are_ragged { rank_ragged } else { rank_among }(data, queries, &rows, k)?;
            own(&unproved).write(!data.is_below(&ranking.keys.narrow(1, k - 1, 1).term(), &bound))?;
            Ok(ranking)
        })?;
        Ok((ranking, true_indices(&unproved.at(1, 0).lazy())?))
    }
}

/// The nearest `k` of each query's `candidates`.
fn rank_among(data: &Points, queries: &Points, candidates: &Tensor, k: usize) -> Result<Ranking> {
    let count = candidates.shape()[1];
    Ranking::in_tiles(queries, k, count.saturating_mul(keys::bytes_per_candidate(data)), |start, queries| {
        let rows = candidates.narrow(0, start, queries.count());
        if count == 1 {
            return Ranking::of(data, queries, rows);
        }
        // In the order of the data, so that the stable selection below breaks ties by index.
        let rows = rows.sort(1, false)?;
        let (keys, positions) = keys::to_rows(queries, data, &rows)?.materialize()?.top_k(k, 1, false)?;
        Ok(Ranking { keys, rows: rows.take_along(&positions, 1)?.cast(DType::I64)? })
    })
}

/// [`rank_among`] for lists of any lengths, in groups of about one length. Waits for the device.
///
/// The queries of one cluster have the same list, and so become neighbours that find its rows in the cache.
fn rank_ragged(data: &Points, queries: &Points, lists: &Tensor, k: usize) -> Result<Ranking> {
    /// So many coordinates take about as long as another group's launches.
    const LITTLE_WORK: usize = 1 << 26;
    let exists = lists.map(|row| row.cast(DType::I64).less(Term::count(data.count())).cast(DType::I64));
    let (lengths, order) = exists.fold(Fold::Sum, &[1])?.sort_with_indices(0, false)?;
    let clamped = |length: i64| usize::try_from(length).unwrap_or(0).clamp(k, lists.shape()[1]);
    let mut lengths: Vec<_> = lengths.to_vec()?.into_iter().map(clamped).collect();
    let ranking = Ranking::uninit(data.device(), queries.count(), k)?;
    while let Some((&longest, others)) = lengths.split_last() {
        let is_little = lengths.len().saturating_mul(longest * data.features()) <= LITTLE_WORK;
        let start = others.partition_point(|&length| !is_little && 4 * length < 3 * longest);
        let group = order.narrow(0, start, lengths.len() - start);
        let candidates = lists.narrow(1, 0, longest).take(&group, 0)?;
        ranking.replace(&group, &rank_among(data, &queries.take(&group)?, &candidates, k)?)?;
        lengths.truncate(start);
    }
    Ok(ranking)
}

/// For each row of `scores`, which are not NaN: the positions of the `count` lowest, and a floor under all others.
pub(super) fn lowest(scores: &Lazy, count: usize) -> Result<(Tensor, Term)> {
    if count > 1 {
        let (values, positions) = scores.materialize()?.top_k(count, 1, false)?;
        return Ok((positions, values.narrow(1, count - 1, 1).term()));
    }
    let position = scores.fold_keeping_axes(Fold::ArgMin, &[1])?;
    let is_other = Term::index_along(1, &scores.shape).not_equal(position.term());
    let floor = scores.map(|score| is_other.select(score, f64::INFINITY)).fold_keeping_axes(Fold::Min, &[1])?;
    Ok((position, floor.term()))
}

/// The positions at which `flags`, with one axis, are true. Waits for the device.
pub(super) fn true_indices(flags: &Lazy) -> Result<Tensor> {
    let indices = Tensor::uninit(&flags.device, DType::I64, &[flags.count_true()?])?;
    if indices.size() > 0 {
        flags.compress(&Tensor::positions(&flags.device, flags.shape[0], 0)?, &indices)?;
    }
    Ok(indices)
}
