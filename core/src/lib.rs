//! Arrays, expressions, portable algorithms and the Backend trait of ndkeel.
#![allow(dead_code, unused_imports)]
pub mod backend;
mod device;
mod dtype;
mod error;
mod health;
mod layout;

pub use backend::{Backend, DeviceInfo, MemoryStats};
pub use device::Device;
pub use dtype::DType;
pub use error::{Error, ErrorKind, Result};
pub use layout::{Axes, Axis, KeepDims, MAX_RANK, SliceItem, SliceRange};
pub use num_complex::{Complex32, Complex64};
