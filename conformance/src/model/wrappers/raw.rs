//! An interceptor's own access to device memory.
#![expect(unsafe_code, reason = "interceptors fill and inspect memory themselves")]

use ndkeel::backend::job::{Download, Upload};
use ndkeel::backend::{Buffer, View};
use ndkeel::{Backend, DType, Result};

/// The backend inside a wrapper. It takes no jobs, so that an interceptor cannot run one twice at once.
#[derive(Clone, Copy)]
pub struct Inner<'a>(&'a dyn Backend);

impl<'a> Inner<'a> {
    pub fn new(backend: &'a dyn Backend) -> Self {
        Self(backend)
    }

    pub fn alloc(self, bytes: usize) -> Result<Buffer> {
        self.0.alloc(bytes)
    }
}

/// # Safety
///
/// No other thread may use the bytes meanwhile, and any array that they belong to must stay valid.
pub unsafe fn write(backend: Inner, buffer: &Buffer, offset: usize, bytes: &[u8]) -> Result<()> {
    // SAFETY: the caller's promise.
    backend.0.upload(&unsafe { Upload::new(buffer, offset, bytes) }?)
}

/// A fresh allocation in which every byte is `filler`.
pub fn alloc_filled(backend: Inner, bytes: usize, filler: u8) -> Result<Buffer> {
    let (buffer, content) = (backend.alloc(bytes)?, vec![filler; bytes]);
    // SAFETY: nothing else has seen the buffer.
    unsafe { write(backend, &buffer, 0, &content) }?;
    Ok(buffer)
}

/// # Safety
///
/// The bytes must be initialised, and no other thread may write them meanwhile.
pub unsafe fn read(backend: Inner, buffer: &Buffer, offset: usize, len: usize) -> Result<Vec<u8>> {
    let mut bytes = vec![0; len];
    // SAFETY: the caller's promise.
    backend.0.download(&mut unsafe { Download::new(buffer, offset, &mut bytes) }?)?;
    Ok(bytes)
}

/// The bytes of a dense view.
///
/// # Safety
///
/// As for [`read`].
pub unsafe fn read_view(backend: Inner, view: &View) -> Result<Vec<u8>> {
    // SAFETY: the caller's promise.
    unsafe { read(backend, view.buffer(), offset_in_buffer(view), view.size() * view.dtype().size()) }
}

/// Changes the bytes of a dense view, of a dtype for which any bytes are valid.
///
/// # Safety
///
/// The view must be an output of the job in hand, which the backend has queued.
pub unsafe fn edit_output(backend: Inner, view: &View, edit: impl FnOnce(&mut [u8])) -> Result<()> {
    assert!(view.is_contiguous() && view.dtype() != DType::Bool, "the output cannot be edited as bytes");
    // SAFETY: the job has initialised its output, which nothing else uses before the job returns.
    let mut bytes = unsafe { read_view(backend, view) }?;
    edit(&mut bytes);
    // SAFETY: as above, and any bytes are valid elements.
    unsafe { write(backend, view.buffer(), offset_in_buffer(view), &bytes) }
}

fn offset_in_buffer(view: &View) -> usize {
    view.byte_offset() - view.buffer().start()
}
