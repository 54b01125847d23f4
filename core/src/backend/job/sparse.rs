//! Products with sparse matrices.

use crate::backend::{Memory, View};

/// `out = a dense`, for a matrix `a` in compressed sparse rows. All operands are dense and row-major, and the values
/// are floats of one dtype, in single or double precision. The same job always gives the same bits. No index or offset
/// may be followed out of its array.
///
/// The matrix's *path* lists each row's entries and then that row's end, so equal parts of it are equal work.
#[derive(Debug)]
#[non_exhaustive]
pub struct SparseMatmul<'a> {
    /// `[entries]`, row after row.
    pub values: View<'a>,
    /// `[entries]`, `i32` or `i64`: the column of each.
    pub indices: View<'a>,
    /// `[rows + 1]`, `i64`: how many entries precede each row, and then their number.
    pub offsets: View<'a>,
    /// `[tiles + 1]`, `i64`: how many rows end before each [`TILE`](Self::TILE) of the path, and then their number.
    pub tile_rows: View<'a>,
    /// `[columns, n]`
    pub dense: View<'a>,
    /// `[rows, n]`
    pub out: View<'a>,
    /// Where scratch comes from.
    pub memory: &'a Memory,
}

impl SparseMatmul<'_> {
    /// The length of the tiles into which the path is cut. The last may be shorter.
    pub const TILE: usize = 1792;
}
