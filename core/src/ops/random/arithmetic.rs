//! Elementary functions from correctly rounded steps. A device's own would differ from another's in the last bit, and
//! that bit can decide whether a number is accepted.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use super::stream::halves;
use crate::base::DType;
use crate::graph::Term;
use crate::ir::UnaryOp;

/// Exact on every host, which `exp2` does not promise.
pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(u64::from((exponent + f64::MAX_EXP - 1).cast_unsigned()) << (f64::MANTISSA_DIGITS - 1))
}

/// The bits of a real float's significand.
pub fn digits(dtype: DType) -> i32 {
    dtype.limits().digits.cast_signed()
}

/// The exponent field of 1.
pub fn bias(dtype: DType) -> f64 {
    power_of_two(digits(dtype.bits()) - digits(dtype) - 1) - 1.0
}

/// Horner's rule, with so many terms in single and in double precision.
pub fn polynomial(x: &Term, terms: [i32; 2], coefficient: impl Fn(i32) -> f64) -> Term {
    let last = terms[usize::from(!x.dtype().is_single())] - 1;
    (0..last).rev().fold(x.like(coefficient(last)), |sum, k| sum * x + coefficient(k))
}

pub fn inverse_factorial(n: i32) -> f64 {
    (1..=n).map(f64::from).product::<f64>().recip()
}

/// A positive, normal number as `m 2^e`, with `m` from √½ to √2. Gives `e` plus the [`bias`] as `u32`, and `m`.
pub fn split(x: &Term) -> (Term, Term) {
    let (dtype, fraction_bits) = (x.dtype(), digits(x.dtype()) - 1);
    let [bits, one, lowest] = [x, &x.like(1.0), &x.like(FRAC_1_SQRT_2)].map(|it| it.bitcast(dtype.bits()));
    let raised = bits + (one - &lowest);
    let m = ((&raised & (power_of_two(fraction_bits) - 1.0)) + lowest).bitcast(dtype);
    ((raised >> f64::from(fraction_bits)).cast(DType::U32), m)
}

pub struct Logarithm {
    /// `ln x`
    pub value: Term,
    /// `x − 1 − ln x`, with all its digits even near 1.
    pub deficit: Term,
}

impl Logarithm {
    /// Of a positive, normal `x`. `excess` is `x − 1`, with the digits that the rounding of `x` has lost.
    pub fn of(x: &Term, excess: &Term) -> Self {
        let (biased, m) = split(x);
        let exponent = biased.cast(x.dtype()) - bias(x.dtype());
        let is_near_one = exponent.equal(0.0);
        // `ln(1 + f) = 2 atanh s`, whose first term is `f − s f`.
        let f = is_near_one.select(excess, m - 1.0);
        let s = &f / (&f + 2.0);
        let deficit = &s * (&f - s.square() * polynomial(&s.square(), [4, 9], |k| 2.0 / f64::from(2 * k + 3)));
        let value = exponent * LN_2 + (f - &deficit);
        Self { deficit: is_near_one.select(deficit, excess - &value), value }
    }
}

/// `exp(−x)`, for `x` from 0 to ∞. Its error is that of a rounding of `x`.
pub fn decay(x: &Term) -> Term {
    let dtype = x.dtype();
    let x = x.minimum(bias(dtype));
    let halvings = (&x * LOG2_E).rounded(UnaryOp::Round);
    let rest = polynomial(&(&halvings * LN_2 - x), [8, 14], inverse_factorial);
    // In two steps, since the power may be subnormal.
    let halvings = halvings.cast(DType::U32);
    let half = &halvings >> 1.0;
    [&halvings - &half, half].into_iter().fold(rest, |product, halvings| {
        let field = (halvings.like(bias(dtype)) - halvings).cast(dtype.bits());
        product * (field << f64::from(digits(dtype) - 1)).bitcast(dtype)
    })
}

/// The low and the high word of the product of two `u64`s.
pub fn wide_product(a: &Term, b: &Term) -> [Term; 2] {
    let parts = |word: &Term| halves(word).map(|half| half.cast(DType::U64));
    let ([a0, a1], [b0, b1]) = (parts(a), parts(b));
    let [lowest, first_carry] = parts(&(&a0 * &b0));
    let [middle, second_carry] = parts(&(&a1 * b0 + first_carry));
    let [middle, third_carry] = parts(&(a0 * &b1 + middle));
    [(middle << 32.0) | lowest, a1 * b1 + second_carry + third_carry]
}

/// A word, given by its [`halves`], as a share of 2⁶⁴. It is above 0, and has all its digits even near 0.
pub fn share([low, high]: [Term; 2], dtype: DType) -> Term {
    (high.cast(dtype) + (low.cast(dtype) + 0.5) * power_of_two(-32)) * power_of_two(-32)
}

/// A standard exponential number from the [`halves`] of a word, with all its digits both near 0 and in the tail.
pub fn exponential([low, high]: [Term; 2], dtype: DType) -> Term {
    let gap = share([low, &high & f64::from(i32::MAX)], dtype);
    let survival = high.less(power_of_two(31)).select(gap.like(1.0) - &gap, &gap);
    -Logarithm::of(&survival, &-gap).value
}
