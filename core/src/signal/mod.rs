//! Convolutions, filters, interpolation on grids, and windows, as in `scipy.signal` and `scipy.ndimage`.

mod boundary;
mod convolve;
mod gaussian;
mod resample;
mod windows;

pub use boundary::Boundary;
pub use convolve::{Method, Options, convolve, convolve_with, correlate, correlate_with};
pub use gaussian::{gaussian_filter, gaussian_filter_with};
pub use resample::map_coordinates;
pub use windows::{Window, get_window, symmetric_window};

pub use crate::fft::ConvolveMode;

/// The functions of [`signal`](super) on [`DynArray`](crate::DynArray)s.
///
/// Convolutions compute in the operands' [common dtype](crate::DType::promote), and do not take two of `bool`. The
/// others take `bool` and integers in `f64`, and halves in `f32`, where SciPy keeps its input's type.
pub mod dynamic {
    pub use crate::signal::convolve::dynamic::*;
    pub use crate::signal::gaussian::dynamic::*;
    pub use crate::signal::resample::dynamic::*;
    pub use crate::signal::windows::dynamic::*;
}
