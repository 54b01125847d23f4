//! Selection. Few long rows are cut into parts, whose survivors compete again.

use ndkeel_core::Result;
use ndkeel_core::backend::Offer;
use ndkeel_core::backend::job::TopK;

use super::sort::WARP_LENGTH;
use crate::CudaBackend;
use crate::driver::NULL;
use crate::kernel::{Kernel, THREADS};
use crate::operand::{Scratch, address_of, parameters};

/// A part has at least so many keys for each that is wanted, and so many in all.
const KEYS_PER_SURVIVOR: usize = 16;
const SHORTEST_PART: usize = 1 << 14;
/// The kernel counts a part's keys in 31 bits.
const LONGEST_PART: usize = 1 << 30;
/// The whole device sorts about as fast as so many blocks select.
const BLOCKS_TO_BEAT_SORTING: usize = 24;
/// Up to this length, even one block is done before a sort's passes are.
const LONE_BLOCK_LENGTH: usize = 1 << 16;

impl CudaBackend {
    fn parts_of(&self, rows: usize, length: usize, k: usize) -> usize {
        let filling = (2 * self.resident_threads / THREADS / rows).max(length.div_ceil(LONGEST_PART));
        filling.min(length / SHORTEST_PART.max(k.saturating_mul(KEYS_PER_SURVIVOR))).max(1)
    }

    /// The keys that one block looks at in each round, in all.
    fn longest_path(&self, rows: usize, length: usize, k: usize) -> usize {
        match self.parts_of(rows, length, k) {
            1 => length,
            parts => length / parts + self.longest_path(rows, parts * k, k),
        }
    }

    pub(crate) fn run_top_k(&self, job: &TopK) -> Result<Offer> {
        let ([rows, mut length], [_, k], dtype) = (job.keys.dims(), job.indices.dims(), job.keys.dtype());
        let is_starved =
            self.longest_path(rows, length, k) > LONE_BLOCK_LENGTH.max(rows * length / BLOCKS_TO_BEAT_SORTING);
        if length <= WARP_LENGTH || is_starved || length.min(k.saturating_mul(2 * KEYS_PER_SURVIVOR)) > LONGEST_PART {
            return Ok(Offer::Declined);
        }
        let kernel = self.kernels.get(&Kernel::TopK(dtype), job.memory)?;
        let (mut from, mut _held) = ([address_of(&job.keys)?, NULL], None);
        loop {
            let parts = self.parts_of(rows, length, k);
            let launch = |to: &[u64]| {
                let words = parameters![from[..], length, parts, k, job.descending, *to];
                kernel.launch(c"top_k", [rows * parts, 1], &words)
            };
            if parts == 1 {
                return launch(&[NULL, address_of(&job.indices)?]).map(|()| Offer::Taken);
            }
            let count = rows * parts * k;
            let survivors = [Scratch::new(job.memory, count * dtype.size())?, Scratch::new(job.memory, count * 8)?];
            let to = survivors.each_ref().map(|scratch| scratch.address);
            launch(&to)?;
            (from, length, _held) = (to, parts * k, Some(survivors));
        }
    }
}
