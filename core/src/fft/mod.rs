//! Discrete Fourier transforms of any length, along any axes. Inputs are never changed.
//!
//! As in NumPy, forward transforms are not scaled and inverse ones divide by the length. Every transform returns
//! `Axis` for an axis that is out of range or repeated, and `InvalidArgument` for a length of 0.

mod complex;
mod convolve;
mod frequencies;
mod real;

pub use convolve::{ConvolveMode, convolve};
pub use frequencies::{fftfreq, fftshift, ifftshift, rfftfreq};

use crate::array::{Array, Float, RealFloat};
use crate::base::{Axes, Axis, AxisSet, Dims, Result, fail};
use crate::runtime::{Remedy, Tensor};

/// Which direction is divided by the number of points, `n`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Norm {
    /// The inverse transform, by `n`.
    #[default]
    Backward,
    /// Both, by `√n`.
    Ortho,
    /// The forward transform, by `n`.
    Forward,
}

/// The settings of the functions that end in `_with`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    pub(crate) lengths: Option<Dims>,
    norm: Norm,
}

impl Options {
    /// The length of the transform along each of its axes. The input is cut or padded with zeros to match.
    #[must_use]
    pub fn lengths(self, lengths: &[usize]) -> Self {
        Self { lengths: Some(lengths.into()), ..self }
    }

    /// The scaling.
    #[must_use]
    pub fn norm(self, norm: Norm) -> Self {
        Self { norm, ..self }
    }
}

/// The transform of real or complex data along one axis.
///
/// ```
/// # use ndkeel_core::{Array, Complex64, Device, fft};
/// # let device = Device::new(ndkeel_cpu::CpuBackend::new());
/// let x = Array::from_slice(&device, &[3.0, 1.0], &[2])?;
/// assert_eq!(fft::fft(&x, -1)?.to_vec()?, [4.0, 2.0].map(Complex64::from));
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
pub fn fft<T: Float>(x: &Array<T>, axis: impl Axis) -> Result<Array<T::Complex>> {
    x.derive(("fft", Remedy::Tiled), |x| complex_to_complex(x, &AxisSet::of(axis), &Options::default(), false))
}

/// The inverse of [`fft`].
pub fn ifft<T: Float>(x: &Array<T>, axis: impl Axis) -> Result<Array<T::Complex>> {
    x.derive(("ifft", Remedy::Tiled), |x| complex_to_complex(x, &AxisSet::of(axis), &Options::default(), true))
}

/// The transform of real or complex data along several axes.
pub fn fftn<T: Float>(x: &Array<T>, axes: impl Axes) -> Result<Array<T::Complex>> {
    fftn_with(x, axes, &Options::default())
}

/// The inverse of [`fftn`].
pub fn ifftn<T: Float>(x: &Array<T>, axes: impl Axes) -> Result<Array<T::Complex>> {
    ifftn_with(x, axes, &Options::default())
}

/// [`fft`] or [`fftn`], with options.
pub fn fftn_with<T: Float>(x: &Array<T>, axes: impl Axes, options: &Options) -> Result<Array<T::Complex>> {
    x.derive(("fftn", Remedy::Tiled), |x| complex_to_complex(x, &AxisSet::of(axes), options, false))
}

/// [`ifft`] or [`ifftn`], with options.
pub fn ifftn_with<T: Float>(x: &Array<T>, axes: impl Axes, options: &Options) -> Result<Array<T::Complex>> {
    x.derive(("ifftn", Remedy::Tiled), |x| complex_to_complex(x, &AxisSet::of(axes), options, true))
}

/// The first `n / 2 + 1` bins of the transform of real data along one axis. The others are their conjugates.
pub fn rfft<T: RealFloat>(x: &Array<T>, axis: impl Axis) -> Result<Array<T::Complex>> {
    x.derive(("rfft", Remedy::Tiled), |x| real_to_complex(x, &AxisSet::of(axis), &Options::default()))
}

/// The inverse of [`rfft`]: `n` real values. It ignores the imaginary parts of the first bin and, for even `n`, of
/// bin `n / 2`.
pub fn irfft<T: Float>(spectrum: &Array<T>, n: usize, axis: impl Axis) -> Result<Array<T::Real>> {
    spectrum.derive(("irfft", Remedy::Tiled), |x| complex_to_real(x, &AxisSet::of(axis), Some(n), &Options::default()))
}

/// The transform of real data along several axes, halved along the last one named.
pub fn rfftn<T: RealFloat>(x: &Array<T>, axes: impl Axes) -> Result<Array<T::Complex>> {
    rfftn_with(x, axes, &Options::default())
}

/// The inverse of [`rfftn`], with `n` values along the last axis named.
pub fn irfftn<T: Float>(spectrum: &Array<T>, n: usize, axes: impl Axes) -> Result<Array<T::Real>> {
    spectrum.derive(("irfftn", Remedy::Tiled), |x| complex_to_real(x, &AxisSet::of(axes), Some(n), &Options::default()))
}

/// [`rfft`] or [`rfftn`], with options.
pub fn rfftn_with<T: RealFloat>(x: &Array<T>, axes: impl Axes, options: &Options) -> Result<Array<T::Complex>> {
    x.derive(("rfftn", Remedy::Tiled), |x| real_to_complex(x, &AxisSet::of(axes), options))
}

/// [`irfft`] or [`irfftn`], with options. The lengths are those of the result; without them, the last is even.
pub fn irfftn_with<T: Float>(spectrum: &Array<T>, axes: impl Axes, options: &Options) -> Result<Array<T::Real>> {
    spectrum.derive(("irfftn", Remedy::Tiled), |x| complex_to_real(x, &AxisSet::of(axes), None, options))
}

/// The `n` real values of the transform of a Hermitian signal, of which `x` is the first `n / 2 + 1` samples.
pub fn hfft<T: Float>(x: &Array<T>, n: usize, axis: impl Axis) -> Result<Array<T::Real>> {
    x.derive("hfft", |x| hermitian_to_real(x, &AxisSet::of(axis), Some(n), &Options::default()))
}

/// The inverse of [`hfft`].
pub fn ihfft<T: RealFloat>(spectrum: &Array<T>, axis: impl Axis) -> Result<Array<T::Complex>> {
    spectrum.derive("ihfft", |x| real_to_hermitian(x, &AxisSet::of(axis), &Options::default()))
}

/// [`hfft`] with options, along one axis or several, of which the last one named is halved. The lengths are those of
/// the result; without them, the last is even.
pub fn hfftn_with<T: Float>(x: &Array<T>, axes: impl Axes, options: &Options) -> Result<Array<T::Real>> {
    x.derive("hfftn", |x| hermitian_to_real(x, &AxisSet::of(axes), None, options))
}

/// The inverse of [`hfftn_with`].
pub fn ihfftn_with<T: RealFloat>(spectrum: &Array<T>, axes: impl Axes, options: &Options) -> Result<Array<T::Complex>> {
    spectrum.derive("ihfftn", |x| real_to_hermitian(x, &AxisSet::of(axes), options))
}

fn hermitian_to_real(x: &Tensor, axes: &AxisSet, n: Option<usize>, options: &Options) -> Result<Tensor> {
    let conjugate = if x.dtype().is_complex() { x.map(|z| z.conj()).eval()? } else { x.clone() };
    complex_to_real(&conjugate, axes, n, &options.reversed())
}

fn real_to_hermitian(x: &Tensor, axes: &AxisSet, options: &Options) -> Result<Tensor> {
    let half = real_to_complex(x, axes, &options.reversed())?;
    half.modify(|z| z.conj()).map(|()| half)
}

pub(crate) fn complex_to_complex(x: &Tensor, axes: &AxisSet, options: &Options, inverse: bool) -> Result<Tensor> {
    let axes = axes.resolve(x.rank())?;
    let lengths = options.checked_lengths(x.shape(), &axes, None)?;
    let (x, scale) = (resized(x, &axes, &lengths)?, options.scale(&lengths, inverse));
    if real::is_worth_mirroring(&x, &axes) {
        real::mirrored(&x, &axes, inverse, scale)
    } else {
        complex::transform(x, &axes, inverse, scale)
    }
}

pub(crate) fn real_to_complex(x: &Tensor, axes: &AxisSet, options: &Options) -> Result<Tensor> {
    let axes = axes.resolve(x.rank())?;
    let (halved, others) = split_halved(&axes)?;
    let lengths = options.checked_lengths(x.shape(), &axes, None)?;
    real::forward(&resized(x, &axes, &lengths)?, halved, others, options.scale(&lengths, false))
}

pub(crate) fn complex_to_real(x: &Tensor, axes: &AxisSet, n: Option<usize>, options: &Options) -> Result<Tensor> {
    let axes = axes.resolve(x.rank())?;
    let (halved, others) = split_halved(&axes)?;
    let n = real_length(n, x.shape()[halved]);
    let lengths = options.checked_lengths(x.shape(), &axes, Some(n))?;
    let (n, mut bins) = (lengths[others.len()], lengths.clone());
    bins[others.len()] = n / 2 + 1;
    real::inverse(resized(x, &axes, &bins)?, n, halved, others, options.scale(&lengths, true))
}

/// The length asked for, or else the even one that has so many `bins`.
pub(crate) fn real_length(n: Option<usize>, bins: usize) -> usize {
    n.unwrap_or(bins.saturating_sub(1).saturating_mul(2))
}

pub(crate) fn split_halved(axes: &[usize]) -> Result<(usize, &[usize])> {
    match axes.split_last() {
        Some((&halved, others)) => Ok((halved, others)),
        None => fail!(Axis, "a real transform needs at least one axis"),
    }
}

impl Options {
    /// The lengths asked for, or else those in `shape`, with `last` for the last.
    pub(crate) fn checked_lengths(&self, shape: &[usize], axes: &[usize], last: Option<usize>) -> Result<Dims> {
        let own = axes[..axes.len() - usize::from(last.is_some())].iter().map(|&axis| shape[axis]);
        let lengths = self.lengths.clone().unwrap_or_else(|| own.chain(last).collect());
        if lengths.len() != axes.len() {
            fail!(InvalidArgument, "there are {} lengths for {} axes", lengths.len(), axes.len());
        }
        if lengths.contains(&0) {
            fail!(InvalidArgument, "a transform needs at least one point along each axis, but has {lengths:?}");
        }
        Ok(lengths)
    }

    /// With each direction scaled as the other was.
    fn reversed(&self) -> Self {
        self.clone().norm(match self.norm {
            Norm::Backward => Norm::Forward,
            Norm::Ortho => Norm::Ortho,
            Norm::Forward => Norm::Backward,
        })
    }

    pub(crate) fn scale(&self, lengths: &[usize], inverse: bool) -> f64 {
        let points: f64 = lengths.iter().map(|&len| len as f64).product();
        match (self.norm, inverse) {
            (Norm::Ortho, _) => points.sqrt().recip(),
            (Norm::Backward, true) | (Norm::Forward, false) => points.recip(),
            _ => 1.0,
        }
    }
}

/// Cut or padded with zeros.
fn resized(x: &Tensor, axes: &[usize], lengths: &[usize]) -> Result<Tensor> {
    let mut shape = Dims::from_slice(x.shape());
    axes.iter().zip(lengths).for_each(|(&axis, &len)| shape[axis] = len);
    let overlap = |whole: &Tensor| {
        axes.iter().fold(whole.clone(), |part, &axis| part.narrow(axis, 0, shape[axis].min(x.shape()[axis])))
    };
    let kept = overlap(x);
    if *kept.shape() == *shape {
        return Ok(kept);
    }
    let padded = Tensor::filled(x.device(), x.dtype(), &shape, 0.0)?;
    overlap(&padded).write(kept.term())?;
    Ok(padded)
}
