//! Statistical tests of random streams. The seeds are fixed, so each verdict is too.

use ndkeel::{Complex32, Complex64, Device, Result, random};

use crate::data::TestElement;
use crate::model::{Verdict, ensure};

const PAIRS: usize = 4096;
const BINS: usize = 8;

/// A name, and for each number the bin of equal probability that it falls into.
type Binned = (String, Vec<usize>);

pub fn single(device: &Device) -> Verdict {
    let streams = [42, 43, 42 + (1 << 32)].map(|seed| streams::<f32>(device, seed));
    expect_independent(streams.into_iter().chain([self::streams::<Complex32>(device, 42)]))
}

pub fn mixed(device: &Device) -> Verdict {
    expect_independent([streams::<f32>, streams::<f64>, streams::<Complex64>].map(|streams| streams(device, 42)))
}

/// The histograms of a long stream, against the exact distributions.
pub fn shapes(device: &Device) -> Verdict {
    const COUNT: usize = 1 << 17;
    for (name, quantiles) in quantiles::<f32>(device, COUNT, 0)? {
        let statistic = chi_squared(quantiles.iter().map(|&quantile| bin(quantile, 256)), 256);
        ensure!(is_plausible(statistic, 255), "{name} has χ² = {statistic} in 256 bins");
    }
    Ok(())
}

/// `count` real numbers of each distribution, made uniform by their distribution function.
fn quantiles<T: TestElement + ndkeel::Float>(
    device: &Device,
    count: usize,
    seed: u64,
) -> Result<[(String, Vec<f64>); 2]> {
    let width = 1 + usize::from(T::DTYPE.is_complex());
    let parts = |values: Vec<T>| {
        values.into_iter().map(|it| it.to_value().complex()).flat_map(|z| [z.re, z.im].into_iter().take(width))
    };
    let uniform = parts(random::uniform(device, &[count / width], seed)?.to_vec()?);
    let normal = parts(random::normal(device, &[count / width], seed)?.to_vec()?);
    Ok([
        (format!("uniform {} of seed {seed}", T::DTYPE), uniform.collect()),
        (format!("normal {} of seed {seed}", T::DTYPE), normal.map(|z| libm::erfc(-z / 2f64.sqrt()) / 2.0).collect()),
    ])
}

/// The first and the second numbers of the pairs, for each distribution.
fn streams<T: TestElement + ndkeel::Float>(device: &Device, seed: u64) -> Result<Vec<Binned>> {
    let halves = |(name, quantiles): (String, Vec<f64>)| {
        let bins = |half| quantiles.iter().skip(half).step_by(2).map(|&quantile| bin(quantile, BINS)).collect();
        [0, 1].map(|half| (format!("number {half} of each pair of {name}"), bins(half)))
    };
    Ok(quantiles::<T>(device, 2 * PAIRS, seed)?.into_iter().flat_map(halves).collect())
}

fn expect_independent(streams: impl IntoIterator<Item = Result<Vec<Binned>>>) -> Verdict {
    let streams = streams.into_iter().collect::<Result<Vec<_>>>()?.concat();
    for (place, (name, bins)) in streams.iter().enumerate() {
        for (other, other_bins) in &streams[..place] {
            let statistic = chi_squared(bins.iter().zip(other_bins).map(|(a, b)| a * BINS + b), BINS * BINS);
            ensure!(is_plausible(statistic, BINS * BINS - 1), "{name} and {other} have χ² = {statistic}");
        }
    }
    Ok(())
}

#[expect(clippy::cast_possible_truncation, reason = "rounds down to a bin")]
fn bin(quantile: f64, bins: usize) -> usize {
    ((quantile * bins as f64) as usize).min(bins - 1)
}

/// Pearson's statistic, for cells that are equally likely.
fn chi_squared(draws: impl Iterator<Item = usize>, cells: usize) -> f64 {
    let mut counts = vec![0.0; cells];
    draws.for_each(|cell| counts[cell] += 1.0);
    let expected = counts.iter().sum::<f64>() / cells as f64;
    counts.iter().map(|count| (count - expected).powi(2) / expected).sum()
}

/// Whether χ² is within five standard deviations, by Wilson and Hilferty's cube root.
fn is_plausible(statistic: f64, freedom: usize) -> bool {
    let variance = 2.0 / (9 * freedom) as f64;
    ((statistic / freedom as f64).cbrt() - 1.0 + variance).abs() < 5.0 * variance.sqrt()
}
