//! Backends that wrap any other, to watch it or to make it fail.

mod faults;
mod guards;
pub mod raw;
mod work;

use std::sync::Arc;

use ndkeel::backend::{Buffer, Offer, Sharing, job};
use ndkeel::{Backend, DType, Device, DeviceInfo, Result};

pub use faults::{DeclinesFastPaths, FailsJobs, FaultInjector, Injected, Overwrites, PrefersProducts, RepeatsBodies};
pub use guards::Guards;
pub use raw::Inner;
pub use work::WorkCounter;

/// The hooks by which a [`WrappedBackend`] differs from the backend inside it. By default, they change nothing.
///
/// No hook runs a job, or can report one as done, so none can break the contract of `Backend` without [`raw`].
pub trait Interceptor: Send + Sync + 'static {
    fn amend_info(&self, _info: &mut DeviceInfo) {}

    fn alloc(&self, inner: Inner, bytes: usize) -> Result<Buffer> {
        inner.alloc(bytes)
    }

    fn declines_fast_paths(&self) -> bool {
        false
    }

    /// Whether QR and the SVD go by products at every size.
    fn prefers_products(&self) -> bool {
        false
    }

    /// Whether every replay is taken, by calling its body again.
    fn repeats_bodies(&self) -> bool {
        false
    }

    /// Runs before the inner backend gets a job. On an error, it never does.
    fn before(&self, _inner: Inner, _job: AnyJob) -> Result<()> {
        Ok(())
    }

    /// Runs once the inner backend has queued a job, and so not after a fast path that it declined.
    fn after(&self, _inner: Inner, _job: AnyJob) -> Result<()> {
        Ok(())
    }
}

impl Interceptor for () {}

pub struct WrappedBackend {
    pub inner: Arc<dyn Backend>,
    pub interceptor: Arc<dyn Interceptor>,
}

impl WrappedBackend {
    /// A device without block caching, so that every allocation has its exact size and reaches the interceptor.
    pub fn device(inner: &Arc<dyn Backend>, interceptor: Arc<dyn Interceptor>) -> Device {
        let device = Device::new(Self { inner: inner.clone(), interceptor });
        device.set_block_caching(false);
        device
    }

    fn intercept(&self, job: AnyJob, run: impl FnOnce() -> Result<()>) -> Result<()> {
        self.interceptor.before(Inner::new(&*self.inner), job)?;
        run()?;
        self.interceptor.after(Inner::new(&*self.inner), job)
    }

    fn intercept_offer(&self, job: AnyJob, offer: impl FnOnce() -> Result<Offer>) -> Result<Offer> {
        self.interceptor.before(Inner::new(&*self.inner), job)?;
        if self.interceptor.declines_fast_paths() || offer()? == Offer::Declined {
            return Ok(Offer::Declined);
        }
        self.interceptor.after(Inner::new(&*self.inner), job).map(|()| Offer::Taken)
    }
}

macro_rules! forward_jobs {
    ($($method:ident $job:ident),*; $($fast_path:ident $offered:ident),*) => {
        /// Any call of a backend that can fail, other than an allocation.
        #[derive(Clone, Copy)]
        #[allow(dead_code, reason = "interceptors read only some of the jobs")]
        pub enum AnyJob<'a, 'b> {
            Sync,
            Download { bytes: usize },
            $($job(&'a job::$job<'b>),)*
            $($offered(&'a job::$offered<'b>),)*
        }

        impl AnyJob<'_, '_> {
            pub fn is_fast_path(self) -> bool {
                matches!(self, $(Self::$offered(_))|*)
            }
        }

        // SAFETY: a job succeeds only if one call of the inner backend did it. Interceptors reach memory only through
        // `raw`, whose callers answer for what they write, and for the buffers that they hand out.
        #[expect(unsafe_code, reason = "the contract of `Backend`")]
        unsafe impl Backend for WrappedBackend {
            fn info(&self) -> DeviceInfo {
                let mut info = self.inner.info();
                self.interceptor.amend_info(&mut info);
                info
            }

            fn trim(&self) {
                self.inner.trim();
            }

            fn free_memory(&self) -> Option<u64> {
                self.inner.free_memory()
            }

            fn double_precision_stand_in(&self) -> Option<Arc<dyn Backend>> {
                self.inner.double_precision_stand_in()
            }

            fn prefers_reduction(&self, job: &job::Matmul) -> bool {
                self.inner.prefers_reduction(job)
            }

            fn prefers_products(&self, of: job::Factorization, dtype: DType, shape: [usize; 3]) -> bool {
                self.interceptor.prefers_products() || self.inner.prefers_products(of, dtype, shape)
            }

            fn sharing(&self) -> Option<&dyn Sharing> {
                self.inner.sharing()
            }

            fn scratch_bound(&self, job: &job::ScratchBound) -> Result<usize> {
                self.inner.scratch_bound(job)
            }

            fn alloc(&self, bytes: usize) -> Result<Buffer> {
                self.interceptor.alloc(Inner::new(&*self.inner), bytes)
            }

            fn sync(&self) -> Result<()> {
                self.intercept(AnyJob::Sync, || self.inner.sync())
            }

            fn download(&self, job: &mut job::Download) -> Result<()> {
                self.intercept(AnyJob::Download { bytes: job.target().len() }, || self.inner.download(job))
            }

            fn replay(&self, times: usize, body: &mut dyn FnMut() -> Result<()>) -> Result<Offer> {
                if self.interceptor.declines_fast_paths() {
                    return body().map(|()| Offer::Declined);
                }
                if self.interceptor.repeats_bodies() {
                    return (0..=times).try_for_each(|_| body()).map(|()| Offer::Taken);
                }
                self.inner.replay(times, body)
            }

            $(fn $method(&self, job: &job::$job) -> Result<()> {
                self.intercept(AnyJob::$job(job), || self.inner.$method(job))
            })*

            $(fn $fast_path(&self, job: &job::$offered) -> Result<Offer> {
                self.intercept_offer(AnyJob::$offered(job), || self.inner.$fast_path(job))
            })*
        }
    };
}
forward_jobs!(
    upload Upload, map Map, reduce Reduce, scan Scan, gather Gather, scatter Scatter, tally Tally,
    matmul Matmul, triangular_solve TriangularSolve, lu Lu, cholesky Cholesky, qr Qr, eigh Eigh, eig Eig, svd Svd,
    fft Fft, sort Sort, shortlist Shortlist;
    solve Solve, pivots Pivots, top_k TopK, compress Compress, concat Concat, search Search, sketch Sketch,
    statistic Statistic, sparse_matmul SparseMatmul, correlate Correlate
);
