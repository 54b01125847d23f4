//! Factorizations by cuSOLVER and cuBLAS, of matrices too large for our own kernels.

use ndkeel_core::backend::Status;
use ndkeel_core::backend::job::{Cholesky, Eigh, Lu, Qr, Svd};
use ndkeel_core::{DType, ErrorKind, Result};

use super::staging::{Form, Part, Scale};
use crate::operand::Matrices;
use crate::{CudaBackend, limits};

/// How far singular values may be moved, in ε. The largest is at least 1, since matrices are scaled.
const MAX_SHIFT: f64 = 4.0;

/// Whether a batched routine beats one call for each matrix: it gives a matrix about one block.
fn suits_batched_routine(work: &Matrices) -> bool {
    work.count > 1 && work.rows <= (work.count * 32).min(1024)
}

fn batched_runs(work: &Matrices) -> impl Iterator<Item = (usize, usize)> {
    limits::runs(work.count, limits::batch_of(work.rows * work.columns))
}

impl CudaBackend {
    pub(super) fn large_lu(&self, job: &Lu) -> Result<()> {
        let staged = self.stage(&job.a, Form::default(), &job.status, job.memory)?;
        let (work, codes, is_batched) = (&staged.work, &staged.codes, suits_batched_routine(&staged.work));
        let index = if is_batched { DType::I32 } else { DType::I64 };
        let (exchanges, _held) = Matrices::scratch(job.memory, index, [work.count, work.rows, 1])?;
        if is_batched {
            let (members, _held) = self.list_members(work, job.memory)?;
            let mut blas = self.blas(job.memory)?;
            for (first, count) in batched_runs(work) {
                blas.lu_batch(
                    work.dtype,
                    work.rows,
                    count,
                    [&members, &exchanges, codes].map(|each| each.member(first)),
                )?;
            }
        } else {
            self.solver(job.memory)?.lu(job.memory, work, &exchanges, codes)?;
        }
        staged.judge(Status::Singular)?;
        staged.publish_rows(&exchanges, &job.rows)?;
        staged.publish(work, Part::All, Scale::None, &job.factors)
    }

    pub(super) fn large_cholesky(&self, job: &Cholesky) -> Result<()> {
        let staged = self.stage(&job.a, Form { hermitian: true, ..Form::default() }, &job.status, job.memory)?;
        let (work, codes) = (&staged.work, &staged.codes);
        if suits_batched_routine(work) {
            let (members, _held) = self.list_members(work, job.memory)?;
            let mut solver = self.solver(job.memory)?;
            for (first, count) in batched_runs(work) {
                solver.cholesky_batch(work.dtype, work.rows, count, [members.member(first), codes.member(first)])?;
            }
        } else {
            self.solver(job.memory)?.cholesky(job.memory, work, codes)?;
        }
        staged.judge(Status::NotPositiveDefinite)?;
        staged.publish(work, Part::Lower, Scale::None, &job.lower)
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
        staged.publish(&staged.work, Part::Upper, Scale::OfInput, &job.r)?;
        let q = Matrices { columns: q_columns, ..staged.work };
        solver.form_q(job.memory, &q, &taus, &staged.codes)?;
        staged.publish(&q, Part::All, Scale::None, &job.q)
    }

    pub(super) fn large_eigh(&self, job: &Eigh) -> Result<()> {
        limits::at_most(job.a.shape()[1], limits::EIGH_SIZE, "rows")?;
        let staged = self.stage(&job.a, Form { hermitian: true, ..Form::SCALED }, &job.status, job.memory)?;
        let (values, vectors, mut solver) =
            (Matrices::of(&job.values)?, job.vectors.is_some(), self.solver(job.memory)?);
        let longest = if suits_batched_routine(&staged.work) { limits::eigh_batch(values.rows) } else { 1 };
        let (mut first, mut run) = (0, longest);
        while first < values.count {
            let count = run.min(values.count - first);
            let [work, values, codes] = [&staged.work, &values, &staged.codes].map(|all| all.members(first, count));
            let done = match count {
                1 => solver.eigh(job.memory, &work, vectors, &values, &codes),
                _ => solver.eigh_batch(job.memory, &work, vectors, &values, &codes),
            };
            match done {
                Ok(()) => first += count,
                // Its workspace is large, and CUDA before 12.6.2 lacks it. Both show before it touches anything.
                Err(error) if count > 1 && error.kind() == ErrorKind::OutOfMemory => run = count / 2,
                Err(error) if count > 1 && error.kind() == ErrorKind::Unavailable => run = 1,
                Err(error) => return Err(error),
            }
        }
        staged.judge(Status::NoConvergence)?;
        staged.publish(&values, Part::All, Scale::OfInput, &job.values)?;
        job.vectors.iter().try_for_each(|vectors| staged.publish(&staged.work, Part::All, Scale::None, vectors))
    }

    pub(super) fn large_svd(&self, job: &Svd) -> Result<()> {
        let ([count, m, n], dtype, values) = (job.a.dims(), job.a.dtype(), Matrices::of(&job.values)?);
        limits::at_most(m * n, limits::POLAR_SVD_ELEMENTS, "elements")?;
        let ((u, _held_u), (v, _held_v)) = (
            Matrices::scratch(job.memory, dtype, [count, m, n])?,
            Matrices::scratch(job.memory, dtype, [count, n, n])?,
        );
        let vectors = job.vectors.is_some();

        // The polar method is several times faster, but shifts the values of a matrix that is nearly singular.
        let staged = self.stage(&job.a, Form::SCALED, &job.status, job.memory)?;
        let shift =
            self.solver(job.memory)?.polar_svd(job.memory, &staged.work, vectors, [&u, &values, &v], &staged.codes)?;
        let epsilon = if dtype.real() == DType::F32 { f32::EPSILON.into() } else { f64::EPSILON };
        if std::env::var_os("NK_DEBUG").is_some() {
            eprintln!("polar {dtype} {m}x{n} shift/eps {}", shift / epsilon);
        }
        if shift <= MAX_SHIFT * epsilon {
            return staged.publish_svd(job, [u, v.transposed()], Part::Conjugate);
        }
        drop(staged);
        limits::at_most(m * n, limits::SVD_ELEMENTS, "elements of a nearly singular matrix")?;
        let staged = self.stage(&job.a, Form::SCALED, &job.status, job.memory)?;
        self.solver(job.memory)?.svd(job.memory, &staged.work, vectors, [&u, &values, &v], &staged.codes)?;
        staged.publish_svd(job, [u, v], Part::All)
    }
}
