//! Checks an ndkeel backend against the CPU and against independent models.

mod case;
mod compare;
mod data;
mod dispatch;
mod operations;
mod report;
mod runner;
mod verdict;

pub use case::Tier;
use dispatch::{typed, with_element};
pub use report::{Counts, Report};
pub use runner::Options;

/// Runs the suite on a device, printing failures as they are found.
pub fn check(device: ndkeel::Device, options: &Options) -> Report {
    let reference = ndkeel::Device::new(ndkeel::backends::CpuBackend::new());
    runner::run(&case::Context { device, reference }, options)
}
