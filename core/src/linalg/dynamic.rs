//! The functions of [`linalg`](super) on [`DynArray`](crate::DynArray)s, with NumPy 2's dtypes.
//!
//! | functions | compute in |
//! |---|---|
//! | [`einsum`], [`tensordot`], [`vecdot`], [`outer`], [`cross`], [`kron`], [`diag`], [`diagonal`], [`matrix_power`] | the operands' [common dtype](crate::DType::promote). For `bool`, a product is `&` and a sum is `\|` |
//! | [`trace`] | the dtype of a [sum](crate::DType::sum) |
//! | all others | the common dtype, after each operand of `bool` or integers has become `f64` |
//!
//! Unlike NumPy's, the results of [`eig`] and [`eigvals`] are always complex, and the rank from [`lstsq`] is `i64`.
//!
//! Where the typed function gives a struct of arrays, these give a tuple in the order of its fields.
//!
//! ```
//! # use ndkeel_core::{Array, DType, Device, linalg};
//! # let device = Device::new(ndkeel_cpu::CpuBackend::new());
//! let a = Array::<u8>::from_slice(&device, &[2, 1, 1, 2], &[2, 2])?.into_dyn();
//! assert_eq!(a.matmul(&a)?.dtype(), DType::U8);
//! let (values, _vectors) = linalg::dynamic::eigh(&a)?;
//! assert_eq!(values.round().eval()?.to_vec::<f64>()?, [1.0, 3.0]);
//! # Ok::<(), ndkeel_core::Error>(())
//! ```

pub use super::cholesky::dynamic::*;
pub use super::det::dynamic::*;
pub use super::eig::dynamic::*;
pub use super::eigh::dynamic::*;
pub use super::einsum::dynamic::*;
pub use super::expm::dynamic::*;
pub use super::lstsq::dynamic::*;
pub use super::lu::dynamic::*;
pub use super::matrix::dynamic::*;
pub use super::norm::dynamic::*;
pub use super::qr::dynamic::*;
pub use super::rank::dynamic::*;
pub use super::solve::dynamic::*;
pub use super::structured::dynamic::*;
pub use super::svd::dynamic::*;
pub use super::triangular::dynamic::*;
pub use super::truncated::dynamic::*;
pub use super::vector::dynamic::*;
