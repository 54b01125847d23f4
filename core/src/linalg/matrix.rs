//! Adjoints, diagonals, traces and powers.

use super::call::FLOATS;
use super::solve::invert;
use crate::array::{Array, ArrayLike, Domain, DynArray, DynArrayLike, DynExpr, Expr, Float, on_expressions};
use crate::backend::job::Fold;
use crate::base::{Element, Number, Result, fail};
use crate::runtime::Tensor;

impl<T: Float> Array<T> {
    /// The conjugate transpose of the last two axes. That of a real array is a view.
    ///
    /// # Errors
    ///
    /// `Shape` if there are fewer than two axes.
    pub fn adjoint(&self) -> Result<Self> {
        self.as_dyn().adjoint().map(Self::typed)
    }
}

on_expressions! {
    impl [T: Float] Expr<T> { fn adjoint() -> Array<T>; }
    impl [T: Number] Expr<T> { fn matmul(other: &impl ArrayLike<T>) -> Array<T>; }
    impl [] DynExpr {
        fn adjoint() -> DynArray;
        fn matmul(other: &impl DynArrayLike) -> DynArray;
    }
}

impl DynArray {
    /// [`Array::adjoint`], for any dtype.
    pub fn adjoint(&self) -> Result<Self> {
        self.derive("adjoint", |a| a.as_matrices().and_then(|_| a.adjoint()))
    }
}

/// A view of the elements `[.., i, i + offset]`. It is empty if the offset lies outside the matrix.
///
/// # Errors
///
/// `Shape` if there are fewer than two axes.
pub fn diagonal<T: Element>(a: &impl ArrayLike<T>, offset: isize) -> Result<Array<T>> {
    dynamic::diagonal(a, offset).map(Array::typed)
}

/// The sum of a [`diagonal`]. Integers widen to 64 bits.
///
/// # Errors
///
/// `Shape` if there are fewer than two axes.
pub fn trace<T: Number>(a: &impl ArrayLike<T>, offset: isize) -> Result<Array<T::Sum>> {
    dynamic::trace(a, offset).map(Array::typed)
}

/// The product of `exponent` copies of a square matrix, by repeated squaring. 0 gives the identity, and a negative
/// exponent a power of the inverse. Integers wrap.
///
/// # Errors
///
/// `Shape` unless the matrix is square. For a negative exponent, those of [`inv`](super::inv), and `InvalidArgument`
/// for a matrix of integers.
pub fn matrix_power<T: Number>(a: &impl ArrayLike<T>, exponent: i64) -> Result<Array<T>> {
    // The untyped function would invert integers in `f64`, which `T` cannot hold.
    a.evaluated()?.derive("matrix_power", |a| power(a, exponent))
}

pub mod dynamic {
    use super::*;

    /// The untyped [`diagonal`](super::diagonal).
    pub fn diagonal(a: &impl DynArrayLike, offset: isize) -> Result<DynArray> {
        a.evaluated()?.derive("diagonal", |a| a.offset_diagonal(offset))
    }

    /// The untyped [`trace`](super::trace).
    pub fn trace(a: &impl DynArrayLike, offset: isize) -> Result<DynArray> {
        a.evaluated()?.derive("trace", |a| {
            a.offset_diagonal(offset)?.map(|x| x.cast(x.dtype().sum())).fold(Fold::Sum, &[a.rank() - 2])
        })
    }

    /// The untyped [`matrix_power`](super::matrix_power). A negative power of `bool` or integers is `f64`.
    pub fn matrix_power(a: &impl DynArrayLike, exponent: i64) -> Result<DynArray> {
        let domain = if exponent < 0 { FLOATS } else { Domain::ANY };
        domain.derive("matrix_power", [a], |[a]| power(a, exponent))
    }
}

fn power(a: &Tensor, exponent: i64) -> Result<Tensor> {
    let n = a.square_size()?;
    if exponent == 0 {
        return Tensor::identity(a.device(), a.dtype(), &a.shape()[..a.rank() - 2], n);
    }
    if exponent < 0 && !a.dtype().is_float() {
        fail!(InvalidArgument, "a matrix of {} has no negative powers; `cast` it to a float type", a.dtype());
    }
    let (base, exponent) = (if exponent < 0 { invert(a)?.checked()? } else { a.clone() }, exponent.unsigned_abs());
    (0..exponent.ilog2()).rev().try_fold(base.clone(), |power, bit| {
        let square = power.matmul(&power)?;
        if exponent >> bit & 1 == 1 { square.matmul(&base) } else { Ok(square) }
    })
}
