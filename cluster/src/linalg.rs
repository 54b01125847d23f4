//! Factorizations of one tall matrix. All start from a [`Tsqr`], and rank 0 finishes them on its triangle.

use ndkeel::Float;
use ndkeel::linalg::{self, Sketch};
use ndkeel::tiled::{self, Scratch, Sink, Source, parts};

use crate::call::{Collective, LocalResult};
use crate::exchange::Selection;
use crate::output::ResultSink;
use crate::tree::upload;
use crate::tsqr::{Tsqr, TsqrFactors};
use crate::window::ArrayWindow;
use crate::{Cluster, Result, Split, SplitSink};

/// [`tiled::qr`] of a split matrix. `q` is split like it, and every rank gets `r`.
///
/// # Errors
///
/// Those of the tiled call, and `Shape` unless `a` has exactly two axes.
pub fn qr<T: Float>(
    cluster: &Cluster,
    a: &Split<T>,
    q: &mut (impl SplitSink<T> + ?Sized),
    r: &mut (impl Sink<Element = T> + ?Sized),
) -> Result<()> {
    cluster.call("qr", |call| {
        call.agree(format_args!("{a:?}"))?;
        let ([m, n, rank], tsqr) = Tsqr::plan(call, a, true)?;
        let (mut q, mut r) = (ResultSink::split(call, q, &[m, rank], &a.partition)?, ResultSink::whole(r, &[rank, n])?);
        let factored = factor(&tsqr, a)?;
        r.fill_from_root(call, &factored.r)?;
        let mut identity = call.scratch(&[rank, rank])?;
        (0..rank).try_for_each(|row| identity.write_at(row * (rank + 1), &[T::from_f64(1.0)]))?;
        tsqr.write_q_times(factored, (identity, rank), &mut q.all())?;
        call.finish(&mut [&mut q, &mut r])
    })
}

/// [`tiled::svd`] of a split matrix. `u` is split like it, and every rank gets `s` and `vh`.
///
/// # Errors
///
/// As for [`qr`].
pub fn svd<T: Float>(
    cluster: &Cluster,
    a: &Split<T>,
    u: &mut (impl SplitSink<T> + ?Sized),
    s: &mut (impl Sink<Element = T::Real> + ?Sized),
    vh: &mut (impl Sink<Element = T> + ?Sized),
) -> Result<()> {
    cluster.call("svd", |call| {
        call.agree(format_args!("{a:?}"))?;
        let ([.., rank], tsqr) = Tsqr::plan(call, a, true)?;
        let outputs = SvdOutputs::begin(call, a, rank, u, s, vh)?;
        outputs.finish(&tsqr, factor(&tsqr, a)?, |factored| &factored.r)
    })
}

/// The singular values of [`svd`] alone, in one pass.
///
/// # Errors
///
/// As for [`qr`].
pub fn svdvals<T: Float>(
    cluster: &Cluster,
    a: &Split<T>,
    s: &mut (impl Sink<Element = T::Real> + ?Sized),
) -> Result<()> {
    cluster.call("svdvals", |call| {
        call.agree(format_args!("{a:?}"))?;
        let ([.., rank], tsqr) = Tsqr::plan(call, a, false)?;
        let (mut s, mut values) = (ResultSink::whole(s, &[rank])?, call.empty_scratch());
        let factored = factor(&tsqr, a)?;
        if call.rank == 0 {
            tiled::svdvals(call.runner, &factored.r, &mut values)?;
        }
        s.fill_from_root(call, &values)?;
        call.finish(&mut [&mut s])
    })
}

/// [`tiled::svd_truncated`] of a split matrix. `u` is split like it, and every rank gets `s` and `vh`.
///
/// # Errors
///
/// As for [`qr`], and `InvalidArgument` if `k` exceeds the number of rows or of columns.
pub fn svd_truncated<T: Float>(
    cluster: &Cluster,
    a: &Split<T>,
    k: usize,
    u: &mut (impl SplitSink<T> + ?Sized),
    s: &mut (impl Sink<Element = T::Real> + ?Sized),
    vh: &mut (impl Sink<Element = T> + ?Sized),
) -> Result<()> {
    svd_truncated_with(cluster, a, k, Sketch::default(), u, s, vh)
}

/// [`svd_truncated`], with other settings.
///
/// # Errors
///
/// As for [`svd_truncated`].
pub fn svd_truncated_with<T: Float>(
    cluster: &Cluster,
    a: &Split<T>,
    k: usize,
    sketch: Sketch,
    u: &mut (impl SplitSink<T> + ?Sized),
    s: &mut (impl Sink<Element = T::Real> + ?Sized),
    vh: &mut (impl Sink<Element = T> + ?Sized),
) -> Result<()> {
    cluster.call("svd_truncated", |call| {
        call.agree(format_args!("{a:?}, k = {k}, {sketch:?}"))?;
        let ([m, n, _], tsqr) = Tsqr::plan(call, a, false)?;
        let (mut v, iterations) = parts::start_subspace::<T>(call.runner.device(), [m, n], k, sketch)?;
        let outputs = SvdOutputs::begin(call, a, k, u, s, vh)?;
        let tsqr = Tsqr { width: v.shape()[1], ..tsqr };
        let project = |tsqr: &Tsqr, v: &_| {
            tsqr.factor(&|q, r, reduced| parts::qr_of_product(call.runner, a.share(), v, q, r, reduced))
        };
        for _ in 0..iterations {
            let reduced = project(&tsqr, &v)?.reduced;
            drop(v);
            let basis =
                || linalg::qr(&upload(call.runner, &reduced)?.matrix_transpose()?.conj().eval()?).map(|qr| qr.q);
            v = call.broadcast_array((call.rank == 0).then(basis).transpose()?, &[n, tsqr.width])?;
        }
        let tsqr = Tsqr { keeps_q: true, ..tsqr };
        let factored = project(&tsqr, &v)?;
        drop(v);
        outputs.finish(&tsqr, factored, |factored| &factored.reduced)
    })
}

fn factor<T: Float>(tsqr: &Tsqr, a: &Split<T>) -> LocalResult<TsqrFactors<T>> {
    let no_columns = ArrayWindow::new(a.share(), 0, &[a.rows().len(), 0]);
    tsqr.factor(&|q, r, reduced| parts::qr_beside(tsqr.call.runner, a.share(), &no_columns, q, r, reduced))
}

/// The outputs for the `k` largest singular values and their vectors.
struct SvdOutputs<'a, T: Float> {
    k: usize,
    u: ResultSink<'a, T>,
    s: ResultSink<'a, T::Real>,
    vh: ResultSink<'a, T>,
}

impl<'a, T: Float> SvdOutputs<'a, T> {
    fn begin(
        call: &Collective,
        a: &Split<T>,
        k: usize,
        u: &'a mut (impl SplitSink<T> + ?Sized),
        s: &'a mut (impl Sink<Element = T::Real> + ?Sized),
        vh: &'a mut (impl Sink<Element = T> + ?Sized),
    ) -> LocalResult<Self> {
        let u = ResultSink::split(call, u, &[a.shape()[0], k], &a.partition)?;
        Ok(Self { k, u, s: ResultSink::whole(s, &[k])?, vh: ResultSink::whole(vh, &[k, a.shape()[1]])? })
    }

    /// Decomposes the `small` matrix for which `a ≈ q small`, and writes the outputs.
    fn finish(
        mut self,
        tsqr: &Tsqr,
        factored: TsqrFactors<T>,
        small: fn(&TsqrFactors<T>) -> &Scratch<T>,
    ) -> LocalResult {
        let call = tsqr.call;
        let (mut u, mut leading, mut s, mut vh) =
            (call.empty_scratch(), call.empty_scratch(), call.empty_scratch(), call.empty_scratch());
        if call.rank == 0 {
            tiled::svd(call.runner, small(&factored), &mut u, &mut s, &mut vh)?;
            let side = u.shape()[0];
            leading.begin(&[side, self.k])?;
            call.copy(&u, Selection::columns(0..self.k, side, side), &mut leading)?;
        }
        self.s.fill_from_root(call, &s)?;
        self.vh.fill_from_root(call, &vh)?;
        tsqr.write_q_times(factored, (leading, self.k), &mut self.u.all())?;
        call.finish(&mut [&mut self.u, &mut self.s, &mut self.vh])
    }
}
