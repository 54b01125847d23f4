//! Complex arithmetic in terms of real arithmetic, so that it is written once for all backends.
//!
//! The formulas avoid overflow and cancellation that the result does not have, and keep the sign of zero on branch
//! cuts.

use std::f64::consts::{LN_2, LOG2_E, LOG10_E};

use super::term::Term;

fn parts(z: &Term) -> (Term, Term) {
    (z.real(), z.imag())
}

fn times_i(z: &Term) -> Term {
    (-z.imag()).with_imag(z.real())
}

fn over_i(z: &Term) -> Term {
    z.imag().with_imag(-z.real())
}

/// `a * b`, except that a factor of zero gives zero even beside infinity or NaN.
fn absorbing_product(a: &Term, b: &Term) -> Term {
    let sign = |x: &Term| x.like(1.0).copysign(x);
    (a.equal(0.0) | b.equal(0.0)).select(sign(a) * sign(b) * 0.0, a * b)
}

pub(super) fn multiply(z: &Term, w: &Term) -> Term {
    let ((a, b), (c, d)) = (parts(z), parts(w));
    (&a * &c - &b * &d).with_imag(a * d + b * c)
}

/// Smith's algorithm.
pub(super) fn divide(z: &Term, w: &Term) -> Term {
    // Where the divisor is nearer the imaginary axis, turn both by a quarter.
    let flat = w.real().abs().greater_equal(w.imag().abs());
    let (a, b) = parts(&flat.select(z, over_i(z)));
    let (c, d) = parts(&flat.select(w, over_i(w)));
    let by_zero = c.equal(0.0);
    let ratio = &d / &c;
    let scale = by_zero.select(c.abs(), &c + d * &ratio);
    let real = by_zero.select(&a, &a + &b * &ratio);
    let imag = by_zero.select(&b, &b - a * ratio);
    (real / &scale).with_imag(imag / scale)
}

pub(super) fn sign(z: &Term) -> Term {
    let (x, y) = parts(z);
    // Brings the larger part to 1 first: the length may overflow, or be a subnormal with few digits.
    let larger = x.abs().maximum(y.abs());
    let unit = |part: Term| part.is_inf().select(part.sign(), &part / &larger);
    let direction = unit(x).with_imag(unit(y));
    let length = direction.abs();
    larger.equal(0.0).select(z.like(0.0), direction.map_parts(|part| part / &length))
}

pub(super) fn sqrt(z: &Term) -> Term {
    let (x, y) = parts(z);
    let (dtype, larger) = (x.dtype(), x.abs().maximum(y.abs()));
    // Powers of two that keep the sum below from overflowing or losing digits as a subnormal.
    let is_tiny = larger.less(dtype.tiny() * 4.0);
    let root_scale = is_tiny.select(x.like(1.0 / dtype.epsilon()), larger.greater(1.0).select(x.like(0.5), 1.0));
    let scaled = z.map_parts(|part| part * root_scale.square());
    let major = ((scaled.real().abs() + scaled.abs()) * 0.5).sqrt() / root_scale;
    let minor = y.abs() / (&major * 2.0);
    let root = x.less(0.0).select(minor.with_imag(major.copysign(&y)), major.with_imag(minor.copysign(&y)));
    (larger.equal(0.0) | y.is_inf()).select(y.abs().with_imag(&y), root)
}

/// `factor * scale * exp(x)`, which may be finite although `exp(x)` is not. Beside a subnormal factor, even
/// `exp(x / 2)` may overflow, and `factor * scale` underflow.
fn times_large_exp(factor: &Term, scale: f64, x: &Term) -> Term {
    let half = (x * 0.5).minimum(x.dtype().huge().ln().floor());
    let (root, rest) = (half.exp(), (x - half * 2.0).exp());
    absorbing_product(&(factor * &root * (root * scale)), &rest)
}

fn overflows_exp(x: &Term) -> Term {
    x.greater(x.dtype().huge().ln() - 1.0)
}

pub(super) fn exp(z: &Term) -> Term {
    let (x, y) = parts(z);
    let (large, length) = (overflows_exp(&x), x.exp());
    let stretch = |part: Term| large.select(times_large_exp(&part, 1.0, &x), absorbing_product(&part, &length));
    let value = y.cos().with_imag(y.sin()).map_parts(stretch);
    let no_angle = !y.is_finite();
    let limit = x.equal(f64::INFINITY).select(x.with_imag(f64::NAN), Term::nan(z.dtype()));
    (no_angle & x.not_equal(f64::NEG_INFINITY)).select(limit, value)
}

pub(super) fn log(z: &Term) -> Term {
    let (x, y) = parts(z);
    let (major, minor) = (x.abs().maximum(y.abs()), x.abs().minimum(y.abs()));
    let near_one = ((&major - 1.0) * (&major + 1.0) + minor.square()).log1p() * 0.5;
    // Powers of two that keep the length from overflowing or being a subnormal.
    let digits = -x.dtype().epsilon().log2();
    let (is_huge, is_tiny) = (major.greater(x.dtype().huge() / 2.0), major.less(x.dtype().tiny()));
    let choose = |huge: f64, tiny: f64, plain: f64| is_huge.select(x.like(huge), is_tiny.select(x.like(tiny), plain));
    let scale = choose(0.5, digits.exp2(), 1.0);
    let elsewhere = z.map_parts(|part| part * &scale).abs().log() + choose(LN_2, -digits * LN_2, 0.0);
    (major.greater(0.5) & major.less(2.0)).select(near_one, elsewhere).with_imag(y.atan2(x))
}

pub(super) fn expm1(z: &Term) -> Term {
    let ((x, y), (real, imag)) = (parts(z), parts(&exp(z)));
    let near_zero = x.expm1() * y.cos() - (y * 0.5).sin().square() * 2.0;
    x.abs().less(1.0).select(near_zero, real - 1.0).with_imag(imag)
}

pub(super) fn log1p(z: &Term) -> Term {
    let (x, y) = parts(z);
    let (real, imag) = parts(&log(&(&x + 1.0).with_imag(&y)));
    let near_zero = (&x * (&x + 2.0) + y.square()).log1p() * 0.5;
    x.abs().maximum(y.abs()).less(0.5).select(near_zero, real).with_imag(imag)
}

pub(super) fn log2(z: &Term) -> Term {
    log(z).map_parts(|part| part * LOG2_E)
}

pub(super) fn log10(z: &Term) -> Term {
    log(z).map_parts(|part| part * LOG10_E)
}

pub(super) fn pow(z: &Term, w: &Term) -> Term {
    let of_zero = w.real().greater(0.0).select(z.like(0.0), Term::nan(z.dtype()));
    let general = z.equal(0.0).select(of_zero, exp(&(w * log(z))));
    w.equal(0.0).select(z.like(1.0), w.equal(1.0).select(z, general))
}

/// `[sinh(x) * a, cosh(x) * b]`
fn hyperbolic_products(x: &Term, a: &Term, b: &Term) -> [Term; 2] {
    let large = overflows_exp(&x.abs());
    let far = |factor: Term| times_large_exp(&factor, 0.5, &x.abs());
    [
        large.select(far(a * x.sign()), absorbing_product(&x.sinh(), a)),
        large.select(far(b.clone()), absorbing_product(&x.cosh(), b)),
    ]
}

/// The `real` part of `sinh(z)` or `cosh(z)`. As in C, a result that is infinite at every angle says so.
fn infinite_without_angle(z: &Term, real: Term) -> Term {
    (z.real().is_inf() & !z.imag().is_finite()).select(real.like(f64::INFINITY), real)
}

pub(super) fn sinh(z: &Term) -> Term {
    let [real, imag] = hyperbolic_products(&z.real(), &z.imag().cos(), &z.imag().sin());
    infinite_without_angle(z, real).with_imag(imag)
}

pub(super) fn cosh(z: &Term) -> Term {
    let [imag, real] = hyperbolic_products(&z.real(), &z.imag().sin(), &z.imag().cos());
    infinite_without_angle(z, real).with_imag(imag)
}

/// Kahan's formula.
pub(super) fn tanh(z: &Term) -> Term {
    let (x, y) = parts(z);
    let (t, s) = (y.tan(), x.sinh());
    let secant_squared = t.square() + 1.0;
    let divisor = &secant_squared * s.square() + 1.0;
    let real = secant_squared * (s.square() + 1.0).sqrt() * s / &divisor;
    let near = x.equal(0.0).select(&x, real).with_imag(y.equal(0.0).select(&y, t / divisor));
    // Far out, the real part has rounded to ±1 and the squares above would overflow.
    let tail = absorbing_product(&(y.sin() * y.cos() * 4.0), &(x.abs() * -2.0).exp());
    let is_far = x.abs().greater(2.0 - x.dtype().epsilon().ln() / 2.0) & (y.is_finite() | x.is_inf());
    is_far.select(x.sign().with_imag(tail), near)
}

pub(super) fn sin(z: &Term) -> Term {
    let (real, imag) = parts(&over_i(&sinh(&times_i(z))));
    // C leaves the sign open where there is no angle. NumPy's is positive.
    real.with_imag(z.real().is_finite().select(&imag, imag.abs()))
}

pub(super) fn cos(z: &Term) -> Term {
    cosh(&times_i(z))
}

pub(super) fn tan(z: &Term) -> Term {
    over_i(&tanh(&times_i(z)))
}
