//! Splits a transform into steps, and runs those whose lanes fit the device.

use std::ops::Range;

use super::{long, mirror};
use crate::base::{AxisSet, DType, Dims, Result, join};
use crate::fft::{Options, complex_to_complex, complex_to_real, real_to_complex};
use crate::runtime::Tensor;
use crate::tiled::engine::{Host, Lanes, Run, bytes, footprint, how_many};

/// The shortest lanes worth a pass. Longer axes are split into factors down to this.
const SHORTEST_LANE: usize = 8;
/// Complex numbers for each point of a lane in a plan's tables and scratch, at an awkward length.
const PLAN_SIZE: f64 = 16.0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Forward,
    Inverse,
    /// Forward, keeping half of the last axis named.
    FromReal,
    /// Its inverse, with the length of that axis if the caller gave one.
    ToReal(Option<usize>),
}

impl Kind {
    pub fn is_inverse(self) -> bool {
        matches!(self, Self::Inverse | Self::ToReal(_))
    }

    /// The transform between complex numbers in the same direction.
    pub fn complex(self) -> Self {
        if self.is_inverse() { Self::Inverse } else { Self::Forward }
    }
}

/// The memory of a pass over lanes of `points`: what its plans need, and what each lane does.
pub(super) fn cost(dtype: DType, points: f64) -> (f64, f64) {
    let lane = bytes(dtype.complex(), &[]) * points;
    (PLAN_SIZE * lane, footprint(lane, 4.0 * lane, lane))
}

pub(super) fn least_room(dtype: DType) -> f64 {
    let (plans, lane) = cost(dtype, SHORTEST_LANE as f64);
    plans + lane
}

pub(super) fn longest_lane(run: &Run, dtype: DType) -> usize {
    let (plans, lane) = cost(dtype, 1.0);
    how_many(run.room, plans + lane)
}

/// A whole transform, or one step of it.
#[derive(Clone)]
pub(super) struct Transform<'a> {
    pub kind: Kind,
    pub axes: Dims,
    /// The points along each of `axes`.
    pub lengths: Dims,
    /// For the scaling, which is a product over the axes: each step does its own share.
    pub options: &'a Options,
}

impl Transform<'_> {
    pub fn shape_after(&self, before: &[usize]) -> Dims {
        let mut shape = Dims::from_slice(before);
        self.axes.iter().zip(&self.lengths).for_each(|(&axis, &len)| shape[axis] = len);
        if let (Kind::FromReal, Some(&halved)) = (self.kind, self.axes.last()) {
            shape[halved] = shape[halved] / 2 + 1;
        }
        shape
    }

    pub fn run(&self, run: &Run, x: &Host, out: &Host) -> Result<()> {
        if out.size() == 0 {
            return Ok(());
        }
        let steps = self.steps(&x.shape, longest_lane(run, x.dtype));
        if steps.len() > 1 && mirror::suits(run, self, x) {
            return mirror::transform(run, self, x, out);
        }
        let mut current = x.clone();
        for (number, step) in steps.iter().enumerate() {
            let (dtype, shape) = (x.dtype.complex(), step.shape_after(&current.shape));
            let next = match number + 1 == steps.len() {
                true => out.clone(),
                false if current.can_hold_scratch() => run.scratch_in(&current, dtype, &shape)?,
                false => run.scratch_in(out, dtype, &shape)?,
            };
            step.run_step(run, &current, &next)?;
            current = next;
        }
        Ok(())
    }

    /// The part of this transform along some of its axes, which is real only if it has the halved one.
    pub fn only(&self, keep: impl Fn(usize) -> bool) -> Self {
        let kept = self.axes.iter().copied().zip(self.lengths.iter().copied()).filter(|&(axis, _)| keep(axis));
        let (axes, lengths): (Dims, Dims) = kept.unzip();
        let kind = if axes.last() == self.axes.last() { self.kind } else { self.kind.complex() };
        Self { kind, axes, lengths, options: self.options }
    }

    /// The axes from the first to the last that it transforms.
    fn span(&self) -> Range<usize> {
        self.axes.iter().min().zip(self.axes.iter().max()).map_or(0..0, |(&first, &last)| first..last + 1)
    }

    /// The most points that a lane over `span` has at any time.
    pub fn points(&self, shape: &[usize], span: Range<usize>) -> f64 {
        let length = |axis| self.axes.iter().position(|&own| own == axis).map_or(0, |place| self.lengths[place]);
        span.map(|axis| shape[axis].max(length(axis)) as f64).product()
    }

    /// Groups of as many neighbouring axes as fit, and single axes that do not.
    fn steps(&self, shape: &[usize], longest_lane: usize) -> Vec<Self> {
        let (mut steps, mut end) = (Vec::new(), shape.len());
        while let Some(&last) = self.axes.iter().filter(|&&axis| axis < end).max() {
            let fits = |&first: &usize| self.points(shape, first..last + 1) <= longest_lane as f64;
            end = (0..last).find(fits).unwrap_or(last);
            steps.push(self.only(|axis| (end..=last).contains(&axis)));
        }
        if steps.is_empty() {
            steps.push(self.clone());
        }
        // Real data is the first step's input, or the last one's output.
        steps.sort_by_key(|step| (step.kind != Kind::FromReal, matches!(step.kind, Kind::ToReal(_))));
        steps
    }

    fn run_step(&self, run: &Run, x: &Host, out: &Host) -> Result<()> {
        let span = self.span();
        let (from, to) = (Lanes::along(x, span.clone()), Lanes::along(out, span.clone()));
        let points = self.points(&x.shape, span.clone());
        if points > longest_lane(run, x.dtype) as f64 {
            return long::transform(run, self, &from, &to);
        }
        run.map_lanes("fft", cost(x.dtype, points), &from, &[to], |_, lanes| {
            Ok(vec![self.resident(&lanes, &x.shape, span.clone())?])
        })
    }

    /// Transforms `[lanes, points]`, where a lane runs over the axes `span` of an array of this shape.
    pub fn resident(&self, lanes: &Tensor, shape: &[usize], span: Range<usize>) -> Result<Tensor> {
        // Axes that have one point throughout are left out, to make room for the one that counts the lanes.
        let matters = |axis| self.points(shape, axis..axis + 1) > 1.0 || shape[axis] == 0;
        let part = self.only(|axis| matters(axis) || self.axes.last() == Some(&axis));
        let kept: Dims = span.filter(|&axis| matters(axis) || part.axes.contains(&axis)).collect();
        let lane: Dims = kept.iter().map(|&axis| shape[axis]).collect();
        let x = lanes.reshape(&join(&lanes.shape()[..1], &lane))?;
        let place = |axis: &usize| 1 + kept.iter().take_while(|&other| other != axis).count();
        let axes = AxisSet::of(part.axes.iter().map(place).collect::<Vec<_>>());
        let options = self.options.clone().lengths(&part.lengths);
        match self.kind {
            Kind::Forward | Kind::Inverse => complex_to_complex(&x, &axes, &options, self.kind.is_inverse()),
            Kind::FromReal => real_to_complex(&x, &axes, &options),
            Kind::ToReal(_) => complex_to_real(&x, &axes, None, &options),
        }
    }
}
