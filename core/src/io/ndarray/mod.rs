//! Conversions to and from ndarray.

mod source_sink;

use ndarray::{ArrayBase, ArrayD, ArrayRef, Data, Dimension};

use crate::array::Array;
use crate::base::{Element, Result, fail};
use crate::runtime::{Device, Remedy, Tensor, operation};

/// An ndarray array or view of `T`, of any dimension and strides.
// A trait, so that later versions of ndarray can be accepted beside this one.
pub trait NdarrayArray<T>: sealed::UploadArray<T> {}

mod sealed {
    pub trait UploadArray<T> {
        fn upload(&self, device: &super::Device) -> super::Result<super::Array<T>>;
    }
}

impl<T: Element, D: Dimension> NdarrayArray<T> for ArrayRef<T, D> {}
impl<T: Element, D: Dimension> sealed::UploadArray<T> for ArrayRef<T, D> {
    fn upload(&self, device: &Device) -> Result<Array<T>> {
        operation(("from_ndarray", Remedy::AnyTiled), &[self.shape()], || {
            if let Some(row_major) = self.as_slice() {
                Array::from_slice(device, row_major, self.shape())
            } else if let Some(column_major) = self.t().as_slice() {
                let reversed: Vec<_> = (0..self.ndim()).rev().collect();
                Array::from_slice(device, column_major, self.t().shape())?.permute_dims(&reversed)
            } else {
                let dense = Tensor::uninit(device, T::DTYPE, self.shape())?;
                dense.upload_from(self.iter().copied()).map(|()| Array::wrap(dense))
            }
        })
    }
}

impl<T: Element, S: Data<Elem = T>, D: Dimension> NdarrayArray<T> for ArrayBase<S, D> {}
impl<T: Element, S: Data<Elem = T>, D: Dimension> sealed::UploadArray<T> for ArrayBase<S, D> {
    fn upload(&self, device: &Device) -> Result<Array<T>> {
        (**self).upload(device)
    }
}

crate::array::on_expressions! {
    impl [T: Element] crate::array::Expr<T> { fn to_ndarray() -> ArrayD<T>; }
}

impl<T: Element> Array<T> {
    /// Copies an ndarray array to the device.
    pub fn from_ndarray(device: &Device, host: &(impl NdarrayArray<T> + ?Sized)) -> Result<Self> {
        host.upload(device)
    }

    /// The elements on the host, as an ndarray array in standard layout.
    pub fn to_ndarray(&self) -> Result<ArrayD<T>> {
        operation("to_ndarray", &[self.shape()], || {
            ArrayD::from_shape_vec(self.shape(), self.to_vec()?).or_else(|error| fail!(Shape, "{error}"))
        })
    }
}
