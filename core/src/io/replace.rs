//! Putting a finished file in the place of another.

use std::fs;
use std::io::{self, ErrorKind::NotFound};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::undo::Undo;
use crate::base::{Error, Result, fail};

/// Linux follows no more symbolic links than this.
const MAX_LINKS: usize = 40;

/// The path that a write to `path` reaches through any symbolic links, whether or not a file is there yet.
///
/// # Errors
///
/// If the links form a loop.
pub fn link_target(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..=MAX_LINKS {
        // Any other failure than "not a link" recurs, and is reported, when the path is opened.
        let Ok(target) = fs::read_link(&path) else { return Ok(path) };
        // A relative link starts from its own folder.
        path.pop();
        path.push(target);
    }
    Err(io::Error::other(format!("it leads through more than {MAX_LINKS} symbolic links")))
}

/// Renames `draft` to `path`. The file that was there stays under a hidden name, until the commit is kept or undone.
///
/// # Errors
///
/// If the file cannot be replaced. `path` is then as it was.
pub fn replace_revocably(draft: &Path, path: &Path) -> io::Result<Undo> {
    let target = path.to_owned();
    let Some(old) = set_aside(path)? else {
        fs::rename(draft, path)?;
        return Ok(Undo::new(move || fs::remove_file(&target).map_err(|error| Error::from(error).in_file(&target))));
    };
    let undo = Undo::new(move || put_back(old, &target));
    match fs::rename(draft, path) {
        Ok(()) => Ok(undo),
        Err(error) => Err(io::Error::new(error.kind(), undo.because_of(error.into()))),
    }
}

/// Has `make` create a file or a link under a new hidden name, in the folder of `path`.
pub(super) fn hidden_beside<T>(path: &Path, make: impl FnMut(&Path) -> io::Result<T>) -> io::Result<(T, TempPath)> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    Ok(tempfile::Builder::new().prefix(".ndkeel-").make_in(folder, make)?.into_parts())
}

/// Keeps the file at `path` under a hidden name. Returns `None` if there is no file, or a folder, which no rename
/// replaces.
fn set_aside(path: &Path) -> io::Result<Option<TempPath>> {
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == NotFound => return Ok(None),
        Ok(metadata) if metadata.is_dir() => return Ok(None),
        found => found?,
    };
    // A hard link leaves the path in place throughout, but not every file system has hard links.
    let keep = |name: &Path| match fs::hard_link(path, name) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => fs::rename(path, name),
        outcome => outcome,
    };
    Ok(Some(hidden_beside(path, keep)?.1))
}

fn put_back(mut old: TempPath, path: &Path) -> Result<()> {
    fs::rename(&old, path).or_else(|error| {
        old.disable_cleanup(true);
        fail!(Io, "{} could not be restored ({error}); what it held is in {}", path.display(), old.display())
    })
}
