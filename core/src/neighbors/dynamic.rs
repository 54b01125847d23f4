//! The searches of [`neighbors`](super) on [`DynArray`](crate::DynArray)s.
//!
//! Points of `bool` or integers are taken in `f64`, and the data and the queries are then promoted together. Complex
//! points are a `DType` error.

pub use super::index::dynamic::*;
