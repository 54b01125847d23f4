//! The temporary memory that factoring a single matrix takes: the copies that [`large`](super::large) stages, and the
//! workspace that cuSOLVER asks for.

use ndkeel_core::Result;
use ndkeel_core::backend::job::{Factorization, ScratchBound};

use super::medium;
use crate::kernel::{SmallKernel, SmallRoutine};
use crate::operand::Matrices;
use crate::{CudaBackend, limits};

impl CudaBackend {
    pub(crate) fn bound_scratch(&self, job: &ScratchBound) -> Result<usize> {
        let ScratchBound { factorization, dtype, shape: [m, n], memory, .. } = *job;
        let is_svd = matches!(factorization, Factorization::SingularValues | Factorization::Svd);
        let takes_block = |routine| medium::beats_small(routine, [1, n], self.multiprocessors);
        let is_staged = (is_svd && takes_block(SmallRoutine::Svd))
            || (factorization == Factorization::Eigh && takes_block(SmallRoutine::Eigh));
        if m.max(n) <= SmallKernel::LIMIT && !is_staged {
            return Ok(0);
        }
        // cuSOLVER's workspace queries are not to be trusted past 32 bits.
        if m.saturating_mul(n) > limits::ELEMENTS_32 {
            return Ok(job.usual());
        }
        // Staging keeps a few numbers for each row and column.
        let staged = job.matrix_bytes() + 2 * (m + n) * dtype.size().max(8);
        if factorization == Factorization::Eigh && medium::suits_eigh(dtype, n) {
            return Ok(staged);
        }
        if is_svd && medium::suits_svd([1, m, n]) {
            return Ok(staged + n * n * dtype.size());
        }
        let (a, taus, values) =
            (Matrices::empty(dtype, m, n), Matrices::empty(dtype, m.min(n), 1), Matrices::empty(dtype.real(), 1, n));
        let (factors, unused) = ([&a, &values, &Matrices::empty(dtype, n, n)], &values);
        let workspace = self.solver(memory)?.largest_workspace(|solver| match factorization {
            Factorization::Lu => solver.lu(memory, &a, unused, unused),
            Factorization::Cholesky => solver.cholesky(memory, &a, unused),
            Factorization::Qr => {
                solver.qr(memory, &a, &taus, unused)?;
                solver.form_q(memory, &Matrices::empty(dtype, m, m.min(n)), &taus, unused)
            }
            Factorization::Eigh => solver.eigh(memory, &a, true, &values, unused),
            // Past its limit, this routine is never called.
            Factorization::SingularValues | Factorization::Svd if m * n > limits::SVD_ELEMENTS => Ok(()),
            Factorization::SingularValues => solver.svd(memory, &a, false, factors, unused),
            Factorization::Svd => solver.svd(memory, &a, true, factors, unused),
        })?;
        let vectors = if is_svd { (m + n) * n * dtype.size() } else { 0 };
        Ok(staged + vectors + workspace)
    }
}
