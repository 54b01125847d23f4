//! The public searches: [`knn`] for one batch of queries, and [`Index`] for many.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::options::{Metric, Options};
use super::ranking::Ranking;
use super::search::Searcher;
use super::units::{self, Unit};
use crate::array::{Array, ArrayLike, Domain, DynArray, DynArrayLike, Inexact};
use crate::base::{Ordered, Result};
use crate::runtime::{IntegerRange, Remedy, Tensor, check_same_device};

/// The dtypes of points.
const REALS: Domain = Domain::REAL_INEXACT.or_double();
/// The neighbours for which an [`Index`] is prepared. It serves any number.
const USUAL_K: usize = 10;

/// The result of [`knn`]: a row of `k` for each query, nearest first.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Neighbors<T: Inexact + Ordered> {
    /// The distances, or the inner products.
    pub distances: Array<T>,
    /// The rows of the data.
    pub indices: Array<i64>,
}

impl<T: Inexact + Ordered> Neighbors<T> {
    fn typed((distances, indices): (DynArray, DynArray)) -> Self {
        Self { distances: Array::typed(distances), indices: Array::typed(indices) }
    }
}

/// For each row of `queries`, the `k` nearest rows of `data`. An [`Index`] serves many batches of queries faster.
///
/// # Errors
///
/// `Shape` unless both are matrices with equally many columns, and `InvalidArgument` if `k` exceeds the rows of `data`.
pub fn knn<T: Inexact + Ordered>(
    data: &impl ArrayLike<T>,
    queries: &impl ArrayLike<T>,
    k: usize,
    metric: Metric,
) -> Result<Neighbors<T>> {
    knn_with(data, queries, k, metric, Options::default())
}

/// [`knn`], with options. A row that is left out does not count towards `k`'s limit.
pub fn knn_with<T: Inexact + Ordered>(
    data: &impl ArrayLike<T>,
    queries: &impl ArrayLike<T>,
    k: usize,
    metric: Metric,
    options: Options,
) -> Result<Neighbors<T>> {
    dynamic::knn_with(data, queries, k, metric, options).map(Neighbors::typed)
}

pub mod dynamic {
    pub use super::DynIndex;
    use super::*;

    /// The `distances` and `indices` of [`knn`](super::knn).
    pub fn knn(
        data: &impl DynArrayLike,
        queries: &impl DynArrayLike,
        k: usize,
        metric: Metric,
    ) -> Result<(DynArray, DynArray)> {
        knn_with(data, queries, k, metric, Options::default())
    }

    /// The `distances` and `indices` of [`knn_with`](super::knn_with).
    pub fn knn_with(
        data: &impl DynArrayLike,
        queries: &impl DynArrayLike,
        k: usize,
        metric: Metric,
        options: Options,
    ) -> Result<(DynArray, DynArray)> {
        REALS.derive(("knn", Remedy::Tiled), [data, queries], |[data, queries]| {
            search_once(data, queries, k, metric, options)
        })
    }
}

/// Data that is prepared once, for any number of searches from any thread. Each gives what [`knn`] would.
///
/// Besides a snapshot of the data, it may hold a copy: as a tree for few features, or in half precision on CUDA.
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
pub struct Index<T: Inexact + Ordered> {
    inner: DynIndex,
    element: PhantomData<T>,
}

/// An [`Index`] whose dtype is known only at run time.
#[derive(Clone)]
pub struct DynIndex {
    data: DynArray,
    metric: Metric,
    /// The data's [`units::peak`].
    peak: f64,
    /// The data, in the unit that suits `peak`.
    searcher: Arc<Searcher>,
}

impl<T: Inexact + Ordered> Index<T> {
    /// Prepares the rows of `data`. Waits for the device.
    ///
    /// # Errors
    ///
    /// `Shape` unless `data` is a matrix.
    pub fn new(data: &impl ArrayLike<T>, metric: Metric) -> Result<Self> {
        Ok(Self { inner: DynIndex::new(data, metric)?, element: PhantomData })
    }

    /// For each row of `queries`, the `k` nearest rows of the data.
    ///
    /// # Errors
    ///
    /// As for [`knn`].
    pub fn search(&self, queries: &impl ArrayLike<T>, k: usize) -> Result<Neighbors<T>> {
        self.search_with(queries, k, Options::default())
    }

    /// [`search`](Self::search), with options.
    pub fn search_with(&self, queries: &impl ArrayLike<T>, k: usize, options: Options) -> Result<Neighbors<T>> {
        self.inner.search_with(queries, k, options).map(Neighbors::typed)
    }
}

impl DynIndex {
    /// [`Index::new`]
    pub fn new(data: &impl DynArrayLike, metric: Metric) -> Result<Self> {
        REALS.call("Index::new", [data], |[data]| {
            Options::default().rows_to_rank(data.shape(), data.shape(), 0)?;
            Self::build(data, metric, usize::MAX, USUAL_K)
        })
    }

    /// The `distances` and `indices` of [`Index::search`]. Queries of a wider dtype than the data's make each search
    /// promote and prepare the data anew, so `cast` them first if that precision is not needed.
    pub fn search(&self, queries: &impl DynArrayLike, k: usize) -> Result<(DynArray, DynArray)> {
        self.search_with(queries, k, Options::default())
    }

    /// [`search`](Self::search), with options.
    pub fn search_with(&self, queries: &impl DynArrayLike, k: usize, options: Options) -> Result<(DynArray, DynArray)> {
        REALS.derive("Index::search", [&self.data, queries], |[data, queries]| {
            if data.dtype() == self.data.dtype() {
                self.find(queries, k, options)
            } else {
                search_once(data, queries, k, self.metric, options)
            }
        })
    }

    fn build(data: &Tensor, metric: Metric, queries: usize, k: usize) -> Result<Self> {
        let peak = units::peak(data, metric)?;
        let searcher = Searcher::new(&Unit::for_peak(peak).measure(data)?, metric, queries, k)?;
        Ok(Self { data: DynArray::wrap(data.clone()), metric, peak, searcher: Arc::new(searcher) })
    }

    /// `[distances, indices]`, for `queries` of the data's dtype.
    fn find(&self, queries: &Tensor, k: usize, options: Options) -> Result<[Tensor; 2]> {
        check_same_device(self.data.device(), queries.device())?;
        let wanted = options.rows_to_rank(self.data.shape(), queries.shape(), k)?;
        let unit = Unit::for_peak(self.peak.max(units::peak(queries, self.metric)?));
        let searcher = match unit == Unit::for_peak(self.peak) {
            true => self.searcher.clone(),
            // Queries of extreme size need the data in their unit.
            false => Arc::new(Searcher::new(&unit.measure(&self.data.tensor())?, self.metric, 0, wanted)?),
        };
        let Ranking { keys, rows } = searcher.rank(&unit.measure(queries)?, wanted)?.without_excluded(options, 0)?;
        let rows = rows.within(IntegerRange::below(self.data.shape()[0]));
        Ok([keys.map(|key| unit.distance(&key, self.metric).cast(queries.dtype())).eval()?, rows])
    }
}

fn search_once(data: &Tensor, queries: &Tensor, k: usize, metric: Metric, options: Options) -> Result<[Tensor; 2]> {
    options.rows_to_rank(data.shape(), queries.shape(), k)?;
    DynIndex::build(data, metric, queries.shape()[0], k)?.find(queries, k, options)
}

impl<T: Inexact + Ordered> fmt::Debug for Index<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}

impl fmt::Debug for DynIndex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Index<{}>({:?}, {:?})", self.data.dtype(), self.data.shape(), self.metric)
    }
}
