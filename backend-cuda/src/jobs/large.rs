//! Factorizations by cuSOLVER, of matrices too large for our own kernels.

use ndkeel_core::backend::job::{Cholesky, Eigh, Lu, Qr, Svd};
use ndkeel_core::backend::{Memory, Status, in_shrinking_runs};
use ndkeel_core::{DType, Result};

use super::staging::{InputForm, OutputForm, StagedBatch};
use crate::library::is_vendor_out_of_memory;
use crate::operand::{Matrices, TempMatrices};
use crate::vendor::{Solver, VendorBug};
use crate::{CudaBackend, limits};

/// cuSOLVER rounds differently in a shorter batch, so a batch is not split below this size, where that frees little.
const LEAST_RUN_BYTES: usize = 1 << 20;

/// Whether the batched routine beats one call for each matrix: it gives a matrix about one block.
fn suits_batched_eigh(work: &Matrices) -> bool {
    work.count > 1 && work.rows <= (work.count * 32).min(1024)
}

/// The batched routine has the latency of three or four single calls, and a lower peak rate.
fn suits_batched_cholesky(work: &Matrices) -> bool {
    work.count >= 4 && work.rows <= (work.count * 256).min(2048)
}

impl CudaBackend {
    pub(super) fn large_lu(&self, job: &Lu) -> Result<()> {
        let staged = self.stage(&job.a, InputForm::default(), &job.status, job.memory)?;
        let pivots = self.lu_in_panels(&staged, job.memory)?;
        staged.write_status(Status::Singular)?;
        staged.write_rows(&pivots, &job.rows)?;
        staged.write(&staged.work(), OutputForm::ALL, &job.factors)
    }

    pub(super) fn large_cholesky(&self, job: &Cholesky) -> Result<()> {
        let form = InputForm { hermitian: true, ..InputForm::default() };
        let staged = self.stage(&job.a, form, &job.status, job.memory)?;
        let (work, infos) = (staged.work(), staged.infos());
        if suits_batched_cholesky(&work) && !self.solver(job.memory)?.widens(work.dtype) {
            let addresses = self.list_addresses(&work, job.memory)?;
            let mut solver = self.solver(job.memory)?;
            for (first, count) in limits::runs(work.count, limits::max_batch(work.rows * work.rows)) {
                let arrays = [addresses.view().ptr_at(first), infos.ptr_at(first)];
                // SAFETY: both arrays have an entry for each staged matrix, and those are dense and square.
                unsafe { solver.cholesky_batch(work.dtype, work.rows, count, arrays)? };
            }
        } else {
            self.solver(job.memory)?.cholesky(job.memory, &work, &infos)?;
        }
        staged.check_pivots(&job.a)?;
        staged.write_status(Status::NotPositiveDefinite)?;
        staged.write(&work, OutputForm::LOWER, &job.lower)
    }

    pub(super) fn large_qr(&self, job: &Qr) -> Result<()> {
        let ([count, m, n], q_columns) = (job.a.dims(), job.q.shape()[2]);
        limits::at_most(m * q_columns, limits::ELEMENTS_32, "elements of Q")?;
        let form = InputForm { extra_columns: q_columns.saturating_sub(n), ..InputForm::SCALED };
        let staged = self.stage(&job.a, form, &job.status, job.memory)?;
        let taus = TempMatrices::new(job.memory, job.a.dtype(), [count, m.min(n), 1])?;
        let mut solver = self.solver(job.memory)?;
        solver.qr(job.memory, &staged.work(), &taus.view(), &staged.infos())?;
        staged.write_status(Status::NoConvergence)?;
        staged.write(&staged.work(), OutputForm::SCALED_UPPER, &job.r)?;
        let q = staged.first_columns(q_columns);
        solver.form_q(job.memory, &q, &taus.view(), &staged.infos())?;
        staged.write(&q, OutputForm::ALL, &job.q)
    }

    pub(super) fn large_eigh(&self, job: &Eigh) -> Result<()> {
        let [count, n, _] = job.a.dims();
        limits::at_most(n, limits::EIGH_SIZE, "rows")?;
        let values = TempMatrices::new(job.memory, job.values.dtype(), [count, 1, n])?;
        // The batched routine has failed at random in this dtype. So its vectors are probed even if they are not
        // wanted, and it gets no second try.
        let is_suspect = job.a.dtype() == DType::Complex32;
        let is_faulty = is_suspect && VendorBug::BatchedEigh.is_present(self.context.architecture())?;
        let attempt = |dithered| -> Result<_> {
            let form = InputForm { hermitian: true, dithered, ..InputForm::SCALED };
            let staged = self.stage(&job.a, form, &job.status, job.memory)?;
            let is_batched = suits_batched_eigh(&staged.work()) && !is_faulty && !(is_suspect && dithered);
            let vectors = job.vectors.is_some() || (is_suspect && is_batched);
            let longest = if is_batched { limits::max_eigh_batch(n) } else { 1 };
            self.eigh_in_runs(job.memory, &staged, &values.view(), vectors, longest)?;
            let passes = !vectors || staged.probe_orthonormal()?;
            Ok((staged, passes))
        };
        // On a matrix such as all ones, cuSOLVER can return vectors that are far from orthogonal.
        if let (staged, true) = attempt(false)? {
            return staged.write_eigh(job, &values.view());
        }
        attempt(true)?.0.write_eigh(job, &values.view())
    }

    /// Solves at most `longest` eigenproblems in one call, and fewer if the batched routine's workspace does not fit.
    fn eigh_in_runs(
        &self,
        memory: &Memory,
        staged: &StagedBatch,
        values: &Matrices,
        vectors: bool,
        longest: usize,
    ) -> Result<()> {
        let (mut solver, has_batched, mut outcome) = (self.solver(memory)?, Solver::has_batched_eigh()?, Ok(()));
        let group = (LEAST_RUN_BYTES / staged.work().slice(0, 1).span_bytes()).clamp(1, longest.max(1));
        in_shrinking_runs(values.count.div_ceil(group), longest / group, |first_group, groups| {
            if outcome.is_err() {
                return Ok(());
            }
            let first = first_group * group;
            let count = (groups * group).min(values.count - first);
            let [work, values, infos] = [staged.work(), *values, staged.infos()].map(|all| all.slice(first, count));
            let done = match count > 1 && has_batched {
                true => solver.eigh_batch(memory, &work, vectors, &values, &infos),
                false => solver.eigh(memory, &work, vectors, &values, &infos),
            };
            // The ledger refuses a workspace before any input is touched. If cuSOLVER itself runs out of memory, it may
            // have overwritten some, so that run must not be repeated.
            if !done.as_ref().is_err_and(is_vendor_out_of_memory) {
                return done;
            }
            outcome = done;
            Ok(())
        })?;
        outcome
    }

    /// By QR iteration, which is slow but sure. Core comes here only where its SVD by `eigh` gives up.
    pub(super) fn large_svd(&self, job: &Svd) -> Result<()> {
        let ([count, m, n], dtype, vectors) = (job.a.dims(), job.a.dtype(), job.vectors.is_some());
        limits::at_most(m * n, limits::SVD_ELEMENTS, "elements")?;
        let u = TempMatrices::new(job.memory, dtype, [count, m, n])?;
        let values = TempMatrices::new(job.memory, dtype.real(), [count, 1, n])?;
        let vh = TempMatrices::new(job.memory, dtype, [count, n, n])?;
        let factors @ [u, values, vh] = [&u.view(), &values.view(), &vh.view()];
        let staged = self.stage(&job.a, InputForm::SCALED, &job.status, job.memory)?;
        self.solver(job.memory)?.svd(job.memory, &staged.work(), vectors, factors, &staged.infos())?;
        staged.write_svd(job, [u, values, &vh.transposed()], false)
    }
}
