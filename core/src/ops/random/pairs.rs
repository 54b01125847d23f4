//! Uniform, normal and exponential numbers. They come in pairs, since two can share their bits and much of their
//! arithmetic, and a pair is computed as one complex element.
//!
//! Pair `i` takes counter `i` in single precision, and `2i` and `2i + 1` in double.

use std::f64::consts::{FRAC_PI_2, LN_2};

use super::arithmetic::{bias, digits, exponential, inverse_factorial, polynomial, power_of_two, split};
use super::draw::{Draw, Parameter};
use super::stream::{Bits, Distribution, Stream, halves};
use crate::array::Domain;
use crate::base::{DType, Layout, Result};
use crate::graph::Term;
use crate::runtime::Tensor;

/// Two real numbers of a dtype, from the bits of their pair.
type Pair = fn(&Bits, DType) -> [Term; 2];

impl Draw<'_> {
    pub fn standard_uniform(&self, dtype: DType) -> Result<Tensor> {
        self.in_pairs(Distribution::Uniform, uniform_pair, dtype, &[], &|u, _| u)
    }

    pub fn standard_normal(&self, dtype: DType) -> Result<Tensor> {
        self.in_pairs(Distribution::Normal, normal_pair, dtype, &[], &|z, _| z)
    }

    pub fn uniform(&self, low: Parameter, high: Parameter) -> Result<Tensor> {
        let (dtype, most) = (low.dtype(), low.dtype().limits().max);
        self.require_within(&[&low, &high], [-most, most], "the ends must be finite, and `low` at most `high`")?;
        self.in_pairs(Distribution::Uniform, uniform_pair, dtype, &[low, high], &|u, ends| {
            // The width may overflow, and rounding may reach either end.
            let x = &ends[0] * (u.like(1.0) - &u) + &ends[1] * u;
            x.less(&ends[1]).select(x.maximum(&ends[0]), &ends[0])
        })
    }

    pub fn normal(&self, mean: Parameter, scale: Parameter) -> Result<Tensor> {
        self.in_pairs(Distribution::Normal, normal_pair, mean.dtype(), &[mean, scale], &|z, it| z * &it[1] + &it[0])
    }

    pub fn exponential(&self, scale: Parameter) -> Result<Tensor> {
        self.in_pairs(Distribution::Exponential, exponential_pair, scale.dtype(), &[scale], &|x, scale| x * &scale[0])
    }

    /// `finish` of each number and its parameters.
    fn in_pairs(
        &self,
        distribution: Distribution,
        pair: Pair,
        dtype: DType,
        parameters: &[Parameter],
        finish: &dyn Fn(Term, &[Term]) -> Term,
    ) -> Result<Tensor> {
        Domain::FLOAT.strict().dtype_for(&[dtype])?;
        let terms: Vec<_> = parameters.iter().map(Parameter::term).collect();
        let (stream, are_scalars) =
            (self.stream(distribution, dtype), parameters.iter().all(|it| it.known().is_some()));
        let pairs_from = |first| {
            let parts = pair(&Stream { first, ..stream }.bits_at(&Term::position()), dtype.real());
            let [even, odd] = if are_scalars { parts.map(|part| finish(part, &terms)) } else { parts };
            even.with_imag(odd)
        };
        let out = if dtype.is_complex() {
            pairs_from(self.first).eval(self.device, self.shape)?
        } else if self.first.is_multiple_of(2) || self.size() == 0 {
            pairs_from(self.first / 2).eval_as_parts(self.device, self.shape)?
        } else {
            let parts = pairs_from(self.first / 2).eval_as_parts(self.device, &[1 + self.size()])?;
            parts.with_layout(Layout { offset: 1, ..Layout::contiguous(self.shape) })
        };
        if are_scalars { Ok(out) } else { out.modify(|x| finish(x, &terms)).map(|()| out) }
    }
}

/// Two unsigned integers as wide as the floats.
fn words(bits: &Bits, dtype: DType) -> [Term; 2] {
    if dtype.is_single() { halves(&bits.word(0)) } else { bits.doubled().map(|bits| bits.word(0)) }
}

/// How many of a float's bits its significand leaves.
fn spare_bits(dtype: DType) -> i32 {
    digits(dtype.bits()) - digits(dtype)
}

fn uniform_pair(bits: &Bits, dtype: DType) -> [Term; 2] {
    words(bits, dtype).map(|word| (word >> f64::from(spare_bits(dtype))).cast(dtype) * power_of_two(-digits(dtype)))
}

fn exponential_pair(bits: &Bits, dtype: DType) -> [Term; 2] {
    let [first, second] = words(bits, dtype);
    if !dtype.is_single() {
        return [first, second].map(|word| exponential(halves(&word), dtype));
    }
    // Only a number near either end of the range has room for more than 32 bits.
    let is_extreme = |word: &Term| (word & f64::from(i32::MAX)).less(power_of_two(20));
    let midpoints = power_of_two(63) + power_of_two(31);
    let [first_low, second_low] = halves(&(is_extreme(&first) | is_extreme(&second)).select(bits.word(1), midpoints));
    [exponential([first_low, first], dtype), exponential([second_low, second], dtype)]
}

fn normal_pair(bits: &Bits, dtype: DType) -> [Term; 2] {
    box_muller(words(bits, dtype), dtype)
}

/// One standard normal number, from the first two words of `bits`.
pub fn lone_normal(bits: &Bits, dtype: DType) -> Term {
    let words = if dtype.is_single() { halves(&bits.word(0)) } else { [bits.word(0), bits.word(1)] };
    box_muller(words, dtype)[0].clone()
}

/// The first word gives the radius, and the second word's leading bits the angle.
fn box_muller([first, second]: [Term; 2], dtype: DType) -> [Term; 2] {
    let (digits, spare) = (digits(dtype), spare_bits(dtype));
    // A count from 1 to `2^bits`. With only the first word's 32 bits, the tails would end before 7σ.
    let (count, bits) = match dtype.is_single() {
        true => (first.cast(dtype) * 256.0 + ((&second & 255.0) + 1.0).cast(dtype), 40),
        false => (((first >> f64::from(spare)) + 1.0).cast(dtype), digits),
    };
    let radius = squared_radius(&count, bits).sqrt();

    // The angle is the middle of a step within ±π/4. Two more bits reflect it into the other quarters.
    let steps = power_of_two(digits - 2);
    let step = ((&second >> f64::from(spare)) & (steps - 1.0)).cast(dtype);
    let (cosine, sine) = cosine_and_sine(&((step - (steps - 1.0) / 2.0) * (FRAC_PI_2 / steps)));
    let swaps = (&second & power_of_two(digits + spare - 2)).not_equal(0.0);
    let sign = &second & power_of_two(digits + spare - 1);
    let radius = (radius.bitcast(sign.dtype()) ^ sign).bitcast(dtype);
    [&radius * swaps.select(&sine, &cosine), &radius * swaps.select(cosine, sine)]
}

/// `−2 ln(count / 2^bits)`. With `count = m 2^e`, `ln m = 2 atanh((m − 1) / (m + 1))`.
fn squared_radius(count: &Term, bits: i32) -> Term {
    let (dtype, (exponent, m)) = (count.dtype(), split(count));
    let s = (&m - 1.0) / (m + 1.0);
    let series = polynomial(&s.square(), [4, 10], |k| 4.0 / f64::from(2 * k + 1));
    (count.like(f64::from(bits) + bias(dtype)) - exponent.cast(dtype)) * (2.0 * LN_2) - s * series
}

/// By their series, for an angle within ±π/4.
fn cosine_and_sine(x: &Term) -> (Term, Term) {
    let square = x.square();
    let series = |first: i32| polynomial(&square, [5, 9], |k| inverse_factorial(2 * k + first) * (-1f64).powi(k));
    (series(0), x * series(1))
}
