//! A second, careful elimination of the matrices whose first was in doubt: in double precision, and rescaled.
//!
//! What is singular to that precision is told by the computed inverse `x`. The sum over `i` of
//! `|1 − (a x)ᵢᵢ| + ε (|a| |x|)ᵢᵢ` is the relative error of the determinant, to first order. It is about 1 or more for
//! a singular matrix, and no scaling of rows or columns changes it, so a matrix is never refused for its scale.

use super::batch::failures;
use super::pivoted::Pivoted;
use super::redo::Members;
use super::scales::{Scales, powers_of_two, scaled_down};
use crate::backend::Status;
use crate::backend::job::Fold;
use crate::base::{DType, Result};
use crate::graph::Term;
use crate::runtime::Tensor;

/// The relative error of its determinant from which a matrix is singular.
const SINGULAR_FROM: f32 = 0.5;
/// From this error on, another attempt is made, since the scaling may be at fault.
const IMPROVABLE_FROM: f32 = 1.0 / 65536.0;
/// The most that elements may grow in an elimination. Refinement wins back the digits that this costs.
const MAX_GROWTH: f64 = (1 << 26) as f64;
/// Steps of iterative refinement. They make the error of each equation small beside that equation's own terms.
const REFINEMENTS: usize = 2;

/// What a solver does with a matrix that is singular to double precision.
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
enum Attempt {
    /// Scaled by their largest elements.
    Equilibrated,
    /// Scaled by their geometric means too, and with the columns reversed. Partial pivoting then takes another course,
    /// on which the known cases of growth have none, and a lower triangle is exact.
    Reversed,
    /// Equilibrated after moving the diagonal by about the last bit of the largest element.
    Shifted,
}

/// The doubtful matrices of a batch, each of them redone or refused.
#[derive(Clone)]
pub(super) struct Rescue {
    /// A later group overrides an earlier one.
    pub groups: Vec<Rescaled>,
    /// For the whole batch.
    pub status: Tensor,
}

impl Rescue {
    /// For the `suspects` among `[count, n, n]`. Waits for the device.
    pub fn of(a: &Tensor, suspects: &[i64], policy: NearlySingular) -> Result<Self> {
        let is_spoilt = Members::of(a, suspects)?.take(a)?.map(|x| !x.is_finite()).any(&[1, 2])?.to_vec()?;
        let (spoilt, finite) = split(suspects, &is_spoilt);
        let attempts: &[_] = match policy {
            NearlySingular::Refuse => &[Attempt::Equilibrated, Attempt::Reversed],
            NearlySingular::Accept => &[Attempt::Equilibrated, Attempt::Shifted, Attempt::Reversed],
        };
        // Each place, with the least error so far.
        let mut open: Vec<_> = finite.into_iter().map(|place| (place, SINGULAR_FROM)).collect();
        let mut groups = Vec::new();
        for &attempt in attempts {
            if !open.is_empty() {
                groups.extend(Rescaled::improving(a, &mut open, attempt, policy)?);
                open.retain(|&(_, error)| error >= IMPROVABLE_FROM);
            }
        }
        let left: Vec<_> = open.iter().filter(|(_, error)| *error >= SINGULAR_FROM).map(|&(place, _)| place).collect();
        let status = Tensor::filled(a.device(), DType::U32, &a.shape()[..1], 0.0)?;
        for (places, failure) in [(spoilt, Status::NonFinite), (left, Status::Singular)] {
            let codes = a.vector_beside(places.iter().map(|_| failure as u32))?;
            Members::of(a, &places)?.put_back(&codes, &status)?;
        }
        Ok(Self { groups, status })
    }

    /// Overwrites the solutions `x` of the matrices that were redone.
    pub fn solve(&self, sides: &Tensor, x: &Tensor) -> Result<()> {
        self.groups.iter().try_for_each(|it| it.members.put_back(&it.solve(&it.members.take_widened(sides)?)?, x))
    }
}

/// The `places` that are `chosen`, and the others.
fn split(places: &[i64], chosen: &[bool]) -> (Vec<i64>, Vec<i64>) {
    let pick = |wanted| places.iter().zip(chosen).filter(|(_, it)| **it == wanted).map(|(&place, _)| place).collect();
    (pick(true), pick(false))
}

/// The matrices of one [`Attempt`], and their factors.
#[derive(Clone)]
pub(super) struct Rescaled {
    pub members: Members,
    attempt: Attempt,
    policy: NearlySingular,
    scales: Scales,
    scaled: Tensor,
    factors: Pivoted,
}

impl Rescaled {
    /// Makes the attempt on the `open` matrices, and lowers their errors. Those that it improves are its members.
    fn improving(
        a: &Tensor,
        open: &mut [(i64, f32)],
        attempt: Attempt,
        policy: NearlySingular,
    ) -> Result<Option<Self>> {
        let members = Members::of(a, &open.iter().map(|&(place, _)| place).collect::<Vec<_>>())?;
        let mut wide = members.take_widened(a)?;
        match attempt {
            Attempt::Equilibrated => {}
            Attempt::Reversed => wide = wide.flip(2),
            Attempt::Shifted => {
                let peaks = wide.map(|x| x.abs()).fold(Fold::Max, &[1, 2])?.insert_axis(1).term();
                wide.diagonal().modify(|x| &x + (peaks * (4.0 * x.dtype().limits().epsilon)).cast(x.dtype()))?;
            }
        }
        let scales = Scales::of(&wide, if attempt == Attempt::Reversed { 8 } else { 0 })?;
        let scaled = scaled_down(&{ wide }, scales.rows.term() + scales.columns.term())?;
        let factors = Pivoted::of(&scaled)?;
        let mut is_better = Vec::new();
        for ((_, least), error) in open.iter_mut().zip(errors(&scaled, &factors, policy)?) {
            is_better.push(error < *least);
            *least = least.min(error);
        }
        let members = members.putting_back(&is_better)?;
        Ok(is_better.contains(&true).then_some(Self { members, attempt, policy, scales, scaled, factors }))
    }

    fn solve(&self, sides: &Tensor) -> Result<Tensor> {
        let shifts = self.scales.of_sides(sides)?.term();
        let sides = scaled_down(sides, self.scales.rows.term() + &shifts)?;
        let x = self.factors.solve(&sides)?;
        // Refinement does not converge for a matrix that is singular.
        for _ in 0..if self.policy == NearlySingular::Refuse { REFINEMENTS } else { 0 } {
            let residuals = self.scaled.matmul(&x)?;
            residuals.modify(|product| sides.term() - product)?;
            let correction = self.factors.solve(&residuals)?;
            x.modify(|x| x + correction.term())?;
        }
        let x = scaled_down(&x, self.scales.columns.transposed().term() - shifts)?;
        Ok(if self.attempt == Attempt::Reversed { x.flip(1) } else { x })
    }

    /// For each matrix, a row of factors whose product is its determinant.
    pub fn factors_of_determinant(&self) -> Result<Tensor> {
        let pivots = self.factors.signed_pivots()?;
        if self.attempt == Attempt::Reversed && pivots.shape()[1] / 2 % 2 == 1 {
            pivots.at(1, 0).modify(|pivot| -pivot)?;
        }
        let exponents = self.scales.rows.at(2, 0).term() + self.scales.columns.at(1, 0).term();
        let powers = powers_of_two(&exponents).map(|power| pivots.map(|_| power.cast(pivots.dtype())).eval());
        Tensor::concat(&[Ok(pivots)].into_iter().chain(powers).collect::<Result<Vec<_>>>()?, 1)
    }
}

/// The relative error of each determinant of the equilibrated `a`, or 0 where that does not matter. It is infinite or
/// NaN where the `factors` are of no use.
fn errors(a: &Tensor, factors: &Pivoted, policy: NearlySingular) -> Result<Vec<f32>> {
    let growth = factors.packed.map(|x| x.abs()).fold(Fold::Max, &[1, 2])?;
    let unless_grown = |error: Term| {
        growth.map(|growth| growth.less(MAX_GROWTH).select(error.cast(DType::F32), f64::INFINITY)).eval()?.to_vec()
    };
    // The probes cost far less than the inverse, and pass most of what single precision has failed at.
    if policy == NearlySingular::Accept || failures(&factors.solve_and_probe(a, None)?.1)?.is_empty() {
        return unless_grown(Term::constant(DType::F32, 0.0));
    }
    let inverse = factors.inverse()?;
    // The inverse of a triangle may overflow where the triangle has zeros.
    let terms = a.map(|a| a.not_equal(0.0).select(&a * inverse.transposed().term(), 0.0));
    let (diagonal, reach) = (terms.fold(Fold::Sum, &[2])?, terms.map(Term::abs).fold(Fold::Sum, &[2])?);
    let errors = diagonal.map(|it| (it - 1.0).abs() + reach.term() * a.dtype().limits().epsilon);
    unless_grown(errors.fold(Fold::Sum, &[1])?.term())
}
