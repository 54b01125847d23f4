//! Times the single calls of `peers.py`, under the same names and by the same method.
//!
//! A time counts only if the result that was timed proves right.

mod harness;
mod linalg;
mod order;
mod sizes;
mod stream;
mod table;
mod transform;
mod verify;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use harness::Bench;
use table::{WORKLOADS, Workload};

use crate::Fallible;
use crate::record::measure_all;

#[derive(clap::Args, Debug)]
pub struct WorkloadArguments {
    /// Runs only the workloads whose names start with one of these. By default, all but `near_`
    #[arg(value_name = "PREFIX")]
    prefixes: Vec<String>,
    /// "cpu", "cuda[:N]", "wgpu[:N]" or "auto"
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

pub fn run(arguments: &WorkloadArguments) -> Fallible {
    let workloads = select(&arguments.prefixes)?;
    let divisors = match &arguments.cpu_sizes {
        Some(targets) => sizes::cpu_divisors(targets, &workloads)?,
        None => vec![arguments.shrink; workloads.len()],
    };
    let device = ndkeel::open(&arguments.device)?;
    let sized = workloads.into_iter().zip(divisors).map(|(workload, divisor)| match divisor.get() {
        1 => (workload.name.to_owned(), (workload, divisor)),
        _ => (format!("{}/{divisor}", workload.name), (workload, divisor)),
    });
    measure_all(&device, arguments.json.as_deref(), sized, |name, (workload, divisor), setup| {
        let bench = Bench::new(&device, divisor);
        let median = (workload.run)(&bench)?;
        setup.shapes.insert(name.into(), bench.into_shapes());
        Ok((median, String::new()))
    })
}

fn select(prefixes: &[String]) -> Fallible<Vec<&'static Workload>> {
    let matches = |workload: &Workload, prefix: &String| workload.name.starts_with(prefix);
    if let Some(idle) = prefixes.iter().find(|prefix| !WORKLOADS.iter().any(|workload| matches(workload, prefix))) {
        let names: Vec<_> = WORKLOADS.iter().map(|workload| workload.name).collect();
        return Err(format!("no workload starts with {idle:?}; the names are {}", names.join(" ")).into());
    }
    let is_wanted = |workload: &&Workload| match prefixes {
        [] => !workload.is_variant(),
        _ => prefixes.iter().any(|prefix| matches(workload, prefix)),
    };
    Ok(WORKLOADS.iter().filter(is_wanted).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::{Map, Value, json};

    use super::*;

    fn on_cpu(prefixes: &[&str], json: Option<PathBuf>) -> WorkloadArguments {
        let prefixes = prefixes.iter().map(ToString::to_string).collect();
        WorkloadArguments {
            prefixes,
            device: "cpu".into(),
            json,
            shrink: NonZeroUsize::new(500).unwrap(),
            cpu_sizes: None,
        }
    }

    #[test]
    fn every_workload_proves_right_when_shrunk_and_keeps_off_the_real_names() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("times.json");
        run(&on_cpu(&[""], Some(path.clone()))).unwrap();
        let mut times: Map<String, Value> = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        let setup = times.remove("setup").unwrap();
        assert_eq!(setup["threads"], rayon::current_num_threads());
        assert_eq!(setup["shapes"]["solve_8192_f64/500"], json!([[17, 17], [17, 16]]));
        assert_eq!(times.len(), WORKLOADS.len());
        assert!(times.keys().all(|name| name.ends_with("/500")), "{times:?}");
    }

    #[test]
    fn the_workloads_are_those_of_the_peers_and_the_targets() {
        let read = |file| std::fs::read_to_string(format!("{}/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        let (peers, targets) = (read("peers.py"), read("targets.tsv"));
        assert_eq!(targets.lines().skip(1).filter(|row| !row.contains("\tprograms")).count(), WORKLOADS.len());
        for Workload { name, .. } in WORKLOADS {
            assert!(peers.contains(&format!("\n    \"{name}\": ")), "{name} is not in peers.py");
            assert!(targets.contains(&format!("\n{name}\t")), "{name} is not in targets.tsv");
        }
    }

    #[test]
    fn all_but_the_variants_have_a_size_for_the_cpu() {
        let targets = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("targets.tsv");
        assert_eq!(sizes::cpu_divisors(&targets, &select(&[]).unwrap()).unwrap().len(), 35);
        let error = sizes::cpu_divisors(&targets, &select(&["near_sum".into()]).unwrap()).unwrap_err();
        assert!(error.to_string().contains("near_sum_axis1"), "{error}");
    }

    #[test]
    fn variants_run_only_when_a_prefix_selects_them() {
        let (default, near) = (select(&[]).unwrap(), select(&["near_".into()]).unwrap());
        assert!(!default.iter().any(|workload| workload.is_variant()));
        assert_eq!(default.len() + near.len(), WORKLOADS.len());
    }

    #[test]
    fn a_prefix_that_matches_nothing_is_an_error() {
        assert_eq!(select(&["sum_".into(), "sum_2".into()]).unwrap().len(), 2);
        let error = run(&on_cpu(&["sum_", "summ"], None)).unwrap_err();
        assert!(error.to_string().contains("\"summ\""), "{error}");
    }
}
