//! Factorizations by cuSOLVER, of matrices too large for our own kernels.

use ndkeel_core::backend::job::{Cholesky, Eigh, Lu, Qr, Svd};
use ndkeel_core::backend::{Status, in_shrinking_runs};
use ndkeel_core::{DType, ErrorKind, Result};

use super::staging::{Form, Output, Staged};
use crate::operand::Matrices;
use crate::{CudaBackend, limits};

/// Whether a batched routine beats one call for each matrix: it gives a matrix about one block.
fn suits_batched_routine(work: &Matrices) -> bool {
    work.count > 1 && work.rows <= (work.count * 32).min(1024)
}

impl CudaBackend {
    pub(super) fn large_lu(&self, job: &Lu) -> Result<()> {
        let staged = self.stage(&job.a, Form::default(), &job.status, job.memory)?;
        let (work, codes) = (&staged.work, &staged.codes);
        let (exchanges, _held) = Matrices::scratch(job.memory, DType::I64, [work.count, work.rows, 1])?;
        self.solver(job.memory)?.lu(job.memory, work, &exchanges, codes)?;
        staged.judge(Status::Singular)?;
        staged.publish_rows(&exchanges, &job.rows)?;
        staged.publish(work, Output::ALL, &job.factors)
    }

    pub(super) fn large_cholesky(&self, job: &Cholesky) -> Result<()> {
        let staged = self.stage(&job.a, Form { hermitian: true, ..Form::default() }, &job.status, job.memory)?;
        let (work, codes) = (&staged.work, &staged.codes);
        if suits_batched_routine(work) {
            let (members, _held) = self.list_members(work, job.memory)?;
            let mut solver = self.solver(job.memory)?;
            for (first, count) in limits::runs(work.count, limits::batch_of(work.rows * work.rows)) {
                solver.cholesky_batch(work.dtype, work.rows, count, [members.member(first), codes.member(first)])?;
            }
        } else {
            self.solver(job.memory)?.cholesky(job.memory, work, codes)?;
        }
        staged.judge(Status::NotPositiveDefinite)?;
        staged.publish(work, Output::LOWER, &job.lower)
    }

    pub(super) fn large_qr(&self, job: &Qr) -> Result<()> {
        let ([count, m, n], q_columns) = (job.a.dims(), job.q.shape()[2]);
        limits::at_most(m * q_columns, limits::ELEMENTS_32, "elements of Q")?;
        let form = Form { extra_columns: q_columns.saturating_sub(n), ..Form::SCALED };
        let staged = self.stage(&job.a, form, &job.status, job.memory)?;
        let (taus, _held) = Matrices::scratch(job.memory, job.a.dtype(), [count, m.min(n), 1])?;
        let mut solver = self.solver(job.memory)?;
        solver.qr(job.memory, &staged.work, &taus, &staged.codes)?;
        staged.judge(Status::NoConvergence)?;
        staged.publish(&staged.work, Output::SCALED_UPPER, &job.r)?;
        let q = Matrices { columns: q_columns, ..staged.work };
        solver.form_q(job.memory, &q, &taus, &staged.codes)?;
        staged.publish(&q, Output::ALL, &job.q)
    }

    pub(super) fn large_eigh(&self, job: &Eigh) -> Result<()> {
        let [count, n, _] = job.a.dims();
        limits::at_most(n, limits::EIGH_SIZE, "rows")?;
        let (values, _held) = Matrices::scratch(job.memory, job.values.dtype(), [count, 1, n])?;
        let attempt = |dithered| -> Result<_> {
            let form = Form { hermitian: true, dithered, ..Form::SCALED };
            let staged = self.stage(&job.a, form, &job.status, job.memory)?;
            self.diagonalise(job, &staged, &values)?;
            let is_sound = job.vectors.is_none() || staged.is_sound(&[&staged.work])?;
            Ok((staged, is_sound))
        };
        // On a matrix such as all ones, cuSOLVER can return vectors that are far from orthogonal.
        if let (staged, true) = attempt(false)? {
            return staged.publish_eigh(job, &values);
        }
        attempt(true)?.0.publish_eigh(job, &values)
    }

    fn diagonalise(&self, job: &Eigh, staged: &Staged, values: &Matrices) -> Result<()> {
        let (vectors, mut solver) = (job.vectors.is_some(), self.solver(job.memory)?);
        let longest = if suits_batched_routine(&staged.work) { limits::eigh_batch(values.columns) } else { 1 };
        // The batched routine's workspace is large, and CUDA before 12.6.2 lacks it. Both show before it touches
        // anything.
        in_shrinking_runs(values.count, longest, |first, count| {
            let [work, values, codes] = [&staged.work, values, &staged.codes].map(|all| all.members(first, count));
            match (count > 1).then(|| solver.eigh_batch(job.memory, &work, vectors, &values, &codes)) {
                Some(done) if !done.as_ref().is_err_and(|error| error.kind() == ErrorKind::Unavailable) => done,
                _ => solver.eigh(job.memory, &work, vectors, &values, &codes),
            }
        })
    }

    pub(super) fn large_svd(&self, job: &Svd) -> Result<()> {
        let ([count, m, n], dtype, vectors) = (job.a.dims(), job.a.dtype(), job.vectors.is_some());
        limits::at_most(m * n, limits::POLAR_SVD_ELEMENTS, "elements")?;
        let (u, _held) = Matrices::scratch(job.memory, dtype, [count, m, n])?;
        let (values, _held) = Matrices::scratch(job.memory, dtype.real(), [count, 1, n])?;
        let (v, _held) = Matrices::scratch(job.memory, dtype, [count, n, n])?;

        // The polar method is several times faster, but shifts the values of a matrix that is nearly singular.
        let staged = self.stage(&job.a, Form::SCALED, &job.status, job.memory)?;
        let factors = [&u, &values, &v];
        let is_exact = self.solver(job.memory)?.polar_svd(job.memory, &staged.work, vectors, factors, &staged.codes)?;
        if is_exact && (!vectors || staged.is_sound(&[&u, &v])?) {
            return staged.publish_svd(job, factors, true);
        }
        drop(staged);
        limits::at_most(m * n, limits::SVD_ELEMENTS, "elements of a nearly singular matrix")?;
        let staged = self.stage(&job.a, Form::SCALED, &job.status, job.memory)?;
        self.solver(job.memory)?.svd(job.memory, &staged.work, vectors, factors, &staged.codes)?;
        staged.publish_svd(job, [&u, &values, &v.transposed()], false)
    }
}
