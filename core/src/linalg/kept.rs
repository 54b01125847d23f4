//! Factors that outlive one call, for a series of calls with the same matrix.

use crate::Result;
use crate::tensor::Tensor;

/// What the first call of a series made of the matrix.
#[derive(Default)]
pub(crate) struct Kept(Vec<Tensor>);

impl Kept {
    /// The factors, from `factor` only if none are kept yet.
    pub(super) fn get_or<const N: usize>(
        &mut self,
        factor: impl FnOnce() -> Result<[Tensor; N]>,
    ) -> Result<[Tensor; N]> {
        let factors = self.0.clone().try_into().or_else(|_| factor())?;
        self.0 = factors.to_vec();
        Ok(factors)
    }
}
