//! Expressions: [`DynExpr`], and [`Expr`] as its typed view.

use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;

use super::handles::{Array, DynArray};
use crate::base::{Axes, AxisSet, DType, Element, Result, Scalar, check_shape, fail};
use crate::graph::{Fused, Lazy};
use crate::runtime::{Call, Remedy, operation};

/// Building an expression may evaluate a part of it, so both go by this name.
pub(super) fn eval_call() -> Call {
    ("eval", Remedy::MapRows).into()
}

/// Elementwise arithmetic that has not run yet. [`eval`](Self::eval) or a reduction runs it as one kernel, with no
/// temporary arrays, and reports any error made in building it.
///
/// An expression owns its operands, so later writes to them do not affect it. It is cheap to clone or to use twice,
/// but each evaluation computes it afresh. One that grows past thirty arrays, a few hundred simple operations or some
/// tens of quotients and elementary functions has its largest part evaluated early. So does one that holds more than
/// six arrays and a sixteenth of the budget.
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
    inner: DynExpr,
    element: PhantomData<T>,
}

/// An [`Expr`] whose element type is known only at run time. It promotes its operands as [`DynArray`] describes.
///
/// An error made in building it is kept, and [`dtype`](Self::dtype) or [`shape`](Self::shape) reports it at once.
#[derive(Clone)]
#[must_use = "an expression does nothing until it is evaluated or reduced"]
pub struct DynExpr {
    pub(super) fused: Result<Fused>,
}

impl DynExpr {
    /// Runs `build` on the operands, unless one of them has failed.
    #[track_caller]
    pub(super) fn build<const N: usize>(
        name: &'static str,
        operands: [Result<Fused>; N],
        build: &dyn Fn([Fused; N]) -> Result<Fused>,
    ) -> Self {
        let caller = Location::caller();
        let fused = match operands.iter().find_map(|operand| operand.as_ref().err()) {
            Some(error) => Err(error.clone()),
            None => operation(eval_call(), &[], || build(operands.map(Result::unwrap)))
                .map_err(|error| error.built_by(name, caller)),
        };
        Self { fused }
    }

    fn checked(&self) -> Result<&Fused> {
        self.fused.as_ref().map_err(Clone::clone)
    }

    /// The element type of the result.
    ///
    /// # Errors
    ///
    /// Any that was made in building the expression.
    pub fn dtype(&self) -> Result<DType> {
        Ok(self.checked()?.term.dtype())
    }

    /// The shape of the result.
    ///
    /// # Errors
    ///
    /// Any that was made in building the expression.
    pub fn shape(&self) -> Result<&[usize]> {
        Ok(&self.checked()?.shape)
    }

    /// Computes the expression into a new, dense, row-major array.
    ///
    /// # Errors
    ///
    /// The errors of [`Expr::eval`], and `DType` if a function did not take the types of its operands.
    pub fn eval(&self) -> Result<DynArray> {
        let fused = operation(eval_call(), &[], || self.checked())?;
        operation(eval_call(), &[&fused.shape], || fused.eval().map(DynArray::wrap))
    }

    pub(crate) fn into_lazy(self) -> Result<Lazy> {
        operation(eval_call(), &[], || self.fused?.into_lazy())
    }

    /// The result as a pending array, if it can be one.
    pub(crate) fn postponed(&self) -> Result<DynArray> {
        let fused = operation(eval_call(), &[], || self.checked())?;
        operation(eval_call(), &[&fused.shape], || fused.postponed().map(DynArray::wrap))
    }

    /// Adds axes of length 1, as [`Expr::expand_dims`] does.
    #[track_caller]
    pub fn expand_dims(&self, axes: impl Axes) -> Self {
        let axes = AxisSet::of(axes);
        Self::build("expand_dims", [self.fused.clone()], &|[fused]| {
            let axes = axes.resolve_added(fused.shape.len())?;
            let expanded = fused.with_axes(&axes);
            check_shape(&expanded.shape, DType::U8).map(|()| expanded)
        })
    }

    /// This expression under its own element type. If that is not `T`, evaluating it gives a `DType` error.
    #[track_caller]
    pub fn into_typed<T: Element>(self) -> Expr<T> {
        Expr::typed(Self::build("into_typed", [self.fused], &|[fused]| match fused.term.dtype() {
            dtype if dtype == T::DTYPE => Ok(fused),
            dtype => fail!(DType, "the expression gives {dtype}, not {}; `cast` it first", T::DTYPE),
        }))
    }
}

impl<T: Element> Expr<T> {
    pub(super) fn typed(inner: DynExpr) -> Self {
        Self { inner, element: PhantomData }
    }

    /// Computes the expression into a new, dense, row-major array.
    ///
    /// # Errors
    ///
    /// `Shape` if the operands do not broadcast, `DeviceMismatch` if they are on different devices, and
    /// `OutOfMemory`.
    pub fn eval(&self) -> Result<Array<T>> {
        self.inner.eval().map(Array::typed)
    }

    pub(crate) fn postponed(&self) -> Result<Array<T>> {
        self.inner.postponed().map(Array::typed)
    }

    /// Adds axes of length 1, which become `axes` of the result, without evaluating anything. An axis that is out of
    /// range or repeated is an `Axis` error of the evaluation.
    #[track_caller]
    pub fn expand_dims(&self, axes: impl Axes) -> Self {
        Self::typed(self.inner.expand_dims(axes))
    }

    /// This expression, seen without its element type.
    pub fn as_dyn(&self) -> &DynExpr {
        &self.inner
    }

    /// This expression, without its element type.
    pub fn into_dyn(self) -> DynExpr {
        self.inner
    }
}

impl From<DynArray> for DynExpr {
    fn from(array: DynArray) -> Self {
        Self { fused: Ok(Fused::array(array.into_snapshot())) }
    }
}

impl From<&DynArray> for DynExpr {
    fn from(array: &DynArray) -> Self {
        array.clone().into()
    }
}

/// An operand that acts as the scalar does. It has no device, and so cannot be evaluated alone.
impl From<Scalar> for DynExpr {
    fn from(value: Scalar) -> Self {
        Self { fused: Ok(Fused::scalar(value)) }
    }
}

impl<T: Element> From<Expr<T>> for DynExpr {
    fn from(expr: Expr<T>) -> Self {
        expr.inner
    }
}

impl<T: Element> From<Array<T>> for Expr<T> {
    fn from(array: Array<T>) -> Self {
        Self::typed(array.into_dyn().into())
    }
}

impl<T: Element> From<&Array<T>> for Expr<T> {
    fn from(array: &Array<T>) -> Self {
        array.clone().into()
    }
}

impl fmt::Debug for DynExpr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.fused {
            Ok(fused) => write!(f, "DynExpr<{}>{:?}", fused.term.dtype(), fused.shape),
            Err(error) => write!(f, "DynExpr({error:?})"),
        }
    }
}

impl<T: Element> fmt::Debug for Expr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.inner.fused {
            Ok(fused) => write!(f, "Expr<{}>{:?}", T::DTYPE, fused.shape),
            Err(error) => write!(f, "Expr<{}>({error:?})", T::DTYPE),
        }
    }
}
