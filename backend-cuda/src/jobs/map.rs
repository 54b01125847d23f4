//! Elementwise expressions and copies.

use ndkeel_core::Result;
use ndkeel_core::backend::job::Map;

use super::expression::{DeviceExpression, access_of, operand_of};
use crate::CudaBackend;
use crate::kernel::{Access, Divisor, Kernel, StridedArray, THREADS, signatures};

/// A transpose goes through tiles if both of its axes are at least this long.
const MIN_TILED_LENGTH: usize = 3;
/// A transpose goes through tiles if its matrices have at least so many elements.
const MIN_TILED_ELEMENTS: usize = 512;
/// The bytes of a tile.
const TILE_BYTES: usize = 16 << 10;
/// More tiles than this would not fit in shared memory.
const MAX_TILED_INPUTS: usize = 2;

impl CudaBackend {
    pub(crate) fn run_map(&self, job: &Map) -> Result<()> {
        let (values, out) = (DeviceExpression::of(&job.values)?, &operand_of(&job.out)?);
        let last = values.shape.len() - 1;
        if values.program.is_copy() && job.out.is_contiguous() && job.values.inputs[0].is_contiguous() {
            // SAFETY: both views are dense and of this size.
            return unsafe { self.context.copy(out.data, values.inputs[0].data, job.out.size() * out.dtype.size()) };
        }
        if let Some(axis) = transposed_axis(&values) {
            return self.map_in_tiles(job, axis);
        }
        let width =
            Some(values.full_width()).filter(|&width| access_of(out, last, width) == Access::Packed).unwrap_or(1);
        let plan = values.load_plan(last, width, if width == 1 { 4 } else { 2 });
        let (expression, packs) = (&values.argument(&plan), values.packs(&plan).iter().product::<usize>());
        let grid = [packs.div_ceil(THREADS * plan.depth), 1];
        let kernel = self.kernels.get(&Kernel::Map(plan), job.memory)?;
        // SAFETY: all operands have the expression's shape, and `out` is aligned for packs of this width.
        unsafe { kernel.launch(grid, signatures::map { expression, out, packs }) }
    }

    /// Maps in tiles over the last axis and `axis`, along which some inputs are dense.
    fn map_in_tiles(&self, job: &Map, axis: usize) -> Result<()> {
        let (mut values, mut out) = (DeviceExpression::of(&job.values)?, operand_of(&job.out)?);
        let last = values.shape.len() - 1;
        values.shape.swap(axis, last - 1);
        values.inputs.iter_mut().for_each(|input| input.strides.swap(axis, last - 1));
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
    // Swapping axes would change what a position means.
    (0..last).rev().find(helps).filter(|_| !values.program.reads_position())
}
