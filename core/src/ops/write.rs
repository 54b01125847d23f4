//! Overwriting slices and whole arrays. Storage that anything else can see is never written.

use crate::array::{Array, DynArray, DynOperand, Operand, assignable};
use crate::base::{Combine, Dims, Element, Layout, Result, SliceItem};
use crate::graph::{Compiled, Fused};
use crate::runtime::{Tensor, operation};

/// Writing. Each of these behaves as if the new values were computed first, and leaves the elements as they were if it
/// returns an error other than `DeviceLost`. Values broadcast to the part written; otherwise the error is `Shape`.
impl<T: Element> Array<T> {
    /// Writes `values` over the part that [`s!`](crate::s) describes.
    ///
    /// ```
    /// # use ndkeel_core::{Array, Device, s};
    /// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
    /// let mut a = Array::<i32>::zeros(&dev, &[2, 2])?;
    /// a.assign_slice(s![.., 1], 7)?;
    /// assert_eq!(a.to_vec()?, [0, 7, 0, 7]);
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The errors of [`slice`](Self::slice).
    pub fn assign_slice<V: Operand>(&mut self, items: &[SliceItem], values: V) -> Result<()>
    where
        T: Combine<V::Element, Common = T>,
    {
        self.as_dyn_mut().assign_slice(items, values)
    }

    /// Replaces the array by an expression of itself, such as `x.update(|x| x + 0.5 * &p)`.
    ///
    /// This allocates nothing if no other array shares the storage, and the expression reads it only through `x`.
    pub fn update<V: Operand>(&mut self, formula: impl FnOnce(&Self) -> V) -> Result<()>
    where
        T: Combine<V::Element, Common = T>,
    {
        let values = formula(self);
        self.as_dyn_mut().update(|_| values)
    }
}

impl DynArray {
    /// Writes `values` over the part that [`s!`](crate::s) describes, as [`Array::assign_slice`] does.
    pub fn assign_slice(&mut self, items: &[SliceItem], values: impl DynOperand) -> Result<()> {
        self.write("assign_slice", |tensor| assign_slice(tensor, items, assignable(values, tensor.dtype())?))
    }

    /// Replaces the elements by an expression of the array, as [`Array::update`] does. Their type stays.
    pub fn update<V: DynOperand>(&mut self, formula: impl FnOnce(&Self) -> V) -> Result<()> {
        let values = formula(self);
        self.write("update", |tensor| update(tensor, assignable(values, tensor.dtype())?))
    }

    /// Runs a public method that changes this array.
    pub(super) fn write(&mut self, name: &'static str, body: impl FnOnce(&mut Tensor) -> Result<()>) -> Result<()> {
        let shape = Dims::from_slice(self.shape());
        operation(name, &[&shape], || body(self.tensor_mut()))
    }
}

fn assign_slice(tensor: &mut Tensor, items: &[SliceItem], values: Fused) -> Result<()> {
    // As in NumPy, the values may have more axes, if the extra ones have length 1.
    let rank = values.shape.len();
    let part = |whole: &Tensor| -> Result<Layout> {
        let part = whole.layout().slice(items)?;
        Ok((part.rank()..rank).fold(part, |part, _| part.insert_axis(0)))
    };
    let values = values.into_values_for(tensor.device(), &part(tensor)?.shape)?;
    // If the values read this storage, they share it, and it is copied here.
    tensor.make_writable()?;
    tensor.with_layout(part(tensor)?).write(values.cast(tensor.dtype()))
}

fn update(tensor: &mut Tensor, values: Fused) -> Result<()> {
    // The terms are dropped here, so that `inputs` holds the only copies of the array that this call made.
    let (program, inputs, scalars) = {
        let term = values.into_values_for(tensor.device(), tensor.shape())?.cast(tensor.dtype());
        let Compiled { program, inputs, scalars } = term.compile();
        (program, inputs.into_iter().cloned().collect::<Vec<_>>(), scalars)
    };
    let compiled = Compiled { program, inputs: inputs.iter().collect(), scalars };
    let own_copies = compiled.inputs.iter().filter(|input| input.is_same_view(tensor)).count();
    if tensor.is_writable(own_copies) {
        return compiled.write_to(tensor);
    }
    let fresh = Tensor::uninit(tensor.device(), tensor.dtype(), tensor.shape())?;
    compiled.write_to(&fresh)?;
    *tensor = fresh;
    Ok(())
}
