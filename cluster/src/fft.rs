//! Fourier transforms, in two stages: along the first axis between two transposes, and along the others in each share.

use ndkeel::tiled::{self, parts};
use ndkeel::{Axes, Element, Float, RealFloat};

use crate::call::{Collective, LocalResult};
use crate::output::ResultSink;
use crate::partition::with_rows;
use crate::transpose::TiledCall;
use crate::{Cluster, Result, Split, SplitSink};

/// [`tiled::fftn`] of a split array. The result is split like it.
///
/// The ranks share out the columns for the first axis. So an array with one axis is transformed by one rank.
///
/// # Errors
///
/// Those of the tiled call.
pub fn fftn<T: Float>(
    cluster: &Cluster,
    x: &Split<T>,
    out: &mut (impl SplitSink<T::Complex> + ?Sized),
    axes: impl Axes,
) -> Result<()> {
    cluster.call("fftn", |call| {
        let whole: TiledCall<T, _> = &|x, out, axes| tiled::fftn(call.runner, x, out, axes);
        let second: TiledCall<T::Complex, _> = &|x, out, axes| tiled::fftn(call.runner, x, out, axes);
        StagedFft { kind: FftType::Complex, whole, first: whole, second }.run(call, x, out, axes)
    })
}

/// The inverse of [`fftn`].
///
/// # Errors
///
/// Those of [`tiled::ifftn`].
pub fn ifftn<T: Float>(
    cluster: &Cluster,
    x: &Split<T>,
    out: &mut (impl SplitSink<T::Complex> + ?Sized),
    axes: impl Axes,
) -> Result<()> {
    cluster.call("ifftn", |call| {
        let whole: TiledCall<T, _> = &|x, out, axes| tiled::ifftn(call.runner, x, out, axes);
        let second: TiledCall<T::Complex, _> = &|x, out, axes| tiled::ifftn(call.runner, x, out, axes);
        StagedFft { kind: FftType::Complex, whole, first: whole, second }.run(call, x, out, axes)
    })
}

/// [`tiled::rfftn`] of a split array, halved along the last axis named. The result is split like it, or evenly if
/// that leaves fewer rows.
///
/// # Errors
///
/// Those of the tiled call.
pub fn rfftn<T: RealFloat>(
    cluster: &Cluster,
    x: &Split<T>,
    out: &mut (impl SplitSink<T::Complex> + ?Sized),
    axes: impl Axes,
) -> Result<()> {
    cluster.call("rfftn", |call| {
        let whole: TiledCall<T, _> = &|x, out, axes| tiled::rfftn(call.runner, x, out, axes);
        let second: TiledCall<T::Complex, _> = &|x, out, axes| tiled::fftn(call.runner, x, out, axes);
        StagedFft { kind: FftType::FromReal, whole, first: whole, second }.run(call, x, out, axes)
    })
}

/// The inverse of [`rfftn`], with `n` values along the last axis named.
///
/// # Errors
///
/// Those of [`tiled::irfftn`].
pub fn irfftn<T: Float>(
    cluster: &Cluster,
    spectrum: &Split<T>,
    out: &mut (impl SplitSink<T::Real> + ?Sized),
    n: usize,
    axes: impl Axes,
) -> Result<()> {
    cluster.call("irfftn", |call| {
        let whole: TiledCall<T, _> = &|x, out, axes| tiled::irfftn(call.runner, x, out, n, axes);
        let first: TiledCall<T, _> = &|x, out, axes| tiled::ifftn(call.runner, x, out, axes);
        let second: TiledCall<T::Complex, _> = &|x, out, axes| tiled::irfftn(call.runner, x, out, n, axes);
        StagedFft { kind: FftType::ToReal(n), whole, first, second }.run(call, spectrum, out, axes)
    })
}

#[derive(Clone, Copy, Debug)]
enum FftType {
    Complex,
    FromReal,
    /// The inverse of `FromReal`, with the length of the last axis named.
    ToReal(usize),
}

/// The tiled calls that make a transform: `whole` in one stage, or `first` and `second` in two.
struct StagedFft<'a, T: Float, U: Element> {
    kind: FftType,
    whole: TiledCall<'a, T, U>,
    first: TiledCall<'a, T, T::Complex>,
    second: TiledCall<'a, T::Complex, U>,
}

impl<T: Float, U: Element> StagedFft<'_, T, U> {
    fn run(
        &self,
        call: &Collective,
        x: &Split<T>,
        out: &mut (impl SplitSink<U> + ?Sized),
        axes: impl Axes,
    ) -> LocalResult {
        let axes = parts::resolve(axes, x.shape().len())?.axes;
        call.agree(format_args!("{x:?} along {axes:?}, {:?}", self.kind))?;
        let mut shape = x.shape().to_vec();
        match (self.kind, axes.last()) {
            (FftType::FromReal, Some(&halved)) => shape[halved] = shape[halved] / 2 + 1,
            (FftType::ToReal(n), Some(&halved)) => shape[halved] = n,
            _ => {}
        }
        let rows = x.partition.resized(shape[0]);
        let mut out = ResultSink::split(call, out, &shape, &rows)?;
        if call.crosses_ranks(&axes) && axes.len() > 1 {
            let [first, second] = self.stages(&axes);
            let between = if matches!(self.kind, FftType::FromReal) { &shape } else { x.shape() };
            let partition = x.partition.resized(between[0]);
            let mut values = call.scratch(&with_rows(between, partition.of(call.rank).len()))?;
            call.along(&first, self.first, x, (&mut values, &partition))?;
            let values = Split::new(call, values, 0, between, partition)?;
            call.along(&second, self.second, &values, (&mut out.all(), &rows))?;
        } else {
            call.along(&axes, self.whole, x, (&mut out.all(), &rows))?;
        }
        call.finish(&mut [&mut out])
    }

    /// The axes of each stage. The halved axis is in the stage that has the real data. Otherwise the first axis comes
    /// first, so that real input is sent before it doubles in size.
    fn stages(&self, axes: &[usize]) -> [Vec<usize>; 2] {
        let others = axes.iter().copied().filter(|&axis| axis != 0).collect();
        let rows_come_first = match self.kind {
            FftType::Complex => true,
            FftType::FromReal => axes.last() == Some(&0),
            FftType::ToReal(_) => axes.last() != Some(&0),
        };
        if rows_come_first { [vec![0], others] } else { [others, vec![0]] }
    }
}
