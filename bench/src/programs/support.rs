//! The programs' inputs, which `programs.py` makes bit for bit.

use ndkeel::{Array, Device, Result};

/// The part of a program that is timed. It returns the program's answer.
pub type Timed = Box<dyn Fn() -> Result<f64>>;

/// MurmurHash3's finaliser, of a position and a seed.
pub fn hash(i: usize, seed: u32) -> u32 {
    let mut h = (i as u32).wrapping_add(seed.wrapping_mul(0x9E37_79B9));
    h = (h ^ (h >> 16)).wrapping_mul(0x85EB_CA6B);
    h = (h ^ (h >> 13)).wrapping_mul(0xC2B2_AE35);
    h ^ (h >> 16)
}

/// A hashed number in `[0, 1)`.
pub fn uniform(i: usize, seed: u32) -> f64 {
    hash(i, seed) as f64 / 4294967296.0
}

/// An array of `f` at each row-major position.
pub fn from_fn<T: ndkeel::Element>(device: &Device, shape: &[usize], f: impl Fn(usize) -> T) -> Result<Array<T>> {
    Array::from_slice(device, &(0..shape.iter().product()).map(f).collect::<Vec<T>>(), shape)
}
