//! The extension of an array beyond its ends.

use crate::backend::job::Outside;

/// The values beyond the ends of an axis, under the names of `scipy.ndimage`. The examples extend `1 2 3` by two on
/// each side. Beware that [`Padding`](crate::Padding) follows NumPy, whose `Reflect` is `Mirror` here.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Boundary {
    /// The mirror image about the end: `2 1 1 2 3 3 2`.
    #[default]
    Reflect,
    /// The mirror image about the last element: `3 2 1 2 3 2 1`.
    Mirror,
    /// The nearest element: `1 1 1 2 3 3 3`.
    Nearest,
    /// The other end: `2 3 1 2 3 1 2`.
    GridWrap,
    /// In a filter, `GridWrap`. In [`map_coordinates`](super::map_coordinates), the first element and the last lie at
    /// one place, so the period is one less.
    Wrap,
    /// This value: `0 0 1 2 3 0 0`.
    GridConstant(f64),
    /// In a filter, `GridConstant`. In [`map_coordinates`](super::map_coordinates), the value holds right from the
    /// first element and the last, with nothing interpolated between it and them.
    Constant(f64),
}

impl Boundary {
    pub(super) fn outside(self) -> Outside {
        match self {
            Self::Reflect => Outside::Symmetric,
            Self::Mirror => Outside::Reflect,
            Self::Nearest => Outside::Edge,
            Self::GridWrap | Self::Wrap => Outside::Wrap,
            Self::GridConstant(value) | Self::Constant(value) => Outside::Constant(value),
        }
    }
}
