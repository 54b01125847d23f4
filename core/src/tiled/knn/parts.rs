//! A search whose data is in parts, for [`tiled::parts`](crate::tiled::parts).

use std::fmt;
use std::ops::Range;

use super::PartSearch;
use super::ordinals::{OrdinalSink, OrdinalSource};
use crate::array::Inexact;
use crate::backend::job::Sketch;
use crate::base::{DType, Ordered, Result, fail};
use crate::neighbors::units::{self, Unit};
use crate::neighbors::{Metric, Options, Ranking, key_dtype};
use crate::runtime::operation;
use crate::tiled::engine::{AnySink, Attempt, HostArray, ShapedSink, bytes, footprint};
use crate::tiled::{Runner, Sink, Source};

/// A search for neighbours that ranks each part of the data by itself, and then merges their candidates by exact keys.
/// It gives exactly the neighbours, ties and distances of [`knn_with`](super::knn_with) on the whole.
///
/// ```
/// # fn main() -> ndkeel_core::Result<()> {
/// # use ndkeel_core::{Device, ndarray::array, neighbors::{Metric, Options}, tiled::{Scratch, parts::*}};
/// # let device = Device::new(ndkeel_cpu::CpuBackend::new());
/// let (parts, queries) = ([array![[0f32], [10.0]], array![[20.0]]], array![[16.0]]);
/// let search = Search::new(&[3, 1], &[1, 1], 2, Metric::Euclidean, Options::default())?;
/// let [mut a, mut b] = [0, 1].map(|_| (Scratch::new(&device), Scratch::new(&device)));
/// search.rank(&device, &parts[0], &queries, &mut a.0, &mut a.1)?;
/// search.rank(&device, &parts[1], &queries, &mut b.0, &mut b.1)?;
///
/// let (mut distances, mut indices) = (Vec::<f32>::new(), Vec::new());
/// let found = [Found::new(0, &a.0, &a.1), Found::new(2, &b.0, &b.1)];
/// search.merge(&device, &found, 0, &mut distances, &mut indices)?;
/// assert_eq!((indices, distances), (vec![2, 1], vec![4.0, 6.0]));
/// # Ok(()) }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Search {
    rows: usize,
    queries: usize,
    features: usize,
    k: usize,
    /// `k`, and one more if a query's own row is to be left out.
    pub(super) ranked: usize,
    pub(super) metric: Metric,
    options: Options,
    peak: f64,
}

/// The candidates that [`Search::rank`] has found in one part of the data.
#[derive(Clone, Copy)]
pub struct Found<'a> {
    first_row: usize,
    keys: &'a dyn Source<Element = f64>,
    rows: &'a dyn Source<Element = i64>,
}

impl<'a> Found<'a> {
    /// The candidates of the part that starts at `first_row` of the whole data.
    pub fn new(first_row: usize, keys: &'a dyn Source<Element = f64>, rows: &'a dyn Source<Element = i64>) -> Self {
        Self { first_row, keys, rows }
    }
}

impl fmt::Debug for Found<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Found({:?} from row {} on)", self.keys.shape(), self.first_row)
    }
}

impl Search {
    /// A search with these shapes of the whole data and of all queries.
    ///
    /// # Errors
    ///
    /// As for [`neighbors::knn_with`](crate::neighbors::knn_with).
    pub fn new(data: &[usize], queries: &[usize], k: usize, metric: Metric, options: Options) -> Result<Self> {
        let ranked = operation("tiled::knn", &[data, queries], || options.rows_to_rank(data, queries, k))?;
        Ok(Self { rows: data[0], queries: queries[0], features: data[1], k, ranked, metric, options, peak: 0.0 })
    }

    /// The largest magnitude among the coordinates of some points, for [`with_peak`](Self::with_peak). It takes a pass
    /// over `f64` points, and is 0 where squares cannot leave the range.
    ///
    /// # Errors
    ///
    /// `Shape` unless the points are a matrix with the search's columns.
    pub fn peak<T: Inexact + Ordered>(
        &self,
        device: impl Into<Runner>,
        points: &(impl Source<Element = T> + ?Sized),
    ) -> Result<f64> {
        operation("tiled::knn", &[points.shape()], || {
            let points = self.points(points)?;
            device.into().run(self.peak_cost(T::DTYPE), &mut [], |attempt, _| self.peak_of(attempt, &points))
        })
    }

    /// Keeps the squares of `f64` coordinates in range, given the largest [`peak`](Self::peak) of all data and queries.
    #[must_use]
    pub fn with_peak(self, peak: f64) -> Self {
        Self { peak, ..self }
    }

    /// How many candidates a part of so many rows has for each query.
    pub fn candidates(&self, rows: usize) -> usize {
        self.ranked.min(rows)
    }

    /// Writes, for each of any queries, a row of its [`candidates`](Self::candidates) in one part: their keys, and
    /// their rows within that part.
    ///
    /// # Errors
    ///
    /// `Shape` unless both are matrices with the search's columns.
    pub fn rank<T: Inexact + Ordered>(
        &self,
        device: impl Into<Runner>,
        part: &(impl Source<Element = T> + ?Sized),
        queries: &(impl Source<Element = T> + ?Sized),
        mut keys: &mut (impl Sink<Element = f64> + ?Sized),
        mut rows: &mut (impl Sink<Element = i64> + ?Sized),
    ) -> Result<()> {
        operation("tiled::knn", &[part.shape(), queries.shape()], || {
            let part_search =
                PartSearch { search: *self, data: self.points(part)?, queries: self.points(queries)?, finishes: false };
            let shape = [part_search.queries.shape[0], self.candidates(part_search.data.shape[0])];
            let runner = device.into();
            let has_f64 = key_dtype(runner.device()) == DType::F64;
            let keys: &mut dyn AnySink = if has_f64 { &mut keys } else { &mut OrdinalSink(&mut keys) };
            runner.run(part_search.least_room(), &mut [(keys, &shape), (&mut rows, &shape)], |attempt, out| {
                part_search.run(attempt, out)
            })
        })
    }

    /// The neighbours of the queries from number `first_query` on, from what was found for them in all the parts.
    ///
    /// # Errors
    ///
    /// `Shape` unless each part has a row for each of those queries, and `InvalidArgument` unless the parts are in
    /// order and have `k` candidates to choose from.
    pub fn merge<T: Inexact + Ordered>(
        &self,
        device: impl Into<Runner>,
        parts: &[Found],
        first_query: usize,
        mut distances: &mut (impl Sink<Element = T> + ?Sized),
        mut indices: &mut (impl Sink<Element = i64> + ?Sized),
    ) -> Result<()> {
        operation("tiled::knn", &[], || {
            self.merge_into(&device.into(), parts, first_query, T::DTYPE, [&mut distances, &mut indices])
        })
    }

    fn merge_into(
        &self,
        runner: &Runner,
        parts: &[Found],
        first_query: usize,
        dtype: DType,
        sinks: [&mut dyn AnySink; 2],
    ) -> Result<()> {
        let ordinals: Vec<_> = parts.iter().map(|part| OrdinalSource(part.keys)).collect();
        let has_f64 = key_dtype(runner.device()) == DType::F64;
        let lists = parts.iter().zip(&ordinals).map(|(part, ordinals)| {
            Ok([if has_f64 { HostArray::of(part.keys) } else { HostArray::of(ordinals) }?, HostArray::of(part.rows)?])
        });
        let lists = lists.collect::<Result<Vec<_>>>()?;
        let [count, candidates] = self.check_parts(parts, &lists, first_query)?;
        let (parts, lists): (Vec<&Found>, Vec<_>) =
            parts.iter().zip(lists).filter(|(_, [keys, _])| keys.shape[1] > 0).unzip();
        let [all, ranking] = [candidates, self.ranked].map(|len| 2.0 * bytes(DType::F64, &[len]));
        let (each, shape) = (footprint(all, 8.0 * ranking, ranking), [count, self.k]);

        let plan =
            |queries: Range<usize>| (queries.len(), lists.iter().flatten().map(|it| it.fetch_rows(&queries)).collect());
        runner.run(each, &mut sinks.map(|sink| -> ShapedSink { (sink, &shape) }), |attempt, outputs| {
            let count = if self.k == 0 { 0 } else { count };
            attempt.pass("knn merge", count, attempt.tile_len(0.0, each), &plan, &mut |queries, tiles| {
                let none = |list: usize| tiles[list].narrow(1, 0, 0);
                let mut best = Ranking { keys: none(0), rows: none(1) };
                for (part, list) in parts.iter().zip(tiles.chunks(2)) {
                    let found = Ranking { keys: list[0].clone(), rows: list[1].clone() };
                    best = best.merged(&found, part.first_row, self.ranked)?;
                }
                let Ranking { keys, rows } = self.finished(best, first_query + queries.start, dtype)?;
                outputs.iter().zip([keys, rows]).map(|(to, it)| to.writeback_rows(queries.start, &it)).collect()
            })
        })
    }

    /// Checks the keys and rows in `lists`. Returns the number of queries, and the number of candidates for each.
    fn check_parts(&self, parts: &[Found], lists: &[[HostArray; 2]], first_query: usize) -> Result<[usize; 2]> {
        let count = lists.first().and_then(|[keys, _]| keys.shape.first().copied()).unwrap_or(0);
        if !lists.iter().all(|[keys, rows]| matches!(*keys.shape, [len, _] if len == count) && keys.shape == rows.shape)
        {
            fail!(Shape, "the keys and rows of each part must be matrices of one shape, with {count} rows: {parts:?}");
        }
        if first_query.saturating_add(count) > self.queries {
            fail!(Shape, "{count} queries from number {first_query} on are not among the search's {}", self.queries);
        }
        let candidates = lists.iter().fold(0usize, |sum, [keys, _]| sum.saturating_add(keys.shape[1]));
        let starts = parts.iter().map(|part| part.first_row).chain([self.rows]);
        if !starts.is_sorted() || candidates < self.ranked {
            fail!(InvalidArgument, "the parts must be in order, with {} candidates in all: {parts:?}", self.ranked);
        }
        Ok([count, candidates])
    }

    fn points<'a>(&self, points: &'a (impl Source + ?Sized)) -> Result<HostArray<'a>> {
        let points = HostArray::of(points)?;
        if !matches!(*points.shape, [_, features] if features == self.features) {
            fail!(Shape, "the points must be the rows of a matrix with {} columns", self.features);
        }
        Ok(points)
    }

    fn peak_cost(&self, dtype: DType) -> f64 {
        footprint(self.row_cost(dtype), self.row_cost(dtype), 0.0)
    }

    /// The memory for a row of the data: the row, its sketch or its place in a tree, and a few numbers. The searcher's
    /// scratch adapts to the room that is left.
    pub(super) fn row_cost(&self, dtype: DType) -> f64 {
        bytes(dtype, &[self.features]) + bytes(DType::U32, &[Sketch::words_for(self.features)]) + 24.0
    }

    pub(super) fn peak_of(&self, attempt: &Attempt, points: &HostArray) -> Result<f64> {
        let mut peak = 0f64;
        if points.dtype == DType::F64 && self.metric != Metric::Cosine && points.size() > 0 {
            let longest = attempt.tile_len(0.0, self.peak_cost(points.dtype));
            let plan = |rows: Range<usize>| (rows.len(), vec![points.fetch_rows(&rows)]);
            attempt.pass("knn scale", points.shape[0], longest, &plan, &mut |_, tiles| {
                peak = peak.max(units::peak(&tiles[0], self.metric)?);
                Ok(Vec::new())
            })?;
        }
        Ok(peak)
    }

    /// The unit that keeps squares in range. All points of a search must be scaled by the same one.
    pub(super) fn unit(&self) -> Unit {
        Unit::for_peak(self.peak)
    }

    /// Turns the candidates of the whole data into the neighbours, with distances in the place of keys.
    pub(super) fn finished(&self, ranking: Ranking, first_query: usize, dtype: DType) -> Result<Ranking> {
        let Ranking { keys, rows } = ranking.without_excluded(self.options, first_query)?;
        Ok(Ranking { keys: keys.map(|key| self.unit().distance(&key, self.metric).cast(dtype)).eval()?, rows })
    }
}
