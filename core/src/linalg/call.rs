//! The two forms of a public factorization or solver: one failed matrix fails the call, or only itself.

use super::status::{MaybeChecked, Unchecked};
use crate::array::{Array, Domain, DynArrayLike, IntoArrays};
use crate::base::{DType, Result};
use crate::runtime::{Call, Remedy, Tensor};

/// The dtypes of factorizations, solvers and norms.
pub(super) const FLOATS: Domain = Domain::FLOAT.or_double();

/// A result in which matrices succeed or fail one by one.
///
/// ```
/// # use ndkeel_core::{Array, Device, linalg};
/// # let device = Device::new(ndkeel_cpu::CpuBackend::new());
/// let inverses = linalg::inv_each(&Array::<f64>::from_slice(&device, &[4.0, 0.0], &[2, 1, 1])?)?;
/// assert_eq!(inverses.ok.to_vec()?, [true, false]);
/// assert_eq!(inverses.value.to_vec()?[0], 0.25);
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Each<V> {
    /// The results. Those of a failed matrix are NaN.
    pub value: V,
    /// Which matrices succeeded, in the shape of the leading axes.
    pub ok: Array<bool>,
}

impl<V> Each<V> {
    pub(super) fn map<W>(self, convert: impl FnOnce(V) -> W) -> Each<W> {
        Each { value: convert(self.value), ok: self.ok }
    }
}

/// Runs a public call that fails if any matrix does.
pub(super) fn try_all<const N: usize, V: IntoArrays, R: Into<MaybeChecked<V>>>(
    call: impl Into<Call>,
    operands: [&dyn DynArrayLike; N],
    body: impl FnOnce([&Tensor; N]) -> Result<R>,
) -> Result<V::Arrays> {
    FLOATS.derive(call, operands, |tensors| body(tensors)?.into().checked())
}

/// Runs a public call in which matrices fail one by one.
pub(super) fn try_each<const N: usize, V: IntoArrays, R: Into<MaybeChecked<V>>>(
    name: &'static str,
    operands: [&dyn DynArrayLike; N],
    body: impl FnOnce([&Tensor; N]) -> Result<R>,
) -> Result<Each<V::Arrays>> {
    FLOATS.call((name, Remedy::MapBatch), operands, |tensors| {
        let (value, ok) = match body(tensors)?.into() {
            MaybeChecked::Passed(value, batch) => {
                (value, Tensor::filled(&batch.device, DType::Bool, &batch.shape, 1.0)?)
            }
            MaybeChecked::Unchecked(Unchecked { value, status }) => (value, status.map(|it| it.equal(0.0)).eval()?),
        };
        Ok(Each { value: value.into_arrays(), ok: Array::wrap(ok) })
    })
}
