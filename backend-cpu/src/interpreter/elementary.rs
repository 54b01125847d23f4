//! The commonest transcendental functions, without branches or tables so that their loops vectorise.
//!
//! The C library's take one element at a time and are several times slower. `f32` goes through these too, and so is
//! rounded correctly in all but the rarest cases.

use std::f64::consts::{FRAC_1_PI, FRAC_1_SQRT_2, LOG2_E};

/// ln 2 in two parts. The first is short enough for its product with any exponent to be exact.
const LN_2_HIGH: f64 = f64::from_bits(0x3FE6_2E42_FEE0_0000);
const LN_2_LOW: f64 = f64::from_bits(0x3DEA_39EF_3579_3C76);
/// π in two parts. The first is short enough to be exact in multiples up to [`SINE_LIMIT`].
const PI_HIGH: f64 = f64::from_bits(0x4009_21FB_5440_0000);
const PI_LOW: f64 = f64::from_bits(0x3DE0_B461_1A62_6331);
/// The largest magnitude for [`sin`] and [`cos`].
pub const SINE_LIMIT: f32 = (1 << 20) as f32;
/// Adding this rounds a small number to an integer, and leaves that integer in the low bits.
const ROUNDER: f64 = (3u64 << 51) as f64;
const FRACTION_BITS: u32 = 52;
const BIAS: f64 = 1023.0;

/// Within 1 ulp.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    // Beyond these the result is 0 or infinite anyway.
    let (k, head, tail) = split_exp(x.clamp(-746.0, 710.0));
    let sum = 1.0 + head;
    let mantissa = sum + (((1.0 - sum) + head) + tail);
    // In two steps, since 2ᵏ itself may be out of range.
    let half = round(0.5 * k);
    mantissa * power_of_two(half) * power_of_two(k - half)
}

/// Within 3 ulp.
#[inline(always)]
pub fn tanh(x: f64) -> f64 {
    // Beyond 20 the result rounds to 1.
    let (k, head, tail) = split_exp(2.0 * x.abs().clamp(0.0, 20.0));
    let exp_m1 = (power_of_two(k) * head + (power_of_two(k) - 1.0)) + power_of_two(k) * tail;
    (exp_m1 / (exp_m1 + 2.0)).copysign(x)
}

/// Within 1 ulp, by the method of fdlibm.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    const SERIES: [f64; 10] =
        [2. / 3., 2. / 5., 2. / 7., 2. / 9., 2. / 11., 2. / 13., 2. / 15., 2. / 17., 2. / 19., 2. / 21.];
    let (normal, shift) = if x < f64::MIN_POSITIVE { (x * power_of_two(54.0), 54.0) } else { (x, 0.0) };

    // x = 2ᵏ (1 + f), with 1 + f between √½ and √2.
    let bits = normal.to_bits().wrapping_add(1f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let k = f64::from_bits(ROUNDER.to_bits() | bits >> FRACTION_BITS) - (ROUNDER + BIAS) - shift;
    let f = f64::from_bits((bits & ((1 << FRACTION_BITS) - 1)).wrapping_add(FRAC_1_SQRT_2.to_bits())) - 1.0;

    // ln(1 + f) = 2 atanh(s), arranged so that the largest terms are exact.
    let (s, half_square) = (f / (2.0 + f), 0.5 * f * f);
    let tail = s * (half_square + s * s * polynomial(s * s, SERIES));
    let result = k * LN_2_HIGH - ((half_square - (tail + k * LN_2_LOW)) - f);

    let special = if x == 0.0 { f64::NEG_INFINITY } else { f64::NAN };
    let special = if x == f64::INFINITY { x } else { special };
    if (x > 0.0) & (x < f64::INFINITY) { result } else { special }
}

/// Within 1 ulp.
#[inline(always)]
pub fn sin(x: f32) -> f32 {
    shifted_sine(x.into(), 0.0)
}

/// Within 1 ulp.
#[inline(always)]
pub fn cos(x: f32) -> f32 {
    shifted_sine(x.into(), 0.5)
}

/// `sin(x + shift π)`, which is `± sin(r)` for some `r` within a quarter turn of 0.
#[inline(always)]
#[expect(clippy::cast_possible_truncation, reason = "the one rounding of the result")]
fn shifted_sine(x: f64, shift: f64) -> f32 {
    const SERIES: [f64; 8] =
        [1., -1. / 6., 1. / 120., -1. / 5040., 1. / 362880., -1. / 39916800., 1. / 6227020800., -1. / 1307674368000.];
    let half_turns = (x * FRAC_1_PI + shift) + ROUNDER;
    let k = (half_turns - ROUNDER) - shift;
    let r = (x - k * PI_HIGH) - k * PI_LOW;
    f64::from_bits((r * polynomial(r * r, SERIES)).to_bits() ^ half_turns.to_bits() << 63) as f32
}

/// `exp(x)` as `2ᵏ (1 + head + tail)`, where `k` is an integer and only the small `tail` has been rounded.
#[inline(always)]
fn split_exp(x: f64) -> (f64, f64, f64) {
    /// 1/2!, 1/3! and so on.
    const SERIES: [f64; 12] = {
        let (mut series, mut factorial, mut index) = ([0.0; 12], 1.0, 0);
        while index < series.len() {
            factorial *= (index + 2) as f64;
            series[index] = 1.0 / factorial;
            index += 1;
        }
        series
    };
    let k = round(x * LOG2_E);
    let (high, low) = (x - k * LN_2_HIGH, k * LN_2_LOW);
    let r = high - low;
    (k, high, r * r * polynomial(r, SERIES) - low)
}

/// Horner's rule on the even and the odd terms separately, which halves the dependency chain. `N` is even.
#[inline(always)]
fn polynomial<const N: usize>(x: f64, coefficients: [f64; N]) -> f64 {
    let (mut even, mut odd) = (coefficients[N - 2], coefficients[N - 1]);
    for pair in 2..N / 2 + 1 {
        even = even * (x * x) + coefficients[N - 2 * pair];
        odd = odd * (x * x) + coefficients[N - 2 * pair + 1];
    }
    even + x * odd
}

#[inline(always)]
fn round(x: f64) -> f64 {
    (x + ROUNDER) - ROUNDER
}

/// 2ᵏ, for an integer `k` that makes it a normal number.
#[inline(always)]
fn power_of_two(k: f64) -> f64 {
    f64::from_bits((k + (ROUNDER + BIAS)).to_bits() << FRACTION_BITS)
}
