//! Matrix products and triangular solves.

use ndkeel_core::Result;
use ndkeel_core::backend::declined;
use ndkeel_core::backend::job::{Matmul, TriangularSolve};

use crate::kernel::{Kernel, Routine, Small, THREADS};
use crate::operand::{Divisor, Matrices, parameters};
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

impl CudaBackend {
    pub(crate) fn run_matmul(&self, job: &Matmul) -> Result<()> {
        let (a, b, out) = (Matrices::of(&job.a)?, Matrices::of(&job.b)?, Matrices::of(&job.out)?);
        if out.count >= SPECIALISED_FROM
            && let Some(small) = Small::new(Routine::Matmul, a.dtype, [a.rows, b.columns, a.columns])
        {
            let (blocks, words) = (out.count.div_ceil(small.members()), parameters![out.count, a, b, out.address]);
            return self.kernels.get(&Kernel::Small(small), job.memory)?.launch(c"matmul", [blocks, 1], &words);
        }
        // A reduction reads a large matrix at the speed of memory, and cuBLAS's product with a vector does not.
        let elements = job.out.size().saturating_mul(a.columns);
        if out.rows.min(out.columns) == 1 && a.columns >= LONG_ROW && elements >= LARGE_MATRIX {
            return declined();
        }
        if a.dtype.is_float() && a.rows.max(a.columns).max(b.columns) > TINY {
            return self.blas(job.memory)?.matmul(&a, &b, &out);
        }
        let size = job.out.size();
        let words = parameters![a, b, out.address, Divisor(out.rows), Divisor(out.columns), a.columns, size];
        self.kernels.get(&Kernel::Matmul(a.dtype), job.memory)?.launch(c"matmul", [size.div_ceil(THREADS), 1], &words)
    }

    pub(crate) fn run_triangular_solve(&self, job: &TriangularSolve) -> Result<()> {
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
