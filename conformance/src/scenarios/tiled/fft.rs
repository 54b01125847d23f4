//! Transforms in one pass, in several, and along axes that do not fit.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ndkeel::fft::{self, Norm, Options};
use ndkeel::tiled::Runner;
use ndkeel::{Complex32, Complex64, Float, RealFloat, tiled};

use super::{HostLayout, Scenario, TightDevice, case, expect_below, expect_close};
use crate::data::by_precision;
use crate::model::Tier::{self, Full, Quick};
use crate::model::Verdict;

/// Both sides round, and the longest routes take some twenty passes.
const EPSILONS: f64 = 32.0;

/// A shape and its axes. Under 32 KiB a lane has at most 62 points of `Complex64`.
type Shape = (&'static str, &'static [usize], &'static [usize]);

const ROWS: Shape = ("rows", &[40, 12], &[1]);
const PLANE: Shape = ("plane", &[12, 20], &[0, 1]);
const LONG: Shape = ("long", &[256], &[0]);
const PRIME: Shape = ("prime", &[127], &[0]);
const SHAPES: [Shape; 12] = [
    ROWS,
    PLANE,
    LONG,
    PRIME,
    ("columns", &[12, 40], &[0]),
    ("middle", &[9, 10, 3], &[1]),
    ("odd_planes", &[2, 9, 1, 5, 3], &[4, 1, 2]),
    ("volume", &[8, 9, 10], &[2, 0, 1]),
    ("long_middle", &[2, 150, 3], &[1]),
    ("long_and_short", &[3, 2 * 67], &[1, 0]),
    ("prime_columns", &[131, 2], &[0]),
    ("three_factors", &[8192], &[0]),
];

pub fn all() -> Vec<Scenario> {
    let mut cases = vec![complex::<f32>(Quick, PLANE), complex::<Complex32>(Quick, LONG), real::<f32>(Quick, ROWS)];
    for shape in SHAPES {
        cases.extend([complex::<f64>(Full, shape), complex::<Complex64>(Full, shape), real::<f64>(Full, shape)]);
    }
    cases.extend([complex::<Complex32>(Full, PRIME), real::<f32>(Full, LONG)]);
    cases.push(case::<f64>(Full, "fft/resized", 32, resized));
    cases.push(case::<f32>(Full, "fft/large_tiles", 192 << 10, large_tiles).alone());
    cases
}

/// The budget in KiB, which holds lanes of about as many points at either precision.
fn kib<T: Float>() -> u64 {
    by_precision(T::DTYPE, 18, 32)
}

fn complex<T: Float>(tier: Tier, (name, shape, axes): Shape) -> Scenario {
    case::<T>(tier, format!("fft/{name}"), kib::<T>(), move |it| {
        let x = it.normal::<T>(shape, 1)?;
        let resident = it.resident(&x)?;
        let [forward, inverse] =
            [fft::fftn(&resident, axes)?.to_ndarray()?, fft::ifftn(&resident, axes)?.to_ndarray()?];
        for storage in HostLayout::BOTH {
            let (x, mut out) = (storage.copy(&x), storage.blank(shape));
            it.run(|runner| tiled::fftn(runner, &x, &mut out, axes))?;
            expect_close("fftn", &out, &forward, EPSILONS)?;
            it.run(|runner| tiled::ifftn(runner, &x, &mut out, axes))?;
            expect_close("ifftn", &out, &inverse, EPSILONS)?;
        }
        Ok(())
    })
}

fn real<T: RealFloat>(tier: Tier, (name, shape, axes): Shape) -> Scenario {
    case::<T>(tier, format!("rfft/{name}"), kib::<T>(), move |it| {
        let (x, n) = (it.normal::<T>(shape, 1)?, shape[axes[axes.len() - 1]]);
        let forward = fft::rfftn(&it.resident(&x)?, axes)?.to_ndarray()?;
        // Not the spectrum of real data, so that the parts to be ignored are not zero.
        let bins = it.normal::<T::Complex>(forward.shape(), 2)?;
        let inverse = fft::irfftn(&it.resident(&bins)?, n, axes)?.to_ndarray()?;
        for storage in HostLayout::BOTH {
            let (mut spectrum, mut signal) = (storage.blank(forward.shape()), storage.blank(shape));
            it.run(|runner| tiled::rfftn(runner, &storage.copy(&x), &mut spectrum, axes))?;
            expect_close("rfftn", &spectrum, &forward, EPSILONS)?;
            it.run(|runner| tiled::irfftn(runner, &storage.copy(&bins), &mut signal, n, axes))?;
            expect_close("irfftn", &signal, &inverse, EPSILONS)?;
        }
        Ok(())
    })
}

/// Axes that are cut or padded, to lengths that fit and lengths that do not, under each scaling.
fn resized(it: &TightDevice) -> Verdict {
    let (x, z) = (it.normal::<f64>(&[5, 90], 1)?, it.normal::<Complex64>(&[5, 90], 2)?);
    for (lengths, norm) in [([7, 20], Norm::Ortho), ([3, 121], Norm::Forward), ([5, 90], Norm::Ortho)] {
        let options = &Options::default().lengths(&lengths).norm(norm);
        let mut out = HostLayout::Dense.blank(&lengths);
        it.run(|runner| tiled::ifftn_with(runner, &x, &mut out, [0, 1], options))?;
        expect_close("ifftn", &out, &fft::ifftn_with(&it.resident(&x)?, [0, 1], options)?.to_ndarray()?, EPSILONS)?;

        let mut out = HostLayout::Dense.blank(&[lengths[0], lengths[1] / 2 + 1]);
        it.run(|runner| tiled::rfftn_with(runner, &x, &mut out, [0, 1], options))?;
        expect_close("rfftn", &out, &fft::rfftn_with(&it.resident(&x)?, [0, 1], options)?.to_ndarray()?, EPSILONS)?;

        let mut out = HostLayout::Dense.blank(&lengths);
        it.run(|runner| tiled::irfftn_with(runner, &z, &mut out, [0, 1], options))?;
        expect_close("irfftn", &out, &fft::irfftn_with(&it.resident(&z)?, [0, 1], options)?.to_ndarray()?, EPSILONS)?;
    }
    Ok(())
}

/// Tiles that are large enough for a GPU's own threads and streams to copy them, both ways at once.
fn large_tiles(it: &TightDevice) -> Verdict {
    /// A driver rounds each allocation up, and keeps a little for each plan.
    const DRIVER_SLACK: u64 = 32 << 20;
    let x = it.normal::<f32>(&[1024, 16384], 1)?;
    let mut out = HostLayout::Dense.blank(x.shape());
    it.run(|runner| tiled::ifftn(runner, &x, &mut out, [0, 1]))?;
    expect_close("ifftn", &out, &fft::ifftn(&it.resident(&x)?, [0, 1])?.to_ndarray()?, EPSILONS)?;

    // With the libraries now loaded, the driver should lose no more than the budget.
    it.device.trim();
    let Some(before) = it.device.free_memory() else { return Ok(()) };
    let (least_free, device) = (Arc::new(AtomicU64::new(before)), it.device.clone());
    let lowest = least_free.clone();
    let watched = Runner::new(it.device).on_progress(move |_| {
        lowest.fetch_min(device.free_memory().unwrap_or(0), Ordering::Relaxed);
        ControlFlow::Continue(())
    });
    it.device.set_block_caching(true);
    it.device.set_memory_budget(it.bytes)?;
    tiled::ifftn(watched, &x, &mut out, [0, 1])?;
    let lost = before - least_free.load(Ordering::Relaxed);
    expect_below("what the driver lost", lost as f64, (it.bytes + DRIVER_SLACK) as f64)
}
