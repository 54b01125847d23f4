//! Backends that wrap any other, to watch it or to make it fail.

mod faults;
mod guards;
mod raw;
#[cfg(test)]
mod wrong;

use std::sync::Arc;

use ndkeel::backend::{Buffer, Offer, Sharing, job};
use ndkeel::{Backend, Device, DeviceInfo, Result};

pub use faults::{Fault, Faults, NeverConverges, Refuses};
pub use guards::Guards;

/// What a wrapper changes. By default, nothing.
pub trait Layer: Send + Sync + 'static {
    fn info(&self, inner: &dyn Backend) -> DeviceInfo {
        inner.info()
    }

    fn alloc(&self, inner: &dyn Backend, bytes: usize) -> Result<Buffer> {
        inner.alloc(bytes)
    }

    fn run(&self, inner: &dyn Backend, job: Job) -> Result<Offer> {
        job.run(inner)
    }
}

impl Layer for () {}

/// A backend seen through a layer.
pub struct Wrapped {
    inner: Arc<dyn Backend>,
    layer: Arc<dyn Layer>,
}

impl Wrapped {
    /// A device whose every allocation has its exact size, and goes through the layer.
    pub fn device(inner: &Arc<dyn Backend>, layer: Arc<dyn Layer>) -> Device {
        let device = Device::new(Self { inner: inner.clone(), layer });
        device.set_block_caching(false);
        device
    }
}

macro_rules! jobs {
    ($($method:ident $job:ident),*; $($fast_path:ident $offered:ident),*) => {
        /// Any call of a backend that can fail, but for an allocation.
        pub enum Job<'a, 'b> {
            Sync,
            Download(&'a mut job::Download<'b>),
            $($job(&'a job::$job<'b>),)*
            $($offered(&'a job::$offered<'b>),)*
        }

        impl Job<'_, '_> {
            pub fn run(self, backend: &dyn Backend) -> Result<Offer> {
                match self {
                    Self::Sync => backend.sync(),
                    Self::Download(job) => backend.download(job),
                    $(Self::$job(job) => backend.$method(job),)*
                    $(Self::$offered(job) => return backend.$fast_path(job),)*
                }?;
                Ok(Offer::Taken)
            }
        }

        // SAFETY: each layer passes a job on once, or fails it, or overwrites its outputs with valid elements.
        #[expect(unsafe_code, reason = "the contract of `Backend`")]
        unsafe impl Backend for Wrapped {
            fn info(&self) -> DeviceInfo {
                self.layer.info(&*self.inner)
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

            fn sharing(&self) -> Option<&dyn Sharing> {
                self.inner.sharing()
            }

            fn scratch_bound(&self, job: &job::ScratchBound) -> Result<usize> {
                self.inner.scratch_bound(job)
            }

            fn alloc(&self, bytes: usize) -> Result<Buffer> {
                self.layer.alloc(&*self.inner, bytes)
            }

            fn sync(&self) -> Result<()> {
                self.layer.run(&*self.inner, Job::Sync).map(drop)
            }

            fn download(&self, job: &mut job::Download) -> Result<()> {
                self.layer.run(&*self.inner, Job::Download(job)).map(drop)
            }

            $(fn $method(&self, job: &job::$job) -> Result<()> {
                self.layer.run(&*self.inner, Job::$job(job)).map(drop)
            })*

            $(fn $fast_path(&self, job: &job::$offered) -> Result<Offer> {
                self.layer.run(&*self.inner, Job::$offered(job))
            })*
        }
    };
}
jobs!(
    upload Upload, map Map, reduce Reduce, scan Scan, gather Gather, scatter Scatter, matmul Matmul,
    triangular_solve TriangularSolve, lu Lu, cholesky Cholesky, qr Qr, eigh Eigh, eig Eig, svd Svd, fft Fft,
    sort Sort, shortlist Shortlist; solve Solve, pivots Pivots, top_k TopK, compress Compress, sketch Sketch
);
