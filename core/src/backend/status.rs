//! How each matrix of a batch fared.

/// The outcome for one matrix, stored as a `u32` in a job's `status`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Status {
    /// The outputs are valid.
    Ok = 0,
    /// A pivot was zero, or too small to trust.
    Singular = 1,
    /// A pivot was not positive, or too small to trust.
    NotPositiveDefinite = 2,
    /// The iteration limit was reached.
    NoConvergence = 3,
    /// An input element was NaN or infinite. This takes precedence over the others.
    NonFinite = 4,
}
