//! Work along the first axis, which needs whole columns: an all-to-all transpose there, and another one back.

use ndkeel::Element;
use ndkeel::tiled::{Sink, Source};

use crate::Split;
use crate::call::{Collective, LocalResult};
use crate::exchange::Selection;
use crate::partition::{Partition, row_len};

/// A tiled call, from a source to a sink along some axes.
pub type TiledCall<'a, T, U> =
    &'a dyn Fn(&dyn Source<Element = T>, &mut dyn Sink<Element = U>, &[usize]) -> LocalResult;

impl Collective<'_> {
    /// Whether work along these axes needs the rows of other ranks.
    pub fn crosses_ranks(&self, axes: &[usize]) -> bool {
        self.size > 1 && axes.contains(&0)
    }

    /// Runs `step` on a split array, whose result is split as `rows` says. If the first axis is among `axes` and there
    /// are several ranks, it is the only one.
    pub fn along<T: Element, U: Element>(
        &self,
        axes: &[usize],
        step: TiledCall<T, U>,
        x: &Split<T>,
        (out, rows): (&mut dyn Sink<Element = U>, &Partition),
    ) -> LocalResult {
        if !self.crosses_ranks(axes) {
            return step(x.share(), out, axes);
        }
        // All other axes count as one.
        let all = row_len(x.shape());
        let columns = Partition::even(all, self.size);
        let own = columns.of(self.rank).len();

        let (mut before, mut after) = (self.scratch(&[x.shape()[0], own])?, self.empty_scratch());
        self.exchange(
            (x.share(), &|rank| Selection::columns(columns.of(rank), x.rows().len(), all)),
            (&mut before, &|rank| Selection::rows(x.partition.of(rank), own)),
        )?;
        step(&{ before }, &mut after, axes)?;
        self.exchange(
            (&after, &|rank| Selection::rows(rows.of(rank), own)),
            (out, &|rank| Selection::columns(columns.of(rank), rows.of(self.rank).len(), all)),
        )
    }
}
