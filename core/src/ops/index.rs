//! Reading and writing by NumPy's advanced indices.
//!
//! Where strides can merge the indexed axes into one, the arrays combine into positions along that, for a `take` or a
//! `put` of whole slices. Otherwise each element gets an offset of its own.

use duplicate::duplicate_item;

use super::put::{Write, add, check_and_write, keep_extremes, put};
use super::selection::{IndexItem, Selection};
use super::write::assign_slice;
use crate::array::{Array, Domain, DynArray, DynOperand, Operand, assignable};
use crate::base::{Combine, Dims, Element, Layout, Number, Ordered, Result, join};
use crate::graph::{Compiled, Fused, Lazy, Table, Term};
use crate::runtime::{IntegerRange, Snapshot, Tensor};

#[duplicate_item(Generics Owner; [T: Element] [Array<T>]; [] [DynArray])]
impl<Generics> Owner {
    /// The elements that [`idx!`](crate::idx) describes: NumPy's `a[i, :, mask]`. Indices are checked as in
    /// [`take`](Self::take), and a mask waits for the device.
    ///
    /// ```
    /// # use ndkeel_core::{Array, Device, idx};
    /// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
    /// let a = Array::arange(&dev, 0, 12, 1)?.reshape(&[3, 4])?;
    /// let i = Array::<i8>::from_slice(&dev, &[2, 0], &[2])?;
    /// assert_eq!(a.index(idx![&i, -&i])?.to_vec()?, [10, 0]);
    /// assert_eq!(a.index(idx![1.., a.max(0)?.greater(9)])?.to_vec()?, [6, 7, 10, 11]);
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`slice`](Self::slice); `Index` for an index out of range; `Shape` if the arrays do not broadcast, or a
    /// mask has another shape than its axes; and `DType` for an array of floats.
    pub fn index(&self, items: impl IntoIterator<Item = IndexItem>) -> Result<Self> {
        self.derive("index", |source| Ok(read(source, items.into_iter().collect())?.drawn_from(source)))
    }
}

/// Defines each way to write for typed arrays, which have the bound, and for untyped ones, which have the domain.
macro_rules! writes {
    ($($(#[$doc:meta])* fn $name:ident: $bound:ident in $domain:ident = $write:ident($($how:expr)?);)*) => {
        /// Writing by an [`idx!`](crate::idx). These fail as [`index`](Self::index) does, and broadcast their values as
        /// [`assign_slice`](Self::assign_slice) does.
        impl<T: Element> Array<T> {$(
            $(#[$doc])*
            pub fn $name<V: Operand>(&mut self, items: impl IntoIterator<Item = IndexItem>, values: V) -> Result<()>
            where
                T: $bound + Combine<V::Element, Common = T>,
            {
                self.as_dyn_mut().$name(items, values)
            }
        )*}

        impl DynArray {$(
            #[doc = concat!("The untyped [`Array::", stringify!($name), "`].")]
            pub fn $name(&mut self, items: impl IntoIterator<Item = IndexItem>, values: impl DynOperand) -> Result<()> {
                self.write(stringify!($name), |target| {
                    let values = assignable(values, Domain::$domain.strict().dtype_for(&[target.dtype()])?)?;
                    let selection = Selection::new(target, items.into_iter().collect())?;
                    $write(target, &selection, values $(, $how)?)
                })
            }
        )*}
    };
}
writes! {
    /// NumPy's `a[i, :, mask] = values`. Where an element is named twice, the last value wins.
    ///
    /// ```
    /// # use ndkeel_core::{Array, Device, idx};
    /// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
    /// let mut a = Array::<f32>::zeros(&dev, &[2, 3])?;
    /// let (rows, labels) = (Array::arange(&dev, 0, 2, 1)?, Array::<u8>::from_slice(&dev, &[2, 0], &[2])?);
    /// a.assign_index(idx![&rows, &labels], 1.0)?;
    /// assert_eq!(a.to_vec()?, [0.0, 0.0, 1.0, 1.0, 0.0, 0.0]);
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    fn assign_index: Element in ANY = assign();
    /// NumPy's `add.at`: adds all the values for each element, as [`scatter_add`](Self::scatter_add) does.
    fn add_at: Number in NUMBER = write(add);
    /// NumPy's `maximum.at`: keeps the greatest of each element and all the values for it. NaN wins.
    fn maximum_at: Ordered in ORDERED = write(keep_extremes::<true>);
    /// NumPy's `minimum.at`: keeps the least of each element and all the values for it. NaN wins.
    fn minimum_at: Ordered in ORDERED = write(keep_extremes::<false>);
}

fn read(source: &Tensor, items: Vec<IndexItem>) -> Result<Tensor> {
    let selection = Selection::new(source, items)?;
    let view = source.with_layout(selection.view(source.layout())?);
    if selection.arrays.is_empty() {
        return Ok(view);
    }
    if let Some(mask) = selection.only_mask().filter(|mask| mask.rank() == view.rank()) {
        return view.take_masked(mask);
    }
    let (places, merged) = (selection.locate(source)?, selection.merged_shape(view.layout()));
    if places.shape.contains(&0) {
        return Tensor::uninit(source.device(), source.dtype(), &places.shape);
    }
    if view.layout().reshape(&merged).is_none()
        && let Some(table) = Table::of(&view, places.shape.iter().product())?
    {
        let (base, offsets) = places.offsets(&table.layout);
        let elements = table.load(base, offsets.cast(table.dtype), None);
        return Lazy::new(source.device(), &places.shape, elements).postpone_or_eval();
    }
    view.reshape(&merged)?.pending_take(&places.positions(&view, Lazy::postpone_or_eval)?, selection.indexed.start)
}

fn assign(target: &mut Tensor, selection: &Selection, values: Fused) -> Result<()> {
    if selection.arrays.is_empty() {
        return assign_slice(target, &selection.slice, values);
    }
    let slice_shape = Dims::from(&selection.view(target.layout())?.shape[selection.indexed.end..]);
    let Some(mask) = selection.only_mask().filter(|_| values.shape.len() <= slice_shape.len()) else {
        return write(target, selection, values, put);
    };
    // Every chosen slice gets the same values, so nothing has to be counted.
    let values = evaluated_for(target, &slice_shape, values)?;
    let mask = slice_shape.iter().fold(mask.clone(), |mask, _| mask.insert_axis(mask.rank()));
    target.make_writable()?;
    target.with_layout(selection.view(target.layout())?).modify(|old| mask.term().select(values.term(), old))
}

fn write(target: &mut Tensor, selection: &Selection, values: Fused, write: Write) -> Result<()> {
    let places = selection.locate(target)?;
    if places.shape.contains(&0) {
        return evaluated_for(target, &places.shape, values).map(drop);
    }
    // Values that still read the target would force a copy of all of it.
    let values = if reads(&values, target) { fused(evaluated_for(target, &places.shape, values)?) } else { values };
    let merged = |whole: &Layout| selection.view(whole).map(|view| view.reshape(&selection.merged_shape(&view)));
    target.make_writable()?;
    if merged(target.layout())?.is_none() {
        *target = target.contiguous()?;
    }
    let (part, axis, positions) = match merged(target.layout())? {
        Some(part) => {
            let view = target.with_layout(selection.view(target.layout())?);
            (part, selection.indexed.start, places.positions(&view, Lazy::eval)?)
        }
        None => {
            let (base, offsets) = places.offsets(&selection.view(&Layout::contiguous(target.shape()))?);
            let offsets = (Term::coordinate(base) + offsets).eval(target.device(), &places.shape)?;
            (Layout::from_axes(target.layout().offset, [(target.size(), 1)]), 0, offsets)
        }
    };
    let positions = positions.flatten()?.within(IntegerRange::below(part.shape[axis]));
    let mut shape = part.shape.clone();
    shape[axis] = positions.size();
    let values = match shape == places.shape && values.shape.len() <= shape.len() {
        true => values,
        false => fused(evaluated_for(target, &places.shape, values)?.reshape(&shape)?),
    };
    // Under a storage of its own, the part is written where it lies.
    let mut part = target.lend().with_layout(part);
    check_and_write(&mut part, &positions, axis, values, write)
}

/// The values in the target's dtype, broadcast to `shape`. As in NumPy, they may have more axes if those have length 1.
fn evaluated_for(target: &Tensor, shape: &[usize], values: Fused) -> Result<Tensor> {
    let (own, is_in_the_way) = (values.shape.clone(), reads(&values, target));
    let padded = join(&vec![1; own.len().saturating_sub(shape.len())], shape);
    let values =
        Lazy::new(target.device(), &own, values.into_values_for(target.device(), &padded)?.cast(target.dtype()));
    let values = if is_in_the_way { values.eval()? } else { values.materialize()? };
    values.broadcast_to(&padded)?.reshape(shape)
}

fn reads(values: &Fused, target: &Tensor) -> bool {
    Compiled::of(&[&values.term], &values.shape).arguments.arrays().any(|array| array.shares_storage_with(target))
}

fn fused(values: Tensor) -> Fused {
    Fused::array(Snapshot::Fixed(values))
}
