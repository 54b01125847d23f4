//! Arithmetic in place on a part of an array.

use duplicate::duplicate_item;

use crate::array::{Array, DynArray, DynOperand, Operand};
use crate::base::{Combine, Element, Result, SliceItem};
use crate::runtime::operation;

/// A part of an array, borrowed to be changed. See [`Array::slice_mut`].
#[must_use = "nothing changes until `update` is called"]
pub struct SliceMut<'a, A> {
    array: &'a mut A,
    items: &'a [SliceItem],
}

#[duplicate_item(Generics Owner; [T: Element] [Array<T>]; [] [DynArray])]
impl<Generics> Owner {
    /// The part that [`s!`](crate::s) describes, to be changed within this array: NumPy's `a[0] += 1`.
    ///
    /// ```
    /// # use ndkeel_core::{Array, Device, s};
    /// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
    /// let mut a = Array::<i32>::ones(&dev, &[2, 2])?;
    /// a.slice_mut(s![0])?.update(|row| row + 1)?;
    /// assert_eq!(a.to_vec()?, [2, 2, 1, 1]);
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`slice`](Self::slice).
    pub fn slice_mut<'a>(&'a mut self, items: &'a [SliceItem]) -> Result<SliceMut<'a, Self>> {
        operation("slice_mut", &[self.shape()], || self.tensor().layout().slice(items))?;
        Ok(SliceMut { array: self, items })
    }
}

impl<T: Element> SliceMut<'_, Array<T>> {
    /// Replaces the part by an expression of it, as [`Array::update`] does for a whole array.
    pub fn update<V: Operand>(&mut self, formula: impl FnOnce(&Array<T>) -> V) -> Result<()>
    where
        T: Combine<V::Element, Common = T>,
    {
        let values = formula(&self.array.slice(self.items)?);
        self.array.assign_slice(self.items, values)
    }
}

impl SliceMut<'_, DynArray> {
    /// Replaces the part by an expression of it, as [`DynArray::update`] does for a whole array.
    pub fn update<V: DynOperand>(&mut self, formula: impl FnOnce(&DynArray) -> V) -> Result<()> {
        let values = formula(&self.array.slice(self.items)?);
        self.array.assign_slice(self.items, values)
    }
}
