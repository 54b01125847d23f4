//! QR by matrix products (CholeskyQR), as accurate as Householder's.
//!
//! With `aᴴa = rᴴr` and `x = r⁻¹`, the columns of `q = a x` are orthonormal up to about `ε κ²`, and further rounds on
//! `q` remove that. Nothing is assumed about `κ`. Instead, both properties of the result are measured:
//!
//! - **Residual.** Rounding in column `j` of `a x` comes back multiplied by row `j` of `r`. The size of that, relative
//!   to `ε` and to each column of `a`, is the *growth*. Up to `1/√ε`, one step of refinement removes it.
//! - **Orthogonality.** The *skew* is the norm of the cosines between columns. Below ½, one more round cannot fail.
//!
//! A round whose growth would be greater shifts the diagonal of `aᴴa`, and then divides `κ` by nearly `1/√ε`. It also
//! moves `q` by about its last bits, so that a matrix of low rank gains the columns that it lacks.
//!
//! Overflow, NaN and a failed Cholesky factorization all fail these checks too.

use super::batch::Batch;
use super::cholesky;
use super::pivoted::noise;
use super::triangular::solve_in_place;
use crate::backend::in_span;
use crate::backend::job::{Cholesky, Factorization, Fold, Triangle};
use crate::base::{Result, join};
use crate::graph::Term;
use crate::runtime::Tensor;

/// Below this many elements, the waits and the small steps cost more than the products save.
const MIN_ELEMENTS: usize = 1 << 16;
/// Householder's residual is a few `ε`; this keeps ours within a small factor of that.
const MAX_GROWTH: f64 = 10.0;
const SAFE_SKEW: f64 = 0.5;
/// A matrix of low rank takes four rounds in double precision, and up to six in single.
const MAX_ROUNDS: usize = 8;
/// The fewest rows whose products are summed in one run.
const RUN_ROWS: usize = 1024;

pub(super) fn is_worthwhile(m: usize, n: usize) -> bool {
    m / 2 >= n && m * n >= MIN_ELEMENTS
}

/// `[q, r]`, or `None` if any matrix is left to Householder's method. Waits for the device.
pub(super) fn factor(a: &Tensor) -> Result<Option<[Tensor; 2]>> {
    let (batch, (_, m, n), epsilon) = (Batch::of(a)?, a.as_matrices()?, a.dtype().limits().epsilon);
    // Shifts and refinement pay only where products are cheap.
    let persists = a.device().prefers_products(Factorization::Qr, a.dtype(), [batch.count(), m, n]);
    let identity = Tensor::identity(a.device(), a.dtype(), &[], n)?;
    let (mut q, mut product) = (batch.flatten(a)?, None);
    let mut squares = gram(&q)?;
    for rounds in 0..if persists { MAX_ROUNDS } else { 2 } {
        let (skew, last) = Round::last(&squares, &identity)?;
        let round = match last {
            Some(round) => Some(round),
            None => Round::early(&squares, &identity, rounds == 0 || skew < 1.0, persists)?,
        };
        let Some(round) = round else { break };
        drop(squares);
        q = round.apply(q)?;
        let r = product.map_or_else(|| round.r.contiguous(), |earlier| round.r.matmul(&earlier))?;
        drop(round);
        let is_last = skew <= SAFE_SKEW;
        let next = if is_last { None } else { Some(gram(&q)?) };
        // Below this error, another round could do no better.
        squares = match next {
            Some(next) if !distance(&next, &identity)?.le(&(4.0 * epsilon * (n as f64).sqrt())) => next,
            _ => return Ok(Some([q.reshape(a.shape())?, r.reshape(&join(&batch.shape, &[n, n]))?])),
        };
        product = Some(r);
    }
    Ok(None)
}

/// `aᴴa` for `[batch, m, n]`. A matrix product may add its terms one by one, so it gets runs of rows.
pub(super) fn gram(a: &Tensor) -> Result<Tensor> {
    let (_, m, n) = a.as_matrices()?;
    let (run, adjoint) = (RUN_ROWS.max(8 * n), a.adjoint()?);
    if m / run < 2 { adjoint.matmul(a) } else { adjoint.matmul_in_parts(a, run) }
}

/// The largest Frobenius distance of `matrices` from the `identity`.
fn distance(matrices: &Tensor, identity: &Tensor) -> Result<f64> {
    max_root(&matrices.map(|x| (x - identity.term()).abs_squared()).fold(Fold::Sum, &[1, 2])?)
}

/// The square root of the largest of some real numbers, or NaN if any is NaN.
fn max_root(squares: &Tensor) -> Result<f64> {
    Ok(squares.lazy().fold_all(Fold::Max)?.to_scalar()?.parts()[0].sqrt())
}

/// One round: the Cholesky factor `r` of a Gram matrix, and its inverse.
struct Round {
    r: Tensor,
    inverse: Tensor,
    refines: bool,
    is_shifted: bool,
}

impl Round {
    fn of(gram: &Tensor, identity: &Tensor) -> Result<Self> {
        let lower = cholesky::factor(gram)?.value;
        // Solved from this side, it is `x r` that is near the identity, as the residual of `a x` needs.
        let inverse = identity.broadcast_to(lower.shape())?.lazy().eval()?;
        solve_in_place(&lower, Triangle::Lower, &inverse)?;
        Ok(Self { r: lower.adjoint()?, inverse: inverse.adjoint()?, refines: false, is_shifted: false })
    }

    /// The skew, and if that is safe, the round that removes it.
    fn last(gram: &Tensor, identity: &Tensor) -> Result<(f64, Option<Self>)> {
        let limits = gram.dtype().limits();
        // Underflow may have spoilt the cosines of shorter columns.
        let is_long = |square: &Term| square.greater(limits.min_positive / limits.epsilon.powi(2));
        let lengths = gram.diagonal().map(|x| is_long(&x.real()).select(x.real().sqrt(), f64::NAN)).eval()?;
        let [down, across] = [2, 1].map(|axis| lengths.insert_axis(axis).term());
        let cosines = gram.map(|x| x.map_parts(|part| part / &down / &across)).eval()?;
        let skew = distance(&cosines, identity)?;
        if !skew.le(&limits.epsilon.sqrt()) {
            drop(cosines);
            return Ok((skew, (skew <= SAFE_SKEW).then(|| Self::of(gram, identity)).transpose()?));
        }
        // The squares of such cosines vanish, so the factor and its inverse are known to first order.
        let above = cosines.band(1, isize::MAX)?;
        let r = above.map(|x| (identity.term() + x).map_parts(|part| part * &across)).eval()?;
        let inverse = above.map(|x| (identity.term() - x).map_parts(|part| part / &down)).eval()?;
        Ok((skew, Some(Self { r, inverse, refines: false, is_shifted: false })))
    }

    /// A round that keeps the residual small, if there is one. It is shifted unless it `may_be_plain`.
    fn early(gram: &Tensor, identity: &Tensor, may_be_plain: bool, persists: bool) -> Result<Option<Self>> {
        let (dtype, n) = (gram.dtype(), gram.shape()[1]);
        let epsilon = dtype.limits().epsilon;
        let checked = |gram: &Tensor, is_shifted: bool| -> Result<Option<Self>> {
            let round = Self::of(gram, identity)?;
            let (growth, limit) = (round.growth()?, if persists { 0.25 / epsilon.sqrt() } else { MAX_GROWTH });
            Ok((growth <= limit).then_some(Self { refines: is_shifted || growth > MAX_GROWTH, is_shifted, ..round }))
        };
        let plain = if may_be_plain { checked(gram, false)? } else { None };
        if plain.is_some() || !persists {
            return Ok(plain);
        }
        in_span("shifted CholeskyQR", || {
            // The shift passes the rounding errors in `gram`. A column of zeros gets a length far below all of those.
            let shift = (8.0 * epsilon * (2.0 + (n as f64).sqrt())).max(2.0 * Cholesky::least_pivot(dtype));
            let largest = gram.diagonal().map(|x| x.real()).fold_keeping_axes(Fold::Max, &[1])?;
            let (least, factor) = (largest.term() * epsilon.powi(3), Term::parameter(dtype.real(), 1.0 + shift));
            let shifted = |square: Term| square.greater(0.0).select(square * factor, least).cast(dtype);
            gram.diagonal().modify(|x| shifted(x.real()))?;
            checked(gram, true)
        })
    }

    /// The root mean square over `j` of `‖column j of x‖ ‖row j of r‖`, once the columns of `a` have length 1.
    fn growth(&self) -> Result<f64> {
        let lengths = self.r.map(|x| x.abs_squared()).fold(Fold::Sum, &[1])?;
        let columns = self.inverse.map(|x| x.abs_squared() * lengths.insert_axis(2).term()).fold(Fold::Sum, &[1])?;
        let weights = columns.insert_axis(2).term() / Term::parameter(lengths.dtype(), self.r.shape()[1] as f64);
        let terms = self.r.map(|x| x.abs_squared() / lengths.insert_axis(1).term() * weights);
        max_root(&terms.fold(Fold::Sum, &[1, 2])?)
    }

    /// The `q` for which `q r = a`.
    fn apply(&self, a: Tensor) -> Result<Tensor> {
        let (q, dtype) = (a.matmul(&self.inverse)?, a.dtype());
        if self.refines {
            let residual = q.matmul(&self.r)?;
            residual.modify(|product| a.term() - product)?;
            drop(a);
            let correction = residual.matmul(&self.inverse)?;
            let last_bits = if self.is_shifted { dtype.limits().epsilon / (q.shape()[1] as f64).sqrt() } else { 0.0 };
            let dither = (noise(dtype.real()) * Term::parameter(dtype.real(), last_bits)).cast(dtype);
            q.modify(|q| q + (correction.term() + dither))?;
        }
        Ok(q)
    }
}
