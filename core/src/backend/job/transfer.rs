//! Copies between the host and a device.

use crate::backend::Buffer;
use crate::base::Result;

/// Copies `source` into `target`. The host memory is free again when the method returns.
#[derive(Debug)]
#[non_exhaustive]
pub struct Upload<'a> {
    target: &'a Buffer,
    offset: usize,
    source: &'a [u8],
}

impl<'a> Upload<'a> {
    /// An upload to `offset` bytes into `target`, for wrappers that fill memory themselves.
    ///
    /// # Safety
    ///
    /// No other thread may use those bytes of `target` meanwhile.
    #[expect(unsafe_code, reason = "the caller answers for exclusive access")]
    pub unsafe fn new(target: &'a Buffer, offset: usize, source: &'a [u8]) -> Result<Self> {
        Self::checked(target, offset, source)
    }

    pub(crate) fn checked(target: &'a Buffer, offset: usize, source: &'a [u8]) -> Result<Self> {
        target.check_range(offset, source.len())?;
        Ok(Self { target, offset, source })
    }

    /// The buffer written.
    pub fn target(&self) -> &'a Buffer {
        self.target
    }

    /// Where to write in the target's storage, with [`Buffer::start`] counted in.
    pub fn byte_offset(&self) -> usize {
        self.target.start() + self.offset
    }

    /// The bytes to write.
    pub fn source(&self) -> &'a [u8] {
        self.source
    }
}

/// Fills `target` from `source`.
#[derive(Debug)]
#[non_exhaustive]
pub struct Download<'a> {
    source: &'a Buffer,
    offset: usize,
    target: &'a mut [u8],
}

impl<'a> Download<'a> {
    /// A download from `offset` bytes into `source`, for wrappers that inspect memory themselves.
    ///
    /// # Safety
    ///
    /// Those bytes of `source` must have been written, and no other thread may write them meanwhile.
    #[expect(unsafe_code, reason = "the caller answers for the absence of writers")]
    pub unsafe fn new(source: &'a Buffer, offset: usize, target: &'a mut [u8]) -> Result<Self> {
        Self::checked(source, offset, target)
    }

    pub(crate) fn checked(source: &'a Buffer, offset: usize, target: &'a mut [u8]) -> Result<Self> {
        source.check_range(offset, target.len())?;
        Ok(Self { source, offset, target })
    }

    /// The buffer read.
    pub fn source(&self) -> &'a Buffer {
        self.source
    }

    /// Where to read in the source's storage, with [`Buffer::start`] counted in.
    pub fn byte_offset(&self) -> usize {
        self.source.start() + self.offset
    }

    /// The host memory to fill.
    pub fn target(&mut self) -> &mut [u8] {
        self.target
    }
}
