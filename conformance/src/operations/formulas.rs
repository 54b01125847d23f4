//! The model of each elementwise function on one element, as NumPy defines it.

use std::cmp::Ordering;
use std::f64::consts::LN_2;

use ndkeel::{Complex64, DType};

use crate::data::Value::{self, Complex, Int, Real};
use crate::data::{TestElement, by_precision, epsilon, smallest_normal};
use crate::model::Wanted::{self, Bits, Exactly, Near};

/// GPU math libraries are within 4 ULP, and the model's own within 1.
const LIBRARY_EPSILONS: f64 = 5.0;
/// A complex function combines a few real ones.
const COMPLEX_EPSILONS: f64 = 16.0;
/// The share of [`COMPLEX_EPSILONS`] that a complex product or quotient gets.
pub const ARITHMETIC: f64 = 0.25;

/// Whether the textbook's product and quotient neither overflow nor underflow, even in single precision.
fn are_moderate(operands: &[Value]) -> bool {
    let mut parts = operands.iter().flat_map(|z| [z.real(), z.complex().im]);
    parts.all(|part| part == 0.0 || (1e-12..1e5).contains(&part.abs()))
}

/// `amplification` is by how much the formula or the problem magnifies rounding errors.
pub fn complex_result(dtype: DType, value: Complex64, amplification: f64) -> Wanted {
    let rounded = Value::from(value).cast(dtype);
    // A part that overflows must not widen the tolerance of the other.
    let value = if rounded.is_finite() { value.into() } else { rounded };
    Wanted::within_epsilons(value, COMPLEX_EPSILONS * amplification, dtype)
}

/// Rounds a step of a formula to the precision in which `dtype` is computed.
fn rounding_to(dtype: DType) -> impl Fn(f64) -> f64 {
    move |x| Real(x).cast(by_precision(dtype, DType::F32, DType::F64)).real()
}

pub fn add(dtype: DType, x: &[Value]) -> Wanted {
    if dtype.is_float() { Exactly((x[0].complex() + x[1].complex()).into()) } else { bitwise(x, |a, b| a + b) }
}

pub fn subtract(dtype: DType, x: &[Value]) -> Wanted {
    if dtype.is_float() { Exactly((x[0].complex() - x[1].complex()).into()) } else { bitwise(x, |a, b| a - b) }
}

pub fn multiply(dtype: DType, x: &[Value]) -> Wanted {
    match (x[0], x[1]) {
        (Int(a), Int(b)) => Exactly(Int(a.wrapping_mul(b))),
        (Complex(z), Complex(w)) if are_moderate(x) => complex_result(dtype, z * w, ARITHMETIC),
        // As in NumPy, each of the four products overflows or underflows on its own.
        (Complex(z), Complex(w)) => {
            let [ac, bd, ad, bc] = [z.re * w.re, z.im * w.im, z.re * w.im, z.im * w.re].map(rounding_to(dtype));
            Exactly(Complex64::new(ac - bd, ad + bc).into())
        }
        (a, b) => Exactly(Real(a.real() * b.real())),
    }
}

pub fn divide(dtype: DType, x: &[Value]) -> Wanted {
    let (z, w) = (x[0].complex(), x[1].complex());
    match (x[0], x[1]) {
        (Int(a), Int(b)) => Exactly(Int(floor_quotient(a, b))),
        (Real(a), Real(b)) => Exactly(Real(a / b)),
        (_, divisor) if divisor.is_zero() => Exactly(z.unscale(0.0).into()),
        _ if are_moderate(x) => complex_result(dtype, z / w, ARITHMETIC),
        _ => complex_result(dtype, smith_quotient(dtype, z, w), ARITHMETIC),
    }
}

/// Smith's method, which defines NumPy's quotient where a step overflows or underflows, or a part is not finite.
fn smith_quotient(dtype: DType, z: Complex64, w: Complex64) -> Complex64 {
    let round = rounding_to(dtype);
    let add_product = |sum: f64, x: f64, ratio: f64| round(sum + round(x * ratio));
    if w.re.abs() >= w.im.abs() {
        let ratio = round(w.im / w.re);
        Complex64::new(add_product(z.re, z.im, ratio), add_product(z.im, -z.re, ratio)) / add_product(w.re, w.im, ratio)
    } else {
        let ratio = round(w.re / w.im);
        Complex64::new(add_product(z.im, z.re, ratio), add_product(-z.re, z.im, ratio)) / add_product(w.im, w.re, ratio)
    }
}

fn floor_quotient(a: i128, b: i128) -> i128 {
    if b == 0 { 0 } else { (a * b.signum()).div_euclid(b.abs()) }
}

/// NumPy's `divmod`, with each step rounded to the dtype.
pub fn divmod(dtype: DType, x: &[Value]) -> [Wanted; 2] {
    if let [Int(a), Int(b)] = *x {
        let quotient = floor_quotient(a, b);
        return [quotient, if b == 0 { 0 } else { a - quotient * b }].map(|n| Exactly(Int(n)));
    }
    let (a, b, round) = (x[0].real(), x[1].real(), rounding_to(dtype));
    let mut remainder = a % b;
    let mut quotient = round(round(a - remainder) / b);
    if remainder == 0.0 {
        remainder = remainder.copysign(b);
    } else if (b < 0.0) != (remainder < 0.0) {
        (remainder, quotient) = (remainder + b, round(quotient - 1.0));
    }
    let floor = quotient.floor() + f64::from(quotient - quotient.floor() > 0.5);
    let quotient = if b == 0.0 { a / b } else { floor.copysign(a / b) };
    [quotient, remainder].map(|x| Exactly(Real(x)))
}

pub fn power(dtype: DType, x: &[Value]) -> Wanted {
    match (x[0], x[1]) {
        (Int(base), Int(exponent)) if exponent < 0 && base.abs() != 1 => Exactly(Int(0)),
        (Int(base), Int(exponent)) => {
            let step = |power: i128, bit: u32| {
                power.wrapping_mul(power).wrapping_mul(base.pow((exponent >> bit & 1 == 1).into()))
            };
            Exactly(Int((0..64).rev().fold(1, step)))
        }
        (Real(_), Real(_)) => library(dtype, x, libm::pow(x[0].real(), x[1].real())),
        (_, w) if w.is_zero() => Near(Complex64::ONE.into(), 0.0),
        (z, w) if z.is_zero() && w.real() > 0.0 => Near(z, 0.0),
        (z, _) if z.is_zero() => Exactly(Complex64::new(f64::NAN, f64::NAN).into()),
        (z, w) => {
            let (log, w) = (z.complex().ln(), w.complex());
            complex_result(dtype, (w * log).exp(), 1.0 + w.norm() * (1.0 + log.norm()))
        }
    }
}

/// A value from the math library. A zero that comes from a zero has a sign that is defined.
pub fn library(dtype: DType, x: &[Value], value: f64) -> Wanted {
    if value == 0.0 && x[0].is_zero() {
        Exactly(Real(value))
    } else {
        Wanted::within_epsilons(Real(value), LIBRARY_EPSILONS, dtype)
    }
}

pub fn function(dtype: DType, x: &[Value], real: fn(f64) -> f64, complex: fn(Complex64) -> Complex64) -> Wanted {
    match x[0] {
        Complex(z) => complex_result(dtype, complex(z), 1.0),
        value => library(dtype, x, real(value.real())),
    }
}

/// `factor eˣ`, which may be finite although `eˣ` is not.
fn times_exp(factor: f64, x: f64) -> f64 {
    let root = libm::exp(x / 2.0);
    factor * root * root
}

/// Past this real part, `e⁻ˣ` is negligible beside `eˣ`.
const FAR: f64 = 40.0;

pub fn complex_exp(z: Complex64) -> Complex64 {
    Complex64::new(times_exp(z.im.cos(), z.re), times_exp(z.im.sin(), z.re))
}

pub fn complex_cosh(z: Complex64) -> Complex64 {
    let Complex64 { re: x, im: y } = z * z.re.signum();
    if x < FAR { z.cosh() } else { Complex64::new(times_exp(y.cos() / 2.0, x), times_exp(y.sin() / 2.0, x)) }
}

pub fn complex_sinh(z: Complex64) -> Complex64 {
    if z.re.abs() < FAR { z.sinh() } else { complex_cosh(z) * z.re.signum() }
}

pub fn complex_tanh(z: Complex64) -> Complex64 {
    if z.re.abs() < FAR { z.sinh() / z.cosh() } else { z.re.signum().into() }
}

/// Exchanges the parts, which turns `sinh` into `sin` and `tanh` into `tan`.
pub fn swap_parts(z: Complex64) -> Complex64 {
    Complex64::new(z.im, z.re)
}

pub fn sqrt(dtype: DType, x: &[Value]) -> Wanted {
    match x[0] {
        Complex(z) => complex_result(dtype, z.sqrt(), 1.0),
        value => Exactly(Real(value.real().sqrt())),
    }
}

pub fn log(dtype: DType, x: &[Value]) -> Wanted {
    match x[0] {
        // The textbook's own error near 1 is absolute.
        Complex(z) => complex_result(dtype, z.ln(), 1.0 + f64::EPSILON / epsilon(dtype) / z.ln().norm().max(1e-9)),
        value => library(dtype, x, libm::log(value.real())),
    }
}

/// A function whose textbook complex formula loses digits where its value is near 0.
pub fn cancelling(dtype: DType, x: &[Value], real: fn(f64) -> f64, complex: fn(Complex64) -> Complex64) -> Wanted {
    lossy(dtype, x, real, complex, |_| 0.0)
}

/// An inverse circular or hyperbolic function. Its textbook formula also loses digits near `z⁴ = 1`, and far out.
pub fn inverse(dtype: DType, x: &[Value], real: fn(f64) -> f64, complex: fn(Complex64) -> Complex64) -> Wanted {
    lossy(dtype, x, real, complex, |z| 1.0 / (z.powi(4) - 1.0).norm() + z.norm_sqr())
}

/// Allows for the model's own error. NumPy's recorded values judge the places where that is large.
fn lossy(
    dtype: DType,
    x: &[Value],
    real: fn(f64) -> f64,
    complex: fn(Complex64) -> Complex64,
    more_loss: fn(Complex64) -> f64,
) -> Wanted {
    let Complex(z) = x[0] else { return library(dtype, x, real(x[0].real())) };
    let loss = 1.0 / complex(z).norm() + more_loss(z);
    complex_result(dtype, complex(z), 1.0 + loss * f64::EPSILON / epsilon(dtype))
}

pub fn next_after(dtype: DType, x: &[Value]) -> Wanted {
    let single = libm::nextafterf(f32::from_value(x[0]), f32::from_value(x[1]));
    Exactly(Real(by_precision(dtype, single.into(), libm::nextafter(x[0].real(), x[1].real()))))
}

pub fn log_add_exp(dtype: DType, x: &[Value]) -> Wanted {
    let (a, b) = (x[0].real(), x[1].real());
    let (larger, excess) = (a.max(b), if a == b { LN_2 } else { libm::log1p(libm::exp(-(a - b).abs())) });
    // The two may cancel, and the rounding of the difference is an error in the exponent.
    let size = larger.abs() + 2.0 * excess + if excess > 0.0 { excess * (a - b).abs() } else { 0.0 };
    Near(Real(larger + excess), LIBRARY_EPSILONS * epsilon(dtype) * size.max(smallest_normal(dtype)))
}

pub fn abs(dtype: DType, x: &[Value]) -> Wanted {
    match x[0] {
        Int(n) => Exactly(Int(n.abs())),
        Real(x) => Exactly(Real(x.abs())),
        Complex(z) => library(dtype, x, z.norm()),
    }
}

pub fn sign(dtype: DType, x: &[Value]) -> Wanted {
    match x[0] {
        zero if zero.is_zero() => Exactly(Int(0)),
        Int(n) => Exactly(Int(n.signum())),
        Real(x) => Exactly(Real(x.signum())),
        Complex(z) => complex_result(dtype, z / z.norm(), 1.0),
    }
}

/// An exact function of each part. Integers go through `integer`.
pub fn each_part(x: &[Value], integer: fn(i128) -> i128, real: fn(f64) -> f64) -> Wanted {
    Exactly(match x[0] {
        Int(n) => Int(integer(n)),
        Real(x) => Real(real(x)),
        Complex(z) => Complex(Complex64::new(real(z.re), real(z.im))),
    })
}

pub fn bitwise(x: &[Value], operator: fn(i128, i128) -> i128) -> Wanted {
    Exactly(Int(operator(x[0].int(), x[1].int())))
}

/// A count that is negative or too large shifts everything out.
pub fn shift(dtype: DType, x: &[Value], operator: fn(i128, i128) -> i128) -> Wanted {
    let (count, width) = (x[1].int(), 8 * dtype.size() as i128);
    Exactly(Int(operator(x[0].int(), if (0..width).contains(&count) { count } else { width })))
}

pub fn truth(truth: bool) -> Wanted {
    Bits(truth.into())
}

pub fn comparison(x: &[Value], holds: fn(Ordering) -> bool) -> Wanted {
    truth(x[0].compare(x[1]).is_some_and(holds))
}

/// `a` if it is NaN or lies on the `side` of `b`, or ties; otherwise `b`.
pub fn extreme(a: Value, b: Value, side: Ordering) -> Value {
    if a.is_nan() || a.compare(b).is_some_and(|order| order != side.reverse()) { a } else { b }
}

/// A step's result, as the next step sees it.
pub fn rounded(wanted: Wanted, dtype: DType) -> Value {
    let (Bits(value) | Exactly(value) | Near(value, _)) = wanted;
    value.cast(dtype)
}
