//! Conversions to and from nalgebra.

use nalgebra::{DMatrix, Dim, Matrix, RawStorage};

use crate::array::Array;
use crate::base::{Element, Result, fail};
use crate::runtime::{Device, Tensor, operation};

/// A nalgebra matrix, vector or view of `T`.
// A trait, so that later versions of nalgebra can be accepted beside this one.
pub trait NalgebraMatrix<T>: sealed::UploadMatrix<T> {}

mod sealed {
    pub trait UploadMatrix<T> {
        fn upload(&self, device: &super::Device) -> super::Result<super::Array<T>>;
    }
}

impl<T: Element, R: Dim, C: Dim, S: RawStorage<T, R, C>> NalgebraMatrix<T> for Matrix<T, R, C, S> {}
impl<T: Element, R: Dim, C: Dim, S: RawStorage<T, R, C>> sealed::UploadMatrix<T> for Matrix<T, R, C, S> {
    fn upload(&self, device: &Device) -> Result<Array<T>> {
        let (rows, columns) = self.shape();
        Array::create("from_nalgebra", &[rows, columns], || {
            // nalgebra iterates in column-major order.
            let transpose = Tensor::uninit(device, T::DTYPE, &[columns, rows])?;
            transpose.upload_from(self.iter().copied()).map(|()| transpose.transposed())
        })
    }
}

impl<T: Element> Array<T> {
    /// Copies a nalgebra matrix to the device. The result has two axes, for a vector too.
    pub fn from_nalgebra(device: &Device, host: &impl NalgebraMatrix<T>) -> Result<Self> {
        host.upload(device)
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
