//! A second, careful elimination of the matrices whose first was unreliable: in double precision, and rescaled.
//!
//! The computed inverse `x` tells whether a matrix is singular to that precision. The sum over `i` of
//! `|1 − (a x)ᵢᵢ| + ε (|a| |x|)ᵢᵢ` is the relative error of the determinant, to first order. It is about 1 or more for
//! a singular matrix, and no scaling of rows or columns changes it, so a matrix is never refused for its scale.

use super::pivoted::LuFactors;
use super::scales::{Scales, powers_of_two, scaled_down};
use super::status::nonzero_indices;
use super::subset::{Subset, partition};
use crate::backend::Status;
use crate::backend::job::Fold;
use crate::base::{DType, Result};
use crate::graph::Term;
use crate::runtime::Tensor;

/// The relative error of its determinant from which a matrix is singular.
const SINGULAR_FROM: f32 = 0.5;
/// From this error on, another preparation is tried, since the scaling may be at fault.
const IMPROVABLE_FROM: f32 = 1.0 / 65536.0;
/// The most that elements may grow in an elimination. Refinement wins back the digits that this costs.
const MAX_GROWTH: f64 = (1 << 26) as f64;
/// Steps of iterative refinement. They make the error of each equation small beside that equation's own terms.
const REFINEMENTS: usize = 2;

/// How a solver treats a matrix that is singular to double precision.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum NearlySingular {
    /// Return `Singular`, since no digit of a solution would be right.
    #[default]
    Refuse,
    /// Solve for a regular matrix that is within rounding of it. The solution is then huge, and lies nearly in the null
    /// space, as inverse iteration needs. Only a matrix of zeros is sure to be `Singular`.
    Accept,
}

/// One way to prepare matrices for elimination.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Preparation {
    /// Scaled by their largest elements.
    Equilibrated,
    /// Scaled by their geometric means too, and with the columns reversed. Partial pivoting then takes another course,
    /// on which the known cases of growth have none, and a lower triangle is exact.
    Reversed,
    /// Equilibrated after moving the diagonal by about the last bit of the largest element.
    Shifted,
}

/// The unreliable matrices of a batch, each of them redone or refused.
#[derive(Clone)]
pub(super) struct Rescue {
    /// The matrices that each preparation improved. A later group overrides an earlier one.
    pub groups: Vec<Rescaled>,
    /// The status of every matrix of the batch.
    pub status: Tensor,
}

impl Rescue {
    /// Redoes the matrices of `[count, n, n]` at `indices`. Waits for the device.
    pub fn of(a: &Tensor, indices: &[i64], policy: NearlySingular) -> Result<Self> {
        let is_non_finite = Subset::new(a, indices)?.take(a)?.map(|x| !x.is_finite()).any(&[1, 2])?.to_vec()?;
        let (non_finite, finite) = partition(indices, is_non_finite);
        let preparations: &[_] = match policy {
            NearlySingular::Refuse => &[Preparation::Equilibrated, Preparation::Reversed],
            NearlySingular::Accept => &[Preparation::Equilibrated, Preparation::Shifted, Preparation::Reversed],
        };
        // The index of each matrix that may still improve, with its least error so far.
        let mut pending: Vec<_> = finite.into_iter().map(|index| (index, SINGULAR_FROM)).collect();
        let mut groups = Vec::new();
        for &preparation in preparations {
            if !pending.is_empty() {
                groups.extend(Rescaled::improving(a, &mut pending, preparation, policy)?);
                pending.retain(|&(_, error)| error >= IMPROVABLE_FROM);
            }
        }
        let singular: Vec<_> =
            pending.iter().filter(|(_, error)| *error >= SINGULAR_FROM).map(|&(index, _)| index).collect();
        let status = Tensor::filled(a.device(), DType::U32, &a.shape()[..1], 0.0)?;
        for (indices, failure) in [(non_finite, Status::NonFinite), (singular, Status::Singular)] {
            let codes = a.vector_beside(indices.iter().map(|_| failure as u32))?;
            Subset::new(a, &indices)?.put_back(&codes, &status)?;
        }
        Ok(Self { groups, status })
    }

    /// Overwrites the solutions `x` of the matrices that were redone.
    pub fn solve(&self, rhs: &Tensor, x: &Tensor) -> Result<()> {
        self.groups.iter().try_for_each(|it| it.subset.put_back(&it.solve(&it.subset.take_widened(rhs)?)?, x))
    }
}

/// The matrices of one [`Preparation`], and their factors.
#[derive(Clone)]
pub(super) struct Rescaled {
    pub subset: Subset,
    preparation: Preparation,
    policy: NearlySingular,
    scales: Scales,
    scaled: Tensor,
    factors: LuFactors,
}

impl Rescaled {
    /// Tries a `preparation` on the `pending` matrices, and lowers their errors. Gives those that it improves, if any.
    fn improving(
        a: &Tensor,
        pending: &mut [(i64, f32)],
        preparation: Preparation,
        policy: NearlySingular,
    ) -> Result<Option<Self>> {
        let subset = Subset::new(a, &pending.iter().map(|&(index, _)| index).collect::<Vec<_>>())?;
        let mut wide = subset.take_widened(a)?;
        match preparation {
            Preparation::Equilibrated => {}
            Preparation::Reversed => wide = wide.flip(2),
            Preparation::Shifted => {
                let peaks = wide.map(|x| x.abs()).fold(Fold::Max, &[1, 2])?.insert_axis(1).term();
                wide.diagonal().modify(|x| &x + (peaks * (4.0 * x.dtype().limits().epsilon)).cast(x.dtype()))?;
            }
        }
        let scales = Scales::of(&wide, if preparation == Preparation::Reversed { 8 } else { 0 })?;
        let scaled = scaled_down(&{ wide }, scales.rows.term() + scales.columns.term())?;
        let factors = LuFactors::of(&scaled)?;
        let mut is_better = Vec::new();
        for ((_, least), error) in pending.iter_mut().zip(determinant_errors(&scaled, &factors, policy)?) {
            is_better.push(error < *least);
            *least = least.min(error);
        }
        let subset = subset.keeping_only(&is_better)?;
        Ok(is_better.contains(&true).then_some(Self { subset, preparation, policy, scales, scaled, factors }))
    }

    /// Casts the matrices and their factors, so that they take right-hand sides of a wider `dtype`.
    pub fn promote(&mut self, dtype: DType) -> Result<()> {
        let dtype = dtype.promote(self.scaled.dtype());
        (self.scaled, self.factors.packed) = (self.scaled.cast(dtype)?, self.factors.packed.cast(dtype)?);
        Ok(())
    }

    fn solve(&self, rhs: &Tensor) -> Result<Tensor> {
        let shifts = self.scales.of_rhs(rhs)?.term();
        let rhs = scaled_down(rhs, self.scales.rows.term() + &shifts)?;
        let x = self.factors.solve(&rhs)?;
        // Refinement does not converge for a matrix that is singular.
        for _ in 0..if self.policy == NearlySingular::Refuse { REFINEMENTS } else { 0 } {
            let residuals = self.scaled.matmul(&x)?;
            residuals.modify(|product| rhs.term() - product)?;
            let correction = self.factors.solve(&residuals)?;
            x.modify(|x| x + correction.term())?;
        }
        let x = scaled_down(&x, self.scales.columns.transposed().term() - shifts)?;
        Ok(if self.preparation == Preparation::Reversed { x.flip(1) } else { x })
    }

    /// For each matrix, a row of factors whose product is its determinant.
    pub fn factors_of_determinant(&self) -> Result<Tensor> {
        let pivots = self.factors.signed_pivots()?;
        if self.preparation == Preparation::Reversed && pivots.shape()[1] / 2 % 2 == 1 {
            pivots.at(1, 0).modify(|pivot| -pivot)?;
        }
        let exponents = self.scales.rows.at(2, 0).term() + self.scales.columns.at(1, 0).term();
        let powers = powers_of_two(&exponents).map(|power| pivots.map(|_| power.cast(pivots.dtype())).eval());
        Tensor::concat(&[Ok(pivots)].into_iter().chain(powers).collect::<Result<Vec<_>>>()?, 1)
    }
}

/// The relative error of each determinant of the equilibrated `a`, or 0 where that does not matter. It is infinite or
/// NaN where the `factors` are of no use.
fn determinant_errors(a: &Tensor, factors: &LuFactors, policy: NearlySingular) -> Result<Vec<f32>> {
    let growth = factors.packed.map(|x| x.abs()).fold(Fold::Max, &[1, 2])?;
    let unless_grown = |error: Term| {
        growth.map(|growth| growth.less(MAX_GROWTH).select(error.cast(DType::F32), f64::INFINITY)).eval()?.to_vec()
    };
    // The probes cost far less than the inverse, and pass most matrices that failed only in single precision.
    if policy == NearlySingular::Accept || nonzero_indices(&factors.solve_and_probe(a, None)?.1)?.is_empty() {
        return unless_grown(Term::constant(DType::F32, 0.0));
    }
    let inverse = factors.inverse()?;
    // The inverse of a triangle may overflow where the triangle has zeros.
    let terms = a.map(|a| a.not_equal(0.0).select(&a * inverse.transposed().term(), 0.0));
    let (diagonal, magnitudes) = (terms.fold(Fold::Sum, &[2])?, terms.map(Term::abs).fold(Fold::Sum, &[2])?);
    let errors = diagonal.map(|it| (it - 1.0).abs() + magnitudes.term() * a.dtype().limits().epsilon);
    unless_grown(errors.fold(Fold::Sum, &[1])?.term())
}
