//! Times whole programs, written as a user would write them. `programs.py` has the same in other libraries.
//!
//! Each program makes its input, which is not timed, and returns the closure that is. The closure's answer must be
//! the one that the peers gave.
#![expect(clippy::cast_possible_truncation, reason = "the inputs are narrowed as NumPy's `astype` narrows them")]

mod calls;
mod dynamics;
mod learning;
mod physics;
mod sixteen_bits;
mod statistics;
mod support;
mod tomography;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::builder::PossibleValuesParser;
use ndkeel::{Device, Result};

use self::Prepare::{Both, Plain};
use self::calls::Calls;
use self::support::Timed;
use crate::Fallible;
use crate::record::{Milliseconds, measure_all};

const MAX_RUNS: usize = 15;
const TIME_LIMIT: Duration = Duration::from_millis(700);

/// Makes a program's input on a device, at full size or small.
#[derive(Clone, Copy)]
enum Prepare {
    /// A program in which a user would have no use for the new calls.
    Plain(fn(&Device, bool) -> Result<Timed>),
    Both(fn(&Device, bool, Calls) -> Result<Timed>),
}

struct Program {
    name: &'static str,
    prepare: Prepare,
    /// At the small size and the full one, from `programs.py`.
    answers: [f64; 2],
    tolerance: f64,
}

const fn double(name: &'static str, prepare: Prepare, answers: [f64; 2]) -> Program {
    Program { name, prepare, answers, tolerance: 1e-8 }
}

const fn single(name: &'static str, prepare: Prepare, answers: [f64; 2]) -> Program {
    Program { name, prepare, answers, tolerance: 1e-4 }
}

const PROGRAMS: &[Program] = &[
    double("heat3d", Plain(physics::heat3d), [0.005543403079401057, 0.0017130156717898198]),
    double("cavity", Both(physics::cavity), [0.11439952172805563, 0.11874776550356257]),
    double("cg_sparse", Plain(physics::cg_sparse), [0.06022088994598724, 0.03537338658626917]),
    double("gmm", Both(statistics::gmm), [9.868307625729916, 9.79505601895992]),
    double("nbody", Both(physics::nbody), [0.02944198537339701, 0.030823644023201]),
    double("implied_vol", Plain(statistics::implied_vol), [0.45053606143880287, 0.45057082816196625]),
    single("image_u16", Plain(sixteen_bits::image_u16), [6.815733432769775, 6.859065055847168]),
    double("kalman", Both(statistics::kalman), [5.510696324941816, 5.5087988529722]),
    single("attention", Plain(sixteen_bits::attention), [1.6384553909301758, 1.5862817764282227]),
    double("groupby", Both(statistics::groupby), [0.9350738153421732, 0.9564312717610358]),
    double("ensemble", Both(dynamics::ensemble), [19.37335896659561, 117.19664223418093]),
    double("boltzmann", Plain(dynamics::boltzmann), [0.00979099513334969, 0.009867074488331852]),
    single("tomography", Plain(tomography::tomography), [0.07543973624706268, 0.07624125480651855]),
    double("mcmc", Both(learning::mcmc), [0.3164396648315113, 2.859991539531786]),
    single("adam", Both(learning::adam), [2.290524482727051, 0.21272052824497223]),
    single("nmf", Plain(learning::nmf), [0.10391992330551147, 0.09552296996116638]),
    double("recurrence", Plain(dynamics::recurrence), [0.9990376716780244, 0.9997218505784929]),
    double("lorenz", Both(dynamics::lorenz), [63.403289893860105, 7.166402940122762]),
];

/// Each form of each program, by name.
fn forms() -> impl Iterator<Item = (String, &'static Program, Calls)> {
    PROGRAMS.iter().flat_map(|program| {
        let new = matches!(program.prepare, Both(_)).then(|| (format!("{}+new", program.name), program, Calls::New));
        std::iter::once((program.name.into(), program, Calls::Plain)).chain(new)
    })
}

#[derive(clap::Args, Debug)]
pub struct ProgramArguments {
    /// Runs only these programs. NAME+new is a program's form with the calls that are made for speed
    #[arg(value_name = "NAME", value_parser = PossibleValuesParser::new(forms().map(|(name, ..)| &*name.leak())))]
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
    let chosen = forms().filter(|(name, ..)| names.is_empty() || names.contains(name));
    let sized = chosen.map(|(name, program, calls)| (name + suffix, (program, calls)));
    measure_all(&device, json.as_deref(), sized, |name, (program, calls), setup| {
        let Program { prepare, answers, tolerance, .. } = *program;
        let program = match prepare {
            Plain(prepare) => prepare(&device, !small)?,
            Both(prepare) => prepare(&device, !small, calls)?,
        };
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
        let wanted = answers[usize::from(!small)];
        if answer.is_nan() || (answer / wanted - 1.0).abs() > tolerance {
            return Err(format!("the answer is {answer}, but the peers' is {wanted}").into());
        }
        setup.answers.insert(name.into(), answer);
        let remark = format!("  first run {} ms, peak {} MiB", first.as_millis(), device.memory().peak >> 20);
        Ok((Milliseconds::median(&mut times), remark))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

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
        for (name, &Program { answers: [wanted, _], tolerance, .. }, _) in forms() {
            let sized = format!("{name}/small");
            let answer = record["setup"]["answers"][&sized].as_f64().ok_or("an answer is missing")?;
            assert!((answer / wanted - 1.0).abs() <= tolerance, "{name} gives {answer}, but NumPy {wanted}");
            assert!(record[&sized].as_f64() > Some(0.0), "{name} has no time");
        }
        Ok(())
    }
}
