//! Least squares for one tall matrix: a [`Tsqr`] that carries the right-hand sides, which rank 0 finishes.

use ndkeel::tiled::parts::{self, Origin, Refit};
use ndkeel::tiled::{Runner, Scratch, Sink};
use ndkeel::{Array, Complex64, Float, ndarray::aview1};

use crate::call::{Collective, LocalResult};
use crate::error::fail;
use crate::output::ResultSink;
use crate::tree::upload;
use crate::tsqr::Tsqr;
use crate::window::ArrayWindow;
use crate::{Cluster, Result, Split};

/// [`tiled::lstsq`](ndkeel::tiled::lstsq) of a split matrix, and a vector or matrix `b` that is split like it. Every
/// rank gets all results.
///
/// # Errors
///
/// As for [`qr`](crate::qr), and `Shape` unless each rank has the same rows of both.
pub fn lstsq<T: Float>(
    cluster: &Cluster,
    a: &Split<T>,
    b: &Split<T>,
    x: &mut (impl Sink<Element = T> + ?Sized),
    rank: &mut (impl Sink<Element = i64> + ?Sized),
    singular_values: &mut (impl Sink<Element = T::Real> + ?Sized),
) -> Result<()> {
    LinearSystem { a, b, rtol: None }.solve(cluster, x, rank, singular_values)
}

/// [`lstsq`], in which singular values up to `rtol` times the largest count as zero.
///
/// # Errors
///
/// As for [`lstsq`], and `InvalidArgument` if `rtol` is negative or not finite.
pub fn lstsq_with<T: Float>(
    cluster: &Cluster,
    a: &Split<T>,
    b: &Split<T>,
    rtol: f64,
    x: &mut (impl Sink<Element = T> + ?Sized),
    rank: &mut (impl Sink<Element = i64> + ?Sized),
    singular_values: &mut (impl Sink<Element = T::Real> + ?Sized),
) -> Result<()> {
    LinearSystem { a, b, rtol: Some(rtol) }.solve(cluster, x, rank, singular_values)
}

struct LinearSystem<'a, T: Float> {
    a: &'a Split<'a, T>,
    b: &'a Split<'a, T>,
    rtol: Option<f64>,
}

/// The solution, the rank and the singular values, on rank 0.
type RootFit<T> = (Scratch<T>, Scratch<i64>, Scratch<<T as Float>::Real>);

impl<T: Float> LinearSystem<'_, T> {
    fn solve(
        &self,
        cluster: &Cluster,
        x: &mut (impl Sink<Element = T> + ?Sized),
        rank: &mut (impl Sink<Element = i64> + ?Sized),
        singular_values: &mut (impl Sink<Element = T::Real> + ?Sized),
    ) -> Result<()> {
        let Self { a, b, rtol } = self;
        cluster.call("lstsq", |call| {
            call.agree(format_args!("{a:?}, {b:?}, rtol = {rtol:?}"))?;
            let ([_, n, values], _) = Tsqr::plan(call, a, false)?;
            if b.shape().len() > 2 || b.partition != a.partition {
                fail!(Shape, "b must be a vector or a matrix that is split like a, but is {b:?} beside {a:?}");
            }
            let mut x = ResultSink::whole(x, &[&[n], &b.shape()[1..]].concat())?;
            let (mut rank, mut s) = (ResultSink::whole(rank, &[])?, ResultSink::whole(singular_values, &[values])?);

            let mut fit = (call.empty_scratch(), call.empty_scratch(), call.empty_scratch());
            if !self.fit_in::<T>(call, call.runner, &mut fit)? {
                let fit_in_double = if T::DTYPE.is_complex() { Self::fit_in::<Complex64> } else { Self::fit_in::<f64> };
                fit_in_double(self, call, &call.runner.for_double_precision(), &mut fit)?;
            }
            x.fill_from_root(call, &fit.0)?;
            rank.fill_from_root(call, &fit.1)?;
            s.fill_from_root(call, &fit.2)?;
            call.finish(&mut [&mut x, &mut rank, &mut s])
        })
    }

    /// Fits in the precision of `W`, and returns whether that precision is enough.
    fn fit_in<W: Float>(&self, call: &Collective, runner: &Runner, (x, rank, s): &mut RootFit<T>) -> LocalResult<bool> {
        let (Self { a, b, rtol }, ([m, n, values], tsqr)) = (self, Tsqr::plan(call, self.a, false)?);
        let columns = ArrayWindow::new(b.share(), 0, &[b.rows().len(), b.shape().get(1).copied().unwrap_or(1)]);
        let top = Tsqr { runner, ..tsqr }
            .factor::<W>(&|_, r, reduced| parts::qr_beside_widened(runner, a.share(), &columns, r, reduced))?;
        let mut finish = |weights: Option<&[f64]>| {
            let mut origin = Origin::new(m);
            (origin.rtol, origin.weights) = (*rtol, weights);
            let fit = || parts::lstsq_reduced_with(runner, (&top.r, &top.reduced), origin, x, rank, s);
            (call.rank == 0).then(fit).unwrap_or(Ok(Refit::None))
        };
        let refit = finish(None)?;
        if T::DTYPE == T::DTYPE.double() {
            return Ok(true);
        }
        let vectors = if let Refit::Weigh(vectors) = &refit { vectors.to_vec()? } else { Vec::new() };
        let verdicts = call.gather(&[matches!(refit, Refit::Widen), !vectors.is_empty()].map(u8::from))?;
        let [must_widen, must_weigh] = [verdicts[0] > 0, verdicts[1] > 0];
        if must_weigh {
            let vectors: Array<W> = upload(runner, &call.broadcast(&aview1(&vectors), &[values, n])?)?;
            let parts = call.gather(&parts::weigh_rows(runner, a.share(), &vectors)?)?;
            let weights: Vec<f64> = (0..values).map(|value| parts[value..].iter().step_by(values).sum()).collect();
            finish(Some(&weights))?;
        }
        Ok(!must_widen)
    }
}
