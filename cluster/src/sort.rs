//! Sorting. A single lane across the ranks takes a sample sort; several are shared out by a transpose.
//!
//! Each rank sorts its share, and cuts it at splitters that are found from samples. Sampling goes on until they are
//! exact, so each rank receives as many elements as it had, and each element is sent at most once. Equal keys are told
//! apart by their rank and position, which makes the sort stable, and cuts through any number of duplicates.

use std::ops::Range;

use ndkeel::tiled::{self, Scratch, Sink, Source, parts};
use ndkeel::{Axis, Order, Ordered};

use crate::call::{Collective, LocalResult};
use crate::exchange::Selection;
use crate::output::ResultSink;
use crate::partition::{Partition, row_len};
use crate::transpose::TiledCall;
use crate::{Cluster, Result, Split, SplitSink};

/// [`tiled::sort`] of a split array, with exactly the result of the resident call. It is split like the input.
///
/// # Errors
///
/// Those of the tiled call.
pub fn sort<T: Ordered>(
    cluster: &Cluster,
    x: &Split<T>,
    out: &mut (impl SplitSink<T> + ?Sized),
    axis: impl Axis,
) -> Result<()> {
    sort_with(cluster, x, out, axis, Order::Ascending)
}

/// [`sort`], in either order.
///
/// # Errors
///
/// Those of the tiled call.
pub fn sort_with<T: Ordered>(
    cluster: &Cluster,
    x: &Split<T>,
    out: &mut (impl SplitSink<T> + ?Sized),
    axis: impl Axis,
    order: Order,
) -> Result<()> {
    cluster.call("sort", |call| {
        let axes = parts::resolve(axis, x.shape().len())?.axes;
        call.agree(format_args!("{x:?} along {axes:?}, {order:?}"))?;
        let mut out = ResultSink::split(call, out, x.shape(), &x.partition)?;
        if call.crosses_ranks(&axes) && row_len(x.shape()) == 1 {
            sample_sort(call, x, &mut out.all(), order)?;
        } else {
            let step: TiledCall<T, T> = &|x, out, axes| tiled::sort_with(call.runner, x, out, axes[0], order);
            call.along(&axes, step, x, (&mut out.all(), &x.partition))?;
        }
        call.finish(&mut [&mut out])
    })
}

fn sample_sort<T: Ordered>(
    call: &Collective,
    x: &Split<T>,
    out: &mut dyn Sink<Element = T>,
    order: Order,
) -> LocalResult {
    let mut sorted = call.empty_scratch();
    tiled::sort_with(call.runner, x.share(), &mut sorted, 0, order)?;
    let cuts = find_cuts(call, &SortedShare { sorted: &sorted, order }, &x.partition)?;
    let piece = |from: usize, to: usize| cuts[to].undecided[from].start..cuts[to + 1].undecided[from].start;

    let arriving = Partition::of_lengths((0..call.size).map(|rank| piece(rank, call.rank).len()));
    let mut runs = call.scratch(&[arriving.total()])?;
    call.exchange(
        (&{ sorted }, &|rank| Selection::rows(piece(call.rank, rank), 1)),
        (&mut runs, &|rank| Selection::rows(arriving.of(rank), 1)),
    )?;
    tiled::sort_with(call.runner, &runs, out, 0, order)
}

/// The cut before each rank's part of the result, and after the last. All ranks come to the same ones.
fn find_cuts<T: Ordered>(call: &Collective, keys: &SortedShare<T>, rows: &Partition) -> LocalResult<Vec<GlobalCut>> {
    let mut cuts: Vec<_> = (0..=call.size).map(|rank| GlobalCut::new(rows, call.size, rank)).collect();
    while cuts.iter().any(|cut| cut.undecided.iter().any(|undecided| !undecided.is_empty())) {
        let sample = |cut: &GlobalCut| cut.middle(call.rank).map_or(Ok(0), |position| keys.at(position));
        let samples = call.gather(&cuts.iter().map(sample).collect::<LocalResult<Vec<_>>>()?)?;
        let splitters = cuts.iter().enumerate().map(|(number, cut)| cut.median(of_cut(&samples, number, call.size)));
        let splitters: Vec<_> = splitters.collect();

        let ends = cuts.iter().zip(&splitters).map(|(cut, splitter)| {
            splitter.map_or(Ok(0), |splitter| keys.end_of(splitter, call.rank, cut.undecided[call.rank].clone()))
        });
        let ends = call.gather(&ends.collect::<LocalResult<Vec<_>>>()?)?;
        for (number, (cut, splitter)) in cuts.iter_mut().zip(splitters).enumerate() {
            if let Some(splitter) = splitter {
                cut.narrow(splitter, of_cut(&ends, number, call.size));
            }
        }
    }
    Ok(cuts)
}

/// Each rank's entry for one cut, among those gathered for all.
fn of_cut<E: Copy>(gathered: &[E], number: usize, ranks: usize) -> impl Iterator<Item = E> + Clone {
    gathered.iter().copied().skip(number).step_by(ranks + 1)
}

/// An element's key, rank and position. No two are equal, and they order as the result does.
type Splitter = (u64, usize, usize);

/// A place in the result, as a place in each rank's sorted share.
struct GlobalCut {
    /// How many elements of the result come before the cut.
    before: usize,
    /// In each share, the positions that may yet fall on either side.
    undecided: Vec<Range<usize>>,
}

impl GlobalCut {
    fn new(rows: &Partition, ranks: usize, rank: usize) -> Self {
        let before = rows.spanned_by(0..rank).len();
        let undecided = |len: usize| len.saturating_sub(rows.total() - before)..len.min(before);
        Self { before, undecided: (0..ranks).map(|rank| undecided(rows.of(rank).len())).collect() }
    }

    fn middle(&self, rank: usize) -> Option<usize> {
        let undecided = &self.undecided[rank];
        (!undecided.is_empty()).then(|| undecided.start.midpoint(undecided.end))
    }

    /// The median of the samples, weighted by how many undecided elements each stands for. At least a quarter of those
    /// elements lie on each side of it.
    fn median(&self, samples: impl Iterator<Item = u64>) -> Option<Splitter> {
        let samples = samples.enumerate().filter_map(|(rank, key)| Some((key, rank, self.middle(rank)?)));
        let mut samples: Vec<_> = samples.collect();
        samples.sort_unstable();
        let (total, mut passed) = (self.undecided.iter().map(Range::len).sum::<usize>(), 0);
        samples.into_iter().find(|&(_, rank, _)| {
            passed += self.undecided[rank].len();
            2 * passed >= total
        })
    }

    /// Narrows the undecided ranges. `ends` gives, for each share, the end of the elements up to and including the
    /// splitter.
    fn narrow(&mut self, (_, holder, _): Splitter, ends: impl Iterator<Item = usize> + Clone) {
        let count: usize = ends.clone().sum();
        for (rank, (undecided, end)) in self.undecided.iter_mut().zip(ends).enumerate() {
            *undecided = match count.cmp(&self.before) {
                std::cmp::Ordering::Less => end..undecided.end,
                std::cmp::Ordering::Equal => end..end,
                std::cmp::Ordering::Greater => undecided.start..end - usize::from(rank == holder),
            };
        }
    }
}

/// This rank's sorted share.
struct SortedShare<'a, T: Ordered> {
    sorted: &'a Scratch<T>,
    order: Order,
}

impl<T: Ordered> SortedShare<'_, T> {
    fn at(&self, position: usize) -> LocalResult<u64> {
        let mut value = [T::default()];
        self.sorted.read_at(position, &mut value)?;
        Ok(parts::sort_key(value[0], self.order))
    }

    /// The first position in `undecided` that comes after `splitter`.
    fn end_of(&self, splitter: Splitter, rank: usize, mut undecided: Range<usize>) -> LocalResult<usize> {
        while !undecided.is_empty() {
            let middle = undecided.start.midpoint(undecided.end);
            undecided = if (self.at(middle)?, rank, middle) <= splitter {
                middle + 1..undecided.end
            } else {
                undecided.start..middle
            };
        }
        Ok(undecided.start)
    }
}
