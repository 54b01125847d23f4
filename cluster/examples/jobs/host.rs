//! A rank's share of a generated matrix.

use std::ops::Range;

use ndkeel::Result;

use crate::matrix::HostMatrix;

/// Has `value` make each element from its row and its column in the whole matrix.
pub fn generate_share<T: bytemuck::Pod + Send + Sync>(
    rows: Range<usize>,
    columns: usize,
    value: impl Fn(usize, usize) -> T + Sync,
) -> Result<HostMatrix<T>> {
    HostMatrix::generate(rows.len(), columns, |number, row| {
        row.iter_mut().zip(0..).for_each(|(x, column)| *x = value(rows.start + number, column));
    })
}

/// Uniform with mean 0 and variance 1, by SplitMix64 of the position. So any rank can make any element.
pub fn noise(row: usize, column: usize) -> f64 {
    let z = ((row as u64) << 32 | column as u64).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    z.cast_signed() as f64 * (3f64.sqrt() / 2f64.powi(63))
}
