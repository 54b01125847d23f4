//! Rust's operators on arrays and expressions.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Rem, Shl, Shr, Sub};

use super::{Expr, Operand};
use crate::{Array, Bits, Combine, Complex32, Complex64, Integer, Number, Ordered};

/// Calls a macro for each of the four ways to pass an array of `$element`.
macro_rules! for_each_array {
    ($element:ty, $action:ident!($($argument:tt)*)) => {
        $action!(Array<$element>, $($argument)*);
        $action!(&Array<$element>, $($argument)*);
        $action!(Expr<$element>, $($argument)*);
        $action!(&Expr<$element>, $($argument)*);
    };
}

macro_rules! array_on_left {
    ($left:ty, $bound:ident, $($operator:ident $method:ident),*) => {$(
        impl<T: $bound + Combine<R::Element>, R: Operand> $operator<R> for $left {
            type Output = Expr<<T as Combine<R::Element>>::Common>;
            fn $method(self, right: R) -> Self::Output {
                Expr::binary(self, right, |a, b| $operator::$method(a, b))
            }
        }
    )*};
}
for_each_array!(T, array_on_left!(Number, Add add, Sub sub, Mul mul, Div div));
for_each_array!(T, array_on_left!(Bits, BitAnd bitand, BitOr bitor, BitXor bitxor));
for_each_array!(T, array_on_left!(Integer, Shl shl, Shr shr));

macro_rules! remainder_and_unary {
    ($array:ty,) => {
        impl<T: Number + Ordered, R: Operand<Element = T>> Rem<R> for $array {
            type Output = Expr<T>;
            fn rem(self, divisor: R) -> Expr<T> {
                Expr::binary(self, divisor, |a, b| a % b)
            }
        }

        impl<T: Number> Neg for $array {
            type Output = Expr<T>;
            fn neg(self) -> Expr<T> {
                Expr::unary(self, |x| -x)
            }
        }

        impl<T: Bits> Not for $array {
            type Output = Expr<T>;
            fn not(self) -> Expr<T> {
                Expr::unary(self, |x| !x.clone())
            }
        }
    };
}
for_each_array!(T, remainder_and_unary!());

// The orphan rule allows no generic scalar on the left, so each pair of types is spelt out.
macro_rules! scalar_on_left {
    ($right:ty, $scalar:ty, $out:ty, $($operator:ident $method:ident),*) => {$(
        impl $operator<$right> for $scalar {
            type Output = Expr<$out>;
            fn $method(self, right: $right) -> Expr<$out> {
                Expr::binary(self, right, |a, b| $operator::$method(a, b))
            }
        }
    )*};
}

macro_rules! same_type_on_left {
    ($operators:tt for $($scalar:ty),*) => {$(same_type_on_left!(@ $scalar, $operators);)*};
    (@ $scalar:ty, [$($operators:tt)*]) => {
        for_each_array!($scalar, scalar_on_left!($scalar, $scalar, $($operators)*));
    };
}
same_type_on_left!([Add add, Sub sub, Mul mul, Div div] for u8, i32, u32, i64, u64, f32, f64, Complex32, Complex64);
same_type_on_left!([Rem rem] for u8, i32, u32, i64, u64, f32, f64);
same_type_on_left!([BitAnd bitand, BitOr bitor, BitXor bitxor] for bool, u8, i32, u32, i64, u64);
same_type_on_left!([Shl shl, Shr shr] for u8, i32, u32, i64, u64);
for_each_array!(Complex32, scalar_on_left!(f32, Complex32, Add add, Sub sub, Mul mul, Div div));
for_each_array!(Complex64, scalar_on_left!(f64, Complex64, Add add, Sub sub, Mul mul, Div div));
for_each_array!(f32, scalar_on_left!(Complex32, Complex32, Add add, Sub sub, Mul mul, Div div));
for_each_array!(f64, scalar_on_left!(Complex64, Complex64, Add add, Sub sub, Mul mul, Div div));

macro_rules! scalar_ops {
    ($($operator:ident),*) => {
        /// A scalar that may stand to the left of `+`, `-`, `*` and `/` with an array of `T` on the right.
        /// [`Float`](crate::Float) includes this, so generic code need not name it.
        pub trait ScalarOps<T>: Sized $(
            + $operator<Array<T>, Output = Expr<T>>
            + for<'a> $operator<&'a Array<T>, Output = Expr<T>>
            + $operator<Expr<T>, Output = Expr<T>>
            + for<'a> $operator<&'a Expr<T>, Output = Expr<T>>
        )* {}
    };
}
scalar_ops!(Add, Sub, Mul, Div);

impl ScalarOps<f32> for f32 {}
impl ScalarOps<f64> for f64 {}
impl ScalarOps<Complex32> for f32 {}
impl ScalarOps<Complex64> for f64 {}
impl ScalarOps<Complex32> for Complex32 {}
impl ScalarOps<Complex64> for Complex64 {}
