//! Factorizations of batches of medium-sized matrices, by the kernels in `kernels/medium/`: a block to a matrix.
//!
//! cuSOLVER takes such QRs and SVDs one at a time, and cuBLAS's batched LU takes tiny complex pivots for zero.

use ndkeel_core::backend::job::{Cholesky, Eigh, Lu, Qr, Svd};
use ndkeel_core::backend::{Memory, Offer, Status, View};
use ndkeel_core::{DType, Result};

use super::staging::{InputForm, OutputForm};
use crate::error::ensure;
use crate::kernel::{Divisor, Kernel, MEDIUM_THREADS, SmallKernel, SmallRoutine, panel_width, signatures};
use crate::operand::{Matrices, TempMatrices, ptr_of};
use crate::{CudaBackend, limits};

/// The fewest matrices for a medium QR or SVD. With fewer, too much of the device would be idle.
const MIN_COUNT: usize = 4;
/// Past so many rows, a lane's share of a column is too long for a plain sum to stay accurate.
const MAX_ROWS: usize = 4096;
/// The most rows, and right-hand sides, of `medium/solve.cu`.
const MAX_SOLVE_SIZE: usize = 64;

/// Whether a block for each matrix of `n` columns beats a small kernel. In Jacobi's method a block makes `n / 2`
/// rotations at once, and a team only one. That repays the launches of staging until the blocks have to queue.
pub(super) fn beats_small(routine: SmallRoutine, [count, n]: [usize; 2], multiprocessors: usize) -> bool {
    let is_sooner = n > 8 && count <= multiprocessors * (n / 2);
    match routine {
        // A team of a whole warp computes each rotation in every lane, so it loses at any count.
        SmallRoutine::Eigh => is_sooner || n > 16,
        SmallRoutine::Svd => is_sooner,
        _ => false,
    }
}

/// Whether a block for each matrix beats the whole device for one after another. The first takes time in proportion
/// to a matrix's multiplications, and the second, at these sizes, to the number of matrices.
fn beats_cusolver([count, m, n]: [usize; 3], multiplications_per_matrix: usize) -> bool {
    m.max(n) <= MAX_ROWS && count >= MIN_COUNT && m * n * m.min(n) <= count.min(128) * multiplications_per_matrix
}

/// A block has a thread for each row. Its time grows with its passes over the matrix, one for each panel.
pub(super) fn suits_lu(job: &Lu) -> bool {
    let [count, n, _] = job.a.dims();
    let width = panel_width(job.a.dtype(), elimination_capacity(n));
    count > 1 && n <= 2 * MEDIUM_THREADS && n * n <= count.min(128) * width * (1 << 14)
}

/// Past this size cuSOLVER's batched routine is faster, since it gives a matrix several blocks.
pub(super) fn suits_cholesky(job: &Cholesky) -> bool {
    job.a.shape()[0] > 1 && job.a.shape()[1] <= MEDIUM_THREADS / 2
}

pub(super) fn suits_qr(dims: [usize; 3]) -> bool {
    beats_cusolver(dims, 1 << 23)
}

pub(super) fn suits_svd(dims: [usize; 3]) -> bool {
    is_best_svd(dims) || beats_cusolver(dims, 1 << 20)
}

/// Whether Jacobi's method also beats an SVD by `eigh` and products, which takes dozens of launches.
pub(super) fn is_best_svd([count, m, n]: [usize; 3]) -> bool {
    m <= MAX_ROWS && n <= if count >= MIN_COUNT { 80 } else { 48 }
}

/// Whether a matrix and its vectors fit a block's shared memory. Past 64 rows, cuSOLVER's batches are faster.
pub(super) fn suits_eigh(dtype: DType, n: usize) -> bool {
    n <= 64 && eigh_kernel(dtype, n).shared_bytes() <= limits::SHARED_BYTES
}

fn eigh_kernel(dtype: DType, n: usize) -> Kernel {
    Kernel::MediumEigh { dtype, capacity: n.next_multiple_of(8) }
}

fn elimination_capacity(n: usize) -> usize {
    if n <= MEDIUM_THREADS { n.next_power_of_two() } else { n.next_multiple_of(128) }
}

fn elimination_kernel(a: &Matrices) -> Kernel {
    Kernel::MediumEliminate { dtype: a.dtype, capacity: elimination_capacity(a.rows) }
}

impl CudaBackend {
    /// Fills `out` with the solutions, or without `b` the signed pivots, if a matrix fits a block's shared memory.
    pub(super) fn medium_solve(
        &self,
        a: &View,
        b: Option<&View>,
        out: &View,
        status: &View,
        memory: &Memory,
    ) -> Result<Offer> {
        let (given, size, sides) = (a.dtype(), a.shape()[1], b.map_or(0, |b| b.shape()[2]));
        let kernel = |dtype| Kernel::MediumSolve { given, dtype, capacity: size.next_multiple_of(8) };
        let fits = size.max(sides) <= MAX_SOLVE_SIZE && kernel(given.double()).shared_bytes() <= limits::SHARED_BYTES;
        if size <= SmallKernel::LIMIT || !fits {
            return Ok(Offer::Declined);
        }
        let (b, a, out, status) = (Matrices::of(b.unwrap_or(a))?, Matrices::of(a)?, ptr_of(out)?, ptr_of(status)?);
        // The second launch redoes the few matrices at which single precision has failed.
        for dtype in [given].into_iter().chain(Some(given.double()).filter(|&wide| wide != given)) {
            let arguments = signatures::medium_solve { a, b, size, sides, out, status };
            // SAFETY: each block has one of the job's systems, which fits the kernel's capacity.
            unsafe { self.kernels.get(&kernel(dtype), memory)?.launch([a.count, 1], arguments)? };
        }
        Ok(Offer::Taken)
    }

    pub(super) fn medium_eigh(&self, job: &Eigh) -> Result<()> {
        let ([count, size, _], wants_vectors) = (job.a.dims(), job.vectors.is_some());
        let staged = self.stage(&job.a, InputForm { hermitian: true, ..InputForm::SCALED }, &job.status, job.memory)?;
        let spectrum = TempMatrices::new(job.memory, job.values.dtype(), [count, 1, size])?;
        let (work, values, infos) = (staged.work(), spectrum.buffer.ptr(), staged.infos().ptr());
        let kernel = self.kernels.get(&eigh_kernel(work.dtype, size), job.memory)?;
        // SAFETY: each block has a matrix that fits the kernel's capacity, a row of values and an `info`.
        unsafe { kernel.launch([count, 1], signatures::medium_eigh { work, size, wants_vectors, values, infos })? };
        staged.write_eigh(job, &spectrum.view())
    }

    pub(super) fn medium_lu(&self, job: &Lu) -> Result<()> {
        let (input, status) = (Matrices::of(&job.a)?, ptr_of(&job.status)?);
        let (n, factors, rows) = (input.rows, ptr_of(&job.factors)?, ptr_of(&job.rows)?);
        let kernel = self.kernels.get(&elimination_kernel(&input), job.memory)?;
        // SAFETY: each block has one of the job's matrices, and a thread for each of its rows.
        unsafe { kernel.launch([input.count, 1], signatures::medium_lu { input, n, status, factors, rows }) }
    }

    pub(super) fn medium_cholesky(&self, job: &Cholesky) -> Result<()> {
        let (input, status, lower) = (Matrices::of(&job.a)?, ptr_of(&job.status)?, ptr_of(&job.lower)?);
        let kernel = self.kernels.get(&elimination_kernel(&input), job.memory)?;
        // SAFETY: each block has one of the job's matrices, and a thread for each of its rows.
        unsafe { kernel.launch([input.count, 1], signatures::medium_cholesky { input, n: input.rows, status, lower }) }
    }

    pub(super) fn medium_qr(&self, job: &Qr) -> Result<()> {
        let ([batch, m, n], dtype, q_columns) = (job.a.dims(), job.a.dtype(), job.q.shape()[2]);
        ensure(suits_qr(job.a.dims()), "a medium matrix has 32-bit offsets")?;
        let staged = self.stage(&job.a, InputForm::SCALED, &job.status, job.memory)?;
        let heads_and_weights = TempMatrices::new(job.memory, dtype, [batch, m.min(n), 2])?;
        let q = TempMatrices::new(job.memory, dtype, [batch, m, q_columns])?;
        let kernel = self.kernels.get(&Kernel::MediumQr(dtype), job.memory)?;
        let (work, reflectors, bases) = (staged.work(), heads_and_weights.buffer.ptr(), q.view());
        let (columns, blocks) = (Divisor(q_columns), (batch * q_columns).div_ceil(MEDIUM_THREADS / 32));
        // SAFETY: the temporaries are column-major and of these sizes, with two numbers for each reflector.
        unsafe {
            kernel.launch([batch, 1], signatures::medium_qr { work, m, n, reflectors })?;
            kernel.launch([blocks, 1], signatures::medium_form_q { work, m, n, reflectors, bases, columns, batch })?;
        }
        staged.write_status(Status::NoConvergence)?;
        staged.write(&work, OutputForm::SCALED_UPPER, &job.r)?;
        staged.write(&bases, OutputForm::ALL, &job.q)
    }

    pub(super) fn medium_svd(&self, job: &Svd) -> Result<()> {
        let ([count, m, n], dtype) = (job.a.dims(), job.a.dtype());
        ensure(suits_svd(job.a.dims()), "a medium matrix has 32-bit offsets")?;
        let staged = self.stage(&job.a, InputForm::SCALED, &job.status, job.memory)?;
        let spectrum = TempMatrices::new(job.memory, dtype.real(), [count, 1, n])?;
        let right = job.vectors.as_ref().map(|_| TempMatrices::new(job.memory, dtype, [count, n, n])).transpose()?;
        let v = right.as_ref().map_or(Matrices::empty(dtype, n, n), TempMatrices::view);
        let (work, values, infos) = (staged.work(), spectrum.buffer.ptr(), staged.infos().ptr());
        let kernel = self.kernels.get(&Kernel::MediumSvd(dtype), job.memory)?;
        // SAFETY: the temporaries are column-major and of these sizes, and the kernel does without a null `v`.
        unsafe { kernel.launch([count, 1], signatures::medium_svd { work, m, n, values, v, infos })? };
        staged.write_svd(job, [&work, &spectrum.view(), &v], true)
    }
}
