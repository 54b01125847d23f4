//! The operands of expressions, and the building of a typed expression from them.

use super::expr::{DynExpr, Expr};
use super::handles::{Array, DynArray};
use crate::base::{Element, Result, Scalar};
use crate::graph::{Fused, Term};

/// An [`Array`] or an [`Expr`], by value or by reference, or a scalar.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an operand of a typed expression",
    note = "operands are arrays, expressions, and scalars of an element type: write `n as f32`, `*x` or `result?`"
)]
pub trait Operand: DynOperand {
    /// Its element type.
    type Element: Element;
}

/// Any [`Operand`], a [`Scalar`], or a [`DynArray`] or [`DynExpr`], by value or by reference.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an operand of an expression",
    note = "operands are arrays, expressions, and scalars of an element type: write `n as i64`, `*x` or `result?`"
)]
pub trait DynOperand: sealed::IntoFused {}

mod sealed {
    pub trait IntoFused {
        fn into_fused(self) -> super::Result<super::Fused>;
    }
}

macro_rules! operands {
    ($($(for<$element:ident>)? [$operand:ty] |$this:ident| $fused:expr;)*) => {$(
        $(impl<$element: Element> Operand for $operand {
            type Element = $element;
        })?
        impl$(<$element: Element>)? DynOperand for $operand {}
        impl$(<$element: Element>)? sealed::IntoFused for $operand {
            fn into_fused(self) -> Result<Fused> {
                let $this = self;
                $fused
            }
        }
    )*};
}
operands! {
    for<T> [T] |value| Scalar::from(value).into_fused();
    for<T> [Array<T>] |array| array.into_dyn().into_fused();
    for<T> [&Array<T>] |array| array.as_dyn().into_fused();
    for<T> [Expr<T>] |expr| expr.into_dyn().fused;
    for<T> [&Expr<T>] |expr| expr.as_dyn().fused.clone();
    [Scalar] |value| Ok(Fused::scalar(value));
    [DynArray] |array| Ok(Fused::array(array.into_snapshot()));
    [&DynArray] |array| Ok(Fused::array(array.snapshot().clone()));
    [DynExpr] |expr| expr.fused;
    [&DynExpr] |expr| expr.fused.clone();
}

/// Builders of typed expressions. They check no element type, since the compiler has.
impl<T: Element> Expr<T> {
    #[track_caller]
    fn fuse<const N: usize>(
        name: &'static str,
        operands: [Result<Fused>; N],
        formula: &dyn Fn([&Term; N]) -> Term,
    ) -> Self {
        Self::typed(DynExpr::build(name, operands, &|operands| Fused::apply(operands, formula)))
    }

    #[track_caller]
    pub(crate) fn unary(name: &'static str, operand: impl Operand, formula: fn(&Term) -> Term) -> Self {
        Self::fuse(name, [operand.into_fused()], &|[x]| formula(x))
    }

    /// A real operand beside a complex one becomes complex first.
    #[track_caller]
    pub(crate) fn binary(
        name: &'static str,
        left: impl Operand,
        right: impl Operand,
        formula: fn(&Term, &Term) -> Term,
    ) -> Self {
        Self::fuse(name, [left.into_fused(), right.into_fused()], &|[a, b]| {
            if a.dtype() == b.dtype() {
                return formula(a, b);
            }
            let dtype = a.dtype().promote(b.dtype());
            formula(&a.cast(dtype), &b.cast(dtype))
        })
    }

    #[track_caller]
    pub(crate) fn comparison(
        name: &'static str,
        left: impl Operand,
        right: impl Operand,
        formula: fn(&Term, &Term) -> Term,
    ) -> Self {
        Self::binary(name, left, right, formula)
    }

    #[track_caller]
    pub(crate) fn ternary(
        name: &'static str,
        a: impl Operand,
        b: impl Operand,
        c: impl Operand,
        formula: fn(&Term, &Term, &Term) -> Term,
    ) -> Self {
        Self::fuse(name, [a.into_fused(), b.into_fused(), c.into_fused()], &|[a, b, c]| formula(a, b, c))
    }
}
