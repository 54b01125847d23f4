//! Matrix products and triangular solves.

use ndkeel_core::backend::Memory;
use ndkeel_core::backend::job::{Matmul, Triangle, TriangularSolve};
use ndkeel_core::{DType, Result};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use crate::kernel::{Kernel, Routine, Small, THREADS};
use crate::operand::{Divisor, Matrices, Scratch, parameters};
use crate::vendor::Fault;
use crate::{CudaBackend, limits};

/// Up to this size, cuBLAS's tiles are mostly padding.
const TINY: usize = 16;
/// From this many matrices on, a kernel for their very size is worth compiling.
const SPECIALISED_FROM: usize = 32;
/// From these sizes on, a product with a vector is left to a reduction: the sum's length, and the matrices' elements.
const LONG_ROW: usize = 64;
const LARGE_MATRIX: usize = 1 << 20;
/// From this size on, one triangular solve does as well as a batch of eight.
const LARGE_TRIANGLE: usize = 512;
/// The most that the copies of a broadcast operand take.
const MAX_COPY_BYTES: usize = 16 << 20;

/// The triangular solves for which cuBLAS has loaded its kernels, with the logarithms of their sizes.
#[derive(Default)]
pub struct SolvedKinds(Mutex<FxHashSet<(DType, Triangle, [u32; 3])>>);

/// A reduction reads a large matrix at the speed of memory, and cuBLAS's product with a vector does not.
pub fn prefers_reduction(job: &Matmul) -> bool {
    let ([count, m, n], k) = (job.out.dims(), job.a.shape()[2]);
    let is_specialised = count >= SPECIALISED_FROM && Small::new(Routine::Matmul, job.a.dtype(), [m, n, k]).is_some();
    !is_specialised && k >= LONG_ROW && job.out.size().saturating_mul(k) >= LARGE_MATRIX
}

impl CudaBackend {
    pub(crate) fn run_matmul(&self, job: &Matmul) -> Result<()> {
        let (a, b, out) = (Matrices::of(&job.a)?, Matrices::of(&job.b)?, Matrices::of(&job.out)?);
        if out.count >= SPECIALISED_FROM
            && let Some(small) = Small::new(Routine::Matmul, a.dtype, [a.rows, b.columns, a.columns])
        {
            let (blocks, words) = (out.count.div_ceil(small.members()), parameters![out.count, a, b, out.address]);
            return self.kernels.get(&Kernel::Small(small), job.memory)?.launch(c"matmul", [blocks, 1], &words);
        }
        if a.dtype.is_float() && a.rows.max(a.columns).max(b.columns) > TINY {
            let is_broadcast = out.count > 1 && (a.strides[0] == 0 || b.strides[0] == 0);
            if is_broadcast && Fault::BroadcastOperand.is_present(self.context.architecture()) {
                return self.multiply_copies(job.memory, [a, b], &out);
            }
            return self.blas(job.memory)?.matmul(&a, &b, &out);
        }
        let size = job.out.size();
        let words = parameters![a, b, out.address, Divisor(out.rows), Divisor(out.columns), a.columns, size];
        self.kernels.get(&Kernel::Matmul(a.dtype), job.memory)?.launch(c"matmul", [size.div_ceil(THREADS), 1], &words)
    }

    /// Multiplies in runs, in which each product has a copy of its own of a broadcast operand.
    fn multiply_copies(&self, memory: &Memory, operands: [Matrices; 2], out: &Matrices) -> Result<()> {
        let step_of = |operand: &Matrices| operand.members(0, 1).span_bytes().next_multiple_of(256);
        let bytes: usize = operands.iter().filter(|operand| operand.strides[0] == 0).map(step_of).sum();
        let run = (MAX_COPY_BYTES.min(memory.stats().room() / 2) / bytes).clamp(1, out.count);
        let copies_of = |operand: &Matrices| -> Result<_> {
            if operand.strides[0] != 0 || run == 1 {
                return Ok(None);
            }
            let (step, scratch) = (step_of(operand), Scratch::new(memory, run * step_of(operand))?);
            self.context.copy(scratch.address, operand.address, operand.span_bytes())?;
            for made in std::iter::successors(Some(1), |made| Some(2 * made)).take_while(|&made| made < run) {
                self.context.copy(
                    scratch.address + (made * step) as u64,
                    scratch.address,
                    made.min(run - made) * step,
                )?;
            }
            let mut copies = Matrices { address: scratch.address, ..*operand };
            copies.strides[0] = (step / operand.dtype.size()).cast_signed();
            Ok(Some((copies, scratch)))
        };
        let copies = [copies_of(&operands[0])?, copies_of(&operands[1])?];
        let mut blas = self.blas(memory)?;
        limits::runs(out.count, run).try_for_each(|(first, count)| {
            let [a, b] = [0, 1].map(|side| match &copies[side] {
                Some((copies, _)) => copies.members(0, count),
                None => operands[side].members(first, count),
            });
            blas.matmul(&a, &b, &out.members(first, count))
        })
    }

    /// A solve overwrites its operand, so it cannot be repeated if a kernel finds no room halfway.
    pub(crate) fn run_triangular_solve(&self, job: &TriangularSolve) -> Result<()> {
        let kind = (job.x.dtype(), job.triangle, job.x.dims().map(usize::ilog2));
        if self.solved_kinds.0.lock().contains(&kind) {
            return self.substitute(job);
        }
        drop(self.blas(job.memory)?);
        self.context.make_headroom(job.memory, 0)?;
        self.substitute(job)?;
        self.solved_kinds.0.lock().insert(kind);
        Ok(())
    }

    fn substitute(&self, job: &TriangularSolve) -> Result<()> {
        let (a, x) = (Matrices::of(&job.a)?, Matrices::of(&job.x)?);
        if x.count == 1 || x.rows.max(x.columns) >= LARGE_TRIANGLE * x.count.div_ceil(8) {
            let mut blas = self.blas(job.memory)?;
            return (0..x.count)
                .try_for_each(|i| blas.triangular_solve(job.triangle, &x, [a.member(i), x.member(i)], None));
        }
        let ((a_list, _a), (x_list, _x)) = (self.list_members(&a, job.memory)?, self.list_members(&x, job.memory)?);
        let mut blas = self.blas(job.memory)?;
        limits::runs(x.count, limits::batch_of(x.rows * x.rows.max(x.columns))).try_for_each(|(first, count)| {
            blas.triangular_solve(job.triangle, &x, [a_list.member(first), x_list.member(first)], Some(count))
        })
    }
}
