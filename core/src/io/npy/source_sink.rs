//! `.npy` files as sources and sinks, which are read and written a block at a time, in any order.

use std::fs::File;
use std::io::Write;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use positioned_io::{Cursor, WriteAt};

use super::header::{self, Header, fill};
use super::on_file;
use super::write::{Destination, Draft};
use crate::backend::host;
use crate::base::{Element, Result, check_shape, fail};
use crate::io::{ColumnMajor, Sink, Source, Undo, check_run, fill_as_bytes};

/// How many elements are read and decoded together, while they are in the cache.
const CHUNK_LEN: usize = 1 << 16;

/// A `.npy` file as the input of a [`tiled`](crate::tiled) call. It is never held in memory as a whole.
pub struct Reader<T> {
    file: File,
    header: Header,
    path: PathBuf,
    element: PhantomData<T>,
}

impl<T: Element> Reader<T> {
    /// Opens a file and reads its header. The file must hold `T`.
    ///
    /// # Errors
    ///
    /// As for [`load`](super::load).
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        on_file("npy::Reader::open", path.as_ref(), |path| {
            let mut file = File::open(path)?;
            let header = Header::of_file(&mut file)?;
            let stored = header.dtype();
            if stored != T::DTYPE {
                fail!(DType, "it holds {stored}, not {}; open it as {stored}, and `cast` in `map_rows`", T::DTYPE);
            }
            Ok(Self { file, header, path: path.into(), element: PhantomData })
        })
    }

    /// Fills `out` with the elements that follow one another in the file, from its `first` on.
    fn decode(&self, first: usize, out: &mut [T]) -> Result<()> {
        let encoding = self.header.encoding;
        let mut file = Cursor::new_pos(&self.file, self.header.data_offset + (first * size_of::<T>()) as u64);
        let mut decode_into = |bytes: &mut [u8]| fill(&mut file, bytes, "data").map(|()| encoding.decode(bytes));
        out.chunks_mut(CHUNK_LEN).try_for_each(|out| fill_as_bytes(out, &mut decode_into))
    }

    /// Reads row-major positions from a Fortran-order file. Neighbours in the file lie a row apart in `out`.
    fn read_transposed(&self, first: usize, out: &mut [T]) -> Result<()> {
        let shape = &self.header.shape;
        let row_len: usize = shape.iter().skip_while(|&&len| len == 1).skip(1).product();
        let mut column = T::from_raw(host::zeros(out.len().div_ceil(row_len.max(1)))?);
        for start in 0..row_len.min(out.len()) {
            let reverse_digits = |(rest, stored), &len| (rest / len, stored * len + rest % len);
            let (_, stored) = shape.iter().rfold((first + start, 0), reverse_digits);
            column.truncate((out.len() - start).div_ceil(row_len));
            self.read_stored(stored, &mut column)?;
            out[start..].iter_mut().step_by(row_len).zip(&column).for_each(|(to, &from)| *to = from);
        }
        Ok(())
    }
}

impl<T: Element> ColumnMajor<T> for Reader<T> {
    fn read_stored(&self, first: usize, out: &mut [T]) -> Result<()> {
        self.decode(first, out).map_err(|error| error.in_file(&self.path))
    }
}

impl<T: Element> Source for Reader<T> {
    type Element = T;

    fn shape(&self) -> &[usize] {
        &self.header.shape
    }

    fn read_at(&self, first: usize, out: &mut [T]) -> Result<()> {
        check_run(first, out.len(), self.shape().iter().product())?;
        if self.column_major().is_some() { self.read_transposed(first, out) } else { self.read_stored(first, out) }
    }

    fn column_major(&self) -> Option<&dyn ColumnMajor<T>> {
        let long_axes = self.shape().iter().filter(|&&len| len > 1).count();
        (self.header.fortran_order && long_axes > 1).then_some(self)
    }
}

impl<T: Element> std::fmt::Debug for Reader<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Reader<{}>{:?} of {}", T::DTYPE, self.header.shape, self.path.display())
    }
}

/// A `.npy` file as the output of a [`tiled`](crate::tiled) call, little-endian and in C order.
///
/// The file appears whole, when the call succeeds, or not at all. Until then the elements go to a hidden file in the
/// same folder, which is deleted with the writer. The path may be that of one of the call's inputs. A symbolic link
/// stays, and its target is written.
#[derive(Debug)]
pub struct Writer<T> {
    path: PathBuf,
    open: Option<OpenDraft>,
    element: PhantomData<T>,
}

#[derive(Debug)]
struct OpenDraft {
    draft: Draft,
    data_offset: usize,
    size: usize,
}

impl<T: Element> Writer<T> {
    /// A writer for `path`. No file is touched until a call gives the writer its shape.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), open: None, element: PhantomData }
    }

    fn start(&self, shape: &[usize]) -> Result<OpenDraft> {
        check_shape(shape, T::DTYPE)?;
        let Destination::Draft(mut draft) = Destination::open(&self.path)? else {
            fail!(InvalidArgument, "blocks are written in any order, so it must be a regular file");
        };
        let header = header::format(T::DTYPE, shape)?;
        draft.file().write_all(&header)?;
        Ok(OpenDraft { draft, data_offset: header.len(), size: shape.iter().product() })
    }

    fn with_draft(&mut self, step: impl FnOnce(&mut OpenDraft) -> Result<()>) -> Result<()> {
        match &mut self.open {
            Some(open) => step(open).map_err(|error| error.in_file(&self.path)),
            None => fail!(InvalidArgument, "`begin` must come first"),
        }
    }
}

impl<T: Element> Sink for Writer<T> {
    type Element = T;

    fn begin(&mut self, shape: &[usize]) -> Result<()> {
        self.open = Some(self.start(shape).map_err(|error| error.in_file(&self.path))?);
        Ok(())
    }

    fn write_at(&mut self, first: usize, values: &[T]) -> Result<()> {
        self.with_draft(|open| {
            check_run(first, values.len(), open.size)?;
            let offset = open.data_offset + first * size_of::<T>();
            Ok(open.draft.file().write_all_at(offset as u64, T::as_bytes(values))?)
        })
    }

    fn prepare(&mut self) -> Result<()> {
        self.with_draft(|open| open.draft.flush())
    }

    fn commit(&mut self) -> Result<()> {
        self.open.take().map_or(Ok(()), |open| open.draft.commit()).map_err(|error| error.in_file(&self.path))
    }

    fn commit_revocably(&mut self) -> Result<Undo> {
        let Some(open) = self.open.take() else { return Ok(Undo::default()) };
        open.draft.commit_revocably().map_err(|error| error.in_file(&self.path))
    }
}
