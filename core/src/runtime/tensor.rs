//! The untyped array that every algorithm is written against, so that each compiles once.

mod claims;
mod pending;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;

pub(crate) use claims::Snapshot;
use claims::{Claim, ClaimRecord};
use pending::Pending;
pub(crate) use pending::Recipe;

use super::device::Device;
use super::phase::keep_if_recording;
use super::ranges::KnownRanges;
use crate::backend::{Block, Buffer, View};
use crate::base::{DType, Layout, Result, check_shape, fail};

/// A layout over shared storage.
///
/// It stays private, because it trusts its callers. Whoever writes to a tensor must hold the only path to those
/// elements: the tensor is fresh, or [`Tensor::is_writable`] or [`Tensor::clear_for_writing`] has said so.
#[derive(Clone)]
pub(crate) struct Tensor {
    hold: Hold,
    pub(super) dtype: DType,
    pub(super) layout: Layout,
}

/// The elements that a tensor, and all that are derived from it, may read.
#[derive(Clone)]
enum Hold {
    Whole(Arc<Storage>),
    Part(Arc<Claim>),
}

struct Storage {
    memory: Held,
    bytes: usize,
    device: Device,
    ranges: KnownRanges,
    claims: Mutex<BTreeMap<u64, ClaimRecord>>,
    /// Whether the device checks if only small views are left.
    is_watched: AtomicBool,
}

enum Held {
    /// An empty array holds no memory.
    Nothing,
    Own(Block),
    Pending(Arc<Pending>),
    /// Another library's memory, which is never written.
    Borrowed(Buffer),
    /// The memory of a tensor that is not used until this storage is gone.
    Lent(Tensor),
}

impl Tensor {
    /// Allocates a dense, row-major tensor. The caller writes every element before anything reads it.
    pub fn uninit(device: &Device, dtype: DType, shape: &[usize]) -> Result<Self> {
        check_shape(shape, dtype)?;
        let bytes = shape.iter().product::<usize>() * dtype.size();
        device.with_room_for(bytes, || Self::uninit_as_is(device, dtype, shape))
    }

    /// [`Self::uninit`] of a shape that is checked, without first freeing what other arrays need not hold.
    fn uninit_as_is(device: &Device, dtype: DType, shape: &[usize]) -> Result<Self> {
        let layout = Layout::contiguous(shape);
        let bytes = layout.size() * dtype.size();
        let block = device.guarded(|| (bytes > 0).then(|| device.allocator().alloc(bytes)).transpose())?;
        Ok(Self::holding(device, dtype, block.map_or(Held::Nothing, Held::Own), layout))
    }

    pub fn borrowed(device: &Device, dtype: DType, buffer: Buffer, layout: Layout) -> Self {
        Self::holding(device, dtype, Held::Borrowed(buffer), layout)
    }

    fn holding(device: &Device, dtype: DType, memory: Held, layout: Layout) -> Self {
        let bytes = if let Held::Borrowed(buffer) = &memory { buffer.size() } else { layout.size() * dtype.size() };
        let ranges = KnownRanges::new(!matches!(memory, Held::Borrowed(_)));
        let storage = Storage {
            memory,
            bytes,
            device: device.clone(),
            ranges,
            claims: Mutex::default(),
            is_watched: false.into(),
        };
        Self { hold: Hold::Whole(Arc::new(storage)), dtype, layout }
    }

    /// These elements under a storage of their own, which its holder may write in place. This tensor must be
    /// writable, and must not be used until it is so again.
    pub fn lend(&self) -> Self {
        Self::holding(self.device(), self.dtype, Held::Lent(self.clone()), self.layout.clone())
    }

    /// The tensor that has [lent](Self::lend) this one its memory.
    pub fn lender(&self) -> Option<&Self> {
        if let Held::Lent(lender) = &self.storage().memory { Some(lender) } else { None }
    }

    pub fn ranges(&self) -> &KnownRanges {
        &self.storage().ranges
    }

    fn storage(&self) -> &Arc<Storage> {
        match &self.hold {
            Hold::Whole(storage) => storage,
            Hold::Part(claim) => &claim.storage,
        }
    }

    /// The size of all that this tensor is a view of.
    pub fn storage_bytes(&self) -> usize {
        self.storage().bytes
    }

    pub fn device(&self) -> &Device {
        &self.storage().device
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
        Self { hold: self.hold.clone(), dtype: self.dtype, layout }
    }

    pub fn shares_storage_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(self.storage(), other.storage())
    }

    #[inline]
    pub fn is_same_view(&self, other: &Self) -> bool {
        self.shares_storage_with(other) && self.layout.offset == other.layout.offset && self.layout == other.layout
    }

    /// Whether one was derived from the other, or both from a third, with no user's slice in between.
    pub fn is_copy_of(&self, other: &Self) -> bool {
        match (&self.hold, &other.hold) {
            (Hold::Whole(own), Hold::Whole(others)) => Arc::ptr_eq(own, others),
            (Hold::Part(own), Hold::Part(others)) => Arc::ptr_eq(own, others),
            (Hold::Whole(_), Hold::Part(_)) | (Hold::Part(_), Hold::Whole(_)) => false,
        }
    }

    pub fn is_only_holder(&self) -> bool {
        matches!(&self.hold, Hold::Whole(storage) if Arc::strong_count(storage) == 1)
    }

    pub(super) fn buffer(&self) -> Result<&Buffer> {
        let (buffer, pin) = match &self.storage().memory {
            Held::Own(block) => (block.buffer(), block.pin),
            Held::Pending(pending) => pending.block().map(|block| (block.buffer(), block.pin))?,
            Held::Borrowed(buffer) => (buffer, None),
            Held::Lent(lender) => return lender.buffer(),
            Held::Nothing => fail!(Internal, "an empty array has no buffer"),
        };
        keep_if_recording(pin, self);
        Ok(buffer)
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
