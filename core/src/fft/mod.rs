//! Discrete Fourier and cosine transforms of any length, along any axes. Inputs are never changed.
//!
//! As in NumPy, forward transforms are not scaled and inverse ones divide by the length. Every transform returns
//! `Axis` for an axis that is out of range or repeated, and `InvalidArgument` for a length of 0.

mod complex;
mod convolve;
mod cosine;
pub mod dynamic;
mod frequencies;
mod options;
mod real;
mod transforms;

pub(crate) use convolve::Convolution;
pub use convolve::{ConvolveMode, convolve};
pub use cosine::{DctType, dct, dctn, dctn_with, idct, idctn, idctn_with};
pub use frequencies::{fftfreq, fftshift, ifftshift, rfftfreq};
pub use options::{Norm, Options};
pub(crate) use transforms::{complex_to_complex, complex_to_real, real_length, real_to_complex, split_halved};
pub use transforms::{
    fft, fftn, fftn_with, hfft, hfftn_with, ifft, ifftn, ifftn_with, ihfft, ihfftn_with, irfft, irfftn, irfftn_with,
    rfft, rfftn, rfftn_with,
};
