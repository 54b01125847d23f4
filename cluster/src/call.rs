//! A collective call, and how its ranks agree on failure.
//!
//! All communication starts with a vote, in which each rank says what it is about to do, or that it has failed. A call
//! also ends with one. So a rank that fails anywhere just votes once more: that meets whichever vote the others come to
//! next, and all return from there. Between a vote and the end of the messages that it clears, nothing returns early.

use std::any::Any;
use std::cell::OnceCell;
use std::fmt::Display;
use std::hash::{DefaultHasher, Hasher};
use std::panic::{AssertUnwindSafe, catch_unwind};

use bytemuck::Pod;
use ndkeel::tiled::{Runner, Scratch, Sink};
use ndkeel::{Element, ErrorKind};

use crate::link::Link;
use crate::{Cause, Cluster, Error, Result};

/// Bounds what a rank tells the others of a failure.
const LONGEST_TEXT: usize = 4096;

/// Within a call, a step returns this rank's own error, or a stand-in for the one that a vote has settled.
pub type Local<T = ()> = ndkeel::Result<T>;

pub struct Call<'a> {
    pub cluster: &'a Cluster,
    pub runner: &'a Runner,
    pub rank: usize,
    pub size: usize,
    name: &'static str,
    verdict: OnceCell<Error>,
}

impl Cluster {
    /// Runs `body` on all ranks, and gives all the same outcome.
    pub(crate) fn call<R>(&self, name: &'static str, body: impl FnOnce(&Call) -> Local<R>) -> Result<R> {
        let (rank, size) = (self.rank(), self.size());
        let refuse = |kind, why| Err(Error::new(rank, Cause::Failed(kind), format!("{name}: {why}")));
        if let Some(departure) = self.departure.get() {
            return Err(departure.clone());
        } else if !self.link.is_alive() {
            return refuse(ErrorKind::Unavailable, "MPI has been finalized; do that after dropping the `Cluster`");
        } else if self.is_in_call.replace(true) {
            return refuse(ErrorKind::InvalidArgument, "a collective call cannot be made within another");
        }
        let call = Call { cluster: self, runner: self.runner(), rank, size, name, verdict: OnceCell::new() };
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let value = body(&call)?;
            call.agree("its end").map(|()| value)
        }));
        self.is_in_call.set(false);
        let own = match outcome {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => Error {
                bytes_needed: error.bytes_needed(),
                ..Error::new(rank, Cause::Failed(error.kind()), format!("{name}: {error}"))
            },
            Err(panic) => Error::new(rank, Cause::Panicked, format!("{name}: panicked: {}", text_of(&*panic))),
        };
        let error = call.verdict.into_inner().or_else(|| vote(&self.link, Err(&own))).unwrap_or(own);
        if error.cause == Cause::Left {
            _ = self.departure.set(error.clone());
        }
        Err(error)
    }
}

impl Call<'_> {
    /// Goes on only if no rank has failed, and all have the same `topic`.
    pub fn agree(&self, topic: impl Display) -> Local {
        match vote(&self.cluster.link, Ok(&format!("{} ({topic})", self.name))) {
            Some(error) => Err(self.verdict.get_or_init(|| error).clone().into()),
            None => Ok(()),
        }
    }

    /// A few numbers from each rank, end to end.
    pub fn gather<T: Pod>(&self, own: &[T]) -> Local<Vec<T>> {
        self.agree(format_args!("gathering {} bytes", size_of_val(own)))?;
        Ok(self.cluster.link.all_gather(own))
    }

    /// Zeros, in memory or on disk as the runner says.
    pub fn scratch<T: Element>(&self, shape: &[usize]) -> Local<Scratch<T>> {
        let mut scratch = self.empty();
        scratch.begin(shape)?;
        Ok(scratch)
    }

    /// Scratch that has no elements until a call gives it a shape.
    pub fn empty<T: Element>(&self) -> Scratch<T> {
        Scratch::new(self.runner)
    }
}

/// Each rank gives what it is about to do, or its failure. Returns the error that all settle on, if any.
pub fn vote(link: &Link, own: Result<&str, &Error>) -> Option<Error> {
    let text = own.unwrap_or_else(|error| &error.message).as_bytes();
    let (cause, bytes_needed) = own.err().map_or((0, None), |error| (error.cause.number(), error.bytes_needed));
    let ballot = [cause as u64, digest(text), text.len().min(LONGEST_TEXT) as u64, bytes_needed.unwrap_or(0)];
    let ballots = link.all_gather(&[ballot]);

    let number = |word: u64| usize::try_from(word).unwrap_or(0);
    let cause_on = |rank: usize| Cause::from_number(number(ballots[rank][0]));
    let text_on = |rank: usize| {
        let mut bytes = text.to_vec();
        bytes.resize(number(ballots[rank][2]), 0);
        link.broadcast(rank, &mut bytes);
        String::from_utf8_lossy(&bytes).into_owned()
    };
    // A rank that has left comes first, since all must learn that it will not vote again.
    let failures = (0..link.size).filter_map(|rank| Some((rank, cause_on(rank)?)));
    if let Some((rank, cause)) = failures.min_by_key(|&(_, cause)| cause != Cause::Left) {
        let bytes_needed = Some(ballots[rank][3]).filter(|&bytes| bytes > 0);
        return Some(Error { bytes_needed, ..Error::new(rank, cause, text_on(rank)) });
    }
    let rank = ballots.iter().position(|ballot| ballot[1] != ballots[0][1])?;
    let (odd, first) = (text_on(rank), text_on(0));
    let message = format!("it is at {odd}, but rank 0 is at {first}; make the same calls, with the same arguments");
    Some(Error::new(rank, Cause::Disagreed, message))
}

/// The same on all ranks, which run the same program.
pub fn digest(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish()
}

fn text_of(panic: &(dyn Any + Send)) -> &str {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    text.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("without a message")
}
