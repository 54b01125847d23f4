//! Determinants, from LU factors.

use super::batch::{Batch, Outcome, Reviewed, all};
use super::elimination::rescue;
use super::pivoted::Pivoted;
use super::rescue::NearlySingular;
use crate::array::{Array, Float};
use crate::backend::Status;
use crate::backend::job::{Fold, Pivots};
use crate::base::Result;
use crate::graph::Term;
use crate::runtime::{Remedy, Tensor};

/// The result of [`slogdet`]: the determinant is `sign * exp(logabsdet)`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Slogdet<T: Float> {
    /// Of absolute value 1, or 0 for a singular matrix.
    pub sign: Array<T>,
    /// The logarithm of the absolute value, or −∞ for a singular matrix.
    pub logabsdet: Array<T::Real>,
}

/// The determinant, which is 0 for a matrix that is [singular to double precision](super#accuracy). Those of large
/// matrices easily overflow; see [`slogdet`].
///
/// # Errors
///
/// [The usual ones](super#failures).
pub fn det<T: Float>(a: &Array<T>) -> Result<Array<T>> {
    all(("det", Remedy::TiledBatch), &[a.shape()], || {
        Ok(summarise(a.tensor(), [PRODUCT])?.map(|[product]| Array::wrap(product)))
    })
}

/// The determinant's sign and logarithm, which do not overflow.
///
/// ```
/// # use ndkeel_core::{Array, Device, linalg};
/// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
/// let a = (Array::<f64>::eye(&dev, 401)? * -10.0).eval()?;
/// let found = linalg::slogdet(&a)?;
/// assert_eq!(found.sign.item()?, -1.0);
/// assert!((found.logabsdet.item()? - 401.0 * 10f64.ln()).abs() < 1e-9);
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
///
/// # Errors
///
/// [The usual ones](super#failures).
pub fn slogdet<T: Float>(a: &Array<T>) -> Result<Slogdet<T>> {
    all(("slogdet", Remedy::MapBatch), &[a.shape()], || {
        let typed = |[sign, logarithm]: [_; 2]| Slogdet { sign: Array::wrap(sign), logabsdet: Array::wrap(logarithm) };
        Ok(summarise(a.tensor(), [SIGN, LOGARITHM])?.map(typed))
    })
}

/// A fold over the factors of a determinant.
struct Summary {
    fold: Fold,
    term: fn(Term) -> Term,
    if_singular: f64,
}

const PRODUCT: Summary = Summary { fold: Fold::Product, term: |factor| factor, if_singular: 0.0 };
const SIGN: Summary = Summary { fold: Fold::Product, term: |factor| factor.sign(), if_singular: 0.0 };
const LOGARITHM: Summary = Summary { fold: Fold::Sum, term: |it| it.abs().log(), if_singular: f64::NEG_INFINITY };

impl Summary {
    fn of(&self, factors: &Tensor) -> Result<Tensor> {
        factors.map(self.term).fold(self.fold, &[1])
    }
}

fn summarise<const N: usize>(a: &Tensor, summaries: [Summary; N]) -> Result<Reviewed<[Tensor; N]>> {
    a.square_size()?;
    let batch = Batch::of(a)?;
    let a = batch.flatten(a)?;
    let (pivots, doubts) = pivots(&a)?;
    let flat = summaries.iter().map(|summary| summary.of(&pivots)).collect::<Result<Vec<_>>>()?;
    let shaped = flat.iter().map(|result| batch.unflatten(result)).collect::<Result<Vec<_>>>()?;
    let value = std::array::from_fn(|index| shaped[index].clone());
    let Some(rescue) = rescue(&a, &doubts, NearlySingular::Refuse)? else { return Ok(batch.sound(value)) };

    for group in &rescue.groups {
        let factors = group.factors_of_determinant()?;
        summaries.iter().zip(&flat).try_for_each(|(it, result)| group.members.put_back(&it.of(&factors)?, result))?;
    }
    // Here a singular matrix is no failure.
    let is_regular = rescue.status.term().not_equal(f64::from(Status::Singular as u32));
    for (summary, result) in summaries.iter().zip(&flat) {
        result.modify(|value| is_regular.select(value, summary.if_singular))?;
    }
    rescue.status.modify(|status| is_regular.select(status, 0.0))?;
    Ok(Outcome { value, status: batch.unflatten(&rescue.status)? }.into())
}

/// The [signed pivots](Pivoted::signed_pivots) of `[count, n, n]`, and a nonzero `u32` where they are in doubt.
fn pivots(a: &Tensor) -> Result<(Tensor, Tensor)> {
    let batch = Batch::of(a)?;
    let signed = batch.output(a.dtype(), &a.shape()[2..])?;
    if a.size() == 0 {
        return Ok((signed, batch.trivially(())?.status));
    }
    let verdicts = batch.status()?;
    let (matrices, pivots, status) = (a.view()?, signed.view()?, verdicts.view()?);
    if a.device()
        .offer("fused pivots", |backend, memory| backend.pivots(&Pivots { a: matrices, pivots, status, memory }))?
    {
        return Ok((signed, verdicts));
    }
    let factors = Pivoted::of(a)?;
    Ok((factors.signed_pivots()?, factors.solve_and_probe(a, None)?.1))
}
