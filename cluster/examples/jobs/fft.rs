//! One large inverse FFT over both axes, checked against its defining sums on the hosts.

use ndkeel::{Complex64, Result};
use ndkeel_cluster::Cluster;

use crate::checks::{dft_bin_of_rows, distance_from_inverse_dft};
use crate::host::{generate_share, noise};
use crate::matrix::HostMatrix;
use crate::{Report, size, sum_over_ranks};

/// The inverse FFT of an f64 matrix
#[derive(clap::Args)]
pub struct Fft {
    /// 1000×1,000,000
    #[arg(long)]
    full: bool,
    /// Rows of the matrix
    #[arg(long, value_parser = size, default_value = "100", default_value_if("full", "true", "1000"))]
    rows: usize,
    /// Columns of the matrix
    #[arg(long, value_parser = size, default_value = "10000", default_value_if("full", "true", "1000000"))]
    columns: usize,
}

impl Fft {
    pub fn run(&self, cluster: &Cluster, report: &Report) -> Result<()> {
        let Self { rows, columns, .. } = *self;
        report.note("fft", format_args!("ifftn of {rows}×{columns} f64"));
        let own = cluster.even_rows(rows);
        let x = cluster.each(|| generate_share(own.clone(), columns, noise))?;
        let mut spectrum = cluster.each(|| HostMatrix::zeros(own.len(), columns))?;
        report.timed("the call, from host memory to host memory", || {
            ndkeel_cluster::ifftn(cluster, &cluster.split(x.view())?, &mut spectrum.view_mut(), [0, 1])
        })?;

        // One number for each row, from the rank that holds it.
        let whole = |values: Vec<Complex64>| {
            let mut all = vec![Complex64::ZERO; rows];
            all[own.clone()].copy_from_slice(&values);
            sum_over_ranks(cluster, &all)
        };
        // One column of bins, each of which depends on all of x.
        let (bin, size) = (columns * 2 / 3, (rows * columns) as f64);
        let sums = whole(dft_bin_of_rows(&x, bin, 1.0).into_iter().map(|sum| sum / size).collect())?;
        let error = distance_from_inverse_dft(&whole(spectrum.view().column(bin).to_vec())?, &sums);
        report.within("a column of bins is the defining sum, on the hosts", error, 1e-11)?;
        // The other way round, every bin counts: undoing the transform of the rows leaves that of a column.
        let column: Vec<_> = (0..rows).map(|row| (noise(row, columns / 3) / rows as f64).into()).collect();
        let error = distance_from_inverse_dft(&whole(dft_bin_of_rows(&spectrum, columns / 3, -1.0))?, &column);
        report.within("all bins together give back a column, on the hosts", error, 1e-11)
    }
}
