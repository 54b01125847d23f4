//! Moving tiles between host arrays and the device: directly where they are one slice of memory, and otherwise
//! through a buffer.

use memmap2::MmapMut;

use super::scratch::fresh_pages;
use super::{Host, Region};
use crate::backend::host::room;
use crate::base::{Dims, Result};
use crate::runtime::{Device, Tensor};

/// Bounds the buffer of each direction. A larger tile goes through it in pieces.
const MAX_STAGING_BYTES: usize = 512 << 20;
/// A memory limit shrinks it to no less than this.
const MIN_STAGING_BYTES: usize = 64 << 10;

/// Regions of a host array, which end to end make a tensor of this shape.
pub struct Fetch<'a> {
    pub from: Host<'a>,
    pub regions: Vec<Region>,
    pub shape: Dims,
}

/// A dense tensor, and where it goes.
pub struct Parcel<'a> {
    pub(super) values: Tensor,
    pub(super) to: Host<'a>,
    pub(super) region: Region,
}

/// A host buffer that is kept from tile to tile, since fresh pages are slow to fill.
#[derive(Default)]
pub(super) struct Staging(Option<MmapMut>);

impl Staging {
    /// Room for `size` elements of `host`, or for as many as the bound and the process's limit allow.
    fn buffer(&mut self, device: &Device, host: &Host, size: usize) -> Result<&mut [u8]> {
        let bytes = (size * host.dtype.size()).min(MAX_STAGING_BYTES);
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

    pub fn upload(&mut self, device: &Device, Fetch { from, regions, shape }: &Fetch) -> Result<Tensor> {
        let tile = Tensor::uninit(device, from.dtype, shape)?;
        if let &[region] = &regions[..]
            && from.is_direct(region)
        {
            return from.visit(region, |bytes| tile.upload(0, bytes)).map(|()| tile);
        }
        let buffer = self.buffer(device, from, tile.size())?;
        let (capacity, mut uploaded, mut filled) = (buffer.len() / from.dtype.size(), 0, 0);
        for piece in regions.iter().flat_map(|region| region.pieces(capacity)) {
            if filled + from.bytes_in(piece) > buffer.len() {
                tile.upload(uploaded, &buffer[..filled])?;
                (uploaded, filled) = (uploaded + filled / from.dtype.size(), 0);
            }
            from.read(piece, &mut buffer[filled..][..from.bytes_in(piece)])?;
            filled += from.bytes_in(piece);
        }
        tile.upload(uploaded, &buffer[..filled]).map(|()| tile)
    }

    pub fn download(&mut self, Parcel { values, to, region }: Parcel) -> Result<()> {
        if to.is_direct(region) {
            return to.visit_mut(region, |bytes| values.download(0, bytes));
        }
        self.deliver(values.device(), &to, region, |first, bytes| values.download(first, bytes))
    }

    /// Writes a region a buffer at a time. `fill` gets the position within the region, and the bytes to fill.
    pub fn deliver(
        &mut self,
        device: &Device,
        to: &Host,
        region: Region,
        fill: impl Fn(usize, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let (buffer, mut done) = (self.buffer(device, to, region.size())?, 0);
        region.pieces(buffer.len() / to.dtype.size()).try_for_each(|piece| {
            let bytes = &mut buffer[..to.bytes_in(piece)];
            fill(done, bytes)?;
            done += piece.size();
            to.write(piece, bytes)
        })
    }
}
