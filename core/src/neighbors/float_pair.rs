//! Float-float arithmetic, after Dekker: numbers of about 46 bits, as the sum of two `f32`.
//!
//! It relies on every step being rounded by itself, with no fused multiply-add.

use std::ops::{Mul, Sub};

use crate::base::DType;
use crate::graph::Term;

pub(super) struct FloatPair {
    high: Term,
    /// `None` for a plain `f32`, which saves steps.
    low: Option<Term>,
}

impl From<Term> for FloatPair {
    fn from(high: Term) -> Self {
        Self { high, low: None }
    }
}

impl FloatPair {
    /// Knuth's two-sum: the exact sum, whichever operand is the larger.
    fn sum(a: &Term, b: &Term) -> Self {
        let high = a + b;
        let from_b = &high - a;
        Self { low: Some((a - (&high - &from_b)) + (b - from_b)), high }
    }

    /// The pair for an `i64` of magnitude below 2⁶².
    pub fn from_integer(n: &Term) -> Self {
        let high = n.cast(DType::F32);
        Self { low: Some((n - high.cast(DType::I64)).cast(DType::F32)), high }
    }

    /// The value as `i64`, to within 2.
    pub fn to_integer(&self) -> Term {
        self.high.cast(DType::I64) + self.low().cast(DType::I64)
    }

    pub fn unpacked(z: &Term) -> Self {
        Self { high: z.real(), low: Some(z.imag()) }
    }

    /// The two halves as the parts of one complex element.
    pub fn packed(&self) -> Term {
        self.high.with_imag(self.low())
    }

    pub fn high(&self) -> &Term {
        &self.high
    }

    pub fn low(&self) -> Term {
        self.low.clone().unwrap_or_else(|| self.high.like(0.0))
    }

    pub fn scaled(&self, power_of_two: &Term) -> Self {
        Self { high: &self.high * power_of_two, low: self.low.as_ref().map(|low| low * power_of_two) }
    }

    /// The pair with a low half of 0, if that half is only the rounding error of a few operations.
    pub fn without_noise(&self) -> Self {
        const NOISE: f64 = 1.0 / (1u64 << 43) as f64;
        let high = &self.high + self.low();
        let low = self.low() - (&high - &self.high);
        Self { low: Some(low.abs().less(high.abs() * NOISE).select(low.like(0.0), &low)), high }
    }

    /// `1 / √self`, by a step of Newton's method.
    pub fn reciprocal_root(&self) -> Self {
        let guess = Self::from(self.high.like(1.0) / self.high.sqrt());
        let shortfall = &Self::from(self.high.like(1.0)) - &(self * &(&guess * &guess));
        Self::sum(&guess.high, &(&guess.high * shortfall.high * 0.5))
    }
}

impl Sub for &FloatPair {
    type Output = FloatPair;

    fn sub(self, other: Self) -> FloatPair {
        let leading = FloatPair::sum(&self.high, &-&other.high);
        if self.low.is_none() && other.low.is_none() {
            return leading;
        }
        FloatPair::sum(&leading.high, &(leading.low() + (self.low() - other.low())))
    }
}

impl Mul for &FloatPair {
    type Output = FloatPair;

    fn mul(self, other: Self) -> FloatPair {
        let ([a, b], [c, d], high) = (halves(&self.high), halves(&other.high), &self.high * &other.high);
        let error = &a * &c - &high + a * &d + &b * c + b * d;
        let cross_terms = [(self, other), (other, self)].map(|(x, y)| x.low.as_ref().map(|low| low * &y.high));
        FloatPair { high, low: Some(cross_terms.into_iter().flatten().fold(error, |sum, term| sum + term)) }
    }
}

/// Two numbers of 12 bits that add up to `x`. Their products are exact.
fn halves(x: &Term) -> [Term; 2] {
    let leading = (x.bitcast(DType::U32) & f64::from(u32::MAX << 12)).bitcast(DType::F32);
    [leading.clone(), x - leading]
}
