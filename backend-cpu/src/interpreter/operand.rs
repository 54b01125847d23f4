//! Moving tiles between arrays and registers.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use ndkeel_core::{DType, Result};

use crate::dispatch::with_type;
use crate::raw::{Patch, Region};
use crate::walk::{Placement, Tile};

/// An array on a grid, with its element type erased.
pub struct Operand<'a> {
    pub region: Region<'a>,
    pub placement: Placement,
    element_size: usize,
    load: fn(Region, &Placement, &Tile, &mut [u8]),
    store: fn(Region, &Placement, &Tile, &[u8]),
}

impl<'a> Operand<'a> {
    pub fn new(region: Region<'a>, dtype: DType, placement: Placement) -> Result<Self> {
        Ok(with_type!(dtype, T in bits => {
            Self { region, placement, element_size: dtype.size(), load: load::<T>, store: store::<T> }
        }))
    }

    /// The bytes of a dense patch.
    pub fn bytes(&self, patch: Patch) -> &'a [u8] {
        self.start_of(patch).slice(0..patch.shape[0] * patch.shape[1] * self.element_size)
    }

    /// The bytes of a dense patch of an output.
    pub fn bytes_mut(&self, patch: Patch) -> &'a mut [u8] {
        self.start_of(patch).slice_mut(0..patch.shape[0] * patch.shape[1] * self.element_size)
    }

    pub fn load(&self, tile: &Tile, values: &mut [u8]) {
        (self.load)(self.region, &self.placement, tile, values);
    }

    pub fn store(&self, tile: &Tile, values: &[u8]) {
        (self.store)(self.region, &self.placement, tile, values);
    }

    fn start_of(&self, patch: Patch) -> Region<'a> {
        self.region.at::<u8>(patch.offset * self.element_size.cast_signed())
    }
}

fn load<T: Pod>(region: Region, placement: &Placement, tile: &Tile, values: &mut [u8]) {
    let values = cast_slice_mut::<_, T>(values);
    placement.for_each_patch(tile, |patch, start| region.read(patch, &mut values[start..], tile.columns.len()));
}

fn store<T: Pod>(region: Region, placement: &Placement, tile: &Tile, values: &[u8]) {
    let values = cast_slice::<_, T>(values);
    placement.for_each_patch(tile, |patch, start| region.write(patch, &values[start..], tile.columns.len()));
}
