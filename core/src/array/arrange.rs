//! Copies that move, repeat and extend an array's elements.

use super::Array;
use crate::error::fail;
use crate::expr::Term;
use crate::health::operation;
use crate::layout::resolve_axis;
use crate::scalar::Scalar;
use crate::tensor::{Extension, Tensor, check_same_device};
use crate::{Axis, Element, Result};

/// What [`Array::pad`] puts beyond the ends of an axis. The examples pad `1 2 3` by two on each side.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Padding<T> {
    /// This value: `0 0 1 2 3 0 0`.
    Constant(T),
    /// The nearest element: `1 1 1 2 3 3 3`.
    Edge,
    /// The mirror image about the last element: `3 2 1 2 3 2 1`.
    Reflect,
    /// The mirror image about the end: `2 1 1 2 3 3 2`.
    Symmetric,
    /// The other end: `2 3 1 2 3 1 2`.
    Wrap,
}

/// Rearranged copies. Those that take an axis return `Axis` for one out of range.
impl<T: Element> Array<T> {
    /// Moves the elements `shift` places along an axis. Those that leave one end come back at the other.
    pub fn roll(&self, shift: isize, axis: impl Axis) -> Result<Self> {
        self.derive("roll", |tensor| tensor.roll(shift, resolve_axis(axis, tensor.rank())?))
    }

    /// Repeats each element `count` times along an axis: `1 2` becomes `1 1 2 2`.
    pub fn repeat(&self, count: usize, axis: impl Axis) -> Result<Self> {
        self.derive("repeat", |tensor| tensor.repeat(count, resolve_axis(axis, tensor.rank())?))
    }

    /// Like [`repeat`](Self::repeat), with a count for each position of the axis. Waits for the device.
    ///
    /// # Errors
    ///
    /// `Shape` unless `counts` broadcasts to the axis's length, and `InvalidArgument` if one is negative.
    pub fn repeat_by(&self, counts: &Array<i64>, axis: impl Axis) -> Result<Self> {
        operation("repeat_by", &[self.shape(), counts.shape()], || {
            check_same_device(self.device(), counts.device())?;
            self.tensor.repeat_by(&counts.tensor, resolve_axis(axis, self.ndim())?).map(Self::wrap)
        })
    }

    /// Repeats the whole array along each of the last axes: `1 2` becomes `1 2 1 2`. Missing axes are added in front.
    pub fn tile(&self, counts: &[usize]) -> Result<Self> {
        self.derive("tile", |tensor| {
            let mut shape = vec![1; counts.len().saturating_sub(tensor.rank())];
            shape.extend(tensor.shape());
            let first = shape.len() - counts.len();
            tensor.reshape(&shape)?.replicate(|axis| [axis.checked_sub(first).map_or(1, |place| counts[place]), 1])
        })
    }

    /// Adds elements `(before, after)` each axis. One pair stands for all axes.
    ///
    /// ```
    /// # use ndkeel_core::{Array, Device, Padding};
    /// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
    /// let a = Array::from_slice(&dev, &[1, 2, 3], &[3])?;
    /// assert_eq!(a.pad(&[(2, 1)], Padding::Reflect)?.to_vec()?, [3, 2, 1, 2, 3, 2]);
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `Shape` for another number of pairs, or if anything but a constant is to extend an empty axis.
    pub fn pad(&self, widths: &[(usize, usize)], padding: Padding<T>) -> Result<Self> {
        self.derive("pad", |tensor| {
            let widths = match *widths {
                [pair] => vec![pair; tensor.rank()],
                _ if widths.len() == tensor.rank() => widths.to_vec(),
                _ => fail!(Shape, "there are {} pairs of widths; give one, or one for each axis", widths.len()),
            };
            let extension = match padding {
                Padding::Constant(value) => return tensor.pad_with_value(&widths, Term::scalar(Scalar::new(value))),
                Padding::Edge => Extension::Edge,
                Padding::Reflect => Extension::Reflect,
                Padding::Symmetric => Extension::Symmetric,
                Padding::Wrap => Extension::Wrap,
            };
            tensor.pad_by_extension(&widths, extension)
        })
    }

    /// The matrices in the last two axes, with zeros above a diagonal: the main one for 0, a higher one for more.
    ///
    /// # Errors
    ///
    /// `Shape` if there are fewer axes.
    pub fn tril(&self, diagonal: isize) -> Result<Self> {
        self.band("tril", isize::MIN, diagonal)
    }

    /// The matrices in the last two axes, with zeros below a diagonal: the main one for 0, a higher one for more.
    ///
    /// # Errors
    ///
    /// `Shape` if there are fewer axes.
    pub fn triu(&self, diagonal: isize) -> Result<Self> {
        self.band("triu", diagonal, isize::MAX)
    }

    fn band(&self, name: &'static str, first: isize, last: isize) -> Result<Self> {
        self.derive(name, |tensor| tensor.as_matrices().and_then(|_| tensor.band(first, last)))
    }

    /// Each element less the one before it along an axis, taken `order` times over. Each time shortens the axis by one,
    /// until it is empty. For `bool`, the difference is whether they differ.
    pub fn diff(&self, order: usize, axis: impl Axis) -> Result<Self> {
        self.derive("diff", |tensor| {
            let axis = resolve_axis(axis, tensor.rank())?;
            let result = tensor.narrow(axis, 0, tensor.shape()[axis].saturating_sub(order));
            if result.size() == 0 {
                return Tensor::uninit(tensor.device(), T::DTYPE, result.shape());
            }
            (0..order).try_fold(tensor.clone(), |values, _| values.differences(axis))
        })
    }
}
