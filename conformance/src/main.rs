//! The command line of the conformance suite.

mod bench;

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use ndkeel_conformance::Options;

/// Checks an ndkeel device, and times it.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Run every operation on a device and on the CPU, and judge values and errors.
    Check(CheckArguments),
    /// Time the workloads of bench/peers.py, and verify their results.
    Bench(bench::Arguments),
}

#[derive(clap::Args)]
struct CheckArguments {
    /// "cpu", "cuda", "cuda:N" or "auto".
    #[arg(long, required_unless_present = "list")]
    device: Option<String>,
    #[command(flatten)]
    options: Options,
    /// Write the counts and the failures to this file.
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Print the names of the cases instead of running them.
    #[arg(long)]
    list: bool,
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Check(arguments) => check(&arguments),
        Command::Bench(arguments) => Ok(bench::run(&arguments)),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}

fn check(arguments: &CheckArguments) -> Result<ExitCode, Box<dyn Error>> {
    let Some(device) = arguments.device.as_ref().filter(|_| !arguments.list) else {
        std::io::Write::write_all(&mut std::io::stdout(), (arguments.options.list().join("\n") + "\n").as_bytes())?;
        return Ok(ExitCode::SUCCESS);
    };
    let report = ndkeel_conformance::check(ndkeel::open(device)?, &arguments.options);
    println!("{report}");
    if let Some(path) = &arguments.json {
        let json = serde_json::to_string_pretty(&report)?;
        std::fs::write(path, json).map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    }
    if report.operations.is_empty() {
        return Err("no case matches; `--list` shows their names".into());
    }
    Ok(if report.is_success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
