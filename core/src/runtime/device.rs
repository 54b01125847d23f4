//! The handle through which arrays reach a backend.

use std::fmt;
use std::sync::{Arc, Weak};

use super::backlog::{Backlog, Chore, Whose};
use super::call::operation;
use super::health::Health;
use super::phase::{Phase, check_not_in_loop};
use crate::backend::job::{Factorization, Matmul};
use crate::backend::{Backend, DeviceInfo, Memory, MemoryStats, Offer, Sharing, Stream, in_span};
use crate::base::{DType, ErrorKind, Result, fail};

/// An open device. Clones share its queue of work and its memory budget, and any thread may use them.
///
/// Two devices are equal if one is a clone of the other. Arrays combine only on equal devices.
#[derive(Clone)]
pub struct Device(Arc<Shared>);

struct Shared {
    info: DeviceInfo,
    memory: Memory,
    health: Health,
    /// The arrays that are not computed yet.
    pending: Backlog,
    /// The large storages that have small views.
    sliced: Backlog,
    sync_every_job: bool,
    double_precision_stand_in: Option<Device>,
    backend: Arc<dyn Backend>,
}

impl Device {
    /// Opens a device on any backend.
    ///
    /// Two environment variables help with debugging. `NDKEEL_SYNC=1` waits for every job, so that a fault is
    /// reported by the call that caused it. `NDKEEL_BLOCK_CACHE=0` starts with
    /// [block caching](Self::set_block_caching) off.
    pub fn new(backend: impl Backend) -> Self {
        Self::shared(Arc::new(backend))
    }

    fn shared(backend: Arc<dyn Backend>) -> Self {
        let is_set = |name, value: &str| std::env::var_os(name).is_some_and(|found| found == value);
        let double_precision_stand_in = backend.double_precision_stand_in().map(Self::shared);
        let info = backend.info();
        let memory = Memory::new(backend.clone(), info.total_memory, !is_set("NDKEEL_BLOCK_CACHE", "0"));
        let sync_every_job = is_set("NDKEEL_SYNC", "1");
        Self(Arc::new(Shared {
            info,
            memory,
            health: Health::default(),
            pending: Backlog::default(),
            sliced: Backlog::default(),
            sync_every_job,
            double_precision_stand_in,
            backend,
        }))
    }

    /// The device's name, hardware, memory and gaps.
    pub fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    /// Waits for all the work queued so far.
    ///
    /// # Errors
    ///
    /// `DeviceLost` if any of it had a fatal fault.
    pub fn sync(&self) -> Result<()> {
        operation("sync", &[], || {
            check_not_in_loop()?;
            self.settle_unserved()?;
            self.release_orphans();
            self.wait(|backend| backend.sync())
        })
    }

    /// How much memory is held.
    pub fn memory(&self) -> MemoryStats {
        self.release_orphans();
        self.0.memory.stats()
    }

    /// The bytes that the device's driver reports as free, after all that any process holds. `None` for the CPU.
    pub fn free_memory(&self) -> Option<u64> {
        self.0.backend.free_memory()
    }

    /// Limits what arrays, scratch, cached blocks and FFT plans may hold together. A call that would exceed the
    /// limit empties the caches, and then returns `OutOfMemory`. The budget starts as the device's whole memory.
    ///
    /// # Errors
    ///
    /// `OutOfMemory`, leaving the budget as it was, if more than `bytes` is in use already.
    pub fn set_memory_budget(&self, bytes: u64) -> Result<()> {
        operation("set_memory_budget", &[], || self.with_room_for(0, || self.0.memory.set_budget(bytes)))
    }

    /// Restarts [`MemoryStats::peak`] from what is held now.
    pub fn reset_peak_memory(&self) {
        self.0.memory.reset_peak();
    }

    /// Gives cached blocks and FFT plans back to the system.
    pub fn trim(&self) {
        // An array that cannot be computed now reports that when it is read.
        let _ = self.clear_backlogs();
        self.0.memory.trim();
    }

    /// Turns the reuse of freed blocks on or off. With it off, allocations have their exact size, so that a
    /// sanitizer sees every overrun.
    pub fn set_block_caching(&self, enabled: bool) {
        self.0.memory.set_caching(enabled);
    }

    /// The CUDA stream that orders all this device's work, in the card's primary context. A kernel launched on it
    /// sees every earlier result, and every later call sees what the kernel wrote.
    ///
    /// `None` for other backends.
    pub fn stream(&self) -> Option<Stream> {
        Some(Stream::owned_by(self.sharing().ok()?.stream()?, self.0.clone()))
    }

    pub(crate) fn syncs_every_job(&self) -> bool {
        self.0.sync_every_job
    }

    pub(crate) fn supports(&self, dtype: DType) -> bool {
        !self.info().unsupported_dtypes.contains(&dtype)
    }

    /// The device that redoes the few matrices at which single precision fails.
    pub(crate) fn for_double_precision(&self) -> &Self {
        self.0.double_precision_stand_in.as_ref().unwrap_or(self)
    }

    pub(crate) fn allocator(&self) -> &Memory {
        &self.0.memory
    }

    pub(crate) fn prefers_reduction(&self, job: &Matmul) -> bool {
        self.0.backend.prefers_reduction(job)
    }

    pub(crate) fn prefers_products(&self, of: Factorization, dtype: DType, shape: [usize; 3]) -> bool {
        self.0.backend.prefers_products(of, dtype, shape)
    }

    pub(crate) fn sharing(&self) -> Result<&dyn Sharing> {
        match self.0.backend.sharing() {
            Some(sharing) => Ok(sharing),
            None => fail!(Unsupported, "{} does not share its memory; use `to_device` first", self.info().name),
        }
    }

    /// Runs a step that queues no work, such as an allocation, unless the device is lost.
    pub(crate) fn guarded<T>(&self, step: impl FnOnce() -> Result<T>) -> Result<T> {
        self.0.health.check()?;
        step().map_err(|error| self.0.health.witness(error))
    }

    /// Queues a job. Its scratch may need the memory that pending arrays keep alive, so those are computed first.
    pub(crate) fn submit(&self, job: impl FnOnce(&dyn Backend, &Memory) -> Result<()>) -> Result<()> {
        self.settle_unserved().and_then(|()| self.submit_light(job))
    }

    /// Queues a job that takes next to no scratch.
    pub(crate) fn submit_light(&self, job: impl FnOnce(&dyn Backend, &Memory) -> Result<()>) -> Result<()> {
        self.guarded(|| job(&*self.0.backend, &self.0.memory))?;
        self.note_queued()
    }

    /// Offers a job to the fast `path`, and says whether the backend took it.
    pub(crate) fn offer(
        &self,
        path: &'static str,
        job: impl FnOnce(&dyn Backend, &Memory) -> Result<Offer>,
    ) -> Result<bool> {
        self.settle_unserved().and_then(|()| self.offer_light(path, job))
    }

    /// Offers a job that takes next to no scratch.
    pub(crate) fn offer_light(
        &self,
        path: &'static str,
        job: impl FnOnce(&dyn Backend, &Memory) -> Result<Offer>,
    ) -> Result<bool> {
        match in_span(path, || self.guarded(|| job(&*self.0.backend, &self.0.memory)))? {
            Offer::Taken => self.note_queued().map(|()| true),
            Offer::Declined => Ok(false),
        }
    }

    fn note_queued(&self) -> Result<()> {
        self.0.health.log_job();
        if self.0.sync_every_job { self.wait(|backend| backend.sync()) } else { Ok(()) }
    }

    /// Runs a call whose success proves that the work queued before it ended well.
    pub(crate) fn wait(&self, call: impl FnOnce(&dyn Backend) -> Result<()>) -> Result<()> {
        let queued = self.0.health.now();
        self.guarded(|| call(&*self.0.backend))?;
        self.0.health.clear_until(queued);
        Ok(())
    }
}

/// Pending arrays and small views keep other arrays' storage alive. These methods bound how much, and for how long.
impl Device {
    /// Smaller storage is not worth freeing early.
    pub(super) const LARGE_BYTES: usize = 256 << 10;
    const MAX_PENDING: usize = 24;
    /// The sliced storages that one call looks at.
    const ORPHAN_CHECKS: usize = 16;

    /// Computes the arrays that this thread has postponed.
    pub(crate) fn settle(&self) -> Result<()> {
        self.0.pending.run(Whose::ThisThread, usize::MAX)
    }

    /// [`Self::settle`] for all threads, as a last resort when memory is short.
    pub(super) fn settle_all_threads(&self) -> Result<()> {
        self.0.pending.run(Whose::AllThreads, usize::MAX)
    }

    /// How much memory is held, for a call that plans by it. Pending arrays first let go of what they keep alive.
    pub(crate) fn settled_memory(&self) -> Result<MemoryStats> {
        self.settle().map(|()| self.memory())
    }

    /// [`Self::settle`], except that arrays which have served may stay pending while they hold little of the room.
    fn settle_unserved(&self) -> Result<()> {
        if self.has_pending() { self.0.pending.run_urgent(self.0.memory.stats().room() / 4) } else { Ok(()) }
    }

    /// Whether `bytes` are so small a share of the budget that they may be held only to gain speed.
    pub(crate) fn can_spare(&self, bytes: usize) -> bool {
        bytes as u64 <= self.0.memory.stats().budget / 16
    }

    pub(super) fn has_pending(&self) -> bool {
        !self.0.pending.is_empty()
    }

    /// Comes before an array is postponed, so that the earlier ones hold at most an eighth of the budget.
    pub(super) fn make_room_to_postpone(&self) -> Result<()> {
        let bytes = usize::try_from(self.0.memory.stats().budget / 8).unwrap_or(usize::MAX);
        self.0.pending.shorten(Self::MAX_PENDING, bytes)
    }

    pub(super) fn postpone(&self, array: Weak<dyn Chore>, held_bytes: usize) -> Result<()> {
        self.0.pending.add(array, held_bytes);
        if self.0.sync_every_job { self.settle() } else { Ok(()) }
    }

    pub(super) fn watch_for_orphans(&self, storage: Weak<dyn Chore>) {
        self.0.sliced.add(storage, 0);
    }

    fn release_orphans(&self) {
        if !Phase::current().is_recording() {
            let _ = self.0.sliced.run(Whose::ThisThread, Self::ORPHAN_CHECKS);
        }
    }

    fn clear_backlogs(&self) -> Result<()> {
        self.settle_all_threads().and(self.0.sliced.run(Whose::AllThreads, usize::MAX))
    }

    /// Runs a step that takes `bytes`. If it runs out of memory, frees all that need not be held, and runs it again.
    pub(super) fn with_room_for<T>(&self, bytes: usize, step: impl Fn() -> Result<T>) -> Result<T> {
        if bytes >= Self::LARGE_BYTES {
            self.release_orphans();
        }
        match step() {
            Err(error)
                if error.kind() == ErrorKind::OutOfMemory && (self.has_pending() || !self.0.sliced.is_empty()) =>
            {
                let _ = self.clear_backlogs();
                step()
            }
            outcome => outcome,
        }
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

/// Like `cuda:0 (NVIDIA H200)`.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.info().name, self.info().description)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.info().name).finish()
    }
}
