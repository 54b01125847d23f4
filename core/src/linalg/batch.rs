//! The leading axes of a call, which jobs see as one batch axis.

use crate::backend::View;
use crate::base::{DType, Dims, Result, broadcast_shapes, fail, join};
use crate::runtime::{Device, Tensor, check_same_device};

/// The shape to which the operands' leading axes broadcast.
#[derive(Clone)]
pub(crate) struct Batch {
    pub device: Device,
    pub shape: Dims,
}

impl Tensor {
    pub(super) fn square_size(&self) -> Result<usize> {
        let (_, rows, columns) = self.as_matrices()?;
        if rows != columns {
            fail!(Shape, "the matrix must be square, but it is {rows} by {columns}");
        }
        Ok(rows)
    }
}

impl Batch {
    pub fn of(a: &Tensor) -> Result<Self> {
        Ok(Self { device: a.device().clone(), shape: a.as_matrices()?.0.into() })
    }

    pub fn of_both(a: &Tensor, b: &Tensor) -> Result<Self> {
        check_same_device(a.device(), b.device())?;
        Ok(Self { device: a.device().clone(), shape: broadcast_shapes(a.as_matrices()?.0, b.as_matrices()?.0)? })
    }

    /// The number of matrices. Ask only once an output has been allocated, which proves that it does not overflow.
    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    /// An uninitialised output with the `trailing` axes for each matrix.
    pub fn output(&self, dtype: DType, trailing: &[usize]) -> Result<Tensor> {
        Tensor::uninit(&self.device, dtype, &join(&self.shape, trailing))
    }

    /// An operand, repeated for each matrix of the batch.
    pub fn broadcast(&self, matrices: &Tensor) -> Result<Tensor> {
        let (_, rows, columns) = matrices.as_matrices()?;
        matrices.broadcast_to(&join(&self.shape, &[rows, columns]))
    }

    /// An operand with one leading axis. Copies if strides cannot express that.
    pub fn flatten(&self, matrices: &Tensor) -> Result<Tensor> {
        let (_, rows, columns) = matrices.as_matrices()?;
        self.broadcast(matrices)?.reshape(&[self.count(), rows, columns])
    }

    /// Gives a result that has one leading axis those of the batch.
    pub fn unflatten(&self, flat: &Tensor) -> Result<Tensor> {
        flat.reshape(&join(&self.shape, &flat.shape()[1..]))
    }

    /// Whether [`Self::flatten`] does without a copy.
    pub fn is_flat(&self, matrices: &Tensor) -> Result<bool> {
        let (_, rows, columns) = matrices.as_matrices()?;
        Ok(self.broadcast(matrices)?.layout().reshape(&[self.count(), rows, columns]).is_some())
    }

    /// One of this batch's outputs, with one leading axis.
    pub fn view<'a>(&self, output: &'a Tensor) -> Result<View<'a>> {
        output.view_shaped(&join(&[self.count()], &output.shape()[self.shape.len()..]))
    }

    /// An uninitialised output for the status of each matrix.
    pub fn status(&self) -> Result<Tensor> {
        self.output(DType::U32, &[])
    }
}
