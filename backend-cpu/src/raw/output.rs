//! The operands that a job writes.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering::Relaxed};

use bytemuck::{Pod, cast_slice_mut};
use ndkeel_core::backend::View;
use ndkeel_core::backend::job::Indexed;
use ndkeel_core::{DType, Error, ErrorKind, Result};

use super::extent::{Extent, Patch, copy};
use super::input::{Input, ReadOperand};
use crate::parallel::{Chunks, SplitOff};

/// A field of a job that can be borrowed for writing.
pub trait WriteOperand<'a> {
    type Borrowed;

    /// # Safety
    ///
    /// Nothing else may read or write the elements while the result, or a reference from it, is in use.
    unsafe fn write(&'a self) -> Result<Self::Borrowed>;
}

/// A dense row-major array, or part of one, that one task owns. It splits along its first axis.
pub struct DenseOutput<'a> {
    rows: Chunks<'a, u8>,
    pub dtype: DType,
}

impl<'a> WriteOperand<'a> for View<'a> {
    type Borrowed = DenseOutput<'a>;

    unsafe fn write(&'a self) -> Result<DenseOutput<'a>> {
        if !self.is_contiguous() {
            return Err(Error::new(ErrorKind::Internal, "the output of a job is not dense"));
        }
        let row_bytes = self.shape().iter().skip(1).product::<usize>() * self.dtype().size();
        // SAFETY: the extent of a dense view holds its elements and no others, and the caller gives those to us.
        let bytes = unsafe { &mut *Extent::of(self, None)?.bytes };
        Ok(DenseOutput { rows: Chunks::new(bytes, row_bytes), dtype: self.dtype() })
    }
}

impl<'a, O: WriteOperand<'a>> WriteOperand<'a> for Option<O> {
    type Borrowed = Option<O::Borrowed>;

    unsafe fn write(&'a self) -> Result<Self::Borrowed> {
        // SAFETY: the caller's promise is passed on.
        self.as_ref().map(|output| unsafe { output.write() }).transpose()
    }
}

impl<'a> WriteOperand<'a> for [View<'a>; 2] {
    type Borrowed = [DenseOutput<'a>; 2];

    unsafe fn write(&'a self) -> Result<Self::Borrowed> {
        // SAFETY: the caller's promise covers each view, so they are apart.
        unsafe { Ok([self[0].write()?, self[1].write()?]) }
    }
}

impl<'a> DenseOutput<'a> {
    /// The memory as elements of any size.
    #[inline]
    pub fn into_elements<T: Pod>(self) -> &'a mut [T] {
        self.into_wanted().unwrap_or_default()
    }

    /// The elements, unless this stands for an output that the job does not want.
    #[inline]
    pub fn into_wanted<T: Pod>(self) -> Option<&'a mut [T]> {
        (!self.rows.elements.is_empty()).then(|| cast_slice_mut(self.rows.elements))
    }

    /// The part at `index` along the first axis.
    #[inline]
    pub fn at(&mut self, index: usize) -> DenseOutput<'_> {
        let len = self.rows.chunk_len;
        DenseOutput { rows: Chunks::new(&mut self.rows.elements[index * len..][..len], len), dtype: self.dtype }
    }
}

/// Stands for an output that the job does not want. It is empty at every index.
impl Default for DenseOutput<'_> {
    fn default() -> Self {
        Self { rows: Chunks::new(&mut [], 0), dtype: DType::U8 }
    }
}

impl SplitOff for DenseOutput<'_> {
    fn split_off(&mut self, at: usize) -> Self {
        Self { rows: self.rows.split_off(at), dtype: self.dtype }
    }
}

/// An output of a map, which may be strided, and may be an input too. No type can split that, so tasks share it, and
/// each write is `unsafe`.
#[derive(Clone, Copy)]
pub struct SharedOutput<'a> {
    extent: Extent,
    pub shape: &'a [usize],
    pub strides: &'a [isize],
    borrow: PhantomData<&'a mut [u8]>,
}

impl<'a> SharedOutput<'a> {
    pub fn from_dense(bytes: &'a mut [u8], shape: &'a [usize], strides: &'a [isize]) -> Self {
        Self { extent: Extent { bytes, origin: 0 }, shape, strides, borrow: PhantomData }
    }

    /// # Safety
    ///
    /// `view` must be an output of the running map.
    pub unsafe fn of(view: &'a View) -> Result<Self> {
        Ok(Self { extent: Extent::of(view, None)?, shape: view.shape(), strides: view.strides(), borrow: PhantomData })
    }

    /// Whether `input` is this very view. Any other input of a map has no element in common with it.
    pub fn is(self, input: &Input) -> bool {
        self.extent.origin_address() == input.extent.origin_address()
    }

    /// The bytes of a dense patch.
    ///
    /// # Safety
    ///
    /// Nothing else may read or write the patch while the slice is in use.
    pub unsafe fn patch_bytes(self, patch: Patch, element_size: usize) -> &'a mut [u8] {
        let (offset, len) = patch.in_bytes(element_size);
        // SAFETY: the bytes are in bounds and initialised, and the caller has them to itself.
        unsafe { &mut *self.extent.locate(offset, len) }
    }

    /// Fills the patch from rows that start `pitch` apart in `source`.
    ///
    /// # Safety
    ///
    /// Nothing else may read or write the patch meanwhile, and `source` must be no part of it.
    pub unsafe fn fill_patch<T: Pod>(self, patch: Patch, source: &[T], pitch: usize) {
        let packed = patch.packed_strides(pitch, source.len());
        // SAFETY: both sides are in bounds, and the caller has the patch to itself.
        unsafe { copy(patch.shape, source.as_ptr(), packed, self.extent.locate_patch(patch), patch.strides) }
    }
}

/// The target of a scatter. Indices are data, and a wrong `sort` makes them repeat, so stores are atomic: two tasks
/// that write one element leave a wrong value, but do not race. Relaxed stores compile to plain ones.
#[derive(Clone, Copy)]
pub struct IndexedOutput<'a> {
    /// Reaches along the whole indexed axis.
    extent: Extent,
    pub indices: Input<'a>,
}

impl<'a> WriteOperand<'a> for Indexed<'a> {
    type Borrowed = IndexedOutput<'a>;

    unsafe fn write(&'a self) -> Result<IndexedOutput<'a>> {
        let extent = Extent::of(&self.base, Some((self.len, self.stride)))?;
        // SAFETY: the indices are an input of the job whose output the caller gives us.
        Ok(IndexedOutput { extent, indices: unsafe { self.indices.read() }? })
    }
}

impl IndexedOutput<'_> {
    #[inline(always)]
    pub fn store<T: AtomicElement>(&self, offset: isize, value: T) {
        // SAFETY: the element is in bounds and aligned, and this method is the only access to it while `self` lives.
        unsafe { T::store(self.extent.locate::<T>(offset, 1).cast(), value) }
    }
}

/// The bits of an element, stored by one atomic operation for each word.
pub trait AtomicElement: Pod {
    /// # Safety
    ///
    /// `place` must be aligned and writable, and any other access to it meanwhile must be by this function.
    unsafe fn store(place: *mut Self, value: Self);
}

macro_rules! atomic_elements {
    ($($word:ty: $atomic:ty),+) => {$(
        impl AtomicElement for $word {
            #[inline(always)]
            unsafe fn store(place: *mut Self, value: Self) {
                const { assert!(align_of::<$atomic>() == align_of::<Self>()) };
                // SAFETY: the caller promises what `from_ptr` asks.
                unsafe { <$atomic>::from_ptr(place) }.store(value, Relaxed);
            }
        }
    )+};
}
atomic_elements!(u8: AtomicU8, u16: AtomicU16, u32: AtomicU32, u64: AtomicU64);

impl AtomicElement for [u64; 2] {
    #[inline(always)]
    unsafe fn store(place: *mut Self, [first, second]: Self) {
        // SAFETY: the caller's promise covers both words.
        unsafe {
            u64::store(place.cast(), first);
            u64::store(place.cast::<u64>().add(1), second);
        }
    }
}
