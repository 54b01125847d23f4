//! Making arrays.

use std::borrow::Borrow;

use num_traits::ToPrimitive;

use super::Array;
use crate::error::fail;
use crate::expr::{Lazy, Term};
use crate::health::operation;
use crate::layout::check_shape;
use crate::scalar::Scalar;
use crate::tensor::{Tensor, check_same_device};
use crate::{DType, Device, Element, Float, Number, Ordered, RealFloat, Result};

/// Which axes the first two vectors of a [`meshgrid`](Array::meshgrid) run along.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Indexing {
    /// As in a plot: the first along the columns' axis, 1, and the second along the rows', 0.
    #[default]
    Xy,
    /// As in a matrix: each along the axis of its own number.
    Ij,
}

/// Making arrays. Each returns `Shape` for more than [`MAX_RANK`](crate::MAX_RANK) axes.
impl<T: Element> Array<T> {
    pub(crate) fn create(name: &'static str, shape: &[usize], body: impl FnOnce() -> Result<Tensor>) -> Result<Self> {
        operation(name, &[shape], || body().map(Self::wrap))
    }

    /// Copies `values`, in row-major order, to the device.
    ///
    /// # Errors
    ///
    /// `Shape` if their number is not the product of `shape`.
    pub fn from_slice(device: &Device, values: &[T], shape: &[usize]) -> Result<Self> {
        Self::create("from_slice", shape, || {
            check_shape(shape, T::DTYPE)?;
            let size: usize = shape.iter().product();
            if values.len() != size {
                fail!(Shape, "the shape holds {size} elements, but the slice has {}", values.len());
            }
            let tensor = Tensor::uninit(device, T::DTYPE, shape)?;
            tensor.upload(0, T::as_bytes(values))?;
            Ok(tensor)
        })
    }

    /// An array of zeros.
    pub fn zeros(device: &Device, shape: &[usize]) -> Result<Self> {
        Self::create("zeros", shape, || Tensor::filled(device, T::DTYPE, shape, 0.0))
    }

    /// An array of ones.
    pub fn ones(device: &Device, shape: &[usize]) -> Result<Self> {
        Self::create("ones", shape, || Tensor::filled(device, T::DTYPE, shape, 1.0))
    }

    /// An array with `value` everywhere.
    pub fn full(device: &Device, shape: &[usize], value: T) -> Result<Self> {
        Self::create("full", shape, || Lazy::new(device, shape, Term::scalar(Scalar::new(value))).eval())
    }

    /// Zeros of this array's shape, on its device.
    pub fn zeros_like(&self) -> Result<Self> {
        Self::zeros(self.device(), self.shape())
    }

    /// Ones of this array's shape, on its device.
    pub fn ones_like(&self) -> Result<Self> {
        Self::ones(self.device(), self.shape())
    }

    /// `value` everywhere in this array's shape, on its device.
    pub fn full_like(&self, value: T) -> Result<Self> {
        Self::full(self.device(), self.shape(), value)
    }

    /// The `n` × `n` identity matrix.
    pub fn eye(device: &Device, n: usize) -> Result<Self> {
        Self::eye_with(device, n, n, 0)
    }

    /// A matrix with ones on one diagonal: the main one for 0, and a higher one for more.
    pub fn eye_with(device: &Device, rows: usize, columns: usize, diagonal: isize) -> Result<Self> {
        Self::create("eye", &[rows, columns], || Tensor::eye(device, T::DTYPE, [rows, columns], diagonal))
    }

    /// The coordinates of every point of a grid, given those along each axis. They are views, and take no memory.
    ///
    /// # Errors
    ///
    /// `Shape` unless each vector has one axis.
    pub fn meshgrid(vectors: &[impl Borrow<Self>], indexing: Indexing) -> Result<Vec<Self>> {
        operation("meshgrid", &[], || {
            let vectors: Vec<_> = vectors.iter().map(|vector| &vector.borrow().tensor).collect();
            if let Some(odd) = vectors.iter().find(|vector| vector.rank() != 1) {
                fail!(Shape, "each vector must have one axis, but one has shape {:?}", odd.shape());
            }
            let mut axes: Vec<_> = (0..vectors.len()).collect();
            if indexing == Indexing::Xy && axes.len() > 1 {
                axes.swap(0, 1);
            }
            let shape: Vec<_> = axes.iter().map(|&axis| vectors[axis].size()).collect();
            let spread = |(vector, axis): (&&Tensor, usize)| {
                check_same_device(vectors[0].device(), vector.device())?;
                vector.along(axis, shape.len()).broadcast_to(&shape).map(Self::wrap)
            };
            vectors.iter().zip(axes).map(spread).collect()
        })
    }
}

/// Evenly spaced values, computed in their own precision.
impl<T: Float> Array<T> {
    /// `len` values from `start` to `stop`, both included.
    ///
    /// # Errors
    ///
    /// `InvalidArgument` if either is not finite.
    pub fn linspace(device: &Device, start: T, stop: T, len: usize) -> Result<Self> {
        Self::spaced(device, [start, stop], len, len.saturating_sub(1))
    }

    /// `len` values from `start` up to but without `stop`, as for one period of a periodic function.
    ///
    /// # Errors
    ///
    /// `InvalidArgument` if either is not finite.
    pub fn linspace_without_endpoint(device: &Device, start: T, stop: T, len: usize) -> Result<Self> {
        Self::spaced(device, [start, stop], len, len)
    }

    fn spaced(device: &Device, ends: [T; 2], len: usize, steps: usize) -> Result<Self> {
        Self::create("linspace", &[len], || {
            if ends.iter().flat_map(|end| [end.real(), end.imag()]).any(|part| !part.to_f64().is_finite()) {
                fail!(InvalidArgument, "the ends must be finite, but are {} and {}", ends[0], ends[1]);
            }
            Tensor::linspace(device, ends.map(Scalar::new), len, steps)
        })
    }
}

impl<T: Number + Ordered> Array<T> {
    /// `start`, `start + step` and so on, up to but without `stop`.
    ///
    /// # Errors
    ///
    /// `InvalidArgument` if `step` is zero, or an argument is not finite.
    pub fn arange(device: &Device, start: T, stop: T, step: T) -> Result<Self> {
        operation("arange", &[], || {
            let [from, to, by] = [start, stop, step].map(T::widen_to_f64);
            if by == 0.0 || [from, to, by].iter().any(|value| !value.is_finite()) {
                fail!(
                    InvalidArgument,
                    "{start}..{stop} in steps of {step} needs finite values and a step that is not 0"
                );
            }
            // Halved, a span that is wider than the largest float fits.
            let is_wide = T::DTYPE.is_float() && (to - from).abs() > T::DTYPE.limits().max;
            let len = if T::DTYPE.is_float() {
                let steps = if is_wide { to / by - from / by } else { (to - from) / by };
                // The count may underflow, but `start` itself is still there.
                let least = usize::from(from != to && (from < to) == (by > 0.0));
                rounded_as(T::DTYPE, steps).ceil().max(0.0).to_usize().map(|len| len.max(least))
            } else {
                let [from, to, by] = [start, stop, step].map(T::widen_to_i128);
                ((to - from + by - by.signum()) / by).max(0).to_usize()
            };
            let [start, step] = [start, step].map(|value| Term::scalar(Scalar::new(value)));
            let position = Term::position().cast(T::DTYPE);
            let values = if is_wide { (position * 0.5 * step + start * 0.5) * 2.0 } else { position * step + start };
            Lazy::new(device, &[len.unwrap_or(usize::MAX)], values).eval().map(Self::wrap)
        })
    }
}

/// A count of steps in the precision of `dtype`, as long as that holds every whole number. `0.01f32` is a little less
/// than a hundredth, and in `f64` more than 100 of it would fit into 1.
fn rounded_as(dtype: DType, steps: f64) -> f64 {
    if dtype.is_single() && steps < 2.0 / dtype.limits().epsilon { f32::from_f64(steps).into() } else { steps }
}
