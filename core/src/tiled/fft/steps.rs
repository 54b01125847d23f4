//! Splits a transform into steps, and runs each by the method that suits the length of its lanes.

use super::transform::{TiledFft, TransformKind, longest_lane, pass_memory};
use super::{long, mirror};
use crate::base::Result;
use crate::tiled::engine::{Attempt, HostArray, Lanes};

impl TiledFft<'_> {
    pub fn run(&self, attempt: &Attempt, x: &HostArray, out: &HostArray) -> Result<()> {
        if out.size() == 0 {
            return Ok(());
        }
        let steps = self.steps(&x.shape, longest_lane(attempt, x.dtype));
        if steps.len() > 1 && mirror::suits(attempt, self, x) {
            return mirror::transform(attempt, self, x, out);
        }
        let mut current = x.clone();
        for (number, step) in steps.iter().enumerate() {
            let (dtype, shape) = (x.dtype.complex(), step.shape_after(&current.shape));
            let next = match number + 1 == steps.len() {
                true => out.clone(),
                false if current.can_hold_scratch() => attempt.scratch_in(&current, dtype, &shape)?,
                false => attempt.scratch_in(out, dtype, &shape)?,
            };
            step.run_step(attempt, &current, &next)?;
            current = next;
        }
        Ok(())
    }

    /// A step for each group of as many neighbouring axes as fit the device, and for each single axis that does not.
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
        steps.sort_by_key(|step| (step.kind != TransformKind::FromReal, matches!(step.kind, TransformKind::ToReal(_))));
        steps
    }

    fn run_step(&self, attempt: &Attempt, x: &HostArray, out: &HostArray) -> Result<()> {
        let span = self.span();
        let (from, to) = (Lanes::along(x, span.clone()), Lanes::along(out, span.clone()));
        let points = self.points(&x.shape, span.clone());
        if points > longest_lane(attempt, x.dtype) as f64 {
            return long::transform(attempt, self, &from, &to);
        }
        attempt.map_lanes("fft", pass_memory(x.dtype, points), &from, &[to], |_, lanes| {
            Ok(vec![self.resident(&lanes, &x.shape, span.clone())?])
        })
    }
}
