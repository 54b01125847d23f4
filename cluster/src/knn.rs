//! Exact nearest neighbours. The data stays where it is. In each round, every rank sends some of its queries to all,
//! ranks its own rows for all the queries that it has received, and merges the candidates for its own queries.

use std::ops::Range;

use ndkeel::Element;
use ndkeel::RealFloat;
use ndkeel::neighbors::{Metric, Options};
use ndkeel::tiled::parts::{Found, Search};
use ndkeel::tiled::{Scratch, Source};

use crate::call::{Collective, LocalResult};
use crate::exchange::Selection;
use crate::output::ResultSink;
use crate::partition::{Partition, even_start};
use crate::window::ArrayWindow;
use crate::{Cluster, Result, Split, SplitSink};

/// Bounds the scratch of a round. Rounds are as long as that allows, since each uploads and prepares the data again.
const MAX_ROUND_BYTES: usize = 1 << 30;
/// A smaller limit on messages makes for shorter rounds too.
const MESSAGES_IN_A_ROUND: usize = 256;
/// A candidate is a key and a row.
const CANDIDATE_BYTES: usize = 16;

/// [`tiled::knn`](ndkeel::tiled::knn) on split data and queries, with exactly the results of the resident call.
///
/// The results are split like the queries, which one rank may hold alone. Indices count the rows of the whole data.
///
/// # Errors
///
/// Those of the tiled call.
pub fn knn<T: RealFloat>(
    cluster: &Cluster,
    data: &Split<T>,
    queries: &Split<T>,
    k: usize,
    metric: Metric,
    distances: &mut (impl SplitSink<T> + ?Sized),
    indices: &mut (impl SplitSink<i64> + ?Sized),
) -> Result<()> {
    knn_with(cluster, data, queries, k, metric, Options::default(), distances, indices)
}

/// [`knn`], with options.
///
/// # Errors
///
/// Those of the tiled call.
#[expect(clippy::too_many_arguments, reason = "those of the tiled call")]
pub fn knn_with<T: RealFloat>(
    cluster: &Cluster,
    data: &Split<T>,
    queries: &Split<T>,
    k: usize,
    metric: Metric,
    options: Options,
    distances: &mut (impl SplitSink<T> + ?Sized),
    indices: &mut (impl SplitSink<i64> + ?Sized),
) -> Result<()> {
    cluster.call("knn", |call| {
        call.agree(format_args!("{data:?}, {queries:?}, k = {k}, {metric:?}, {options:?}"))?;
        let search = Search::new(data.shape(), queries.shape(), k, metric, options)?;
        let shape = [queries.shape()[0], k];
        let mut distances = ResultSink::split(call, distances, &shape, &queries.partition)?;
        let mut indices = ResultSink::split(call, indices, &shape, &queries.partition)?;
        if !shape.contains(&0) {
            find(call, search, data, queries, k, (&mut distances, &mut indices))?;
        }
        call.finish(&mut [&mut distances, &mut indices])
    })
}

fn find<T: RealFloat>(
    call: &Collective,
    search: Search,
    data: &Split<T>,
    queries: &Split<T>,
    k: usize,
    (distances, indices): (&mut ResultSink<T>, &mut ResultSink<i64>),
) -> LocalResult {
    let peak = search.peak(call.runner, data.share())?.max(search.peak(call.runner, queries.share())?);
    let search = search.with_peak(call.gather(&[peak])?.into_iter().fold(0.0, f64::max));
    let widths = Partition::of_lengths((0..call.size).map(|rank| search.candidates(data.partition.of(rank).len())));

    let features = queries.shape()[1];
    let rounds = count_rounds(call, queries, search.candidates(data.shape()[0]), widths.total());
    for round in 0..rounds {
        let queries_of = |rank| {
            let held = queries.partition.of(rank).len();
            even_start(held, rounds, round)..even_start(held, rounds, round + 1)
        };
        let (own, round_rows) =
            (queries_of(call.rank), Partition::of_lengths((0..call.size).map(|rank| queries_of(rank).len())));
        let mut round_queries = call.scratch(&[round_rows.total(), features])?;
        call.exchange(
            (queries.share(), &|_| Selection::rows(own.clone(), features)),
            (&mut round_queries, &|rank| Selection::rows(round_rows.of(rank), features)),
        )?;
        let (mut keys, mut rows) = (call.empty_scratch(), call.empty_scratch());
        search.rank(call.runner, data.share(), &{ round_queries }, &mut keys, &mut rows)?;
        let (keys, rows) = (send_back(call, keys, &round_rows, &widths)?, send_back(call, rows, &round_rows, &widths)?);

        let lists = |rank| (list(&keys, own.len(), widths.of(rank)), list(&rows, own.len(), widths.of(rank)));
        let lists: Vec<_> = (0..call.size).map(lists).collect();
        let found = lists.iter().enumerate().map(|(rank, it)| Found::new(data.partition.of(rank).start, &it.0, &it.1));
        search.merge(
            call.runner,
            &found.collect::<Vec<_>>(),
            queries.rows().start + own.start,
            &mut ArrayWindow::new(distances.all(), own.start * k, &[own.len(), k]),
            &mut ArrayWindow::new(indices.all(), own.start * k, &[own.len(), k]),
        )?;
    }
    Ok(())
}

/// The rounds that it takes to bound a rank's scratch: the queries that it receives, with `each` candidates for a
/// query, and the lists that it gets back, with `all`.
fn count_rounds<T: Element>(call: &Collective, queries: &Split<T>, each: usize, all: usize) -> usize {
    let round_bytes = MAX_ROUND_BYTES.min(MESSAGES_IN_A_ROUND * call.link.message_limit);
    let rounds_for = |count: usize, bytes: usize| count.div_ceil((round_bytes / bytes).max(1));
    let (count, point) = (queries.shape()[0], queries.shape()[1] * size_of::<T>());
    let most_held = (0..call.size).map(|rank| queries.partition.of(rank).len()).max().unwrap_or(0);
    let [found, returned] = [each, all].map(|candidates| candidates.saturating_mul(CANDIDATE_BYTES));
    rounds_for(count, found.saturating_add(point)).max(rounds_for(most_held, returned))
}

/// Sends each rank the lists for its queries. Returns those for this rank's, one matrix from each rank after another.
fn send_back<U: Element>(
    call: &Collective,
    found: Scratch<U>,
    round_rows: &Partition,
    widths: &Partition,
) -> LocalResult<Scratch<U>> {
    let (queries, width) = (round_rows.of(call.rank).len(), widths.of(call.rank).len());
    let mut lists = call.scratch(&[queries * widths.total()])?;
    call.exchange(
        (&found, &|rank| Selection::rows(round_rows.of(rank), width)),
        (&mut lists, &|rank| Selection::rows(widths.of(rank), queries)),
    )?;
    Ok(lists)
}

/// One rank's matrix among those that [`send_back`] returns.
fn list<U: Element>(lists: &Scratch<U>, queries: usize, place: Range<usize>) -> impl Source<Element = U> {
    ArrayWindow::new(lists, queries * place.start, &[queries, place.len()])
}
