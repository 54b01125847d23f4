//! Chooses the cases of a run, and runs them on several threads.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use ndkeel::ErrorKind;
use parking_lot::Mutex;

use crate::case::{self, Case, Check, Context, Tier};
use crate::report::{Outcome, Report};
use crate::support::is_declared_gap;
use crate::verdict::Failure;

/// What to run, and how.
#[derive(Clone, Debug, Default, clap::Args)]
#[non_exhaustive]
pub struct Options {
    /// How much of the suite runs.
    #[arg(long, value_enum, default_value_t)]
    pub tier: Tier,
    /// Run only the case of this name, or else those whose names contain it. May be given several times.
    #[arg(long = "filter", value_name = "TEXT")]
    pub filters: Vec<String>,
    /// Leave out the cases whose names contain this. May be given several times.
    #[arg(long = "skip", value_name = "TEXT")]
    pub skips: Vec<String>,
    /// Run only part I of N, counted from 1. A sanitizer serialises a process, so give it several at once.
    #[arg(long, value_name = "I/N", value_parser = parse_part)]
    pub part: Option<(usize, usize)>,
    /// How many cases run at once [default: one for each core].
    #[arg(long)]
    pub threads: Option<usize>,
    /// Print each case's name to standard error as it starts, to find one that hangs or kills the process.
    #[arg(long)]
    pub verbose: bool,
}

fn parse_part(text: &str) -> Result<(usize, usize), &'static str> {
    let numbers = text.split_once('/').and_then(|(part, parts)| part.parse().ok().zip(parts.parse().ok()));
    numbers.filter(|(part, parts)| (1..=*parts).contains(part)).ok_or("expected a part and their number, such as 2/8")
}

impl Options {
    /// The names of the cases that would run.
    pub fn list(&self) -> Vec<String> {
        self.select().iter().map(|case| case.label().name.clone()).collect()
    }

    fn select(&self) -> Vec<Case> {
        let mut cases = case::all();
        cases.retain(|case| self.tier.includes(case.label().tier));
        let is_whole = |filter: &String| cases.iter().any(|case| case.label().name == *filter);
        let filters: Vec<(&String, bool)> = self.filters.iter().map(|filter| (filter, is_whole(filter))).collect();
        cases.retain(|case| {
            let name = &case.label().name;
            let matches =
                |&(filter, whole): &(&String, bool)| if whole { name == filter } else { name.contains(filter) };
            (filters.is_empty() || filters.iter().any(matches)) && !self.skips.iter().any(|skip| name.contains(skip))
        });
        let Some((part, parts)) = self.part else { return cases };
        // Dealt out in runs, since neighbouring cases share kernels.
        let is_own = |place: usize| (place / 48).checked_rem(parts) == part.checked_sub(1);
        cases.into_iter().enumerate().filter(|&(place, _)| is_own(place)).map(|(_, case)| case).collect()
    }
}

pub(crate) fn run(context: &Context, options: &Options) -> Report {
    let started = Instant::now();
    let (alone, together): (Vec<_>, Vec<_>) = options.select().into_iter().partition(|case| case.label().alone);
    let report = Report::new(context.device.info(), options.tier, alone.len() + together.len());
    let run =
        Run { context, verbose: options.verbose, state: Mutex::new(State { report, in_flight: BTreeSet::new() }) };
    run.all(&together, options.threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from)));
    run.all(&alone, 1);
    run.state.into_inner().report.finished(started.elapsed())
}

struct Run<'a> {
    context: &'a Context,
    verbose: bool,
    state: Mutex<State<'a>>,
}

struct State<'a> {
    report: Report,
    in_flight: BTreeSet<&'a str>,
}

impl<'a> Run<'a> {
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
        let is_declared = is_declared_gap(label, self.context.device.info());
        let outcome = match verdict {
            Ok(()) => Outcome::Passed,
            Err(_) if kind == Some(ErrorKind::Unsupported) && is_declared => Outcome::Unsupported,
            Err(failure) => Outcome::Failed(failure.to_string()),
        };

        let State { report, in_flight } = &mut *self.state.lock();
        // Once the device is lost, whatever else fails is only an echo.
        if !report.is_device_lost() {
            report.record(label, outcome, started.elapsed());
            if kind == Some(ErrorKind::DeviceLost) {
                report.lose_device(in_flight.iter().map(|&name| name.to_owned()).collect());
            }
        }
        in_flight.remove(label.name.as_str());
    }
}
