//! Eigenvalues of matrices whose elements span most of the range.

use std::f64::consts::PI;

use ndkeel::backend::Operation::Eig;
use ndkeel::{Complex32, Complex64, Device, linalg};

use super::{Scenario, TestFloat, case, digits, download, expect_below, real, rounded, upload};
use crate::data::{Matrix, Seed, by_precision, epsilon};
use crate::model::Tier::{self, Full, Quick};
use crate::model::{Verdict, ensure};

pub fn all() -> Vec<Scenario> {
    let of_size = |(tier, n)| {
        [of_type::<f32>(tier, n), of_type::<f64>(tier, n), of_type::<Complex32>(tier, n), of_type::<Complex64>(tier, n)]
    };
    let sized = [(Quick, 2), (Full, 7), (Full, 30), (Quick, 33), (Full, 100)].into_iter().flat_map(of_size).flatten();
    sized.chain([case::<f64>(Full, "eig/fading_bands", 90, fading_bands).needs_operation(Eig)]).collect()
}

fn of_type<T: TestFloat>(tier: Tier, n: usize) -> [Scenario; 5] {
    [
        case::<T>(if n > 2 { tier } else { Full }, "hard/eigh_of_graded", n, graded_tridiagonal::<T>),
        case::<T>(tier, "eig/unbalanced_corner", n, unbalanced_corner::<T>).needs_operation(Eig),
        case::<T>(tier, "eig/unbalanced", n, unbalanced::<T>).needs_operation(Eig),
        case::<T>(tier, "eig/unbalanced_chain", n, unbalanced_chain::<T>).needs_operation(Eig),
        case::<T>(tier, "eig/graded", n, graded::<T>).needs_operation(Eig),
    ]
}

/// Both `eig` and `eigvals` must find each of the `wanted` values, and `eig` vectors with small residuals.
fn expect_values<T: TestFloat>(device: &Device, a: &Matrix, wanted: &[Complex64], slack: f64) -> Verdict {
    let (n, given) = (a.nrows(), upload::<T>(device, a)?);
    let eig = linalg::eig(&given)?;
    let values = download(&eig.values)?;
    for found in [&values, &download(&linalg::eigvals(&given)?)?] {
        for value in wanted {
            let distance = found.iter().map(|it| (it - value).norm()).fold(f64::INFINITY, f64::min);
            expect_below(&format!("the distance from {value:e} to the nearest value"), distance, slack)?;
        }
        let sum: Complex64 = found.iter().sum();
        expect_below("the sum's distance from the trace", (sum - a.trace()).norm(), slack * n as f64)?;
    }
    let (vectors, peak) = (Matrix::from_row_slice(n, n, &download(&eig.vectors)?), a.camax());
    let scaled = vectors.map_with_location(|_, j, z| z * values[j] / peak);
    ensure!(vectors.column_iter().all(|it| (it.norm() - 1.0).abs() < 1e-5), "a vector is not of length 1");
    let residual = (rounded::<T>(a).map(|z| z / peak) * vectors - scaled).norm();
    expect_below("the residual", residual, 100.0 * n as f64 * epsilon(T::DTYPE))
}

/// Outside a 2×2 corner the matrix is triangular, and some of it far larger than the corner's eigenvalues.
fn unbalanced_corner<T: TestFloat>(device: &Device, n: usize) -> Verdict {
    for large in by_precision(T::DTYPE, [1e15, 1e35], [1e150, 1e300]) {
        let element = |i: usize, j: usize| match (i, j) {
            (1, 0) => 1.0 / large,
            (0, 1..) => large,
            _ => f64::from(i == j) * if i < 2 { 1.0 } else { (i + 1) as f64 },
        };
        let wanted: Vec<Complex64> = (0..n).map(|i| if i == 0 { 0.0 } else { (i + 1) as f64 }.into()).collect();
        expect_values::<T>(device, &real(n, n, element), &wanted, 16.0 * epsilon(T::DTYPE))?;
    }
    Ok(())
}

/// An exact similarity transform of a matrix whose values are found from that matrix itself, in double precision.
fn unbalanced<T: TestFloat>(device: &Device, n: usize) -> Verdict {
    let plain = digits::<T>(n, n, 0);
    let wanted = linalg::eigvals(&upload::<Complex64>(&ndkeel::open("cpu")?, &plain)?)?.to_vec()?;
    for reach in by_precision(T::DTYPE, [30, 115], [400, 1000]) {
        let level = |line: usize| Seed(2).at(line).below(reach) as f64;
        let a = plain.map_with_location(|i, j, z| z * (level(i) - level(j)).exp2());
        expect_values::<T>(device, &a, &wanted, 100.0 * epsilon(T::DTYPE) * plain.norm())?;
    }
    Ok(())
}

/// Every inner row is as large as its column, yet the matrix is similar to one with ones beside its diagonal.
fn unbalanced_chain<T: TestFloat>(device: &Device, n: usize) -> Verdict {
    let wanted: Vec<Complex64> = (1..=n).map(|k| (2.0 * (PI * k as f64 / (n + 1) as f64).cos()).into()).collect();
    for above in by_precision(T::DTYPE, [16.0, 1e15], [10.0, 1e150]) {
        let a = real(n, n, |i, j| f64::from(i + 1 == j) * above + f64::from(i == j + 1) / above);
        expect_values::<T>(device, &a, &wanted, 100.0 * n as f64 * epsilon(T::DTYPE))?;
    }
    Ok(())
}

/// Elements fall geometrically along both axes, from either corner, until products of them underflow.
fn graded<T: TestFloat>(device: &Device, n: usize) -> Verdict {
    for digits in by_precision(T::DTYPE, [12.0, 18.0, 30.0], [100.0, 150.0, 250.0]) {
        let element = |i: usize, j: usize| {
            Complex64::cis(((n * i + j) as f64).powi(2)) * 10f64.powf(-digits * (i + j) as f64 / n as f64)
        };
        let falling = rounded::<T>(&Matrix::from_fn(n, n, element));
        // The power method finds one value, if a shift parts the conjugate pairs.
        let shifted = &falling + Matrix::identity(n, n) * Complex64::new(0.0, 0.5);
        let vector = (0..400).fold(real(n, 1, |_, _| 1.0), |vector, _| (&shifted * vector).normalize());
        let largest = vector.dotc(&(&falling * &vector));
        for a in [Matrix::from_fn(n, n, |i, j| falling[(n - 1 - i, n - 1 - j)]), falling] {
            expect_values::<T>(device, &a, &[largest], 10.0 * n as f64 * epsilon(T::DTYPE))?;
        }
    }
    Ok(())
}

/// The elements rise along the diagonal.
fn graded_tridiagonal<T: TestFloat>(device: &Device, n: usize) -> Verdict {
    for digits in by_precision(T::DTYPE, [12.0, 18.0], [100.0, 150.0]) {
        let size = |i: usize, j: usize| 10f64.powf(-digits * (2 * n - 2 - i - j) as f64 / n as f64);
        let a = rounded::<T>(&real(n, n, |i, j| {
            f64::from(i.abs_diff(j) < 2) * (((i + j) as f64).powi(2).cos() + 2.0) * size(i, j)
        }));
        let (eigh, limit) = (linalg::eigh(&upload::<T>(device, &a)?)?, 10.0 * n as f64 * epsilon(T::DTYPE) * a.norm());
        let (values, vectors) = (download(&eigh.values)?, Matrix::from_row_slice(n, n, &download(&eigh.vectors)?));
        let scaled = vectors.map_with_location(|_, j, z| z * values[j]);
        expect_below("the residual", (scaled * vectors.adjoint() - a).norm(), limit)?;
    }
    Ok(())
}

/// An iteration with many shifts has lost five digits on this matrix. One in complex numbers judges it.
fn fading_bands(device: &Device, n: usize) -> Verdict {
    let a = real(n, n, |i, j| ((n * i + j) as f64).powi(2).cos() * 10f64.powf(-20.0 * i.abs_diff(j) as f64 / n as f64));
    let wanted = linalg::eigvals(&upload::<Complex64>(&ndkeel::open("cpu")?, &a)?)?.to_vec()?;
    expect_values::<f64>(device, &a, &wanted, 1e-11)
}
