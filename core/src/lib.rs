//! The device-independent part of ndkeel: arrays, expressions, checks, the memory ledger, the algorithms that are
//! built from primitives, and the [`Backend`] trait that devices implement.
//!
//! Programs depend on the `ndkeel` crate, which re-exports all of this and opens devices. Backends depend on this one.

#[cfg(not(all(target_pointer_width = "64", target_endian = "little")))]
compile_error!("ndkeel needs a 64-bit, little-endian target");

mod array;
pub mod backend;
mod device;
pub mod dlpack;
mod dtype;
mod element;
mod error;
mod expr;
pub mod fft;
mod health;
mod layout;
pub mod linalg;
pub mod neighbors;
pub mod npy;
pub mod random;
mod raw;
mod scalar;
mod tensor;
pub mod tiled;

pub use array::{
    Array, Bins, Histogram, Indexing, NalgebraMatrix, NdarrayArray, Order, Padding, Side, TopK, UniqueAll,
    UniqueCounts, UniqueInverse, broadcast_shapes,
};
pub use backend::{Backend, DeviceInfo, MemoryStats, Stream};
pub use device::Device;
pub use dtype::{DType, DTypeKind, Limits};
pub use element::{Bits, CastTo, Combine, Element, Float, Integer, Number, Ordered, RealFloat};
pub use error::{Error, ErrorKind, Result};
pub use expr::{Expr, Operand, ScalarOps};
pub use layout::{Axes, Axis, KeepDims, MAX_RANK, SliceItem, SliceRange};
pub use num_complex::{Complex32, Complex64};
pub use {nalgebra, ndarray, num_complex};
