//! Sparse matrices in compressed rows, and iterative solvers for any [`LinearOperator`].
//! [`dynamic`] has the same for dtypes that are known only at run time.
//!
//! ```
//! # use ndkeel_core::{Array, Device, sparse};
//! # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
//! let a = sparse::Csr::from_dense(&Array::<f64>::from_slice(&dev, &[2.0, 0.0, 0.0, 4.0], &[2, 2])?)?;
//! let b = a.matmul(&Array::<f64>::from_slice(&dev, &[3.0, 5.0], &[2])?)?;
//! assert_eq!(sparse::cg(&a, &b)?.x.round().eval()?.to_vec()?, [3.0, 5.0]);
//! # Ok::<(), ndkeel_core::Error>(())
//! ```
//!
//! # Failures of the solvers
//!
//! | error | cause |
//! |---|---|
//! | `NoConvergence` | the iterations ran out or stopped gaining. The message has the residual that they reached |
//! | `NonFinite` | NaN or infinity in an operand or a product |
//! | `Shape`, `DType`, `DeviceMismatch` | the operator is not square, or a vector does not suit it |
//! | `InvalidArgument` | an [option](Options) is outside its domain |

mod arithmetic;
mod arnoldi;
mod buckets;
mod cg;
mod convert;
mod csr;
mod cycle;
pub mod dynamic;
mod eigsh;
mod gmres;
mod matrix;
mod npz;
mod operator;
mod options;
mod product;
mod solve;
mod triplets;

pub use csr::Csr;
pub use eigsh::{Which, eigsh, eigsh_with};
pub use npz::{load_npz, save_npz};
pub use operator::{FnOperator, LinearOperator};
pub use options::Options;
pub use solve::{Solution, cg, cg_with, gmres, gmres_with};
