//! QR and SVD of batches in which each matrix gets one block. cuSOLVER would take such matrices one at a time.

use ndkeel_core::Result;
use ndkeel_core::backend::Status;
use ndkeel_core::backend::job::{Qr, Svd};

use super::staging::{Form, Part, Scale};
use crate::CudaBackend;
use crate::driver::NULL;
use crate::kernel::{Kernel, MEDIUM_COLUMNS, MEDIUM_THREADS};
use crate::operand::{Divisor, Matrices, parameters};

/// With fewer matrices, too much of the device would be idle.
const MIN_COUNT: usize = 4;
/// A warp adds up a column with no more than pairwise accuracy across its lanes.
const MAX_ROWS: usize = 4096;

/// Whether a block for each matrix beats the whole device for one after another. The first takes time in proportion
/// to a matrix's multiplications, and the second, at these sizes, to the number of matrices.
fn pays([count, m, n]: [usize; 3], multiplications_per_matrix: usize) -> bool {
    let fits = m.max(n) <= MAX_ROWS && m.min(n) <= MEDIUM_COLUMNS;
    fits && count >= MIN_COUNT && m * n * m.min(n) <= count.min(128) * multiplications_per_matrix
}

pub(super) fn suits_qr(job: &Qr) -> bool {
    pays(job.a.dims(), 1 << 23)
}

pub(super) fn suits_svd(job: &Svd) -> bool {
    pays(job.a.dims(), 1 << 20)
}

impl CudaBackend {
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
        staged.publish(&staged.work, Part::Upper, Scale::OfInput, &job.r)?;
        staged.publish(&q, Part::All, Scale::None, &job.q)
    }

    pub(super) fn medium_svd(&self, job: &Svd) -> Result<()> {
        let ([count, m, n], dtype) = (job.a.dims(), job.a.dtype());
        let staged = self.stage(&job.a, Form::SCALED, &job.status, job.memory)?;
        let scratch = |rows| Matrices::scratch(job.memory, dtype, [count, rows, n]);
        let held = if job.vectors.is_some() { Some([scratch(m)?, scratch(n)?, scratch(n)?]) } else { None };
        let none = Matrices { address: NULL, ..staged.work };
        let [u, v, spare] = held.as_ref().map_or([none; 3], |held| held.each_ref().map(|(matrices, _)| *matrices));
        let words =
            parameters![staged.work, spare, m, n, Matrices::of(&job.values)?.address, u, v, staged.codes.address];
        self.kernels.get(&Kernel::MediumSvd(dtype), job.memory)?.launch(c"decompose", [count, 1], &words)?;
        staged.publish_svd(job, [u, v.transposed()], Part::Conjugate)
    }
}
