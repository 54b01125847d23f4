//! The filter of every backend: one matrix product in `f32` or `f64`.
//!
//! With `d` features, let `c = 4 (d + 8) ε`. The product gives each pair a score, and each query has an offset:
//!
//! | metric | score | offset | their sum is at most |
//! |---|---|---|---|
//! | Euclidean, cosine | `(1 − c) ‖x‖² − 2 q·x` | `(1 − c) ‖q‖²` | `‖q − x‖²` |
//! | inner product | `−q·x − c ‖q‖ ‖x‖` | 0 | `−q·x` |
//!
//! In any order of summation, the rounding of the points, the norms, the product and the exact key itself stays below
//! `c (‖q‖² + ‖x‖²)`, or `c ‖q‖ ‖x‖`, so the last column holds for the computed values too. A small absolute term
//! covers underflow. Data that lies far from the origin is measured from its centre, which keeps those norms small.
//!
//! The bound also holds with norms in `f32`, and keys rounded to it. A row whose squared norm then overflows scores ∞,
//! and is farther from any query that has a bound than that bound can be.

use super::filter::{Attempt, Candidates, Filter, candidates_for, lowest};
use super::options::Metric;
use super::points::Points;
use crate::backend::job::Fold;
use crate::base::{DType, Result};
use crate::graph::{Lazy, Term};
use crate::runtime::Tensor;

/// How many times more candidates each attempt has than the one before.
const ESCALATION: usize = 24;
/// Up to so many rows, scores lie so far apart that few spare candidates do, and selecting among them is cheap.
const SHORT_ROW: usize = 4096;

pub(super) struct MatmulFilter {
    frame: Frame,
    rows: Tensor,
    /// For each row, `(1 − c) ‖x‖²`, or `‖x‖` for inner products.
    offsets: Tensor,
    /// Whether some scores may overflow, and so mean nothing.
    overflows: Tensor,
    attempts: u32,
}

/// The dtype, origin and error bound that both sides of the product share.
struct Frame {
    dtype: DType,
    /// What is subtracted from every point.
    centre: Option<Tensor>,
    /// The `c` of the table above, in the widest float.
    slack: Term,
    /// A bound on the error that underflow causes in a sum over the features.
    underflow: Term,
}

impl MatmulFilter {
    /// Prepares `data` for so many `attempts` by products in `dtype`. `None` if they would save too little, or the
    /// bound would not hold.
    pub fn new(data: &Points, dtype: DType, attempts: u32) -> Result<Option<Self>> {
        let terms = 4.0 * (data.features() + 8) as f64;
        if terms * dtype.limits().epsilon > 0.1 || data.count() < 4 {
            return Ok(None);
        }
        let [slack, underflow] = [dtype.limits().epsilon, dtype.limits().min_positive]
            .map(|unit| Term::parameter(data.float_dtype(), terms * unit));
        let frame = Frame { dtype, centre: data.centre_if_far()?, slack, underflow };
        let [rows, squared_norms] = frame.measure(data)?;
        let squared_norms = squared_norms.map(|norm| data.nan_if_infinite(norm));
        let offsets = squared_norms.map(|norm| match data.metric {
            Metric::InnerProduct => (norm + &frame.underflow).sqrt().cast(dtype),
            Metric::Euclidean | Metric::Cosine => (norm - norm * &frame.slack).cast(dtype),
        });
        let overflows = squared_norms.map(|norm| frame.is_too_large(norm)).any(&[0])?;
        Ok(Some(Self { frame, rows, offsets: offsets.eval()?, overflows, attempts }))
    }

    fn count_for(&self, Attempt { k, number, .. }: &Attempt) -> usize {
        match k {
            1 if self.offsets.size() <= SHORT_ROW && *number == 0 => 1,
            _ if self.offsets.size() <= SHORT_ROW && *number == 0 => k + k / 4 + 3,
            _ => candidates_for(*k).saturating_mul(ESCALATION.pow(*number)),
        }
    }
}

impl Filter for MatmulFilter {
    fn bytes_per_query(&self, attempt: &Attempt) -> Option<usize> {
        let (rows, count) = (self.offsets.size(), self.count_for(attempt));
        let bytes = || (2 * rows + self.rows.shape()[1]) * self.frame.dtype.size() + 128 * count;
        (attempt.number < self.attempts && count <= rows / 4).then(bytes)
    }

    fn candidates(&self, queries: &Points, attempt: &Attempt) -> Result<Candidates> {
        let (frame, count) = (&self.frame, self.count_for(attempt));
        let [points, squared_norms] = frame.measure(queries)?;
        // Folds are quickest with the longer axis along memory.
        let products = match count == 1 && queries.count() > self.offsets.size() {
            true => self.rows.matmul(&points.transposed())?.transposed(),
            false => points.matmul(&self.rows.transposed())?,
        };
        let weight = |norm: Term| ((norm + &frame.underflow).sqrt() * &frame.slack).cast(frame.dtype);
        let weights = (queries.metric == Metric::InnerProduct).then(|| squared_norms.map(weight).eval()).transpose()?;
        let (rows, floor) = Scores { products, offsets: self.offsets.clone(), weights }.lowest(count)?;

        let norm = squared_norms.insert_axis(1).term();
        let mut bound = floor.minimum(frame.dtype.limits().max / 4.0).cast(norm.dtype()) - &frame.underflow;
        if queries.metric != Metric::InnerProduct {
            bound = bound + (&norm - &norm * &frame.slack);
        }
        let holds = !(frame.is_too_large(&norm) | self.overflows.term());
        Ok(Candidates { rows, bound: holds.select(bound, f64::NEG_INFINITY), are_ragged: false })
    }
}

impl Frame {
    fn is_too_large(&self, squared_norm: &Term) -> Term {
        squared_norm.greater(self.dtype.limits().max / 16.0)
    }

    /// The points as one side of the product, copied only if they must change, and their squared norms.
    fn measure(&self, points: &Points) -> Result<[Tensor; 2]> {
        let centred = points.exact().map(|x| self.centre.iter().fold(x.clone(), |x, centre| x - centre.term()));
        let side = if self.centre.is_some() { centred.map(|x| x.cast(self.dtype)) } else { points.rounded(self.dtype) };
        Ok([side.materialize()?, centred.map(Term::square).fold(Fold::Sum, &[1])?])
    }
}

/// The parts of the scores. The first axis of `products` runs over the queries.
struct Scores {
    products: Tensor,
    offsets: Tensor,
    /// For inner products, each query's `c ‖q‖`.
    weights: Option<Tensor>,
}

impl Scores {
    fn values(&self) -> Lazy {
        self.products.map(|product| {
            let score = match &self.weights {
                Some(weights) => -product - weights.along(0, self.products.rank()).term() * self.offsets.term(),
                None => self.offsets.term() - product * 2.0,
            };
            (!score.is_nan()).select(score, f64::INFINITY)
        })
    }

    /// [`lowest`]. Long rows are dealt into groups, and only those groups with the lowest minima are searched, since a
    /// fold is much quicker than a sort.
    fn lowest(self, count: usize) -> Result<(Tensor, Term)> {
        let (queries, rows) = (self.products.shape()[0], self.offsets.size());
        let size = (rows / count).isqrt() / 2;
        if rows <= SHORT_ROW || size < 4 {
            return lowest(&self.values(), count);
        }
        let (groups, rest) = (rows / size, rows % size);
        let dealt = Self {
            products: self.products.narrow(1, 0, rows - rest).reshape(&[queries, size, groups])?,
            offsets: self.offsets.narrow(0, 0, rows - rest).reshape(&[size, groups])?,
            weights: self.weights.clone(),
        };
        let (best, floor_of_groups) = lowest(&dealt.values().fold(Fold::Min, &[1])?.lazy(), count)?;

        let columns = Tensor::uninit(best.device(), DType::I64, &[queries, size * count + rest])?;
        let members = best.insert_axis(1).term() + Term::index_along(0, &[size, count]) * Term::count(groups);
        columns.narrow(1, 0, size * count).reshape(&[queries, size, count])?.write(members)?;
        columns.narrow(1, size * count, rest).write(Term::index_along(0, &[rest]) + Term::count(rows - rest))?;
        let (products, offsets) = (self.products.take_along(&columns, 1)?, self.offsets.take(&columns, 0)?);
        let (positions, floor) = lowest(&Self { products, offsets, ..self }.values(), count)?;
        Ok((columns.take_along(&positions, 1)?, floor.minimum(floor_of_groups)))
    }
}
