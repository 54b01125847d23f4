//! The pseudo-inverse as factors, behind least squares and `pinv`.
//!
//! Single precision cannot tell a small singular value from its own rounding errors, which grow with the size of the
//! matrix. So an ill-conditioned matrix is decomposed again in double precision. All that then limits a value is the
//! rounding of the elements themselves, which moves it by at most `ε |u|ᵀ |a| |v|`, however many rows there are.

use super::batch::{Batch, Outcome};
use super::qr::Factors;
use super::redo::{Members, narrowed};
use super::svd;
use crate::backend::in_span;
use crate::backend::job::Fold;
use crate::base::{DType, Result, fail};
use crate::graph::Term;
use crate::runtime::{Device, Tensor};

/// Single-precision values above this many `ε` of the largest always count.
const NOISE_CEILING: f64 = 4.0;

/// Which singular values count as zero.
#[derive(Clone, Copy)]
pub(crate) struct Cutoff {
    /// The caller's ratio to the largest value, if any.
    rtol: Option<f64>,
    /// The type that the matrix was given in.
    given: DType,
    shape: [usize; 2],
}

impl Cutoff {
    pub fn new(rtol: Option<f64>, given: DType, shape: [usize; 2]) -> Result<Self> {
        if let Some(rtol) = rtol.filter(|rtol| !(*rtol >= 0.0 && rtol.is_finite())) {
            fail!(InvalidArgument, "rtol is {rtol}, but must be finite and not negative");
        }
        Ok(Self { rtol, given, shape })
    }

    /// The error of a least-squares solution grows with the square of the condition number if there is a residual.
    fn reliable_ratio(&self) -> f64 {
        svd::RELIABLE_RATIO * if self.shape[0] > self.shape[1] { 4.0 } else { 1.0 }
    }

    /// Whether single precision settles all values that may count.
    pub(super) fn is_coarse(&self) -> bool {
        self.rtol.is_some_and(|rtol| rtol >= self.reliable_ratio())
    }

    /// The matrices whose singular values `s` are too far apart for their precision.
    fn ill_conditioned(&self, s: &Tensor) -> Result<Vec<i64>> {
        if self.is_coarse() { Ok(Vec::new()) } else { svd::ill_conditioned(s, self.reliable_ratio()) }
    }

    /// The bound that values must exceed whatever the elements are: the caller's, or NumPy's in double precision.
    fn least_ratio(&self) -> f64 {
        self.rtol.unwrap_or(f64::EPSILON * self.longer_side())
    }

    /// The relative error of the elements that a decomposition in `dtype` stands for, if that is to limit its values.
    fn noise(&self, dtype: DType) -> Option<f64> {
        // Sums in single precision add errors of their own.
        let roundings = if dtype.is_single() { self.longer_side().sqrt() } else { 1.0 };
        (self.rtol.is_none() && self.given.is_single()).then(|| self.given.limits().epsilon * roundings)
    }

    fn longer_side(&self) -> f64 {
        self.shape[0].max(self.shape[1]) as f64
    }
}

/// The singular value decomposition of `[count, m, n]`, and which of its values count.
#[derive(Clone)]
struct Truncated {
    u: Tensor,
    s: Tensor,
    vh: Tensor,
    counts: Tensor,
    status: Tensor,
}

impl Truncated {
    /// `reach` gives `|u|ᵀ |a| |v|` for each singular value, or a bound on it, from `s` and `vh`.
    fn of(a: &Tensor, cutoff: Cutoff, reach: impl FnOnce(&Tensor, &Tensor) -> Result<Term>) -> Result<Self> {
        let Outcome { value: [u, s, vh], status } = svd::decompose(a, Factors::Reduced)?;
        svd::fail_overflowed(&s, &status)?;
        let mut floor = of_largest(&s, cutoff.least_ratio());
        if let Some(noise) = cutoff.noise(s.dtype()) {
            let blur = reach(&s, &vh)? * Term::parameter(s.dtype(), noise);
            floor = floor.maximum(blur.minimum(of_largest(&s, NOISE_CEILING * noise)));
        }
        let counts = s.map(|s| s.greater(floor)).eval()?;
        Ok(Self { u, s, vh, counts, status })
    }

    fn rank(&self) -> Result<Tensor> {
        self.counts.lazy().count_nonzero(&[1])
    }

    /// The pseudo-inverse times `sides`, or alone.
    fn times(&self, sides: Option<&Tensor>) -> Result<Tensor> {
        let left = self.u.adjoint()?;
        let rows = sides.map_or(Ok(left.clone()), |sides| left.matmul(sides))?;
        let [counts, divisor] = [&self.counts, &self.s].map(|x| x.insert_axis(2).term());
        self.vh.adjoint()?.matmul(&rows.map(|x| counts.select(x.map_parts(|part| part / &divisor), 0.0)).eval()?)
    }
}

fn of_largest(s: &Tensor, ratio: f64) -> Term {
    s.narrow(1, 0, s.shape()[1].min(1)).term() * Term::parameter(s.dtype(), ratio)
}

/// `|a v|ᵀ |a| |v|` for each row `vᴴ` of `vh`: the reach of rounding times the singular value. Blocks of rows add up.
pub(crate) fn weigh_rows(a: &Tensor, vh: &Tensor) -> Result<Tensor> {
    let sizes = a.map(|x| x.abs()).eval()?.matmul(&vh.map(|x| x.abs()).eval()?.transposed())?;
    a.matmul(&vh.adjoint()?)?.map(|image| image.abs() * sizes.term()).fold(Fold::Sum, &[a.rank() - 2])
}

/// A bound on the reach of rounding from the lengths of the columns, which the triangle of `a` shares.
fn reach_by_columns(a: &Tensor, vh: &Tensor) -> Result<Term> {
    let lengths = a.lazy().norm(&[1])?.insert_axis(1).term();
    Ok(vh.map(|v| v.abs() * lengths).fold(Fold::Sum, &[2])?.term())
}

/// The pseudo-inverses of `[count, m, n]`.
#[derive(Clone)]
pub(crate) struct PseudoInverse {
    plain: Truncated,
    redone: Option<(Members, Truncated)>,
}

impl PseudoInverse {
    /// Waits for the device, in single precision.
    pub fn of(a: &Tensor, cutoff: Cutoff) -> Result<Self> {
        // A matrix for which the reach matters is redone.
        let plain = Truncated::of(a, cutoff, |s, _| Ok(s.term().like(0.0)))?;
        let suspects = cutoff.ill_conditioned(&plain.s)?;
        if suspects.is_empty() {
            return Ok(Self { plain, redone: None });
        }
        let members = Members::of(a, &suspects)?;
        let wide = in_span("SVD in double precision", || {
            let a = members.take_widened(a)?;
            Truncated::of(&a, cutoff, |s, vh| Ok(weigh_rows(&a, vh)?.term() / s.term()))
        })?;
        for (redone, all) in [(&wide.s, &plain.s), (&wide.counts, &plain.counts), (&wide.status, &plain.status)] {
            members.put_back(redone, all)?;
        }
        Ok(Self { plain, redone: Some((members, wide)) })
    }

    pub(super) fn times(&self, sides: Option<&Tensor>) -> Result<Tensor> {
        let x = self.plain.times(sides)?;
        if let Some((members, wide)) = &self.redone {
            members.put_back(&wide.times(sides.map(|it| members.take_widened(it)).transpose()?.as_ref())?, &x)?;
        }
        Ok(x)
    }

    /// The ranks, the singular values and the statuses, with the leading axes of the `batch`.
    pub(super) fn spectrum(&self, batch: &Batch) -> Result<[Tensor; 3]> {
        let Truncated { s, status, .. } = &self.plain;
        Ok([batch.unflatten(&self.plain.rank()?)?, batch.unflatten(s)?, batch.unflatten(status)?])
    }
}

/// What a fit from the triangle of a tall matrix still needs of that matrix.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Refit<V> {
    /// Nothing: the fit stands.
    None,
    /// A triangle in double precision.
    Widen,
    /// The weights of its rows for these right singular vectors, which tell whether rounding explains a small value.
    Weigh(V),
}

/// Least squares from the triangle of a tall matrix.
pub(crate) struct TriangleFit {
    /// `[x, rank, s]`, in the precision that the tall matrix was given in.
    pub results: [Tensor; 3],
    pub refit: Refit<Tensor>,
}

impl TriangleFit {
    /// Solves `r x = reduced`, for results on `device`. `weights` are those of [`weigh_rows`]. Waits for the device.
    pub fn new([r, reduced]: [&Tensor; 2], cutoff: Cutoff, weights: Option<&Tensor>, device: &Device) -> Result<Self> {
        let r = r.insert_axis(0);
        let reach =
            |s: &Tensor, vh: &Tensor| weights.map_or_else(|| reach_by_columns(&r, vh), |it| Ok(it.term() / s.term()));
        let truncated = Truncated::of(&r, cutoff, reach)?;
        let Truncated { s, vh, counts, status, .. } = &truncated;
        let is_blurred = s.map(|value| value.greater(of_largest(s, cutoff.least_ratio())) & !counts.term());
        let refit = if !cutoff.ill_conditioned(s)?.is_empty() {
            Refit::Widen
        } else if weights.is_none() && cutoff.noise(s.dtype()).is_some() && is_blurred.any(&[0, 1])?.item()? {
            Refit::Weigh(vh.at(0, 0))
        } else {
            Refit::None
        };
        let x = narrowed(&truncated.times(Some(&reduced.insert_axis(0)))?.at(0, 0), device, cutoff.given)?;
        let x = Outcome { value: x, status: status.at(0, 0).to_device(device)? }.fail_overflowed()?.checked()?;
        let rank = truncated.rank()?.at(0, 0).to_device(device)?;
        Ok(Self { results: [x, rank, narrowed(&s.at(0, 0), device, cutoff.given.real())?], refit })
    }
}
