//! Determinants, from LU factors.

use super::batch::{Outcome, all};
use super::lu;
use crate::backend::Status;
use crate::backend::job::Fold;
use crate::expr::{Lazy, Term};
use crate::layout::{Dims, join};
use crate::tensor::Tensor;
use crate::{Array, DType, Float, Result};

/// The result of [`slogdet`]: the determinant is `sign * exp(logabsdet)`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Slogdet<T: Float> {
    /// Of absolute value 1, or 0 for a singular matrix.
    pub sign: Array<T>,
    /// The logarithm of the absolute value, or −∞ for a singular matrix.
    pub logabsdet: Array<T::Real>,
}

/// The determinant, which is 0 for a singular matrix. Those of large matrices easily overflow; see [`slogdet`].
///
/// # Errors
///
/// [The usual ones](super#failures).
pub fn det<T: Float>(a: &Array<T>) -> Result<Array<T>> {
    all("det", &[a.shape()], || {
        let pivots = Pivots::of(&a.tensor)?;
        let mut value = pivots.fold(Fold::Product, |pivot| pivot)?.term();
        // The plain product is the more accurate, wherever no part of it can leave the range of normal numbers.
        let reach = pivots.fold(Fold::Sum, |pivot| pivot.abs().log().abs())?;
        let is_risky = reach.map(|reach| reach.greater(-a.dtype().tiny().ln()));
        if is_risky.any(&(0..reach.rank()).collect::<Dims>())?.item()? {
            let size = pivots.logarithm()?.term().exp();
            let by_logarithm = pivots.sign()?.term().map_parts(|part| part.equal(0.0).select(&part, &part * &size));
            value = is_risky.term.select(by_logarithm, value);
        }
        let value = pivots.finish(value, true)?;
        pivots.outcome(Array::wrap(value))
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
    all("slogdet", &[a.shape()], || {
        let pivots = Pivots::of(&a.tensor)?;
        let (sign, logabsdet) =
            (pivots.finish(pivots.sign()?.term(), true)?, pivots.finish(pivots.logarithm()?.term(), false)?);
        pivots.outcome(Slogdet { sign: Array::wrap(sign), logabsdet: Array::wrap(logabsdet) })
    })
}

struct Pivots {
    /// The diagonal of U.
    values: Tensor,
    /// How many pairs of rows are out of order.
    inversions: Tensor,
    status: Tensor,
}

impl Pivots {
    fn of(a: &Tensor) -> Result<Self> {
        let (n, axis) = (a.square_size()?, a.rank() - 2);
        let Outcome { value: [factors, rows], status } = lu::factor(a)?;
        // An empty batch of huge matrices must not cost a list of their size.
        let places = if a.size() == 0 { rows.clone() } else { Tensor::positions(a.device(), n, 0)? };
        let precedes =
            |list: &Tensor| list.insert_axis(list.rank()).term().less(list.insert_axis(list.rank() - 1).term());
        let is_inverted = (precedes(&places) & !precedes(&rows)).cast(DType::I64);
        let inversions =
            Lazy::new(a.device(), &join(status.shape(), &[n, n]), is_inverted).fold(Fold::Sum, &[axis, axis + 1])?;
        Ok(Self { values: factors.diagonal(), inversions, status })
    }

    fn fold(&self, fold: Fold, formula: impl FnOnce(Term) -> Term) -> Result<Tensor> {
        self.values.map(formula).fold(fold, &[self.status.rank()])
    }

    fn logarithm(&self) -> Result<Tensor> {
        self.fold(Fold::Sum, |pivot| pivot.abs().log())
    }

    fn sign(&self) -> Result<Tensor> {
        self.fold(Fold::Product, |pivot| pivot.sign())
    }

    fn is_singular(&self) -> Term {
        self.status.term().equal(f64::from(Status::Singular as u32))
    }

    /// Evaluates a value that changes sign with each exchange of rows, or else a logarithm.
    fn finish(&self, value: Term, is_signed: bool) -> Result<Tensor> {
        let signed = (self.inversions.term() & 1.0).equal(0.0).select(&value, -&value);
        let (regular, singular) = if is_signed { (signed, 0.0) } else { (value, f64::NEG_INFINITY) };
        self.status.map(|_| (!self.is_singular()).select(regular, singular)).eval()
    }

    /// Here a singular matrix is no failure.
    fn outcome<V>(&self, value: V) -> Result<Outcome<V>> {
        self.status.modify(|status| (!self.is_singular()).select(status, 0.0))?;
        Ok(Outcome { value, status: self.status.clone() })
    }
}
