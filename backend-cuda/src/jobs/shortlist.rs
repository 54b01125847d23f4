//! Candidates for nearest neighbours, from half-precision products on tensor cores. See `lists.cuh`.

use std::ops::Range;

use ndkeel_core::Result;
use ndkeel_core::backend::Offer;
use ndkeel_core::backend::job::{Shortlist, Sketch};

use crate::driver::NULL;
use crate::kernel::{HopperSift, Kernel, SIFT_QUERIES, SIFT_WIDTH, SKETCH_PAIRS, THREADS};
use crate::operand::{Divisor, Scratch, Words, address_of, address_or_null, parameters};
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

/// Where products are made.
enum Sift {
    InRegisters(HopperSift),
    /// By cuBLAS, for at most `longest` rows at a time.
    ThroughMemory {
        products: Scratch,
        longest: usize,
    },
}

impl CudaBackend {
    /// This crate's own tests go the way of the other cards.
    fn hopper_sift(&self, words: usize) -> Option<HopperSift> {
        HopperSift::new(self.kernels.architecture(), words).filter(|_| !cfg!(test))
    }

    pub(crate) fn run_sketch(&self, job: &Sketch) -> Result<Offer> {
        let ([count, features], [places, words]) = (job.points.dims(), job.directions.dims());
        if features > MAX_FEATURES {
            return Ok(Offer::Declined);
        }
        let lanes = words.div_ceil(SKETCH_PAIRS).next_power_of_two().min(32);
        let inputs = [address_of(&job.points)?, address_or_null(job.divisors.as_ref())?, address_of(&job.centre)?];
        let points = parameters![inputs[..], Divisor(count), features, job.step, lanes.ilog2() as usize];
        let directions = parameters![address_of(&job.directions)?, places, words, self.hopper_sift(words).is_some()];
        let words = parameters![points, directions, address_of(&job.squared_norms)?];
        let kernel = self.kernels.get(&Kernel::Sketch(job.points.dtype()), job.memory)?;
        kernel.launch(c"sketch", [places.div_ceil(THREADS / lanes), 1], &words).map(|()| Offer::Taken)
    }

    pub(crate) fn run_shortlist(&self, job: &Shortlist) -> Result<()> {
        let ([rows, words], [queries, wanted]) = (job.rows.dims(), job.indices.dims());
        let capacity = (2 * GROWTH * wanted).max(MIN_CAPACITY).next_multiple_of(Sketch::PLACES);
        let (counts, array_bytes) = (Scratch::new(job.memory, queries * 4)?, queries * capacity * 4);
        let arrays = Scratch::new(job.memory, 4 * array_bytes)?;
        // Scores and rows, twice: a prune moves them from one pair to the other.
        let mut entries = [[0, 1], [2, 3]].map(|pair| pair.map(|at| arrays.address + (at * array_bytes) as u64));
        let books = parameters![counts.address, address_of(&job.floors)?, capacity];
        let terms = [address_of(&job.offsets)?, address_of(&job.row_lengths)?, address_of(&job.query_lengths)?];
        let scoring = parameters![terms[..], queries, cosine_slack(2 * words).to_bits()];

        let sift = match self.hopper_sift(words) {
            Some(sift) => Sift::InRegisters(sift),
            None => self.room_for_products(job)?,
        };
        let kernel = self.kernels.get(&Kernel::Shortlist, job.memory)?;
        kernel.launch(c"start", [queries.div_ceil(THREADS), 1], &parameters![books, entries[0][..], queries])?;
        let mut seen = 0;
        while seen < rows {
            let (end, lists) = ((GROWTH * seen).max(capacity).min(rows), parameters![books, entries[0][..]]);
            let rest = parameters![scoring, lists];
            match &sift {
                Sift::InRegisters(sift) => self.sift_in_registers(job, *sift, seen..end, &rest)?,
                Sift::ThroughMemory { products, longest } => limits::runs(end - seen, *longest)
                    .try_for_each(|(offset, count)| self.sift_block(job, [seen + offset, count], products, &rest))?,
            }
            let indices = if end == rows { address_of(&job.indices)? } else { NULL };
            kernel.launch(c"prune", [queries, 1], &parameters![lists, entries[1][..], wanted, indices])?;
            entries.reverse();
            seen = end;
        }
        Ok(())
    }

    fn sift_in_registers(&self, job: &Shortlist, sift: HopperSift, rows: Range<usize>, rest: &Words) -> Result<()> {
        /// Loading a block's queries takes as long as a few tiles.
        const TILES_PER_WAVE: usize = 64;
        const MAX_WAVES: usize = 8;
        let (across, tiles) = (job.indices.shape()[0].div_ceil(HopperSift::QUERIES), rows.len() / HopperSift::TILE);
        // A block fills a multiprocessor, so the grid stops just short of whole waves.
        let waves = (across * tiles / (self.processors * TILES_PER_WAVE)).clamp(1, MAX_WAVES);
        let parts = (waves * self.processors / across).clamp(1, tiles);
        let directions = [address_of(&job.queries)?, address_of(&job.rows)?];
        let words = parameters![directions[..], rows.start / HopperSift::TILE, tiles, *rest];
        self.kernels.get(&Kernel::HopperSift(sift), job.memory)?.launch(c"sift", [across, parts], &words)
    }

    fn room_for_products(&self, job: &Shortlist) -> Result<Sift> {
        let (bytes_per_row, room) = (2 * job.indices.shape()[0], job.memory.stats().room() / 2);
        let fitting = room.min(MAX_PRODUCT_BYTES) / bytes_per_row;
        let longest = fitting.clamp(1, job.rows.shape()[0]).next_multiple_of(Sketch::PLACES);
        let products = Scratch::new(job.memory, longest * bytes_per_row)?;
        // cuBLAS writes it all, but initcheck misses some of those writes, and would blame the kernel that reads them.
        self.context.zero(products.address, longest * bytes_per_row)?;
        Ok(Sift::ThroughMemory { products, longest })
    }

    fn sift_block(&self, job: &Shortlist, [first, count]: [usize; 2], products: &Scratch, rest: &Words) -> Result<()> {
        let ([queries, _], [_, words], packs) = (job.indices.dims(), job.rows.dims(), count / SIFT_WIDTH);
        let directions = [address_of(&job.queries)?, address_of(&job.rows)? + (first * words * 4) as u64];
        self.blas(job.memory)?.half_products([queries, count, 2 * words], directions, products.address)?;
        let grid = [packs.div_ceil(THREADS), queries.div_ceil(SIFT_QUERIES)];
        let words = parameters![products.address, packs, first, *rest];
        self.kernels.get(&Kernel::Shortlist, job.memory)?.launch(c"sift", grid, &words)
    }
}
