//! Sharing host memory with other libraries. Jobs finish before they return, so there is nothing to order.

#![expect(unsafe_code, reason = "foreign pointers cannot be checked")]

use std::ptr::NonNull;

use ndkeel_core::Result;
use ndkeel_core::backend::{Buffer, Sharing};

use crate::backend::CpuBackend;
use crate::raw::HostAllocation;

/// DLPack's `kDLCPU`.
const DEVICE_TYPE: i32 = 1;

// SAFETY: an allocation's bytes are where it says, on the host.
unsafe impl Sharing for CpuBackend {
    fn place(&self) -> (i32, i32) {
        (DEVICE_TYPE, 0)
    }

    fn address(&self, buffer: &Buffer) -> Result<*mut u8> {
        Ok(buffer.storage::<HostAllocation>()?.bytes().cast())
    }

    unsafe fn adopt(&self, start: NonNull<u8>, bytes: usize, owner: Box<dyn Send + Sync>) -> Result<Buffer> {
        let memory = std::ptr::slice_from_raw_parts_mut(start.as_ptr(), bytes);
        // SAFETY: the caller vouches for the memory.
        Ok(Buffer::new(unsafe { HostAllocation::borrowed(memory, owner) }, bytes))
    }
}
