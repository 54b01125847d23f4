//! Gathers and scatters.

use ndkeel_core::Result;
use ndkeel_core::backend::View;
use ndkeel_core::backend::job::{Gather, Indexed, Scatter};

use super::JobPlanner;
use super::walk::Walk;
use crate::kernel::{KernelCall, low_and_high_words};
use crate::tiling::{MAX_ELEMENTS, TileRanges};
use crate::view::DeviceView;

impl JobPlanner<'_> {
    pub fn gather(&self, job: &Gather) -> Result<()> {
        self.index(&job.source, &job.out, "gather", |kernel, indexed, plain| {
            kernel.read("indexed", indexed).write("plain", plain)
        })
    }

    pub fn scatter(&self, job: &Scatter) -> Result<()> {
        self.index(&job.target, &job.values, "scatter", |kernel, indexed, plain| {
            kernel.write("indexed", indexed).read("plain", plain)
        })
    }

    fn index(
        &self,
        indexed: &Indexed,
        plain: &View,
        entry: &'static str,
        bind: fn(KernelCall, &DeviceView, &DeviceView) -> KernelCall,
    ) -> Result<()> {
        let (dtype, axis) = (plain.dtype(), plain.shape().len());
        let operands =
            vec![DeviceView::bits(&indexed.base)?, DeviceView::bits(&indexed.indices)?, DeviceView::bits(plain)?];
        let walk = Walk::new(plain.shape(), operands);
        // An indexed axis that takes more than half a binding is bound a window at a time.
        let window = (self.gpu.limits.max_operand_bytes() / 2 / dtype.size() / indexed.stride.unsigned_abs().max(1))
            .clamp(1, MAX_ELEMENTS);
        let with_window = |base: &DeviceView, first: usize| {
            base.changed(|layout| {
                layout.insert_axis(axis, indexed.len, indexed.stride);
                layout.narrow(axis, first..indexed.len.min(first + window));
            })
        };
        let widest = with_window(&walk.operands[0], 0);
        let tiling =
            self.gpu.limits.tiling(walk.shape(), &[&widest, &walk.operands[1], &walk.operands[2]], MAX_ELEMENTS)?;
        let run = |tile: &TileRanges, first: usize| {
            let part = walk.changed(|layout| tile.narrow(layout));
            let seen = with_window(&part.operands[0], first);
            let ([first_low, first_high], [len_low, len_high]) =
                (low_and_high_words(first.cast_signed()), low_and_high_words(indexed.len.cast_signed()));
            let kernel = bind(KernelCall::new(&["indexing", "walk"], entry, dtype), &seen, &part.operands[2])
                .read("indices", &part.operands[1])
                .argument("first_low", first_low)
                .argument("first_high", first_high)
                .argument("len_low", len_low)
                .argument("len_high", len_high)
                .argument("count", seen.shape()[axis])
                .argument("stride", low_and_high_words(indexed.stride)[0]);
            self.for_items(part.in_packs(1).describe(kernel, axis), part.positions.size())
        };
        tiling.tiles().try_for_each(|tile| (0..indexed.len).step_by(window).try_for_each(|first| run(&tile, first)))
    }
}
