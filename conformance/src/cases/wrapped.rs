//! The operations' samples again, on wrapped backends.

use std::sync::Arc;

use ndkeel::{Array, Backend, Device, ErrorKind};

use super::Check;
use super::comparison::{Comparison, Prepared};
use crate::data::{Seed, TestArray};
use crate::model::wrappers::{DeclinesFastPaths, FaultInjector, Guards, Injected, WrappedBackend};
use crate::model::{CaseLabel, Context, Tier, Verdict, ensure, expect_error, expect_same_bits};

/// Larger samples add time here, and no code paths.
const MAX_ELEMENTS: usize = 20_000;
const FAULTED_PER_OPERATION: usize = 8;

fn relabel(sample: &Comparison, group: &str, tier: Tier) -> CaseLabel {
    CaseLabel { name: format!("{group}/{}", sample.label().name), tier, ..sample.label().clone() }
}

/// A sample run between guard bands, with poisoned outputs and scratch.
pub struct GuardedCase(CaseLabel, Comparison);

impl GuardedCase {
    /// `full` takes all of `quick`'s samples. Each tier also takes an eighth of its own.
    pub fn among(samples: &[Comparison]) -> impl Iterator<Item = Self> {
        samples.iter().filter_map(|sample| {
            let tier = match (sample.label().tier, Seed::of(&sample.label().name).below(8)) {
                (Tier::Quick, 0) => Tier::Quick,
                (Tier::Quick, _) => Tier::Full,
                (_, 0) if sample.elements() <= MAX_ELEMENTS => Tier::Full,
                _ => return None,
            };
            Some(Self(relabel(sample, "guarded", tier), sample.clone()))
        })
    }
}

impl Check for GuardedCase {
    fn label(&self) -> &CaseLabel {
        &self.0
    }

    fn run(&self, context: &Context) -> Verdict {
        context.with_backend(|backend| {
            let guards = Arc::new(Guards::default());
            let verdict = self.1.run_on(&WrappedBackend::device(backend, guards.clone()), &context.reference);
            // An overrun explains a wrong result better than the result does.
            guards.expect_untouched(&**backend).and(verdict)
        })
    }
}

/// A sample run with the fast paths declined, so that the general methods take their work.
pub struct GeneralCase(CaseLabel, Comparison);

impl GeneralCase {
    pub fn among(samples: &[Comparison]) -> impl Iterator<Item = Self> {
        let chosen = samples.iter().filter(|it| it.operation.has_fast_path && it.label().tier == Tier::Quick);
        chosen.map(|sample| Self(relabel(sample, "general", Tier::Quick), sample.clone()))
    }
}

impl Check for GeneralCase {
    fn label(&self) -> &CaseLabel {
        &self.0
    }

    fn run(&self, context: &Context) -> Verdict {
        context.with_backend(|backend| {
            self.1.run_on(&WrappedBackend::device(backend, Arc::new(DeclinesFastPaths)), &context.reference)
        })
    }
}

/// A sample run with each kind of fault injected at each step in turn.
pub struct FaultedCase(CaseLabel, Comparison);

impl FaultedCase {
    /// A few samples, evenly spaced among those of one operation. The first runs in `quick`, unless the operation
    /// has hundreds of steps: the work grows with their square, which is too much for a sanitizer.
    pub fn among(samples: &[Comparison]) -> Vec<Self> {
        let suits = |it: &&Comparison| {
            it.label().tier == Tier::Quick && it.sample.error.is_none() && it.elements() <= MAX_ELEMENTS
        };
        let suitable: Vec<_> = samples.iter().filter(suits).collect();
        let spaced = suitable.iter().step_by(suitable.len().div_ceil(FAULTED_PER_OPERATION).max(1));
        let is_long = samples.iter().any(|it| it.operation.has_many_jobs);
        let tiers =
            std::iter::once(if is_long { Tier::Full } else { Tier::Quick }).chain(std::iter::repeat(Tier::Full));
        spaced.zip(tiers).map(|(&sample, tier)| Self(relabel(sample, "faults", tier), sample.clone())).collect()
    }
}

impl Check for FaultedCase {
    fn label(&self) -> &CaseLabel {
        &self.0
    }

    fn run(&self, context: &Context) -> Verdict {
        let inputs = self.1.inputs();
        context.with_backend(|backend| {
            let rig = FaultRig::new(&self.1, &inputs, backend)?;
            let wanted = rig.attempt()?;
            let steps = rig.faults.disarm();
            self.1.operation.judge_alone(&self.1.sample, &inputs, &wanted)?;
            for step in 0..steps {
                let place = |fault| format!("with a {fault:?} fault at step {step} of {steps}");
                for fault in [Injected::Transient, Injected::Persistent] {
                    rig.survives(fault, step, &wanted).map_err(|failure| failure.within(place(fault)))?;
                }
                let doomed = FaultRig::new(&self.1, &inputs, backend)?;
                doomed.dies_cleanly(step).map_err(|failure| failure.within(place(Injected::Fatal)))?;
            }
            rig.release()
        })
    }
}

/// A sample's operands on a device that can be made to fail.
struct FaultRig<'a> {
    sample: &'a Comparison,
    faults: Arc<FaultInjector>,
    device: Device,
    prepared: Prepared,
    /// The bytes that the operands take.
    resting_bytes: u64,
}

impl<'a> FaultRig<'a> {
    fn new(sample: &'a Comparison, inputs: &[TestArray], backend: &Arc<dyn Backend>) -> Verdict<Self> {
        let faults = Arc::new(FaultInjector::default());
        let device = WrappedBackend::device(backend, faults.clone());
        let prepared = sample.prepare(inputs, &device)?;
        faults.disarm();
        Ok(Self { sample, faults, resting_bytes: device.memory().in_use, device, prepared })
    }

    /// Starts with nothing cached, so that every attempt takes the same steps.
    fn attempt(&self) -> ndkeel::Result<Vec<TestArray>> {
        self.device.trim();
        let outputs = self.sample.invoke(&self.prepared)?;
        self.device.sync().map(|()| outputs)
    }

    fn survives(&self, fault: Injected, step: usize, wanted: &[TestArray]) -> Verdict {
        let expect_right = |got: Vec<TestArray>| got.iter().zip(wanted).try_for_each(|(a, b)| expect_same_bits(a, b));
        self.faults.arm(fault, step);
        let outcome = self.attempt();
        // How much scratch a backend takes may depend on its threads, so the last steps are not always reached.
        let has_struck = self.faults.disarm() > step;
        match outcome {
            Ok(got) if fault == Injected::Transient || !has_struck => expect_right(got)?,
            _ => drop(expect_error(outcome, ErrorKind::OutOfMemory)?),
        }
        let in_use = self.device.memory().in_use;
        ensure!(in_use == self.resting_bytes, "memory leaked: {in_use} bytes are in use, not {}", self.resting_bytes);
        self.prepared.expect_intact()?;
        expect_right(self.attempt()?).map_err(|failure| failure.within("in the next call"))
    }

    fn dies_cleanly(self, step: usize) -> Verdict {
        self.faults.arm(Injected::Fatal, step);
        let (first, cause) = (self.attempt().map(drop), format!("injected at step {step}. Operations since"));
        // From here on the backend would answer again, so only the device's record of the fault can refuse a call.
        if self.faults.disarm() <= step {
            return Ok(first?);
        }
        for outcome in [first, self.device.sync(), Array::<u8>::zeros(&self.device, &[1]).map(drop)] {
            let error = expect_error(outcome, ErrorKind::DeviceLost)?;
            ensure!(error.to_string().contains(&cause), "the error does not name the first fault: {error}");
        }
        let later = self.faults.disarm();
        ensure!(later == 0, "{later} more steps reached the backend after it was lost");
        self.release()
    }

    fn release(self) -> Verdict {
        drop(self.prepared);
        self.device.trim();
        let memory = self.device.memory();
        ensure!(memory.in_use + memory.cached == 0, "memory leaked: with every array dropped, {memory:?}");
        Ok(())
    }
}
