//! An open wgpu device, whose every failure is an [`Error`].
//!
//! By default wgpu panics on any error. Here, calls run inside error scopes, and what bypasses those is kept as the
//! device's fault, which all later calls return. Where wgpu would miss a failure, `receipts` finds it.

mod adapter;
mod memo;
mod pipelines;
mod queue;
mod receipts;
mod transfer;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, OnceLock, Weak};

use ndkeel_core::backend::exit;
use ndkeel_core::{Error, ErrorKind, Result};
use parking_lot::Mutex;
use wgpu::{BufferUsages, ErrorFilter};

pub use adapter::Profile;

use crate::exit_guard::ExitGuarded;
use crate::limits::BufferLimits;
use crate::view::GpuBuffer;

/// An allocation of this size first waits for queued work, which holds buffers that the ledger counts as freed. A
/// driver that shares the host's memory would swap rather than refuse.
const LARGE_BUFFER: u64 = 32 << 20;

/// An open device and its queue, which all backends on one adapter and profile share.
pub struct Gpu {
    pub adapter: adapter::Adapter,
    pub limits: BufferLimits,
    pub device: wgpu::Device,
    queue: wgpu::Queue,
    fault: Arc<OnceLock<Error>>,
    pipelines: pipelines::PipelineCache,
    batch: Mutex<queue::PendingWork>,
    idle_readbacks: Mutex<Vec<wgpu::Buffer>>,
    receipts: Option<receipts::Receipts>,
}

impl Gpu {
    /// The device that is already open on this adapter, or a new one if there is none or it is lost.
    pub fn shared(ordinal: usize, profile: Profile) -> Result<Arc<Self>> {
        type Devices = HashMap<(usize, Profile), Weak<Gpu>>;
        static OPEN: LazyLock<Mutex<Devices>> = LazyLock::new(Mutex::default);
        let (mut open, key) = (OPEN.lock(), (ordinal, profile));
        if let Some(gpu) = open.get(&key).and_then(Weak::upgrade).filter(|gpu| gpu.check().is_ok()) {
            return Ok(gpu);
        }
        let gpu = Arc::new(Self::open(ordinal, &key.1)?);
        open.insert(key, Arc::downgrade(&gpu));
        Ok(gpu)
    }

    fn open(ordinal: usize, profile: &Profile) -> Result<Self> {
        let (adapter, device, queue) = adapter::open(ordinal, profile)?;
        exit::register_atexit();
        let fault = Arc::new(OnceLock::new());
        let (on_loss, on_error) = (fault.clone(), fault.clone());
        device.set_device_lost_callback(move |reason, message| {
            on_loss.get_or_init(|| lost(format_args!("{reason:?} {message}")));
        });
        device.on_uncaptured_error(Arc::new(move |error| {
            on_error.get_or_init(|| lost(error));
        }));
        let batch = Mutex::new(queue::PendingWork::new(&device));
        let mut gpu = Self {
            limits: BufferLimits::new(&adapter.limits),
            adapter,
            device,
            queue,
            fault,
            pipelines: <_>::default(),
            batch,
            idle_readbacks: <_>::default(),
            receipts: None,
        };
        gpu.receipts = gpu.adapter.may_hide_failures.then(|| receipts::Receipts::new(&gpu)).transpose()?;
        gpu.check().map(|()| gpu)
    }

    pub fn alloc(&self, bytes: usize) -> Result<GpuBuffer> {
        let size = self.limits.buffer_size(bytes)?;
        if size >= LARGE_BUFFER {
            self.finish()?;
        }
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        Ok(GpuBuffer(ExitGuarded::new(self.create_buffer(size, usage)?)))
    }

    fn create_buffer(&self, size: u64, usage: BufferUsages) -> Result<wgpu::Buffer> {
        let descriptor = wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
        let create = || self.scoped(|| self.device.create_buffer(&descriptor));
        let is_full = |error: &Error| error.kind() == ErrorKind::OutOfMemory;
        // Queued work may be holding buffers that were dropped.
        let buffer =
            create().or_else(|error| if is_full(&error) { self.finish().and_then(|()| create()) } else { Err(error) });
        buffer.map_err(|error| if is_full(&error) { Error::out_of_memory("the wgpu adapter", size, 0) } else { error })
    }

    /// Fails if the device is lost, or the process is exiting.
    fn check(&self) -> Result<()> {
        self.fault.get().map_or_else(|| exit::Pass::new().map(drop), |fault| Err(fault.clone()))
    }

    /// Marks the device as lost, unless it already is, and returns its fault.
    fn fail(&self, cause: impl std::fmt::Display) -> Error {
        self.fault.get_or_init(|| lost(cause)).clone()
    }

    /// Runs calls to wgpu. The device stays usable after an error in them, unless it was lost.
    fn scoped<T>(&self, calls: impl FnOnce() -> T) -> Result<T> {
        self.check()?;
        let filters = [ErrorFilter::Internal, ErrorFilter::Validation, ErrorFilter::OutOfMemory];
        let scopes = filters.map(|filter| self.device.push_error_scope(filter));
        let outcome = calls();
        let mut first = None;
        for scope in scopes.into_iter().rev() {
            first = first.or(pollster::block_on(scope.pop()));
        }
        self.check()?;
        match first {
            None => Ok(outcome),
            Some(wgpu::Error::OutOfMemory { .. }) => Err(Error::new(ErrorKind::OutOfMemory, "wgpu is out of memory")),
            Some(refusal) => Err(Error::new(ErrorKind::Internal, format!("wgpu refused the work: {refusal}"))),
        }
    }
}

fn lost(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::DeviceLost, format!("wgpu reports: {cause}"))
}
