//! Least squares for matrices with any number of rows, or for batches of any size.

use std::ops::Range;

use super::as_columns;
use super::batch::{BlockedPath, CachedFactors, ResidentPath, TiledBatch, matrix_size};
use super::memory_bound::MemoryBound;
use super::qr_tree::QrTree;
use super::tall::TEMPORARIES;
use crate::array::Float;
use crate::base::{ErrorKind, Result};
use crate::linalg::triangle_fit::Refit;
use crate::linalg::{self, Cutoff, TriangleFit};
use crate::runtime::{Tensor, operation};
use crate::tiled::engine::{AnySink, Attempt, HostArray, ShapedSink, bytes, footprint};
use crate::tiled::{Runner, Sink, Source};

/// [`linalg::lstsq`], in one pass over blocks of rows. An ill-conditioned matrix in single precision takes a
/// second pass, in double precision, and a third if its rank is in doubt. All three results have the leading
/// axes of `x`.
///
/// ```
/// # use ndkeel_core::{Device, ndarray::Array1, ndarray::Array2, tiled};
/// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
/// let a = Array2::from_shape_fn((1000, 2), |(t, power)| (t as f64).powi(power as i32));
/// let b = Array1::from_shape_fn(1000, |t| 1.0 + 2.0 * t as f64);
/// let (mut x, mut rank) = (Vec::new(), Vec::new());
/// tiled::lstsq(&dev, &a, &b, &mut x, &mut rank, &mut Vec::new())?;
/// assert!((x[0] - 1.0).abs() < 1e-9 && (x[1] - 2.0).abs() < 1e-9 && rank == [2]);
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
pub fn lstsq<T: Float>(
    device: impl Into<Runner>,
    a: &(impl Source<Element = T> + ?Sized),
    b: &(impl Source<Element = T> + ?Sized),
    mut x: &mut (impl Sink<Element = T> + ?Sized),
    mut rank: &mut (impl Sink<Element = i64> + ?Sized),
    mut singular_values: &mut (impl Sink<Element = T::Real> + ?Sized),
) -> Result<()> {
    operation("tiled::lstsq", &[a.shape(), b.shape()], || {
        call(&device.into(), [HostArray::of(a)?, HostArray::of(b)?], None, [&mut x, &mut rank, &mut singular_values])
    })
}

/// [`lstsq`], in which singular values up to `rtol` times the largest count as zero.
///
/// # Errors
///
/// `InvalidArgument` also if `rtol` is negative or not finite.
pub fn lstsq_with<T: Float>(
    device: impl Into<Runner>,
    a: &(impl Source<Element = T> + ?Sized),
    b: &(impl Source<Element = T> + ?Sized),
    rtol: f64,
    mut x: &mut (impl Sink<Element = T> + ?Sized),
    mut rank: &mut (impl Sink<Element = i64> + ?Sized),
    mut singular_values: &mut (impl Sink<Element = T::Real> + ?Sized),
) -> Result<()> {
    operation("tiled::lstsq", &[a.shape(), b.shape()], || {
        call(
            &device.into(),
            [HostArray::of(a)?, HostArray::of(b)?],
            Some(rtol),
            [&mut x, &mut rank, &mut singular_values],
        )
    })
}

fn call(runner: &Runner, [a, b]: [HostArray; 2], rtol: Option<f64>, [x, rank, s]: [&mut dyn AnySink; 3]) -> Result<()> {
    let ([m, n], (b, solution)) = (matrix_size(&a)?, as_columns(&a, &b)?);
    let (tree, cutoff) =
        (QrTree { dtype: a.dtype, width: n, carried: matrix_size(&b)?[1] }, Cutoff::new(rtol, a.dtype, [m, n])?);
    let wide_tree = QrTree { dtype: a.dtype.double(), ..tree };
    let resident = |it: &[Tensor], cached: &mut CachedFactors| {
        Ok(linalg::lstsq_cached(&it[0], &it[1], rtol, &mut cached.pseudo_inverse)?.checked()?.into())
    };
    let blocked = BlockedPath {
        least_room: tree.least_room(),
        peak: &|bound| {
            let bound = &MemoryBound { dtype: wide_tree.dtype, ..*bound };
            wide_tree.peak(bound, bound.lstsq(n, n, tree.carried))
        },
        stacks_rows: false,
        compute: &|attempt, operands, out| {
            store(attempt, &fit_or_redo_in_double(attempt, tree, operands, cutoff)?, out)
        },
    };
    let values = [m.min(n)];
    let results: Vec<ShapedSink> = vec![(x, &solution), (rank, &[]), (s, &values)];
    let resident =
        ResidentPath { temporaries: TEMPORARIES, peak: &|bound| bound.lstsq(m, n, tree.carried), compute: &resident };
    TiledBatch::new(&[&a, &b])?.call(runner, results, resident, Some(blocked))
}

fn fit_or_redo_in_double(
    attempt: &Attempt,
    tree: QrTree,
    operands: &[HostArray],
    cutoff: Cutoff,
) -> Result<TriangleFit> {
    let (device, wide_tree) = (attempt.device(), QrTree { dtype: tree.dtype.double(), ..tree });
    let can_widen = tree.dtype.is_single() && device.for_double_precision().supports(wide_tree.dtype);
    let plain = reduce(attempt, tree, operands).and_then(|top| TriangleFit::new(top.each_ref(), cutoff, None, device));
    let has_failed = match &plain {
        Ok(fit) => matches!(fit.refit, Refit::Widen),
        // The norm of a column may have overflowed.
        Err(error) => error.kind() == ErrorKind::NonFinite,
    };
    if !(has_failed && can_widen) {
        return plain;
    }
    drop(plain);
    attempt.in_double_precision(|attempt| {
        let top = reduce(attempt, wide_tree, operands)?;
        let fit = TriangleFit::new(top.each_ref(), cutoff, None, device)?;
        let Refit::Weigh(vh) = &fit.refit else { return Ok(fit) };
        TriangleFit::new(top.each_ref(), cutoff, Some(&weigh(attempt, &operands[0], vh)?), device)
    })
}

/// Reduces the system `[a, b]` to `[r, qᴴ b]`.
fn reduce(attempt: &Attempt, tree: QrTree, operands: &[HostArray]) -> Result<[Tensor; 2]> {
    let top = tree.factor(attempt, operands, &tree.converting(), None)?.top;
    let no_columns = || Tensor::uninit(attempt.device(), tree.dtype, &[top[0].shape()[0], 0]);
    Ok([top[0].clone(), top.get(1).cloned().map_or_else(no_columns, Ok)?])
}

/// [`linalg::weigh_rows`], in a pass over `a`.
pub(super) fn weigh(attempt: &Attempt, a: &HostArray, vh: &Tensor) -> Result<Tensor> {
    let row = bytes(vh.dtype(), &a.shape[1..]);
    let longest = attempt.tile_len(3.0 * bytes(vh.dtype(), vh.shape()), footprint(row, 4.0 * row, 0.0));
    let total = Tensor::filled(attempt.device(), vh.dtype().real(), &vh.shape()[..1], 0.0)?;
    let plan = |rows: Range<usize>| (rows.len(), vec![a.fetch_rows(&rows)]);
    attempt.pass("weigh rows", a.shape[0], longest, &plan, &mut |_, tiles| {
        let weights = linalg::weigh_rows(&tiles[0].cast(vh.dtype())?, vh)?;
        total.modify(|total| total + weights.term()).map(|()| Vec::new())
    })?;
    Ok(total)
}

pub(super) fn store(attempt: &Attempt, fit: &TriangleFit, out: &[HostArray]) -> Result<()> {
    out.iter().zip(&fit.results).try_for_each(|(to, values)| attempt.store(to, values))
}
