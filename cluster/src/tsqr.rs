//! Tall-and-skinny QR across ranks. Each rank factors its share, and pairs of triangles are stacked and factored up the
//! tree. This is the QR tree of `tiled`, with further levels on top.
//!
//! Beside `a = q r`, a second matrix `b` is reduced to `qᴴ b` on the way. It may have no columns.

use ndkeel::Float;
use ndkeel::tiled::{self, Runner, Scratch, Sink, Source, parts};

use crate::Split;
use crate::call::{Collective, LocalResult};
use crate::error::fail;
use crate::exchange::Selection;
use crate::partition::Partition;
use crate::tree::GroupPair;

/// Factors this rank's share into `q`, if that is wanted, `r` and `qᴴ b`.
pub type FactorShare<'a, T> =
    &'a dyn Fn(Option<&mut dyn Sink<Element = T>>, &mut Scratch<T>, &mut Scratch<T>) -> LocalResult;

pub struct Tsqr<'a> {
    pub call: &'a Collective<'a>,
    pub runner: &'a Runner,
    pub rows: &'a Partition,
    /// The columns of `a`.
    pub width: usize,
    pub keeps_q: bool,
}

/// A factorization whose `q` is still a product of its levels.
pub struct TsqrFactors<T: Float> {
    /// The triangle of the whole matrix, on rank 0.
    pub r: Scratch<T>,
    /// `qᴴ b`, on rank 0.
    pub reduced: Scratch<T>,
    /// This rank's `q` of its share, and then of each stack that it factored.
    qs: Vec<Scratch<T>>,
}

impl<'a> Tsqr<'a> {
    /// Returns `[m, n, min(m, n)]` for an `m` × `n` matrix, and the tree that factors it.
    pub fn plan<T: Float>(call: &'a Collective, a: &'a Split<T>, keeps_q: bool) -> LocalResult<([usize; 3], Self)> {
        let &[m, n] = a.shape() else {
            let shape = a.shape();
            fail!(Shape, "it takes one matrix, not shape {shape:?}; for a batch, make the tiled call on each share");
        };
        Ok(([m, n, m.min(n)], Self { call, runner: call.runner, rows: &a.partition, width: n, keeps_q }))
    }

    pub fn factor<T: Float>(&self, leaf: FactorShare<T>) -> LocalResult<TsqrFactors<T>> {
        let call = self.call;
        let mut factored = TsqrFactors { r: call.empty_scratch(), reduced: call.empty_scratch(), qs: Vec::new() };
        self.step(&mut factored, leaf)?;
        for pair in call.levels() {
            let (r, reduced) = (self.stack(pair, &factored.r)?, self.stack(pair, &factored.reduced)?);
            if self.is_head(pair) {
                self.step(&mut factored, &|q, top, beside| {
                    parts::qr_beside(self.runner, &r, &reduced, q, top, beside)
                })?;
            }
        }
        Ok(factored)
    }

    /// Writes this rank's rows of `q` times `right`, which rank 0 holds and which has so many `columns`.
    pub fn write_q_times<T: Float>(
        &self,
        TsqrFactors { mut qs, .. }: TsqrFactors<T>,
        (mut right, columns): (Scratch<T>, usize),
        out: &mut dyn Sink<Element = T>,
    ) -> LocalResult {
        let call = self.call;
        for pair in call.levels().rev() {
            let mut stack = call.empty_scratch();
            if let Some(q) = qs.pop_if(|_| self.is_head(pair)) {
                tiled::matmul(self.runner, &q, &right, &mut stack)?;
            }
            if let Some(pair) = pair {
                right = call.scratch(&[self.heights(pair)[usize::from(call.rank == pair.tail)], columns])?;
            }
            let own = Selection::all(right.shape());
            call.exchange(
                (&stack, &|rank| self.place_in_stack(pair, rank, columns)),
                (&mut right, &|rank| own.only_if(pair.is_some_and(|pair| rank == pair.head))),
            )?;
        }
        tiled::matmul(self.runner, &qs[0], &right, out)
    }

    fn step<T: Float>(&self, factored: &mut TsqrFactors<T>, factor: FactorShare<T>) -> LocalResult {
        let mut q = self.keeps_q.then(|| self.call.empty_scratch());
        factor(q.as_mut().map(|q| q as _), &mut factored.r, &mut factored.reduced)?;
        factored.qs.extend(q);
        Ok(())
    }

    /// On the head of a pair, its own matrix on top of the tail's.
    fn stack<T: Float>(&self, pair: Option<GroupPair>, own: &Scratch<T>) -> LocalResult<Scratch<T>> {
        let (all, columns) = (Selection::all(own.shape()), own.shape()[1]);
        let height = pair.filter(|_| self.is_head(pair)).map_or(0, |pair| self.heights(pair).iter().sum());
        let mut stack = self.call.scratch(&[height, columns])?;
        self.call.exchange(
            (own, &|rank| all.only_if(pair.is_some_and(|pair| rank == pair.head))),
            (&mut stack, &|rank| self.place_in_stack(pair, rank, columns)),
        )?;
        Ok(stack)
    }

    /// Where the rows of `rank` lie in this rank's stack, if it has one.
    fn place_in_stack(&self, pair: Option<GroupPair>, rank: usize, columns: usize) -> Selection {
        let Some(pair) = pair.filter(|_| self.is_head(pair)) else { return Selection::default() };
        let [upper, lower] = self.heights(pair);
        let rows = if rank == pair.head { 0..upper } else { upper..upper + lower };
        Selection::rows(rows, columns).only_if([pair.head, pair.tail].contains(&rank))
    }

    /// The rows of each group's triangle.
    fn heights(&self, pair: GroupPair) -> [usize; 2] {
        pair.groups().map(|group| self.rows.spanned_by(group).len().min(self.width))
    }

    fn is_head(&self, pair: Option<GroupPair>) -> bool {
        pair.is_some_and(|pair| pair.head == self.call.rank)
    }
}
