//! Matrix products.

use super::batch::Batch;
use crate::array::{Array, ArrayLike, Domain, DynArray, DynArrayLike};
use crate::backend::in_span;
use crate::backend::job::{Fold, Matmul};
use crate::base::{DType, Layout, MAX_RANK, Number, Result, check_shape, copied, fail, join};
use crate::graph::{Lazy, Term};
use crate::runtime::{Remedy, Tensor};

/// From this inner length on, a product with few results runs as a reduction.
const LONG_SUM: usize = 256;
/// From this inner length on, a product with a small result is cut into parts.
const CUT_FROM: usize = 4096;
/// The parts that fill a large device, if each has one tile of [`TILE`]² results.
const ENOUGH_PARTS: usize = 2048;
const TILE: usize = 64;
const SHORTEST_PART: usize = 128;
/// From this many matrices with sides up to [`SMALL`], halves are multiplied as copies in `f32`.
const MANY: usize = 4096;
const SMALL: usize = 16;

impl<T: Number> Array<T> {
    /// The matrix product over the last two axes, with the leading axes broadcast. An operand with one axis counts as
    /// a row on the left and as a column on the right, and that axis is left out of the result. Halves are multiplied
    /// and added in `f32`, and rounded at the end.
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
    pub fn matmul(&self, other: &impl ArrayLike<T>) -> Result<Self> {
        self.as_dyn().matmul(other).map(Self::typed)
    }
}

impl DynArray {
    /// [`Array::matmul`], in the operands' common dtype. For `bool`, a product is `&` and a sum is `|`.
    pub fn matmul(&self, other: &impl DynArrayLike) -> Result<Self> {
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
        let ((_, m, k), (_, inner, n)) = (self.as_matrices()?, other.as_matrices()?);
        if k != inner {
            fail!(Shape, "the left operand has {k} columns, but the right one has {inner} rows");
        }
        let batch = Batch::of_both(self, other)?;
        if self.dtype().is_storage_only() {
            // Libraries are slow at halves in many small matrices, and in a few long sums on misaligned rows.
            let are_many_and_small = m.max(k).max(n) <= SMALL && batch.count() >= MANY;
            let are_few_and_odd = (2..=SMALL).contains(&m.min(n)) && k >= LONG_SUM && !k.is_multiple_of(8);
            let is_awkward = are_many_and_small || are_few_and_odd;
            if is_awkward || !(self.dtype().is_half() && self.device().info().multiplies_halves) {
                return self.widened()?.matmul(&other.widened()?)?.cast(self.dtype());
            }
        }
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
        let [left, right] = stacked([batch.factor(self)?, batch.factor(other)?]);
        let shape = [left.shape()[0], left.shape()[1], right.shape()[2]];
        let job = left.product_job(&right, &out)?;
        if shape[1].min(shape[2]) == 1 && self.device().prefers_reduction(&job) {
            drop(job);
            drop(out);
            return left.matmul_by_reduction(&right, &join(&shape, &[k]))?.reshape(&join(&batch.shape, &[m, n]));
        }
        if let Some(run) = part_length(&left, &right) {
            drop(job);
            drop(out);
            return left.matmul_in_parts(&right, run)?.reshape(&join(&batch.shape, &[m, n]));
        }
        self.device().submit(|backend, _| backend.matmul(&job))?;
        drop(job);
        Ok(out)
    }

    /// For factors from [`Batch::factor`], and a dense `out` of the right size.
    fn product_job<'a>(&'a self, right: &'a Self, out: &'a Self) -> Result<Matmul<'a>> {
        let shape = [self.shape()[0], self.shape()[1], right.shape()[2]];
        let out = out.view_as(Layout { offset: out.layout().offset, ..Layout::contiguous(&shape) })?;
        Ok(Matmul { a: self.view()?, b: right.view()?, out, memory: self.device().allocator() })
    }

    /// The product of `[count, m, k]` and `[count, k, n]`, with the inner axis cut into parts of `run` terms. That
    /// gives a device enough to do when the results are few, and the parts are added with pairwise accuracy.
    pub(super) fn matmul_in_parts(&self, right: &Self, run: usize) -> Result<Self> {
        let (count, m, k, n) = (self.shape()[0], self.shape()[1], self.shape()[2], right.shape()[2]);
        let (parts, rest) = (k / run, k % run);
        let factors = [self.transposed(), right.clone()];
        let are_flat = factors.iter().all(|factor| has_even_parts(factor, run));
        // A job has one batch axis. If the matrices and their parts do not merge into one, the fewer are looped over.
        let parts_lead = !are_flat && parts < count;
        let cut = |factor: &Self| {
            let cut = factor.narrow(1, 0, k - rest).reshape(&[count, parts, run, factor.shape()[2]])?;
            match are_flat {
                true => cut.reshape(&[1, count * parts, run, factor.shape()[2]]),
                false => Ok(if parts_lead { cut.permute(&[1, 0, 2, 3]) } else { cut }),
            }
        };
        let (a, b) = (cut(&factors[0])?.transposed(), cut(&factors[1])?);
        let leading = if parts_lead { [parts, count] } else { [count, parts] };
        let products = Self::uninit(self.device(), self.dtype().computed(), &join(&leading, &[m, n]))?;
        in_span("product in parts", || {
            (0..a.shape()[0]).try_for_each(|i| {
                let (a, b, out) = (for_blas(a.at(0, i))?, for_blas(b.at(0, i))?, products.at(0, i));
                let job = a.product_job(&b, if are_flat { &products } else { &out })?;
                self.device().submit(|backend, _| backend.matmul(&job))
            })
        })?;
        let sum = products.lazy().fold(Fold::Sum, &[usize::from(!parts_lead)])?;
        if rest > 0 {
            let last = self.narrow(2, k - rest, rest).widened()?.matmul(&right.narrow(1, k - rest, rest).widened()?)?;
            sum.modify(|sum| sum + last.term())?;
        }
        sum.cast(self.dtype())
    }

    /// Suits a few long sums: a reduction spreads each over the whole device, and keeps pairwise accuracy.
    fn matmul_by_reduction(&self, other: &Self, shape: &[usize]) -> Result<Self> {
        let rows = self.insert_axis(self.rank() - 1).term();
        let columns = other.transposed().insert_axis(other.rank() - 2).term();
        Lazy::new(self.device(), shape, rows.widened() * columns.widened())
            .wrapping_sum(&[shape.len() - 1])?
            .cast(self.dtype())
    }
}

/// The length of the parts into which to cut the inner axis, if the results alone are too few to keep a device busy.
fn part_length(left: &Tensor, right: &Tensor) -> Option<usize> {
    let (count, m, k, n) = (left.shape()[0], left.shape()[1], left.shape()[2], right.shape()[2]);
    // Backends cut a single product themselves, and do that well unless it is very small, or of halves.
    let largest = match (left.dtype().is_half(), count) {
        (true, _) => 8 * TILE,
        (false, 1) => TILE,
        (false, _) => 4 * TILE,
    };
    if k < CUT_FROM || m.max(n) > largest || !left.dtype().is_float() {
        return None;
    }
    let tiles = m.div_ceil(TILE) * n.div_ceil(TILE);
    // The parts' results take at most a sixteenth of the larger factor's memory.
    let shortest = SHORTEST_PART.max(16 * m.min(n));
    // Each part starts on a multiple of 16 bytes.
    let unit = (16 / left.dtype().size()).max(4);
    let length_for =
        |count: usize| k.div_ceil(ENOUGH_PARTS.div_ceil(count * tiles)).max(shortest).next_multiple_of(unit);
    let least = length_for(count);
    if least > k / 3 {
        return None;
    }
    // A length that divides the axis leaves no rest, and lets one job take the whole batch.
    let exact = (least..2 * least).step_by(unit).take(1024).find(|&run| k.is_multiple_of(run));
    let is_even = |run: &usize| has_even_parts(&left.transposed(), *run) && has_even_parts(right, *run);
    // Otherwise each matrix is a job, which must be long enough to repay its launch.
    exact.filter(is_even).or((k / count >= 4 * SHORTEST_PART).then(|| length_for(1)))
}

/// Whether the parts of `run` rows in `[count, rows, columns]` are evenly spaced through the whole batch.
fn has_even_parts(matrices: &Tensor, run: usize) -> bool {
    let Layout { shape, strides, .. } = matrices.layout();
    shape[0] == 1 || strides[1].checked_mul((shape[1] - shape[1] % run).cast_signed()) == Some(strides[0])
}

/// If the whole batch shares one factor, the others may stack into a single tall matrix.
fn stacked([left, right]: [Tensor; 2]) -> [Tensor; 2] {
    let stack = |many: &Tensor, shared: &Tensor| {
        let (count, m, k) = (many.shape()[0], many.shape()[1], many.shape()[2]);
        let is_shared = count > 1 && shared.layout().strides[0] == 0;
        let tall = blas_layout(&is_shared.then(|| many.layout().reshape(&[1, count * m, k]))??)?;
        Some([many.with_layout(tall), shared.narrow(0, 0, 1)])
    };
    // Columns on the right are rows on the left of the transposed product, whose result has the same layout.
    let by_columns = || (right.shape()[2] == 1).then(|| stack(&right.transposed(), &left.transposed()))?;
    stack(&left, &right).or_else(by_columns).unwrap_or([left, right])
}

impl Batch {
    /// An operand as `[count, rows, columns]`, in a layout that a [`Matmul`] accepts.
    fn factor(&self, matrices: &Tensor) -> Result<Tensor> {
        let Layout { shape, strides, offset } = matrices.layout();
        // Loops over small matrices spend their time here, so the usual ranks take a short cut.
        let (step, own) = match shape[..] {
            [_, _] => (0, 0),
            [count, _, _] if count == self.count() => (strides[0], 1),
            _ => return for_blas(self.flatten(matrices)?),
        };
        let (shape, strides) = ([self.count(), shape[own], shape[own + 1]], [step, strides[own], strides[own + 1]]);
        check_shape(&shape, matrices.dtype())?;
        for_blas(matrices.with_layout(Layout { shape: copied(&shape), strides: copied(&strides), offset: *offset }))
    }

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
