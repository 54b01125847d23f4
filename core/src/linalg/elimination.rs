//! Gaussian elimination with an error estimate: plain at first, and [again](super::rescue) where that is unreliable.

use super::batch::Batch;
use super::pivoted::LuFactors;
use super::rescue::{NearlySingular, Rescue};
use super::rhs::RhsGrouping;
use super::status::{MaybeChecked, nonzero_indices, solutions};
use crate::backend::in_span;
use crate::backend::job::Solve;
use crate::base::{DType, Dims, Result};
use crate::runtime::Tensor;

/// The order of the largest systems that are copied for the fast path, which may still decline them.
const MAX_COPIED_ORDER: usize = 32;

/// A batch of square matrices, factored for any number of solves.
#[derive(Clone)]
pub(crate) struct Elimination {
    /// The leading axes of the matrices. The factors have them as one.
    pub(super) batch: Dims,
    pub(super) plain: LuFactors,
    pub(super) rescue: Option<Rescue>,
}

impl Elimination {
    /// Factors `a`. Waits for the device.
    pub(super) fn of(a: &Tensor, policy: NearlySingular) -> Result<Self> {
        let batch = Batch::of(a)?;
        let a = batch.flatten(a)?;
        let plain = LuFactors::of(&a)?;
        let rescue = if a.size() == 0 { None } else { rescue(&a, &plain.solve_and_probe(&a, None)?.1, policy)? };
        Ok(Self { batch: batch.shape, plain, rescue })
    }

    /// Casts the factors, so that they take right-hand sides of a wider `dtype`.
    pub(super) fn promote(&mut self, dtype: DType) -> Result<()> {
        self.plain.packed = self.plain.packed.cast(dtype)?;
        self.rescue.iter_mut().flat_map(|rescue| &mut rescue.groups).try_for_each(|group| group.promote(dtype))
    }

    /// The solutions for the right-hand sides `b` of the `systems`.
    pub(super) fn solve(&self, systems: &Batch, b: &Tensor) -> Result<MaybeChecked<Tensor>> {
        let (_, n, columns) = b.as_matrices()?;
        if n == 0 || systems.shape.contains(&0) {
            return Ok(systems.passed(systems.output(b.dtype(), &[n, columns])?));
        }
        let grouping = RhsGrouping::new(systems, &self.batch, columns);
        let rhs = grouping.group(b)?;
        let x = self.plain.solve(&rhs)?;
        if let Some(rescue) = &self.rescue {
            rescue.solve(&rhs, &x)?;
        }
        let status = self.rescue.as_ref().map_or(&self.plain.status, |rescue| &rescue.status);
        Ok(solutions(grouping.ungroup(&x)?, &status.reshape(&self.batch)?, b)?.into())
    }
}

/// Solves `a x = b` for matrices `b`, by the factors of `a` in `cache`. An empty cache is filled, unless the fast path
/// solves without giving factors.
pub(super) fn solve(
    a: &Tensor,
    b: &Tensor,
    policy: NearlySingular,
    cache: &mut Option<Elimination>,
) -> Result<MaybeChecked<Tensor>> {
    let (systems, matrices, (_, n, columns)) = (Batch::of_both(a, b)?, Batch::of(a)?, b.as_matrices()?);
    if let Some(factors) = cache {
        return factors.solve(&systems, b);
    }
    let x = systems.output(a.dtype(), &[n, columns])?;
    if n == 0 || systems.count() == 0 {
        return Ok(systems.passed(x));
    }
    let fused = solve_fused(&systems, a, b, &x)?;
    if fused.as_ref().map(nonzero_indices).transpose()?.is_some_and(|failed| failed.is_empty()) {
        return Ok(systems.passed(x));
    }

    let (a, grouping) = (matrices.flatten(a)?, RhsGrouping::new(&systems, &matrices.shape, columns));
    let rhs = grouping.group(b)?;
    let overflows = |x: &Tensor| x.map(|x| !x.is_finite()).any(&[1, 2]);
    let (x, rescue) = if fused.is_some() {
        // The fast path leaves NaN in the solutions of each system that it failed.
        let x = grouping.group(&x)?;
        let unreliable = overflows(&x)?.map(|it| it.cast(DType::U32)).eval()?;
        (x, rescue(&a, &unreliable, policy)?)
    } else {
        drop(x);
        in_span("LU and triangular solves", || -> Result<_> {
            let plain = LuFactors::of(&a)?;
            let (x, unreliable) = plain.solve_and_probe(&a, Some(&rhs))?;
            let overflows = overflows(&x)?;
            unreliable.modify(|flag| &flag | overflows.term().cast(flag.dtype()))?;
            let rescue = rescue(&a, &unreliable, policy)?;
            *cache = Some(Elimination { batch: matrices.shape.clone(), plain, rescue: rescue.clone() });
            Ok((x, rescue))
        })?
    };
    let Some(rescue) = rescue else { return Ok(systems.passed(grouping.ungroup(&x)?)) };
    rescue.solve(&rhs, &x)?;
    Ok(solutions(grouping.ungroup(&x)?, &rescue.status.reshape(&matrices.shape)?, b)?.into())
}

/// Redoes the matrices of `[count, n, n]` that are flagged `unreliable`, if there are any. Waits for the device.
pub(super) fn rescue(a: &Tensor, unreliable: &Tensor, policy: NearlySingular) -> Result<Option<Rescue>> {
    let indices = nonzero_indices(unreliable)?;
    (!indices.is_empty())
        .then(|| in_span("rescaled LU in double precision", || Rescue::of(a, &indices, policy)))
        .transpose()
}

/// Offers the systems to the backend's fast path, which writes `x`. Gives the statuses if it was taken.
fn solve_fused(batch: &Batch, a: &Tensor, b: &Tensor, x: &Tensor) -> Result<Option<Tensor>> {
    if x.size() == 0 || (a.square_size()? > MAX_COPIED_ORDER && !(batch.is_flat(a)? && batch.is_flat(b)?)) {
        return Ok(None);
    }
    let (a, b, statuses) = (batch.flatten(a)?, batch.flatten(b)?, batch.status()?);
    let (a, b, x, status) = (a.view()?, b.view()?, batch.view(x)?, batch.view(&statuses)?);
    let done =
        batch.device.offer("fused solve", |backend, memory| backend.solve(&Solve { a, b, x, status, memory }))?;
    Ok(done.then_some(statuses))
}
