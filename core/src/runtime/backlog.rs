//! Work that a device has put off. Each thread sees to its own, so that what runs when never depends on another.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::thread::{self, ThreadId};

use parking_lot::Mutex;

use super::phase::Phase;
use crate::base::Result;

pub(super) trait Chore: Send + Sync {
    /// Whether there is, or may yet be, anything to do.
    fn is_pending(&self) -> bool;
    /// Whether the chore would only free memory.
    fn can_wait(&self) -> bool {
        false
    }
    fn run(self: Arc<Self>) -> Result<()>;
}

/// The threads whose chores are meant.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Whose {
    ThisThread,
    AllThreads,
}

struct Entry {
    chore: Weak<dyn Chore>,
    thread: ThreadId,
    /// Whether that thread is recording a loop, from which a job of another thread would be missing.
    is_recorded: bool,
    /// The memory that the chore may be keeping alive.
    held_bytes: usize,
}

impl Entry {
    fn pending(&self) -> Option<Arc<dyn Chore>> {
        self.chore.upgrade().filter(|chore| chore.is_pending())
    }
}

/// Chores, the oldest first. No lock is held while one runs.
#[derive(Default)]
pub(super) struct Backlog {
    entries: Mutex<VecDeque<Entry>>,
    /// Spares most calls the lock.
    has_entries: AtomicBool,
}

impl Backlog {
    pub fn is_empty(&self) -> bool {
        !self.has_entries.load(Relaxed)
    }

    fn edit<T>(&self, edit: impl FnOnce(&mut VecDeque<Entry>) -> T) -> T {
        let mut entries = self.entries.lock();
        let outcome = edit(&mut entries);
        self.has_entries.store(!entries.is_empty(), Relaxed);
        outcome
    }

    pub fn add(&self, chore: Weak<dyn Chore>, held_bytes: usize) {
        let (thread, is_recorded) = (thread::current().id(), Phase::current().is_recording());
        self.edit(|entries| entries.push_back(Entry { chore, thread, is_recorded, held_bytes }));
    }

    /// Runs the `most` oldest chores. Those that stay pending go to the back. A chore that fails is given up.
    pub fn run(&self, whose: Whose, most: usize) -> Result<()> {
        self.run_unless(whose, most, |_| false)
    }

    /// Runs this thread's chores, but for those that can wait and hold at most `spare_bytes` together.
    pub fn run_urgent(&self, mut spare_bytes: usize) -> Result<()> {
        self.run_unless(Whose::ThisThread, usize::MAX, |entry| {
            let left =
                spare_bytes.checked_sub(entry.held_bytes).filter(|_| entry.pending().is_some_and(|it| it.can_wait()));
            left.inspect(|&left| spare_bytes = left).is_some()
        })
    }

    fn run_unless(&self, whose: Whose, most: usize, mut is_spared: impl FnMut(&Entry) -> bool) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let (own, mut due) = (thread::current().id(), Vec::new());
        self.edit(|entries| {
            let mut place = 0;
            while place < entries.len() && due.len() < most {
                let Entry { chore, thread, is_recorded, .. } = &entries[place];
                if *thread == own || (whose == Whose::AllThreads && !is_recorded) || chore.strong_count() == 0 {
                    due.extend(entries.remove(place));
                } else {
                    place += 1;
                }
            }
        });
        let run = |entry: Entry| {
            if !is_spared(&entry) {
                entry.pending().map_or(Ok(()), Chore::run)?;
            }
            if entry.pending().is_some() {
                self.edit(|entries| entries.push_back(entry));
            }
            Ok(())
        };
        // The newest go first, since a kernel may take in the arrays that it reads, which then need none of their own.
        due.into_iter().rev().map(run).fold(Ok(()), Result::and)
    }

    /// Runs this thread's oldest chores, until at most `count` are left, which hold at most `bytes`.
    pub fn shorten(&self, count: usize, bytes: usize) -> Result<()> {
        let (own, mut held) = (thread::current().id(), 0usize);
        let excess = self.edit(|entries| {
            entries
                .retain(|entry| entry.chore.strong_count() > 0 && (entry.thread != own || entry.pending().is_some()));
            let newest_first = entries.iter().rev().filter(|entry| entry.thread == own).enumerate();
            let is_excess = |(newer, entry): &(usize, &Entry)| {
                held = held.saturating_add(entry.held_bytes);
                *newer >= count || held > bytes
            };
            newest_first.filter(is_excess).count()
        });
        self.run(Whose::ThisThread, excess)
    }
}
