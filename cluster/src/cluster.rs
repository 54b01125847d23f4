//! This rank's handle on the cluster, with its settings.

use std::cell::{Cell, OnceCell};
use std::fmt;
use std::ops::Range;

use ndkeel::tiled::Runner;
use ndkeel::{Array, Device, Element, ErrorKind};

use crate::call::{Collective, LocalResult};
use crate::error::{Cause, Error, Result, fail};
use crate::link::{MAX_MESSAGE_BYTES, MpiLink};
use crate::partition::Partition;
use crate::placement;
use crate::vote::vote;

/// A message must hold an element of the largest dtype.
const MIN_MESSAGE_BYTES: usize = 16;

/// This process as one rank of an MPI job, with its device.
///
/// A `Cluster` stays on the thread that made it, which alone calls MPI. Dropping it is collective too: a rank that does
/// so early, by an error or a panic of its own, waits for the others' next call and makes that fail with
/// [`Cause::Left`].
pub struct Cluster {
    runner: Runner,
    is_in_call: Cell<bool>,
    /// The error of all further calls, once another rank has left.
    departure: OnceCell<Error>,
    link: MpiLink,
}

impl Cluster {
    /// Initializes MPI, and opens this rank's device. A process that `mpirun` did not start is a cluster of one.
    ///
    /// `device` is a name for [`ndkeel::open`]. With `"cuda"`, `"wgpu"` or `"auto"`, the ranks of a node take its GPUs
    /// in turn. Those that come to share a device share out its memory as their budgets.
    ///
    /// A program may initialize MPI itself beforehand, at the level `MPI_THREAD_SERIALIZED` or above. It then also
    /// finalizes it, after dropping the cluster.
    ///
    /// # Errors
    ///
    /// `Unavailable` if a rank has no such device. Also, naming rank 0 and without a vote: `Unavailable` if MPI has
    /// been finalized or its threading level is too low, and `InvalidArgument` while the process has another `Cluster`.
    pub fn join(device: &str) -> Result<Self> {
        let alone = |error: ndkeel::Error| Error::new(0, Cause::Failed(error.kind()), format!("join: {error}"));
        let mut cluster = Self {
            runner: Runner::new(&ndkeel::open("cpu").map_err(alone)?),
            is_in_call: Cell::default(),
            departure: OnceCell::new(),
            link: MpiLink::open().map_err(alone)?,
        };
        let neighbours = cluster.link.neighbours();
        cluster.runner = Runner::new(&cluster.call("join", |call| placement::open(call, &neighbours, device))?);
        Ok(cluster)
    }

    /// This rank's number, from 0.
    pub fn rank(&self) -> usize {
        self.link.rank
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.link.size
    }

    /// This rank's rows, where `total` are shared out evenly.
    pub fn even_rows(&self, total: usize) -> Range<usize> {
        Partition::even(total, self.size()).of(self.rank())
    }

    /// This rank's device. Its budget bounds this rank's part of each call.
    pub fn device(&self) -> &Device {
        self.runner.device()
    }

    /// The device, with this rank's settings for tiled calls.
    pub fn runner(&self) -> &Runner {
        &self.runner
    }

    /// Replaces this rank's device, scratch settings and progress callback. Ranks may differ in all of them.
    pub fn set_runner(&mut self, runner: Runner) {
        self.runner = runner;
    }

    /// Splits array data into messages of at most `bytes`, on all ranks. The default is 4 MiB.
    ///
    /// # Errors
    ///
    /// `InvalidArgument` unless `bytes` is at least 16 and below 2³¹.
    pub fn set_message_limit(&mut self, bytes: usize) -> Result<()> {
        self.call("set_message_limit", |call| {
            if !(MIN_MESSAGE_BYTES..=MAX_MESSAGE_BYTES).contains(&bytes) {
                fail!(InvalidArgument, "it must be from {MIN_MESSAGE_BYTES} to {MAX_MESSAGE_BYTES} bytes, not {bytes}");
            }
            call.agree(bytes)
        })?;
        self.link.message_limit = bytes;
        Ok(())
    }

    /// The bytes of array data that this rank has sent to others. Votes, sizes and a sort's samples do not count.
    pub fn bytes_sent(&self) -> u64 {
        self.link.bytes_sent.get()
    }

    /// Runs each rank's own `work`, such as a tiled call on its share, and waits until all have done theirs.
    ///
    /// # Errors
    ///
    /// The error or panic of any rank's work, on all. A collective call within `work` is `InvalidArgument`.
    pub fn each<R>(&self, work: impl FnOnce() -> ndkeel::Result<R>) -> Result<R> {
        self.call("each", |_| work())
    }

    /// Merges one array from each rank, all of one shape, and gives every rank the same bits of the result.
    ///
    /// `merge` gets the result so far of some lower ranks, and that of some higher ones. It must be associative, and
    /// keep the shape.
    ///
    /// ```no_run
    /// # fn main() -> ndkeel::Result<()> {
    /// # let cluster = ndkeel_cluster::Cluster::join("cpu")?;
    /// let own = ndkeel::Array::full(cluster.device(), &[], cluster.rank() as i64)?;
    /// let highest = cluster.combine(&own, |a, b| a.maximum(b).eval())?;
    /// assert_eq!(highest.item()?, cluster.size() as i64 - 1);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// `Shape` if `merge` changes the shape.
    pub fn combine<T: Element>(
        &self,
        own: &Array<T>,
        merge: impl Fn(&Array<T>, &Array<T>) -> ndkeel::Result<Array<T>>,
    ) -> Result<Array<T>> {
        self.call("combine", |call| {
            call.agree(format_args!("{}{:?}", T::DTYPE, own.shape()))?;
            call.combine(Some(own.clone()), own.shape(), &Partition::even(call.size, call.size), &merge)
        })
    }

    /// Runs a collective call, unless the cluster can make none at present.
    pub(crate) fn call<R>(&self, name: &'static str, body: impl FnOnce(&Collective) -> LocalResult<R>) -> Result<R> {
        if let Some(departure) = self.departure.get() {
            return Err(departure.clone());
        }
        if self.is_in_call.replace(true) {
            let message = format!("{name}: a collective call cannot be made within another");
            return Err(Error::new(self.rank(), Cause::Failed(ErrorKind::InvalidArgument), message));
        }
        let outcome = Collective::run(&self.link, &self.runner, name, body);
        self.is_in_call.set(false);
        outcome.inspect_err(|error| {
            if error.cause == Cause::Left {
                _ = self.departure.set(error.clone());
            }
        })
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if self.departure.get().is_none() {
            let message = "it has dropped its `Cluster`, so no further call can be made; see that rank's own output";
            vote(&self.link, Err(&Error::new(self.rank(), Cause::Left, message)));
        }
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Cluster(rank {} of {}, on {})", self.rank(), self.size(), self.device())
    }
}
