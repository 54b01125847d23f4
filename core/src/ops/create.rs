//! Making arrays.

use std::borrow::Borrow;

use bytemuck::Pod;
use duplicate::duplicate_item;
use num_traits::ToPrimitive;

use crate::array::{Array, ArrayLike, Domain, DynArray, DynArrayLike, Inexact, all_evaluated};
use crate::base::{DType, Element, Number, Ordered, Result, Scalar, check_shape, dtype_table, fail, join};
use crate::graph::{Lazy, Term};
use crate::runtime::{Device, IntegerRange, Remedy, Tensor, check_same_device, operation};

/// The most integers whose range an upload finds on the host.
const MAX_SCANNED: usize = 1 << 14;

/// Which axes the first two vectors of a [`meshgrid`](Array::meshgrid) run along.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Indexing {
    /// As in a plot: the first vector runs along axis 1, and the second along axis 0.
    #[default]
    Xy,
    /// As in a matrix: vector `i` runs along axis `i`.
    Ij,
}

/// Making arrays. Each returns `Shape` for more than [`MAX_RANK`](crate::MAX_RANK) axes.
impl<T: Element> Array<T> {
    /// Copies `values`, in row-major order, to the device.
    ///
    /// # Errors
    ///
    /// `Shape` if their number is not the product of `shape`.
    pub fn from_slice(device: &Device, values: &[T], shape: &[usize]) -> Result<Self> {
        Self::create(("from_slice", Remedy::AnyTiled), shape, || {
            check_shape(shape, T::DTYPE)?;
            let size: usize = shape.iter().product();
            if values.len() != size {
                fail!(Shape, "the shape holds {size} elements, but the slice has {}", values.len());
            }
            let tensor = Tensor::uninit(device, T::DTYPE, shape)?;
            tensor.upload(0, T::as_bytes(values))?;
            Ok(with_range_of(tensor, T::as_bytes(values)))
        })
    }

    /// [`from_slice`](Self::from_slice), for values that the host has no more use for.
    pub fn from_vec(device: &Device, values: Vec<T>, shape: &[usize]) -> Result<Self> {
        operation(("from_vec", Remedy::AnyTiled), &[shape], || Self::from_slice(device, &values, shape))
    }

    /// Calls `element` on the host with each index, in row-major order. The host holds at most 64 MiB at a time.
    ///
    /// ```
    /// # use ndkeel_core::{Array, Device};
    /// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
    /// let hilbert = Array::from_fn(&dev, [2, 2], |[i, j]| 1.0 / (i + j + 1) as f64)?;
    /// assert_eq!(hilbert.to_vec()?, [1.0, 0.5, 0.5, 1.0 / 3.0]);
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    pub fn from_fn<const N: usize>(
        device: &Device,
        shape: impl Borrow<[usize; N]>,
        mut element: impl FnMut([usize; N]) -> T,
    ) -> Result<Self> {
        let shape = shape.borrow();
        Self::create(("from_fn", Remedy::AnyTiled), shape, || {
            let tensor = Tensor::uninit(device, T::DTYPE, shape)?;
            let indices = std::iter::successors(Some([0; N]), |&(mut index)| {
                let axis = (0..N).rfind(|&axis| index[axis] + 1 < shape[axis])?;
                index[axis] += 1;
                index[axis + 1..].fill(0);
                Some(index)
            });
            tensor.upload_from(indices.map(&mut element)).map(|()| tensor)
        })
    }

    /// An array of zeros.
    pub fn zeros(device: &Device, shape: &[usize]) -> Result<Self> {
        DynArray::zeros(device, shape, T::DTYPE).map(Self::typed)
    }

    /// An array of ones.
    pub fn ones(device: &Device, shape: &[usize]) -> Result<Self> {
        DynArray::ones(device, shape, T::DTYPE).map(Self::typed)
    }

    /// An array with `value` everywhere.
    pub fn full(device: &Device, shape: &[usize], value: T) -> Result<Self> {
        DynArray::full(device, shape, value, T::DTYPE).map(Self::typed)
    }

    /// The `n` × `n` identity matrix.
    pub fn eye(device: &Device, n: usize) -> Result<Self> {
        DynArray::eye(device, n, T::DTYPE).map(Self::typed)
    }

    /// A matrix with ones on one diagonal: the main one for 0, and a higher one for more.
    pub fn eye_with(device: &Device, rows: usize, columns: usize, diagonal: isize) -> Result<Self> {
        DynArray::eye_with(device, rows, columns, diagonal, T::DTYPE).map(Self::typed)
    }
}

/// Evenly spaced values, computed in their own precision, or for halves in `f32`.
impl<T: Inexact> Array<T> {
    /// `len` values from `start` to `stop`, both included.
    ///
    /// # Errors
    ///
    /// `InvalidArgument` if either is not finite.
    pub fn linspace(device: &Device, start: T, stop: T, len: usize) -> Result<Self> {
        DynArray::linspace(device, start, stop, len, T::DTYPE).map(Self::typed)
    }

    /// `len` values from `start` up to but without `stop`, as for one period of a periodic function.
    ///
    /// # Errors
    ///
    /// `InvalidArgument` if either is not finite.
    pub fn linspace_without_endpoint(device: &Device, start: T, stop: T, len: usize) -> Result<Self> {
        DynArray::linspace_without_endpoint(device, start, stop, len, T::DTYPE).map(Self::typed)
    }
}

impl<T: Number + Ordered> Array<T> {
    /// `start`, `start + step` and so on, up to but without `stop`.
    ///
    /// # Errors
    ///
    /// `InvalidArgument` if `step` is zero, or an argument is not finite.
    pub fn arange(device: &Device, start: T, stop: T, step: T) -> Result<Self> {
        DynArray::arange(device, start, stop, step, T::DTYPE).map(Self::typed)
    }
}

/// Making arrays, as the functions of [`Array`] do. Each scalar is [converted](Scalar::convert) to `dtype`.
impl DynArray {
    /// An array of zeros.
    pub fn zeros(device: &Device, shape: &[usize], dtype: DType) -> Result<Self> {
        Self::create("zeros", shape, || full(device, shape, Scalar::from_f64(dtype, 0.0)))
    }

    /// An array of ones.
    pub fn ones(device: &Device, shape: &[usize], dtype: DType) -> Result<Self> {
        Self::create("ones", shape, || full(device, shape, Scalar::from_f64(dtype, 1.0)))
    }

    /// An array with `value` everywhere.
    pub fn full(device: &Device, shape: &[usize], value: impl Into<Scalar>, dtype: DType) -> Result<Self> {
        Self::create("full", shape, || full(device, shape, value.into().convert(dtype)?))
    }

    /// The `n` × `n` identity matrix.
    pub fn eye(device: &Device, n: usize, dtype: DType) -> Result<Self> {
        Self::eye_with(device, n, n, 0, dtype)
    }

    /// A matrix with ones on one diagonal: the main one for 0, and a higher one for more.
    pub fn eye_with(device: &Device, rows: usize, columns: usize, diagonal: isize, dtype: DType) -> Result<Self> {
        Self::create("eye", &[rows, columns], || Tensor::eye(device, dtype, [rows, columns], diagonal))
    }

    /// `len` floats from `start` to `stop`, both included.
    pub fn linspace<S: Into<Scalar>>(device: &Device, start: S, stop: S, len: usize, dtype: DType) -> Result<Self> {
        Self::spaced(device, [start.into(), stop.into()], len, len.saturating_sub(1), dtype)
    }

    /// `len` floats from `start` up to but without `stop`.
    pub fn linspace_without_endpoint<S: Into<Scalar>>(
        device: &Device,
        start: S,
        stop: S,
        len: usize,
        dtype: DType,
    ) -> Result<Self> {
        Self::spaced(device, [start.into(), stop.into()], len, len, dtype)
    }

    fn spaced(device: &Device, [start, stop]: [Scalar; 2], len: usize, steps: usize, dtype: DType) -> Result<Self> {
        Self::create("linspace", &[len], || {
            Domain::INEXACT.strict().dtype_for(&[dtype])?;
            let ends = [start.convert(dtype)?, stop.convert(dtype)?];
            if ends.iter().flat_map(Scalar::parts).any(|part| !part.is_finite()) {
                fail!(InvalidArgument, "the ends must be finite, but are {} and {}", ends[0], ends[1]);
            }
            Tensor::linspace(device, ends, len, steps)
        })
    }

    /// `start`, `start + step` and so on, up to but without `stop`.
    pub fn arange<S: Into<Scalar>>(device: &Device, start: S, stop: S, step: S, dtype: DType) -> Result<Self> {
        operation("arange", &[], || arange(device, [start, stop, step].map(Into::into), dtype).map(Self::wrap))
    }
}

#[duplicate_item(
    Generics      Owner       Value                Vector;
    [T: Element]  [Array<T>]  [T]                  [impl ArrayLike<T>];
    []            [DynArray]  [impl Into<Scalar>]  [impl DynArrayLike];
)]
impl<Generics> Owner {
    /// Zeros of this array's shape and type, on its device.
    pub fn zeros_like(&self) -> Result<Self> {
        DynArray::zeros(self.device(), self.shape(), self.dtype()).map(|zeros| Self::wrap(zeros.into_tensor()))
    }

    /// Ones of this array's shape and type, on its device.
    pub fn ones_like(&self) -> Result<Self> {
        DynArray::ones(self.device(), self.shape(), self.dtype()).map(|ones| Self::wrap(ones.into_tensor()))
    }

    /// `value` everywhere in this array's shape and type, on its device.
    pub fn full_like(&self, value: Value) -> Result<Self> {
        DynArray::full(self.device(), self.shape(), value, self.dtype()).map(|full| Self::wrap(full.into_tensor()))
    }

    /// The coordinates of every point of a grid, given those along each axis. They are views, and take no memory.
    ///
    /// # Errors
    ///
    /// `Shape` unless each vector has one axis.
    pub fn meshgrid(vectors: &[Vector], indexing: Indexing) -> Result<Vec<Self>> {
        operation("meshgrid", &[], || {
            let vectors: Vec<_> = all_evaluated(vectors)?.iter().map(|vector| vector.tensor().into_owned()).collect();
            if let Some(odd) = vectors.iter().find(|vector| vector.rank() != 1) {
                fail!(Shape, "each vector must have one axis, but one has shape {:?}", odd.shape());
            }
            let mut axes: Vec<_> = (0..vectors.len()).collect();
            if indexing == Indexing::Xy && axes.len() > 1 {
                axes.swap(0, 1);
            }
            let shape: Vec<_> = axes.iter().map(|&axis| vectors[axis].size()).collect();
            let spread = |(vector, axis): (&Tensor, usize)| {
                check_same_device(vectors[0].device(), vector.device())?;
                vector.along(axis, shape.len()).broadcast_to(&shape).map(Self::wrap)
            };
            vectors.iter().zip(axes).map(spread).collect()
        })
    }
}

/// Notes the range of integers that were uploaded from `bytes`, if finding it costs less than a wait would.
fn with_range_of(tensor: Tensor, bytes: &[u8]) -> Tensor {
    fn extremes<T: Pod + Ord + Into<i128>>(bytes: &[u8]) -> Option<IntegerRange> {
        let values = bytemuck::cast_slice::<_, T>(bytes).iter().copied();
        Some(IntegerRange { low: values.clone().min()?.into(), high: values.max()?.into() })
    }
    macro_rules! extremes {
        (Signed $element:ty) => { extremes::<$element>(bytes) };
        (Unsigned $element:ty) => { extremes::<$element>(bytes) };
        ($kind:ident $element:ty) => { None };
        ($($variant:ident [$element:ty] $kind:ident $sum:tt $part:tt $npy:tt $dlpack:tt;)*) => {
            match tensor.dtype() {
                $(DType::$variant => extremes!($kind $element),)*
            }
        };
    }
    match (tensor.size() <= MAX_SCANNED).then(|| dtype_table!(extremes)).flatten() {
        Some(range) => tensor.spanning(range),
        None => tensor,
    }
}

fn full(device: &Device, shape: &[usize], value: Scalar) -> Result<Tensor> {
    let term = Term::scalar(value);
    Ok(term.eval(device, shape)?.bounded_by(&term))
}

fn arange(device: &Device, [start, stop, step]: [Scalar; 3], dtype: DType) -> Result<Tensor> {
    Domain::ORDERED_NUMBER.strict().dtype_for(&[dtype])?;
    // The stop is no element, so it may lie just past an integer type's range.
    let stop = if dtype.is_integer() && stop.as_integer().is_some() { stop } else { stop.convert(dtype)? };
    let (start, step) = (start.convert(dtype)?, step.convert(dtype)?);
    let [from, to, by] = [start, stop, step].map(|value| value.parts()[0]);
    if by == 0.0 || [from, to, by].iter().any(|value| !value.is_finite()) {
        fail!(InvalidArgument, "{start}..{stop} in steps of {step} needs finite values and a step that is not 0");
    }
    // Halved, a span that is wider than the largest float fits.
    let is_wide = dtype.is_float() && (to - from).abs() > dtype.limits().max;
    let mut range = None;
    let len = if let [Some(from), Some(to), Some(by)] = [start, stop, step].map(|value| value.as_integer()) {
        let len = ((to - from + by - by.signum()) / by).max(0);
        let last = from + (len - 1).max(0) * by;
        if Scalar::from_integer(dtype, last).as_integer() != Some(last) {
            fail!(DType, "{dtype} cannot hold {last}");
        }
        range = Some(IntegerRange { low: from.min(last), high: from.max(last) });
        len.to_usize()
    } else {
        let steps = if is_wide { to / by - from / by } else { (to - from) / by };
        // The count may underflow, but `start` itself is still there.
        let least = usize::from(from != to && (from < to) == (by > 0.0));
        rounded_as(dtype, steps).ceil().max(0.0).to_usize().map(|len| len.max(least))
    };
    let [start, step] = [start, step].map(|value| Term::scalar(value).widened());
    let position = Term::position().cast(dtype.computed());
    let values = if is_wide { (position * 0.5 * step + start * 0.5) * 2.0 } else { position * step + start };
    Ok(range.into_iter().fold(values.cast(dtype).eval(device, &[len.unwrap_or(usize::MAX)])?, Tensor::spanning))
}

/// Rounds a count of steps to `dtype`, as long as that type holds every whole number. `0.01f32` is a little less
/// than a hundredth, and in `f64` more than 100 of it would fit into 1.
fn rounded_as(dtype: DType, steps: f64) -> f64 {
    if steps < 2.0 / dtype.limits().epsilon { Scalar::from_f64(dtype, steps).parts()[0] } else { steps }
}

impl Tensor {
    /// `n` × `n` identity matrices, all views of one.
    pub fn identity(device: &Device, dtype: DType, batch: &[usize], n: usize) -> Result<Self> {
        if batch.contains(&0) {
            return Self::uninit(device, dtype, &join(batch, &[n, n]));
        }
        Self::eye(device, dtype, [n, n], 0)?.broadcast_to(&join(batch, &[n, n]))
    }

    /// Ones where the column is `offset` more than the row, and zeros elsewhere.
    pub fn eye(device: &Device, dtype: DType, [rows, columns]: [usize; 2], offset: isize) -> Result<Self> {
        let out = Self::filled(device, dtype, &[rows, columns], 0.0)?;
        out.offset_diagonal(offset)?.write(Term::parameter(dtype, 1.0))?;
        Ok(out)
    }

    /// The first `len` of the points that cut the way from `start` to `stop`, both finite, into `steps`. Real ones are
    /// rounded as NumPy's are.
    pub fn linspace(device: &Device, [start, stop]: [Scalar; 2], len: usize, steps: usize) -> Result<Self> {
        let (dtype, real) = (start.dtype(), start.dtype().computed().real());
        let [start, stop] = [start, stop].map(|end| Term::scalar(end).widened());
        let (position, divisor) = (Term::position().cast(real), Term::parameter(real, steps.max(1) as f64));
        let is_last = Term::position().equal(Term::count(steps.max(1)));
        let part = |start: Term, stop: Term| {
            // Halved, a span that is wider than the largest float fits.
            let scale = (&stop - &start).is_inf().select(start.like(0.5), 1.0);
            let span = &stop * &scale - &start * &scale;
            let step = &span / &divisor;
            let distance = step.equal(0.0).select(&position / &divisor * span, &position * &step);
            is_last.select(stop, (distance + start * &scale) / scale)
        };
        let values = part(start.real(), stop.real());
        let values =
            if start.dtype().is_complex() { values.with_imag(part(start.imag(), stop.imag())) } else { values };
        Lazy::new(device, &[len], values.cast(dtype)).eval()
    }
}
