//! A product in single precision from factors that are split into halves: its scratch, and its three launches.

use ndkeel_core::Result;
use ndkeel_core::backend::{Memory, Offer};

use super::{cut_of, if_room, spare_bytes, steps_along};
use crate::driver::DevicePtr;
use crate::kernel::signatures::{self, Doubts, Halves};
use crate::kernel::{Kernel, ProductKernel, Storage, reals_in};
use crate::operand::Matrices;
use crate::{CudaBackend, limits};

const PANEL: usize = ProductKernel::PANEL;
/// The sizes of `Line` and `DoubtedTile` in `product/halves.cuh`.
const LINE_BYTES: usize = 8;
const DOUBT_BYTES: usize = 16;
/// A plain sum of fewer steps than this is so accurate that the tensor cores must truncate less to match it.
const SHORT_SUM: usize = 12;

/// The extent of a product, or of one block of it.
#[derive(Clone, Copy)]
struct Extent {
    parts: usize,
    steps: usize,
    count: usize,
    /// Those of the left factor and of the right one.
    panels: [usize; 2],
    are_shared: [bool; 2],
}

impl Extent {
    fn of([a, b]: &[Matrices; 2], parts: usize) -> Self {
        let panels = [a.rows, b.columns * reals_in(b.dtype)].map(|lines| lines.div_ceil(PANEL));
        Self { parts, steps: steps_along(a), count: a.count, panels, are_shared: [a, b].map(|it| it.strides[0] == 0) }
    }

    fn tiles(&self) -> usize {
        self.count * self.parts * self.panels[0] * self.panels[1]
    }

    fn distinct(&self, side: usize) -> usize {
        if self.are_shared[side] { 1 } else { self.count }
    }

    /// The bytes of each factor's steps and lines, and then of the doubts and their count.
    fn arrays(&self) -> [usize; 5] {
        let [left, right] = [0, 1].map(|side| self.distinct(side) * self.panels[side] * PANEL);
        let (steps, lines) = (self.steps * ProductKernel::STEP_BYTES, self.parts * LINE_BYTES);
        [left * steps, left * lines, right * steps, right * lines, (self.tiles() + 1) * DOUBT_BYTES]
    }

    fn bytes(&self) -> usize {
        self.arrays().iter().sum()
    }

    fn halved(&self) -> Self {
        let (mut half, longer) = (*self, usize::from(self.panels[1] > self.panels[0]));
        let axis = if half.count > 1 { &mut half.count } else { &mut half.panels[longer] };
        *axis = axis.div_ceil(2);
        half
    }
}

/// The submatrices of these rows and columns, each given as `(first, length)`.
fn block_of<'a>(matrices: &Matrices<'a>, rows: (usize, usize), columns: (usize, usize)) -> Matrices<'a> {
    matrices.corner_from([rows.0, columns.0]).first_columns(columns.1).transposed().first_columns(rows.1).transposed()
}

impl CudaBackend {
    /// `out` has a row-major matrix for each part of each product. If room is short, the product is made in blocks of
    /// whole tiles, which changes no bit. It is declined if those would leave most of the card idle.
    pub(super) fn multiply_in_halves(&self, memory: &Memory, [a, b]: [Matrices; 2], out: &Matrices) -> Result<Offer> {
        let (parts, spare) = (out.count / a.count, spare_bytes(memory));
        let mut block = Extent::of(&[a, b], parts);
        while block.bytes() > spare && block.tiles() > self.multiprocessors.max(parts) {
            block = block.halved();
        }
        let Some(scratch) = if_room(memory, block.bytes())? else { return Ok(Offer::Declined) };
        let inner = (0, a.columns);
        for (first, count) in limits::runs(a.count, block.count) {
            let (a, b, out) = (a.slice(first, count), b.slice(first, count), out.slice(first * parts, count * parts));
            for rows in limits::runs(a.rows, block.panels[0] * PANEL) {
                for columns in limits::runs(b.columns, block.panels[1] * PANEL / reals_in(b.dtype)) {
                    let factors = [block_of(&a, rows, inner), block_of(&b, inner, columns)];
                    // SAFETY: no block needs more scratch than the first.
                    unsafe { self.multiply_block(memory, factors, block_of(&out, rows, columns), scratch.ptr())? };
                }
            }
        }
        Ok(Offer::Taken)
    }

    /// # Safety
    ///
    /// `scratch` must have the bytes of this product's extent, aligned to 16.
    unsafe fn multiply_block(
        &self,
        memory: &Memory,
        [a, b]: [Matrices; 2],
        out: Matrices,
        scratch: DevicePtr,
    ) -> Result<()> {
        let extent @ Extent { parts, steps, panels, .. } = Extent::of(&[a, b], out.count / a.count);
        let (cut, tiles) = (cut_of(&a, &b, parts), extent.tiles());
        let array = |number: usize| scratch.byte_add(extent.arrays()[..number].iter().sum());
        let [left, right] = [0, 1].map(|side| Halves {
            steps: array(2 * side),
            lines: array(2 * side + 1),
            count: extent.distinct(side),
            panels: panels[side],
        });
        let doubts = Doubts { count: array(4), tiles: array(4).byte_add(DOUBT_BYTES) };

        let (a_storage, lines) = (Storage::of(&a), b.transposed());
        let split = ProductKernel::Split([a_storage, Storage::of(&lines)]);
        let multiply = ProductKernel::Halves { rounds: if steps / parts < SHORT_SUM { 2 } else { 1 } };
        let (columns, strips) = (ProductKernel::MAX_COLUMNS, PANEL / ProductKernel::MAX_COLUMNS);
        let settle = ProductKernel::Doubles { left: a_storage, columns, transposed: false };
        // A team of warps splits 32 lines, and each of its warps takes at least two steps.
        let warps = split.threads() / 32;
        let log_team = (steps / parts / 2).clamp(1, warps).ilog2();
        let blocks_for = |halves: &Halves, lines_per_panel: usize| {
            ((halves.count * parts * halves.panels * lines_per_panel / 32) << log_team).div_ceil(warps)
        };
        let (left_blocks, right_blocks) = (blocks_for(&left, PANEL), blocks_for(&right, PANEL / reals_in(b.dtype)));
        let settlers = (strips * tiles).min(ProductKernel::doubles_at_once(columns) * self.multiprocessors);

        let (kernel, log_team) =
            (|kernel| self.kernels.get(&Kernel::Product(kernel, a.dtype), memory), log_team.into());
        // SAFETY: the kernels are compiled for the factors' layouts, the sizes are those of the matrices, and the
        // caller vouches for the scratch.
        unsafe {
            let arguments = signatures::split_factors { a, b: lines, left, right, cut, left_blocks, log_team, doubts };
            kernel(split)?.launch([left_blocks + right_blocks, 1], arguments)?;
            let arguments = signatures::multiply_halves { left, right, out, cut, tiles, doubts };
            kernel(multiply)?.launch([tiles.min(self.multiprocessors), 1], arguments)?;
            kernel(settle)?.launch([settlers, 1], signatures::settle_doubts { a, b, out, cut, doubts })
        }
    }
}
