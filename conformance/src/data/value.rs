//! One element of any type, widened without loss.

use std::fmt;

use ndkeel::{Complex64, DType};

/// An element on the host. `bool` is the integer 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    Int(i128),
    Real(f64),
    Complex(Complex64),
}

/// Chooses by the precision in which a float dtype is computed. Models hold `bool` and integers exactly, so those count
/// as double.
///
/// The suite keeps its own constants, so that a wrong row in ndkeel's table of dtypes cannot widen a tolerance.
pub fn by_precision<T>(dtype: DType, single: T, double: T) -> T {
    use DType::*;
    match dtype {
        F16 | BF16 | F32 | Complex32 => single,
        F64 | Complex64 | Bool | I8 | U8 | I16 | U16 | I32 | U32 | I64 | U64 => double,
    }
}

/// The bits of a float's fraction, and its greatest exponent.
fn format_of(dtype: DType) -> (u64, u64) {
    match dtype {
        DType::F16 => (10, 15),
        DType::BF16 => (7, 127),
        other => by_precision(other, (23, 127), (52, 1023)),
    }
}

/// The gap between 1 and the next float.
pub fn epsilon(dtype: DType) -> f64 {
    f64::from_bits((1023 - format_of(dtype).0) << 52)
}

pub fn smallest_normal(dtype: DType) -> f64 {
    f64::from_bits((1024 - format_of(dtype).1) << 52)
}

pub fn largest(dtype: DType) -> f64 {
    f64::from_bits((1023 + format_of(dtype).1) << 52) * (2.0 - epsilon(dtype))
}

/// The half nearest to `x`, with ties to even. A NaN keeps what fits of its payload.
fn nearest_half(x: f64, dtype: DType) -> f64 {
    if !x.is_finite() {
        return f64::from_bits(x.to_bits() & (u64::MAX << (52 - format_of(dtype).0)));
    }
    let step = f64::from_bits(x.to_bits() & f64::INFINITY.to_bits()).max(smallest_normal(dtype)) * epsilon(dtype);
    let rounded = (x / step).round_ties_even() * step;
    if rounded.abs() > largest(dtype) { f64::INFINITY.copysign(x) } else { rounded }
}

#[expect(clippy::cast_possible_truncation, reason = "these are the conversions that `cast` promises")]
impl Value {
    pub fn int(self) -> i128 {
        match self {
            Self::Int(n) => n,
            _ => self.real() as i128,
        }
    }

    /// A value that is known to be a position or a count.
    pub fn position(self) -> usize {
        usize::try_from(self.int()).expect("a position")
    }

    pub fn real(self) -> f64 {
        self.complex().re
    }

    pub fn complex(self) -> Complex64 {
        match self {
            Self::Int(n) => (n as f64).into(),
            Self::Real(x) => x.into(),
            Self::Complex(z) => z,
        }
    }

    /// Converts as ndkeel's `cast` does: integers wrap; floats round, and saturate on their way to integers.
    pub fn cast(self, dtype: DType) -> Self {
        macro_rules! convert {
            ($target:ty) => {
                match self {
                    Self::Int(n) => n as $target,
                    _ => self.real() as $target,
                }
            };
        }
        match dtype {
            DType::Bool => (!self.is_zero()).into(),
            DType::I8 => Self::Int(convert!(i8).into()),
            DType::U8 => Self::Int(convert!(u8).into()),
            DType::I16 => Self::Int(convert!(i16).into()),
            DType::U16 => Self::Int(convert!(u16).into()),
            DType::I32 => Self::Int(convert!(i32).into()),
            DType::U32 => Self::Int(convert!(u32).into()),
            DType::I64 => Self::Int(convert!(i64).into()),
            DType::U64 => Self::Int(convert!(u64).into()),
            DType::F16 | DType::BF16 => Self::Real(nearest_half(self.real(), dtype)),
            DType::F32 => Self::Real(convert!(f32).into()),
            DType::F64 => Self::Real(convert!(f64)),
            DType::Complex32 => Self::Complex(Complex64::new(convert!(f32).into(), (self.complex().im as f32).into())),
            DType::Complex64 => Self::Complex(self.complex()),
        }
    }

    pub fn is_zero(self) -> bool {
        self.complex() == Complex64::ZERO
    }

    pub fn is_nan(self) -> bool {
        self.complex().is_nan()
    }

    pub fn is_finite(self) -> bool {
        self.complex().is_finite()
    }

    /// Equality that tells zeros, and NaNs, apart.
    pub fn has_bits_of(self, other: Self) -> bool {
        let bits = |z: Complex64| [z.re.to_bits(), z.im.to_bits()];
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => a == b,
            _ => bits(self.complex()) == bits(other.complex()),
        }
    }

    /// The order of two real values of one type; `None` if either is NaN.
    pub fn compare(self, other: Self) -> Option<std::cmp::Ordering> {
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => Some(a.cmp(&b)),
            _ => self.real().partial_cmp(&other.real()),
        }
    }
}

impl From<bool> for Value {
    fn from(truth: bool) -> Self {
        Self::Int(truth.into())
    }
}

impl From<usize> for Value {
    fn from(position: usize) -> Self {
        Self::Int(position as i128)
    }
}

impl From<f64> for Value {
    fn from(x: f64) -> Self {
        Self::Real(x)
    }
}

impl From<Complex64> for Value {
    fn from(z: Complex64) -> Self {
        Self::Complex(z)
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Int(n) => write!(f, "{n}"),
            Self::Real(x) if x.is_nan() => write!(f, "NaN({:#x})", x.to_bits()),
            Self::Real(x) => write!(f, "{x:?}"),
            Self::Complex(z) => write!(f, "({:?}, {:?})", z.re, z.im),
        }
    }
}
