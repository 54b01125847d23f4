//! Reading an array at computed places within a formula, whatever its size.

use crate::base::{DType, Dims, Layout, Result, Scalar, check_shape, join};
use crate::graph::{Lazy, Table, Term};
use crate::runtime::Tensor;

/// Reads the last axes of a tensor at places of some shape. The results have its other axes, and then that shape.
pub(crate) struct Lookup {
    source: Tensor,
    /// `None` if the source is too large for a program to load from.
    table: Option<Table>,
    batch_rank: usize,
    shape: Dims,
}

impl Lookup {
    /// The source must have elements.
    pub fn new(source: &Tensor, indexed_axes: usize, places: &[usize]) -> Result<Self> {
        let batch_rank = source.rank() - indexed_axes;
        let shape = join(&source.shape()[..batch_rank], places);
        check_shape(&shape, source.dtype())?;
        let table = Table::of(source, shape.iter().product())?;
        let source = if table.is_some() { source.clone() } else { source.contiguous()? };
        Ok(Self { source, table, batch_rank, shape })
    }

    /// The type of indices and offsets.
    pub fn dtype(&self) -> DType {
        self.table.as_ref().map_or(DType::I64, |table| table.dtype)
    }

    /// An index, as a scalar argument.
    pub fn number(&self, value: usize) -> Term {
        Term::scalar(Scalar::from_integer(self.dtype(), value as i128))
    }

    /// The offset of an `index` that is in range, along one of the indexed axes.
    pub fn offset(&self, indexed_axis: usize, index: Term) -> Term {
        let axis = self.batch_rank + indexed_axis;
        match &self.table {
            Some(table) => table.offset_along(axis, index),
            None => index * self.number(self.source.shape()[axis + 1..].iter().product()),
        }
    }

    /// The element at the sum of an [offset](Self::offset) along each indexed axis.
    pub fn at(&self, offset: Term) -> Result<Term> {
        let (batch, places) = self.shape.split_at(self.batch_rank);
        let Some(table) = &self.table else {
            let rows = self.source.reshape(&join(batch, &[self.source.shape()[self.batch_rank..].iter().product()]))?;
            return Ok(rows.take(&offset.eval(self.source.device(), places)?, self.batch_rank)?.term());
        };
        let axes = batch.iter().copied().zip(table.layout.strides.iter().copied()).chain(places.iter().map(|_| (1, 0)));
        Ok(table.load(Layout::from_axes(table.layout.offset, axes), offset, None))
    }

    /// The results, for a public call: pending, so that their reader can take the formula in.
    pub fn finish(&self, values: Term) -> Result<Tensor> {
        Lazy::new(self.source.device(), &self.shape, values).postpone_or_eval()
    }
}
