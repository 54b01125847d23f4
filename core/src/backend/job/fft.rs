//! Fourier transforms.

use crate::backend::{Memory, View};

/// Which transform an [`Fft`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FftKind {
    /// Complex to complex, with `exp(−2πi jk/n)`. `out` may be the very same view as `input`.
    Forward,
    /// Complex to complex, with `exp(+2πi jk/n)`. `out` may be the very same view as `input`.
    Inverse,
    /// Real to complex. The last axis of `out` has length `n / 2 + 1`.
    RealForward,
    /// Complex to real, over one axis only. The backend may overwrite `input`, in which the imaginary parts of the
    /// first bin, and for even `n` of the last, are zero.
    RealInverse,
}

/// An unnormalised transform over all axes but the first.
#[derive(Debug)]
#[non_exhaustive]
pub struct Fft<'a> {
    /// Which transform.
    pub kind: FftKind,
    /// The one to three lengths transformed: those of the real side, if there is one. Each is at least 2.
    pub lengths: &'a [usize],
    /// `[batch, ..]`, dense and row-major.
    pub input: View<'a>,
    /// `[batch, ..]`
    pub out: View<'a>,
    /// Where scratch and plans come from.
    pub memory: &'a Memory,
}
