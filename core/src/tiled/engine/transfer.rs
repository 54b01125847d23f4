//! Moving tiles between host arrays and the device: directly where they are one slice of memory, and otherwise
//! through a buffer.

use std::ops::Range;

use memmap2::MmapMut;

use super::host_array::HostArray;
use super::storage::fresh_pages;
use super::strided_range::StridedRange;
use crate::backend::host::room;
use crate::base::{Dims, Result, fail, join};
use crate::runtime::{Device, Tensor};

/// Bounds the buffer of each direction. A larger tile goes through the buffer in pieces.
const MAX_STAGING_BYTES: usize = 512 << 20;
/// A memory limit on the process shrinks a buffer to no less than this.
const MIN_STAGING_BYTES: usize = 64 << 10;

/// An upload to be made: ranges of a host array, which end to end make a tensor of this shape.
pub struct Fetch<'a> {
    pub from: HostArray<'a>,
    pub ranges: Vec<StridedRange>,
    pub shape: Dims,
}

/// A download to be made: a dense tensor, and the range of a host array that takes it.
pub struct Writeback<'a> {
    values: Tensor,
    to: HostArray<'a>,
    range: StridedRange,
}

impl<'a> HostArray<'a> {
    pub fn fetch(&self, range: StridedRange, shape: &[usize]) -> Fetch<'a> {
        Fetch { from: self.clone(), ranges: vec![range], shape: shape.into() }
    }

    pub fn fetch_all(&self) -> Fetch<'a> {
        self.fetch(StridedRange::contiguous(0, self.size()), &self.shape)
    }

    pub fn fetch_rows(&self, rows: &Range<usize>) -> Fetch<'a> {
        self.window(rows.start * self.row_len(), &join(&[rows.len()], &self.shape[1..])).fetch_all()
    }

    /// Addresses `values`, in row-major order, to a range of this array.
    pub fn writeback(&self, range: StridedRange, values: &Tensor) -> Result<Writeback<'a>> {
        if values.size() != range.size() || values.dtype() != self.dtype {
            fail!(Internal, "{:?} of {} does not fill {range:?}", values.shape(), values.dtype());
        }
        Ok(Writeback { values: values.contiguous()?, to: self.clone(), range })
    }

    pub fn writeback_rows(&self, first_row: usize, values: &Tensor) -> Result<Writeback<'a>> {
        self.writeback(StridedRange::contiguous(first_row * self.row_len(), values.size()), values)
    }
}

/// A host buffer that is kept from tile to tile, since fresh pages are slow to fill.
#[derive(Default)]
pub(super) struct StagingBuffer(Option<MmapMut>);

impl StagingBuffer {
    /// A buffer for `size` elements of `array`, or for as many as the bound and the process's limit allow.
    fn buffer(&mut self, device: &Device, array: &HostArray, size: usize) -> Result<&mut [u8]> {
        let bytes = (size * array.dtype.size()).min(MAX_STAGING_BYTES);
        let allocate = || {
            let share = usize::try_from(room() / 4).unwrap_or(usize::MAX).max(MIN_STAGING_BYTES);
            // Pages that are never touched cost nothing, and rounding up lets the next tile be a little larger.
            fresh_pages(bytes.next_power_of_two().min(1 << share.ilog2()))
        };
        let kept = self.0.take().filter(|pages| pages.len() >= bytes);
        let pages = self.0.insert(kept.map_or_else(|| device.allocator().with_room(allocate), Ok)?);
        let len = bytes.min(pages.len());
        Ok(&mut pages[..len])
    }

    pub fn upload(&mut self, device: &Device, Fetch { from, ranges, shape }: &Fetch) -> Result<Tensor> {
        let tile = Tensor::uninit(device, from.dtype, shape)?;
        // A part that nothing fills would be uninitialised memory.
        if ranges.iter().map(|range| range.size()).sum::<usize>() != tile.size() {
            fail!(Internal, "{ranges:?} do not fill a tile of shape {shape:?}");
        }
        if let &[range] = &ranges[..]
            && from.is_direct(range)
        {
            return from.visit(range, |bytes| tile.upload(0, bytes)).map(|()| tile);
        }
        let buffer = self.buffer(device, from, tile.size())?;
        let (capacity, mut uploaded, mut filled) = (buffer.len() / from.dtype.size(), 0, 0);
        for piece in ranges.iter().flat_map(|range| range.pieces(capacity)) {
            if filled + from.bytes_in(piece) > buffer.len() {
                tile.upload(uploaded, &buffer[..filled])?;
                (uploaded, filled) = (uploaded + filled / from.dtype.size(), 0);
            }
            from.read(piece, &mut buffer[filled..][..from.bytes_in(piece)])?;
            filled += from.bytes_in(piece);
        }
        tile.upload(uploaded, &buffer[..filled]).map(|()| tile)
    }

    pub fn download(&mut self, Writeback { values, to, range }: Writeback) -> Result<()> {
        if to.is_direct(range) {
            return to.visit_mut(range, |bytes| values.download(0, bytes));
        }
        self.deliver(values.device(), &to, range, |first, bytes| values.download(first, bytes))
    }

    /// Writes a range a buffer at a time. `fill` gets the position within the range, and the bytes to fill.
    pub fn deliver(
        &mut self,
        device: &Device,
        to: &HostArray,
        range: StridedRange,
        fill: impl Fn(usize, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let (buffer, mut done) = (self.buffer(device, to, range.size())?, 0);
        range.pieces(buffer.len() / to.dtype.size()).try_for_each(|piece| {
            let bytes = &mut buffer[..to.bytes_in(piece)];
            fill(done, bytes)?;
            done += piece.size();
            to.write(piece, bytes)
        })
    }
}
