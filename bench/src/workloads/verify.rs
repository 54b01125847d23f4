//! Cheap proofs that a result is right: samples of it, against `f64` arithmetic on the host.

use std::collections::BTreeSet;
use std::ops::Range;

use ndkeel::ndarray::{Array1, Array2, ArrayView2, Axis, concatenate};
use ndkeel::{Array, Float, RealFloat, s};

use crate::Fallible;

pub fn ensure(holds: bool, claim: &str) -> Fallible {
    if holds { Ok(()) } else { Err(format!("wrong result: it is not so that {claim}").into()) }
}

/// Checks that `|error| ≤ limit`, which NaN fails.
pub fn within(what: &str, error: f64, limit: f64) -> Fallible {
    if error.abs() <= limit {
        return Ok(());
    }
    Err(format!("wrong result: {what} is off by {:.2e}, and the limit is {limit:.2e}", error.abs()).into())
}

pub fn epsilon<T: RealFloat>() -> f64 {
    T::epsilon().to_f64()
}

/// The rounding allowed to a sum of `count` terms in any order, relative to their Euclidean norm.
pub fn any_order_error<T: RealFloat>(count: usize) -> f64 {
    8.0 * epsilon::<T>() * (count as f64).sqrt()
}

/// The rounding allowed to a pairwise sum of `count` terms, relative to their Euclidean norm.
pub fn pairwise_error<T: RealFloat>(count: usize) -> f64 {
    8.0 * epsilon::<T>() * (count as f64).log2().max(1.0)
}

/// Up to `count` positions below `len`: the first, the last, and others that follow no tile size.
pub fn sample(len: usize, count: usize) -> BTreeSet<usize> {
    let scattered = (1..).map(|i: usize| (i.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 16) % len);
    [0, len - 1].into_iter().chain(scattered).take(count).collect()
}

/// Ranges that cover `0..len`, for reading a large array a piece at a time.
pub fn blocks(len: usize, block: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len).step_by(block).map(move |start| start..len.min(start + block))
}

pub fn norm<'a>(values: impl IntoIterator<Item = &'a f64>) -> f64 {
    values.into_iter().map(|value| value * value).sum::<f64>().sqrt()
}

pub fn to_host<T: RealFloat>(array: &Array<T>) -> Fallible<Array1<f64>> {
    Ok(Array1::from_vec(array.to_vec()?.into_iter().map(T::to_f64).collect()))
}

/// A sample of the matrices in an array, by their row-major positions over its leading axes.
pub fn sample_matrices<T: Float>(matrices: &Array<T>) -> BTreeSet<usize> {
    sample(matrices.shape()[..matrices.ndim() - 2].iter().product(), 64)
}

fn elements_at<T: Float>(matrices: &Array<T>, index: usize) -> Fallible<Array2<T>> {
    let &[.., rows, columns] = matrices.shape() else { return Err("wrong result: it is not a matrix".into()) };
    let matrix = matrices.reshape(&[matrices.size() / (rows * columns), rows, columns])?.slice(s![index])?;
    Ok(Array2::from_shape_vec((rows, columns), matrix.to_vec()?)?)
}

pub fn matrix_at<T: RealFloat>(matrices: &Array<T>, index: usize) -> Fallible<Array2<f64>> {
    Ok(elements_at(matrices, index)?.mapv(T::to_f64))
}

/// A complex matrix with each `x + iy` as the block `[[x, −y], [y, x]]`. Products carry over and adjoints become
/// transposes, so the real checks serve.
pub fn real_form_at<T: Float>(matrices: &Array<T>, index: usize) -> Fallible<Array2<f64>> {
    let matrix = elements_at(matrices, index)?;
    Ok(Array2::from_shape_fn((2 * matrix.nrows(), 2 * matrix.ncols()), |(row, column)| {
        let z = matrix[(row / 2, column / 2)];
        let (x, y) = (z.real().to_f64(), z.imag().to_f64());
        [[x, -y], [y, x]][row % 2][column % 2]
    }))
}

pub fn vector_at<T: RealFloat>(vectors: &Array<T>, index: usize) -> Fallible<Array1<f64>> {
    Ok(matrix_at(&vectors.expand_dims(-1)?, index)?.into_flat())
}

/// Freivalds' test that `factors` multiply to `expected`: both sides are applied to one irregular vector, which costs
/// a pass over each matrix. Its elements are of size 1, so `tolerance` is relative in the Frobenius norm.
pub fn product(what: &str, factors: &[ArrayView2<f64>], expected: &Array2<f64>, tolerance: f64) -> Fallible {
    let probe = Array1::from_shape_fn(expected.ncols(), |i| ((i * i + 1) as f64).sin());
    let found = factors.iter().rfold(probe.clone(), |vector, factor| apply(factor, &vector));
    ensure(found.len() == expected.nrows(), "the factors have the right shapes")?;
    within(what, norm(&(found - expected.dot(&probe))) / norm(expected), tolerance)
}

/// `matrix × vector`, in the order of memory.
fn apply(matrix: &ArrayView2<f64>, vector: &Array1<f64>) -> Array1<f64> {
    if matrix.is_standard_layout() {
        return matrix.dot(vector);
    }
    let mut sum = Array1::zeros(matrix.nrows());
    matrix.columns().into_iter().zip(vector).for_each(|(column, &weight)| sum.scaled_add(weight, &column));
    sum
}

pub fn orthonormal_columns(what: &str, q: ArrayView2<f64>, tolerance: f64) -> Fallible {
    product(what, &[q.t(), q], &Array2::eye(q.ncols()), tolerance)
}

pub fn is_upper_triangular(matrix: ArrayView2<f64>) -> bool {
    matrix.indexed_iter().all(|((row, column), &value)| column >= row || value == 0.0)
}

/// Checks the normwise backward error, which is small for a stable solver however ill-conditioned `a` is.
pub fn solution(a: &Array2<f64>, x: &Array2<f64>, b: &Array2<f64>, tolerance: f64) -> Fallible {
    within("a x = b", norm(&(a.dot(x) - b)) / (norm(a) * norm(x) + norm(b)), tolerance)
}

/// Checks a determinant by Gauss-Jordan elimination. Its relative error grows with `‖a‖ ‖a⁻¹‖`, and so does the limit.
pub fn determinant(a: &Array2<f64>, found: f64, tolerance: f64) -> Fallible {
    let n = a.nrows();
    let augmented = concatenate(Axis(1), &[a.view(), Array2::eye(n).view()])?;
    let mut rows: Vec<_> = augmented.rows().into_iter().map(|row| row.to_owned()).collect();
    let mut expected = 1.0;
    for k in 0..n {
        let largest = (k..n).max_by(|&i, &j| rows[i][k].abs().total_cmp(&rows[j][k].abs())).unwrap_or(k);
        rows.swap(k, largest);
        expected *= if largest == k { rows[k][k] } else { -rows[k][k] };
        let pivot_row = &rows[k] / rows[k][k];
        for row in &mut rows {
            let factor = row[k];
            row.scaled_add(-factor, &pivot_row);
        }
        rows[k] = pivot_row;
    }
    let condition = norm(a) * norm(rows.iter().flat_map(|row| row.iter().skip(n)));
    within("the determinant", found / expected - 1.0, tolerance * condition)
}

#[cfg(test)]
mod tests {
    use ndkeel::ndarray::array;

    use super::*;

    #[test]
    fn one_wrong_element_or_a_nan_fails_a_product() {
        let (a, b) = (array![[1.0, 2.0], [3.0, 4.0]], array![[0.0, 1.0], [5.0, 2.0]]);
        assert!(product("", &[a.t(), b.view()], &a.t().dot(&b), 1e-14).is_ok());
        for (position, _) in a.indexed_iter() {
            for damage in [1e-9, f64::NAN] {
                let mut wrong = a.dot(&b);
                wrong[position] += damage;
                assert!(product("", &[a.view(), b.view()], &wrong, 1e-14).is_err());
            }
        }
    }

    #[test]
    fn a_determinant_of_the_wrong_sign_or_size_fails() {
        let a = array![[1.0, 2.0], [3.0, 4.0]];
        assert!(determinant(&a, -2.0, 1e-15).is_ok());
        for wrong in [2.0, -2.000_001, 0.0, f64::NAN] {
            assert!(determinant(&a, wrong, 1e-15).is_err());
        }
    }

    #[test]
    fn wrong_solutions_and_skew_columns_fail() {
        let (a, b) = (array![[2.0, 0.0], [0.0, 4.0]], array![[2.0], [2.0]]);
        assert!(solution(&a, &array![[1.0], [0.5]], &b, 1e-14).is_ok());
        assert!(solution(&a, &array![[1.0], [0.500_001]], &b, 1e-14).is_err());
        assert!(orthonormal_columns("", array![[1.0, 1e-9], [0.0, 1.0]].view(), 1e-14).is_err());
    }
}
