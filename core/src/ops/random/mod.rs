//! Random arrays that are the same, bit for bit, on every device.
//!
//! Each element is a function of the seed, its distribution and its place in the stream alone: Threefry gives the bits,
//! and only correctly rounded arithmetic shapes them. A longer array therefore starts with the shorter one of the same
//! seed. In a complex array, the real and imaginary parts are independent, and each is distributed as a real array is.
//!
//! Arrays that differ in their seed, their distribution or their floating-point type are independent.
//!
//! [`uniform`] and [`normal`] give the start of a seed's stream. A [`Generator`] walks along it, and has the other
//! distributions.

mod arithmetic;
mod choice;
mod counts;
mod draw;
mod gamma;
mod generator;
mod integers;
mod pairs;
mod rejection;
mod stream;
mod typed;
mod untyped;

pub use generator::Generator;
pub use untyped::DynGenerator;

use crate::array::{Array, DynArray, Float};
use crate::base::{DType, Result};
use crate::runtime::{Device, Tensor};

/// Uniform on `[0, 1)`.
///
/// ```
/// # use ndkeel_core::{Device, random};
/// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
/// let (short, long) = (random::uniform::<f32>(&dev, &[2], 7)?, random::uniform(&dev, &[5], 7)?);
/// assert!(long.to_vec()?.starts_with(&short.to_vec()?));
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
///
/// # Errors
///
/// `Shape` for too many axes, `SizeOverflow` and `OutOfMemory`.
pub fn uniform<T: Float>(device: &Device, shape: &[usize], seed: u64) -> Result<Array<T>> {
    dynamic::uniform(device, shape, seed, T::DTYPE).map(Array::typed)
}

/// Normal, with mean 0 and variance 1. The tails reach 7.4σ in single precision, and 8.5σ in double.
///
/// # Errors
///
/// `Shape` for too many axes, `SizeOverflow` and `OutOfMemory`.
pub fn normal<T: Float>(device: &Device, shape: &[usize], seed: u64) -> Result<Array<T>> {
    dynamic::normal(device, shape, seed, T::DTYPE).map(Array::typed)
}

/// The same streams, for a type that is known only at run time. One that is not a [`Float`] is a `DType` error.
pub mod dynamic {
    use super::{DType, Device, DynArray, Generator, Result};
    use crate::runtime::operation;

    /// The numbers of [`uniform`](super::uniform).
    pub fn uniform(device: &Device, shape: &[usize], seed: u64, dtype: DType) -> Result<DynArray> {
        operation("uniform", &[shape], || Generator::new(device, seed).as_dyn().random(shape, dtype))
    }

    /// The numbers of [`normal`](super::normal).
    pub fn normal(device: &Device, shape: &[usize], seed: u64, dtype: DType) -> Result<DynArray> {
        operation("normal", &[shape], || Generator::new(device, seed).as_dyn().standard_normal(shape, dtype))
    }
}

pub(crate) fn normal_tensor(device: &Device, dtype: DType, shape: &[usize], seed: u64) -> Result<Tensor> {
    draw::Draw { device, shape, seed, first: 0 }.standard_normal(dtype)
}
