//! Least squares from the triangular factor of a tall matrix, for tiled calls, which never hold that matrix whole.

use super::cutoff::Cutoff;
use super::pseudo_inverse::{TruncatedSvd, of_largest};
use super::status::Unchecked;
use super::subset::narrowed;
use crate::backend::job::Fold;
use crate::base::Result;
use crate::graph::Term;
use crate::runtime::{Device, Tensor};

/// The further pass over a tall matrix that a fit from its triangular factor needs, if any.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Refit<V> {
    /// The fit is final.
    None,
    /// The triangular factor is needed in double precision.
    Widen,
    /// The weights of the matrix's rows are needed for these right singular vectors. They tell whether rounding
    /// explains a small singular value.
    Weigh(V),
}

/// A least-squares solution, and whether it is final.
pub(crate) struct TriangleFit {
    /// `[x, rank, s]`, in the precision that the tall matrix was given in.
    pub results: [Tensor; 3],
    pub refit: Refit<Tensor>,
}

impl TriangleFit {
    /// Solves `r x = reduced`, for results on `device`. `weights` are those of [`weigh_rows`](super::weigh_rows).
    /// Waits for the device.
    pub fn new([r, reduced]: [&Tensor; 2], cutoff: Cutoff, weights: Option<&Tensor>, device: &Device) -> Result<Self> {
        let r = r.insert_axis(0);
        let sensitivity = |s: &Tensor, vh: &Tensor| {
            weights.map_or_else(|| sensitivity_by_columns(&r, vh), |it| Ok(it.term() / s.term()))
        };
        let truncated = TruncatedSvd::of(&r, cutoff, sensitivity)?;
        let TruncatedSvd { s, vh, is_kept, status, .. } = &truncated;
        let is_below_noise = s.map(|value| value.greater(of_largest(s, cutoff.least_ratio())) & !is_kept.term());
        let refit = if !cutoff.ill_conditioned(s)?.is_empty() {
            Refit::Widen
        } else if weights.is_none() && cutoff.noise(s.dtype()).is_some() && is_below_noise.any(&[0, 1])?.item()? {
            Refit::Weigh(vh.at(0, 0))
        } else {
            Refit::None
        };
        let x = narrowed(&truncated.times(Some(&reduced.insert_axis(0)))?.at(0, 0), device, cutoff.input_dtype)?;
        let x = Unchecked { value: x, status: status.at(0, 0).to_device(device)? }.fail_overflowed()?.checked()?;
        let rank = truncated.rank()?.at(0, 0).to_device(device)?;
        Ok(Self { results: [x, rank, narrowed(&s.at(0, 0), device, cutoff.input_dtype.real())?], refit })
    }
}

/// Bounds the sensitivity of each singular value, from the norms of the columns, which a matrix and its triangle share.
fn sensitivity_by_columns(a: &Tensor, vh: &Tensor) -> Result<Term> {
    let lengths = a.lazy().norm(&[1])?.insert_axis(1).term();
    Ok(vh.map(|v| v.abs() * lengths).fold(Fold::Sum, &[2])?.term())
}
