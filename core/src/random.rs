//! Random arrays that are the same, bit for bit, on every device.
//!
//! Each element is a function of the seed and its row-major position alone: Threefry-2×32-20 gives the bits, and
//! only correctly rounded arithmetic shapes them. A longer array therefore starts with the shorter one of the same
//! seed. In a complex array, the real and imaginary parts are independent, and each is distributed as a real array is.

use std::f64::consts::{LN_2, PI, SQRT_2};

use crate::backend::BinaryOp;
use crate::dtype::Scalar;
use crate::expr::{Lazy, Term};
use crate::tensor::Tensor;
use crate::{Array, DType, Device, Float, Result};

/// Uniform on `[0, 1)`.
///
/// ```
/// # use ndkeel_core::{Device, random};
/// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
/// let (short, long) = (random::uniform::<f32>(&dev, &[2], 7)?, random::uniform(&dev, &[5], 7)?);
/// assert!(long.to_vec()?.starts_with(&short.to_vec()?));
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
///
/// # Errors
///
/// `Shape` for too many axes, `SizeOverflow` and `OutOfMemory`.
pub fn uniform<T: Float>(device: &Device, shape: &[usize], seed: u64) -> Result<Array<T>> {
    let part = |source: &Source, stream| source.unit_interval(&source.bits(stream));
    Array::create("uniform", shape, || generate(device, T::DTYPE, shape, seed, part))
}

/// Normal, with mean 0 and variance 1.
///
/// # Errors
///
/// `Shape` for too many axes, `SizeOverflow` and `OutOfMemory`.
pub fn normal<T: Float>(device: &Device, shape: &[usize], seed: u64) -> Result<Array<T>> {
    Array::create("normal", shape, || normal_tensor(device, T::DTYPE, shape, seed))
}

pub(crate) fn normal_tensor(device: &Device, dtype: DType, shape: &[usize], seed: u64) -> Result<Tensor> {
    generate(device, dtype, shape, seed, Source::normal)
}

fn generate(
    device: &Device,
    dtype: DType,
    shape: &[usize],
    seed: u64,
    part: fn(&Source, u8) -> Term,
) -> Result<Tensor> {
    let source = Source { key: Term::scalar(Scalar::new(seed)), dtype: dtype.real() };
    let real = part(&source, 0);
    let values = if dtype.is_complex() { real.with_imag(part(&source, 2)) } else { real };
    Lazy::new(device, shape, values).eval()
}

struct Source {
    key: Term,
    dtype: DType,
}

impl Source {
    /// 64 bits for each position. The four streams differ in the counter's top two bits, which no position reaches.
    fn bits(&self, stream: u8) -> Term {
        let counter = Term::position().cast(DType::U64) | (f64::from(stream) * 2f64.powi(62));
        self.key.binary(BinaryOp::Threefry, counter)
    }

    /// The bits in a float's fraction.
    fn fraction_bits(&self) -> f64 {
        if self.dtype.is_single() { 23.0 } else { 52.0 }
    }

    /// The leading bits, as a number in `[0, 1)`.
    fn unit_interval(&self, bits: &Term) -> Term {
        (bits >> (63.0 - self.fraction_bits())).cast(self.dtype) * (self.dtype.epsilon() / 2.0)
    }

    /// Box and Muller's transform.
    fn normal(&self, stream: u8) -> Term {
        let bits = self.bits(stream);
        // In single precision one draw serves both: 40 bits for the radius, so that the tails reach 7σ, and 24 for
        // the angle.
        let (radius_bits, angle_bits) =
            if self.dtype.is_single() { (40, &bits << 40.0) } else { (53, self.bits(stream + 1)) };
        let above_zero = ((bits >> f64::from(64 - radius_bits)) + 1.0).cast(self.dtype) * 0.5f64.powi(radius_bits);
        let angle = (self.unit_interval(&angle_bits) - 0.5) * PI;
        (self.log(&above_zero) * -2.0).sqrt() * self.sin(&angle)
    }

    /// The logarithm of a positive normal number, by the series of `2 atanh((m − 1) / (m + 1))` on its significand.
    fn log(&self, x: &Term) -> Term {
        let (word, bias, terms) =
            if self.dtype.is_single() { (DType::U32, 127.0, 5) } else { (DType::U64, 1023.0, 11) };
        let (bits, fraction_bits) = (x.bitcast(word), self.fraction_bits());
        let exponent = (&bits >> fraction_bits).cast(self.dtype) - bias;
        let significand = ((bits & (fraction_bits.exp2() - 1.0)) | x.like(1.0).bitcast(word)).bitcast(self.dtype);
        let is_high = significand.greater(SQRT_2);
        let m = is_high.select(&significand * 0.5, &significand);
        let s = (&m - 1.0) / (m + 1.0);
        let series = polynomial(&s.square(), (0..terms).map(|k| 2.0 / f64::from(2 * k + 1)));
        (exponent + is_high.cast(self.dtype)) * LN_2 + s * series
    }

    /// The sine on `[−π/2, π/2]`, by its series.
    fn sin(&self, x: &Term) -> Term {
        let terms = if self.dtype.is_single() { 7 } else { 11 };
        let coefficient = |k: i32| (1..=k).fold(1.0, |c, j| -c / f64::from(2 * j * (2 * j + 1)));
        x * polynomial(&x.square(), (0..terms).map(coefficient))
    }
}

/// Horner's rule, with the constant coefficient first.
fn polynomial(x: &Term, coefficients: impl DoubleEndedIterator<Item = f64>) -> Term {
    coefficients.rev().fold(x.like(0.0), |sum, coefficient| sum * x + coefficient)
}
