//! The public transforms: their checks, the resizing of their input, and the choice of an algorithm.

use super::options::Options;
use super::{complex, real};
use crate::array::{Array, ArrayLike, Domain, DynArray, DynArrayLike, Float, RealFloat};
use crate::base::{Axes, Axis, AxisSet, Dims, Result, fail};
use crate::runtime::Remedy::Tiled;
use crate::runtime::Tensor;

/// The dtypes of transforms, and of those that take only real input.
pub(super) const FLOATS: Domain = Domain::FLOAT.or_double();
const REALS: Domain = Domain::REAL_FLOAT.or_double();

/// Defines each transform twice: in `dynamic` with the body given, and here as the typed view of that.
macro_rules! transforms {
    ($(
        $(#[$doc:meta])*
        fn $name:ident<T: $bound:ident>($x:ident $(, $argument:ident: $type:ty)*) -> $result:ty $body:block
    )*) => {
        $(
            $(#[$doc])*
            pub fn $name<T: $bound>($x: &impl ArrayLike<T> $(, $argument: $type)*) -> Result<Array<$result>> {
                dynamic::$name($x $(, $argument)*).map(Array::typed)
            }
        )*

        pub mod dynamic {
            use super::*;
            $(
                #[doc = concat!("The untyped [`", stringify!($name), "`](super::", stringify!($name), ").")]
                pub fn $name($x: &impl DynArrayLike $(, $argument: $type)*) -> Result<DynArray> $body
            )*
        }
    };
}
pub(super) use transforms;

transforms! {
    /// The transform of real or complex data along one axis.
    ///
    /// ```
    /// # use ndkeel_core::{Array, Complex64, Device, fft};
    /// # let device = Device::new(ndkeel_cpu::CpuBackend::new());
    /// let x = Array::from_slice(&device, &[3.0, 1.0], &[2])?;
    /// assert_eq!(fft::fft(&x, -1)?.to_vec()?, [4.0, 2.0].map(Complex64::from));
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    fn fft<T: Float>(x, axis: impl Axis) -> T::Complex {
        FLOATS.derive(("fft", Tiled), [x], |[x]| complex_to_complex(x, &AxisSet::of(axis), &Options::default(), false))
    }

    /// The inverse of [`fft`].
    fn ifft<T: Float>(x, axis: impl Axis) -> T::Complex {
        FLOATS.derive(("ifft", Tiled), [x], |[x]| complex_to_complex(x, &AxisSet::of(axis), &Options::default(), true))
    }

    /// The transform of real or complex data along several axes.
    fn fftn<T: Float>(x, axes: impl Axes) -> T::Complex {
        fftn_with(x, axes, &Options::default())
    }

    /// The inverse of [`fftn`].
    fn ifftn<T: Float>(x, axes: impl Axes) -> T::Complex {
        ifftn_with(x, axes, &Options::default())
    }

    /// [`fft`] or [`fftn`], with options.
    fn fftn_with<T: Float>(x, axes: impl Axes, options: &Options) -> T::Complex {
        FLOATS.derive(("fftn", Tiled), [x], |[x]| complex_to_complex(x, &AxisSet::of(axes), options, false))
    }

    /// [`ifft`] or [`ifftn`], with options.
    fn ifftn_with<T: Float>(x, axes: impl Axes, options: &Options) -> T::Complex {
        FLOATS.derive(("ifftn", Tiled), [x], |[x]| complex_to_complex(x, &AxisSet::of(axes), options, true))
    }

    /// The first `n / 2 + 1` bins of the transform of real data along one axis. The others are their conjugates.
    fn rfft<T: RealFloat>(x, axis: impl Axis) -> T::Complex {
        REALS.derive(("rfft", Tiled), [x], |[x]| real_to_complex(x, &AxisSet::of(axis), &Options::default()))
    }

    /// The inverse of [`rfft`]: `n` real values. It ignores the imaginary parts of the first bin and, for even `n`, of
    /// bin `n / 2`.
    fn irfft<T: Float>(spectrum, n: usize, axis: impl Axis) -> T::Real {
        FLOATS.derive(("irfft", Tiled), [spectrum], |[x]| {
            complex_to_real(x, &AxisSet::of(axis), Some(n), &Options::default())
        })
    }

    /// The transform of real data along several axes, halved along the last one named.
    fn rfftn<T: RealFloat>(x, axes: impl Axes) -> T::Complex {
        rfftn_with(x, axes, &Options::default())
    }

    /// The inverse of [`rfftn`], with `n` values along the last axis named.
    fn irfftn<T: Float>(spectrum, n: usize, axes: impl Axes) -> T::Real {
        FLOATS.derive(("irfftn", Tiled), [spectrum], |[x]| {
            complex_to_real(x, &AxisSet::of(axes), Some(n), &Options::default())
        })
    }

    /// [`rfft`] or [`rfftn`], with options.
    fn rfftn_with<T: RealFloat>(x, axes: impl Axes, options: &Options) -> T::Complex {
        REALS.derive(("rfftn", Tiled), [x], |[x]| real_to_complex(x, &AxisSet::of(axes), options))
    }

    /// [`irfft`] or [`irfftn`], with options. The lengths are those of the result; without them, the last is even.
    fn irfftn_with<T: Float>(spectrum, axes: impl Axes, options: &Options) -> T::Real {
        FLOATS.derive(("irfftn", Tiled), [spectrum], |[x]| complex_to_real(x, &AxisSet::of(axes), None, options))
    }

    /// The `n` real values of the transform of a Hermitian signal, of which `x` is the first `n / 2 + 1` samples.
    fn hfft<T: Float>(x, n: usize, axis: impl Axis) -> T::Real {
        FLOATS.derive("hfft", [x], |[x]| hermitian_to_real(x, &AxisSet::of(axis), Some(n), &Options::default()))
    }

    /// The inverse of [`hfft`].
    fn ihfft<T: RealFloat>(spectrum, axis: impl Axis) -> T::Complex {
        REALS.derive("ihfft", [spectrum], |[x]| real_to_hermitian(x, &AxisSet::of(axis), &Options::default()))
    }

    /// [`hfft`] with options, along one axis or several, of which the last one named is halved. The lengths are those
    /// of the result; without them, the last is even.
    fn hfftn_with<T: Float>(x, axes: impl Axes, options: &Options) -> T::Real {
        FLOATS.derive("hfftn", [x], |[x]| hermitian_to_real(x, &AxisSet::of(axes), None, options))
    }

    /// The inverse of [`hfftn_with`].
    fn ihfftn_with<T: RealFloat>(spectrum, axes: impl Axes, options: &Options) -> T::Complex {
        REALS.derive("ihfftn", [spectrum], |[x]| real_to_hermitian(x, &AxisSet::of(axes), options))
    }
}

fn hermitian_to_real(x: &Tensor, axes: &AxisSet, n: Option<usize>, options: &Options) -> Result<Tensor> {
    let conjugate = if x.dtype().is_complex() { x.map(|z| z.conj()).eval()? } else { x.clone() };
    complex_to_real(&conjugate, axes, n, &options.reversed())
}

fn real_to_hermitian(x: &Tensor, axes: &AxisSet, options: &Options) -> Result<Tensor> {
    let half = real_to_complex(x, axes, &options.reversed())?;
    half.modify(|z| z.conj()).map(|()| half)
}

pub(crate) fn complex_to_complex(x: &Tensor, axes: &AxisSet, options: &Options, inverse: bool) -> Result<Tensor> {
    let axes = axes.resolve(x.rank())?;
    let lengths = options.checked_lengths(x.shape(), &axes, None)?;
    let (x, scale) = (resized(x, &axes, &lengths)?, options.scale(&lengths, inverse));
    if real::is_worth_mirroring(&x, &axes) {
        real::mirrored(&x, &axes, inverse, scale)
    } else {
        complex::transform(x, &axes, inverse, scale)
    }
}

pub(crate) fn real_to_complex(x: &Tensor, axes: &AxisSet, options: &Options) -> Result<Tensor> {
    let axes = axes.resolve(x.rank())?;
    let (halved, others) = split_halved(&axes)?;
    let lengths = options.checked_lengths(x.shape(), &axes, None)?;
    real::forward(&resized(x, &axes, &lengths)?, halved, others, options.scale(&lengths, false))
}

pub(crate) fn complex_to_real(x: &Tensor, axes: &AxisSet, n: Option<usize>, options: &Options) -> Result<Tensor> {
    let axes = axes.resolve(x.rank())?;
    let (halved, others) = split_halved(&axes)?;
    let n = real_length(n, x.shape()[halved]);
    let lengths = options.checked_lengths(x.shape(), &axes, Some(n))?;
    let (n, mut bins) = (lengths[others.len()], lengths.clone());
    bins[others.len()] = n / 2 + 1;
    real::inverse(resized(x, &axes, &bins)?, n, halved, others, options.scale(&lengths, true))
}

/// The length `n` of a real signal, or else the even one whose half spectrum has this many `bins`.
pub(crate) fn real_length(n: Option<usize>, bins: usize) -> usize {
    n.unwrap_or(bins.saturating_sub(1).saturating_mul(2))
}

/// The last of `axes`, along which a real transform keeps half the bins, and the others.
pub(crate) fn split_halved(axes: &[usize]) -> Result<(usize, &[usize])> {
    match axes.split_last() {
        Some((&halved, others)) => Ok((halved, others)),
        None => fail!(Axis, "a real transform needs at least one axis"),
    }
}

/// `x`, cut or padded with zeros to these `lengths` along `axes`.
pub(super) fn resized(x: &Tensor, axes: &[usize], lengths: &[usize]) -> Result<Tensor> {
    let mut shape = Dims::from(x.shape());
    axes.iter().zip(lengths).for_each(|(&axis, &len)| shape[axis] = len);
    let overlap = |whole: &Tensor| {
        axes.iter().fold(whole.clone(), |part, &axis| part.narrow(axis, 0, shape[axis].min(x.shape()[axis])))
    };
    let kept = overlap(x);
    if *kept.shape() == *shape {
        return Ok(kept);
    }
    let padded = Tensor::filled(x.device(), x.dtype(), &shape, 0.0)?;
    overlap(&padded).write(kept.term())?;
    Ok(padded)
}
