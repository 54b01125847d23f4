//! Host memory that several threads read and write at once, each in a region of its own.
//!
//! A pass that works in place uploads one tile while it downloads another into the same array. Columns of a matrix
//! interleave, so `split_at_mut` cannot tell them apart; a list of claims does, at run time.

#![expect(unsafe_code, reason = "borrows are checked by region, at run time")]

use std::marker::PhantomData;

use memmap2::MmapMut;
use parking_lot::{Condvar, Mutex};

use super::Region;
use crate::base::{Result, fail};

pub struct SharedMemory<'a> {
    bytes: *mut [u8],
    claims: Mutex<Vec<Region>>,
    released: Condvar,
    _owner: Option<MmapMut>,
    _borrow: PhantomData<&'a mut [u8]>,
}

// SAFETY: it stands for a `&mut [u8]`, or owns its mapping.
unsafe impl Send for SharedMemory<'_> {}
// SAFETY: bytes are reached only under a claim, and claims never overlap.
unsafe impl Sync for SharedMemory<'_> {}

impl<'a> SharedMemory<'a> {
    pub fn borrowing(bytes: &'a mut [u8]) -> Self {
        Self::new(bytes, None)
    }

    pub fn owning(mut mapping: MmapMut) -> Self {
        // The pages stay where they are when their handle moves.
        Self::new(&raw mut *mapping, Some(mapping))
    }

    fn new(bytes: *mut [u8], owner: Option<MmapMut>) -> Self {
        Self { bytes, claims: Mutex::default(), released: Condvar::new(), _owner: owner, _borrow: PhantomData }
    }

    /// Visits each run of a region of bytes, once no other thread is in a region that may overlap it.
    pub fn visit(&self, region: Region, mut visit: impl FnMut(&mut [u8]) -> Result<()>) -> Result<()> {
        let _claim = self.claim(region);
        region.runs().try_for_each(|run| {
            if run.end > self.bytes.len() || run.start > run.end {
                fail!(Internal, "{region:?} is not inside {} bytes", self.bytes.len());
            }
            // SAFETY: the run is in bounds, the claim keeps other threads out, and the slice ends with this visit.
            visit(unsafe { std::slice::from_raw_parts_mut(self.bytes.cast::<u8>().add(run.start), run.len()) })
        })
    }

    fn claim(&self, region: Region) -> Claim<'_> {
        let mut claims = self.claims.lock();
        self.released.wait_while(&mut claims, |claims| !claims.iter().all(|claim| claim.is_apart_from(region)));
        claims.push(region);
        Claim { memory: self, region }
    }
}

struct Claim<'a> {
    memory: &'a SharedMemory<'a>,
    region: Region,
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.memory.claims.lock().retain(|&claim| claim != self.region);
        self.memory.released.notify_all();
    }
}
