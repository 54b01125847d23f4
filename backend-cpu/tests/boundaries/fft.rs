use std::f64::consts::TAU;

use ndkeel_core::{Complex32, Complex64, Result, fft, s};
use rustfft::FftPlanner;

use crate::{cpu, filled, noise};

/// The transform of `values` along the axis of this length and stride, by its definition.
fn by_definition(values: &[Complex64], length: usize, stride: usize) -> Vec<Complex64> {
    let roots: Vec<_> = (0..length).map(|k| Complex64::cis(-TAU * k as f64 / length as f64)).collect();
    let bin = |p: usize| {
        let k = p / stride % length;
        (0..length).map(|j| values[p - k * stride + j * stride] * roots[j * k % length]).sum()
    };
    (0..values.len()).map(bin).collect()
}

fn distance(a: &[Complex64], b: &[Complex64]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| (a - b).norm_sqr()).sum::<f64>().sqrt()
}

#[test]
fn columns_are_transformed_in_whole_and_partial_strips() -> Result<()> {
    let device = cpu();
    for shape @ [l, m, n] in [[2, 2, 2], [3, 7, 5], [2, 1031, 9], [5, 64, 129], [2, 63, 17], [2, 32, 300], [41, 43, 47]]
    {
        let (x, host) = filled(&device, &shape, |i| Complex64::new(noise(2 * i), noise(2 * i + 1)))?;
        let expected = by_definition(&by_definition(&by_definition(&host, n, 1), m, n), l, m * n);
        let spectrum = fft::fftn(&x, [0, 1, 2])?;
        let size = host.len() as f64;
        assert!(distance(&spectrum.to_vec()?, &expected) < 1e-14 * size, "{shape:?}");
        assert!(distance(&fft::ifftn(&spectrum, [0, 1, 2])?.to_vec()?, &host) < 1e-14 * size.sqrt(), "{shape:?}");
    }
    Ok(())
}

#[test]
fn real_transforms_take_odd_and_even_lengths() -> Result<()> {
    let device = cpu();
    for shape @ [_, n] in [[1, 2], [3, 3], [2, 202], [3000, 31], [3000, 32]] {
        let (x, host) = filled(&device, &shape, noise)?;
        let complex = |values: Vec<f64>| values.into_iter().map(Complex64::from).collect::<Vec<_>>();
        let host = complex(host);
        let expected: Vec<_> = by_definition(&host, n, 1).chunks(n).flat_map(|row| &row[..=n / 2]).copied().collect();
        let (spectrum, tolerance) = (fft::rfft(&x, -1)?, 1e-14 * (host.len() as f64).sqrt());
        assert!(distance(&spectrum.to_vec()?, &expected) < tolerance * (n as f64).sqrt(), "{shape:?}");
        assert!(distance(&complex(fft::irfft(&spectrum, n, -1)?.to_vec()?), &host) < tolerance, "{shape:?}");
    }
    Ok(())
}

/// Of each row, on one thread.
fn by_rustfft(mut rows: Vec<Complex64>, length: usize) -> Vec<Complex64> {
    FftPlanner::new().plan_fft_forward(length).process(&mut rows);
    rows
}

/// Around the shortest transform that threads share, the most of them, and the smallest factor. One length is odd.
const LONG_SHAPES: [[usize; 2]; 7] =
    [[1, 511 * 513], [1, 1 << 18], [7, 1 << 18], [8, 1 << 18], [1, 127 * 2111], [2, 128 * 2111], [2, 405 * 675]];

#[test]
fn long_transforms_are_shared_in_and_out_of_place() -> Result<()> {
    let device = cpu();
    for shape @ [_, n] in LONG_SHAPES {
        let (x, host) = filled(&device, &shape, |i| Complex64::new(noise(2 * i), noise(2 * i + 1)))?;
        let (expected, size) = (by_rustfft(host.clone(), n), (host.len() as f64).sqrt());
        let (spectrum, gain) = (fft::fft(&x, -1)?, (n as f64).sqrt());
        assert!(distance(&spectrum.to_vec()?, &expected) < 2e-15 * size * gain, "{shape:?}");
        // A strided input is copied, and the copy transformed in place.
        let reversed = spectrum.slice(s![.., ..;-1])?.copy()?.slice(s![.., ..;-1])?;
        assert!(distance(&fft::ifft(&reversed, -1)?.to_vec()?, &host) < 2e-15 * size, "{shape:?}");

        let single = fft::fft(&x.cast::<Complex32>().eval()?, -1)?.cast::<Complex64>().eval()?;
        assert!(distance(&single.to_vec()?, &expected) < 5e-7 * size * gain, "{shape:?}");
    }
    Ok(())
}

#[test]
fn long_real_transforms_are_shared_at_even_lengths() -> Result<()> {
    let device = cpu();
    for shape @ [_, n] in LONG_SHAPES.map(|[rows, half]| [rows, 2 * half]).into_iter().chain([[1, 729 * 729]]) {
        let (x, host) = filled(&device, &shape, noise)?;
        let complex = |values: Vec<f64>| values.into_iter().map(Complex64::from).collect::<Vec<_>>();
        let host = complex(host);
        let expected: Vec<_> = by_rustfft(host.clone(), n).chunks(n).flat_map(|row| &row[..=n / 2]).copied().collect();
        let (spectrum, tolerance) = (fft::rfft(&x, -1)?, 2e-15 * (host.len() as f64).sqrt());
        assert!(distance(&spectrum.to_vec()?, &expected) < tolerance * (n as f64).sqrt(), "{shape:?}");
        assert!(distance(&complex(fft::irfft(&spectrum, n, -1)?.to_vec()?), &host) < tolerance, "{shape:?}");
    }
    Ok(())
}
