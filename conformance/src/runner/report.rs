//! The results of a run, for people and as JSON.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use ndkeel::DeviceInfo;
use serde::Serialize;

use crate::model::{CaseLabel, Tier};

/// How many failures of one operation are printed in full, so that one broken kernel cannot bury the others.
const PRINTED_PER_OPERATION: usize = 4;
const SLOWEST: usize = 8;

pub(crate) enum CaseResult {
    Passed,
    Unsupported,
    Failed(String),
}

/// How many cases ended in each way.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Counts {
    /// The cases that ran, and were right.
    pub passed: usize,
    /// The cases that were wrong, panicked, or met an error that they should not have.
    pub failed: usize,
    /// The cases that met `Unsupported` for a dtype that the backend declares it lacks.
    pub unsupported: usize,
}

/// The result of a run. It prints as a summary.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The device's short name.
    pub device: String,
    /// The device's hardware.
    pub description: String,
    /// The tier that was asked for.
    pub tier: Tier,
    /// The totals.
    #[serde(flatten)]
    pub counts: Counts,
    /// The cases left without a verdict because the device was lost.
    pub not_run: usize,
    /// The time that the run took.
    pub seconds: f64,
    /// The description of each failure, by the name of its case.
    pub failures: BTreeMap<String, String>,
    /// The cases that were running when the device was lost. Empty if it was not.
    pub in_flight: Vec<String>,
    /// The counts for each operation, and for each group of scenarios.
    pub operations: BTreeMap<String, Counts>,
    slowest: Vec<(f64, String)>,
}

impl Report {
    pub(crate) fn new(info: &DeviceInfo, tier: Tier, cases: usize) -> Self {
        Self {
            device: info.name.clone(),
            description: info.description.clone(),
            tier,
            counts: Counts::default(),
            not_run: cases,
            seconds: 0.0,
            failures: BTreeMap::new(),
            in_flight: Vec::new(),
            operations: BTreeMap::new(),
            slowest: Vec::new(),
        }
    }

    /// Whether some case passed, and none failed or was left out.
    pub fn is_success(&self) -> bool {
        self.counts.passed > 0 && self.counts.failed == 0 && self.not_run == 0
    }

    /// Failures are printed at once, so that they outlive a process that hangs or is killed.
    pub(crate) fn record(&mut self, label: &CaseLabel, outcome: CaseResult, time: Duration) {
        let name = &label.name;
        let operation = self.operations.entry(name.split('/').next().unwrap_or(name).into()).or_default();
        for counts in [&mut self.counts, operation] {
            *match outcome {
                CaseResult::Passed => &mut counts.passed,
                CaseResult::Unsupported => &mut counts.unsupported,
                CaseResult::Failed(_) => &mut counts.failed,
            } += 1;
        }
        if let CaseResult::Failed(what) = outcome {
            if operation.failed <= PRINTED_PER_OPERATION {
                println!("FAILED {name}\n  {}\n  replay: {}", what.replace('\n', "\n  "), self.replay(name));
            } else {
                println!("FAILED {name}");
            }
            self.failures.insert(name.clone(), what);
        }
        self.not_run -= 1;
        let place = self.slowest.partition_point(|&(seconds, _)| seconds > time.as_secs_f64());
        self.slowest.insert(place, (time.as_secs_f64(), name.clone()));
        self.slowest.truncate(SLOWEST);
    }

    pub(crate) fn lose_device(&mut self, in_flight: Vec<String>) {
        self.in_flight = in_flight;
    }

    pub(crate) fn is_device_lost(&self) -> bool {
        !self.in_flight.is_empty()
    }

    pub(crate) fn finished(self, time: Duration) -> Self {
        Self { seconds: time.as_secs_f64(), ..self }
    }

    /// The command that runs one case alone.
    pub fn replay(&self, name: &str) -> String {
        format!("ndkeel-conformance check --device {} --tier {} --filter '{name}'", self.device, self.tier.name())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cell = |(name, counts): (&String, &Counts)| {
            let mark = if counts.failed > 0 { "!" } else { " " };
            let share = format!("{}/{}", counts.passed, counts.passed + counts.failed + counts.unsupported);
            format!("{mark}{name:<18}{share:>10}")
        };
        let cells: Vec<_> = self.operations.iter().map(cell).collect();
        writeln!(f, "passed, by operation (! marks failures):")?;
        cells.chunks(4).try_for_each(|row| writeln!(f, "{}", row.join(" ")))?;
        writeln!(f, "slowest:")?;
        self.slowest.iter().try_for_each(|(seconds, name)| writeln!(f, "{seconds:8.2} s  {name}"))?;
        if self.is_device_lost() {
            writeln!(f, "the device was lost, and {} cases did not run. These were in flight:", self.not_run)?;
            self.in_flight.iter().try_for_each(|name| writeln!(f, "  {}", self.replay(name)))?;
        }
        let Self { device, description, seconds, counts: Counts { passed, failed, unsupported }, .. } = self;
        write!(f, "{} on {device} ({description}): ", self.tier.name())?;
        write!(f, "{passed} passed, {failed} failed, {unsupported} unsupported in {seconds:.1} s")
    }
}
