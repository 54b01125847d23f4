//! Keeps the squares of `f64` coordinates in range, by measuring them in a power of two.

use super::options::Metric;
use super::ordinal;
use crate::backend::job::Fold;
use crate::base::{DType, Result};
use crate::graph::Term;
use crate::runtime::Tensor;

/// The largest finite magnitude among points that might need a unit, and otherwise 0.
pub(crate) fn peak(points: &Tensor, metric: Metric) -> Result<f64> {
    if points.dtype() != DType::F64 || points.size() == 0 || metric == Metric::Cosine {
        return Ok(0.0);
    }
    points.map(|x| x.is_finite().select(x.abs(), 0.0)).fold_all(Fold::Max)?.item()
}

/// The power of two by which coordinates are divided.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Unit(f64);

impl Unit {
    /// The unit for points with this [`peak`]: 1, unless their squares would leave the range of `f64`.
    pub fn for_peak(peak: f64) -> Self {
        /// The exponent of the largest coordinate: low enough to add up squares, and high to spare smaller points.
        const LARGEST: i32 = 480;
        if peak == 0.0 || (2f64.powi(-LARGEST / 2)..2f64.powi(LARGEST)).contains(&peak) {
            return Self(1.0);
        }
        Self((peak.log2().ceil() - f64::from(LARGEST)).max(-1000.0).exp2())
    }

    /// The `points` in this unit.
    pub fn measure(self, points: &Tensor) -> Result<Tensor> {
        if self.0 == 1.0 { Ok(points.clone()) } else { points.map(|x| x / Term::parameter(DType::F64, self.0)).eval() }
    }

    /// The distance between the original points, from the `key` between the measured ones.
    pub fn distance(self, key: &Term, metric: Metric) -> Term {
        if key.dtype() != DType::F64 {
            return ordinal::distance(key, metric);
        }
        let unit = Term::parameter(key.dtype(), self.0);
        match metric {
            Metric::Euclidean => key.sqrt() * unit,
            Metric::Cosine => key * 0.5,
            // Not a negation, which would make a product of 0 into −0.
            Metric::InnerProduct => (key.like(0.0) - key) * &unit * unit,
        }
    }
}
