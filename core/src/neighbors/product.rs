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
//! covers underflow. Distances are taken from the data's centre, which keeps those norms small.
//!
//! The bound also holds with norms in `f32`, and keys rounded to it. A row whose squared norm then overflows scores
//! NaN and ranks last, and is farther from any query that has a bound than every row that scores.

use super::filter::Filter;
use super::options::Metric;
use super::points::Points;
use crate::backend::job::Fold;
use crate::base::{DType, Result};
use crate::graph::Term;
use crate::runtime::Tensor;

pub(super) struct MatmulFilter {
    frame: Frame,
    rows: Tensor,
}

/// The dtype, origin and error bound that both sides of the product share.
struct Frame {
    dtype: DType,
    /// What is subtracted from every point.
    centre: Tensor,
    /// The `c` of the table above.
    slack: f64,
}

/// Points as one side of the product: their coordinates, a column for the norm's term, and zeros to an aligned width.
struct Augmented {
    matrix: Tensor,
    /// `‖x‖²` in the widest float, with a last axis of length 1.
    squared_norms: Tensor,
}

impl MatmulFilter {
    /// Prepares `data` for products in `dtype`. `None` where the bound would not hold.
    pub fn new(data: &Points, dtype: DType) -> Result<Option<Self>> {
        let slack = 4.0 * (data.coordinates.shape()[1] + 8) as f64 * dtype.limits().epsilon;
        if slack > 0.1 {
            return Ok(None);
        }
        let frame = Frame { dtype, centre: data.centre()?, slack };
        let rows = frame.augment(data, false)?;
        // A NaN row scores NaN and ranks last, as it should; but an overflowed score would mean nothing.
        let overflows: bool =
            rows.squared_norms.map(|norm| frame.is_too_large(&data.nan_if_infinite(norm))).any(&[0, 1])?.item()?;
        Ok((!overflows).then_some(Self { frame, rows: rows.matrix }))
    }
}

impl Filter for MatmulFilter {
    fn candidates(&self, queries: &Points, count: usize) -> Result<(Tensor, Term)> {
        let (frame, side) = (&self.frame, self.frame.augment(queries, true)?);
        let (scores, rows) = side.matrix.matmul(&self.rows.transposed())?.top_k(count, 1, false)?;
        let norm_squared = side.squared_norms.term();
        let mut bound = scores.narrow(1, count - 1, 1).term().cast(queries.float_dtype()) - frame.underflow();
        if queries.metric != Metric::InnerProduct {
            bound = bound + &norm_squared * frame.parameter(1.0 - frame.slack);
        }
        Ok((rows, (!frame.is_too_large(&norm_squared)).select(bound, f64::NEG_INFINITY)))
    }

    fn bytes_per_query(&self) -> usize {
        (self.rows.shape()[0] + self.rows.shape()[1]) * self.frame.dtype.size()
    }
}

impl Frame {
    /// A kernel argument in the widest float.
    fn parameter(&self, value: f64) -> Term {
        Term::parameter(self.centre.dtype(), value)
    }

    fn is_too_large(&self, squared_norm: &Term) -> Term {
        squared_norm.greater(self.dtype.limits().max / 16.0)
    }

    /// A bound on the error that underflow causes in a sum over the features.
    fn underflow(&self) -> Term {
        self.parameter(4.0 * (self.centre.size() + 8) as f64 * self.dtype.limits().min_positive)
    }

    fn augment(&self, points: &Points, is_query: bool) -> Result<Augmented> {
        let (dtype, features) = (self.dtype, self.centre.size());
        let centred = points.exact().map(|x| x - self.centre.term());
        let squared_norms = centred.map(Term::square).fold_keeping_axes(Fold::Sum, &[1])?;
        let (norm_squared, slack) = (squared_norms.term(), self.parameter(self.slack));
        let norm = (&norm_squared + self.underflow()).sqrt();
        let (factor, last) = match (points.metric, is_query) {
            (Metric::InnerProduct, false) => (1.0, norm),
            (Metric::InnerProduct, true) => (-1.0, -(norm * slack)),
            (Metric::Euclidean | Metric::Cosine, false) => (1.0, &norm_squared - &norm_squared * slack),
            (Metric::Euclidean | Metric::Cosine, true) => (-2.0, norm.like(1.0)),
        };
        let width = (features + 1).next_multiple_of(4);
        let matrix = Tensor::uninit(&centred.device, dtype, &[points.count(), width])?;
        matrix.narrow(1, 0, features).write((centred.term * self.parameter(factor)).cast(dtype))?;
        matrix.narrow(1, features, 1).write(last.cast(dtype))?;
        matrix.narrow(1, features + 1, width - features - 1).write(Term::parameter(dtype, 0.0))?;
        Ok(Augmented { matrix, squared_norms })
    }
}
