//! Points, and the exact sort keys between them: computed in `f64`, with no temporary of queries × rows × features.
//!
//! A device without `f64` computes them [in pairs of `f32`](ordinal).

use super::float_pair::FloatPair;
use super::options::Metric;
use super::ordinal;
use crate::backend::job::Fold;
use crate::base::{DType, Result, broadcast_shapes};
use crate::graph::{Lazy, Term};
use crate::runtime::{Device, Tensor};

/// The bytes for the key between a query and a row, and for sorting it with its index.
pub(super) const BYTES_PER_PAIR: usize = 40;

/// The dtype of keys: `f64`, or on a device without it the `i64` that holds such a key's ordinal.
pub(crate) fn key_dtype(device: &Device) -> DType {
    if device.supports(DType::F64) { DType::F64 } else { DType::I64 }
}

/// Points along the last axis.
pub(super) struct Points {
    pub metric: Metric,
    pub coordinates: Tensor,
    /// For the cosine metric: each point's length, with a last axis of length 1. Without `f64`, its
    /// [`ordinal::normalisers`].
    pub lengths: Option<Tensor>,
}

impl Points {
    pub fn new(rows: &Tensor, metric: Metric) -> Result<Self> {
        // Dense rows are summed in one order, whether they are read in place or gathered.
        let coordinates = rows.contiguous()?;
        let lengths = || match rows.device().supports(DType::F64) {
            true => Ok(coordinates.map(|x| x.cast(DType::F64)).norm(&[1])?.insert_axis(1)),
            false => ordinal::normalisers(&coordinates),
        };
        let lengths = (metric == Metric::Cosine).then(lengths).transpose()?;
        Ok(Self { metric, coordinates, lengths })
    }

    pub fn count(&self) -> usize {
        self.coordinates.shape()[0]
    }

    /// The widest float of their device, in which filters compute their bounds.
    pub fn float_dtype(&self) -> DType {
        if self.coordinates.device().supports(DType::F64) { DType::F64 } else { DType::F32 }
    }

    fn rearranged(&self, rearrange: impl Fn(&Tensor) -> Result<Tensor>) -> Result<Self> {
        let lengths = self.lengths.as_ref().map(&rearrange).transpose()?;
        Ok(Self { metric: self.metric, coordinates: rearrange(&self.coordinates)?, lengths })
    }

    pub fn narrow(&self, start: usize, len: usize) -> Result<Self> {
        self.rearranged(|rows| Ok(rows.narrow(0, start, len)))
    }

    pub fn take(&self, rows: &Tensor) -> Result<Self> {
        self.rearranged(|all| all.take(rows, 0))
    }

    /// The coordinates in the widest float; for the cosine metric, on the unit sphere.
    pub fn exact(&self) -> Lazy {
        self.coordinates.map(|x| match &self.lengths {
            None => x.cast(self.float_dtype()),
            Some(lengths) if self.float_dtype() == DType::F64 => x.cast(DType::F64) / lengths.term(),
            Some(_) => self.paired().high().clone(),
        })
    }

    /// The [`exact`](Self::exact) coordinates in pairs of `f32`, for a device without `f64`.
    fn paired(&self) -> FloatPair {
        let x = self.coordinates.term().cast(DType::F32);
        self.lengths.as_ref().map_or_else(|| x.clone().into(), |normalisers| ordinal::direction(&x, normalisers))
    }

    /// Whether a `key` of these points surely lies below a `bound` that holds for their [`exact`](Self::exact)
    /// coordinates.
    pub fn is_below(&self, key: &Term, bound: &Term) -> Term {
        if self.float_dtype() == DType::F64 {
            return key.less(bound);
        }
        match self.metric {
            // The keys come from finer directions, each within 2ε of the rounded one.
            Metric::Cosine => (ordinal::rounded(key).sqrt() + 4.0 * DType::F32.limits().epsilon).less(bound.sqrt()),
            Metric::Euclidean | Metric::InnerProduct => ordinal::rounded(key).less(bound),
        }
    }

    /// The point that filters subtract to keep norms small; the origin for inner products. Any point gives right
    /// results, so it is the median of a sample, which outliers do not move.
    pub fn centre(&self) -> Result<Tensor> {
        const SAMPLE: usize = 512;
        let device = self.coordinates.device();
        if self.metric == Metric::InnerProduct {
            return Tensor::filled(device, self.float_dtype(), &self.coordinates.shape()[1..], 0.0);
        }
        let count = self.count().min(SAMPLE);
        let rows = Lazy::new(device, &[count], Term::position() * Term::count(self.count() / count)).eval()?;
        let sample = self.take(&rows)?.exact().map(|x| x.is_finite().select(x, 0.0)).eval()?;
        sample.sort(0, false)?.at(0, count / 2).lazy().eval()
    }

    /// Makes a squared norm NaN where the point's keys are all NaN, or beyond any bound that a filter gives.
    pub fn nan_if_infinite(&self, squared_norm: Term) -> Term {
        match self.metric {
            Metric::InnerProduct => squared_norm,
            Metric::Euclidean | Metric::Cosine => squared_norm.is_finite().select(squared_norm, f64::NAN),
        }
    }

    /// The keys between these `[queries, features]` and `others`: either `[rows, features]` for all of them, or
    /// `[queries, rows, features]`. A smaller key is nearer.
    pub fn keys(&self, others: &Self) -> Result<Tensor> {
        let queries = self.rearranged(|rows| Ok(rows.insert_axis(1)))?;
        let (query, other) = (queries.exact(), others.exact());
        let shape = broadcast_shapes(&query.shape, &other.shape)?;
        let pairs = |term| Lazy::new(&query.device, &shape, term);
        match (self.metric, query.device.supports(DType::F64)) {
            (Metric::InnerProduct, true) => pairs(-(query.term * other.term)).fold(Fold::Sum, &[2]),
            (Metric::Euclidean | Metric::Cosine, true) => {
                pairs((query.term - other.term).square()).fold(Fold::Sum, &[2])
            }
            (_, false) if shape[2] == 0 => Tensor::filled(&query.device, DType::I64, &shape[..2], 0.0),
            (Metric::InnerProduct, false) => ordinal::negated_products(&query.device, &shape, &query.term, &other.term),
            (Metric::Euclidean | Metric::Cosine, false) => {
                ordinal::squared_distances(&query.device, &shape, &queries.paired(), &others.paired())
            }
        }
    }

    /// For each point, whether its keys tie or are not finite whatever the data, so that no bound can settle it.
    pub fn are_degenerate(&self) -> Result<Tensor> {
        let peaks = self.exact().map(Term::abs).fold(Fold::Max, &[1])?;
        let degenerate = peaks.map(|peak| match self.metric {
            Metric::InnerProduct => !peak.is_finite() | peak.equal(0.0),
            Metric::Euclidean | Metric::Cosine => !peak.is_finite(),
        });
        degenerate.eval()
    }
}
