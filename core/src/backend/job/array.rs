//! Maps, folds and indexing. No fold gets values of a dtype that is [only stored](crate::DType::is_storage_only).

use crate::backend::{Memory, View};
use crate::base::Scalar;
use crate::ir::{Fold, Program};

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
    /// The coordinates that the program reads.
    pub coordinates: &'a [Coordinate<'a>],
    /// The dense vectors from which the program loads. Elements that no offset reaches may be written meanwhile.
    pub tables: &'a [View<'a>],
    /// The scalars that the program reads.
    pub scalars: &'a [Scalar],
}

/// An `i64` that needs no memory: at `[i, j, ..]` it is `origin + i * strides[0] + j * strides[1] + ..`, which does not
/// overflow. Positions, the index along an axis and the offsets of a view are all of this kind.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Coordinate<'a> {
    /// The value at `[0, 0, ..]`.
    pub origin: isize,
    /// The step along each axis of the expression. Meaningless for an axis of length 1.
    pub strides: &'a [isize],
}

/// Writes each result of `values` to its output.
#[derive(Debug)]
#[non_exhaustive]
pub struct Map<'a> {
    /// The values to write.
    pub values: Expression<'a>,
    /// One for each result, of the same shape. Several are dense, each in a buffer of its own.
    ///
    /// An only output may be strided, and it may be the very same view as one input. No two of its elements coincide,
    /// and it has no other element in common with an input or a table, though they may lie in one buffer. If the
    /// program [folds rows](Program::folds_rows), its last axis may have length 1, and gets the first value of each
    /// row.
    pub outs: &'a [View<'a>],
    /// Where scratch comes from.
    pub memory: &'a Memory,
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

/// A function of a sum of floats, which is as accurate and as repeatable as any other.
#[derive(Debug)]
#[non_exhaustive]
pub struct Statistic<'a> {
    /// Which function.
    pub kind: StatisticKind,
    /// The sum, whose `out` takes the function of it.
    pub sum: Reduce<'a>,
    /// The divisor of a mean.
    pub count: f64,
}

/// Which function a [`Statistic`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StatisticKind {
    /// The sum over the count.
    Mean,
    /// The square root of that, for real values.
    RootMean,
    /// The square root of the sum of squared magnitudes, none of which may overflow or underflow. It is real.
    Norm,
}

/// Copies matrices side by side. The rows of each, and of `out`, are dense but may lie any distance apart.
#[derive(Debug)]
#[non_exhaustive]
pub struct Concat<'a> {
    /// At least two, each `[rows, its own columns]`.
    pub parts: &'a [View<'a>],
    /// `[rows, all their columns]`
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

/// Folds integers into the bins that they come with. No order of doing so changes the result.
#[derive(Debug)]
#[non_exhaustive]
pub struct Tally<'a> {
    /// [`Fold::Sum`], on integers of 32 or 64 bits; or [`Fold::Max`], on unsigned ones, with one column.
    pub fold: Fold,
    /// The first result is an `i64`, the element's bin. An element whose bin is out of range is left out. Each further
    /// result is a value for one column, of `out`'s dtype.
    pub values: Expression<'a>,
    /// `[bins, columns]`. A bin that gets no values is 0.
    pub out: View<'a>,
    /// Where scratch comes from.
    pub memory: &'a Memory,
}

/// Copies the elements of `values` at which `keep` is true, in order.
#[derive(Debug)]
#[non_exhaustive]
pub struct Compress<'a> {
    /// `bool`, with one axis.
    pub keep: Expression<'a>,
    /// Of the same shape. `None` stands for the positions, as `i64`.
    pub values: Option<View<'a>>,
    /// With one axis, as long as the count of true values in `keep`.
    pub out: View<'a>,
    /// Where scratch comes from.
    pub memory: &'a Memory,
}
