use std::f64::consts::TAU;

use ndkeel_core::{Complex64, Result, fft};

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
    for shape @ [l, m, n] in [[2, 2, 2], [3, 7, 5], [2, 1031, 9], [5, 64, 129], [41, 43, 47]] {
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
