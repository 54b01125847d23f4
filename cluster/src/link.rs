//! All the calls into MPI. Messages are plain bytes, and each has a length that both ends know beforehand.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicBool, Ordering};

use bytemuck::Pod;
use mpi::environment::{self, Universe};
use mpi::point_to_point::send_receive_into;
use mpi::topology::{Process, SimpleCommunicator};
use mpi::traits::{AsRaw, Communicator, CommunicatorCollectives, Destination, Root, Source};
use mpi::{Rank, Threading, ffi};
use ndkeel::Result;

use crate::error::fail;

/// MPI counts in a C `int`.
pub const MAX_MESSAGE_BYTES: usize = i32::MAX as usize;

/// Long enough to hide a message's latency, and short enough to be packed in the cache.
const DEFAULT_MESSAGE_LIMIT: usize = 4 << 20;

/// Whether this process has a link. A second one could outlive the MPI that the first finalizes, or call it from
/// another thread.
static IS_OPEN: AtomicBool = AtomicBool::new(false);

pub struct MpiLink {
    pub rank: usize,
    pub size: usize,
    /// The most bytes in one message of array data.
    pub message_limit: usize,
    /// The bytes of array data that this rank has sent.
    pub bytes_sent: Cell<u64>,
    /// A copy of the world, so that no message meets one of the program's own. `None` only while dropping.
    world: Option<SimpleCommunicator>,
    /// `None` if the program initialized MPI itself.
    universe: Option<Universe>,
    /// Only the thread that opened the link calls MPI.
    stays_on_its_thread: PhantomData<*const ()>,
}

impl MpiLink {
    pub fn open() -> Result<Self> {
        if IS_OPEN.swap(true, Ordering::AcqRel) {
            fail!(InvalidArgument, "this process has joined the cluster already; use that `Cluster`");
        }
        let mut link = Self {
            rank: 0,
            size: 1,
            message_limit: DEFAULT_MESSAGE_LIMIT,
            bytes_sent: Cell::new(0),
            world: None,
            universe: None,
            stays_on_its_thread: PhantomData,
        };
        if environment::is_finalized() {
            fail!(Unavailable, "MPI has been finalized, and cannot start again; keep the first `Cluster`");
        }
        link.universe = mpi::initialize_with_threading(Threading::Funneled).map(|(universe, _)| universe);
        // Tiled calls have threads of their own, and this need not be the one that the program initialized MPI on.
        let needed = if link.universe.is_some() { Threading::Funneled } else { Threading::Serialized };
        let provided = environment::threading_support();
        if provided < needed {
            fail!(Unavailable, "MPI runs at the threading level {provided:?}; initialize it with at least {needed:?}");
        }
        let world = SimpleCommunicator::world().duplicate();
        end_job_on_error(&world)?;
        (link.rank, link.size, link.world) = (index(world.rank()), index(world.size()), Some(world));
        Ok(link)
    }

    /// False if the program has finalized an MPI that it initialized itself.
    pub fn is_alive(&self) -> bool {
        !environment::is_finalized()
    }

    /// The ranks that run on this node, ascending.
    pub fn neighbours(&self) -> Vec<usize> {
        all_gather(&self.world().split_shared(0), &[self.rank])
    }

    /// Each rank's `own`, end to end. All have the same length.
    pub fn all_gather<T: Pod>(&self, own: &[T]) -> Vec<T> {
        all_gather(self.world(), own)
    }

    pub fn broadcast(&self, root: usize, bytes: &mut [u8]) {
        self.process(root).broadcast_into(bytes);
    }

    /// Sends and receives at once, so that a ring of ranks cannot block. An empty side is no message.
    pub fn swap(&self, (to, outgoing): (usize, &[u8]), (from, incoming): (usize, &mut [u8])) {
        self.bytes_sent.update(|bytes| bytes + outgoing.len() as u64);
        match (outgoing.is_empty(), incoming.is_empty()) {
            (false, false) => _ = send_receive_into(outgoing, &self.process(to), incoming, &self.process(from)),
            (false, true) => self.process(to).send(outgoing),
            (true, false) => _ = self.process(from).receive_into(incoming),
            (true, true) => {}
        }
    }

    fn world(&self) -> &SimpleCommunicator {
        self.world.as_ref().expect("an open link has a communicator")
    }

    fn process(&self, rank: usize) -> Process<'_> {
        self.world().process_at_rank(Rank::try_from(rank).expect("ranks come from MPI"))
    }
}

impl Drop for MpiLink {
    fn drop(&mut self) {
        let world = self.world.take();
        if self.is_alive() {
            drop((world, self.universe.take()));
        } else {
            std::mem::forget((world, self.universe.take()));
        }
        IS_OPEN.store(false, Ordering::Release);
    }
}

/// The `mpi` crate drops return codes. A copy of the world inherits the program's handler, and under one that returns
/// them, as mpi4py's does, a failed receive would pass for data.
#[expect(unsafe_code, reason = "the crate has no wrapper for this call")]
fn end_job_on_error(communicator: &SimpleCommunicator) -> Result<()> {
    // SAFETY: the communicator is alive, and the handler is one of MPI's constants.
    let status = unsafe { ffi::MPI_Comm_set_errhandler(communicator.as_raw(), ffi::RSMPI_ERRORS_ARE_FATAL) };
    if status != 0 {
        fail!(Unavailable, "MPI refused to set an error handler, with code {status}");
    }
    Ok(())
}

fn all_gather<T: Pod>(among: &SimpleCommunicator, own: &[T]) -> Vec<T> {
    let mut all = vec![T::zeroed(); own.len() * index(among.size())];
    among.all_gather_into(bytemuck::cast_slice::<T, u8>(own), bytemuck::cast_slice_mut::<T, u8>(&mut all));
    all
}

fn index(rank: Rank) -> usize {
    rank.unsigned_abs() as usize
}
