//! Sorting: a row belongs to part of a warp, to a block, or to the whole device.

use ndkeel_core::backend::job::Sort;
use ndkeel_core::backend::{View, in_shrinking_runs};
use ndkeel_core::{DType, Error, Result};

use crate::CudaBackend;
use crate::driver::NULL;
use crate::kernel::{Kernel, Radix, THREADS};
use crate::operand::{Matrices, Scratch, address_of, address_or_null, parameters};

/// The most keys that a thread holds in the sorts of short rows, and the fewest.
const DEPTHS: [usize; 2] = [16, 4];
/// The longest row that a warp sorts.
pub(super) const WARP_LENGTH: usize = 32 * DEPTHS[0];
/// A `u64` for each of the 256 digits.
const DIGIT_TABLE_BYTES: usize = 256 * 8;

impl CudaBackend {
    pub(crate) fn run_sort(&self, job: &Sort) -> Result<()> {
        let ([rows, length], dtype, [most, fewest]) = (job.keys.dims(), job.keys.dtype(), DEPTHS);
        if length > THREADS * most {
            // A run's positions fit 32 bits, unless it is a single row.
            let longest = u32::MAX as usize / length;
            return in_shrinking_runs(rows, longest, |first, count| self.sort_long_rows(job, first, count));
        }
        let (values, indices) = (address_or_null(job.values.as_ref())?, address_or_null(job.indices.as_ref())?);
        let (keys, rest) = (address_of(&job.keys)?, parameters![job.descending, values, indices]);
        if length > WARP_LENGTH {
            let kernel = Kernel::BlockSort { dtype, depth: length.div_ceil(THREADS).next_multiple_of(fewest) };
            let words = parameters![keys, length, rest];
            return self.kernels.get(&kernel, job.memory)?.launch(c"sort_block", [rows, 1], &words);
        }
        let depth = if length <= 2 * fewest { fewest } else { most };
        let lanes = length.div_ceil(depth).next_power_of_two();
        let words = parameters![keys, rows, length, lanes.ilog2() as usize, rest];
        let kernel = self.kernels.get(&Kernel::WarpSort { dtype, depth }, job.memory)?;
        kernel.launch(c"sort_warp", [rows.div_ceil(THREADS / lanes), 1], &words)
    }

    fn sort_long_rows(&self, job: &Sort, first_row: usize, rows: usize) -> Result<()> {
        let ([_, length], dtype) = (job.keys.dims(), job.keys.dtype());
        let start =
            |view: Option<&View>| view.map_or(Ok(NULL), |view| Ok::<_, Error>(Matrices::of(view)?.member(first_row)));
        let (keys, values, indices) =
            (start(Some(&job.keys))?, start(job.values.as_ref())?, start(job.indices.as_ref())?);
        let position = if u32::try_from(length).is_ok() { DType::U32 } else { DType::U64 };
        let radix = Radix { dtype, position, with_indices: job.indices.is_some() };
        let kernel = self.kernels.get(&Kernel::RadixSort(radix), job.memory)?;
        let (passes, row_tiles) = (dtype.size(), length.div_ceil(radix.tile()));

        let (histogram_bytes, report_bytes) = (rows * passes * DIGIT_TABLE_BYTES, rows * row_tiles * DIGIT_TABLE_BYTES);
        let book_bytes = histogram_bytes + report_bytes + passes * 8;
        let books = Scratch::new(job.memory, book_bytes)?;
        let (histograms, reports) = (books.address, books.address + histogram_bytes as u64);
        let tickets = reports + report_bytes as u64;

        // Passes alternate between a spare and the outputs. There is one pass or an even number, and the last writes
        // the outputs.
        let spare = |needed: bool, dtype: DType| {
            (needed && passes > 1).then(|| Scratch::new(job.memory, rows * length * dtype.size())).transpose()
        };
        let spares = [spare(true, dtype)?, spare(radix.with_indices, position)?, spare(job.values.is_none(), dtype)?];
        let [spare_keys, spare_origins, stand_in] = spares.each_ref().map(Scratch::address_or_null);

        self.context.zero(books.address, book_bytes)?;
        // Enough blocks to fill the device, and to keep each one's counts within 32 bits.
        let parts = (self.resident_threads / THREADS).div_ceil(rows).max(length >> 30).min(row_tiles);
        let words = parameters![keys, length, parts, job.descending, histograms];
        kernel.launch(c"count_digits", [rows * parts, 1], &words)?;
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
}
