//! Logistic regression by Newton's method, on a table whose last column holds the labels.
//!
//! Two common faults would show here: a `unique` that takes the strided column for a dense one, and offsets that
//! overflow past 2³¹ elements. The largest table takes 40 GB, so it is changed in place, and weighted a block of rows
//! at a time. With `--budget` it stays on the host, and each step is one pass over its rows.

pub mod common;

use std::path::PathBuf;

use ndkeel::ndarray::aview1;
use ndkeel::{Array, Device, Expr, Result, linalg, random, s, tiled};

use crate::common::checks::evenly_spaced;
use crate::common::{
    AnyResult, HostMatrix, Report, Scenario, TiledRun, comma_separated, load_matrix, noise, parse_size,
};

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
    #[arg(long, value_parser = parse_size, default_value = "40000", default_value_if("full", "true", "1000000"))]
    rows: usize,
    /// Features; each of several, with commas between them, is a job of its own
    #[arg(long, value_parser = parse_size, value_delimiter = ',', default_value = "50")]
    #[arg(default_value_if("full", "true", "2100,2500,5000"))]
    features: Vec<usize>,
    /// A table to fit instead of random ones
    #[arg(long, value_name = "FILE.npy", conflicts_with_all = ["full", "rows", "features"])]
    input: Option<PathBuf>,
}

impl Scenario for Logistic {
    fn run(&self, device: &Device, report: &mut Report) -> AnyResult {
        if let Some(path) = &self.input {
            return regress(load_matrix(device, path)?, report);
        }
        self.features.iter().try_for_each(|&features| regress(generate(device, self.rows, features)?, report))
    }

    fn run_tiled(&self, tiles: &TiledRun, report: &mut Report) -> AnyResult {
        if let Some(path) = &self.input {
            return regress_in_tiles(tiles, HostMatrix::load(path)?, report);
        }
        let job = |&features| regress_in_tiles(tiles, generate_on_host(self.rows, features)?, report);
        self.features.iter().try_for_each(job)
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

/// A table like that of [`generate`] in host memory, with noise on the scores about as wide as the logistic model's.
fn generate_on_host(rows: usize, features: usize) -> Result<HostMatrix<f64>> {
    let truth = HostMatrix::generate(1, features, |_, row| {
        row.iter_mut().zip(noise(rows)).for_each(|(weight, noise)| *weight = noise * 2.0 / (features as f64).sqrt());
    })?;
    HostMatrix::generate(rows, features + 1, |number, row| {
        row.iter_mut().zip(noise(number)).for_each(|(value, noise)| *value = noise);
        row[features] = (aview1(&row[..features]).dot(&truth.view().row(0)) + 1.7 * row[features]).signum();
    })
}

fn regress(mut table: Array<f64>, report: &mut Report) -> AnyResult {
    let (rows, features) = (table.shape()[0], table.shape()[1] - 1);
    report.job(format!("logistic: {rows}×{features} f64, with the labels in a strided column"), |report| {
        let positive = positive_class(&table.slice(s![.., -1])?.unique_values()?.to_vec()?, report)?;
        let y = table.slice(s![.., -1])?.equal(positive).cast::<f64>().eval()?;
        // The labels' column becomes the intercept's. No view of the table is alive, so this copies nothing.
        table.assign_slice(s![.., -1], 1.0)?;

        let weights = fit(table.device(), [rows, features + 1], report, |ridge, weights| {
            (0..rows).step_by(BLOCK_ROWS).try_fold(ridge, |sum, start| {
                let block = s![start..start + BLOCK_ROWS];
                sum.with_rows(&table.slice(block)?, &y.slice(block)?, weights)
            })
        })?;
        let p = sigmoid(&table.matmul(&weights)?).eval()?;
        let model = Model { weights: weights.to_vec()?, p: p.to_vec()?, y: y.to_vec()? };
        model.check(|row| table.slice(s![row])?.to_vec(), |column| table.slice(s![.., column])?.to_vec(), report)
    })
}

fn regress_in_tiles(tiles: &TiledRun, mut table: HostMatrix<f64>, report: &mut Report) -> AnyResult {
    let ([rows, columns], runner) = (table.shape(), &tiles.runner);
    let features = columns - 1;
    report.job(format!("logistic: {rows}×{features} f64, with the labels in a strided column, in tiles"), |report| {
        let mut classes = Vec::new();
        tiled::unique_values(runner, &table.view().column(features), &mut classes)?;
        let positive = positive_class(&classes, report)?;
        let y = table.view().column(features).mapv(|label| f64::from(label == positive));
        table.view_mut().column_mut(features).fill(1.0);
        let x = table.view();

        let weights = fit(tiles.device(), [rows, columns], report, |ridge, weights| {
            tiled::fold_rows(runner, (&x, &y), ridge, |sum, _, (x, y)| sum.with_rows(&x, &y, weights))
        })?;
        let mut p = Vec::new();
        tiled::map_rows(runner, &x, &mut p, |_, x| sigmoid(&x.matmul(&weights)?).eval())?;
        tiles.show_passes(x.len() * size_of::<f64>(), report);
        let model = Model { weights: weights.to_vec()?, p, y: y.to_vec() };
        model.check(|row| Ok(x.row(row).to_vec()), |column| Ok(x.column(column).to_vec()), report)
    })
}

fn positive_class(classes: &[f64], report: &mut Report) -> AnyResult<f64> {
    let &[_, positive] = classes else {
        return Err(format!("the last column must hold two distinct labels, but has {}", classes.len()).into());
    };
    report.note("classes", comma_separated(classes));
    Ok(positive)
}

/// The derivatives of the loss with respect to the weights.
struct Derivatives {
    gradient: Array<f64>,
    hessian: Array<f64>,
}

impl Derivatives {
    /// Adds `xᵀ (p − y)` and `xᵀ diag(p (1 − p)) x`.
    fn with_rows(&self, x: &Array<f64>, y: &Array<f64>, weights: &Array<f64>) -> Result<Self> {
        let p = sigmoid(&x.matmul(weights)?).eval()?;
        let gradient = (&self.gradient + (&p - y).eval()?.matmul(x)?).eval()?;
        let p = p.expand_dims(1)?;
        let curvature = x.matrix_transpose()?.matmul(&(x * &p * (1.0 - &p)).eval()?)?;
        Ok(Self { gradient, hessian: (&self.hessian + curvature).eval()? })
    }
}

/// Fits the weights by Newton's method. `add_rows` adds the derivatives of all rows, at the weights given, to those of
/// the ridge penalty.
fn fit(
    device: &Device,
    [rows, columns]: [usize; 2],
    report: &mut Report,
    add_rows: impl Fn(Derivatives, &Array<f64>) -> Result<Derivatives>,
) -> AnyResult<Array<f64>> {
    let mut weights = Array::<f64>::zeros(device, &[columns])?;
    for steps in 1..=MAX_STEPS {
        let hessian = (RIDGE * Array::<f64>::eye(device, columns)?).eval()?;
        let Derivatives { gradient, hessian } =
            add_rows(Derivatives { gradient: (RIDGE * &weights).eval()?, hessian }, &weights)?;
        let step = linalg::solve(&hessian, &gradient)?;
        weights.update(|weights| weights - &step)?;
        // Twice the loss that this step was to remove. Convergence is quadratic, so what is left is rounding.
        if linalg::vecdot(&gradient, &step, 0)?.item()? < 1e-12 * rows as f64 {
            report.note("Newton steps", steps);
            return Ok(weights);
        }
    }
    Err(format!("Newton's method did not converge in {MAX_STEPS} steps").into())
}

/// A fit, with its predictions and the labels, on the host.
struct Model {
    weights: Vec<f64>,
    p: Vec<f64>,
    y: Vec<f64>,
}

impl Model {
    /// Checks the fit on the host. `row` and `column` fetch one row or column of the table.
    fn check(
        &self,
        row: impl Fn(usize) -> Result<Vec<f64>>,
        column: impl Fn(usize) -> Result<Vec<f64>>,
        report: &mut Report,
    ) -> AnyResult {
        let Self { weights, p, y } = self;
        let right = p.iter().zip(y).filter(|&(p, &y)| p.round_ties_even() == y).count();
        report.note("accuracy", format!("{:.4}", right as f64 / p.len() as f64));

        let errors = evenly_spaced(p.len(), 16).map(|number| {
            let score: f64 = row(number)?.iter().zip(weights).map(|(x, weight)| x * weight).sum();
            Ok((1.0 / (1.0 + (-score).exp()) - p[number]).abs())
        });
        report.within("a sample of the predictions, on the host", errors.sum::<Result<_>>()?, 1e-10)?;

        // Each component is measured against the size of its feature.
        let errors = evenly_spaced(weights.len(), 8).map(|number| {
            let feature = column(number)?;
            let slope: f64 = feature.iter().zip(p).zip(y).map(|((x, p), y)| x * (p - y)).sum();
            Ok((slope + RIDGE * weights[number]).abs() / (feature.iter().map(|x| x.abs()).sum::<f64>() + RIDGE))
        });
        report.within("a sample of the gradient is 0, on the host", errors.sum::<Result<_>>()?, 1e-10)
    }
}

/// Runs this scenario from the command line.
pub fn main() -> std::process::ExitCode {
    crate::common::main::<Logistic>()
}
