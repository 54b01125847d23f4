//! Sorting by several keys.

use duplicate::duplicate_item;

use crate::array::{Array, ArrayLike, Domain, DynArray, DynArrayLike, Handle, all_evaluated};
use crate::base::{Axis, Ordered, Result, fail, resolve_axis};
use crate::runtime::{IntegerRange, Tensor, check_same_device, operation};

#[duplicate_item(
    Generics      Owner       Indices       Part;
    [T: Ordered]  [Array<T>]  [Array<i64>]  [ArrayLike<T>];
    []            [DynArray]  [DynArray]    [DynArrayLike];
)]
impl<Generics> Owner {
    /// The positions that would sort an axis by the last of `keys`, its ties by the one before, and so on. For keys of
    /// several types, use [`DynArray::lexsort`].
    ///
    /// ```
    /// # use ndkeel_core::{Array, Device};
    /// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
    /// let (days, months) = (Array::from_slice(&dev, &[9, 1, 5], &[3])?, Array::from_slice(&dev, &[2, 7, 2], &[3])?);
    /// assert_eq!(Array::<i32>::lexsort(&[&days, &months], -1)?.to_vec()?, [2, 0, 1]);
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `InvalidArgument` if there are no keys, `Shape` unless all have one shape, and `Axis` for an axis out of range.
    pub fn lexsort(keys: &[impl Part], axis: impl Axis) -> Result<Indices> {
        let keys: Vec<_> = all_evaluated(keys)?.iter().map(|key| key.tensor().into_owned()).collect();
        operation("lexsort", &keys.iter().map(Tensor::shape).collect::<Vec<_>>(), || {
            let Some((first, others)) = keys.split_first() else { fail!(InvalidArgument, "there are no keys") };
            order_by(first, others, resolve_axis(axis, first.rank())?).map(Handle::from_tensor)
        })
    }
}

/// Sorts by each key in turn. A stable sort leaves its ties as the earlier keys have ordered them.
fn order_by(first: &Tensor, others: &[Tensor], axis: usize) -> Result<Tensor> {
    for key in [first].into_iter().chain(others) {
        check_same_device(first.device(), key.device())?;
        Domain::ORDERED.dtype_for(&[key.dtype()])?;
        if key.shape() != first.shape() {
            fail!(Shape, "all keys must have one shape");
        }
    }
    let mut order = first.argsort(axis, false)?;
    for key in others.iter().filter(|key| key.size() > 0) {
        order = order.take_along(&key.take_along(&order, axis)?.argsort(axis, false)?, axis)?;
    }
    Ok(order.within(IntegerRange::below(first.shape()[axis])))
}
