//! NumPy's `.npy` and `.npz` files, streamed in chunks so that an array need not fit in host memory.
//!
//! Format versions 1 to 3 are read, in either byte order and in C or Fortran order. [`Reader`] and
//! [`Writer`] make files the inputs and outputs of [`tiled`](crate::tiled) calls. [`Archive`] and
//! [`ArchiveBuilder`] read and write `.npz` files.
//!
//! # Failures
//!
//! Every error names the file. It is `Io` if the file cannot be read or written; `Format` if it is malformed, holds
//! less data than its header claims, or has a header over 1 MiB; `DType` if its elements are not numbers; and `Shape`
//! for more than [`MAX_RANK`](crate::MAX_RANK) axes. A file on disk is judged before the array is allocated.

mod archive;
mod blocks;
mod builder;
mod convert;
mod encoding;
mod header;
mod read;
mod write;

use std::path::Path;

use crate::array::Array;
use crate::base::{Element, Result};
use crate::runtime::{Call, Device, Remedy, operation};
pub use archive::Archive;
pub use blocks::{Reader, Writer};
pub use builder::ArchiveBuilder;
use read::Conversion;

/// Reads an array whose elements are stored as `T`.
///
/// # Errors
///
/// `DType` if they are stored as another type; [`load_as`] converts. See also the [module](self#failures).
///
/// # Examples
///
/// ```
/// # use ndkeel_core::{Array, Device, npy};
/// # let (dev, folder) = (Device::new(ndkeel_cpu::CpuBackend::new()), tempfile::tempdir()?);
/// # let path = folder.path().join("x.npy");
/// npy::save(&path, &Array::from_slice(&dev, &[1, 2, 3], &[3])?)?;
/// assert_eq!(npy::load::<i32>(&dev, &path)?.to_vec()?, [1, 2, 3]);
/// assert_eq!(npy::load_as::<f32>(&dev, &path)?.to_vec()?, [1.0, 2.0, 3.0]);
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
pub fn load<T: Element>(device: &Device, path: impl AsRef<Path>) -> Result<Array<T>> {
    on_file(("npy::load", Remedy::NpyReader), path.as_ref(), |path| {
        read::read(device, path, T::DTYPE, Conversion::Refuse)
    })
    .map(Array::wrap)
}

/// Reads an array of any numeric type, and converts it. That includes `float16`, `int8`, `int16` and `uint16`, but
/// not `longdouble`, whose meaning depends on the machine that wrote it.
///
/// Values round as in [`Array::cast`]: to the nearest float, or towards zero to an integer. Unlike there, none wraps
/// around, saturates or overflows.
///
/// # Errors
///
/// `DType` if the file is complex and `T` is not, or if a value is out of the range of `T`, as NaN is for integers.
/// The message names the first such value and its index.
pub fn load_as<T: Element>(device: &Device, path: impl AsRef<Path>) -> Result<Array<T>> {
    on_file(("npy::load_as", Remedy::NpyReader), path.as_ref(), |path| {
        read::read(device, path, T::DTYPE, Conversion::Cast)
    })
    .map(Array::wrap)
}

/// Writes an array, little-endian and in C order, to exactly the path given.
///
/// The file appears whole or not at all: after an error or a crash, whatever was at `path` is still there. A
/// symbolic link stays, and its target is written.
///
/// # Errors
///
/// `Io` if the file cannot be written, and `OutOfMemory` if there is no room for a dense copy of a view.
pub fn save<T: Element>(path: impl AsRef<Path>, array: &Array<T>) -> Result<()> {
    on_file("npy::save", path.as_ref(), |path| write::write(path, array.tensor()))
}

fn on_file<T>(call: impl Into<Call>, path: &Path, body: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    let call = call.into();
    operation(call, &[], || body(path)).map_err(|error| error.during_file(call.name, path))
}
