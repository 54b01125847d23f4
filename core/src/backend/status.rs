//! The status that a factorization reports for each matrix of a batch.

use crate::base::{Result, fail};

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

impl Status {
    /// The status that a backend has written as `code`.
    pub(crate) fn from_code(code: u32) -> Result<Self> {
        let all = [Self::Ok, Self::Singular, Self::NotPositiveDefinite, Self::NoConvergence, Self::NonFinite];
        let Some(status) = all.into_iter().find(|&status| status as u32 == code) else {
            fail!(Internal, "the backend returned {code} as the status of a matrix");
        };
        Ok(status)
    }
}
