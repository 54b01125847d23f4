//! LU factors as a backend gives them, substitution with them, and a test of how accurate they are.

use super::batch::Batch;
use super::triangular::solve_in_place;
use crate::backend::job::{self, Fold, Triangle};
use crate::base::{DType, Result};
use crate::graph::{Lazy, Term};
use crate::runtime::Tensor;

/// How many probes, systems with known solutions, test the factors. A singular matrix passes one by chance with a
/// probability near the tolerance, so one is too few.
pub(crate) const PROBES: usize = 4;

/// The factors of `[count, n, n]`, by partial pivoting.
#[derive(Clone)]
pub(super) struct LuFactors {
    /// The upper factor, and below the diagonal the lower one. NaN for a matrix that failed.
    pub packed: Tensor,
    /// `[count, n]`: the order of the rows.
    pub rows: Tensor,
    pub status: Tensor,
}

impl LuFactors {
    pub fn of(a: &Tensor) -> Result<Self> {
        let (batch, n) = (Batch::of(a)?, a.square_size()?);
        let (packed, order) = (batch.output(a.dtype(), &[n, n])?, batch.output(DType::I64, &[n])?);
        if a.size() == 0 {
            return Ok(Self { packed, rows: order, status: batch.all_ok(())?.status });
        }
        let statuses = batch.status()?;
        let (a, factors, rows, status) = (a.view()?, packed.view()?, order.view()?, statuses.view()?);
        batch.device.submit(|backend, memory| backend.lu(&job::Lu { a, factors, rows, status, memory }))?;
        Ok(Self { packed, rows: order, status: statuses })
    }

    /// The dense solutions for right-hand sides of `[count, n, k]`.
    pub fn solve(&self, rhs: &Tensor) -> Result<Tensor> {
        self.substitute(self.in_pivot_order(rhs)?)
    }

    pub fn inverse(&self) -> Result<Tensor> {
        let positions = Tensor::positions(self.rows.device(), self.rows.shape()[1], 0)?;
        let permutation = self.rows.insert_axis(2).term().equal(positions.term()).cast(self.packed.dtype());
        self.substitute(Lazy::new(positions.device(), self.packed.shape(), permutation).eval()?)
    }

    /// [`Self::solve`], and for each matrix of `a` a `u32` that is not zero if its factors are unreliable.
    ///
    /// The probes are solved as extra columns of `rhs`. Their error shows whatever spoils an elimination:
    /// cancellation, pivots misled by the scale of rows, growth, underflow and overflow.
    pub fn solve_and_probe(&self, a: &Tensor, rhs: Option<&Tensor>) -> Result<(Tensor, Tensor)> {
        let known = Lazy::new(a.device(), &[a.shape()[1], PROBES], noise(a.dtype().real()).cast(a.dtype())).eval()?;
        let probes = a.matmul(&known)?;
        let all = rhs.map_or(Ok(probes.clone()), |rhs| Tensor::concat(&[rhs.clone(), probes], 2))?;
        let solved = self.substitute(self.in_pivot_order(&{ all })?)?;
        let columns = solved.shape()[2] - PROBES;
        // In double precision few matrices fail any tolerance. Below it, a tight one would fail random matrices.
        let tolerance = Term::parameter(a.dtype().real(), 0.5f64.powi(if a.dtype().is_single() { 5 } else { 16 }));
        let is_wrong = |x: Term| !(x - known.term()).abs().less(tolerance);
        let unreliable =
            solved.narrow(2, columns, PROBES).map(|x| is_wrong(x).cast(DType::U32)).fold(Fold::Max, &[1, 2])?;
        Ok((solved.narrow(2, 0, columns), unreliable))
    }

    /// `[count, n]`: the pivots, the first with the sign of the row permutation. Their product is the determinant.
    pub fn signed_pivots(&self) -> Result<Tensor> {
        let positions = Tensor::positions(self.rows.device(), self.rows.shape()[1], 0)?;
        let precedes =
            |list: &Tensor| list.insert_axis(list.rank()).term().less(list.insert_axis(list.rank() - 1).term());
        let is_inverted = (precedes(&positions) & !precedes(&self.rows)).cast(DType::I64);
        let inversions = Lazy::new(positions.device(), self.packed.shape(), is_inverted).fold(Fold::Sum, &[1, 2])?;
        let changes_sign = (inversions.insert_axis(1).term() & 1.0).not_equal(0.0) & positions.term().equal(0.0);
        self.packed.diagonal().map(|pivot| changes_sign.select(-&pivot, pivot)).eval()
    }

    fn in_pivot_order(&self, rhs: &Tensor) -> Result<Tensor> {
        rhs.take_along(&self.rows.insert_axis(2), 1)
    }

    /// Forward and back substitution, in place.
    fn substitute(&self, x: Tensor) -> Result<Tensor> {
        if x.size() > 0 {
            solve_in_place(&self.packed, Triangle::UnitLower, &x)?;
            solve_in_place(&self.packed, Triangle::Upper, &x)?;
        }
        Ok(x)
    }
}

/// A real value for each position, from ½ to 1½ and of either sign, with no pattern that a matrix is likely to share.
pub(super) fn noise(real: DType) -> Term {
    let mix = |bits: Term, odd: u32| (&bits ^ (&bits >> 15.0)) * f64::from(odd);
    let bits =
        mix(mix((Term::position().cast(DType::U32) + 1.0) * f64::from(0x9e37_79b1_u32), 0x2c1b_3c6d), 0x85eb_ca77);
    let centred = bits.cast(real) * 0.5f64.powi(31) - 1.0;
    centred.like(0.5).copysign(&centred) + centred
}
