//! The traits for code that is generic over floats. Both are sealed.

use std::ops::Neg;

use super::operators::ScalarOps;
use crate::base::{CastTo, Combine, Complex32, Complex64, Element, Number, Ordered};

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

    /// The nearest value of this type.
    fn from_f64(value: f64) -> Self;
    /// A real value as this type, exactly.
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
    /// The value as `f64`, exactly.
    fn to_f64(self) -> f64 {
        self.into()
    }
}

macro_rules! floats {
    ($real:ty, $complex:ty) => {
        impl RealFloat for $real {}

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
