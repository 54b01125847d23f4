//! The lengths and the scaling of a transform.

use crate::base::{Dims, Result, fail};

/// Which direction is divided by the number of points, `n`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Norm {
    /// The inverse transform, by `n`.
    #[default]
    Backward,
    /// Both, by `√n`.
    Ortho,
    /// The forward transform, by `n`.
    Forward,
}

/// The settings of the functions that end in `_with`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    pub(crate) lengths: Option<Dims>,
    pub(super) norm: Norm,
}

impl Options {
    /// The length of the transform along each of its axes. The input is cut or padded with zeros to match.
    #[must_use]
    pub fn lengths(self, lengths: &[usize]) -> Self {
        Self { lengths: Some(lengths.into()), ..self }
    }

    /// The scaling.
    #[must_use]
    pub fn norm(self, norm: Norm) -> Self {
        Self { norm, ..self }
    }

    /// The lengths asked for, or else those in `shape`, with `last` for the last.
    pub(crate) fn checked_lengths(&self, shape: &[usize], axes: &[usize], last: Option<usize>) -> Result<Dims> {
        let own = axes[..axes.len() - usize::from(last.is_some())].iter().map(|&axis| shape[axis]);
        let lengths = self.lengths.clone().unwrap_or_else(|| own.chain(last).collect());
        if lengths.len() != axes.len() {
            fail!(InvalidArgument, "there are {} lengths for {} axes", lengths.len(), axes.len());
        }
        if lengths.contains(&0) {
            fail!(InvalidArgument, "a transform needs at least one point along each axis, but has {lengths:?}");
        }
        Ok(lengths)
    }

    /// The options with the scaling of the two directions swapped.
    pub(super) fn reversed(&self) -> Self {
        self.clone().norm(match self.norm {
            Norm::Backward => Norm::Forward,
            Norm::Ortho => Norm::Ortho,
            Norm::Forward => Norm::Backward,
        })
    }

    /// The factor by which a transform of these `lengths` is multiplied.
    pub(crate) fn scale(&self, lengths: &[usize], inverse: bool) -> f64 {
        let points: f64 = lengths.iter().map(|&len| len as f64).product();
        match (self.norm, inverse) {
            (Norm::Ortho, _) => points.sqrt().recip(),
            (Norm::Backward, true) | (Norm::Forward, false) => points.recip(),
            (Norm::Backward, false) | (Norm::Forward, true) => 1.0,
        }
    }
}
