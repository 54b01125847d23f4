//! The device memory that kernels and libraries work on: a job's views, and temporaries from the ledger.
//!
//! Every pointer here borrows the view or the temporary that it comes from.

use std::ops::Deref;

use ndkeel_core::backend::{Block, Buffer, Memory, View};
use ndkeel_core::{DType, Result};

use crate::driver::{Context, DeviceAllocation, DevicePtr};

pub fn ptr_in(buffer: &Buffer, byte_offset: usize) -> Result<DevicePtr<'_>> {
    Ok(buffer.storage::<DeviceAllocation>()?.ptr()?.byte_add(byte_offset))
}

/// The pointer to element `[0, 0, ..]`.
pub fn ptr_of<'a>(view: &View<'a>) -> Result<DevicePtr<'a>> {
    ptr_in(view.buffer(), view.byte_offset())
}

pub fn ptr_or_null<'a>(view: Option<&View<'a>>) -> Result<DevicePtr<'a>> {
    view.map_or(Ok(DevicePtr::NULL), ptr_of)
}

/// Uninitialised temporary memory. It may be dropped as soon as the work that uses it is queued.
pub struct TempBuffer {
    address: u64,
    bytes: usize,
    _block: Block,
}

impl TempBuffer {
    pub fn new(memory: &Memory, bytes: usize) -> Result<Self> {
        let block = memory.alloc(bytes)?;
        Ok(Self { address: ptr_in(block.buffer(), block.buffer().start())?.address(), bytes, _block: block })
    }

    pub fn ptr(&self) -> DevicePtr<'_> {
        // SAFETY: `self` owns the block.
        unsafe { DevicePtr::from_address(self.address) }
    }

    pub fn ptr_or_null(buffer: &Option<Self>) -> DevicePtr<'_> {
        buffer.as_ref().map_or(DevicePtr::NULL, Self::ptr)
    }

    pub fn zero(&self, context: &Context) -> Result<()> {
        // SAFETY: the block has at least so many bytes.
        unsafe { context.zero(self.ptr(), self.bytes) }
    }

    /// Views the start of the buffer as matrices, which must fit.
    pub fn as_matrices(&self, layout: MatrixLayout) -> Matrices<'_> {
        assert!(layout.strides.iter().all(|&stride| stride >= 0) && layout.span_bytes() <= self.bytes);
        Matrices { ptr: self.ptr(), layout }
    }
}

/// An uninitialised temporary batch of dense, column-major matrices.
pub struct TempMatrices {
    pub buffer: TempBuffer,
    layout: MatrixLayout,
}

impl TempMatrices {
    pub fn new(memory: &Memory, dtype: DType, shape @ [count, rows, columns]: [usize; 3]) -> Result<Self> {
        let buffer = TempBuffer::new(memory, shape.into_iter().fold(dtype.size(), usize::saturating_mul))?;
        let strides = [rows * columns, 1, rows].map(usize::cast_signed);
        Ok(Self { buffer, layout: MatrixLayout { dtype, count, rows, columns, strides } })
    }

    pub fn view(&self) -> Matrices<'_> {
        self.buffer.as_matrices(self.layout)
    }
}

/// The dtype, shape and strides of a batch of matrices.
#[derive(Clone, Copy, Debug)]
pub struct MatrixLayout {
    pub dtype: DType,
    pub count: usize,
    pub rows: usize,
    pub columns: usize,
    /// Between matrices, rows and columns, in elements.
    pub strides: [isize; 3],
}

impl MatrixLayout {
    /// The bytes from the start of the lowest element to the end of the highest. The batch must not be empty.
    pub fn span_bytes(&self) -> usize {
        let axes = [self.count, self.rows, self.columns].into_iter().zip(self.strides);
        (1 + axes.map(|(len, stride)| (len - 1) * stride.unsigned_abs()).sum::<usize>()) * self.dtype.size()
    }

    /// Whether each matrix is dense and column-major.
    pub fn is_column_major(&self) -> bool {
        (self.rows == 1 || self.strides[1] == 1) && (self.columns == 1 || self.strides[2] == self.rows.cast_signed())
    }

    /// Whether each matrix is dense and row-major.
    pub fn is_row_major(&self) -> bool {
        (self.columns == 1 || self.strides[2] == 1) && (self.rows == 1 || self.strides[1] == self.columns.cast_signed())
    }

    /// Whether the whole batch is dense, with column-major matrices.
    pub fn is_dense(&self) -> bool {
        self.is_column_major() && (self.count == 1 || self.strides[0] == (self.rows * self.columns).cast_signed())
    }
}

/// A batch of strided matrices, every element of which lies in memory that is allocated for `'a`. Safe code relies on
/// that, so the layout is read-only, and taking a part that is out of range panics, as it does for a slice.
#[derive(Clone, Copy, Debug)]
pub struct Matrices<'a> {
    ptr: DevicePtr<'a>,
    layout: MatrixLayout,
}

impl Deref for Matrices<'_> {
    type Target = MatrixLayout;

    fn deref(&self) -> &MatrixLayout {
        &self.layout
    }
}

impl<'a> Matrices<'a> {
    /// A view with two axes is a batch of columns.
    pub fn of(view: &View<'a>) -> Result<Self> {
        let (shape, strides) = (view.shape(), view.strides());
        let (columns, column_stride) = (shape.get(2).map_or(1, |&len| len), strides.get(2).map_or(0, |&stride| stride));
        let strides = [strides[0], strides[1], column_stride];
        let layout = MatrixLayout { dtype: view.dtype(), count: shape[0], rows: shape[1], columns, strides };
        Ok(Self { ptr: ptr_of(view)?, layout })
    }

    /// A batch of no matrices, with a null pointer.
    pub fn empty(dtype: DType, rows: usize, columns: usize) -> Self {
        Self { ptr: DevicePtr::NULL, layout: MatrixLayout { dtype, count: 0, rows, columns, strides: [0; 3] } }
    }

    pub fn ptr(&self) -> DevicePtr<'a> {
        self.ptr
    }

    /// The pointer to matrix number `index`.
    pub fn ptr_at(&self, index: usize) -> DevicePtr<'a> {
        self.ptr.byte_offset(index.cast_signed() * self.strides[0] * self.dtype.size().cast_signed())
    }

    /// The `count` matrices from number `first` on.
    pub fn slice(&self, first: usize, count: usize) -> Self {
        assert!(first <= self.count && count <= self.count - first);
        Self { ptr: self.ptr_at(first), layout: MatrixLayout { count, ..self.layout } }
    }

    pub fn first_columns(&self, columns: usize) -> Self {
        assert!((1..=self.columns).contains(&columns));
        Self { layout: MatrixLayout { columns, ..self.layout }, ..*self }
    }

    /// The submatrices that reach from element `[row, column]` to the bottom right.
    pub fn corner_from(&self, [row, column]: [usize; 2]) -> Self {
        assert!(row < self.rows && column < self.columns);
        let offset = row.cast_signed() * self.strides[1] + column.cast_signed() * self.strides[2];
        let layout = MatrixLayout { rows: self.rows - row, columns: self.columns - column, ..self.layout };
        Self { ptr: self.ptr.byte_offset(offset * self.dtype.size().cast_signed()), layout }
    }

    pub fn transposed(&self) -> Self {
        let [batch_stride, row_stride, column_stride] = self.strides;
        let strides = [batch_stride, column_stride, row_stride];
        Self { layout: MatrixLayout { rows: self.columns, columns: self.rows, strides, ..self.layout }, ..*self }
    }
}
