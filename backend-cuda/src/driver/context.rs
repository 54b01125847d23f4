//! A device's context and its compute stream.

use std::ffi::CStr;
use std::ptr::null_mut;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};
use ndkeel_core::{Error, ErrorKind, Result};

use super::Library;
use super::ffi::call;

/// A place in device memory.
pub type Address = u64;
/// Tells a kernel that an optional array is not wanted.
pub const NULL: Address = 0;

/// A share in a device's primary context, with the one stream that orders all computing.
pub struct Context {
    ordinal: i32,
    device: sys::CUdevice,
    context: sys::CUcontext,
    stream: sys::CUstream,
}

// SAFETY: the driver's handles may be used from any thread, and by several at once.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Context {
    pub fn open(ordinal: usize) -> Result<Self> {
        let (mut count, mut device, mut context) = (0, 0, null_mut());
        // SAFETY: each call only writes through the reference that it is given.
        let ordinal = unsafe {
            call!(Driver, cuInit(0))?;
            call!(Driver, cuDeviceGetCount(&raw mut count))?;
            let Some(ordinal) = i32::try_from(ordinal).ok().filter(|&ordinal| ordinal < count) else {
                let message = format!("there is no CUDA device {ordinal}: the driver shows {count}, numbered from 0");
                return Err(Error::new(ErrorKind::Unavailable, message));
            };
            call!(Driver, cuDeviceGet(&raw mut device, ordinal))?;
            Library::start_loading();
            call!(Driver, cuDevicePrimaryCtxRetain(&raw mut context, device))?;
            ordinal
        };
        let mut opened = Self { ordinal, device, context, stream: null_mut() };
        opened.bind()?;
        opened.stream = new_stream()?;
        Ok(opened)
    }

    /// Makes this the calling thread's context. Every way into the backend starts here.
    pub fn bind(&self) -> Result<()> {
        // SAFETY: the context is retained.
        unsafe { call!(Driver, cuCtxSetCurrent(self.context)) }
    }

    /// Binds for `work` alone. Another library's thread may come here through a deleter, and must keep its own card.
    pub fn visit<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut previous = null_mut();
        // SAFETY: the call only writes `previous`.
        unsafe { call!(Driver, cuCtxGetCurrent(&raw mut previous))? };
        let outcome = self.bind().and_then(|()| work());
        if !previous.is_null() && previous != self.context {
            // SAFETY: it was this thread's context a moment ago.
            unsafe { call!(Driver, cuCtxSetCurrent(previous))? };
        }
        outcome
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

    /// The fatal fault that the device has had, if any. Does not wait.
    pub fn fault(&self) -> Option<Error> {
        // SAFETY: the stream lives as long as `self`.
        let state = unsafe { call!(Driver, cuStreamQuery(self.stream)) };
        state.err().filter(|error| error.kind() == ErrorKind::DeviceLost)
    }

    /// For `Drop`: waits until queued work has stopped using a thing. If it cannot, the device is lost or the process
    /// is exiting, and the thing is best left alone. Tells whether all went well.
    pub fn destroy_when_idle(&self, destroy: impl FnOnce() -> Result<()>) -> bool {
        self.visit(|| self.sync().and_then(|()| destroy())).is_ok()
    }

    pub fn name(&self) -> Result<String> {
        let mut name = [0u8; 256];
        // SAFETY: the driver writes at most the length given.
        unsafe { call!(Driver, cuDeviceGetName(name.as_mut_ptr().cast(), 255, self.device))? };
        Ok(CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into())
    }

    fn attribute(&self, attribute: Attribute) -> Result<u32> {
        let mut value = 0i32;
        // SAFETY: the call only writes `value`.
        unsafe { call!(Driver, cuDeviceGetAttribute(&raw mut value, attribute, self.device))? };
        Ok(value.unsigned_abs())
    }

    /// 90 for compute capability 9.0.
    pub fn architecture(&self) -> Result<u32> {
        let major = self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        Ok(major * 10 + self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?)
    }

    pub fn cache_bytes(&self) -> Result<usize> {
        Ok(self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)? as usize)
    }

    pub fn processors(&self) -> Result<usize> {
        Ok(self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize)
    }

    /// How many threads the whole device runs at once.
    pub fn resident_threads(&self) -> Result<usize> {
        Ok(self.processors()? * self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)? as usize)
    }

    /// The free and the total bytes, as the driver counts them.
    pub fn memory(&self) -> Result<(u64, u64)> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: the call only writes the two counts.
        unsafe { call!(Driver, cuMemGetInfo_v2(&raw mut free, &raw mut total))? };
        Ok((free as u64, total as u64))
    }

    pub fn copy(&self, to: Address, from: Address, bytes: usize) -> Result<()> {
        // SAFETY: touches only device memory.
        unsafe { call!(Driver, cuMemcpyDtoDAsync_v2(to, from, bytes, self.stream)) }
    }

    pub fn zero(&self, start: Address, bytes: usize) -> Result<()> {
        // SAFETY: touches only device memory.
        unsafe { call!(Driver, cuMemsetD8Async(start, 0, bytes, self.stream)) }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: everything that used the stream or the context held a reference to `self`.
        unsafe {
            if !self.stream.is_null() {
                self.destroy_when_idle(|| call!(Driver, cuStreamDestroy_v2(self.stream)));
            }
            let _ = call!(Driver, cuDevicePrimaryCtxRelease_v2(self.device));
        }
    }
}

/// A stream that does not wait for other libraries' work on the default stream.
pub(super) fn new_stream() -> Result<sys::CUstream> {
    let mut stream = null_mut();
    // SAFETY: the call only writes `stream`.
    unsafe { call!(Driver, cuStreamCreate(&raw mut stream, sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32))? };
    Ok(stream)
}
