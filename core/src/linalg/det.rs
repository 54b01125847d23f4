//! Determinants, from LU factors.

use super::batch::Batch;
use super::call::try_all;
use super::elimination::rescue;
use super::pivoted::LuFactors;
use super::rescue::NearlySingular;
use super::status::{MaybeChecked, Unchecked};
use crate::array::{Array, ArrayLike, DynArray, DynArrayLike, Float};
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

impl<T: Float> Slogdet<T> {
    fn typed((sign, logabsdet): (DynArray, DynArray)) -> Self {
        Self { sign: Array::typed(sign), logabsdet: Array::typed(logabsdet) }
    }
}

/// The determinant, which is 0 for a matrix that is [singular to double precision](super#accuracy). Those of large
/// matrices easily overflow; see [`slogdet`].
///
/// # Errors
///
/// [The usual ones](super#failures).
pub fn det<T: Float>(a: &impl ArrayLike<T>) -> Result<Array<T>> {
    dynamic::det(a).map(Array::typed)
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
pub fn slogdet<T: Float>(a: &impl ArrayLike<T>) -> Result<Slogdet<T>> {
    dynamic::slogdet(a).map(Slogdet::typed)
}

pub mod dynamic {
    use super::*;

    /// The untyped [`det`](super::det).
    pub fn det(a: &impl DynArrayLike) -> Result<DynArray> {
        try_all(("det", Remedy::TiledBatch), [a], |[a]| Ok(fold_pivots(a, [PRODUCT])?.map(|[det]| det)))
    }

    /// The `sign` and `logabsdet` of [`slogdet`](super::slogdet).
    pub fn slogdet(a: &impl DynArrayLike) -> Result<(DynArray, DynArray)> {
        try_all(("slogdet", Remedy::MapBatch), [a], |[a]| fold_pivots(a, [SIGN, LOGARITHM]))
    }
}

/// One result that is folded from a matrix's pivots, whose product is its determinant.
struct PivotFold {
    fold: Fold,
    term: fn(Term) -> Term,
    if_singular: f64,
}

const PRODUCT: PivotFold = PivotFold { fold: Fold::Product, term: |factor| factor, if_singular: 0.0 };
const SIGN: PivotFold = PivotFold { fold: Fold::Product, term: |factor| factor.sign(), if_singular: 0.0 };
const LOGARITHM: PivotFold = PivotFold { fold: Fold::Sum, term: |it| it.abs().log(), if_singular: f64::NEG_INFINITY };

impl PivotFold {
    fn of(&self, factors: &Tensor) -> Result<Tensor> {
        factors.map(self.term).fold(self.fold, &[1])
    }
}

fn fold_pivots<const N: usize>(a: &Tensor, folds: [PivotFold; N]) -> Result<MaybeChecked<[Tensor; N]>> {
    a.square_size()?;
    let batch = Batch::of(a)?;
    let a = batch.flatten(a)?;
    let (pivots, unreliable) = pivots(&a)?;
    let flat = folds.iter().map(|fold| fold.of(&pivots)).collect::<Result<Vec<_>>>()?;
    let shaped = flat.iter().map(|result| batch.unflatten(result)).collect::<Result<Vec<_>>>()?;
    let value = std::array::from_fn(|index| shaped[index].clone());
    let Some(rescue) = rescue(&a, &unreliable, NearlySingular::Refuse)? else { return Ok(batch.passed(value)) };

    for group in &rescue.groups {
        let factors = group.factors_of_determinant()?;
        folds.iter().zip(&flat).try_for_each(|(it, result)| group.subset.put_back(&it.of(&factors)?, result))?;
    }
    // A singular matrix has a determinant, so it does not fail.
    let is_regular = rescue.status.term().not_equal(f64::from(Status::Singular as u32));
    for (fold, result) in folds.iter().zip(&flat) {
        result.modify(|value| is_regular.select(value, fold.if_singular))?;
    }
    rescue.status.modify(|status| is_regular.select(status, 0.0))?;
    Ok(Unchecked { value, status: batch.unflatten(&rescue.status)? }.into())
}

/// The [signed pivots](LuFactors::signed_pivots) of `[count, n, n]`, and a nonzero `u32` where they are unreliable.
fn pivots(a: &Tensor) -> Result<(Tensor, Tensor)> {
    let batch = Batch::of(a)?;
    let signed = batch.output(a.dtype(), &a.shape()[2..])?;
    if a.size() == 0 {
        return Ok((signed, batch.all_ok(())?.status));
    }
    let statuses = batch.status()?;
    let (matrices, pivots, status) = (a.view()?, signed.view()?, statuses.view()?);
    if a.device()
        .offer("fused pivots", |backend, memory| backend.pivots(&Pivots { a: matrices, pivots, status, memory }))?
    {
        return Ok((signed, statuses));
    }
    let factors = LuFactors::of(a)?;
    Ok((factors.signed_pivots()?, factors.solve_and_probe(a, None)?.1))
}
