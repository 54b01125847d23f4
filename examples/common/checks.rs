//! Reference answers computed on the host, against which the device's are checked.

use std::f64::consts::TAU;

use ndkeel::Complex64;
use rayon::prelude::*;

use super::matrix::HostMatrix;

/// Up to `count` positions below `len`, evenly spread from the first to the last.
pub fn evenly_spaced(len: usize, count: usize) -> impl Iterator<Item = usize> {
    let count = count.min(len);
    (0..count).map(move |i| i * (len - 1) / (count - 1).max(1))
}

/// The twiddle factor `exp(2πi sign j k / n)`.
fn phase(j: usize, k: usize, n: usize, sign: f64) -> Complex64 {
    Complex64::cis(sign * TAU * (j as u128 * k as u128 % n as u128) as f64 / n as f64)
}

/// Bin `k` of the unscaled DFT of each row.
pub fn dft_bin_of_rows<T>(matrix: &HostMatrix<T>, k: usize, sign: f64) -> Vec<Complex64>
where
    T: bytemuck::Pod + Send + Sync + std::ops::Mul<Complex64, Output = Complex64>,
{
    let n = matrix.shape()[1];
    let phases: Vec<_> = (0..n).into_par_iter().map(|j| phase(j, k, n, sign)).collect();
    matrix.rows().map(|row| row.iter().zip(&phases).map(|(&x, &phase)| x * phase).sum()).collect()
}

/// The relative error of `found` as the unscaled inverse DFT of `values`, over up to a thousand of its bins.
pub fn distance_from_inverse_dft(found: &[Complex64], values: &[Complex64]) -> f64 {
    let n = values.len();
    let (error, size) = evenly_spaced(n, 1000).fold((0.0, f64::MIN_POSITIVE), |(error, size), k| {
        let expected: Complex64 = values.iter().enumerate().map(|(j, value)| value * phase(j, k, n, 1.0)).sum();
        (error + (found[k] - expected).norm(), size + expected.norm())
    });
    error / size
}

/// The accuracy that `svd_truncated` documents, which depends on how fast the squared singular values fall.
pub fn truncation_limit(squares: &[f64], k: usize) -> f64 {
    const OVERSAMPLING: usize = 20;
    const ITERATIONS: i32 = 6;
    let missed = squares.iter().skip(k + OVERSAMPLING).filter(|&&square| square > 0.0);
    let leakage: f64 = missed.map(|square| (square / squares[k - 1]).powi(2 * ITERATIONS + 1)).sum();
    (1e-11 + 100.0 * leakage).min(0.25)
}
