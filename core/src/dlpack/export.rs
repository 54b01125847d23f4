//! Lending an array to another library.

use super::abi::{Description, READ_ONLY};
use crate::backend::Stream;
use crate::health::operation;
use crate::tensor::Tensor;
use crate::{Array, Element, Result, dlpack};

/// Export by [DLPack](dlpack). The elements are ready for work that is queued on `consumer` from now on. With `None`,
/// the call waits until they are ready for anyone. Their memory stays in the device's budget until the tensor is
/// deleted.
impl<T: Element> Array<T> {
    /// A read-only tensor over this array's memory. Like any view it is a snapshot: later writes do not show in it.
    ///
    /// The strides are the array's own. PyTorch takes no negative ones, so [`copy`](Self::copy) a flipped view for it.
    ///
    /// # Errors
    ///
    /// `Unsupported` on wgpu.
    pub fn to_dlpack(&self, consumer: Option<&Stream>) -> Result<dlpack::Tensor> {
        operation("to_dlpack", &[self.shape()], || lend(self.tensor.clone(), READ_ONLY, consumer))
    }

    /// A tensor that its receiver may write. The elements are copied only if something else shares them.
    ///
    /// # Errors
    ///
    /// `Unsupported` on wgpu.
    pub fn into_dlpack(self, consumer: Option<&Stream>) -> Result<dlpack::Tensor> {
        let (shape, mut tensor) = (self.shape().to_vec(), self.tensor);
        operation("into_dlpack", &[&shape], || {
            tensor.device().sharing()?;
            tensor.make_writable()?;
            lend(tensor, 0, consumer)
        })
    }
}

struct Loan {
    tensor: Tensor,
    shape: Vec<i64>,
    strides: Vec<i64>,
}

impl Drop for Loan {
    /// The block is reused at once, but the borrower may still have work queued on it, on any stream.
    fn drop(&mut self) {
        if self.tensor.device().sharing().and_then(|sharing| sharing.follow(None)).is_err() {
            std::mem::forget(self.tensor.clone());
        }
    }
}

fn lend(tensor: Tensor, flags: u64, consumer: Option<&Stream>) -> Result<dlpack::Tensor> {
    let (device, data) = (tensor.device(), tensor.address()?.cast());
    let sharing = device.sharing()?;
    match consumer {
        Some(consumer) => device.guarded(|| sharing.precede(consumer))?,
        None => device.sync()?,
    }
    let (device_type, device_id) = sharing.place();
    let shape = tensor.shape().iter().map(|&len| len as i64).collect();
    let strides = tensor.layout().strides.iter().map(|&stride| stride as i64).collect();
    let loan = Loan { tensor, shape, strides };
    let description = Description {
        data,
        device_type,
        device_id,
        rank: i32::try_from(loan.shape.len()).unwrap_or(i32::MAX),
        dtype: loan.tensor.dtype().into(),
        shape: loan.shape.as_ptr(),
        strides: loan.strides.as_ptr(),
        byte_offset: 0,
    };
    Ok(dlpack::Tensor::new(description, flags, loan))
}
