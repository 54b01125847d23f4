//! The error that all ranks return together.

use std::fmt;

use ndkeel::ErrorKind;

/// The result of a collective call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What happened on the rank that an [`Error`] names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cause {
    /// The rank's part of the work returned an error of this kind.
    Failed(ErrorKind),
    /// A closure, a source or a sink panicked.
    Panicked,
    /// The rank made another call than rank 0, or gave other arguments.
    Disagreed,
    /// The rank dropped its [`Cluster`](crate::Cluster). No later call can succeed.
    Left,
}

/// A failed collective call. The error is the same on all ranks; if several failed, it is that of the lowest.
///
/// `?` turns it into an [`ndkeel::Error`] with the same [`kind`](Self::kind) and message, but without
/// [`bytes_needed`](Self::bytes_needed).
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("on rank {rank}: {message}")]
pub struct Error {
    pub(crate) rank: usize,
    pub(crate) cause: Cause,
    pub(crate) message: String,
    pub(crate) bytes_needed: Option<u64>,
}

impl Error {
    pub(crate) fn new(rank: usize, cause: Cause, message: impl Into<String>) -> Self {
        Self { rank, cause, message: message.into(), bytes_needed: None }
    }

    /// The rank at fault.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// What happened on the rank at fault.
    pub fn cause(&self) -> Cause {
        self.cause
    }

    /// The kind of that rank's error. A disagreement is `InvalidArgument`; a panic or a rank's leaving, `Cancelled`.
    pub fn kind(&self) -> ErrorKind {
        match self.cause {
            Cause::Failed(kind) => kind,
            Cause::Disagreed => ErrorKind::InvalidArgument,
            Cause::Panicked | Cause::Left => ErrorKind::Cancelled,
        }
    }

    /// That rank's [`ndkeel::Error::bytes_needed`]: after `OutOfMemory`, the budget to try next.
    pub fn bytes_needed(&self) -> Option<u64> {
        self.bytes_needed
    }
}

/// Reads well from `unwrap` and from a `main` that returns it.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.cause)
    }
}

impl From<Error> for ndkeel::Error {
    fn from(error: Error) -> Self {
        Self::new(error.kind(), error.to_string())
    }
}

impl Cause {
    /// Every cause, in the order of their [numbers](Self::number).
    fn all() -> impl Iterator<Item = Self> {
        ErrorKind::ALL.iter().copied().map(Self::Failed).chain([Self::Panicked, Self::Disagreed, Self::Left])
    }

    /// The number that stands for this cause between ranks. It is never 0, which means no failure.
    pub(crate) fn number(self) -> usize {
        let position = Self::all().position(|known| known == self);
        position.map_or_else(|| Self::Failed(ErrorKind::Internal).number(), |position| position + 1)
    }

    pub(crate) fn from_number(number: usize) -> Option<Self> {
        Self::all().nth(number.checked_sub(1)?)
    }
}

/// Returns this rank's own error of the named kind, with a formatted message.
macro_rules! fail {
    ($kind:ident, $($message:tt)+) => {
        return Err(ndkeel::Error::new(ndkeel::ErrorKind::$kind, format!($($message)+)))
    };
}
pub(crate) use fail;
