//! The code that the examples share: the command line, the table of results, and a few checks.

pub mod checks;
mod host;
mod matrix;
mod tiles;

use std::collections::HashMap;
use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use bytesize::ByteSize;
use clap::Parser;
pub use host::noise;
pub use matrix::HostMatrix;
use ndkeel::{Array, Device, Expr, Float, RealFloat, npy};
pub use tiles::TiledRun;

/// A result whose error may come from ndkeel, from unsuitable input, or from a failed check.
pub type AnyResult<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// An example: its options, and the job that it does with them.
pub trait Scenario: Parser + clap::Args {
    /// Does the job and checks the answer.
    fn run(&self, device: &Device, report: &mut Report) -> AnyResult;

    /// Does the job from host memory, under a budget. A job that is small anyway just runs on the device under that
    /// budget.
    fn run_tiled(&self, tiles: &TiledRun, report: &mut Report) -> AnyResult {
        self.run(tiles.device(), report)
    }
}

/// The options that say where a scenario runs.
#[derive(clap::Args)]
pub struct DeviceOptions {
    /// cpu, cuda[:N], wgpu[:N], or auto for the best one present
    #[arg(long, default_value = "auto")]
    pub device: String,
    /// The most device memory to use, such as 6GiB. The large jobs then keep their data on the host, and run in tiles
    #[arg(long, value_name = "SIZE")]
    pub budget: Option<ByteSize>,
}

#[derive(Parser)]
struct CommandLine<S: Scenario> {
    #[command(flatten)]
    target: DeviceOptions,
    #[command(flatten)]
    scenario: S,
}

/// The whole of an example's `main`.
pub fn main<S: Scenario>() -> ExitCode {
    let CommandLine { target, scenario } = CommandLine::<S>::parse();
    exit_code(
        open(&target.device).and_then(|device| perform(&scenario, &device, target.budget, &mut Report::default())),
    )
}

/// Runs a scenario on the device, or in tiles if there is a budget.
pub fn perform(scenario: &impl Scenario, device: &Device, budget: Option<ByteSize>, report: &mut Report) -> AnyResult {
    let Some(budget) = budget else { return scenario.run(device, report) };
    let (tiles, free_before) = (TiledRun::new(device, budget)?, device.free_memory());
    device.reset_peak_memory();
    scenario.run_tiled(&tiles, report)?;
    tiles.check_memory(free_before, report)
}

/// Prints a line. If the reader has left, as `head` does, the program ends quietly.
pub fn print_line(line: impl Display) {
    if cfg!(test) {
        // The test harness captures only `println!`.
        println!("{line}");
    } else if writeln!(std::io::stdout(), "{line}").is_err_and(|error| error.kind() == ErrorKind::BrokenPipe) {
        std::process::exit(0);
    }
}

/// Prints the error, if there is one, and gives the process's exit code.
pub fn exit_code(outcome: AnyResult) -> ExitCode {
    outcome.inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

/// Opens a device, and prints which one and why.
pub fn open(name: &str) -> AnyResult<Device> {
    let (device, reason) = if name == "auto" {
        let choice = ndkeel::choose();
        let passed_over = choice.passed_over.iter().map(|error| format!("\n  passed over: {error}"));
        (choice.device, format!("the best one present{}", passed_over.collect::<String>()))
    } else {
        (ndkeel::open(name)?, "as asked".to_owned())
    };
    print_line(format_args!("device: {device}, {reason}"));
    Ok(device)
}

/// A table of jobs, with what each one found and checked. Rows are printed as they come.
#[derive(Default)]
pub struct Report {
    findings: HashMap<&'static str, String>,
}

impl Report {
    /// Runs a job under a heading, and times it with its checks.
    pub fn job(&mut self, heading: impl Display, body: impl FnOnce(&mut Self) -> AnyResult) -> AnyResult {
        print_line(format_args!("\n{heading}"));
        let start = Instant::now();
        body(self)?;
        self.note("time", format!("{:.3} s", start.elapsed().as_secs_f64()));
        Ok(())
    }

    /// Times one call, without any checks.
    pub fn timed(&mut self, what: &'static str, call: impl FnOnce() -> ndkeel::Result<()>) -> AnyResult {
        let start = Instant::now();
        call()?;
        self.note(what, format!("{:.3} s", start.elapsed().as_secs_f64()));
        Ok(())
    }

    /// Shows a finding.
    pub fn note(&mut self, what: &'static str, value: impl Display) {
        print_line(format_args!("  {what:<54}{value}"));
        self.findings.insert(what, value.to_string());
    }

    /// The latest finding of this name, as it was shown.
    pub fn finding(&self, what: &str) -> Option<&str> {
        self.findings.get(what).map(String::as_str)
    }

    /// Checks a claim.
    pub fn ensure(&mut self, claim: &'static str, holds: bool) -> AnyResult {
        self.note(claim, if holds { "ok" } else { "FAILED" });
        if holds { Ok(()) } else { Err(format!("this check failed: {claim}").into()) }
    }

    /// Checks that an error is at most `limit`. NaN fails.
    pub fn within(&mut self, what: &'static str, error: f64, limit: f64) -> AnyResult {
        let holds = error <= limit;
        self.note(what, format!("{}  {error:.1e}, limit {limit:.1e}", if holds { "ok" } else { "FAILED" }));
        if holds { Ok(()) } else { Err(format!("this check failed: {what}").into()) }
    }
}

/// Parses a size. The upper limit is beyond any device, and keeps the examples' own arithmetic from overflowing.
pub fn parse_size(text: &str) -> Result<usize, &'static str> {
    text.parse().ok().filter(|size| (1..=1 << 40).contains(size)).ok_or("a size is a whole number from 1 to 2^40")
}

/// Loads a matrix of finite numbers, of any real type.
pub fn load_matrix<T: RealFloat>(device: &Device, path: &Path) -> AnyResult<Array<T>> {
    let (matrix, path) = (npy::load_as::<T>(device, path)?, path.display());
    if matrix.ndim() != 2 || matrix.size() == 0 {
        return Err(
            format!("{path} must hold a matrix that is not empty, but its shape is {:?}", matrix.shape()).into()
        );
    }
    if !matrix.isfinite().all(..)?.item()? {
        return Err(format!("{path} holds NaN, infinity or a number too large for {}", T::DTYPE).into());
    }
    Ok(matrix)
}

/// The largest of `errors` over the largest of `values`. Both are fused reductions, which need no memory.
pub fn relative_error<T: Float, U: Float>(errors: Expr<T>, values: &Array<U>) -> ndkeel::Result<f64> {
    let error = errors.abs().max(..)?.item()?.to_f64();
    Ok(if error == 0.0 { 0.0 } else { error / values.abs().max(..)?.item()?.to_f64() })
}

/// Joins values with commas.
pub fn comma_separated(values: impl IntoIterator<Item = impl Display>) -> String {
    values.into_iter().map(|value| value.to_string()).collect::<Vec<_>>().join(", ")
}
