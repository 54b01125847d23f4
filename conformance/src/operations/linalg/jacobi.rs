//! An independent singular value decomposition: Hestenes' one-sided Jacobi method, which is slow and accurate.

use ndkeel::Complex64;

use crate::data::{Matrix, frobenius_norm};

const MAX_SWEEPS: usize = 60;

/// The singular values, descending.
pub fn singular_values(a: &Matrix) -> Vec<f64> {
    let scale = frobenius_norm(a).max(f64::MIN_POSITIVE);
    let mut columns = if a.nrows() < a.ncols() { a.adjoint() } else { a.clone() }.unscale(scale);
    let rows = columns.nrows();
    orthogonalise(&mut columns, rows);
    let mut values: Vec<_> = columns.column_iter().map(|column| column.norm() * scale).collect();
    values.sort_by(|a, b| b.total_cmp(a));
    values
}

/// The pseudo-inverse, in which singular values up to `cutoff` count as zero.
pub fn pseudo_inverse(a: &Matrix, cutoff: f64) -> Matrix {
    let (m, n) = a.shape();
    if m < n {
        return pseudo_inverse(&a.adjoint(), cutoff).adjoint();
    }
    // The rotations that turn `a` into `U S` turn the identity below it into `V`.
    let mut stacked = Matrix::from_fn(m + n, n, |i, j| if i < m { a[(i, j)] } else { f64::from(i - m == j).into() });
    orthogonalise(&mut stacked, m);
    let (left, mut right) = (stacked.rows(0, m).into_owned(), stacked.rows(m, n).into_owned());
    for (j, mut column) in right.column_iter_mut().enumerate() {
        let value = left.column(j).norm();
        column.scale_mut(if value > cutoff { value.powi(-2) } else { 0.0 });
    }
    right * left.adjoint()
}

/// Rotates pairs of columns until their first `rows` elements, which are of size 1 at most, are orthogonal.
fn orthogonalise(matrix: &mut Matrix, rows: usize) {
    let (height, width) = matrix.shape();
    for _ in 0..MAX_SWEEPS {
        let mut has_rotated = false;
        for (p, q) in (0..width).flat_map(|q| (0..q).map(move |p| (p, q))) {
            let (before, after) = matrix.as_mut_slice().split_at_mut(q * height);
            let (x, y) = (&mut before[p * height..][..height], &mut after[..height]);
            let dot = |x: &[Complex64], y: &[Complex64]| (0..rows).map(|i| x[i].conj() * y[i]).sum::<Complex64>();
            let (xx, yy, xy) = (dot(x, x).re, dot(y, y).re, dot(x, y));
            if xy.norm() <= 2.0 * f64::EPSILON * (xx * yy).sqrt() || xx.min(yy) < 1e-40 {
                continue;
            }
            let (zeta, phase) = ((yy - xx) / (2.0 * xy.norm()), xy.conj() / xy.norm());
            let tangent = zeta.signum() / (zeta.abs() + zeta.hypot(1.0));
            let cosine = tangent.hypot(1.0).recip();
            for (x, y) in x.iter_mut().zip(y) {
                (*x, *y) = ((*x - *y * phase * tangent) * cosine, (*x * tangent + *y * phase) * cosine);
            }
            has_rotated = true;
        }
        if !has_rotated {
            return;
        }
    }
}
