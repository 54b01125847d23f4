//! The device-independent part of ndkeel: arrays, expressions, checks, the memory ledger, the algorithms that are
//! built from primitives, and the [`Backend`] trait that devices implement.
//!
//! Programs depend on the `ndkeel` crate, which re-exports all of this and opens devices. Backends depend on this one.

#[cfg(not(all(target_pointer_width = "64", target_endian = "little")))]
compile_error!("ndkeel needs a 64-bit, little-endian target");

// The layers, lowest first. Each imports only from those above it in this list, which `tests/layers.rs` reads.

mod base;

mod ir;

pub mod backend;

mod runtime;

mod graph;

mod array;

pub mod special;

mod ops;

pub mod fft;
pub mod linalg;

pub mod neighbors;
pub mod signal;

mod io;

pub mod sparse;
pub mod tiled;

pub use array::{
    Array, ArrayLike, DynArray, DynArrayLike, DynExpr, DynOperand, Expr, Expressions, Float, Inexact, Operand,
    RealFloat, ScalarOps, eval_together,
};
pub use backend::{Backend, DeviceInfo, MemoryStats, Stream};
pub use base::{
    Axes, Axis, Bits, CastTo, Combine, DType, DTypeKind, Element, Error, ErrorKind, Integer, KeepDims, Limits,
    MAX_RANK, NewShape, Number, Ordered, Result, Scalar, SliceItem, SliceRange,
};
pub use half::{bf16, f16};
pub use io::{NalgebraMatrix, NdarrayArray, dlpack, npy};
pub use num_complex::{Complex32, Complex64};
pub use ops::IndexItem;
pub use ops::{
    Bins, DynBins, Histogram, Indexing, LoopState, Order, Padding, QuantileMethod, Side, SliceMut, TopK, UniqueAll,
    UniqueCounts, UniqueInverse, broadcast_shapes, random,
};
pub use runtime::Device;
pub use {half, nalgebra, ndarray, num_complex};
