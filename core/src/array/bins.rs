//! Counting and summing by bins.

use super::Array;
use crate::backend::job::Fold;
use crate::error::fail;
use crate::expr::Term;
use crate::health::operation;
use crate::scalar::Scalar;
use crate::tensor::{Tensor, check_same_device};
use crate::{Element, Integer, Ordered, RealFloat, Result};

/// The bins of a [histogram](Array::histogram). Each includes its lower edge, and the last its upper edge too.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Bins<'a, T: Element> {
    /// So many of equal width, from the least element to the greatest.
    Count(usize),
    /// So many of equal width, from `low` to `high`.
    #[expect(missing_docs, reason = "the variant says it all")]
    Between { count: usize, low: f64, high: f64 },
    /// One between each two of these edges, which have one axis and do not decrease.
    Edges(&'a Array<T>),
}

/// The result of [`Array::histogram`] and [`Array::histogram_weighted`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Histogram<T: Element, C: Element = i64> {
    /// For each bin, the number of its elements, or the sum of their weights.
    pub counts: Array<C>,
    /// The edges, of which there is one more.
    pub edges: Array<T>,
}

/// Counting integers. Both wait for the device.
impl<T: Integer> Array<T> {
    /// How often each of 0, 1 and so on occurs, up to the greatest element, or to `min_length` counts.
    ///
    /// # Errors
    ///
    /// `Shape` unless the array has one axis, and `InvalidArgument` if an element is negative.
    pub fn bincount(&self, min_length: usize) -> Result<Array<i64>> {
        self.derive("bincount", |bins| self.count_bins().and_then(|used| bins.bin_counts(used, used.max(min_length))))
    }

    /// Like [`bincount`](Self::bincount), but sums each element's weight, as [`scatter_add`](Self::scatter_add) does.
    /// Integers widen to 64 bits.
    ///
    /// # Errors
    ///
    /// Those of `bincount`, and `Shape` unless `weights` has the array's shape.
    pub fn bincount_weighted<W: Element>(&self, weights: &Array<W>, min_length: usize) -> Result<Array<W::Sum>> {
        self.derive("bincount_weighted", |bins| {
            check_weights(bins, &weights.tensor)?;
            bins.bin_sums(self.count_bins()?.max(min_length), &weights.tensor, W::Sum::DTYPE)
        })
    }

    fn count_bins(&self) -> Result<usize> {
        if self.ndim() != 1 {
            fail!(Shape, "the array must have one axis; `flatten` it first");
        }
        let Some([least, greatest]) = self.extremes()? else { return Ok(0) };
        if least.widen_to_i128() < 0 {
            fail!(InvalidArgument, "an element is {least}, but bins are numbered from 0");
        }
        Ok(usize::try_from(greatest.widen_to_i128() + 1).unwrap_or(usize::MAX))
    }
}

/// Histograms of the whole array. Elements outside the bins, and NaNs, are left out. Both wait for the device.
impl<T: RealFloat> Array<T> {
    /// How many elements lie in each bin. A range of no width is widened by a half on each side, and that of an empty
    /// array is 0 to 1.
    ///
    /// ```
    /// # use ndkeel_core::{Array, Bins, Device};
    /// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
    /// let histogram = Array::from_slice(&dev, &[0.0, 1.0, 2.0, 4.0], &[4])?.histogram(Bins::Count(2))?;
    /// assert_eq!(histogram.edges.to_vec()?, [0.0, 2.0, 4.0]);
    /// assert_eq!(histogram.counts.to_vec()?, [2, 2]);
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `InvalidArgument` for a count of 0, for a range that is not finite, runs backwards or has too few floats for the
    /// bins, and for edges that decrease or are NaN. `Shape` unless the edges have one axis that is not empty.
    pub fn histogram(&self, bins: Bins<T>) -> Result<Histogram<T>> {
        operation("histogram", &[self.shape()], || {
            let edges = self.edges(bins)?;
            Ok(Histogram { counts: Array::wrap(self.tensor.histogram_counts(&edges)?), edges: Self::wrap(edges) })
        })
    }

    /// Like [`histogram`](Self::histogram), but sums each element's weight, as [`scatter_add`](Self::scatter_add) does.
    /// Integers widen to 64 bits.
    ///
    /// # Errors
    ///
    /// Those of `histogram`, and `Shape` unless `weights` has the array's shape.
    pub fn histogram_weighted<W: Element>(&self, weights: &Array<W>, bins: Bins<T>) -> Result<Histogram<T, W::Sum>> {
        operation("histogram_weighted", &[self.shape()], || {
            check_weights(&self.tensor, &weights.tensor)?;
            let edges = self.edges(bins)?;
            let sums = self.tensor.histogram_sums(&edges, &weights.tensor, W::Sum::DTYPE)?;
            Ok(Histogram { counts: Array::wrap(sums), edges: Self::wrap(edges) })
        })
    }

    /// NumPy spaces the edges in the precision of their bounds, and so do these.
    fn edges(&self, bins: Bins<T>) -> Result<Tensor> {
        let edges = match bins {
            Bins::Edges(edges) => return checked_edges(&self.tensor, &edges.tensor),
            Bins::Count(0) | Bins::Between { count: 0, .. } => fail!(InvalidArgument, "there must be at least one bin"),
            Bins::Count(count) => {
                let range = self.extremes()?.map_or([0.0, 1.0], |extremes| extremes.map(T::to_f64));
                let bounds = checked_range(range)?.map(|bound| Scalar::from_f64(T::DTYPE, bound));
                Tensor::linspace(self.device(), bounds, count.saturating_add(1), count)?
            }
            Bins::Between { count, low, high } => {
                let [low, high] = checked_range([low, high])?;
                let step = (high - low) / count as f64;
                let edge = |place: usize| T::from_f64(if place == count { high } else { place as f64 * step + low });
                self.tensor.vector_beside((0..count.saturating_add(1)).map(edge))?
            }
        };
        if !all_neighbours(&edges, |low, high| low.less(&high) & low.is_finite() & high.is_finite())? {
            fail!(InvalidArgument, "{} cannot cut the range into {} bins of finite width", T::DTYPE, edges.size() - 1);
        }
        Ok(edges)
    }
}

impl<T: Ordered> Array<T> {
    /// The least and the greatest element, if there are any.
    fn extremes(&self) -> Result<Option<[T; 2]>> {
        let extreme = |fold| self.tensor.lazy().fold_all(fold)?.item();
        if self.size() == 0 { Ok(None) } else { Ok(Some([extreme(Fold::Min)?, extreme(Fold::Max)?])) }
    }
}

fn check_weights(values: &Tensor, weights: &Tensor) -> Result<()> {
    if weights.shape() != values.shape() {
        fail!(Shape, "the weights must have the array's shape, but have {:?}", weights.shape());
    }
    check_same_device(values.device(), weights.device())
}

fn checked_range([low, high]: [f64; 2]) -> Result<[f64; 2]> {
    if !low.is_finite() || !high.is_finite() || low > high {
        fail!(InvalidArgument, "the range is {low} to {high}; give a finite, ascending one with `Bins::Between`");
    }
    Ok(if low == high { [low - 0.5, high + 0.5] } else { [low, high] })
}

fn checked_edges(values: &Tensor, edges: &Tensor) -> Result<Tensor> {
    check_same_device(values.device(), edges.device())?;
    if edges.rank() != 1 || edges.size() == 0 {
        fail!(Shape, "the edges must have one axis that is not empty, but their shape is {:?}", edges.shape());
    }
    if !all_neighbours(edges, |low, high| low.less_equal(high))? {
        fail!(InvalidArgument, "the edges must not decrease or be NaN");
    }
    Ok(edges.clone())
}

fn all_neighbours(edges: &Tensor, holds: fn(Term, Term) -> Term) -> Result<bool> {
    let [lows, highs] = [0, 1].map(|first| edges.narrow(0, first, edges.size() - 1));
    Ok(!lows.map(|low| !holds(low, highs.term())).any(&[0])?.item::<bool>()?)
}
