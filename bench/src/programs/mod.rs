//! Times ten whole programs, written as a user would write them. `programs.py` has the same in other libraries.
//!
//! Each program makes its input, which is not timed, and returns the closure that is. `ratios.py` compares the
//! closure's answer with the peers'.
#![expect(clippy::cast_possible_truncation, reason = "the inputs are narrowed as NumPy's `astype` narrows them")]

mod physics;
mod sixteen_bits;
mod statistics;
mod support;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::builder::PossibleValuesParser;
use ndkeel::{Device, Result};
use support::Timed;

use crate::Fallible;
use crate::record::{Milliseconds, measure_all};

const MAX_RUNS: usize = 15;
const TIME_LIMIT: Duration = Duration::from_millis(700);

/// Makes a program's input on a device, at full size or small.
type Prepare = fn(&Device, bool) -> Result<Timed>;

const PROGRAMS: [(&str, Prepare); 10] = [
    ("heat3d", physics::heat3d),
    ("cavity", physics::cavity),
    ("cg_sparse", physics::cg_sparse),
    ("gmm", statistics::gmm),
    ("nbody", physics::nbody),
    ("implied_vol", statistics::implied_vol),
    ("image_u16", sixteen_bits::image_u16),
    ("kalman", statistics::kalman),
    ("attention", sixteen_bits::attention),
    ("groupby", statistics::groupby),
];

#[derive(clap::Args, Debug)]
pub struct ProgramArguments {
    /// Runs only these programs
    #[arg(value_name = "NAME", value_parser = PossibleValuesParser::new(PROGRAMS.map(|(name, _)| name)))]
    names: Vec<String>,
    /// "cpu", "cuda[:N]", "wgpu[:N]" or "auto"
    #[arg(long)]
    device: String,
    /// Writes the median milliseconds and the answers, for bench/ratios.py
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Takes sizes that suit a CPU. The names then end in `/small`
    #[arg(long)]
    small: bool,
}

pub fn run(arguments: &ProgramArguments) -> Fallible {
    let ProgramArguments { names, device, json, small } = arguments;
    let (device, suffix) = (ndkeel::open(device)?, if *small { "/small" } else { "" });
    let chosen = PROGRAMS.into_iter().filter(|(name, _)| names.is_empty() || names.iter().any(|it| it == name));
    let sized = chosen.map(|(name, prepare)| (format!("{name}{suffix}"), prepare));
    measure_all(&device, json.as_deref(), sized, |name, prepare, setup| {
        let program = prepare(&device, !small)?;
        device.sync()?;
        device.reset_peak_memory();
        let time = || {
            let start = Instant::now();
            program().map(|answer| (start.elapsed(), answer))
        };
        let ((first, mut answer), mut times) = (time()?, Vec::new());
        while times.len() < MAX_RUNS && times.iter().sum::<Duration>() < TIME_LIMIT {
            let (elapsed, latest) = time()?;
            times.push(elapsed);
            answer = latest;
        }
        setup.answers.insert(name.into(), answer);
        let remark = format!("  first run {} ms, peak {} MiB", first.as_millis(), device.memory().peak >> 20);
        Ok((Milliseconds::median(&mut times), remark))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From `programs.py numpy --small`, in the order of [`PROGRAMS`].
    const NUMPY_ANSWERS: [f64; 10] = [
        0.005543403079401057,
        0.11439952172805563,
        0.06022088994598724,
        9.868307625729916,
        0.02944198537339701,
        0.45053606143880287,
        6.815733432769775,
        5.510696324941816,
        1.6384553909301758,
        0.9350738153421732,
    ];

    #[test]
    fn every_small_program_records_a_time_and_numpys_answer() -> Fallible {
        let file = tempfile::NamedTempFile::new()?;
        run(&ProgramArguments {
            names: Vec::new(),
            device: "cpu".into(),
            json: Some(file.path().into()),
            small: true,
        })?;
        let record: serde_json::Value = serde_json::from_slice(&std::fs::read(file.path())?)?;
        for ((name, _), wanted) in PROGRAMS.into_iter().zip(NUMPY_ANSWERS) {
            let tolerance = if ["image_u16", "attention"].contains(&name) { 1e-4 } else { 1e-8 };
            let sized = format!("{name}/small");
            let answer = record["setup"]["answers"][&sized].as_f64().ok_or("an answer is missing")?;
            assert!((answer / wanted - 1.0).abs() <= tolerance, "{name} gives {answer}, but NumPy {wanted}");
            assert!(record[&sized].as_f64() > Some(0.0), "{name} has no time");
        }
        Ok(())
    }
}
