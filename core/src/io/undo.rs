//! Undoing commits, so that all the results of a call become visible or none does.

use std::fmt;

use crate::base::{Error, Result};

/// Takes back a [commit](crate::tiled::Sink::commit_revocably) when it is dropped, unless it is [kept](Self::keep).
#[derive(Default)]
#[must_use = "dropping it takes the commit back"]
pub struct Undo(Vec<Box<dyn FnOnce() -> Result<()> + Send>>);

impl Undo {
    /// `restore` puts back what was there before. If the commit is kept, it is dropped without being called.
    pub fn new(restore: impl FnOnce() -> Result<()> + Send + 'static) -> Self {
        Self(vec![Box::new(restore)])
    }

    /// Takes over a later commit, which is then the first to be taken back.
    pub fn push(&mut self, mut later: Self) {
        self.0.append(&mut later.0);
    }

    /// Makes the commits final.
    pub fn keep(mut self) {
        self.0.clear();
    }

    /// Takes the commits back because of `cause`, and adds to its message whatever could not be restored.
    pub fn because_of(mut self, cause: Error) -> Error {
        self.restore().fold(cause, Error::followed_by)
    }

    fn restore(&mut self) -> impl Iterator<Item = Error> {
        self.0.drain(..).rev().filter_map(|restore| restore().err())
    }
}

impl Drop for Undo {
    fn drop(&mut self) {
        self.restore().for_each(drop);
    }
}

impl fmt::Debug for Undo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Undo of {} commits", self.0.len())
    }
}
