//! Elimination whose results can be trusted: plain at first, and [again](super::rescue) for the matrices in doubt.

use super::batch::{Batch, Reviewed, failures, judge_solutions};
use super::pivoted::Pivoted;
use super::rescue::{NearlySingular, Rescue};
use super::sides::Grouping;
use crate::backend::in_span;
use crate::backend::job::Solve;
use crate::base::{DType, Dims, Result};
use crate::runtime::Tensor;

/// The largest systems that are copied for the sake of a fast path, which may yet decline them.
const MAX_COPIED_ORDER: usize = 32;

/// A batch of square matrices, factored for any number of solves.
#[derive(Clone)]
pub(crate) struct Elimination {
    /// The leading axes of the matrices. The factors have them as one.
    pub(super) batch: Dims,
    pub(super) plain: Pivoted,
    pub(super) rescue: Option<Rescue>,
}

impl Elimination {
    /// Waits for the device.
    pub(super) fn of(a: &Tensor, policy: NearlySingular) -> Result<Self> {
        let batch = Batch::of(a)?;
        let a = batch.flatten(a)?;
        let plain = Pivoted::of(&a)?;
        let rescue = if a.size() == 0 { None } else { rescue(&a, &plain.solve_and_probe(&a, None)?.1, policy)? };
        Ok(Self { batch: batch.shape, plain, rescue })
    }

    /// The solutions for the right-hand sides `b` of the `systems`.
    pub(super) fn solve(&self, systems: &Batch, b: &Tensor) -> Result<Reviewed<Tensor>> {
        let (_, n, columns) = b.as_matrices()?;
        if n == 0 || systems.shape.contains(&0) {
            return Ok(systems.sound(systems.output(b.dtype(), &[n, columns])?));
        }
        let grouping = Grouping::new(systems, &self.batch, columns);
        let sides = grouping.group(b)?;
        let x = self.plain.solve(&sides)?;
        if let Some(rescue) = &self.rescue {
            rescue.solve(&sides, &x)?;
        }
        let status = self.rescue.as_ref().map_or(&self.plain.status, |rescue| &rescue.status);
        judge(grouping.ungroup(&x)?, &status.reshape(&self.batch)?, b)
    }
}

/// Solves `a x = b` for matrices `b`, by the factors that are `kept` for `a`, or leaving them there.
pub(super) fn solve(
    a: &Tensor,
    b: &Tensor,
    policy: NearlySingular,
    kept: &mut Option<Elimination>,
) -> Result<Reviewed<Tensor>> {
    let (systems, matrices, (_, n, columns)) = (Batch::of_both(a, b)?, Batch::of(a)?, b.as_matrices()?);
    if let Some(kept) = kept {
        return kept.solve(&systems, b);
    }
    let x = systems.output(a.dtype(), &[n, columns])?;
    if n == 0 || systems.count() == 0 {
        return Ok(systems.sound(x));
    }
    let fused = solve_fused(&systems, a, b, &x)?;
    if fused.as_ref().map(failures).transpose()?.is_some_and(|failed| failed.is_empty()) {
        return Ok(systems.sound(x));
    }

    let (a, grouping) = (matrices.flatten(a)?, Grouping::new(&systems, &matrices.shape, columns));
    let sides = grouping.group(b)?;
    let overflows = |x: &Tensor| x.map(|x| !x.is_finite()).any(&[1, 2]);
    let (x, rescue) = if fused.is_some() {
        let x = grouping.group(&x)?;
        let doubts = overflows(&x)?.map(|it| it.cast(DType::U32)).eval()?;
        (x, rescue(&a, &doubts, policy)?)
    } else {
        drop(x);
        in_span("LU and triangular solves", || -> Result<_> {
            let plain = Pivoted::of(&a)?;
            let (x, doubts) = plain.solve_and_probe(&a, Some(&sides))?;
            let overflows = overflows(&x)?;
            doubts.modify(|doubt| &doubt | overflows.term().cast(doubt.dtype()))?;
            let rescue = rescue(&a, &doubts, policy)?;
            *kept = Some(Elimination { batch: matrices.shape.clone(), plain, rescue: rescue.clone() });
            Ok((x, rescue))
        })?
    };
    let Some(rescue) = rescue else { return Ok(systems.sound(grouping.ungroup(&x)?)) };
    rescue.solve(&sides, &x)?;
    judge(grouping.ungroup(&x)?, &rescue.status.reshape(&matrices.shape)?, b)
}

/// Redoes the matrices of `[count, n, n]` whose `doubts` are not zero, if there are any. Waits for the device.
pub(super) fn rescue(a: &Tensor, doubts: &Tensor, policy: NearlySingular) -> Result<Option<Rescue>> {
    let suspects = failures(doubts)?;
    (!suspects.is_empty())
        .then(|| in_span("rescaled LU in double precision", || Rescue::of(a, &suspects, policy)))
        .transpose()
}

fn judge(x: Tensor, status: &Tensor, b: &Tensor) -> Result<Reviewed<Tensor>> {
    Ok(judge_solutions(x, status, b)?.fail_overflowed()?.into())
}

/// The statuses, if the backend has a fast path for these systems.
fn solve_fused(batch: &Batch, a: &Tensor, b: &Tensor, x: &Tensor) -> Result<Option<Tensor>> {
    if x.size() == 0 || (a.square_size()? > MAX_COPIED_ORDER && !(batch.is_flat(a)? && batch.is_flat(b)?)) {
        return Ok(None);
    }
    let (a, b, verdicts) = (batch.flatten(a)?, batch.flatten(b)?, batch.status()?);
    let (a, b, x, status) = (a.view()?, b.view()?, batch.view(x)?, batch.view(&verdicts)?);
    let done =
        batch.device.offer("fused solve", |backend, memory| backend.solve(&Solve { a, b, x, status, memory }))?;
    Ok(done.then_some(verdicts))
}
