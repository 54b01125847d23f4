//! One rank's membership of the cluster, and its settings.

use std::cell::{Cell, OnceCell};
use std::fmt;
use std::ops::Range;

use ndkeel::tiled::Runner;
use ndkeel::{Array, Device, Element};

use crate::call::vote;
use crate::error::fail;
use crate::link::{LONGEST_MESSAGE, Link};
use crate::partition::Partition;
use crate::{Cause, Error, Result, placement};

/// Long enough to hide a message's latency, and short enough to be packed in the cache.
const DEFAULT_MESSAGE_LIMIT: usize = 4 << 20;
/// The largest element.
const SHORTEST_MESSAGE: usize = 16;

/// This process as one rank of an MPI job, with its device.
///
/// It stays on the thread that made it, which alone calls MPI. Dropping it is collective too: a rank that does so
/// early, by an error or a panic of its own, waits for the others' next call and makes that fail with [`Cause::Left`].
pub struct Cluster {
    runner: Runner,
    pub(crate) message_limit: usize,
    pub(crate) bytes_sent: Cell<u64>,
    pub(crate) is_in_call: Cell<bool>,
    /// Set once another rank has left.
    pub(crate) departure: OnceCell<Error>,
    pub(crate) link: Link,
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
            message_limit: DEFAULT_MESSAGE_LIMIT,
            bytes_sent: Cell::default(),
            is_in_call: Cell::default(),
            departure: OnceCell::new(),
            link: Link::open().map_err(alone)?,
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
    /// `InvalidArgument` unless it is at least 16 and below 2³¹.
    pub fn set_message_limit(&mut self, bytes: usize) -> Result<()> {
        self.call("set_message_limit", |call| {
            if !(SHORTEST_MESSAGE..=LONGEST_MESSAGE).contains(&bytes) {
                fail!(InvalidArgument, "it must be from {SHORTEST_MESSAGE} to {LONGEST_MESSAGE} bytes, not {bytes}");
            }
            call.agree(bytes)
        })?;
        self.message_limit = bytes;
        Ok(())
    }

    /// The bytes of array data that this rank has sent to others. Votes, sizes and a sort's samples do not count.
    pub fn bytes_sent(&self) -> u64 {
        self.bytes_sent.get()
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
    /// `merge` gets what lower ranks and what higher ranks have come to. It must be associative, and keep the shape.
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
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if self.departure.get().is_none() && self.link.is_alive() {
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
