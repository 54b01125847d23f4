//! Entries as three vectors, the form in which they are sorted, merged and filtered.

use super::matrix::{Matrix, counts_up_to, index_dtype};
use crate::array::DynArray;
use crate::backend::job::Fold;
use crate::base::{DType, Result};
use crate::graph::{Lazy, Term};
use crate::runtime::{IntegerRange, Tensor};

/// Vectors of one length. The rows and columns are integers inside `shape`.
pub(super) struct Triplets {
    pub values: Tensor,
    pub rows: Tensor,
    pub columns: Tensor,
    pub shape: [usize; 2],
}

impl Triplets {
    pub fn of(matrix: &Matrix) -> Result<Self> {
        let Matrix { values, pattern } = matrix;
        Ok(Self {
            values: values.clone(),
            rows: matrix.entry_rows()?,
            columns: pattern.indices.clone(),
            shape: pattern.shape,
        })
    }

    pub fn transposed(self) -> Self {
        Self { rows: self.columns, columns: self.rows, shape: [self.shape[1], self.shape[0]], ..self }
    }

    /// The offset of each entry in a dense matrix with these strides, as `i64`.
    pub fn offsets(&self, [down, across]: [usize; 2]) -> Result<Tensor> {
        let column = self.columns.term().cast(DType::I64);
        self.rows.map(|row| row.cast(DType::I64) * Term::count(down) + column * Term::count(across)).eval()
    }

    fn take(&self, places: &Tensor) -> Result<Self> {
        let (rows, columns) = (self.rows.take(places, 0)?, self.columns.take(places, 0)?);
        Ok(Self { values: self.values.take(places, 0)?, rows, columns, shape: self.shape })
    }

    /// The entries for which `keep` is true. Waits for the device.
    pub fn filtered(&self, keep: &Lazy) -> Result<Self> {
        self.take(&keep.eval()?.true_positions()?)
    }

    /// The entries of each row keep their order.
    pub fn sorted_by_rows(self) -> Result<Self> {
        let (rows, order) = self.rows.cast(index_dtype(self.shape[0]))?.sort_with_indices(0, false)?;
        Ok(Self { values: self.values.take(&order, 0)?, rows, columns: self.columns.take(&order, 0)?, ..self })
    }

    /// Sorts the entries by row and then by column, and adds up those in one place. Waits for the device.
    pub fn merged(self) -> Result<Self> {
        let sorted = self.transposed().sorted_by_rows()?.transposed().sorted_by_rows()?;
        let (is_first, starts_column) = (sorted.rows.run_starts()?, sorted.columns.run_starts()?);
        is_first.modify(|starts_row| starts_row | starts_column.term())?;
        if is_first.lazy().count_true()? == is_first.size() {
            return Ok(sorted);
        }
        let distinct = sorted.filtered(&is_first.lazy())?;
        let places = is_first.map(|flag| flag.cast(DType::I64)).scan(Fold::Sum, 0)?;
        places.modify(|count| count - 1.0)?;
        Ok(Self { values: sums_by(places, distinct.values.size(), sorted.values)?, ..distinct })
    }

    /// The matrix of entries that are sorted and distinct.
    pub fn compressed(&self) -> Result<Matrix> {
        let offsets = counts_up_to(&self.rows.map(|row| row.cast(DType::I64) + 1.0), self.shape[0] + 1)?;
        Matrix::new(&self.values, &self.columns, &offsets, self.shape)
    }
}

/// The sum of the `values` that go to each of `len` bins. That of `bool`s is their `|`.
pub(super) fn sums_by(bins: Tensor, len: usize, values: Tensor) -> Result<Tensor> {
    let mut sums = DynArray::wrap(Tensor::filled(values.device(), values.dtype(), &[len], 0.0)?);
    let (bins, values) = (DynArray::wrap(bins.within(IntegerRange::below(len))), DynArray::wrap(values));
    if sums.dtype() == DType::Bool { sums.scatter_max(&bins, 0, values) } else { sums.scatter_add(&bins, 0, values) }?;
    Ok(sums.into_tensor())
}
