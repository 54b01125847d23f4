//! The exact nearest neighbours of rows among themselves, checked against brute force on the hosts.

use ndkeel::ndarray::s;
use ndkeel::neighbors::Metric;
use ndkeel::{Float, Result};
use ndkeel_cluster::Cluster;
use rayon::prelude::*;

use crate::checks::evenly_spaced;
use crate::host::{generate_share, noise};
use crate::matrix::HostMatrix;
use crate::{Report, size, sum_over_ranks};

/// The exact Euclidean neighbours of f32 rows among themselves
#[derive(clap::Args)]
pub struct Knn {
    /// 2,156,337×384 with k = 100
    #[arg(long)]
    full: bool,
    /// Points
    #[arg(long, value_parser = size, default_value = "4000", default_value_if("full", "true", "2156337"))]
    rows: usize,
    /// Coordinates of a point
    #[arg(long, value_parser = size, default_value = "48", default_value_if("full", "true", "384"))]
    features: usize,
    /// Neighbours of each query, itself included
    #[arg(short, long, value_parser = size, default_value = "6", default_value_if("full", "true", "100"))]
    k: usize,
    /// Every Nth row of each share is a query
    #[arg(long, value_name = "N", value_parser = size, default_value = "1")]
    every: usize,
}

fn coordinate(row: usize, column: usize) -> f32 {
    f32::from_f64(noise(row, column))
}

fn squared_distance(a: impl Iterator<Item = f32>, b: &[f32]) -> f64 {
    a.zip(b).map(|(a, &b)| (f64::from(a) - f64::from(b)).powi(2)).sum()
}

impl Knn {
    pub fn run(&self, cluster: &Cluster, report: &Report) -> Result<()> {
        let Self { rows, features, k, every, .. } = *self;
        let points = cluster.each(|| generate_share(cluster.even_rows(rows), features, coordinate))?;
        let (data, asked) = (cluster.split(points.view())?, points.view().slice_move(s![..;every, ..]));
        let queries = cluster.split(asked)?;
        let count = queries.shape()[0];
        report.note("knn", format_args!("the {k} nearest of {rows}×{features} f32, for {count} of the rows"));

        let mut distances = cluster.each(|| HostMatrix::zeros(queries.rows().len(), k))?;
        let mut indices = cluster.each(|| HostMatrix::<i64>::zeros(queries.rows().len(), k))?;
        report.timed("the call, from host memory to host memory", || {
            let (distances, indices) = (&mut distances.view_mut(), &mut indices.view_mut());
            ndkeel_cluster::knn(cluster, &data, &queries, k, Metric::Euclidean, distances, indices)
        })?;

        let own_row = |query: usize| (data.rows().start + (query - queries.rows().start) * every) as i64;
        let finds_itself =
            (queries.rows(), distances.rows(), indices.rows()).into_par_iter().all(|(query, distances, indices)| {
                distances[0] == 0.0 && distances.is_sorted() && indices[0] <= own_row(query)
            });
        report.ensure("every query finds itself at distance 0", finds_itself)?;

        let mut agrees = true;
        for query in evenly_spaced(count, 8) {
            // The rank that asked tells the others its row, and what it got.
            let mut told = vec![0; 1 + k];
            if queries.rows().contains(&query) {
                let found = indices.view().row(query - queries.rows().start).to_vec();
                told = [vec![own_row(query)], found].concat();
            }
            let told: Vec<_> = sum_over_ranks(cluster, &told)?.into_iter().flat_map(usize::try_from).collect();
            agrees &= self.are_nearest(cluster, &points, told[0], &told[1..])?;
        }
        report.ensure("a sample agrees with brute force on the hosts", agrees)
    }

    /// Whether `found` are `k` distinct rows in order, and no other row on any rank is nearer than the last of them.
    fn are_nearest(&self, cluster: &Cluster, points: &HostMatrix<f32>, query: usize, found: &[usize]) -> Result<bool> {
        // The host adds in another order than the device, so rows that are equally far may swap.
        const SLACK: f64 = 1.0 - 1e-12;
        let made = |row| (0..self.features).map(move |column| coordinate(row, column));
        let point: Vec<_> = made(query).collect();
        let distances: Vec<_> = found.iter().map(|&row| squared_distance(made(row), &point)).collect();
        let bound = SLACK * distances.last().copied().unwrap_or(0.0);

        let numbered = || cluster.even_rows(self.rows).into_par_iter().zip(points.rows());
        let listed = numbered().filter(|(row, _)| found.contains(row)).count() as u64;
        let is_missed = |&(row, values): &(usize, &[f32])| {
            squared_distance(values.iter().copied(), &point) < bound && !found.contains(&row)
        };
        let totals = sum_over_ranks(cluster, &[listed, numbered().filter(is_missed).count() as u64])?;
        Ok(totals == [self.k as u64, 0] && distances.is_sorted_by(|near, far| SLACK * near <= *far))
    }
}
