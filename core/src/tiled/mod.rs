//! Arrays larger than the device: calls that stream their data through it in tiles, under any memory budget.
//!
//! Each call mirrors a resident call, which is one on arrays that are on the device. It takes the device (or a
//! [`Runner`]) first, then a [`Source`] for each array, and a [`Sink`] for each part of the result. ndarray arrays and
//! views of any strides are both; [`npy::Reader`](crate::npy::Reader) and [`npy::Writer`](crate::npy::Writer) do the
//! same for files.
//!
//! Tile sizes follow from the budget, and shrink if an allocation fails. Uploads, computing and downloads overlap.
//!
//! ```
//! # use ndkeel_core::{Complex64, Device, ndarray::Array2, tiled};
//! # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
//! dev.set_memory_budget(256 << 10)?;
//! let (x, mut spectrum) = (Array2::<f64>::ones((2000, 20)), Array2::<Complex64>::zeros((2000, 20)));
//! tiled::fftn(&dev, &x, &mut spectrum, [0, 1])?;
//! assert_eq!(spectrum[[0, 0]].re.round(), 40_000.0);
//! # Ok::<(), ndkeel_core::Error>(())
//! ```
//!
//! # Failures
//!
//! Besides the errors of the resident call, each call returns `Shape` for a sink that does not suit the result,
//! `Cancelled` if the progress callback asks for it, and whatever a source or sink returns.
//!
//! A budget too small for any tile gives `OutOfMemory`, and [`bytes_needed`](crate::Error::bytes_needed) is then a
//! budget under which the call succeeds. That budget is the least that the call accepts, except for factorizations,
//! whose needs depend on the values: there it allows for the worst. The allocations of your own closure cannot be
//! foreseen, and are added once they have failed.
//!
//! After a failure, sinks in memory hold unspecified values, and all files are as they were.

mod engine;
mod fft;
mod knn;
mod linalg;
mod order;
pub mod parts;
mod reduce;
mod rows;
mod runner;
mod scratch;

pub use crate::io::{Sink, Source, Undo};
pub use fft::{fft, fftn, fftn_with, ifft, ifftn, ifftn_with, irfft, irfftn, irfftn_with, rfft, rfftn, rfftn_with};
pub use knn::{knn, knn_with};
pub use linalg::{
    cholesky, det, eigh, inv, lstsq, lstsq_with, matmul, qr, solve, svd, svd_truncated, svd_truncated_with, svdvals,
};
pub use order::{argsort, argsort_with, sort, sort_with, top_k, unique_values};
pub use reduce::{argmax, argmin, max, mean, min, std, sum, var};
pub use rows::{Sinks, Sources, fold_rows, map_rows};
pub use runner::{Progress, Runner};
pub use scratch::Scratch;
