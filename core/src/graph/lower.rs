//! NumPy's elementwise functions, for every type, in terms of a backend's primitives.

use std::f64::consts::LN_2;
use std::ops;

use super::term::{IntoTerm, Term};
use super::{complex, complex_inverse};
use crate::base::{DType, DTypeKind};
use crate::ir::{BinaryOp, UnaryOp};

macro_rules! operators {
    ($($operator:ident $method:ident $function:expr;)*) => {$(
        impl<R: IntoTerm> ops::$operator<R> for &Term {
            type Output = Term;
            fn $method(self, other: R) -> Term {
                let function: fn(&Term, &Term) -> Term = $function;
                function(self, &other.into_term(self.dtype()))
            }
        }
        impl<R: IntoTerm> ops::$operator<R> for Term {
            type Output = Term;
            fn $method(self, other: R) -> Term {
                ops::$operator::$method(&self, other)
            }
        }
    )*};
}
operators! {
    Add add |a, b| a.zip_parts(b, BinaryOp::Add);
    Sub sub |a, b| a.zip_parts(b, BinaryOp::Subtract);
    Mul mul |a, b| if a.is_complex() { complex::multiply(a, b) } else { a.binary(BinaryOp::Multiply, b) };
    Div div |a, b| if a.is_complex() { complex::divide(a, b) } else { a.real_quotient(b) };
    Rem rem Term::remainder;
    BitAnd bitand |a, b| a.binary(BinaryOp::And, b);
    BitOr bitor |a, b| a.binary(BinaryOp::Or, b);
    BitXor bitxor |a, b| a.binary(BinaryOp::Xor, b);
    Shl shl |a, b| a.binary(BinaryOp::ShiftLeft, b);
    Shr shr |a, b| a.binary(BinaryOp::ShiftRight, b);
}

impl ops::Neg for &Term {
    type Output = Term;
    fn neg(self) -> Term {
        self.map_parts(|part| part.unary(UnaryOp::Negate))
    }
}

impl ops::Neg for Term {
    type Output = Self;
    fn neg(self) -> Self {
        -&self
    }
}

impl ops::Not for Term {
    type Output = Self;
    fn not(self) -> Self {
        self.unary(UnaryOp::Not)
    }
}

macro_rules! real_binary_functions {
    ($($function:ident $op:ident),*) => {$(
        pub fn $function(&self, other: impl IntoTerm) -> Self {
            self.binary(BinaryOp::$op, other)
        }
    )*};
}

macro_rules! real_or_complex_functions {
    ($module:ident: $($function:ident $op:ident),*) => {$(
        pub fn $function(&self) -> Self {
            if self.is_complex() { $module::$function(self) } else { self.unary(UnaryOp::$op) }
        }
    )*};
}

impl Term {
    real_binary_functions!(less Less, less_equal LessEqual, maximum Maximum, minimum Minimum);
    real_binary_functions!(atan2 Atan2, hypot Hypot, copysign CopySign);
    real_or_complex_functions!(complex: sqrt Sqrt, exp Exp, expm1 Expm1, log Log, log1p Log1p, log2 Log2, log10 Log10);
    real_or_complex_functions!(complex: sin Sin, cos Cos, tan Tan, sinh Sinh, cosh Cosh, tanh Tanh);
    real_or_complex_functions!(complex_inverse: asin Asin, acos Acos, atan Atan, asinh Asinh, acosh Acosh, atanh Atanh);

    /// The product with the reciprocal of a power of two has the same bits, and takes a tenth of the time on a GPU.
    fn real_quotient(&self, divisor: &Self) -> Self {
        const SAFE: std::ops::Range<f64> = 1e-30..1e30;
        let is_power_of_two = |value: &f64| SAFE.contains(&value.abs()) && value.to_bits() << 12 == 0;
        match divisor.known_parts().map(|[value, _]| value).filter(is_power_of_two) {
            Some(value) => (self.widened() * Self::parameter(self.dtype().computed(), 1.0 / value)).cast(self.dtype()),
            None => self.binary(BinaryOp::Divide, divisor),
        }
    }

    fn is_complex(&self) -> bool {
        self.dtype().is_complex()
    }

    /// Applies a real function to a real value, or to both parts of a complex one.
    pub fn map_parts(&self, function: impl Fn(Self) -> Self) -> Self {
        if self.is_complex() { function(self.real()).with_imag(function(self.imag())) } else { function(self.clone()) }
    }

    fn zip_parts(&self, other: &Self, op: BinaryOp) -> Self {
        if !self.is_complex() && !other.is_complex() {
            return self.binary(op, other);
        }
        let real = self.real().binary(op, other.real());
        if self.is_complex() { real.with_imag(self.imag().binary(op, other.imag())) } else { real }
    }

    fn either_part(&self, test: impl Fn(Self) -> Self) -> Self {
        match self.dtype().kind() {
            DTypeKind::Bool | DTypeKind::Unsigned | DTypeKind::Signed => Self::constant(DType::Bool, 0.0),
            DTypeKind::Real => test(self.clone()),
            DTypeKind::Complex => test(self.real()) | test(self.imag()),
        }
    }

    pub fn equal(&self, other: impl IntoTerm) -> Self {
        let other = other.into_term(self.dtype());
        let real = self.real().binary(BinaryOp::Equal, other.real());
        if self.is_complex() { real & self.imag().equal(other.imag()) } else { real }
    }

    pub fn not_equal(&self, other: impl IntoTerm) -> Self {
        if self.is_complex() { !self.equal(other) } else { self.binary(BinaryOp::NotEqual, other) }
    }

    pub fn greater(&self, other: impl IntoTerm) -> Self {
        other.into_term(self.dtype()).less(self)
    }

    pub fn greater_equal(&self, other: impl IntoTerm) -> Self {
        other.into_term(self.dtype()).less_equal(self)
    }

    /// The keys by which a complex value is sorted: its parts, except that all NaNs are alike.
    pub fn sort_keys(&self) -> [Self; 2] {
        [self.real(), self.imag()].map(|part| self.is_nan().select(part.like(f64::NAN), part))
    }

    /// The order of an ascending sort, in which NaNs come last. Complex values go by their real part first.
    pub fn sorts_before(&self, other: &Self) -> Self {
        let is_less = self.real().less(other.real());
        if !self.dtype().is_float() {
            return is_less;
        }
        let wins_tie = || self.real().equal(other.real()) & self.imag().less(other.imag());
        (if self.is_complex() { is_less | wins_tie() } else { is_less } | other.is_nan()) & !self.is_nan()
    }

    pub fn is_nonzero(&self) -> Self {
        if self.dtype() == DType::Bool { self.clone() } else { self.not_equal(0.0) }
    }

    pub fn is_nan(&self) -> Self {
        self.either_part(|part| part.not_equal(&part))
    }

    pub fn is_inf(&self) -> Self {
        self.either_part(|part| part.abs().equal(f64::INFINITY))
    }

    pub fn is_finite(&self) -> Self {
        !self.either_part(|part| !part.abs().less(f64::INFINITY))
    }

    /// NaN in both parts, if there are two.
    pub fn nan(dtype: DType) -> Self {
        let nan = Self::constant(dtype.real(), f64::NAN);
        if dtype.is_complex() { nan.with_imag(&nan) } else { nan }
    }

    pub fn abs(&self) -> Self {
        match self.dtype().kind() {
            DTypeKind::Bool => self.clone(),
            DTypeKind::Unsigned | DTypeKind::Signed | DTypeKind::Real => self.unary(UnaryOp::Abs),
            DTypeKind::Complex => self.real().hypot(self.imag()),
        }
    }

    pub fn abs_squared(&self) -> Self {
        if self.is_complex() { self.real().square() + self.imag().square() } else { self.square() }
    }

    pub fn square(&self) -> Self {
        self * self
    }

    pub fn reciprocal(&self) -> Self {
        if self.is_complex() { complex::reciprocal(self) } else { self.like(1.0) / self }
    }

    pub fn conj(&self) -> Self {
        if self.is_complex() { self.real().with_imag(-self.imag()) } else { self.clone() }
    }

    pub fn sign(&self) -> Self {
        if self.is_complex() {
            return complex::sign(self);
        }
        // Adding zero turns −0 into 0 and keeps NaN.
        self.greater(0.0).select(self.like(1.0), self.less(0.0).select(self.like(-1.0), self + 0.0))
    }

    /// Rounds a positive, finite, real float down to a power of two, but not below the smallest normal number.
    pub fn power_of_two_below(&self) -> Self {
        (self.bits() & self.like(f64::INFINITY).bits())
            .bitcast(self.dtype())
            .maximum(self.dtype().limits().min_positive)
    }

    /// The bits of a real float, as an unsigned integer.
    pub(super) fn bits(&self) -> Self {
        self.bitcast(self.dtype().bits())
    }

    pub fn sign_bit(&self) -> Self {
        (self.bits() >> (8 * self.dtype().size() - 1) as f64).not_equal(0.0)
    }

    pub fn next_after(&self, target: &Self) -> Self {
        // Floats of one sign are ordered as their bits are.
        let from = self.equal(0.0).select(self.copysign(target), self);
        let shrinks = from.less(target).equal(from.sign_bit());
        let next = shrinks.select(from.bits() - 1.0, from.bits() + 1.0).bitcast(self.dtype());
        (self.is_nan() | target.is_nan()).select(self + target, self.equal(target).select(target, next))
    }

    pub fn log_add_exp(&self, other: &Self) -> Self {
        // Equal infinities have no difference.
        self.rounded_once(other, |a, b| a.maximum(b) + a.equal(b).select(a.like(LN_2), (-(a - b).abs()).exp().log1p()))
    }

    /// `op` is one of the four roundings, which leave integers as they are.
    pub fn rounded(&self, op: UnaryOp) -> Self {
        if self.dtype().is_float() { self.map_parts(|part| part.unary(op)) } else { self.clone() }
    }

    pub fn pow(&self, exponent: &Self) -> Self {
        if self.is_complex() {
            complex::pow(self, exponent)
        } else if exponent.is_scalar(2.0) {
            self.square()
        } else {
            self.binary(BinaryOp::Power, exponent)
        }
    }

    /// C's remainder, and whether flooring takes one more from the quotient than truncating does.
    fn truncated_remainder(&self, divisor: &Self) -> (Self, Self) {
        let remainder = self.binary(BinaryOp::Remainder, divisor);
        let steps_down = remainder.not_equal(0.0) & (remainder.less(0.0) ^ divisor.less(0.0));
        (remainder, steps_down)
    }

    fn remainder(&self, divisor: &Self) -> Self {
        if !self.dtype().is_float() {
            return self.binary(BinaryOp::Remainder, divisor);
        }
        self.rounded_once(divisor, |dividend, divisor| {
            let (remainder, steps_down) = dividend.truncated_remainder(divisor);
            steps_down.select(&remainder + divisor, remainder.copysign(divisor))
        })
    }

    pub fn floor_divide(&self, divisor: &Self) -> Self {
        if self.dtype().is_float() { self.rounded_once(divisor, Self::floor_divide_floats) } else { self / divisor }
    }

    fn floor_divide_floats(&self, divisor: &Self) -> Self {
        let plain = self / divisor;
        // Flooring the rounded quotient would disagree with `%`: 1 / 0.1 rounds up to 10.
        let (remainder, steps_down) = self.truncated_remainder(divisor);
        let whole = (self - remainder) / divisor - steps_down.cast(self.dtype());
        let floor = whole.unary(UnaryOp::Floor);
        let nearest = (&whole - &floor).greater(0.5).select(&floor + 1.0, &floor);
        divisor.equal(0.0).select(&plain, nearest.copysign(&plain))
    }
}
