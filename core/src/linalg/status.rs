//! The status of each matrix of a batch: how it is set on the device, and how it becomes an error on the host.

use super::batch::Batch;
use crate::backend::Status;
use crate::backend::job::Fold;
use crate::base::{DType, Error, ErrorKind, Result, fail};
use crate::graph::Term;
use crate::runtime::Tensor;

/// Up to this many statuses, downloading them all costs less than a reduction before the download.
const MAX_DOWNLOADED: usize = 8192;

/// Results, with a [`Status`] for each matrix that the host has not read yet.
pub(crate) struct Unchecked<V> {
    pub value: V,
    pub status: Tensor,
}

/// Results of an algorithm that may have read the statuses already, which saves a second wait for the device.
pub(crate) enum MaybeChecked<V> {
    /// No matrix of the batch has failed.
    Passed(V, Batch),
    Unchecked(Unchecked<V>),
}

impl Batch {
    /// Results for which no matrix can have failed.
    pub fn all_ok<V>(&self, value: V) -> Result<Unchecked<V>> {
        Ok(Unchecked { value, status: Tensor::filled(&self.device, DType::U32, &self.shape, 0.0)? })
    }

    /// Results for which the host has seen that no matrix failed.
    pub fn passed<V>(&self, value: V) -> MaybeChecked<V> {
        MaybeChecked::Passed(value, self.clone())
    }
}

impl<V> From<Unchecked<V>> for MaybeChecked<V> {
    fn from(results: Unchecked<V>) -> Self {
        Self::Unchecked(results)
    }
}

impl<V> MaybeChecked<V> {
    pub fn map<W>(self, convert: impl FnOnce(V) -> W) -> MaybeChecked<W> {
        match self {
            Self::Passed(value, batch) => MaybeChecked::Passed(convert(value), batch),
            Self::Unchecked(results) => results.map(convert).into(),
        }
    }

    /// As [`Unchecked::checked`], without a second wait.
    pub fn checked(self) -> Result<V> {
        match self {
            Self::Passed(value, _) => Ok(value),
            Self::Unchecked(results) => results.checked(),
        }
    }
}

impl<V> Unchecked<V> {
    pub fn map<W>(self, convert: impl FnOnce(V) -> W) -> Unchecked<W> {
        Unchecked { value: convert(self.value), status: self.status }
    }

    /// The results, or the error of the first matrix that failed. Waits for the device.
    pub fn checked(self) -> Result<V> {
        check(&self.status).map(|()| self.value)
    }
}

impl<const N: usize> Unchecked<[Tensor; N]> {
    /// Gives a `failure` to the matrices in `mask` that had none, and makes the results of all failed ones NaN.
    pub(super) fn fail_where(&self, mask: &Tensor, failure: Status) -> Result<()> {
        let code = Term::parameter(DType::U32, f64::from(failure as u32));
        self.status.modify(|status| (mask.term() & status.equal(0.0)).select(code, status))?;
        self.value.iter().try_for_each(|result| nan_where_failed(result, &self.status))
    }
}

impl Unchecked<Tensor> {
    /// Fails each matrix whose result is not finite, although nothing else was wrong with it.
    pub(super) fn fail_overflowed(self) -> Result<Self> {
        let axis = self.status.rank();
        let overflowed = self.value.map(|x| !x.is_finite()).any(&[axis, axis + 1])?;
        let results = self.map(|value| [value]);
        results.fail_where(&overflowed, Status::NonFinite)?;
        Ok(results.map(|[value]| value))
    }
}

pub(super) fn nan_where_failed(result: &Tensor, status: &Tensor) -> Result<()> {
    let per_element = (status.rank()..result.rank()).fold(status.clone(), |status, axis| status.insert_axis(axis));
    result.modify(|x| per_element.term().equal(0.0).select(&x, Term::nan(x.dtype())))
}

/// The solutions `x`, with a status for each system: `NonFinite` if its right-hand sides `b` are not finite or its
/// solution overflows, and otherwise the status of its matrix. The solutions of failed systems become NaN.
pub(super) fn solutions(x: Tensor, matrix_status: &Tensor, b: &Tensor) -> Result<Unchecked<Tensor>> {
    let is_non_finite = b.map(|b| !b.is_finite()).any(&[b.rank() - 2, b.rank() - 1])?;
    let non_finite = Term::constant(DType::U32, f64::from(Status::NonFinite as u32));
    let status = Batch::of(&x)?.status()?;
    status.write(is_non_finite.term().select(non_finite, matrix_status.term()))?;
    nan_where_failed(&x, &status)?;
    Unchecked { value: x, status }.fail_overflowed()
}

fn any_nonzero(codes: &Tensor) -> Result<bool> {
    Ok(codes.lazy().fold_all(Fold::Max)?.item::<u32>()? != 0)
}

/// Whether the `codes` may be taken to be zeros for now, since this thread defers its checks.
fn are_deferred(codes: &Tensor) -> Result<bool> {
    if codes.size() == 0 {
        return codes.device().guarded(|| Ok(true));
    }
    if codes.device().is_deferring() { codes.lazy().expect_zeros().map(|()| true) } else { Ok(false) }
}

/// The row-major indices of the `u32` flags that are set, or of the statuses that are not `Ok`. Waits for the device,
/// unless checks are deferred, so there must seldom be any.
pub(super) fn nonzero_indices(codes: &Tensor) -> Result<Vec<i64>> {
    if are_deferred(codes)? {
        Ok(Vec::new())
    } else if codes.size() <= MAX_DOWNLOADED {
        Ok((0..).zip(codes.to_vec::<u32>()?).filter(|&(_, code)| code != 0).map(|(index, _)| index).collect())
    } else if any_nonzero(codes)? {
        codes.map(|code| code.not_equal(0.0)).eval()?.true_positions()?.to_vec()
    } else {
        Ok(Vec::new())
    }
}

/// The error of the first matrix that failed. Waits for the device, unless checks are deferred.
pub(super) fn check(status: &Tensor) -> Result<()> {
    let failure = if are_deferred(status)? {
        None
    } else if status.size() <= MAX_DOWNLOADED {
        status.to_vec::<u32>()?.into_iter().enumerate().find(|&(_, code)| code != 0)
    } else if any_nonzero(status)? {
        let first = status.map(|status| status.not_equal(0.0)).first_maximum()?;
        Some((first, status.element(first).item()?))
    } else {
        None
    };
    let Some((index, code)) = failure else { return Ok(()) };
    let (kind, complaint) = match Status::from_code(code)? {
        Status::Singular => (
            ErrorKind::Singular,
            "is singular to double precision; use `lstsq`, or for inverse iteration `NearlySingular::Accept`",
        ),
        Status::NotPositiveDefinite => {
            (ErrorKind::NotPositiveDefinite, "is not positive definite; `eigh` shows its eigenvalues")
        }
        Status::NonFinite => (
            ErrorKind::NonFinite,
            "holds NaN or infinity (`isfinite` shows where), or its norm or its result overflows",
        ),
        Status::NoConvergence => (ErrorKind::NoConvergence, "did not converge; try a higher precision"),
        Status::Ok => fail!(Internal, "the backend found matrix {index} as the first to fail, but it did not fail"),
    };
    let batch_index = (status.rank() > 0).then_some(index);
    let advice = if batch_index.is_some() { ". A call that ends in `_each` keeps the others" } else { "" };
    Err(Error::new(kind, format!("{complaint}{advice}")).of_matrix(batch_index))
}
