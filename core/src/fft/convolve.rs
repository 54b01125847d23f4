//! Convolution, as a product of spectra.

use super::options::Options;
use super::transforms::{FLOATS, complex_to_complex, complex_to_real, real_to_complex};
use crate::array::{Array, ArrayLike, DynArray, DynArrayLike, Float};
use crate::base::{Axes, AxisSet, Dims, Result, broadcast_shapes, check_shape, fail};
use crate::runtime::{Tensor, check_same_device};

/// How much of a [convolution](convolve) of `n` elements with `m` is kept, along each of its axes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ConvolveMode {
    /// All `n + m − 1` elements.
    #[default]
    Full,
    /// The `n` in the middle, as many as the first operand has.
    Same,
    /// The `|n − m| + 1` for which one operand lies wholly within the other.
    Valid,
}

/// The convolution of `a` and `b` along `axes`, as SciPy's `fftconvolve` gives it. The other axes broadcast, and an
/// operand with fewer axes gains leading ones.
///
/// Each result is accurate relative to the norms of the operands, not to its own size. For the same reason, NaN or
/// infinity spoils the whole convolution that it is in.
///
/// ```
/// # use ndkeel_core::{Array, Device, fft};
/// # let device = Device::new(ndkeel_cpu::CpuBackend::new());
/// let x = Array::<f64>::from_slice(&device, &[1.0, 2.0, 4.0, 8.0], &[4])?;
/// let sums = fft::convolve(&x, &Array::ones(&device, &[2])?, -1, fft::ConvolveMode::Valid)?;
/// assert_eq!(sums.round().eval()?.to_vec()?, [3.0, 6.0, 12.0]);
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
///
/// # Errors
///
/// `Axis` for an axis that is out of range or repeated, and `InvalidArgument` if one of `axes` is empty. `Shape` if
/// the other axes do not broadcast, or for [`ConvolveMode::Valid`] if each operand is the longer along some axis.
pub fn convolve<T: Float>(
    a: &impl ArrayLike<T>,
    b: &impl ArrayLike<T>,
    axes: impl Axes,
    mode: ConvolveMode,
) -> Result<Array<T>> {
    dynamic::convolve(a, b, axes, mode).map(Array::typed)
}

pub mod dynamic {
    use super::*;

    /// The untyped [`convolve`](super::convolve).
    pub fn convolve(
        a: &impl DynArrayLike,
        b: &impl DynArrayLike,
        axes: impl Axes,
        mode: ConvolveMode,
    ) -> Result<DynArray> {
        FLOATS.derive("convolve", [a, b], |[a, b]| convolution(a, b, &AxisSet::of(axes), mode))
    }
}

/// The part of the full convolution that is kept along one axis.
struct Crop {
    axis: usize,
    start: usize,
    len: usize,
    /// The length of the transform. If either operand has one element here, broadcasting does the work instead.
    period: Option<usize>,
}

impl Crop {
    fn new(axis: usize, [n, m]: [usize; 2], mode: ConvolveMode) -> Result<Self> {
        if n.min(m) == 0 {
            fail!(InvalidArgument, "a convolution needs at least one point of each operand along axis {axis}");
        }
        let full = n + m - 1;
        let len = match mode {
            ConvolveMode::Full => full,
            ConvolveMode::Same => n,
            ConvolveMode::Valid => n.abs_diff(m) + 1,
        };
        let start = (full - len) / 2;
        // The period may be short of the full length, since the terms that wrap round land before `start`.
        Ok(Self { axis, start, len, period: (n.min(m) > 1).then(|| fast_length(full - start)) })
    }
}

fn convolution(a: &Tensor, b: &Tensor, axes: &AxisSet, mode: ConvolveMode) -> Result<Tensor> {
    check_same_device(a.device(), b.device())?;
    let rank = a.rank().max(b.rank());
    let [a, b] = [a, b].map(|x| (x.rank()..rank).fold(x.clone(), |x, _| x.insert_axis(0)));
    let mut axes = axes.resolve(rank)?;
    axes.sort_unstable();
    let crop = |&axis: &usize| Crop::new(axis, [a.shape()[axis], b.shape()[axis]], mode);
    let crops = axes.iter().map(crop).collect::<Result<Vec<_>>>()?;
    let (transformed, periods): (Dims, Dims) = crops.iter().filter_map(|it| Some((it.axis, it.period?))).unzip();
    let covers = |outer: &Tensor, inner: &Tensor| transformed.iter().all(|&i| outer.shape()[i] >= inner.shape()[i]);
    if mode == ConvolveMode::Valid && !covers(&a, &b) && !covers(&b, &a) {
        fail!(
            Shape,
            "for `ConvolveMode::Valid`, one operand must be at least as long as the other along all of axes {axes:?}"
        );
    }
    let with_lengths = |shape: &[usize], len: fn(&Crop) -> usize| {
        let mut shape = Dims::from(shape);
        crops.iter().for_each(|crop| shape[crop.axis] = len(crop));
        shape
    };
    let batch = broadcast_shapes(&with_lengths(a.shape(), |_| 1), &with_lengths(b.shape(), |_| 1))?;
    let shape = with_lengths(&batch, |crop| crop.len);
    check_shape(&shape, a.dtype())?;
    if shape.contains(&0) {
        return Tensor::uninit(a.device(), a.dtype(), &shape);
    }
    let whole = if transformed.is_empty() { product(a, b) } else { circular(&a, &b, &transformed, &periods) }?;
    crops.iter().fold(whole, |part, crop| part.narrow(crop.axis, crop.start, crop.len)).contiguous()
}

/// The circular convolution, with these `periods` along `axes`.
fn circular(a: &Tensor, b: &Tensor, axes: &[usize], periods: &[usize]) -> Result<Tensor> {
    let (axes, options) = (AxisSet::of(axes), Options::default().lengths(periods));
    if a.dtype().is_complex() {
        let spectrum = |x| complex_to_complex(x, &axes, &options, false);
        complex_to_complex(&product(spectrum(a)?, spectrum(b)?)?, &axes, &options, true)
    } else {
        let spectrum = |x| real_to_complex(x, &axes, &options);
        complex_to_real(&product(spectrum(a)?, spectrum(b)?)?, &axes, None, &options)
    }
}

/// `a * b`, written over `a` if nothing else holds its storage and it has the shape of the result.
fn product(a: Tensor, b: Tensor) -> Result<Tensor> {
    let shape = broadcast_shapes(a.shape(), b.shape())?;
    if a.is_writable(0) && *a.shape() == *shape {
        return a.modify(|a| a * b.term()).map(|()| a);
    }
    (a.term() * b.term()).eval(a.device(), &shape)
}

/// The first even length from `least` on that has no prime factor above 5. `least` is at most 2⁶².
fn fast_length(least: usize) -> usize {
    let powers = |first: usize, base: usize| {
        std::iter::successors(Some(first), move |&power| power.checked_mul(base).filter(|_| power < least))
    };
    let odd_parts = powers(1, 5).flat_map(|fives| powers(fives, 3));
    odd_parts.filter_map(|odd| odd.checked_mul(least.div_ceil(odd).next_power_of_two().max(2))).min().unwrap_or(least)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fast_length_is_the_first_that_is_even_and_smooth() {
        let is_fast = |len: &usize| len.is_multiple_of(2) && 30usize.pow(12).is_multiple_of(*len);
        for least in 1..2000 {
            assert_eq!(Some(fast_length(least)), (least..).find(is_fast));
        }
        assert_eq!(fast_length((1 << 62) - 1), 1 << 62);
    }
}
