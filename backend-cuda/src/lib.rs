//! The CUDA backend of ndkeel. Programs reach it through the `ndkeel` crate's `cuda` feature.
//!
//! The crate builds without a toolkit. At run time it needs the driver and NVRTC, and cuBLAS, cuSOLVER and cuFFT for
//! the operations that use them. Its own kernels are compiled on first use and kept on disk: in `NDKEEL_CACHE_DIR` if
//! that is set (nowhere if it is empty), and otherwise in the user's cache folder.
//!
//! Each device has a thread that launches kernels behind the caller. `NDKEEL_QUEUE=0` does without it, so that every
//! launch is made, and any failure of it reported, by its own call.
#![allow(unsafe_code, reason = "every launch, copy and call into NVIDIA's libraries is unsafe")]

mod driver;
mod error;
#[cfg(test)]
mod gpu_tests;
mod jobs;
mod kernel;
mod library;
mod limits;
mod operand;
mod queue;
mod sharing;
mod vendor;

use std::sync::Arc;

use ndkeel_core::backend::{Buffer, Memory, Offer, Sharing, job};
use ndkeel_core::{Backend, DType, DeviceInfo, Error, ErrorKind, Result};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use driver::{Context, DeviceAllocation, Transfers};
use jobs::{FftPlans, WarmSolves};
use kernel::{Kernel, KernelCache};
use library::{Library, is_vendor_out_of_memory};
use operand::ptr_in;
use vendor::{Blas, Solver};

/// An NVIDIA GPU, with one stream that orders all its work.
pub struct CudaBackend {
    info: DeviceInfo,
    multiprocessors: usize,
    l2_bytes: usize,
    resident_threads: usize,
    has_fast_doubles: bool,
    kernels: KernelCache,
    transfers: Transfers,
    fft_plans: FftPlans,
    warm_solves: WarmSolves,
    blas: Mutex<Option<Blas>>,
    solver: Mutex<Option<Solver>>,
    context: Arc<Context>,
}

impl CudaBackend {
    /// Opens the device with this number.
    ///
    /// # Errors
    ///
    /// `Unavailable` if the driver, the device or NVRTC is missing, or if they do not suit each other.
    pub fn new(ordinal: usize) -> Result<Self> {
        let open = || {
            let context = Arc::new(Context::open(ordinal)?);
            Library::Nvrtc.check_card(context.architecture())?;
            let mut info = DeviceInfo::new(format!("cuda:{ordinal}"), context.name()?, context.memory()?.1);
            info.program_limits = jobs::program_limits();
            // Before Ampere, cuBLAS has no `bf16`.
            info.multiplies_halves = context.architecture() >= 80;
            Ok(Self {
                info,
                multiprocessors: context.multiprocessors()?,
                l2_bytes: context.l2_bytes()?,
                resident_threads: context.resident_threads()?,
                has_fast_doubles: context.has_fast_doubles()?,
                kernels: KernelCache::new(&context)?,
                transfers: Transfers::new(&context)?,
                fft_plans: FftPlans::default(),
                warm_solves: WarmSolves::default(),
                blas: Mutex::default(),
                solver: Mutex::default(),
                context,
            })
        };
        open().map_err(|error: Error| match error.kind() {
            ErrorKind::Unavailable => error,
            _ => Error::new(ErrorKind::Unavailable, format!("cuda:{ordinal} cannot be opened: {error}")),
        })
    }

    /// Looks for cuBLAS, cuSOLVER and cuFFT now, rather than when each is first needed.
    ///
    /// # Errors
    ///
    /// `Unavailable`, naming the first that is missing or too old for the card.
    pub fn load_libraries(&self) -> Result<()> {
        Library::ALL.into_iter().try_for_each(|library| library.check_card(self.context.architecture()))
    }

    /// Loads the driver and each library, and describes them for a bug report: name, version and file. In place of a
    /// missing one is an `Unavailable` error that says how to get it.
    pub fn libraries() -> Vec<Result<String>> {
        let describe = |it: Library| Ok(format!("{} ({})", it.name_and_version()?, it.load()?.display()));
        Library::ALL.map(describe).into()
    }

    /// Binds the context to this thread and runs `work`. Every call from outside goes through here.
    fn enter<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.context.bind()?;
        // A library reports an earlier fault of the device as a failure of its own, so the stream is asked first.
        work().map_err(|error| self.context.fault().unwrap_or(error))
    }

    /// As `enter`, for a job that calls a library and leaves its inputs unchanged. If the library runs out of memory,
    /// the caches are emptied and the job runs once more. The ledger has already done that before a refusal of its own.
    fn enter_with_room(&self, memory: &Memory, work: impl Fn() -> Result<()>) -> Result<()> {
        memory.with_room(|| match self.enter(&work) {
            Err(error) if is_vendor_out_of_memory(&error) => Err(error),
            outcome => Ok(outcome),
        })?
    }

    fn blas(&self, memory: &Memory) -> Result<MappedMutexGuard<'_, Blas>> {
        lock_or_open(&self.blas, || self.open_library(memory, || Blas::new(&self.context)))
    }

    fn solver(&self, memory: &Memory) -> Result<MappedMutexGuard<'_, Solver>> {
        let open = || Solver::new(&self.context, || self.kernels.instance(&Kernel::Precision));
        lock_or_open(&self.solver, || self.open_library(memory, open))
    }

    fn open_library<H>(&self, memory: &Memory, open: impl Fn() -> Result<H>) -> Result<H> {
        self.context.make_headroom(memory, 0)?;
        let handle = memory.with_room(open)?;
        self.context.sync_default_stream().map(|()| handle)
    }
}

fn lock_or_open<H>(slot: &Mutex<Option<H>>, open: impl FnOnce() -> Result<H>) -> Result<MappedMutexGuard<'_, H>> {
    let mut slot = slot.lock();
    let handle = slot.take().map_or_else(open, Ok)?;
    Ok(MutexGuard::map(slot, |slot| slot.insert(handle)))
}

// SAFETY: allocations are fresh, and each job writes all of its outputs.
unsafe impl Backend for CudaBackend {
    fn info(&self) -> DeviceInfo {
        self.info.clone()
    }

    fn sync(&self) -> Result<()> {
        self.enter(|| self.context.sync())
    }

    fn trim(&self) {
        self.fft_plans.clear();
        self.context.trim();
    }

    fn free_memory(&self) -> Option<u64> {
        self.enter(|| self.context.memory()).ok().map(|(free, _)| free)
    }

    fn sharing(&self) -> Option<&dyn Sharing> {
        Some(self)
    }

    fn alloc(&self, bytes: usize) -> Result<Buffer> {
        self.enter(|| Ok(Buffer::new(DeviceAllocation::new(&self.context, bytes)?, bytes)))
    }

    fn upload(&self, job: &job::Upload) -> Result<()> {
        // SAFETY: a transfer's range is proved to lie inside its buffer.
        self.enter(|| unsafe { self.transfers.upload(ptr_in(job.target(), job.byte_offset())?, job.source()) })
    }

    fn download(&self, job: &mut job::Download) -> Result<()> {
        let source = ptr_in(job.source(), job.byte_offset())?;
        // SAFETY: a transfer's range is proved to lie inside its buffer.
        self.enter(|| unsafe { self.transfers.download(job.target(), source) })
    }

    fn gather(&self, job: &job::Gather) -> Result<()> {
        self.enter(|| self.run_gather(job))
    }

    fn scatter(&self, job: &job::Scatter) -> Result<()> {
        self.enter(|| self.run_scatter(job))
    }

    fn tally(&self, job: &job::Tally) -> Result<()> {
        self.enter(|| self.run_tally(job))
    }

    fn map(&self, job: &job::Map) -> Result<()> {
        self.enter(|| self.run_map(job))
    }

    fn reduce(&self, job: &job::Reduce) -> Result<()> {
        self.enter(|| self.run_reduce(job, None, 1.0))
    }

    fn scan(&self, job: &job::Scan) -> Result<()> {
        self.enter(|| self.run_scan(job))
    }

    fn matmul(&self, job: &job::Matmul) -> Result<()> {
        self.enter_with_room(job.memory, || self.run_matmul(job))
    }

    fn prefers_reduction(&self, job: &job::Matmul) -> bool {
        jobs::prefers_reduction(job)
    }

    fn triangular_solve(&self, job: &job::TriangularSolve) -> Result<()> {
        self.enter(|| self.run_triangular_solve(job))
    }

    fn lu(&self, job: &job::Lu) -> Result<()> {
        self.enter_with_room(job.memory, || self.run_lu(job))
    }

    fn cholesky(&self, job: &job::Cholesky) -> Result<()> {
        self.enter_with_room(job.memory, || self.run_cholesky(job))
    }

    fn qr(&self, job: &job::Qr) -> Result<()> {
        self.enter_with_room(job.memory, || self.run_qr(job))
    }

    fn eigh(&self, job: &job::Eigh) -> Result<()> {
        self.enter_with_room(job.memory, || self.run_eigh(job))
    }

    fn eig(&self, job: &job::Eig) -> Result<()> {
        self.enter_with_room(job.memory, || self.run_eig(job))
    }

    fn svd(&self, job: &job::Svd) -> Result<()> {
        self.enter_with_room(job.memory, || self.run_svd(job))
    }

    fn prefers_products(&self, of: job::Factorization, dtype: DType, shape: [usize; 3]) -> bool {
        self.is_faster_by_products(of, dtype, shape)
    }

    fn scratch_bound(&self, job: &job::ScratchBound) -> Result<usize> {
        self.enter(|| self.bound_scratch(job))
    }

    fn fft(&self, job: &job::Fft) -> Result<()> {
        self.enter(|| self.run_fft(job))
    }

    fn sort(&self, job: &job::Sort) -> Result<()> {
        self.enter(|| self.run_sort(job))
    }

    fn replay(&self, times: usize, body: &mut dyn FnMut() -> Result<()>) -> Result<Offer> {
        // SAFETY: the caller keeps the blocks of the body's jobs. Only cuBLAS's calls are queued, under its lock.
        self.enter(|| unsafe { self.context.replay(times, body, || self.blas.lock()) })
    }

    fn pivots(&self, job: &job::Pivots) -> Result<Offer> {
        self.enter(|| self.run_pivots(job))
    }

    fn solve(&self, job: &job::Solve) -> Result<Offer> {
        self.enter(|| self.run_solve(job))
    }

    fn top_k(&self, job: &job::TopK) -> Result<Offer> {
        self.enter(|| self.run_top_k(job))
    }

    fn concat(&self, job: &job::Concat) -> Result<Offer> {
        self.enter(|| self.run_concat(job))
    }

    fn search(&self, job: &job::Search) -> Result<Offer> {
        self.enter(|| self.run_search(job)).map(|()| Offer::Taken)
    }

    fn statistic(&self, job: &job::Statistic) -> Result<Offer> {
        self.enter(|| self.run_reduce(&job.sum, Some(job.kind), job.count)).map(|()| Offer::Taken)
    }

    fn compress(&self, job: &job::Compress) -> Result<Offer> {
        self.enter(|| self.run_compress(job)).map(|()| Offer::Taken)
    }

    fn sparse_matmul(&self, job: &job::SparseMatmul) -> Result<Offer> {
        self.enter(|| self.run_sparse_matmul(job)).map(|()| Offer::Taken)
    }

    fn correlate(&self, job: &job::Correlate) -> Result<Offer> {
        self.enter(|| self.run_correlate(job)).map(|()| Offer::Taken)
    }

    fn sketch(&self, job: &job::Sketch) -> Result<Offer> {
        self.enter(|| self.run_sketch(job))
    }

    fn shortlist(&self, job: &job::Shortlist) -> Result<()> {
        self.enter_with_room(job.memory, || self.run_shortlist(job))
    }
}
