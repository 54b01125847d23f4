//! The filter of a backend that has a fast path for it, such as tensor cores.
//!
//! The backend sees only directions, so no value is outside its range, and bounds its own error. Lengths are
//! measured from the data's centre, in units of the longest row. With `ρ = 2⁻¹⁸`:
//!
//! | metric | offset | query length | the exact key is at least |
//! |---|---|---|---|
//! | Euclidean, cosine | `(1 − ρ) ‖x‖²` | `2 ‖q‖` | `score + (1 − ρ) ‖q‖²` |
//! | inner product | `−ρ ‖x‖` | 1 | `score × ‖q‖` |
//!
//! `ρ` is twice the sum of the rounding to `f32` here, the rounding that a [`Shortlist`] leaves to its caller, and
//! that of the exact key. A small absolute term covers underflow.

use super::filter::Filter;
use super::options::Metric;
use super::points::Points;
use crate::backend::job::{Fold, Shortlist, Sketch};
use crate::base::{DType, Result, fail};
use crate::graph::Term;
use crate::runtime::Tensor;

/// The `ρ` of the table above.
const SLACK: f64 = 1.0 / (1 << 18) as f64;
/// The absolute term that covers underflow.
const UNDERFLOW: f64 = 1e-30;
/// The range of squared norms that are exact enough to be units.
const UNITS: [f64; 2] = [1e-200, 1e300];
/// The largest squared norm of a query, in units, that keeps what underflows below [`UNDERFLOW`].
const FARTHEST_QUERY: f64 = 1e12;

pub(super) struct SketchFilter {
    metric: Metric,
    centre: Tensor,
    /// Slot `i` of the sketch holds row `i * step % count`, which makes the first slots a fair sample of sorted data.
    step: usize,
    count: usize,
    directions: Tensor,
    offsets: Tensor,
    lengths: Tensor,
    squared_unit: f64,
}

/// The directions and the squared norms of `points` about `centre`, unless the backend declines.
fn sketch(points: &Points, centre: &Tensor, step: usize) -> Result<Option<[Tensor; 2]>> {
    let (device, count, features) = (centre.device(), points.count(), centre.size());
    let slots = count.next_multiple_of(Sketch::PLACES);
    let packed = Tensor::uninit(device, DType::U32, &[slots, features.div_ceil(2).next_multiple_of(8)])?;
    let norms = Tensor::uninit(device, DType::F64, &[slots])?;
    let divisors = points.lengths.as_ref().map(|lengths| lengths.view_shaped(&[count])).transpose()?;
    let (points, centre, directions, squared_norms) =
        (points.coordinates.view()?, centre.view()?, packed.view()?, norms.view()?);
    let is_done = device.offer("half-precision sketch", |backend, memory| {
        backend.sketch(&Sketch { points, divisors, centre, step, directions, squared_norms, memory })
    })?;
    Ok(is_done.then_some([packed, norms]))
}

/// A step near the golden section that visits all of `0..count`.
fn scattering_step(count: usize) -> usize {
    /// In units of 2⁻³².
    const GOLDEN_SECTION: u64 = 0x9e37_79b9;
    let is_coprime = |&step: &usize| {
        let (mut a, mut b) = (count, step);
        while b != 0 {
            (a, b) = (b, a % b);
        }
        a == 1
    };
    (((count as u64 * GOLDEN_SECTION) >> 32).try_into().unwrap_or(1)..count).find(is_coprime).unwrap_or(1)
}

fn f64_parameter(value: f64) -> Term {
    Term::parameter(DType::F64, value)
}

impl SketchFilter {
    /// Prepares `data`. `None` if the backend declines, or the bound would not hold.
    pub fn new(data: &Points) -> Result<Option<Self>> {
        if i32::try_from(data.count()).is_err() || data.float_dtype() != DType::F64 {
            return Ok(None);
        }
        let (metric, centre, step) = (data.metric, data.centre()?, scattering_step(data.count()));
        let Some([directions, norms]) = sketch(data, &centre, step)? else { return Ok(None) };
        // A NaN row scores NaN and ranks last, as it should; but an infinite inner product may rank first.
        norms.modify(|norm| data.nan_if_infinite(norm))?;
        let squared_unit = norms.map(|norm| (!norm.is_nan()).select(norm, 0.0)).fold_all(Fold::Max)?.item()?;
        if !(UNITS[0]..UNITS[1]).contains(&squared_unit) {
            return Ok(None);
        }
        let squared = norms.map(|norm| norm / f64_parameter(squared_unit));
        let lengths = squared.map(|squared| squared.sqrt().cast(DType::F32)).eval()?;
        let offsets = squared.map(|squared| match metric {
            Metric::InnerProduct => (squared.sqrt() * -SLACK).cast(DType::F32),
            Metric::Euclidean | Metric::Cosine => (squared * (1.0 - SLACK)).cast(DType::F32),
        });
        let (count, offsets) = (data.count(), offsets.eval()?);
        Ok(Some(Self { metric, centre, step, count, directions, offsets, lengths, squared_unit }))
    }

    /// For each query, the slots of `count` candidates, and a lower bound on the score of all other rows.
    fn shortlist(&self, directions: &Tensor, lengths: &Tensor, count: usize) -> Result<[Tensor; 2]> {
        let device = self.centre.device();
        let slots = Tensor::uninit(device, DType::I64, &[lengths.size(), count])?;
        let bounds = Tensor::uninit(device, DType::F32, lengths.shape())?;
        let (rows, offsets, row_lengths) = (self.directions.view()?, self.offsets.view()?, self.lengths.view()?);
        let (queries, query_lengths) = (directions.view()?, lengths.view()?);
        let (indices, floors) = (slots.view()?, bounds.view()?);
        device.submit(|backend, memory| {
            let job = Shortlist { rows, offsets, row_lengths, queries, query_lengths, indices, floors, memory };
            backend.shortlist(&job)
        })?;
        Ok([slots, bounds])
    }
}

impl Filter for SketchFilter {
    fn candidates(&self, queries: &Points, count: usize) -> Result<(Tensor, Term)> {
        let Some([directions, norms]) = sketch(queries, &self.centre, 1)? else {
            fail!(Internal, "the backend has prepared the data, but declines the queries");
        };
        let norms = norms.narrow(0, 0, queries.count());
        let (is_product, squared_unit) = (self.metric == Metric::InnerProduct, f64_parameter(self.squared_unit));
        let length = |norm: Term| if is_product { norm.like(1.0) } else { (norm / &squared_unit).sqrt() * 2.0 };
        let [rows, floors] =
            self.shortlist(&directions, &norms.map(|it| length(it).cast(DType::F32)).eval()?, count)?;
        rows.modify(|slot| slot * Term::count(self.step) % Term::count(self.count))?;

        let (floor, norm) = (floors.insert_axis(1).term().cast(DType::F64) - UNDERFLOW, norms.insert_axis(1).term());
        let (holds, bound) = match is_product {
            true => (norm.greater(UNITS[0]) & norm.less(UNITS[1]), floor * squared_unit.sqrt() * norm.sqrt()),
            false => ((&norm / &squared_unit).less(FARTHEST_QUERY), floor * squared_unit + norm * (1.0 - SLACK)),
        };
        Ok((rows, holds.select(bound, f64::NEG_INFINITY)))
    }

    fn bytes_per_query(&self) -> usize {
        // The backend sizes its blocks of products by the room that is left.
        (64 << 10) + 4 * self.directions.shape()[1]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scattering_step_visits_every_row_once() {
        for count in (1..200).chain([1597, 30_030, 65_536]) {
            let step = scattering_step(count);
            let mut rows: Vec<_> = (0..count).map(|slot| slot * step % count).collect();
            rows.sort_unstable();
            assert!(rows.into_iter().eq(0..count), "a step of {step} through {count}");
        }
    }
}
