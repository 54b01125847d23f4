//! Factorizations of matrices with any number of rows, or of batches of any size. All start from a [`Tree`].

use super::batch::{Batch, Large, LargeRun, Resident, matrix_size};
use super::need::Need;
use super::tree::Tree;
use super::typed;
use crate::array::Float;
use crate::base::{Result, fail};
use crate::linalg::{self, Factors, Sketch};
use crate::ops::random::normal_tensor;
use crate::runtime::{Tensor, operation};
use crate::tiled::engine::{Host, Output, Run};
use crate::tiled::{Runner, Sink, Source};

/// The temporaries of a resident factorization, as a multiple of its operands.
pub(super) const COPIES: f64 = 8.0;

/// [`linalg::qr`](fn@linalg::qr), in blocks of rows. A block has at least twice as many rows as columns.
pub fn qr<T: Float>(
    device: impl Into<Runner>,
    a: &(impl Source<Element = T> + ?Sized),
    mut q: &mut (impl Sink<Element = T> + ?Sized),
    mut r: &mut (impl Sink<Element = T> + ?Sized),
) -> Result<()> {
    operation("tiled::qr", &[a.shape()], || {
        let a = Tall::new(Host::of(a)?)?;
        let resident = |a: &Tensor| linalg::qr::<T>(&typed(a)).map(|qr| vec![qr.q.into_tensor(), qr.r.into_tensor()]);
        a.call(
            &device.into(),
            vec![(&mut q, &[a.m, a.rank]), (&mut r, &[a.rank, a.n])],
            &|need, rows| need.qr(rows, a.n),
            &resident,
            &|run, member, out| {
                let factored = a.tree.factor(run, member, &Ok, Some(&out[0]))?;
                run.store(&out[1], &factored.top[0])?;
                factored.write_q_times(run, Tensor::identity(run.device(), T::DTYPE, &[], a.rank)?, &out[0])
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
        let a = Tall::new(Host::of(a)?)?;
        let shapes = a.svd_shapes(a.rank);
        let resident = |a: &Tensor| Ok(decompose(a)?.into());
        a.call(
            &device.into(),
            vec![(&mut u, &shapes[0]), (&mut s, &shapes[1]), (&mut vh, &shapes[2])],
            &|need, rows| need.svd(rows, a.n),
            &resident,
            &|run, member, out| {
                let factored = a.tree.factor(run, member, &Ok, Some(&out[0]))?;
                let u = store_leading(run, &factored.top[0], out)?;
                factored.write_q_times(run, u, &out[0])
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
        let a = Tall::new(Host::of(a)?)?;
        let resident = |a: &Tensor| Ok(vec![linalg::svdvals::<T>(&typed(a))?.into_tensor()]);
        a.call(
            &device.into(),
            vec![(&mut s, &[a.rank])],
            &|need, rows| need.svdvals(rows, a.n),
            &resident,
            &|run, member, out| run.store(&out[0], &resident(&a.tree.factor(run, member, &Ok, None)?.top[0])?[0]),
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
        let mut a = Tall::new(Host::of(a)?)?;
        a.tree = Tree { width: sketch_width(a.rank, k, sketch)?, carried: a.n, ..a.tree };
        let shapes = a.svd_shapes(k);
        let resident = |a: &Tensor| {
            let svd = linalg::svd_truncated_with::<T>(&typed(a), k, sketch)?;
            Ok(vec![svd.u.into_tensor(), svd.s.into_tensor(), svd.vh.into_tensor()])
        };
        a.call(
            &device.into(),
            vec![(&mut u, &shapes[0]), (&mut s, &shapes[1]), (&mut vh, &shapes[2])],
            &|need, rows| need.svd_truncated(rows, a.n, a.tree.width),
            &resident,
            &|run, member, out| iterate_subspace(run, a.tree, sketch, member, out),
        )
    })
}

/// A batch of `m` × `n` matrices.
struct Tall<'a> {
    host: Host<'a>,
    m: usize,
    n: usize,
    /// The lesser of the two.
    rank: usize,
    tree: Tree,
}

impl<'a> Tall<'a> {
    fn new(host: Host<'a>) -> Result<Self> {
        let [m, n] = matrix_size(&host)?;
        Ok(Self { m, n, rank: m.min(n), tree: Tree { dtype: host.dtype, width: n, carried: 0 }, host })
    }

    /// Those of `u`, `s` and `vh`, for `k` singular values.
    fn svd_shapes(&self, k: usize) -> [Vec<usize>; 3] {
        [vec![self.m, k], vec![k], vec![k, self.n]]
    }

    /// `most` bounds the resident call on so many rows, which also bounds the step that follows the tree.
    fn call(
        &self,
        runner: &Runner,
        results: Vec<Output>,
        most: &dyn Fn(&Need, usize) -> f64,
        resident: &dyn Fn(&Tensor) -> Result<Vec<Tensor>>,
        large: &LargeRun,
    ) -> Result<()> {
        let resident = Resident { copies: COPIES, most: &|need| most(need, self.m), run: &|it, _| resident(&it[0]) };
        let most = &|need: &Need| self.tree.most(need, most(need, self.tree.width));
        let large = Large { least_room: self.tree.least_room(), most, stacks_rows: false, run: large };
        Batch::new(&[&self.host])?.call(runner, results, resident, Some(large))
    }
}

fn decompose(a: &Tensor) -> Result<[Tensor; 3]> {
    linalg::svd::decompose(a, Factors::Reduced)?.checked()
}

/// Decomposes `small`, stores as much of `s` and `vh` as the outputs `[u, s, vh]` take, and returns that much of `u`.
fn store_leading(run: &Run, small: &Tensor, out: &[Host]) -> Result<Tensor> {
    let ([u, s, vh], k) = (decompose(small)?, out[1].size());
    run.store(&out[1], &s.narrow(0, 0, k))?;
    run.store(&out[2], &vh.narrow(0, 0, k))?;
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
fn iterate_subspace(run: &Run, tree: Tree, sketch: Sketch, a: &[Host], out: &[Host]) -> Result<()> {
    let project = |v: &Tensor, output| tree.factor(run, a, &Tree::projecting(v), output);
    let mut v = normal_tensor(run.device(), tree.dtype, &[tree.carried, tree.width], sketch.seed)?;
    for _ in 0..sketch.iterations {
        [v, _] = linalg::qr::factor(&project(&v, None)?.top[1].adjoint()?, Factors::Reduced)?.checked()?;
    }
    let factored = project(&{ v }, Some(&out[0]))?;
    let u = store_leading(run, &factored.top[1], out)?;
    factored.write_q_times(run, u, &out[0])
}
