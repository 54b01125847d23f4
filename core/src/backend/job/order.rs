//! Sorting and selection.

use crate::backend::{Memory, View};

/// Sorts each row, of any dtype that is not complex. Equal keys keep their order, −0 equals +0, and NaNs of either
/// sign are equal and go last, in both directions. At least one output is wanted.
#[derive(Debug)]
#[non_exhaustive]
pub struct Sort<'a> {
    /// `[rows, length]`, dense and row-major.
    pub keys: View<'a>,
    /// Whether the largest come first.
    pub descending: bool,
    /// The sorted keys, bit for bit.
    pub values: Option<View<'a>>,
    /// `i64`: where in its row each sorted key came from.
    pub indices: Option<View<'a>>,
    /// Where scratch comes from.
    pub memory: &'a Memory,
}

/// Finds the `k` elements of each row that a [`Sort`] would put first.
#[derive(Debug)]
#[non_exhaustive]
pub struct TopK<'a> {
    /// `[rows, length]`, dense and row-major.
    pub keys: View<'a>,
    /// Whether the largest are wanted.
    pub descending: bool,
    /// `[rows, k]`, `i64`: their positions, in increasing order of position.
    pub indices: View<'a>,
    /// Where scratch comes from.
    pub memory: &'a Memory,
}
