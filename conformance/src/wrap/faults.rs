//! Layers that fail on purpose.

use ndkeel::backend::{Buffer, Status};
use ndkeel::{Backend, Error, ErrorKind, Result};
use parking_lot::Mutex;

use super::{Job, Layer, raw};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// One step runs out of memory. A call may recover from that.
    Passing,
    /// That step and all later ones do.
    Lasting,
    /// That step and all later ones report a fatal fault.
    Fatal,
}

/// Counts steps, which are allocations and jobs, and fails the one that it is armed for.
#[derive(Default)]
pub struct Faults(Mutex<State>);

#[derive(Default)]
struct State {
    steps: usize,
    armed: Option<(Fault, usize)>,
}

impl Faults {
    /// Counts from 0 again, and fails at `step`.
    pub fn arm(&self, fault: Fault, step: usize) {
        *self.0.lock() = State { steps: 0, armed: Some((fault, step)) };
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
            Some((fault, first)) if step == first || (step > first && fault != Fault::Passing) => Err(match fault {
                Fault::Fatal => Error::new(ErrorKind::DeviceLost, format!("injected at step {first}")),
                _ => Error::out_of_memory("the injected fault", bytes as u64, 0),
            }),
            _ => Ok(()),
        }
    }
}

impl Layer for Faults {
    fn alloc(&self, inner: &dyn Backend, bytes: usize) -> Result<Buffer> {
        self.step(bytes)?;
        inner.alloc(bytes)
    }

    fn run(&self, inner: &dyn Backend, job: Job) -> Result<ndkeel::backend::Offer> {
        self.step(1)?;
        job.run(inner)
    }
}

/// Answers `Unsupported` to the jobs that it picks.
pub struct Refuses(pub fn(&Job) -> bool);

impl Refuses {
    /// Leaves the work of fast paths to the general methods.
    pub const FAST_PATHS: Self =
        Self(|job| matches!(job, Job::Solve(_) | Job::Pivots(_) | Job::TopK(_) | Job::Compress(_) | Job::Sketch(_)));
}

impl Layer for Refuses {
    fn run(&self, inner: &dyn Backend, job: Job) -> Result<ndkeel::backend::Offer> {
        match self.0(&job) {
            true if Self::FAST_PATHS.0(&job) => Ok(ndkeel::backend::Offer::Declined),
            true => Err(Error::new(ErrorKind::Unsupported, "refused by a wrapper")),
            false => job.run(inner),
        }
    }
}

/// Reports that the first matrix of each eigenproblem did not converge, which no input does reliably.
pub struct NeverConverges;

impl Layer for NeverConverges {
    fn run(&self, inner: &dyn Backend, job: Job) -> Result<ndkeel::backend::Offer> {
        let Job::Eigh(eigh) = job else { return job.run(inner) };
        inner.eigh(eigh)?;
        raw::overwrite(inner, &eigh.status, &(Status::NoConvergence as u32).to_le_bytes())?;
        Ok(ndkeel::backend::Offer::Taken)
    }
}
