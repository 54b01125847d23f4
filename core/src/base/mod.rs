//! The vocabulary of all other layers: errors, element types, scalars and layouts.

mod dtype;
mod element;
mod error;
mod layout;
mod scalar;

pub use dtype::{DType, DTypeKind, Limits};
pub(crate) use dtype::{dtype_table, rust_type};
pub(crate) use element::sealed::Stored;
pub use element::{Bits, CastTo, Combine, Element, Integer, Number, Ordered};
pub(crate) use error::fail;
pub use error::{Error, ErrorKind, Result};
pub use layout::{Axes, Axis, KeepDims, MAX_RANK, NewShape, SliceItem, SliceRange, check_shape};
pub(crate) use layout::{
    AxisMap, AxisSet, Dims, Layout, Strides, broadcast_shapes, coalesce, copied, join, resolve_axis,
};
pub(crate) use num_complex::{Complex32, Complex64};
pub use scalar::Scalar;
