//! Views: other layouts over the storage of a tensor.

use super::tensor::Tensor;
use crate::base::{Dims, Layout, Result, check_shape, fail};

impl Tensor {
    pub fn narrow(&self, axis: usize, start: usize, len: usize) -> Self {
        self.with_layout(self.layout.narrow(axis, start, len))
    }

    /// One position of an axis, without that axis.
    pub fn at(&self, axis: usize, position: usize) -> Self {
        self.with_layout(self.layout.narrow(axis, position, 1).remove_axis(axis))
    }

    pub fn flip(&self, axis: usize) -> Self {
        self.with_layout(self.layout.flip(axis))
    }

    pub fn insert_axis(&self, axis: usize) -> Self {
        self.with_layout(self.layout.insert_axis(axis))
    }

    pub fn permute(&self, order: &[usize]) -> Self {
        self.with_layout(self.layout.permute(order))
    }

    /// Swaps the last two axes, which must exist.
    pub fn transposed(&self) -> Self {
        self.move_to_end(&[self.rank() - 2])
    }

    /// The diagonals of square matrices.
    pub fn diagonal(&self) -> Self {
        let last = self.rank() - 1;
        let mut layout = self.layout.remove_axis(last);
        layout.strides[last - 1] += self.layout.strides[last];
        self.with_layout(layout)
    }

    /// Puts `axes` last, in the order given.
    pub fn move_to_end(&self, axes: &[usize]) -> Self {
        self.permute(&Layout::order_ending_in(self.rank(), axes))
    }

    /// Undoes [`Self::move_to_end`].
    pub fn move_from_end(&self, axes: &[usize]) -> Self {
        self.unpermute(&Layout::order_ending_in(self.rank(), axes))
    }

    /// Undoes [`Self::permute`].
    pub fn unpermute(&self, order: &[usize]) -> Self {
        let mut places: Dims = (0..order.len()).collect();
        places.sort_by_key(|&place| order[place]);
        self.permute(&places)
    }

    /// Turns a vector into a tensor of `rank` axes, which runs along `axis` and has length 1 on the others.
    pub fn along(&self, axis: usize, rank: usize) -> Self {
        (0..rank).filter(|&other| other != axis).fold(self.clone(), |tensor, other| tensor.insert_axis(other))
    }

    pub fn broadcast_to(&self, shape: &[usize]) -> Result<Self> {
        check_shape(shape, self.dtype)?;
        Ok(self.with_layout(self.layout.broadcast_to(shape)?))
    }

    /// The leading axes, rows and columns.
    pub fn as_matrices(&self) -> Result<(&[usize], usize, usize)> {
        match *self.shape() {
            [ref batch @ .., rows, columns] => Ok((batch, rows, columns)),
            _ => fail!(Shape, "a matrix needs two axes, but shape {:?} has {}", self.shape(), self.rank()),
        }
    }
}
