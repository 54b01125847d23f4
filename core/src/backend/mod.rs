//! The contract between ndkeel and a device.
//!
//! A call flows one way: array method → check → normalise → allocate → [`Backend`] job → status. Only this crate
//! builds jobs, so a backend may rely on the following.
//!
//! - Every [`View`] lies inside its buffer, has at least one element, and its size in bytes fits an `isize`.
//! - Shapes and dtypes agree as each job's documentation says.
//! - Outputs are dense, row-major and share no memory with anything else in use, unless the job says otherwise.
//!   They arrive uninitialised.
//! - Inputs may have any strides, negative and zero too, unless the job says otherwise. They must not be changed.
//! - While a job runs, another thread's job may write elements of its buffers that lie outside its views.

pub mod balance;
mod buffer;
pub mod exit;
pub mod host;
pub mod job;
mod memory;
mod pages;
mod pin;
mod runs;
mod sharing;
mod status;
mod trace;
mod view;

pub use crate::base::Scalar;
pub use crate::ir::{BinaryOp, Instruction, Program, ProgramLimits, Step, UnaryOp, threefry};
pub use buffer::Buffer;
pub use memory::{Block, Charge, Memory, MemoryStats};
pub use pages::ask_for_huge_pages;
pub(crate) use pin::PinId;
pub use runs::{even_run, in_shrinking_runs};
pub use sharing::{Sharing, Stream};
pub use status::Status;
pub(crate) use trace::SpanGuard;
pub use trace::in_span;
pub use view::View;

use std::sync::Arc;

use crate::base::{DType, Error, ErrorKind, Result};

/// A device that stores arrays and computes on them. Hand one to [`Device::new`](crate::Device::new).
///
/// Any thread may call any method at any time. A job may still be running when its method returns, but jobs take
/// effect in the order in which their methods return, whichever threads call. The caller may reuse or drop a job's
/// buffers as soon as the method returns; a dropped buffer must outlive the work queued on it.
///
/// No method panics. After a fatal fault they return [`ErrorKind::DeviceLost`].
///
/// # Safety
///
/// Arrays are read as typed host memory, and only a backend can reach a job, so an implementation answers for this:
///
/// - [`alloc`](Self::alloc) gives memory that nothing else uses.
/// - A job that succeeds, and is not declined, leaves every element of its outputs initialised and valid for its dtype.
/// - A wrapper hands a job to one call at a time, of the backend that made its buffers, and that call returns before
///   the wrapper's does.
///
/// Wrong values, indices among them, give wrong results but never undefined behaviour.
#[expect(unsafe_code, reason = "the implementer answers for the memory of arrays")]
pub unsafe trait Backend: Send + Sync + 'static {
    /// Describes the device. Asked once.
    fn info(&self) -> DeviceInfo;
    /// Waits for all queued work, and reports any fault in it.
    fn sync(&self) -> Result<()>;
    /// Drops the backend's caches, such as FFT plans. Called from within [`Memory`]'s methods when room runs out.
    fn trim(&self) {}
    /// The bytes that the driver reports as free, if there is a driver to ask.
    fn free_memory(&self) -> Option<u64> {
        None
    }
    /// For a device without `f64`: a backend that has it, on which ill-conditioned matrices are
    /// [redone](crate::linalg#accuracy). Without one they are only rescaled, and a matrix that is singular to single
    /// precision is `Singular`. Asked once.
    fn double_precision_stand_in(&self) -> Option<Arc<dyn Backend>> {
        None
    }
    /// How other libraries reach this device's memory, if they can.
    fn sharing(&self) -> Option<&dyn Sharing> {
        None
    }

    /// Allocates `bytes` (never 0), aligned to at least 16. Caching and the budget are the caller's business.
    fn alloc(&self, bytes: usize) -> Result<Buffer>;
    /// Copies host memory to the device.
    fn upload(&self, job: &job::Upload) -> Result<()>;
    /// Copies device memory to the host, once the work queued so far is done.
    fn download(&self, job: &mut job::Download) -> Result<()>;

    /// Evaluates an expression. Fills, casts and strided copies are expressions too.
    fn map(&self, job: &job::Map) -> Result<()>;
    /// Folds an expression over its trailing axes.
    fn reduce(&self, job: &job::Reduce) -> Result<()>;
    /// Accumulates an expression along one axis.
    fn scan(&self, job: &job::Scan) -> Result<()>;
    /// Reads elements by index.
    fn gather(&self, job: &job::Gather) -> Result<()>;
    /// Writes elements by index.
    fn scatter(&self, job: &job::Scatter) -> Result<()>;
    /// Folds an expression into bins.
    fn tally(&self, job: &job::Tally) -> Result<()>;

    /// Multiplies matrices.
    fn matmul(&self, job: &job::Matmul) -> Result<()>;
    /// Whether this product, which has one row or one column, is faster as a `reduce` than as a `matmul`.
    fn prefers_reduction(&self, _job: &job::Matmul) -> bool {
        false
    }
    /// Solves triangular systems.
    fn triangular_solve(&self, job: &job::TriangularSolve) -> Result<()>;
    /// LU factorization with partial pivoting.
    fn lu(&self, job: &job::Lu) -> Result<()>;
    /// Cholesky factorization.
    fn cholesky(&self, job: &job::Cholesky) -> Result<()>;
    /// QR factorization.
    fn qr(&self, job: &job::Qr) -> Result<()>;
    /// Eigendecomposition of Hermitian matrices.
    fn eigh(&self, job: &job::Eigh) -> Result<()>;
    /// Eigendecomposition of general matrices. A backend that leaves it out declares [`Operation::Eig`] as a gap.
    fn eig(&self, _job: &job::Eig) -> Result<()> {
        let advice = "this device has no general eigensolver; use `eigh` if the matrix is Hermitian, or `to_device`";
        Err(Error::new(ErrorKind::Unsupported, advice))
    }
    /// Singular value decomposition.
    fn svd(&self, job: &job::Svd) -> Result<()>;
    /// Whether a QR or an SVD of this `[batch, m, n]` is faster by several rounds of `matmul`, with `cholesky` or
    /// `eigh`, than as one job. The job must work all the same.
    fn prefers_products(&self, _of: job::Factorization, _dtype: DType, _shape: [usize; 3]) -> bool {
        false
    }
    /// The bytes of scratch that a factorization may take. A [`tiled`](crate::tiled) call that runs out of memory
    /// counts them in the budget that it names, so a backend that can need more than
    /// [`usual`](job::ScratchBound::usual) must say so.
    fn scratch_bound(&self, job: &job::ScratchBound) -> Result<usize> {
        Ok(job.usual())
    }

    /// Fourier transform over the trailing axes.
    fn fft(&self, job: &job::Fft) -> Result<()>;
    /// Sorts rows, stably.
    fn sort(&self, job: &job::Sort) -> Result<()>;

    /// Fast path for general systems. If declined, they go through `lu` and `triangular_solve`.
    fn solve(&self, _job: &job::Solve) -> Result<Offer> {
        Ok(Offer::Declined)
    }
    /// Fast path for determinants. If declined, they go through `lu`.
    fn pivots(&self, _job: &job::Pivots) -> Result<Offer> {
        Ok(Offer::Declined)
    }
    /// Fast path for top-k. If declined, it goes through `sort`.
    fn top_k(&self, _job: &job::TopK) -> Result<Offer> {
        Ok(Offer::Declined)
    }
    /// Fast path for joining arrays. If declined, each goes through `map`.
    fn concat(&self, _job: &job::Concat) -> Result<Offer> {
        Ok(Offer::Declined)
    }
    /// Fast path for sorted vectors. If declined, a `map` loads from them.
    fn search(&self, _job: &job::Search) -> Result<Offer> {
        Ok(Offer::Declined)
    }
    /// Fast path for means and norms. If declined, they go through `reduce` and `map`.
    fn statistic(&self, _job: &job::Statistic) -> Result<Offer> {
        Ok(Offer::Declined)
    }
    /// Fast path for selection by a mask. If declined, it goes through `scan` and `scatter`.
    fn compress(&self, _job: &job::Compress) -> Result<Offer> {
        Ok(Offer::Declined)
    }
    /// Fast path for products with sparse matrices. If declined, they go through `reduce` and `scatter`.
    fn sparse_matmul(&self, _job: &job::SparseMatmul) -> Result<Offer> {
        Ok(Offer::Declined)
    }
    /// Fast path for convolutions and filters. If declined, they go through `map` or `reduce` over sliding windows.
    fn correlate(&self, _job: &job::Correlate) -> Result<Offer> {
        Ok(Offer::Declined)
    }
    /// Fast path for nearest neighbours: prepares points. If declined, they go through `matmul` and `top_k`.
    fn sketch(&self, _job: &job::Sketch) -> Result<Offer> {
        Ok(Offer::Declined)
    }
    /// Picks candidates among the points that `sketch` has prepared.
    fn shortlist(&self, _job: &job::Shortlist) -> Result<()> {
        Err(Error::new(ErrorKind::Internal, "a backend that takes `sketch` must have `shortlist` too"))
    }
    /// Fast path for a loop. Always calls `body` once, whose jobs run as usual, and passes its error on. `Taken` means
    /// that the jobs which this thread gave in it were then queued `times` more, and `Declined` that they ran once.
    ///
    /// `body` does not download, sync or replay. No block that its jobs use, scratch included, is freed or handed to
    /// another thread before this returns.
    fn replay(&self, _times: usize, body: &mut dyn FnMut() -> Result<()>) -> Result<Offer> {
        body().map(|()| Offer::Declined)
    }
}

/// Whether a backend took a job for a fast path. An error does not decline: it reaches the user, with no fallback.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Offer {
    /// The job is queued.
    Taken,
    /// Nothing was done, and the job is left to the general methods.
    Declined,
}

/// A device's name, its memory and its gaps.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The short name, such as `cpu` or `cuda:0`.
    pub name: String,
    /// The hardware, in words.
    pub description: String,
    /// The device's memory in bytes, and so the initial budget.
    pub total_memory: u64,
    /// The memory that [`tiled`](crate::tiled) calls plan for by default, if the budget has that much.
    pub tile_memory: u64,
    /// The dtypes that the device cannot compute in.
    pub unsupported_dtypes: Vec<DType>,
    /// The operations that the device lacks for every dtype. An `Unsupported` that neither list explains is a
    /// conformance failure.
    pub unsupported_operations: Vec<Operation>,
    /// The programs that the backend takes.
    pub program_limits: ProgramLimits,
    /// Whether [`matmul`](Backend::matmul) takes factors of `f16` and `bf16`. If not, it gets copies in `f32`.
    pub multiplies_halves: bool,
}

/// A method of [`Backend`] that a device may lack, and for which there is no fallback.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Operation {
    /// [`Backend::eig`], which [`eig`](crate::linalg::eig) and [`eigvals`](crate::linalg::eigvals) need.
    Eig,
    /// [`Backend::sharing`], which raw pointers and [DLPack](crate::dlpack) need.
    Sharing,
}

impl DeviceInfo {
    /// A device that supports everything.
    pub fn new(name: impl Into<String>, description: impl Into<String>, total_memory: u64) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            total_memory,
            tile_memory: u64::MAX,
            unsupported_dtypes: Vec::new(),
            unsupported_operations: Vec::new(),
            program_limits: ProgramLimits::default(),
            multiplies_halves: false,
        }
    }
}
