//! One element, with its type as a run-time value.

use std::fmt;

use bytemuck::pod_read_unaligned;
use num_traits::AsPrimitive;

use super::dtype::{DType, DTypeKind, dtype_table, rust_type};
use super::element::Element;
use super::error::{Result, fail};

/// One element of any type. Every [`Element`] converts into it.
///
/// Two scalars are equal if their types and their bits are.
///
/// ```
/// # use ndkeel_core::Scalar;
/// assert_eq!(Scalar::from(200).to::<u8>()?, 200);
/// assert!(Scalar::from(300).to::<u8>().is_err());
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Scalar {
    dtype: DType,
    bytes: [u8; 16],
}

/// A value in the widest form of its kind.
#[derive(Clone, Copy)]
enum Wide {
    Integer(i128),
    Float([f64; 2]),
}

impl<T: Element> From<T> for Scalar {
    fn from(value: T) -> Self {
        Self::from_bytes(T::DTYPE, T::as_bytes(&[value]))
    }
}

impl Scalar {
    pub(crate) fn from_bytes(dtype: DType, value: &[u8]) -> Self {
        let mut bytes = [0; 16];
        bytes[..value.len()].copy_from_slice(value);
        Self { dtype, bytes }
    }

    /// `value` converted to `dtype`: rounded for floats, truncated and saturated for integers.
    pub(crate) fn from_f64(dtype: DType, value: f64) -> Self {
        Self::narrowed(dtype, Wide::Float([value, 0.0]))
    }

    /// `value` converted to `dtype`: rounded for floats, and wrapped for integers.
    pub(crate) fn from_integer(dtype: DType, value: i128) -> Self {
        Self::narrowed(dtype, Wide::Integer(value))
    }

    /// Converts as Rust's `as` does.
    fn narrowed(dtype: DType, value: Wide) -> Self {
        macro_rules! narrow {
            (Bool $element:ty, $part:ty) => {
                value.parts() != [0.0; 2]
            };
            (Half $element:ty, $part:ty) => {
                <$element>::from_f32(value.rounded_to_odd())
            };
            (Complex $element:ty, $part:ty) => {
                <$element>::new(narrow!(Real $part, $part), value.parts()[1].as_())
            };
            ($kind:ident $element:ty, $part:ty) => {
                match value {
                    Wide::Integer(value) => AsPrimitive::<$element>::as_(value),
                    Wide::Float([real, _]) => AsPrimitive::<$element>::as_(real),
                }
            };
            ($($variant:ident [$element:ty] $kind:ident $sum:ident $part:ident $npy:tt $dlpack:tt;)*) => {
                match dtype {
                    $(DType::$variant => Self::from(narrow!($kind $element, rust_type::$part)),)*
                }
            };
        }
        dtype_table!(narrow)
    }

    fn widened(&self) -> Wide {
        macro_rules! widen {
            (Bool $element:ty, $part:ty) => {
                Wide::Integer(self.bytes[0].into())
            };
            (Half $element:ty, $part:ty) => {
                Wide::Float([<$element>::from_bits(pod_read_unaligned(self.bytes())).to_f64(), 0.0])
            };
            (Real $element:ty, $part:ty) => {
                Wide::Float([pod_read_unaligned::<$element>(self.bytes()).as_(), 0.0])
            };
            (Complex $element:ty, $part:ty) => {
                Wide::Float(pod_read_unaligned::<[$part; 2]>(self.bytes()).map(AsPrimitive::as_))
            };
            ($integer:ident $element:ty, $part:ty) => {
                Wide::Integer(pod_read_unaligned::<$element>(self.bytes()).into())
            };
            ($($variant:ident [$element:ty] $kind:ident $sum:ident $part:ident $npy:tt $dlpack:tt;)*) => {
                match self.dtype {
                    $(DType::$variant => widen!($kind $element, rust_type::$part),)*
                }
            };
        }
        dtype_table!(widen)
    }

    /// The element type.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The value's [`DType::size`] bytes, little-endian.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.dtype.size()]
    }

    /// The exact value of an integer or a `bool`.
    pub(crate) fn as_integer(&self) -> Option<i128> {
        match self.widened() {
            Wide::Integer(value) => Some(value),
            Wide::Float(_) => None,
        }
    }

    /// The real and the imaginary part. They are exact, except for 64-bit integers.
    pub(crate) fn parts(&self) -> [f64; 2] {
        self.widened().parts()
    }

    /// The same value as `dtype`. A float is rounded, and may overflow to infinity.
    ///
    /// # Errors
    ///
    /// `DType` if `dtype` cannot hold the value: for integers and `bool`, one that is not whole or not in range, and
    /// for any real type, one with an imaginary part.
    pub fn convert(self, dtype: DType) -> Result<Self> {
        if dtype == self.dtype {
            return Ok(self);
        }
        let (value, converted) = (self.widened(), Self::narrowed(dtype, self.widened()));
        let is_kept = match dtype.kind() {
            DTypeKind::Bool | DTypeKind::Unsigned | DTypeKind::Signed => converted.as_integer() == value.whole(),
            DTypeKind::Real => value.parts()[1] == 0.0,
            DTypeKind::Complex => true,
        };
        if !is_kept {
            fail!(DType, "{dtype} cannot hold {self}");
        }
        Ok(converted)
    }

    /// The same value as `T`.
    ///
    /// # Errors
    ///
    /// The errors of [`convert`](Self::convert).
    pub fn to<T: Element>(self) -> Result<T> {
        Ok(T::from_raw(vec![pod_read_unaligned(self.convert(T::DTYPE)?.bytes())])[0])
    }
}

impl Wide {
    fn parts(self) -> [f64; 2] {
        match self {
            Self::Integer(value) => [value as f64, 0.0],
            Self::Float(parts) => parts,
        }
    }

    /// The real part as `f32`, truncated, and with its last bit set unless it is exact. Rounding that to a half gives
    /// what rounding the value itself would, which the nearest `f32` does not where it is a tie.
    fn rounded_to_odd(self) -> f32 {
        let (nearest, order): (f32, _) = match self {
            Self::Integer(value) => {
                let nearest = value as f32;
                (nearest, AsPrimitive::<u128>::as_(nearest.abs()).partial_cmp(&value.unsigned_abs()))
            }
            Self::Float([real, _]) => {
                let nearest: f32 = real.as_();
                (nearest, f64::from(nearest).abs().partial_cmp(&real.abs()))
            }
        };
        match order.filter(|order| order.is_ne()) {
            Some(order) => f32::from_bits((nearest.to_bits() - u32::from(order.is_gt())) | 1),
            None => nearest,
        }
    }

    fn whole(self) -> Option<i128> {
        match self {
            Self::Integer(value) => Some(value),
            Self::Float([real, imag]) => (real.fract() == 0.0 && imag == 0.0).then(|| real.as_()),
        }
    }
}

/// Prints the value as its Rust type does.
impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        macro_rules! print {
            ($($variant:ident [$element:ty] $kind:tt $sum:tt $part:tt $npy:tt $dlpack:tt;)*) => {
                match self.dtype {
                    $(DType::$variant => fmt::Display::fmt(&self.to::<$element>().map_err(|_| fmt::Error)?, f),)*
                }
            };
        }
        dtype_table!(print)
    }
}

impl fmt::Debug for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({self})", self.dtype)
    }
}
