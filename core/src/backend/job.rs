//! What each method of a [`Backend`](super::Backend) is asked to do.
//!
//! # Factorizations
//!
//! [`Lu`], [`Cholesky`], [`Qr`], [`Eigh`], [`Svd`] and [`Solve`] take a batch of float matrices, real or complex.
//! They write a [`Status`](super::Status) for each into `status` (`u32`, `[batch]`) and return `Ok` however the
//! matrices fared. A matrix with NaN or infinity anywhere is `NonFinite`, and must not reach a routine that could
//! hang on it. Every float output of a failed matrix is NaN. `Qr`, `Eigh` and `Svd` scale matrices whose squares
//! would overflow or underflow.

use super::{Buffer, Memory, Program, Scalar, View};
use crate::Result;

/// Copies `source` into `target`. The host memory is free again when the method returns.
#[derive(Debug)]
#[non_exhaustive]
pub struct Upload<'a> {
    target: &'a Buffer,
    offset: usize,
    source: &'a [u8],
}

impl<'a> Upload<'a> {
    /// An upload to `offset` bytes into `target`, for wrappers that fill memory themselves.
    ///
    /// # Safety
    ///
    /// No other thread may use those bytes of `target` meanwhile.
    #[expect(unsafe_code, reason = "the caller answers for exclusive access")]
    pub unsafe fn new(target: &'a Buffer, offset: usize, source: &'a [u8]) -> Result<Self> {
        Self::checked(target, offset, source)
    }

    pub(crate) fn checked(target: &'a Buffer, offset: usize, source: &'a [u8]) -> Result<Self> {
        target.check_range(offset, source.len())?;
        Ok(Self { target, offset, source })
    }

    /// The buffer written.
    pub fn target(&self) -> &'a Buffer {
        self.target
    }

    /// Where to write in the target's storage, with [`Buffer::start`] counted in.
    pub fn byte_offset(&self) -> usize {
        self.target.start() + self.offset
    }

    /// The bytes to write.
    pub fn source(&self) -> &'a [u8] {
        self.source
    }
}

/// Fills `target` from `source`.
#[derive(Debug)]
#[non_exhaustive]
pub struct Download<'a> {
    source: &'a Buffer,
    offset: usize,
    target: &'a mut [u8],
}

impl<'a> Download<'a> {
    /// A download from `offset` bytes into `source`, for wrappers that inspect memory themselves.
    ///
    /// # Safety
    ///
    /// Those bytes of `source` must have been written, and no other thread may write them meanwhile.
    #[expect(unsafe_code, reason = "the caller answers for the absence of writers")]
    pub unsafe fn new(source: &'a Buffer, offset: usize, target: &'a mut [u8]) -> Result<Self> {
        Self::checked(source, offset, target)
    }

    pub(crate) fn checked(source: &'a Buffer, offset: usize, target: &'a mut [u8]) -> Result<Self> {
        source.check_range(offset, target.len())?;
        Ok(Self { source, offset, target })
    }

    /// The buffer read.
    pub fn source(&self) -> &'a Buffer {
        self.source
    }

    /// Where to read in the source's storage, with [`Buffer::start`] counted in.
    pub fn byte_offset(&self) -> usize {
        self.source.start() + self.offset
    }

    /// The host memory to fill.
    pub fn target(&mut self) -> &mut [u8] {
        self.target
    }
}

/// An array that is computed as it is read: a program, and its arguments.
#[derive(Debug)]
#[non_exhaustive]
pub struct Expression<'a> {
    /// What to compute for each element.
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
    /// What to write.
    pub values: Expression<'a>,
    /// Of the same shape. It may be strided, and it may be the very same view as one input, but no two of its
    /// elements coincide and it overlaps inputs in no other way.
    pub out: View<'a>,
    /// Where scratch comes from.
    pub memory: &'a Memory,
}

/// How a [`Reduce`] or [`Scan`] combines values. Integers wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Fold {
    /// On 64-bit integers and floats, real or complex; at least as accurate as pairwise summation.
    Sum,
    /// On 64-bit integers and floats, real or complex.
    Product,
    /// On all but complex types. NaN wins.
    Max,
    /// On all but complex types. NaN wins.
    Min,
    /// The position (`i64`, row-major over the folded axes) of the first NaN, or else of the first maximum.
    ArgMax,
    /// Likewise for the minimum.
    ArgMin,
}

/// Folds all axes of `values` but the first `kept`. The same job always gives the same bits, and every output is
/// combined in the same order, so equal rows give equal results.
#[derive(Debug)]
#[non_exhaustive]
pub struct Reduce<'a> {
    /// How to combine.
    pub fold: Fold,
    /// What to combine.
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
    /// pairwise sum's.
    pub fold: Fold,
    /// What to accumulate. Its shape differs from `out`'s: elements correspond by row-major position.
    pub values: Expression<'a>,
    /// `[outer, length, inner]`, accumulated along the middle axis.
    pub out: View<'a>,
    /// Where scratch comes from.
    pub memory: &'a Memory,
}

/// An array with one axis addressed by indices: at position `p` it stands for the element that lies
/// `indices[p] * stride` elements past `base[p]`. That is in the buffer for every index in `0..len`.
#[derive(Debug)]
#[non_exhaustive]
pub struct Indexed<'a> {
    /// The elements at index 0.
    pub base: View<'a>,
    /// `i64`, of the same shape. The backend checks each against `0..len`.
    pub indices: View<'a>,
    /// The length of the indexed axis.
    pub len: usize,
    /// Its stride, in elements.
    pub stride: isize,
}

/// `out[p] = source[p]`, or zero where the index is out of range.
#[derive(Debug)]
#[non_exhaustive]
pub struct Gather<'a> {
    /// What to read.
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
    /// Where to write. It may be strided, and the elements not written keep their values.
    pub target: Indexed<'a>,
    /// Of the same shape as the indices.
    pub values: View<'a>,
    /// Where scratch comes from.
    pub memory: &'a Memory,
}

/// `out = a b`, for any type but `bool`. Integers wrap; floats keep their full precision.
///
/// The matrices of `a` and `b` are laid out as BLAS needs: one of their two axes has stride 1, and the other a
/// stride of at least that axis's length. This holds literally, for axes of length 1 too. The batch stride is zero
/// or positive.
///
/// A backend may [decline](super::declined) a product with one row or one column, which then runs as a [`Reduce`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Matmul<'a> {
    /// `[batch, m, k]`
    pub a: View<'a>,
    /// `[batch, k, n]`
    pub b: View<'a>,
    /// `[batch, m, n]`
    pub out: View<'a>,
    /// Where scratch comes from.
    pub memory: &'a Memory,
}

/// The part of a matrix that a [`TriangularSolve`] reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Triangle {
    /// What is below the diagonal, with ones on it.
    UnitLower,
    /// The diagonal and what is above it.
    Upper,
}

/// Replaces `x` by `triangle(a)⁻¹ x`. Nothing is checked: a zero on the diagonal gives infinities or NaNs.
#[derive(Debug)]
#[non_exhaustive]
pub struct TriangularSolve<'a> {
    /// `[batch, n, n]`. Each matrix is dense and row-major; the batch stride is `n * n` or 0.
    pub a: View<'a>,
    /// Which part of `a` counts.
    pub triangle: Triangle,
    /// `[batch, n, k]`: the right-hand sides, and then the solutions.
    pub x: View<'a>,
    /// Where scratch comes from.
    pub memory: &'a Memory,
}

/// `a[rows] = L U`, with partial pivoting. A pivot that is exactly zero is `Singular`.
#[derive(Debug)]
#[non_exhaustive]
pub struct Lu<'a> {
    /// `[batch, n, n]`
    pub a: View<'a>,
    /// `[batch, n, n]`: U, and below the diagonal L, whose own diagonal is all ones.
    pub factors: View<'a>,
    /// `[batch, n]`, `i64`: row `i` of `L U` is row `rows[i]` of `a`. A permutation even for a failed matrix.
    pub rows: View<'a>,
    /// See the [module](self).
    pub status: View<'a>,
    /// Where scratch comes from.
    pub memory: &'a Memory,
}

/// `a x = b`, by elimination with partial pivoting. A pivot that is exactly zero is `Singular`, and NaN or infinity
/// in `b`, or in a pivot through overflow, is `NonFinite` too.
#[derive(Debug)]
#[non_exhaustive]
pub struct Solve<'a> {
    /// `[batch, n, n]`
    pub a: View<'a>,
    /// `[batch, n, k]`
    pub b: View<'a>,
    /// `[batch, n, k]`
    pub x: View<'a>,
    /// See the [module](self).
    pub status: View<'a>,
    /// Where scratch comes from.
    pub memory: &'a Memory,
}

/// `a = L Lᴴ`, where `a` is defined by its lower triangle and the real part of its diagonal.
#[derive(Debug)]
#[non_exhaustive]
pub struct Cholesky<'a> {
    /// `[batch, n, n]`
    pub a: View<'a>,
    /// `[batch, n, n]`, with zeros above the diagonal.
    pub lower: View<'a>,
    /// See the [module](self).
    pub status: View<'a>,
    /// Where scratch comes from.
    pub memory: &'a Memory,
}

/// `a = q r`, where `c` below is `min(m, n)` or `m`. The columns of `q` are orthonormal whatever the rank of `a`.
#[derive(Debug)]
#[non_exhaustive]
pub struct Qr<'a> {
    /// `[batch, m, n]`
    pub a: View<'a>,
    /// `[batch, m, c]`
    pub q: View<'a>,
    /// `[batch, c, n]`, with zeros below the diagonal.
    pub r: View<'a>,
    /// See the [module](self).
    pub status: View<'a>,
    /// Where scratch comes from.
    pub memory: &'a Memory,
}

/// `a = V diag(values) Vᴴ`, where `a` is defined by its lower triangle and the real part of its diagonal.
#[derive(Debug)]
#[non_exhaustive]
pub struct Eigh<'a> {
    /// `[batch, n, n]`
    pub a: View<'a>,
    /// `[batch, n]`, real and ascending.
    pub values: View<'a>,
    /// `[batch, n, n]`, an eigenvector in each column, if they are wanted.
    pub vectors: Option<View<'a>>,
    /// See the [module](self).
    pub status: View<'a>,
    /// Where scratch comes from.
    pub memory: &'a Memory,
}

/// `a = u diag(values) vh`, with `m ≥ n`. The factors are orthonormal whatever the rank of `a`.
#[derive(Debug)]
#[non_exhaustive]
pub struct Svd<'a> {
    /// `[batch, m, n]`
    pub a: View<'a>,
    /// `[batch, n]`, real and descending.
    pub values: View<'a>,
    /// `u` (`[batch, m, n]`) and `vh` (`[batch, n, n]`), if they are wanted.
    pub vectors: Option<[View<'a>; 2]>,
    /// See the [module](self).
    pub status: View<'a>,
    /// Where scratch comes from.
    pub memory: &'a Memory,
}

/// Which transform an [`Fft`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FftKind {
    /// Complex to complex, with `exp(−2πi jk/n)`. `out` may be the very same view as `input`.
    Forward,
    /// Complex to complex, with `exp(+2πi jk/n)`. `out` may be the very same view as `input`.
    Inverse,
    /// Real to complex. The last axis of `out` has length `n / 2 + 1`.
    RealForward,
    /// Its reverse, over one axis only. `input` is the backend's to overwrite; the imaginary parts of its first
    /// bin, and for even `n` of its last, are zero.
    RealInverse,
}

/// An unnormalised transform over all axes but the first.
#[derive(Debug)]
#[non_exhaustive]
pub struct Fft<'a> {
    /// Which transform.
    pub kind: FftKind,
    /// The one to three lengths transformed: those of the real side, if there is one. Each is at least 2.
    pub lengths: &'a [usize],
    /// `[batch, ..]`, dense and row-major.
    pub input: View<'a>,
    /// `[batch, ..]`
    pub out: View<'a>,
    /// Where scratch and plans come from.
    pub memory: &'a Memory,
}

/// Sorts each row, of any type that is not complex. Equal keys keep their order, −0 equals +0, and NaNs of either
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

/// Copies the elements of `values` at which `keep` is true, in order.
#[derive(Debug)]
#[non_exhaustive]
pub struct Compress<'a> {
    /// `bool`, with one axis.
    pub keep: Expression<'a>,
    /// Of the same shape.
    pub values: View<'a>,
    /// With one axis, as long as the count of what is kept.
    pub out: View<'a>,
    /// Where scratch comes from.
    pub memory: &'a Memory,
}

/// Prepares points for [`Shortlist`]. Vector `i` is `points[p] / divisors[p] − centre`, computed in `f64`, where
/// `p = i * step % count`. All views are dense and row-major, and `count` is below 2³¹.
///
/// The outputs have `places` rows, `count` rounded up to a multiple of [`Sketch::PLACES`]. The extra norms are NaN.
#[derive(Debug)]
#[non_exhaustive]
pub struct Sketch<'a> {
    /// `[count, features]`, `f32` or `f64`.
    pub points: View<'a>,
    /// `[count]`, `f64`, if there are any.
    pub divisors: Option<View<'a>>,
    /// `[features]`, `f64`.
    pub centre: View<'a>,
    /// At most `count`.
    pub step: usize,
    /// `[places, words]`, `u32`, where `words` is half the features, rounded up to a multiple of 8: each vector's
    /// direction, in a format of the backend's choice. It does not matter where the squared norm is not finite, or is
    /// below 10⁻²⁹⁰.
    pub directions: View<'a>,
    /// `[places]`, `f64`.
    pub squared_norms: View<'a>,
    /// Where scratch comes from.
    pub memory: &'a Memory,
}

impl Sketch<'_> {
    /// Places come in whole tiles of so many.
    pub const PLACES: usize = 64;
}

/// Picks rows that score low for each query, and bounds the scores of all others.
///
/// The score of a pair is `offset − row_length × query_length × cosine`, with the true cosine between the vectors that
/// were [sketched](Sketch). The bound must allow for the backend's own approximations. It need not allow for rounding
/// in `f32`, within `2⁻²¹ (|offset| + row_length × query_length) + 2⁻¹²⁰`. Rows come in an order in which the first
/// are a fair sample of all. All views are dense and row-major.
#[derive(Debug)]
#[non_exhaustive]
pub struct Shortlist<'a> {
    /// `[rows, words]`: the directions of a whole sketch.
    pub rows: View<'a>,
    /// `[rows]`, `f32`. A row whose offset is NaN is never picked, and needs no bound.
    pub offsets: View<'a>,
    /// `[rows]`, `f32`.
    pub row_lengths: View<'a>,
    /// Likewise, for `queries` points.
    pub queries: View<'a>,
    /// `[queries]`, `f32`.
    pub query_lengths: View<'a>,
    /// `[queries, count]`, `i64`: rows in any order. Where the query's floor is −∞, row 0 may fill in for any.
    pub indices: View<'a>,
    /// `[queries]`, `f32`: at most the score of any row that is not picked.
    pub floors: View<'a>,
    /// Where scratch comes from.
    pub memory: &'a Memory,
}
