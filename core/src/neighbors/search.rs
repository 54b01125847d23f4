//! Ranks by the cheapest method that proves its answer: each leaves the queries that it cannot settle to the next.
//!
//! 1. A filter that is prepared once: the backend's own at low precision, or else a product in the data's precision.
//! 2. The backend's filter again with many more candidates, for small tight clusters and duplicates.
//! 3. For one block of the data at a time, a product in the widest float, which in `f64` also resolves large tight
//!    clusters; first with few candidates and then with many.
//! 4. Brute force, to which queries that no bound can settle, such as NaN, go straight from the first step.

use super::Metric;
use super::exact::{self, Points};
use super::filter::{Filter, numbers_where};
use super::product::Product;
use super::ranking::{Ranking, in_tiles};
use super::sketch::Sketched;
use crate::backend::in_span;
use crate::base::{ErrorKind, Result};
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
    /// `data` has two axes.
    pub fn new(data: &Tensor, metric: Metric) -> Result<Self> {
        let plain = Self::unprepared(data, metric)?;
        if !has_room(&plain.data, candidates_for(1)) {
            return Ok(plain);
        }
        match if_memory_allows(Sketched::new(&plain.data))? {
            Some(Some(sketched)) => {
                return Ok(Self { filter: Some(Box::new(sketched)), is_worth_repeating: true, ..plain });
            }
            Some(None) => {}
            // A copy in full precision would fit even less.
            None => return Ok(plain),
        }
        let product = if_memory_allows(Product::new(&plain.data, data.dtype()))?.flatten();
        Ok(Self { filter: product.map(|product| Box::new(product) as _), ..plain })
    }

    pub fn unprepared(data: &Tensor, metric: Metric) -> Result<Self> {
        Ok(Self { data: Points::new(data, metric)?, filter: None, is_worth_repeating: false })
    }

    /// `queries` has as many columns as the data, and the data at least `k` rows.
    pub fn rank(&self, queries: &Tensor, k: usize) -> Result<Ranking> {
        if queries.shape()[0] == 0 || k == 0 {
            return Ranking::uninit(queries.device(), queries.shape()[0], k);
        }
        let queries = Points::new(queries, self.data.metric)?;
        let search = Search { data: &self.data, filter: self.filter.as_deref(), k };
        let by_products = |queries: &Points| in_blocks(&self.data, queries, k, true);
        let Some((ranking, unproved)) = search.settle(&queries, candidates_for(k))? else {
            return by_products(&queries);
        };
        redo(&ranking, &queries, &unproved, &|rest| {
            let (ranking, are_degenerate) =
                (Ranking::uninit(unproved.device(), rest.count(), k)?, rest.are_degenerate()?);
            redo(&ranking, rest, &numbers_where(&are_degenerate.lazy())?, &|it| in_blocks(&self.data, it, k, false))?;
            redo(&ranking, rest, &numbers_where(&are_degenerate.map(|it| !it))?, &|others| {
                search.filtered(others, candidates_for(k) * ESCALATION, self.is_worth_repeating.into(), &by_products)
            })?;
            Ok(ranking)
        })?;
        Ok(ranking)
    }
}

type Method<'a> = &'a dyn Fn(&Points) -> Result<Ranking>;

/// Ranks the queries with these `numbers` by another method.
fn redo(ranking: &Ranking, queries: &Points, numbers: &Tensor, method: Method) -> Result<()> {
    if numbers.size() == 0 { Ok(()) } else { ranking.replace(numbers, &method(&queries.take(numbers)?)?) }
}

fn candidates_for(k: usize) -> usize {
    k + k / 4 + 16
}

/// Whether a filter with so many candidates would save much.
fn has_room(data: &Points, candidates: usize) -> bool {
    data.count() / 4 >= candidates && data.coordinates.shape()[1] > 0
}

/// A filter only saves time, so a search goes on without one that does not fit.
fn if_memory_allows<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::OutOfMemory => Ok(None),
        outcome => outcome.map(Some),
    }
}

struct Search<'a> {
    data: &'a Points,
    filter: Option<&'a dyn Filter>,
    k: usize,
}

impl Search<'_> {
    /// A ranking and the queries for which it is not proved, if a filter with `count` candidates is of use.
    fn settle(&self, queries: &Points, count: usize) -> Result<Option<(Ranking, Tensor)>> {
        let Some(filter) = self.filter.filter(|_| has_room(self.data, count)) else { return Ok(None) };
        if_memory_allows(in_span("filter and exact re-rank", || filter.settle(self.data, queries, self.k, count)))
    }

    fn filtered(&self, queries: &Points, count: usize, attempts: usize, fallback: Method) -> Result<Ranking> {
        let settled = if attempts > 0 { self.settle(queries, count)? } else { None };
        let Some((ranking, unproved)) = settled else { return fallback(queries) };
        redo(&ranking, queries, &unproved, &|rest| self.filtered(rest, count * ESCALATION, attempts - 1, fallback))?;
        Ok(ranking)
    }
}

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
        let pays = filters && queries.count() >= MIN_QUERIES && has_room(block, candidates_for(own_k));
        let product = if pays { if_memory_allows(Product::new(block, block.float_dtype()))?.flatten() } else { None };
        let search = Search { data: block, filter: product.as_ref().map(|product| product as _), k: own_k };
        let ranking = search.filtered(queries, candidates_for(own_k), 2, &|rest| brute_force(block, rest, own_k))?;
        best = if first == 0 { ranking } else { best.merged(&ranking, first, k)? };
        Ok(())
    })?;
    Ok(best)
}

fn brute_force(data: &Points, queries: &Points, k: usize) -> Result<Ranking> {
    let ranking = Ranking::uninit(data.coordinates.device(), queries.count(), k)?;
    in_tiles(queries, data.count().saturating_mul(exact::BYTES_PER_PAIR), |start, queries| {
        let (keys, rows) = in_span("brute force", || queries.keys(data)?.top_k(k, 1, false))?;
        ranking.fill(start, &Ranking { keys, rows })
    })?;
    Ok(ranking)
}
