//! Batches in which each matrix gets one block.
//!
//! cuSOLVER takes such QRs and SVDs one at a time, and cuBLAS's batched LU takes tiny complex pivots for zero.

use std::ffi::CStr;

use ndkeel_core::backend::job::{Cholesky, Eigh, Lu, Qr, Svd};
use ndkeel_core::backend::{Memory, Status, View};
use ndkeel_core::{DType, Result};

use super::staging::{Form, Output};
use crate::driver::NULL;
use crate::kernel::{Kernel, MEDIUM_THREADS};
use crate::operand::{Divisor, Matrices, Words, address_of, parameters};
use crate::{CudaBackend, limits};

/// With fewer matrices, too much of the device would be idle.
const MIN_COUNT: usize = 4;
/// A warp adds up a column with no more than pairwise accuracy across its lanes.
const MAX_ROWS: usize = 4096;

/// Whether a block for each matrix beats the whole device for one after another. The first takes time in proportion
/// to a matrix's multiplications, and the second, at these sizes, to the number of matrices.
fn pays([count, m, n]: [usize; 3], multiplications_per_matrix: usize) -> bool {
    m.max(n) <= MAX_ROWS && count >= MIN_COUNT && m * n * m.min(n) <= count.min(128) * multiplications_per_matrix
}

pub(super) fn suits_lu(job: &Lu) -> bool {
    job.a.shape()[0] > 1 && job.a.shape()[1] <= MEDIUM_THREADS
}

/// Past this size, cuSOLVER's batched routine gives a matrix several blocks.
pub(super) fn suits_cholesky(job: &Cholesky) -> bool {
    job.a.shape()[0] > 1 && job.a.shape()[1] <= MEDIUM_THREADS / 2
}

pub(super) fn suits_qr(job: &Qr) -> bool {
    pays(job.a.dims(), 1 << 23)
}

pub(super) fn suits_svd(job: &Svd) -> bool {
    pays(job.a.dims(), 1 << 20)
}

/// The kernel for these matrices, if a matrix and its vectors fit a block. Past 64 rows, cuSOLVER's batches are faster.
pub(super) fn eigh_kernel(dtype: DType, n: usize) -> Option<Kernel> {
    let capacity = n.next_multiple_of(8);
    let kernel = Kernel::MediumEigh { dtype, capacity };
    (capacity <= 64 && kernel.shared_bytes() <= limits::SHARED_BYTES).then_some(kernel)
}

impl CudaBackend {
    pub(super) fn medium_eigh(&self, job: &Eigh, kernel: &Kernel) -> Result<()> {
        let [count, n, _] = job.a.dims();
        let staged = self.stage(&job.a, Form { hermitian: true, ..Form::SCALED }, &job.status, job.memory)?;
        let (values, _held) = Matrices::scratch(job.memory, job.values.dtype(), [count, 1, n])?;
        let words = parameters![staged.work, n, job.vectors.is_some(), values.address, staged.codes.address];
        self.kernels.get(kernel, job.memory)?.launch(c"diagonalise", [count, 1], &words)?;
        staged.publish_eigh(job, &values)
    }

    pub(super) fn medium_lu(&self, job: &Lu) -> Result<()> {
        let outputs = parameters![address_of(&job.status)?, address_of(&job.factors)?, address_of(&job.rows)?];
        self.eliminate(c"lu", &job.a, job.memory, &outputs)
    }

    pub(super) fn medium_cholesky(&self, job: &Cholesky) -> Result<()> {
        self.eliminate(c"cholesky", &job.a, job.memory, &parameters![address_of(&job.status)?, address_of(&job.lower)?])
    }

    fn eliminate(&self, entry: &'static CStr, a: &View, memory: &Memory, outputs: &Words) -> Result<()> {
        let a = Matrices::of(a)?;
        let kernel = Kernel::MediumEliminate { dtype: a.dtype, capacity: a.rows.next_power_of_two() };
        self.kernels.get(&kernel, memory)?.launch(entry, [a.count, 1], &parameters![a, a.rows, *outputs])
    }

    pub(super) fn medium_qr(&self, job: &Qr) -> Result<()> {
        let ([count, m, n], dtype, q_columns) = (job.a.dims(), job.a.dtype(), job.q.shape()[2]);
        let staged = self.stage(&job.a, Form::SCALED, &job.status, job.memory)?;
        let (reflectors, _held) = Matrices::scratch(job.memory, dtype, [count, m.min(n), 2])?;
        let (q, _held) = Matrices::scratch(job.memory, dtype, [count, m, q_columns])?;
        let kernel = self.kernels.get(&Kernel::MediumQr(dtype), job.memory)?;
        let common = parameters![staged.work, m, n, reflectors.address];
        kernel.launch(c"triangularise", [count, 1], &common)?;
        let blocks = (count * q_columns).div_ceil(MEDIUM_THREADS / 32);
        kernel.launch(c"form_q", [blocks, 1], &parameters![common, q, Divisor(q_columns), count])?;
        staged.judge(Status::NoConvergence)?;
        staged.publish(&staged.work, Output::SCALED_UPPER, &job.r)?;
        staged.publish(&q, Output::ALL, &job.q)
    }

    pub(super) fn medium_svd(&self, job: &Svd) -> Result<()> {
        let ([count, m, n], dtype) = (job.a.dims(), job.a.dtype());
        let staged = self.stage(&job.a, Form::SCALED, &job.status, job.memory)?;
        let (values, _held) = Matrices::scratch(job.memory, dtype.real(), [count, 1, n])?;
        let held = job.vectors.as_ref().map(|_| Matrices::scratch(job.memory, dtype, [count, n, n])).transpose()?;
        let v = held.as_ref().map_or(Matrices { address: NULL, ..staged.work }, |(v, _)| *v);
        let words = parameters![staged.work, m, n, values.address, v, staged.codes.address];
        self.kernels.get(&Kernel::MediumSvd(dtype), job.memory)?.launch(c"decompose", [count, 1], &words)?;
        staged.publish_svd(job, [&staged.work, &values, &v], true)
    }
}
