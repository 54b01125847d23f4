//! ndkeel's [`tiled`](ndkeel::tiled) algorithms on arrays that are split by rows across MPI ranks.
//!
//! Start one process for each device with `mpirun` or a scheduler. Each joins the [`Cluster`], and holds its share of a
//! [`Split`] array as a [`Source`](ndkeel::tiled::Source), which need fit neither its device nor its memory. A call
//! mirrors the tiled call of the same name, with the cluster in the place of the device.
//!
//! ```no_run
//! use ndkeel_cluster::{Cluster, SharedWriter};
//!
//! # fn main() -> ndkeel::Result<()> {
//! let cluster = Cluster::join("cuda")?;
//! let a = cluster.open::<f64>("a.npy")?;
//! let mut r = Vec::new();
//! ndkeel_cluster::qr(&cluster, &a, &mut SharedWriter::new("q.npy"), &mut r)?;
//! # Ok(()) }
//! ```
//!
//! Calls are collective: all ranks make the same ones, in the same order and with the same arguments. A result with as
//! many rows as an operand goes to a [`SplitSink`], and every rank gets the whole of any other.
//!
//! # Failures
//!
//! A call succeeds on all ranks, or returns the same [`Error`] on all, which names the rank at fault. That holds for
//! the errors of the tiled call, for panics, and for calls or arguments that differ between ranks. The cluster stays
//! usable, unless a rank has dropped its `Cluster`.

mod call;
mod cluster;
mod error;
mod exchange;
mod fft;
mod file;
mod knn;
mod linalg;
mod link;
mod lstsq;
mod output;
mod partition;
mod placement;
mod reduce;
mod sort;
mod split;
mod transpose;
mod tree;
mod tsqr;
mod vote;
mod window;

#[cfg(doctest)]
#[doc = include_str!("../../docs/cluster.md")]
struct Guide;

pub use cluster::Cluster;
pub use error::{Cause, Error, Result};
pub use fft::{fftn, ifftn, irfftn, rfftn};
pub use file::SharedWriter;
pub use knn::{knn, knn_with};
pub use linalg::{qr, svd, svd_truncated, svd_truncated_with, svdvals};
pub use lstsq::{lstsq, lstsq_with};
pub use output::{SplitSink, copy};
pub use reduce::{argmax, argmin, max, mean, min, std, sum, var};
pub use sort::{sort, sort_with};
pub use split::Split;
