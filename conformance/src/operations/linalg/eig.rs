//! The samples and judges of general eigenproblems. Values may come in any order, and be very sensitive, so they are
//! judged by backward errors.

use ndkeel::Complex64;

use super::jacobi::singular_values;
use super::matrix_trial::MatrixTrial;
use crate::data::Spectrum::{Clustered, Deficient, Diagonal, Graded, Huge, Ones, Random, Tiny, Zero};
use crate::data::{Fill, Matrix, Structure, frobenius_norm, input};
use crate::model::Coverage::{Full, FullOne, Quick, QuickOne, Spread};
use crate::model::{SamplePlan, Verdict, ensure};

/// Past 32 rows, CUDA takes the matrices of a batch one at a time. From 75 rows, the iterations use many shifts.
pub fn plan_sizes(plan: &mut SamplePlan) {
    let matrices = |shape: &[usize], spectrum| [input(shape).fill(Fill::Matrices(Structure::General, spectrum))];
    for (coverage, n) in [(Quick, 5), (Spread, 1), (Spread, 2), (Spread, 33), (Full, 3), (Full, 80), (FullOne, 260)] {
        plan.add(coverage, matrices(&[n, n], Random));
    }
    plan.add(Spread, matrices(&[70, 4, 4], Random));
    plan.add(FullOne, matrices(&[5, 32, 32], Random));
    for spectrum in [Graded, Clustered, Deficient, Zero, Ones, Diagonal, Huge, Tiny] {
        for (coverage, n) in [(Spread, 6), (Full, 34), (FullOne, 80)] {
            plan.add(coverage, matrices(&[n, n], spectrum));
        }
    }
    let given = |n: usize, values: &[f64]| input(&[n, n]).fill(Fill::Given(values.into()));
    // A period of n + 1 makes each diagonal constant.
    let banded = |n: usize, bands: &[(usize, f64)]| {
        let mut period = vec![0.0; n + 1];
        bands.iter().for_each(|&(place, value)| period[place] = value);
        given(n, &period)
    };
    for (coverage, n) in [(QuickOne, 3), (Spread, 30)] {
        // Jordan blocks, upper and lower, whose vectors overflow unless they are rescaled; and a cyclic shift, on
        // which the usual shifts make no progress.
        plan.add(coverage, [banded(n, &[(0, 2.0), (1, 1.0)])]);
        plan.add(coverage, [banded(n, &[(0, 2.0), (n, 1.0)])]);
        plan.add(coverage, [banded(n, &[(1, 1.0)]).plant(n * (n - 1), 1.0)]);
    }
    // A companion matrix.
    plan.add(Spread, [(0..6).fold(banded(6, &[(6, 1.0)]), |a, place| a.plant(place, 3.5 - place as f64))]);
    // A conjugate pair twice: with independent vectors, defective, and then small beside a third value.
    let turns = given(4, &[0.0, -1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0]);
    plan.add(Spread, [turns.clone()]);
    plan.add(Spread, [turns.plant(2, 1.0).plant(7, 1.0)]);
    let small = [(1, -1e-9), (5, 1e-9), (2, 1e-9), (13, -2e-9), (17, 2e-9), (24, 1.0)];
    plan.add(Spread, [small.into_iter().fold(given(5, &[0.0]), |a, (place, value)| a.plant(place, value))]);
}

pub fn eig(it: &MatrixTrial) -> Verdict {
    let n = it.a.nrows();
    let (values, vectors) = (values(it)?, it.matrix(1, n, n)?);
    let scaled = Matrix::from_fn(n, n, |i, j| vectors[(i, j)] * values[j]);
    it.expect_close("a V against V Λ", &(&it.a * &vectors), &scaled, frobenius_norm(&it.a) * (n as f64).sqrt())?;
    for (j, vector) in vectors.column_iter().enumerate() {
        ensure!((vector.norm() - 1.0).abs() <= it.tolerance(), "vector {j} has norm {:e}", vector.norm());
        if !it.trial.dtype().is_complex() && values[j].im >= 0.0 {
            let partner = vectors.column(j + usize::from(values[j].im > 0.0));
            ensure!(vector.conjugate() == partner, "vector {j} is neither real nor the conjugate of the next");
        }
    }
    if n <= 34 && matches!(it.trial.sample.operands[0].fill, Fill::Matrices(_, Random | Clustered | Zero | Diagonal)) {
        let least = singular_values(&vectors).last().copied().unwrap_or(1.0);
        ensure!(least > 1e-4, "the vectors are not independent: their least singular value is {least:e}");
    }
    Ok(())
}

pub fn eigvals(it: &MatrixTrial) -> Verdict {
    let (n, size) = (it.a.nrows(), frobenius_norm(&it.a).max(f64::MIN_POSITIVE));
    for value in values(it)?.into_iter().step_by(if n > 100 { n } else { n.div_ceil(6).max(1) }) {
        let shifted = (&it.a - Matrix::identity(n, n) * value).unscale(size);
        // At most the distance to the nearest matrix that has this eigenvalue, and at least 1 / √n of it.
        let distance = shifted.lu().try_inverse().map_or(0.0, |inverse| frobenius_norm(&inverse).recip());
        ensure!(distance.is_nan() || distance <= it.tolerance(), "{value:e} has a backward error of {distance:.1e}");
    }
    Ok(())
}

/// The values, once it is known that none is missing and that those of a real matrix are paired.
fn values(it: &MatrixTrial) -> Verdict<Vec<Complex64>> {
    let (n, size) = (it.a.nrows(), frobenius_norm(&it.a).max(f64::MIN_POSITIVE));
    let values = it.complexes(0, &[n])?;
    let a = it.a.unscale(size);
    let square = &a * &a;
    for (power, trace) in (1..).zip([a.trace(), square.trace(), square.dot(&a.transpose())]) {
        let sum: Complex64 = values.iter().map(|value| value.unscale(size).powi(power)).sum();
        let slack = f64::from(power) * it.tolerance();
        ensure!((sum - trace).norm() <= slack, "the values to the power {power} sum to {sum:e}, wanted {trace:e}");
    }
    let mut rest = values.iter().filter(|_| !it.trial.dtype().is_complex());
    while let Some(value) = rest.next() {
        let is_paired = value.im == 0.0 || (value.im > 0.0 && rest.next() == Some(&value.conj()));
        ensure!(is_paired, "{value:e} does not start a conjugate pair");
    }
    Ok(values)
}
