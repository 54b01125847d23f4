//! Principal components in two ways: exactly, from the covariance, and by a randomized truncated SVD.
//!
//! Elsewhere an `int` offset overflows past 2³¹ elements. The largest matrix here has five billion and takes 40 GB,
//! so it is never copied: it is centred in place, and transposed as a view.

pub mod common;

use std::path::PathBuf;

use ndkeel::{Array, Device, Result, linalg, random, s};

use crate::common::{Outcome, Report, Scenario, list, load_matrix, relative, size};

/// PCA and truncated SVD of an f64 matrix with a sample in each row
#[derive(clap::Parser)]
pub struct Pca {
    /// The scenario's own sizes: a million rows of 2100, 2500 and 5000 features
    #[arg(long)]
    pub full: bool,
    /// Samples
    #[arg(long, value_parser = size, default_value = "10000", default_value_if("full", "true", "1000000"))]
    rows: usize,
    /// Features; each of several, with commas between them, is a job of its own
    #[arg(long, value_parser = size, value_delimiter = ',', default_value = "200")]
    #[arg(default_value_if("full", "true", "2100,2500,5000"))]
    features: Vec<usize>,
    /// The most components to find
    #[arg(long, value_parser = size, default_value = "10")]
    components: usize,
    /// A matrix to analyse instead of random ones
    #[arg(long, value_name = "FILE.npy", conflicts_with_all = ["full", "rows", "features"])]
    input: Option<PathBuf>,
}

impl Scenario for Pca {
    fn run(&self, device: &Device, report: &mut Report) -> Outcome {
        if let Some(path) = &self.input {
            return self.analyse(load_matrix(device, path)?, report);
        }
        self.features.iter().try_for_each(|&features| self.analyse(generate(device, self.rows, features)?, report))
    }
}

/// Samples away from the origin, whose `j`th principal axis has length `1 / j`.
fn generate(device: &Device, rows: usize, features: usize) -> Result<Array<f64>> {
    let mut x = random::normal::<f64>(device, &[rows, features], 1)?;
    let j = Array::arange(device, 1.0, features as f64 + 1.0, 1.0)?;
    x.update(|x| x / &j + 3.0)?;
    Ok(x)
}

impl Pca {
    fn analyse(&self, mut x: Array<f64>, report: &mut Report) -> Outcome {
        let (rows, features) = (x.shape()[0], x.shape()[1]);
        let k = self.components.min(rows).min(features);
        report.job(format!("pca: {k} components of {rows}×{features} f64"), |report| {
            let mean = x.mean(0)?;
            x.update(|x| x - &mean)?;
            let total = x.square().sum(..)?.item()?;
            if total == 0.0 {
                return Err("the rows do not vary, so they have no principal components".into());
            }

            // The eigenvalues of xᵀx are the squared singular values of x, each good to ε times the largest.
            let xt = x.matrix_transpose()?;
            let eigh = linalg::eigh(&xt.matmul(&x)?)?;
            let spectrum = eigh.values.flip(0)?.maximum(0.0).eval()?;
            let (squares, axes) = (spectrum.slice(s![..k])?, eigh.vectors.flip(1)?.slice(s![.., ..k])?);

            let spectrum = spectrum.to_vec()?;
            let noise = spectrum[0] * f64::EPSILON * rows.max(features) as f64;
            report.note("largest singular values", decimals(spectrum[..k].iter().map(|square| square.sqrt())));
            report.note("explained-variance ratios", decimals(spectrum[..k].iter().map(|square| square / total)));
            report.note("rank", spectrum.iter().filter(|&&square| square > noise).count());
            let residual = xt.matmul(&x.matmul(&axes)?)? - &axes * &squares;
            report.within("xᵀx v = σ² v for each component", relative(residual, &squares)?, 1e-11)?;
            report.within(
                "the ratios of all add up to 1",
                (spectrum.iter().sum::<f64>() / total - 1.0).abs(),
                1e-11,
            )?;

            let truncated = linalg::svd_truncated(&x, k)?;
            let error = relative(truncated.s.square() - &squares, &squares)?;
            report.within("the truncated SVD finds the same values", error, truncation_limit(&spectrum, k))
        })
    }
}

/// The accuracy that `svd_truncated` documents, which depends on how fast the squared singular values fall.
fn truncation_limit(squares: &[f64], k: usize) -> f64 {
    const OVERSAMPLING: usize = 20;
    const ITERATIONS: i32 = 6;
    let missed = squares.iter().skip(k + OVERSAMPLING).filter(|&&square| square > 0.0);
    let leakage: f64 = missed.map(|square| (square / squares[k - 1]).powi(2 * ITERATIONS + 1)).sum();
    (1e-11 + 100.0 * leakage).min(0.25)
}

/// To eight decimals, as NumPy prints them.
fn decimals(values: impl Iterator<Item = f64>) -> String {
    list(values.map(|value| format!("{value:.8}").trim_end_matches('0').trim_end_matches('.').to_owned()))
}

/// Runs it from the command line.
pub fn main() -> std::process::ExitCode {
    crate::common::main::<Pca>()
}
