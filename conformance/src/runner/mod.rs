//! Runs cases on several threads.

mod options;
mod report;
mod soak;
mod support;
#[cfg(test)]
mod wrong_backends;

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use ndkeel::ErrorKind;
use parking_lot::Mutex;

pub use options::Options;
pub use report::{Counts, Report};
pub use soak::{SoakReport, soak};
pub use support::support_table;

use self::report::CaseResult;
use crate::cases::{Case, Check};
use crate::model::{Context, Failure};

pub(crate) fn run(context: &Context, options: &Options) -> Report {
    let started = Instant::now();
    let (alone, together): (Vec<_>, Vec<_>) = options.select().into_iter().partition(|case| case.label().alone);
    let report = Report::new(context.device.info(), options.tier, alone.len() + together.len());
    let run = SuiteRun {
        context,
        verbose: options.verbose,
        state: Mutex::new(RunState { report, in_flight: BTreeSet::new() }),
    };
    run.all(&together, options.threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from)));
    run.all(&alone, 1);
    run.state.into_inner().report.finished(started.elapsed())
}

struct SuiteRun<'a> {
    context: &'a Context,
    verbose: bool,
    state: Mutex<RunState<'a>>,
}

struct RunState<'a> {
    report: Report,
    in_flight: BTreeSet<&'a str>,
}

impl<'a> SuiteRun<'a> {
    fn all(&self, cases: &'a [Case], threads: usize) {
        // Neighbouring cases share kernels. Threads that take them from far apart compile different ones at once.
        let threads = threads.clamp(1, cases.len().max(1));
        let stride = cases.len().div_ceil(threads);
        let next = AtomicUsize::new(0);
        let work = || {
            let turns = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            let order =
                turns.take_while(|&turn| turn < stride * threads).map(|it| it % threads * stride + it / threads);
            order.filter_map(|index| cases.get(index)).for_each(|case| self.one(case));
        };
        std::thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(work))));
    }

    fn one(&self, case: &'a Case) {
        let label = case.label();
        {
            let mut state = self.state.lock();
            if state.report.is_device_lost() {
                return;
            }
            state.in_flight.insert(&label.name);
        }
        if self.verbose {
            eprintln!("start {}", label.name);
        }
        let started = Instant::now();
        let verdict = catch_unwind(AssertUnwindSafe(|| case.run(self.context))).unwrap_or_else(|payload| {
            let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
            Err(Failure::Wrong(format!("panicked: {}", message.unwrap_or("no message"))))
        });
        let kind = if let Err(Failure::Call(error)) = &verdict { Some(error.kind()) } else { None };
        let is_declared = label.is_declared_gap(self.context.device.info());
        let outcome = match verdict {
            Ok(()) => CaseResult::Passed,
            Err(_) if kind == Some(ErrorKind::Unsupported) && is_declared => CaseResult::Unsupported,
            Err(failure) => CaseResult::Failed(failure.to_string()),
        };

        let RunState { report, in_flight } = &mut *self.state.lock();
        // Once the device is lost, every other failure is a consequence of that.
        if !report.is_device_lost() {
            report.record(label, outcome, started.elapsed());
            if kind == Some(ErrorKind::DeviceLost) {
                report.lose_device(in_flight.iter().map(|&name| name.to_owned()).collect());
            }
        }
        in_flight.remove(label.name.as_str());
    }
}
