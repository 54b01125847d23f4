//! Public calls that promote their operands, and then work on tensors.

use std::borrow::Cow;

use super::handles::DynArray;
use super::like::DynArrayLike;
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
    /// Runs a public call on `operands`, [promoted](Self::promote) to their common dtype.
    pub fn call<const N: usize, V>(
        self,
        call: impl Into<Call>,
        operands: [&dyn DynArrayLike; N],
        body: impl FnOnce([&Tensor; N]) -> Result<V>,
    ) -> Result<V> {
        let arrays = operands.map(DynArrayLike::evaluated);
        if let Some(error) = arrays.iter().find_map(|array| array.as_ref().err()) {
            return Err(error.clone());
        }
        let arrays = arrays.map(Result::unwrap);
        let operands = arrays.each_ref().map(Cow::as_ref);
        operation(call, &operands.map(DynArray::shape), || {
            let tensors = operands.map(DynArray::tensor);
            body(self.promote(tensors.each_ref().map(Cow::as_ref))?.each_ref().map(Cow::as_ref))
        })
    }

    /// [`Self::call`], for a call that gives arrays.
    pub fn derive<const N: usize, V: IntoArrays>(
        self,
        call: impl Into<Call>,
        operands: [&dyn DynArrayLike; N],
        body: impl FnOnce([&Tensor; N]) -> Result<V>,
    ) -> Result<V::Arrays> {
        self.call(call, operands, body).map(V::into_arrays)
    }
}
