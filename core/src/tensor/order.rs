//! Sorting and selection.

use super::Tensor;
use crate::backend::job::{Sort, TopK};
use crate::error::fail;
use crate::layout::join;
use crate::{DType, Result};

impl Tensor {
    pub fn sort(&self, axis: usize, descending: bool) -> Result<Self> {
        let (keys, values) = self.rows_and_output(axis, self.dtype)?;
        keys.sort_rows(descending, Some(&values), None)?;
        Ok(values.move_from_end(&[axis]))
    }

    pub fn argsort(&self, axis: usize, descending: bool) -> Result<Self> {
        let (keys, indices) = self.rows_and_output(axis, DType::I64)?;
        keys.sort_rows(descending, None, Some(&indices))?;
        Ok(indices.move_from_end(&[axis]))
    }

    pub fn sort_with_indices(&self, axis: usize, descending: bool) -> Result<(Self, Self)> {
        let (keys, values) = self.rows_and_output(axis, self.dtype)?;
        let indices = Self::uninit(self.device(), DType::I64, keys.shape())?;
        keys.sort_rows(descending, Some(&values), Some(&indices))?;
        Ok((values.move_from_end(&[axis]), indices.move_from_end(&[axis])))
    }

    fn rows_and_output(&self, axis: usize, dtype: DType) -> Result<(Self, Self)> {
        let keys = self.move_to_end(&[axis]).contiguous()?;
        let out = Self::uninit(self.device(), dtype, keys.shape())?;
        Ok((keys, out))
    }

    /// `[rows, length]`, for a tensor that is not empty.
    fn row_shape(&self) -> [usize; 2] {
        let length = self.shape()[self.rank() - 1];
        [self.size() / length, length]
    }

    fn sort_rows(&self, descending: bool, values: Option<&Self>, indices: Option<&Self>) -> Result<()> {
        if self.size() == 0 {
            return Ok(());
        }
        let shape = self.row_shape();
        let keys = self.view_shaped(&shape)?;
        let values = values.map(|values| values.view_shaped(&shape)).transpose()?;
        let indices = indices.map(|indices| indices.view_shaped(&shape)).transpose()?;
        self.device().submit(|backend, memory| backend.sort(&Sort { keys, descending, values, indices, memory }))
    }

    /// The first `k` values and indices of a sort.
    pub fn top_k(&self, k: usize, axis: usize, descending: bool) -> Result<(Self, Self)> {
        let len = self.shape()[axis];
        if k > len {
            fail!(InvalidArgument, "k is {k}, but the axis has only {len} elements");
        }
        let keys = self.move_to_end(&[axis]).contiguous()?;
        let last = keys.rank() - 1;
        let (values, indices) = match keys.select_in_rows(k, descending)? {
            Some(chosen) => {
                let (values, order) = keys.take_along(&chosen, last)?.sort_with_indices(last, descending)?;
                (values, chosen.take_along(&order, last)?)
            }
            None => {
                let (values, indices) = keys.sort_with_indices(last, descending)?;
                // Copied, so that the result does not keep whole rows alive.
                (values.narrow(last, 0, k).lazy().eval()?, indices.narrow(last, 0, k).lazy().eval()?)
            }
        };
        Ok((values.move_from_end(&[axis]), indices.move_from_end(&[axis])))
    }

    /// The positions of the first `k` of each row's sort, in increasing order, if the backend has a fast path.
    fn select_in_rows(&self, k: usize, descending: bool) -> Result<Option<Self>> {
        let chosen = Self::uninit(self.device(), DType::I64, &join(&self.shape()[..self.rank() - 1], &[k]))?;
        if chosen.size() == 0 {
            return Ok(Some(chosen));
        }
        let (keys, indices) = (self.view_shaped(&self.row_shape())?, chosen.view_shaped(&chosen.row_shape())?);
        let done = self
            .device()
            .offer("selection", |backend, memory| backend.top_k(&TopK { keys, descending, indices, memory }))?;
        Ok(done.then_some(chosen))
    }

    /// The value of a single `i64` that counts something.
    pub fn to_count(&self) -> Result<usize> {
        let count: i64 = self.item()?;
        usize::try_from(count).or_else(|_| fail!(Index, "the backend returned {count} as a count"))
    }
}
