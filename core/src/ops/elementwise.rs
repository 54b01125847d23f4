//! The elementwise methods, as one table for typed and untyped arrays and expressions.

use duplicate::duplicate_item;

use crate::array::{Array, Domain, DynArray, DynExpr, DynOperand, Expr, Inexact, Operand, RealFloat};
use crate::base::{CastTo, Combine, DType, Element, Number, Ordered};
use crate::graph::Term;
use crate::ir::UnaryOp;

/// Defines each method on all four owners. A typed owner has the bound, and an untyped one promotes into the domain.
macro_rules! methods {
    ($(impl $generics:tt in $domain:expr => { $($methods:tt)* })*) => {$(
        methods!(@typed $generics, Array<T>, $($methods)*);
        methods!(@typed $generics, Expr<T>, $($methods)*);
        methods!(@untyped $domain, DynArray, $($methods)*);
        methods!(@untyped $domain, DynExpr, $($methods)*);
    )*};
    (@typed [$($generics:tt)*], $owner:ty, $(
        $(#[$doc:meta])*
        fn $name:ident $([$($parameters:tt)*])? ($($argument:ident: $kind:ty),*) -> $out:ty
        $(where [$($bounds:tt)*])? = $build:ident($formula:expr);
    )*) => {
        impl<$($generics)*> $owner {$(
            $(#[$doc])*
            #[track_caller]
            pub fn $name<$($($parameters)*)?>(&self, $($argument: $kind),*) -> Expr<$out> where $($($bounds)*)? {
                Expr::$build(stringify!($name), self, $($argument,)* $formula)
            }
        )*}
    };
    (@untyped $domain:expr, $owner:ty, $(
        $(#[$doc:meta])*
        fn $name:ident $([$($parameters:tt)*])? ($($argument:ident: $kind:ty),*) -> $out:ty
        $(where [$($bounds:tt)*])? = $build:ident($formula:expr);
    )*) => {
        impl $owner {$(
            $(#[$doc])*
            #[track_caller]
            pub fn $name(&self, $($argument: impl DynOperand),*) -> DynExpr {
                DynExpr::$build(stringify!($name), $domain, self, $($argument,)* $formula)
            }
        )*}
    };
}

methods! {
    impl [T: Element] in Domain::ANY => {
        /// `self == other`
        fn equal[R: Operand](other: R) -> bool where [T: Combine<R::Element>] = comparison(|a, b| a.equal(b));
        /// `self != other`
        fn not_equal[R: Operand](other: R) -> bool where [T: Combine<R::Element>] = comparison(|a, b| a.not_equal(b));
        /// Whether the value, or either of its parts, is NaN.
        fn isnan() -> bool = unary(Term::is_nan);
        /// Whether the value, or either of its parts, is infinite.
        fn isinf() -> bool = unary(Term::is_inf);
        /// Whether the value is neither NaN nor infinite.
        fn isfinite() -> bool = unary(Term::is_finite);
    }

    impl [T: Ordered] in Domain::ORDERED => {
        /// `self < other`
        fn less(other: impl Operand<Element = T>) -> bool = comparison(|a, b| a.less(b));
        /// `self <= other`
        fn less_equal(other: impl Operand<Element = T>) -> bool = comparison(|a, b| a.less_equal(b));
        /// `self > other`
        fn greater(other: impl Operand<Element = T>) -> bool = comparison(|a, b| a.greater(b));
        /// `self >= other`
        fn greater_equal(other: impl Operand<Element = T>) -> bool = comparison(|a, b| a.greater_equal(b));
        /// The larger of the two, or NaN if either is.
        fn maximum(other: impl Operand<Element = T>) -> T = binary(|a, b| a.maximum(b));
        /// The smaller of the two, or NaN if either is.
        fn minimum(other: impl Operand<Element = T>) -> T = binary(|a, b| a.minimum(b));
    }

    impl [T: Number] in Domain::ANY => {
        /// The absolute value. That of the most negative integer wraps to itself.
        fn abs() -> T::Magnitude = unary(Term::abs);
        /// The real part.
        fn real() -> T::Magnitude = unary(Term::real);
    }

    impl [T: Number] in Domain::NUMBER.strict() => {
        /// `self / |self|`, or 0 for 0.
        fn sign() -> T = unary(Term::sign);
    }

    impl [T: Number] in Domain::NUMBER => {
        /// The complex conjugate.
        fn conj() -> T = unary(Term::conj);
        /// `self * self`
        fn square() -> T = unary(Term::square);
        /// The nearest integer, with ties to even.
        fn round() -> T = unary(|x| x.rounded(UnaryOp::Round));
        /// The power. An integer to a negative power is 0, unless it is 1 or −1. A complex number to a whole power
        /// between −100 and 100 is a product, as in NumPy.
        fn pow[R: Operand](exponent: R) -> <T as Combine<R::Element>>::Common where [T: Combine<R::Element>] =
            binary(Term::pow);
    }

    impl [T: Number + Ordered] in Domain::ORDERED => {
        /// Rounds down.
        fn floor() -> T = unary(|x| x.rounded(UnaryOp::Floor));
        /// Rounds up.
        fn ceil() -> T = unary(|x| x.rounded(UnaryOp::Ceil));
        /// Rounds towards zero.
        fn trunc() -> T = unary(|x| x.rounded(UnaryOp::Trunc));
    }

    impl [T: Number + Ordered] in Domain::ORDERED_NUMBER => {
        /// The quotient, rounded down, that goes with `%`. For typed integers this is `/`.
        fn floor_divide(divisor: impl Operand<Element = T>) -> T = binary(Term::floor_divide);
    }

    impl [T: Inexact] in Domain::ANY => {
        /// The imaginary part, which is 0 for real types.
        fn imag() -> T::Magnitude = unary(Term::imag);
    }

    impl [T: Inexact] in Domain::INEXACT => {
        /// `1 / self`
        fn reciprocal() -> T = unary(Term::reciprocal);
        /// The principal square root.
        fn sqrt() -> T = unary(Term::sqrt);
        /// `e` to this power.
        fn exp() -> T = unary(Term::exp);
        /// The natural logarithm.
        fn log() -> T = unary(Term::log);
        /// The sine.
        fn sin() -> T = unary(Term::sin);
        /// The cosine.
        fn cos() -> T = unary(Term::cos);
        /// The tangent.
        fn tan() -> T = unary(Term::tan);
        /// The hyperbolic sine.
        fn sinh() -> T = unary(Term::sinh);
        /// The hyperbolic cosine.
        fn cosh() -> T = unary(Term::cosh);
        /// The hyperbolic tangent.
        fn tanh() -> T = unary(Term::tanh);
        /// `exp(self) - 1`, accurate near 0.
        fn expm1() -> T = unary(Term::expm1);
        /// `log(1 + self)`, accurate near 0.
        fn log1p() -> T = unary(Term::log1p);
        /// The logarithm to base 2.
        fn log2() -> T = unary(Term::log2);
        /// The logarithm to base 10.
        fn log10() -> T = unary(Term::log10);
        /// The inverse sine. Its branch cuts lie on the real axis, beyond ±1; the sign of zero picks the side.
        fn asin() -> T = unary(Term::asin);
        /// The inverse cosine. Its branch cuts lie on the real axis, beyond ±1.
        fn acos() -> T = unary(Term::acos);
        /// The inverse tangent. Its branch cuts lie on the imaginary axis, beyond ±i.
        fn atan() -> T = unary(Term::atan);
        /// The inverse hyperbolic sine. Its branch cuts lie on the imaginary axis, beyond ±i.
        fn asinh() -> T = unary(Term::asinh);
        /// The inverse hyperbolic cosine. Its branch cut lies on the real axis, below 1.
        fn acosh() -> T = unary(Term::acosh);
        /// The inverse hyperbolic tangent. Its branch cuts lie on the real axis, beyond ±1.
        fn atanh() -> T = unary(Term::atanh);
        /// The angle from the positive real axis, from −π to π.
        fn angle() -> T::Magnitude = unary(|z| z.imag().atan2(z.real()));
    }

    impl [T: RealFloat] in Domain::REAL_FLOAT => {
        /// The complex number with this real part. Unlike arithmetic with `i`, it keeps infinities and signed zeros.
        fn with_imag(imag: impl Operand<Element = T>) -> T::Complex = binary(|real, imag| real.with_imag(imag));
    }

    impl [T: Inexact + Ordered] in Domain::REAL_INEXACT => {
        /// Whether the sign is negative, for zeros and NaNs too.
        fn signbit() -> bool = unary(Term::sign_bit);
        /// The next float in the direction of `target`.
        fn nextafter(target: impl Operand<Element = T>) -> T = binary(Term::next_after);
        /// `log(exp(self) + exp(other))`, without overflow on the way.
        fn logaddexp(other: impl Operand<Element = T>) -> T = binary(Term::log_add_exp);
        /// The angle of the point `(x, self)`.
        fn atan2(x: impl Operand<Element = T>) -> T = binary(|y, x| y.atan2(x));
        /// `sqrt(self² + other²)`, without overflow on the way.
        fn hypot(other: impl Operand<Element = T>) -> T = binary(|a, b| a.hypot(b));
        /// This magnitude with the sign of `sign`.
        fn copysign(sign: impl Operand<Element = T>) -> T = binary(|a, b| a.copysign(b));
    }
}

#[duplicate_item(Owner; [Array]; [Expr])]
impl<T: Element> Owner<T> {
    /// Converts the element type. Floats become integers by truncation, saturating, with NaN as 0; integers wrap;
    /// anything but zero is `true`. Complex to real does not compile.
    #[track_caller]
    pub fn cast<U: Element>(&self) -> Expr<U>
    where
        T: CastTo<U>,
    {
        Expr::unary("cast", self, |x| x.cast(U::DTYPE))
    }
}

#[duplicate_item(Owner; [Array]; [Expr])]
impl<T: Ordered> Owner<T> {
    /// `self.maximum(min).minimum(max)`
    #[track_caller]
    pub fn clip(&self, min: impl Operand<Element = T>, max: impl Operand<Element = T>) -> Expr<T> {
        Expr::ternary("clip", self, min, max, |x, min, max| x.maximum(min).minimum(max))
    }
}

#[duplicate_item(Owner; [Array]; [Expr])]
impl Owner<bool> {
    /// `then` where this is true, and `otherwise` elsewhere: NumPy's `where`.
    #[track_caller]
    pub fn select<U: Element>(&self, then: impl Operand<Element = U>, otherwise: impl Operand<Element = U>) -> Expr<U> {
        Expr::ternary("select", self, then, otherwise, |mask, a, b| mask.select(a, b))
    }
}

#[duplicate_item(Owner; [DynArray]; [DynExpr])]
impl Owner {
    /// Converts the element type, as [`Array::cast`] does. Complex to real is a `DType` error.
    #[track_caller]
    pub fn cast(&self, dtype: DType) -> DynExpr {
        DynExpr::conversion(self, dtype)
    }

    /// `self.maximum(min).minimum(max)`, except that an integer bound beyond the type's range clips nothing.
    #[track_caller]
    pub fn clip(&self, min: impl DynOperand, max: impl DynOperand) -> DynExpr {
        DynExpr::clipping(self, min, max)
    }

    /// `self * factor + addend` of real floats, rounded once.
    #[track_caller]
    pub fn mul_add(&self, factor: impl DynOperand, addend: impl DynOperand) -> DynExpr {
        DynExpr::ternary("mul_add", Domain::REAL_FLOAT, self, factor, addend, Term::fma)
    }

    /// `then` where this mask is true, and `otherwise` elsewhere: NumPy's `where`.
    #[track_caller]
    pub fn select(&self, then: impl DynOperand, otherwise: impl DynOperand) -> DynExpr {
        DynExpr::choice(self, then, otherwise)
    }
}

#[duplicate_item(Owner; [Array]; [Expr])]
impl<T: RealFloat> Owner<T> {
    /// `self * factor + addend`, rounded once. It is more accurate than the two steps, and on CUDA twice as fast.
    ///
    /// ```
    /// # use ndkeel_core::{Array, Device};
    /// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
    /// let x = Array::<f32>::from_slice(&dev, &[4097.0], &[1])?;
    /// assert_eq!(x.mul_add(&x, -16785408.0).eval()?.item()?, 1.0);
    /// assert_eq!((&x * &x - 16785408.0).eval()?.item()?, 0.0);
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    #[track_caller]
    pub fn mul_add(&self, factor: impl Operand<Element = T>, addend: impl Operand<Element = T>) -> Expr<T> {
        Expr::ternary("mul_add", self, factor, addend, Term::fma)
    }
}
