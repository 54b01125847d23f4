//! Elementwise expressions and copies.

use ndkeel_core::Result;
use ndkeel_core::backend::ProgramLimits;
use ndkeel_core::backend::job::Map;

use super::expression::{DeviceExpression, access_of, is_narrow, operand_of};
use crate::CudaBackend;
use crate::kernel::{Access, Divisor, Kernel, LoadPlan, ResultArrays, StridedArray, THREADS, signatures};
use crate::operand::ptr_of;

/// A smaller map cannot fill the device, and is quickest, to run and to compile, with one element for each thread.
const SMALL_MAP: usize = 1 << 15;
/// A transpose goes through tiles if both of its axes are at least this long.
const MIN_TILED_LENGTH: usize = 3;
/// A transpose goes through tiles if its matrices have at least so many elements.
const MIN_TILED_ELEMENTS: usize = 512;
/// The bytes of a tile.
const TILE_BYTES: usize = 16 << 10;
/// More tiles than this would not fit in shared memory.
const MAX_TILED_INPUTS: usize = 2;

/// Up to this weight of arithmetic, a thread has registers to spare.
const LIGHT_PROGRAM: usize = 24;
/// A broadcast input of this size is unlikely to be in a cache when it is needed again.
const UNCACHED_BYTES: usize = 4 << 20;
/// The elements in a pack of a row. It is the same for all dtypes, so that no input changes the order of a fold.
const ROW_WIDTH: usize = 4;
/// The most packs of a row that a thread holds.
const ROW_DEPTH: usize = 4;

pub fn program_limits() -> ProgramLimits {
    let mut limits = ProgramLimits::default();
    (limits.outputs, limits.row_length) = (limits.operands / 2, THREADS * ROW_DEPTH * ROW_WIDTH);
    limits
}

impl CudaBackend {
    pub(crate) fn run_map(&self, job: &Map) -> Result<()> {
        let (values, out) = (DeviceExpression::of(&job.values)?, &job.outs[0]);
        let (last, size) = (values.shape.len() - 1, out.size());
        if values.program.folds_rows() {
            return self.map_rows(job, &values);
        }
        let is_small = size < SMALL_MAP;
        if !is_small && values.program.is_copy() && out.is_contiguous() && job.values.inputs[0].is_contiguous() {
            // SAFETY: both views are dense and of this size.
            return unsafe { self.context.copy(ptr_of(out)?, values.inputs[0].data, size * out.dtype().size()) };
        }
        if let Some(axis) = transposed_axis(&values).filter(|_| job.outs.len() == 1) {
            return self.map_in_tiles(job, axis);
        }
        let mut plan = if is_small {
            values.load_plan(last, 1, 1)
        } else if let Some((axis, width)) = shared_axis(&values) {
            values.load_plan(axis, width, if values.arithmetic > LIGHT_PROGRAM { 1 } else { 2 })
        } else {
            // Packs would spread each of a warp's scattered loads over even more cache lines.
            let is_scattered = |it: &StridedArray| {
                it.strides[last].abs() > 1 && it.strides[last].unsigned_abs() * it.dtype.size() >= 8
            };
            let full = values.mapped_width();
            let mut width = if values.inputs.iter().any(is_scattered) { 1 } else { full };
            while width > 1 && !are_packed(job, width)? {
                width /= 2;
            }
            values.load_plan(last, width, if width > 1 && width == full { 2 } else { 4 })
        };
        plan.is_narrow &= is_narrow(job.outs[0].shape(), job.outs[0].strides());
        let (expression, packs) = (&values.argument(&plan), values.packs(&plan).iter().product::<usize>());
        let outs = outputs_of(job)?;
        let grid = [packs.div_ceil(THREADS * plan.depth), 1];
        let kernel = self.kernels.get(&Kernel::Map(plan), job.memory)?;
        // SAFETY: all operands have the expression's shape, and the outputs are aligned for packs of this width.
        unsafe { kernel.launch(grid, signatures::map { expression, outs, packs }) }
    }

    fn map_rows(&self, job: &Map, values: &DeviceExpression) -> Result<()> {
        let last = values.shape.len() - 1;
        let (rows, written) = (values.shape[..last].iter().product::<usize>(), job.outs[0].shape()[last]);
        let packs = values.shape[last].div_ceil(ROW_WIDTH).next_power_of_two();
        // A deep thread shares the cost of each fold among more elements, but a heavy program then runs out of
        // registers.
        let work =
            if values.has_tables() { usize::MAX } else { values.row_arithmetic() * values.widest_bytes().div_ceil(4) };
        let wanted =
            if work <= LIGHT_PROGRAM && packs > 64 { ROW_DEPTH } else { 1 + usize::from(work <= 3 * LIGHT_PROGRAM) };
        let depth = wanted.clamp(packs.div_ceil(THREADS), packs);
        let lanes = packs / depth;
        let mut plan = LoadPlan { depth, ..values.load_plan(last, ROW_WIDTH, depth) };
        plan.is_narrow &= is_narrow(job.outs[0].shape(), job.outs[0].strides());
        let (expression, out_is_packed) = (&values.argument(&plan), are_packed(job, ROW_WIDTH)?);
        let outs = outputs_of(job)?;
        let kernel = self.kernels.get(&Kernel::MapRows { plan, lanes, out_is_packed }, job.memory)?;
        let arguments = signatures::map_rows { expression, outs, rows, written };
        // SAFETY: the inputs have the expression's shape, and the outputs `written` elements of each row.
        unsafe { kernel.launch([rows.div_ceil(THREADS / lanes), 1], arguments) }
    }

    /// Maps in tiles over the last axis and `axis`, along which some inputs are dense.
    fn map_in_tiles(&self, job: &Map, axis: usize) -> Result<()> {
        let (mut values, mut out) = (DeviceExpression::of(&job.values)?, operand_of(&job.outs[0])?);
        let last = values.shape.len() - 1;
        values.swap_axes(axis, last - 1);
        out.strides.swap(axis, last - 1);
        let mut plan = values.load_plan(last, 1, 8);
        let tiled = values.inputs.iter().zip(&mut plan.access).filter(|(input, _)| runs_along(input, last - 1));
        let mut widest = 0;
        for (input, access) in tiled.take(MAX_TILED_INPUTS) {
            *access = Access::Tiled;
            widest = widest.max(input.dtype.size());
        }
        let mut tiles = values.shape.clone();
        let tile = tile_for([tiles[last - 1], tiles[last]], TILE_BYTES / widest.max(4));
        tiles[last - 1..].iter_mut().zip(tile).for_each(|(len, side)| *len = len.div_ceil(side));
        let (expression, grid) = (&values.argument(&plan), [tiles.iter().product(), 1]);
        let tiles = signatures::Tiles { shape: Divisor::each(&tiles) };
        let kernel = self.kernels.get(&Kernel::MapTiled(plan, tile), job.memory)?;
        // SAFETY: all operands have the expression's shape, with the same two axes swapped, and the tiles cover it.
        unsafe { kernel.launch(grid, signatures::map_tiled { expression, out: &out, tiles }) }
    }
}

/// An outer axis along which costly inputs broadcast, and the width of packs along it.
fn shared_axis(values: &DeviceExpression) -> Option<(usize, usize)> {
    let (shape, last) = (&values.shape, values.shape.len() - 1);
    let is_costly = |input: &&StridedArray| {
        let distinct: usize =
            shape.iter().zip(&input.strides).filter(|(_, stride)| **stride != 0).map(|it| it.0).product();
        input.strides[last].abs() > 1 || (input.strides[last] != 0 && distinct * input.dtype.size() >= UNCACHED_BYTES)
    };
    let sharers = |axis: usize| values.inputs.iter().filter(|it| it.strides[axis] == 0).filter(is_costly).count();
    let fills_warps = |axis: usize| shape[axis + 1..].iter().product::<usize>() >= 64;
    let axis = (0..last).filter(|&axis| fills_warps(axis) && sharers(axis) > 0).max_by_key(|&axis| sharers(axis))?;
    let width = if matches!(shape[axis], 5 | 6 | 9) { 3 } else { shape[axis].min(4) };
    (values.arithmetic <= 8 * LIGHT_PROGRAM).then_some((axis, width))
}

/// Whether all outputs take whole packs of this width along the last axis.
fn are_packed(job: &Map, width: usize) -> Result<bool> {
    let last = job.values.shape.len() - 1;
    job.outs.iter().try_fold(true, |all, out| Ok(all && access_of(&operand_of(out)?, last, width) == Access::Packed))
}

fn outputs_of<'a>(job: &Map<'a>) -> Result<signatures::Outputs<'a>> {
    let mut arrays = ResultArrays(Default::default());
    for out in job.outs {
        arrays.0.push(ptr_of(out)?);
    }
    Ok(signatures::Outputs { arrays, strides: operand_of(&job.outs[0])?.strides })
}

/// The rows and columns of a tile of at most so many `elements`: nearly square, so that lines are long both ways,
/// unless the matrix is thinner than that.
fn tile_for([rows, columns]: [usize; 2], elements: usize) -> [usize; 2] {
    let thin = rows.min(columns).next_power_of_two().clamp(4, 1 << (elements.ilog2() / 2));
    let long = (elements / thin).min(rows.max(columns).next_power_of_two()).max(4 * THREADS / thin);
    if rows < columns { [thin, long] } else { [long, thin] }
}

/// Whether an input is dense along `axis`, and scattered along the last.
fn runs_along(input: &StridedArray, axis: usize) -> bool {
    input.strides[axis].unsigned_abs() == 1 && input.strides[input.strides.len() - 1].unsigned_abs() > 1
}

/// The axis along which a transposed input is dense, if tiles would help.
fn transposed_axis(values: &DeviceExpression) -> Option<usize> {
    let last = values.shape.len() - 1;
    let helps = |&axis: &usize| {
        values.shape[axis].min(values.shape[last]) >= MIN_TILED_LENGTH
            && values.shape[axis] * values.shape[last] >= MIN_TILED_ELEMENTS
            && values.inputs.iter().any(|input| runs_along(input, axis))
    };
    (0..last).rev().find(helps)
}
