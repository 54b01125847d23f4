//! Factorizations of matrices with any number of rows, or of batches of any size. All start from a [`QrTree`].

use super::batch::{BlockedPath, ComputeBlocked, ResidentPath, TiledBatch, matrix_size};
use super::memory_bound::MemoryBound;
use super::qr_tree::QrTree;
use super::typed;
use crate::array::Float;
use crate::base::{Result, fail};
use crate::linalg::{self, Factors, Sketch};
use crate::ops::random::normal_tensor;
use crate::runtime::{Tensor, operation};
use crate::tiled::engine::{Attempt, HostArray, ShapedSink};
use crate::tiled::{Runner, Sink, Source};

/// The temporaries of a resident factorization, as a multiple of its operands.
pub(super) const TEMPORARIES: f64 = 8.0;

/// [`linalg::qr`](fn@linalg::qr), in blocks of rows. A block has at least twice as many rows as columns.
pub fn qr<T: Float>(
    device: impl Into<Runner>,
    a: &(impl Source<Element = T> + ?Sized),
    mut q: &mut (impl Sink<Element = T> + ?Sized),
    mut r: &mut (impl Sink<Element = T> + ?Sized),
) -> Result<()> {
    operation("tiled::qr", &[a.shape()], || {
        let a = TallBatch::new(HostArray::of(a)?)?;
        let resident = |a: &Tensor| linalg::qr::<T>(&typed(a)).map(|qr| vec![qr.q.into_tensor(), qr.r.into_tensor()]);
        a.call(
            &device.into(),
            vec![(&mut q, &[a.m, a.rank]), (&mut r, &[a.rank, a.n])],
            &|bound, rows| bound.qr(rows, a.n),
            &resident,
            &|attempt, operands, out| {
                let factored = a.tree.factor(attempt, operands, &Ok, Some(&out[0]))?;
                attempt.store(&out[1], &factored.top[0])?;
                factored.write_q_times(attempt, Tensor::identity(attempt.device(), T::DTYPE, &[], a.rank)?, &out[0])
            },
        )
    })
}

/// [`linalg::svd`](fn@linalg::svd), in blocks of rows. A block has at least twice as many rows as columns.
pub fn svd<T: Float>(
    device: impl Into<Runner>,
    a: &(impl Source<Element = T> + ?Sized),
    mut u: &mut (impl Sink<Element = T> + ?Sized),
    mut s: &mut (impl Sink<Element = T::Real> + ?Sized),
    mut vh: &mut (impl Sink<Element = T> + ?Sized),
) -> Result<()> {
    operation("tiled::svd", &[a.shape()], || {
        let a = TallBatch::new(HostArray::of(a)?)?;
        let shapes = a.svd_shapes(a.rank);
        let resident = |a: &Tensor| Ok(decompose(a)?.into());
        a.call(
            &device.into(),
            vec![(&mut u, &shapes[0]), (&mut s, &shapes[1]), (&mut vh, &shapes[2])],
            &|bound, rows| bound.svd(rows, a.n),
            &resident,
            &|attempt, operands, out| {
                let factored = a.tree.factor(attempt, operands, &Ok, Some(&out[0]))?;
                let u = store_leading(attempt, &factored.top[0], out)?;
                factored.write_q_times(attempt, u, &out[0])
            },
        )
    })
}

/// The singular values of [`svd`] alone, in one pass.
pub fn svdvals<T: Float>(
    device: impl Into<Runner>,
    a: &(impl Source<Element = T> + ?Sized),
    mut s: &mut (impl Sink<Element = T::Real> + ?Sized),
) -> Result<()> {
    operation("tiled::svdvals", &[a.shape()], || {
        let a = TallBatch::new(HostArray::of(a)?)?;
        let resident = |a: &Tensor| Ok(vec![linalg::svdvals::<T>(&typed(a))?.into_tensor()]);
        a.call(
            &device.into(),
            vec![(&mut s, &[a.rank])],
            &|bound, rows| bound.svdvals(rows, a.n),
            &resident,
            &|attempt, operands, out| {
                attempt.store(&out[0], &resident(&a.tree.factor(attempt, operands, &Ok, None)?.top[0])?[0])
            },
        )
    })
}

/// [`linalg::svd_truncated`], in blocks of rows. With `q` iterations it reads `a` only `q + 1` times.
pub fn svd_truncated<T: Float>(
    device: impl Into<Runner>,
    a: &(impl Source<Element = T> + ?Sized),
    k: usize,
    u: &mut (impl Sink<Element = T> + ?Sized),
    s: &mut (impl Sink<Element = T::Real> + ?Sized),
    vh: &mut (impl Sink<Element = T> + ?Sized),
) -> Result<()> {
    svd_truncated_with(device, a, k, Sketch::default(), u, s, vh)
}

/// [`svd_truncated`], with other settings.
pub fn svd_truncated_with<T: Float>(
    device: impl Into<Runner>,
    a: &(impl Source<Element = T> + ?Sized),
    k: usize,
    sketch: Sketch,
    mut u: &mut (impl Sink<Element = T> + ?Sized),
    mut s: &mut (impl Sink<Element = T::Real> + ?Sized),
    mut vh: &mut (impl Sink<Element = T> + ?Sized),
) -> Result<()> {
    operation("tiled::svd_truncated", &[a.shape()], || {
        let mut a = TallBatch::new(HostArray::of(a)?)?;
        a.tree = QrTree { width: sketch_width(a.rank, k, sketch)?, carried: a.n, ..a.tree };
        let shapes = a.svd_shapes(k);
        let resident = |a: &Tensor| {
            let svd = linalg::svd_truncated_with::<T>(&typed(a), k, sketch)?;
            Ok(vec![svd.u.into_tensor(), svd.s.into_tensor(), svd.vh.into_tensor()])
        };
        a.call(
            &device.into(),
            vec![(&mut u, &shapes[0]), (&mut s, &shapes[1]), (&mut vh, &shapes[2])],
            &|bound, rows| bound.svd_truncated(rows, a.n, a.tree.width),
            &resident,
            &|attempt, operands, out| iterate_subspace(attempt, a.tree, sketch, operands, out),
        )
    })
}

/// A batch of `m` × `n` matrices.
struct TallBatch<'a> {
    array: HostArray<'a>,
    m: usize,
    n: usize,
    /// The lesser of `m` and `n`.
    rank: usize,
    tree: QrTree,
}

impl<'a> TallBatch<'a> {
    fn new(array: HostArray<'a>) -> Result<Self> {
        let [m, n] = matrix_size(&array)?;
        Ok(Self { m, n, rank: m.min(n), tree: QrTree { dtype: array.dtype, width: n, carried: 0 }, array })
    }

    /// The shapes of `u`, `s` and `vh`, for `k` singular values.
    fn svd_shapes(&self, k: usize) -> [Vec<usize>; 3] {
        [vec![self.m, k], vec![k], vec![k, self.n]]
    }

    /// Runs a call. `peak` bounds the memory of the resident call on so many rows, and so of the step that follows the
    /// tree.
    fn call(
        &self,
        runner: &Runner,
        results: Vec<ShapedSink>,
        peak: &dyn Fn(&MemoryBound, usize) -> f64,
        resident: &dyn Fn(&Tensor) -> Result<Vec<Tensor>>,
        blocked: &ComputeBlocked,
    ) -> Result<()> {
        let resident = ResidentPath {
            temporaries: TEMPORARIES,
            peak: &|bound| peak(bound, self.m),
            compute: &|it, _| resident(&it[0]),
        };
        let peak = &|bound: &MemoryBound| self.tree.peak(bound, peak(bound, self.tree.width));
        let blocked = BlockedPath { least_room: self.tree.least_room(), peak, stacks_rows: false, compute: blocked };
        TiledBatch::new(&[&self.array])?.call(runner, results, resident, Some(blocked))
    }
}

fn decompose(a: &Tensor) -> Result<[Tensor; 3]> {
    linalg::svd::decompose(a, Factors::Reduced)?.checked()
}

/// Decomposes `small`, stores as much of `s` and `vh` as the outputs `[u, s, vh]` take, and returns that much of `u`.
fn store_leading(attempt: &Attempt, small: &Tensor, out: &[HostArray]) -> Result<Tensor> {
    let ([u, s, vh], k) = (decompose(small)?, out[1].size());
    attempt.store(&out[1], &s.narrow(0, 0, k))?;
    attempt.store(&out[2], &vh.narrow(0, 0, k))?;
    Ok(u.narrow(1, 0, k))
}

/// How many vectors are iterated to find `k` of a matrix's `rank` singular values.
pub(super) fn sketch_width(rank: usize, k: usize, sketch: Sketch) -> Result<usize> {
    if k > rank {
        fail!(InvalidArgument, "k is {k}, but the matrix has only {rank} singular values");
    }
    Ok(k.saturating_add(sketch.oversampling).min(rank))
}

/// The resident algorithm, but with both products of an iteration in one pass: the tree that finds the basis `q` of
/// `a v` carries `a` along, and so gives `qᴴ a`.
fn iterate_subspace(attempt: &Attempt, tree: QrTree, sketch: Sketch, a: &[HostArray], out: &[HostArray]) -> Result<()> {
    let project = |v: &Tensor, output| tree.factor(attempt, a, &QrTree::projecting(v), output);
    let mut v = normal_tensor(attempt.device(), tree.dtype, &[tree.carried, tree.width], sketch.seed)?;
    for _ in 0..sketch.iterations {
        [v, _] = linalg::qr::factor(&project(&v, None)?.top[1].adjoint()?, Factors::Reduced)?.checked()?;
    }
    let factored = project(&{ v }, Some(&out[0]))?;
    let u = store_leading(attempt, &factored.top[1], out)?;
    factored.write_q_times(attempt, u, &out[0])
}
