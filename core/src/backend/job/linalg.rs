//! Products, factorizations and solvers, all batched.

use crate::backend::{Memory, View};
use crate::base::DType;

/// `out = a b`, for any dtype but `bool` and those that are [only stored](DType::is_storage_only). Integers wrap;
/// floats keep their full precision. A backend may [ask for halves](crate::DeviceInfo::multiplies_halves) too. It must
/// sum them in `f32`, and `out` then has either that dtype or theirs.
///
/// The matrices of `a` and `b` are laid out as BLAS needs: one of their two axes has stride 1, and the other a
/// stride of at least that axis's length. This holds literally, for axes of length 1 too. The batch stride is zero
/// or positive.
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

/// The part of a square matrix that counts. The rest is not read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Triangle {
    /// The diagonal and the elements below it.
    Lower,
    /// The diagonal and the elements above it.
    Upper,
    /// The elements below the diagonal, with ones on it.
    UnitLower,
    /// The elements above the diagonal, with ones on it.
    UnitUpper,
}

impl Triangle {
    /// Whether it lies above the diagonal.
    pub const fn is_upper(self) -> bool {
        matches!(self, Self::Upper | Self::UnitUpper)
    }

    /// Whether ones stand in for the diagonal.
    pub const fn is_unit(self) -> bool {
        matches!(self, Self::UnitLower | Self::UnitUpper)
    }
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

/// `a[rows] = L U`, with partial pivoting. A pivot that is exactly zero is `Singular`. One that overflows may be
/// `NonFinite`, or else be left in `factors` for the caller to find.
#[derive(Debug)]
#[non_exhaustive]
pub struct Lu<'a> {
    /// `[batch, n, n]`
    pub a: View<'a>,
    /// `[batch, n, n]`: U, and below the diagonal L, whose own diagonal is all ones.
    pub factors: View<'a>,
    /// `[batch, n]`, `i64`: row `i` of `L U` is row `rows[i]` of `a`. A permutation even for a failed matrix.
    pub rows: View<'a>,
    /// A [status](super#factorizations) for each matrix.
    pub status: View<'a>,
    /// Where scratch comes from.
    pub memory: &'a Memory,
}

/// `a x = b`, by elimination with partial pivoting. NaN or infinity in `b`, or through overflow in a pivot or in `x`,
/// is `NonFinite` too. The caller redoes every system that fails.
///
/// A matrix is `Singular` unless the backend has estimated that its elimination keeps some digits. Let `g` hold the
/// largest magnitude in each row of `a`, and solve `L w = ±g`, with each sign chosen to make `w` larger; a bound on
/// `|w|` will do. Raise each `|w|` to the largest magnitude in its row of `U`. For underflow, add the smallest normal
/// number over `ε`, times the greater of 1 and the largest pivot. Solve `U z = ±w` in the same way. Then `ε z`
/// estimates the error of `x`, and no element of `z` may reach [`Solve::max_amplification`].
///
/// Among a million random systems in single precision, some fail this test. So a backend should redo those in double
/// precision itself, which is far cheaper for it than for the caller.
#[derive(Debug)]
#[non_exhaustive]
pub struct Solve<'a> {
    /// `[batch, n, n]`
    pub a: View<'a>,
    /// `[batch, n, k]`
    pub b: View<'a>,
    /// `[batch, n, k]`
    pub x: View<'a>,
    /// A [status](super#factorizations) for each matrix.
    pub status: View<'a>,
    /// Where scratch comes from.
    pub memory: &'a Memory,
}

impl Solve<'_> {
    /// How much an elimination in `dtype` may amplify rounding errors: it may lose two thirds of the digits.
    pub const fn max_amplification(dtype: DType) -> f64 {
        (1u64 << (2 * dtype.limits().digits).div_ceil(3)) as f64
    }
}

/// The pivots and the statuses of the elimination that [`Solve`] makes.
#[derive(Debug)]
#[non_exhaustive]
pub struct Pivots<'a> {
    /// `[batch, n, n]`
    pub a: View<'a>,
    /// `[batch, n]`. The first changes sign with each exchange of rows, so that their product is the determinant.
    pub pivots: View<'a>,
    /// A [status](super#factorizations) for each matrix.
    pub status: View<'a>,
    /// Where scratch comes from.
    pub memory: &'a Memory,
}

/// `a = L Lᴴ`, where `a` is defined by its lower triangle and the real part of its diagonal. A matrix is
/// `NotPositiveDefinite` if a pivot is not positive, or less than its own element of that diagonal times
/// [`Cholesky::least_pivot`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Cholesky<'a> {
    /// `[batch, n, n]`
    pub a: View<'a>,
    /// `[batch, n, n]`, with zeros above the diagonal.
    pub lower: View<'a>,
    /// A [status](super#factorizations) for each matrix.
    pub status: View<'a>,
    /// Where scratch comes from.
    pub memory: &'a Memory,
}

impl Cholesky<'_> {
    /// The least ratio of a pivot to its element of the diagonal; a smaller pivot is mostly rounding error. Below
    /// double precision the caller redoes a matrix that fails, so more digits can be demanded.
    pub const fn least_pivot(dtype: DType) -> f64 {
        let digits_kept = if dtype.is_single() { 9 } else { 4 };
        1.0 / (1u64 << dtype.limits().digits.saturating_sub(digits_kept)) as f64
    }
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
    /// A [status](super#factorizations) for each matrix.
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
    /// A [status](super#factorizations) for each matrix.
    pub status: View<'a>,
    /// Where scratch comes from.
    pub memory: &'a Memory,
}

/// `a V = V diag(values)`, for any square `a`.
///
/// The values of a real matrix are exactly real, or come in exactly conjugate, adjacent pairs with the positive
/// imaginary part first. Its vectors are packed as in LAPACK: a pair's two columns hold the real and the imaginary part
/// of the first one's vector.
#[derive(Debug)]
#[non_exhaustive]
pub struct Eig<'a> {
    /// `[batch, n, n]`
    pub a: View<'a>,
    /// `[batch, n]`, complex.
    pub values: View<'a>,
    /// `[batch, n, n]`, of the dtype of `a`: an eigenvector of any length in each column, if they are wanted.
    pub vectors: Option<View<'a>>,
    /// A [status](super#factorizations) for each matrix.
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
    /// A [status](super#factorizations) for each matrix.
    pub status: View<'a>,
    /// Where scratch comes from.
    pub memory: &'a Memory,
}
