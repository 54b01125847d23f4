//! The adapter's limits on sizes, and the errors that name them.

use ndkeel_core::{Error, ErrorKind, Result};

/// The widest access of any kernel, in bytes. Buffers and bindings are whole multiples of it.
pub const GRANULE: usize = 16;

/// The limits on buffers and bindings that a device was opened with.
pub struct BufferLimits {
    max_buffer: u64,
    max_binding: u64,
    binding_alignment: usize,
}

impl BufferLimits {
    pub fn new(limits: &wgpu::Limits) -> Self {
        Self {
            max_buffer: limits.max_buffer_size,
            max_binding: limits.max_storage_buffer_binding_size,
            binding_alignment: limits.min_storage_buffer_offset_alignment as usize,
        }
    }

    /// The size of a buffer that holds `bytes`, or `SizeLimit`.
    pub fn buffer_size(&self, bytes: usize) -> Result<u64> {
        let size = (bytes as u64).next_multiple_of(GRANULE as u64);
        if size > self.max_buffer {
            return Err(past_limit("an array", size, "max_buffer_size", self.max_buffer));
        }
        Ok(size)
    }

    /// A binding starts at a multiple of this many bytes.
    pub fn binding_alignment(&self) -> usize {
        self.binding_alignment.max(GRANULE)
    }

    /// The most bytes that an operand may span, wherever it starts.
    pub fn max_operand_bytes(&self) -> usize {
        usize::try_from(self.max_binding).unwrap_or(usize::MAX).min(1 << 31) - self.binding_alignment - 2 * GRANULE
    }

    /// The error for an operand that spans more than [`Self::max_operand_bytes`].
    pub fn past_binding(&self, bytes: usize) -> Error {
        past_limit("an operand", bytes as u64, "max_storage_buffer_binding_size", self.max_binding)
    }
}

fn past_limit(what: &str, bytes: u64, name: &str, limit: u64) -> Error {
    let message = format!("{what} of {bytes} bytes is past this wgpu adapter's limit of {limit} ({name})");
    Error::new(ErrorKind::SizeLimit, message)
}
