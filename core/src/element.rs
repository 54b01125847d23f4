//! The element types, and the traits that generic code is written against. All are sealed.

use std::fmt::{Debug, Display};
use std::ops::Neg;

use crate::expr::ScalarOps;
use crate::scalar::Scalar;
use crate::{Complex32, Complex64, DType};

/// A type that arrays can hold: `bool`, `u8`, `i32`, `u32`, `i64`, `u64`, `f32`, `f64`, [`Complex32`] or
/// [`Complex64`].
pub trait Element:
    sealed::Stored
    + Combine<Self, Common = Self>
    + CastTo<Self>
    + Copy
    + Default
    + PartialEq
    + Debug
    + Display
    + Send
    + Sync
    + 'static
{
    /// This type as a run-time value.
    const DTYPE: DType;
    /// The type of sums and products: 64 bits wide for `bool` and integers, and itself for floats.
    type Sum: Number;
}

/// Every element type but `bool`.
pub trait Number: Element {
    /// The type of absolute values: the real type for complex numbers, and otherwise itself.
    type Magnitude: Number + Ordered;
}

/// Every element type that is not complex.
pub trait Ordered: Element + PartialOrd + sealed::Widen {}

/// `bool` and the integers.
pub trait Bits: Ordered {}

/// The integers.
pub trait Integer: Bits + Number<Magnitude = Self> {}

/// `f32`, `f64`, [`Complex32`] or [`Complex64`]. This one bound gives arithmetic on scalars, on arrays, and between
/// the two.
pub trait Float:
    Element<Sum = Self>
    + Number<Magnitude = <Self as Float>::Real>
    + Combine<<Self as Float>::Real, Common = Self>
    + CastTo<<Self as Float>::Complex>
    + CastTo<Complex32>
    + CastTo<Complex64>
    + ScalarOps<Self>
    + num_traits::NumAssign
    + Neg<Output = Self>
    + std::iter::Sum
{
    /// The real type of the same precision.
    type Real: RealFloat<Complex = Self::Complex> + Combine<Self, Common = Self> + ScalarOps<Self>;
    /// The complex type of the same precision.
    type Complex: Float<Real = Self::Real, Complex = Self::Complex>;

    /// The nearest value.
    fn from_f64(value: f64) -> Self;
    /// The same value.
    fn from_real(value: Self::Real) -> Self;
    /// The gap between 1 and the next value.
    fn epsilon() -> Self::Real;
    /// The real part.
    fn real(self) -> Self::Real;
    /// The imaginary part, which is 0 for real types.
    fn imag(self) -> Self::Real;
    /// The absolute value.
    fn abs(self) -> Self::Real;
    /// The complex conjugate.
    fn conj(self) -> Self;
    /// The principal square root.
    fn sqrt(self) -> Self;
}

/// `f32` or `f64`.
pub trait RealFloat: Float<Real = Self> + Ordered + Into<f64> {
    /// The same value.
    fn to_f64(self) -> f64 {
        self.into()
    }
}

/// Says that arithmetic may mix `Self` with `U`. Nothing is promoted implicitly, so `U` is the same type, except that
/// a complex type mixes with its own real type.
#[diagnostic::on_unimplemented(
    message = "`{Self}` and `{U}` do not mix in an expression",
    note = "nothing is promoted implicitly: convert one side with `.cast::<T>()`"
)]
pub trait Combine<U>: sealed::Pair<U> {
    /// The type of the result.
    type Common: Element;
}

/// Says that `cast` may convert `Self` to `U`: anything but complex to real.
///
/// ```
/// # use ndkeel_core::{Array, Complex64, Expr};
/// fn narrow(z: &Array<Complex64>) -> Expr<f32> {
///     z.real().cast::<f32>()
/// }
/// ```
///
/// ```compile_fail,E0277
/// # use ndkeel_core::{Array, Complex64, Expr};
/// fn narrow(z: &Array<Complex64>) -> Expr<f32> {
///     z.cast::<f32>()
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be cast to `{U}`",
    note = "to make a complex array real, choose `.real()`, `.imag()` or `.abs()`"
)]
pub trait CastTo<U>: sealed::Pair<U> {}

pub(crate) mod sealed {
    pub trait Pair<U> {}
    impl<T: Stored, U: Stored> Pair<U> for T {}

    pub trait Stored: Sized {
        /// A type of the same size for which all bit patterns are valid.
        type Raw: bytemuck::Pod;
        fn as_bytes(values: &[Self]) -> &[u8];
        /// `None` for `bool`, which not every byte is.
        fn as_bytes_mut(values: &mut [Self]) -> Option<&mut [u8]>;
        /// `None` unless the bytes are aligned and valid.
        fn from_bytes(bytes: &[u8]) -> Option<&[Self]>;
        /// Aligned bytes as elements that are about to be overwritten.
        fn to_overwrite(bytes: &mut [u8]) -> Option<&mut [Self]>;
        fn from_raw(raw: Vec<Self::Raw>) -> Vec<Self>;
    }

    pub trait Widen {
        /// Exact for integers.
        fn widen_to_i128(self) -> i128;
        /// Exact for floats.
        fn widen_to_f64(self) -> f64;
    }
}

impl Scalar {
    pub(crate) fn new<T: Element>(value: T) -> Self {
        Self::from_bytes(T::DTYPE, T::as_bytes(&[value]))
    }
}

impl sealed::Stored for bool {
    type Raw = u8;
    fn as_bytes(values: &[Self]) -> &[u8] {
        bytemuck::cast_slice(values)
    }
    fn as_bytes_mut(_: &mut [Self]) -> Option<&mut [u8]> {
        None
    }
    fn from_bytes(bytes: &[u8]) -> Option<&[Self]> {
        bytemuck::checked::try_cast_slice(bytes).ok()
    }
    fn to_overwrite(bytes: &mut [u8]) -> Option<&mut [Self]> {
        bytes.fill(0);
        bytemuck::checked::try_cast_slice_mut(bytes).ok()
    }
    fn from_raw(raw: Vec<u8>) -> Vec<Self> {
        raw.into_iter().map(|byte| byte != 0).collect()
    }
}

macro_rules! elements {
    ($($element:ty: $dtype:ident, sum $sum:ty $(, magnitude $magnitude:ty)?;)*) => {$(
        impl Element for $element {
            const DTYPE: DType = DType::$dtype;
            type Sum = $sum;
        }
        impl Combine<$element> for $element {
            type Common = Self;
        }
        $(impl Number for $element {
            type Magnitude = $magnitude;
        }
        impl sealed::Stored for $element {
            type Raw = Self;
            fn as_bytes(values: &[Self]) -> &[u8] {
                bytemuck::cast_slice(values)
            }
            fn as_bytes_mut(values: &mut [Self]) -> Option<&mut [u8]> {
                Some(bytemuck::cast_slice_mut(values))
            }
            fn from_bytes(bytes: &[u8]) -> Option<&[Self]> {
                bytemuck::try_cast_slice(bytes).ok()
            }
            fn to_overwrite(bytes: &mut [u8]) -> Option<&mut [Self]> {
                bytemuck::try_cast_slice_mut(bytes).ok()
            }
            fn from_raw(raw: Vec<Self>) -> Vec<Self> {
                raw
            }
        })?
    )*};
}
elements! {
    bool: Bool, sum i64;
    u8: U8, sum u64, magnitude u8;
    i32: I32, sum i64, magnitude i32;
    u32: U32, sum u64, magnitude u32;
    i64: I64, sum i64, magnitude i64;
    u64: U64, sum u64, magnitude u64;
    f32: F32, sum f32, magnitude f32;
    f64: F64, sum f64, magnitude f64;
    Complex32: Complex32, sum Complex32, magnitude f32;
    Complex64: Complex64, sum Complex64, magnitude f64;
}

impl<T: sealed::Widen + sealed::Stored, U: sealed::Stored> CastTo<U> for T {}

macro_rules! bits {
    ($($element:ty),*) => {$(
        impl Ordered for $element {}
        impl Bits for $element {}
        impl sealed::Widen for $element {
            fn widen_to_i128(self) -> i128 {
                self.into()
            }
            fn widen_to_f64(self) -> f64 {
                i128::from(self) as f64
            }
        }
    )*};
}
bits!(bool, u8, i32, u32, i64, u64);

impl Integer for u8 {}
impl Integer for i32 {}
impl Integer for u32 {}
impl Integer for i64 {}
impl Integer for u64 {}

macro_rules! floats {
    ($real:ty, $complex:ty) => {
        impl Ordered for $real {}
        impl RealFloat for $real {}
        impl CastTo<Complex32> for $complex {}
        impl CastTo<Complex64> for $complex {}

        impl Combine<$real> for $complex {
            type Common = Self;
        }

        impl Combine<$complex> for $real {
            type Common = $complex;
        }

        impl sealed::Widen for $real {
            fn widen_to_i128(self) -> i128 {
                num_traits::AsPrimitive::as_(self)
            }
            fn widen_to_f64(self) -> f64 {
                self.into()
            }
        }

        impl Float for $real {
            type Real = Self;
            type Complex = $complex;
            fn from_f64(value: f64) -> Self {
                num_traits::AsPrimitive::as_(value)
            }
            fn from_real(value: Self) -> Self {
                value
            }
            fn epsilon() -> Self {
                Self::EPSILON
            }
            fn real(self) -> Self {
                self
            }
            fn imag(self) -> Self {
                0.0
            }
            fn abs(self) -> Self {
                self.abs()
            }
            fn conj(self) -> Self {
                self
            }
            fn sqrt(self) -> Self {
                self.sqrt()
            }
        }

        impl Float for $complex {
            type Real = $real;
            type Complex = Self;
            fn from_f64(value: f64) -> Self {
                <$real>::from_f64(value).into()
            }
            fn from_real(value: $real) -> Self {
                value.into()
            }
            fn epsilon() -> $real {
                <$real>::EPSILON
            }
            fn real(self) -> $real {
                self.re
            }
            fn imag(self) -> $real {
                self.im
            }
            fn abs(self) -> $real {
                self.norm()
            }
            fn conj(self) -> Self {
                Self::new(self.re, -self.im)
            }
            fn sqrt(self) -> Self {
                self.sqrt()
            }
        }
    };
}
floats!(f32, Complex32);
floats!(f64, Complex64);
