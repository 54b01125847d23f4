//! Moves array data between ranks, a bounded message at a time. All such data goes through here.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::thread;

use ndkeel::Element;
use ndkeel::tiled::{Sink, Source};

use crate::call::{Collective, LocalResult};
use crate::error::fail;

/// Positions in an array: `runs` of `len` each, that start `stride` apart.
#[derive(Clone, Copy, Default)]
pub struct Selection {
    first: usize,
    runs: usize,
    len: usize,
    stride: usize,
}

impl Selection {
    pub fn all(shape: &[usize]) -> Self {
        Self::rows(0..1, shape.iter().product())
    }

    pub fn rows(rows: Range<usize>, row_len: usize) -> Self {
        Self { first: rows.start * row_len, runs: 1, len: rows.len() * row_len, stride: 0 }
    }

    pub fn columns(columns: Range<usize>, rows: usize, row_len: usize) -> Self {
        Self { first: columns.start, runs: rows, len: columns.len(), stride: row_len }
    }

    /// This selection if `condition` holds, and otherwise an empty one.
    pub fn only_if(self, condition: bool) -> Self {
        if condition { self } else { Self::default() }
    }

    fn size(self) -> usize {
        self.runs * self.len
    }

    /// The runs that hold `len` selected elements from number `start` on: each run's position in the array, and its
    /// range within `0..len`.
    fn runs_of(self, start: usize, len: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
        let mut done = 0;
        std::iter::from_fn(move || {
            let (run, within) = (done < len).then(|| ((start + done) / self.len, (start + done) % self.len))?;
            let place = done..len.min(done + self.len - within);
            done = place.end;
            Some((self.first + run * self.stride + within, place))
        })
    }

    /// The positions of `len` selected elements from number `start` on, if they are one run and so need no packing.
    fn as_one_run(self, start: usize, len: usize) -> Option<Range<usize>> {
        let (first, place) = self.runs_of(start, len).next()?;
        (place.len() == len).then_some(first..first + len)
    }

    fn as_bytes_in<T: Element>(self, to: &mut dyn Sink<Element = T>, start: usize, len: usize) -> Option<&mut [u8]> {
        T::as_bytes_mut(to.lend_mut()?.get_mut(self.as_one_run(start, len)?)?)
    }

    fn read<T: Element>(self, from: &dyn Source<Element = T>, start: usize, out: &mut [T]) -> LocalResult {
        let lent = from.lend();
        self.runs_of(start, out.len()).try_for_each(|(first, place)| {
            match lent.and_then(|all| all.get(first..first + place.len())) {
                Some(run) => out[place].copy_from_slice(run),
                None => from.read_at(first, &mut out[place])?,
            }
            Ok(())
        })
    }

    fn write<T: Element>(self, to: &mut dyn Sink<Element = T>, start: usize, values: &[T]) -> LocalResult {
        let mut runs = self.runs_of(start, values.len());
        match to.lend_mut() {
            Some(all) => runs.for_each(|(first, place)| all[first..][..place.len()].copy_from_slice(&values[place])),
            None => runs.try_for_each(|(first, place)| to.write_at(first, &values[place]))?,
        }
        Ok(())
    }
}

impl Collective<'_> {
    /// Sends `outgoing(rank)` of `from` to each rank, this one included, and stores what it sends in `incoming(rank)`
    /// of `to`. Both ends must come to the same size, from numbers that they have agreed on.
    pub fn exchange<T: Element>(
        &self,
        (from, outgoing): (&dyn Source<Element = T>, &dyn Fn(usize) -> Selection),
        (to, incoming): (&mut dyn Sink<Element = T>, &dyn Fn(usize) -> Selection),
    ) -> LocalResult {
        // In turn `n`, each rank sends to the one `n` after it, so that no rank has two senders at once.
        let turns = (0..self.size).map(|n| ((self.rank + n) % self.size, (self.rank + self.size - n) % self.size));
        let turns: Vec<_> = turns.map(|(next, last)| (next, outgoing(next), last, incoming(last))).collect();
        let piece = self.piece_len::<T>();
        let longest = turns.iter().map(|turn| turn.1.size().max(turn.3.size())).max().unwrap_or(0).min(piece);
        // A buffer of `u64` is aligned for any dtype.
        let (mut packed, mut aligned) = (buffer::<T>(longest)?, buffer::<u64>((longest * size_of::<T>()).div_ceil(8))?);
        self.agree("an exchange")?;

        // After a failure the messages go on, with whatever the buffer holds, since the other ranks wait for them.
        let mut steps = UntilFailure(Ok(Ok(())));
        let lent = steps.run(|| Ok(from.lend())).flatten();
        for (next, sent, last, received) in turns {
            for start in (0..sent.size().max(received.size())).step_by(piece) {
                let [sent_len, received_len] = [sent, received].map(|it| it.size().saturating_sub(start).min(piece));
                let values = sent.as_one_run(start, sent_len).and_then(|run| lent?.get(run)).unwrap_or_else(|| {
                    steps.run(|| sent.read(from, start, &mut packed[..sent_len]));
                    &packed[..sent_len]
                });
                if next == self.rank {
                    steps.run(|| received.write(to, start, values));
                    continue;
                }
                let swap = |arrived: &mut [u8]| self.link.swap((next, T::as_bytes(values)), (last, arrived));
                if let Some(Some(place)) = steps.run(|| Ok(received.as_bytes_in(to, start, received_len))) {
                    swap(place);
                    continue;
                }
                let arrived = &mut bytemuck::cast_slice_mut(&mut aligned)[..received_len * size_of::<T>()];
                swap(arrived);
                steps.run(|| match T::from_bytes(arrived) {
                    Some(values) => received.write(to, start, values),
                    None => fail!(Internal, "rank {last} sent bytes that are not {}", T::DTYPE),
                });
            }
        }
        steps.0.unwrap_or_else(|panic| resume_unwind(panic))?;
        // No rank may compute on what one that failed has sent, or it might be blamed for what comes of that.
        self.agree("the end of an exchange")
    }

    /// Fills `to` with a selection of `from`, on this rank alone.
    pub fn copy<T: Element>(
        &self,
        from: &dyn Source<Element = T>,
        selection: Selection,
        to: &mut dyn Sink<Element = T>,
    ) -> LocalResult {
        let piece = self.piece_len::<T>();
        let mut values = buffer::<T>(piece.min(selection.size()))?;
        (0..selection.size()).step_by(piece).try_for_each(|start| {
            let values = &mut values[..piece.min(selection.size() - start)];
            selection.read(from, start, values)?;
            to.write_at(start, values)
        })
    }

    fn piece_len<T>(&self) -> usize {
        self.link.message_limit / size_of::<T>()
    }
}

/// Runs steps until one fails or panics, and keeps that failure for later.
struct UntilFailure(thread::Result<LocalResult>);

impl UntilFailure {
    fn run<R>(&mut self, step: impl FnOnce() -> LocalResult<R>) -> Option<R> {
        let mut value = None;
        if matches!(self.0, Ok(Ok(()))) {
            self.0 = catch_unwind(AssertUnwindSafe(|| step().map(|made| value = Some(made))));
        }
        value
    }
}

/// A vector of zeros, or `OutOfMemory`.
pub fn buffer<T: Element>(len: usize) -> LocalResult<Vec<T>> {
    let mut values = Vec::new();
    values.begin(&[len])?;
    Ok(values)
}
