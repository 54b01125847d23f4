//! The untyped array that every algorithm is written against, so that each compiles once.

use std::sync::Arc;

use super::device::Device;
use crate::backend::{Block, Buffer, View};
use crate::base::{DType, Layout, Result, check_shape, fail};

/// A layout over shared storage.
///
/// It stays private, because it trusts its callers. Whoever writes to a tensor must hold the only path to its storage:
/// either the tensor is fresh, or [`Tensor::is_writable`].
#[derive(Clone)]
pub(crate) struct Tensor {
    storage: Arc<Storage>,
    pub(super) dtype: DType,
    pub(super) layout: Layout,
}

struct Storage {
    memory: Held,
    device: Device,
}

enum Held {
    /// An empty array holds no memory.
    Nothing,
    Own(Block),
    /// Another library's memory, which is never written.
    Borrowed(Buffer),
}

impl Tensor {
    /// Allocates a dense, row-major tensor. The caller writes every element before anything reads it.
    pub fn uninit(device: &Device, dtype: DType, shape: &[usize]) -> Result<Self> {
        check_shape(shape, dtype)?;
        let layout = Layout::contiguous(shape);
        let bytes = layout.size() * dtype.size();
        let block = device.guarded(|| (bytes > 0).then(|| device.allocator().alloc(bytes)).transpose())?;
        let memory = block.map_or(Held::Nothing, Held::Own);
        Ok(Self { storage: Arc::new(Storage { memory, device: device.clone() }), dtype, layout })
    }

    pub fn borrowed(device: &Device, dtype: DType, buffer: Buffer, layout: Layout) -> Self {
        Self { storage: Arc::new(Storage { memory: Held::Borrowed(buffer), device: device.clone() }), dtype, layout }
    }

    pub fn device(&self) -> &Device {
        &self.storage.device
    }

    pub fn dtype(&self) -> DType {
        self.dtype
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn shape(&self) -> &[usize] {
        &self.layout.shape
    }

    pub fn rank(&self) -> usize {
        self.layout.rank()
    }

    pub fn size(&self) -> usize {
        self.layout.size()
    }

    /// Another view of the same storage.
    pub fn with_layout(&self, layout: Layout) -> Self {
        Self { storage: self.storage.clone(), dtype: self.dtype, layout }
    }

    pub fn is_same_view(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.storage, &other.storage) && self.layout == other.layout
    }

    /// Whether its elements are distinct, and nothing shares its storage but `own_copies` that the caller holds.
    pub fn is_writable(&self, own_copies: usize) -> bool {
        let alone = Arc::strong_count(&self.storage) == 1 + own_copies;
        // Orders the write after all that the threads which dropped their copies did.
        std::sync::atomic::fence(std::sync::atomic::Ordering::Acquire);
        alone && !matches!(self.storage.memory, Held::Borrowed(_)) && self.layout.has_distinct_elements()
    }

    pub(super) fn buffer(&self) -> Result<&Buffer> {
        match &self.storage.memory {
            Held::Own(block) => Ok(block.buffer()),
            Held::Borrowed(buffer) => Ok(buffer),
            Held::Nothing => fail!(Internal, "an empty array has no buffer"),
        }
    }

    /// This tensor as a job's operand.
    pub fn view(&self) -> Result<View<'_>> {
        self.view_as(self.layout.clone())
    }

    pub fn view_as(&self, layout: Layout) -> Result<View<'_>> {
        View::new(self.buffer()?, self.dtype, layout)
    }

    /// This tensor as a job's operand, under a shape that needs no copy.
    pub fn view_shaped(&self, shape: &[usize]) -> Result<View<'_>> {
        match self.layout.reshape(shape) {
            Some(layout) => self.view_as(layout),
            None => fail!(Internal, "{:?} cannot be viewed as {shape:?}", self.layout),
        }
    }
}

pub(crate) fn check_same_device(a: &Device, b: &Device) -> Result<()> {
    if a != b {
        let (a, b) = (&a.info().name, &b.info().name);
        let twice = if a == b { ", opened separately" } else { "" };
        fail!(DeviceMismatch, "the operands are on {a} and on {b}{twice}; move one with `to_device`");
    }
    Ok(())
}
