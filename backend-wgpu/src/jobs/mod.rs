//! Turns each job into dispatches.
//!
//! Three limits shape the plans. No operand of a dispatch may span more than one binding, which `tiling` sees to. No
//! thread may loop for long: lavapipe silently ends all of a shader's loops after 65,535 turns in total. And no
//! dispatch may take seconds, or a display driver's watchdog resets the GPU.

mod eliminate;
mod fft;
mod fold;
mod indexing;
mod jacobi;
mod map;
mod matmul;
mod qr;
mod sort;
mod staging;
mod walk;

use ndkeel_core::backend::{Memory, in_shrinking_runs};
use ndkeel_core::{DType, Result};

use crate::driver::Gpu;
use crate::kernel::Kernel;
use crate::region::{Element, Region};

/// The loop turns that a plan gives one thread in one dispatch, by a rough count.
const LOOP_BUDGET: usize = 1 << 14;
/// The work of one dispatch, in multiply-adds on `f32` in registers: about a second on a small GPU.
const WORK_BUDGET: u64 = 1 << 37;
/// In those units, an element's way to or from memory.
const ACCESS_COST: u64 = 16;
/// The workgroup size of kernels that do not say otherwise.
const THREADS: usize = 256;

/// How many items, of `cost` operations on `dtype` each, one dispatch may take.
fn affordable(dtype: DType, cost: u64) -> usize {
    let weight = match dtype {
        DType::Complex64 => 32,
        DType::F64 | DType::I64 | DType::U64 => 8,
        DType::Complex32 => 4,
        _ => 1,
    };
    usize::try_from(WORK_BUDGET / weight / cost.max(1)).unwrap_or(usize::MAX).max(1)
}

pub struct Planner<'a> {
    pub gpu: &'a Gpu,
    pub memory: &'a Memory,
}

impl Planner<'_> {
    fn scratch(&self, element: Element, shape: &[usize]) -> Result<Region> {
        Region::scratch(self.memory, element, shape)
    }

    /// Runs a kernel that gives each thread an item.
    fn for_items(&self, kernel: Kernel, items: usize) -> Result<()> {
        self.for_items_in_groups(kernel, items, THREADS)
    }

    fn for_items_in_groups(&self, kernel: Kernel, items: usize, threads: usize) -> Result<()> {
        self.gpu.launch(kernel.argument("items", items), items.div_ceil(threads))
    }

    /// Runs a kernel that is built on `team.wgsl`.
    fn for_teams(&self, kernel: Kernel, teams: usize, team: usize) -> Result<()> {
        const LONE_THREADS: usize = 64;
        let groups = if team == 1 { teams.div_ceil(LONE_THREADS) } else { teams };
        self.gpu.launch(kernel.constant("TEAM", team).argument("teams", teams), groups)
    }

    /// Calls `work` on runs of a batch, which is the first axis of every operand. A run fits the bindings, also with
    /// scratch arrays of `scratch_bytes` for each member, and shrinks if memory is short. So `work` must allocate
    /// before it changes an input.
    fn in_batches<const N: usize>(
        &self,
        operands: &[Region; N],
        scratch_bytes: usize,
        work: impl Fn([Region; N]) -> Result<()>,
    ) -> Result<()> {
        self.in_batches_of(usize::MAX, operands, scratch_bytes, work)
    }

    /// Likewise, with at most `most` members in a run.
    fn in_batches_of<const N: usize>(
        &self,
        most: usize,
        operands: &[Region; N],
        scratch_bytes: usize,
        work: impl Fn([Region; N]) -> Result<()>,
    ) -> Result<()> {
        let (batch, limit) = (operands[0].shape()[0], self.gpu.span_limit());
        if scratch_bytes > limit {
            return Err(self.gpu.past_binding(scratch_bytes));
        }
        let longest = self.gpu.tiling(&[batch], &operands.each_ref(), most.min(limit / scratch_bytes.max(1)))?.tile[0];
        in_shrinking_runs(batch, longest, |first, count| {
            work(operands.each_ref().map(|it| it.narrowed(0, first..first + count)))
        })
    }
}
