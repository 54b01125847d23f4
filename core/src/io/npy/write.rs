//! Saving an array to a file, which appears whole or not at all.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::header;
use crate::base::Result;
use crate::io::Undo;
use crate::io::replace::{hidden_beside, link_target, replace_revocably};
use crate::runtime::Tensor;

pub(super) fn write(path: &Path, tensor: &Tensor) -> Result<()> {
    Destination::open(path)?.fill(|file| stream(file, tensor))
}

pub(super) fn stream(file: &mut impl Write, tensor: &Tensor) -> Result<()> {
    file.write_all(&header::format(tensor.dtype(), tensor.shape())?)?;
    tensor.download_chunks(|_, bytes| Ok(file.write_all(bytes)?))
}

/// The open file through which a path is written.
pub(super) enum Destination {
    /// A pipe or a device node, which must stay what it is.
    Stream(File),
    Draft(Draft),
}

impl Destination {
    pub fn open(path: &Path) -> Result<Self> {
        // Opening the path first refuses a write-protected file, which a rename would replace all the same.
        let existing = match File::options().write(true).open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Draft::new(path, None).map(Self::Draft),
            outcome => outcome?,
        };
        let metadata = existing.metadata()?;
        if !metadata.is_file() {
            return Ok(Self::Stream(existing));
        }
        Draft::new(path, Some(metadata.permissions())).map(Self::Draft)
    }

    /// Lets `write` write the whole contents, and makes them visible if it succeeds.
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

/// A file beside `path` that takes its place when committed, and is deleted otherwise. `path` is no symbolic link.
#[derive(Debug)]
pub(super) struct Draft {
    file: File,
    name: TempPath,
    path: PathBuf,
}

impl Draft {
    fn new(path: &Path, permissions: Option<Permissions>) -> Result<Self> {
        let path = link_target(path)?;
        // A path such as `r/` would fail only at the rename, when all the work is done.
        let whole = path.as_os_str().as_encoded_bytes();
        if !path.file_name().is_some_and(|name| whole.ends_with(name.as_encoded_bytes())) {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "the path does not end in a file's name").into());
        }
        // tempfile's own files are private to their owner; one made this way follows the umask.
        let (file, name) = hidden_beside(&path, |name| File::create_new(name))?;
        if let Some(permissions) = permissions {
            file.set_permissions(permissions)?;
        }
        Ok(Self { file, name, path })
    }

    pub fn file(&mut self) -> &mut File {
        &mut self.file
    }

    /// Flushing must come before a commit, or the rename may reach the disk before the data.
    pub fn flush(&self) -> Result<()> {
        Ok(self.file.sync_all()?)
    }

    pub fn commit(self) -> Result<()> {
        Ok(self.name.persist(self.path).map_err(io::Error::from)?)
    }

    pub fn commit_revocably(self) -> Result<Undo> {
        Ok(replace_revocably(&self.name, &self.path)?)
    }
}
