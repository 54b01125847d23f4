//! Thousands of small least-squares fits in every step of a long loop.
//!
//! One rare failure of a batched LU must not end such a loop. Every system gets a status of its own, and the loop
//! checks every solution without once waiting for the device.

pub mod common;

use ndkeel::{Array, Device, Result, linalg, random};

use crate::common::{AnyResult, Report, Scenario, parse_size};

/// Solves (xᵀx) b = xᵀy for x of BATCH×81×9×5 f32, in every step of a loop
#[derive(clap::Parser)]
pub struct Solve {
    /// The scenario's own size: a batch of 64, for 10,000 steps
    #[arg(long)]
    pub full: bool,
    /// The first axis of x
    #[arg(long, value_parser = parse_size, default_value = "8", default_value_if("full", "true", "64"))]
    batch: usize,
    /// Steps of the loop, each with new data
    #[arg(long, value_parser = parse_size, default_value = "100", default_value_if("full", "true", "10000"))]
    steps: usize,
}

impl Scenario for Solve {
    fn run(&self, device: &Device, report: &mut Report) -> AnyResult {
        let Self { batch, steps, .. } = *self;
        report.job(
            format!("solve: (xᵀx) b = xᵀy for x of {batch}×81×9×5 f32, in each of {steps} steps"),
            |report| {
                let mut solved = Array::<i64>::zeros(device, &[batch, 81])?;
                let mut worst = Array::<f32>::zeros(device, &[batch, 81])?;
                for step in 0..steps as u64 {
                    let x = random::normal::<f32>(device, &[batch, 81, 9, 5], 2 * step)?;
                    let y = random::normal::<f32>(device, &[batch, 81, 9, 1], 2 * step + 1)?;
                    let xt = x.matrix_transpose()?;
                    let (gram, moments) = (xt.matmul(&x)?, xt.matmul(&y)?);
                    let fit = linalg::solve_each(&gram, &moments)?;

                    let errors = backward_errors(&gram, &fit.value, &moments)?;
                    worst.update(|worst| worst.maximum(&errors))?;
                    solved.update(|solved| solved + fit.ok.cast::<i64>())?;
                }
                report.note("systems solved", solved.sum(..)?.item()?);
                report.ensure("none was singular", solved.min(..)?.item()? == i64::try_from(steps)?)?;
                report.within("the worst backward error", worst.max(..)?.item()?.into(), (32.0 * f32::EPSILON).into())
            },
        )
    }
}

/// For each system `a x = b`, by what share `a` and `b` would have to change for `x` to be exact.
fn backward_errors(a: &Array<f32>, x: &Array<f32>, b: &Array<f32>) -> Result<Array<f32>> {
    let residual = (a.matmul(x)? - b).abs().max([-2, -1])?;
    let largest = |matrices: &Array<f32>| matrices.abs().max([-2, -1]);
    (residual / (largest(a)? * largest(x)? + largest(b)?)).eval()
}

/// Runs this scenario from the command line.
pub fn main() -> std::process::ExitCode {
    crate::common::main::<Solve>()
}
