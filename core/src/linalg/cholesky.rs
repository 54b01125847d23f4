//! Cholesky factorization.

use super::batch::{Batch, Each, Outcome, all, each};
use crate::backend::job::Cholesky;
use crate::tensor::Tensor;
use crate::{Array, Float, Result};

/// The lower triangular `L` for which `a = L Lᴴ`. The lower triangle of `a` defines it.
///
/// # Errors
///
/// `NotPositiveDefinite` if a pivot is not positive.
pub fn cholesky<T: Float>(a: &Array<T>) -> Result<Array<T>> {
    all("cholesky", &[a.shape()], || Ok(factor(&a.tensor)?.map(Array::wrap)))
}

/// [`cholesky`], with a verdict for each matrix.
pub fn cholesky_each<T: Float>(a: &Array<T>) -> Result<Each<Array<T>>> {
    each("cholesky_each", &[a.shape()], || Ok(factor(&a.tensor)?.map(Array::wrap)))
}

pub(super) fn factor(a: &Tensor) -> Result<Outcome<Tensor>> {
    let (batch, n) = (Batch::of(a)?, a.square_size()?);
    let value = batch.output(a.dtype(), &[n, n])?;
    if a.size() == 0 {
        return batch.trivially(value);
    }
    let (a, verdicts) = (batch.flatten(a)?, batch.status()?);
    let (a, lower, status) = (a.view()?, batch.view(&value)?, batch.view(&verdicts)?);
    batch.device.submit(|backend, memory| backend.cholesky(&Cholesky { a, lower, status, memory }))?;
    Ok(Outcome { value, status: verdicts })
}
