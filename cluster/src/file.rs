//! One `.npy` file that all ranks write, each its own rows. They write to a hidden draft, which rank 0 renames.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Seek, SeekFrom, Write};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use ndkeel::tiled::parts::{link_target, replace_revocably};
use ndkeel::tiled::{Sink, Undo};
use ndkeel::{Element, ErrorKind, npy};
use tempfile::TempPath;

use crate::call::{Collective, LocalResult};
use crate::partition::row_len;

/// One `.npy` file as the output of all ranks, in a folder that they all see. Each writes its own rows.
///
/// The file appears whole, when the call succeeds on all ranks, or not at all. The path may be that of an input.
/// A symbolic link stays, and its target is written.
#[derive(Clone, Debug)]
pub struct SharedWriter {
    pub(crate) path: PathBuf,
}

impl SharedWriter {
    /// A writer for `path`, which all ranks must give. No file is touched until the writer is handed to a call.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into() }
    }
}

/// One rank's rows of the draft that a [`SharedWriter`] makes.
pub struct SharedFile<T> {
    file: File,
    /// Where this rank's rows start, in bytes.
    start: u64,
    path: PathBuf,
    /// The draft's name, on rank 0 only. Dropping it deletes the draft, unless that has been committed.
    draft: Option<TempPath>,
    element: PhantomData<T>,
}

impl<T: Element> SharedFile<T> {
    pub fn create(call: &Collective, path: &Path, shape: &[usize], first_row: usize) -> LocalResult<Self> {
        call.agree(format_args!("creating {}", path.display()))?;
        let path = link_target(path).map_err(io_error_at(path))?;
        let draft_path = |tag: u64| path.with_file_name(format!(".ndkeel-{tag:016x}"));
        let tag = RandomState::new().hash_one(std::process::id());
        let made = (call.rank == 0).then(|| make_draft::<T>(&path, &draft_path(tag), shape)).transpose()?;
        let (draft, data_offset) = made.unzip();

        let [tag, data_offset] = call.gather(&[[tag, data_offset.unwrap_or(0)]])?[0];
        let file = File::options().write(true).open(draft_path(tag)).map_err(|error| {
            let message = format!("{}: rank 0's draft: {error}; all ranks must see this folder", path.display());
            ndkeel::Error::new(ErrorKind::Io, message)
        })?;
        let start = data_offset + (first_row * row_len(shape) * size_of::<T>()) as u64;
        Ok(Self { file, start, path, draft, element: PhantomData })
    }
}

/// Makes a file with its header and its full length. Returns its name, and where its elements start.
fn make_draft<T: Element>(path: &Path, draft: &Path, shape: &[usize]) -> LocalResult<(TempPath, u64)> {
    // A writer that is begun and dropped refuses the paths that a tiled call would, and leaves nothing behind.
    npy::Writer::<T>::new(path).begin(shape)?;
    let draft = TempPath::try_from_path(draft).map_err(io_error_at(path))?;
    let (mut writer, size) = (npy::Writer::<T>::new(&*draft), shape.iter().product::<usize>());
    writer.begin(shape)?;
    if let Some(last) = size.checked_sub(1) {
        writer.write_at(last, &[T::default()])?;
    }
    writer.commit()?;
    match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        existing => existing.and_then(|it| fs::set_permissions(&draft, it.permissions())).map_err(io_error_at(path))?,
    }
    let length = fs::metadata(&draft).map_err(io_error_at(path))?.len();
    Ok((draft, length - (size * size_of::<T>()) as u64))
}

impl<T: Element> Sink for SharedFile<T> {
    type Element = T;

    fn begin(&mut self, _: &[usize]) -> LocalResult {
        Ok(())
    }

    fn write_at(&mut self, first: usize, values: &[T]) -> LocalResult {
        let place = SeekFrom::Start(self.start + (first * size_of::<T>()) as u64);
        self.file.seek(place).and_then(|_| self.file.write_all(T::as_bytes(values))).map_err(io_error_at(&self.path))
    }

    fn prepare(&mut self) -> LocalResult {
        self.file.sync_all().map_err(io_error_at(&self.path))
    }

    fn commit(&mut self) -> LocalResult {
        self.commit_revocably().map(Undo::keep)
    }

    fn commit_revocably(&mut self) -> LocalResult<Undo> {
        let Some(draft) = self.draft.take() else { return Ok(Undo::default()) };
        replace_revocably(&draft, &self.path).map_err(io_error_at(&self.path))
    }
}

fn io_error_at(path: &Path) -> impl Fn(io::Error) -> ndkeel::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display())).into()
}
