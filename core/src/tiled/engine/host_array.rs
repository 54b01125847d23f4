//! An array outside the device, with its dtype erased: a source, a sink or scratch.

use std::fs::File;
use std::sync::{Arc, OnceLock};

use parking_lot::RwLock;
use positioned_io::{ReadAt, WriteAt};
use rayon::prelude::*;

use super::range_lock::RangeLock;
use super::storage::ScratchLease;
use super::strided_range::StridedRange;
use crate::backend::host::threads;
use crate::base::{DType, Dims, Element, Result, Stored, check_shape, fail};
use crate::io::Source;

/// Fewer bytes are not worth another thread.
const MIN_TASK_BYTES: usize = 256 << 10;

/// An array that is addressed as dense and row-major, whatever its backing. Clones share their elements.
#[derive(Clone)]
pub struct HostArray<'a> {
    pub dtype: DType,
    pub shape: Dims,
    offset: usize,
    backing: Arc<Backing<'a>>,
}

type ReadRun<'a> = dyn Fn(usize, &mut [u8]) -> Result<()> + Send + Sync + 'a;
type WriteRun<'a> = dyn Fn(usize, &[u8]) -> Result<()> + Send + Sync + 'a;

/// The storage of a [`HostArray`]. Positions here count bytes.
pub(super) enum Backing<'a> {
    Lent(&'a [u8]),
    Source(Box<ReadRun<'a>>),
    ColumnMajor(Box<ColumnMajorSource<'a>>),
    Sink(Box<WriteRun<'a>>),
    Memory { bytes: RangeLock<'a>, _lease: Option<ScratchLease> },
    File(RwLock<File>),
}

/// A source that is stored in column-major order.
pub(super) struct ColumnMajorSource<'a> {
    /// The source as it reads in row-major order.
    by_rows: Backing<'a>,
    /// The elements in the order of storage.
    pub stored: HostArray<'a>,
    /// The source's shape, without axes of length 1.
    pub shape: Dims,
    /// A row-major copy in scratch, once a pass has needed one.
    pub copy: OnceLock<HostArray<'static>>,
}

impl<'a> Backing<'a> {
    fn reading<T: Element>(read: impl Fn(usize, &mut [T]) -> Result<()> + Send + Sync + 'a) -> Self {
        Self::Source(Box::new(move |first, bytes| match T::to_overwrite(bytes) {
            Some(out) => read(first / size_of::<T>(), out),
            None => fail!(Internal, "a buffer is not aligned for {}", T::DTYPE),
        }))
    }
}

impl<'a> HostArray<'a> {
    pub(super) fn new(dtype: DType, shape: &[usize], backing: Backing<'a>) -> Self {
        Self { dtype, shape: shape.into(), offset: 0, backing: Arc::new(backing) }
    }

    /// Takes a source's shape once. A user's source may answer differently each time, so check the result's shape, and
    /// never the source's own.
    pub fn of<S: Source + ?Sized>(source: &'a S) -> Result<Self> {
        let (dtype, shape) = (S::Element::DTYPE, source.shape());
        check_shape(shape, dtype)?;
        let (size, by_rows) = (shape.iter().product(), Backing::reading(|first, out| source.read_at(first, out)));
        let backing = match (source.lend().filter(|all| all.len() == size), source.column_major()) {
            (Some(all), _) => Backing::Lent(Stored::as_bytes(all)),
            (None, Some(columns)) => {
                let stored = Self::new(dtype, &[size], Backing::reading(|first, out| columns.read_stored(first, out)));
                let shape = shape.iter().copied().filter(|&len| len != 1).collect();
                Backing::ColumnMajor(Box::new(ColumnMajorSource { by_rows, stored, shape, copy: OnceLock::new() }))
            }
            (None, None) => by_rows,
        };
        Ok(Self::new(dtype, shape, backing))
    }

    /// The backing to read from in row-major order.
    pub(super) fn backing(&self) -> &Backing<'a> {
        let Some(columns) = self.column_major() else { return &self.backing };
        columns.copy.get().map_or(&columns.by_rows, |copy| copy.backing())
    }

    pub(super) fn column_major(&self) -> Option<&ColumnMajorSource<'a>> {
        if let Backing::ColumnMajor(columns) = &*self.backing { Some(columns) } else { None }
    }

    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether elements that are written here can be read back.
    pub fn can_hold_scratch(&self) -> bool {
        matches!(*self.backing, Backing::Memory { .. } | Backing::File(_))
    }

    /// The elements from position `first` on, as an array of their own.
    pub fn window(&self, first: usize, shape: &[usize]) -> Self {
        Self { shape: shape.into(), offset: self.offset + first, ..self.clone() }
    }

    /// The elements in one position of the first axis.
    pub fn row_len(&self) -> usize {
        self.shape[1..].iter().product()
    }

    /// Gathers a range into `out`, on several threads.
    pub fn read(&self, range: StridedRange, mut out: &mut [u8]) -> Result<()> {
        let Some(task_len) = self.task_len(range) else { return self.read_piece(range, out) };
        let with_place = |piece| (piece, out.split_off_mut(..self.bytes_in(piece)).unwrap_or_default());
        let pieces: Vec<_> = range.pieces(task_len).map(with_place).collect();
        pieces.into_par_iter().try_for_each(|(piece, out)| self.read_piece(piece, out))
    }

    /// Scatters `bytes` over a range, on several threads where the backing admits several writers.
    pub fn write(&self, range: StridedRange, mut bytes: &[u8]) -> Result<()> {
        let task_len = self.task_len(range).filter(|_| matches!(*self.backing, Backing::Memory { .. }));
        let Some(task_len) = task_len else { return self.write_piece(range, bytes) };
        let with_values = |piece| (piece, bytes.split_off(..self.bytes_in(piece)).unwrap_or_default());
        let pieces: Vec<_> = range.pieces(task_len).map(with_values).collect();
        pieces.into_par_iter().try_for_each(|(piece, bytes)| self.write_piece(piece, bytes))
    }

    pub(super) fn bytes_in(&self, range: StridedRange) -> usize {
        range.size() * self.dtype.size()
    }

    /// Whether a range is one slice of memory, which a transfer can use as it is.
    pub(super) fn is_direct(&self, range: StridedRange) -> bool {
        range.is_contiguous() && self.is_in_memory()
    }

    /// Whether the elements are in memory. Otherwise each run of a range costs a call, which may be a system call.
    pub fn is_in_memory(&self) -> bool {
        matches!(self.backing(), Backing::Lent(_) | Backing::Memory { .. })
    }

    /// Visits the runs of a range in memory.
    pub(super) fn visit(&self, range: StridedRange, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        match *self.backing {
            Backing::Lent(bytes) => self.locate(range)?.runs().try_for_each(|run| visit(&bytes[run])),
            _ => self.visit_mut(range, |run| visit(run)),
        }
    }

    pub(super) fn visit_mut(&self, range: StridedRange, visit: impl FnMut(&mut [u8]) -> Result<()>) -> Result<()> {
        match self.backing() {
            Backing::Memory { bytes, .. } => bytes.visit(self.locate(range)?, visit),
            _ => fail!(Internal, "a source was written, or a sink was read"),
        }
    }

    /// The most elements that one call reads of a range.
    pub(super) fn read_len(&self, range: StridedRange) -> usize {
        range.runs().next().map_or(0, |run| run.len()).min(self.task_len(range).unwrap_or(usize::MAX))
    }

    /// The elements that each thread's task copies, or `None` if there are too few to split.
    fn task_len(&self, range: StridedRange) -> Option<usize> {
        let least = MIN_TASK_BYTES / self.dtype.size();
        (range.size() >= 2 * least).then(|| least.max(range.size() / (4 * threads())))
    }

    /// The bytes of a range within the backing.
    fn locate(&self, range: StridedRange) -> Result<StridedRange> {
        match range.size() {
            0 => Ok(StridedRange::contiguous(0, 0)),
            _ if range.end() > self.size() => fail!(Internal, "{range:?} is not in {:?}", self.shape),
            _ => Ok(range.in_bytes(self.offset, self.dtype.size())),
        }
    }

    fn read_piece(&self, range: StridedRange, mut out: &mut [u8]) -> Result<()> {
        let mut next = |len: usize| out.split_off_mut(..len).unwrap_or_default();
        let mut runs = self.locate(range)?.runs();
        match self.backing() {
            Backing::Source(read) => runs.try_for_each(|run| read(run.start, next(run.len()))),
            Backing::File(file) => {
                let file = file.read();
                Ok(runs.try_for_each(|run| file.read_exact_at(run.start as u64, next(run.len())))?)
            }
            _ => self.visit(range, |run| {
                next(run.len()).copy_from_slice(run);
                Ok(())
            }),
        }
    }

    fn write_piece(&self, range: StridedRange, mut bytes: &[u8]) -> Result<()> {
        let mut next = |len: usize| bytes.split_off(..len).unwrap_or_default();
        let mut runs = self.locate(range)?.runs();
        match &*self.backing {
            Backing::Sink(write) => runs.try_for_each(|run| write(run.start, next(run.len()))),
            Backing::File(file) => {
                let mut file = file.write();
                Ok(runs.try_for_each(|run| file.write_all_at(run.start as u64, next(run.len())))?)
            }
            _ => self.visit_mut(range, |run| {
                run.copy_from_slice(next(run.len()));
                Ok(())
            }),
        }
    }
}
