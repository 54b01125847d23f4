//! Plans each job: which kernel or routine, on which grid, with what scratch.

mod expression;
mod fft;
mod fold;
mod indexing;
mod large;
mod linalg;
mod map;
mod matmul;
mod medium;
mod order;
mod staging;

pub use fft::Plans;
