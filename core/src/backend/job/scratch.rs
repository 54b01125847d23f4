//! The question of how much memory a factorization needs.

use crate::backend::Memory;
use crate::base::DType;

/// Which job a [`ScratchBound`] asks about.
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
    /// The type of the matrix.
    pub dtype: DType,
    /// Its rows and columns. Neither is 0, but their product may overflow.
    pub shape: [usize; 2],
    /// For [`Memory::with_room`], if a library has to be opened.
    pub memory: &'a Memory,
}

impl ScratchBound<'_> {
    /// The size of the matrix.
    pub fn matrix_bytes(&self) -> usize {
        self.shape.into_iter().fold(self.dtype.size(), usize::saturating_mul)
    }

    /// What is enough for the textbook methods: 1 to 11 copies of the matrix.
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
