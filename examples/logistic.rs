//! Logistic regression by Newton's method, on a table whose last column holds the labels.
//!
//! Elsewhere `unique` takes that strided column for a dense one, and offsets overflow past 2³¹ elements. The largest
//! table here takes 40 GB, so it is changed in place, and weighted a block of rows at a time.

pub mod common;

use std::path::PathBuf;

use ndkeel::{Array, Device, Expr, Result, linalg, random, s};

use crate::common::{Outcome, Report, Scenario, list, load_matrix, size, spread};

/// The weight of `‖w‖² / 2` beside the summed loss. It keeps the optimum finite where a plane separates the classes.
const RIDGE: f64 = 1.0;
const BLOCK_ROWS: usize = 1 << 15;
const MAX_STEPS: usize = 100;

/// Logistic regression on an f64 table whose last column holds one of two labels
#[derive(clap::Parser)]
pub struct Logistic {
    /// The scenario's own sizes: a million rows of 2100, 2500 and 5000 features
    #[arg(long)]
    pub full: bool,
    /// Samples
    #[arg(long, value_parser = size, default_value = "40000", default_value_if("full", "true", "1000000"))]
    rows: usize,
    /// Features; each of several, with commas between them, is a job of its own
    #[arg(long, value_parser = size, value_delimiter = ',', default_value = "50")]
    #[arg(default_value_if("full", "true", "2100,2500,5000"))]
    features: Vec<usize>,
    /// A table to fit instead of random ones
    #[arg(long, value_name = "FILE.npy", conflicts_with_all = ["full", "rows", "features"])]
    input: Option<PathBuf>,
}

impl Scenario for Logistic {
    fn run(&self, device: &Device, report: &mut Report) -> Outcome {
        if let Some(path) = &self.input {
            return regress(load_matrix(device, path)?, report);
        }
        self.features.iter().try_for_each(|&features| regress(generate(device, self.rows, features)?, report))
    }
}

fn sigmoid(scores: &Array<f64>) -> Expr<f64> {
    1.0 / (1.0 + (-scores).exp())
}

/// Random features, and labels of ±1 drawn from a logistic model of them.
fn generate(device: &Device, rows: usize, features: usize) -> Result<Array<f64>> {
    let mut table = random::normal::<f64>(device, &[rows, features + 1], 1)?;
    let truth = (random::normal::<f64>(device, &[features], 2)? * (2.0 / (features as f64).sqrt())).eval()?;
    let scores = table.slice(s![.., ..-1])?.matmul(&truth)?;
    let is_positive = random::uniform::<f64>(device, &[rows], 3)?.less(sigmoid(&scores));
    table.assign_slice(s![.., -1], is_positive.select(1.0, -1.0))?;
    Ok(table)
}

fn regress(mut table: Array<f64>, report: &mut Report) -> Outcome {
    let (rows, features) = (table.shape()[0], table.shape()[1] - 1);
    report.job(format!("logistic: {rows}×{features} f64, with the labels in a strided column"), |report| {
        let classes = table.slice(s![.., -1])?.unique_values()?.to_vec()?;
        let &[_, positive] = &classes[..] else {
            return Err(format!("the last column must hold two distinct labels, but has {}", classes.len()).into());
        };
        report.note("classes", list(&classes));
        let y = table.slice(s![.., -1])?.equal(positive).cast::<f64>().eval()?;
        // The labels' column becomes the intercept's. No view of the table is alive, so this copies nothing.
        table.assign_slice(s![.., -1], 1.0)?;

        let (weights, steps) = fit(&table, &y)?;
        let p = sigmoid(&table.matmul(&weights)?).eval()?;
        report.note("Newton steps", steps);
        report.note("accuracy", format!("{:.4}", p.round().equal(&y).cast::<f64>().mean(..)?.item()?));

        let [weights, p, y] = [weights.to_vec()?, p.to_vec()?, y.to_vec()?];
        report.within("a sample of the predictions, on the host", prediction_error(&table, &weights, &p)?, 1e-10)?;
        report.within("a sample of the gradient is 0, on the host", gradient_error(&table, &weights, &p, &y)?, 1e-10)
    })
}

/// The weights, and the steps that it took to find them.
fn fit(x: &Array<f64>, y: &Array<f64>) -> Outcome<(Array<f64>, usize)> {
    let (rows, columns) = (x.shape()[0], x.shape()[1]);
    let mut weights = Array::<f64>::zeros(x.device(), &[columns])?;
    for steps in 1..=MAX_STEPS {
        let p = sigmoid(&x.matmul(&weights)?).eval()?;
        let gradient = ((&p - y).eval()?.matmul(x)? + RIDGE * &weights).eval()?;
        let step = linalg::solve(&hessian(x, &p)?, &gradient)?;
        weights.update(|weights| weights - &step)?;
        // Twice the loss that this step was to remove. Convergence is quadratic, so what is left is rounding.
        if linalg::vecdot(&gradient, &step, 0)?.item()? < 1e-12 * rows as f64 {
            return Ok((weights, steps));
        }
    }
    Err(format!("Newton's method did not converge in {MAX_STEPS} steps").into())
}

/// `xᵀ diag(p (1 − p)) x`, plus the ridge.
fn hessian(x: &Array<f64>, p: &Array<f64>) -> Result<Array<f64>> {
    let mut sum = (RIDGE * Array::<f64>::eye(x.device(), x.shape()[1])?).eval()?;
    for start in (0..x.shape()[0]).step_by(BLOCK_ROWS) {
        let (x, p) = (x.slice(s![start..start + BLOCK_ROWS])?, p.slice(s![start..start + BLOCK_ROWS, NewAxis])?);
        let part = x.matrix_transpose()?.matmul(&(&x * &p * (1.0 - &p)).eval()?)?;
        sum.update(|sum| sum + &part)?;
    }
    Ok(sum)
}

fn prediction_error(x: &Array<f64>, weights: &[f64], p: &[f64]) -> Result<f64> {
    spread(p.len(), 16).try_fold(0.0, |total, row| {
        let score: f64 = x.slice(s![row])?.to_vec()?.iter().zip(weights).map(|(x, weight)| x * weight).sum();
        Ok(total + (1.0 / (1.0 + (-score).exp()) - p[row]).abs())
    })
}

/// Each component is measured against the size of its feature.
fn gradient_error(x: &Array<f64>, weights: &[f64], p: &[f64], y: &[f64]) -> Result<f64> {
    spread(weights.len(), 8).try_fold(0.0, |total, column| {
        let feature = x.slice(s![.., column])?.to_vec()?;
        let slope: f64 = feature.iter().zip(p).zip(y).map(|((x, p), y)| x * (p - y)).sum();
        let size = feature.iter().map(|x| x.abs()).sum::<f64>() + RIDGE;
        Ok(total + (slope + RIDGE * weights[column]).abs() / size)
    })
}

/// Runs it from the command line.
pub fn main() -> std::process::ExitCode {
    crate::common::main::<Logistic>()
}
