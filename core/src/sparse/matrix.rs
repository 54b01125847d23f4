//! The untyped sparse matrix that the algorithms are written against.

use std::sync::{Arc, OnceLock};

use super::buckets::Bucket;
use crate::backend::job::{Fold, SparseMatmul};
use crate::base::{DType, Result};
use crate::graph::{Fusion, Lazy, Term};
use crate::runtime::{Device, IntegerRange, Tensor};

/// Compressed rows, each with strictly ascending columns. No tensor of it is ever written.
#[derive(Clone)]
pub(super) struct Matrix {
    pub values: Tensor,
    pub pattern: Arc<Pattern>,
}

/// Where the entries are, as a [`SparseMatmul`] describes it.
pub(super) struct Pattern {
    pub shape: [usize; 2],
    pub indices: Tensor,
    pub offsets: Tensor,
    pub tile_rows: Tensor,
    /// Made by the first product that the backend declines.
    pub buckets: OnceLock<Vec<Bucket>>,
}

impl Matrix {
    /// Trusts its arguments. `indices` are integers, and `offsets` are `i64`.
    pub fn new(values: &Tensor, indices: &Tensor, offsets: &Tensor, shape: [usize; 2]) -> Result<Self> {
        let ([rows, columns], offsets) = (shape, offsets.contiguous()?);
        let indices = indices.cast(index_dtype(columns))?.contiguous()?.within(IntegerRange::below(columns));
        let next_tiles =
            offsets.narrow(0, 1, rows).map(|end| (end + Term::position()) / SparseMatmul::TILE as f64 + 1.0);
        let tile_rows = counts_up_to(&next_tiles, (rows + values.size()).div_ceil(SparseMatmul::TILE) + 1)?;
        let pattern = Pattern { shape, indices, offsets, tile_rows, buckets: OnceLock::new() };
        Ok(Self { values: values.contiguous()?, pattern: Arc::new(pattern) })
    }

    pub fn device(&self) -> &Device {
        self.values.device()
    }

    pub fn with_values(&self, values: &Tensor) -> Result<Self> {
        Ok(Self { values: values.contiguous()?, pattern: self.pattern.clone() })
    }

    /// The row of each entry, as `i64`.
    pub fn entry_rows(&self) -> Result<Tensor> {
        let rows = self.pattern.shape[0];
        let ends = self.pattern.offsets.narrow(0, 1, rows).lazy();
        Ok(counts_up_to(&ends, self.values.size())?.within(IntegerRange::below(rows)))
    }
}

/// The narrowest dtype for indices into an axis of this length.
pub(super) fn index_dtype(len: usize) -> DType {
    if i32::try_from(len).is_ok() { DType::I32 } else { DType::I64 }
}

/// For each of `0..len`, how many of these `i64`s are at most that. None is negative.
pub(super) fn counts_up_to(numbers: &Lazy, len: usize) -> Result<Tensor> {
    let counts = numbers.tally(Fold::Sum, &[Term::constant(DType::I64, 1.0)], len, Fusion::Elementwise)?;
    counts.at(1, 0).lazy().scan(Fold::Sum, 0)
}
