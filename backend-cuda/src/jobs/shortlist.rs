//! Candidates for nearest neighbours, from half-precision products on tensor cores. See `lists.cuh`.

use std::ops::Range;

use ndkeel_core::Result;
use ndkeel_core::backend::Offer;
use ndkeel_core::backend::job::{Shortlist, Sketch};

use crate::driver::DevicePtr;
use crate::kernel::signatures::{self, Entries, Lists, Scoring};
use crate::kernel::{Divisor, FILTER_QUERIES, FILTER_WIDTH, HopperFilter, Kernel, SKETCH_PAIRS, THREADS};
use crate::operand::{TempBuffer, ptr_of, ptr_or_null};
use crate::{CudaBackend, limits};

/// Past this many features, the slack of a cosine is mostly that of the sum.
const MAX_FEATURES: usize = 1 << 14;
/// Lists are pruned when the rows seen have grown so many times. They then hold about so many times what is wanted.
const GROWTH: usize = 4;
const MIN_CAPACITY: usize = 1024;
/// Larger blocks of products from cuBLAS are no faster.
const MAX_PRODUCT_BYTES: usize = 512 << 20;

/// How far a cosine can be from the product of two sketched directions, as a share of their lengths.
///
/// Rounding each direction to half precision, and then their product, costs 2⁻¹¹ each. The other term covers the
/// second order, coordinates below the normal range even if flushed (√d 2⁻²⁰), and a sum in `f32` in any order and
/// with any rounding, as tensor cores may (d 2⁻²²).
fn cosine_slack(features: usize) -> f64 {
    3.0 * 2f64.powi(-11) + (features + 64) as f64 * 2f64.powi(-21)
}

/// Where the dot products are made and filtered.
enum FilterMethod {
    InRegisters(HopperFilter),
    /// cuBLAS writes them to memory, for at most `longest` rows at a time.
    ThroughMemory {
        products: TempBuffer,
        longest: usize,
    },
}

impl CudaBackend {
    /// This crate's own tests take the path of the other cards.
    fn hopper_filter(&self, words: usize) -> Option<HopperFilter> {
        HopperFilter::new(self.kernels.native_architecture(), words).filter(|_| !cfg!(test))
    }

    pub(crate) fn run_sketch(&self, job: &Sketch) -> Result<Offer> {
        let ([count, features], [places, words]) = (job.points.dims(), job.directions.dims());
        if features > MAX_FEATURES {
            return Ok(Offer::Declined);
        }
        let lanes = words.div_ceil(SKETCH_PAIRS).next_power_of_two().min(32);
        let arguments = signatures::sketch {
            points: ptr_of(&job.points)?,
            divisors: ptr_or_null(job.divisors.as_ref())?,
            centre: ptr_of(&job.centre)?,
            count: Divisor(count),
            features,
            step: job.step,
            log_lanes: lanes.ilog2().into(),
            directions: ptr_of(&job.directions)?,
            places,
            words,
            is_tiled: self.hopper_filter(words).is_some(),
            squared_norms: ptr_of(&job.squared_norms)?,
        };
        let kernel = self.kernels.get(&Kernel::Sketch(job.points.dtype()), job.memory)?;
        // SAFETY: the sizes are those of the job's views, which are dense.
        unsafe { kernel.launch([places.div_ceil(THREADS / lanes), 1], arguments)? };
        Ok(Offer::Taken)
    }

    pub(crate) fn run_shortlist(&self, job: &Shortlist) -> Result<()> {
        let ([rows, words], [queries, wanted]) = (job.rows.dims(), job.indices.dims());
        let capacity = (2 * GROWTH * wanted).max(MIN_CAPACITY).next_multiple_of(Sketch::PLACES);
        let (counts, array_bytes) =
            (TempBuffer::new(job.memory, queries * size_of::<u32>())?, queries * capacity * size_of::<u32>());
        let arrays = TempBuffer::new(job.memory, 4 * array_bytes)?;
        // Each pruning moves the entries from one pair of arrays to the other.
        let array = |number: usize| arrays.ptr().byte_add(number * array_bytes);
        let [entries, mut kept] = [0, 2].map(|first| Entries { scores: array(first), rows: array(first + 1) });
        let mut lists = Lists { counts: counts.ptr(), thresholds: ptr_of(&job.floors)?, capacity, entries };
        let (offsets, slack) = (ptr_of(&job.offsets)?, cosine_slack(2 * words));
        let (row_lengths, query_lengths) = (ptr_of(&job.row_lengths)?, ptr_of(&job.query_lengths)?);
        let scoring = Scoring { offsets, row_lengths, query_lengths, queries, slack };

        let method = match self.hopper_filter(words) {
            Some(filter) => FilterMethod::InRegisters(filter),
            None => self.room_for_products(job)?,
        };
        let kernel = self.kernels.get(&Kernel::Shortlist, job.memory)?;
        // SAFETY: `lists` has a count and a threshold for each query.
        unsafe { kernel.launch([queries.div_ceil(THREADS), 1], signatures::start_lists { lists, queries })? };
        let mut seen = 0;
        while seen < rows {
            let end = (GROWTH * seen).max(capacity).min(rows);
            let indices = if end == rows { ptr_of(&job.indices)? } else { DevicePtr::NULL };
            // SAFETY: the rows are the job's, in whole tiles, and `lists` and `kept` have `capacity` for each query.
            unsafe {
                match &method {
                    FilterMethod::InRegisters(filter) => {
                        self.filter_in_registers(job, *filter, seen..end, scoring, lists)?
                    }
                    FilterMethod::ThroughMemory { products, longest } => {
                        for (first, count) in limits::runs(end - seen, *longest) {
                            let rows = seen + first..seen + first + count;
                            self.filter_through_memory(job, products.ptr(), rows, scoring, lists)?;
                        }
                    }
                }
                kernel.launch([queries, 1], signatures::prune_lists { lists, kept, wanted, indices })?;
            }
            std::mem::swap(&mut lists.entries, &mut kept);
            seen = end;
        }
        Ok(())
    }

    /// # Safety
    ///
    /// `rows` must be whole tiles of the job's rows, and the other arguments must be those of this job.
    unsafe fn filter_in_registers(
        &self,
        job: &Shortlist,
        filter: HopperFilter,
        rows: Range<usize>,
        scoring: Scoring,
        lists: Lists,
    ) -> Result<()> {
        /// Loading a block's queries takes as long as a few tiles.
        const TILES_PER_WAVE: usize = 64;
        const MAX_WAVES: usize = 8;
        let (first_tile, all_tiles) = (rows.start / HopperFilter::TILE, rows.len() / HopperFilter::TILE);
        // A block fills a multiprocessor, so the grid stops just short of whole waves.
        let across = scoring.queries.div_ceil(HopperFilter::QUERIES);
        let waves = (across * all_tiles / (self.multiprocessors * TILES_PER_WAVE)).clamp(1, MAX_WAVES);
        let parts = (waves * self.multiprocessors / across).clamp(1, all_tiles);
        let (query_directions, row_directions) = (ptr_of(&job.queries)?, ptr_of(&job.rows)?);
        let arguments =
            signatures::filter_hopper { query_directions, row_directions, first_tile, all_tiles, scoring, lists };
        // SAFETY: the caller vouches for the arguments.
        unsafe { self.kernels.get(&Kernel::HopperFilter(filter), job.memory)?.launch([across, parts], arguments) }
    }

    fn room_for_products(&self, job: &Shortlist) -> Result<FilterMethod> {
        let (bytes_per_row, room) = (2 * job.indices.shape()[0], job.memory.stats().room() / 2);
        let fitting = room.min(MAX_PRODUCT_BYTES) / bytes_per_row;
        let longest = fitting.clamp(1, job.rows.shape()[0]).next_multiple_of(Sketch::PLACES);
        let products = TempBuffer::new(job.memory, longest * bytes_per_row)?;
        // cuBLAS writes it all, but initcheck misses some of those writes, and would blame the kernel that reads them.
        products.zero(&self.context)?;
        Ok(FilterMethod::ThroughMemory { products, longest })
    }

    /// # Safety
    ///
    /// As for [`filter_in_registers`](Self::filter_in_registers). `products` must have a half for each query and row.
    unsafe fn filter_through_memory(
        &self,
        job: &Shortlist,
        products: DevicePtr,
        rows: Range<usize>,
        scoring: Scoring,
        lists: Lists,
    ) -> Result<()> {
        let (words, first_row, packs) = (job.rows.shape()[1], rows.start, rows.len() / FILTER_WIDTH);
        let directions = [ptr_of(&job.queries)?, ptr_of(&job.rows)?.byte_add(first_row * words * size_of::<u32>())];
        let grid = [packs.div_ceil(THREADS), scoring.queries.div_ceil(FILTER_QUERIES)];
        // SAFETY: the caller vouches for the arguments, and a word of a direction is two halves.
        unsafe {
            self.blas(job.memory)?.half_products([scoring.queries, rows.len(), 2 * words], directions, products)?;
            let kernel = self.kernels.get(&Kernel::Shortlist, job.memory)?;
            kernel.launch(grid, signatures::filter_products { products, packs, first_row, scoring, lists })
        }
    }
}
