//! The binary tree over the ranks, along which small results go up to rank 0 and come back down.
//!
//! A result that all ranks must share is computed once, on one of them. Devices and budgets may differ, and with them
//! the last bits of a sum and the signs of a factorization.

use std::ops::Range;

use ndkeel::ndarray::aview1;
use ndkeel::tiled::parts::Merge;
use ndkeel::tiled::{Runner, Scratch, Sink, Source};
use ndkeel::{Array, Element};

use crate::call::{Collective, LocalResult};
use crate::error::fail;
use crate::exchange::{Selection, buffer};
use crate::partition::Partition;

/// Two neighbouring groups of ranks that become one. The first rank of a group acts for it.
#[derive(Clone, Copy)]
pub struct GroupPair {
    pub head: usize,
    pub tail: usize,
}

impl GroupPair {
    pub fn groups(self) -> [Range<usize>; 2] {
        [self.head..self.tail, self.tail..2 * self.tail - self.head]
    }
}

impl Collective<'_> {
    /// For each level from the leaves up, the pair in which this rank acts, if any.
    pub fn levels(&self) -> impl DoubleEndedIterator<Item = Option<GroupPair>> {
        (0..self.size.next_power_of_two().ilog2()).map(|level| {
            let head = self.rank >> (level + 1) << (level + 1);
            let tail = head + (1 << level);
            ([head, tail].contains(&self.rank) && tail < self.size).then_some(GroupPair { head, tail })
        })
    }

    /// The first elements of what rank 0 holds, as an array of this shape on every rank.
    pub fn broadcast<T: Element>(&self, held: &dyn Source<Element = T>, shape: &[usize]) -> LocalResult<Scratch<T>> {
        let mut values = self.scratch(shape)?;
        self.copy(held, Selection::all(shape).only_if(self.rank == 0), &mut values)?;
        for pair in self.levels().rev() {
            self.hand_over(pair.map(|pair| [pair.head, pair.tail]), &mut values)?;
        }
        Ok(values)
    }

    /// [`broadcast`](Self::broadcast), from device to device.
    pub fn broadcast_array<T: Element>(&self, held: Option<Array<T>>, shape: &[usize]) -> LocalResult<Array<T>> {
        let held = held.map(|array| array.to_vec()).transpose()?.unwrap_or_default();
        upload(self.runner, &self.broadcast(&aview1(&held), shape)?)
    }

    /// Merges the arrays of the ranks that have any `rows`, in their order. At least one rank has rows.
    pub fn combine<T: Element>(
        &self,
        mut own: Option<Array<T>>,
        shape: &[usize],
        rows: &Partition,
        merge: Merge<T>,
    ) -> LocalResult<Array<T>> {
        for pair in self.levels() {
            let pair = pair.filter(|pair| !rows.spanned_by(pair.groups()[1].clone()).is_empty());
            let mut values = if pair.is_some() { self.scratch(shape)? } else { self.empty_scratch() };
            if let Some(array) = own.take_if(|_| pair.is_some_and(|pair| pair.tail == self.rank)) {
                values.write_at(0, &array.to_vec()?)?;
            }
            self.hand_over(pair.map(|pair| [pair.tail, pair.head]), &mut values)?;
            if pair.is_some_and(|pair| pair.head == self.rank) {
                let later = upload(self.runner, &values)?;
                let merged = own.map_or_else(|| Ok(later.clone()), |earlier| merge(&earlier, &later))?;
                if merged.shape() != shape {
                    fail!(Shape, "merging arrays of shape {shape:?} must keep it, but gave {:?}", merged.shape());
                }
                own = Some(merged);
            }
        }
        self.broadcast_array(own, shape)
    }

    /// Copies `values` from the first of two ranks to the second.
    fn hand_over<T: Element>(&self, ends: Option<[usize; 2]>, values: &mut Scratch<T>) -> LocalResult {
        let (all, mut nothing) = (Selection::all(values.shape()), self.empty_scratch());
        let is_sender = ends.is_some_and(|[sender, _]| sender == self.rank);
        let (from, to) = if is_sender { (&*values, &mut nothing) } else { (&nothing, values) };
        self.exchange(
            (from, &|rank| all.only_if(ends == Some([self.rank, rank]))),
            (to, &|rank| all.only_if(ends == Some([rank, self.rank]))),
        )
    }
}

pub fn upload<T: Element>(runner: &Runner, values: &Scratch<T>) -> LocalResult<Array<T>> {
    let mut all = buffer(values.shape().iter().product())?;
    values.read_at(0, &mut all)?;
    Array::from_slice(runner.device(), &all, values.shape())
}
