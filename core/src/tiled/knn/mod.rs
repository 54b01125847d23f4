//! Exact nearest neighbours: for each part of the data, as large as fits, one pass over the queries.
//!
//! Between parts, the best candidates so far wait in scratch with their exact sort keys. Merging by those keys gives
//! exactly the neighbours, ties and distances of the resident call.

mod ordinals;
mod parts;

use std::ops::Range;

use super::engine::{Attempt, HostArray, bytes, footprint, how_many};
use super::{Runner, Sink, Source};
use crate::array::Inexact;
use crate::base::{DType, Ordered, Result};
use crate::neighbors::{Metric, Options, Ranking, Searcher, key_dtype};
use crate::runtime::operation;
pub use parts::{Found, Search};

/// [`neighbors::knn`](crate::neighbors::knn), in tiles. Neither the data nor the queries need to fit the device.
pub fn knn<T: Inexact + Ordered>(
    device: impl Into<Runner>,
    data: &(impl Source<Element = T> + ?Sized),
    queries: &(impl Source<Element = T> + ?Sized),
    k: usize,
    metric: Metric,
    distances: &mut (impl Sink<Element = T> + ?Sized),
    indices: &mut (impl Sink<Element = i64> + ?Sized),
) -> Result<()> {
    knn_with(device, data, queries, k, metric, Options::default(), distances, indices)
}

/// [`knn`], with options.
#[expect(clippy::too_many_arguments, reason = "those of the resident call, a device, and a sink for each result")]
pub fn knn_with<T: Inexact + Ordered>(
    device: impl Into<Runner>,
    data: &(impl Source<Element = T> + ?Sized),
    queries: &(impl Source<Element = T> + ?Sized),
    k: usize,
    metric: Metric,
    options: Options,
    mut distances: &mut (impl Sink<Element = T> + ?Sized),
    mut indices: &mut (impl Sink<Element = i64> + ?Sized),
) -> Result<()> {
    operation("tiled::knn", &[data.shape(), queries.shape()], || {
        let (data, queries) = (HostArray::of(data)?, HostArray::of(queries)?);
        let search = Search::new(&data.shape, &queries.shape, k, metric, options)?;
        let (shape, part_search) = ([queries.shape[0], k], PartSearch { search, data, queries, finishes: true });
        device.into().run(
            part_search.least_room(),
            &mut [(&mut distances, &shape), (&mut indices, &shape)],
            |attempt, out| {
                if shape.contains(&0) {
                    return Ok(());
                }
                let peak =
                    search.peak_of(attempt, &part_search.data)?.max(search.peak_of(attempt, &part_search.queries)?);
                PartSearch { search: search.with_peak(peak), ..part_search.clone() }.run(attempt, out)
            },
        )
    })
}

/// The search of some queries in some of the data.
#[derive(Clone)]
struct PartSearch<'a> {
    search: Search,
    data: HostArray<'a>,
    queries: HostArray<'a>,
    /// Whether the outputs take neighbours and distances, and not candidates and keys.
    finishes: bool,
}

impl PartSearch<'_> {
    fn least_room(&self) -> f64 {
        2.0 * (self.row_cost() + self.query_cost())
    }

    fn row_cost(&self) -> f64 {
        self.search.row_cost(self.data.dtype)
    }

    fn query_cost(&self) -> f64 {
        let (point, ranking) =
            (bytes(DType::F64, &self.data.shape[1..]), 2.0 * bytes(DType::F64, &[self.search.ranked]));
        footprint(point + ranking, point + 8.0 * ranking, ranking)
    }

    fn run(&self, attempt: &Attempt, outputs: &[HostArray]) -> Result<()> {
        if outputs[0].size() == 0 {
            return Ok(());
        }
        // Points without features all tie, so the first are the nearest.
        let rows = if self.data.size() == 0 { self.data.shape[0].min(self.search.ranked) } else { self.data.shape[0] };
        // Keeping the data in one part saves all merging, and is worth tight room for the queries.
        let fits = rows as f64 * self.row_cost() + self.query_cost().max(attempt.room / 16.0) <= attempt.room;
        let parts = if fits { 1 } else { rows.div_ceil(how_many(attempt.room / 2.0, self.row_cost())) };
        let part_len = rows.div_ceil(parts);
        let mut best = Vec::new();
        for first in (0..rows).step_by(part_len) {
            let end = rows.min(first + part_len);
            best = self.search_part(attempt, first..end, end == rows, &best, outputs)?;
        }
        Ok(())
    }

    /// Searches some rows of the data, merges the candidates with the keys and rows in `earlier`, and returns the
    /// merged ones. The last part fills the outputs instead.
    fn search_part(
        &self,
        attempt: &Attempt,
        part: Range<usize>,
        is_last: bool,
        earlier: &[HostArray],
        outputs: &[HostArray],
    ) -> Result<Vec<HostArray<'static>>> {
        let count = self.queries.shape[0];
        let (unit, Search { ranked, metric, .. }) = (self.search.unit(), self.search);
        let searcher =
            Searcher::new(&unit.measure(&attempt.load(&self.data.fetch_rows(&part))?)?, metric, count, ranked)?;
        let later = [key_dtype(attempt.device()), DType::I64].into_iter().filter(|_| !is_last);
        let later = later.map(|dtype| attempt.scratch(dtype, &[count, ranked.min(part.end)]));
        let later = later.collect::<Result<Vec<_>>>()?;

        let plan = |queries: Range<usize>| {
            (queries.len(), std::iter::once(&self.queries).chain(earlier).map(|it| it.fetch_rows(&queries)).collect())
        };
        // Half of what is left is for the searcher's own scratch.
        let longest = attempt.tile_len(part.len() as f64 * self.row_cost(), 2.0 * self.query_cost());
        attempt.pass("knn", count, longest, &plan, &mut |queries, tiles| {
            let mut ranking = searcher.rank(&unit.measure(&tiles[0])?, ranked.min(part.len()))?;
            if let [_, keys, rows] = &tiles[..] {
                ranking = Ranking { keys: keys.clone(), rows: rows.clone() }.merged(&ranking, part.start, ranked)?;
            }
            if is_last && self.finishes {
                ranking = self.search.finished(ranking, queries.start, self.data.dtype)?;
            }
            let targets = if is_last { outputs } else { &later };
            targets
                .iter()
                .zip([ranking.keys, ranking.rows])
                .map(|(to, it)| to.writeback_rows(queries.start, &it))
                .collect()
        })?;
        Ok(later)
    }
}
