//! Batched linear algebra, on faer's kernels.
//!
//! Three of faer's drivers are not used as they are. Its LU multiplies by the reciprocals of pivots, which turns
//! exactly singular matrices into nearly singular ones. Its QR drops a column whose new part is below `16 m ε` of its
//! norm, which in `f32` is every column once there are half a million rows. Its SVD starts tall matrices with that QR.

mod batch;
mod cholesky;
mod eig;
mod eigh;
mod field;
mod householder;
mod lu;
mod matmul;
mod packing;
mod qr;
mod solve;
mod sparse;
mod svd;
mod triangular;

pub use cholesky::cholesky;
pub use eig::eig;
pub use eigh::eigh;
pub use lu::lu;
pub use matmul::matmul;
pub use qr::qr;
pub use solve::{pivots, solve};
pub use sparse::sparse_matmul;
pub use svd::svd;
pub use triangular::triangular_solve;
