//! Conversions to and from ndarray and nalgebra.
//!
//! Inputs go through traits, so that later versions of those crates can be accepted beside these.

use nalgebra::{DMatrix, Dim, Matrix, RawStorage};
use ndarray::{ArrayBase, ArrayD, ArrayRef, Data, Dimension};

use crate::array::Array;
use crate::base::{Element, Result, fail};
use crate::runtime::{Device, Remedy, Tensor, operation};

/// An ndarray array or view of `T`, of any dimension and strides.
pub trait NdarrayArray<T>: sealed::Upload<T> {}

/// A nalgebra matrix, vector or view of `T`.
pub trait NalgebraMatrix<T>: sealed::Upload<T> {}

mod sealed {
    pub trait Upload<T> {
        fn upload(&self, device: &super::Device) -> super::Result<super::Array<T>>;
    }
}

/// Copies `values`, which come in row-major order, to the device.
fn upload_each<T: Element>(device: &Device, shape: &[usize], values: impl Iterator<Item = T>) -> Result<Array<T>> {
    let tensor = Tensor::uninit(device, T::DTYPE, shape)?;
    tensor.upload_from(values)?;
    Ok(Array::wrap(tensor))
}

impl<T: Element, D: Dimension> NdarrayArray<T> for ArrayRef<T, D> {}
impl<T: Element, D: Dimension> sealed::Upload<T> for ArrayRef<T, D> {
    fn upload(&self, device: &Device) -> Result<Array<T>> {
        operation(("from_ndarray", Remedy::AnyTiled), &[self.shape()], || {
            if let Some(row_major) = self.as_slice() {
                Array::from_slice(device, row_major, self.shape())
            } else if let Some(column_major) = self.t().as_slice() {
                let reversed: Vec<_> = (0..self.ndim()).rev().collect();
                Array::from_slice(device, column_major, self.t().shape())?.permute_dims(&reversed)
            } else {
                upload_each(device, self.shape(), self.iter().copied())
            }
        })
    }
}

impl<T: Element, S: Data<Elem = T>, D: Dimension> NdarrayArray<T> for ArrayBase<S, D> {}
impl<T: Element, S: Data<Elem = T>, D: Dimension> sealed::Upload<T> for ArrayBase<S, D> {
    fn upload(&self, device: &Device) -> Result<Array<T>> {
        (**self).upload(device)
    }
}

impl<T: Element, R: Dim, C: Dim, S: RawStorage<T, R, C>> NalgebraMatrix<T> for Matrix<T, R, C, S> {}
impl<T: Element, R: Dim, C: Dim, S: RawStorage<T, R, C>> sealed::Upload<T> for Matrix<T, R, C, S> {
    fn upload(&self, device: &Device) -> Result<Array<T>> {
        let (rows, columns) = self.shape();
        operation("from_nalgebra", &[&[rows, columns]], || {
            upload_each(device, &[columns, rows], self.iter().copied())?.matrix_transpose()
        })
    }
}

impl<T: Element> Array<T> {
    /// Copies an ndarray array to the device.
    pub fn from_ndarray(device: &Device, host: &(impl NdarrayArray<T> + ?Sized)) -> Result<Self> {
        host.upload(device)
    }

    /// Copies a nalgebra matrix to the device. The result has two axes, for a vector too.
    pub fn from_nalgebra(device: &Device, host: &impl NalgebraMatrix<T>) -> Result<Self> {
        host.upload(device)
    }

    /// The elements on the host, as an ndarray array in standard layout.
    pub fn to_ndarray(&self) -> Result<ArrayD<T>> {
        operation("to_ndarray", &[self.shape()], || {
            ArrayD::from_shape_vec(self.shape(), self.to_vec()?).or_else(|error| fail!(Shape, "{error}"))
        })
    }

    /// The elements on the host, as a nalgebra matrix. One axis gives a column.
    ///
    /// # Errors
    ///
    /// `Shape` unless the array has one or two axes.
    pub fn to_nalgebra(&self) -> Result<DMatrix<T>> {
        operation("to_nalgebra", &[self.shape()], || match *self.shape() {
            [rows] => Ok(DMatrix::from_vec(rows, 1, self.to_vec()?)),
            [rows, columns] => Ok(DMatrix::from_vec(rows, columns, self.tensor().transposed().to_vec()?)),
            _ => fail!(Shape, "a matrix has one or two axes, not {}; reshape it first", self.ndim()),
        })
    }
}
