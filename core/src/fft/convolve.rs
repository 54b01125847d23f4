//! Convolution: its shapes, and its computation as a product of spectra.

use super::options::Options;
use super::transforms::{FLOATS, complex_to_complex, complex_to_real, real_to_complex};
use crate::array::{Array, ArrayLike, DynArray, DynArrayLike, Float};
use crate::backend::job::Outside;
use crate::base::{Axes, AxisSet, DType, Dims, Result, broadcast_shapes, check_shape, fail};
use crate::graph::{Lazy, Term};
use crate::ops::Filter;
use crate::runtime::{Tensor, check_same_device};

/// Transforms in single precision count up to this many terms with an error far below a half.
const MAX_COUNTED_IN_SINGLE: usize = 1 << 15;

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
/// operand with fewer axes gains leading ones. If one is short, [`signal::convolve`](crate::signal::convolve) is
/// faster.
///
/// Each result is accurate relative to the norms of the operands, not to its own size. A NaN or an infinity reaches
/// only the results that it is a term of, as in `numpy.convolve`; checking for one waits for the device.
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
        FLOATS.derive("convolve", [a, b], |[a, b]| {
            Convolution::new([a.lazy(), b.lazy()], &AxisSet::of(axes), mode)?.by_transforms()
        })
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

/// A convolution whose operands have one dtype and one rank, and whose shapes are checked.
pub(crate) struct Convolution {
    operands: [Lazy; 2],
    crops: Vec<Crop>,
    /// That of the result.
    pub shape: Dims,
}

impl Convolution {
    pub fn new(operands: [Lazy; 2], axes: &AxisSet, mode: ConvolveMode) -> Result<Self> {
        check_same_device(&operands[0].device, &operands[1].device)?;
        let rank = operands[0].shape.len().max(operands[1].shape.len());
        let operands = operands.map(|x| x.with_rank(rank));
        let ([a, b], mut axes) = (operands.each_ref().map(|x| &x.shape), axes.resolve(rank)?);
        axes.sort_unstable();
        let crops = axes.iter().map(|&axis| Crop::new(axis, [a[axis], b[axis]], mode)).collect::<Result<Vec<_>>>()?;
        let covers =
            |outer: &Dims, inner: &Dims| crops.iter().all(|it| it.period.is_none() || outer[it.axis] >= inner[it.axis]);
        if mode == ConvolveMode::Valid && !covers(a, b) && !covers(b, a) {
            fail!(
                Shape,
                "for `ConvolveMode::Valid`, one operand must be at least as long as the other along axes {axes:?}"
            );
        }
        let with_lengths = |shape: &[usize], len: fn(&Crop) -> usize| {
            let mut shape = Dims::from(shape);
            crops.iter().for_each(|crop| shape[crop.axis] = len(crop));
            shape
        };
        let batch = broadcast_shapes(&with_lengths(a, |_| 1), &with_lengths(b, |_| 1))?;
        let shape = with_lengths(&batch, |crop| crop.len);
        check_shape(&shape, operands[0].term.dtype())?;
        Ok(Self { operands, crops, shape })
    }

    /// The elements of each operand that take part in one convolution of the batch.
    fn lengths(&self) -> [usize; 2] {
        self.operands.each_ref().map(|x| self.crops.iter().map(|crop| x.shape[crop.axis]).product())
    }

    /// The defining sum, if there are results. The first operand is extended by `outside`.
    pub fn as_filter(&self, outside: Outside) -> Result<Filter> {
        let ([a, b], [a_len, b_len]) = (&self.operands, self.lengths());
        let (values, weights) = if outside == Outside::Nothing && a_len < b_len { (b, a) } else { (a, b) };
        let (mut weights, mut origins) = (weights.materialize()?, vec![0; self.shape.len()]);
        for &Crop { axis, start, .. } in &self.crops {
            origins[axis] = start.cast_signed() + 1 - weights.shape()[axis].cast_signed();
            weights = weights.flip(axis);
        }
        let axes = self.crops.iter().map(|crop| crop.axis).collect();
        Ok(Filter { values: values.clone(), weights, axes, origins, outside, shape: self.shape.clone() })
    }

    /// The `n log₂ n` of the transforms, over the whole batch.
    pub fn transform_work(&self) -> f64 {
        let transformed = || self.crops.iter().filter_map(|crop| Some((crop.period? as f64, crop.len as f64)));
        let padding: f64 = transformed().map(|(period, len)| period / len).product();
        let halvings: f64 = transformed().map(|(period, _)| period.log2()).sum();
        self.shape.iter().product::<usize>() as f64 * padding * halvings.max(1.0)
    }

    pub fn by_transforms(&self) -> Result<Tensor> {
        let [a, b] = &self.operands;
        if self.shape.contains(&0) {
            return Tensor::uninit(&a.device, a.term.dtype(), &self.shape);
        }
        let out = self.without_spreading(&a.materialize()?, &b.materialize()?)?;
        out.map_or_else(|| self.as_filter(Outside::Nothing)?.apply(), Ok)
    }

    /// The result by transforms alone, unless they have met a NaN or an infinity.
    fn unless_spoiled(&self, a: &Tensor, b: &Tensor) -> Result<Option<Tensor>> {
        let cropped = |whole| self.crops.iter().fold(whole, |part: Tensor, it| part.narrow(it.axis, it.start, it.len));
        let (axes, periods): (Dims, Dims) = self.crops.iter().filter_map(|it| Some((it.axis, it.period?))).unzip();
        if axes.is_empty() {
            return cropped(product(a.clone(), b.clone())?).contiguous().map(Some);
        }
        let out = cropped(circular(a, b, &axes, &periods)?).contiguous()?;
        // A transform spreads such a value over all its results, so the first one tells.
        let firsts = axes.iter().fold(out.clone(), |part, &axis| part.narrow(axis, 0, 1));
        Ok((!firsts.map(|first| !first.is_finite()).finds_any()?).then_some(out))
    }

    /// Leaves NaNs and infinities out of the transforms. More transforms then count, for each result, the terms that
    /// are not finite, and add up the signs of those that are infinite. If the two agree in size, the result is an
    /// infinity of that sign. `None` if the finite terms overflow, or the device cannot count so many.
    fn without_spreading(&self, a: &Tensor, b: &Tensor) -> Result<Option<Tensor>> {
        type Formula = fn(&Term) -> Term;
        if let Some(out) = self.unless_spoiled(a, b)? {
            return Ok(Some(out));
        }
        let of = |x: &Tensor, formula: Formula, dtype| x.lazy().map(|x| formula(x).cast(dtype)).eval();
        let (device, own) = (a.device(), a.dtype().real());
        if a.dtype().is_complex() {
            let (real, imag): (Formula, Formula) = (Term::real, Term::imag);
            let mut parts = Vec::new();
            for (f, g) in [(real, real), (imag, imag), (real, imag), (imag, real)] {
                let Some(part) = self.without_spreading(&of(a, f, own)?, &of(b, g, own)?)? else { return Ok(None) };
                parts.push(part.term());
            }
            return (&parts[0] - &parts[1]).with_imag(&parts[2] + &parts[3]).eval(device, &self.shape).map(Some);
        }
        let counts = if self.lengths().iter().any(|&len| len <= MAX_COUNTED_IN_SINGLE) { own } else { DType::F64 };
        if !device.supports(counts) {
            return Ok(None);
        }
        let finite: Formula = |x| x.is_finite().select(x, 0.0);
        let (is_odd, one): (Formula, Formula) = (|x| !x.is_finite(), |x| x.like(1.0));
        let sign: Formula = |x| x.is_nan().select(x.like(0.0), x.sign());
        let infinite_sign: Formula = |x| x.is_inf().select(x.sign(), 0.0);
        let counted = [(is_odd, one), (one, is_odd), (infinite_sign, sign), (sign, infinite_sign)];
        let mut sums = Vec::new();
        for ((f, g), dtype) in [((finite, finite), own)].into_iter().chain(counted.map(|pair| (pair, counts))) {
            let Some(sum) = self.unless_spoiled(&of(a, f, dtype)?, &of(b, g, dtype)?)? else { return Ok(None) };
            sums.push(sum.term());
        }
        let (count, signs) = (&sums[1] + &sums[2], &sums[3] + &sums[4]);
        let infinity = Term::constant(own, f64::INFINITY).copysign(signs.cast(own));
        let odd_sum = (&count - signs.abs()).less(0.5).select(infinity, f64::NAN);
        count.less(0.5).select(&sums[0], odd_sum).eval(device, &self.shape).map(Some)
    }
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
