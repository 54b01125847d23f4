//! NumPy's `.npy` and `.npz` files, streamed in chunks so that an array need not fit in host memory.
//!
//! Format versions 1 to 3 are read, in either byte order and in C or Fortran order. [`load_any`] and [`read_header`]
//! open a file of unknown dtype. [`Reader`] and [`Writer`] make files the inputs and outputs of [`tiled`](crate::tiled)
//! calls. [`Archive`] and [`ArchiveBuilder`] read and write `.npz` files.
//!
//! # Failures
//!
//! Every error names the file. It is `Io` if the file cannot be read or written; `Format` if it is malformed, holds
//! less data than its header claims, or has a header over 1 MiB; `DType` if its elements are not numbers; and `Shape`
//! for more than [`MAX_RANK`](crate::MAX_RANK) axes. A file on disk is checked before the array is allocated.

mod archive;
mod builder;
mod convert;
mod encoding;
mod header;
mod read;
mod source_sink;
mod write;

use std::fs::File;
use std::path::Path;

use crate::array::{Array, ArrayLike, DynArray};
use crate::base::{Element, Result};
use crate::runtime::{Call, Device, Remedy, operation};
pub use archive::Archive;
pub use builder::ArchiveBuilder;
pub use header::Header;
use read::LoadAs;
pub use source_sink::{Reader, Writer};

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
    load_file("npy::load", device, path.as_ref(), LoadAs::Exactly(T::DTYPE)).map(Array::typed)
}

/// Reads an array of any numeric type, and converts it. That excludes `longdouble`, whose meaning depends on the
/// machine that wrote it.
///
/// Values round as in [`Array::cast`]: to the nearest float, or towards zero to an integer. Unlike in `cast`, no value
/// wraps around, saturates or overflows.
///
/// # Errors
///
/// `DType` if the file is complex and `T` is not, or if a value is out of the range of `T`, as NaN is for integers.
/// The message names the first such value and its index.
pub fn load_as<T: Element>(device: &Device, path: impl AsRef<Path>) -> Result<Array<T>> {
    load_file("npy::load_as", device, path.as_ref(), LoadAs::Converted(T::DTYPE)).map(Array::typed)
}

/// Reads an array of whichever dtype the file holds.
///
/// ```
/// # use ndkeel_core::{Array, DType, Device, npy};
/// # let (dev, folder) = (Device::new(ndkeel_cpu::CpuBackend::new()), tempfile::tempdir()?);
/// # let path = folder.path().join("x.npy");
/// npy::save(&path, &Array::<u8>::zeros(&dev, &[2, 3])?)?;
/// assert_eq!(npy::read_header(&path)?.to_string(), "u8 [2, 3]");
/// assert_eq!(npy::load_any(&dev, &path)?.dtype(), DType::U8);
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
///
/// # Errors
///
/// Those of the [module](self#failures).
pub fn load_any(device: &Device, path: impl AsRef<Path>) -> Result<DynArray> {
    load_file("npy::load_any", device, path.as_ref(), LoadAs::Any)
}

/// Reads a file's dtype and shape, and none of its elements.
///
/// # Errors
///
/// Those of the [module](self#failures), so a file that is too short for its shape is `Format`.
pub fn read_header(path: impl AsRef<Path>) -> Result<Header> {
    on_file("npy::read_header", path.as_ref(), |path| Header::of_file(&mut File::open(path)?))
}

/// Writes an [`Array`] or a [`DynArray`], little-endian and in C order, to exactly the path given.
///
/// The file appears whole or not at all: after an error or a crash, whatever was at `path` is still there. A
/// symbolic link stays, and its target is written.
///
/// # Errors
///
/// `Io` if the file cannot be written, `DType` for `bf16`, which NumPy lacks, and `OutOfMemory` if there is no room for
/// a dense copy of a view.
pub fn save<T>(path: impl AsRef<Path>, array: &impl ArrayLike<T>) -> Result<()> {
    on_file("npy::save", path.as_ref(), |path| write::write(path, &array.evaluated()?.tensor()))
}

fn load_file(call: &'static str, device: &Device, path: &Path, load_as: LoadAs) -> Result<DynArray> {
    on_file((call, Remedy::NpyReader), path, |path| read::read(device, path, load_as))
}

/// Runs the body of a public call whose errors name a file.
pub(crate) fn on_file<T>(call: impl Into<Call>, path: &Path, body: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    let call = call.into();
    operation(call, &[], || body(path)).map_err(|error| error.during_file(call.name, path))
}
