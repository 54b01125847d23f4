//! The CPU backend of ndkeel: the reference for every other backend, threaded and vectorised.
//!
//! Jobs run to completion on the calling thread, which shares large ones with the current rayon pool. How a job is
//! split for arithmetic depends on its shape and never on scheduling, so the same job gives the same bits.

mod dispatch;
mod fft;
mod fold;
mod host;
mod indexing;
mod interpreter;
mod linalg;
mod map;
mod order;
mod parallel;
mod raw;
mod walk;

use ndkeel_core::backend::{Buffer, Offer, Sharing, job};
use ndkeel_core::{Backend, DeviceInfo, Result};

use raw::{Allocation, Region};

/// Tiles lie in the same memory as their sources and sinks, so large ones save no transfers and only crowd those.
const TILE_MEMORY: u64 = 256 << 20;

/// Computes on the host's processors, in the host's memory.
///
/// ```
/// let device = ndkeel_core::Device::new(ndkeel_cpu::CpuBackend::new());
/// ```
#[derive(Debug, Default)]
pub struct CpuBackend {
    plans: fft::Plans,
}

impl CpuBackend {
    /// A backend with nothing cached.
    pub fn new() -> Self {
        Self::default()
    }
}

// SAFETY: allocations are fresh, and each job writes all of its outputs.
#[expect(unsafe_code, reason = "the contract of `Backend`")]
unsafe impl Backend for CpuBackend {
    fn info(&self) -> DeviceInfo {
        let mut info = DeviceInfo::new("cpu", host::description(), host::total_memory());
        info.tile_memory = TILE_MEMORY.min(info.total_memory / 8);
        info
    }

    fn sync(&self) -> Result<()> {
        Ok(())
    }

    fn trim(&self) {
        self.plans.clear();
    }

    fn sharing(&self) -> Option<&dyn Sharing> {
        Some(self)
    }

    fn alloc(&self, bytes: usize) -> Result<Buffer> {
        Ok(Buffer::new(Allocation::new(bytes)?, bytes))
    }

    fn upload(&self, job: &job::Upload) -> Result<()> {
        let target = Region::new(job.target(), job.byte_offset())?;
        parallel::copy(job.source(), target.slice_mut(0..job.source().len()));
        Ok(())
    }

    fn download(&self, job: &mut job::Download) -> Result<()> {
        let source = Region::new(job.source(), job.byte_offset())?;
        parallel::copy(source.slice(0..job.target().len()), job.target());
        Ok(())
    }

    fn map(&self, job: &job::Map) -> Result<()> {
        map::map(job)
    }

    fn reduce(&self, job: &job::Reduce) -> Result<()> {
        fold::reduce(job)
    }

    fn scan(&self, job: &job::Scan) -> Result<()> {
        parallel::prepare_for(job.out.size());
        fold::scan(job)
    }

    fn gather(&self, job: &job::Gather) -> Result<()> {
        indexing::gather(job)
    }

    fn scatter(&self, job: &job::Scatter) -> Result<()> {
        indexing::scatter(job)
    }

    fn matmul(&self, job: &job::Matmul) -> Result<()> {
        linalg::matmul(job)
    }

    fn triangular_solve(&self, job: &job::TriangularSolve) -> Result<()> {
        linalg::triangular_solve(job)
    }

    fn lu(&self, job: &job::Lu) -> Result<()> {
        linalg::lu(job)
    }

    fn cholesky(&self, job: &job::Cholesky) -> Result<()> {
        linalg::cholesky(job)
    }

    fn qr(&self, job: &job::Qr) -> Result<()> {
        linalg::qr(job)
    }

    fn eigh(&self, job: &job::Eigh) -> Result<()> {
        linalg::eigh(job)
    }

    fn eig(&self, job: &job::Eig) -> Result<()> {
        linalg::eig(job)
    }

    fn svd(&self, job: &job::Svd) -> Result<()> {
        linalg::svd(job)
    }

    fn fft(&self, job: &job::Fft) -> Result<()> {
        fft::transform(job, &self.plans)
    }

    fn sort(&self, job: &job::Sort) -> Result<()> {
        parallel::prepare_for(job.keys.size());
        order::sort(job)
    }

    fn pivots(&self, job: &job::Pivots) -> Result<Offer> {
        linalg::pivots(job)
    }

    fn solve(&self, job: &job::Solve) -> Result<Offer> {
        linalg::solve(job)
    }

    fn top_k(&self, job: &job::TopK) -> Result<Offer> {
        parallel::prepare_for(job.keys.size());
        order::top_k(job).map(|()| Offer::Taken)
    }
}
