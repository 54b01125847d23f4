//! Matrix products.

use super::batch::Batch;
use crate::array::{Array, Domain, DynArray};
use crate::backend::job::Matmul;
use crate::base::{DType, Layout, MAX_RANK, Number, Result, fail, join};
use crate::graph::{Lazy, Term};
use crate::runtime::{Remedy, Tensor};

/// From this inner length on, a product with few results runs as a reduction.
const LONG_SUM: usize = 256;

impl<T: Number> Array<T> {
    /// The matrix product over the last two axes, with the leading axes broadcast. An operand with one axis counts as
    /// a row on the left and as a column on the right, and that axis is left out of the result.
    ///
    /// ```
    /// # use ndkeel_core::{Array, Device};
    /// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
    /// let stack = Array::from_slice(&dev, &[1, 0, 0, 1, 0, 1, 1, 0], &[2, 2, 2])?;
    /// let images = stack.matmul(&Array::from_slice(&dev, &[3, 4], &[2])?)?;
    /// assert_eq!((images.shape(), images.to_vec()?), (&[2, 2][..], vec![3, 4, 4, 3]));
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `Shape` if the inner lengths differ, the leading axes do not broadcast, or an operand has no axes.
    pub fn matmul(&self, other: &Self) -> Result<Self> {
        self.as_dyn().matmul(other.as_dyn()).map(Self::typed)
    }
}

impl DynArray {
    /// [`Array::matmul`], in the operands' common dtype. For `bool`, a product is `&` and a sum is `|`.
    pub fn matmul(&self, other: &Self) -> Result<Self> {
        Domain::ANY.derive(("matmul", Remedy::Tiled), [self, other], |[a, b]| a.matmul(b))
    }
}

impl Tensor {
    pub(crate) fn matmul(&self, other: &Self) -> Result<Self> {
        if self.dtype() == DType::Bool {
            // No backend multiplies `bool`s. A count in `f32` may round, but unlike one in `u8` it cannot wrap to 0.
            return self.cast(DType::F32)?.matmul(&other.cast(DType::F32)?)?.cast(DType::Bool);
        }
        if other.rank() == 1 {
            let column = self.matmul(&other.insert_axis(1))?;
            return Ok(column.at(column.rank() - 1, 0));
        }
        if self.rank() == 1 {
            let row = self.insert_axis(0).matmul(other)?;
            return Ok(row.at(row.rank() - 2, 0));
        }
        let ((_, m, k), (right_batch, inner, n)) = (self.as_matrices()?, other.as_matrices()?);
        if k != inner {
            fail!(Shape, "the left operand has {k} columns, but the right one has {inner} rows");
        }
        let batch = Batch::of_both(self, other)?;
        let is_thin = if self.dtype().is_float() { m == 1 && n == 1 } else { m.saturating_mul(n) < k };
        if is_thin && k >= LONG_SUM && batch.shape.len() + 3 <= MAX_RANK {
            return self.matmul_by_reduction(other, &join(&batch.shape, &[m, n, k]));
        }
        let out = batch.output(self.dtype(), &[m, n])?;
        if out.size() == 0 || k == 0 {
            out.write(Term::parameter(self.dtype(), 0.0))?;
            return Ok(out);
        }
        if let Some([a, b]) = batch.too_large_to_flatten([self, other])? {
            (0..batch.shape[0]).try_for_each(|i| out.at(0, i).write(a.at(0, i).matmul(&b.at(0, i))?.term()))?;
            return Ok(out);
        }
        // With one right operand for the whole batch, the left ones may stack into a single tall matrix.
        let shares_right = right_batch.iter().all(|&len| len == 1);
        let stacked = shares_right.then(|| self.layout().reshape(&[1, batch.count() * m, k])).flatten();
        let (a, b) = match stacked {
            Some(layout) => (self.with_layout(layout), other.reshape(&[1, k, n])?),
            None => (batch.flatten(self)?, batch.flatten(other)?),
        };
        let (left, right) = (for_blas(a)?, for_blas(b)?);
        let shape = [left.shape()[0], left.shape()[1], n];
        let (a, b, target) = (left.view()?, right.view()?, out.view_shaped(&shape)?);
        let job = Matmul { a, b, out: target, memory: self.device().allocator() };
        if shape[1].min(n) == 1 && self.device().prefers_reduction(&job) {
            drop(job);
            drop(out);
            return left.matmul_by_reduction(&right, &join(&shape, &[k]))?.reshape(&join(&batch.shape, &[m, n]));
        }
        self.device().submit(|backend, _| backend.matmul(&job))?;
        drop(job);
        Ok(out)
    }

    /// Suits a few long sums: a reduction spreads each over the whole device, and keeps pairwise accuracy.
    fn matmul_by_reduction(&self, other: &Self, shape: &[usize]) -> Result<Self> {
        let rows = self.insert_axis(self.rank() - 1).term();
        let columns = other.transposed().insert_axis(other.rank() - 2).term();
        Lazy::new(self.device(), shape, rows * columns).wrapping_sum(&[shape.len() - 1])
    }
}

impl Batch {
    /// The operands, broadcast, if giving them one batch axis would copy repeated matrices on a large scale. Each
    /// position of the first axis then has enough work to be a call of its own.
    fn too_large_to_flatten(&self, operands: [&Tensor; 2]) -> Result<Option<[Tensor; 2]>> {
        const LARGE: usize = 1 << 18;
        if self.shape.len() < 2 {
            return Ok(None);
        }
        let [a, b] = [self.broadcast(operands[0])?, self.broadcast(operands[1])?];
        let is_costly = |x: &Tensor| -> Result<bool> {
            Ok(x.layout().repeats_elements() && x.size() / self.shape[0] >= LARGE && !self.is_flat(x)?)
        };
        Ok((is_costly(&a)? || is_costly(&b)?).then_some([a, b]))
    }
}

/// `[batch, rows, columns]` in a layout that a [`Matmul`] accepts, copied only if need be.
fn for_blas(matrices: Tensor) -> Result<Tensor> {
    if let Some(layout) = blas_layout(matrices.layout()) {
        return Ok(matrices.with_layout(layout));
    }
    // A matrix that the whole batch shares is copied once.
    let distinct = if matrices.layout().strides[0] == 0 { matrices.narrow(0, 0, 1) } else { matrices.clone() };
    for_blas(distinct.lazy().eval()?.broadcast_to(matrices.shape())?)
}

/// The same elements with strides that BLAS accepts. The strides of axes of length 1 are ours to choose.
fn blas_layout(layout: &Layout) -> Option<Layout> {
    let mut chosen = layout.clone();
    if layout.shape[0] == 1 {
        chosen.strides[0] = 0;
    }
    [(1, 2), (2, 1)].into_iter().find_map(|(slow, fast)| {
        let run = layout.shape[fast].cast_signed();
        chosen.strides[fast] = if run == 1 { 1 } else { layout.strides[fast] };
        chosen.strides[slow] = if layout.shape[slow] == 1 { run } else { layout.strides[slow] };
        (chosen.strides[0] >= 0 && chosen.strides[fast] == 1 && chosen.strides[slow] >= run).then(|| chosen.clone())
    })
}
