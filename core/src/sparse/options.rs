//! The settings of the iterative solvers.

use std::fmt;

use super::operator::{LinearOperator, Operator};
use crate::array::DynArray;
use crate::base::{Result, fail};

/// A method that restarts may take this many times the iterations of one that does not.
pub(super) const RESTART_ALLOWANCE: usize = 20;

/// The settings of [`cg_with`](super::cg_with), [`gmres_with`](super::gmres_with) and
/// [`eigsh_with`](super::eigsh_with).
#[derive(Clone, Default)]
#[must_use]
pub struct Options<'a> {
    pub(super) rtol: Option<f64>,
    pub(super) atol: f64,
    max_iterations: Option<usize>,
    pub(super) basis_size: Option<usize>,
    pub(super) start: Option<DynArray>,
    pub(super) preconditioner: Option<&'a dyn Operator>,
    pub(super) accepts_unconverged: bool,
}

impl<'a> Options<'a> {
    /// The residual to reach. For a system it is relative to `‖b‖`, and 10⁻⁵ by default. For an eigenpair it is
    /// relative to the operator's norm, and 16 ε by default and at the least.
    pub fn rtol(self, rtol: f64) -> Self {
        Self { rtol: Some(rtol), ..self }
    }

    /// A residual that is small enough whatever [`rtol`](Self::rtol) says. The default is 0.
    pub fn atol(self, atol: f64) -> Self {
        Self { atol, ..self }
    }

    /// The most iterations, each of which is one product with the operator. The default is ten times its size, and at
    /// least 1000. GMRES and Lanczos lose ground at each restart, and get 20 times as many, about as in SciPy.
    pub fn max_iterations(self, count: usize) -> Self {
        Self { max_iterations: Some(count), ..self }
    }

    /// How many vectors GMRES or Lanczos holds before it restarts: SciPy's `restart` and `ncv`. By default GMRES holds
    /// 20, and Lanczos `k` and as many more, but at least 32 more.
    pub fn basis_size(self, count: usize) -> Self {
        Self { basis_size: Some(count), ..self }
    }

    /// The first guess at a solution, or Lanczos' first vector. They default to zeros, and to a fixed random vector.
    pub fn start(self, vector: impl Into<DynArray>) -> Self {
        Self { start: Some(vector.into()), ..self }
    }

    /// For a system: an operator near the inverse of its matrix. For conjugate gradients it must be Hermitian and
    /// definite.
    pub fn preconditioner<T>(self, inverse: &'a impl LinearOperator<T>) -> Self {
        Self { preconditioner: Some(inverse), ..self }
    }

    /// For a system: gives the last iterate where there would be `NoConvergence`. Its residual says how good it is.
    pub fn accept_unconverged(self) -> Self {
        Self { accepts_unconverged: true, ..self }
    }

    /// Checks the settings, and gives the most iterations for an operator of this `size`. The method's `allowance`
    /// multiplies the default.
    pub(super) fn checked_limit(&self, size: usize, allowance: usize) -> Result<usize> {
        if let Some(bad) = self.rtol.into_iter().chain([self.atol]).find(|it| !(0.0..f64::INFINITY).contains(it)) {
            fail!(InvalidArgument, "a tolerance must be finite and not negative, but one is {bad}");
        }
        if self.basis_size == Some(0) {
            fail!(InvalidArgument, "a basis needs at least one vector");
        }
        Ok(self.max_iterations.unwrap_or(size.max(100).saturating_mul(10 * allowance)))
    }
}

impl fmt::Debug for Options<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("rtol", &self.rtol)
            .field("atol", &self.atol)
            .field("max_iterations", &self.max_iterations)
            .field("basis_size", &self.basis_size)
            .finish_non_exhaustive()
    }
}
