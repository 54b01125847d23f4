//! The sizes that suit a CPU, which `peers.py` reads from the same table.

use std::num::NonZeroUsize;
use std::path::Path;

use super::table::Workload;
use crate::Fallible;

const COLUMN: &str = "cpu_shrink";

/// By how much `targets`, a table of tab-separated values, shrinks each workload.
pub fn cpu_divisors(targets: &Path, workloads: &[&Workload]) -> Fallible<Vec<NonZeroUsize>> {
    let file = targets.display();
    let table = std::fs::read_to_string(targets).map_err(|error| format!("cannot read {file}: {error}"))?;
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split('\t').collect()).collect();
    let column = rows.first().and_then(|headings| headings.iter().position(|&heading| heading == COLUMN));
    let divisor = |name| rows.iter().find(|row| row[0] == name)?.get(column?)?.parse().ok();
    (workloads.iter())
        .map(|&&Workload { name, .. }| divisor(name).ok_or_else(|| format!("{file} has no {COLUMN} for {name}").into()))
        .collect()
}
