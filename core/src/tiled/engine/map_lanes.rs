//! Passes that work along some axes of an array, and so may cut it across all the others.

use std::ops::Range;

use super::lanes::Lanes;
use super::{Attempt, SHORTEST_RUN};
use crate::base::Result;
use crate::runtime::Tensor;

impl Attempt<'_> {
    /// Turns each lane of `input` into the lane of the same number in each output. `compute` gets the lanes' numbers
    /// and their values as `[lanes, len]`. The pass needs `fixed` bytes, plus `each` for a lane.
    pub fn map_lanes(
        &self,
        stage: &'static str,
        (fixed, each): (f64, f64),
        input: &Lanes,
        outputs: &[Lanes],
        compute: impl Fn(&Range<usize>, Tensor) -> Result<Vec<Tensor>>,
    ) -> Result<()> {
        let width = self.tile_len(fixed, each);
        self.in_long_runs(width, input, outputs, |input, outputs| {
            let plan = |most| {
                let lanes = outputs.iter().fold(input.cut(most), |lanes, output| output.cut(lanes));
                let (range, shape) = input.tile(&lanes);
                (lanes.len(), vec![input.array.fetch(range, &shape)])
            };
            self.pass(stage, input.count(), width, &plan, &mut |lanes, tiles| {
                let results = compute(&lanes, tiles[0].transposed().reshape(&[lanes.len(), input.len])?)?;
                let writebacks = results.into_iter().zip(outputs).map(|(result, output)| {
                    let (range, [outer, len, inner]) = output.tile(&lanes);
                    output.array.writeback(range, &result.reshape(&[outer, inner, len])?.transposed())
                });
                writebacks.collect()
            })
        })
    }

    /// Calls `work`, whose tiles hold `width` lanes. If many more lanes than that interleave, an array outside memory
    /// would take a call for every few elements. Such an array is transposed through scratch, where each lane is one
    /// run.
    pub fn in_long_runs(
        &self,
        width: usize,
        input: &Lanes,
        outputs: &[Lanes],
        work: impl FnOnce(&Lanes, &[Lanes]) -> Result<()>,
    ) -> Result<()> {
        let is_short = |lanes: &Lanes| {
            let transposed_run = self.transposed_at_once(lanes.array.dtype).isqrt();
            !lanes.array.is_in_memory() && width < lanes.inner.min(SHORTEST_RUN).min(transposed_run)
        };
        let stage = |lanes: &Lanes| {
            let shape = [lanes.count(), lanes.len, 1];
            is_short(lanes).then(|| Ok(Lanes::new(&self.scratch(lanes.array.dtype, &shape)?, shape))).transpose()
        };
        let input = &input.as_stored().unwrap_or_else(|| input.clone());
        let (copy, results) = (stage(input)?, outputs.iter().map(stage).collect::<Result<Vec<_>>>()?);
        if let Some(copy) = &copy {
            self.transpose(&input.array, &copy.array, [input.outer, input.len, input.inner])?;
        }
        let targets = results.iter().zip(outputs).map(|(result, out)| result.as_ref().unwrap_or(out).clone());
        work(copy.as_ref().unwrap_or(input), &targets.collect::<Vec<_>>())?;
        let mut waiting = results.iter().zip(outputs).filter_map(|(result, out)| Some((result.as_ref()?, out)));
        waiting.try_for_each(|(result, out)| self.transpose(&result.array, &out.array, [out.outer, out.inner, out.len]))
    }
}
