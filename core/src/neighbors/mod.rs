//! Exact nearest neighbours.
//!
//! Neighbours are ranked in `f64` from differences, so points far from the origin are ranked rightly, and a point's
//! distance from itself is 0. Ties go to the lower index, and rows whose distance is NaN rank last.
//!
//! Queries run in tiles. A matrix product with a proven error bound picks a few candidates for each; a query for which
//! the bound cannot rule out all other rows is compared with every row.

mod exact;
mod filter;

use crate::backend::job::Fold;
use crate::error::fail;
use crate::expr::Term;
use crate::health::operation;
use crate::tensor::{Tensor, check_same_device};
use crate::{Array, DType, ErrorKind, RealFloat, Result};
use exact::Points;
use filter::Filter;

/// What "near" means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Metric {
    /// The length of the difference, not squared.
    #[default]
    Euclidean,
    /// One minus the cosine of the angle. It is NaN for a row of zeros.
    Cosine,
    /// The inner product, with the largest nearest.
    InnerProduct,
}

/// The settings of [`knn_with`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    first_own_row: Option<usize>,
}

impl Options {
    /// Leaves row `i` of the data out of the neighbours of query `i`, for when the queries are the data.
    #[must_use]
    pub fn exclude_self(self) -> Self {
        self.exclude_self_from(0)
    }

    /// Leaves row `first + i` out for query `i`, for when the queries are the data's rows from `first` on.
    #[must_use]
    pub fn exclude_self_from(self, first: usize) -> Self {
        Self { first_own_row: Some(first) }
    }
}

/// The result of [`knn`]: a row of `k` for each query, nearest first.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Neighbors<T: RealFloat> {
    /// The distances, or the inner products.
    pub distances: Array<T>,
    /// The rows of the data.
    pub indices: Array<i64>,
}

/// For each row of `queries`, the `k` nearest rows of `data`.
///
/// # Errors
///
/// `Shape` unless both are matrices with equally many columns, and `InvalidArgument` if `k` exceeds the rows of `data`.
pub fn knn<T: RealFloat>(data: &Array<T>, queries: &Array<T>, k: usize, metric: Metric) -> Result<Neighbors<T>> {
    knn_with(data, queries, k, metric, Options::default())
}

/// [`knn`], with options. A row that is left out does not count towards `k`'s limit.
pub fn knn_with<T: RealFloat>(
    data: &Array<T>,
    queries: &Array<T>,
    k: usize,
    metric: Metric,
    options: Options,
) -> Result<Neighbors<T>> {
    operation("knn", &[data.shape(), queries.shape()], || {
        check_same_device(data.device(), queries.device())?;
        let (unit, [data, queries]) = exact::in_safe_units([&data.tensor, &queries.tensor], metric)?;
        let (keys, indices) = rank(&data, &queries, k, metric, options)?;
        let distances = keys.map(|key| exact::distance(&key, metric, unit).cast(T::DTYPE)).eval()?;
        Ok(Neighbors { distances: Array::wrap(distances), indices: Array::wrap(indices) })
    })
}

/// The sort keys (`f64`) and rows of some queries' neighbours.
type Ranking = (Tensor, Tensor);

fn rank(data: &Tensor, queries: &Tensor, k: usize, metric: Metric, options: Options) -> Result<Ranking> {
    let (&[rows, features], &[count, query_features]) = (data.shape(), queries.shape()) else {
        fail!(Shape, "the data and the queries must both have two axes, with a point in each row");
    };
    if features != query_features {
        fail!(Shape, "the data has {features} columns, but the queries have {query_features}");
    }
    let wanted = k.saturating_add(usize::from(options.first_own_row.is_some()));
    if wanted > rows {
        fail!(
            InvalidArgument,
            "k is {k}, but a query has only {} rows to choose from",
            rows.saturating_sub(wanted - k)
        );
    }
    let Some(first) = options.first_own_row else { return search(data, queries, k, metric) };
    if first.saturating_add(count) > rows {
        fail!(InvalidArgument, "{count} queries from row {first} on cannot be rows of data that has {rows}");
    }
    without_own_rows(search(data, queries, wanted, metric)?, first)
}

fn search(data: &Tensor, queries: &Tensor, k: usize, metric: Metric) -> Result<Ranking> {
    let (device, count) = (data.device(), queries.shape()[0]);
    let (keys, indices) =
        (Tensor::uninit(device, DType::F64, &[count, k])?, Tensor::uninit(device, DType::I64, &[count, k])?);
    if keys.size() == 0 {
        return Ok((keys, indices));
    }
    let (data, queries) = (Points::new(data, metric)?, Points::new(queries, metric)?);
    let all_queries = || Tensor::positions(device, count, 0);
    let unsettled = match Filter::settle(&data, &queries, (&keys, &indices)) {
        Ok(Some(unsettled)) => unsettled,
        Ok(None) => all_queries()?,
        // The filter needs a copy of the data, and brute force does not.
        Err(error) if error.kind() == ErrorKind::OutOfMemory => all_queries()?,
        Err(error) => return Err(error),
    };
    in_tiles(&unsettled, data.count().saturating_mul(exact::BYTES_PER_PAIR), |start, len| {
        let chosen = unsettled.narrow(0, start, len);
        let (tile_keys, tile_indices) = queries.take(&chosen)?.keys(&data)?.top_k(k, 1, false)?;
        keys.scatter_along(&chosen.insert_axis(1), 0, &tile_keys)?;
        indices.scatter_along(&chosen.insert_axis(1), 0, &tile_indices)
    })?;
    Ok((keys, indices))
}

/// Calls `work(start, len)` for tiles of `rows` that suit the budget, and for smaller ones if memory runs out.
fn in_tiles(rows: &Tensor, bytes_per_row: usize, mut work: impl FnMut(usize, usize) -> Result<()>) -> Result<()> {
    const MAX_TILE_BYTES: u64 = 4 << 30;
    let tile_bytes = (rows.device().memory().budget / 8).min(MAX_TILE_BYTES);
    let mut tile = usize::try_from(tile_bytes / bytes_per_row as u64).unwrap_or(usize::MAX).max(1);
    let (mut start, count) = (0, rows.shape()[0]);
    while start < count {
        let len = tile.min(count - start);
        match work(start, len) {
            Ok(()) => start += len,
            Err(error) if error.kind() == ErrorKind::OutOfMemory && len > 1 => tile = len / 2,
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Drops one column from each row: the query's own index if that is there, and otherwise the last.
fn without_own_rows((keys, indices): Ranking, first: usize) -> Result<Ranking> {
    let (device, count, k) = (keys.device(), keys.shape()[0], keys.shape()[1] - 1);
    let own = Tensor::positions(device, count, first)?.insert_axis(1);
    let is_own = indices.narrow(1, 0, k).map(|index| index.equal(own.term()).cast(DType::I64));
    let sources = is_own.scan(Fold::Sum, 1)?;
    sources.modify(|passed| passed + Term::position() % Term::count(k))?;
    Ok((keys.take_along(&sources, 1)?, indices.take_along(&sources, 1)?))
}
