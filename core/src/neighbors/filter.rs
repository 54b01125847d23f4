//! Picks candidates by one matrix product in the data's own precision, and proves that they hold the neighbours.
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
//! covers underflow. Distances are taken from the data's mean, which keeps those norms small.
//!
//! A row that is no candidate scores at least as much as the worst candidate. If that bound lies above the `k`th exact
//! key among the candidates, no such row can be a neighbour, or tie with one.

use super::exact::Points;
use super::{Metric, in_tiles};
use crate::backend::job::Fold;
use crate::expr::Term;
use crate::tensor::Tensor;
use crate::{DType, Result};

/// With fewer queries, preparing the data costs more than brute force.
const MIN_QUERIES: usize = 4;

pub(super) struct Filter<'a> {
    data: &'a Points,
    /// What is subtracted from every point.
    centre: Tensor,
    /// `c` above.
    slack: f64,
    candidates: usize,
}

/// Points as one side of the product: their coordinates, a column for the norm's term, and zeros up to an aligned width.
struct Side {
    matrix: Tensor,
    /// `‖x‖²` in `f64`, with a last axis of length 1.
    squared_norms: Tensor,
}

impl<'a> Filter<'a> {
    /// Fills `keys` and `indices`, and returns the queries whose rows there are not proved. Returns `None`, having
    /// filled nothing, where a filter would not pay or its bound would not hold.
    pub fn settle(data: &'a Points, queries: &Points, (keys, indices): (&Tensor, &Tensor)) -> Result<Option<Tensor>> {
        let (device, dtype, k) = (keys.device(), data.coordinates.dtype(), keys.shape()[1]);
        let features = data.coordinates.shape()[1];
        let (candidates, slack) = (k + k / 4 + 16, 4.0 * (features + 8) as f64 * dtype.epsilon());
        if queries.count() < MIN_QUERIES || data.count() < 4 * candidates || features == 0 || slack > 0.1 {
            return Ok(None);
        }
        let centre = match data.metric {
            Metric::InnerProduct => Tensor::filled(device, DType::F64, &[], 0.0)?,
            _ => data.exact().map(|x| x.is_finite().select(x, 0.0)).mean(&[0])?,
        };
        let filter = Self { data, centre, slack, candidates };
        let rows = filter.side(data, false)?;
        // A NaN row scores NaN and ranks last, as it should; but an overflowed score would mean nothing.
        if rows.squared_norms.map(|norm| filter.is_too_large(&norm)).any(&[0, 1])?.item()? {
            return Ok(None);
        }
        let unproved = Tensor::uninit(device, DType::Bool, &[queries.count(), 1])?;
        let bytes_per_query = (data.count() + candidates * features) * dtype.size() + candidates * 64;
        in_tiles(keys, bytes_per_query, |start, len| {
            let [keys, indices, unproved] = [keys, indices, &unproved].map(|out| out.narrow(0, start, len));
            filter.rank(&rows, &queries.narrow(start, len)?, [&keys, &indices, &unproved])
        })?;
        let unproved = unproved.at(1, 0);
        let count = unproved.map(|flag| flag.cast(DType::I64)).fold_all(Fold::Sum)?.to_count()?;
        Ok(Some(unproved.argsort(0, true)?.narrow(0, 0, count)))
    }

    fn dtype(&self) -> DType {
        self.data.coordinates.dtype()
    }

    fn is_too_large(&self, squared_norm: &Term) -> Term {
        squared_norm.greater(self.dtype().huge() / 16.0)
    }

    /// More than underflow can take from a sum over the features.
    fn underflow(&self) -> Term {
        Term::parameter(DType::F64, 4.0 * (self.data.coordinates.shape()[1] + 8) as f64 * self.dtype().tiny())
    }

    fn side(&self, points: &Points, is_query: bool) -> Result<Side> {
        let (dtype, features) = (self.dtype(), points.coordinates.shape()[1]);
        let centred = points.exact().map(|x| x - self.centre.term());
        let squared_norms = centred.map(Term::square).fold_keeping_axes(Fold::Sum, &[1])?;
        let (norm_squared, slack) = (squared_norms.term(), Term::parameter(DType::F64, self.slack));
        let norm = (&norm_squared + self.underflow()).sqrt();
        let (factor, last) = match (self.data.metric, is_query) {
            (Metric::InnerProduct, false) => (1.0, norm),
            (Metric::InnerProduct, true) => (-1.0, -(norm * slack)),
            (_, false) => (1.0, &norm_squared - &norm_squared * slack),
            (_, true) => (-2.0, norm.like(1.0)),
        };
        let width = (features + 1).next_multiple_of(4);
        let matrix = Tensor::uninit(&centred.device, dtype, &[points.count(), width])?;
        matrix.narrow(1, 0, features).write((centred.term * Term::parameter(DType::F64, factor)).cast(dtype))?;
        matrix.narrow(1, features, 1).write(last.cast(dtype))?;
        matrix.narrow(1, features + 1, width - features - 1).write(Term::parameter(dtype, 0.0))?;
        Ok(Side { matrix, squared_norms })
    }

    fn rank(&self, rows: &Side, queries: &Points, [keys, indices, unproved]: [&Tensor; 3]) -> Result<()> {
        let k = keys.shape()[1];
        let side = self.side(queries, true)?;
        let (scores, candidates) = side.matrix.matmul(&rows.matrix.transposed())?.top_k(self.candidates, 1, false)?;
        // In the order of the data, so that the stable selection below breaks ties by index.
        let candidates = candidates.sort(1, false)?;
        let (nearest, places) = queries.keys(&self.data.take(&candidates)?)?.top_k(k, 1, false)?;
        keys.write(nearest.term())?;
        indices.write(candidates.take_along(&places, 1)?.term())?;

        let norm_squared = side.squared_norms.term();
        let mut bound = scores.narrow(1, self.candidates - 1, 1).term().cast(DType::F64) - self.underflow();
        if self.data.metric != Metric::InnerProduct {
            bound = bound + &norm_squared * Term::parameter(DType::F64, 1.0 - self.slack);
        }
        unproved.write(!nearest.narrow(1, k - 1, 1).term().less(bound) | self.is_too_large(&norm_squared))
    }
}
