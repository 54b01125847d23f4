//! Interceptors that fail on purpose.

use ndkeel::backend::{Buffer, Status};
use ndkeel::{DType, Error, ErrorKind, Result};
use parking_lot::Mutex;

use super::{AnyJob, Inner, Interceptor, raw};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Injected {
    /// One step runs out of memory. A call may recover from that.
    Transient,
    /// That step and all later ones run out of memory.
    Persistent,
    /// That step and all later ones report a fatal fault.
    Fatal,
}

/// Counts steps, which are allocations and jobs, and fails the one that it is armed for.
#[derive(Default)]
pub struct FaultInjector(Mutex<InjectorState>);

#[derive(Default)]
struct InjectorState {
    steps: usize,
    armed: Option<(Injected, usize)>,
}

impl FaultInjector {
    /// Counts from 0 again, and fails at `step`.
    pub fn arm(&self, fault: Injected, step: usize) {
        *self.0.lock() = InjectorState { steps: 0, armed: Some((fault, step)) };
    }

    /// Returns the steps that were counted, and counts from 0 again.
    pub fn disarm(&self) -> usize {
        std::mem::take(&mut *self.0.lock()).steps
    }

    fn step(&self, bytes: usize) -> Result<()> {
        let mut state = self.0.lock();
        let step = state.steps;
        state.steps += 1;
        match state.armed {
            Some((fault, first)) if step == first || (step > first && fault != Injected::Transient) => {
                Err(match fault {
                    Injected::Fatal => Error::new(ErrorKind::DeviceLost, format!("injected at step {first}")),
                    Injected::Transient | Injected::Persistent => {
                        Error::out_of_memory("the injected fault", bytes as u64, 0)
                    }
                })
            }
            _ => Ok(()),
        }
    }
}

impl Interceptor for FaultInjector {
    fn alloc(&self, inner: Inner, bytes: usize) -> Result<Buffer> {
        self.step(bytes)?;
        inner.alloc(bytes)
    }

    fn before(&self, _: Inner, _: AnyJob) -> Result<()> {
        self.step(1)
    }
}

/// Returns an error of this kind for the jobs that the function picks.
pub struct FailsJobs(pub ErrorKind, pub fn(AnyJob) -> bool);

impl Interceptor for FailsJobs {
    fn before(&self, _: Inner, job: AnyJob) -> Result<()> {
        if self.1(job) { Err(Error::new(self.0, "refused by a wrapper")) } else { Ok(()) }
    }
}

/// Leaves the work of every fast path to the general methods.
pub struct DeclinesFastPaths;

impl Interceptor for DeclinesFastPaths {
    fn declines_fast_paths(&self) -> bool {
        true
    }
}

/// Has core compose QR and the SVD from products, on any backend and at any size.
pub struct PrefersProducts;

impl Interceptor for PrefersProducts {
    fn prefers_products(&self) -> bool {
        true
    }
}

/// Takes every replay, on any backend.
pub struct RepeatsBodies;

impl Interceptor for RepeatsBodies {
    fn repeats_bodies(&self) -> bool {
        true
    }
}

/// Spoils the first element of some outputs, in ways that no input does reliably.
pub enum Overwrites {
    /// The first matrix of each `eigh` reports that it did not converge. An SVD then tries `eigh` first.
    EighStatus,
    /// Each reduction to `i64` gives −1, which is no count.
    Counts,
}

impl Interceptor for Overwrites {
    fn prefers_products(&self) -> bool {
        matches!(self, Self::EighStatus)
    }

    #[expect(unsafe_code, reason = "edits an output")]
    fn after(&self, inner: Inner, job: AnyJob) -> Result<()> {
        let (output, first): (_, &[u8]) = match (self, job) {
            (Self::EighStatus, AnyJob::Eigh(eigh)) => (&eigh.status, &(Status::NoConvergence as u32).to_le_bytes()),
            (Self::Counts, AnyJob::Reduce(sum)) if sum.out.dtype() == DType::I64 => (&sum.out, &[0xff; 8]),
            _ => return Ok(()),
        };
        // SAFETY: this is an output of the job that was just queued.
        unsafe { raw::edit_output(inner, output, |bytes| bytes[..first.len()].copy_from_slice(first)) }
    }
}
