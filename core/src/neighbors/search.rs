//! Ranks by the cheapest method that proves its answer: each leaves the queries that it cannot settle to the next.
//!
//! 1. A filter that is prepared once: the backend's own at low precision, or else a product in the data's precision.
//! 2. The backend's filter again with many more candidates, for small tight clusters and duplicates.
//! 3. For one block of the data at a time, a product in the widest float, which in `f64` also resolves large tight
//!    clusters; first with few candidates and then with many.
//! 4. Brute force, to which queries that no bound can settle, such as NaN, go straight from the first step.

use super::filter::{Filter, true_indices};
use super::options::Metric;
use super::points::{self, Points};
use super::product::MatmulFilter;
use super::ranking::{Ranking, in_tiles};
use super::sketch::SketchFilter;
use crate::backend::in_span;
use crate::base::Result;
use crate::runtime::Tensor;

/// With fewer queries, preparing the data costs more than brute force.
pub(super) const MIN_QUERIES: usize = 4;
/// How many times more candidates a second attempt has.
const ESCALATION: usize = 24;

/// Data that is ready for any number of searches. Squares of its coordinates must not leave the range of `f64`.
pub(crate) struct Searcher {
    data: Points,
    filter: Option<Box<dyn Filter>>,
    /// Whether the filter is so cheap that a second attempt with it beats a better one.
    is_worth_repeating: bool,
}

impl Searcher {
    /// Prepares the best filter that fits, for `data` with two axes.
    pub fn new(data: &Tensor, metric: Metric) -> Result<Self> {
        let plain = Self::unprepared(data, metric)?;
        if !is_worth_filtering(&plain.data, candidates_for(1)) {
            return Ok(plain);
        }
        match if_memory_allows(SketchFilter::new(&plain.data))? {
            Some(Some(sketched)) => {
                return Ok(Self { filter: Some(Box::new(sketched)), is_worth_repeating: true, ..plain });
            }
            Some(None) => {}
            // A copy in full precision would fit even less.
            None => return Ok(plain),
        }
        let product = if_memory_allows(MatmulFilter::new(&plain.data, data.dtype()))?.flatten();
        Ok(Self { filter: product.map(|product| Box::new(product) as _), ..plain })
    }

    /// A searcher with no prepared filter.
    pub fn unprepared(data: &Tensor, metric: Metric) -> Result<Self> {
        Ok(Self { data: Points::new(data, metric)?, filter: None, is_worth_repeating: false })
    }

    /// The `k` nearest rows for each query. `queries` has as many columns as the data, and the data at least `k` rows.
    pub fn rank(&self, queries: &Tensor, k: usize) -> Result<Ranking> {
        if queries.shape()[0] == 0 || k == 0 {
            return Ranking::uninit(queries.device(), queries.shape()[0], k);
        }
        let queries = Points::new(queries, self.data.metric)?;
        let search = FilteredSearch { data: &self.data, filter: self.filter.as_deref(), k };
        let by_products = |queries: &Points| in_blocks(&self.data, queries, k, true);
        let Some((ranking, unproved)) = search.rank_candidates(&queries, candidates_for(k))? else {
            return by_products(&queries);
        };
        redo(&ranking, &queries, &unproved, &|rest| {
            let (ranking, are_degenerate) =
                (Ranking::uninit(unproved.device(), rest.count(), k)?, rest.are_degenerate()?);
            redo(&ranking, rest, &true_indices(&are_degenerate.lazy())?, &|it| in_blocks(&self.data, it, k, false))?;
            redo(&ranking, rest, &true_indices(&are_degenerate.map(|it| !it))?, &|others| {
                search.filtered(others, candidates_for(k) * ESCALATION, self.is_worth_repeating.into(), &by_products)
            })?;
            Ok(ranking)
        })?;
        Ok(ranking)
    }
}

type Fallback<'a> = &'a dyn Fn(&Points) -> Result<Ranking>;

/// Ranks the queries at these `indices` by another method.
fn redo(ranking: &Ranking, queries: &Points, indices: &Tensor, method: Fallback) -> Result<()> {
    if indices.size() == 0 { Ok(()) } else { ranking.replace(indices, &method(&queries.take(indices)?)?) }
}

/// How many candidates a first attempt picks, for `k` neighbours.
fn candidates_for(k: usize) -> usize {
    k + k / 4 + 16
}

/// Whether a filter with this many candidates would save much.
fn is_worth_filtering(data: &Points, candidates: usize) -> bool {
    data.count() / 4 >= candidates && data.coordinates.shape()[1] > 0
}

/// Turns a lack of room into `None`: a filter only saves time, so a search can do without one. On wgpu, a temporary
/// that is too large for a buffer is `SizeLimit`.
fn if_memory_allows<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.is_too_large() => Ok(None),
        outcome => outcome.map(Some),
    }
}

struct FilteredSearch<'a> {
    data: &'a Points,
    filter: Option<&'a dyn Filter>,
    k: usize,
}

impl FilteredSearch<'_> {
    /// A ranking and the queries for which it is not proved, if a filter with `count` candidates is of use.
    fn rank_candidates(&self, queries: &Points, count: usize) -> Result<Option<(Ranking, Tensor)>> {
        let Some(filter) = self.filter.filter(|_| is_worth_filtering(self.data, count)) else { return Ok(None) };
        if_memory_allows(in_span("filter and exact re-rank", || {
            filter.rank_candidates(self.data, queries, self.k, count)
        }))
    }

    /// Tries the filter up to `attempts` times, with ever more candidates, and leaves unproved queries to `fallback`.
    fn filtered(&self, queries: &Points, count: usize, attempts: usize, fallback: Fallback) -> Result<Ranking> {
        let settled = if attempts > 0 { self.rank_candidates(queries, count)? } else { None };
        let Some((ranking, unproved)) = settled else { return fallback(queries) };
        redo(&ranking, queries, &unproved, &|rest| self.filtered(rest, count * ESCALATION, attempts - 1, fallback))?;
        Ok(ranking)
    }
}

/// Ranks one block of the data at a time: by a product in the widest float if `filters` is set, or by brute force.
fn in_blocks(data: &Points, queries: &Points, k: usize, filters: bool) -> Result<Ranking> {
    // Rows without coordinates take no memory, so there may be more blocks of them than could ever be visited.
    if data.coordinates.size() == 0 {
        return brute_force(data, queries, k);
    }
    let mut best = Ranking::uninit(data.coordinates.device(), queries.count(), 0)?;
    // A block's copy in `f64` leaves as much again for the work on it.
    let bytes_per_row = 2 * 8 * (data.coordinates.shape()[1] + 8);
    in_tiles(data, bytes_per_row, |first, block| {
        let own_k = k.min(block.count());
        let is_filtered = filters && queries.count() >= MIN_QUERIES && is_worth_filtering(block, candidates_for(own_k));
        let product =
            if is_filtered { if_memory_allows(MatmulFilter::new(block, block.float_dtype()))?.flatten() } else { None };
        let search = FilteredSearch { data: block, filter: product.as_ref().map(|product| product as _), k: own_k };
        let ranking = search.filtered(queries, candidates_for(own_k), 2, &|rest| brute_force(block, rest, own_k))?;
        best = if first == 0 { ranking } else { best.merged(&ranking, first, k)? };
        Ok(())
    })?;
    Ok(best)
}

fn brute_force(data: &Points, queries: &Points, k: usize) -> Result<Ranking> {
    let ranking = Ranking::uninit(data.coordinates.device(), queries.count(), k)?;
    in_tiles(queries, data.count().saturating_mul(points::BYTES_PER_PAIR), |start, queries| {
        let (keys, rows) = in_span("brute force", || queries.keys(data)?.top_k(k, 1, false))?;
        ranking.fill(start, &Ranking { keys, rows })
    })?;
    Ok(ranking)
}
