//! The sparse product, composed from loads and folds.
//!
//! Rows whose lengths are within a factor of two make a bucket, which is folded as if all had the greatest. So less
//! than half of the work is padding, and a long row is shared out as any long sum is.

use crate::backend::in_shrinking_runs;
use crate::backend::job::Fold;
use crate::base::{DType, Result};
use crate::graph::{Lazy, Table, Term};
use crate::runtime::Tensor;

pub(super) struct Bucket {
    /// Each row's number, the offset of its first entry, and that of the next row's.
    rows: Tensor,
    starts: Tensor,
    ends: Tensor,
    longest: usize,
}

impl Bucket {
    /// The buckets of the rows that have entries. Waits for the device.
    pub fn all(offsets: &Tensor) -> Result<Vec<Self>> {
        let known = offsets.to_vec::<i64>()?;
        let length = |row: usize| usize::try_from(known[row + 1].wrapping_sub(known[row])).unwrap_or(0);
        let class = |row: usize| length(row).checked_ilog2();
        let mut order = offsets.host_zeros::<usize>(known.len() - 1)?;
        order.iter_mut().enumerate().for_each(|(row, place)| *place = row);
        order.sort_unstable_by_key(|&row| (class(row), row));
        let bucket = |rows: &[usize]| {
            let upload = |of_row: &dyn Fn(usize) -> i64| offsets.vector_beside(rows.iter().map(|&row| of_row(row)));
            Ok(Self {
                rows: upload(&|row| row as i64)?,
                starts: upload(&|row| known[row])?,
                ends: upload(&|row| known[row + 1])?,
                longest: rows.iter().map(|&row| length(row)).max().unwrap_or(0),
            })
        };
        order.chunk_by(|&a, &b| class(a) == class(b)).filter(|rows| length(rows[0]) > 0).map(bucket).collect()
    }

    /// Writes this bucket's rows of the product. `dense` and `out` are dense matrices.
    pub fn multiply(&self, values: &Tensor, indices: &Tensor, dense: &Tensor, out: &Tensor) -> Result<()> {
        let (dtype, n) = (values.dtype(), dense.shape()[1]);
        let wide = if dtype.is_float() { dtype.computed() } else { DType::U64 };
        in_shrinking_runs(self.rows.size(), usize::MAX, |first, count| {
            let (shape, of_row) =
                ([count, self.longest, n], |all: &Tensor| all.narrow(0, first, count).along(0, 3).term());
            let entry = of_row(&self.starts) + Term::index_along(1, &shape);
            let [value, index] = [values, indices].map(|vector| element_at(vector, &entry, &[count, self.longest, 1]));
            let place = index?.cast(DType::I64) * Term::count(n) + Term::index_along(2, &shape);
            let product = value?.cast(wide) * element_at(&dense.flatten()?, &place, &shape)?.cast(wide);
            let terms = Lazy::new(out.device(), &shape, entry.less(of_row(&self.ends)).select(product, 0.0));
            out.scatter_slices(&self.rows.narrow(0, first, count), 0, &terms.fold(Fold::Sum, &[1])?.cast(dtype)?)
        })
    }
}

/// The elements of a dense vector at offsets of this `shape`, or zero outside it.
fn element_at(vector: &Tensor, offset: &Term, shape: &[usize]) -> Result<Term> {
    match Table::of(vector, 0)? {
        Some(_) => Ok(Term::load(vector.clone(), offset.clone())),
        // The vector is too large for a program to load from.
        None => Ok(vector.take(&offset.eval(vector.device(), shape)?, 0)?.term()),
    }
}
