//! Complex arithmetic in terms of real arithmetic, so that it is written once for all backends.
//!
//! The formulas avoid overflow and cancellation that the result does not have, and keep the sign of zero on branch
//! cuts. No result depends on the sign of a NaN, which devices set as they like. Where C leaves a sign open, they give
//! the one that NumPy gives for a positive NaN.

use std::f64::consts::{LN_2, LOG2_E, LOG10_E};

use super::term::Term;
use crate::base::DType;
use crate::ir::UnaryOp;

fn parts(z: &Term) -> (Term, Term) {
    (z.real(), z.imag())
}

fn times_i(z: &Term) -> Term {
    (-z.imag()).with_imag(z.real())
}

fn over_i(z: &Term) -> Term {
    z.imag().with_imag(-z.real())
}

/// `size` with the sign of `x`, which is positive for NaN.
pub(super) fn signed_like(size: &Term, x: &Term) -> Term {
    size.copysign(x.is_nan().select(x.like(0.0), x))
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
    let by_zero = w.equal(0.0);
    let ratio = &d / &c;
    let scale = by_zero.select(c.abs(), &c + d * &ratio);
    let real = by_zero.select(&a, &a + &b * &ratio);
    let imag = by_zero.select(&b, &b - a * ratio);
    (real / &scale).with_imag(imag / scale)
}

/// Unlike `1 / z`, this always turns the sign of an imaginary zero.
pub(super) fn reciprocal(z: &Term) -> Term {
    let (x, y) = parts(z);
    let flat = x.abs().greater_equal(y.abs());
    let (major, minor) = (flat.select(&x, &y), flat.select(y, x));
    let ratio = &minor / &major;
    let scale = major + minor * &ratio;
    (flat.select(ratio.like(1.0), &ratio) / &scale).with_imag(-flat.select(ratio, 1.0) / scale)
}

pub(super) fn sign(z: &Term) -> Term {
    let (x, y) = parts(z);
    // Brings the larger part to 1 first: the length may overflow, or be a subnormal with few digits.
    let larger = x.abs().maximum(y.abs());
    let direction = z.map_parts(|part| part / &larger);
    let length = direction.abs();
    // Zero has the sign 0, one infinite part decides alone, and two have no direction.
    let is_plain = larger.equal(0.0) | (x.is_inf() ^ y.is_inf());
    is_plain.select(unit_of_infinite(z), direction.map_parts(|part| part / &length))
}

/// ±1 for each infinite part, and 0 for any other.
fn unit_of_infinite(z: &Term) -> Term {
    z.map_parts(|part| part.is_inf().select(part.sign(), 0.0))
}

pub(super) fn sqrt(z: &Term) -> Term {
    let (x, y) = parts(z);
    let (dtype, larger) = (x.dtype(), x.abs().maximum(y.abs()));
    // Powers of two that keep the sum below from overflowing or losing digits as a subnormal.
    let is_tiny = larger.less(dtype.limits().min_positive * 4.0);
    let root_scale = is_tiny.select(x.like(1.0 / dtype.limits().epsilon), larger.greater(1.0).select(x.like(0.5), 1.0));
    let scaled = z.map_parts(|part| part * root_scale.square());
    let major = ((scaled.real().abs() + scaled.abs()) * 0.5).sqrt() / root_scale;
    let minor = y.abs() / (&major * 2.0);
    let root = x.less(0.0).select(minor.with_imag(signed_like(&major, &y)), major.with_imag(signed_like(&minor, &y)));
    (larger.equal(0.0) | y.is_inf()).select(y.abs().with_imag(&y), root)
}

/// `exp(x)` as `exp(rest)` times two factors, since its product with a sine may be finite although it is not. Beside a
/// subnormal sine, even `exp(x / 2)` may overflow.
struct SplitExp {
    rest: Term,
    /// Whether the first factor is not 1.
    is_large: Term,
    factors: [Term; 2],
}

impl SplitExp {
    fn of(x: &Term) -> Self {
        // Subtracting a smaller whole number is exact.
        let step = x.dtype().limits().max.ln().floor() - 1.0;
        let passes = [step, 2.0 * step].map(|bound| x.greater(bound));
        let rest = passes[1].select(x - 2.0 * step, passes[0].select(x - step, x));
        Self {
            rest,
            factors: passes.each_ref().map(|it| it.select(x.like(step.exp()), 1.0)),
            is_large: passes[0].clone(),
        }
    }

    /// `part * size` and both factors, in an order in which nothing overflows or underflows before the result does.
    fn product(&self, part: &Term, size: &Term) -> Term {
        part * &self.factors[0] * size * &self.factors[1]
    }
}

pub(super) fn exp(z: &Term) -> Term {
    let (x, y) = parts(z);
    let split = SplitExp::of(&x);
    let length = split.rest.exp();
    let value = split.product(&y.cos(), &length).with_imag(y.equal(0.0).select(&y, split.product(&y.sin(), &length)));
    let (infinite, zero) = (x.with_imag(f64::NAN), x.like(0.0).with_imag(signed_like(&y.like(0.0), &y)));
    let without_angle = x.is_inf().select(x.less(0.0).select(zero, infinite), Term::nan(z.dtype()));
    y.is_finite().select(value, without_angle)
}

pub(super) fn log(z: &Term) -> Term {
    let (x, y) = parts(z);
    let (major, minor) = (x.abs().maximum(y.abs()), x.abs().minimum(y.abs()));
    let near_one = ((&major - 1.0) * (&major + 1.0) + minor.square()).log1p() * 0.5;
    // Powers of two that keep the length from overflowing or being a subnormal.
    let digits = -x.dtype().limits().epsilon.log2();
    let (is_huge, is_tiny) = (major.greater(x.dtype().limits().max / 2.0), major.less(x.dtype().limits().min_positive));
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

/// As in NumPy, whole powers smaller than this are products, which are exact wherever each of them is.
const PRODUCTS_BELOW: u32 = 100;

pub(super) fn pow(z: &Term, w: &Term) -> Term {
    let (n, general) = (w.real(), || exp(&unbounded_product(w, &log(z))));
    // A scalar needs only one of the methods, and only as many squares as it has binary digits.
    let power = match w.known_parts() {
        Some([2.0, 0.0]) => z.square(),
        Some([real, imag]) => match (0..PRODUCTS_BELOW).find(|&size| f64::from(size) == real.abs() && imag == 0.0) {
            Some(size) => whole_power(z, &n, size),
            None => general(),
        },
        None => {
            let is_whole = w.imag().equal(0.0) & n.rounded(UnaryOp::Trunc).equal(&n);
            let is_product = is_whole & n.abs().less(f64::from(PRODUCTS_BELOW));
            is_product.select(whole_power(z, &n, PRODUCTS_BELOW - 1), general())
        }
    };
    let of_zero = n.greater(0.0).select(z.like(0.0), Term::nan(z.dtype()));
    w.equal(0.0).select(z.like(1.0), z.equal(0.0).select(of_zero, power))
}

/// C's product, in which an infinite factor stays infinite beside NaN.
fn unbounded_product(z: &Term, w: &Term) -> Term {
    let without_nan = |z: &Term| z.map_parts(|part| part.is_nan().select(part.like(0.0), part));
    let direction = |z: &Term| z.is_inf().select(unit_of_infinite(z), without_nan(z));
    let product = z * w;
    let is_lost = product.real().is_nan() & product.imag().is_nan() & (z.is_inf() | w.is_inf());
    is_lost.select((direction(z) * direction(w)).map_parts(|part| part * f64::INFINITY), product)
}

/// Repeated squaring, for a whole `n` whose size is at most `largest`.
fn whole_power(z: &Term, n: &Term, largest: u32) -> Term {
    let (size, one) = (n.abs().cast(DType::U32), z.like(1.0));
    let squares = std::iter::successors(Some(z.clone()), |square| Some(square.square()));
    let digits = (0..u32::BITS - largest.leading_zeros()).map(|digit| (&size & f64::from(1 << digit)).is_nonzero());
    let product =
        digits.zip(squares).fold(one.clone(), |product, (digit, square)| digit.select(&product * square, product));
    // Beside an infinity even the factor 1 makes NaN, and NumPy spares the first three powers that.
    let first_three = n.equal(1.0).select(z, n.equal(2.0).select(z.square(), z * z.square()));
    n.less(0.0).select(one / &product, n.less(4.0).select(first_three, product))
}

/// `[sinh(x) * a, cosh(x) * b]`
fn hyperbolic_products(x: &Term, a: &Term, b: &Term) -> [Term; 2] {
    let split = SplitExp::of(&x.abs());
    let less_one = split.rest.expm1();
    let (rising, falling) = (&less_one + 1.0, (&less_one + 1.0).reciprocal());
    let sinh = split.is_large.select(&rising, &less_one + &less_one * &falling) * 0.5;
    let cosh = split.is_large.select(&rising, &rising + falling) * 0.5;
    [(a, signed_like(&sinh, x)), (b, cosh)].map(|(part, size)| {
        // A factor of zero gives zero even beside infinity or NaN.
        let sign = |x: &Term| signed_like(&x.like(1.0), x);
        (part.equal(0.0) | size.equal(0.0)).select(sign(part) * sign(&size) * 0.0, split.product(part, &size))
    })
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
    let is_open = z.real().equal(0.0) & !z.imag().is_finite();
    infinite_without_angle(z, real).with_imag(is_open.select(imag.abs(), imag))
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
    let tail = y.is_finite().select(y.sin() * y.cos() * 4.0 * (x.abs() * -2.0).exp(), signed_like(&y.like(0.0), &y));
    let is_far = x.abs().greater(2.0 - x.dtype().limits().epsilon.ln() / 2.0) & (y.is_finite() | x.is_inf());
    is_far.select(x.sign().with_imag(tail), near)
}

pub(super) fn sin(z: &Term) -> Term {
    let (real, imag) = parts(&over_i(&sinh(&times_i(z))));
    let is_open = z.imag().is_inf() & !z.real().is_finite();
    real.with_imag(is_open.select(imag.abs(), imag))
}

pub(super) fn cos(z: &Term) -> Term {
    cosh(&times_i(z))
}

pub(super) fn tan(z: &Term) -> Term {
    over_i(&tanh(&times_i(z)))
}
