//! Plans each job: which kernel or routine, on which grid, with which temporaries.
//!
//! The `SAFETY` comments here rest on the contract of a job: its views lie inside their buffers, have the shapes and
//! dtypes that the job documents, and its outputs are dense and ours to write.

mod concat;
mod correlate;
mod eig;
mod expression;
mod fft;
mod indexing;
mod large;
mod linalg;
mod map;
mod matmul;
mod medium;
mod panels;
mod reduce;
mod scan;
mod scratch_bound;
mod search;
mod shortlist;
mod sort;
mod sparse;
mod staging;
mod tally;
mod tensor_cores;
mod top_k;
mod triangular;

pub use fft::FftPlans;
pub use map::program_limits;
pub use matmul::prefers_reduction;
pub use triangular::WarmSolves;
