//! The matrices and functions of [`sparse`](super) on [`DynArray`](crate::DynArray)s.
//!
//! Operands are [promoted](crate::DType::promote) to one dtype, and the solvers take `bool` and integers in `f64`.
//! Each product promotes anew, so `cast` a matrix first if it is used often. For `bool`, a product is `&` and a sum is
//! `|`. Where the typed function gives a struct, these give a tuple in the order of its fields.

pub use super::csr::DynCsr;
pub use super::eigsh::dynamic::*;
pub use super::npz::dynamic::*;
pub use super::solve::dynamic::*;
