//! Ranks by the cheapest method that proves its answer: each leaves the queries that it cannot settle to the next.
//!
//! 1. A filter that is prepared once: a tree, the backend's own at low precision, or a product in the data's precision.
//! 2. That filter again, with more candidates for as long as that pays.
//! 3. For one block of the data at a time, a product in the widest float, which in `f64` also resolves large tight
//!    clusters; first with few candidates and then with many.
//! 4. Brute force, to which queries that no bound can settle, such as NaN, go straight from the first step.

use super::filter::{Attempt, Filter, true_indices};
use super::options::Metric;
use super::points::Points;
use super::product::MatmulFilter;
use super::ranking::{Ranking, in_tiles};
use super::sketch::SketchFilter;
use super::tree::TreeFilter;
use super::{keys, ordinal};
use crate::backend::in_span;
use crate::backend::job::Fold;
use crate::base::{DType, Result};
use crate::runtime::Tensor;

/// With fewer queries, preparing the data costs more than brute force.
const MIN_QUERIES: usize = 4;
/// Brute force on so many coordinates takes no longer than a filter's own work on a query.
const FEW_COORDINATES: usize = 128;
/// From so many queries on, the work for each counts for more than preparing the data.
const MANY_QUERIES: usize = 512;
/// Brute force takes about so many times as long as a product.
const GAIN_OF_A_PRODUCT: usize = 32;

/// Data that is ready for any number of searches. Squares of its coordinates must not leave the range of `f64`.
pub(crate) struct Searcher {
    data: Points,
    filter: Option<Box<dyn Filter>>,
}

impl Searcher {
    /// Prepares `data`, with two axes, in the way that suits so many `queries` for about `k` neighbours.
    pub fn new(data: &Tensor, metric: Metric, queries: usize, k: usize) -> Result<Self> {
        let data = Points::new(data, metric)?;
        let filter = if is_worth_filtering(&data, queries) { best_filter(&data, queries, k)? } else { None };
        Ok(Self { data, filter })
    }

    /// The `k` nearest rows for each query. `queries` has as many columns as the data, and the data at least `k` rows.
    pub fn rank(&self, queries: &Tensor, k: usize) -> Result<Ranking> {
        if queries.shape()[0] == 0 || k == 0 {
            return Ranking::uninit(queries.device(), queries.shape()[0], k);
        }
        let (data, queries) = (&self.data, Points::new(queries, self.data.metric)?);
        let mut dtypes = vec![data.coordinates.dtype().computed(), data.float_dtype()];
        dtypes.drain(..usize::from(self.filter.is_some() || dtypes[0] == dtypes[1]));
        let by_products = |queries: &Points| in_blocks(data, queries, k, &dtypes);
        let search = FilteredSearch { data, filter: self.filter.as_deref(), fallback: &by_products };
        let first = Attempt { k, number: 0, farthest: None };
        let Some((ranking, unproved)) = search.attempt(&queries, &first)? else { return by_products(&queries) };

        let by_force = |indices: &Tensor| ranking.replace(indices, &in_blocks(data, &queries.take(indices)?, k, &[])?);
        if unproved.size() == 0 {
            return Ok(ranking);
        } else if has_few_rows(data) && unproved.size() <= queries.count() / GAIN_OF_A_PRODUCT {
            return by_force(&unproved).map(|()| ranking);
        }
        let are_degenerate = queries.take(&unproved)?.are_degenerate()?;
        let (degenerate, mut others) = (true_indices(&are_degenerate.lazy())?, unproved);
        if degenerate.size() > 0 {
            by_force(&others.take(&degenerate, 0)?)?;
            others = others.take(&true_indices(&are_degenerate.map(|it| !it))?, 0)?;
        }
        search.retry(&ranking, &queries, &others, &first).map(|()| ranking)
    }
}

fn is_worth_filtering(data: &Points, queries: usize) -> bool {
    queries >= MIN_QUERIES && data.coordinates.size() > FEW_COORDINATES
}

/// Whether a query's products with all rows take less time than a backend's upkeep of its list of candidates.
fn has_few_rows(data: &Points) -> bool {
    /// Writing and reading a score takes as long as multiplying so many features.
    const SCORE: usize = 100;
    data.count() <= (1 << 20) / (data.features() + SCORE)
}

/// The quickest filter that fits.
fn best_filter(data: &Points, queries: usize, k: usize) -> Result<Option<Box<dyn Filter>>> {
    // The gain that a tree needs, and the pairs that repay its launches: beside tensor cores, and beside a product.
    const TO_BEAT_A_SKETCH: [usize; 2] = [96, 1 << 28];
    const TO_BEAT_A_PRODUCT: [usize; 2] = [16, 1 << 24];
    let (is_busy, gain) = (queries >= MANY_QUERIES, TreeFilter::gain(data, k));
    let tree = |[least_gain, least_pairs]: [usize; 2]| {
        let pays = is_busy && gain >= least_gain && queries.saturating_mul(data.count()) >= least_pairs;
        if_memory_allows(pays.then(|| TreeFilter::new(data)).transpose())
    };
    if let Some(tree) = tree(TO_BEAT_A_SKETCH)?.flatten() {
        return Ok(Some(Box::new(tree)));
    }
    if !(is_busy && has_few_rows(data)) {
        match if_memory_allows(SketchFilter::new(data, k))? {
            Some(Some(sketch)) => return Ok(Some(Box::new(sketch))),
            Some(None) => {}
            // A copy in full precision would fit even less.
            None => return Ok(None),
        }
    }
    if let Some(tree) = tree(TO_BEAT_A_PRODUCT)?.flatten() {
        return Ok(Some(Box::new(tree)));
    }
    // Much data in half precision is widened only a block at a time.
    if data.coordinates.dtype().is_half() && !has_few_rows(data) {
        return Ok(None);
    }
    Ok(if_memory_allows(MatmulFilter::new(data, data.coordinates.dtype().computed(), 1))?
        .flatten()
        .map(|product| Box::new(product) as _))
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
    /// Ranks the queries that the filter cannot settle.
    fallback: &'a dyn Fn(&Points) -> Result<Ranking>,
}

impl FilteredSearch<'_> {
    /// A ranking and the queries for which it is not proved, if the attempt is of use.
    fn attempt(&self, queries: &Points, attempt: &Attempt) -> Result<Option<(Ranking, Tensor)>> {
        let rank = |filter: &dyn Filter| filter.rank(self.data, queries, attempt);
        Ok(if_memory_allows(self.filter.map_or(Ok(None), rank))?.flatten())
    }

    /// Ranks by this attempt and all that follow it.
    fn settle(&self, queries: &Points, attempt: &Attempt) -> Result<Ranking> {
        let Some((ranking, unproved)) = self.attempt(queries, attempt)? else { return (self.fallback)(queries) };
        self.retry(&ranking, queries, &unproved, attempt).map(|()| ranking)
    }

    /// Mends the `ranking` of the `failed` attempt, for the queries at these `indices`.
    fn retry(&self, ranking: &Ranking, queries: &Points, indices: &Tensor, failed: &Attempt) -> Result<()> {
        if indices.size() == 0 {
            return Ok(());
        }
        let farthest = Some(ranking.keys.narrow(1, failed.k - 1, 1).take(indices, 0)?);
        let next = Attempt { k: failed.k, number: failed.number + 1, farthest };
        ranking.replace(indices, &self.settle(&queries.take(indices)?, &next)?)
    }
}

/// Ranks one block of the data at a time, as [`by_products`] does.
fn in_blocks(data: &Points, queries: &Points, k: usize, dtypes: &[DType]) -> Result<Ranking> {
    // Rows without coordinates take no memory, so there may be more blocks of them than could ever be visited.
    if data.coordinates.size() == 0 {
        return brute_force(data, queries, k);
    }
    let mut best = Ranking::uninit(data.device(), queries.count(), 0)?;
    // A block's copy in `f64` leaves as much again for the work on it.
    let bytes_per_row = 2 * 8 * (data.features() + 8);
    // Whoever stores halves is short of memory, so their blocks are smaller.
    let is_widened = data.coordinates.dtype().is_half() && !dtypes.is_empty() && queries.count() >= MIN_QUERIES;
    in_tiles(data, bytes_per_row * if is_widened { 8 } else { 1 }, |first, block| {
        let ranking = by_products(block, queries, k.min(block.count()), dtypes)?;
        best = if first == 0 { ranking } else { best.merged(&ranking, first, k)? };
        Ok(())
    })?;
    Ok(best)
}

/// Ranks by a product in each of `dtypes`, and then by brute force.
fn by_products(data: &Points, queries: &Points, k: usize, dtypes: &[DType]) -> Result<Ranking> {
    let is_filtered = is_worth_filtering(data, queries.count()) && k <= data.count() / 4;
    let Some((&dtype, wider)) = dtypes.split_first().filter(|_| is_filtered) else {
        return brute_force(data, queries, k);
    };
    let product = if_memory_allows(MatmulFilter::new(data, dtype, if wider.is_empty() { 2 } else { 1 }))?.flatten();
    let fallback = |rest: &Points| by_products(data, rest, k, wider);
    let search = FilteredSearch { data, filter: product.as_ref().map(|product| product as _), fallback: &fallback };
    search.settle(queries, &Attempt { k, number: 0, farthest: None })
}

fn brute_force(data: &Points, queries: &Points, k: usize) -> Result<Ranking> {
    Ranking::in_tiles(queries, k, data.count().saturating_mul(keys::BYTES_PER_PAIR), |_, queries| {
        in_span("brute force", || {
            let keys = keys::to_all(queries, data)?;
            if k == 1 {
                return Ranking::of(data, queries, keys.map(ordinal::of).fold_keeping_axes(Fold::ArgMin, &[1])?);
            }
            keys.materialize()?.top_k(k, 1, false).map(|(keys, rows)| Ranking { keys, rows })
        })
    })
}
