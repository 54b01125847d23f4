//! The functions of [`fft`](super) on [`DynArray`](crate::DynArray)s, with the dtypes of NumPy 2 and SciPy.
//!
//! Transforms and convolutions take each operand of `bool` or integers in `f64`, and the shifts keep any dtype. Complex
//! input to a transform of real data is a `DType` error.

pub use super::convolve::dynamic::*;
pub use super::cosine::dynamic::*;
pub use super::frequencies::dynamic::*;
pub use super::transforms::dynamic::*;
