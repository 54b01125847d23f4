//! Times ndkeel. `peers.py` and `programs.py` time the same work in other libraries, and `ratios.py` compares them.

mod programs;
mod record;
mod sweep;
mod workloads;

use std::process::ExitCode;

use clap::Parser;

/// An error from the device, or a description of a wrong result.
type Fallible<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Times ndkeel on a device.
#[derive(Parser)]
#[command(version)]
enum Benchmark {
    /// Time the single calls of bench/peers.py, and verify their results.
    Workloads(workloads::WorkloadArguments),
    /// Time the whole programs of bench/programs.py, and record their answers.
    Programs(programs::ProgramArguments),
    /// Answer the requests of bench/sweep.py, which starts this.
    Sweep(sweep::SweepArguments),
}

fn main() -> ExitCode {
    let outcome = match Benchmark::parse() {
        Benchmark::Workloads(arguments) => workloads::run(&arguments),
        Benchmark::Programs(arguments) => programs::run(&arguments),
        Benchmark::Sweep(arguments) => sweep::run(&arguments),
    };
    outcome.inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
