//! Tall-and-skinny QR: factor each block of rows, then their stacked triangles, until one block is left. It is as
//! stable as factoring the whole, and each level has about half the rows of the last at most.
//!
//! Beside `a = q r`, a second matrix `b` may be reduced to `qᴴ b` on the way, so that `q` is not needed for that.

use super::memory_bound::MemoryBound;
use crate::base::{DType, Result};
use crate::linalg::Factors;
use crate::linalg::qr::{self, block_rows};
use crate::runtime::Tensor;
use crate::tiled::engine::{Attempt, HostArray, bytes, footprint};

/// The usual temporaries of factoring a block, as a multiple of it.
const TEMPORARIES: f64 = 4.0;

/// The sizes of a factorization.
#[derive(Clone, Copy)]
pub(super) struct QrTree {
    pub dtype: DType,
    /// The columns of `a`.
    pub width: usize,
    /// The columns of `b`, or 0.
    pub carried: usize,
}

/// A factorization whose `q` is still a product of its levels.
pub(super) struct TreeFactors<'a> {
    /// `r`, and then `qᴴ b` if there is a `b`.
    pub top: Vec<Tensor>,
    /// From the leaves up, each level's own `q`, with its number of blocks.
    levels: Vec<(HostArray<'a>, usize)>,
}

/// Makes a block of `a`, and of `b` if any, from the same rows of the sources.
pub(super) type MakeLeaf<'a> = &'a dyn Fn(Vec<Tensor>) -> Result<Vec<Tensor>>;

impl QrTree {
    /// The memory of a pass: for the triangles and what becomes of the last, and for each row of a block.
    fn cost(&self) -> (f64, f64) {
        let (own, carried) = (bytes(self.dtype, &[self.width]), bytes(self.dtype, &[self.carried]));
        (6.0 * (own + carried) * self.width as f64, footprint(own + carried, TEMPORARIES * own, own))
    }

    fn min_block_rows(&self) -> usize {
        self.width.saturating_mul(2).max(2)
    }

    pub fn least_room(&self) -> f64 {
        let (fixed, each) = self.cost();
        fixed + each * self.min_block_rows() as f64
    }

    /// The peak memory with the smallest blocks: that of a pass, or that of the root and the `last_step` on it.
    pub fn peak(&self, bound: &MemoryBound, last_step: f64) -> f64 {
        let (height, width) = (self.min_block_rows(), self.width);
        let in_pass = self.least_room() - TEMPORARIES * bytes(self.dtype, &[height, width]) + bound.qr(height, width);
        let root = bytes(self.dtype, &[width, width]) + bytes(self.dtype, &[width, self.carried]);
        in_pass.max(2.0 * root + last_step)
    }

    /// The leaf that factors `a v`, and carries `a` along.
    pub fn projecting(v: &Tensor) -> impl Fn(Vec<Tensor>) -> Result<Vec<Tensor>> {
        |rows| Ok(vec![rows[0].matmul(v)?, rows[0].clone()])
    }

    /// The leaf that brings the sources to the type of this tree.
    pub fn converting(self) -> impl Fn(Vec<Tensor>) -> Result<Vec<Tensor>> {
        move |tiles| tiles.iter().map(|tile| tile.cast(self.dtype)).collect()
    }

    /// Factors in one pass over the sources. If `q` will be needed, pass the `output` that it is for, which may hold
    /// `q` meanwhile.
    pub fn factor<'a>(
        &self,
        attempt: &Attempt,
        sources: &[HostArray],
        leaf: MakeLeaf,
        output: Option<&HostArray<'a>>,
    ) -> Result<TreeFactors<'a>> {
        let (fixed, each) = self.cost();
        let height = attempt.tile_len(fixed, each).max(self.min_block_rows());
        let (mut sources, mut leaf, mut stage, mut levels) = (sources.to_vec(), leaf, "qr", Vec::new());
        loop {
            let rows = sources[0].shape[0];
            // If there are several blocks, even ones have at least `width` rows each.
            let (blocks, rank) = (rows.div_ceil(height).max(1), rows.min(self.width));
            let place_q = |output| match levels.is_empty() {
                true => attempt.scratch_in(output, self.dtype, &[rows, rank]),
                false => attempt.scratch(self.dtype, &[rows, rank]),
            };
            let q = output.map(place_q).transpose()?;
            let widths = std::iter::once(self.width).chain((self.carried > 0).then_some(self.carried));
            let stacks = widths.map(|width| attempt.scratch(self.dtype, &[blocks * rank, width]));
            let stacks = stacks.collect::<Result<Vec<_>>>()?;

            let fetch = |block| sources.iter().map(|it| it.fetch_rows(&block_rows(rows, blocks, block))).collect();
            attempt.pass_fixed(stage, blocks, fetch, |block, tiles| {
                let operands = leaf(tiles)?;
                let [block_q, r] = qr::factor(&operands[0], Factors::Reduced)?.checked()?;
                let mut writebacks = vec![stacks[0].writeback_rows(block * rank, &r)?];
                for (b, stack) in operands.iter().zip(&stacks).skip(1) {
                    writebacks.push(stack.writeback_rows(block * rank, &block_q.adjoint()?.matmul(b)?)?);
                }
                let first_row = block_rows(rows, blocks, block).start;
                writebacks.extend(q.as_ref().map(|q| q.writeback_rows(first_row, &block_q)).transpose()?);
                Ok(writebacks)
            })?;
            levels.extend(q.map(|q| (q, blocks)));
            if blocks == 1 {
                let top = stacks.iter().map(|stack| attempt.load(&stack.fetch_all())).collect::<Result<_>>()?;
                return Ok(TreeFactors { top, levels });
            }
            (sources, leaf, stage) = (stacks, &Ok, "qr of triangles");
        }
    }
}

impl TreeFactors<'_> {
    /// Writes `q` times `right`, from the root down to the leaves.
    pub fn write_q_times(mut self, attempt: &Attempt, right: Tensor, out: &HostArray) -> Result<()> {
        let mut above = attempt.scratch(right.dtype(), right.shape())?;
        attempt.store(&above, &right)?;
        drop((right, self.top));
        while let Some((q, blocks)) = self.levels.pop() {
            let (rows, rank) = (q.shape[0], q.shape[1]);
            let below =
                if self.levels.is_empty() { out.clone() } else { attempt.scratch(out.dtype, &[rows, out.shape[1]])? };
            let fetch = |block: usize| {
                vec![
                    q.fetch_rows(&block_rows(rows, blocks, block)),
                    above.fetch_rows(&(block * rank..(block + 1) * rank)),
                ]
            };
            attempt.pass_fixed("form q", blocks, fetch, |block, tiles| {
                Ok(vec![below.writeback_rows(block_rows(rows, blocks, block).start, &tiles[0].matmul(&tiles[1])?)?])
            })?;
            above = below;
        }
        Ok(())
    }
}
