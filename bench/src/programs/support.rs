//! The programs' inputs, which `programs.py` makes bit for bit, and the functions that ndkeel lacks.

use ndkeel::{Array, Device, Expr, RealFloat, Result};

use super::calls::Calls;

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

/// The normal distribution function, by Hart's rational approximation.
pub fn ndtr<T: RealFloat>(x: Expr<T>, calls: Calls) -> Expr<T> {
    const P: [f64; 7] = [
        3.52624965998911e-2,
        0.700383064443688,
        6.37396220353165,
        33.912866078383,
        112.079291497871,
        221.213596169931,
        220.206867912376,
    ];
    const Q: [f64; 8] = [
        8.83883476483184e-2,
        1.75566716318264,
        16.064177579207,
        86.7807322029461,
        296.564248779674,
        637.333633378831,
        793.826512519948,
        440.413735824752,
    ];
    let c = T::from_f64;
    let a = x.abs().minimum(c(37.0));
    let horner = |k: &[f64]| match calls {
        Calls::Plain => k[2..].iter().fold(&a * c(k[0]) + c(k[1]), |sum, &k| sum * &a + c(k)),
        Calls::New => k[2..].iter().fold(a.mul_add(c(k[0]), c(k[1])), |sum, &k| sum.mul_add(&a, c(k))),
    };
    let tail = (a.square() * c(-0.5)).exp() * horner(&P) / horner(&Q);
    x.greater(c(0.0)).select(c(1.0) - &tail, &tail)
}
