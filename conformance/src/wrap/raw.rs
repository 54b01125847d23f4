//! A wrapper's own access to device memory.
//!
//! Layers use these only on bytes that no other thread can reach: an allocation that has not been handed out, its
//! guard bands, or the operands of the job in hand.
#![expect(unsafe_code, reason = "wrappers fill and inspect memory themselves")]

use ndkeel::backend::job::{Download, Upload};
use ndkeel::backend::{Buffer, View};
use ndkeel::{Backend, Result};

pub(super) fn write(backend: &dyn Backend, buffer: &Buffer, offset: usize, bytes: &[u8]) -> Result<()> {
    // SAFETY: no other thread uses these bytes; see the module.
    backend.upload(&unsafe { Upload::new(buffer, offset, bytes) }?)
}

pub(super) fn read(backend: &dyn Backend, buffer: &Buffer, offset: usize, len: usize) -> Result<Vec<u8>> {
    let mut bytes = vec![0; len];
    // SAFETY: layers read only what they, or a job that has returned, wrote; no other thread writes it.
    backend.download(&mut unsafe { Download::new(buffer, offset, &mut bytes) }?)?;
    Ok(bytes)
}

/// Overwrites the leading elements of a job's dense output.
pub(super) fn overwrite(backend: &dyn Backend, view: &View, bytes: &[u8]) -> Result<()> {
    write(backend, view.buffer(), view.byte_offset() - view.buffer().start(), bytes)
}

/// Splits a fresh allocation into the part to hand out, and the whole, which the layer keeps to itself.
pub(super) fn carve(whole: Buffer, start: usize, size: usize) -> Result<(Buffer, Buffer)> {
    // SAFETY: this is the only window on the allocation that is handed out.
    Ok((unsafe { whole.window(start, size) }?, whole))
}
