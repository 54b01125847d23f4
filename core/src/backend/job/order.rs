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

/// For each value, counts the elements of a vector that a [`Sort`] puts before it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Search<'a> {
    /// With one axis, ascending. If it is not, the counts may be any from 0 to its length.
    pub sorted: View<'a>,
    /// `[rows, columns]`, of the same dtype.
    pub values: View<'a>,
    /// Whether the elements that equal a value count too.
    pub counts_equal: bool,
    /// `i64`, of the shape of the values.
    pub out: View<'a>,
    /// Where scratch comes from.
    pub memory: &'a Memory,
}
