//! From a device to a file, which appears whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::path::Path;

use super::header;
use crate::Result;
use crate::tensor::Tensor;

pub(super) fn write(path: &Path, tensor: &Tensor) -> Result<()> {
    // Opening it first refuses a file that is write-protected, which a rename would replace all the same.
    let mut existing = match File::options().write(true).open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return replace(path, None, tensor),
        outcome => outcome?,
    };
    let metadata = existing.metadata()?;
    if !metadata.is_file() {
        // A pipe or a device node must stay what it is.
        return stream(&mut existing, tensor);
    }
    drop(existing);
    // Through a symbolic link, the file that it leads to is replaced.
    replace(&fs::canonicalize(path)?, Some(metadata.permissions()), tensor)
}

fn replace(path: &Path, permissions: Option<Permissions>, tensor: &Tensor) -> Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    // tempfile's own files are private to their owner; one made this way follows the umask.
    let mut draft = tempfile::Builder::new().prefix(".ndkeel-").make_in(folder, |name| File::create_new(name))?;
    if let Some(permissions) = permissions {
        draft.as_file().set_permissions(permissions)?;
    }
    stream(draft.as_file_mut(), tensor)?;
    // Otherwise the rename may reach the disk before the data.
    draft.as_file().sync_all()?;
    draft.persist(path).map_err(io::Error::from)?;
    Ok(())
}

fn stream(file: &mut File, tensor: &Tensor) -> Result<()> {
    file.write_all(&header::format(tensor.dtype(), tensor.shape())?)?;
    tensor.download_chunks(|_, bytes| Ok(file.write_all(bytes)?))
}
