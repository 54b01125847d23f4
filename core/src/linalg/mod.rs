//! Linear algebra on the last two axes. Leading axes are a batch, and broadcast.
//!
//! # Failures
//!
//! Every factorization returns `NonFinite` for NaN or infinity in its input, and `Shape` for an operand with too few
//! axes or a matrix that should be square and is not. [`Error::batch_index`](crate::Error::batch_index) gives the
//! first matrix that failed. Finding that out waits for the device.
//!
//! The functions that end in `_each` let matrices fail one by one: see [`Each`]. They do not wait for the device,
//! except where the algorithm for a large QR or SVD, or for an eigenproblem, depends on the data.

mod batch;
mod cholesky;
mod det;
mod eig;
mod eigh;
mod einsum;
mod kept;
mod lstsq;
mod lu;
mod matmul;
mod matrix;
mod norm;
pub(crate) mod qr;
mod rank;
mod solve;
pub(crate) mod svd;
mod tall;
mod triangular;
mod truncated;
mod vector;

pub use batch::Each;
pub use cholesky::{cholesky, cholesky_each, cholesky_solve, cholesky_upper};
pub use det::{Slogdet, det, slogdet};
pub use eig::{Eig, eig, eig_each, eigvals};
pub use eigh::{Eigh, eigh, eigh_each, eigvalsh};
pub use einsum::{einsum, tensordot};
pub(crate) use kept::Kept;
pub(crate) use lstsq::minimise_with;
pub use lstsq::{Lstsq, lstsq, lstsq_each};
pub use lu::{Lu, lu};
pub use matrix::{diagonal, matrix_power, trace};
pub use norm::{MatrixNorm, matrix_norm, matrix_norm_with, vector_norm, vector_norm_with};
pub use qr::{Factors, Qr, qr, qr_each, qr_with};
pub use rank::{matrix_rank, matrix_rank_with, pinv, pinv_with};
pub(crate) use solve::{check_rows, solve_with};
pub use solve::{inv, inv_each, solve, solve_each};
pub use svd::{Svd, cond, svd, svd_each, svd_with, svdvals};
pub use triangular::{Triangle, solve_triangular};
pub use truncated::{Sketch, svd_truncated, svd_truncated_with};
pub use vector::{cross, outer, vecdot};
