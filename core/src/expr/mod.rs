//! Elementwise expressions: built lazily, and run as one kernel.

mod compile;
mod complex;
mod complex_inverse;
mod functions;
mod fuse;
mod lazy;
mod lower;
mod operators;
mod reductions;
mod term;

pub(crate) use compile::Compiled;
pub(crate) use fuse::Piece;
pub(crate) use lazy::Lazy;
pub use operators::ScalarOps;
pub(crate) use term::Term;

use std::fmt;
use std::marker::PhantomData;

use crate::health::operation;
use crate::scalar::Scalar;
use crate::{Array, Element, Result};

/// Elementwise arithmetic that has not run yet. [`eval`](Self::eval) or a reduction runs it as one kernel, with no
/// temporary arrays, and reports any error made in building it.
///
/// An expression owns its operands, so later writes to them do not affect it. It is cheap to clone or to use twice,
/// but each evaluation computes it afresh. One that grows past six arrays, a few hundred simple operations or some
/// tens of quotients and elementary functions has its largest part evaluated early.
///
/// ```
/// # use ndkeel_core::{Array, Device};
/// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
/// let a = Array::<f64>::from_slice(&dev, &[3.0, -4.0], &[2])?;
/// let squares = &a * &a;
/// assert_eq!(squares.sum(..)?.item()?, 25.0);
/// assert_eq!(a.less(0.0).select(0.0, squares).eval()?.to_vec()?, [9.0, 0.0]);
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
#[derive(Clone)]
#[must_use = "an expression does nothing until it is evaluated or reduced"]
pub struct Expr<T> {
    piece: Result<Piece>,
    element: PhantomData<T>,
}

/// An [`Array`] or an [`Expr`], by value or by reference, or a scalar.
pub trait Operand: sealed::Operand {
    /// Its element type.
    type Element: Element;
}

pub(crate) mod sealed {
    pub trait Operand {
        fn into_piece(self) -> crate::Result<super::Piece>;
    }
}

macro_rules! operands {
    ($($operand:ty, |$this:ident| $piece:expr;)*) => {$(
        impl<T: Element> Operand for $operand {
            type Element = T;
        }
        impl<T: Element> sealed::Operand for $operand {
            fn into_piece(self) -> Result<Piece> {
                let $this = self;
                $piece
            }
        }
    )*};
}
operands! {
    T, |value| Ok(Piece::scalar(Term::scalar(Scalar::new(value))));
    Array<T>, |array| Ok(Piece::array(array.tensor));
    &Array<T>, |array| Ok(Piece::array(array.tensor.clone()));
    Expr<T>, |expr| expr.piece;
    &Expr<T>, |expr| expr.piece.clone();
}

impl<T: Element> Expr<T> {
    /// Computes the expression into a new, dense, row-major array.
    ///
    /// # Errors
    ///
    /// `Shape` if the operands do not broadcast, `DeviceMismatch` if they are on different devices, and
    /// `OutOfMemory`.
    pub fn eval(&self) -> Result<Array<T>> {
        let piece = operation("eval", &[], || self.piece.as_ref().map_err(Clone::clone))?;
        operation("eval", &[&piece.shape], || piece.eval().map(Array::wrap))
    }

    fn fuse<const N: usize>(operands: [Result<Piece>; N], formula: &dyn Fn([&Term; N]) -> Term) -> Self {
        let piece = match operands.iter().find_map(|operand| operand.as_ref().err()) {
            Some(error) => Err(error.clone()),
            None => operation("eval", &[], || Piece::fuse(operands.map(Result::unwrap), formula)),
        };
        Self { piece, element: PhantomData }
    }

    fn unary(operand: impl Operand, formula: fn(&Term) -> Term) -> Self {
        Self::fuse([operand.into_piece()], &|[x]| formula(x))
    }

    /// A real operand beside a complex one becomes complex first.
    fn binary(left: impl Operand, right: impl Operand, formula: fn(&Term, &Term) -> Term) -> Self {
        Self::fuse([left.into_piece(), right.into_piece()], &|[a, b]| {
            if a.dtype() == b.dtype() {
                return formula(a, b);
            }
            let dtype = if b.dtype().is_complex() { b.dtype() } else { a.dtype() };
            formula(&a.cast(dtype), &b.cast(dtype))
        })
    }
}

impl<T: Element> From<Array<T>> for Expr<T> {
    fn from(array: Array<T>) -> Self {
        Self { piece: Ok(Piece::array(array.tensor)), element: PhantomData }
    }
}

impl<T: Element> From<&Array<T>> for Expr<T> {
    fn from(array: &Array<T>) -> Self {
        array.clone().into()
    }
}

impl<T: Element> fmt::Debug for Expr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.piece {
            Ok(piece) => write!(f, "Expr<{}>{:?}", T::DTYPE, piece.shape),
            Err(error) => write!(f, "Expr<{}>({error:?})", T::DTYPE),
        }
    }
}
