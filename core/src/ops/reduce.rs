//! Reductions. On an expression they run fused with it.

use duplicate::duplicate_item;

use crate::array::{Array, Domain, DynArray, DynExpr, DynOperand, Expr, Handle, Inexact};
use crate::backend::job::{Fold, StatisticKind};
use crate::base::{Axes, AxisSet, DType, Element, Ordered, Result, fail};
use crate::graph::{Lazy, Term};
use crate::runtime::{Call, IntegerRange, Remedy, Tensor, operation};

pub(super) const MOMENTS: Domain = Domain::INEXACT.or_double();

type Reduction<'a> = &'a dyn Fn(&Lazy, &[usize]) -> Result<Tensor>;

/// Reductions. Each takes an axis, several, `..` for all, or any of these in [`KeepDims`](crate::KeepDims),
/// and returns `Axis` for one that is out of range or repeated.
#[duplicate_item(
    Generics      Owner       Sums             Truths         Counts;
    [T: Element]  [Array<T>]  [Array<T::Sum>]  [Array<bool>]  [Array<i64>];
    [T: Element]  [Expr<T>]   [Array<T::Sum>]  [Array<bool>]  [Array<i64>];
    []            [DynArray]  [DynArray]       [DynArray]     [DynArray];
    []            [DynExpr]   [DynArray]       [DynArray]     [DynArray];
)]
impl<Generics> Owner {
    /// The sum. Integers widen to 64 bits; floats have at least pairwise accuracy along every axis. Halves are added
    /// in `f32`, and rounded at the end.
    pub fn sum(&self, axes: impl Axes) -> Result<Sums> {
        reduce("sum", Domain::ANY, self, axes, &|x, axes| {
            x.map(|x| x.cast(x.dtype().sum())).fold_then(Fold::Sum, axes, None)
        })
    }

    /// The product. Integers widen to 64 bits. Floats are carried with twice their digits and an unlimited
    /// exponent, so only the result can overflow or underflow, and many factors do not make it drift.
    pub fn prod(&self, axes: impl Axes) -> Result<Sums> {
        reduce("prod", Domain::ANY, self, axes, &|x, axes| x.map(|x| x.cast(x.dtype().sum())).fold(Fold::Product, axes))
    }

    /// Whether any element is not zero.
    pub fn any(&self, axes: impl Axes) -> Result<Truths> {
        reduce("any", Domain::ANY, self, axes, &Lazy::any)
    }

    /// Whether no element is zero.
    pub fn all(&self, axes: impl Axes) -> Result<Truths> {
        reduce("all", Domain::ANY, self, axes, &|x, axes| x.any_or_all(Fold::Min, axes))
    }

    /// How many elements are not zero.
    pub fn count_nonzero(&self, axes: impl Axes) -> Result<Counts> {
        reduce("count_nonzero", Domain::ANY, self, axes, &Lazy::count_nonzero)
    }
}

/// Extremes. Each returns `Shape` for an axis of length 0.
#[duplicate_item(
    Generics      Owner       Values      Indices;
    [T: Ordered]  [Array<T>]  [Array<T>]  [Array<i64>];
    [T: Ordered]  [Expr<T>]   [Array<T>]  [Array<i64>];
    []            [DynArray]  [DynArray]  [DynArray];
    []            [DynExpr]   [DynArray]  [DynArray];
)]
impl<Generics> Owner {
    /// The maximum, or NaN if there is one.
    pub fn max(&self, axes: impl Axes) -> Result<Values> {
        reduce("max", Domain::ORDERED, self, axes, &|x, axes| x.fold_then(Fold::Max, axes, None))
    }

    /// The minimum, or NaN if there is one.
    pub fn min(&self, axes: impl Axes) -> Result<Values> {
        reduce("min", Domain::ORDERED, self, axes, &|x, axes| x.fold_then(Fold::Min, axes, None))
    }

    /// The position of the first NaN, or else of the first maximum. Over several axes it is row-major.
    pub fn argmax(&self, axes: impl Axes) -> Result<Indices> {
        reduce("argmax", Domain::ORDERED, self, axes, &|x, axes| x.position_of(Fold::ArgMax, axes))
    }

    /// The position of the first NaN, or else of the first minimum. Over several axes it is row-major.
    pub fn argmin(&self, axes: impl Axes) -> Result<Indices> {
        reduce("argmin", Domain::ORDERED, self, axes, &|x, axes| x.position_of(Fold::ArgMin, axes))
    }
}

/// Moments. Each is NaN over an axis of length 0. Those of halves are computed in `f32`, and rounded at the end.
#[duplicate_item(
    Generics      Owner       Values      Reals;
    [T: Inexact]  [Array<T>]  [Array<T>]  [Array<T::Magnitude>];
    [T: Inexact]  [Expr<T>]   [Array<T>]  [Array<T::Magnitude>];
    []            [DynArray]  [DynArray]  [DynArray];
    []            [DynExpr]   [DynArray]  [DynArray];
)]
impl<Generics> Owner {
    /// The mean.
    pub fn mean(&self, axes: impl Axes) -> Result<Values> {
        reduce("mean", MOMENTS, self, axes, &|x, axes| x.corrected_mean(axes, 0.0, Finish::NOTHING))
    }

    /// The mean squared distance from the mean.
    pub fn var(&self, axes: impl Axes) -> Result<Reals> {
        self.var_with(axes, 0.0)
    }

    /// Like [`var`](Self::var), but divides by the count less `correction`, or by 0 if that is negative. For an
    /// unbiased estimate, give 1.
    ///
    /// # Errors
    ///
    /// `InvalidArgument` if `correction` is not finite.
    pub fn var_with(&self, axes: impl Axes, correction: f64) -> Result<Reals> {
        reduce("var", MOMENTS, self, axes, &|x, axes| x.variance(axes, correction, Finish::NOTHING))
    }

    /// The square root of [`var`](Self::var).
    pub fn std(&self, axes: impl Axes) -> Result<Reals> {
        self.std_with(axes, 0.0)
    }

    /// The square root of [`var_with`](Self::var_with).
    ///
    /// # Errors
    ///
    /// `InvalidArgument` if `correction` is not finite.
    pub fn std_with(&self, axes: impl Axes, correction: f64) -> Result<Reals> {
        reduce("std", MOMENTS, self, axes, &|x, axes| x.variance(axes, correction, Finish::ROOT))
    }
}

/// The last steps of a mean or a variance.
#[derive(Clone, Copy)]
struct Finish {
    takes_root: bool,
    narrow: Option<DType>,
}

impl Finish {
    const NOTHING: Self = Self { takes_root: false, narrow: None };
    const ROOT: Self = Self { takes_root: true, narrow: None };

    fn of(self, mean: Term) -> Term {
        let result = if self.takes_root { mean.sqrt() } else { mean };
        result.cast(self.narrow.unwrap_or(result.dtype()))
    }
}

pub(super) fn reduce<R: Handle>(
    name: &'static str,
    domain: Domain,
    operand: impl DynOperand,
    axes: impl Axes,
    reduction: Reduction,
) -> Result<R> {
    let call = (name, Remedy::FoldRows);
    let values = Lazy::of(call, operand)?;
    values.reduce(call, &AxisSet::of(axes), &|x, axes| reduction(&*domain.promote_lazy(x)?, axes)).map(R::from_tensor)
}

impl Lazy {
    /// The operand of a public call, not yet evaluated.
    pub fn of(call: impl Into<Call>, operand: impl DynOperand) -> Result<Self> {
        operation(call, &[], || operand.into_fused()?.into_lazy())
    }

    /// Runs a reduction as a public call.
    pub fn reduce(&self, call: impl Into<Call>, axes: &AxisSet, reduction: Reduction) -> Result<Tensor> {
        operation(call, &[&self.shape], || {
            let folded = axes.resolve(self.shape.len())?;
            let out = reduction(self, &folded)?;
            if axes.keep_dims { self.restore_axes(&out, &folded) } else { Ok(out) }
        })
    }

    /// `finish` of the sum over the count less `correction`.
    fn corrected_mean(&self, axes: &[usize], correction: f64, finish: Finish) -> Result<Tensor> {
        let count = (self.count_along(axes) as f64 - correction).max(0.0);
        let kind = if finish.takes_root { StatisticKind::RootMean } else { StatisticKind::Mean };
        if finish.narrow.is_none()
            && self.fold_as_formula(Fold::Sum, axes).is_none()
            && let Some(mean) = self.offer_statistic(kind, count, axes)?
        {
            return Ok(mean);
        }
        let count = Term::parameter(self.term.dtype().computed().real(), count);
        self.fold_then(Fold::Sum, axes, Some(&|sum| finish.of(sum.map_parts(|part| part / &count))))
    }

    /// Takes the mean, or that of a sample, first, since the formula with one sum cancels where the mean is large.
    fn variance(&self, axes: &[usize], correction: f64, finish: Finish) -> Result<Tensor> {
        if !correction.is_finite() {
            fail!(InvalidArgument, "the correction must be finite, but is {correction}");
        }
        let dtype = self.term.dtype();
        if dtype.is_storage_only() {
            return self.map(Term::widened).variance(axes, correction, Finish { narrow: Some(dtype), ..finish });
        }
        let (count, sample) = (self.count_along(axes) as f64, self.sample_along(axes));
        let mean =
            self.restore_axes(&sample.as_ref().unwrap_or(self).corrected_mean(axes, 0.0, Finish::NOTHING)?, axes)?;
        let deviations = self.map(|x| x - mean.term());
        if sample.is_none() {
            return deviations.map(Term::abs_squared).corrected_mean(axes, correction, finish);
        }
        // Two sums in one pass, as the parts of a complex one. The first corrects for the sample's error.
        let sums = deviations.map(|x| x.with_imag(x.square())).fold(Fold::Sum, axes)?;
        let (sum, squares) = (sums.term().real(), sums.term().imag());
        let [count, divisor] = [count, (count - correction).max(0.0)].map(|it| Term::parameter(sum.dtype(), it));
        let corrected = (&squares - &sum * (&sum / count)).maximum(0.0);
        let has_overflowed = squares.is_inf() & sum.is_finite();
        finish.of(has_overflowed.select(&squares, corrected) / divisor).eval(&self.device, sums.shape())
    }

    /// The first eighth of each lane, if these are real values that would otherwise be read from memory twice. However
    /// they are ordered, their mean squared distance from the sample's mean is at most eight variances.
    fn sample_along(&self, axes: &[usize]) -> Option<Self> {
        const SHARE: usize = 8;
        const FEWEST: usize = 1 << 20;
        let axis = axes.iter().copied().filter(|&axis| self.shape[axis] >= SHARE).min()?;
        let is_large = self.shape.iter().product::<usize>() >= FEWEST && !self.term.dtype().is_complex();
        (is_large && self.fold_as_formula(Fold::Sum, axes).is_none()).then(|| {
            let mut shape = self.shape.clone();
            shape[axis] = shape[axis].div_ceil(SHARE);
            let term = self.term.viewed(&self.shape, &|it| it.narrow(axis, 0, shape[axis].min(it.shape[axis])));
            Self::new(&self.device, &shape, term)
        })
    }

    pub fn norm(&self, axes: &[usize]) -> Result<Tensor> {
        if self.count_along(axes) == 0 {
            return self.map(|x| x.real()).fold(Fold::Sum, axes);
        }
        if let Some(norm) = self.offer_statistic(StatisticKind::Norm, 1.0, axes)? {
            return Ok(norm);
        }
        let scale = self.map(|x| x.real().abs().maximum(x.imag().abs())).fold(Fold::Max, axes)?;
        // A power of two near the largest element, so that scaling is exact. For zero, infinity and NaN it is 1.
        scale
            .modify(|largest| (largest.greater(0.0) & largest.is_finite()).select(largest.power_of_two_below(), 1.0))?;
        let divisor = self.restore_axes(&scale, axes)?.term();
        let norm = self.map(|x| x.map_parts(|part| part / &divisor).abs_squared()).fold(Fold::Sum, axes)?;
        norm.modify(|sum| sum.sqrt() * scale.term())?;
        Ok(norm)
    }

    /// A sum of the same type, in which integers wrap.
    pub fn wrapping_sum(&self, axes: &[usize]) -> Result<Tensor> {
        let dtype = self.term.dtype();
        let wide = if dtype.is_float() { dtype } else { DType::U64 };
        self.map(|x| x.cast(wide)).fold(Fold::Sum, axes)?.cast(dtype)
    }

    /// `fold` is `ArgMax` or `ArgMin`.
    fn position_of(&self, fold: Fold, axes: &[usize]) -> Result<Tensor> {
        Ok(self.fold(fold, axes)?.within(IntegerRange::below(self.count_along(axes))))
    }

    pub fn count_nonzero(&self, axes: &[usize]) -> Result<Tensor> {
        self.map(|x| x.is_nonzero().cast(DType::I64)).fold(Fold::Sum, axes)
    }

    pub fn any(&self, axes: &[usize]) -> Result<Tensor> {
        self.any_or_all(Fold::Max, axes)
    }

    /// `fold` is `Max` for any, and `Min` for all.
    fn any_or_all(&self, fold: Fold, axes: &[usize]) -> Result<Tensor> {
        let truth = self.map(Term::is_nonzero);
        if self.count_along(axes) > 0 {
            return truth.fold(fold, axes);
        }
        let identity = if fold == Fold::Max { Fold::Sum } else { Fold::Product };
        truth.fold(identity, axes)
    }
}
