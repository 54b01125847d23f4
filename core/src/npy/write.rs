//! From a device to a file, which appears whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::header;
use crate::Result;
use crate::tensor::Tensor;

pub(super) fn write(path: &Path, tensor: &Tensor) -> Result<()> {
    Destination::open(path)?.fill(|file| stream(file, tensor))
}

pub(super) fn stream(file: &mut impl Write, tensor: &Tensor) -> Result<()> {
    file.write_all(&header::format(tensor.dtype(), tensor.shape())?)?;
    tensor.download_chunks(|_, bytes| Ok(file.write_all(bytes)?))
}

/// What is written to, in order to write a path.
pub(super) enum Destination {
    /// A pipe or a device node, which must stay what it is.
    Stream(File),
    Draft(Draft),
}

impl Destination {
    pub fn open(path: &Path) -> Result<Self> {
        // Opening it first refuses a file that is write-protected, which a rename would replace all the same.
        let existing = match File::options().write(true).open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Draft::new(path, None).map(Self::Draft),
            outcome => outcome?,
        };
        let metadata = existing.metadata()?;
        if !metadata.is_file() {
            return Ok(Self::Stream(existing));
        }
        // Through a symbolic link, the file that it leads to is replaced.
        Draft::new(&fs::canonicalize(path)?, Some(metadata.permissions())).map(Self::Draft)
    }

    /// Lets `write` write all of it, and makes that visible if it succeeds.
    pub fn fill(self, write: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
        match self {
            Self::Stream(mut file) => write(&mut file),
            Self::Draft(mut draft) => {
                write(draft.file())?;
                draft.flush()?;
                draft.commit()
            }
        }
    }
}

/// A file beside `path` that takes its place when committed, and is deleted otherwise.
#[derive(Debug)]
pub(super) struct Draft {
    file: NamedTempFile,
    path: PathBuf,
}

impl Draft {
    fn new(path: &Path, permissions: Option<Permissions>) -> Result<Self> {
        // A path such as `r/` would fail only at the rename, when other results may have replaced their files.
        let whole = path.as_os_str().as_encoded_bytes();
        if !path.file_name().is_some_and(|name| whole.ends_with(name.as_encoded_bytes())) {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "the path does not end in a file's name").into());
        }
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        // tempfile's own files are private to their owner; one made this way follows the umask.
        let file = tempfile::Builder::new().prefix(".ndkeel-").make_in(folder, |name| File::create_new(name))?;
        if let Some(permissions) = permissions {
            file.as_file().set_permissions(permissions)?;
        }
        Ok(Self { file, path: path.into() })
    }

    pub fn file(&mut self) -> &mut File {
        self.file.as_file_mut()
    }

    /// Must come before [`Self::commit`], or the rename may reach the disk before the data.
    pub fn flush(&self) -> Result<()> {
        Ok(self.file.as_file().sync_all()?)
    }

    pub fn commit(self) -> Result<()> {
        self.file.persist(self.path).map_err(io::Error::from)?;
        Ok(())
    }
}
