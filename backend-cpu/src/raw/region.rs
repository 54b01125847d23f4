//! Typed access to a job's buffers.
//!
//! Bounds and alignment are checked here, on every access. Exclusivity cannot be, so it is the one rule that the rest
//! of the crate must keep:
//!
//! **Write only to a job's outputs, and give each element of them to one task and one live slice at a time.**
//!
//! The `Backend` contract supplies the rest: while a job runs, nobody else writes its inputs or touches its outputs.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range};

use bytemuck::Pod;
use faer::MatRef;
use ndkeel_core::Result;
use ndkeel_core::backend::{Block, Buffer, Memory, View};

use super::Allocation;

/// Rows shorter than this are copied by a loop that runs down the columns.
const SHORT_ROW: usize = 8;

/// An allocation, and an origin in it from which elements are counted.
#[derive(Clone, Copy)]
pub struct Region<'a> {
    bytes: *mut [u8],
    origin: usize,
    buffer: PhantomData<&'a Buffer>,
}

// SAFETY: the bytes belong to no thread, and by the module's rule tasks never race on them.
unsafe impl Send for Region<'_> {}
// SAFETY: likewise.
unsafe impl Sync for Region<'_> {}

/// A strided rectangle of elements. It is never empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Patch {
    /// From the origin to the first element.
    pub offset: isize,
    pub shape: [usize; 2],
    pub strides: [isize; 2],
}

impl<'a> Region<'a> {
    /// With the origin `origin` bytes into the buffer's storage.
    pub fn new(buffer: &'a Buffer, origin: usize) -> Result<Self> {
        Ok(Self { bytes: buffer.storage::<Allocation>()?.bytes(), origin, buffer: PhantomData })
    }

    /// With the origin at the view's first element.
    pub fn of(view: &View<'a>) -> Result<Self> {
        Self::new(view.buffer(), view.byte_offset())
    }

    pub fn shares_allocation(self, other: Self) -> bool {
        std::ptr::addr_eq(self.bytes, other.bytes)
    }

    /// With the origin moved by `offset` elements.
    #[inline(always)]
    pub fn at<T>(self, offset: isize) -> Self {
        Self { origin: self.origin.wrapping_add_signed(offset.wrapping_mul(size_of::<T>().cast_signed())), ..self }
    }

    #[inline(always)]
    pub fn slice<T: Pod>(self, range: Range<usize>) -> &'a [T] {
        // SAFETY: the elements are in bounds, aligned and initialised, any bits are a `T`, and by the module's rule
        // nothing writes them while the slice lives.
        unsafe { &*self.locate(range) }
    }

    #[inline(always)]
    pub fn slice_mut<T: Pod>(self, range: Range<usize>) -> &'a mut [T] {
        // SAFETY: as in `slice`, and by the module's rule nothing else reads them either.
        unsafe { &mut *self.locate(range) }
    }

    /// Hints that `bytes` bytes, from element `first` on, will be used soon. They need not be in the allocation.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables, reason = "only x86 has a stable hint"))]
    pub fn prefetch<T>(self, first: usize, bytes: usize) {
        #[cfg(target_arch = "x86_64")]
        for offset in (0..bytes).step_by(super::CACHE_LINE) {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            let address = self.bytes.cast::<T>().wrapping_add(first).wrapping_byte_add(self.origin + offset);
            // SAFETY: every x86-64 has the instruction, which accesses nothing and never faults.
            unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) };
        }
    }

    /// The patch as a matrix.
    pub fn matrix<T: Pod>(self, patch: Patch) -> MatRef<'a, T> {
        let Patch { shape: [rows, columns], strides: [down, across], .. } = patch;
        // SAFETY: as in `slice`, for every element of the patch.
        unsafe { MatRef::from_raw_parts(self.locate_patch(patch), rows, columns, down, across) }
    }

    /// Copies the patch into rows that start `pitch` apart in `target`.
    pub fn read<T: Pod>(self, patch: Patch, target: &mut [T], pitch: usize) {
        let dense = patch.packed(pitch, target.len());
        // SAFETY: both sides are in bounds. `target` is borrowed exclusively, so it is no part of the patch.
        unsafe { copy(patch.shape, self.locate_patch(patch), patch.strides, target.as_mut_ptr(), dense) }
    }

    /// Fills the patch from rows that start `pitch` apart in `source`.
    pub fn write<T: Pod>(self, patch: Patch, source: &[T], pitch: usize) {
        let dense = patch.packed(pitch, source.len());
        // SAFETY: both sides are in bounds, and by the module's rule the patch is this task's alone.
        unsafe { copy(patch.shape, source.as_ptr(), dense, self.locate_patch(patch), patch.strides) }
    }

    #[inline(always)]
    fn locate<T>(self, range: Range<usize>) -> *mut [T] {
        let room = self.bytes.len().checked_sub(self.origin).map(|bytes| bytes / size_of::<T>());
        assert!(range.start <= range.end && Some(range.end) <= room, "access outside an allocation");
        let first = self.bytes.cast::<T>().wrapping_byte_add(self.origin).wrapping_add(range.start);
        assert!(first.is_aligned());
        std::ptr::slice_from_raw_parts_mut(first, range.len())
    }

    /// The patch's first element, having checked the span from its lowest to its highest.
    #[inline]
    fn locate_patch<T>(self, patch: Patch) -> *mut T {
        let (mut below, mut span) = (0usize, 1usize);
        for (len, stride) in patch.shape.into_iter().zip(patch.strides) {
            let reach = len.wrapping_sub(1).saturating_mul(stride.unsigned_abs());
            below = below.saturating_add(if stride < 0 { reach } else { 0 });
            span = span.saturating_add(reach);
        }
        let lowest = self.at::<T>(patch.offset.wrapping_sub_unsigned(below));
        lowest.locate::<T>(0..span).cast::<T>().wrapping_add(below)
    }
}

impl Patch {
    /// The strides of rows `pitch` apart, having checked that they fit in `len` elements.
    #[inline]
    fn packed(self, pitch: usize, len: usize) -> [isize; 2] {
        let [rows, columns] = self.shape;
        assert!(rows.wrapping_sub(1).saturating_mul(pitch).saturating_add(columns) <= len);
        [pitch.cast_signed(), 1]
    }
}

/// Copies one strided rectangle to another.
///
/// # Safety
///
/// All of `source` must be readable and all of `target` writable, and they must not overlap.
unsafe fn copy<T: Copy>(
    mut shape: [usize; 2],
    source: *const T,
    mut source_strides: [isize; 2],
    target: *mut T,
    mut target_strides: [isize; 2],
) {
    if shape[1] < SHORT_ROW && shape[1] < shape[0] {
        shape.reverse();
        source_strides.reverse();
        target_strides.reverse();
    }
    let [rows, len] = shape;
    for row in 0..rows.cast_signed() {
        // SAFETY: every element addressed belongs to its rectangle.
        unsafe {
            let (source, target) = (source.offset(row * source_strides[0]), target.offset(row * target_strides[0]));
            let columns = 0..len.cast_signed();
            match (source_strides[1], target_strides[1]) {
                (1, 1) => target.copy_from_nonoverlapping(source, len),
                (0, 1) => std::slice::from_raw_parts_mut(target, len).fill(*source),
                (-1, 1) => columns.for_each(|column| *target.offset(column) = *source.offset(-column)),
                (from, to) => columns.for_each(|column| *target.offset(column * to) = *source.offset(column * from)),
            }
        }
    }
}

/// Working space that counts against the budget. It starts with arbitrary values.
pub struct Scratch<T> {
    elements: *mut [T],
    _block: Block,
}

impl<T: Pod> Scratch<T> {
    pub fn new(memory: &Memory, len: usize) -> Result<Self> {
        let block = memory.alloc(len.saturating_mul(size_of::<T>()))?;
        let elements = Region::new(block.buffer(), block.buffer().start())?.locate(0..len);
        Ok(Self { elements, _block: block })
    }

    /// For tasks to share, as they do an output.
    pub fn region(&mut self) -> Region<'_> {
        let bytes = std::ptr::slice_from_raw_parts_mut(self.elements.cast(), self.elements.len() * size_of::<T>());
        Region { bytes, origin: 0, buffer: PhantomData }
    }
}

impl<T> Deref for Scratch<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: `new` located the elements in the block, which is this value's alone.
        unsafe { &*self.elements }
    }
}

impl<T> DerefMut for Scratch<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`.
        unsafe { &mut *self.elements }
    }
}
