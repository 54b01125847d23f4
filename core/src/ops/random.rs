//! Random arrays that are the same, bit for bit, on every device.
//!
//! Each element is a function of the seed and its row-major position alone: [`threefry`] gives the bits, and only
//! correctly rounded arithmetic shapes them. A longer array therefore starts with the shorter one of the same seed. In
//! a complex array, the real and imaginary parts are independent, and each is distributed as a real array is.
//!
//! Arrays that differ in their seed, their distribution or their element type are independent.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_2, LN_2};

use crate::array::{Array, Domain, DynArray, Float};
use crate::base::{DType, Result, Scalar};
use crate::graph::Term;
use crate::ir::{BinaryOp, threefry};
use crate::runtime::{Device, Tensor};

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
    dynamic::uniform(device, shape, seed, T::DTYPE).map(Array::typed)
}

/// Normal, with mean 0 and variance 1. The tails reach 7.4σ in single precision, and 8.5σ in double.
///
/// # Errors
///
/// `Shape` for too many axes, `SizeOverflow` and `OutOfMemory`.
pub fn normal<T: Float>(device: &Device, shape: &[usize], seed: u64) -> Result<Array<T>> {
    dynamic::normal(device, shape, seed, T::DTYPE).map(Array::typed)
}

/// The same streams, for a type that is known only at run time. One that is not a float is a `DType` error.
pub mod dynamic {
    use super::{DType, Device, Distribution, DynArray, Result};

    /// The numbers of [`uniform`](super::uniform).
    pub fn uniform(device: &Device, shape: &[usize], seed: u64, dtype: DType) -> Result<DynArray> {
        DynArray::create("uniform", shape, || Distribution::Uniform.draw(device, dtype, shape, seed))
    }

    /// The numbers of [`normal`](super::normal).
    pub fn normal(device: &Device, shape: &[usize], seed: u64, dtype: DType) -> Result<DynArray> {
        DynArray::create("normal", shape, || Distribution::Normal.draw(device, dtype, shape, seed))
    }
}

pub(crate) fn normal_tensor(device: &Device, dtype: DType, shape: &[usize], seed: u64) -> Result<Tensor> {
    Distribution::Normal.draw(device, dtype, shape, seed)
}

/// The numbers go into the keys, and so never change. 0 is kept for deriving seeds from a seed.
#[derive(Clone, Copy)]
enum Distribution {
    Uniform = 1,
    Normal = 2,
}

impl Distribution {
    fn draw(self, device: &Device, dtype: DType, shape: &[usize], seed: u64) -> Result<Tensor> {
        Domain::FLOAT.strict().dtype_for(&[dtype])?;
        let stream = Sequence { key: Term::scalar(Scalar::from(self.key(dtype, seed))), dtype: dtype.real() };
        let pair = match self {
            Self::Uniform => stream.uniform_pair(),
            Self::Normal => stream.normal_pair(),
        };
        if dtype.is_complex() { pair.eval(device, shape) } else { pair.eval_as_parts(device, shape) }
    }

    /// Threefry permutes its counters, so no two seeds share a key, and neighbouring seeds get unrelated ones.
    fn key(self, dtype: DType, seed: u64) -> u64 {
        let parts = 1 + u64::from(dtype.is_complex());
        threefry((self as u64) << 32 | parts << 8 | dtype.real().size() as u64, seed)
    }
}

/// Real numbers that come in pairs, since two can share their bits and much of their arithmetic. A pair is computed as
/// one complex element.
///
/// The key alone tells streams apart, and the whole counter is the place within one: pair `i` takes counter `i` in
/// single precision, and `2i` and `2i + 1` in double. Any stretch of a stream can thus be made without the rest.
struct Sequence {
    key: Term,
    dtype: DType,
}

impl Sequence {
    /// Two unsigned integers as wide as the floats.
    fn words(&self) -> [Term; 2] {
        let (pair, bits) = (Term::position().cast(DType::U64), |counter| self.key.binary(BinaryOp::Threefry, counter));
        if self.dtype.is_single() {
            let both = bits(pair);
            [both.cast(DType::U32), (both >> 32.0).cast(DType::U32)]
        } else {
            [bits(&pair + &pair), bits(&pair + &pair + 1.0)]
        }
    }

    /// How many bits a float's significand has, and how many of the float's bits that leaves.
    fn widths(&self) -> (i32, i32) {
        let digits = self.dtype.limits().digits.cast_signed();
        (digits, self.dtype.bits().limits().digits.cast_signed() - digits)
    }

    fn uniform_pair(&self) -> Term {
        let (digits, spare) = self.widths();
        let [first, second] =
            self.words().map(|word| (word >> f64::from(spare)).cast(self.dtype) * power_of_two(digits).recip());
        first.with_imag(second)
    }

    /// Box and Muller's transform. The first word gives the radius, and the second word's leading bits the angle.
    fn normal_pair(&self) -> Term {
        let ((digits, spare), [first, second]) = (self.widths(), self.words());
        // A count from 1 to `2^bits`. With only the first word's 32 bits, the tails would end before 7σ.
        let (count, bits) = match self.dtype.is_single() {
            true => (first.cast(self.dtype) * 256.0 + ((&second & 255.0) + 1.0).cast(self.dtype), 40),
            false => (((first >> f64::from(spare)) + 1.0).cast(self.dtype), digits),
        };
        let radius = self.squared_radius(&count, bits).sqrt();

        // The angle is the middle of a step within ±π/4. Two more bits reflect it into the other quarters.
        let steps = power_of_two(digits - 2);
        let step = ((&second >> f64::from(spare)) & (steps - 1.0)).cast(self.dtype);
        let (cosine, sine) = self.cosine_and_sine(&((step - (steps - 1.0) / 2.0) * (FRAC_PI_2 / steps)));
        let swaps = (&second & power_of_two(digits + spare - 2)).not_equal(0.0);
        let sign = &second & power_of_two(digits + spare - 1);
        let radius = (radius.bitcast(sign.dtype()) ^ sign).bitcast(self.dtype);
        (&radius * swaps.select(&sine, &cosine)).with_imag(&radius * swaps.select(cosine, sine))
    }

    /// `−2 ln(count / 2^bits)`. With `count = m 2^e` and `m` from √½ to √2, `ln m = 2 atanh((m − 1) / (m + 1))`.
    fn squared_radius(&self, count: &Term, bits: i32) -> Term {
        let (word, terms) = (self.dtype.bits(), if self.dtype.is_single() { 4 } else { 10 });
        let (fraction_bits, lowest) = (self.widths().0 - 1, count.like(FRAC_1_SQRT_2).bitcast(word));
        let above = count.bitcast(word) - &lowest;
        let exponent = (&above >> f64::from(fraction_bits)).cast(DType::U32).cast(self.dtype);
        let m = ((above & (power_of_two(fraction_bits) - 1.0)) + lowest).bitcast(self.dtype);
        let s = (&m - 1.0) / (m + 1.0);
        let series = polynomial(&s.square(), terms, |k| 4.0 / f64::from(2 * k + 1));
        (count.like(bits.into()) - exponent) * (2.0 * LN_2) - s * series
    }

    /// By their series, for an angle within ±π/4.
    fn cosine_and_sine(&self, x: &Term) -> (Term, Term) {
        let (square, terms) = (x.square(), if self.dtype.is_single() { 5 } else { 9 });
        let coefficient = |power: i32| (1..=power).map(f64::from).product::<f64>().recip() * (-1f64).powi(power / 2);
        (polynomial(&square, terms, |k| coefficient(2 * k)), x * polynomial(&square, terms, |k| coefficient(2 * k + 1)))
    }
}

/// Exact on every host, which `exp2` does not promise.
fn power_of_two(exponent: i32) -> f64 {
    (1u64 << exponent) as f64
}

/// Horner's rule.
fn polynomial(x: &Term, terms: i32, coefficient: impl Fn(i32) -> f64) -> Term {
    (0..terms - 1).rev().fold(x.like(coefficient(terms - 1)), |sum, k| sum * x + coefficient(k))
}
