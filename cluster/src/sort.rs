//! Sorting. A single lane across the ranks takes a sample sort; several are shared out by a transpose.
//!
//! Each rank sorts its share, and cuts it at splitters that are found from samples. Sampling goes on until they are
//! exact, so each rank receives as many elements as it had, and each element is sent at most once. Equal keys are told
//! apart by their rank and position, which makes the sort stable, and cuts through any number of duplicates.

use std::ops::Range;

use ndkeel::tiled::{self, Scratch, Sink, Source, parts};
use ndkeel::{Axis, Order, Ordered};

use crate::call::{Call, Local};
use crate::exchange::Block;
use crate::output::Output;
use crate::partition::{Partition, row_len};
use crate::transpose::Step;
use crate::{Cluster, Result, Split, SplitSink};

/// [`tiled::sort`] of a split array, with the very result of the resident call. It is split like the input.
///
/// # Errors
///
/// Those of its twin.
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
/// Those of its twin.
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
        let mut out = Output::split(call, out, x.shape(), &x.partition)?;
        if call.crosses_ranks(&axes) && row_len(x.shape()) == 1 {
            sample_sort(call, x, &mut out.all(), order)?;
        } else {
            let step: Step<T, T> = &|x, out, axes| tiled::sort_with(call.runner, x, out, axes[0], order);
            call.along(&axes, step, x, (&mut out.all(), &x.partition))?;
        }
        call.finish(&mut [&mut out])
    })
}

fn sample_sort<T: Ordered>(call: &Call, x: &Split<T>, out: &mut dyn Sink<Element = T>, order: Order) -> Local {
    let mut sorted = call.empty();
    tiled::sort_with(call.runner, x.share(), &mut sorted, 0, order)?;
    let cuts = find_cuts(call, &Keys { sorted: &sorted, order }, &x.partition)?;
    let piece = |from: usize, to: usize| cuts[to].open[from].start..cuts[to + 1].open[from].start;

    let arriving = Partition::of_lengths((0..call.size).map(|rank| piece(rank, call.rank).len()));
    let mut runs = call.scratch(&[arriving.total()])?;
    call.exchange(
        (&{ sorted }, &|rank| Block::rows(piece(call.rank, rank), 1)),
        (&mut runs, &|rank| Block::rows(arriving.of(rank), 1)),
    )?;
    tiled::sort_with(call.runner, &runs, out, 0, order)
}

/// The cut before each rank's part of the result, and after the last. All ranks come to the same ones.
fn find_cuts<T: Ordered>(call: &Call, keys: &Keys<T>, rows: &Partition) -> Local<Vec<Cut>> {
    let mut cuts: Vec<_> = (0..=call.size).map(|rank| Cut::new(rows, call.size, rank)).collect();
    while cuts.iter().any(|cut| cut.open.iter().any(|open| !open.is_empty())) {
        let sample = |cut: &Cut| cut.middle(call.rank).map_or(Ok(0), |position| keys.at(position));
        let samples = call.gather(&cuts.iter().map(sample).collect::<Local<Vec<_>>>()?)?;
        let splitters = cuts.iter().enumerate().map(|(number, cut)| cut.median(of_cut(&samples, number, call.size)));
        let splitters: Vec<_> = splitters.collect();

        let ends = cuts.iter().zip(&splitters).map(|(cut, splitter)| {
            splitter.map_or(Ok(0), |splitter| keys.end_of(splitter, call.rank, cut.open[call.rank].clone()))
        });
        let ends = call.gather(&ends.collect::<Local<Vec<_>>>()?)?;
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
type Element = (u64, usize, usize);

/// A place in the result, as a place in each rank's sorted share.
struct Cut {
    /// How many elements come before it.
    before: usize,
    /// In each share, the positions that may yet fall on either side.
    open: Vec<Range<usize>>,
}

impl Cut {
    fn new(rows: &Partition, ranks: usize, rank: usize) -> Self {
        let before = rows.spanned_by(0..rank).len();
        let open = |len: usize| len.saturating_sub(rows.total() - before)..len.min(before);
        Self { before, open: (0..ranks).map(|rank| open(rows.of(rank).len())).collect() }
    }

    fn middle(&self, rank: usize) -> Option<usize> {
        let open = &self.open[rank];
        (!open.is_empty()).then(|| open.start.midpoint(open.end))
    }

    /// The median of the samples, weighted by how many elements each stands for. A quarter of those at least lie on
    /// each side of it.
    fn median(&self, samples: impl Iterator<Item = u64>) -> Option<Element> {
        let samples = samples.enumerate().filter_map(|(rank, key)| Some((key, rank, self.middle(rank)?)));
        let mut samples: Vec<_> = samples.collect();
        samples.sort_unstable();
        let (total, mut passed) = (self.open.iter().map(Range::len).sum::<usize>(), 0);
        samples.into_iter().find(|&(_, rank, _)| {
            passed += self.open[rank].len();
            2 * passed >= total
        })
    }

    /// `ends` says for each share where the elements up to and with `splitter` end.
    fn narrow(&mut self, (_, holder, _): Element, ends: impl Iterator<Item = usize> + Clone) {
        let count: usize = ends.clone().sum();
        for (rank, (open, end)) in self.open.iter_mut().zip(ends).enumerate() {
            *open = match count.cmp(&self.before) {
                std::cmp::Ordering::Less => end..open.end,
                std::cmp::Ordering::Equal => end..end,
                std::cmp::Ordering::Greater => open.start..end - usize::from(rank == holder),
            };
        }
    }
}

/// This rank's sorted share.
struct Keys<'a, T: Ordered> {
    sorted: &'a Scratch<T>,
    order: Order,
}

impl<T: Ordered> Keys<'_, T> {
    fn at(&self, position: usize) -> Local<u64> {
        let mut value = [T::default()];
        self.sorted.read_at(position, &mut value)?;
        Ok(parts::sort_key(value[0], self.order))
    }

    /// The first position in `open` that comes after `splitter`.
    fn end_of(&self, splitter: Element, rank: usize, mut open: Range<usize>) -> Local<usize> {
        while !open.is_empty() {
            let middle = open.start.midpoint(open.end);
            open = if (self.at(middle)?, rank, middle) <= splitter { middle + 1..open.end } else { open.start..middle };
        }
        Ok(open.start)
    }
}
