//! Fourier transforms, verified by the defining sum at a sample of the bins.

use std::f64::consts::TAU;

use ndkeel::{Array, Complex32, Complex64, Float, RealFloat, fft, s};

use super::harness::Bench;
use super::verify::{any_order_error, ensure, pairwise_error, sample, within};
use crate::Fallible;
use crate::record::Milliseconds;

/// The signs of the exponent.
const FORWARD: f64 = -1.0;
const INVERSE: f64 = 1.0;

pub fn fft(bench: &Bench, [rows, len]: [usize; 2]) -> Fallible<Milliseconds> {
    let x = bench.normal::<Complex32>(&[rows, len])?;
    let (time, spectrum) = bench.time(|| fft::fft(&x, -1))?;
    for row in sample(rows, 16) {
        let (x, bins) = (to_complex(&x.slice(s![row])?)?, to_complex(&spectrum.slice(s![row])?)?);
        for bin in sample(len, 16) {
            let error = (bins[bin] - direct_sum(&x, bin, FORWARD)).norm();
            within("a bin", error / (len as f64).sqrt(), pairwise_error::<f32>(len))?;
        }
    }
    Ok(time)
}

pub fn rfft2(bench: &Bench, [rows, columns]: [usize; 2]) -> Fallible<Milliseconds> {
    let x = bench.normal::<f32>(&[rows, columns])?;
    let (time, spectrum) = bench.time(|| fft::rfftn(&x, [0, 1]))?;
    ensure(spectrum.shape() == [rows, columns / 2 + 1], "the last axis is halved")?;
    verify_plane(&x, &spectrum, FORWARD, 1.0)?;
    Ok(time)
}

pub fn ifft2(bench: &Bench, shape: [usize; 2]) -> Fallible<Milliseconds> {
    let x = bench.normal::<f64>(&shape)?;
    let (time, spectrum) = bench.time(|| fft::ifftn(&x, [0, 1]))?;
    ensure(spectrum.shape() == shape, "the shape is the input's")?;
    verify_plane(&x, &spectrum, INVERSE, x.size() as f64)?;
    Ok(time)
}

/// Every bin depends on all of `x`, so a matrix product does the sum down the columns, and the host the rest.
fn verify_plane<T: RealFloat>(x: &Array<T>, spectrum: &Array<T::Complex>, sign: f64, divisor: f64) -> Fallible {
    let rows = x.shape()[0];
    let tolerance = any_order_error::<T>(rows) + pairwise_error::<T>(x.size());
    for row in sample(rows, 4) {
        let column_sums = |part: fn(Complex64) -> f64| {
            let weights: Vec<_> = (0..rows).map(|i| T::from_f64(part(twiddle(i * row, rows, sign)))).collect();
            Array::from_slice(x.device(), &weights, &[rows])?.matmul(x)?.to_vec()
        };
        let parts = column_sums(|z| z.re)?.into_iter().zip(column_sums(|z| z.im)?);
        let line: Vec<_> = parts.map(|(re, im)| Complex64::new(re.to_f64(), im.to_f64())).collect();
        let bins = to_complex(&spectrum.slice(s![row])?)?;
        for bin in sample(bins.len(), 6) {
            let error = (bins[bin] * divisor - direct_sum(&line, bin, sign)).norm();
            within("a bin", error / (x.size() as f64).sqrt(), tolerance)?;
        }
    }
    Ok(())
}

/// `exp(± 2πi k / n)`
fn twiddle(k: usize, n: usize, sign: f64) -> Complex64 {
    Complex64::cis(sign * TAU * (k % n) as f64 / n as f64)
}

/// One bin of the DFT, summed in two levels so that its own rounding stays well below the error that it measures.
fn direct_sum(x: &[Complex64], bin: usize, sign: f64) -> Complex64 {
    let terms: Vec<_> = x.iter().enumerate().map(|(i, value)| value * twiddle(i * bin, x.len(), sign)).collect();
    terms.chunks(1024).map(|chunk| chunk.iter().sum::<Complex64>()).sum()
}

fn to_complex<T: Float>(array: &Array<T>) -> Fallible<Vec<Complex64>> {
    Ok(array.to_vec()?.into_iter().map(|z| Complex64::new(z.real().to_f64(), z.imag().to_f64())).collect())
}
