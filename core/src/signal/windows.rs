//! Windows, for spectra and for the design of filters.

use std::f64::consts::PI;

use crate::array::{Array, DynArray, RealFloat};
use crate::base::{DType, DTypeKind, Result, fail};
use crate::graph::Term;
use crate::runtime::{Device, Tensor};
use crate::special::bessel_i0;

/// A window of `scipy.signal.windows`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Window {
    /// Ones.
    Boxcar,
    /// A triangle with zeros at its ends.
    Bartlett,
    /// A raised cosine: NumPy's `hanning`.
    Hann,
    /// A raised cosine that ends at 0.08.
    Hamming,
    /// A sum of three cosines.
    Blackman,
    /// A sum of four cosines, with side lobes below −92 dB.
    BlackmanHarris,
    /// A sum of five cosines, which measures the amplitude of a tone between two bins.
    FlatTop,
    /// Ones, of which this share tapers as `Hann` does.
    Tukey(f64),
    /// A Gaussian with this standard deviation, in samples.
    Gaussian(f64),
    /// `i0(β √(1 − u²)) / i0(β)` for `u` from −1 to 1, with this `β`. That is at most 88 for `f32`, and 709 for `f64`.
    Kaiser(f64),
}

/// One period of a window, for spectral analysis: the [symmetric one](symmetric_window) of `len + 1` points, without
/// its last.
///
/// ```
/// # use ndkeel_core::{Device, signal};
/// # let device = Device::new(ndkeel_cpu::CpuBackend::new());
/// assert_eq!(signal::get_window::<f32>(&device, signal::Window::Bartlett, 4)?.to_vec()?, [0.0, 0.5, 1.0, 0.5]);
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
///
/// # Errors
///
/// `InvalidArgument` if the window's parameter is not finite, or past its limit.
pub fn get_window<T: RealFloat>(device: &Device, window: Window, len: usize) -> Result<Array<T>> {
    dynamic::get_window(device, window, len, T::DTYPE).map(Array::typed)
}

/// A window that reads the same from both ends, for the design of filters. NumPy's windows are of this kind.
///
/// # Errors
///
/// `InvalidArgument` if the window's parameter is not finite, or past its limit.
pub fn symmetric_window<T: RealFloat>(device: &Device, window: Window, len: usize) -> Result<Array<T>> {
    dynamic::symmetric_window(device, window, len, T::DTYPE).map(Array::typed)
}

pub mod dynamic {
    use super::*;

    /// The untyped [`get_window`](super::get_window). `dtype` must be a real float.
    pub fn get_window(device: &Device, window: Window, len: usize, dtype: DType) -> Result<DynArray> {
        DynArray::create("get_window", &[len], || window.sampled(device, dtype, len, len))
    }

    /// The untyped [`symmetric_window`](super::symmetric_window). `dtype` must be a real float.
    pub fn symmetric_window(device: &Device, window: Window, len: usize, dtype: DType) -> Result<DynArray> {
        DynArray::create("symmetric_window", &[len], || window.sampled(device, dtype, len, len.saturating_sub(1)))
    }
}

impl Window {
    /// The first `len` points, of a window that is so many `steps` wide.
    fn sampled(self, device: &Device, dtype: DType, len: usize, steps: usize) -> Result<Tensor> {
        if dtype.kind() != DTypeKind::Real {
            fail!(DType, "a window holds real floats, not {dtype}");
        }
        if let Self::Tukey(parameter) | Self::Gaussian(parameter) = self
            && !parameter.is_finite()
        {
            fail!(InvalidArgument, "the parameter of {self:?} must be finite");
        }
        let real = dtype.computed();
        let number = |value: f64| Term::parameter(real, value);
        // The distance from the middle, which is 1 at the ends. Its integers make both halves alike to the last bit.
        let u = (Term::position() * 2.0 - Term::count(steps)).abs().cast(real) / number(steps as f64);
        let cosines = |weights: &[f64]| {
            let term = |k: usize| (&u * number(PI * k as f64)).cos() * number(weights[k]);
            (1..weights.len()).fold(number(weights[0]), |sum, k| sum + term(k))
        };
        let values = match self {
            _ if len <= 1 => number(1.0),
            Self::Boxcar | Self::Tukey(..=0.0) => number(1.0),
            Self::Bartlett => number(1.0) - &u,
            Self::Hann => cosines(&[0.5, 0.5]),
            Self::Hamming => cosines(&[0.54, 0.46]),
            Self::Blackman => cosines(&[0.42, 0.5, 0.08]),
            Self::BlackmanHarris => cosines(&[0.35875, 0.48829, 0.14128, 0.01168]),
            Self::FlatTop => cosines(&[0.21557895, 0.41663158, 0.277263158, 0.083578947, 0.006947368]),
            Self::Tukey(share) => {
                let rise = ((number(1.0) - &u) / number(share.clamp(real.limits().min_positive, 1.0))).minimum(1.0);
                number(0.5) - (rise * PI).cos() * 0.5
            }
            Self::Gaussian(deviation) => ((&u * number(steps as f64 / 2.0 / deviation)).square() * -0.5).exp(),
            Self::Kaiser(beta) if beta.abs() <= real.limits().max.ln().floor() => {
                bessel_i0(&(((number(1.0) - &u) * (&u + 1.0)).sqrt() * number(beta))) / bessel_i0(&number(beta))
            }
            Self::Kaiser(beta) => {
                fail!(InvalidArgument, "a Kaiser window with β = {beta} is out of the range of {real}")
            }
        };
        values.cast(dtype).eval(device, &[len])
    }
}
