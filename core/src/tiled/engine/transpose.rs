//! Turns lanes that interleave into lanes that follow one another, and back.

use super::{Host, Region, Run, bytes, footprint};
use crate::Result;

impl Run<'_> {
    /// Writes the transposes of `count` matrices, in blocks that make long runs on both sides.
    pub fn transpose(&self, from: &Host, to: &Host, [count, rows, columns]: [usize; 3]) -> Result<()> {
        let size = bytes(from.dtype, &[]);
        let most = self.tile_len(0.0, footprint(size, 0.0, size));
        let height = (most / columns.clamp(1, most.isqrt())).min(rows).max(1);
        let width = (most / height).min(columns).max(1);
        let (down, across) = (rows.div_ceil(height), columns.div_ceil(width));
        // The regions of a block on either side, and its shape.
        let block = |tile: usize| {
            let first = tile / across / down * rows * columns;
            let (row, column) = (tile / across % down * height, tile % across * width);
            let (height, width) = (height.min(rows - row), width.min(columns - column));
            let source = Region::strided(first + row * columns + column, height, width, columns);
            (source, Region::strided(first + column * rows + row, width, height, rows), [height, width])
        };
        let fetch = |tile| {
            let (source, _, shape) = block(tile);
            vec![from.fetch(source, &shape)]
        };
        self.pass_fixed("transpose", count * down * across, fetch, |tile, blocks| {
            Ok(vec![to.parcel(block(tile).1, &blocks[0].transposed())?])
        })
    }
}
