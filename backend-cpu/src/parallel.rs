//! Splits work, and the outputs that it writes, among threads.
//!
//! Costs are counted in simple operations on one element, such as a load or an addition.

use std::ops::Range;

use ndkeel_core::Result;
use ndkeel_core::backend::host::threads;
use rayon::prelude::*;

/// The least work that repays waking a thread.
const GRAIN: usize = 1 << 18;
/// The fewest elements that any job shares among threads: two halves that a quicksort sorts side by side.
const FEWEST_SHARED: usize = 1 << 15;
/// More tasks than threads even out their differences in speed.
const TASKS_PER_THREAD: usize = 4;
/// Large enough for `memcpy` to reach its full speed.
const COPY_CHUNK_BYTES: usize = 1 << 20;

/// Whether work of this cost is done sooner by two threads, and there are two. If so, rayon is ready for use.
pub fn is_worthwhile(cost: usize) -> bool {
    cost >= 2 * GRAIN && threads() > 1
}

/// Starts rayon's pool for a job on so many elements that calls rayon itself.
pub fn prepare_for(elements: usize) {
    if elements >= FEWEST_SHARED {
        threads();
    }
}

/// The outputs of a sequence of work items, which can be cut between any two items.
pub trait SplitOff: Send {
    /// Keeps the outputs of the first `at` items, and returns those of the rest. At least one item is in the rest.
    fn split_off(&mut self, at: usize) -> Self;
}

/// A slice with `chunk_len` elements for each work item. The last chunk may be shorter.
pub struct Chunks<'a, T> {
    pub elements: &'a mut [T],
    pub chunk_len: usize,
}

impl<'a, T> Chunks<'a, T> {
    pub fn new(elements: &'a mut [T], chunk_len: usize) -> Self {
        Self { elements, chunk_len }
    }
}

impl<T: Send> SplitOff for Chunks<'_, T> {
    fn split_off(&mut self, at: usize) -> Self {
        let later;
        (self.elements, later) = std::mem::take(&mut self.elements).split_at_mut(at * self.chunk_len);
        Self::new(later, self.chunk_len)
    }
}

/// For tasks that share their output.
impl SplitOff for () {
    fn split_off(&mut self, _: usize) {}
}

impl<A: SplitOff, B: SplitOff> SplitOff for (A, B) {
    fn split_off(&mut self, at: usize) -> Self {
        (self.0.split_off(at), self.1.split_off(at))
    }
}

/// Whether [`for_each_part`] gives these items to more than one task.
pub fn is_split(count: usize, item_cost: usize) -> bool {
    count > 1 && is_worthwhile(count.saturating_mul(item_cost))
}

type PartTask<'a, S> = &'a (dyn Fn(Range<usize>, S) -> Result<()> + Sync);

/// Calls `task` on disjoint ranges that cover `0..count`, each with its part of `outputs`. Results must not depend on
/// where the ranges are cut.
pub fn for_each_part<S: SplitOff>(count: usize, item_cost: usize, outputs: S, task: PartTask<S>) -> Result<()> {
    if !is_split(count, item_cost) {
        return task(0..count, outputs);
    }
    let tasks = (count.saturating_mul(item_cost) / GRAIN).min(TASKS_PER_THREAD * threads());
    bisect(0..count, count.div_ceil(tasks), outputs, task)
}

/// Halves `items` until ranges of `task_len` are left.
fn bisect<S: SplitOff>(items: Range<usize>, task_len: usize, mut outputs: S, task: PartTask<S>) -> Result<()> {
    if items.len() <= task_len {
        return task(items, outputs);
    }
    let half = items.len().div_ceil(task_len) / 2 * task_len;
    let (later_outputs, middle) = (outputs.split_off(half), items.start + half);
    let (earlier, later) = rayon::join(
        || bisect(items.start..middle, task_len, outputs, task),
        || bisect(middle..items.end, task_len, later_outputs, task),
    );
    earlier.and(later)
}

/// The range at `index` among consecutive ranges of `len`.
pub fn nth(index: usize, len: usize) -> Range<usize> {
    index * len..(index + 1) * len
}

/// The range at `index` when `0..total` is cut into pieces of `len`. The last may be shorter.
pub fn piece(index: usize, len: usize, total: usize) -> Range<usize> {
    index * len..total.min((index + 1) * len)
}

/// Cuts `range` into pieces of `len`. The last may be shorter.
pub fn pieces(range: Range<usize>, len: usize) -> impl DoubleEndedIterator<Item = Range<usize>> {
    (0..range.len().div_ceil(len)).map(move |index| {
        let start = range.start + index * len;
        start..range.end.min(start + len)
    })
}

/// Copies between slices of one length.
pub fn copy(source: &[u8], target: &mut [u8]) {
    if source.len() < 2 * COPY_CHUNK_BYTES || threads() == 1 {
        return target.copy_from_slice(source);
    }
    let chunks = target.par_chunks_mut(COPY_CHUNK_BYTES).zip(source.par_chunks(COPY_CHUNK_BYTES));
    chunks.for_each(|(target, source)| target.copy_from_slice(source));
}
