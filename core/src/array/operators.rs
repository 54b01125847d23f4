//! Rust's operators on arrays and expressions.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Rem, Shl, Shr, Sub};

use duplicate::duplicate_item;

use super::expr::{DynExpr, Expr};
use super::handles::{Array, DynArray};
use super::operand::{DynOperand, Operand};
use super::promotion::Domain;
use crate::base::{Bits, Combine, Complex64, DType, Integer, Number, Ordered, Scalar, dtype_table, rust_type};
use crate::graph::Term;

#[rustfmt::skip]
macro_rules! symbol {
    (add) => { "+" }; (sub) => { "-" }; (mul) => { "*" }; (div) => { "/" }; (rem) => { "%" };
    (bitand) => { "&" }; (bitor) => { "|" }; (bitxor) => { "^" }; (shl) => { "<<" }; (shr) => { ">>" };
}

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
            #[track_caller]
            fn $method(self, right: R) -> Self::Output {
                Expr::binary(symbol!($method), self, right, |a, b| $operator::$method(a, b))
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
            #[track_caller]
            fn rem(self, divisor: R) -> Expr<T> {
                Expr::binary("%", self, divisor, |a, b| a % b)
            }
        }

        impl<T: Number> Neg for $array {
            type Output = Expr<T>;
            #[track_caller]
            fn neg(self) -> Expr<T> {
                Expr::unary("-", self, |x| -x)
            }
        }

        impl<T: Bits> Not for $array {
            type Output = Expr<T>;
            #[track_caller]
            fn not(self) -> Expr<T> {
                Expr::unary("!", self, |x| !x.clone())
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
            #[track_caller]
            fn $method(self, right: $right) -> Expr<$out> {
                Expr::binary(symbol!($method), self, right, |a, b| $operator::$method(a, b))
            }
        }
    )*};
}

/// Implements, for each row of the table, the operators of its kind.
macro_rules! scalars_on_left {
    (@Bool $element:ty, $part:ty) => {
        for_each_array!($element, scalar_on_left!($element, $element, BitAnd bitand, BitOr bitor, BitXor bitxor));
    };
    (@Unsigned $element:ty, $part:ty) => {
        scalars_on_left!(@Signed $element, $part);
    };
    (@Signed $element:ty, $part:ty) => {
        scalars_on_left!(@Bool $element, $part);
        for_each_array!($element, scalar_on_left!($element, $element, Add add, Sub sub, Mul mul, Div div, Rem rem));
        for_each_array!($element, scalar_on_left!($element, $element, Shl shl, Shr shr));
    };
    (@Half $element:ty, $part:ty) => {
        scalars_on_left!(@Real $element, $part);
    };
    (@Real $element:ty, $part:ty) => {
        for_each_array!($element, scalar_on_left!($element, $element, Add add, Sub sub, Mul mul, Div div, Rem rem));
        impl ScalarOps<$element> for $element {}
    };
    (@Complex $element:ty, $part:ty) => {
        for_each_array!($element, scalar_on_left!($element, $element, Add add, Sub sub, Mul mul, Div div));
        for_each_array!($element, scalar_on_left!($part, $element, Add add, Sub sub, Mul mul, Div div));
        for_each_array!($part, scalar_on_left!($element, $element, Add add, Sub sub, Mul mul, Div div));
        impl ScalarOps<$element> for $element {}
        impl ScalarOps<$element> for $part {}
    };
    ($($variant:ident [$element:ty] $kind:ident $sum:tt $part:ident $npy:tt $dlpack:tt;)*) => {
        $(scalars_on_left!(@$kind $element, rust_type::$part);)*
    };
}
dtype_table!(scalars_on_left);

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

/// Implements the operators of `DynArray` and `DynExpr`. Only the kind of a scalar counts there, so one type of each
/// kind may stand on the left, and the compiler takes a literal for that type.
macro_rules! dyn_operators {
    ($($operator:ident $method:ident $domain:expr, $formula:expr;)*) => {$(
        dyn_operators!(@each $operator $method $domain, $formula; DynArray, &DynArray, DynExpr, &DynExpr);
    )*};
    (@each $operator:ident $method:ident $domain:expr, $formula:expr; $($array:ty),*) => {$(
        impl<R: DynOperand> $operator<R> for $array {
            type Output = DynExpr;
            #[track_caller]
            fn $method(self, right: R) -> DynExpr {
                DynExpr::binary(symbol!($method), $domain, self, right, $formula)
            }
        }
        dyn_operators!(@scalars $operator $method $domain, $formula, $array; bool, i64, f64, Complex64, Scalar);
    )*};
    (@scalars $operator:ident $method:ident $domain:expr, $formula:expr, $array:ty; $($scalar:ty),*) => {$(
        impl $operator<$array> for $scalar {
            type Output = DynExpr;
            #[track_caller]
            fn $method(self, right: $array) -> DynExpr {
                DynExpr::binary(symbol!($method), $domain, self, right, $formula)
            }
        }
    )*};
}
dyn_operators! {
    Add add Domain::ANY, add_or_either;
    Sub sub Domain::NUMBER.strict(), |a, b| a - b;
    Mul mul Domain::ANY, multiply_or_both;
    Div div Domain::INEXACT.or_double(), |a, b| a / b;
    Rem rem Domain::ORDERED_NUMBER, |a, b| a % b;
    BitAnd bitand Domain::BITS, |a, b| a & b;
    BitOr bitor Domain::BITS, |a, b| a | b;
    BitXor bitxor Domain::BITS, |a, b| a ^ b;
    Shl shl Domain::INTEGER, |a, b| a << b;
    Shr shr Domain::INTEGER, |a, b| a >> b;
}

fn add_or_either(a: &Term, b: &Term) -> Term {
    if a.dtype() == DType::Bool { a | b } else { a + b }
}

pub(crate) fn multiply_or_both(a: &Term, b: &Term) -> Term {
    if a.dtype() == DType::Bool { a & b } else { a * b }
}

#[duplicate_item(Owner; [DynArray]; [&DynArray]; [DynExpr]; [&DynExpr])]
impl Neg for Owner {
    type Output = DynExpr;
    #[track_caller]
    fn neg(self) -> DynExpr {
        DynExpr::unary("-", Domain::NUMBER.strict(), self, |x| -x)
    }
}

#[duplicate_item(Owner; [DynArray]; [&DynArray]; [DynExpr]; [&DynExpr])]
impl Not for Owner {
    type Output = DynExpr;
    #[track_caller]
    fn not(self) -> DynExpr {
        DynExpr::unary("!", Domain::BITS, self, |x| !x.clone())
    }
}
