//! The exact nearest neighbours of rows among themselves.
//!
//! Two million rows overflow a 32-bit offset. In ndkeel sizes have 64 bits, and queries run in tiles that fit the
//! device. With `--budget`, the data is tiled too if it must be.

pub mod common;

use std::path::{Path, PathBuf};

use ndkeel::ndarray::{Axis, CowArray};
use ndkeel::neighbors::{self, Metric, Options};
use ndkeel::{Array, Device, Float, Result, npy, random, s, tiled};
use rayon::prelude::*;

use crate::common::checks::evenly_spaced;
use crate::common::{
    AnyResult, HostMatrix, Report, Scenario, TiledRun, comma_separated, load_matrix, noise, parse_size,
};

/// The exact Euclidean neighbours of f32 rows among themselves
#[derive(clap::Parser)]
pub struct Knn {
    /// The scenario's own size: 2,156,337×384 with k = 100, for 4096 of the rows, or all with --budget
    #[arg(long)]
    pub full: bool,
    /// Points
    #[arg(long, value_parser = parse_size, default_value = "4000", default_value_if("full", "true", "2156337"))]
    rows: usize,
    /// Coordinates of a point
    #[arg(long, value_parser = parse_size, default_value = "48", default_value_if("full", "true", "384"))]
    features: usize,
    /// Neighbours of each query, itself included
    #[arg(short, long, value_parser = parse_size, default_value = "6", default_value_if("full", "true", "100"))]
    k: usize,
    /// How many rows, evenly spread, are queries [default: all]
    #[arg(long, value_name = "N", value_parser = parse_size)]
    queries: Option<usize>,
    /// A matrix with a point in each row, instead of random ones
    #[arg(long, value_name = "FILE.npy", conflicts_with_all = ["full", "rows", "features"])]
    input: Option<PathBuf>,
    /// A label for each row of the input, to count the rows whose nearest other row shares it
    #[arg(long, value_name = "FILE.npy", requires = "input")]
    labels: Option<PathBuf>,
}

impl Scenario for Knn {
    fn run(&self, device: &Device, report: &mut Report) -> AnyResult {
        let data = match &self.input {
            Some(path) => load_matrix::<f32>(device, path)?,
            None => random::normal(device, &[self.rows, self.features], 1)?,
        };
        let (rows, features, k) = (data.shape()[0], data.shape()[1], self.k);
        let labels = self.labels.as_ref().map(|path| load_labels(device, path, rows)).transpose()?;
        let count = self.queries.unwrap_or(if self.full { 4096 } else { rows });
        let chosen: Vec<_> = evenly_spaced(rows, count).map(|row| row as i64).collect();
        let count = chosen.len();

        report.job(format!("knn: the {k} nearest of {rows}×{features} f32, for {count} of the rows"), |report| {
            let queries = data.take(&Array::from_slice(device, &chosen, &[count])?, 0)?;
            let found = neighbors::knn(&data, &queries, k, Metric::Euclidean)?;
            report.note("the nearest rows to row 0", comma_separated(found.indices.slice(s![0, ..10])?.to_vec()?));

            let nearest = found.distances.slice(s![.., 0])?;
            report.ensure("every query finds itself at distance 0", nearest.equal(0.0).all(..)?.item()?)?;
            let mut agrees = true;
            for query in evenly_spaced(count, 3) {
                let distances = distances_on_host(&data, &queries.slice(s![query])?.to_vec()?)?;
                agrees &= are_nearest(&found.indices.slice(s![query])?.to_vec()?, &distances);
            }
            report.ensure("a sample agrees with brute force on the host", agrees)?;

            if let Some(labels) = &labels {
                let other = neighbors::knn_with(&data, &data, 1, Metric::Euclidean, Options::default().exclude_self())?;
                let same = labels.take(&other.indices.squeeze(1)?, 0)?.equal(labels).sum(..)?.item()?;
                report.note("rows whose nearest other row has the same label", format!("{same} of {rows}"));
            }
            Ok(())
        })
    }

    fn run_tiled(&self, tiles: &TiledRun, report: &mut Report) -> AnyResult {
        let data = match &self.input {
            Some(path) => HostMatrix::<f32>::load(path)?,
            None => HostMatrix::generate(self.rows, self.features, |number, row| {
                row.iter_mut().zip(noise(number)).for_each(|(value, noise)| *value = f32::from_f64(noise));
            })?,
        };
        let ([rows, features], k, points) = (data.shape(), self.k, data.view());
        let labels = self.labels.as_ref().map(|path| load_labels(&ndkeel::open("cpu")?, path, rows)).transpose()?;
        let queries: CowArray<_, _> = match self.queries {
            Some(count) => points.select(Axis(0), &evenly_spaced(rows, count).collect::<Vec<_>>()).into(),
            None => points.into(),
        };
        let (count, runner, metric) = (queries.nrows(), &tiles.runner, Metric::Euclidean);

        report.job(
            format!("knn: the {k} nearest of {rows}×{features} f32, for {count} of the rows, in tiles"),
            |report| {
                let (mut distances, mut indices) = (HostMatrix::zeros(count, k)?, HostMatrix::zeros(count, k)?);
                report.timed("the call, from host memory to host memory", || {
                    tiled::knn(runner, &points, &queries, k, metric, &mut distances.view_mut(), &mut indices.view_mut())
                })?;
                report.note("the nearest rows to row 0", comma_separated(indices.view().row(0).iter().take(10)));

                let finds_itself = distances.rows().all(|row| row[0] == 0.0 && row.is_sorted());
                report.ensure("every query finds itself at distance 0", finds_itself)?;
                let agrees = evenly_spaced(count, 8).all(|query| {
                    let point = queries.row(query).to_vec();
                    let distances: Vec<_> = data.rows().map(|row| squared_distance(row, &point)).collect();
                    are_nearest(&indices.view().row(query).to_vec(), &distances)
                });
                report.ensure("a sample agrees with brute force on the host", agrees)?;

                if let Some(labels) = labels.as_ref().map(Array::to_vec).transpose()? {
                    let (options, mut nearest) = (Options::default().exclude_self(), Vec::new());
                    tiled::knn_with(runner, &points, &points, 1, metric, options, &mut Vec::new(), &mut nearest)?;
                    let label_of = |row: &i64| labels.get(usize::try_from(*row).ok()?);
                    let same = nearest.iter().zip(&labels).filter(|&(other, own)| label_of(other) == Some(own)).count();
                    report.note("rows whose nearest other row has the same label", format!("{same} of {rows}"));
                }
                Ok(())
            },
        )
    }
}

fn load_labels(device: &Device, path: &Path, rows: usize) -> AnyResult<Array<f64>> {
    let labels = npy::load_as(device, path)?;
    if labels.shape() != [rows] {
        return Err(format!("{} must hold {rows} labels, but its shape is {:?}", path.display(), labels.shape()).into());
    }
    Ok(labels)
}

fn squared_distance(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| (f64::from(a) - f64::from(b)).powi(2)).sum()
}

/// The squared distance from `point` to every row.
fn distances_on_host(data: &Array<f32>, point: &[f32]) -> Result<Vec<f64>> {
    const BLOCK_ROWS: usize = 1 << 17;
    let mut distances = Vec::new();
    for start in (0..data.shape()[0]).step_by(BLOCK_ROWS) {
        let block = data.slice(s![start..start + BLOCK_ROWS])?.to_vec()?;
        distances.par_extend(block.par_chunks(point.len()).map(|row| squared_distance(row, point)));
    }
    Ok(distances)
}

/// Whether `rows` are distinct and have the smallest distances, in order. Rows that are equally far may swap, since
/// the host adds in another order than the device.
fn are_nearest(rows: &[i64], distances: &[f64]) -> bool {
    let mut ascending = distances.to_vec();
    ascending.par_sort_unstable_by(f64::total_cmp);
    rows.iter().zip(ascending).enumerate().all(|(rank, (&row, expected))| {
        let found = usize::try_from(row).ok().and_then(|row| distances.get(row));
        !rows[..rank].contains(&row) && found.is_some_and(|found| (found - expected).abs() <= 1e-12 * expected)
    })
}

/// Runs this scenario from the command line.
pub fn main() -> std::process::ExitCode {
    crate::common::main::<Knn>()
}
