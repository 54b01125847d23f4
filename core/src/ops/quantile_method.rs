//! The definitions of a sample's quantile.

/// Where the quantile `q` lies among `n` sorted elements, by NumPy's names. The first nine are those of Hyndman and Fan
/// (1996), in their order. Places count from 1 here, and those between two elements are interpolated linearly.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum QuantileMethod {
    /// At `n q`, rounded up.
    InvertedCdf,
    /// As `InvertedCdf`, but halfway to the next element where `n q` is whole.
    AveragedInvertedCdf,
    /// At `n q`, rounded to the nearest, with ties to even.
    ClosestObservation,
    /// At `n q`.
    InterpolatedInvertedCdf,
    /// At `n q + ½`.
    Hazen,
    /// At `(n + 1) q`.
    Weibull,
    /// At `(n − 1) q + 1`.
    #[default]
    Linear,
    /// At `(n + ⅓) q + ⅓`.
    MedianUnbiased,
    /// At `(n + ¼) q + ⅜`.
    NormalUnbiased,
    /// The element at or before the place of `Linear`.
    Lower,
    /// The element at or after it.
    Higher,
    /// Halfway between `Lower` and `Higher`.
    Midpoint,
    /// The nearer of those two, with ties to an odd place.
    Nearest,
}

impl QuantileMethod {
    /// The place of a quantile among the positions from 0 to `last`.
    pub(super) fn place(self, fraction: f64, last: f64) -> f64 {
        let (share, linear) = ((last + 1.0) * fraction, last * fraction);
        let shifted = |alpha: f64, beta: f64| share + (alpha + fraction * (1.0 - alpha - beta)) - 1.0;
        let place = match self {
            Self::AveragedInvertedCdf if share.fract() == 0.0 => share - 0.5,
            Self::InvertedCdf | Self::AveragedInvertedCdf => share.ceil() - 1.0,
            Self::ClosestObservation => share.round_ties_even() - 1.0,
            Self::InterpolatedInvertedCdf => shifted(0.0, 1.0),
            Self::Hazen => shifted(0.5, 0.5),
            Self::Weibull => shifted(0.0, 0.0),
            Self::Linear => linear,
            Self::MedianUnbiased => shifted(1.0 / 3.0, 1.0 / 3.0),
            Self::NormalUnbiased => shifted(0.375, 0.375),
            Self::Lower => linear.floor(),
            Self::Higher => linear.ceil(),
            Self::Midpoint => linear.floor().midpoint(linear.ceil()),
            Self::Nearest => linear.round_ties_even(),
        };
        place.clamp(0.0, last)
    }

    pub(super) fn picks_an_element(self) -> bool {
        matches!(self, Self::InvertedCdf | Self::ClosestObservation | Self::Lower | Self::Higher | Self::Nearest)
    }
}
