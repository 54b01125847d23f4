//! The operands that a job reads.

use bytemuck::Pod;
use faer::MatRef;
use ndkeel_core::Result;
use ndkeel_core::backend::job::{Expression, Indexed};
use ndkeel_core::backend::{Program, Scalar, View};
use smallvec::SmallVec;

use super::extent::{Extent, Patch, copy};

/// A field of a job that can be borrowed for reading.
pub trait ReadOperand<'a> {
    type Borrowed;

    /// # Safety
    ///
    /// No element may be written while it is read through the result, or while a reference from that lives.
    unsafe fn read(&'a self) -> Result<Self::Borrowed>;
}

/// A strided array that any number of tasks may read.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub view: &'a View<'a>,
    pub(super) extent: Extent,
}

impl<'a> ReadOperand<'a> for View<'a> {
    type Borrowed = Input<'a>;

    unsafe fn read(&'a self) -> Result<Input<'a>> {
        Ok(Input { view: self, extent: Extent::of(self, None)? })
    }
}

impl<'a> Input<'a> {
    /// The `len` elements from `offset` on.
    #[inline(always)]
    pub fn slice<T: Pod>(self, offset: isize, len: usize) -> &'a [T] {
        // SAFETY: the elements are in bounds, aligned and initialised, any bits are a `T`, and the caller of `read`
        // has ruled out writers.
        unsafe { &*self.extent.locate(offset, len) }
    }

    /// All of a dense array, as elements of any size.
    pub fn elements<T: Pod>(self) -> &'a [T] {
        self.slice(0, self.extent.bytes.len() / size_of::<T>())
    }

    /// The bytes of a dense patch.
    pub fn patch_bytes(self, patch: Patch) -> &'a [u8] {
        let (offset, len) = patch.in_bytes(self.view.dtype().size());
        self.slice(offset, len)
    }

    pub fn patch_matrix<T: Pod>(self, patch: Patch) -> MatRef<'a, T> {
        let Patch { shape: [rows, columns], strides: [down, across], .. } = patch;
        // SAFETY: as in `slice`, for every element of the patch.
        unsafe { MatRef::from_raw_parts(self.extent.locate_patch(patch), rows, columns, down, across) }
    }

    /// Copies the patch into rows that start `pitch` apart in `target`.
    pub fn copy_patch<T: Pod>(self, patch: Patch, target: &mut [T], pitch: usize) {
        let packed = patch.packed_strides(pitch, target.len());
        // SAFETY: both sides are in bounds. `target` is borrowed exclusively, so it is no part of the patch.
        unsafe { copy(patch.shape, self.extent.locate_patch(patch), patch.strides, target.as_mut_ptr(), packed) }
    }
}

/// An [`Expression`] whose arrays are borrowed.
pub struct BoundExpression<'a> {
    pub program: &'a Program,
    pub shape: &'a [usize],
    pub inputs: SmallVec<[Input<'a>; Program::MAX_INPUTS]>,
    pub scalars: &'a [Scalar],
}

impl<'a> ReadOperand<'a> for Expression<'a> {
    type Borrowed = BoundExpression<'a>;

    unsafe fn read(&'a self) -> Result<BoundExpression<'a>> {
        let mut inputs = SmallVec::new();
        for view in self.inputs {
            // SAFETY: the caller's promise covers every input.
            inputs.push(unsafe { view.read() }?);
        }
        Ok(BoundExpression { program: self.program, shape: self.shape, inputs, scalars: self.scalars })
    }
}

/// The source of a gather.
pub struct IndexedInput<'a> {
    /// Reaches along the whole indexed axis.
    pub elements: Input<'a>,
    pub indices: Input<'a>,
}

impl<'a> ReadOperand<'a> for Indexed<'a> {
    type Borrowed = IndexedInput<'a>;

    unsafe fn read(&'a self) -> Result<IndexedInput<'a>> {
        let elements = Input { view: &self.base, extent: Extent::of(&self.base, Some((self.len, self.stride)))? };
        // SAFETY: the caller's promise covers the indices.
        Ok(IndexedInput { elements, indices: unsafe { self.indices.read() }? })
    }
}
