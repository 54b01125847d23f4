//! Changing an array. Storage that anything else can see is never written.

use super::Array;
use crate::error::fail;
use crate::expr::{Compiled, Lazy, Piece};
use crate::health::operation;
use crate::layout::{Dims, Layout, resolve_axis};
use crate::tensor::{Tensor, check_same_device};
use crate::{Axis, Combine, Element, Number, Operand, Result, SliceItem};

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
    /// Those of [`slice`](Self::slice).
    pub fn assign_slice<V: Operand>(&mut self, items: &[SliceItem], values: V) -> Result<()>
    where
        T: Combine<V::Element, Common = T>,
    {
        self.write("assign_slice", |tensor| assign_slice(tensor, items, values.into_piece()?))
    }

    /// Replaces the array by an expression of itself, such as `x.update(|x| x + 0.5 * &p)`.
    ///
    /// This allocates nothing if no other array shares the storage, and the expression reads it only through `x`.
    pub fn update<V: Operand>(&mut self, formula: impl FnOnce(&Self) -> V) -> Result<()>
    where
        T: Combine<V::Element, Common = T>,
    {
        let values = formula(self).into_piece();
        self.write("update", |tensor| update(tensor, values?))
    }

    /// The reverse of [`take`](Self::take), for one axis of indices. Where an index repeats, the last one wins.
    ///
    /// # Errors
    ///
    /// `Index` for an index out of range. Checking that waits for the device.
    pub fn put<V: Operand>(&mut self, indices: &Array<i64>, axis: impl Axis, values: V) -> Result<()>
    where
        T: Combine<V::Element, Common = T>,
    {
        self.write("put", |tensor| {
            put(tensor, &indices.tensor, resolve_axis(axis, tensor.rank())?, values.into_piece()?)
        })
    }

    /// Like [`put`](Self::put), but adds the values, all of them where an index repeats: NumPy's `add.at`. The sums
    /// have pairwise accuracy and the same bits on every device, and take no longer if the indices collide.
    ///
    /// ```
    /// # use ndkeel_core::{Array, Device};
    /// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
    /// let mut totals = Array::<f32>::zeros(&dev, &[3])?;
    /// totals.scatter_add(&Array::from_slice(&dev, &[2, 0, 2], &[3])?, 0, 1.5)?;
    /// assert_eq!(totals.to_vec()?, [1.5, 0.0, 3.0]);
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `Index` for an index out of range. Checking that waits for the device.
    pub fn scatter_add<V: Operand>(&mut self, indices: &Array<i64>, axis: impl Axis, values: V) -> Result<()>
    where
        T: Number + Combine<V::Element, Common = T>,
    {
        self.write("scatter_add", |tensor| {
            scatter_add(tensor, &indices.tensor, resolve_axis(axis, tensor.rank())?, values.into_piece()?)
        })
    }

    /// The reverse of [`take_masked`](Self::take_masked): NumPy's `a[mask] = values`. It waits for the device only if
    /// the values have an axis for the chosen elements.
    ///
    /// ```
    /// # use ndkeel_core::{Array, Device};
    /// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
    /// let mut a = Array::from_slice(&dev, &[1.0, f64::NAN, 3.0], &[3])?;
    /// a.put_masked(a.isnan(), 0.0)?;
    /// assert_eq!(a.to_vec()?, [1.0, 0.0, 3.0]);
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `Shape` unless the array's shape starts with the mask's.
    pub fn put_masked<V: Operand>(&mut self, mask: impl Operand<Element = bool>, values: V) -> Result<()>
    where
        T: Combine<V::Element, Common = T>,
    {
        self.write("put_masked", |tensor| {
            // Evaluated, the mask no longer shares the storage that it was computed from.
            let mask = mask.into_piece()?.into_lazy()?.materialize()?;
            tensor.put_masked(&mask, values.into_piece()?)
        })
    }

    fn write(&mut self, name: &'static str, body: impl FnOnce(&mut Tensor) -> Result<()>) -> Result<()> {
        let shape = Dims::from_slice(self.shape());
        operation(name, &[&shape], || body(&mut self.tensor))
    }
}

fn assign_slice(tensor: &mut Tensor, items: &[SliceItem], values: Piece) -> Result<()> {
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

fn update(tensor: &mut Tensor, values: Piece) -> Result<()> {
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

/// Checked indices, and a slice of values for each.
fn slices_for(
    tensor: &Tensor,
    indices: &Tensor,
    axis: usize,
    values: Piece,
    evaluate: fn(&Lazy) -> Result<Tensor>,
) -> Result<(Tensor, Tensor)> {
    check_same_device(tensor.device(), indices.device())?;
    let &[count] = indices.shape() else {
        fail!(Shape, "the indices must have one axis, but their shape is {:?}", indices.shape());
    };
    let mut shape = Dims::from_slice(tensor.shape());
    shape[axis] = count;
    let values = values.into_values_for(tensor.device(), &shape)?.cast(tensor.dtype());
    let indices = indices.checked_indices(tensor.shape()[axis])?;
    Ok((indices, evaluate(&Lazy { device: tensor.device().clone(), shape, term: values })?))
}

fn put(tensor: &mut Tensor, indices: &Tensor, axis: usize, values: Piece) -> Result<()> {
    let (indices, values) = slices_for(tensor, indices, axis, values, Lazy::eval)?;
    if values.size() == 0 {
        return Ok(());
    }
    let indices = indices.without_overwritten()?;
    tensor.make_writable()?;
    tensor.scatter_slices(&indices, axis, &values)
}

fn scatter_add(tensor: &mut Tensor, indices: &Tensor, axis: usize, values: Piece) -> Result<()> {
    let (indices, values) = slices_for(tensor, indices, axis, values, Lazy::materialize)?;
    tensor.make_writable()?;
    tensor.scatter_add(&indices, axis, &values)
}
