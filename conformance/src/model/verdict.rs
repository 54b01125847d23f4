//! How a case ends.

use std::fmt;

use ndkeel::{Error, ErrorKind};

pub type Verdict<T = ()> = Result<T, Failure>;

#[derive(Debug)]
pub enum Failure {
    /// A call on the device under test failed, and should not have.
    Call(Error),
    /// A wrong result or a broken promise, described in words.
    Wrong(String),
}

impl Failure {
    /// Says where a wrong result was found. Errors keep their kind, which the runner acts on.
    pub fn within(self, place: impl fmt::Display) -> Self {
        match self {
            Self::Call(error) => Self::Call(Error::new(error.kind(), format!("{place}: {error}"))),
            Self::Wrong(what) => Self::Wrong(format!("{place}: {what}")),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Call(error)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Call(error) => write!(f, "unexpected {error:?}"),
            Self::Wrong(what) => f.write_str(what),
        }
    }
}

/// Fails the case, with a formatted message, unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            return Err($crate::model::Failure::Wrong(format!($($message)+)));
        }
    }};
}
pub(crate) use ensure;

/// The error of a call that must fail in this way.
pub fn expect_error<T>(outcome: ndkeel::Result<T>, kind: ErrorKind) -> Verdict<Error> {
    match outcome {
        Err(error) if error.kind() == kind => Ok(error),
        Err(error) => Err(Failure::Call(error).within(format_args!("wanted {kind:?}"))),
        Ok(_) => Err(Failure::Wrong(format!("the call succeeded, but should fail with {kind:?}"))),
    }
}
