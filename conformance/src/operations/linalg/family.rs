//! How the factorizations and solvers differ in the matrices that they take and the outputs that they give.

use ndkeel::ErrorKind::{self, NotPositiveDefinite, Singular};

use crate::data::Structure;

/// Operations that take the same kinds of matrix.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Solve,
    Inverse,
    Determinant,
    Cholesky,
    Eigen,
    GeneralEigen,
    /// QR and SVD.
    Orthogonal,
    Condition,
    LeastSquares,
    Truncated,
    /// The other functions of the singular values: `pinv`, `matrix_rank` and norms.
    Rank,
    /// Solvers that read only the lower triangle.
    Triangular,
}

impl Family {
    pub fn structure(self) -> Structure {
        match self {
            Self::Cholesky => Structure::PositiveDefinite,
            Self::Eigen => Structure::Hermitian,
            _ => Structure::General,
        }
    }

    /// The error for a matrix of zeros.
    pub fn breakdown(self) -> Option<ErrorKind> {
        match self {
            Self::Solve | Self::Inverse => Some(Singular),
            Self::Cholesky => Some(NotPositiveDefinite),
            _ => None,
        }
    }
}

/// One public function of a family.
#[derive(Clone, Copy)]
pub struct LinalgForm {
    pub family: Family,
    /// Whether the last output says which matrices succeeded.
    pub has_ok_flags: bool,
    /// Whether the orthonormal factors are square.
    pub is_full: bool,
}

impl LinalgForm {
    pub fn plain(family: Family) -> Self {
        Self { family, has_ok_flags: false, is_full: false }
    }
}
