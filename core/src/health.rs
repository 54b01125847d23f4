//! Remembers a device's first fatal fault, and which operations may have caused it.

use std::cell::Cell;
use std::sync::OnceLock;

use parking_lot::Mutex;

use crate::backend::Span;
use crate::{Error, ErrorKind, Result};

thread_local! {
    /// The outermost public call that this thread is in.
    static CURRENT: Cell<Option<&'static str>> = const { Cell::new(None) };
}

/// Runs the body of a public call, so that its errors, its jobs and its span carry its name.
pub(crate) fn operation<T>(name: &'static str, shapes: &[&[usize]], body: impl FnOnce() -> Result<T>) -> Result<T> {
    struct Restore(Option<&'static str>);
    impl Drop for Restore {
        fn drop(&mut self) {
            CURRENT.set(self.0);
        }
    }
    let _entered = Span::operation(name, shapes);
    let outer = Restore(CURRENT.get());
    CURRENT.set(outer.0.or(Some(name)));
    body().map_err(|error| error.during(name, shapes))
}

#[derive(Default)]
pub(crate) struct Health {
    fault: OnceLock<Error>,
    log: Mutex<Log>,
}

#[derive(Default)]
struct Log {
    clock: u64,
    /// Each operation with unconfirmed work, once, with the time of its latest job.
    unconfirmed: Vec<(&'static str, u64)>,
}

impl Health {
    pub fn check(&self) -> Result<()> {
        self.fault.get().map_or(Ok(()), |fault| Err(fault.clone()))
    }

    /// Call this once the job is queued: a sync that began earlier says nothing about it.
    pub fn log_job(&self) {
        let Some(name) = CURRENT.get() else { return };
        let mut log = self.log.lock();
        log.clock += 1;
        let entry = (name, log.clock);
        log.unconfirmed.retain(|&(other, _)| other != name);
        log.unconfirmed.push(entry);
    }

    pub fn now(&self) -> u64 {
        self.log.lock().clock
    }

    pub fn clear_until(&self, time: u64) {
        self.log.lock().unconfirmed.retain(|&(_, queued)| queued > time);
    }

    /// Passes a backend's error on. The first fatal one is kept, and stands for all that follow.
    pub fn witness(&self, error: Error) -> Error {
        if error.kind() != ErrorKind::DeviceLost {
            return error;
        }
        let describe = || {
            let mut suspects: Vec<_> = self.log.lock().unconfirmed.iter().map(|&(name, _)| name).collect();
            suspects.extend(CURRENT.get().filter(|name| !suspects.contains(name)));
            let message = format!(
                "the device is lost: {error}. Operations since the last good sync: {}. \
                 Restart the process; set NDKEEL_SYNC=1 to stop at the one at fault",
                suspects.join(", ")
            );
            Error::new(ErrorKind::DeviceLost, message)
        };
        self.fault.get_or_init(describe).clone()
    }
}
