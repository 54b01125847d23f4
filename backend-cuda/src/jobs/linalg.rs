//! Factorizations: small matrices go to the kernels here, and the others to [`medium`] or [`large`](super::large).

use ndkeel_core::Result;
use ndkeel_core::backend::job::{Cholesky, Eigh, Lu, Pivots, Qr, Solve, Svd};
use ndkeel_core::backend::{Memory, Offer, View};

use super::medium;
use crate::CudaBackend;
use crate::driver::NULL;
use crate::kernel::{Kernel, Routine, Small};
use crate::operand::{Matrices, Words, address_of, address_or_null, parameters};

/// The kernel for `a`, if it is small enough for one.
fn small(routine: Routine, a: &View, k: usize) -> Option<Small> {
    let [_, m, n] = a.dims();
    Small::new(routine, a.dtype(), [m, n, k])
}

impl CudaBackend {
    fn factor_small(&self, small: Small, a: &View, status: &View, memory: &Memory, rest: &Words) -> Result<()> {
        let a = Matrices::of(a)?;
        let words = parameters![a.count, address_of(status)?, a, *rest];
        self.kernels.get(&Kernel::Small(small), memory)?.launch(
            c"factor",
            [a.count.div_ceil(small.members()), 1],
            &words,
        )
    }

    pub(crate) fn run_solve(&self, job: &Solve) -> Result<Offer> {
        let Some(small) = small(Routine::Lu, &job.a, job.b.shape()[2]) else { return Ok(Offer::Declined) };
        self.factor_small(
            small,
            &job.a,
            &job.status,
            job.memory,
            &parameters![Matrices::of(&job.b)?, address_of(&job.x)?, NULL],
        )
        .map(|()| Offer::Taken)
    }

    pub(crate) fn run_pivots(&self, job: &Pivots) -> Result<Offer> {
        let Some(small) = small(Routine::Pivots, &job.a, 0) else { return Ok(Offer::Declined) };
        let outputs = parameters![Matrices::of(&job.a)?, address_of(&job.pivots)?, NULL];
        self.factor_small(small, &job.a, &job.status, job.memory, &outputs).map(|()| Offer::Taken)
    }

    pub(crate) fn run_lu(&self, job: &Lu) -> Result<()> {
        let Some(small) = small(Routine::Lu, &job.a, 0) else {
            return if medium::suits_lu(job) { self.medium_lu(job) } else { self.large_lu(job) };
        };
        let outputs = parameters![Matrices::of(&job.a)?, address_of(&job.factors)?, address_of(&job.rows)?];
        self.factor_small(small, &job.a, &job.status, job.memory, &outputs)
    }

    pub(crate) fn run_cholesky(&self, job: &Cholesky) -> Result<()> {
        let Some(small) = small(Routine::Cholesky, &job.a, 0) else {
            return if medium::suits_cholesky(job) { self.medium_cholesky(job) } else { self.large_cholesky(job) };
        };
        self.factor_small(small, &job.a, &job.status, job.memory, &parameters![address_of(&job.lower)?])
    }

    pub(crate) fn run_qr(&self, job: &Qr) -> Result<()> {
        let Some(small) = small(Routine::Qr, &job.a, job.q.shape()[2]) else {
            return if medium::suits_qr(job) { self.medium_qr(job) } else { self.large_qr(job) };
        };
        self.factor_small(
            small,
            &job.a,
            &job.status,
            job.memory,
            &parameters![address_of(&job.q)?, address_of(&job.r)?],
        )
    }

    pub(crate) fn run_eigh(&self, job: &Eigh) -> Result<()> {
        let Some(small) = small(Routine::Eigh, &job.a, 0) else {
            let kernel = medium::eigh_kernel(job.a.dtype(), job.a.shape()[1]);
            return kernel.map_or_else(|| self.large_eigh(job), |it| self.medium_eigh(job, &it));
        };
        let outputs = parameters![address_of(&job.values)?, address_or_null(job.vectors.as_ref())?];
        self.factor_small(small, &job.a, &job.status, job.memory, &outputs)
    }

    pub(crate) fn run_svd(&self, job: &Svd) -> Result<()> {
        let Some(small) = small(Routine::Svd, &job.a, 0) else {
            return if medium::suits_svd(job) { self.medium_svd(job) } else { self.large_svd(job) };
        };
        let factor = |which: usize| address_or_null(job.vectors.as_ref().map(|vectors| &vectors[which]));
        let outputs = parameters![address_of(&job.values)?, factor(0)?, factor(1)?];
        self.factor_small(small, &job.a, &job.status, job.memory, &outputs)
    }
}
