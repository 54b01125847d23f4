//! How kernels for small matrices share a batch among threads and blocks.

use ndkeel_core::DType;

/// A routine on `m` × `n` matrices that fit in shared memory. See `small/block.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SmallKernel {
    pub routine: SmallRoutine,
    pub dtype: DType,
    pub m: usize,
    pub n: usize,
    /// The right-hand sides of `Lu`, the columns of `Qr`'s Q, or the inner length of `Matmul`.
    pub k: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SmallRoutine {
    Matmul,
    Lu,
    /// `Lu`, for its signed pivots alone.
    Pivots,
    Cholesky,
    Qr,
    Eigh,
    Eig,
    Svd,
}

/// The most bytes of a matrix that one thread keeps in registers.
const REGISTER_BYTES: usize = 340;
/// A block's matrices take about this much shared memory, so that several blocks fit a multiprocessor.
const SHARED_BYTES: usize = 24 << 10;

impl SmallKernel {
    /// The largest dimension that these kernels take.
    pub const LIMIT: usize = 32;

    /// The kernel for these sizes, if they are small enough for one.
    pub fn new(routine: SmallRoutine, dtype: DType, [m, n, k]: [usize; 3]) -> Option<Self> {
        Some(Self { routine, dtype, m, n, k }).filter(|small| small.size() <= Self::LIMIT)
    }

    fn size(&self) -> usize {
        self.m.max(self.n).max(self.k)
    }

    /// The shared memory for one matrix, with its right-hand sides or its other factors.
    fn matrix_bytes(&self) -> usize {
        let Self { m, n, k, .. } = self;
        let elements = match self.routine {
            SmallRoutine::Matmul => m * (k + 1) + k * n,
            SmallRoutine::Lu | SmallRoutine::Pivots | SmallRoutine::Cholesky | SmallRoutine::Qr => m * (n + k),
            SmallRoutine::Eigh | SmallRoutine::Svd => (m + n) * n,
            SmallRoutine::Eig => return 2 * n * (n + 2) * self.dtype.double().size(),
        };
        elements * self.dtype.size()
    }

    /// The threads that share a matrix in a factorization.
    pub(super) fn team(&self) -> usize {
        let fits_one_thread = match self.routine {
            SmallRoutine::Lu | SmallRoutine::Pivots | SmallRoutine::Cholesky => {
                self.size() <= 9 && self.matrix_bytes() <= REGISTER_BYTES
            }
            SmallRoutine::Eig => false,
            _ => self.size() <= 4,
        };
        // In a QR, a lane owns columns.
        let lanes = if self.routine == SmallRoutine::Qr { self.n.max(self.k).max(self.m / 4) } else { self.size() };
        if fits_one_thread { 1 } else { lanes.next_power_of_two() }
    }

    /// The matrices in a block.
    pub fn per_block(&self) -> usize {
        if self.routine == SmallRoutine::Matmul {
            return (SHARED_BYTES / self.matrix_bytes()).clamp(1, 1024 / (self.m * self.n).min(256));
        }
        // One to four whole warps.
        let per_warp = 32 / self.team();
        per_warp * (SHARED_BYTES / (per_warp * self.matrix_bytes())).clamp(1, 4)
    }

    pub(super) fn threads(&self) -> usize {
        match self.routine {
            SmallRoutine::Matmul => (64 * self.per_block()).min(super::THREADS),
            _ => self.team() * self.per_block(),
        }
    }
}
