//! The handles: [`DynCsr`], and [`Csr`] as its typed view.

use std::fmt;
use std::marker::PhantomData;

use duplicate::duplicate_item;

use super::matrix::{Matrix, Pattern};
use crate::array::{Array, DynArray, Handle};
use crate::base::{DType, Element, Result};
use crate::runtime::{Device, operation};

/// A sparse matrix in compressed rows, on a [`Device`]: SciPy's `csr_array`.
///
/// It never changes, and clones share its storage. The columns of each row are always sorted and distinct. Entries
/// that were given as zeros stay, until [`eliminate_zeros`](Self::eliminate_zeros).
#[derive(Clone)]
pub struct Csr<T> {
    inner: DynCsr,
    element: PhantomData<T>,
}

/// A [`Csr`] whose element type is known only at run time. Conversions between the two are free.
#[derive(Clone)]
pub struct DynCsr {
    matrix: Matrix,
}

impl DynCsr {
    pub(super) fn wrap(matrix: Matrix) -> Self {
        Self { matrix }
    }

    pub(super) fn matrix(&self) -> &Matrix {
        &self.matrix
    }

    /// This matrix under its own element type. To change the type, [`cast`](Self::cast) first.
    ///
    /// # Errors
    ///
    /// `DType` unless the elements are of type `T`.
    pub fn into_typed<T: Element>(self) -> Result<Csr<T>> {
        self.data().into_typed::<T>().map(|_| Csr::wrap(self.matrix))
    }
}

impl<T: Element> Csr<T> {
    pub(super) fn wrap(matrix: Matrix) -> Self {
        debug_assert_eq!(matrix.values.dtype(), T::DTYPE);
        Self { inner: DynCsr { matrix }, element: PhantomData }
    }

    pub(super) fn matrix(&self) -> &Matrix {
        &self.inner.matrix
    }

    /// This matrix, seen without its element type.
    pub fn as_dyn(&self) -> &DynCsr {
        &self.inner
    }

    /// This matrix, without its element type.
    pub fn into_dyn(self) -> DynCsr {
        self.inner
    }
}

#[duplicate_item(
    Generics      Owner     Values      Indices;
    [T: Element]  [Csr<T>]  [Array<T>]  [Array<i64>];
    []            [DynCsr]  [DynArray]  [DynArray];
)]
impl<Generics> Owner {
    /// Runs a public method.
    pub(super) fn call<R>(&self, name: &'static str, body: impl FnOnce(&Matrix) -> Result<R>) -> Result<R> {
        operation(name, &[&self.shape()], || body(self.matrix()))
    }

    /// The numbers of rows and columns.
    pub fn shape(&self) -> [usize; 2] {
        self.matrix().pattern.shape
    }

    /// The number of stored entries.
    pub fn nnz(&self) -> usize {
        self.matrix().values.size()
    }

    /// The element type, as a run-time value.
    pub fn dtype(&self) -> DType {
        self.matrix().values.dtype()
    }

    /// Where the entries live.
    pub fn device(&self) -> &Device {
        self.matrix().device()
    }

    /// The value of each entry, row after row.
    pub fn data(&self) -> Values {
        Handle::from_tensor(self.matrix().values.clone())
    }

    /// The column of each entry, as `i64`. This is a copy, since they are stored in 32 bits if they fit.
    pub fn indices(&self) -> Result<Indices> {
        self.call("Csr::indices", |Matrix { pattern, .. }| {
            Ok(Handle::from_tensor(pattern.indices.cast(DType::I64)?.drawn_from(&pattern.indices)))
        })
    }

    /// How many entries precede each row, and then their number, as `i64`.
    pub fn indptr(&self) -> Indices {
        Handle::from_tensor(self.matrix().pattern.offsets.clone())
    }

    /// This matrix on another device, copied through the host.
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        self.call("Csr::to_device", |Matrix { values, pattern }| {
            let Pattern { shape, indices, offsets, .. } = &**pattern;
            let (indices, offsets) = (indices.to_device(device)?, offsets.to_device(device)?);
            Matrix::new(&values.to_device(device)?, &indices, &offsets, *shape).map(Self::wrap)
        })
    }
}

/// Like `Csr<f32>[3, 4] with 5 entries`.
#[duplicate_item(Generics Owner; [T: Element] [Csr<T>]; [] [DynCsr])]
impl<Generics> fmt::Debug for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Csr<{}>{:?} with {} entries", self.dtype(), self.shape(), self.nnz())
    }
}
