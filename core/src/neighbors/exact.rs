//! The definition of nearness: sort keys computed in `f64`, with no temporary of queries × rows × features.
//!
//! A device without `f64` computes them in `f32`. Squares would leave that range too easily, so there a Euclidean key
//! is the distance itself, which is summed under a scale of its own.

use super::Metric;
use crate::backend::job::Fold;
use crate::expr::{Lazy, Term};
use crate::layout::broadcast_shapes;
use crate::tensor::Tensor;
use crate::{DType, Device, Result};

/// A key, and room to sort it with its index.
pub(super) const BYTES_PER_PAIR: usize = 40;

/// The type of the keys, and of all that leads to them.
pub(crate) fn key_dtype(device: &Device) -> DType {
    if device.info().unsupported_dtypes.contains(&DType::F64) { DType::F32 } else { DType::F64 }
}

/// Whether keys of this type are distances, rather than their squares.
pub(crate) fn is_rooted(metric: Metric, key_dtype: DType) -> bool {
    metric == Metric::Euclidean && key_dtype == DType::F32
}

/// Points along the last axis.
pub(super) struct Points {
    pub metric: Metric,
    pub coordinates: Tensor,
    /// For the cosine metric: each point's length, with a last axis of length 1.
    pub lengths: Option<Tensor>,
}

impl Points {
    pub fn new(rows: &Tensor, metric: Metric) -> Result<Self> {
        // Dense rows are summed in one order, whether they are read in place or gathered.
        let coordinates = rows.contiguous()?;
        let dtype = key_dtype(rows.device());
        let lengths = || Ok::<_, crate::Error>(coordinates.map(|x| x.cast(dtype)).norm(&[1])?.insert_axis(1));
        let lengths = (metric == Metric::Cosine).then(lengths).transpose()?;
        Ok(Self { metric, coordinates, lengths })
    }

    pub fn count(&self) -> usize {
        self.coordinates.shape()[0]
    }

    pub fn key_dtype(&self) -> DType {
        key_dtype(self.coordinates.device())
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

    /// The coordinates in the keys' type; for the cosine metric, on the unit sphere.
    pub fn exact(&self) -> Lazy {
        self.coordinates.map(|x| match &self.lengths {
            Some(lengths) => x.cast(self.key_dtype()) / lengths.term(),
            None => x.cast(self.key_dtype()),
        })
    }

    /// A point amid these, from which they are short; the origin for inner products. Any point would be
    /// right, so it is the median of a sample, which outliers do not move.
    pub fn centre(&self) -> Result<Tensor> {
        const SAMPLE: usize = 512;
        let device = self.coordinates.device();
        if self.metric == Metric::InnerProduct {
            return Tensor::filled(device, self.key_dtype(), &self.coordinates.shape()[1..], 0.0);
        }
        let count = self.count().min(SAMPLE);
        let rows = Lazy::new(device, &[count], Term::position() * Term::count(self.count() / count)).eval()?;
        let sample = self.take(&rows)?.exact().map(|x| x.is_finite().select(x, 0.0)).eval()?;
        sample.sort(0, false)?.at(0, count / 2).lazy().eval()
    }

    /// Makes a squared norm NaN where the point's keys are all NaN, or beyond any bound that a filter gives.
    pub fn void_if_infinite(&self, squared_norm: Term) -> Term {
        match self.metric {
            Metric::InnerProduct => squared_norm,
            Metric::Euclidean | Metric::Cosine => squared_norm.is_finite().select(squared_norm, f64::NAN),
        }
    }

    /// The keys between these `[queries, features]` and `others`: either `[rows, features]` for all of them, or
    /// `[queries, rows, features]`. A smaller key is nearer.
    pub fn keys(&self, others: &Self) -> Result<Tensor> {
        let (query, other) = (self.rearranged(|rows| Ok(rows.insert_axis(1)))?.exact(), others.exact());
        let shape = broadcast_shapes(&query.shape, &other.shape)?;
        let pairs = |term| Lazy::new(&query.device, &shape, term);
        match self.metric {
            Metric::InnerProduct => pairs(-(query.term * other.term)).fold(Fold::Sum, &[2]),
            metric if is_rooted(metric, self.key_dtype()) => pairs(query.term - other.term).norm(&[2]),
            Metric::Euclidean | Metric::Cosine => pairs((query.term - other.term).square()).fold(Fold::Sum, &[2]),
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
