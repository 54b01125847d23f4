//! Distinct values, as the runs of equal ones in a sort. NaNs count as equal.

use super::Tensor;
use crate::backend::job::Fold;
use crate::expr::{Lazy, Term};
use crate::{DType, Result};

impl Tensor {
    /// All elements along one axis, in the order of [`Term::sorts_before`].
    pub fn sorted_elements(&self) -> Result<Self> {
        if self.dtype.is_complex() { Ok(self.sorted_with_origins()?.0) } else { self.flatten()?.sort(0, false) }
    }

    /// Likewise, with the row-major position that each had. Equal ones keep their order.
    pub fn sorted_with_origins(&self) -> Result<(Self, Self)> {
        let flat = self.flatten()?;
        if !self.dtype.is_complex() {
            return flat.sort_with_indices(0, false);
        }
        let key = |part: usize| flat.map(|z| z.sort_keys()[part].clone()).eval();
        let by_imag = key(1)?.argsort(0, false)?;
        let origins = by_imag.take(&key(0)?.take(&by_imag, 0)?.argsort(0, false)?, 0)?;
        Ok((flat.take(&origins, 0)?, origins))
    }

    /// For one sorted axis that is not empty: whether each value but the first differs from the one before.
    fn changes(&self) -> Lazy {
        let pairs = self.size() - 1;
        let before = self.narrow(0, 0, pairs).term();
        self.narrow(0, 1, pairs).map(|here| here.not_equal(&before) & !before.is_nan())
    }

    /// For one sorted axis: whether each value is the first of its run.
    pub fn run_starts(&self) -> Result<Self> {
        let starts = Self::uninit(self.device(), DType::Bool, self.shape())?;
        if self.size() > 0 {
            starts.at(0, 0).write(Term::constant(DType::Bool, 1.0))?;
            starts.narrow(0, 1, self.size() - 1).write(self.changes().term)?;
        }
        Ok(starts)
    }

    /// The distinct values, ascending. Waits for the device, to learn how many there are.
    pub fn unique_values(&self) -> Result<Self> {
        let sorted = self.sorted_elements()?;
        if sorted.size() == 0 {
            return Ok(sorted);
        }
        let changes = sorted.changes();
        let count = changes.count_true()?;
        let out = Self::uninit(self.device(), self.dtype, &[1 + count])?;
        changes.compress(&sorted.narrow(0, 1, sorted.size() - 1), &out.narrow(0, 1, count))?;
        out.at(0, 0).write(sorted.at(0, 0).term())?;
        Ok(out)
    }
}

/// The runs of equal values along one sorted axis.
pub(crate) struct Runs {
    is_start: Tensor,
    starts: Tensor,
}

impl Runs {
    /// Waits for the device.
    pub fn of(sorted: &Tensor) -> Result<Self> {
        let is_start = sorted.run_starts()?;
        Ok(Self { starts: is_start.true_positions()?, is_start })
    }

    /// The first element of each run, from anything that lines up with the sorted axis.
    pub fn firsts(&self, elements: &Tensor) -> Result<Tensor> {
        elements.take(&self.starts, 0)
    }

    pub fn lengths(&self) -> Result<Tensor> {
        let end = Tensor::positions(self.starts.device(), 1, self.is_start.size())?;
        Tensor::concat(&[self.starts.clone(), end], 0)?.differences(0)
    }

    /// The number of each element's run, put back at the element's origin in `shape`.
    pub fn numbers(&self, origins: &Tensor, shape: &[usize]) -> Result<Tensor> {
        let numbers = self.is_start.map(|flag| flag.cast(DType::I64)).scan(Fold::Sum, 0)?;
        numbers.modify(|count| count - 1.0)?;
        let out = Tensor::uninit(origins.device(), DType::I64, shape)?;
        out.flatten()?.scatter_along(origins, 0, &numbers)?;
        Ok(out)
    }
}
