//! Top-k by radix selection. Where long rows are few, each is cut into parts, whose survivors compete in another round.

use ndkeel_core::Result;
use ndkeel_core::backend::Offer;
use ndkeel_core::backend::job::TopK;

use super::sort::WARP_LENGTH;
use crate::CudaBackend;
use crate::driver::DevicePtr;
use crate::kernel::{Kernel, THREADS, signatures};
use crate::operand::{TempBuffer, ptr_of};

/// A part has at least so many keys for each that is wanted.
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

    /// The keys that one block reads, summed over the rounds.
    fn critical_path(&self, rows: usize, length: usize, k: usize) -> usize {
        match self.parts_of(rows, length, k) {
            1 => length,
            parts => length / parts + self.critical_path(rows, parts * k, k),
        }
    }

    pub(crate) fn run_top_k(&self, job: &TopK) -> Result<Offer> {
        let ([rows, mut length], [_, k], dtype) = (job.keys.dims(), job.indices.dims(), job.keys.dtype());
        let sorting_is_faster =
            self.critical_path(rows, length, k) > LONE_BLOCK_LENGTH.max(rows * length / BLOCKS_TO_BEAT_SORTING);
        if length <= WARP_LENGTH
            || sorting_is_faster
            || length.min(k.saturating_mul(2 * KEYS_PER_SURVIVOR)) > LONGEST_PART
        {
            return Ok(Offer::Declined);
        }
        let kernel = self.kernels.get(&Kernel::TopK(dtype), job.memory)?;
        // The keys that survived the last round, and their positions.
        let mut last_round: Option<[TempBuffer; 2]> = None;
        loop {
            let (parts, wanted, descending) = (self.parts_of(rows, length, k), k, job.descending);
            let buffer = |bytes: usize| TempBuffer::new(job.memory, rows * parts * k * bytes);
            let round = if parts > 1 { Some([buffer(dtype.size())?, buffer(size_of::<i64>())?]) } else { None };
            let [input, positions] = pointers_or(&last_round, [ptr_of(&job.keys)?, DevicePtr::NULL]);
            let [survivors, indices] = pointers_or(&round, [DevicePtr::NULL, ptr_of(&job.indices)?]);
            let arguments =
                signatures::top_k { input, positions, length, parts, wanted, descending, survivors, indices };
            // SAFETY: the inputs have `rows` of `length`, and the outputs have `k` entries for each block.
            unsafe { kernel.launch([rows * parts, 1], arguments)? };
            if parts == 1 {
                return Ok(Offer::Taken);
            }
            (length, last_round) = (parts * k, round);
        }
    }
}

fn pointers_or<'a>(buffers: &'a Option<[TempBuffer; 2]>, default: [DevicePtr<'a>; 2]) -> [DevicePtr<'a>; 2] {
    buffers.as_ref().map_or(default, |buffers| buffers.each_ref().map(TempBuffer::ptr))
}
