//! Moving elements between the host and a device.

use bytemuck::Pod;

use super::Tensor;
use crate::backend::job::{Download, Upload};
use crate::backend::{ask_for_huge_pages, host};
use crate::error::fail;
use crate::{Device, Element, Result};

/// Bounds the host memory that a transfer needs besides its source and target.
const CHUNK_BYTES: usize = 64 << 20;

impl Tensor {
    /// Host memory for a transfer. On the CPU, the device's caches may be what is in the way.
    pub fn host_zeros<T: Pod>(&self, len: usize) -> Result<Vec<T>> {
        self.device().allocator().with_room(|| host::zeros(len))
    }

    /// Writes `bytes` over the elements from row-major position `first` on.
    pub fn upload(&self, first: usize, bytes: &[u8]) -> Result<()> {
        let offset = self.dense_offset(first, bytes.len())?;
        if bytes.is_empty() {
            return Ok(());
        }
        let job = Upload::checked(self.buffer()?, offset, bytes)?;
        self.device().submit(|backend, _| backend.upload(&job))
    }

    /// Fills `bytes` with the elements from row-major position `first` on.
    pub fn download(&self, first: usize, bytes: &mut [u8]) -> Result<()> {
        let offset = self.dense_offset(first, bytes.len())?;
        if bytes.is_empty() {
            return self.device().guarded(|| Ok(()));
        }
        ask_for_huge_pages(bytes);
        let mut job = Download::checked(self.buffer()?, offset, bytes)?;
        self.device().wait(|backend| backend.download(&mut job))
    }

    fn dense_offset(&self, first: usize, bytes: usize) -> Result<usize> {
        if !self.layout.is_contiguous() || first + bytes.div_ceil(self.dtype.size()) > self.size() {
            fail!(Internal, "{bytes} bytes from element {first} are not a run of {:?}", self.layout);
        }
        Ok((self.layout.offset + first) * self.dtype.size())
    }

    /// Writes all elements from an iterator in row-major order, a chunk at a time.
    pub fn upload_from<T: Element>(&self, mut values: impl Iterator<Item = T>) -> Result<()> {
        let chunk_len = CHUNK_BYTES / size_of::<T>();
        let mut chunk = T::from_raw(self.host_zeros(chunk_len.min(self.size()))?);
        for first in (0..self.size()).step_by(chunk_len) {
            chunk.clear();
            chunk.extend(values.by_ref().take(chunk_len));
            self.upload(first, T::as_bytes(&chunk))?;
        }
        Ok(())
    }

    /// Values from the host, on this tensor's device.
    pub fn vector_beside<T: Element>(&self, values: impl ExactSizeIterator<Item = T>) -> Result<Self> {
        let vector = Self::uninit(self.device(), T::DTYPE, &[values.len()])?;
        vector.upload_from(values).map(|()| vector)
    }

    /// Hands the elements to `sink` in row-major order, a chunk at a time, each with its first position.
    pub fn download_chunks(&self, mut sink: impl FnMut(usize, &[u8]) -> Result<()>) -> Result<()> {
        let dense = self.contiguous()?;
        let chunk_len = CHUNK_BYTES / self.dtype.size();
        let mut chunk = self.host_zeros(chunk_len.min(self.size()) * self.dtype.size())?;
        for first in (0..self.size()).step_by(chunk_len) {
            let bytes = &mut chunk[..chunk_len.min(self.size() - first) * self.dtype.size()];
            dense.download(first, bytes)?;
            sink(first, bytes)?;
        }
        Ok(())
    }

    /// `T` must be this tensor's type.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        let dense = self.contiguous()?;
        let mut raw = self.host_zeros::<T::Raw>(self.size())?;
        dense.download(0, bytemuck::cast_slice_mut(&mut raw))?;
        Ok(T::from_raw(raw))
    }

    /// `T` must be this tensor's type.
    pub fn item<T: Element>(&self) -> Result<T> {
        if self.size() != 1 {
            fail!(Shape, "the array has {} elements, not one; slice or reduce it, or use `to_vec`", self.size());
        }
        Ok(self.to_vec()?[0])
    }

    pub fn to_device(&self, device: &Device) -> Result<Self> {
        if device == self.device() {
            return Ok(self.clone());
        }
        let out = Self::uninit(device, self.dtype, self.shape())?;
        self.download_chunks(|first, bytes| out.upload(first, bytes))?;
        Ok(out)
    }
}
