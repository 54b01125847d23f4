//! Medians and quantiles, read from a sort.

use duplicate::duplicate_item;
use num_traits::AsPrimitive;

use super::quantile_method::QuantileMethod;
use crate::array::{Array, Domain, DynArray, DynExpr, Expr, Handle, RealFloat};
use crate::base::{Axes, AxisSet, DType, Dims, Result, check_shape, fail, join};
use crate::graph::{Lazy, Term};
use crate::runtime::{Remedy, Tensor, operation};

const REALS: Domain = Domain::REAL_FLOAT.or_double();
/// The places for up to this many counts are found more quickly than the device could report its counts.
const FEW_COUNTS: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
enum Nans {
    Kept,
    Skipped,
}

/// Statistics of order. These take axes as [reductions](Self::sum) do, and sort a copy. The result is NaN where there
/// is no element, or a NaN that is not left out.
#[duplicate_item(
    Generics        Owner       Values;
    [T: RealFloat]  [Array<T>]  [Array<T>];
    [T: RealFloat]  [Expr<T>]   [Array<T>];
    []              [DynArray]  [DynArray];
    []              [DynExpr]   [DynArray];
)]
impl<Generics> Owner {
    /// The middle element, or the mean of the middle two.
    pub fn median(&self, axes: impl Axes) -> Result<Values> {
        median("median", &Lazy::of("median", self)?, &AxisSet::of(axes), Nans::Kept)
    }

    /// The value that lies `fraction` of the way through the sorted elements, interpolated linearly. As in NumPy,
    /// interpolating beside an infinity may give NaN.
    ///
    /// # Errors
    ///
    /// `InvalidArgument` unless `fraction` is from 0 to 1.
    pub fn quantile(&self, fraction: f64, axes: impl Axes) -> Result<Values> {
        quantile("quantile", &Lazy::of("quantile", self)?, fraction, &AxisSet::of(axes), Nans::Kept)
    }

    /// Several [quantiles](Self::quantile) from one sort, along a new first axis.
    ///
    /// ```
    /// # use ndkeel_core::{Array, Device};
    /// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
    /// let a = Array::from_slice(&dev, &[4.0, 0.0, 2.0], &[3])?;
    /// assert_eq!(a.quantiles(&[0.25, 1.0], ..)?.to_vec()?, [1.0, 4.0]);
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `InvalidArgument` unless all `fractions` are from 0 to 1.
    pub fn quantiles(&self, fractions: &[f64], axes: impl Axes) -> Result<Values> {
        self.quantiles_with(fractions, axes, QuantileMethod::Linear)
    }

    /// [`quantiles`](Self::quantiles) by another definition.
    ///
    /// # Errors
    ///
    /// `InvalidArgument` unless all `fractions` are from 0 to 1.
    pub fn quantiles_with(&self, fractions: &[f64], axes: impl Axes, method: QuantileMethod) -> Result<Values> {
        quantiles("quantiles", &Lazy::of("quantiles", self)?, fractions, &AxisSet::of(axes), method, Nans::Kept)
    }

    /// The [`median`](Self::median) of the elements that are not NaN.
    pub fn nanmedian(&self, axes: impl Axes) -> Result<Values> {
        median("nanmedian", &Lazy::of("nanmedian", self)?, &AxisSet::of(axes), Nans::Skipped)
    }

    /// The [`quantile`](Self::quantile) of the elements that are not NaN. For a few long lanes it waits for the device.
    ///
    /// # Errors
    ///
    /// `InvalidArgument` unless `fraction` is from 0 to 1.
    pub fn nanquantile(&self, fraction: f64, axes: impl Axes) -> Result<Values> {
        quantile("nanquantile", &Lazy::of("nanquantile", self)?, fraction, &AxisSet::of(axes), Nans::Skipped)
    }

    /// Several of [`nanquantile`](Self::nanquantile) from one sort, along a new first axis.
    ///
    /// # Errors
    ///
    /// `InvalidArgument` unless all `fractions` are from 0 to 1.
    pub fn nanquantiles(&self, fractions: &[f64], axes: impl Axes) -> Result<Values> {
        self.nanquantiles_with(fractions, axes, QuantileMethod::Linear)
    }

    /// [`nanquantiles`](Self::nanquantiles) by another definition.
    ///
    /// # Errors
    ///
    /// `InvalidArgument` unless all `fractions` are from 0 to 1.
    pub fn nanquantiles_with(&self, fractions: &[f64], axes: impl Axes, method: QuantileMethod) -> Result<Values> {
        quantiles(
            "nanquantiles",
            &Lazy::of("nanquantiles", self)?,
            fractions,
            &AxisSet::of(axes),
            method,
            Nans::Skipped,
        )
    }
}

fn median<R: Handle>(name: &'static str, x: &Lazy, axes: &AxisSet, nans: Nans) -> Result<R> {
    x.reduce((name, Remedy::MapLanes), axes, &|x, axes| x.materialize()?.median(axes, nans)).map(R::from_tensor)
}

fn quantile<R: Handle>(name: &'static str, x: &Lazy, fraction: f64, axes: &AxisSet, nans: Nans) -> Result<R> {
    let several =
        |x: &Lazy, axes: &[usize]| x.materialize()?.quantiles(&[fraction], axes, QuantileMethod::Linear, nans);
    x.reduce((name, Remedy::MapLanes), axes, &|x, axes| Ok(several(x, axes)?.at(0, 0))).map(R::from_tensor)
}

fn quantiles<R: Handle>(
    name: &'static str,
    x: &Lazy,
    fractions: &[f64],
    named: &AxisSet,
    method: QuantileMethod,
    nans: Nans,
) -> Result<R> {
    operation(name, &[&x.shape], || {
        let axes = named.resolve(x.shape.len())?;
        let out = x.materialize()?.quantiles(fractions, &axes, method, nans)?;
        let kept = join(&[fractions.len()], &x.shape_keeping(&axes));
        if named.keep_dims { out.reshape(&kept) } else { Ok(out) }.map(R::from_tensor)
    })
}

impl Tensor {
    /// Calls `statistic` with `axes` merged into one sorted axis, the last. Its result has `leading` axes before the
    /// others, and is replaced by NaN for lanes that hold nothing, or a NaN that is not skipped.
    fn of_sorted_lanes(
        &self,
        axes: &[usize],
        leading: &[usize],
        nans: Nans,
        statistic: &dyn Fn(&Self) -> Result<Term>,
    ) -> Result<Self> {
        let [values] = REALS.promote([self])?;
        let moved = values.move_to_end(axes);
        let (kept, merged) = moved.shape().split_at(self.rank() - axes.len());
        let (len, shape): (usize, Dims) = (merged.iter().product(), join(leading, kept));
        if self.size() == 0 || shape.contains(&0) {
            return Self::filled(self.device(), values.dtype(), &shape, f64::NAN);
        }
        let sorted = moved.reshape(&join(kept, &[len]))?.sort(kept.len(), false)?;
        let end = sorted.at(kept.len(), if nans == Nans::Skipped { 0 } else { len - 1 }).term();
        end.is_nan().select(&end, statistic(&sorted)?).eval(self.device(), &shape)
    }

    fn median(&self, axes: &[usize], nans: Nans) -> Result<Self> {
        self.of_sorted_lanes(axes, &[], nans, &|sorted| {
            let (axis, len) = (sorted.rank() - 1, sorted.shape()[sorted.rank() - 1]);
            let [low, high] = if nans == Nans::Skipped {
                let counts = sorted.count_without_nans()?.insert_axis(axis);
                let middle = |less: f64| counts.map(|count| (count - less).maximum(0.0) >> 1.0).eval();
                let at = |positions: Self| sorted.take_along(&positions, axis).map(|it| it.at(axis, 0).term());
                [at(middle(1.0)?)?, at(middle(0.0)?)?]
            } else {
                [(len - 1) / 2, len / 2].map(|middle| sorted.at(axis, middle).term())
            };
            let sum = &low + &high;
            Ok(sum.is_inf().select(low * 0.5 + high * 0.5, &sum * 0.5))
        })
    }

    fn count_without_nans(&self) -> Result<Self> {
        self.map(|x| !x.is_nan()).count_nonzero(&[self.rank() - 1])
    }

    /// With a leading axis for the `fractions`.
    fn quantiles(&self, fractions: &[f64], axes: &[usize], method: QuantileMethod, nans: Nans) -> Result<Self> {
        if let Some(odd) = fractions.iter().find(|fraction| !(0.0..=1.0).contains(*fraction)) {
            fail!(InvalidArgument, "a quantile must be from 0 to 1, but one is {odd}");
        }
        self.of_sorted_lanes(axes, &[fractions.len()], nans, &|sorted| {
            // The places need double precision, so the host finds them: for each count that a lane can have, or, if
            // those are many, for the count of each lane.
            let (rank, (&len, lanes)) = (sorted.rank(), sorted.shape().split_last().expect("the sorted axis"));
            let (counts, table_shape, lane_counts): (Vec<i64>, Dims, _) = match nans {
                Nans::Kept => (vec![len as i64], lanes.iter().map(|_| 1).collect(), None),
                Nans::Skipped if len > FEW_COUNTS.max(sorted.size() / len) => {
                    (sorted.count_without_nans()?.to_vec()?, lanes.into(), None)
                }
                Nans::Skipped => {
                    ((0..=len as i64).collect(), join(&[], &[len + 1]), Some(sorted.count_without_nans()?))
                }
            };
            let table_shape = join(&[fractions.len()], &table_shape);
            check_shape(&table_shape, DType::I64)?;
            let places = || {
                (0..fractions.len() * counts.len()).map(|entry| {
                    let last = (counts[entry % counts.len()] - 1).max(0);
                    (method.place(fractions[entry / counts.len()], last as f64), last)
                })
            };
            let by_lane = |table: Self| {
                let table = table.reshape(&table_shape)?;
                lane_counts.as_ref().map_or(Ok(table.clone()), |counts| table.take(counts, 1))
            };
            let neighbours = |above: i64| {
                let position = |(place, last): (f64, i64)| (AsPrimitive::<i64>::as_(place) + above).min(last);
                let positions = by_lane(self.vector_beside(places().map(position))?)?.insert_axis(rank);
                sorted.insert_axis(0).take_along(&positions, rank).map(|values| values.at(rank, 0).term())
            };
            if method.picks_an_element() {
                return neighbours(0);
            }
            // As in NumPy, measured from the nearer neighbour: forwards from the lower, or backwards from the upper.
            let weights =
                self.rounded_vector_beside(sorted.dtype(), places().map(|(place, _)| place - place.round()))?;
            let (low, high, weight) = (neighbours(0)?, neighbours(1)?, by_lane(weights)?.term());
            // Halved, a gap that is wider than the largest float fits.
            let scale = (&high - &low).is_inf().select(low.like(0.5), 1.0);
            Ok(weight.less(0.0).select(&high, &low) + (high * &scale - low * &scale) * (weight / scale))
        })
    }
}
