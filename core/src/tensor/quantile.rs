//! Statistics of order, read from a sort.

use super::Tensor;
use crate::error::fail;
use crate::expr::Term;
use crate::layout::{Dims, join};
use crate::{RealFloat, Result};

impl Tensor {
    /// Calls `statistic` with `axes` merged into one sorted axis, the last. Its result has `leading` axes before the
    /// others, and is replaced by NaN for lanes that hold one, or nothing.
    fn of_sorted_lanes(
        &self,
        axes: &[usize],
        leading: &[usize],
        statistic: &dyn Fn(&Self) -> Result<Term>,
    ) -> Result<Self> {
        let moved = self.move_to_end(axes);
        let (kept, merged) = moved.shape().split_at(self.rank() - axes.len());
        let (len, shape): (usize, Dims) = (merged.iter().product(), join(leading, kept));
        if self.size() == 0 {
            return Self::filled(self.device(), self.dtype, &shape, f64::NAN);
        }
        let sorted = moved.reshape(&join(kept, &[len]))?.sort(kept.len(), false)?;
        let last = sorted.at(kept.len(), len - 1).term();
        last.is_nan().select(&last, statistic(&sorted)?).eval(self.device(), &shape)
    }

    pub fn median(&self, axes: &[usize]) -> Result<Self> {
        self.of_sorted_lanes(axes, &[], &|sorted| {
            let (axis, len) = (sorted.rank() - 1, sorted.shape()[sorted.rank() - 1]);
            let [low, high] = [(len - 1) / 2, len / 2].map(|middle| sorted.at(axis, middle).term());
            let sum = &low + &high;
            Ok(sum.is_inf().select(low * 0.5 + high * 0.5, &sum * 0.5))
        })
    }

    /// Interpolated linearly, with a leading axis for the `fractions`. `T` must be this tensor's type.
    pub fn quantiles<T: RealFloat>(&self, fractions: &[f64], axes: &[usize]) -> Result<Self> {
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
            let weights = self.vector_beside(places().map(|place| T::from_f64(place - place.round())))?;
            let (low, high, weight) = (neighbours(0)?, neighbours(1)?, weights.along(0, sorted.rank()).term());
            // Halved, a gap that is wider than the largest float fits.
            let scale = (&high - &low).is_inf().select(low.like(0.5), 1.0);
            Ok(weight.less(0.0).select(&high, &low) + (high * &scale - low * &scale) * (weight / scale))
        })
    }
}
