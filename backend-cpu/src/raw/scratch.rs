//! Working space from the device's ledger.

use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use ndkeel_core::Result;
use ndkeel_core::backend::{Block, Memory};

use super::allocation::bytes_in;
use super::extent::Extent;

/// A slice that counts against the memory budget. It starts with arbitrary values.
pub struct ScratchSlice<T> {
    elements: *mut [T],
    _block: Block,
}

impl<T: Pod> ScratchSlice<T> {
    pub fn new(memory: &Memory, len: usize) -> Result<Self> {
        let size = len.saturating_mul(size_of::<T>());
        let block = memory.alloc(size)?;
        let bytes = bytes_in(block.buffer(), block.buffer().start(), size)?;
        Ok(Self { elements: Extent { bytes, origin: 0 }.locate(0, len), _block: block })
    }
}

impl<T> Deref for ScratchSlice<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: `new` located the elements in the block, which is this value's alone.
        unsafe { &*self.elements }
    }
}

impl<T> DerefMut for ScratchSlice<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`.
        unsafe { &mut *self.elements }
    }
}
