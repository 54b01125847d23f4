//! Reading `.npz` files, which are zip archives with a `.npy` file for each array.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use positioned_io::{ReadAt, Size, SizeCursor};
use zip::read::{ZipFile, ZipFileEntry};
use zip::result::ZipError;
use zip::{CompressionMethod, ZipArchive};

use super::header::{Header, read_failure, read_word};
use super::on_file;
use super::read::{LoadAs, read_array};
use crate::array::{Array, DynArray};
use crate::base::{Element, Error, Result, fail};
use crate::runtime::Device;

/// A member of the zip archive is named after its array, with this extension.
pub(super) const EXTENSION: &str = ".npy";
/// At best, deflate turns 258 bytes into two bits.
const MAX_DEFLATE_RATIO: u64 = 1032;
/// How many names the error for an unknown one lists.
const NAMES_SHOWN: usize = 12;

/// An open `.npz` file, plain or compressed. Each array is read when it is asked for.
///
/// Threads may share it, and load at the same time. See [`ArchiveBuilder`](super::ArchiveBuilder) for an example.
pub struct Archive {
    /// Each load reads through a clone. A lock could deadlock: a load waits for rayon, whose workers may be loading
    /// too.
    zip: ZipArchive<SizeCursor<PositionedFile>>,
    names: Vec<String>,
    length: u64,
    path: PathBuf,
}

impl Archive {
    /// Opens a file and reads its list of arrays.
    ///
    /// # Errors
    ///
    /// `Io` if the file cannot be read, and `Format` if it is not a whole zip archive.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        on_file("npy::Archive::open", path.as_ref(), |path| {
            let file = File::open(path)?;
            let length = file.metadata()?.len();
            let zip = ZipArchive::new(SizeCursor::new(PositionedFile { file: Arc::new(file), length }));
            let zip = zip.or_else(|error| match error {
                ZipError::InvalidArchive(cause) => {
                    fail!(Format, "it is truncated, or not a .npz file ({cause}); `npy::load` reads a .npy file")
                }
                other => Err(zip_failure(other)),
            })?;
            let members = zip.file_names().collect::<Result<Vec<_>, _>>().map_err(zip_failure)?;
            let files = members.iter().filter(|member| !member.ends_with('/'));
            let names = files.map(|member| member.strip_suffix(EXTENSION).unwrap_or(member).to_owned()).collect();
            Ok(Self { zip, names, length, path: path.into() })
        })
    }

    /// The names of its arrays, in the order of the file. NumPy calls unnamed ones `arr_0`, `arr_1` and so on.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.names.iter().map(String::as_str)
    }

    /// Like [`npy::load`](super::load), for the array of this name.
    ///
    /// # Errors
    ///
    /// Those of `npy::load`. Also `InvalidArgument` if no array has that name; `Format` if its checksum is wrong, or
    /// its entry claims more than the archive can hold; and `Unsupported` if it is encrypted, or compressed by another
    /// method than NumPy's.
    pub fn load<T: Element>(&self, device: &Device, name: &str) -> Result<Array<T>> {
        self.read("npy::Archive::load", device, name, LoadAs::Exactly(T::DTYPE)).map(Array::typed)
    }

    /// Like [`npy::load_as`](super::load_as), for the array of this name.
    ///
    /// # Errors
    ///
    /// As for [`load`](Self::load), except that numeric types are converted.
    pub fn load_as<T: Element>(&self, device: &Device, name: &str) -> Result<Array<T>> {
        self.read("npy::Archive::load_as", device, name, LoadAs::Converted(T::DTYPE)).map(Array::typed)
    }

    /// Like [`npy::load_any`](super::load_any), for the array of this name.
    ///
    /// # Errors
    ///
    /// As for [`load`](Self::load), except that any numeric type is accepted.
    pub fn load_any(&self, device: &Device, name: &str) -> Result<DynArray> {
        self.read("npy::Archive::load_any", device, name, LoadAs::Any)
    }

    /// Like [`npy::read_header`](super::read_header), for the array of this name.
    ///
    /// # Errors
    ///
    /// As for [`load_any`](Self::load_any), except that damage to the elements goes unseen.
    pub fn read_header(&self, name: &str) -> Result<Header> {
        self.on_member("npy::Archive::read_header", name, |header, _| Ok(header))
    }

    /// The word that the array of this name holds.
    pub(crate) fn read_word(&self, name: &str) -> Result<String> {
        self.on_bytes("npy::Archive::load", name, |mut member, _| read_word(&mut member))
    }

    fn read(&self, call: &'static str, device: &Device, name: &str, load_as: LoadAs) -> Result<DynArray> {
        self.on_member(call, name, |header, mut data| {
            let array = read_array(&mut data, &header, device, load_as)?;
            // The zip crate compares the checksum at the end of the member.
            io::copy(data, &mut io::sink()).map_err(read_failure)?;
            Ok(array)
        })
    }

    /// Runs the body of a public call on the header of the array `name`, and on the bytes that follow it.
    fn on_member<R>(
        &self,
        call: &'static str,
        name: &str,
        body: impl FnOnce(Header, &mut dyn Read) -> Result<R>,
    ) -> Result<R> {
        self.on_bytes(call, name, |mut member, length| body(Header::read(&mut member, Some(length))?, member))
    }

    /// Runs the body of a public call on the whole file of the array `name`, and its length.
    fn on_bytes<R>(
        &self,
        call: &'static str,
        name: &str,
        body: impl FnOnce(&mut dyn Read, u64) -> Result<R>,
    ) -> Result<R> {
        on_file(call, &self.path, |_| {
            let mut zip = self.zip.clone();
            let Some(index) = zip.index_for_name(&format!("{name}{EXTENSION}")).or_else(|| zip.index_for_name(name))
            else {
                let (count, first) = (self.names.len(), &self.names[..self.names.len().min(NAMES_SHOWN)]);
                fail!(InvalidArgument, "none of its {count} arrays is named {name:?}; the first are {first:?}");
            };
            let read_member = || {
                check_method(&zip.by_index_data(index).map_err(zip_failure)?)?;
                let mut member = zip.by_index(index).map_err(zip_failure)?;
                self.check_sizes(&member)?;
                let length = member.size();
                body(&mut member, length)
            };
            read_member().map_err(|error: Error| error.in_member(name))
        })
    }

    /// Checks that a member lies within the file, and can unpack to the size that it claims.
    fn check_sizes(&self, member: &ZipFile<impl Read>) -> Result<()> {
        let ratio = if member.compression() == CompressionMethod::Stored { 1 } else { MAX_DEFLATE_RATIO };
        let (claimed, stored) = (member.size(), member.compressed_size());
        let present = self.length.saturating_sub(member.data_start().unwrap_or(0));
        if stored > present {
            fail!(Format, "its entry claims {stored} bytes of the file, but only {present} are left");
        }
        if claimed > stored.saturating_mul(ratio) {
            fail!(Format, "its entry claims {claimed} bytes, which the {stored} in the file cannot hold");
        }
        Ok(())
    }
}

impl fmt::Debug for Archive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Archive{:?} of {}", self.names, self.path.display())
    }
}

/// A file that is read by position, so that its readers share no cursor.
#[derive(Clone)]
struct PositionedFile {
    file: Arc<File>,
    length: u64,
}

impl ReadAt for PositionedFile {
    fn read_at(&self, position: u64, bytes: &mut [u8]) -> io::Result<usize> {
        // A damaged entry can name a position that the system would refuse.
        if position > self.length { Ok(0) } else { self.file.read_at(position, bytes) }
    }
}

impl Size for PositionedFile {
    fn size(&self) -> io::Result<Option<u64>> {
        Ok(Some(self.length))
    }
}

/// Checks that a member is stored or deflated without encryption, as NumPy writes it.
fn check_method(entry: &ZipFileEntry) -> Result<()> {
    if entry.encrypted() || !matches!(entry.compression(), CompressionMethod::Stored | CompressionMethod::Deflated) {
        fail!(Unsupported, "it is encrypted, or compressed by another method than deflate; unpack it first");
    }
    Ok(())
}

fn zip_failure(error: ZipError) -> Error {
    match error {
        ZipError::Io(error) => read_failure(error),
        other => read_failure(io::Error::other(other)),
    }
}
