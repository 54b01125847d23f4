//! Maps, folds and indexing.

use crate::backend::{Memory, View};
use crate::base::Scalar;
use crate::ir::Program;

/// An array that is computed as it is read: a program, and its arguments.
#[derive(Debug)]
#[non_exhaustive]
pub struct Expression<'a> {
    /// The steps that compute one element.
    pub program: &'a Program,
    /// The shape, with at least one axis. Neighbouring axes are already merged where every operand allows it.
    pub shape: &'a [usize],
    /// The arrays that the program reads, each of that shape. There may be none.
    pub inputs: &'a [View<'a>],
    /// The scalars that the program reads.
    pub scalars: &'a [Scalar],
}

/// `out = values`.
#[derive(Debug)]
#[non_exhaustive]
pub struct Map<'a> {
    /// The values to write.
    pub values: Expression<'a>,
    /// Of the same shape. It may be strided, and it may be the very same view as one input, but no two of its
    /// elements coincide and it overlaps inputs in no other way.
    pub out: View<'a>,
    /// Where scratch comes from.
    pub memory: &'a Memory,
}

/// How a [`Reduce`] or [`Scan`] combines values. Integers wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fold {
    /// On 64-bit integers and floats, real or complex; at least as accurate as pairwise summation.
    Sum,
    /// On 64-bit integers and floats, real or complex. Floats are carried with an unlimited exponent and about twice
    /// their digits, and rounded at the end: nothing overflows or underflows on the way, and `n` factors give a
    /// relative error of about `ε + n ε²`.
    ///
    /// Real zeros, infinities, NaNs and signs combine as in IEEE 754. Complex numbers multiply by the textbook formula,
    /// except that a factor of one changes nothing. With a factor that is not finite, their product is not finite.
    Product,
    /// On all but complex types. NaN wins.
    Max,
    /// On all but complex types. NaN wins.
    Min,
    /// The position (`i64`, row-major over the folded axes) of the first NaN, or else of the first maximum.
    ArgMax,
    /// The position of the first NaN, or else of the first minimum.
    ArgMin,
}

/// Folds all axes of `values` but the first `kept`. The same job always gives the same bits, and every output is
/// combined in the same order, so equal rows give equal results.
#[derive(Debug)]
#[non_exhaustive]
pub struct Reduce<'a> {
    /// The function that combines two values.
    pub fold: Fold,
    /// The values to fold.
    pub values: Expression<'a>,
    /// How many leading axes remain. At least one axis is kept and at least one folded; either may have length 1.
    pub kept: usize,
    /// Of the shape of the kept axes.
    pub out: View<'a>,
    /// Where scratch comes from.
    pub memory: &'a Memory,
}

/// An inclusive running sum or product. The same job always gives the same bits.
#[derive(Debug)]
#[non_exhaustive]
pub struct Scan<'a> {
    /// [`Fold::Sum`] or [`Fold::Product`]. A running sum's error must not grow with its length faster than a
    /// pairwise sum's. Over values that are not negative it must never fall, nor change at a zero. The same holds
    /// for each part of a complex sum.
    pub fold: Fold,
    /// The values to accumulate. Their shape differs from `out`'s: elements correspond by row-major position.
    pub values: Expression<'a>,
    /// `[outer, length, inner]`, accumulated along the middle axis.
    pub out: View<'a>,
    /// Where scratch comes from.
    pub memory: &'a Memory,
}

/// An array with one axis addressed by indices: at position `p` it stands for the element that lies
/// `indices[p] * stride` elements past `base[p]`. For every index in `0..len`, that element is in the buffer.
#[derive(Debug)]
#[non_exhaustive]
pub struct Indexed<'a> {
    /// The elements at index 0.
    pub base: View<'a>,
    /// `i64`, of the same shape. The backend checks each against `0..len`.
    pub indices: View<'a>,
    /// The length of the indexed axis.
    pub len: usize,
    /// The stride of the indexed axis, in elements.
    pub stride: isize,
}

/// `out[p] = source[p]`, or zero where the index is out of range.
#[derive(Debug)]
#[non_exhaustive]
pub struct Gather<'a> {
    /// The elements to read.
    pub source: Indexed<'a>,
    /// Of the same shape as the indices.
    pub out: View<'a>,
    /// Where scratch comes from.
    pub memory: &'a Memory,
}

/// `target[p] = values[p]`, skipped where the index is out of range. No element is written twice.
#[derive(Debug)]
#[non_exhaustive]
pub struct Scatter<'a> {
    /// The elements to write, which may be strided. All others keep their values.
    pub target: Indexed<'a>,
    /// Of the same shape as the indices.
    pub values: View<'a>,
    /// Where scratch comes from.
    pub memory: &'a Memory,
}

/// Copies the elements of `values` at which `keep` is true, in order.
#[derive(Debug)]
#[non_exhaustive]
pub struct Compress<'a> {
    /// `bool`, with one axis.
    pub keep: Expression<'a>,
    /// Of the same shape.
    pub values: View<'a>,
    /// With one axis, as long as the count of true values in `keep`.
    pub out: View<'a>,
    /// Where scratch comes from.
    pub memory: &'a Memory,
}
