//! The frequency of each bin, and the shifts that move the zero frequency to the middle and back.

use crate::array::{Array, ArrayLike, Domain, DynArray, DynArrayLike, RealFloat};
use crate::base::{Axes, AxisSet, DType, Element, Result, fail};
use crate::graph::Term;
use crate::runtime::{Device, Tensor};

/// The frequency of each bin of [`fft`](super::fft), for `n` samples that lie `spacing` apart: 0, the positive ones,
/// and then the negative ones.
///
/// ```
/// # use ndkeel_core::{Device, fft};
/// # let device = Device::new(ndkeel_cpu::CpuBackend::new());
/// assert_eq!(fft::fftfreq::<f32>(&device, 4, 0.25)?.to_vec()?, [0.0, 1.0, -2.0, -1.0]);
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
///
/// # Errors
///
/// `InvalidArgument` if `n` or `spacing` is 0, or the frequencies are not finite.
pub fn fftfreq<T: RealFloat>(device: &Device, n: usize, spacing: f64) -> Result<Array<T>> {
    dynamic::fftfreq(device, n, spacing, T::DTYPE).map(Array::typed)
}

/// The frequency of each of the `n / 2 + 1` bins of [`rfft`](super::rfft), for `n` samples that lie `spacing` apart.
///
/// # Errors
///
/// As for [`fftfreq`].
pub fn rfftfreq<T: RealFloat>(device: &Device, n: usize, spacing: f64) -> Result<Array<T>> {
    dynamic::rfftfreq(device, n, spacing, T::DTYPE).map(Array::typed)
}

/// Rolls each of `axes` so that the zero frequency stands in the middle, at `n / 2`.
///
/// # Errors
///
/// `Axis` for an axis that is out of range or repeated.
pub fn fftshift<T: Element>(x: &impl ArrayLike<T>, axes: impl Axes) -> Result<Array<T>> {
    dynamic::fftshift(x, axes).map(Array::typed)
}

/// The inverse of [`fftshift`], from which it differs for odd lengths.
///
/// # Errors
///
/// `Axis` for an axis that is out of range or repeated.
pub fn ifftshift<T: Element>(x: &impl ArrayLike<T>, axes: impl Axes) -> Result<Array<T>> {
    dynamic::ifftshift(x, axes).map(Array::typed)
}

pub mod dynamic {
    use super::*;

    /// [`fftfreq`](super::fftfreq), in a `dtype` that must be a real float.
    pub fn fftfreq(device: &Device, n: usize, spacing: f64, dtype: DType) -> Result<DynArray> {
        DynArray::create("fftfreq", &[n], || frequencies(device, dtype, n, spacing, [n, n.div_ceil(2)]))
    }

    /// [`rfftfreq`](super::rfftfreq), in a `dtype` that must be a real float.
    pub fn rfftfreq(device: &Device, n: usize, spacing: f64, dtype: DType) -> Result<DynArray> {
        DynArray::create("rfftfreq", &[n], || frequencies(device, dtype, n, spacing, [n / 2 + 1; 2]))
    }

    /// The untyped [`fftshift`](super::fftshift).
    pub fn fftshift(x: &impl DynArrayLike, axes: impl Axes) -> Result<DynArray> {
        x.evaluated()?.derive("fftshift", |x| swap_halves(x, &AxisSet::of(axes), |n| n.div_ceil(2)))
    }

    /// The untyped [`ifftshift`](super::ifftshift).
    pub fn ifftshift(x: &impl DynArrayLike, axes: impl Axes) -> Result<DynArray> {
        x.evaluated()?.derive("ifftshift", |x| swap_halves(x, &AxisSet::of(axes), |n| n / 2))
    }
}

fn frequencies(
    device: &Device,
    dtype: DType,
    n: usize,
    spacing: f64,
    [bins, first_negative]: [usize; 2],
) -> Result<Tensor> {
    Domain::REAL_FLOAT.strict().dtype_for(&[dtype])?;
    let step = (n as f64 * spacing).recip();
    if !(spacing.is_finite() && step.abs() * (n / 2).max(1) as f64 <= dtype.limits().max) {
        fail!(InvalidArgument, "{n} samples at a spacing of {spacing:e} have no finite frequencies in {dtype}");
    }
    let bin = Term::position();
    let signed = bin.less(Term::count(first_negative)).select(&bin, &bin - Term::count(n));
    (signed.cast(dtype) * Term::parameter(dtype, step)).eval(device, &[bins])
}

fn swap_halves(x: &Tensor, axes: &AxisSet, first_half: fn(usize) -> usize) -> Result<Tensor> {
    axes.resolve(x.rank())?
        .into_iter()
        .filter(|&axis| x.shape()[axis] > 1)
        .try_fold(x.clone(), |x, axis| x.pending_roll(-first_half(x.shape()[axis]).cast_signed(), axis))
}
