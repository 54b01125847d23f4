//! Exact nearest neighbours.
//!
//! Neighbours are ranked in `f64` from differences, so points far from the origin are ranked rightly, and a point's
//! distance from itself is 0. Ties go to the lower index, and rows whose distance is NaN rank last. A device
//! without `f64` ranks in pairs of `f32`, which hold about 46 bits.
//!
//! Queries run in tiles, so the matrix of all distances is never whole. A matrix product with a proven error bound, on
//! tensor cores where there are any, picks a few candidates for each. A query for which the bound cannot rule out all
//! other rows gets a more precise product, and at last a comparison with every row.

mod exact;
mod filter;
mod pair;
mod paired;
mod product;
mod ranking;
mod search;
mod sketch;
pub(crate) mod units;

pub(crate) use exact::key_dtype;
pub(crate) use paired::{from_ordinal, to_ordinal};
pub(crate) use ranking::Ranking;
pub(crate) use search::Searcher;

use std::fmt;
use std::sync::Arc;

use crate::array::{Array, RealFloat};
use crate::base::{Result, fail};
use crate::runtime::{Remedy, check_same_device, operation};
use units::Unit;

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

    /// Checks a search of these shapes, and says how many rows to rank for each query.
    pub(crate) fn rows_to_rank(self, data: &[usize], queries: &[usize], k: usize) -> Result<usize> {
        let (&[rows, features], &[count, query_features]) = (data, queries) else {
            fail!(Shape, "the data and the queries must both have two axes, with a point in each row");
        };
        if features != query_features {
            fail!(Shape, "the data has {features} columns, but the queries have {query_features}");
        }
        let left_out = usize::from(self.first_own_row.is_some());
        if k.saturating_add(left_out) > rows {
            let choice = rows.saturating_sub(left_out);
            fail!(InvalidArgument, "k is {k}, but a query has only {choice} rows to choose from");
        }
        if let Some(first) = self.first_own_row.filter(|first| first.saturating_add(count) > rows) {
            fail!(InvalidArgument, "{count} queries from row {first} on cannot be rows of data that has {rows}");
        }
        Ok(k + left_out)
    }

    /// Leaves out what should be, for the queries from number `start` on.
    pub(crate) fn apply(self, ranking: Ranking, start: usize) -> Result<Ranking> {
        match self.first_own_row {
            Some(first) => ranking.without_own_rows(first + start),
            None => Ok(ranking),
        }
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

/// For each row of `queries`, the `k` nearest rows of `data`. An [`Index`] serves many batches of queries faster.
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
    operation(("knn", Remedy::Tiled), &[data.shape(), queries.shape()], || {
        options.rows_to_rank(data.shape(), queries.shape(), k)?;
        Index::build(data, metric, queries.shape()[0] >= search::MIN_QUERIES)?.find(queries, k, options)
    })
}

/// Data that is prepared once, for any number of searches from any thread. Each gives what [`knn`] would.
///
/// Besides a snapshot of the data, it holds a copy if memory allows: in half precision on CUDA.
///
/// ```
/// # fn main() -> ndkeel_core::Result<()> {
/// # use ndkeel_core::{Array, Device, neighbors::{Index, Metric}};
/// # let device = Device::new(ndkeel_cpu::CpuBackend::new());
/// let data = Array::from_slice(&device, &[0.0, 10.0, 20.0], &[3, 1])?;
/// let index = Index::new(&data, Metric::Euclidean)?;
/// let found = index.search(&Array::from_slice(&device, &[12.0], &[1, 1])?, 2)?;
/// assert_eq!((found.indices.to_vec()?, found.distances.to_vec()?), (vec![1, 2], vec![2.0, 8.0]));
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Index<T: RealFloat> {
    data: Array<T>,
    metric: Metric,
    peak: f64,
    /// In the unit that suits `peak`.
    searcher: Arc<Searcher>,
}

impl<T: RealFloat> Index<T> {
    /// Prepares the rows of `data`. Waits for the device.
    ///
    /// # Errors
    ///
    /// `Shape` unless `data` is a matrix.
    pub fn new(data: &Array<T>, metric: Metric) -> Result<Self> {
        operation("Index::new", &[data.shape()], || {
            Options::default().rows_to_rank(data.shape(), data.shape(), 0)?;
            Self::build(data, metric, true)
        })
    }

    /// For each row of `queries`, the `k` nearest rows of the data.
    ///
    /// # Errors
    ///
    /// As for [`knn`].
    pub fn search(&self, queries: &Array<T>, k: usize) -> Result<Neighbors<T>> {
        self.search_with(queries, k, Options::default())
    }

    /// [`search`](Self::search), with options.
    pub fn search_with(&self, queries: &Array<T>, k: usize, options: Options) -> Result<Neighbors<T>> {
        operation("Index::search", &[self.data.shape(), queries.shape()], || self.find(queries, k, options))
    }

    fn build(data: &Array<T>, metric: Metric, prepare: bool) -> Result<Self> {
        let peak = units::peak(data.tensor(), metric)?;
        let measured = Unit::for_peak(peak).measure(data.tensor())?;
        let searcher = if prepare { Searcher::new(&measured, metric) } else { Searcher::unprepared(&measured, metric) };
        Ok(Self { data: data.clone(), metric, peak, searcher: Arc::new(searcher?) })
    }

    fn find(&self, queries: &Array<T>, k: usize, options: Options) -> Result<Neighbors<T>> {
        check_same_device(self.data.device(), queries.device())?;
        let wanted = options.rows_to_rank(self.data.shape(), queries.shape(), k)?;
        let unit = Unit::for_peak(self.peak.max(units::peak(queries.tensor(), self.metric)?));
        let searcher = match unit == Unit::for_peak(self.peak) {
            true => self.searcher.clone(),
            // Queries of extreme size need the data in their unit.
            false => Arc::new(Searcher::unprepared(&unit.measure(self.data.tensor())?, self.metric)?),
        };
        let Ranking { keys, rows } = options.apply(searcher.rank(&unit.measure(queries.tensor())?, wanted)?, 0)?;
        let distances = keys.map(|key| unit.distance(&key, self.metric).cast(T::DTYPE)).eval()?;
        Ok(Neighbors { distances: Array::wrap(distances), indices: Array::wrap(rows) })
    }
}

impl<T: RealFloat> fmt::Debug for Index<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Index<{}>({:?}, {:?})", T::DTYPE, self.data.shape(), self.metric)
    }
}
