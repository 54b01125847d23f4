//! The arguments that may be an array or an expression.

use std::borrow::Cow;
use std::ops::Deref;

use duplicate::duplicate_item;

use super::expr::{DynExpr, Expr};
use super::handles::{Array, DynArray};
use crate::base::{Element, Result, Scalar};

/// An [`Array<T>`] or an [`Expr<T>`], or a pointer to either, such as an `Arc`. For a [`DynArray`] or a [`DynExpr`],
/// `T` is [`Scalar`].
///
/// ```
/// # use ndkeel_core::{Array, Device, linalg};
/// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
/// let (eye, b) = (Array::<f64>::eye(&dev, 2)?, Array::from_slice(&dev, &[9.0, 4.0], &[2])?);
/// assert_eq!(linalg::solve(&(2.0 * eye), &b.sqrt())?.to_vec()?, [1.5, 1.0]);
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an array or an expression of `{T}`",
    note = "for another element type, write `&x.cast::<{T}>()`; for a `Result`, add `?`",
    note = "data on the host becomes an array by `Array::from_slice`, and a `DynArray` by `.into_typed()?`"
)]
pub trait ArrayLike<T>: DynArrayLike {}

/// Any [`ArrayLike`], whatever its element type.
#[diagnostic::on_unimplemented(message = "`{Self}` is not an array or an expression", note = "for a `Result`, add `?`")]
pub trait DynArrayLike {
    /// The array. An expression is computed only once its elements are needed, so a kernel may still take it in.
    #[doc(hidden)]
    fn evaluated(&self) -> Result<Cow<'_, DynArray>>;

    /// The same values, as an expression.
    #[doc(hidden)]
    fn to_expr(&self) -> DynExpr;
}

impl DynArrayLike for DynArray {
    fn evaluated(&self) -> Result<Cow<'_, DynArray>> {
        Ok(Cow::Borrowed(self))
    }

    fn to_expr(&self) -> DynExpr {
        self.into()
    }
}

impl DynArrayLike for DynExpr {
    fn evaluated(&self) -> Result<Cow<'_, DynArray>> {
        self.postponed().map(Cow::Owned)
    }

    fn to_expr(&self) -> DynExpr {
        self.clone()
    }
}

#[duplicate_item(Owner; [Array]; [Expr])]
impl<T: Element> DynArrayLike for Owner<T> {
    fn evaluated(&self) -> Result<Cow<'_, DynArray>> {
        self.as_dyn().evaluated()
    }

    fn to_expr(&self) -> DynExpr {
        self.as_dyn().to_expr()
    }
}

#[diagnostic::do_not_recommend]
impl<P: Deref<Target: DynArrayLike>> DynArrayLike for P {
    fn evaluated(&self) -> Result<Cow<'_, DynArray>> {
        (**self).evaluated()
    }

    fn to_expr(&self) -> DynExpr {
        (**self).to_expr()
    }
}

impl<T: Element> ArrayLike<T> for Array<T> {}
impl<T: Element> ArrayLike<T> for Expr<T> {}
impl ArrayLike<Scalar> for DynArray {}
impl ArrayLike<Scalar> for DynExpr {}
#[diagnostic::do_not_recommend]
impl<T, P: Deref<Target: ArrayLike<T>>> ArrayLike<T> for P {}

/// The arrays of a list of arguments.
pub(crate) fn all_evaluated(arguments: &[impl DynArrayLike]) -> Result<Vec<Cow<'_, DynArray>>> {
    arguments.iter().map(DynArrayLike::evaluated).collect()
}

/// Gives expressions the methods of their arrays.
macro_rules! on_expressions {
    ($(impl [$($generics:tt)*] $owner:ty {
        $(fn $name:ident $([$($parameters:tt)*])? ($($argument:ident: $kind:ty),*) -> $out:ty;)*
    })*) => {$(
        impl<$($generics)*> $owner {$(
            #[doc = concat!("[`", stringify!($name), "`](crate::Array::", stringify!($name), ") of the result.")]
            pub fn $name<$($($parameters)*)?>(&self, $($argument: $kind),*) -> $crate::base::Result<$out> {
                self.postponed()?.$name($($argument),*)
            }
        )*}
    )*};
}
pub(crate) use on_expressions;
