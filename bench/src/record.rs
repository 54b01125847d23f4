//! Runs a list of measurements, and writes the file that `ratios.py` reads.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::Duration;

use ndkeel::Device;
use serde::Serialize;

use crate::Fallible;

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Milliseconds(pub f64);

impl Milliseconds {
    pub fn median(times: &mut [Duration]) -> Self {
        times.sort_unstable();
        ((times[(times.len() - 1) / 2] + times[times.len() / 2]) / 2).into()
    }
}

impl From<Duration> for Milliseconds {
    fn from(time: Duration) -> Self {
        Self(time.as_nanos() as f64 / 1e6)
    }
}

/// What a peer's run must share with this one for their times to be compared, by the name of each measurement.
#[derive(Default, Serialize)]
pub struct Setup {
    /// `None` on a GPU.
    threads: Option<usize>,
    /// The shapes of a workload's inputs.
    pub shapes: BTreeMap<String, Vec<Vec<usize>>>,
    /// The number that a whole program computes.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub answers: BTreeMap<String, f64>,
}

#[derive(Serialize)]
struct Record {
    #[serde(flatten)]
    medians: BTreeMap<String, Milliseconds>,
    setup: Setup,
}

impl Record {
    fn save(&self, path: Option<&Path>) -> Fallible {
        let Some(path) = path else { return Ok(()) };
        let json = serde_json::to_string_pretty(self)? + "\n";
        Ok(std::fs::write(path, json).map_err(|error| format!("cannot write {}: {error}", path.display()))?)
    }
}

/// Measures every named item, even after one has failed. `measure` gives the median, and a remark to print beside it.
pub fn measure_all<T>(
    device: &Device,
    json: Option<&Path>,
    items: impl Iterator<Item = (String, T)>,
    measure: impl Fn(&str, T, &mut Setup) -> Fallible<(Milliseconds, String)>,
) -> Fallible {
    let threads = (device.info().name == "cpu").then(rayon::current_num_threads);
    let mut record = Record { medians: BTreeMap::new(), setup: Setup { threads, ..Setup::default() } };
    let mut failed = Vec::new();
    record.save(json)?;
    println!("{device}\n{:48}{:>12}", "name", "median ms");
    for (name, item) in items {
        // A result of the wrong shape makes the host's arithmetic panic.
        let outcome = catch_unwind(AssertUnwindSafe(|| measure(&name, item, &mut record.setup)));
        device.trim();
        match outcome.unwrap_or_else(|_| Err("it panicked".into())) {
            Ok((median, remark)) => {
                println!("{name:48}{:12.4}{remark}", median.0);
                record.medians.insert(name, median);
                // Each time, so that a run that is cut short keeps what it has measured.
                record.save(json)?;
            }
            Err(error) => {
                println!("{name:48}{:>12}  {error}", "FAILED");
                failed.push(name);
            }
        }
    }
    if failed.is_empty() { Ok(()) } else { Err(format!("these failed: {}", failed.join(" ")).into()) }
}
