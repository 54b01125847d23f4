//! Overwriting slices and whole arrays. Elements that anything else can see are never written.

use crate::array::{Array, DynArray, DynOperand, Operand, assignable};
use crate::base::{AxisMap, Combine, Element, Layout, Result, SliceItem};
use crate::graph::{Compiled, Fused, Fusion};
use crate::runtime::Tensor;

/// From this size on, it pays to copy only the faces around a box that is about to be written.
const FACES_FROM_BYTES: usize = 8 << 20;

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
    /// This allocates nothing if no other array can see the elements, and the expression reads them only through `x`.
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
        self.write("update", |tensor| {
            overwrite(tensor, &|whole| Ok(whole.clone()), assignable(values, tensor.dtype())?)
        })
    }
}

pub(super) fn assign_slice(tensor: &mut Tensor, items: &[SliceItem], values: Fused) -> Result<()> {
    // As in NumPy, the values may have more axes, if the extra ones have length 1.
    let rank = values.shape.len();
    let part_of = |whole: &Layout| {
        let part = whole.slice(items)?;
        Ok((part.rank()..rank).fold(part, |part, _| part.insert_axis(0)))
    };
    overwrite(tensor, &part_of, values)
}

/// Writes in place if it can. Where the values read what they replace, the part or the rest is copied: the smaller one.
fn overwrite(tensor: &mut Tensor, part_of: &dyn Fn(&Layout) -> Result<Layout>, values: Fused) -> Result<()> {
    let (device, part) = (tensor.device(), part_of(tensor.layout())?);
    // The term is dropped here, so that the arguments hold the only copies of the array that this call made.
    let values = values.into_values_for(device, &part.shape)?.cast(tensor.dtype());
    let mut compiled = { values }.compile(device, &part.shape, Fusion::All)?;
    if part.size() == 0 {
        return device.guarded(|| Ok(()));
    }
    if reads_overwritten(&compiled, tensor, &part) {
        if part.size() > tensor.size() / 2 {
            return rebuild(tensor, part_of, &compiled);
        }
        let staged = Tensor::uninit(device, tensor.dtype(), &part.shape)?;
        compiled.write_to(&[&staged])?;
        compiled = staged.term().compile(device, &part.shape, Fusion::None)?;
    }
    for input in &mut compiled.arguments.inputs {
        if input.shares_storage_with(tensor) && input.layout().is_same_as(&part) {
            *input = tensor.with_layout(input.layout().clone());
        }
    }
    let own_copies = compiled.arguments.arrays().filter(|array| array.is_copy_of(tensor)).count();
    if tensor.clear_for_writing(&part, own_copies)? {
        return compiled.write_to(&[&tensor.with_layout(part)]);
    }
    rebuild(tensor, part_of, &compiled)
}

/// Whether one element's value depends on another element of the `part` that is written.
fn reads_overwritten(compiled: &Compiled, tensor: &Tensor, part: &Layout) -> bool {
    let arguments = &compiled.arguments;
    let overlaps = |array: &Tensor| array.shares_storage_with(tensor) && array.layout().may_overlap(part);
    let is_in_step = !arguments.has_extra_axis && arguments.row_length.is_none_or(|it| part.shape.last() == Some(&it));
    let is_out_of_step = |input: &Tensor| !(is_in_step && input.layout().is_same_as(part)) && overlaps(input);
    arguments.inputs.iter().any(is_out_of_step) || arguments.tables.iter().any(overlaps)
}

/// Moves the tensor to new storage, with `values` in the part.
fn rebuild(tensor: &mut Tensor, part_of: &dyn Fn(&Layout) -> Result<Layout>, values: &Compiled) -> Result<()> {
    let fresh = Tensor::uninit(tensor.device(), tensor.dtype(), tensor.shape())?;
    let part = part_of(fresh.layout())?;
    if part.size() < fresh.size() {
        copy_around(tensor.clone(), fresh.clone(), &part)?;
    }
    values.write_to(&[&fresh.with_layout(part)])?;
    *tensor = fresh;
    Ok(())
}

/// Copies at least the elements that lie outside `part` of the dense `target`.
fn copy_around(mut source: Tensor, mut target: Tensor, part: &Layout) -> Result<()> {
    let is_large = target.size() * target.dtype().size() >= FACES_FROM_BYTES;
    let Some(sides) = is_large.then(|| AxisMap::of(part, target.shape())?.as_box()).flatten() else {
        return target.write(source.term());
    };
    for (axis, side) in sides.into_iter().enumerate() {
        for face in [0..side.start, side.end..target.shape()[axis]] {
            target.narrow(axis, face.start, face.len()).write(source.narrow(axis, face.start, face.len()).term())?;
        }
        [source, target] = [source, target].map(|rest| rest.narrow(axis, side.start, side.len()));
    }
    Ok(())
}
