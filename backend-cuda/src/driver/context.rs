//! A device's context and its compute stream.

use std::ffi::CStr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::JoinHandle;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};
use ndkeel_core::backend::{Memory, Offer, Stream};
use ndkeel_core::{Error, ErrorKind, Result};

use super::command::{Call, Command};
use super::pointer::DevicePtr;
use super::room::Room;
use super::stream::ComputeStream;
use super::{exclusion, recording};
use crate::library::{Card, Library, call, card_memory};
use crate::queue::Queue;

/// With less than this free on the card, the caches are emptied before a library loads kernels.
const WANTED_HEADROOM: u64 = 256 << 20;
/// With less than this free even then, the call is `OutOfMemory`.
const LEAST_HEADROOM: u64 = 32 << 20;

/// A reference to a device's primary context, with the one stream that orders all computing.
///
/// Our own commands reach the stream through a queue. All else must ask for [`stream`](Self::stream), which flushes.
pub struct Context {
    ordinal: i32,
    card: Card,
    architecture: u32,
    compute: ComputeStream,
    queue: Arc<Queue<ComputeStream>>,
    server: Option<JoinHandle<()>>,
    is_handed_out: AtomicBool,
    pub(super) room: Room,
}

impl Context {
    pub fn open(ordinal: usize) -> Result<Self> {
        let (card, ordinal) = Card::find(ordinal)?;
        let (architecture, room) = (card.architecture()?, Room::new(ordinal, card.resident_threads()?));
        Library::start_loading();
        let compute = ComputeStream::open(card)?;
        // SAFETY: `drop` unregisters the stream before destroying it.
        unsafe { exclusion::register(ordinal, compute.stream) };
        let queue = Arc::new(Queue::new(compute));
        let (server, is_handed_out) = (start_server(compute, &queue), false.into());
        Ok(Self { ordinal, card, architecture, compute, queue, server, is_handed_out, room })
    }

    /// Makes this the calling thread's context. Every way into the backend starts here.
    pub fn bind(&self) -> Result<()> {
        self.compute.bind()
    }

    /// Binds this context only while `work` runs. Another library's thread may come here through a DLPack deleter, and
    /// must keep its own context.
    pub fn with_bound<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.compute.with_bound(work)
    }

    /// Runs `work` while no transform is queued or running. See [`exclusion`].
    pub fn exclusively<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        // Most of the wait is over before other threads are held up.
        self.with_bound(|| self.sync().and_then(|()| exclusion::exclusive(self.ordinal, work)))
    }

    pub fn ordinal(&self) -> i32 {
        self.ordinal
    }

    pub(super) fn handle(&self) -> sys::CUcontext {
        self.compute.context
    }

    pub(super) fn queue(&self) -> &Queue<ComputeStream> {
        &self.queue
    }

    /// The stream, with all earlier commands on it. Ask for it anew just before each use, and after any allocation: a
    /// block may come from another thread, whose last commands on it are still in the queue.
    pub fn stream(&self) -> Result<sys::CUstream> {
        recording::spoil();
        self.queue.flush().map(|()| self.compute.stream)
    }

    /// The stream for good. Its holder's work cannot flush the queue, so from now on no command waits there.
    pub fn hand_out_stream(&self) -> sys::CUstream {
        self.is_handed_out.store(true, Relaxed);
        self.queue.close();
        // Whatever fails here fails again at the next command.
        let _ = self.with_bound(|| self.stream());
        self.compute.stream
    }

    pub fn sync(&self) -> Result<()> {
        self.queue.flush()?;
        // SAFETY: the stream lives as long as `self`.
        unsafe { call!(Driver, cuStreamSynchronize(self.compute.stream)) }
    }

    #[cfg(test)]
    pub fn graphs(&self) -> usize {
        self.queue.graphs()
    }

    /// Gives back the memory of the graphs.
    pub fn trim(&self) {
        let _ = self.with_bound(|| {
            self.queue.forget(|_| true);
            Ok(())
        });
    }

    /// Calls `body`, and queues this thread's commands in it `times` more, unless it did other work on the stream.
    /// `lock` gives the guard under which a [`call`](Self::call) is queued.
    ///
    /// # Safety
    ///
    /// The memory that those commands use must stay theirs until this returns.
    pub unsafe fn replay<Guard>(
        &self,
        times: usize,
        body: &mut dyn FnMut() -> Result<()>,
        lock: impl Fn() -> Guard,
    ) -> Result<Offer> {
        // Once the stream has been handed out, the body may launch kernels that we do not see.
        let recorded = recording::record(self.compute.stream, body)?.filter(|_| !self.is_handed_out.load(Relaxed));
        let Some(recording) = recorded else { return Ok(Offer::Declined) };
        self.bind()?;
        for command in std::iter::repeat_n(&recording.commands, times).take_while(|it| !it.is_empty()).flatten() {
            let _guard = matches!(command, Command::Call(_)).then(&lock);
            self.queue.submit(command.clone(), true)?;
        }
        Ok(Offer::Taken)
    }

    /// Queues a library's call, which any thread may then make, and a replay may repeat. For `is_first`, see
    /// [`submit`](Self::submit).
    ///
    /// # Safety
    ///
    /// The call must be sound until the next flush, and while a replay that includes it lasts.
    pub unsafe fn call(&self, is_first: bool, call: impl Fn() -> Result<()> + Send + Sync + 'static) -> Result<()> {
        self.submit(Command::Call(Call(Arc::new(call))), is_first)
    }

    /// Passes a command to the queue, and to this thread's recording. `is_first` says that none of its kind has been
    /// taken yet, so that it may need time and memory for its code.
    pub(super) fn submit(&self, command: Command, is_first: bool) -> Result<()> {
        let may_wait = !is_first || self.room.promise(&self.queue)?;
        recording::note(self.compute.stream, &command);
        // By going ahead of a first command, the caller finds its next kernels while this one compiles.
        let outcome = if may_wait { self.queue.submit(command, is_first) } else { self.queue.run_now(&command) };
        outcome.inspect_err(|_| recording::spoil())
    }

    /// Waits for the default stream. The libraries prepare handles and plans there, and our stream does not wait for
    /// it.
    pub fn sync_default_stream(&self) -> Result<()> {
        // SAFETY: that stream always exists.
        unsafe { call!(Driver, cuStreamSynchronize(Stream::DEFAULT.as_raw().cast())) }
    }

    /// The fatal fault that the device has had, if any. Does not wait.
    pub fn fault(&self) -> Option<Error> {
        // SAFETY: the stream lives as long as `self`.
        let state = unsafe { call!(Driver, cuStreamQuery(self.compute.stream)) };
        state.err().filter(|error| error.kind() == ErrorKind::DeviceLost)
    }

    /// For `Drop`: waits for queued work, and then calls `destroy`. If the wait fails, the device is lost or the
    /// process is exiting, and the object is best leaked. Returns whether both steps succeeded.
    pub fn destroy_when_idle(&self, destroy: impl FnOnce() -> Result<()>) -> bool {
        self.with_bound(|| self.sync().and_then(|()| destroy())).is_ok()
    }

    pub fn name(&self) -> Result<String> {
        let mut name = [0u8; 256];
        // SAFETY: the driver writes at most the length given.
        unsafe { call!(Driver, cuDeviceGetName(name.as_mut_ptr().cast(), 255, self.card.handle()))? };
        Ok(CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into())
    }

    /// The architecture, such as 90 for compute capability 9.0.
    pub fn architecture(&self) -> u32 {
        self.architecture
    }

    pub fn l2_bytes(&self) -> Result<usize> {
        Ok(self.card.attribute(Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)? as usize)
    }

    pub fn multiprocessors(&self) -> Result<usize> {
        Ok(self.card.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize)
    }

    /// Whether `f64` runs at half the rate of `f32`, and not at a thirtieth or less.
    pub fn has_fast_doubles(&self) -> Result<bool> {
        Ok(self.card.attribute(Attribute::CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO)? <= 2)
    }

    pub fn resident_threads(&self) -> Result<usize> {
        self.card.resident_threads()
    }

    /// The free and the total bytes, as the driver counts them.
    pub fn memory(&self) -> Result<(u64, u64)> {
        card_memory()
    }

    /// Makes room on the card for `bytes`, and for the kernels and tables that a library loads as it first needs them,
    /// which the ledger does not see. Comes before a library call that cannot be repeated.
    pub fn make_headroom(&self, memory: &Memory, bytes: usize) -> Result<()> {
        let mut wanted = WANTED_HEADROOM;
        memory.with_room(|| {
            let (needed, free) = (bytes as u64 + std::mem::replace(&mut wanted, LEAST_HEADROOM), self.memory()?.0);
            if free < needed { Err(Error::out_of_memory("the card", needed, free)) } else { Ok(()) }
        })
    }

    /// # Safety
    ///
    /// Both pointers must be valid for `bytes`, and the two ranges must not overlap.
    pub unsafe fn copy(&self, to: DevicePtr, from: DevicePtr, bytes: usize) -> Result<()> {
        self.submit(Command::Copy { to: to.address(), from: from.address(), bytes }, false)
    }

    /// # Safety
    ///
    /// `start` must be valid for writes of `bytes`.
    pub unsafe fn zero(&self, start: DevicePtr, bytes: usize) -> Result<()> {
        self.submit(Command::Zero { start: start.address(), bytes }, false)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.queue.close();
        drop(self.server.take().map(JoinHandle::join));
        exclusion::unregister(self.compute.stream);
        // SAFETY: everything that used the stream or the context held a reference to `self`.
        unsafe {
            self.destroy_when_idle(|| call!(Driver, cuStreamDestroy_v2(self.compute.stream)));
            let _ = call!(Driver, cuDevicePrimaryCtxRelease_v2(self.card.handle()));
        }
    }
}

/// Starts the thread that serves the queue, or else closes that. The thread spins, so it needs a core of its own.
fn start_server(compute: ComputeStream, queue: &Arc<Queue<ComputeStream>>) -> Option<JoinHandle<()>> {
    let served = queue.clone();
    let serve = move || {
        let _ = compute.with_bound(|| served.serve());
        served.close();
    };
    let is_switched_off = std::env::var_os("NDKEEL_QUEUE").is_some_and(|value| value == "0");
    let is_wanted = !is_switched_off && std::thread::available_parallelism().is_ok_and(|it| it.get() > 1);
    let server = is_wanted.then(|| std::thread::Builder::new().name("ndkeel-queue".into()).spawn(serve).ok()).flatten();
    if server.is_none() {
        queue.close();
    }
    server
}
