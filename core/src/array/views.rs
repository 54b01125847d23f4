//! Slicing, reshaping and joining.

use std::borrow::Borrow;

use super::Array;
use crate::error::fail;
use crate::health::operation;
use crate::layout::{AxisSet, Layout, check_shape, resolve_axis};
use crate::tensor::Tensor;
use crate::{Axes, Axis, Element, Result, SliceItem};

/// Views. These share storage and cost no device work, unless they say otherwise.
impl<T: Element> Array<T> {
    fn rearranged(&self, name: &'static str, layout: impl FnOnce(&Layout) -> Result<Layout>) -> Result<Self> {
        self.derive(name, |tensor| {
            let layout = layout(tensor.layout())?;
            check_shape(&layout.shape, T::DTYPE)?;
            Ok(tensor.with_layout(layout))
        })
    }

    /// The part that [`s!`](crate::s) describes.
    ///
    /// # Errors
    ///
    /// `Index` for an index out of range or too many items, and `InvalidArgument` for a step of 0.
    pub fn slice(&self, items: &[SliceItem]) -> Result<Self> {
        self.rearranged("slice", |layout| layout.slice(items))
    }

    /// The same elements, in row-major order, under another shape. Copies if strides cannot express it.
    ///
    /// # Errors
    ///
    /// `Shape` if the number of elements differs.
    pub fn reshape(&self, shape: &[usize]) -> Result<Self> {
        self.derive("reshape", |tensor| tensor.reshape(shape))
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

    /// Adds an axis of length 1, which becomes `axis` of the result.
    pub fn expand_dims(&self, axis: impl Axis) -> Result<Self> {
        self.rearranged("expand_dims", |layout| Ok(layout.insert_axis(resolve_axis(axis, layout.rank() + 1)?)))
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

/// Joining. Both copy, and return `InvalidArgument` for no arrays and `Shape` for shapes that do not line up.
impl<T: Element> Array<T> {
    /// Joins arrays along an axis that they have.
    pub fn concat(arrays: &[impl Borrow<Self>], axis: impl Axis) -> Result<Self> {
        operation("concat", &[], || {
            let parts = Self::parts(arrays)?;
            Tensor::concat(&parts, resolve_axis(axis, parts[0].rank())?).map(Self::wrap)
        })
    }

    /// Joins arrays of one shape along a new axis.
    pub fn stack(arrays: &[impl Borrow<Self>], axis: impl Axis) -> Result<Self> {
        operation("stack", &[], || {
            let parts = Self::parts(arrays)?;
            let axis = resolve_axis(axis, parts[0].rank() + 1)?;
            if let Some(odd) = parts.iter().find(|part| part.shape() != parts[0].shape()) {
                fail!(Shape, "shapes {:?} and {:?} must be equal", parts[0].shape(), odd.shape());
            }
            let parts: Vec<_> = parts.iter().map(|part| part.insert_axis(axis)).collect();
            Tensor::concat(&parts, axis).map(Self::wrap)
        })
    }

    fn parts(arrays: &[impl Borrow<Self>]) -> Result<Vec<Tensor>> {
        if arrays.is_empty() {
            fail!(InvalidArgument, "there must be at least one array to join");
        }
        Ok(arrays.iter().map(|array| array.borrow().tensor.clone()).collect())
    }
}
