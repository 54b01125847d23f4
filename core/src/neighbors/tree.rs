//! The filter for few features: a balanced k-d tree, built by sorts and searched a level at a time.
//!
//! Each cell is sorted along its widest axis and cut into quarters, so every cell is a run of the sorted points, and
//! building takes `n log n` on any data. A search keeps a beam of the nearest cells on every second level, and at last
//! of the nearest points. The least distance to anything that it has dropped bounds all other rows.
//!
//! Sorts are stable, so copies of a point stay in the order of their rows. One that directly follows `k` copies is no
//! query's neighbour, and counts as infinitely far. That spares the search the ties of heavily repeated data.

use super::filter::{Attempt, Candidates, Filter, lowest};
use super::options::Metric;
use super::points::Points;
use crate::backend::job::Fold;
use crate::base::{DType, Result, join};
use crate::graph::{Lazy, Term};
use crate::runtime::Tensor;

/// With more features, a query is near most cells.
const MAX_FEATURES: usize = 8;
/// Places in the tree are `i32`.
const MAX_ROWS: usize = 1 << 30;
/// The most points in a leaf. It has at least a quarter as many.
const LEAF: usize = 32;
/// The cells into which one is cut between two levels of a search.
const FAN: usize = 16;

pub(super) struct TreeFilter {
    features: usize,
    /// The row at each place. Those past the data's last fill up the leaves.
    rows: Tensor,
    /// For each place, the number of its run of equal points, from 1.
    runs: Tensor,
    /// From the largest cells down to single points.
    levels: Vec<Level>,
}

struct Level {
    /// `[2, features, cells]`, flattened: each cell's least coordinates, and its negated greatest. Points lack those.
    boxes: Tensor,
    cells: usize,
    /// The points in a cell.
    size: usize,
}

/// How many cells of so many points a query keeps at first: more than the ball of its `k` neighbours usually meets.
fn beam_for(k: usize, size: usize, features: usize) -> usize {
    if size == 1 {
        return k + 8;
    }
    let met = (1.0 + (k as f64 / size as f64).powf(1.0 / features as f64)).powf(features as f64);
    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "a positive estimate")]
    return (1.5 * met) as usize + 8;
}

impl TreeFilter {
    /// About how many times fewer points a query visits than the data has. 0 if there can be no tree.
    pub fn gain(data: &Points, k: usize) -> usize {
        let bytes = 2 * data.count().saturating_mul(data.features() * Self::dtype_for(data).size());
        let suits = data.metric != Metric::InnerProduct
            && (1..=MAX_FEATURES).contains(&data.features())
            && data.count() <= MAX_ROWS
            && bytes <= data.device().info().program_limits.table_bytes;
        if suits { data.count() / (LEAF / 2) / beam_for(k, LEAF / 2, data.features()) } else { 0 }
    }

    /// One that holds the points' [`exact`](Points::exact) coordinates.
    fn dtype_for(points: &Points) -> DType {
        if points.metric == Metric::Cosine { points.float_dtype() } else { points.coordinates.dtype().computed() }
    }

    /// Sorts `data`, for which there is a [`gain`](Self::gain).
    pub fn new(data: &Points) -> Result<Self> {
        let (device, dtype, features) = (data.device(), Self::dtype_for(data), data.features());
        let depth = data.count().div_ceil(LEAF).next_power_of_two().ilog2().div_ceil(2);
        let places = data.count().next_multiple_of(4usize.pow(depth));
        let mut points = Tensor::uninit(device, dtype, &[features, places])?;
        points.narrow(1, 0, data.count()).transposed().write(data.rounded(dtype).term)?;
        points.narrow(1, data.count(), places - data.count()).write(Term::nan(dtype))?;
        let mut rows = Term::position().cast(DType::I32).eval(device, &[places])?;
        let mut levels = Vec::new();
        for level in 0..=depth {
            let (count, size) = (4usize.pow(level), places / 4usize.pow(level));
            let cells = points.reshape(&[features, count, size])?;
            let boxes = boxes_of(&cells)?;
            if count > FAN && (depth - level).is_multiple_of(2) {
                levels.push(Level { boxes: boxes.flatten()?, cells: count, size });
            }
            if level < depth {
                let widest = boxes.at(0, 0).map(|least| least + boxes.at(0, 1).term()).fold(Fold::ArgMin, &[0])?;
                let order = cells.take_along(&widest.along(1, 3), 0)?.argsort(2, false)?;
                points = cells.take_along(&order, 2)?.reshape(&[features, places])?;
                rows = rows.reshape(&[1, count, size])?.take_along(&order, 2)?.flatten()?;
            }
        }
        levels.push(Level { boxes: points.flatten()?, cells: places, size: 1 });
        let starts_run = Tensor::filled(device, DType::I64, &[places], 1.0)?;
        // Directions that are equal in `f32` may still have different keys.
        if data.metric != Metric::Cosine || dtype == DType::F64 {
            let [earlier, later] = [0, 1].map(|first| points.narrow(1, first, places - 1));
            let differs = later.map(|x| x.not_equal(earlier.term()).cast(DType::I32)).fold(Fold::Max, &[0])?;
            starts_run.narrow(0, 1, places - 1).write(differs.term().cast(DType::I64))?;
        }
        Ok(Self { features, rows, runs: starts_run.lazy().scan(Fold::Sum, 0)?, levels })
    }

    /// Whether a `cell` of so many points holds only copies of the `k` points before it.
    fn is_redundant(&self, cell: &Term, size: usize, k: usize) -> Term {
        let (first, run_at) = (cell * Term::count(size), |place| Term::load(self.runs.clone(), place));
        run_at(&first - Term::count(k)).equal(run_at(first + Term::count(size - 1)))
    }

    /// The levels on which an attempt drops cells, each with how many it keeps.
    fn beams(&self, attempt: &Attempt) -> impl Iterator<Item = (&Level, usize)> {
        let (k, widening) = (attempt.k, 4usize.saturating_pow(attempt.number));
        let beam = move |level: &Level| beam_for(k, level.size, self.features).saturating_mul(widening);
        self.levels.iter().map(move |level| (level, beam(level))).filter(|(level, beam)| *beam < level.cells)
    }
}

impl Filter for TreeFilter {
    fn bytes_per_query(&self, attempt: &Attempt) -> Option<usize> {
        let visited = self.beams(attempt).filter(|(level, _)| level.size > 1).last();
        let visited = visited.filter(|(level, _)| level.size <= LEAF).map(|(leaves, beam)| beam * leaves.size.max(FAN));
        visited.filter(|&points| points <= self.rows.size() / 4).map(|points| 64 * points)
    }

    fn candidates(&self, queries: &Points, attempt: &Attempt) -> Result<Candidates> {
        let (device, dtype) = (queries.device(), Self::dtype_for(queries));
        let coordinates = queries.rounded(dtype).materialize()?;
        // A sum that overflows is at least the greatest number.
        let mut floor = Term::constant(dtype, dtype.limits().max);
        let (mut kept, mut size) = (Tensor::filled(device, DType::I64, &[queries.count(), 1], 0.0)?, self.rows.size());
        for (level, beam) in self.beams(attempt) {
            let shape = [queries.count(), kept.shape()[1], size / level.size];
            let cell = kept.insert_axis(2).term() * Term::count(shape[2]) + Term::index_along(2, &shape);
            let distance = level.squared_distance(&coordinates, &cell);
            let matters = !(self.is_redundant(&cell, level.size, attempt.k) | distance.is_nan());
            let distance = matters.select(distance, f64::INFINITY);
            let seen = Term::eval_together(&[&cell, &distance], device, &shape)?;
            let [cells, distances] = [0, 1].map(|part| seen[part].reshape(&[shape[0], shape[1] * shape[2]]));
            let (positions, dropped) = lowest(&distances?.lazy(), beam.min(shape[1] * shape[2]))?;
            (kept, size, floor) = (cells?.take_along(&positions, 1)?, level.size, floor.minimum(dropped));
        }
        // This covers the rounding of those sums and of the keys, and underflow.
        let [slack, underflow] = [dtype.limits().epsilon, dtype.limits().min_positive]
            .map(|unit| Term::parameter(dtype, 2.0 * (self.features + 4) as f64 * unit));
        let bound = (&floor - &floor * slack - underflow).cast(queries.float_dtype());
        Ok(Candidates { rows: self.rows.take(&kept, 0)?, bound, are_ragged: false })
    }
}

impl Level {
    /// From each of the `queries` to the box of a `cell`, whose first axis of three runs over the queries.
    fn squared_distance(&self, queries: &Tensor, cell: &Term) -> Term {
        let (features, cells) = (queries.shape()[1], Term::count(self.cells));
        let side = |number: usize| Term::load(self.boxes.clone(), cell + &cells * number as f64);
        (0..features).fold(Term::constant(queries.dtype(), 0.0), |total, feature| {
            let x = queries.at(1, feature).along(0, 3).term();
            let gap = match self.size {
                1 => side(feature) - x,
                _ => (side(feature) - &x).maximum(side(features + feature) + x).maximum(0.0),
            };
            total + gap.square()
        })
    }
}

/// The [boxes](Level::boxes) of `[features, cells, size]`. A coordinate that is not finite has no finite key, and is
/// left out.
fn boxes_of(cells: &Tensor) -> Result<Tensor> {
    let (shape, x) = (join(&[2], cells.shape()), cells.term());
    let signed = Term::index_along(0, &shape).equal(0.0).select(&x, -&x);
    Lazy::new(cells.device(), &shape, x.is_finite().select(signed, f64::INFINITY)).fold(Fold::Min, &[3])
}
