//! An array outside the device, with its element type erased: a source, a sink or scratch.

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use positioned_io::{ReadAt, WriteAt};
use rayon::prelude::*;

use super::columns::Columns;
use super::scratch::Lease;
use super::shared::SharedMemory;
use super::{Fetch, Parcel, Region};
use crate::backend::host::threads;
use crate::base::{DType, Dims, Element, Result, Stored, check_shape, fail, join};
use crate::runtime::Tensor;
use crate::tiled::{Sink, Source, Undo};

/// Fewer bytes are not worth another thread.
const MIN_SHARE_BYTES: usize = 256 << 10;

/// Dense and row-major, as far as anyone can tell. Clones share their elements.
#[derive(Clone)]
pub struct Host<'a> {
    pub dtype: DType,
    pub shape: Dims,
    offset: usize,
    medium: Arc<Medium<'a>>,
}

type ReadRun<'a> = dyn Fn(usize, &mut [u8]) -> Result<()> + Send + Sync + 'a;
type WriteRun<'a> = dyn Fn(usize, &[u8]) -> Result<()> + Send + Sync + 'a;

/// What holds the elements. Positions here count bytes.
pub(super) enum Medium<'a> {
    Lent(&'a [u8]),
    Source(Box<ReadRun<'a>>),
    Columns(Box<Columns<'a>>),
    Sink(Box<WriteRun<'a>>),
    Memory { bytes: SharedMemory<'a>, _lease: Option<Lease> },
    File(RwLock<File>),
}

impl<'a> Medium<'a> {
    fn reading<T: Element>(read: impl Fn(usize, &mut [T]) -> Result<()> + Send + Sync + 'a) -> Self {
        Self::Source(Box::new(move |first, bytes| match T::to_overwrite(bytes) {
            Some(out) => read(first / size_of::<T>(), out),
            None => fail!(Internal, "a buffer is not aligned for {}", T::DTYPE),
        }))
    }
}

/// A [`Sink`] of any element type.
pub trait AnySink {
    fn begin(&mut self, shape: &[usize]) -> Result<()>;
    fn host(&mut self, shape: &[usize]) -> Host<'_>;
    fn prepare(&mut self) -> Result<()>;
    fn commit(&mut self) -> Result<()>;
    fn commit_revocably(&mut self) -> Result<Undo>;
}

impl<S: Sink> AnySink for S {
    fn begin(&mut self, shape: &[usize]) -> Result<()> {
        check_shape(shape, S::Element::DTYPE)?;
        Sink::begin(self, shape)
    }

    fn host(&mut self, shape: &[usize]) -> Host<'_> {
        fn lent<S: Sink>(sink: &mut S, size: usize) -> Option<&mut [u8]> {
            sink.lend_mut().filter(|all| all.len() == size).and_then(Stored::as_bytes_mut)
        }
        let (dtype, size) = (S::Element::DTYPE, shape.iter().product());
        if lent(self, size).is_some() {
            let bytes = SharedMemory::borrowing(lent(self, size).unwrap_or_default());
            return Host::new(dtype, shape, Medium::Memory { bytes, _lease: None });
        }
        let sink = Mutex::new(self);
        let write = move |first: usize, bytes: &[u8]| match Stored::from_bytes(bytes) {
            Some(values) => sink.lock().write_at(first / dtype.size(), values),
            None => fail!(DType, "the device gave bytes that are not {dtype}"),
        };
        Host::new(dtype, shape, Medium::Sink(Box::new(write)))
    }

    fn prepare(&mut self) -> Result<()> {
        Sink::prepare(self)
    }

    fn commit(&mut self) -> Result<()> {
        Sink::commit(self)
    }

    fn commit_revocably(&mut self) -> Result<Undo> {
        Sink::commit_revocably(self)
    }
}

impl<'a> Host<'a> {
    pub(super) fn new(dtype: DType, shape: &[usize], medium: Medium<'a>) -> Self {
        Self { dtype, shape: shape.into(), offset: 0, medium: Arc::new(medium) }
    }

    pub fn of<S: Source + ?Sized>(source: &'a S) -> Result<Self> {
        let (dtype, shape) = (S::Element::DTYPE, source.shape());
        check_shape(shape, dtype)?;
        let (size, by_rows) = (shape.iter().product(), Medium::reading(|first, out| source.read_at(first, out)));
        let medium = match (source.lend().filter(|all| all.len() == size), source.column_major()) {
            (Some(all), _) => Medium::Lent(Stored::as_bytes(all)),
            (None, Some(columns)) => {
                let stored = Self::new(dtype, &[size], Medium::reading(|first, out| columns.read_stored(first, out)));
                Medium::Columns(Box::new(Columns::new(by_rows, stored, shape)))
            }
            (None, None) => by_rows,
        };
        Ok(Self::new(dtype, shape, medium))
    }

    /// Where to read from.
    pub(super) fn medium(&self) -> &Medium<'a> {
        self.columns().map_or(&self.medium, Columns::medium)
    }

    pub(super) fn columns(&self) -> Option<&Columns<'a>> {
        if let Medium::Columns(columns) = &*self.medium { Some(columns) } else { None }
    }

    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether what is written here can be read back.
    pub fn can_hold_scratch(&self) -> bool {
        matches!(*self.medium, Medium::Memory { .. } | Medium::File(_))
    }

    /// The elements from position `first` on, as an array of their own.
    pub fn window(&self, first: usize, shape: &[usize]) -> Self {
        Self { shape: shape.into(), offset: self.offset + first, ..self.clone() }
    }

    /// The elements in one position of the first axis.
    pub fn row_len(&self) -> usize {
        self.shape[1..].iter().product()
    }

    pub fn fetch(&self, region: Region, shape: &[usize]) -> Fetch<'a> {
        Fetch { from: self.clone(), regions: vec![region], shape: shape.into() }
    }

    pub fn fetch_all(&self) -> Fetch<'a> {
        self.fetch(Region::run(0, self.size()), &self.shape)
    }

    pub fn fetch_rows(&self, rows: &Range<usize>) -> Fetch<'a> {
        self.window(rows.start * self.row_len(), &join(&[rows.len()], &self.shape[1..])).fetch_all()
    }

    /// `values`, in row-major order, addressed to a region.
    pub fn parcel(&self, region: Region, values: &Tensor) -> Result<Parcel<'a>> {
        if values.size() != region.size() || values.dtype() != self.dtype {
            fail!(Internal, "{:?} of {} does not fill {region:?}", values.shape(), values.dtype());
        }
        Ok(Parcel { values: values.contiguous()?, to: self.clone(), region })
    }

    pub fn parcel_rows(&self, first_row: usize, values: &Tensor) -> Result<Parcel<'a>> {
        self.parcel(Region::run(first_row * self.row_len(), values.size()), values)
    }

    /// Gathers a region into `out`, on several threads.
    pub fn read(&self, region: Region, mut out: &mut [u8]) -> Result<()> {
        let Some(share) = self.share(region) else { return self.read_piece(region, out) };
        let with_place = |piece| (piece, out.split_off_mut(..self.bytes_in(piece)).unwrap_or_default());
        let pieces: Vec<_> = region.pieces(share).map(with_place).collect();
        pieces.into_par_iter().try_for_each(|(piece, out)| self.read_piece(piece, out))
    }

    /// Scatters `bytes` over a region, on several threads where the medium admits several writers.
    pub fn write(&self, region: Region, mut bytes: &[u8]) -> Result<()> {
        let share = self.share(region).filter(|_| matches!(*self.medium, Medium::Memory { .. }));
        let Some(share) = share else { return self.write_piece(region, bytes) };
        let with_values = |piece| (piece, bytes.split_off(..self.bytes_in(piece)).unwrap_or_default());
        let pieces: Vec<_> = region.pieces(share).map(with_values).collect();
        pieces.into_par_iter().try_for_each(|(piece, bytes)| self.write_piece(piece, bytes))
    }

    pub(super) fn bytes_in(&self, region: Region) -> usize {
        region.size() * self.dtype.size()
    }

    /// Whether a region is one slice of memory, which a transfer can use as it is.
    pub(super) fn is_direct(&self, region: Region) -> bool {
        region.is_one_run() && self.is_in_memory()
    }

    /// If not, each run of a region costs a call, which may be a system call.
    pub fn is_in_memory(&self) -> bool {
        matches!(self.medium(), Medium::Lent(_) | Medium::Memory { .. })
    }

    /// Visits the runs of a region in memory.
    pub(super) fn visit(&self, region: Region, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        match *self.medium {
            Medium::Lent(bytes) => self.locate(region)?.runs().try_for_each(|run| visit(&bytes[run])),
            _ => self.visit_mut(region, |run| visit(run)),
        }
    }

    pub(super) fn visit_mut(&self, region: Region, visit: impl FnMut(&mut [u8]) -> Result<()>) -> Result<()> {
        match self.medium() {
            Medium::Memory { bytes, .. } => bytes.visit(self.locate(region)?, visit),
            _ => fail!(Internal, "a source was written, or a sink was read"),
        }
    }

    /// The most elements that one call reads of a region.
    pub(super) fn read_len(&self, region: Region) -> usize {
        region.runs().next().map_or(0, |run| run.len()).min(self.share(region).unwrap_or(usize::MAX))
    }

    /// The elements that each task copies, if there are enough for several.
    fn share(&self, region: Region) -> Option<usize> {
        let least = MIN_SHARE_BYTES / self.dtype.size();
        (region.size() >= 2 * least).then(|| least.max(region.size() / (4 * threads())))
    }

    fn locate(&self, region: Region) -> Result<Region> {
        match region.size() {
            0 => Ok(Region::run(0, 0)),
            _ if region.end() > self.size() => fail!(Internal, "{region:?} is not in {:?}", self.shape),
            _ => Ok(region.in_bytes(self.offset, self.dtype.size())),
        }
    }

    fn read_piece(&self, region: Region, mut out: &mut [u8]) -> Result<()> {
        let mut next = |len: usize| out.split_off_mut(..len).unwrap_or_default();
        let mut runs = self.locate(region)?.runs();
        match self.medium() {
            Medium::Source(read) => runs.try_for_each(|run| read(run.start, next(run.len()))),
            Medium::File(file) => {
                let file = file.read();
                Ok(runs.try_for_each(|run| file.read_exact_at(run.start as u64, next(run.len())))?)
            }
            _ => self.visit(region, |run| {
                next(run.len()).copy_from_slice(run);
                Ok(())
            }),
        }
    }

    fn write_piece(&self, region: Region, mut bytes: &[u8]) -> Result<()> {
        let mut next = |len: usize| bytes.split_off(..len).unwrap_or_default();
        let mut runs = self.locate(region)?.runs();
        match &*self.medium {
            Medium::Sink(write) => runs.try_for_each(|run| write(run.start, next(run.len()))),
            Medium::File(file) => {
                let mut file = file.write();
                Ok(runs.try_for_each(|run| file.write_all_at(run.start as u64, next(run.len())))?)
            }
            _ => self.visit_mut(region, |run| {
                run.copy_from_slice(next(run.len()));
                Ok(())
            }),
        }
    }
}
