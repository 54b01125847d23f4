//! Factorizations: small matrices go to the kernels in `kernels/small/`, and the others to [`medium`] or
//! [`large`](super::large).

use ndkeel_core::backend::job::{Cholesky, Eig, Eigh, Factorization, Lu, Pivots, Qr, Solve, Svd};
use ndkeel_core::backend::{Memory, Offer, View};
use ndkeel_core::{DType, Result};

use super::medium;
use crate::driver::DevicePtr;
use crate::kernel::signatures::{small_cholesky, small_eig, small_eigh, small_lu, small_qr, small_svd};
use crate::kernel::{Kernel, Launcher, SmallKernel, SmallRoutine};
use crate::operand::{Matrices, ptr_of, ptr_or_null};
use crate::{CudaBackend, limits};

/// With fewer columns and fewer elements than these, cuSOLVER's QR beats the launches of several rounds of products.
const MANY_COLUMNS: usize = 384;
const MANY_ELEMENTS: usize = 1 << 23;

impl CudaBackend {
    /// The kernel that is compiled for the size of `a`, and its grid, if `a` is small enough and a block each is
    /// slower.
    fn small<'a>(
        &self,
        routine: SmallRoutine,
        a: &View,
        k: usize,
        memory: &'a Memory,
    ) -> Result<Option<(Launcher<'a>, [usize; 2])>> {
        let [batch, m, n] = a.dims();
        if medium::beats_small(routine, [batch, n], self.multiprocessors) {
            return Ok(None);
        }
        let Some(small) = SmallKernel::new(routine, a.dtype(), [m, n, k]) else { return Ok(None) };
        Ok(Some((self.kernels.get(&Kernel::Small(small), memory)?, [batch.div_ceil(small.per_block()), 1])))
    }

    pub(crate) fn is_faster_by_products(&self, of: Factorization, dtype: DType, dims @ [_, m, n]: [usize; 3]) -> bool {
        match of {
            Factorization::Qr => {
                let has_fast_products = dtype != dtype.double() || self.has_fast_doubles;
                has_fast_products
                    && (n >= MANY_COLUMNS || m.saturating_mul(n) >= MANY_ELEMENTS)
                    && !medium::suits_qr(dims)
            }
            Factorization::Svd | Factorization::SingularValues => n <= limits::EIGH_SIZE && !medium::is_best_svd(dims),
            Factorization::Lu | Factorization::Cholesky | Factorization::Eigh => false,
        }
    }

    pub(crate) fn run_solve(&self, job: &Solve) -> Result<Offer> {
        let Some((kernel, grid)) = self.small(SmallRoutine::Lu, &job.a, job.b.shape()[2], job.memory)? else {
            return self.medium_solve(&job.a, Some(&job.b), &job.x, &job.status, job.memory);
        };
        let (a, b, status, out) = (Matrices::of(&job.a)?, Matrices::of(&job.b)?, ptr_of(&job.status)?, ptr_of(&job.x)?);
        // SAFETY: the kernel is compiled for the job's sizes. With right-hand sides, it does not write `rows`.
        unsafe { kernel.launch(grid, small_lu { batch: a.count, status, a, b, out, rows: DevicePtr::NULL })? };
        Ok(Offer::Taken)
    }

    pub(crate) fn run_pivots(&self, job: &Pivots) -> Result<Offer> {
        let Some((kernel, grid)) = self.small(SmallRoutine::Pivots, &job.a, 0, job.memory)? else {
            return self.medium_solve(&job.a, None, &job.pivots, &job.status, job.memory);
        };
        let (a, status, out) = (Matrices::of(&job.a)?, ptr_of(&job.status)?, ptr_of(&job.pivots)?);
        // SAFETY: the kernel is compiled for the job's sizes. For pivots, it neither reads `b` nor writes `rows`.
        unsafe { kernel.launch(grid, small_lu { batch: a.count, status, a, b: a, out, rows: DevicePtr::NULL })? };
        Ok(Offer::Taken)
    }

    pub(crate) fn run_lu(&self, job: &Lu) -> Result<()> {
        let Some((kernel, grid)) = self.small(SmallRoutine::Lu, &job.a, 0, job.memory)? else {
            return if medium::suits_lu(job) { self.medium_lu(job) } else { self.large_lu(job) };
        };
        let (a, status) = (Matrices::of(&job.a)?, ptr_of(&job.status)?);
        let (out, rows) = (ptr_of(&job.factors)?, ptr_of(&job.rows)?);
        // SAFETY: the kernel is compiled for the job's sizes. Without right-hand sides, it does not read `b`.
        unsafe { kernel.launch(grid, small_lu { batch: a.count, status, a, b: a, out, rows }) }
    }

    pub(crate) fn run_cholesky(&self, job: &Cholesky) -> Result<()> {
        let Some((kernel, grid)) = self.small(SmallRoutine::Cholesky, &job.a, 0, job.memory)? else {
            return if medium::suits_cholesky(job) { self.medium_cholesky(job) } else { self.large_cholesky(job) };
        };
        let (a, status, lower) = (Matrices::of(&job.a)?, ptr_of(&job.status)?, ptr_of(&job.lower)?);
        // SAFETY: the kernel is compiled for the job's sizes.
        unsafe { kernel.launch(grid, small_cholesky { batch: a.count, status, a, lower }) }
    }

    pub(crate) fn run_qr(&self, job: &Qr) -> Result<()> {
        let Some((kernel, grid)) = self.small(SmallRoutine::Qr, &job.a, job.q.shape()[2], job.memory)? else {
            return if medium::suits_qr(job.a.dims()) { self.medium_qr(job) } else { self.large_qr(job) };
        };
        let (a, status, q, r) = (Matrices::of(&job.a)?, ptr_of(&job.status)?, ptr_of(&job.q)?, ptr_of(&job.r)?);
        // SAFETY: the kernel is compiled for the job's sizes.
        unsafe { kernel.launch(grid, small_qr { batch: a.count, status, a, q, r }) }
    }

    pub(crate) fn run_eigh(&self, job: &Eigh) -> Result<()> {
        let Some((kernel, grid)) = self.small(SmallRoutine::Eigh, &job.a, 0, job.memory)? else {
            let suits_medium = medium::suits_eigh(job.a.dtype(), job.a.shape()[1]);
            return if suits_medium { self.medium_eigh(job) } else { self.large_eigh(job) };
        };
        let (a, status) = (Matrices::of(&job.a)?, ptr_of(&job.status)?);
        let (values, vectors) = (ptr_of(&job.values)?, ptr_or_null(job.vectors.as_ref())?);
        // SAFETY: the kernel is compiled for the job's sizes.
        unsafe { kernel.launch(grid, small_eigh { batch: a.count, status, a, values, vectors }) }
    }

    pub(crate) fn run_eig(&self, job: &Eig) -> Result<()> {
        let Some((kernel, grid)) = self.small(SmallRoutine::Eig, &job.a, 0, job.memory)? else {
            return self.large_eig(job);
        };
        let (a, status) = (Matrices::of(&job.a)?, ptr_of(&job.status)?);
        let (values, vectors) = (ptr_of(&job.values)?, ptr_or_null(job.vectors.as_ref())?);
        // SAFETY: the kernel is compiled for the job's sizes.
        unsafe { kernel.launch(grid, small_eig { batch: a.count, status, a, values, vectors }) }
    }

    pub(crate) fn run_svd(&self, job: &Svd) -> Result<()> {
        let Some((kernel, grid)) = self.small(SmallRoutine::Svd, &job.a, 0, job.memory)? else {
            return if medium::suits_svd(job.a.dims()) { self.medium_svd(job) } else { self.large_svd(job) };
        };
        let (a, status, values) = (Matrices::of(&job.a)?, ptr_of(&job.status)?, ptr_of(&job.values)?);
        let factor = |which: usize| ptr_or_null(job.vectors.as_ref().map(|vectors| &vectors[which]));
        let (u, vh) = (factor(0)?, factor(1)?);
        // SAFETY: the kernel is compiled for the job's sizes.
        unsafe { kernel.launch(grid, small_svd { batch: a.count, status, a, values, u, vh }) }
    }
}
