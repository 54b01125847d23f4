//! QR by matrix products (CholeskyQR), as accurate as Householder's.
//!
//! With `aᴴa = rᴴr`, the columns of `q = a r⁻¹` are orthonormal up to about `ε κ²`, and further rounds on `q` remove
//! that. Nothing is assumed about `κ`. Instead, both properties of the result are measured:
//!
//! - **Orthogonality.** The *skew* is the norm of the cosines between columns. Below ½, one more round cannot fail.
//! - **Residual.** Substitution keeps it small, but for a thin matrix a product with `x = r⁻¹` is far faster. Rounding
//!   in column `j` of `a x` comes back multiplied by row `j` of `r`. The size of that, relative to `ε` and to each
//!   column of `a`, is the *growth*. Up to `1/√ε`, one step of refinement removes it.
//!
//! Where `aᴴa` is singular to working precision, a round shifts its diagonal, and then divides `κ` by nearly `1/√ε`. It
//! also moves `q` by about its last bits, so that a matrix of low rank gains the columns that it lacks.
//!
//! Overflow and NaN fail these checks too.

use super::batch::Batch;
use super::cholesky;
use super::pivoted::noise;
use super::triangular::solve_in_place;
use crate::backend::in_span;
use crate::backend::job::{Cholesky, Factorization, Fold, Triangle};
use crate::base::{Result, join};
use crate::graph::{Lazy, Term};
use crate::runtime::Tensor;

/// Below this many elements, the waits and the small steps cost more than the products save.
const MIN_ELEMENTS: usize = 1 << 16;
/// Householder's residual is a few `ε`; this keeps ours within a small factor of that.
const MAX_GROWTH: f64 = 10.0;
/// A matrix is thin from this many rows for each column.
const THIN_FROM: usize = 64;
const SAFE_SKEW: f64 = 0.5;
/// Without shifts, three rounds suffice. A matrix of low rank takes four, or up to six in single precision.
const MAX_ROUNDS: usize = 8;
/// The fewest rows whose products are summed in one run.
const RUN_ROWS: usize = 1024;

pub(super) fn is_worthwhile(m: usize, n: usize) -> bool {
    m / 2 >= n && m * n >= MIN_ELEMENTS
}

/// `[q, r]`, or `None` if any matrix is left to Householder's method. Waits for the device.
pub(super) fn factor(a: &Tensor) -> Result<Option<[Tensor; 2]>> {
    let (batch, (_, m, n)) = (Batch::of(a)?, a.as_matrices()?);
    let rounds = Rounds {
        identity: Tensor::identity(a.device(), a.dtype(), &[], n)?,
        epsilon: a.dtype().limits().epsilon,
        is_thin: m / THIN_FROM >= n,
        persists: a.device().prefers_products(Factorization::Qr, a.dtype(), [batch.count(), m, n]),
    };
    let (mut q, mut product) = (batch.flatten(a)?, None);
    let mut squares = gram(&q)?;
    for done in 0..MAX_ROUNDS {
        let Some(round) = rounds.next(squares, done == 0)? else { break };
        q = round.apply(q)?;
        let r = product.map_or_else(|| round.r.contiguous(), |earlier| round.r.matmul(&earlier))?;
        let is_last = { round }.is_last;
        squares = match (!is_last).then(|| gram(&q)).transpose()? {
            Some(next) if !rounds.is_identity(&next)? => next,
            _ => return Ok(Some([q.contiguous()?.reshape(a.shape())?, r.reshape(&join(&batch.shape, &[n, n]))?])),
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

/// The largest Frobenius norm among `[count, m, n]`, or NaN if any is NaN. Waits for the device.
pub(super) fn largest_norm(matrices: &Lazy) -> Result<f64> {
    max_root(&matrices.map(Term::abs_squared).fold(Fold::Sum, &[1, 2])?)
}

/// The square root of the largest of some real numbers, or NaN if any is NaN.
fn max_root(squares: &Tensor) -> Result<f64> {
    Ok(squares.lazy().fold_all(Fold::Max)?.to_scalar()?.parts()[0].sqrt())
}

/// Chooses the rounds of one factorization.
struct Rounds {
    identity: Tensor,
    epsilon: f64,
    is_thin: bool,
    /// Whether products are cheap enough for shifts and refinement to pay.
    persists: bool,
}

impl Rounds {
    /// Whether `gram` is so near the identity that another round could do no better.
    fn is_identity(&self, gram: &Tensor) -> Result<bool> {
        let limit = 4.0 * self.epsilon * (gram.shape()[1] as f64).sqrt();
        Ok(largest_norm(&gram.map(|x| x - self.identity.term()))? <= limit)
    }

    /// The round for a matrix with this `gram`, if there is one.
    fn next(&self, gram: Tensor, is_first: bool) -> Result<Option<Round>> {
        // Underflow may have spoilt the cosines of shorter columns.
        let is_long = |square: Term| square.greater(gram.dtype().limits().min_positive / self.epsilon.powi(2));
        let lengths = gram.diagonal().map(|x| is_long(x.real()).select(x.real().sqrt(), f64::NAN)).eval()?;
        let [down, across] = [2, 1].map(|axis| lengths.insert_axis(axis).term());
        let cosines = gram.map(|x| x.map_parts(|part| part / &down / &across));
        let skew = largest_norm(&cosines.map(|x| x - self.identity.term()))?;
        if skew <= self.epsilon.sqrt() {
            // The squares of such cosines vanish, so the factor and its inverse are known to first order.
            let above = cosines.eval()?.band(1, isize::MAX)?;
            let r = above.map(|x| (self.identity.term() + x).map_parts(|part| part * &across)).eval()?;
            let inverse = above.map(|x| (self.identity.term() - x).map_parts(|part| part / &down)).eval()?;
            return Ok(Some(Round { is_last: true, ..Round::new(r, Some(inverse)) }));
        }
        drop(cosines);
        if skew <= SAFE_SKEW {
            return Ok(Some(Round { is_last: true, ..self.round_of(cholesky::factor(&gram)?.value)? }));
        }
        let plain = if is_first || skew < 1.0 || !self.persists { self.checked(&gram)? } else { None };
        if plain.is_some() || !self.persists {
            Ok(plain)
        } else {
            in_span("shifted CholeskyQR", || self.shifted(&gram))
        }
    }

    fn round_of(&self, lower: Tensor) -> Result<Round> {
        let invert = || {
            // Solved from this side, it is `x r` that is near the identity, as the residual of `a x` needs.
            let inverse = self.identity.broadcast_to(lower.shape())?.lazy().eval()?;
            solve_in_place(&lower, Triangle::Lower, &inverse)?;
            inverse.adjoint()
        };
        Ok(Round::new(lower.adjoint()?, self.is_thin.then(invert).transpose()?))
    }

    /// A round that keeps the residual small, unless `gram` has no Cholesky factor.
    fn checked(&self, gram: &Tensor) -> Result<Option<Round>> {
        let lower = cholesky::factor(gram)?;
        if lower.status.to_vec::<u32>()?.into_iter().any(|status| status != 0) {
            return Ok(None);
        }
        let round = self.round_of(lower.value)?;
        Ok(Some(match round.growth()? {
            ..=MAX_GROWTH => round,
            growth if self.persists && growth <= 0.25 / self.epsilon.sqrt() => Round { refines: true, ..round },
            _ => Round { inverse: None, ..round },
        }))
    }

    /// Shifts `gram` past its rounding errors, which are larger than usual if its elements are all alike.
    fn shifted(&self, gram: &Tensor) -> Result<Option<Round>> {
        let (dtype, diagonal) = (gram.dtype(), gram.diagonal());
        let usual = 8.0 * self.epsilon * (2.0 + (gram.shape()[1] as f64).sqrt());
        // A column of zeros gets a length that is far below the errors of the others.
        let largest = diagonal.map(|x| x.real()).fold_keeping_axes(Fold::Max, &[1])?;
        let least = largest.term() * self.epsilon.powi(3);
        for shift in [1.0, 32.0, 1024.0].map(|times| times * usual.max(2.0 * Cholesky::least_pivot(dtype))) {
            let factor = Term::parameter(dtype.real(), 1.0 + shift);
            diagonal.modify(|x| x.real().greater(0.0).select(x.real() * factor, &least).cast(dtype))?;
            if let Some(round) = self.checked(gram)? {
                return Ok(Some(Round { dithers: true, ..round }));
            }
        }
        Ok(None)
    }
}

/// One round: the Cholesky factor `r` of a Gram matrix, and its inverse unless substitution is to be used.
struct Round {
    r: Tensor,
    inverse: Option<Tensor>,
    refines: bool,
    dithers: bool,
    is_last: bool,
}

impl Round {
    fn new(r: Tensor, inverse: Option<Tensor>) -> Self {
        Self { r, inverse, refines: false, dithers: false, is_last: false }
    }

    /// The root mean square over `j` of `‖column j of x‖ ‖row j of r‖`, once the columns of `a` have length 1.
    fn growth(&self) -> Result<f64> {
        let Some(inverse) = &self.inverse else { return Ok(1.0) };
        let lengths = self.r.map(|x| x.abs_squared()).fold(Fold::Sum, &[1])?;
        let columns = inverse.map(|x| x.abs_squared() * lengths.insert_axis(2).term()).fold(Fold::Sum, &[1])?;
        let weights = columns.insert_axis(2).term() / Term::parameter(lengths.dtype(), self.r.shape()[1] as f64);
        let terms = self.r.map(|x| x.abs_squared() / lengths.insert_axis(1).term() * weights);
        max_root(&terms.fold(Fold::Sum, &[1, 2])?)
    }

    /// The `q` for which `q r = a`.
    fn apply(&self, a: Tensor) -> Result<Tensor> {
        let (dtype, rows) = (a.dtype(), a.shape()[1] as f64);
        let last_bits = Term::parameter(dtype.real(), dtype.limits().epsilon / rows.sqrt());
        let mut change = self.dithers.then(|| (noise(dtype.real()) * last_bits).cast(dtype));
        let q = match &self.inverse {
            Some(inverse) => a.matmul(inverse)?,
            None => {
                let transposed = a.transposed().lazy().eval()?;
                solve_in_place(&self.r.transposed().contiguous()?, Triangle::Lower, &transposed)?;
                transposed.transposed()
            }
        };
        if let Some(inverse) = self.inverse.as_ref().filter(|_| self.refines) {
            let residual = q.matmul(&self.r)?;
            residual.modify(|product| { a }.term() - product)?;
            let correction = residual.matmul(inverse)?.term();
            change = Some(change.map_or_else(|| correction.clone(), |dither| &correction + dither));
        }
        change.map_or(Ok(()), |change| q.modify(|q| q + change))?;
        Ok(q)
    }
}
