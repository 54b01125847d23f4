//! Plans each job: which kernel or routine, on which grid, with what scratch.

mod eig;
mod expression;
mod fft;
mod fold;
mod indexing;
mod large;
mod linalg;
mod map;
mod matmul;
mod medium;
mod panels;
mod scan;
mod scratch_bound;
mod shortlist;
mod sort;
mod staging;
mod top_k;

pub use fft::Plans;
pub use matmul::SolvedKinds;
pub use matmul::prefers_reduction as matmul_prefers_reduction;
