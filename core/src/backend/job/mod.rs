//! The jobs: the operands of each method of a [`Backend`](super::Backend), and the results that it must give.
//!
//! # Factorizations
//!
//! [`Lu`], [`Cholesky`], [`Qr`], [`Eigh`], [`Eig`], [`Svd`], [`Solve`] and [`Pivots`] take a batch of float matrices,
//! real or complex. They write a [`Status`](super::Status) for each into `status` (`u32`, `[batch]`) and return `Ok`
//! even if matrices fail. A matrix with NaN or infinity anywhere is `NonFinite`, and must not reach a routine that
//! could hang on it. Every float output of a failed matrix is NaN. `Qr`, `Eigh`, `Eig` and `Svd` scale matrices whose
//! squares would overflow or underflow.

mod array;
mod fft;
mod filter;
mod linalg;
mod neighbors;
mod order;
mod scratch;
mod sparse;
mod transfer;

pub use crate::ir::Fold;
pub use array::{
    Compress, Concat, Coordinate, Expression, Gather, Indexed, Map, Reduce, Scan, Scatter, Statistic, StatisticKind,
    Tally,
};
pub use fft::{Fft, FftKind};
pub use filter::{Correlate, Outside};
pub use linalg::{Cholesky, Eig, Eigh, Lu, Matmul, Pivots, Qr, Solve, Svd, Triangle, TriangularSolve};
pub use neighbors::{Shortlist, Sketch};
pub use order::{Search, Sort, TopK};
pub use scratch::{Factorization, ScratchBound};
pub use sparse::SparseMatmul;
pub use transfer::{Download, Upload};
