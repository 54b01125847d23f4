//! The pseudo-inverse as factors, behind least squares and `pinv`.
//!
//! Single precision cannot tell a small singular value from its own rounding errors, which grow with the size of the
//! matrix. So an ill-conditioned matrix is decomposed again in double precision. All that then limits a value is the
//! rounding of the elements themselves, which moves it by at most `ε |u|ᵀ |a| |v|`, however many rows there are.
//! The factor `|u|ᵀ |a| |v|` is the value's *sensitivity*.

use super::batch::Batch;
use super::cutoff::Cutoff;
use super::qr::Factors;
use super::status::Unchecked;
use super::subset::Subset;
use super::svd;
use crate::backend::in_span;
use crate::backend::job::Fold;
use crate::base::Result;
use crate::graph::Term;
use crate::runtime::Tensor;

/// Single-precision values above this many `ε` of the largest always count.
const NOISE_CEILING: f64 = 4.0;

/// The singular value decomposition of `[count, m, n]`, and which of its values count.
#[derive(Clone)]
pub(super) struct TruncatedSvd {
    u: Tensor,
    pub s: Tensor,
    pub vh: Tensor,
    pub is_kept: Tensor,
    pub status: Tensor,
}

impl TruncatedSvd {
    /// Decomposes `a`. From `s` and `vh`, the closure gives each singular value's sensitivity, or a bound on it.
    pub fn of(a: &Tensor, cutoff: Cutoff, sensitivity: impl FnOnce(&Tensor, &Tensor) -> Result<Term>) -> Result<Self> {
        let Unchecked { value: [u, s, vh], status } = svd::decompose(a, Factors::Reduced)?;
        svd::fail_overflowed(&s, &status)?;
        let mut floor = of_largest(&s, cutoff.least_ratio());
        if let Some(noise) = cutoff.noise(s.dtype()) {
            let perturbation = sensitivity(&s, &vh)? * Term::parameter(s.dtype(), noise);
            floor = floor.maximum(perturbation.minimum(of_largest(&s, NOISE_CEILING * noise)));
        }
        let is_kept = s.map(|s| s.greater(floor)).eval()?;
        Ok(Self { u, s, vh, is_kept, status })
    }

    pub fn rank(&self) -> Result<Tensor> {
        self.is_kept.lazy().count_nonzero(&[1])
    }

    /// The pseudo-inverse times `rhs`, or alone.
    pub fn times(&self, rhs: Option<&Tensor>) -> Result<Tensor> {
        let left = self.u.adjoint()?;
        let rows = rhs.map_or(Ok(left.clone()), |rhs| left.matmul(rhs))?;
        let [is_kept, divisor] = [&self.is_kept, &self.s].map(|x| x.insert_axis(2).term());
        self.vh.adjoint()?.matmul(&rows.map(|x| is_kept.select(x.map_parts(|part| part / &divisor), 0.0)).eval()?)
    }
}

/// `ratio` times the largest singular value of each matrix.
pub(super) fn of_largest(s: &Tensor, ratio: f64) -> Term {
    s.narrow(1, 0, s.shape()[1].min(1)).term() * Term::parameter(s.dtype(), ratio)
}

/// `|a v|ᵀ |a| |v|` for each row `vᴴ` of `vh`: the sensitivity times the singular value. Blocks of rows add up.
pub(crate) fn weigh_rows(a: &Tensor, vh: &Tensor) -> Result<Tensor> {
    let magnitudes = a.map(|x| x.abs()).eval()?.matmul(&vh.map(|x| x.abs()).eval()?.transposed())?;
    a.matmul(&vh.adjoint()?)?.map(|image| image.abs() * magnitudes.term()).fold(Fold::Sum, &[a.rank() - 2])
}

/// The pseudo-inverses of `[count, m, n]`.
#[derive(Clone)]
pub(crate) struct PseudoInverse {
    plain: TruncatedSvd,
    redone: Option<(Subset, TruncatedSvd)>,
}

impl PseudoInverse {
    /// Decomposes `a`. In single precision, waits for the device.
    pub fn of(a: &Tensor, cutoff: Cutoff) -> Result<Self> {
        // Where the sensitivity matters, the matrix is ill-conditioned and is redone below.
        let plain = TruncatedSvd::of(a, cutoff, |s, _| Ok(s.term().like(0.0)))?;
        let indices = cutoff.ill_conditioned(&plain.s)?;
        if indices.is_empty() {
            return Ok(Self { plain, redone: None });
        }
        let subset = Subset::new(a, &indices)?;
        let wide = in_span("SVD in double precision", || {
            let a = subset.take_widened(a)?;
            TruncatedSvd::of(&a, cutoff, |s, vh| Ok(weigh_rows(&a, vh)?.term() / s.term()))
        })?;
        for (redone, all) in [(&wide.s, &plain.s), (&wide.is_kept, &plain.is_kept), (&wide.status, &plain.status)] {
            subset.put_back(redone, all)?;
        }
        Ok(Self { plain, redone: Some((subset, wide)) })
    }

    pub(super) fn times(&self, rhs: Option<&Tensor>) -> Result<Tensor> {
        let x = self.plain.times(rhs)?;
        if let Some((subset, wide)) = &self.redone {
            subset.put_back(&wide.times(rhs.map(|it| subset.take_widened(it)).transpose()?.as_ref())?, &x)?;
        }
        Ok(x)
    }

    /// The ranks, the singular values and the statuses, with the leading axes of the `batch`.
    pub(super) fn spectrum(&self, batch: &Batch) -> Result<[Tensor; 3]> {
        let TruncatedSvd { s, status, .. } = &self.plain;
        Ok([batch.unflatten(&self.plain.rank()?)?, batch.unflatten(s)?, batch.unflatten(status)?])
    }
}
