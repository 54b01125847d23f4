//! The gamma function and its relatives. Negative arguments are reflected: `Γ(x) Γ(1 − x) = π / sin πx`.

use std::f64::consts::PI;

use super::fits::{DIGAMMA, DIGAMMA_FAR, GAMMALN, GAMMALN_FAR, SINC, STIRLING};
use super::horner::at_most;
use crate::base::Scalar;
use crate::graph::Term;
use crate::ir::UnaryOp;

/// From here on, the fits correct Stirling's series.
const FAR: f64 = 8.0;
/// `(ln 2π − 1) / 2`
const STIRLING_CONSTANT: f64 = 0.418_938_533_204_672_7;
/// The positive zero of ψ, and what its rounding lost.
const DIGAMMA_ZERO: [f64; 2] = [1.461_632_144_968_362_2, 9.549_995_429_965_697e-17];

/// `Γ(y) exp(y) / y^(y − ½)` for `y` of at least 1, given `1 / y`. It has the same bits on every device.
pub fn stirling_factor(reciprocal: &Term) -> Term {
    STIRLING.at(reciprocal)
}

/// The signed distance from the nearest integer, which is exact.
fn offset(x: &Term) -> Term {
    x - x.rounded(UnaryOp::Round)
}

/// `sin(πx) / π`, for `x` within ±½.
fn small_sine(x: &Term) -> Term {
    x * SINC.at(&x.square())
}

/// `sin(πx) / π`
fn sine(x: &Term) -> Term {
    let (nearest, near_zero) = (x.rounded(UnaryOp::Round), small_sine(&offset(x)));
    let half = nearest * 0.5;
    half.rounded(UnaryOp::Floor).equal(&half).select(&near_zero, -&near_zero)
}

pub fn sinc(x: &Term) -> Term {
    // Adding zero drops the sign of a zero.
    x.equal(0.0).select(x.like(1.0), sine(x) / x + 0.0)
}

pub fn gamma(x: &Term) -> Term {
    let (size, is_whole) = (x.abs(), offset(x).equal(0.0));
    let is_small = size.less(1.0);
    // Past these ends the result has overflowed, or vanished. Up to them, half of the power has not.
    let y = at_most(&is_small.select(&size + 1.0, &size), [45.0, 200.0]);
    let half_power = y.pow(&(&y * 0.5 - 0.25));
    let rest = &half_power * (-&y).exp() * stirling_factor(&y.reciprocal());
    let positive = &rest * &half_power / is_small.select(x, 1.0);
    let negative = (sine(x) * is_small.select(x.like(1.0), &size) * rest).reciprocal() / half_power;
    x.less(0.0).select(
        is_whole.select(Term::nan(x.dtype()), negative),
        is_whole.select(positive.rounded(UnaryOp::Round), &positive),
    )
}

pub fn gammaln(x: &Term) -> Term {
    let (size, is_negative) = (x.abs(), x.less(0.0));
    // A small size is raised by 1. The zeros at 1 and 2 are factors, which keeps the error relative.
    let is_small = size.less(0.5);
    let (y, below) = (is_small.select(&size + 1.0, &size), is_small.select(&size, &size - 1.0));
    let near = below.fma(&below, &-&below) * GAMMALN.at(&y);
    let reciprocal = size.reciprocal();
    let series = reciprocal.fma(&GAMMALN_FAR.at(&reciprocal.square()), &x.like(STIRLING_CONSTANT));
    let of_y = size.less(FAR).select(near, (&size - 0.5).fma(&(size.log() - 1.0), &series));

    let reflection = small_sine(&offset(x)).abs() * is_small.select(x.like(1.0), &size);
    let divisor = is_negative.select(reflection, is_small.select(&size, 1.0));
    let finite = is_negative.select(-&of_y, &of_y) - divisor.log();
    x.is_inf().select(x, divisor.equal(0.0).select(x.like(f64::INFINITY), finite))
}

pub fn digamma(x: &Term) -> Term {
    let is_negative = x.less(0.0);
    let y = is_negative.select(x.like(1.0) - x, x);
    let [zero, lost] = DIGAMMA_ZERO;
    let lost = zero - Scalar::from_f64(x.dtype(), zero).parts()[0] + lost;
    let [numerator, denominator] = DIGAMMA.parts_at(&y);
    let near = (&y - zero - lost) * numerator / (denominator * &y);
    let reciprocal = y.reciprocal();
    let far = reciprocal.fma(&reciprocal.fma(&DIGAMMA_FAR.at(&reciprocal.square()), &x.like(-0.5)), &y.log());

    let offset = offset(x);
    let cotangent = small_sine(&(x.like(0.5) - offset.abs())) * PI / small_sine(&offset);
    y.less(FAR).select(near, far) - is_negative.select(offset.equal(0.0).select(Term::nan(x.dtype()), cotangent), 0.0)
}
