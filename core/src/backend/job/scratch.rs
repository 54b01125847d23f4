//! Asks a backend how much scratch a factorization needs.

use crate::backend::Memory;
use crate::base::DType;

/// The job that a backend is asked about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Factorization {
    /// [`Lu`](super::Lu), or [`Solve`](super::Solve) apart from a copy of its right-hand sides.
    Lu,
    /// [`Cholesky`](super::Cholesky).
    Cholesky,
    /// [`Qr`](super::Qr), reduced.
    Qr,
    /// [`Eigh`](super::Eigh), with vectors.
    Eigh,
    /// [`Svd`](super::Svd), without vectors.
    SingularValues,
    /// [`Svd`](super::Svd), with vectors.
    Svd,
}

/// Asks for the most scratch that factoring a single matrix can take, whatever its values. Nothing is allocated.
#[derive(Debug)]
#[non_exhaustive]
pub struct ScratchBound<'a> {
    /// The job.
    pub factorization: Factorization,
    /// The dtype of the matrix.
    pub dtype: DType,
    /// The rows and columns of the matrix. Neither is 0, but their product may overflow.
    pub shape: [usize; 2],
    /// For [`Memory::with_room`], if a library has to be opened.
    pub memory: &'a Memory,
}

impl Memory {
    /// The most scratch that the backend takes to factor one matrix.
    ///
    /// The bound only sizes the budget that an `OutOfMemory` recommends. So if the backend gives none, as for a matrix
    /// past its size limit, the usual one stands in, and the factorization itself reports why it cannot run.
    pub(crate) fn scratch_bound(&self, factorization: Factorization, dtype: DType, shape: [usize; 2]) -> usize {
        let job = ScratchBound { factorization, dtype, shape, memory: self };
        if shape.contains(&0) { 0 } else { self.backend.scratch_bound(&job).unwrap_or_else(|_| job.usual()) }
    }
}

impl ScratchBound<'_> {
    /// The size of the matrix, saturating.
    pub fn matrix_bytes(&self) -> usize {
        self.shape.into_iter().fold(self.dtype.size(), usize::saturating_mul)
    }

    /// The bytes that suffice for the textbook methods: 1 to 11 copies of the matrix.
    pub fn usual(&self) -> usize {
        let (matrices, squares) = match self.factorization {
            Factorization::Lu | Factorization::Cholesky => (1, 0),
            Factorization::Qr => (2, 0),
            Factorization::Eigh => (6, 0),
            Factorization::SingularValues => (3, 1),
            Factorization::Svd => (2, 9),
        };
        let square = Self { shape: [self.shape[1]; 2], ..*self }.matrix_bytes();
        self.matrix_bytes().saturating_mul(matrices).saturating_add(square.saturating_mul(squares))
    }
}
