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
    InRegisters,
    /// cuBLAS writes them to memory, for at most `longest` rows at a time.
    ThroughMemory {
        products: TempBuffer,
        longest: usize,
    },
}

impl CudaBackend {
    /// This crate's own tests take the path of the other cards.
    fn has_hopper_filter(&self) -> bool {
        self.kernels.native_architecture() == Some(HopperFilter::ARCHITECTURE) && !cfg!(test)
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
            is_tiled: self.has_hopper_filter(),
            squared_norms: ptr_of(&job.squared_norms)?,
        };
        let kernel = self.kernels.get(&Kernel::Sketch(job.points.dtype()), job.memory)?;
        // SAFETY: the sizes are those of the job's views, which are dense.
        unsafe { kernel.launch([places.div_ceil(THREADS / lanes), 1], arguments)? };
        Ok(Offer::Taken)
    }

    pub(crate) fn run_shortlist(&self, job: &Shortlist) -> Result<()> {
        let ([rows, words], [queries, wanted]) = (job.rows.dims(), job.indices.dims());
        // Under ceilings, the rows are filtered in one go.
        let capacity = if job.ceilings.is_some() { wanted } else { (2 * GROWTH * wanted).max(MIN_CAPACITY) };
        let capacity = capacity.next_multiple_of(Sketch::PLACES);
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

        let method = if self.has_hopper_filter() { FilterMethod::InRegisters } else { self.room_for_products(job)? };
        let (kernel, ceilings) =
            (self.kernels.get(&Kernel::Shortlist, job.memory)?, ptr_or_null(job.ceilings.as_ref())?);
        // SAFETY: `lists` has a count and a threshold for each query, and so have the ceilings.
        unsafe { kernel.launch([queries.div_ceil(THREADS), 1], signatures::start_lists { lists, queries, ceilings })? };
        let mut seen = 0;
        while seen < rows {
            let end = if job.ceilings.is_some() { rows } else { (GROWTH * seen).max(capacity).min(rows) };
            let indices = if end == rows { ptr_of(&job.indices)? } else { DevicePtr::NULL };
            // SAFETY: the rows are the job's, in whole tiles, and `lists` and `kept` have `capacity` for each query.
            unsafe {
                match &method {
                    FilterMethod::InRegisters => self.filter_in_registers(job, seen..end, scoring, lists)?,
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
        rows: Range<usize>,
        scoring: Scoring,
        lists: Lists,
    ) -> Result<()> {
        let arguments = signatures::filter_hopper {
            query_directions: ptr_of(&job.queries)?,
            row_directions: ptr_of(&job.rows)?,
            chunks: job.rows.shape()[1] / Sketch::CHUNK,
            first_tile: rows.start / HopperFilter::TILE,
            tiles: rows.len() / HopperFilter::TILE,
            scoring,
            lists,
        };
        let grid = [self.multiprocessors, scoring.queries.div_ceil(HopperFilter::BAND * HopperFilter::QUERIES)];
        // SAFETY: the caller vouches for the arguments, and both sketches are padded to whole pieces and chunks.
        unsafe { self.kernels.get(&Kernel::HopperFilter, job.memory)?.launch(grid, arguments) }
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
