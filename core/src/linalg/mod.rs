//! Linear algebra on the last two axes. Leading axes are a batch, and broadcast.
//! [`dynamic`] has the same functions for dtypes that are known only at run time.
//!
//! # Failures
//!
//! Every factorization returns `NonFinite` for NaN or infinity in its input, and `Shape` for an operand with too few
//! axes or a matrix that should be square and is not. [`Error::batch_index`](crate::Error::batch_index) gives the
//! first matrix that failed. Finding that out waits for the device, unless checks are
//! [deferred](crate::Device::defer_checks).
//!
//! The functions that end in `_each` let matrices fail one by one: see [`Each`].
//!
//! # Accuracy
//!
//! Work is done in the precision of its input. A matrix for which that may lose nearly every digit is redone by itself,
//! in double precision, and its results are rounded.
//!
//! | functions | when a matrix is redone |
//! |---|---|
//! | [`solve`], [`inv`], [`lu`], [`det`], [`slogdet`] | an estimate of the error, from cancellation, the scale of rows and columns, growth, underflow or overflow. The matrix is rescaled too |
//! | [`lstsq`], [`pinv`], [`cond`], [`matrix_rank_with`] | single precision, with a condition number past 1024, or past 256 for the first two if the matrix is tall |
//! | [`cholesky`] | single precision, with a pivot that has lost 15 bits |
//!
//! A matrix is *singular to double precision* if even then rounding could move its determinant by half. No scaling
//! of its rows and columns changes that.

mod batch;
mod call;
mod cholesky;
mod covariance;
mod cutoff;
mod det;
pub mod dynamic;
mod eig;
mod eigh;
mod einsum;
mod elimination;
mod expm;
pub(crate) mod gram_svd;
mod lstsq;
mod lu;
mod matmul;
mod matrix;
mod norm;
mod pivoted;
mod pseudo_inverse;
pub(crate) mod qr;
mod rank;
mod rescue;
mod rhs;
mod scales;
mod solve;
mod status;
mod structured;
mod subset;
pub(crate) mod svd;
mod tall;
pub(crate) mod triangle_fit;
mod triangular;
mod truncated;
mod vector;

pub use crate::backend::job::Triangle;
pub use call::Each;
pub use cholesky::{cholesky, cholesky_each, cholesky_solve, cholesky_upper};
pub(crate) use cutoff::Cutoff;
pub use det::{Slogdet, det, slogdet};
pub use eig::{Eig, eig, eig_each, eigvals};
pub use eigh::{Eigh, eigh, eigh_each, eigvalsh};
pub use einsum::{einsum, tensordot};
pub(crate) use elimination::Elimination;
pub use expm::expm;
pub(crate) use lstsq::lstsq_cached;
pub use lstsq::{Lstsq, lstsq, lstsq_each, lstsq_with};
pub use lu::{Lu, lu, lu_with};
pub use matrix::{diagonal, matrix_power, trace};
pub use norm::{MatrixNorm, matrix_norm, matrix_norm_with, vector_norm, vector_norm_with};
pub(crate) use pivoted::PROBES;
pub(crate) use pseudo_inverse::{PseudoInverse, weigh_rows};
pub use qr::{Factors, Qr, qr, qr_each, qr_with};
pub use rank::{cond, matrix_rank, matrix_rank_with, pinv, pinv_with};
pub use rescue::NearlySingular;
pub(crate) use rhs::check_rows;
pub(crate) use solve::solve_cached;
pub use solve::{inv, inv_each, solve, solve_each, solve_with};
pub use structured::{diag, kron};
pub use svd::{Svd, svd, svd_each, svd_with, svdvals};
pub(crate) use triangle_fit::TriangleFit;
pub use triangular::solve_triangular;
pub use truncated::{Sketch, svd_truncated, svd_truncated_with};
pub use vector::{cross, outer, vecdot};
