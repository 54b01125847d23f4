//! The entry point of each job, which borrows the job's operands and hands them to safe code.
//!
//! `Backend`'s contract says that while a job runs, nobody else writes its inputs or touches its outputs. Each operand
//! is borrowed here once, in the role that the job gives it, and from there on the borrow checker keeps tasks apart.

#![expect(unsafe_code, reason = "buffers are shared by reference, yet jobs write to them")]

use ndkeel_core::backend::job::{self, FftKind};
use ndkeel_core::backend::{Buffer, Offer, Program, Sharing};
use ndkeel_core::{Backend, DeviceInfo, Result};
use smallvec::SmallVec;

use crate::raw::{self, HostAllocation, ReadOperand, SharedOutput, WriteOperand};
use crate::{fft, fold, host, indexing, linalg, map, order, parallel, reducers, tally};

/// The default memory of a `tiled` call. Its tiles lie in the same memory as its sources and sinks, so large tiles save
/// no transfers.
const TILE_MEMORY: u64 = 256 << 20;

/// Computes on the host's processors, in the host's memory.
///
/// ```
/// let device = ndkeel_core::Device::new(ndkeel_cpu::CpuBackend::new());
/// ```
#[derive(Debug, Default)]
pub struct CpuBackend {
    fft_plans: fft::FftPlanCache,
}

impl CpuBackend {
    /// A backend with nothing cached.
    pub fn new() -> Self {
        Self::default()
    }
}

/// Defines methods that call `function(job, inputs.., outputs..)`, for jobs whose outputs overlap no other operand.
macro_rules! jobs {
    ($(
        $method:ident($job:ident) -> $answer:ty = $function:path, reads [$($input:ident)*], writes [$($output:ident)*];
    )*) => {$(
        fn $method(&self, job: &job::$job) -> Result<$answer> {
            // SAFETY: the table below names each operand once, and only the job's outputs as written.
            let ($($input,)* $($output,)*) = unsafe { ($(job.$input.read()?,)* $(job.$output.write()?,)*) };
            $function(job, $($input,)* $($output),*)
        }
    )*};
}

// SAFETY: allocations are fresh and zeroed, and each job writes all of its outputs before it returns.
unsafe impl Backend for CpuBackend {
    fn info(&self) -> DeviceInfo {
        let mut info = DeviceInfo::new("cpu", host::description(), host::total_memory());
        info.tile_memory = TILE_MEMORY.min(info.total_memory / 8);
        info.program_limits.outputs = Program::MAX_OPERANDS / 2;
        info.program_limits.row_length = reducers::LONGEST_LINE;
        info.program_limits.fused_from = 16 << 10;
        info
    }

    fn sync(&self) -> Result<()> {
        Ok(())
    }

    fn trim(&self) {
        self.fft_plans.clear();
    }

    fn sharing(&self) -> Option<&dyn Sharing> {
        Some(self)
    }

    fn alloc(&self, bytes: usize) -> Result<Buffer> {
        Ok(Buffer::new(HostAllocation::new(bytes)?, bytes))
    }

    fn upload(&self, job: &job::Upload) -> Result<()> {
        let target = raw::bytes_in(job.target(), job.byte_offset(), job.source().len())?;
        // SAFETY: the job has these bytes to itself.
        parallel::copy(job.source(), unsafe { &mut *target });
        Ok(())
    }

    fn download(&self, job: &mut job::Download) -> Result<()> {
        let source = raw::bytes_in(job.source(), job.byte_offset(), job.target().len())?;
        // SAFETY: nothing writes these bytes while the job runs.
        parallel::copy(unsafe { &*source }, job.target());
        Ok(())
    }

    fn map(&self, job: &job::Map) -> Result<()> {
        let mut outs = SmallVec::<[_; 4]>::new();
        // SAFETY: the job's contract is what `evaluate` asks for.
        unsafe {
            for out in job.outs {
                outs.push(SharedOutput::of(out)?);
            }
            map::evaluate(job.values.read()?, &outs)
        }
    }

    fn fft(&self, job: &job::Fft) -> Result<()> {
        let (input, out, plans) = (&job.input, &job.out, &self.fft_plans);
        let is_in_place = raw::start_together(input, out)?;
        // SAFETY: the input is the very same view as `out`, and then not borrowed, or else apart from it. The input
        // of a real inverse is the backend's to overwrite.
        unsafe {
            match job.kind {
                FftKind::Forward | FftKind::Inverse if is_in_place => fft::complex(job, plans, None, out.write()?),
                FftKind::Forward | FftKind::Inverse => fft::complex(job, plans, Some(input.read()?), out.write()?),
                FftKind::RealForward => fft::real_forward(job, plans, input.read()?, out.write()?),
                FftKind::RealInverse => fft::real_inverse(job, plans, input.write()?, out.write()?),
            }
        }
    }

    jobs! {
        reduce(Reduce) -> () = fold::reduce, reads [values], writes [out];
        scan(Scan) -> () = fold::scan, reads [values], writes [out];
        gather(Gather) -> () = indexing::gather, reads [source], writes [out];
        scatter(Scatter) -> () = indexing::scatter, reads [values], writes [target];
        tally(Tally) -> () = tally::tally, reads [values], writes [out];
        sort(Sort) -> () = order::sort, reads [keys], writes [values indices];
        top_k(TopK) -> Offer = order::top_k, reads [keys], writes [indices];

        matmul(Matmul) -> () = linalg::matmul, reads [a b], writes [out];
        triangular_solve(TriangularSolve) -> () = linalg::triangular_solve, reads [a], writes [x];
        lu(Lu) -> () = linalg::lu, reads [a], writes [factors rows status];
        cholesky(Cholesky) -> () = linalg::cholesky, reads [a], writes [lower status];
        qr(Qr) -> () = linalg::qr, reads [a], writes [q r status];
        eigh(Eigh) -> () = linalg::eigh, reads [a], writes [values vectors status];
        eig(Eig) -> () = linalg::eig, reads [a], writes [values vectors status];
        svd(Svd) -> () = linalg::svd, reads [a], writes [values vectors status];
        solve(Solve) -> Offer = linalg::solve, reads [a b], writes [x status];
        pivots(Pivots) -> Offer = linalg::pivots, reads [a], writes [pivots status];
        sparse_matmul(SparseMatmul) -> Offer = linalg::sparse_matmul,
            reads [values indices offsets tile_rows dense], writes [out];
    }
}
