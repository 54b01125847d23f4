//! Counting and summing by bins.

use duplicate::duplicate_item;

use super::groups::Groups;
use super::search::Side;
use crate::array::{Array, ArrayLike, Domain, DynArray, DynArrayLike, RealFloat};
use crate::backend::job::Fold;
use crate::base::{DType, Element, Integer, Result, Scalar, fail};
use crate::graph::Term;
use crate::runtime::{IntegerRange, Remedy, Tensor, check_same_device, operation};

/// For fewer values, searching the edges is quicker than the wait to learn that they are evenly spaced.
const FEWEST_ESTIMATED: usize = 1 << 14;

/// The bins of a [histogram](Array::histogram). Each includes its lower edge, and the last its upper edge too.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Bins<'a, T: Element> {
    /// This many bins of equal width, from the least element to the greatest.
    Count(usize),
    /// `count` bins of equal width, from `low` to `high`.
    #[expect(missing_docs, reason = "the variant says it all")]
    Between { count: usize, low: f64, high: f64 },
    /// A bin between each two of these edges, which have one axis and do not decrease.
    Edges(&'a Array<T>),
}

/// The [`Bins`] of a [`DynArray`], whose edges may have any real type.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum DynBins<'a> {
    /// As [`Bins::Count`].
    Count(usize),
    /// As [`Bins::Between`].
    #[expect(missing_docs, reason = "the variant says it all")]
    Between { count: usize, low: f64, high: f64 },
    /// As [`Bins::Edges`].
    Edges(&'a DynArray),
}

impl<'a, T: Element> From<Bins<'a, T>> for DynBins<'a> {
    fn from(bins: Bins<'a, T>) -> Self {
        match bins {
            Bins::Count(count) => Self::Count(count),
            Bins::Between { count, low, high } => Self::Between { count, low, high },
            Bins::Edges(edges) => Self::Edges(edges.as_dyn()),
        }
    }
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

/// Counting integers. Both wait for the device, unless the range of the elements is known.
#[duplicate_item(
    Generics      Owner       Counts;
    [T: Integer]  [Array<T>]  [Array<i64>];
    []            [DynArray]  [DynArray];
)]
impl<Generics> Owner {
    /// How often each of 0, 1 and so on occurs, up to the greatest element, or to `min_length` counts.
    ///
    /// # Errors
    ///
    /// `Shape` unless the array has one axis, and `InvalidArgument` if an element is negative.
    pub fn bincount(&self, min_length: usize) -> Result<Counts> {
        self.derive(("bincount", Remedy::FoldRows), |bins| {
            Groups::new(&bins.lazy(), count_bins(bins, min_length)?).counts()
        })
    }
}

impl<T: Integer> Array<T> {
    /// Like [`bincount`](Self::bincount), but sums each element's weight, as [`scatter_add`](Self::scatter_add) does.
    /// Integers widen to 64 bits.
    ///
    /// # Errors
    ///
    /// The errors of `bincount`, and `Shape` unless `weights` has the array's shape.
    pub fn bincount_weighted<W: Element>(
        &self,
        weights: &impl ArrayLike<W>,
        min_length: usize,
    ) -> Result<Array<W::Sum>> {
        self.as_dyn().bincount_weighted(weights, min_length).map(Array::typed)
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
        let (counts, edges) = self.as_dyn().histogram(bins.into())?;
        Ok(Histogram { counts: Array::typed(counts), edges: Self::typed(edges) })
    }

    /// Like [`histogram`](Self::histogram), but sums each element's weight, as [`scatter_add`](Self::scatter_add) does.
    /// Integers widen to 64 bits.
    ///
    /// # Errors
    ///
    /// The errors of `histogram`, and `Shape` unless `weights` has the array's shape.
    pub fn histogram_weighted<W: Element>(
        &self,
        weights: &impl ArrayLike<W>,
        bins: Bins<T>,
    ) -> Result<Histogram<T, W::Sum>> {
        let (sums, edges) = self.as_dyn().histogram_weighted(weights, bins.into())?;
        Ok(Histogram { counts: Array::typed(sums), edges: Self::typed(edges) })
    }
}

/// Edges that a histogram spaces itself are floats: `f64` for an array of integers.
impl DynArray {
    /// The sums of [`Array::bincount_weighted`].
    pub fn bincount_weighted(&self, weights: &impl DynArrayLike, min_length: usize) -> Result<Self> {
        let weights = weights.evaluated()?;
        self.derive("bincount_weighted", |bins| {
            check_weights(bins, &weights.tensor())?;
            weigh(&Groups::new(&bins.lazy(), count_bins(bins, min_length)?), &weights.tensor())
        })
    }

    /// The counts and the edges of [`Array::histogram`].
    pub fn histogram(&self, bins: DynBins) -> Result<(Self, Self)> {
        operation(("histogram", Remedy::FoldRows), &[self.shape()], || {
            let (tensor, (edges, is_even)) = (self.tensor(), edges_for(&self.tensor(), bins)?);
            let [values, bounds] = Domain::ORDERED.promote([&tensor, &edges])?;
            Ok((Self::wrap(between_edges(&values, &bounds, is_even)?.counts()?), Self::wrap(edges.clone())))
        })
    }

    /// The sums and the edges of [`Array::histogram_weighted`].
    pub fn histogram_weighted(&self, weights: &impl DynArrayLike, bins: DynBins) -> Result<(Self, Self)> {
        let weights = weights.evaluated()?;
        operation("histogram_weighted", &[self.shape()], || {
            check_weights(&self.tensor(), &weights.tensor())?;
            let (tensor, (edges, is_even)) = (self.tensor(), edges_for(&self.tensor(), bins)?);
            let [values, bounds] = Domain::ORDERED.promote([&tensor, &edges])?;
            Ok((
                Self::wrap(weigh(&between_edges(&values, &bounds, is_even)?, &weights.tensor())?),
                Self::wrap(edges.clone()),
            ))
        })
    }
}

fn count_bins(bins: &Tensor, min_length: usize) -> Result<usize> {
    Domain::BITS.dtype_for(&[bins.dtype()])?;
    if bins.rank() != 1 {
        fail!(Shape, "the array must have one axis; `flatten` it first");
    }
    if bins.size() == 0 || IntegerRange::below(min_length).contains(bins.known_range()) {
        return Ok(min_length);
    }
    let IntegerRange { low, high } = bins.integer_range()?;
    if low < 0 {
        fail!(InvalidArgument, "an element is {low}, but bins are numbered from 0");
    }
    Ok(usize::try_from(high + 1).unwrap_or(usize::MAX).max(min_length))
}

/// As in NumPy, edges are spaced in the precision of their bounds. The flag says that they are known to be even.
fn edges_for(values: &Tensor, bins: DynBins) -> Result<(Tensor, bool)> {
    let dtype = Domain::REAL_FLOAT.or_double().dtype_for(&[values.dtype()])?;
    let (edges, [low, high]) = match bins {
        DynBins::Edges(edges) => return Ok((checked_edges(values, &edges.tensor())?, false)),
        DynBins::Count(0) | DynBins::Between { count: 0, .. } => {
            fail!(InvalidArgument, "there must be at least one bin")
        }
        DynBins::Count(count) => {
            let range = extremes(values)?.map_or([0.0, 1.0], |extremes| extremes.map(|bound| bound.parts()[0]));
            let bounds = checked_range(range)?.map(|bound| Scalar::from_f64(dtype, bound));
            (Tensor::linspace(values.device(), bounds, count.saturating_add(1), count)?, range)
        }
        DynBins::Between { count, low, high } => {
            let [low, high] = checked_range([low, high])?;
            let step = (high - low) / count as f64;
            let edge = |place: usize| if place == count { high } else { place as f64 * step + low };
            (values.rounded_vector_beside(dtype, (0..count.saturating_add(1)).map(edge))?, [low, high])
        }
    };
    // Far from overflow and underflow, and with bins this wide, no rounding moves an edge by a quarter of a bin.
    let (limits, largest, width) =
        (dtype.limits(), low.abs().max(high.abs()), (high - low) / (edges.size() - 1) as f64);
    let is_even = largest < limits.max / 4.0
        && width > (64.0 * limits.epsilon * largest).max((limits.epsilon * limits.max).recip());
    if !is_even && !all_neighbours(&edges, |low, high| low.less(&high) & low.is_finite() & high.is_finite())? {
        fail!(InvalidArgument, "{dtype} cannot cut the range into {} bins of finite width", edges.size() - 1);
    }
    Ok((edges, is_even))
}

/// The least and the greatest element, if there are any.
fn extremes(values: &Tensor) -> Result<Option<[Scalar; 2]>> {
    if values.size() == 0 {
        return Ok(None);
    }
    // Both are queued before the first wait.
    let (least, greatest) = (values.lazy().fold_all(Fold::Min)?, values.lazy().fold_all(Fold::Max)?);
    Ok(Some([least.to_scalar()?, greatest.to_scalar()?]))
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
    Domain::ORDERED.dtype_for(&[edges.dtype()])?;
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

fn weigh(groups: &Groups, weights: &Tensor) -> Result<Tensor> {
    groups.sums(&weights.term().cast(weights.dtype().sum()), 0.0)
}

/// Groups the values that lie from each of the ascending `edges` up to the next. The last bin includes its end.
fn between_edges(values: &Tensor, edges: &Tensor, is_even: bool) -> Result<Groups> {
    // A view may repeat its values more often than could ever be read. Copying it then fails at once.
    let values = if values.layout().has_distinct_elements() { values.clone() } else { values.contiguous()? };
    let len = edges.size() - 1;
    let (lows, value) = (edges.narrow(0, 0, len).contiguous()?, values.term());
    let bin = match spacing_if_even(&values, edges, is_even)? {
        Some(spacing) => {
            let guess = spacing.estimate(&value);
            let is_past = Term::load(lows.clone(), &guess + 1.0).less_equal(&value) & guess.less(Term::count(len - 1));
            &guess + is_past.cast(DType::I64) - value.less(Term::load(lows, guess.clone())).cast(DType::I64)
        }
        None => lows.searchsorted(&values, Side::Right)?.term() - 1.0,
    };
    Ok(Groups::new(&values.map(|value| value.less_equal(edges.at(0, len).term()).select(bin, -1.0)), len))
}

/// The straight line from values to bins that passes through the first edge and the last.
struct Spacing {
    low: Tensor,
    bins_per_unit: Tensor,
    len: usize,
}

impl Spacing {
    /// A bin for any value. It never falls as the value rises, whatever rounds or overflows.
    fn estimate(&self, value: &Term) -> Term {
        let bin = ((value - self.low.term()) * self.bins_per_unit.term()).cast(DType::I64);
        bin.maximum(0.0).minimum(Term::count(self.len - 1))
    }
}

/// The spacing of `edges`, if it pays, and is never off by more than one bin. Waits, unless that is known.
fn spacing_if_even(values: &Tensor, edges: &Tensor, is_even: bool) -> Result<Option<Spacing>> {
    let len = edges.size() - 1;
    let longest = edges.device().info().program_limits.table_bytes / edges.dtype().size();
    if !edges.dtype().is_float() || !(1..=longest).contains(&len) || values.size() < FEWEST_ESTIMATED {
        return Ok(None);
    }
    let (low, count) = (edges.at(0, 0), Term::parameter(edges.dtype(), len as f64));
    let bins_per_unit = edges.at(0, len).map(|high| count / (high - low.term())).eval()?;
    let spacing = Spacing { low, bins_per_unit, len };
    // If each edge gets the bin on one of its sides, a value gets its own bin or a neighbour.
    let lag = |edge: Term| (Term::position() - spacing.estimate(&edge)).cast(DType::U64);
    let is_even = is_even || edges.narrow(0, 0, len).map(|edge| lag(edge).greater(1.0)).count_true()? == 0;
    Ok(is_even.then_some(spacing))
}
