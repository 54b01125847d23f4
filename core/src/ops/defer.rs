//! Deferred checks: a scope runs as if all of them passed, and once more if one did not.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use crate::backend::job::Fold;
use crate::base::{DType, Result};
use crate::graph::Lazy;
use crate::runtime::{Deferred, Device, Tensor, operation};

/// A longer vector of status words is folded into one word at once.
const MAX_WORDS: usize = 8192;
/// This many vectors are merged by one job, which every backend has the operands for.
const MERGED_AT_ONCE: usize = 6;

impl Device {
    /// Runs `body` without the waits by which calls check their indices and their matrices, and reads all those checks
    /// at its end. The result, or the error, is that of a plain call of `body`.
    ///
    /// If a check has failed, or a matrix needs to be [redone](crate::linalg#accuracy), the result is dropped, and
    /// `body` runs again with ordinary checks. So it must have no effect but its result. A read on the host within it
    /// confirms the checks so far, and never sees values from a call that failed: it gives an error, to be passed on.
    ///
    /// The scope covers this thread's calls on this device, and scopes nest. Do not hand its arrays to another thread
    /// before it ends. On a thread of a rayon pool, where other tasks may run in between, checks are not deferred.
    ///
    /// ```
    /// # use ndkeel_core::{Array, Device, ErrorKind, linalg};
    /// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
    /// let halve_thrice = |a: &Array<f64>| {
    ///     dev.defer_checks(|| (0..3).try_fold(Array::full(&dev, &[1], 8.0)?, |x, _| linalg::solve(a, &x)))
    /// };
    /// assert_eq!(halve_thrice(&Array::full(&dev, &[1, 1], 2.0)?)?.to_vec()?, [1.0]);
    /// assert_eq!(halve_thrice(&Array::zeros(&dev, &[1, 1])?).unwrap_err().kind(), ErrorKind::Singular);
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    pub fn defer_checks<T>(&self, body: impl Fn() -> Result<T>) -> Result<T> {
        self.optimistically(&body).unwrap_or_else(body)
    }

    /// The outcome of `attempt` with its checks deferred, or `None` if it has to run with ordinary ones.
    pub(super) fn optimistically<T>(&self, attempt: impl FnOnce() -> Result<T>) -> Option<Result<T>> {
        if self.is_deferring() {
            return Some(attempt());
        }
        // A worker that waits runs other tasks, whose checks would end up in this scope.
        if rayon::current_thread_index().is_some() {
            return None;
        }
        self.deferring(|| {
            // A check that failed earlier takes precedence even over a panic, which it may have caused.
            let outcome = catch_unwind(AssertUnwindSafe(attempt));
            // Deferring takes a little memory.
            let lacks_room = matches!(&outcome, Ok(Err(error)) if error.is_too_large());
            (!lacks_room && self.finish_deferred()).then(|| outcome.unwrap_or_else(|panic| resume_unwind(panic)))
        })
    }

    /// Whether all checks of the scope have passed.
    fn finish_deferred(&self) -> bool {
        let are_many =
            self.with_deferred(|deferred| deferred.unmerged.len() + deferred.unread.min(1) > 1) == Some(true);
        (!are_many || operation("defer_checks", &[], || self.merge_deferred()).is_ok()) && self.confirm_deferred()
    }

    /// Leaves all deferred checks in one vector, which stays where it is from now on.
    pub(super) fn merge_deferred(&self) -> Result<()> {
        self.with_deferred(|deferred| deferred.merge(self)).unwrap_or(Ok(()))
    }
}

impl Lazy {
    /// Whether any of these `bool`s is true, which should be rare. Waits for the device, or, if checks are deferred,
    /// answers no and has the scope run again should that be wrong.
    pub fn finds_any(&self) -> Result<bool> {
        if self.shape.contains(&0) {
            return Ok(false);
        }
        if self.device.is_deferring() {
            return self.map(|flag| flag.cast(DType::U32)).expect_zeros().map(|()| false);
        }
        self.fold_all(Fold::Max)?.item()
    }

    /// Has the scope run again unless all these `u32`s, of which there must be some, are zero. This thread must be
    /// [deferring](Device::is_deferring) checks, and a tensor that the term only reads must not be cleared later.
    pub fn expect_zeros(&self) -> Result<()> {
        let is_long = self.shape.iter().product::<usize>() > MAX_WORDS;
        let words = if is_long { self.fold_all(Fold::Max) } else { self.materialize() }?.contiguous()?.flatten()?;
        let note = |deferred: &mut Deferred| {
            deferred.unmerged.push(words);
            if deferred.unmerged.len() < MERGED_AT_ONCE { Ok(()) } else { deferred.merge(&self.device) }
        };
        self.device.with_deferred(note).expect("the caller has seen a scope")
    }
}

impl Deferred {
    fn merge(&mut self, device: &Device) -> Result<()> {
        let merged = match &self.merged {
            Some(merged) => merged,
            None => self.merged.insert(Tensor::filled(device, DType::U32, &[MAX_WORDS], 0.0)?),
        };
        self.unmerged.sort_unstable_by_key(Tensor::size);
        for alike in self.unmerged.chunk_by(|a, b| a.size() == b.size()).flat_map(|all| all.chunks(MERGED_AT_ONCE)) {
            let len = alike[0].size();
            merged.narrow(0, 0, len).modify(|merged| alike.iter().fold(merged, |merged, it| merged | it.term()))?;
            self.unread = self.unread.max(len);
        }
        self.unmerged.clear();
        Ok(())
    }
}
