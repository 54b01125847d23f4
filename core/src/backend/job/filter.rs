//! Sums of weighted neighbours.

use super::Expression;
use crate::backend::{Memory, View};

/// What a [`Correlate`] reads beyond the ends of an axis. The examples extend `1 2 3` by two on each side.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outside {
    /// No term at all. Unlike a zero, that adds nothing even if its weight is NaN or infinite.
    Nothing,
    /// This value, cast to the dtype.
    Constant(f64),
    /// `1 1 1 2 3 3 3`
    Edge,
    /// `3 2 1 2 3 2 1`
    Reflect,
    /// `2 1 1 2 3 3 2`
    Symmetric,
    /// `2 3 1 2 3 1 2`
    Wrap,
}

/// `out[i]` is the sum over `k` of `weights[k] * values[origins + i + k]`, with a position for each axis in `i` and
/// `k`. Integers wrap. The same job always gives the same bits.
#[derive(Debug)]
#[non_exhaustive]
pub struct Correlate<'a> {
    /// Numbers that are not [storage only](crate::DType::is_storage_only), along at least two axes. Only axes that
    /// have one weight are merged.
    pub values: Expression<'a>,
    /// Dense and row-major, with the dtype and the rank of the values.
    pub weights: View<'a>,
    /// For each axis, the position that the first weight meets for the first result. It may be negative.
    pub origins: &'a [isize],
    /// The values beyond the ends. A mirror image or a period reaches less far than its axis is long.
    pub outside: Outside,
    /// With the dtype and the rank of the values.
    pub out: View<'a>,
    /// Where scratch comes from.
    pub memory: &'a Memory,
}
