//! Principal components by a truncated SVD, checked against the eigenvalues of the covariance.

use ndkeel::{Array, Result, linalg, s, tiled};
use ndkeel_cluster::Cluster;
use rayon::prelude::*;

use crate::checks::truncation_limit;
use crate::host::{generate_share, noise};
use crate::{Report, size};

/// The leading principal components of an f64 matrix with a sample in each row
#[derive(clap::Args)]
pub struct Pca {
    /// A million rows of 2100 features
    #[arg(long)]
    full: bool,
    /// Samples
    #[arg(long, value_parser = size, default_value = "10000", default_value_if("full", "true", "1000000"))]
    rows: usize,
    /// Features
    #[arg(long, value_parser = size, default_value = "200", default_value_if("full", "true", "2100"))]
    features: usize,
    /// The most components to find
    #[arg(long, value_parser = size, default_value = "10")]
    components: usize,
}

impl Pca {
    pub fn run(&self, cluster: &Cluster, report: &Report) -> Result<()> {
        let Self { rows, features, .. } = *self;
        let (k, device) = (self.components.min(rows).min(features), cluster.device());
        report.note("pca", format_args!("{k} components of {rows}×{features} f64"));
        // Samples away from the origin, whose `j`th principal axis has length `1 / j`.
        let sample = |row, column| noise(row, column) / (column + 1) as f64 + 3.0;
        let mut x = cluster.each(|| generate_share(cluster.even_rows(rows), features, sample))?;

        let mean = report.timed("mean", || ndkeel_cluster::mean(cluster, &cluster.split(x.view())?, 0))?.to_vec()?;
        x.rows_mut().for_each(|row| row.iter_mut().zip(&mean).for_each(|(x, mean)| *x -= mean));
        let x = cluster.split(x.view())?;

        let covariance = report.timed("xᵀx, from each rank's own tiled call", || {
            let add = |sum: &Array<f64>, _, x: Array<f64>| (sum + x.matrix_transpose()?.matmul(&x)?).eval();
            let zero = || Array::zeros(device, &[features, features]);
            let own = cluster.each(|| tiled::fold_rows(cluster.runner(), x.share(), zero()?, add))?;
            cluster.combine(&own, |a, b| (a + b).eval())
        })?;
        let spectrum = linalg::eigh(&covariance)?.values.flip(0)?.maximum(0.0).eval()?.to_vec()?;

        let (mut u, mut s, mut vh) = (Vec::new(), Vec::new(), Vec::new());
        for call in ["truncated SVD, which also compiles and plans", "truncated SVD again"] {
            report.timed(call, || ndkeel_cluster::svd_truncated(cluster, &x, k, &mut u, &mut s, &mut vh))?;
        }
        report.note("largest singular values", format_args!("{:.6?}", &s[..k.min(4)]));

        let limit = truncation_limit(&spectrum, k);
        let error = s.iter().zip(&spectrum).map(|(s, square)| (s * s - square).abs()).sum::<f64>() / spectrum[0];
        report.within("their squares are the eigenvalues of xᵀx", error, limit)?;

        // The vectors converge half as fast as the values.
        let v = Array::from_slice(device, &vh, &[k, features])?.matrix_transpose()?;
        let s = Array::from_slice(device, &s, &[k])?;
        let residual = (covariance.matmul(&v)? - &v * s.square()).abs().max(..)?.item()?;
        report.within("xᵀx v = σ² v for each component", residual / spectrum[0], limit.sqrt())?;

        let own = ndkeel::ndarray::ArrayView2::from_shape([x.rows().len(), k], &u).expect("u is split like x");
        let add =
            |sum: &Array<f64>, _, (u, x): (Array<f64>, Array<f64>)| (sum + u.matrix_transpose()?.matmul(&x)?).eval();
        let own =
            cluster.each(|| tiled::fold_rows(cluster.runner(), (&own, x.share()), Array::zeros(device, &[])?, add))?;
        let projected =
            cluster.combine(&own.broadcast_to(&[k, features])?, |a, b| (a + b).eval())?.matrix_transpose()?;
        let error = (projected - &v * &s).abs().max(..)?.item()? / s.slice(s![0])?.item()?;
        report.within("uᵀx = σ vᵀ, over the rows of all ranks", error, 1e-11)
    }
}
