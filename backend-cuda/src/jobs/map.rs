//! Elementwise expressions and copies.

use ndkeel_core::Result;
use ndkeel_core::backend::job::Map;

use super::expression::{Operand, Source, divisors};
use crate::CudaBackend;
use crate::kernel::{Access, Kernel, THREADS};
use crate::operand::parameters;

/// A transpose goes through tiles if both of its axes are at least this long, and its matrices this large.
const TILED_FROM: [usize; 2] = [3, 512];
/// The bytes of a tile.
const TILE_BYTES: usize = 16 << 10;
/// More tiles than this would not fit in shared memory.
const MAX_TILED_INPUTS: usize = 2;

impl CudaBackend {
    pub(crate) fn run_map(&self, job: &Map) -> Result<()> {
        let (mut source, mut out) = (Source::of(&job.values)?, Operand::of(&job.out)?);
        let last = source.shape.len() - 1;
        if source.program.is_copy() && job.out.is_contiguous() && job.values.inputs[0].is_contiguous() {
            return self.context.copy(out.address, source.inputs[0].address, job.out.size() * out.dtype.size());
        }
        if let Some(axis) = transposed_axis(&source) {
            source.shape.swap(axis, last - 1);
            source.inputs.iter_mut().chain([&mut out]).for_each(|operand| operand.strides.swap(axis, last - 1));
            return self.map_in_tiles(job, &source, &out);
        }
        let width = Some(source.full_width()).filter(|&width| out.access(last, width) == Access::Packed).unwrap_or(1);
        let reading = source.reading(last, width, if width == 1 { 4 } else { 2 });
        let packs: usize = source.packs(&reading).iter().product();
        let (blocks, words) =
            (packs.div_ceil(THREADS * reading.depth), parameters![source.arguments(&reading), out, packs]);
        self.kernels.get(&Kernel::Map(reading), job.memory)?.launch(c"map", [blocks, 1], &words)
    }

    fn map_in_tiles(&self, job: &Map, source: &Source, out: &Operand) -> Result<()> {
        let last = source.shape.len() - 1;
        let mut reading = source.reading(last, 1, 8);
        let tiled = source.inputs.iter().zip(&mut reading.access).filter(|(input, _)| runs_along(input, last - 1));
        let mut widest = 0;
        for (input, access) in tiled.take(MAX_TILED_INPUTS) {
            *access = Access::Tiled;
            widest = widest.max(input.dtype.size());
        }
        let mut tiles = source.shape.clone();
        let tile = tile_for([tiles[last - 1], tiles[last]], TILE_BYTES / widest.max(4));
        tiles[last - 1..].iter_mut().zip(tile).for_each(|(len, side)| *len = len.div_ceil(side));
        let words = parameters![source.arguments(&reading), *out, divisors(&tiles)];
        let kernel = self.kernels.get(&Kernel::MapTiled(reading, tile), job.memory)?;
        kernel.launch(c"map", [tiles.iter().product(), 1], &words)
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
fn runs_along(input: &Operand, axis: usize) -> bool {
    input.strides[axis].unsigned_abs() == 1 && input.strides[input.strides.len() - 1].unsigned_abs() > 1
}

/// The axis along which a transposed input is dense, if tiles would help.
fn transposed_axis(source: &Source) -> Option<usize> {
    let last = source.shape.len() - 1;
    let helps = |&axis: &usize| {
        source.shape[axis].min(source.shape[last]) >= TILED_FROM[0]
            && source.shape[axis] * source.shape[last] >= TILED_FROM[1]
            && source.inputs.iter().any(|input| runs_along(input, axis))
    };
    // Swapping axes would change what a position means.
    (0..last).rev().find(helps).filter(|_| !source.program.reads_position())
}
