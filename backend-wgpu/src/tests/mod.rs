//! Tests of what the conformance suite cannot reach: small limits, faults, and floats of every bit pattern.
//!
//! They need an adapter, so a plain `cargo test` lists them as ignored. With `--ignored` they fail if there is none.

mod faults;
mod floats;
mod limits;

use ndkeel_core::{Array, Device, Element, Result};

use crate::WgpuBackend;
use crate::driver::Profile;

/// Tests that ask for the same limits share a device.
fn restricted(limits: wgpu::Limits) -> Result<WgpuBackend> {
    WgpuBackend::open(0, Profile::Restricted(Box::new(limits)))
}

fn cpu() -> Device {
    Device::new(ndkeel_cpu::CpuBackend::new())
}

/// SplitMix64
fn hash(seed: u64, position: usize) -> u64 {
    let z = seed.wrapping_add((position as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

fn generate<T: Element>(device: &Device, shape: &[usize], element: impl Fn(usize) -> T) -> Result<Array<T>> {
    Array::from_slice(device, &(0..shape.iter().product()).map(element).collect::<Vec<_>>(), shape)
}
