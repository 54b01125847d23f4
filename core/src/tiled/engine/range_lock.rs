//! Host memory that several threads read and write at once, each in a range of its own.
//!
//! A pass that works in place uploads one tile while it downloads another into the same array. Columns of a matrix
//! interleave, so `split_at_mut` cannot separate them. A list of locked ranges does, at run time.

#![expect(unsafe_code, reason = "borrows are checked by range, at run time")]

use std::marker::PhantomData;

use memmap2::MmapMut;
use parking_lot::{Condvar, Mutex};

use super::StridedRange;
use crate::base::{Result, fail};

pub struct RangeLock<'a> {
    bytes: *mut [u8],
    locked: Mutex<Vec<StridedRange>>,
    released: Condvar,
    _owner: Option<MmapMut>,
    _borrow: PhantomData<&'a mut [u8]>,
}

// SAFETY: the pointer stands for a `&mut [u8]`, or for the mapping that this value owns.
unsafe impl Send for RangeLock<'_> {}
// SAFETY: bytes are reached only within a locked range, and locked ranges never overlap.
unsafe impl Sync for RangeLock<'_> {}

impl<'a> RangeLock<'a> {
    pub fn borrowing(bytes: &'a mut [u8]) -> Self {
        Self::new(bytes, None)
    }

    pub fn owning(mut mapping: MmapMut) -> Self {
        // The pages stay where they are when their handle moves.
        Self::new(&raw mut *mapping, Some(mapping))
    }

    fn new(bytes: *mut [u8], owner: Option<MmapMut>) -> Self {
        Self { bytes, locked: Mutex::default(), released: Condvar::new(), _owner: owner, _borrow: PhantomData }
    }

    /// Visits each run of a range of bytes, once no other thread is in a range that may overlap it.
    pub fn visit(&self, range: StridedRange, mut visit: impl FnMut(&mut [u8]) -> Result<()>) -> Result<()> {
        let _guard = self.lock(range);
        range.runs().try_for_each(|run| {
            if run.end > self.bytes.len() || run.start > run.end {
                fail!(Internal, "{range:?} is not inside {} bytes", self.bytes.len());
            }
            // SAFETY: the run is in bounds, the guard keeps other threads out, and the slice ends with this visit.
            visit(unsafe { std::slice::from_raw_parts_mut(self.bytes.cast::<u8>().add(run.start), run.len()) })
        })
    }

    fn lock(&self, range: StridedRange) -> RangeGuard<'_> {
        let mut locked = self.locked.lock();
        self.released.wait_while(&mut locked, |locked| !locked.iter().all(|other| other.is_disjoint_from(range)));
        locked.push(range);
        RangeGuard { memory: self, range }
    }
}

struct RangeGuard<'a> {
    memory: &'a RangeLock<'a>,
    range: StridedRange,
}

impl Drop for RangeGuard<'_> {
    fn drop(&mut self) {
        self.memory.locked.lock().retain(|&other| other != self.range);
        self.memory.released.notify_all();
    }
}
