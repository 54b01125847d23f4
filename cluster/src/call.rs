//! A collective call, and how its ranks agree on failure.
//!
//! All communication starts with a vote, in which each rank says what it is about to do, or that it has failed. A call
//! also ends with a vote. So a rank that fails anywhere votes once more: its vote meets whichever vote the others come
//! to next, and all return from there. Between a vote and the end of the messages that it clears, nothing returns
//! early.

use std::any::Any;
use std::cell::OnceCell;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use bytemuck::Pod;
use ndkeel::Element;
use ndkeel::tiled::{Runner, Scratch, Sink};

use crate::error::{Cause, Error, Result};
use crate::link::MpiLink;
use crate::vote::vote;

/// The result of a step within a call. Its error is this rank's own, or a stand-in for one that a vote has settled.
pub type LocalResult<T = ()> = ndkeel::Result<T>;

/// One rank's side of a collective call.
pub struct Collective<'a> {
    pub link: &'a MpiLink,
    pub runner: &'a Runner,
    pub rank: usize,
    pub size: usize,
    name: &'static str,
    /// The error that a vote has settled, which the call returns in the place of its stand-in.
    verdict: OnceCell<Error>,
}

impl Collective<'_> {
    /// Runs `body` on all ranks, and gives all the same outcome.
    pub fn run<R>(
        link: &MpiLink,
        runner: &Runner,
        name: &'static str,
        body: impl FnOnce(&Collective) -> LocalResult<R>,
    ) -> Result<R> {
        let (rank, size) = (link.rank, link.size);
        let call = Collective { link, runner, rank, size, name, verdict: OnceCell::new() };
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let value = body(&call)?;
            call.agree("its end").map(|()| value)
        }));
        let own = match outcome {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => Error {
                bytes_needed: error.bytes_needed(),
                ..Error::new(rank, Cause::Failed(error.kind()), format!("{name}: {error}"))
            },
            Err(panic) => Error::new(rank, Cause::Panicked, format!("{name}: panicked: {}", text_of(&*panic))),
        };
        Err(call.verdict.into_inner().or_else(|| vote(link, Err(&own))).unwrap_or(own))
    }

    /// Votes. It succeeds only if no rank has failed, and all give the same `topic`.
    pub fn agree(&self, topic: impl Display) -> LocalResult {
        match vote(self.link, Ok(&format!("{} ({topic})", self.name))) {
            Some(error) => Err(self.verdict.get_or_init(|| error).clone().into()),
            None => Ok(()),
        }
    }

    /// Gathers a few numbers from each rank, end to end.
    pub fn gather<T: Pod>(&self, own: &[T]) -> LocalResult<Vec<T>> {
        self.agree(format_args!("gathering {} bytes", size_of_val(own)))?;
        Ok(self.link.all_gather(own))
    }

    /// An array of zeros, in memory or on disk as the runner says.
    pub fn scratch<T: Element>(&self, shape: &[usize]) -> LocalResult<Scratch<T>> {
        let mut scratch = self.empty_scratch();
        scratch.begin(shape)?;
        Ok(scratch)
    }

    /// Scratch that has no elements until a call gives it a shape.
    pub fn empty_scratch<T: Element>(&self) -> Scratch<T> {
        Scratch::new(self.runner)
    }
}

fn text_of(panic: &(dyn Any + Send)) -> &str {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    text.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("without a message")
}
