//! Turns lanes that interleave into lanes that follow one another, and back.

use super::{Host, Lanes, Region, Run, SHORTEST_RUN, USABLE, bytes, footprint, how_many};
use crate::base::{DType, Result};

impl Run<'_> {
    /// Calls `work`, whose tiles hold `width` lanes. If that is few of those that interleave, an array outside memory
    /// takes a call for every few elements, and so goes through scratch in which each lane is one run.
    pub fn in_long_runs(
        &self,
        width: usize,
        input: &Lanes,
        outputs: &[Lanes],
        work: impl FnOnce(&Lanes, &[Lanes]) -> Result<()>,
    ) -> Result<()> {
        let is_short = |lanes: &Lanes| {
            let transposed_run = self.transposed_at_once(lanes.host.dtype).isqrt();
            !lanes.host.is_in_memory() && width < lanes.inner.min(SHORTEST_RUN).min(transposed_run)
        };
        let stage = |lanes: &Lanes| {
            let shape = [lanes.count(), lanes.len, 1];
            is_short(lanes).then(|| Ok(Lanes::new(&self.scratch(lanes.host.dtype, &shape)?, shape))).transpose()
        };
        let input = &input.as_stored().unwrap_or_else(|| input.clone());
        let (copy, results) = (stage(input)?, outputs.iter().map(stage).collect::<Result<Vec<_>>>()?);
        if let Some(copy) = &copy {
            self.transpose(&input.host, &copy.host, [input.outer, input.len, input.inner])?;
        }
        let targets = results.iter().zip(outputs).map(|(result, out)| result.as_ref().unwrap_or(out).clone());
        work(copy.as_ref().unwrap_or(input), &targets.collect::<Vec<_>>())?;
        let mut waiting = results.iter().zip(outputs).filter_map(|(result, out)| Some((result.as_ref()?, out)));
        waiting.try_for_each(|(result, out)| self.transpose(&result.host, &out.host, [out.outer, out.inner, out.len]))
    }

    /// Writes the transposes of `count` matrices, several at a time or in blocks that make long runs on both sides.
    pub(super) fn transpose(&self, from: &Host, to: &Host, [count, rows, columns]: [usize; 3]) -> Result<()> {
        let most = self.transposed_at_once(from.dtype);
        let height = (most / columns.clamp(1, most.isqrt())).min(rows).max(1);
        let width = (most / height).min(columns).max(1);
        let depth = (most / (rows * columns).max(1)).max(1);
        let (down, across) = (rows.div_ceil(height), columns.div_ceil(width));
        // The regions of a block on either side, and its shape.
        let block = |tile: usize| {
            let (matrix, row, column) =
                (tile / across / down * depth, tile / across % down * height, tile % across * width);
            let [depth, height, width] =
                [depth.min(count - matrix), height.min(rows - row), width.min(columns - column)];
            let first = matrix * rows * columns;
            let source = Region::strided(first + row * columns + column, depth * height, width, columns);
            (source, Region::strided(first + column * rows + row, depth * width, height, rows), [depth, height, width])
        };
        let fetch = |tile| {
            let (source, _, shape) = block(tile);
            vec![from.fetch(source, &shape)]
        };
        self.pass_fixed("transpose", count.div_ceil(depth) * down * across, fetch, |tile, blocks| {
            Ok(vec![to.parcel(block(tile).1, &blocks[0].transposed())?])
        })
    }

    /// A transposition is in no plan, so it makes do with what the call's other arrays leave.
    fn transposed_at_once(&self, dtype: DType) -> usize {
        let each = footprint(bytes(dtype, &[]), 0.0, bytes(dtype, &[]));
        self.tile_len(0.0, each).min(how_many(self.device().memory().room() as f64 * USABLE, each))
    }
}
