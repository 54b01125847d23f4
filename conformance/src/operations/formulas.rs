//! What each elementwise function gives for one element, as NumPy defines it.

use std::cmp::Ordering;
use std::f64::consts::LN_2;

use ndkeel::{Complex64, DType};

use crate::compare::Wanted::{self, AsOnCpu, Bits, Exactly, Near};
use crate::data::Value::{self, Complex, Int, Real};
use crate::data::{Stored, epsilon, smallest_normal};

/// GPU math libraries are within 4 ULP, and the model's own within 1.
const LIBRARY_EPSILONS: f64 = 5.0;
/// A complex function combines a few real ones.
const COMPLEX_EPSILONS: f64 = 16.0;

/// Where textbook complex formulas neither overflow nor underflow. NumPy's recorded values cover the rest.
fn is_moderate(z: Complex64) -> bool {
    [z.re, z.im].iter().all(|part| *part == 0.0 || (1e-12..1e5).contains(&part.abs()))
}

fn complex_result(dtype: DType, operands: &[Value], value: Complex64, amplification: f64) -> Wanted {
    if operands.iter().all(|z| is_moderate(z.complex())) && Value::from(value).cast(dtype).is_finite() {
        Wanted::within_epsilons(value.into(), COMPLEX_EPSILONS * amplification, dtype)
    } else {
        AsOnCpu(2.0 * COMPLEX_EPSILONS)
    }
}

/// An operation that wraps on integers and is correctly rounded on reals.
pub fn arithmetic(
    dtype: DType,
    x: &[Value],
    integer: fn(i128, i128) -> i128,
    real: fn(f64, f64) -> f64,
    complex: fn(Complex64, Complex64) -> Complex64,
) -> Wanted {
    match (x[0], x[1]) {
        (Int(a), Int(b)) => Exactly(Int(integer(a, b))),
        (Real(a), Real(b)) => Exactly(Real(real(a, b))),
        (a, b) => complex_result(dtype, x, complex(a.complex(), b.complex()), 0.25),
    }
}

pub fn add(dtype: DType, x: &[Value]) -> Wanted {
    if dtype.is_float() { Exactly((x[0].complex() + x[1].complex()).into()) } else { bitwise(x, |a, b| a + b) }
}

pub fn subtract(dtype: DType, x: &[Value]) -> Wanted {
    if dtype.is_float() { Exactly((x[0].complex() - x[1].complex()).into()) } else { bitwise(x, |a, b| a - b) }
}

pub fn multiply(dtype: DType, x: &[Value]) -> Wanted {
    arithmetic(dtype, x, i128::wrapping_mul, |a, b| a * b, |a, b| a * b)
}

pub fn divide(dtype: DType, x: &[Value]) -> Wanted {
    arithmetic(dtype, x, floor_quotient, |a, b| a / b, |a, b| a / b)
}

fn floor_quotient(a: i128, b: i128) -> i128 {
    if b == 0 { 0 } else { (a * b.signum()).div_euclid(b.abs()) }
}

/// NumPy's `divmod`, with each step rounded to the type.
pub fn divmod(dtype: DType, x: &[Value]) -> [Wanted; 2] {
    if let [Int(a), Int(b)] = *x {
        let quotient = floor_quotient(a, b);
        return [quotient, if b == 0 { 0 } else { a - quotient * b }].map(|n| Exactly(Int(n)));
    }
    let (a, b, round) = (x[0].real(), x[1].real(), |x: f64| Real(x).cast(dtype).real());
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
            complex_result(dtype, x, (w * log).exp(), 1.0 + w.norm() * (1.0 + log.norm()))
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
        // Beyond this, the textbook formulas overflow on the way.
        Complex(z) if z.l1_norm() > 80.0 => AsOnCpu(2.0 * COMPLEX_EPSILONS),
        Complex(z) => complex_result(dtype, x, complex(z), 1.0),
        other => library(dtype, x, real(other.real())),
    }
}

pub fn sqrt(dtype: DType, x: &[Value]) -> Wanted {
    match x[0] {
        Complex(z) => complex_result(dtype, x, z.sqrt(), 1.0),
        other => Exactly(Real(other.real().sqrt())),
    }
}

pub fn log(dtype: DType, x: &[Value]) -> Wanted {
    match x[0] {
        // The textbook's own error near 1 is absolute.
        Complex(z) => complex_result(dtype, x, z.ln(), 1.0 + f64::EPSILON / epsilon(dtype) / z.ln().norm().max(1e-9)),
        other => library(dtype, x, libm::log(other.real())),
    }
}

/// A function whose textbook complex formula loses digits near 0, near the roots of `z⁴ = 1` and far out, and ignores
/// the sign of zero on the axes. NumPy's recorded values cover those places.
pub fn delicate(dtype: DType, x: &[Value], real: fn(f64) -> f64, complex: fn(Complex64) -> Complex64) -> Wanted {
    match x[0] {
        Complex(z) if z.re == 0.0 || z.im == 0.0 => AsOnCpu(2.0 * COMPLEX_EPSILONS),
        Complex(z) => {
            let loss = 1.0 / complex(z).norm() + 1.0 / (z.powi(4) - 1.0).norm() + z.norm_sqr();
            complex_result(dtype, x, complex(z), 1.0 + loss * f64::EPSILON / epsilon(dtype))
        }
        other => library(dtype, x, real(other.real())),
    }
}

pub fn next_after(dtype: DType, x: &[Value]) -> Wanted {
    let [from, to] = [x[0], x[1]];
    Exactly(match dtype {
        DType::F32 => libm::nextafterf(f32::from_value(from), f32::from_value(to)).to_value(),
        _ => Real(libm::nextafter(from.real(), to.real())),
    })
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
        Complex(z) => complex_result(dtype, x, z / z.norm(), 1.0),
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
    match wanted {
        Bits(value) | Exactly(value) | Near(value, _) => value.cast(dtype),
        AsOnCpu(_) => unreachable!("chains take moderate values"),
    }
}
