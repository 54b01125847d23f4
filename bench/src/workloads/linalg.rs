//! Products, solves and factorizations, each verified by its residual on a sample of the matrices.

use std::f64::consts::E;

use ndkeel::ndarray::{Array2, s};
use ndkeel::{Array, Float, RealFloat, linalg};

use super::harness::Bench;
use super::verify::{self, ensure, matrix_at, real_form_at, sample, sample_matrices, vector_at};
use crate::Fallible;
use crate::record::Milliseconds;

/// A multiple of `n ε`, as in LAPACK's own tests.
fn tolerance<T: RealFloat>(n: usize) -> f64 {
    16.0 * n as f64 * verify::epsilon::<T>()
}

fn shape(batch: &[usize], rows: usize, columns: usize) -> Vec<usize> {
    [batch, &[rows, columns]].concat()
}

pub fn matmul<T: RealFloat>(bench: &Bench, batch: &[usize], n: usize) -> Fallible<Milliseconds> {
    let (a, b) = (bench.normal::<T>(&shape(batch, n, n))?, bench.normal::<T>(&shape(batch, n, n))?);
    let (time, c) = bench.time(|| a.matmul(&b))?;
    for index in sample_matrices(&a) {
        let (a, b, c) = (matrix_at(&a, index)?, matrix_at(&b, index)?, matrix_at(&c, index)?);
        // Tight enough that TF32 would fail.
        verify::product("a b", &[a.view(), b.view()], &c, verify::any_order_error::<T>(n))?;
    }
    Ok(time)
}

pub fn solve<T: RealFloat>(bench: &Bench, batch: &[usize], n: usize, columns: usize) -> Fallible<Milliseconds> {
    let (a, b) = (bench.normal::<T>(&shape(batch, n, n))?, bench.normal::<T>(&shape(batch, n, columns))?);
    let (time, x) = bench.time(|| linalg::solve(&a, &b))?;
    for index in sample_matrices(&a) {
        let (a, x, b) = (matrix_at(&a, index)?, matrix_at(&x, index)?, matrix_at(&b, index)?);
        verify::solution(&a, &x, &b, tolerance::<T>(n))?;
    }
    Ok(time)
}

pub fn inv<T: RealFloat>(bench: &Bench, batch: &[usize], n: usize) -> Fallible<Milliseconds> {
    let a = bench.normal::<T>(&shape(batch, n, n))?;
    let (time, inverse) = bench.time(|| linalg::inv(&a))?;
    for index in sample_matrices(&a) {
        verify::solution(&matrix_at(&a, index)?, &matrix_at(&inverse, index)?, &Array2::eye(n), tolerance::<T>(n))?;
    }
    Ok(time)
}

pub fn det<T: RealFloat>(bench: &Bench, batch: &[usize], n: usize) -> Fallible<Milliseconds> {
    // Unscaled, the determinant is about √(n!), which overflows.
    let a = (bench.normal::<T>(&shape(batch, n, n))? * T::from_f64((E / n as f64).sqrt())).eval()?;
    let (time, determinants) = bench.time(|| linalg::det(&a))?;
    ensure(determinants.shape() == batch, "each matrix has a determinant")?;
    let determinants = verify::to_host(&determinants)?;
    // The host's elimination is cubic, so it takes fewer of the large matrices.
    for index in sample(determinants.len(), (2048 / n).clamp(2, 64)) {
        verify::determinant(&matrix_at(&a, index)?, determinants[index], 16.0 * verify::epsilon::<T>())?;
    }
    Ok(time)
}

pub fn normal_equations<T: RealFloat>(bench: &Bench, batch: &[usize], m: usize, n: usize) -> Fallible<Milliseconds> {
    let (x, y) = (bench.normal::<T>(&shape(batch, m, n))?, bench.normal::<T>(&shape(batch, m, 1))?);
    let (time, fit) = bench.time(|| {
        let xt = x.matrix_transpose()?;
        linalg::solve(&xt.matmul(&x)?, &xt.matmul(&y)?)
    })?;
    for index in sample_matrices(&x) {
        let (x, y, fit) = (matrix_at(&x, index)?, matrix_at(&y, index)?, matrix_at(&fit, index)?);
        verify::solution(&x.t().dot(&x), &fit, &x.t().dot(&y), tolerance::<T>(n))?;
    }
    Ok(time)
}

pub fn cholesky<T: RealFloat>(bench: &Bench, batch: &[usize], n: usize) -> Fallible<Milliseconds> {
    let a = bench.positive_definite::<T>(batch, n)?;
    let (time, lower) = bench.time(|| linalg::cholesky(&a))?;
    for index in sample_matrices(&a) {
        let (a, lower) = (matrix_at(&a, index)?, matrix_at(&lower, index)?);
        ensure(verify::is_upper_triangular(lower.t()), "l is lower triangular")?;
        verify::product("l lᵀ", &[lower.view(), lower.t()], &a, tolerance::<T>(n))?;
    }
    Ok(time)
}

pub fn qr<T: RealFloat>(bench: &Bench, a: &Array<T>) -> Fallible<Milliseconds> {
    let (time, qr) = bench.time(|| linalg::qr(a))?;
    for index in sample_matrices(a) {
        let (a, q, r) = (matrix_at(a, index)?, matrix_at(&qr.q, index)?, matrix_at(&qr.r, index)?);
        let tolerance = tolerance::<T>(a.ncols());
        ensure(verify::is_upper_triangular(r.view()), "r is upper triangular")?;
        verify::product("q r", &[q.view(), r.view()], &a, tolerance)?;
        verify::orthonormal_columns("qᵀq", q.view(), tolerance)?;
    }
    Ok(time)
}

pub fn complex_qr<T: Float>(bench: &Bench, shape: &[usize]) -> Fallible<Milliseconds> {
    let a = bench.normal::<T>(shape)?;
    let (time, qr) = bench.time(|| linalg::qr(&a))?;
    for index in sample_matrices(&a) {
        let (a, q, r) = (real_form_at(&a, index)?, real_form_at(&qr.q, index)?, real_form_at(&qr.r, index)?);
        let tolerance = tolerance::<T::Real>(a.ncols() / 2);
        let parts = [r.slice(s![..;2, ..;2]), r.slice(s![1..;2, ..;2])];
        ensure(parts.into_iter().all(verify::is_upper_triangular), "r is upper triangular")?;
        verify::product("q r", &[q.view(), r.view()], &a, tolerance)?;
        verify::orthonormal_columns("qᴴq", q.view(), tolerance)?;
    }
    Ok(time)
}

pub fn svd<T: RealFloat>(bench: &Bench, a: &Array<T>) -> Fallible<Milliseconds> {
    let (time, svd) = bench.time(|| linalg::svd(a))?;
    for index in sample_matrices(a) {
        let (a, u, vh) = (matrix_at(a, index)?, matrix_at(&svd.u, index)?, matrix_at(&svd.vh, index)?);
        let (s, tolerance) = (vector_at(&svd.s, index)?, tolerance::<T>(a.ncols()));
        ensure(s.iter().chain(&[0.0]).is_sorted_by(|a, b| a >= b), "s descends and is not negative")?;
        verify::product("u s vh", &[u.view(), Array2::from_diag(&s).view(), vh.view()], &a, tolerance)?;
        verify::orthonormal_columns("uᵀu", u.view(), tolerance)?;
        verify::orthonormal_columns("vᵀv", vh.t(), tolerance)?;
    }
    Ok(time)
}

pub fn eig(bench: &Bench, count: usize, n: usize) -> Fallible<Milliseconds> {
    let a = bench.normal::<f64>(&[count, n, n])?;
    let (time, eig) = bench.time(|| linalg::eig(&a))?;
    let scaled = (&eig.vectors * &eig.values.expand_dims(1)?).eval()?;
    for index in sample_matrices(&a) {
        let (a, v) = (real_form_at(&a, index)?, real_form_at(&eig.vectors, index)?);
        verify::product("a v", &[a.view(), v.view()], &real_form_at(&scaled, index)?, tolerance::<f64>(n))?;
    }
    Ok(time)
}

pub fn eigh<T: RealFloat>(bench: &Bench, batch: &[usize], n: usize) -> Fallible<Milliseconds> {
    let a = bench.positive_definite::<T>(batch, n)?;
    let (time, eigh) = bench.time(|| linalg::eigh(&a))?;
    for index in sample_matrices(&a) {
        let (a, v, w) = (matrix_at(&a, index)?, matrix_at(&eigh.vectors, index)?, vector_at(&eigh.values, index)?);
        ensure(w.iter().is_sorted(), "the eigenvalues ascend")?;
        verify::product("v w vᵀ", &[v.view(), Array2::from_diag(&w).view(), v.t()], &a, tolerance::<T>(n))?;
        verify::orthonormal_columns("vᵀv", v.view(), tolerance::<T>(n))?;
    }
    Ok(time)
}
