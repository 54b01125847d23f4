//! Transposing host arrays through the device.

use super::{Attempt, HostArray, StridedRange, USABLE_FRACTION, bytes, footprint, how_many};
use crate::base::{DType, Result};

impl Attempt<'_> {
    /// Writes the transposes of `count` matrices, several at a time or in blocks that make long runs on both sides.
    pub(super) fn transpose(&self, from: &HostArray, to: &HostArray, [count, rows, columns]: [usize; 3]) -> Result<()> {
        let most = self.transposed_at_once(from.dtype);
        let height = (most / columns.clamp(1, most.isqrt())).min(rows).max(1);
        let width = (most / height).min(columns).max(1);
        let depth = (most / (rows * columns).max(1)).max(1);
        let (down, across) = (rows.div_ceil(height), columns.div_ceil(width));
        // The ranges of a block on either side, and its shape.
        let block = |tile: usize| {
            let (matrix, row, column) =
                (tile / across / down * depth, tile / across % down * height, tile % across * width);
            let [depth, height, width] =
                [depth.min(count - matrix), height.min(rows - row), width.min(columns - column)];
            let first = matrix * rows * columns;
            let source = StridedRange::strided(first + row * columns + column, depth * height, width, columns);
            (
                source,
                StridedRange::strided(first + column * rows + row, depth * width, height, rows),
                [depth, height, width],
            )
        };
        let fetch = |tile| {
            let (source, _, shape) = block(tile);
            vec![from.fetch(source, &shape)]
        };
        self.pass_fixed("transpose", count.div_ceil(depth) * down * across, fetch, |tile, blocks| {
            Ok(vec![to.writeback(block(tile).1, &blocks[0].transposed())?])
        })
    }

    /// The elements in a tile of a transpose. No call plans for one, so it uses the memory that is free at the time.
    pub(super) fn transposed_at_once(&self, dtype: DType) -> usize {
        let each = footprint(bytes(dtype, &[]), 0.0, bytes(dtype, &[]));
        self.tile_len(0.0, each).min(how_many(self.device().memory().room() as f64 * USABLE_FRACTION, each))
    }
}
