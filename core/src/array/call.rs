//! Public calls that promote their operands, and then work on tensors.

use std::borrow::Cow;

use super::handles::DynArray;
use super::promotion::Domain;
use crate::base::Result;
use crate::runtime::{Call, Tensor, operation};

/// The tensors that a call computes, which its user gets as an array or a tuple of arrays.
pub(crate) trait IntoArrays {
    type Arrays;
    fn into_arrays(self) -> Self::Arrays;
}

impl IntoArrays for Tensor {
    type Arrays = DynArray;
    fn into_arrays(self) -> DynArray {
        DynArray::wrap(self)
    }
}

#[duplicate::duplicate_item(N Tuple; [2] [(DynArray, DynArray)]; [3] [(DynArray, DynArray, DynArray)])]
impl IntoArrays for [Tensor; N] {
    type Arrays = Tuple;
    fn into_arrays(self) -> Self::Arrays {
        self.map(DynArray::wrap).into()
    }
}

impl Domain {
    /// Runs a public call on `operands` in their common dtype. Only those of another dtype are copied.
    ///
    /// Each operand enters the domain by itself before they are promoted together, as in `numpy.linalg.solve`: under
    /// [`or_double`](Self::or_double), `u8` with `f32` gives `f64`.
    pub fn call<const N: usize, V>(
        self,
        call: impl Into<Call>,
        operands: [&DynArray; N],
        body: impl FnOnce([&Tensor; N]) -> Result<V>,
    ) -> Result<V> {
        operation(call, &operands.map(DynArray::shape), || {
            body(self.promote_each(operands.map(DynArray::tensor))?.each_ref().map(Cow::as_ref))
        })
    }

    /// [`Self::call`], for a call that gives arrays.
    pub fn derive<const N: usize, V: IntoArrays>(
        self,
        call: impl Into<Call>,
        operands: [&DynArray; N],
        body: impl FnOnce([&Tensor; N]) -> Result<V>,
    ) -> Result<V::Arrays> {
        self.call(call, operands, body).map(V::into_arrays)
    }

    fn promote_each<const N: usize>(self, tensors: [&Tensor; N]) -> Result<[Cow<'_, Tensor>; N]> {
        let (mut dtypes, mut promoted) = (tensors.map(Tensor::dtype), tensors.map(Cow::Borrowed));
        for dtype in &mut dtypes {
            *dtype = self.dtype_for(&[*dtype])?;
        }
        let common = self.dtype_for(&dtypes)?;
        for tensor in promoted.iter_mut().filter(|tensor| tensor.dtype() != common) {
            *tensor = Cow::Owned(tensor.cast(common)?);
        }
        Ok(promoted)
    }
}
