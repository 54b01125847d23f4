//! Mixed operations on shared arrays from many threads, under a budget so tight that the allocator never rests.

use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use ndkeel::backends::CpuBackend;
use ndkeel::{Array, DType, Device, ErrorKind, Result, linalg, random};
use rayon::prelude::*;

use crate::cases::{Check, Comparison, Prepared};
use crate::data::{Seed, TestArray, input};
use crate::model::{Coverage, Failure, Sample, Tier, Verdict, ensure, expect_same_bits};
use crate::operations::{self};

/// The room above the shared arrays, for each thread. A round of `solve` takes about half of it.
const ROOM_PER_THREAD: usize = 2 << 20;
const SHARED_ROOM: usize = 8 << 20;
/// How far the driver's count of free memory may fall over the second half, with all caches emptied.
const MAX_DRIFT: u64 = 64 << 20;

/// The counts and the outcome of a soak. It prints as a summary.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SoakReport {
    /// Checked rounds of solving a batch of small regressions.
    pub solve_rounds: u64,
    /// Checked calls of other operations.
    pub other_calls: u64,
    /// Calls that returned `OutOfMemory`, as they may under this budget.
    pub refusals: u64,
    /// The driver's count of free bytes halfway and at the end, if the backend has one.
    pub free_memory: Option<[u64; 2]>,
    /// The failure that stopped the soak.
    pub failure: Option<String>,
}

/// Keeps `threads` threads busy on `device` for `duration`, and checks every result. Changes the device's budget.
pub fn soak(device: &Device, duration: Duration, threads: usize) -> SoakReport {
    let mut report = SoakReport::default();
    let verdict = Soak::new(device).and_then(|soak| {
        let verdict = soak.run(duration, threads, &mut report);
        [report.solve_rounds, report.other_calls, report.refusals] =
            [soak.solve_rounds, soak.other_calls, soak.refusals].map(AtomicU64::into_inner);
        verdict
    });
    let is_idle = report.solve_rounds == 0 || report.other_calls == 0;
    report.failure = verdict.err().map(|it| it.to_string()).or(is_idle.then(|| "too little ran to tell".into()));
    report
}

impl fmt::Display for SoakReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { solve_rounds, other_calls, refusals, .. } = self;
        writeln!(f, "{solve_rounds} rounds of solve and {other_calls} other calls checked; {refusals} out of memory")?;
        match self.free_memory {
            Some([halfway, end]) => {
                writeln!(f, "free by the driver: {} MiB halfway, {} at the end", halfway >> 20, end >> 20)
            }
            None => writeln!(f, "free by the driver: not measured"),
        }?;
        match &self.failure {
            Some(failure) => write!(f, "FAILED: {failure}"),
            None => f.write_str("passed"),
        }
    }
}

/// A sample whose operands all threads share, with the outputs that its model accepted.
struct SharedSample {
    case: Comparison,
    prepared: Prepared,
    wanted: Vec<TestArray>,
}

struct Soak<'a> {
    device: &'a Device,
    samples: Vec<SharedSample>,
    regression: Regression,
    solve_rounds: AtomicU64,
    other_calls: AtomicU64,
    refusals: AtomicU64,
    failure: OnceLock<Failure>,
}

impl<'a> Soak<'a> {
    fn new(device: &'a Device) -> Verdict<Self> {
        let cpu = Device::new(CpuBackend::new());
        let suits = |case: &Comparison| {
            let is_supported = !case.label().is_declared_gap(device.info());
            is_supported && case.label().tier == Tier::Quick && case.sample.error.is_none() && case.elements() <= 20_000
        };
        let share = |case: Comparison| {
            case.run_on(device, &cpu).map_err(|failure| failure.within(&case.label().name))?;
            let prepared = case.prepare(&case.inputs(), device)?;
            Ok(SharedSample { wanted: case.invoke(&prepared)?, case, prepared })
        };
        // One in thirty leaves each kind of job well represented, and few kernels to compile.
        let cases: Vec<_> = operations::all().iter().flat_map(Comparison::all_of).filter(suits).step_by(30).collect();
        let samples = cases.into_par_iter().map(share).collect::<Verdict<_>>()?;
        Ok(Self {
            device,
            samples,
            regression: Regression::new(device)?,
            solve_rounds: 0.into(),
            other_calls: 0.into(),
            refusals: 0.into(),
            failure: OnceLock::new(),
        })
    }

    fn run(&self, duration: Duration, threads: usize, report: &mut SoakReport) -> Verdict {
        self.device.trim();
        let (resting, room) = (self.device.memory().in_use, SHARED_ROOM + threads * ROOM_PER_THREAD);
        self.device.set_memory_budget(resting + room as u64)?;
        self.device.reset_peak_memory();
        let mut free = Vec::new();
        for half in 0..2 {
            let end = Instant::now() + duration / 2;
            std::thread::scope(|scope| {
                for thread in 0..threads {
                    scope.spawn(move || self.work(Seed(half).at(thread), end, room));
                }
            });
            if let Some(failure) = self.failure.get() {
                return Err(Failure::Wrong(failure.to_string()));
            }
            self.device.sync()?;
            self.device.trim();
            free.extend(self.device.free_memory());
        }
        report.free_memory = free.try_into().ok();
        let memory = self.device.memory();
        ensure!(memory.in_use == resting && memory.peak <= memory.budget, "{resting} bytes at first, then {memory:?}");
        ensure!(report.free_memory.is_none_or(|[halfway, end]| halfway <= end + MAX_DRIFT), "device memory is leaking");
        self.samples.iter().try_for_each(|sample| sample.prepared.expect_intact())
    }

    fn work(&self, seed: Seed, end: Instant, room: usize) {
        let mut held = None;
        for turn in (0..).take_while(|_| Instant::now() < end && self.failure.get().is_none()) {
            let dice = seed.at(turn);
            let (mut tally, verdict) = match turn % 32 {
                0 => (&self.other_calls, self.churn(&mut held, dice, room)),
                other if other % 4 == 1 => (&self.other_calls, self.samples[dice.below(self.samples.len())].repeat()),
                _ => (&self.solve_rounds, self.regression.repeat()),
            };
            match verdict {
                Ok(()) => {}
                Err(Failure::Call(error)) if error.kind() == ErrorKind::OutOfMemory => tally = &self.refusals,
                Err(failure) => return drop(self.failure.set(failure)),
            }
            tally.fetch_add(1, Relaxed);
        }
    }

    /// Swaps the array that a thread holds for one of another size, once it has proved to be untouched.
    fn churn(&self, held: &mut Option<(Array<u64>, u64)>, dice: Seed, room: usize) -> Verdict {
        if let Some((array, value)) = held.take() {
            ensure!(
                array.equal(value).all(..)?.item()?,
                "something wrote into a held array of {} elements",
                array.size()
            );
        }
        // A passing spike evicts the caches, and leaves other threads short for a moment.
        drop(Array::<u8>::zeros(self.device, &[dice.at(1).below(room >> dice.at(2).below(4))])?);
        let bytes = 8 + dice.below(ROOM_PER_THREAD >> (1 + dice.at(0).below(12)));
        *held = Some((Array::full(self.device, &[bytes / 8], dice.0)?, dice.0));
        Ok(())
    }
}

impl SharedSample {
    fn repeat(&self) -> Verdict {
        let got = self.case.invoke(&self.prepared)?;
        let same = got.iter().zip(&self.wanted).try_for_each(|(got, wanted)| expect_same_bits(got, wanted));
        same.map_err(|failure| failure.within(&self.case.label().name))
    }
}

/// The soak's main load: the normal equations of 64 × 81 small regressions.
struct Regression {
    x: Array<f32>,
    y: Array<f32>,
    wanted: Array<f32>,
}

impl Regression {
    fn new(device: &Device) -> Verdict<Self> {
        let (x, y) = (random::normal(device, &[64, 81, 9, 5], 1)?, random::normal(device, &[64, 81, 9, 1], 2)?);
        let [a, b, wanted] = Self::solve(&x, &y)?;
        let [a, b, solutions] = [a, b, wanted.clone()].map(|array| TestArray::download(array.as_dyn()));
        let solve =
            operations::all().into_iter().find(|operation| operation.name == "solve").expect("`solve` is an operation");
        solve.judge_alone(&Sample::new(DType::F32, Coverage::Quick, vec![input(&[])]), &[a?, b?], &[solutions?])?;
        Ok(Self { x, y, wanted })
    }

    /// `xᵀx`, `xᵀy` and the solutions.
    fn solve(x: &Array<f32>, y: &Array<f32>) -> Result<[Array<f32>; 3]> {
        let transposed = x.matrix_transpose()?;
        let (a, b) = (transposed.matmul(x)?, transposed.matmul(y)?);
        linalg::solve(&a, &b).map(|solutions| [a, b, solutions])
    }

    fn repeat(&self) -> Verdict {
        let [_, _, got] = Self::solve(&self.x, &self.y)?;
        let changed = got.not_equal(&self.wanted).sum(..)?.item()?;
        ensure!(changed == 0, "{changed} elements of the regressions' solutions changed");
        Ok(())
    }
}
