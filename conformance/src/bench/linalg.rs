//! Products, solves and factorizations, each verified by its residual on a sample of the matrices.

use std::f64::consts::E;

use ndkeel::ndarray::{Array2, s};
use ndkeel::{Array, Float, RealFloat, linalg};

use super::harness::{Bench, Milliseconds};
use super::verify::{self, Outcome, ensure, matrix_at, real_form_at, sample, sample_members, vector_at};

/// A multiple of `n ε`, as in LAPACK's own tests.
fn tolerance<T: RealFloat>(n: usize) -> f64 {
    16.0 * n as f64 * verify::epsilon::<T>()
}

fn shape(batch: &[usize], rows: usize, columns: usize) -> Vec<usize> {
    [batch, &[rows, columns]].concat()
}

pub fn matmul<T: RealFloat>(bench: &Bench, batch: &[usize], n: usize) -> Outcome<Milliseconds> {
    let (a, b) = (bench.normal::<T>(&shape(batch, n, n))?, bench.normal::<T>(&shape(batch, n, n))?);
    let (time, c) = bench.time(|| a.matmul(&b))?;
    for member in sample_members(&a) {
        let (a, b, c) = (matrix_at(&a, member)?, matrix_at(&b, member)?, matrix_at(&c, member)?);
        // Tight enough that TF32 would fail.
        verify::product("a b", &[a.view(), b.view()], &c, verify::any_order_error::<T>(n))?;
    }
    Ok(time)
}

pub fn solve<T: RealFloat>(bench: &Bench, batch: &[usize], n: usize, columns: usize) -> Outcome<Milliseconds> {
    let (a, b) = (bench.normal::<T>(&shape(batch, n, n))?, bench.normal::<T>(&shape(batch, n, columns))?);
    let (time, x) = bench.time(|| linalg::solve(&a, &b))?;
    for member in sample_members(&a) {
        let (a, x, b) = (matrix_at(&a, member)?, matrix_at(&x, member)?, matrix_at(&b, member)?);
        verify::solution(&a, &x, &b, tolerance::<T>(n))?;
    }
    Ok(time)
}

pub fn inv<T: RealFloat>(bench: &Bench, batch: &[usize], n: usize) -> Outcome<Milliseconds> {
    let a = bench.normal::<T>(&shape(batch, n, n))?;
    let (time, inverse) = bench.time(|| linalg::inv(&a))?;
    for member in sample_members(&a) {
        verify::solution(&matrix_at(&a, member)?, &matrix_at(&inverse, member)?, &Array2::eye(n), tolerance::<T>(n))?;
    }
    Ok(time)
}

pub fn det<T: RealFloat>(bench: &Bench, batch: &[usize], n: usize) -> Outcome<Milliseconds> {
    // Unscaled, the determinant is about √(n!), which overflows.
    let a = (bench.normal::<T>(&shape(batch, n, n))? * T::from_f64((E / n as f64).sqrt())).eval()?;
    let (time, determinants) = bench.time(|| linalg::det(&a))?;
    ensure(determinants.shape() == batch, "each matrix has a determinant")?;
    let determinants = verify::to_host(&determinants)?;
    // The host's elimination is cubic, so it takes fewer of the large matrices.
    for member in sample(determinants.len(), (2048 / n).clamp(2, 64)) {
        verify::determinant(&matrix_at(&a, member)?, determinants[member], 16.0 * verify::epsilon::<T>())?;
    }
    Ok(time)
}

pub fn normal_equations<T: RealFloat>(bench: &Bench, batch: &[usize], m: usize, n: usize) -> Outcome<Milliseconds> {
    let (x, y) = (bench.normal::<T>(&shape(batch, m, n))?, bench.normal::<T>(&shape(batch, m, 1))?);
    let (time, fit) = bench.time(|| {
        let xt = x.matrix_transpose()?;
        linalg::solve(&xt.matmul(&x)?, &xt.matmul(&y)?)
    })?;
    for member in sample_members(&x) {
        let (x, y, fit) = (matrix_at(&x, member)?, matrix_at(&y, member)?, matrix_at(&fit, member)?);
        verify::solution(&x.t().dot(&x), &fit, &x.t().dot(&y), tolerance::<T>(n))?;
    }
    Ok(time)
}

pub fn cholesky<T: RealFloat>(bench: &Bench, batch: &[usize], n: usize) -> Outcome<Milliseconds> {
    let a = bench.positive_definite::<T>(batch, n)?;
    let (time, lower) = bench.time(|| linalg::cholesky(&a))?;
    for member in sample_members(&a) {
        let (a, lower) = (matrix_at(&a, member)?, matrix_at(&lower, member)?);
        ensure(verify::is_upper_triangular(lower.t()), "l is lower triangular")?;
        verify::product("l lᵀ", &[lower.view(), lower.t()], &a, tolerance::<T>(n))?;
    }
    Ok(time)
}

pub fn qr<T: RealFloat>(bench: &Bench, a: &Array<T>) -> Outcome<Milliseconds> {
    let (time, qr) = bench.time(|| linalg::qr(a))?;
    for member in sample_members(a) {
        let (a, q, r) = (matrix_at(a, member)?, matrix_at(&qr.q, member)?, matrix_at(&qr.r, member)?);
        let tolerance = tolerance::<T>(a.ncols());
        ensure(verify::is_upper_triangular(r.view()), "r is upper triangular")?;
        verify::product("q r", &[q.view(), r.view()], &a, tolerance)?;
        verify::orthonormal_columns("qᵀq", q.view(), tolerance)?;
    }
    Ok(time)
}

pub fn complex_qr<T: Float>(bench: &Bench, shape: &[usize]) -> Outcome<Milliseconds> {
    let a = bench.normal::<T>(shape)?;
    let (time, qr) = bench.time(|| linalg::qr(&a))?;
    for member in sample_members(&a) {
        let (a, q, r) = (real_form_at(&a, member)?, real_form_at(&qr.q, member)?, real_form_at(&qr.r, member)?);
        let tolerance = tolerance::<T::Real>(a.ncols() / 2);
        let parts = [r.slice(s![..;2, ..;2]), r.slice(s![1..;2, ..;2])];
        ensure(parts.into_iter().all(verify::is_upper_triangular), "r is upper triangular")?;
        verify::product("q r", &[q.view(), r.view()], &a, tolerance)?;
        verify::orthonormal_columns("qᴴq", q.view(), tolerance)?;
    }
    Ok(time)
}

pub fn svd<T: RealFloat>(bench: &Bench, a: &Array<T>) -> Outcome<Milliseconds> {
    let (time, svd) = bench.time(|| linalg::svd(a))?;
    for member in sample_members(a) {
        let (a, u, vh) = (matrix_at(a, member)?, matrix_at(&svd.u, member)?, matrix_at(&svd.vh, member)?);
        let (s, tolerance) = (vector_at(&svd.s, member)?, tolerance::<T>(a.ncols()));
        ensure(s.iter().chain(&[0.0]).is_sorted_by(|a, b| a >= b), "s descends and is not negative")?;
        verify::product("u s vh", &[u.view(), Array2::from_diag(&s).view(), vh.view()], &a, tolerance)?;
        verify::orthonormal_columns("uᵀu", u.view(), tolerance)?;
        verify::orthonormal_columns("vᵀv", vh.t(), tolerance)?;
    }
    Ok(time)
}

pub fn eigh<T: RealFloat>(bench: &Bench, batch: &[usize], n: usize) -> Outcome<Milliseconds> {
    let a = bench.positive_definite::<T>(batch, n)?;
    let (time, eigh) = bench.time(|| linalg::eigh(&a))?;
    for member in sample_members(&a) {
        let (a, v, w) = (matrix_at(&a, member)?, matrix_at(&eigh.vectors, member)?, vector_at(&eigh.values, member)?);
        ensure(w.iter().is_sorted(), "the eigenvalues ascend")?;
        verify::product("v w vᵀ", &[v.view(), Array2::from_diag(&w).view(), v.t()], &a, tolerance::<T>(n))?;
        verify::orthonormal_columns("vᵀv", v.view(), tolerance::<T>(n))?;
    }
    Ok(time)
}
