//! The inverse trigonometric and hyperbolic functions of complex numbers.
//!
//! Each is computed in the first quadrant and reflected, so the sign of a zero picks the side of a branch cut.
//! Infinities and NaNs give what C's functions give.

use std::f64::consts::{FRAC_PI_2, LN_2};

use super::complex::{signed_like, sqrt};
use super::term::Term;

/// Mirrors in the diagonal, which turns each odd function here into its hyperbolic or circular counterpart.
fn swapped(z: &Term) -> Term {
    z.imag().with_imag(z.real())
}

/// The magnitudes of the parts; whether 1 is negligible beside them; and half their length, which cannot overflow.
fn first_quadrant(z: &Term) -> [Term; 4] {
    let (x, y, far) = (z.real().abs(), z.imag().abs(), 1.0 / z.dtype().limits().epsilon);
    let (is_far, half_length) = (x.greater(far) | y.greater(far), (&x * 0.5).hypot(&y * 0.5));
    [x, y, is_far, half_length]
}

/// Kahan's formulas. For `asin(z) = u + iv`: `cos(u) cosh(v)`, to go with `z`'s real part `sin(u) cosh(v)`; and `|v|`.
fn cosine_and_height(z: &Term) -> (Term, Term) {
    let [x, y, is_far, half_length] = first_quadrant(z);
    let (p, q) = (sqrt(&(&x + 1.0).with_imag(&y)), sqrt(&(x.like(1.0) - &x).with_imag(&y)));
    let cosine = is_far.select(y, p.real() * q.real() + p.imag() * q.imag());
    let height = (p.real() * q.imag() + p.imag() * q.real()).asinh();
    // On the imaginary axis `u` is 0, even beside NaN.
    (x.equal(0.0).select(x.like(1.0), cosine), is_far.select(half_length.log() + 2.0 * LN_2, height))
}

pub(super) fn asin(z: &Term) -> Term {
    let (cosine, height) = cosine_and_height(z);
    z.real().atan2(cosine).with_imag(signed_like(&height, &z.imag()))
}

pub(super) fn acos(z: &Term) -> Term {
    let (cosine, height) = cosine_and_height(z);
    cosine.atan2(z.real()).with_imag(-signed_like(&height, &z.imag()))
}

pub(super) fn asinh(z: &Term) -> Term {
    swapped(&asin(&swapped(z)))
}

pub(super) fn acosh(z: &Term) -> Term {
    let (cosine, height) = cosine_and_height(z);
    height.with_imag(signed_like(&cosine.atan2(z.real()), &z.imag()))
}

pub(super) fn atanh(z: &Term) -> Term {
    let [x, y, is_far, half_length] = first_quadrant(z);
    let gap = x.like(1.0) - &x;
    let real = (&x * 4.0 / (gap.square() + y.square())).log1p() * 0.25;
    // Beside the pole, the square of `y` may underflow.
    let real = (gap.equal(0.0) & y.less(z.dtype().limits().epsilon)).select((y.log() - LN_2) * -0.5, real);
    let real = is_far.select(&x * 0.25 / &half_length / &half_length, real);
    let real = (x.equal(0.0) | z.is_inf()).select(x.like(0.0), real);
    let imag = (&y * 2.0).atan2(gap * (&x + 1.0) - y.square()) * 0.5;
    let imag = (y.is_inf() | (is_far & !z.is_nan())).select(y.like(FRAC_PI_2), imag);
    signed_like(&real, &z.real()).with_imag(signed_like(&imag, &z.imag()))
}

pub(super) fn atan(z: &Term) -> Term {
    swapped(&atanh(&swapped(z)))
}
