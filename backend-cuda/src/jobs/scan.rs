//! Running sums and products, and compression, which is a running count.

use ndkeel_core::Result;
use ndkeel_core::backend::Memory;
use ndkeel_core::backend::job::{Compress, Scan};

use super::expression::{DeviceExpression, PACK_BYTES, operand_of};
use super::reduce::item_bytes;
use crate::CudaBackend;
use crate::driver::DevicePtr;
use crate::kernel::{COMPRESS_DEPTH, Divisor, Kernel, LoadPlan, StridedArray, THREADS, signatures};
use crate::operand::{TempBuffer, ptr_of};

/// The bytes that a thread holds in the scan of long rows, where each tile waits for the earlier ones.
const CHAINED_BYTES: usize = 128;
/// The bytes that a thread holds in the other scans.
const UNCHAINED_BYTES: usize = 64;

/// The plan in which a thread holds about so many `bytes` at a time, whether loaded or computed.
fn plan_holding(bytes: usize, values: &DeviceExpression, width: usize) -> LoadPlan {
    let loaded: usize = values.inputs.iter().map(|input| input.dtype.size()).sum();
    let pack_bytes = width * loaded.max(values.program.dtype().size()).next_power_of_two();
    values.load_plan(values.shape.len() - 1, width, (bytes / pack_bytes).clamp(2, 16))
}

impl CudaBackend {
    pub(crate) fn run_scan(&self, job: &Scan) -> Result<()> {
        let ([rows, length, inner], fold) = (job.out.dims(), job.fold);
        if inner > 1 {
            return self.scan_columns(job);
        }
        let (values, out) = (DeviceExpression::of(&job.values)?, ptr_of(&job.out)?);
        let full = values.full_width();
        let rows_are_aligned = (rows == 1 || length.is_multiple_of(full)) && out.is_aligned_to(PACK_BYTES);
        let width = if values.shape.len() == 1 && rows_are_aligned { full } else { 1 };
        let item_bytes = item_bytes(fold, job.out.dtype());
        // With larger totals, so long a segment would leave registers for only one block.
        let thread_bytes = if item_bytes > job.out.dtype().size() { CHAINED_BYTES / 2 } else { CHAINED_BYTES };
        let plan = plan_holding(thread_bytes, &values, width);
        let tile = THREADS * plan.depth * width;
        if length >= tile {
            let (tiles, expression) = (length.div_ceil(tile), &values.argument(&plan));
            let kernel = self.kernels.get(&Kernel::ScanLongRows(plan, fold), job.memory)?;
            // Data that is prefetched further ahead than a sixth of L2 is evicted before its turn.
            let prefetch_tiles = self.l2_bytes / 6 / (THREADS * thread_bytes);
            let chain = self.chain_state(rows, tiles, item_bytes, job.memory)?;
            let chain_state = chain.ptr();
            let arguments = signatures::scan_long_rows { expression, length, tiles, prefetch_tiles, chain_state, out };
            // SAFETY: there is a block and a node of the chain for each tile, and packs are aligned in `out`.
            return unsafe { kernel.launch([rows * tiles, 1], arguments) };
        }
        let mut plan = plan_holding(UNCHAINED_BYTES, &values, width);
        // Enough lanes for a row's packs to be adjacent in memory, and no more depth than that leaves.
        let lanes = length.div_ceil(2 * width).min(32).next_power_of_two();
        plan.depth = plan.depth.min(if length <= 2 * lanes * width { 2 } else { 8 });
        let (expression, log_lanes) = (&values.argument(&plan), lanes.ilog2().into());
        let kernel = self.kernels.get(&Kernel::ScanShortRows(plan, fold), job.memory)?;
        let arguments = signatures::scan_short_rows { expression, length, rows, log_lanes, out };
        // SAFETY: the expression and `out` both have `rows` of `length`, and packs are aligned in `out`.
        unsafe { kernel.launch([rows.div_ceil(THREADS / lanes), 1], arguments) }
    }

    fn scan_columns(&self, job: &Scan) -> Result<()> {
        let ([outer, length, inner], values) = (job.out.dims(), DeviceExpression::of(&job.values)?);
        let (count, plan) = (outer * inner, plan_holding(UNCHAINED_BYTES, &values, 1));
        let mut split = self.split(count, length, plan.depth, inner);
        // Parts cost a second pass, which is more than a device that is half full loses.
        if split.blocks >= 2 * self.multiprocessors {
            (split.parts, split.part_steps) = (1, length);
        }
        let (expression, part_length) = (&values.argument(&plan), split.part_steps);
        let lines = &signatures::Lines { inner: Divisor(inner), count, length, part_length, lanes: split.lanes };
        let kernel = self.kernels.get(&Kernel::ScanColumns(plan, job.fold), job.memory)?;
        let totals = split.totals(count, job.fold, job.out.dtype(), job.memory)?;
        let (grid, parts, out) = ([split.blocks, split.parts], TempBuffer::ptr_or_null(&totals), ptr_of(&job.out)?);
        // SAFETY: `lines` describes the expression and `out`, and with several parts there is a total for each.
        unsafe {
            if split.parts > 1 {
                kernel.launch(grid, signatures::total_parts { expression, lines, parts })?;
            }
            if split.parts > 2 {
                let (part_count, lanes) = (split.parts, split.lanes_for_parts());
                let arguments = signatures::build_part_tree { parts, part_count, lanes, line_count: count };
                kernel.launch([count.div_ceil(THREADS / lanes), 1], arguments)?;
            }
            kernel.launch(grid, signatures::scan_columns { expression, lines, parts, out })
        }
    }

    /// The zeroed state of a chained scan that carries totals of `item_bytes`. See `chain.cuh`.
    fn chain_state(&self, lines: usize, tiles: usize, item_bytes: usize, memory: &Memory) -> Result<TempBuffer> {
        let state = TempBuffer::new(memory, size_of::<u64>() + lines * (tiles + tiles / 16) * 2 * item_bytes)?;
        state.zero(&self.context).map(|()| state)
    }

    pub(crate) fn run_compress(&self, job: &Compress) -> Result<()> {
        let mask = DeviceExpression::of(&job.keep)?;
        let plan = plan_holding(UNCHAINED_BYTES, &mask, 1);
        let (tiles, keep) = (mask.shape[0].div_ceil(THREADS * COMPRESS_DEPTH), &mask.argument(&plan));
        let kernel = self.kernels.get(&Kernel::Compress(plan, job.out.dtype()), job.memory)?;
        let chain = self.chain_state(1, tiles, size_of::<i64>(), job.memory)?;
        let positions = StridedArray { data: DevicePtr::NULL, dtype: job.out.dtype(), strides: [1][..].into() };
        let (values, out, capacity) =
            (job.values.as_ref().map_or(Ok(positions), operand_of)?, ptr_of(&job.out)?, job.out.size());
        let arguments = signatures::compress { keep, values, tiles, chain_state: chain.ptr(), out, capacity };
        // SAFETY: the mask and the values have one length, and the kernel writes no more than `capacity` elements.
        unsafe { kernel.launch([tiles, 1], arguments) }
    }
}
