//! Views: slicing, reshaping and moving axes.

use duplicate::duplicate_item;

use crate::array::{Array, ArrayLike, DynArray, DynArrayLike, all_evaluated};
use crate::backend::host::Claim;
use crate::base;
use crate::base::{
    Axes, Axis, AxisSet, DType, Dims, Element, Error, Layout, NewShape, Result, SliceItem, check_shape, fail, join,
    resolve_axis,
};
use crate::runtime::{Snapshot, Tensor, operation};

/// The shape to which arrays of these shapes broadcast together.
///
/// # Errors
///
/// `Shape` if they do not, and `SizeOverflow` if no array could have the result.
pub fn broadcast_shapes(shapes: &[&[usize]]) -> Result<Vec<usize>> {
    operation("broadcast_shapes", shapes, || {
        let common = shapes.iter().try_fold(Dims::new(), |common, shape| base::broadcast_shapes(&common, shape))?;
        check_shape(&common, DType::U8).map(|()| common.to_vec())
    })
}

/// Views. These share storage and cost no device work, unless they say otherwise. An axis out of range is an
/// `Axis` error.
#[duplicate_item(
    Generics      Owner       Part;
    [T: Element]  [Array<T>]  [impl ArrayLike<T>];
    []            [DynArray]  [impl DynArrayLike];
)]
impl<Generics> Owner {
    fn rearranged(&self, name: &'static str, layout: impl FnOnce(&Layout) -> Result<Layout>) -> Result<Self> {
        self.derive(name, |tensor| {
            let layout = layout(tensor.layout())?;
            check_shape(&layout.shape, self.dtype())?;
            Ok(tensor.with_layout(layout))
        })
    }

    /// The part that [`s!`](crate::s) describes. It is a value of its own: to change the part within this array, use
    /// [`slice_mut`](Self::slice_mut).
    ///
    /// # Errors
    ///
    /// `Index` for an index out of range or too many items, and `InvalidArgument` for a step of 0.
    pub fn slice(&self, items: &[SliceItem]) -> Result<Self> {
        self.rearranged("slice", |layout| layout.slice(items)).map(Self::watched_for_lost_writes)
    }

    /// The same elements, in row-major order, under another shape. Copies if strides cannot express it.
    ///
    /// ```
    /// # use ndkeel_core::{Array, Device};
    /// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
    /// let a = Array::<f32>::zeros(&dev, &[2, 3, 4])?;
    /// assert_eq!(a.reshape(&[6, 4])?.shape(), [6, 4]);
    /// assert_eq!(a.reshape((a.shape()[0], -1))?.shape(), [2, 12]);
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `Shape` if the number of elements differs, or if no single length can stand for a `-1`.
    pub fn reshape(&self, shape: impl NewShape) -> Result<Self> {
        self.derive("reshape", |tensor| tensor.reshape(&shape.holding(tensor.size())?))
    }

    /// All elements along one axis, in row-major order. Copies if strides cannot express it.
    pub fn flatten(&self) -> Result<Self> {
        self.derive("flatten", Tensor::flatten)
    }

    /// Reorders the axes: axis `i` of the result is `axes[i]`.
    ///
    /// # Errors
    ///
    /// `Axis` unless `axes` names each axis once.
    pub fn permute_dims<A: Axis>(&self, axes: &[A]) -> Result<Self> {
        self.rearranged("permute_dims", |layout| {
            if axes.len() != layout.rank() {
                fail!(Axis, "{} axes are named, but the array has {}", axes.len(), layout.rank());
            }
            Ok(layout.permute(&AxisSet::of(axes).resolve(layout.rank())?))
        })
    }

    /// Moves each of the axes `source` to its place in `destination`. The others keep their order.
    ///
    /// # Errors
    ///
    /// `Axis` for one that is out of range or repeated, or if their numbers differ.
    pub fn moveaxis(&self, source: impl Axes, destination: impl Axes) -> Result<Self> {
        self.derive("moveaxis", |tensor| {
            let source = AxisSet::of(source).resolve(tensor.rank())?;
            let destination = AxisSet::of(destination).resolve(tensor.rank())?;
            if source.len() != destination.len() {
                fail!(Axis, "{} axes cannot move to {} places", source.len(), destination.len());
            }
            Ok(tensor.move_to_end(&source).move_from_end(&destination))
        })
    }

    /// Swaps the last two axes.
    ///
    /// # Errors
    ///
    /// `Shape` if there are fewer.
    pub fn matrix_transpose(&self) -> Result<Self> {
        self.derive("matrix_transpose", |tensor| {
            tensor.as_matrices()?;
            Ok(tensor.transposed())
        })
    }

    /// Repeats the array along new leading axes and along axes of length 1.
    ///
    /// # Errors
    ///
    /// `Shape` if another axis would have to change.
    pub fn broadcast_to(&self, shape: &[usize]) -> Result<Self> {
        self.derive("broadcast_to", |tensor| tensor.broadcast_to(shape))
    }

    /// The arrays, each broadcast to the shape that they have together.
    ///
    /// # Errors
    ///
    /// `Shape` if they do not broadcast.
    pub fn broadcast_arrays(arrays: &[Part]) -> Result<Vec<Self>> {
        let arrays = all_evaluated(arrays)?;
        let shapes: Vec<_> = arrays.iter().map(|array| array.shape()).collect();
        operation("broadcast_arrays", &shapes, || {
            let shape = broadcast_shapes(&shapes)?;
            arrays.iter().map(|array| array.derive("broadcast_to", |tensor| tensor.broadcast_to(&shape))).collect()
        })
    }

    /// Adds axes of length 1, which become `axes` of the result.
    ///
    /// # Errors
    ///
    /// `Axis` for one that is out of range or repeated, and for `..`.
    pub fn expand_dims(&self, axes: impl Axes) -> Result<Self> {
        self.rearranged("expand_dims", |layout| {
            let axes = AxisSet::of(axes).resolve_added(layout.rank())?;
            Ok(axes.iter().fold(layout.clone(), |layout, &axis| layout.insert_axis(axis)))
        })
    }

    /// Every run of `len` neighbours along an axis. That axis then counts the runs, and a new last one goes along each.
    ///
    /// ```
    /// # use ndkeel_core::{Array, Device};
    /// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
    /// let a = Array::from_slice(&dev, &[1.0, 3.0, 7.0, 9.0], &[4])?;
    /// assert_eq!(a.sliding_window_view(2, 0)?.mean(-1)?.to_vec()?, [2.0, 5.0, 8.0]);
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `Shape` if the axis is shorter than `len`.
    pub fn sliding_window_view(&self, len: usize, axis: impl Axis) -> Result<Self> {
        self.rearranged("sliding_window_view", |layout| {
            let axis = resolve_axis(axis, layout.rank())?;
            if len > layout.shape[axis] {
                fail!(Shape, "a window of {len} is longer than axis {axis}");
            }
            let windows = layout.windows(axis, len);
            // Empty windows are one more than the axis has elements, so their strides would reach too far.
            check_shape(&windows.shape, self.dtype())?;
            Ok(if len == 0 { Layout::contiguous(&windows.shape) } else { windows })
        })
    }

    /// The slices along an axis, each without that axis: the reverse of [`stack`](Self::stack).
    pub fn unstack(&self, axis: impl Axis) -> Result<Vec<Self>> {
        operation("unstack", &[self.shape()], || {
            let axis = resolve_axis(axis, self.ndim())?;
            let len = self.shape()[axis];
            // Past four axes, each slice also allocates its shape and its strides.
            let spilled = if self.ndim() > 4 { 2 * (self.ndim() + 2) * size_of::<usize>() } else { 0 };
            let needed = len.saturating_mul(size_of::<Self>() + Snapshot::BOOKKEEPING_BYTES + 4 * spilled);
            let (_claim, mut slices) = (Claim::memory(needed)?, Vec::new());
            slices.try_reserve_exact(len).map_err(|_| Error::out_of_memory("the host", needed as u64, 0))?;
            let tensor = self.tensor();
            slices.extend((0..len).map(|position| Self::wrap(tensor.at(axis, position))));
            Ok(slices)
        })
    }

    /// Removes axes of length 1. With `..`, all of them.
    ///
    /// # Errors
    ///
    /// `Shape` if an axis that is named has another length.
    pub fn squeeze(&self, axes: impl Axes) -> Result<Self> {
        self.rearranged("squeeze", |layout| {
            let named = AxisSet::of(axes);
            let axes = named.resolve(layout.rank())?;
            let mut squeezed = layout.clone();
            for axis in (0..layout.rank()).rev().filter(|axis| axes.contains(axis)) {
                if layout.shape[axis] == 1 {
                    squeezed = squeezed.remove_axis(axis);
                } else if !named.is_all() {
                    fail!(Shape, "axis {axis} has length {}, not 1", layout.shape[axis]);
                }
            }
            Ok(squeezed)
        })
    }

    /// Reverses the order of the elements along `axes`.
    pub fn flip(&self, axes: impl Axes) -> Result<Self> {
        self.rearranged("flip", |layout| {
            let axes = AxisSet::of(axes).resolve(layout.rank())?;
            Ok(axes.iter().fold(layout.clone(), |layout, &axis| layout.flip(axis)))
        })
    }
}

impl Tensor {
    /// The conjugate transpose. Copies if complex.
    pub fn adjoint(&self) -> Result<Self> {
        if self.dtype().is_complex() { Ok(self.map(|z| z.conj()).eval()?.transposed()) } else { Ok(self.transposed()) }
    }

    /// The diagonals of any matrices, `offset` columns to the right of the main one.
    pub fn offset_diagonal(&self, offset: isize) -> Result<Self> {
        let (batch, m, n) = self.as_matrices()?;
        let (top, left) = (offset.min(0).unsigned_abs(), offset.max(0).unsigned_abs());
        let len = m.saturating_sub(top).min(n.saturating_sub(left));
        let square = self.narrow(batch.len(), top, len).narrow(batch.len() + 1, left, len);
        // Without a second element, nothing bounds the sum of the two strides.
        if len > 1 { Ok(square.diagonal()) } else { square.reshape(&join(batch, &[len])) }
    }
}
