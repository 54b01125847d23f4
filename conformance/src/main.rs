//! The command line of the conformance suite.

mod devices;

use std::error::Error;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use ndkeel::{backends, linalg, random};
use ndkeel_conformance::{Options, Report};

/// Checks an ndkeel device.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Run every operation on a device and on the CPU, and judge values and errors.
    Check(CheckArguments),
    /// Run mixed operations from many threads under a tight memory budget, and check every result.
    Soak(SoakArguments),
    /// Exit while threads are still using a device. The status must be 0.
    ExitBusy {
        #[arg(long)]
        device: String,
    },
    /// List the devices, their memory and the libraries, or why a backend is unavailable and how to mend that.
    Devices,
    /// Print the table of operations and dtypes, in Markdown.
    Support,
}

#[derive(clap::Args)]
struct CheckArguments {
    /// "cpu", "cuda[:N]", "wgpu[:N]" or "auto".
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

#[derive(clap::Args)]
struct SoakArguments {
    /// "cpu", "cuda[:N]", "wgpu[:N]" or "auto".
    #[arg(long)]
    device: String,
    /// How long to run, once the expected results are known.
    #[arg(long)]
    seconds: u32,
    /// How many threads share the device.
    #[arg(long, default_value_t = 16, value_parser = clap::value_parser!(u16).range(1..))]
    threads: u16,
}

type Exit = Result<ExitCode, Box<dyn Error>>;

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Check(arguments) => check(&arguments),
        Command::Soak(arguments) => soak(&arguments),
        Command::ExitBusy { device } => exit_busy(&device),
        Command::Devices => print(&devices::describe()),
        Command::Support => print(&ndkeel_conformance::support_table()),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}

fn check(arguments: &CheckArguments) -> Exit {
    let Some(device) = arguments.device.as_ref().filter(|_| !arguments.list) else {
        return print(&(arguments.options.list().join("\n") + "\n"));
    };
    let report = check_by_name(device, &arguments.options)?;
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

/// The suite wraps backends, so it needs more than the `Device` that a name opens.
fn check_by_name(name: &str, options: &Options) -> Result<Report, Box<dyn Error>> {
    let name = ndkeel::open(name)?.info().name.clone();
    let report = match name.split_once(':') {
        None if name == "cpu" => ndkeel_conformance::check(|| Ok(backends::CpuBackend::new()), options),
        #[cfg(feature = "cuda")]
        Some(("cuda", ordinal)) => {
            let ordinal = ordinal.parse()?;
            ndkeel_conformance::check(move || backends::CudaBackend::new(ordinal), options)
        }
        #[cfg(feature = "wgpu")]
        Some(("wgpu", ordinal)) => {
            let ordinal = ordinal.parse()?;
            ndkeel_conformance::check(move || backends::WgpuBackend::new(ordinal), options)
        }
        _ => return Err(format!("this program does not know the backend of {name}").into()),
    };
    Ok(report?)
}

fn soak(arguments: &SoakArguments) -> Exit {
    let (device, duration) = (ndkeel::open(&arguments.device)?, Duration::from_secs(arguments.seconds.into()));
    let report = ndkeel_conformance::soak(&device, duration, arguments.threads.into());
    println!("soak on {device}, {} threads, {} s\n{report}", arguments.threads, arguments.seconds);
    Ok(if report.failure.is_none() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn exit_busy(device: &str) -> Exit {
    const THREADS: usize = 4;
    let a = random::normal::<f32>(&ndkeel::open(device)?, &[200, 100], 0)?;
    let (report, reports) = std::sync::mpsc::channel();
    for (a, report) in std::iter::repeat_n((a, report), THREADS) {
        std::thread::spawn(move || {
            loop {
                let _ = report.send(linalg::qr(&a).map(drop));
            }
        });
    }
    reports.iter().take(4 * THREADS).collect::<Result<(), _>>()?;
    Ok(ExitCode::SUCCESS)
}

/// Prints, and lets a reader such as `head` stop early.
fn print(text: &str) -> Exit {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}
