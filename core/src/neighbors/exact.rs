//! The definition of nearness: sort keys computed in `f64`, with no temporary of queries × rows × features.

use super::Metric;
use crate::backend::job::Fold;
use crate::expr::{Lazy, Term};
use crate::layout::broadcast_shapes;
use crate::tensor::Tensor;
use crate::{DType, Result};

/// A key, and room to sort it with its index.
pub(super) const BYTES_PER_PAIR: usize = 40;

/// Points along the last axis.
pub(super) struct Points {
    pub metric: Metric,
    pub coordinates: Tensor,
    /// For the cosine metric: each point's length in `f64`, with a last axis of length 1.
    lengths: Option<Tensor>,
}

impl Points {
    pub fn new(rows: &Tensor, metric: Metric) -> Result<Self> {
        // Dense rows are summed in one order, whether they are read in place or gathered.
        let coordinates = rows.contiguous()?;
        let lengths = || Ok::<_, crate::Error>(coordinates.map(|x| x.cast(DType::F64)).norm(&[1])?.insert_axis(1));
        let lengths = (metric == Metric::Cosine).then(lengths).transpose()?;
        Ok(Self { metric, coordinates, lengths })
    }

    pub fn count(&self) -> usize {
        self.coordinates.shape()[0]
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

    /// The coordinates in `f64`; for the cosine metric, on the unit sphere.
    pub fn exact(&self) -> Lazy {
        self.coordinates.map(|x| match &self.lengths {
            Some(lengths) => x.cast(DType::F64) / lengths.term(),
            None => x.cast(DType::F64),
        })
    }

    /// The keys between these `[queries, features]` and `others`: either `[rows, features]` for all of them, or
    /// `[queries, rows, features]`. A smaller key is nearer.
    pub fn keys(&self, others: &Self) -> Result<Tensor> {
        let (query, other) = (self.rearranged(|rows| Ok(rows.insert_axis(1)))?.exact(), others.exact());
        let term = match self.metric {
            Metric::InnerProduct => -(query.term * other.term),
            Metric::Euclidean | Metric::Cosine => (query.term - other.term).square(),
        };
        Lazy::new(&query.device, &broadcast_shapes(&query.shape, &other.shape)?, term).fold(Fold::Sum, &[2])
    }
}

/// A power of two, and the points measured in it. It is 1 unless their squares would leave the range of `f64`.
pub(super) fn in_safe_units(points: [&Tensor; 2], metric: Metric) -> Result<(f64, [Tensor; 2])> {
    /// Leaves room to add up squares, and as much as possible for the points that are smaller.
    const LARGEST: i32 = 480;
    let mut peak = 0f64;
    for points in
        points.iter().filter(|points| points.dtype() == DType::F64 && points.size() > 0 && metric != Metric::Cosine)
    {
        peak = peak.max(points.map(|x| x.is_finite().select(x.abs(), 0.0)).fold_all(Fold::Max)?.item()?);
    }
    if peak == 0.0 || (2f64.powi(-LARGEST / 2)..2f64.powi(LARGEST)).contains(&peak) {
        return Ok((1.0, points.map(Tensor::clone)));
    }
    let unit = (peak.log2().ceil() - f64::from(LARGEST)).max(-1000.0).exp2();
    let [data, queries] = points.map(|points| points.map(|x| x / Term::parameter(DType::F64, unit)).eval());
    Ok((unit, [data?, queries?]))
}

pub(super) fn distance(key: &Term, metric: Metric, unit: f64) -> Term {
    let unit = Term::parameter(DType::F64, unit);
    match metric {
        Metric::Euclidean => key.sqrt() * unit,
        Metric::Cosine => key * 0.5,
        // Not a negation, which would make a product of 0 into −0.
        Metric::InnerProduct => (key.like(0.0) - key) * &unit * unit,
    }
}
