//! Batches of square matrices, each of which fits the device.

use super::batch::{CachedFactors, ResidentPath, TiledBatch, matrix_size};
use super::memory_bound::MemoryBound;
use super::{as_columns, typed};
use crate::array::{Array, Float};
use crate::base::{Result, fail};
use crate::linalg;
use crate::linalg::NearlySingular;
use crate::runtime::{Tensor, operation};
use crate::tiled::engine::{AnySink, HostArray, ShapedSink};
use crate::tiled::{Runner, Sink, Source};

/// The temporaries, as a multiple of the operands: a copy or two, with pivots, rotations and statuses beside them.
const TEMPORARIES: f64 = 6.0;

/// [`linalg::solve`], for a batch that is larger than the device.
pub fn solve<T: Float>(
    device: impl Into<Runner>,
    a: &(impl Source<Element = T> + ?Sized),
    b: &(impl Source<Element = T> + ?Sized),
    mut x: &mut (impl Sink<Element = T> + ?Sized),
) -> Result<()> {
    operation("tiled::solve", &[a.shape(), b.shape()], || {
        let (a, b) = (HostArray::of(a)?, HostArray::of(b)?);
        let n = square_size(&a)?;
        let (b, solution) = as_columns(&a, &b)?;
        let columns = matrix_size(&b)?[1];
        let compute = &|it: &[Tensor], cached: &mut CachedFactors| {
            Ok(vec![linalg::solve_cached(&it[0], &it[1], NearlySingular::Refuse, &mut cached.elimination)?.checked()?])
        };
        let resident = ResidentPath { temporaries: TEMPORARIES, peak: &|bound| bound.solve(n, columns), compute };
        TiledBatch::new(&[&a, &b])?.call(&device.into(), vec![(&mut x, &solution)], resident, None)
    })
}

/// [`linalg::inv`], for a batch that is larger than the device.
pub fn inv<T: Float>(
    device: impl Into<Runner>,
    a: &(impl Source<Element = T> + ?Sized),
    mut out: &mut (impl Sink<Element = T> + ?Sized),
) -> Result<()> {
    call(
        "tiled::inv",
        &device.into(),
        a,
        vec![(&mut out, 2)],
        |bound, n| bound.inv(n),
        |a| Ok(vec![linalg::inv(a)?.into_tensor()]),
    )
}

/// [`linalg::cholesky`], for a batch that is larger than the device.
pub fn cholesky<T: Float>(
    device: impl Into<Runner>,
    a: &(impl Source<Element = T> + ?Sized),
    mut lower: &mut (impl Sink<Element = T> + ?Sized),
) -> Result<()> {
    call(
        "tiled::cholesky",
        &device.into(),
        a,
        vec![(&mut lower, 2)],
        |bound, n| bound.cholesky(n),
        |a| Ok(vec![linalg::cholesky(a)?.into_tensor()]),
    )
}

/// [`linalg::det`], for a batch that is larger than the device.
pub fn det<T: Float>(
    device: impl Into<Runner>,
    a: &(impl Source<Element = T> + ?Sized),
    mut out: &mut (impl Sink<Element = T> + ?Sized),
) -> Result<()> {
    call(
        "tiled::det",
        &device.into(),
        a,
        vec![(&mut out, 0)],
        |bound, n| bound.det(n),
        |a| Ok(vec![linalg::det(a)?.into_tensor()]),
    )
}

/// [`linalg::eigh`], for a batch that is larger than the device.
pub fn eigh<T: Float>(
    device: impl Into<Runner>,
    a: &(impl Source<Element = T> + ?Sized),
    mut values: &mut (impl Sink<Element = T::Real> + ?Sized),
    mut vectors: &mut (impl Sink<Element = T> + ?Sized),
) -> Result<()> {
    call(
        "tiled::eigh",
        &device.into(),
        a,
        vec![(&mut values, 1), (&mut vectors, 2)],
        |bound, n| bound.eigh(n),
        |a| linalg::eigh(a).map(|eigh| vec![eigh.values.into_tensor(), eigh.vectors.into_tensor()]),
    )
}

/// Runs a call of one operand. Each sink comes with the number of axes that it has for one matrix.
fn call<T: Float>(
    name: &'static str,
    runner: &Runner,
    a: &(impl Source<Element = T> + ?Sized),
    sinks: Vec<(&mut dyn AnySink, usize)>,
    peak: fn(&MemoryBound, usize) -> f64,
    resident: impl Fn(&Array<T>) -> Result<Vec<Tensor>>,
) -> Result<()> {
    operation(name, &[a.shape()], || {
        let a = HostArray::of(a)?;
        let square = [square_size(&a)?; 2];
        let results = sinks.into_iter().map(|(sink, rank)| -> ShapedSink { (sink, &square[..rank]) }).collect();
        let resident = ResidentPath {
            temporaries: TEMPORARIES,
            peak: &|bound| peak(bound, square[0]),
            compute: &|it, _| resident(&typed(&it[0])),
        };
        TiledBatch::new(&[&a])?.call(runner, results, resident, None)
    })
}

fn square_size(a: &HostArray) -> Result<usize> {
    let [rows, columns] = matrix_size(a)?;
    if rows != columns {
        fail!(Shape, "the matrix must be square, but it is {rows} by {columns}");
    }
    Ok(rows)
}
