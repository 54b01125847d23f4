//! The one error type.

use std::fmt;
use std::sync::Arc;

/// The result of every fallible call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The cause of an [`Error`], for code to match on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The operands' shapes do not suit the operation, or each other.
    Shape,
    /// An axis is out of range or repeated.
    Axis,
    /// An index is out of range.
    Index,
    /// Stored data has another element type than the one asked for, or a value that this type cannot hold.
    DType,
    /// An argument is outside its domain.
    InvalidArgument,
    /// A size does not fit in the address space.
    SizeOverflow,
    /// The operands live on different devices.
    DeviceMismatch,
    /// The device lacks this operation or element type at every size, or a file uses a feature that ndkeel lacks.
    Unsupported,
    /// A device, its driver or one of its libraries is missing.
    Unavailable,
    /// The memory budget, the device or the host has no room.
    OutOfMemory,
    /// A matrix is singular to double precision.
    Singular,
    /// A Cholesky factorization met a pivot that is not positive.
    NotPositiveDefinite,
    /// The input of a factorization holds NaN or infinity.
    NonFinite,
    /// An iterative factorization or solver did not converge.
    NoConvergence,
    /// The device had a fatal fault and refuses all further work.
    DeviceLost,
    /// A file could not be read or written.
    Io,
    /// A file's content is malformed.
    Format,
    /// A progress callback asked a [`tiled`](crate::tiled) call to stop.
    Cancelled,
    /// A size is past a limit of the device or one of its libraries. The message names the limit.
    SizeLimit,
    /// A bug in ndkeel, in a backend or in a library beneath it. No argument is at fault.
    Internal,
}

impl ErrorKind {
    /// Every kind. Later releases add theirs at the end.
    #[rustfmt::skip]
    pub const ALL: &[Self] = &[
        Self::Shape, Self::Axis, Self::Index, Self::DType, Self::InvalidArgument, Self::SizeOverflow,
        Self::DeviceMismatch, Self::Unsupported, Self::Unavailable, Self::OutOfMemory, Self::Singular,
        Self::NotPositiveDefinite, Self::NonFinite, Self::NoConvergence, Self::DeviceLost, Self::Io, Self::Format,
        Self::Cancelled, Self::SizeLimit, Self::Internal,
    ];
}

/// A failed call: its [`ErrorKind`], and a message that names the operation, the shapes and what to do.
///
/// ```
/// # use ndkeel_core::{Array, Device, ErrorKind};
/// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
/// dev.set_memory_budget(1000)?;
/// let error = Array::<f64>::zeros(&dev, &[200]).unwrap_err();
/// assert_eq!((error.kind(), error.bytes_needed()), (ErrorKind::OutOfMemory, Some(1600)));
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
#[derive(Clone, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, thiserror::Error)]
#[error("{call}{place}{}{message}{advice}", Subject(*matrix))]
struct Details {
    kind: ErrorKind,
    /// Like `solve([3, 3], [3]): `, or empty until a public call claims the error.
    call: String,
    /// The file or the archive's member at fault, like `data.npy: `, or empty.
    place: String,
    /// The matrix at fault, which is the subject of `message`.
    matrix: Option<FailedMatrix>,
    message: String,
    /// Names a call that needs less memory, or is empty.
    advice: String,
    shortage: Option<Shortage>,
    #[source]
    source: Option<Arc<std::io::Error>>,
}

#[derive(Clone, Copy, Debug)]
struct FailedMatrix {
    index: usize,
    is_in_batch: bool,
}

struct Subject(Option<FailedMatrix>);

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(FailedMatrix { index, is_in_batch: true }) => write!(f, "matrix {index} of the batch "),
            Some(FailedMatrix { is_in_batch: false, .. }) => f.write_str("the input "),
            None => Ok(()),
        }
    }
}

#[derive(Clone, Copy, Debug)]
struct Shortage {
    needed: u64,
    free: u64,
    /// Whether it was the budget that had no room, and not the hardware.
    in_budget: bool,
}

impl Error {
    /// An error of the given kind. For running out of memory, prefer [`Error::out_of_memory`].
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let ([call, place, advice], message) = (Default::default(), message.into());
        Self(Box::new(Details { kind, call, place, matrix: None, message, advice, shortage: None, source: None }))
    }

    /// A request for `needed` bytes that `place` ("the host", say) could not meet, having `free` left.
    pub fn out_of_memory(place: &str, needed: u64, free: u64) -> Self {
        let message = format!(
            "needs {} but {place} has {} free; drop arrays that are no longer used, or work in smaller blocks",
            Bytes(needed),
            Bytes(free)
        );
        let mut error = Self::new(ErrorKind::OutOfMemory, message);
        error.0.shortage = Some(Shortage { needed, free, in_budget: false });
        error
    }

    /// A request that the ledger refused, which a larger budget would meet.
    pub(crate) fn over_budget(needed: u64, free: u64) -> Self {
        let mut error = Self::out_of_memory("the device's memory budget", needed, free);
        error.0.shortage = Some(Shortage { needed, free, in_budget: true });
        error
    }

    /// A `budget` under which not even the smallest tiles fit, as they would under `enough`.
    pub(crate) fn budget_too_small(enough: u64, budget: u64) -> Self {
        let message = format!(
            "not even the smallest tiles fit the memory budget of {}; raise it to {enough} bytes ({})",
            Bytes(budget),
            Bytes(enough)
        );
        let mut error = Self::new(ErrorKind::OutOfMemory, message);
        error.0.shortage = Some(Shortage { needed: enough, free: budget, in_budget: false });
        error
    }

    /// The cause.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The same failure, where it has another cause: a bad argument that came from a file, say.
    pub(crate) fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// Whether the same work might succeed in smaller pieces.
    pub(crate) fn is_too_large(&self) -> bool {
        matches!(self.kind(), ErrorKind::OutOfMemory | ErrorKind::SizeLimit)
    }

    /// The first matrix that failed, counted in row-major order over the leading axes.
    pub fn batch_index(&self) -> Option<usize> {
        self.0.matrix.map(|matrix| matrix.index)
    }

    /// The size of the allocation that failed. From a [`tiled`](crate::tiled) call, a budget under which it succeeds,
    /// unless a closure of yours needs more.
    pub fn bytes_needed(&self) -> Option<u64> {
        self.0.shortage.map(|shortage| shortage.needed)
    }

    /// The room that was left when the allocation failed. From a [`tiled`](crate::tiled) call, the budget.
    pub fn bytes_free(&self) -> Option<u64> {
        self.0.shortage.map(|shortage| shortage.free)
    }

    /// By how much a larger budget would have met the allocation that failed, if one would.
    pub(crate) fn budget_shortfall(&self) -> Option<u64> {
        self.0.shortage.filter(|it| it.in_budget).map(|it| it.needed.saturating_sub(it.free))
    }

    /// Makes a matrix the subject of the message: number `batch_index` of a batch, or the only one.
    pub(crate) fn of_matrix(mut self, batch_index: Option<usize>) -> Self {
        self.0.matrix = Some(FailedMatrix { index: batch_index.unwrap_or(0), is_in_batch: batch_index.is_some() });
        self
    }

    /// For a failure in the part of a batch that starts at matrix `first`: counts from the start of the whole.
    pub(crate) fn in_batch_from(mut self, first: usize) -> Self {
        self.0.matrix.iter_mut().for_each(|matrix| matrix.index += first);
        self
    }

    /// Names the public call that failed, and what to call instead. The outermost call has the last word.
    pub(crate) fn during(mut self, operation: &str, shapes: &[&[usize]], advice: Option<String>) -> Self {
        let shapes: Vec<_> = shapes.iter().map(|shape| format!("{shape:?}")).collect();
        self.0.call = format!("{operation}({}): ", shapes.join(", "));
        self.0.advice = advice.map(|advice| format!(". {advice}")).unwrap_or_default();
        self
    }

    /// Names the file at fault, for a call that has several operands.
    pub(crate) fn in_file(mut self, path: &std::path::Path) -> Self {
        self.0.place = format!("{}: {}", path.display(), self.0.place);
        self
    }

    /// Names the operator or method, and the line, that built an expression. Its error comes out elsewhere.
    pub(crate) fn built_by(mut self, name: &str, caller: &std::panic::Location) -> Self {
        self.0.place = format!("`{name}` at {caller}: ");
        self
    }

    /// Adds a failure that came of handling this one.
    pub(crate) fn followed_by(mut self, later: Self) -> Self {
        self.0.message = format!("{}; then {later}", self.0.message);
        self
    }

    /// Names the array at fault, in a file that holds several.
    pub(crate) fn in_member(mut self, name: &str) -> Self {
        self.0.place = format!("array {name:?}: {}", self.0.place);
        self
    }

    /// Like [`Self::during`], for a call whose operand is a file.
    pub(crate) fn during_file(mut self, operation: &str, path: &std::path::Path) -> Self {
        self.0.call = format!("{operation}({}): ", path.display());
        self
    }
}

impl From<std::io::Error> for Error {
    fn from(source: std::io::Error) -> Self {
        let mut error = Self::new(ErrorKind::Io, source.to_string());
        error.0.source = Some(Arc::new(source));
        error
    }
}

/// Prints the kind and the message, which reads well from `unwrap` and from a `main` that returns the error.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

/// Returns an error of the named kind, with a formatted message.
macro_rules! fail {
    ($kind:ident, $($message:tt)+) => {
        return Err($crate::Error::new($crate::ErrorKind::$kind, format!($($message)+)))
    };
}
pub(crate) use fail;

struct Bytes(u64);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")];
        match units.into_iter().find(|(shift, _)| self.0 >> shift > 0) {
            Some((shift, unit)) => write!(f, "{:.2} {unit}", self.0 as f64 / (1u64 << shift) as f64),
            None => write!(f, "{} bytes", self.0),
        }
    }
}
