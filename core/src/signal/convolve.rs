//! Convolution and correlation, and the choice between their defining sum and transforms.

use super::boundary::Boundary;
use crate::array::{Array, Domain, DynArray, DynOperand, Operand};
use crate::backend::job::Outside;
use crate::base::{Axes, AxisSet, Layout, Number, Result, fail};
use crate::fft::{Convolution, ConvolveMode};
use crate::graph::Lazy;
use crate::runtime::{Tensor, operation};

/// The products that a direct method computes while the transforms take one step of their `n log₂ n`: as composed from
/// maps, and on a backend's fast path.
const PRODUCTS_PER_STEP: [f64; 2] = [3.0, 32.0];
/// The same for the transforms' fixed cost, of a dozen launches and a wait.
const PRODUCTS_PER_CALL: [f64; 2] = [1e4, 3e7];

/// How a convolution is computed. With either, a NaN or an infinity reaches only the results that it is a term of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Method {
    /// Whichever should be faster, judged by the shapes and the backend alone. For integers it is `Direct`.
    #[default]
    Auto,
    /// The defining sum. Each result is accurate relative to its own terms.
    Direct,
    /// [`fft::convolve`](crate::fft::convolve), which takes only floats, and waits for the device. Each result is
    /// accurate relative to the norms of the operands.
    Fft,
}

/// The settings of [`convolve_with`] and [`correlate_with`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Options {
    mode: ConvolveMode,
    method: Method,
    boundary: Option<Boundary>,
}

impl Options {
    /// How much of the result is kept.
    #[must_use]
    pub fn mode(self, mode: ConvolveMode) -> Self {
        Self { mode, ..self }
    }

    /// The algorithm.
    #[must_use]
    pub fn method(self, method: Method) -> Self {
        Self { method, ..self }
    }

    /// Extends the first operand beyond its ends, where otherwise there are no terms.
    #[must_use]
    pub fn boundary(self, boundary: Boundary) -> Self {
        Self { boundary: Some(boundary), ..self }
    }
}

/// The convolution of `a` and `b` along all axes, by the faster [`Method`]. An operand with fewer axes gains leading
/// ones, so one kernel serves a whole stack of images. Integers wrap, and halves are summed in `f32`.
///
/// ```
/// # use ndkeel_core::{Array, Device, signal};
/// # let device = Device::new(ndkeel_cpu::CpuBackend::new());
/// let (x, taps) = (Array::from_slice(&device, &[1, 2, 4], &[3])?, Array::from_slice(&device, &[1, -1], &[2])?);
/// assert_eq!(signal::convolve(&x, &taps, signal::ConvolveMode::Full)?.to_vec()?, [1, 1, 2, -4]);
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
///
/// # Errors
///
/// `InvalidArgument` if an operand is empty. `Shape` for [`ConvolveMode::Valid`] if each is the longer along some axis.
pub fn convolve<T: Number>(
    a: impl Operand<Element = T>,
    b: impl Operand<Element = T>,
    mode: ConvolveMode,
) -> Result<Array<T>> {
    dynamic::convolve(a, b, mode).map(Array::typed)
}

/// [`convolve`] along some `axes`, with options. The other axes broadcast.
///
/// # Errors
///
/// Also `Axis` for an axis that is out of range or repeated, `Shape` if the others do not broadcast, and `DType` for
/// [`Method::Fft`] on integers.
pub fn convolve_with<T: Number>(
    a: impl Operand<Element = T>,
    b: impl Operand<Element = T>,
    axes: impl Axes,
    options: &Options,
) -> Result<Array<T>> {
    dynamic::convolve_with(a, b, axes, options).map(Array::typed)
}

/// The cross-correlation: [`convolve`] with `b` reversed and conjugated.
///
/// # Errors
///
/// Those of [`convolve`].
pub fn correlate<T: Number>(
    a: impl Operand<Element = T>,
    b: impl Operand<Element = T>,
    mode: ConvolveMode,
) -> Result<Array<T>> {
    dynamic::correlate(a, b, mode).map(Array::typed)
}

/// [`correlate`] along some `axes`, with options. The other axes broadcast.
///
/// # Errors
///
/// Those of [`convolve_with`].
pub fn correlate_with<T: Number>(
    a: impl Operand<Element = T>,
    b: impl Operand<Element = T>,
    axes: impl Axes,
    options: &Options,
) -> Result<Array<T>> {
    dynamic::correlate_with(a, b, axes, options).map(Array::typed)
}

pub mod dynamic {
    use super::*;

    /// The untyped [`convolve`](super::convolve).
    pub fn convolve(a: impl DynOperand, b: impl DynOperand, mode: ConvolveMode) -> Result<DynArray> {
        convolve_with(a, b, .., &Options::default().mode(mode))
    }

    /// The untyped [`convolve_with`](super::convolve_with).
    pub fn convolve_with(
        a: impl DynOperand,
        b: impl DynOperand,
        axes: impl Axes,
        options: &Options,
    ) -> Result<DynArray> {
        let (a, b) = (Lazy::of("convolve", a)?, Lazy::of("convolve", b)?);
        operation("convolve", &[&a.shape, &b.shape], || convolution(&a, &b, &AxisSet::of(axes), options))
            .map(DynArray::wrap)
    }

    /// The untyped [`correlate`](super::correlate).
    pub fn correlate(a: impl DynOperand, b: impl DynOperand, mode: ConvolveMode) -> Result<DynArray> {
        correlate_with(a, b, .., &Options::default().mode(mode))
    }

    /// The untyped [`correlate_with`](super::correlate_with).
    pub fn correlate_with(
        a: impl DynOperand,
        b: impl DynOperand,
        axes: impl Axes,
        options: &Options,
    ) -> Result<DynArray> {
        let (a, b) = (Lazy::of("correlate", a)?, Lazy::of("correlate", b)?);
        operation("correlate", &[&a.shape, &b.shape], || correlation(&a, &b, &AxisSet::of(axes), options))
            .map(DynArray::wrap)
    }
}

fn correlation(a: &Lazy, b: &Lazy, axes: &AxisSet, options: &Options) -> Result<Tensor> {
    let rank = a.shape.len().max(b.shape.len());
    let reversed = axes.resolve(rank)?;
    let reverse = |layout: Layout| reversed.iter().fold(layout, |layout, &axis| layout.flip(axis));
    let b = b.with_rank(rank);
    convolution(a, &b.map(|term| term.viewed(&b.shape, &reverse).conj()), axes, options)
}

fn convolution(a: &Lazy, b: &Lazy, axes: &AxisSet, options: &Options) -> Result<Tensor> {
    let dtype = Domain::NUMBER.strict().dtype_for(&[a.term.dtype(), b.term.dtype()])?;
    if options.method == Method::Fft && !dtype.is_float() {
        fail!(DType, "`Method::Fft` takes floats, not {dtype}; `cast` first");
    }
    let [a, b] = [a, b].map(|x| x.map(|x| x.cast(dtype.computed())));
    if dtype.is_storage_only() {
        return convolution(&a, &b, axes, options)?.cast(dtype);
    }
    let whole = Convolution::new([a.clone(), b.clone()], axes, options.mode)?;
    if whole.shape.contains(&0) {
        return Tensor::uninit(&a.device, dtype, &whole.shape);
    }
    let boundary = options.boundary.filter(|_| options.mode != ConvolveMode::Valid);
    let filter = whole.as_filter(boundary.map_or(Outside::Nothing, Boundary::outside))?;
    // Beside real ones, complex products take four times as long, and complex transforms twice.
    let products = whole.shape.iter().product::<usize>() as f64 * filter.taps() as f64;
    let products = if dtype.is_complex() { 2.0 * products } else { products };
    let [composed_pays, fast_path_pays] = [0, 1].map(|way| match options.method {
        Method::Auto if dtype.is_float() => {
            products <= PRODUCTS_PER_STEP[way] * whole.transform_work() + PRODUCTS_PER_CALL[way]
        }
        method => method != Method::Fft,
    });
    if composed_pays {
        return filter.apply();
    }
    if fast_path_pays && let Some(out) = filter.by_backend()? {
        return Ok(out);
    }
    match boundary {
        Some(_) => Convolution::new([filter.extended_values()?.lazy(), b], axes, ConvolveMode::Valid)?.by_transforms(),
        None => whole.by_transforms(),
    }
}
