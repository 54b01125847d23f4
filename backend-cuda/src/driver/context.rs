//! A device's context and its compute stream.

use std::ffi::CStr;
use std::ptr::null_mut;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};
use ndkeel_core::backend::{Memory, Stream};
use ndkeel_core::{Error, ErrorKind, Result};

use super::exclusion;
use super::pointer::DevicePtr;
use crate::library::{Card, Library, call, card_memory};

/// With less than this free on the card, the caches are emptied before a library loads kernels.
const WANTED_HEADROOM: u64 = 256 << 20;
/// With less than this free even then, the call is `OutOfMemory`.
const LEAST_HEADROOM: u64 = 32 << 20;

/// A reference to a device's primary context, with the one stream that orders all computing.
pub struct Context {
    ordinal: i32,
    card: Card,
    architecture: u32,
    context: sys::CUcontext,
    stream: sys::CUstream,
}

// SAFETY: the driver's handles may be used from any thread, and by several at once.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Context {
    pub fn open(ordinal: usize) -> Result<Self> {
        let ((card, ordinal), mut context) = (Card::find(ordinal)?, null_mut());
        let architecture = card.architecture()?;
        Library::start_loading();
        // SAFETY: the call only writes `context`.
        unsafe { call!(Driver, cuDevicePrimaryCtxRetain(&raw mut context, card.handle()))? };
        let mut opened = Self { ordinal, card, architecture, context, stream: null_mut() };
        opened.bind()?;
        opened.stream = new_stream()?;
        // SAFETY: `drop` unregisters the stream before destroying it.
        unsafe { exclusion::register(ordinal, opened.stream) };
        Ok(opened)
    }

    /// Makes this the calling thread's context. Every way into the backend starts here.
    pub fn bind(&self) -> Result<()> {
        // SAFETY: the context is retained.
        unsafe { call!(Driver, cuCtxSetCurrent(self.context)) }
    }

    /// Binds this context only while `work` runs. Another library's thread may come here through a DLPack deleter, and
    /// must keep its own context.
    pub fn with_bound<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut previous = null_mut();
        // SAFETY: the call only writes `previous`.
        unsafe { call!(Driver, cuCtxGetCurrent(&raw mut previous))? };
        let outcome = self.bind().and_then(|()| with_relaxed_capture(work));
        if !previous.is_null() && previous != self.context {
            // SAFETY: it was this thread's context a moment ago.
            unsafe { call!(Driver, cuCtxSetCurrent(previous))? };
        }
        outcome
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
        self.context
    }

    pub fn stream(&self) -> sys::CUstream {
        self.stream
    }

    pub fn sync(&self) -> Result<()> {
        // SAFETY: the stream lives as long as `self`.
        unsafe { call!(Driver, cuStreamSynchronize(self.stream)) }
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
        let state = unsafe { call!(Driver, cuStreamQuery(self.stream)) };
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

    /// How many threads the whole device runs at once.
    pub fn resident_threads(&self) -> Result<usize> {
        Ok(self.multiprocessors()?
            * self.card.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)? as usize)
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
        // SAFETY: the caller vouches for both ranges.
        unsafe { call!(Driver, cuMemcpyDtoDAsync_v2(to.address(), from.address(), bytes, self.stream)) }
    }

    /// # Safety
    ///
    /// `start` must be valid for writes of `bytes`.
    pub unsafe fn zero(&self, start: DevicePtr, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        unsafe { call!(Driver, cuMemsetD8Async(start.address(), 0, bytes, self.stream)) }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: everything that used the stream or the context held a reference to `self`.
        unsafe {
            if !self.stream.is_null() {
                exclusion::unregister(self.stream);
                self.destroy_when_idle(|| call!(Driver, cuStreamDestroy_v2(self.stream)));
            }
            let _ = call!(Driver, cuDevicePrimaryCtxRelease_v2(self.card.handle()));
        }
    }
}

/// Runs `work` in the relaxed capture mode. In the default mode, a wait or an allocation on this thread would
/// invalidate a graph capture on any other, even one on an unrelated stream.
fn with_relaxed_capture<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let mut mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
    // SAFETY: the call only swaps the thread's mode with `mode`.
    let mut swap = || unsafe { call!(Driver, cuThreadExchangeStreamCaptureMode(&raw mut mode)) };
    swap()?;
    let outcome = work();
    swap().and(outcome)
}

/// A stream that does not wait for other libraries' work on the default stream.
pub(super) fn new_stream() -> Result<sys::CUstream> {
    let mut stream = null_mut();
    // SAFETY: the call only writes `stream`.
    unsafe { call!(Driver, cuStreamCreate(&raw mut stream, sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32))? };
    Ok(stream)
}
