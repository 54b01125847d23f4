//! Medians and quantiles, read from a sort.

use duplicate::duplicate_item;

use crate::array::{Array, Domain, DynArray, RealFloat};
use crate::base::{Axes, AxisSet, Dims, Result, fail, join};
use crate::graph::Term;
use crate::runtime::{Remedy, Tensor, operation};

const REALS: Domain = Domain::REAL_FLOAT.or_double();

/// Statistics of order. These take axes as [reductions](Self::sum) do, and sort a copy. The result is NaN where there
/// is a NaN, or no element.
#[duplicate_item(Generics Owner; [T: RealFloat] [Array<T>]; [] [DynArray])]
impl<Generics> Owner {
    /// The middle element, or the mean of the middle two.
    pub fn median(&self, axes: impl Axes) -> Result<Self> {
        let median = |_: &_, axes: &[usize]| self.tensor().median(axes);
        self.tensor().lazy().reduce(("median", Remedy::MapLanes), &AxisSet::of(axes), &median).map(Self::wrap)
    }

    /// The value that lies `fraction` of the way through the sorted elements, interpolated linearly. As in NumPy,
    /// interpolating beside an infinity may give NaN.
    ///
    /// # Errors
    ///
    /// `InvalidArgument` unless `fraction` is from 0 to 1.
    pub fn quantile(&self, fraction: f64, axes: impl Axes) -> Result<Self> {
        let quantile = |_: &_, axes: &[usize]| Ok(self.tensor().quantiles(&[fraction], axes)?.at(0, 0));
        self.tensor().lazy().reduce(("quantile", Remedy::MapLanes), &AxisSet::of(axes), &quantile).map(Self::wrap)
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
    pub fn quantiles(&self, fractions: &[f64], axes: impl Axes) -> Result<Self> {
        operation("quantiles", &[self.shape()], || {
            let named = AxisSet::of(axes);
            let axes = named.resolve(self.ndim())?;
            let out = self.tensor().quantiles(fractions, &axes)?;
            let kept = join(&[fractions.len()], &self.tensor().lazy().shape_keeping(&axes));
            if named.keep_dims { out.reshape(&kept) } else { Ok(out) }.map(Self::wrap)
        })
    }
}

impl Tensor {
    /// Calls `statistic` with `axes` merged into one sorted axis, the last. Its result has `leading` axes before the
    /// others, and is replaced by NaN for lanes that hold one, or nothing.
    fn of_sorted_lanes(
        &self,
        axes: &[usize],
        leading: &[usize],
        statistic: &dyn Fn(&Self) -> Result<Term>,
    ) -> Result<Self> {
        let [values] = REALS.promote([self])?;
        let moved = values.move_to_end(axes);
        let (kept, merged) = moved.shape().split_at(self.rank() - axes.len());
        let (len, shape): (usize, Dims) = (merged.iter().product(), join(leading, kept));
        if self.size() == 0 {
            return Self::filled(self.device(), values.dtype(), &shape, f64::NAN);
        }
        let sorted = moved.reshape(&join(kept, &[len]))?.sort(kept.len(), false)?;
        let last = sorted.at(kept.len(), len - 1).term();
        last.is_nan().select(&last, statistic(&sorted)?).eval(self.device(), &shape)
    }

    fn median(&self, axes: &[usize]) -> Result<Self> {
        self.of_sorted_lanes(axes, &[], &|sorted| {
            let (axis, len) = (sorted.rank() - 1, sorted.shape()[sorted.rank() - 1]);
            let [low, high] = [(len - 1) / 2, len / 2].map(|middle| sorted.at(axis, middle).term());
            let sum = &low + &high;
            Ok(sum.is_inf().select(low * 0.5 + high * 0.5, &sum * 0.5))
        })
    }

    /// Interpolated linearly, with a leading axis for the `fractions`.
    fn quantiles(&self, fractions: &[f64], axes: &[usize]) -> Result<Self> {
        if let Some(odd) = fractions.iter().find(|fraction| !(0.0..=1.0).contains(*fraction)) {
            fail!(InvalidArgument, "a quantile must be from 0 to 1, but one is {odd}");
        }
        self.of_sorted_lanes(axes, &[fractions.len()], &|sorted| {
            let last = sorted.shape()[sorted.rank() - 1] - 1;
            let places = || fractions.iter().map(|fraction| fraction * last as f64);
            let neighbours = |above: i64| {
                let position = |place: f64| (num_traits::AsPrimitive::<i64>::as_(place) + above).min(last as i64);
                let positions = self.vector_beside(places().map(position))?;
                sorted.move_from_end(&[0]).take(&positions, 0).map(|values| values.term())
            };
            // As in NumPy, measured from the nearer neighbour: forwards from the lower, or backwards from the upper.
            let weights = self.rounded_vector_beside(sorted.dtype(), places().map(|place| place - place.round()))?;
            let (low, high, weight) = (neighbours(0)?, neighbours(1)?, weights.along(0, sorted.rank()).term());
            // Halved, a gap that is wider than the largest float fits.
            let scale = (&high - &low).is_inf().select(low.like(0.5), 1.0);
            Ok(weight.less(0.0).select(&high, &low) + (high * &scale - low * &scale) * (weight / scale))
        })
    }
}
