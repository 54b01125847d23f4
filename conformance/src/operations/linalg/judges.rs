//! The judges of the results for one matrix of a batch.

use ndkeel::Complex64;

use super::jacobi::{pseudo_inverse, singular_values};
use super::matrix_trial::MatrixTrial;
use crate::data::{Matrix, Value, epsilon, frobenius_norm, smallest_normal};
use crate::model::Wanted::Near;
use crate::model::{Verdict, ensure};

const ASCENDING: fn(&f64, &f64) -> bool = |a, b| a <= b;
const DESCENDING: fn(&f64, &f64) -> bool = |a, b| a >= b && *b >= 0.0;

pub fn solve(it: &MatrixTrial) -> Verdict {
    judge_system(it, &it.solutions()?, &it.b)
}

pub fn inv(it: &MatrixTrial) -> Verdict {
    let n = it.a.nrows();
    judge_system(it, &it.matrix(0, n, n)?, &Matrix::identity(n, n))
}

fn judge_system(it: &MatrixTrial, x: &Matrix, b: &Matrix) -> Verdict {
    it.expect_close("a x against b", &(&it.a * x), b, frobenius_norm(&it.a) * frobenius_norm(x))?;
    if it.is_well_conditioned() && !b.is_empty() {
        let wanted = it.a.clone().lu().solve(b).expect("the matrix is well conditioned");
        it.expect_close("x against nalgebra's LU", x, &wanted, 2.0 * frobenius_norm(&wanted))?;
    }
    Ok(())
}

/// The determinant's sign and logarithm by nalgebra's LU, and how far either may be off.
fn determinant(it: &MatrixTrial) -> (Complex64, f64, f64) {
    let scale = frobenius_norm(&it.a);
    if scale == 0.0 {
        return if it.a.is_empty() { (Complex64::ONE, 0.0, 0.0) } else { (Complex64::ZERO, f64::NEG_INFINITY, 0.0) };
    }
    let lu = it.a.unscale(scale).lu();
    let pivots = lu.u().diagonal();
    let sign = pivots.iter().map(|pivot| pivot / pivot.norm()).product::<Complex64>() * lu.p().determinant::<f64>();
    let logarithms = pivots.iter().map(|pivot| (pivot.norm() * scale).ln());
    let condition = frobenius_norm(&lu.try_inverse().expect("the matrix is regular"));
    let rounding = 8.0 * epsilon(it.trial.dtype()) * logarithms.clone().map(f64::abs).sum::<f64>();
    (sign, logarithms.sum(), it.tolerance() * condition + rounding)
}

pub fn expect_scalar(it: &MatrixTrial, place: usize, wanted: Complex64, slack: f64) -> Verdict {
    let got = it.scalar(place)?;
    let is_right = Near(wanted.into(), slack).admits(got, it.trial.outputs[place].dtype);
    ensure!(is_right, "output {place} is {got}, wanted {wanted:e} ± {slack:.1e}");
    Ok(())
}

pub fn det(it: &MatrixTrial) -> Verdict {
    let ((sign, logarithm, slack), dtype) = (determinant(it), it.trial.dtype());
    let size = logarithm.exp();
    if Value::Real(size).cast(dtype).is_finite() {
        return expect_scalar(it, 0, sign * size, slack * size.max(smallest_normal(dtype)));
    }
    let got = it.scalar(0)?;
    ensure!(
        !got.is_nan() && !got.is_finite() && (got.real() * sign.re >= 0.0 || dtype.is_complex()),
        "got {got}, wanted an overflow towards {sign}"
    );
    Ok(())
}

pub fn slogdet(it: &MatrixTrial) -> Verdict {
    let (sign, logarithm, slack) = determinant(it);
    expect_scalar(it, 0, sign, slack.min(1.0))?;
    expect_scalar(it, 1, logarithm.into(), slack)
}

pub fn cholesky(it: &MatrixTrial) -> Verdict {
    let lower = it.matrix(0, it.a.nrows(), it.a.nrows())?;
    it.expect_upper_triangular("the transposed factor", &lower.transpose())?;
    let diagonal = lower.diagonal();
    ensure!(
        diagonal.iter().all(|z| z.re > 0.0 && z.im == 0.0),
        "the diagonal is not positive: {:?}",
        diagonal.as_slice()
    );
    it.expect_close("L Lᴴ against a", &(&lower * lower.adjoint()), &it.a, frobenius_norm(&it.a))?;
    if it.is_well_conditioned() {
        let wanted = it.a.clone().cholesky().expect("the matrix is positive definite").unpack();
        it.expect_close("L against nalgebra's", &lower, &wanted, 2.0 * frobenius_norm(&wanted))?;
    }
    Ok(())
}

pub fn qr(it: &MatrixTrial, is_full: bool) -> Verdict {
    let (m, n) = it.a.shape();
    let inner = if is_full { m } else { m.min(n) };
    let (q, r) = (it.matrix(0, m, inner)?, it.matrix(1, inner, n)?);
    it.expect_upper_triangular("r", &r)?;
    it.expect_orthonormal("qᴴ q against the identity", &q)?;
    it.expect_close("q r against a", &(&q * &r), &it.a, frobenius_norm(&it.a))?;
    if it.is_well_conditioned() && m >= n {
        let [got, wanted] = [r.rows(0, n).into_owned(), it.a.clone().qr().r()].map(|r| r.map(|z| z.norm().into()));
        it.expect_close("|r| against nalgebra's", &got, &wanted, 2.0 * frobenius_norm(&wanted))?;
    }
    Ok(())
}

/// The leading columns, each times its value.
fn scaled(columns: &Matrix, values: &[f64]) -> Matrix {
    Matrix::from_fn(columns.nrows(), values.len(), |i, j| columns[(i, j)] * values[j])
}

pub fn eigh(it: &MatrixTrial) -> Verdict {
    let n = it.a.nrows();
    let (values, vectors) = (it.spectrum(0, n, ASCENDING)?, it.matrix(1, n, n)?);
    it.expect_orthonormal("Vᴴ V against the identity", &vectors)?;
    it.expect_close("V Λ Vᴴ against a", &(scaled(&vectors, &values) * vectors.adjoint()), &it.a, frobenius_norm(&it.a))
}

pub fn eigvalsh(it: &MatrixTrial) -> Verdict {
    let n = it.a.nrows();
    // Shifted until none is negative, the eigenvalues are the singular values.
    let shift = singular_values(&it.a).first().copied().unwrap_or(0.0);
    let shifted = singular_values(&(&it.a + Matrix::identity(n, n).scale(shift)));
    let wanted: Vec<_> = shifted.iter().rev().map(|value| value - shift).collect();
    it.expect_values("Jacobi's", &it.spectrum(0, n, ASCENDING)?, &wanted)
}

/// `u`, `s` and `v`, with this many columns and values, once they are known to be orthonormal and in order.
fn triplets(it: &MatrixTrial, [left, count, right]: [usize; 3]) -> Verdict<(Matrix, Vec<f64>, Matrix)> {
    let (u, v) = (it.matrix(0, it.a.nrows(), left)?, it.matrix(2, right, it.a.ncols())?.adjoint());
    let values = it.spectrum(1, count, DESCENDING)?;
    it.expect_orthonormal("uᴴ u against the identity", &u)?;
    it.expect_orthonormal("vh vhᴴ against the identity", &v)?;
    Ok((u, values, v))
}

pub fn svd(it: &MatrixTrial, is_full: bool) -> Verdict {
    let (m, n) = it.a.shape();
    let rank = m.min(n);
    let (u, values, v) = triplets(it, if is_full { [m, rank, n] } else { [rank; 3] })?;
    it.expect_close(
        "u s vh against a",
        &(scaled(&u, &values) * v.columns(0, rank).adjoint()),
        &it.a,
        frobenius_norm(&it.a),
    )
}

pub fn svd_truncated(it: &MatrixTrial) -> Verdict {
    let (u, values, v) = triplets(it, [it.trial.sample.k; 3])?;
    it.expect_values("Jacobi's", &values, &singular_values(&it.a))?;
    it.expect_close("a v against u s", &(&it.a * v), &scaled(&u, &values), frobenius_norm(&it.a))
}

pub fn svdvals(it: &MatrixTrial) -> Verdict {
    let wanted = singular_values(&it.a);
    it.expect_values("Jacobi's", &it.spectrum(0, wanted.len(), DESCENDING)?, &wanted)
}

pub fn cond(it: &MatrixTrial) -> Verdict {
    let (got, values) = (it.reals(0, &[])?[0], singular_values(&it.a));
    let wanted = if values[0] == 0.0 { f64::INFINITY } else { values[0] / values[values.len() - 1] };
    let slack = it.tolerance() * (1.0 + wanted);
    ensure!(got == wanted || (got / wanted - 1.0).abs() < slack.min(1.0), "got {got:e}, wanted {wanted:e}");
    Ok(())
}

pub fn lstsq(it: &MatrixTrial) -> Verdict {
    let ((m, n), values) = (it.a.shape(), singular_values(&it.a));
    it.expect_values("Jacobi's", &it.spectrum(2, values.len(), DESCENDING)?, &values)?;
    let largest = values.first().copied().unwrap_or(0.0);
    let cutoff = largest * epsilon(it.trial.dtype()) * m.max(n) as f64;
    let (got, rank) = (it.reals(1, &[])?[0], values.iter().filter(|&&value| value > cutoff).count());
    ensure!(got == rank as f64, "the rank is {got}, wanted {rank}");
    let sensitivity = values[..rank].last().map_or(0.0, |smallest| largest / (smallest * smallest));
    let wanted = pseudo_inverse(&it.a, cutoff) * &it.b;
    it.expect_close("x against a⁺ b", &it.solutions()?, &wanted, sensitivity * frobenius_norm(&it.b))
}
