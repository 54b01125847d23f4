//! Principal components in two ways: exactly, from the covariance, and by a randomized truncated SVD.
//!
//! The largest matrix here has five billion elements, far past a 32-bit offset. It takes 40 GB, so it is never copied:
//! it is centred in place, and transposed as a view. With `--budget` it stays on the host, and each product with it is
//! a pass over its rows.

pub mod common;

use std::path::PathBuf;

use ndkeel::{Array, Device, Result, linalg, random, s, tiled};
use rayon::prelude::*;

use crate::common::checks::truncation_limit;
use crate::common::{
    AnyResult, HostMatrix, Report, Scenario, TiledRun, comma_separated, load_matrix, noise, parse_size, relative_error,
};

/// PCA and truncated SVD of an f64 matrix with a sample in each row
#[derive(clap::Parser)]
pub struct Pca {
    /// The scenario's own sizes: a million rows of 2100, 2500 and 5000 features
    #[arg(long)]
    pub full: bool,
    /// Samples
    #[arg(long, value_parser = parse_size, default_value = "10000", default_value_if("full", "true", "1000000"))]
    rows: usize,
    /// Features; each of several, with commas between them, is a job of its own
    #[arg(long, value_parser = parse_size, value_delimiter = ',', default_value = "200")]
    #[arg(default_value_if("full", "true", "2100,2500,5000"))]
    features: Vec<usize>,
    /// The most components to find
    #[arg(long, value_parser = parse_size, default_value = "10")]
    components: usize,
    /// A matrix to analyse instead of random ones
    #[arg(long, value_name = "FILE.npy", conflicts_with_all = ["full", "rows", "features"])]
    input: Option<PathBuf>,
}

impl Scenario for Pca {
    fn run(&self, device: &Device, report: &mut Report) -> AnyResult {
        if let Some(path) = &self.input {
            return self.analyse(load_matrix(device, path)?, report);
        }
        self.features.iter().try_for_each(|&features| self.analyse(generate(device, self.rows, features)?, report))
    }

    fn run_tiled(&self, tiles: &TiledRun, report: &mut Report) -> AnyResult {
        if let Some(path) = &self.input {
            return self.analyse_in_tiles(tiles, HostMatrix::load(path)?, report);
        }
        // A short job first, so that compiling kernels and loading libraries is no part of the long ones' speed.
        let warm_up = self.full.then_some((60_000, self.features[0]));
        let mut jobs = warm_up.into_iter().chain(self.features.iter().map(|&features| (self.rows, features)));
        jobs.try_for_each(|(rows, features)| self.analyse_in_tiles(tiles, generate_on_host(rows, features)?, report))
    }
}

/// Samples away from the origin, whose `j`th principal axis has length `1 / j`.
fn generate(device: &Device, rows: usize, features: usize) -> Result<Array<f64>> {
    let mut x = random::normal::<f64>(device, &[rows, features], 1)?;
    let j = Array::arange(device, 1.0, features as f64 + 1.0, 1.0)?;
    x.update(|x| x / &j + 3.0)?;
    Ok(x)
}

fn generate_on_host(rows: usize, features: usize) -> Result<HostMatrix<f64>> {
    HostMatrix::generate(rows, features, |number, row| {
        row.iter_mut().zip(1..).zip(noise(number)).for_each(|((x, j), noise)| *x = noise / f64::from(j) + 3.0);
    })
}

impl Pca {
    fn analyse(&self, mut x: Array<f64>, report: &mut Report) -> AnyResult {
        let (rows, features) = (x.shape()[0], x.shape()[1]);
        let k = self.components.min(rows).min(features);
        report.job(format!("pca: {k} components of {rows}×{features} f64"), |report| {
            let mean = x.mean(0)?;
            x.update(|x| x - &mean)?;
            decompose([rows, features], k, &|term| term(&x), &|| Ok(linalg::svd_truncated(&x, k)?.s), report)
        })
    }

    fn analyse_in_tiles(&self, tiles: &TiledRun, mut x: HostMatrix<f64>, report: &mut Report) -> AnyResult {
        let ([rows, features], runner) = (x.shape(), &tiles.runner);
        let k = self.components.min(rows).min(features);
        let sum_over_rows = |x: &HostMatrix<f64>, term: BlockTerm| {
            let zero = Array::<f64>::zeros(tiles.device(), &[])?;
            tiled::fold_rows(runner, &x.view(), zero, |sum, _, block| (sum + term(&block)?).eval())
        };
        report.job(format!("pca: {k} components of {rows}×{features} f64, in tiles"), |report| {
            let mean = (sum_over_rows(&x, &|block| block.sum(0))? / rows as f64).eval()?.to_vec()?;
            x.rows_mut().for_each(|row| row.iter_mut().zip(&mean).for_each(|(x, mean)| *x -= mean));
            let truncated = || {
                let (mut u, mut s, mut vh) = (Vec::new(), Vec::new(), Vec::new());
                tiled::svd_truncated(runner, &x.view(), k, &mut u, &mut s, &mut vh)?;
                Array::from_slice(tiles.device(), &s, &[k])
            };
            decompose([rows, features], k, &|term| sum_over_rows(&x, term), &truncated, report)?;
            tiles.show_passes(rows * features * size_of::<f64>(), report);
            Ok(())
        })
    }
}

/// Computes one block of rows' term in a sum over all rows.
type BlockTerm<'a> = &'a dyn Fn(&Array<f64>) -> Result<Array<f64>>;

/// Finds and checks `k` components of a centred matrix, given sums over its rows and its truncated SVD's values.
fn decompose(
    [rows, features]: [usize; 2],
    k: usize,
    sum_over_rows: &dyn Fn(BlockTerm) -> Result<Array<f64>>,
    truncated: &dyn Fn() -> Result<Array<f64>>,
    report: &mut Report,
) -> AnyResult {
    let total = sum_over_rows(&|x| x.square().sum(..))?.item()?;
    if total == 0.0 {
        return Err("the rows do not vary, so they have no principal components".into());
    }

    // The eigenvalues of xᵀx are the squared singular values of x, each good to ε times the largest.
    let eigh = linalg::eigh(&sum_over_rows(&|x| x.matrix_transpose()?.matmul(x))?)?;
    let spectrum = eigh.values.flip(0)?.maximum(0.0).eval()?;
    let (squares, axes) = (spectrum.slice(s![..k])?, eigh.vectors.flip(1)?.slice(s![.., ..k])?.copy()?);
    drop(eigh);

    let spectrum = spectrum.to_vec()?;
    let noise = spectrum[0] * f64::EPSILON * rows.max(features) as f64;
    report.note("largest singular values", decimals(spectrum[..k].iter().map(|square| square.sqrt())));
    report.note("explained-variance ratios", decimals(spectrum[..k].iter().map(|square| square / total)));
    report.note("rank", spectrum.iter().filter(|&&square| square > noise).count());
    let residual = sum_over_rows(&|x| x.matrix_transpose()?.matmul(&x.matmul(&axes)?))? - &axes * &squares;
    report.within("xᵀx v = σ² v for each component", relative_error(residual, &squares)?, 1e-11)?;
    report.within("the ratios of all add up to 1", (spectrum.iter().sum::<f64>() / total - 1.0).abs(), 1e-11)?;

    let error = relative_error(truncated()?.square() - &squares, &squares)?;
    report.within("the truncated SVD finds the same values", error, truncation_limit(&spectrum, k))
}

/// Formats values to eight decimals, as NumPy prints them.
fn decimals(values: impl Iterator<Item = f64>) -> String {
    comma_separated(values.map(|value| format!("{value:.8}").trim_end_matches('0').trim_end_matches('.').to_owned()))
}

/// Runs this scenario from the command line.
pub fn main() -> std::process::ExitCode {
    crate::common::main::<Pca>()
}
