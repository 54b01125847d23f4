//! Writing `.npz` files.

use std::collections::HashSet;
use std::fmt;
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::archive::EXTENSION;
use super::header::format_word;
use super::on_file;
use super::write::{Destination, stream};
use crate::array::ArrayLike;
use crate::base::{Result, fail};
use crate::runtime::Tensor;

/// The zip format counts the bytes of a member's name in 16 bits.
const MAX_NAME_BYTES: usize = u16::MAX as usize - EXTENSION.len();

/// Named arrays of any types, to be saved as one `.npz` file, as by NumPy's `savez` or `savez_compressed`.
///
/// # Examples
///
/// ```
/// # use ndkeel_core::{Array, Device, npy};
/// # let (dev, folder) = (Device::new(ndkeel_cpu::CpuBackend::new()), tempfile::tempdir()?);
/// # let path = folder.path().join("model.npz");
/// let (weights, labels) = (Array::<f32>::eye(&dev, 3)?, Array::<i64>::zeros(&dev, &[3])?);
/// npy::ArchiveBuilder::new().array("weights", &weights).array("labels", &labels).compressed(true).save(&path)?;
///
/// let archive = npy::Archive::open(&path)?;
/// assert!(archive.names().eq(["weights", "labels"]));
/// assert_eq!(archive.load::<i64>(&dev, "labels")?.to_vec()?, [0; 3]);
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use = "nothing is written until `save`"]
pub struct ArchiveBuilder {
    arrays: Vec<(String, Result<Tensor>)>,
    /// Names, each with the word that its array holds.
    words: Vec<[&'static str; 2]>,
    compressed: bool,
}

impl ArchiveBuilder {
    /// No arrays, and no compression.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a snapshot of an array, which shares its storage, or of an expression.
    pub fn array<T>(mut self, name: impl Into<String>, array: &impl ArrayLike<T>) -> Self {
        self.arrays.push((name.into(), array.evaluated().map(|array| array.tensor().into_owned())));
        self
    }

    pub(crate) fn word(mut self, name: &'static str, word: &'static str) -> Self {
        self.words.push([name, word]);
        self
    }

    /// Whether to deflate the arrays. Deflating is far slower, and saves little on measured or computed floats.
    pub fn compressed(self, compressed: bool) -> Self {
        Self { compressed, ..self }
    }

    /// Writes to exactly the path given. As with [`npy::save`](super::save), the file appears whole or not at all.
    ///
    /// # Errors
    ///
    /// Those of `npy::save`, and `InvalidArgument` for a name that is given twice, holds a NUL, or is 64 KiB long.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        on_file("npy::ArchiveBuilder::save", path.as_ref(), |path| {
            self.check_names()?;
            match Destination::open(path)? {
                // A pipe cannot go back to fill in sizes, so they follow each member.
                Destination::Stream(mut file) => self.write(ZipWriter::new_stream(StopsAtFailure::new(&mut file))),
                draft => draft.fill(|file| self.write(ZipWriter::new(StopsAtFailure::new(file)))),
            }
        })
    }

    fn check_names(&self) -> Result<()> {
        let mut seen = HashSet::new();
        for (name, _) in &self.arrays {
            if name.len() > MAX_NAME_BYTES {
                fail!(InvalidArgument, "a name has {} bytes, and the limit is {MAX_NAME_BYTES}", name.len());
            }
            if name.contains('\0') {
                fail!(InvalidArgument, "the name {name:?} holds a NUL, at which NumPy would cut it off");
            }
            if !seen.insert(name) {
                fail!(InvalidArgument, "two arrays are named {name:?}; give each a name of its own");
            }
        }
        Ok(())
    }

    fn write(&self, mut zip: ZipWriter<impl Write + Seek>) -> Result<()> {
        let method = if self.compressed { CompressionMethod::Deflated } else { CompressionMethod::Stored };
        // Every member gets 64-bit sizes, as in NumPy's files.
        let options = SimpleFileOptions::default().compression_method(method).large_file(true);
        for (name, tensor) in &self.arrays {
            let tensor = tensor.as_ref().map_err(|error| error.clone().in_member(name))?;
            zip.start_file(format!("{name}{EXTENSION}"), options).map_err(io::Error::from)?;
            stream(&mut zip, tensor).map_err(|error| error.in_member(name))?;
        }
        for [name, word] in &self.words {
            zip.start_file(format!("{name}{EXTENSION}"), options).map_err(io::Error::from)?;
            zip.write_all(&format_word(word)?)?;
        }
        zip.finish().map_err(io::Error::from)?;
        Ok(())
    }
}

impl fmt::Debug for ArchiveBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.arrays.iter().map(|(name, _)| name).collect();
        f.debug_struct("ArchiveBuilder").field("names", &names).field("compressed", &self.compressed).finish()
    }
}

/// A file that skips all writes after one has failed. A `ZipWriter` goes on writing when it is dropped, and would
/// print its next failure to the program's standard error.
struct StopsAtFailure<'a> {
    file: &'a mut File,
    has_failed: bool,
}

impl<'a> StopsAtFailure<'a> {
    fn new(file: &'a mut File) -> Self {
        Self { file, has_failed: false }
    }
}

impl Write for StopsAtFailure<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.has_failed {
            // The writer's positions must still add up, if the file can seek.
            let _ = self.file.seek_relative(bytes.len().try_into().unwrap_or(0));
        } else {
            self.file.write_all(bytes).inspect_err(|_| self.has_failed = true)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Seek for StopsAtFailure<'_> {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.file.seek(position)
    }
}
