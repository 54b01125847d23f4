//! Reading tiles of an input into registers.

use bytemuck::{Pod, cast_slice_mut};

use crate::dispatch::with_type;
use crate::raw::Input;
use crate::walk::{GridTile, Placement};

/// An input on a grid, with its element type erased.
pub struct PlacedInput<'a> {
    pub input: Input<'a>,
    pub placement: Placement,
    load: fn(Input, &Placement, &GridTile, &mut [u8]),
}

impl<'a> PlacedInput<'a> {
    pub fn new(input: Input<'a>, placement: Placement) -> Self {
        Self { input, placement, load: with_type!(input.view.dtype(), T in bits => load::<T>) }
    }

    pub fn load(&self, tile: &GridTile, values: &mut [u8]) {
        (self.load)(self.input, &self.placement, tile, values);
    }
}

fn load<T: Pod>(input: Input, placement: &Placement, tile: &GridTile, values: &mut [u8]) {
    let (values, pitch) = (cast_slice_mut::<_, T>(values), tile.columns.len());
    placement.for_each_patch(tile, |patch, start| input.copy_patch(patch, &mut values[start..], pitch));
}
