//! The geometry of a pass of the device-wide radix sort.

use ndkeel_core::DType;

use super::THREADS;

/// One instance of `sort_radix.cu`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RadixPass {
    pub dtype: DType,
    /// `U32` or `U64`: holds any position in the input.
    pub position: DType,
    pub with_indices: bool,
}

impl RadixPass {
    /// The blocks that should share a multiprocessor, which bounds a thread's registers.
    pub fn min_blocks(&self) -> usize {
        if self.with_indices { 2 } else { 3 }
    }

    /// The keys that a thread holds: as many as its registers and a block's 48 KiB of shared memory allow.
    pub fn depth(&self) -> usize {
        let widest = self.dtype.size().max(if self.with_indices { self.position.size() } else { 4 });
        (if self.with_indices { 112 } else { 128 }) / widest
    }

    /// The keys that a block sorts.
    pub fn tile(&self) -> usize {
        THREADS * self.depth()
    }
}
