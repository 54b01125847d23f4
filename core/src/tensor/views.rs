//! Rearranging a tensor. Nothing here copies unless it says so.

use super::{Tensor, check_same_device};
use crate::Result;
use crate::error::fail;
use crate::layout::{Dims, Layout, check_shape, join};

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

    /// The conjugate transpose. Copies if complex.
    pub fn adjoint(&self) -> Result<Self> {
        if self.dtype.is_complex() { Ok(self.map(|z| z.conj()).eval()?.transposed()) } else { Ok(self.transposed()) }
    }

    /// The diagonals of square matrices.
    pub fn diagonal(&self) -> Self {
        let last = self.rank() - 1;
        let mut layout = self.layout.remove_axis(last);
        layout.strides[last - 1] += self.layout.strides[last];
        self.with_layout(layout)
    }

    /// Those of any matrices, `offset` columns to the right of the main one.
    pub fn offset_diagonal(&self, offset: isize) -> Result<Self> {
        let (batch, m, n) = self.as_matrices()?;
        let (top, left) = (offset.min(0).unsigned_abs(), offset.max(0).unsigned_abs());
        let len = m.saturating_sub(top).min(n.saturating_sub(left));
        let square = self.narrow(batch.len(), top, len).narrow(batch.len() + 1, left, len);
        // Without a second element, nothing bounds the sum of the two strides.
        if len > 1 { Ok(square.diagonal()) } else { square.reshape(&join(batch, &[len])) }
    }

    /// Puts `axes` last, in the order given.
    pub fn move_to_end(&self, axes: &[usize]) -> Self {
        self.permute(&Layout::order_ending_in(self.rank(), axes))
    }

    /// Undoes [`Self::move_to_end`].
    pub fn move_from_end(&self, axes: &[usize]) -> Self {
        self.in_own_order(&Layout::order_ending_in(self.rank(), axes))
    }

    /// Puts axes that stand in `order` back in ascending order.
    pub fn in_own_order(&self, order: &[usize]) -> Self {
        let mut places: Dims = (0..order.len()).collect();
        places.sort_by_key(|&place| order[place]);
        self.permute(&places)
    }

    /// This one axis as `axis` of `rank`, among others of length 1.
    pub fn along(&self, axis: usize, rank: usize) -> Self {
        (0..rank).filter(|&other| other != axis).fold(self.clone(), |tensor, other| tensor.insert_axis(other))
    }

    /// All elements along one axis. Copies if strides cannot express that.
    pub fn flatten(&self) -> Result<Self> {
        self.reshape(&[self.size()])
    }

    pub fn broadcast_to(&self, shape: &[usize]) -> Result<Self> {
        check_shape(shape, self.dtype)?;
        Ok(self.with_layout(self.layout.broadcast_to(shape)?))
    }

    /// Copies if strides cannot express the new shape.
    pub fn reshape(&self, shape: &[usize]) -> Result<Self> {
        check_shape(shape, self.dtype)?;
        let size: usize = shape.iter().product();
        if size != self.size() {
            fail!(Shape, "shape {shape:?} has {size} elements, but the array has {}", self.size());
        }
        match self.layout.reshape(shape) {
            Some(layout) => Ok(self.with_layout(layout)),
            None => Ok(self.lazy().eval()?.with_layout(Layout::contiguous(shape))),
        }
    }

    /// Copies `parts`, of which there is at least one, end to end.
    pub fn concat(parts: &[Self], axis: usize) -> Result<Self> {
        let first = &parts[0];
        let mut shape = first.layout.shape.clone();
        shape[axis] = 0;
        for part in parts {
            check_same_device(first.device(), part.device())?;
            let agrees = |other: usize| other == axis || part.shape()[other] == shape[other];
            if part.rank() != first.rank() || !(0..first.rank()).all(agrees) {
                fail!(Shape, "shapes {:?} and {:?} may differ only along axis {axis}", first.shape(), part.shape());
            }
            shape[axis] = shape[axis].saturating_add(part.shape()[axis]);
        }
        let out = Self::uninit(first.device(), first.dtype, &shape)?;
        let mut start = 0;
        for part in parts {
            out.narrow(axis, start, part.shape()[axis]).write(part.term())?;
            start += part.shape()[axis];
        }
        Ok(out)
    }
}
