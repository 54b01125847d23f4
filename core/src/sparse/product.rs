//! Products with dense vectors and matrices.

use duplicate::duplicate_item;

use super::buckets::Bucket;
use super::csr::{Csr, DynCsr};
use super::matrix::{Matrix, Pattern};
use crate::array::{Array, ArrayLike, Domain, DynArray, DynArrayLike, Handle};
use crate::backend::in_span;
use crate::backend::job::SparseMatmul;
use crate::base::{Number, Result, fail, join};
use crate::graph::Term;
use crate::runtime::{Tensor, check_same_device, operation};

#[duplicate_item(
    Generics     Owner     DenseLike            Dense;
    [T: Number]  [Csr<T>]  [impl ArrayLike<T>]  [Array<T>];
    []           [DynCsr]  [impl DynArrayLike]  [DynArray];
)]
impl<Generics> Owner {
    /// The product with a dense vector or matrix on the right. The same call always gives the same bits, and integers
    /// wrap. Only stored entries are multiplied, so a NaN in `dense` reaches only the rows that have its column.
    ///
    /// # Errors
    ///
    /// `Shape` unless `dense` has one or two axes, and a row for each column of the matrix.
    pub fn matmul(&self, dense: DenseLike) -> Result<Dense> {
        let dense = dense.evaluated()?;
        operation("Csr::matmul", &[&self.shape(), dense.shape()], || {
            product(self.matrix(), &dense.tensor()).map(Handle::from_tensor)
        })
    }
}

fn product(matrix: &Matrix, dense: &Tensor) -> Result<Tensor> {
    check_same_device(matrix.device(), dense.device())?;
    let [rows, columns] = matrix.pattern.shape;
    let n = match *dense.shape() {
        [inner] if inner == columns => 1,
        [inner, n] if inner == columns => n,
        _ => fail!(Shape, "the dense operand must be a vector or a matrix with {columns} rows"),
    };
    let [values, dense] = Domain::ANY.promote([&matrix.values, dense])?;
    let shape = join(&[rows], &dense.shape()[1..]);
    if values.size() == 0 || n == 0 {
        return Tensor::filled(matrix.device(), values.dtype(), &shape, 0.0);
    }
    let out = Tensor::uninit(matrix.device(), values.dtype(), &shape)?;
    matrix.pattern.multiply(&values, &dense.contiguous()?.reshape(&[columns, n])?, &out.reshape(&[rows, n])?)?;
    Ok(out)
}

impl Pattern {
    fn multiply(&self, values: &Tensor, dense: &Tensor, out: &Tensor) -> Result<()> {
        let job = SparseMatmul {
            values: values.view()?,
            indices: self.indices.view()?,
            offsets: self.offsets.view()?,
            tile_rows: self.tile_rows.view()?,
            dense: dense.view()?,
            out: out.view()?,
            memory: out.device().allocator(),
        };
        let is_offered = out.dtype().is_float() && !out.dtype().is_half();
        if is_offered && out.device().offer("merge path", |backend, _| backend.sparse_matmul(&job))? {
            return Ok(());
        }
        in_span("buckets of rows", || {
            // Threads that come at once each make their own, since waiting for a lock could hold up rayon.
            let buckets = match self.buckets.get() {
                Some(buckets) => buckets,
                None => Bucket::all(&self.offsets).map(|buckets| self.buckets.get_or_init(|| buckets))?,
            };
            out.write(Term::parameter(out.dtype(), 0.0))?;
            buckets.iter().try_for_each(|bucket| bucket.multiply(values, &self.indices, dense, out))
        })
    }
}
