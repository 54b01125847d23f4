//! Three large jobs across MPI ranks. Each rank generates its own share in host memory, and every answer is checked.
//!
//! ```sh
//! mpirun -n 2 --bind-to none target/release/examples/jobs pca --device cuda --budget 6GiB --full
//! ```

#[path = "../../../examples/common/checks.rs"]
mod checks;
mod fft;
mod host;
mod knn;
#[path = "../../../examples/common/matrix.rs"]
mod matrix;
mod pca;

use std::fmt::Display;
use std::process::ExitCode;
use std::time::Instant;

use bytesize::ByteSize;
use clap::Parser;
use ndkeel::{Array, Element, Error, ErrorKind, Result};
use ndkeel_cluster::Cluster;

/// A job across the ranks that mpirun starts, with a check of its answer
#[derive(Parser)]
struct CommandLine {
    #[command(subcommand)]
    job: Job,
    /// cpu, cuda, wgpu or auto; the ranks of a node take its GPUs in turn
    #[arg(long, global = true, default_value = "auto")]
    device: String,
    /// The most device memory for each rank, such as 6GiB
    #[arg(long, global = true, value_name = "SIZE")]
    budget: Option<ByteSize>,
    /// The host memory for each rank's scratch, before it goes to files
    #[arg(long, global = true, value_name = "SIZE", default_value = "2GiB")]
    scratch: ByteSize,
}

#[derive(clap::Subcommand)]
enum Job {
    Pca(pca::Pca),
    Knn(knn::Knn),
    Fft(fft::Fft),
}

fn main() -> ExitCode {
    let arguments = CommandLine::parse();
    let outcome = Cluster::join(&arguments.device).map_err(Error::from).and_then(|cluster| run(cluster, &arguments));
    outcome.inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(mut cluster: Cluster, arguments: &CommandLine) -> Result<()> {
    cluster.set_runner(cluster.runner().clone().scratch_memory(arguments.scratch.as_u64()));
    cluster.each(|| arguments.budget.map_or(Ok(()), |budget| cluster.device().set_memory_budget(budget.as_u64())))?;
    let report = Report { cluster: &cluster };
    report.note("ranks", format_args!("{}, the first on {}", cluster.size(), cluster.device()));
    match &arguments.job {
        Job::Pca(job) => job.run(&cluster, &report)?,
        Job::Knn(job) => job.run(&cluster, &report)?,
        Job::Fft(job) => job.run(&cluster, &report)?,
    }
    let memory = cluster.device().memory();
    report
        .note("peak device memory of rank 0", format_args!("{} of {}", ByteSize(memory.peak), ByteSize(memory.budget)));
    report.ensure("every peak is within its budget", memory.peak <= memory.budget)
}

/// A table that rank 0 prints. All ranks make each entry.
struct Report<'a> {
    cluster: &'a Cluster,
}

impl Report<'_> {
    fn note(&self, what: &str, value: impl Display) {
        if self.cluster.rank() == 0 {
            println!("{what:<56}{value}");
        }
    }

    /// Shows how long a collective call takes, and what all ranks send in it.
    fn timed<R>(&self, what: &str, call: impl FnOnce() -> ndkeel_cluster::Result<R>) -> Result<R> {
        self.cluster.each(|| Ok(()))?;
        let (start, before) = (Instant::now(), self.cluster.bytes_sent());
        let value = call()?;
        let seconds = start.elapsed().as_secs_f64();
        let sent = sum_over_ranks(self.cluster, &[self.cluster.bytes_sent() - before])?[0];
        self.note(what, format_args!("{seconds:.3} s, {} sent", ByteSize(sent).display().si()));
        Ok(value)
    }

    /// Checks a claim on every rank.
    fn ensure(&self, claim: &str, holds: bool) -> Result<()> {
        self.conclude(claim, holds, "")
    }

    /// Checks that an error is small on every rank. NaN is not.
    fn within(&self, claim: &str, error: f64, limit: f64) -> Result<()> {
        self.conclude(claim, error <= limit, &format!("{error:.1e}, limit {limit:.1e}"))
    }

    fn conclude(&self, claim: &str, holds: bool, figures: &str) -> Result<()> {
        let failure = || Error::new(ErrorKind::InvalidArgument, format!("this check failed: {claim} {figures}"));
        self.cluster.each(|| holds.then_some(()).ok_or_else(failure))?;
        self.note(claim, format!("ok  {figures}").trim_end());
        Ok(())
    }
}

fn sum_over_ranks<T: ndkeel::Number + Element>(cluster: &Cluster, own: &[T]) -> Result<Vec<T>> {
    cluster.combine(&Array::from_slice(cluster.device(), own, &[own.len()])?, |a, b| (a + b).eval())?.to_vec()
}

/// Parses a size. The upper limit keeps the jobs' own arithmetic from overflowing.
fn size(text: &str) -> std::result::Result<usize, &'static str> {
    text.parse().ok().filter(|size| (1..=1 << 31).contains(size)).ok_or("a size is a whole number from 1 to 2^31")
}
