//! Reductions and scans that leave NaNs out. On an expression they run fused with it.

use duplicate::duplicate_item;

use super::reduce::{MOMENTS, reduce};
use super::scan::scan;
use crate::array::{Array, Domain, DynArray, DynExpr, Expr, Handle, Inexact};
use crate::backend::job::Fold;
use crate::base::{Axes, Axis, DType, Layout, Ordered, Result, fail};
use crate::graph::{Lazy, Term};
use crate::runtime::{IntegerRange, Tensor};

/// Sums and moments without NaNs. Each takes axes as its plain form does. A complex number is NaN if either part is.
#[duplicate_item(
    Generics      Owner       Values      Reals;
    [T: Inexact]  [Array<T>]  [Array<T>]  [Array<T::Magnitude>];
    [T: Inexact]  [Expr<T>]   [Array<T>]  [Array<T::Magnitude>];
    []            [DynArray]  [DynArray]  [DynArray];
    []            [DynExpr]   [DynArray]  [DynArray];
)]
impl<Generics> Owner {
    /// The [`sum`](Self::sum), with 0 for each NaN.
    pub fn nansum(&self, axes: impl Axes) -> Result<Values> {
        reduce("nansum", Domain::ANY, self, axes, &|x, axes| {
            x.map(|x| nan_to(x, 0.0).cast(x.dtype().sum())).fold_then(Fold::Sum, axes, None)
        })
    }

    /// The [`prod`](Self::prod), with 1 for each NaN.
    pub fn nanprod(&self, axes: impl Axes) -> Result<Values> {
        reduce("nanprod", Domain::ANY, self, axes, &|x, axes| {
            x.map(|x| nan_to(x, 1.0).cast(x.dtype().sum())).fold(Fold::Product, axes)
        })
    }

    /// The [`cumulative_sum`](Self::cumulative_sum), with 0 for each NaN.
    pub fn nancumsum(&self, axis: impl Axis) -> Result<Values> {
        scan("nancumsum", DynExpr::unary("nancumsum", Domain::ANY, self, |x| nan_to(x, 0.0)), axis, Fold::Sum)
            .map(Handle::from_tensor)
    }

    /// The [`cumulative_prod`](Self::cumulative_prod), with 1 for each NaN.
    pub fn nancumprod(&self, axis: impl Axis) -> Result<Values> {
        let factors = DynExpr::unary("nancumprod", Domain::ANY, self, |x| nan_to(x, 1.0));
        scan("nancumprod", factors, axis, Fold::Product).map(Handle::from_tensor)
    }

    /// The mean of the elements that are not NaN, or NaN if there are none.
    ///
    /// ```
    /// # use ndkeel_core::{Array, Device};
    /// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
    /// let a = Array::from_slice(&dev, &[1.0, f64::NAN, 4.0], &[3])?;
    /// assert_eq!(a.nanmean(..)?.item()?, 2.5);
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    pub fn nanmean(&self, axes: impl Axes) -> Result<Values> {
        reduce("nanmean", MOMENTS, self, axes, &|x, axes| {
            x.eval_folded(&x.mean_and_count(axes)?[0].cast(x.term.dtype()), axes)
        })
    }

    /// The [`var`](Self::var) of the elements that are not NaN.
    pub fn nanvar(&self, axes: impl Axes) -> Result<Reals> {
        self.nanvar_with(axes, 0.0)
    }

    /// The [`var_with`](Self::var_with) of the elements that are not NaN, or NaN if there are at most `correction`.
    ///
    /// # Errors
    ///
    /// `InvalidArgument` if `correction` is not finite.
    pub fn nanvar_with(&self, axes: impl Axes, correction: f64) -> Result<Reals> {
        reduce("nanvar", MOMENTS, self, axes, &|x, axes| x.nan_variance(axes, correction, Term::clone))
    }

    /// The square root of [`nanvar`](Self::nanvar).
    pub fn nanstd(&self, axes: impl Axes) -> Result<Reals> {
        self.nanstd_with(axes, 0.0)
    }

    /// The square root of [`nanvar_with`](Self::nanvar_with).
    ///
    /// # Errors
    ///
    /// `InvalidArgument` if `correction` is not finite.
    pub fn nanstd_with(&self, axes: impl Axes, correction: f64) -> Result<Reals> {
        reduce("nanstd", MOMENTS, self, axes, &|x, axes| x.nan_variance(axes, correction, Term::sqrt))
    }
}

/// Extremes without NaNs. Each returns `Shape` for an axis of length 0.
#[duplicate_item(
    Generics      Owner       Values      Indices;
    [T: Ordered]  [Array<T>]  [Array<T>]  [Array<i64>];
    [T: Ordered]  [Expr<T>]   [Array<T>]  [Array<i64>];
    []            [DynArray]  [DynArray]  [DynArray];
    []            [DynExpr]   [DynArray]  [DynArray];
)]
impl<Generics> Owner {
    /// The maximum, which is NaN only if all elements are.
    pub fn nanmax(&self, axes: impl Axes) -> Result<Values> {
        reduce("nanmax", Domain::ORDERED, self, axes, &|x, axes| x.nan_extreme(Fold::Max, axes))
    }

    /// The minimum, which is NaN only if all elements are.
    pub fn nanmin(&self, axes: impl Axes) -> Result<Values> {
        reduce("nanmin", Domain::ORDERED, self, axes, &|x, axes| x.nan_extreme(Fold::Min, axes))
    }

    /// The position of the first [`nanmax`](Self::nanmax). Over several axes it is row-major.
    ///
    /// # Errors
    ///
    /// `InvalidArgument` if some lane holds only NaNs. Checking for that waits for the device.
    pub fn nanargmax(&self, axes: impl Axes) -> Result<Indices> {
        reduce("nanargmax", Domain::ORDERED, self, axes, &|x, axes| x.nan_position(Fold::ArgMax, axes))
    }

    /// The position of the first [`nanmin`](Self::nanmin). Over several axes it is row-major.
    ///
    /// # Errors
    ///
    /// Those of [`nanargmax`](Self::nanargmax).
    pub fn nanargmin(&self, axes: impl Axes) -> Result<Indices> {
        reduce("nanargmin", Domain::ORDERED, self, axes, &|x, axes| x.nan_position(Fold::ArgMin, axes))
    }
}

fn nan_to(x: &Term, value: f64) -> Term {
    x.is_nan().select(x.like(value), x)
}

/// Real floats as unsigned integers of the same order, in which NaN loses to everything under `fold`. A lane of NaNs
/// can then be told from one of infinities, in one pass.
fn ranks(x: &Term, fold: Fold) -> Term {
    let x = x.widened();
    let (bits, sign) = (x.bitcast(x.dtype().bits()), x.like(-0.0).bitcast(x.dtype().bits()));
    let loser = if matches!(fold, Fold::Max | Fold::ArgMax) { bits.like(0.0) } else { !bits.like(0.0) };
    x.is_nan().select(loser, bits.less(&sign).select(&bits | &sign, !bits.clone()))
}

/// The inverse of [`ranks`]. The bits of both losers are NaNs.
fn from_rank(rank: Term, dtype: DType) -> Term {
    let sign = Term::constant(dtype, -0.0).bitcast(rank.dtype());
    rank.less(&sign).select(!rank.clone(), &rank ^ &sign).bitcast(dtype)
}

impl Lazy {
    /// The mean and the number of the elements that are not NaN, with `axes` kept.
    fn mean_and_count(&self, axes: &[usize]) -> Result<[Term; 2]> {
        let counted = (!self.term.is_nan()).cast(self.term.dtype().computed().real());
        let [sum, count] = self.map(|x| nan_to(&x.widened(), 0.0)).sums_beside(&counted, axes)?;
        Ok([sum.map_parts(|part| part / &count), count])
    }

    fn nan_variance(&self, axes: &[usize], correction: f64, finish: fn(&Term) -> Term) -> Result<Tensor> {
        if !correction.is_finite() {
            fail!(InvalidArgument, "the correction must be finite, but is {correction}");
        }
        let [mean, count] = self.mean_and_count(axes)?;
        let mean = mean.eval(&self.device, &self.shape_keeping(axes))?;
        let squares = self.map(Term::widened).map(|x| (!x.is_nan()).select((x - mean.term()).abs_squared(), 0.0));
        let divisor = &count - Term::parameter(count.dtype(), correction);
        let variance = squares.fold_keeping_axes(Fold::Sum, axes)?.term() / &divisor;
        self.eval_folded(&finish(&divisor.greater(0.0).select(variance, f64::NAN)).cast(self.term.dtype().real()), axes)
    }

    fn nan_extreme(&self, fold: Fold, axes: &[usize]) -> Result<Tensor> {
        if !self.term.dtype().is_float() {
            return self.fold_then(fold, axes, None);
        }
        let (best, dtype) = (self.map(|x| ranks(x, fold)).fold_then(fold, axes, None)?, self.term.dtype());
        best.map(|rank| from_rank(rank, dtype.computed()).cast(dtype)).eval()
    }

    fn nan_position(&self, fold: Fold, axes: &[usize]) -> Result<Tensor> {
        // Adding zero makes the two zeros tie.
        let positions =
            self.map(|x| if x.dtype().is_float() { ranks(&(x + 0.0), fold) } else { x.clone() }).fold(fold, axes)?;
        if self.term.dtype().is_float() {
            let first = |layout: Layout| axes.iter().fold(layout, |layout, &axis| layout.narrow(axis, 0, 1));
            let starts_with_nan = self.term.viewed(&self.shape, &first).is_nan();
            if self.restore_axes(&positions, axes)?.map(|position| position.equal(0.0) & starts_with_nan).finds_any()? {
                fail!(InvalidArgument, "a lane holds only NaNs, so no position is that of its extreme");
            }
        }
        Ok(positions.within(IntegerRange::below(self.count_along(axes))))
    }
}
