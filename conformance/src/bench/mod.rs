//! `bench`: times the workloads of `bench/peers.py`, under the same names and by the same method.
//!
//! A time counts only if the result that was timed proves right.

mod harness;
mod linalg;
mod order;
mod record;
mod sizes;
mod stream;
mod transform;
mod verify;
mod workloads;

use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::ExitCode;

use harness::{Bench, Milliseconds};
use ndkeel::Device;
use record::{Record, Shapes};
use verify::Outcome;
use workloads::{WORKLOADS, Workload};

/// The command line of `bench`.
#[derive(clap::Args, Debug)]
pub struct Arguments {
    /// Runs only the workloads whose names start with one of these. By default, all but `near_`
    #[arg(value_name = "PREFIX")]
    prefixes: Vec<String>,
    /// cpu, cuda, cuda:N or auto
    #[arg(long)]
    device: String,
    /// Writes the median milliseconds and the shapes of the inputs, for bench/ratios.py
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Divides the long axes by N, to try the workloads on a small device. Their names then end in `/N`
    #[arg(long, value_name = "N", default_value = "1")]
    shrink: NonZeroUsize,
    /// Shrinks each workload to the size that suits a CPU: by its `cpu_shrink` in this file, bench/targets.tsv
    #[arg(long, value_name = "FILE", conflicts_with = "shrink")]
    cpu_sizes: Option<PathBuf>,
}

/// Runs every workload that matches, even after one has failed.
pub fn run(arguments: &Arguments) -> ExitCode {
    match run_all(arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run_all(arguments: &Arguments) -> Outcome {
    let workloads = select(&arguments.prefixes)?;
    let divisors = match &arguments.cpu_sizes {
        Some(targets) => sizes::cpu_divisors(targets, &workloads)?,
        None => vec![arguments.shrink; workloads.len()],
    };
    let device = ndkeel::open(&arguments.device)?;
    let (mut record, mut failed) = (Record::new(&device), Vec::new());
    let save = |record: &Record| arguments.json.as_deref().map_or(Ok(()), |path| record.save(path));
    save(&record)?;
    println!("{device}\n{:48}{:>12}", "workload", "median ms");
    for (workload, divisor) in workloads.into_iter().zip(divisors) {
        let name = match divisor.get() {
            1 => workload.name.to_owned(),
            divisor => format!("{}/{divisor}", workload.name),
        };
        match measure(workload, &device, divisor) {
            Ok((median, shapes)) => {
                println!("{name:48}{:12.4}", median.0);
                record.insert(name, median, shapes);
                // Each time, so that a run that is cut short keeps what it has measured.
                save(&record)?;
            }
            Err(error) => {
                println!("{name:48}{:>12}  {error}", "FAILED");
                failed.push(name);
            }
        }
    }
    if failed.is_empty() { Ok(()) } else { Err(format!("these workloads failed: {}", failed.join(" ")).into()) }
}

fn select(prefixes: &[String]) -> Outcome<Vec<&'static Workload>> {
    let matches = |workload: &Workload, prefix: &String| workload.name.starts_with(prefix);
    if let Some(idle) = prefixes.iter().find(|prefix| !WORKLOADS.iter().any(|workload| matches(workload, prefix))) {
        let names: Vec<_> = WORKLOADS.iter().map(|workload| workload.name).collect();
        return Err(format!("no workload starts with {idle:?}; the names are {}", names.join(" ")).into());
    }
    let is_wanted = |workload: &&Workload| match prefixes {
        [] => !workload.is_neighbour(),
        _ => prefixes.iter().any(|prefix| matches(workload, prefix)),
    };
    Ok(WORKLOADS.iter().filter(is_wanted).collect())
}

fn measure(workload: &Workload, device: &Device, shrink: NonZeroUsize) -> Outcome<(Milliseconds, Shapes)> {
    let bench = Bench::new(device, shrink);
    // A result of the wrong shape makes the host's arithmetic panic.
    let outcome = catch_unwind(AssertUnwindSafe(|| (workload.run)(&bench)));
    device.trim();
    Ok((outcome.unwrap_or_else(|_| Err("it panicked".into()))?, bench.into_shapes()))
}

#[cfg(test)]
mod tests {
    use serde_json::{Map, Value, json};

    use super::*;

    fn on_cpu(prefixes: &[&str], json: Option<PathBuf>) -> Arguments {
        let prefixes = prefixes.iter().map(ToString::to_string).collect();
        Arguments { prefixes, device: "cpu".into(), json, shrink: NonZeroUsize::new(500).unwrap(), cpu_sizes: None }
    }

    #[test]
    fn every_workload_proves_right_when_shrunk_and_keeps_off_the_real_names() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("times.json");
        run_all(&on_cpu(&[""], Some(path.clone()))).unwrap();
        let mut times: Map<String, Value> = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        let setup = times.remove("setup").unwrap();
        assert_eq!(setup["threads"], rayon::current_num_threads());
        assert_eq!(setup["shapes"]["solve_8192_f64/500"], json!([[17, 17], [17, 16]]));
        assert_eq!(times.len(), WORKLOADS.len());
        assert!(times.keys().all(|name| name.ends_with("/500")), "{times:?}");
    }

    #[test]
    fn the_workloads_are_those_of_the_peers_and_the_targets() {
        let read = |file| std::fs::read_to_string(format!("{}/../bench/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        let (peers, targets) = (read("peers.py"), read("targets.tsv"));
        assert_eq!(targets.lines().skip(1).count(), WORKLOADS.len());
        for Workload { name, .. } in WORKLOADS {
            assert!(peers.contains(&format!("\"{name}\": (")), "{name} is not in peers.py");
            assert!(targets.contains(&format!("\n{name}\t")), "{name} is not in targets.tsv");
        }
    }

    #[test]
    fn all_but_the_neighbours_have_a_size_for_the_cpu() {
        let targets = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../bench/targets.tsv");
        assert_eq!(sizes::cpu_divisors(&targets, &select(&[]).unwrap()).unwrap().len(), 35);
        let error = sizes::cpu_divisors(&targets, &select(&["near_sum".into()]).unwrap()).unwrap_err();
        assert!(error.to_string().contains("near_sum_axis1"), "{error}");
    }

    #[test]
    fn neighbours_run_only_when_a_prefix_selects_them() {
        let (default, near) = (select(&[]).unwrap(), select(&["near_".into()]).unwrap());
        assert!(!default.iter().any(|workload| workload.is_neighbour()));
        assert_eq!(default.len() + near.len(), WORKLOADS.len());
    }

    #[test]
    fn a_prefix_that_matches_nothing_is_an_error() {
        assert_eq!(select(&["sum_".into(), "sum_2".into()]).unwrap().len(), 2);
        let error = run_all(&on_cpu(&["sum_", "summ"], None)).unwrap_err();
        assert!(error.to_string().contains("\"summ\""), "{error}");
    }
}
