//! The traits for code that is generic over floats. All are sealed.

use std::ops::Neg;

use super::operators::ScalarOps;
use crate::base::{CastTo, Combine, Complex32, Complex64, Element, Number, Ordered};

/// Any [`Float`], [`f16`](half::f16) or [`bf16`](half::bf16). It has the elementwise functions of floats and the
/// moments, but no factorizations or transforms.
#[diagnostic::on_unimplemented(
    message = "this needs a floating-point type, not `{Self}`",
    note = "`.cast::<f64>()` first, or name the type, as in `Array::<f64>::zeros`"
)]
pub trait Inexact: Element<Sum = Self> + Number + ScalarOps<Self> + num_traits::NumAssign + Neg<Output = Self> {}

#[duplicate::duplicate_item(Type; [half::f16]; [half::bf16]; [f32]; [f64]; [Complex32]; [Complex64])]
impl Inexact for Type {}

/// `f32`, `f64`, [`Complex32`] or [`Complex64`]. This one bound gives arithmetic on scalars, on arrays, and between
/// the two.
#[diagnostic::on_unimplemented(
    message = "this needs `f32`, `f64` or a complex type, not `{Self}`",
    note = "`.cast::<f64>()` first, or name the type, as in `Array::<f64>::zeros`"
)]
pub trait Float:
    Inexact
    + Number<Magnitude = <Self as Float>::Real>
    + Combine<<Self as Float>::Real, Common = Self>
    + CastTo<<Self as Float>::Complex>
    + CastTo<Complex32>
    + CastTo<Complex64>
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

/// Declares functions of `num_traits::Float`, or defines them by it. As a supertrait, it would make `abs`, `sqrt` and
/// `epsilon` ambiguous.
macro_rules! real_functions {
    (@declare $(fn $name:ident $arguments:tt -> $out:ty;)*) => {$(
        #[doc = concat!("As [`num_traits::Float::", stringify!($name), "`].")]
        fn $name $arguments -> $out;
    )*};
    (@define $(fn $name:ident($($argument:ident: $kind:ty),*) -> $out:ty;)*) => {$(
        fn $name($($argument: $kind),*) -> $out {
            num_traits::Float::$name($($argument),*)
        }
    )*};
    (@$action:ident $($($name:ident)+: $arguments:tt -> $out:ty;)*) => {
        $(real_functions!(@$action $(fn $name $arguments -> $out;)+);)*
    };
    ($action:ident) => {
        real_functions! { @$action
            nan infinity neg_infinity neg_zero min_value min_positive_value max_value: () -> Self;
            is_nan is_infinite is_finite is_normal is_subnormal is_sign_positive is_sign_negative: (self: Self) -> bool;
            floor ceil round trunc fract signum recip cbrt to_degrees to_radians: (self: Self) -> Self;
            exp exp2 exp_m1 ln log2 log10 ln_1p: (self: Self) -> Self;
            sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh: (self: Self) -> Self;
            powf log max min hypot atan2 copysign: (self: Self, other: Self) -> Self;
            mul_add clamp: (self: Self, first: Self, second: Self) -> Self;
            powi: (self: Self, exponent: i32) -> Self;
            sin_cos: (self: Self) -> (Self, Self);
            classify: (self: Self) -> std::num::FpCategory;
        }
    };
}

/// `f32` or `f64`, with the functions of `num_traits::Float`.
#[diagnostic::on_unimplemented(
    message = "this needs `f32` or `f64`, not `{Self}`",
    note = "`.cast::<f64>()` first, or take the `.real()` or the `.abs()` of complex values"
)]
pub trait RealFloat: Float<Real = Self> + Ordered + Into<f64> {
    /// The value as `f64`, exactly.
    fn to_f64(self) -> f64 {
        self.into()
    }

    real_functions!(declare);
}

macro_rules! floats {
    ($real:ty, $complex:ty) => {
        impl RealFloat for $real {
            real_functions!(define);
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
