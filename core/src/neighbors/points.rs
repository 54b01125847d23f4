//! Points under a metric, and the frames in which filters see them.

use super::float_pair::FloatPair;
use super::options::Metric;
use super::ordinal;
use crate::backend::job::Fold;
use crate::base::{DType, Result};
use crate::graph::{Lazy, Term};
use crate::runtime::{Device, Tensor};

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

    pub fn features(&self) -> usize {
        self.coordinates.shape()[self.coordinates.rank() - 1]
    }

    pub fn device(&self) -> &Device {
        self.coordinates.device()
    }

    /// The widest float of their device, in which filters compute their bounds.
    pub fn float_dtype(&self) -> DType {
        if self.device().supports(DType::F64) { DType::F64 } else { DType::F32 }
    }

    pub fn rearranged(&self, rearrange: impl Fn(&Tensor) -> Result<Tensor>) -> Result<Self> {
        let lengths = self.lengths.as_ref().map(&rearrange).transpose()?;
        Ok(Self { metric: self.metric, coordinates: rearrange(&self.coordinates)?, lengths })
    }

    pub fn narrow(&self, start: usize, len: usize) -> Result<Self> {
        self.rearranged(|rows| Ok(rows.narrow(0, start, len)))
    }

    pub fn take(&self, rows: &Tensor) -> Result<Self> {
        self.rearranged(|all| all.take(rows, 0))
    }

    /// Only `len` features, from `first` on. The points keep their lengths.
    pub fn columns(&self, first: usize, len: usize) -> Self {
        let coordinates = self.coordinates.narrow(self.coordinates.rank() - 1, first, len);
        Self { metric: self.metric, coordinates, lengths: self.lengths.clone() }
    }

    /// The coordinates in the widest float; for the cosine metric, on the unit sphere.
    pub fn exact(&self) -> Lazy {
        self.coordinates.map(|x| match &self.lengths {
            None => x.cast(self.float_dtype()),
            Some(lengths) if self.float_dtype() == DType::F64 => x.cast(DType::F64) / lengths.term(),
            Some(_) => self.paired().high().clone(),
        })
    }

    /// The [`exact`](Self::exact) coordinates as `dtype`: the stored ones themselves, where they are that.
    pub fn rounded(&self, dtype: DType) -> Lazy {
        if self.lengths.is_some() { self.exact() } else { self.coordinates.lazy() }.map(|x| x.cast(dtype))
    }

    /// The [`exact`](Self::exact) coordinates in pairs of `f32`, for a device without `f64`.
    pub fn paired(&self) -> FloatPair {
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
        match self.metric {
            Metric::InnerProduct => Tensor::filled(self.device(), self.float_dtype(), &[self.features()], 0.0),
            Metric::Euclidean | Metric::Cosine => self.quartiles()?[1].contiguous(),
        }
    }

    /// The [`centre`](Self::centre), unless the origin is so near that it does as well. Waits for the device.
    pub fn centre_if_far(&self) -> Result<Option<Tensor>> {
        if self.metric == Metric::InnerProduct {
            return Ok(None);
        }
        let [lower, median, upper] = self.quartiles()?;
        let excess = median.map(|median| median.square() - (upper.term() - lower.term()).square() * 2.0);
        let is_near = excess.fold_all(Fold::Sum)?.to_scalar()?.parts()[0] <= 0.0;
        (!is_near).then(|| median.contiguous()).transpose()
    }

    /// For each feature, the three quartiles of a sample of the points.
    fn quartiles(&self) -> Result<[Tensor; 3]> {
        const SAMPLE: usize = 512;
        let count = self.count().min(SAMPLE);
        let step = self.count() / count;
        let spaced =
            |all: &Tensor| Ok(all.narrow(0, 0, count * step).reshape(&[count, step, all.shape()[1]])?.at(1, 0));
        let (x, sample) = (self.rearranged(spaced)?.exact().term, [self.features(), count]);
        let sample = Tensor::uninit(self.device(), self.float_dtype(), &sample)?;
        sample.transposed().write(x.is_finite().select(&x, 0.0))?;
        let sorted = sample.sort(1, false)?;
        Ok([1, 2, 3].map(|quarters| sorted.at(1, count * quarters / 4)))
    }

    /// Makes a squared norm NaN where the point's keys are all NaN, or beyond any bound that a filter gives.
    pub fn nan_if_infinite(&self, squared_norm: Term) -> Term {
        match self.metric {
            Metric::InnerProduct => squared_norm,
            Metric::Euclidean | Metric::Cosine => squared_norm.is_finite().select(squared_norm, f64::NAN),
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
