//! Reading by arrays of indices, and the gathers and scatters that other algorithms are built from.

use duplicate::duplicate_item;

use crate::array::{Array, ArrayLike, DynArray, DynArrayLike};
use crate::backend::View;
use crate::backend::job::{Gather, Indexed, Scatter};
use crate::base::{Axis, Dims, Element, Layout, Result, broadcast_shapes, coalesce, fail, resolve_axis};
use crate::graph::Table;
use crate::runtime::{Tensor, check_same_device, operation};

/// Gathering. Negative indices count from the end. One out of range is an `Index` error; checking for that waits for
/// the device.
#[duplicate_item(
    Generics      Owner       Indices;
    [T: Element]  [Array<T>]  [impl ArrayLike<i64>];
    []            [DynArray]  [impl DynArrayLike];
)]
impl<Generics> Owner {
    /// The slices at `indices` along `axis`. The axes of `indices` take its place.
    ///
    /// ```
    /// # use ndkeel_core::{Array, Device};
    /// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
    /// let a = Array::from_slice(&dev, &[1, 2, 3, 4, 5, 6], &[2, 3])?;
    /// assert_eq!(a.take(&Array::from_slice(&dev, &[-1, 0], &[2])?, 1)?.to_vec()?, [3, 1, 6, 4]);
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    pub fn take(&self, indices: &Indices, axis: impl Axis) -> Result<Self> {
        self.gather("take", indices, axis, Tensor::pending_take)
    }

    /// `out[.., i, ..] = self[.., indices[.., i, ..], ..]`, as for the result of [`argsort`](Self::argsort).
    /// `indices` has as many axes as the array, and the others broadcast.
    ///
    /// # Errors
    ///
    /// `Shape` if they do not.
    pub fn take_along_axis(&self, indices: &Indices, axis: impl Axis) -> Result<Self> {
        self.gather("take_along_axis", indices, axis, Tensor::pending_take_along)
    }

    fn gather(
        &self,
        name: &'static str,
        indices: &dyn DynArrayLike,
        axis: impl Axis,
        gather: fn(&Tensor, &Tensor, usize) -> Result<Tensor>,
    ) -> Result<Self> {
        let indices = indices.evaluated()?;
        operation(name, &[self.shape(), indices.shape()], || {
            check_same_device(self.device(), indices.device())?;
            let axis = resolve_axis(axis, self.ndim())?;
            let (source, indices) = (self.tensor(), indices.tensor().checked_indices(self.shape()[axis])?);
            Ok(Self::wrap(gather(&source, &indices, axis)?.drawn_from(&source)))
        })
    }
}

impl Tensor {
    /// The element at a row-major position.
    pub fn element(&self, mut position: usize) -> Self {
        let mut element = self.clone();
        for (axis, &len) in self.shape().iter().enumerate().rev() {
            element = element.at(axis, position % len);
            position /= len;
        }
        element
    }

    pub(super) fn pending_take(&self, indices: &Self, axis: usize) -> Result<Self> {
        let shape = [&self.shape()[..axis], indices.shape(), &self.shape()[axis + 1..]].concat();
        let spread = (axis + 1..self.rank()).fold(indices.clone(), |spread, _| spread.insert_axis(spread.rank()));
        let formula = |table: &Table| {
            let base = (0..indices.rank()).fold(table.layout.remove_axis(axis), |base, _| base.insert_axis(axis));
            table.load_by_index(base, axis, spread.term())
        };
        let own_indices = indices.clone();
        self.rearrange_later(&shape, formula, move |source| source.take(&own_indices, axis))
    }

    fn pending_take_along(&self, indices: &Self, axis: usize) -> Result<Self> {
        let formula = |table: &Table| table.load_by_index(table.layout.narrow(axis, 0, 1), axis, indices.term());
        let (shape, own_indices) = (self.shape_taken_along(indices, axis)?, indices.clone());
        self.rearrange_later(&shape, formula, move |source| source.take_along(&own_indices, axis))
    }

    fn shape_taken_along(&self, indices: &Self, axis: usize) -> Result<Dims> {
        if indices.rank() != self.rank() {
            fail!(Shape, "the indices need as many axes as the array, {}", self.rank());
        }
        broadcast_shapes(&self.layout().narrow(axis, 0, 1).shape, indices.shape())
    }

    /// Puts the axes of `indices` in the place of `axis`. The indices must be in range.
    pub fn take(&self, indices: &Self, axis: usize) -> Result<Self> {
        let source = self.insert_axis(axis);
        let mut spread = indices.reshape(&[indices.size(), 1])?;
        for _ in axis + 1..self.rank() {
            spread = spread.insert_axis(spread.rank());
        }
        let shape: Dims = [&self.shape()[..axis], indices.shape(), &self.shape()[axis + 1..]].concat()[..].into();
        let out = Self::uninit(self.device(), self.dtype(), &shape)?;
        // The indexed axis ends up with length 1, beside the one that runs over the indices.
        let mut flat_shape = source.layout().shape.clone();
        (flat_shape[axis], flat_shape[axis + 1]) = (indices.size(), 1);
        source.gather_into(&spread, axis + 1, &out.with_layout(Layout::contiguous(&flat_shape)))?;
        Ok(out)
    }

    /// `out[.., i, ..] = self[.., indices[.., i, ..], ..]`, broadcasting the other axes. The indices must be in range.
    pub fn take_along(&self, indices: &Self, axis: usize) -> Result<Self> {
        let out = Self::uninit(self.device(), self.dtype(), &self.shape_taken_along(indices, axis)?)?;
        self.gather_into(indices, axis, &out)?;
        Ok(out)
    }

    /// [`Self::take_along`], with both operands broadcast to `out`.
    pub fn gather_into(&self, indices: &Self, axis: usize, out: &Self) -> Result<()> {
        if out.size() == 0 {
            return Ok(());
        }
        let (source, out) = self.indexed(axis, indices, out)?;
        self.device().submit_light(|backend, memory| backend.gather(&Gather { source, out, memory }))
    }

    /// The reverse of [`Self::take_along`], to which `indices` and `self` broadcast. Negative indices are skipped;
    /// the others must not send two values to one element.
    pub fn scatter_along(&self, indices: &Self, axis: usize, values: &Self) -> Result<()> {
        if values.size() == 0 {
            return Ok(());
        }
        let (target, values) = self.indexed(axis, indices, values)?;
        self.device().submit(|backend, memory| backend.scatter(&Scatter { target, values, memory }))
    }

    /// [`Self::scatter_along`] for whole slices, with one axis of indices.
    pub fn scatter_slices(&self, indices: &Self, axis: usize, values: &Self) -> Result<()> {
        self.scatter_along(&indices.along(axis, self.rank()), axis, values)
    }

    /// Lines this tensor and `indices` up with `plain`, the other side of a gather or scatter.
    fn indexed<'a>(&'a self, axis: usize, indices: &'a Self, plain: &'a Self) -> Result<(Indexed<'a>, View<'a>)> {
        // Proves every position of the axis, not just the first.
        self.view()?;
        let shape = plain.shape();
        let base = self.layout().narrow(axis, 0, 1).broadcast_to(shape)?;
        let mut layouts = [base, indices.layout().broadcast_to(shape)?, plain.layout().clone()];
        coalesce(&mut layouts, 0..shape.len());
        let [base, index_layout, plain_layout] = layouts;
        let indexed = Indexed {
            base: self.view_as(base)?,
            indices: indices.view_as(index_layout)?,
            len: self.shape()[axis],
            stride: self.layout().strides[axis],
        };
        Ok((indexed, plain.view_as(plain_layout)?))
    }
}
