//! Input for the jobs that do not fit the device.

use std::path::Path;

use bytemuck::Pod;
use ndkeel::{RealFloat, open};

use super::{AnyResult, HostMatrix, load_matrix};

impl<T: Pod + RealFloat> HostMatrix<T> {
    /// Loads a matrix into host memory, with the checks of [`load_matrix`].
    pub fn load(path: &Path) -> AnyResult<Self> {
        let loaded = load_matrix::<T>(&open("cpu")?, path)?;
        let (values, columns) = (loaded.to_vec()?, loaded.shape()[1]);
        Ok(Self::generate(loaded.shape()[0], columns, |number, row| {
            row.copy_from_slice(&values[number * columns..][..columns])
        })?)
    }
}

/// Endless numbers with mean 0 and variance 1, nearly normal: each is the sum of four uniform ones from SplitMix64.
pub fn noise(seed: usize) -> impl Iterator<Item = f64> {
    let mix = |z: u64| {
        let z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ z >> 31
    };
    let start = mix(seed as u64);
    (1u64..).map(move |step| {
        let bits = mix(start.wrapping_add(step.wrapping_mul(0x9e37_79b9_7f4a_7c15)));
        let sum = [0, 16, 32, 48].map(|shift| bits >> shift & 0xffff).iter().sum::<u64>().cast_signed();
        (sum - 2 * 0xffff) as f64 * (3f64.sqrt() / 65536.0)
    })
}
