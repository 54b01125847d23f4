//! Reductions, and how they and scans share lines among threads.

use ndkeel_core::backend::Memory;
use ndkeel_core::backend::job::{Fold, Reduce, StatisticKind};
use ndkeel_core::{DType, Result};

use super::expression::DeviceExpression;
use crate::CudaBackend;
use crate::kernel::{Kernel, StridedArray, THREADS, signatures};
use crate::operand::{TempBuffer, ptr_of};

/// Kept axes shorter than this cannot give a warp adjacent elements.
const MIN_COLUMNS: usize = 4;
/// Shorter folds do not repay a kernel for the very length of their kept axis.
const MIN_SPANNED_STEPS: usize = 64;

/// The size of a sum's or a product's `Item`. See `fold.cuh` and `extended.cuh`.
pub(super) fn item_bytes(fold: Fold, dtype: DType) -> usize {
    let exponents = if dtype.is_complex() { 2 } else { 1 };
    if fold == Fold::Product && dtype.is_float() {
        2 * dtype.size() + exponents * size_of::<i64>()
    } else {
        dtype.size()
    }
}

/// How `lines` that each take `steps` are shared among blocks. See `Teams` in `fold.cuh`.
#[derive(Clone, Copy)]
pub(super) struct LineSplit {
    /// The threads that share a line.
    pub lanes: usize,
    /// The blocks that cover one part of all lines.
    pub blocks: usize,
    /// The parts into which each line is cut.
    pub parts: usize,
    pub part_steps: usize,
}

impl LineSplit {
    /// Room for the parts' totals of so many `outputs`, if there are several parts.
    pub fn totals(&self, outputs: usize, fold: Fold, dtype: DType, memory: &Memory) -> Result<Option<TempBuffer>> {
        /// The largest total of any fold but a product: the three sums of an `f64` norm, and their errors.
        const TOTAL_BYTES: usize = 48;
        let bytes = outputs * self.parts * item_bytes(fold, dtype).max(TOTAL_BYTES);
        (self.parts > 1).then(|| TempBuffer::new(memory, bytes)).transpose()
    }

    /// The lanes of a team that combines one output's parts.
    pub fn lanes_for_parts(&self) -> usize {
        self.parts.div_ceil(4).next_power_of_two().min(THREADS)
    }
}

impl CudaBackend {
    /// Shares out `lines` of so many `steps`, of which a lane takes `depth` at a time. `side_by_side` is how many lines
    /// lie adjacent in memory.
    pub(super) fn split(&self, lines: usize, steps: usize, depth: usize, side_by_side: usize) -> LineSplit {
        let useful = steps.div_ceil(depth).min(THREADS).next_power_of_two();
        let lanes = if side_by_side == 1 {
            // Lanes of several warps meet at barriers, which only longer work makes up for.
            useful.min(steps.div_ceil(4 * depth).max(32).next_power_of_two())
        } else {
            // As few lanes as fill the device, since merging them costs barriers, and never so many that a warp's
            // accesses scatter.
            let filling = (self.resident_threads / lines).clamp(1, THREADS).next_power_of_two();
            filling.min(useful).min(THREADS / side_by_side.min(32).next_power_of_two())
        };
        let (blocks, round) = (lines.div_ceil(THREADS / lanes), lanes * depth);
        // Two waves of blocks, so that none is left running alone for long; each with enough work to be worth a pass.
        let ample = (2 * self.resident_threads / THREADS / blocks).min(steps / (8 * round));
        // While multiprocessors stand idle, a block's rounds cost their latency, and a few of those outlast a launch.
        let spread = if steps >= 4 * round { (self.multiprocessors / blocks).min(steps / round) } else { 1 };
        let parts = ample.max(spread).max(1);
        let part_steps = steps.div_ceil(parts).next_multiple_of(round);
        LineSplit { lanes, blocks, parts: steps.div_ceil(part_steps), part_steps }
    }

    pub(crate) fn run_reduce(&self, job: &Reduce, statistic: Option<StatisticKind>, divisor: f64) -> Result<()> {
        let (values, kept) = (DeviceExpression::of(&job.values)?, job.kept);
        let last = values.shape.len() - 1;
        let spread = |axis: usize| values.inputs.iter().map(|input| input.strides[axis].unsigned_abs()).max();
        let columns = values.shape[kept - 1];
        let is_interleaved = |input: &StridedArray| input.strides[kept - 1].abs() < input.strides[last].abs();
        let by_columns = columns >= MIN_COLUMNS && (values.shape[last] == 1 || spread(kept - 1) < spread(last));
        // One thread then takes all of a short axis, and computes once what its elements have in common.
        let pack_spans_axis = !by_columns
            && (2..=MIN_COLUMNS).contains(&columns)
            && values.shape[last] >= MIN_SPANNED_STEPS
            && values.inputs.iter().any(is_interleaved);
        let full_width = if job.fold == Fold::Sum { values.summed_width() } else { values.full_width() };
        let (pack_axis, width) = match by_columns {
            true => (kept - 1, full_width.min(4)),
            false if pack_spans_axis => (kept - 1, columns),
            false if spread(last) > Some(1) => (last, 1),
            // The order in which floats are combined must not depend on their addresses.
            false if job.out.dtype().is_float() && matches!(job.fold, Fold::Sum | Fold::Product) => (last, full_width),
            false => (last, values.aligned_width(last, full_width)),
        };
        let mut plan = values.load_plan(pack_axis, width, 4);
        let packs = values.packs(&plan);
        let (slots, steps): (usize, usize) = (packs[..kept].iter().product(), packs[kept..].iter().product());
        // Without registers for loads that never happen, twice the threads fit. The results are the same.
        if steps == 1 && slots >= self.resident_threads {
            plan.depth = 1;
        }
        // Twice the depth, so that a team's final merge is a small share of its work.
        let split = self.split(slots, steps, 2 * plan.depth, if by_columns { packs[kept - 1].max(2) } else { 1 });

        let (outputs, out, expression) = (job.out.size(), ptr_of(&job.out)?, &values.argument(&plan));
        let is_fixed = |input: &StridedArray| input.strides[kept..].iter().all(|&stride| stride == 0);
        let fixed_inputs = values.inputs.iter().rev().fold(0, |bits, input| bits << 1 | usize::from(is_fixed(input)));
        let kernel = self.kernels.get(
            &Kernel::Reduce { plan, fold: job.fold, statistic, kept, pack_spans_axis, fixed_inputs },
            job.memory,
        )?;
        let totals = split.totals(outputs, job.fold, job.out.dtype(), job.memory)?;
        let (parts, LineSplit { lanes, part_steps, .. }) = (TempBuffer::ptr_or_null(&totals), split);
        let arguments = signatures::reduce { expression, slots, steps, part_steps, lanes, out, parts, divisor };
        // SAFETY: `slots` and `steps` cover the expression, and with several parts there is a total for each.
        unsafe { kernel.launch([split.blocks, split.parts], arguments)? };
        if split.parts == 1 {
            return Ok(());
        }
        let (part_count, lanes) = (split.parts, split.lanes_for_parts());
        let arguments = signatures::merge_parts { parts, part_count, lanes, outputs, out, divisor };
        // SAFETY: there are `part_count` totals for each element of `out`.
        unsafe { kernel.launch([outputs.div_ceil(THREADS / lanes), 1], arguments) }
    }
}
