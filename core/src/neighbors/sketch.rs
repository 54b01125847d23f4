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
//!
//! Rows of a tight cluster differ by less than the backend's error. A second attempt therefore lists every row whose
//! bound is not above the farthest neighbour that the first has found.

use super::filter::{Attempt, Candidates, Filter, candidates_for};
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
/// A product in `f64` takes as long as ranking one in so many rows.
const LONGEST_SHARE: usize = 32;
/// A second attempt has room for at least so many times the candidates of the first.
const ESCALATION: usize = 24;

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
    let packed = Tensor::uninit(device, DType::U32, &[slots, Sketch::words_for(features)])?;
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
    /// Prepares `data`. `None` if that would save too little for `k` neighbours, the backend declines, or the bound
    /// would not hold.
    pub fn new(data: &Points, k: usize) -> Result<Option<Self>> {
        let suits = i32::try_from(data.count() + Sketch::PLACES).is_ok() && candidates_for(k) <= data.count() / 4;
        if !suits || data.float_dtype() != DType::F64 {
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

    fn count_for(&self, attempt: &Attempt) -> usize {
        let first = candidates_for(attempt.k);
        let longest = (self.count / LONGEST_SHARE).max(first.saturating_mul(ESCALATION)).min(self.count / 4);
        if attempt.number == 0 { first } else { longest }
    }

    /// For each query, the slots of `count` candidates, and a lower bound on the score of all other rows.
    fn shortlist(
        &self,
        [directions, lengths]: [&Tensor; 2],
        limits: Option<Tensor>,
        count: usize,
    ) -> Result<[Tensor; 2]> {
        let device = self.centre.device();
        let slots = Tensor::uninit(device, DType::I32, &[lengths.size(), count])?;
        let bounds = Tensor::uninit(device, DType::F32, lengths.shape())?;
        let (rows, offsets, row_lengths) = (self.directions.view()?, self.offsets.view()?, self.lengths.view()?);
        let (queries, query_lengths) = (directions.view()?, lengths.view()?);
        let (ceilings, indices, floors) =
            (limits.as_ref().map(Tensor::view).transpose()?, slots.view()?, bounds.view()?);
        device.submit(|backend, memory| {
            let job =
                Shortlist { rows, offsets, row_lengths, queries, query_lengths, ceilings, indices, floors, memory };
            backend.shortlist(&job)
        })?;
        Ok([slots, bounds])
    }
}

impl Filter for SketchFilter {
    fn bytes_per_query(&self, attempt: &Attempt) -> Option<usize> {
        let count = self.count_for(attempt);
        // Besides these lists, the backend sizes its blocks of products by the room that is left.
        let lists = || (32 << 10) + 4 * self.directions.shape()[1] + count * if attempt.number == 0 { 256 } else { 20 };
        (attempt.number < 2 && candidates_for(attempt.k) << attempt.number <= self.count / 4).then(lists)
    }

    fn candidates(&self, queries: &Points, attempt: &Attempt) -> Result<Candidates> {
        let Some([directions, norms]) = sketch(queries, &self.centre, 1)? else {
            fail!(Internal, "the backend has prepared the data, but declines the queries");
        };
        let (norms, squared_unit) =
            (norms.narrow(0, 0, queries.count()).insert_axis(1), f64_parameter(self.squared_unit));
        let (norm, in_units) = (norms.term(), norms.term() / &squared_unit);
        // Where the bound `holds`, a key is at least `score × scale + shift`.
        let (holds, length, scale, shift) = match self.metric {
            Metric::InnerProduct => {
                let holds = norm.greater(UNITS[0]) & norm.less(UNITS[1]);
                (holds, norm.like(1.0), squared_unit.sqrt() * norm.sqrt(), norm.like(0.0))
            }
            Metric::Euclidean | Metric::Cosine => {
                (in_units.less(FARTHEST_QUERY), in_units.sqrt() * 2.0, squared_unit, norm * (1.0 - SLACK))
            }
        };
        let for_each_query = |term: Term| norms.map(|_| term.cast(DType::F32)).eval()?.flatten();
        let ceilings = attempt.farthest.as_ref().map(|key| {
            // Raised, so that the bound that follows from it lies above the key in spite of all rounding.
            let ceiling = (key.term() - &shift + (key.term().abs() + &shift) * SLACK) / &scale + 2.0 * UNDERFLOW;
            for_each_query(holds.select(ceiling, f64::NEG_INFINITY))
        });
        let lengths = for_each_query(length)?;
        let [rows, floors] = self.shortlist([&directions, &lengths], ceilings.transpose()?, self.count_for(attempt))?;
        let (step, count) = (Term::count(self.step), Term::count(self.count));
        rows.modify(|slot| slot.less(0.0).select(&count, slot.cast(DType::I64) * step % &count).cast(DType::I32))?;

        let bound = (floors.insert_axis(1).term().cast(DType::F64) - UNDERFLOW) * scale + shift;
        Ok(Candidates { rows, bound: holds.select(bound, f64::NEG_INFINITY), are_ragged: attempt.farthest.is_some() })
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
