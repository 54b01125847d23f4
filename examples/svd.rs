//! QR and SVD of a tall matrix in blocks of rows, from a pool of threads that share one device.
//!
//! Threads that share a cuSOLVER handle can cause an illegal memory access. An ndkeel device needs no lock from its
//! users.

pub mod common;

use std::num::NonZeroU8;
use std::path::PathBuf;

use ndkeel::{Array, Device, Result, linalg, random, s};
use rayon::prelude::*;

use crate::common::{AnyResult, Report, Scenario, load_matrix, parse_size, relative_error};

/// QR and SVD of a tall f64 matrix in blocks of rows, from a thread pool
#[derive(clap::Parser)]
pub struct Svd {
    /// The scenario's own size: 5000×1000, in blocks of 1000 rows
    #[arg(long)]
    pub full: bool,
    /// Rows of the matrix
    #[arg(long, value_parser = parse_size, default_value = "1000", default_value_if("full", "true", "5000"))]
    rows: usize,
    /// Columns of the matrix
    #[arg(long, value_parser = parse_size, default_value = "200", default_value_if("full", "true", "1000"))]
    columns: usize,
    /// Rows in a block
    #[arg(long, value_parser = parse_size, default_value = "200", default_value_if("full", "true", "1000"))]
    block_rows: usize,
    /// Threads in the pool
    #[arg(long, default_value = "8")]
    threads: NonZeroU8,
    /// A matrix to factor instead of a random one
    #[arg(long, value_name = "FILE.npy", conflicts_with_all = ["full", "rows", "columns"])]
    input: Option<PathBuf>,
}

impl Scenario for Svd {
    fn run(&self, device: &Device, report: &mut Report) -> AnyResult {
        let a = match &self.input {
            Some(path) => load_matrix::<f64>(device, path)?,
            None => random::normal(device, &[self.rows, self.columns], 1)?,
        };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads.get().into()).build()?;
        let (rows, columns, Self { block_rows, threads, .. }) = (a.shape()[0], a.shape()[1], self);
        report.job(
            format!("svd: {rows}×{columns} f64, in blocks of {block_rows} rows on {threads} threads"),
            |report| {
                // The SVD of the whole matrix competes with the blocks for the device.
                let (blocked, whole) = pool.join(|| factor_in_blocks(&a, *block_rows), || linalg::svd(&a));
                let ([q, r, u, s, vh], whole) = (blocked?, whole?);

                let limit = 32.0 * f64::EPSILON * columns as f64;
                report.within("q r = a", relative_error(q.matmul(&r)? - &a, &a)?, limit)?;
                report.within("u s vh = a", relative_error((&u * &s).eval()?.matmul(&vh)? - &a, &a)?, limit)?;
                report.within("q is orthonormal", distance_from_orthonormal(&q)?, limit)?;
                report.within("u is orthonormal", distance_from_orthonormal(&u)?, limit)?;
                report.within("s is that of the whole matrix's SVD", relative_error(&s - &whole.s, &s)?, limit)?;

                let results = [q, r, u, s, vh];
                let first: Vec<_> = pool.install(|| results.par_iter().map(Array::to_vec).collect::<Result<_>>())?;
                let second: Vec<_> = results.iter().rev().map(Array::to_vec).collect::<Result<_>>()?;
                report.ensure("a second read, in another order, gives the same", first.iter().eq(second.iter().rev()))
            },
        )
    }
}

/// `[q, r, u, s, vh]` by tall-and-skinny QR: factor each block, then their stacked triangles.
fn factor_in_blocks(a: &Array<f64>, block_rows: usize) -> Result<[Array<f64>; 5]> {
    let starts = (0..a.shape()[0]).into_par_iter().step_by(block_rows);
    let blocks: Vec<_> =
        starts.map(|start| linalg::qr(&a.slice(s![start..start + block_rows])?)).collect::<Result<_>>()?;
    let triangles: Vec<_> = blocks.iter().map(|block| &block.r).collect();
    let top = linalg::qr(&Array::concat(&triangles, 0)?)?;

    // Only the last triangle can be shorter, and its range clamps.
    let height = triangles[0].shape()[0];
    let parts = blocks.par_iter().enumerate();
    let parts = parts.map(|(i, block)| block.q.matmul(&top.q.slice(s![i * height..(i + 1) * height])?));
    let q = Array::concat(&parts.collect::<Result<Vec<_>>>()?, 0)?;
    let small = linalg::svd(&top.r)?;
    let u = q.matmul(&small.u)?;
    Ok([q, top.r, u, small.s, small.vh])
}

fn distance_from_orthonormal(q: &Array<f64>) -> Result<f64> {
    let identity = Array::<f64>::eye(q.device(), q.shape()[1])?;
    relative_error(q.matrix_transpose()?.matmul(q)? - &identity, &identity)
}

/// Runs this scenario from the command line.
pub fn main() -> std::process::ExitCode {
    crate::common::main::<Svd>()
}
