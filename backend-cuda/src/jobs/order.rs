//! Sorting and selection.

use ndkeel_core::backend::declined;
use ndkeel_core::backend::job::{Sort, TopK};
use ndkeel_core::{DType, Result};

use crate::CudaBackend;
use crate::driver::NULL;
use crate::kernel::{BLOCK_SORT_CAPACITY, Kernel, RADIX_DEPTH, THREADS};
use crate::operand::{Scratch, address_of, address_or_null, parameters};

/// A `u64` for each of the 256 digits.
const DIGIT_TABLE_BYTES: usize = 256 * 8;
/// Selection gives a row one block. For rows longer than this, a few blocks are slower than the whole device sorting.
const LONE_BLOCK_LENGTH: usize = 1 << 18;
const FEW_ROWS: usize = 8;

impl CudaBackend {
    pub(crate) fn run_sort(&self, job: &Sort) -> Result<()> {
        let [rows, length] = job.keys.dims();
        if length > BLOCK_SORT_CAPACITY {
            return self.radix_sort(job);
        }
        let (values, indices) = (address_or_null(job.values.as_ref())?, address_or_null(job.indices.as_ref())?);
        let padded = length.next_power_of_two();
        let words =
            parameters![address_of(&job.keys)?, rows, length, padded.ilog2() as usize, job.descending, values, indices];
        let kernel = self.kernels.get(&Kernel::BlockSort(job.keys.dtype()), job.memory)?;
        kernel.launch(c"sort_block", [rows.div_ceil(BLOCK_SORT_CAPACITY / padded), 1], &words)
    }

    fn radix_sort(&self, job: &Sort) -> Result<()> {
        let ([rows, length], dtype, keys) = (job.keys.dims(), job.keys.dtype(), address_of(&job.keys)?);
        let (values, indices) = (address_or_null(job.values.as_ref())?, address_or_null(job.indices.as_ref())?);
        let index =
            job.indices.as_ref().map(|_| if u32::try_from(length - 1).is_ok() { DType::U32 } else { DType::U64 });
        let kernel = self.kernels.get(&Kernel::RadixSort { dtype, index }, job.memory)?;
        let (passes, row_tiles) = (dtype.size(), length.div_ceil(THREADS * RADIX_DEPTH));

        let (histogram_bytes, report_bytes) = (rows * passes * DIGIT_TABLE_BYTES, rows * row_tiles * DIGIT_TABLE_BYTES);
        let book_bytes = histogram_bytes + report_bytes + passes * 8;
        let books = Scratch::new(job.memory, book_bytes)?;
        let (histograms, reports) = (books.address, books.address + histogram_bytes as u64);
        let tickets = reports + report_bytes as u64;

        // Passes alternate between a spare and the outputs. There is one pass or an even number, and the last writes
        // the outputs.
        let spare = |needed: Option<DType>| {
            needed
                .filter(|_| passes > 1)
                .map(|dtype| Scratch::new(job.memory, job.keys.size() * dtype.size()))
                .transpose()
        };
        let spares = [spare(Some(dtype))?, spare(index)?, spare(job.values.is_none().then_some(dtype))?];
        let [spare_keys, spare_origins, stand_in] =
            spares.each_ref().map(|spare| spare.as_ref().map_or(NULL, |spare| spare.address));

        self.context.zero(books.address, book_bytes)?;
        // Enough blocks to fill the device, and to keep each one's counts within 32 bits.
        let parts = (self.resident_threads / THREADS).div_ceil(rows).max(length >> 30).min(row_tiles);
        kernel.launch(
            c"count_digits",
            [rows * parts, 1],
            &parameters![keys, length, parts, job.descending, histograms],
        )?;
        let mut from = [keys, NULL];
        for pass in 0..passes {
            let to = match passes - 1 - pass {
                0 => [values, indices],
                left if left.is_multiple_of(2) => [if values == NULL { stand_in } else { values }, indices],
                _ => [spare_keys, spare_origins],
            };
            let words =
                parameters![from[..], to[..], length, row_tiles, pass, job.descending, histograms, reports, tickets];
            kernel.launch(c"sort_pass", [rows * row_tiles, 1], &words)?;
            from = to;
        }
        Ok(())
    }

    pub(crate) fn run_top_k(&self, job: &TopK) -> Result<()> {
        let ([rows, length], [_, k]) = (job.keys.dims(), job.indices.dims());
        let sorting_is_faster = length <= BLOCK_SORT_CAPACITY || (rows < FEW_ROWS && length > LONE_BLOCK_LENGTH);
        if sorting_is_faster || u32::try_from(length).is_err() {
            return declined();
        }
        let words = parameters![address_of(&job.keys)?, length, k, job.descending, address_of(&job.indices)?];
        self.kernels.get(&Kernel::TopK(job.keys.dtype()), job.memory)?.launch(c"top_k", [rows, 1], &words)
    }
}
