//! Writing, adding and taking extremes by arrays of indices.
//!
//! The values for each slice of the target are first combined in a table, and one last job merges that into the target.

use super::groups::Groups;
use super::search::Side;
use crate::array::{Array, ArrayLike, Domain, DynArray, DynArrayLike, DynOperand, Operand, assignable};
use crate::base::{
    Axis, Combine, DType, DTypeKind, Dims, Element, Layout, Number, Ordered, Result, check_shape, fail, resolve_axis,
};
use crate::graph::{Fused, Lazy, Term};
use crate::runtime::{Tensor, check_same_device};

/// Shorter slices are quicker to gather than to scatter.
const SHORTEST_MOVED_SLICE: usize = 8;

/// Writing by indices. These broadcast and fail as [`assign_slice`](Self::assign_slice) does.
impl<T: Element> Array<T> {
    /// The reverse of [`take`](Self::take), for one axis of indices. Where an index repeats, the last one wins.
    ///
    /// # Errors
    ///
    /// `Index` for an index out of range, which is checked as in [`take`](Self::take).
    pub fn put<V: Operand>(&mut self, indices: &impl ArrayLike<i64>, axis: impl Axis, values: V) -> Result<()>
    where
        T: Combine<V::Element, Common = T>,
    {
        self.as_dyn_mut().put(indices, axis, values)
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
    /// `Index` for an index out of range, which is checked as in [`take`](Self::take).
    pub fn scatter_add<V: Operand>(&mut self, indices: &impl ArrayLike<i64>, axis: impl Axis, values: V) -> Result<()>
    where
        T: Number + Combine<V::Element, Common = T>,
    {
        self.as_dyn_mut().scatter_add(indices, axis, values)
    }

    /// Like [`put`](Self::put), but keeps the greatest of each element and all the values for it: NumPy's `maximum.at`.
    /// NaN wins.
    ///
    /// ```
    /// # use ndkeel_core::{Array, Device};
    /// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
    /// let groups = Array::from_slice(&dev, &[2, 0, 2], &[3])?;
    /// let mut highest = Array::<i32>::zeros(&dev, &[3])?;
    /// highest.scatter_max(&groups, 0, Array::from_slice(&dev, &[7, -1, 4], &[3])?)?;
    /// assert_eq!(highest.to_vec()?, [0, 0, 7]);
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `Index` for an index out of range.
    pub fn scatter_max<V: Operand>(&mut self, indices: &impl ArrayLike<i64>, axis: impl Axis, values: V) -> Result<()>
    where
        T: Ordered + Combine<V::Element, Common = T>,
    {
        self.as_dyn_mut().scatter_max(indices, axis, values)
    }

    /// Like [`scatter_max`](Self::scatter_max), but keeps the least: NumPy's `minimum.at`.
    ///
    /// # Errors
    ///
    /// `Index` for an index out of range.
    pub fn scatter_min<V: Operand>(&mut self, indices: &impl ArrayLike<i64>, axis: impl Axis, values: V) -> Result<()>
    where
        T: Ordered + Combine<V::Element, Common = T>,
    {
        self.as_dyn_mut().scatter_min(indices, axis, values)
    }
}

impl DynArray {
    /// The reverse of [`take`](Self::take), as [`Array::put`] is.
    pub fn put(&mut self, indices: &impl DynArrayLike, axis: impl Axis, values: impl DynOperand) -> Result<()> {
        self.write_at(("put", Domain::ANY), indices, axis, values, put)
    }

    /// Like [`put`](Self::put), but adds the values, as [`Array::scatter_add`] does.
    pub fn scatter_add(&mut self, indices: &impl DynArrayLike, axis: impl Axis, values: impl DynOperand) -> Result<()> {
        self.write_at(("scatter_add", Domain::NUMBER), indices, axis, values, add)
    }

    /// Like [`put`](Self::put), but keeps the greatest, as [`Array::scatter_max`] does.
    pub fn scatter_max(&mut self, indices: &impl DynArrayLike, axis: impl Axis, values: impl DynOperand) -> Result<()> {
        self.write_at(("scatter_max", Domain::ORDERED), indices, axis, values, keep_extremes::<true>)
    }

    /// Like [`put`](Self::put), but keeps the least, as [`Array::scatter_min`] does.
    pub fn scatter_min(&mut self, indices: &impl DynArrayLike, axis: impl Axis, values: impl DynOperand) -> Result<()> {
        self.write_at(("scatter_min", Domain::ORDERED), indices, axis, values, keep_extremes::<false>)
    }

    fn write_at(
        &mut self,
        (name, domain): (&'static str, Domain),
        indices: &dyn DynArrayLike,
        axis: impl Axis,
        values: impl DynOperand,
        write: Write,
    ) -> Result<()> {
        let indices = indices.evaluated()?;
        self.write(name, |target| {
            let values = assignable(values, domain.strict().dtype_for(&[target.dtype()])?)?;
            check_and_write(target, &indices.tensor(), resolve_axis(axis, target.rank())?, values, write)
        })
    }
}

/// Changes a target by a slice of values for each index. It drops the values first, since they may read the target.
pub(super) type Write = fn(&mut Tensor, &Staging, Lazy) -> Result<()>;

pub(super) fn check_and_write(
    target: &mut Tensor,
    indices: &Tensor,
    axis: usize,
    values: Fused,
    write: Write,
) -> Result<()> {
    check_same_device(target.device(), indices.device())?;
    let &[count] = indices.shape() else {
        fail!(Shape, "the indices must have one axis, but their shape is {:?}", indices.shape());
    };
    let mut shape = Dims::from(target.shape());
    shape[axis] = count;
    let term = values.into_values_for(target.device(), &shape)?.cast(target.dtype());
    let indices = indices.checked_indices(target.shape()[axis])?;
    check_shape(&shape, target.dtype())?;
    if shape.contains(&0) {
        return Ok(());
    }
    let values = Lazy { device: target.device().clone(), shape, term };
    write(target, &Staging::new(target, indices, axis)?, values)
}

pub(super) fn put(target: &mut Tensor, staging: &Staging, values: Lazy) -> Result<()> {
    let ends = Groups::new(&staging.slots.lazy(), staging.shape[staging.axis]).ends()?;
    let (count, slots) = (staging.slots.size(), staging.shape[staging.axis]);
    if count <= slots && target.size() / target.shape()[staging.axis] >= SHORTEST_MOVED_SLICE {
        // The last slice for each index goes straight to its place, and the others nowhere.
        let is_last = ends.take(&staging.slots, 0)?.term().cast(DType::I64).equal(Term::position() + 1.0);
        let places = staging.indices.map(|index| is_last.select(index, -1.0)).eval()?;
        let slices = values.materialize()?;
        let slices = if slices.shares_storage_with(target) { values.eval()? } else { slices };
        drop(values);
        slices.force()?;
        target.make_writable()?;
        return target.scatter_slices(&places, staging.axis, &slices);
    }
    let lasts = ends.map(|end| end.maximum(1.0).cast(DType::I64) - 1.0).eval()?;
    let latest = values.take(&lasts, staging.axis)?;
    drop((values, lasts));
    let is_written = ends.along(staging.axis, target.rank()).term().not_equal(0.0);
    staging.merge_into(target, &latest, |old, latest| is_written.select(latest, old))
}

pub(super) fn add(target: &mut Tensor, staging: &Staging, values: Lazy) -> Result<()> {
    let sums = staging.groups(&values.shape).sums(&values.term.widened(), -0.0)?;
    drop(values);
    // Adding −0 changes no number. Leaving it out keeps the bits of a NaN too.
    let is_nothing = |sum: &Term| sum.equal(0.0) & sum.sign_bit();
    let plus = |old: Term, sum: Term| is_nothing(&sum).select(&old, (old.widened() + &sum).cast(old.dtype()));
    staging.merge_into(target, &sums, |old, sum| match old.dtype().kind() {
        DTypeKind::Bool | DTypeKind::Unsigned | DTypeKind::Signed => (old.widened() + sum).cast(old.dtype()),
        DTypeKind::Real => plus(old, sum),
        DTypeKind::Complex => plus(old.real(), sum.real()).with_imag(plus(old.imag(), sum.imag())),
    })
}

pub(super) fn keep_extremes<const GREATEST: bool>(target: &mut Tensor, staging: &Staging, values: Lazy) -> Result<()> {
    let extremes = staging.groups(&values.shape).extremes(&values.term, GREATEST)?;
    drop(values);
    staging.merge_into(target, &extremes, |old, new| if GREATEST { old.maximum(new) } else { old.minimum(new) })
}

/// The slices in which values are combined: those of the target, or one for each index if those are far fewer.
pub(super) struct Staging {
    shape: Dims,
    axis: usize,
    indices: Tensor,
    /// For each index, the number of its slice.
    slots: Tensor,
    /// Unless the slices are the target's: where in the target each belongs, or −1 if no index has it.
    places: Option<Tensor>,
}

impl Staging {
    /// `indices` are in range, and neither they nor the target are empty.
    fn new(target: &Tensor, indices: Tensor, axis: usize) -> Result<Self> {
        /// Sorting an index and finding its slot costs as much as this many elements of a table.
        const SORT_COST: usize = 6;
        /// The launches of a sort cost as much as this many.
        const LAUNCH_COST: usize = 1 << 11;
        // A view may repeat its indices more often than could ever be read. Copying it then fails at once.
        let indices = if indices.layout().has_distinct_elements() { indices } else { indices.contiguous()? };
        let (mut shape, count) = (Dims::from(target.shape()), indices.size());
        let len = shape[axis];
        let spare = count.saturating_mul(SORT_COST).saturating_add(LAUNCH_COST) / (target.size() / len);
        if len <= count.saturating_mul(2).saturating_add(spare) {
            return Ok(Self { shape, axis, slots: indices.clone(), indices, places: None });
        }
        // An index has the slot at which it first stands among the sorted ones.
        let keys = if u32::try_from(len).is_ok() { indices.cast(DType::U32)? } else { indices.clone() };
        let sorted = keys.sort(0, false)?;
        let places = sorted.run_starts()?.map(|first| first.select(sorted.term().cast(DType::I64), -1.0)).eval()?;
        shape[axis] = count;
        Ok(Self { shape, axis, indices, slots: sorted.searchsorted(&keys, Side::Left)?, places: Some(places) })
    }

    /// Groups values of this shape by their row-major position in the table.
    fn groups(&self, shape: &[usize]) -> Groups {
        let mut bins = self.slots.along(self.axis, shape.len()).term();
        if shape.len() > 1 {
            let mut across = Layout::contiguous(&self.shape);
            let stride = across.strides[self.axis].unsigned_abs();
            across.shape[self.axis] = 1;
            bins = bins * Term::count(stride) + Term::coordinate(across);
        }
        let (len, largest) = (self.shape.iter().product(), self.slots.size());
        Groups { bins: Lazy::new(self.slots.device(), shape, bins), len, largest }
    }

    /// Replaces elements of `target` by `merge` of them and of `combined`, which holds the table. Only the last job
    /// writes the target.
    fn merge_into(&self, target: &mut Tensor, combined: &Tensor, merge: impl FnOnce(Term, Term) -> Term) -> Result<()> {
        let combined = combined.reshape(&self.shape)?;
        target.make_writable()?;
        let Some(places) = &self.places else { return target.modify(|old| merge(old, combined.term())) };
        let olds = target.take(&places.map(|place| place.maximum(0.0)).eval()?, self.axis)?;
        let merged = merge(olds.term(), combined.term());
        let merged = match merged.dtype() == combined.dtype() {
            true => combined.write(merged).map(|()| combined)?,
            false => merged.eval(target.device(), &self.shape)?,
        };
        drop(olds);
        target.scatter_slices(places, self.axis, &merged)
    }
}
