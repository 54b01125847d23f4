//! Least squares, pseudo-inverses, ranks and condition numbers in single precision.

use ndkeel::tiled::{self, Runner};
use ndkeel::{Array, Complex32, Device, ErrorKind, linalg, s};

use super::{Scenario, TestFloat, case, expect_near, one, real, rounded, upload};
use crate::data::Matrix;
use crate::model::Tier::{Full, Quick};
use crate::model::{Verdict, ensure, expect_error};
use crate::scenarios::expect_all;

pub fn all() -> Vec<Scenario> {
    vec![
        case::<f32>(Quick, "hard/fit_of_line", 3000, fit_of_line::<f32>),
        case::<f32>(Full, "hard/fit_of_line", 2_000_000, fit_of_line::<f32>),
        case::<Complex32>(Full, "hard/fit_of_line", 3000, fit_of_line::<Complex32>),
        case::<f32>(Full, "hard/fit_of_parabola", 2000, fit_of_parabola),
        case::<f32>(Quick, "hard/fit_of_collinear_columns", 300, fit_of_collinear_columns::<f32>),
        case::<f32>(Full, "hard/fit_of_collinear_columns", 200_000, fit_of_collinear_columns::<f32>),
        case::<Complex32>(Full, "hard/fit_of_collinear_columns", 300, fit_of_collinear_columns::<Complex32>),
        case::<f32>(Quick, "hard/fit_of_weighted_rows", 2, fit_of_weighted_rows),
        case::<f32>(Quick, "hard/fit_with_heavy_row", 300, fit_with_heavy_row),
        case::<f32>(Quick, "hard/fit_of_huge_columns", 300, fit_of_huge_columns),
        case::<f32>(Quick, "hard/fit_with_cutoff", 300, fit_with_cutoff::<f32>),
        case::<f64>(Full, "hard/fit_with_cutoff", 300, fit_with_cutoff::<f64>),
        case::<f32>(Quick, "hard/small_singular_value", 2, small_singular_value::<f32>),
        case::<Complex32>(Full, "hard/small_singular_value", 40, small_singular_value::<Complex32>),
    ]
}

/// Checks the resident fit, and the tiled one in at least eight blocks.
fn expect_fit<T: TestFloat>(
    device: &Device,
    [a, b, x]: [&Matrix; 3],
    rtol: Option<f64>,
    rank: i64,
    tolerance: f64,
) -> Verdict {
    let (a, b) = (upload::<T>(device, a)?, upload::<T>(device, b)?);
    let fit = rtol.map_or_else(|| linalg::lstsq(&a, &b), |rtol| linalg::lstsq_with(&a, &b, rtol))?;
    expect_all(&fit.rank, rank)?;
    expect_near("x", &fit.x, x, tolerance)?;

    let runner = Runner::new(device).tile_memory(a.size() as u64 * 8);
    let (a, b, mut solution, mut ranks) = (a.to_ndarray()?, b.to_ndarray()?, Vec::new(), Vec::new());
    match rtol {
        Some(rtol) => tiled::lstsq_with(&runner, &a, &b, rtol, &mut solution, &mut ranks, &mut Vec::new())?,
        None => tiled::lstsq(&runner, &a, &b, &mut solution, &mut ranks, &mut Vec::new())?,
    }
    ensure!(ranks == [rank], "the tiled rank is {ranks:?}, wanted {rank}");
    expect_near("the tiled x", &Array::from_slice(device, &solution, &[solution.len()])?, x, tolerance)
}

fn powers(rows: usize, columns: usize) -> Matrix {
    real(rows, columns, |i, power| (0..power).map(|_| i as f64).product())
}

fn fit_of_line<T: TestFloat>(device: &Device, rows: usize) -> Verdict {
    let (a, x) = (powers(rows, 2), real(2, 1, |i, _| [7.0, 2.0][i]));
    expect_fit::<T>(device, [&a, &(&a * &x), &x], None, 2, 0.0)?;

    // Beside a matrix that single precision serves.
    let batch =
        Array::stack(&[upload::<T>(device, &real(rows, 2, |i, j| f64::from(i % 2 == j)))?, upload(device, &a)?], 0)?;
    let fits = linalg::lstsq(&batch, &upload::<T>(device, &(&a * &x))?.broadcast_to(&[2, 1, rows, 1])?)?;
    expect_near("x in a batch", &fits.x.slice(s![1, 1])?, &x, 0.0)?;
    let wanted = (a.adjoint() * &a).try_inverse().expect("the columns are independent") * a.rows(0, 1).adjoint();
    expect_near("the first column of pinv", &linalg::pinv(&batch)?.slice(s![1, .., 0])?, &wanted, 0.0)
}

/// The smallest singular value is less than `ε` times the largest.
fn fit_of_parabola(device: &Device, rows: usize) -> Verdict {
    let (a, x) = (powers(rows, 3), real(3, 1, |i, _| [7.0, 2.0, 3.0][i]));
    expect_fit::<f32>(device, [&a, &(&a * &x), &x], None, 3, 0.0)
}

/// The third column is three times the second, but for rounding. The shortest solution shares the slope between them.
fn fit_of_collinear_columns<T: TestFloat>(device: &Device, rows: usize) -> Verdict {
    let a = real(rows, 3, |i, j| [1.0, i as f64 / rows as f64, 3.0 * i as f64 / rows as f64][j]);
    let x = real(3, 1, |i, _| [2.0, 1.0, 3.0][i]);
    expect_fit::<T>(device, [&a, &(&a * &x), &x], None, 2, 0.0)
}

fn fit_of_weighted_rows(device: &Device, n: usize) -> Verdict {
    let (a, x) =
        (real(n, n, |i, j| [8192.0, 1.0 / 8192.0][i] * f64::from(1 + u8::from(i != j))), real(n, 1, |_, _| 1.0));
    let fit = linalg::lstsq(&upload::<f32>(device, &a)?, &upload(device, &(&a * &x))?)?;
    expect_near("x", &fit.x, &x, 0.0)
}

/// The first row is a constraint. Its rounding errors would be larger than all other rows, but do not reach them.
fn fit_with_heavy_row(device: &Device, rows: usize) -> Verdict {
    let a = real(rows, 3, |i, j| if i == 0 { 34f64.exp2() } else { f64::from(i % 3 == j) });
    let x = real(3, 1, |i, _| (i + 1) as f64);
    expect_fit::<f32>(device, [&a, &(&a * &x), &x], None, 3, 1e-5)
}

/// The length of each column overflows.
fn fit_of_huge_columns(device: &Device, rows: usize) -> Verdict {
    let (a, x) = (real(rows, 2, |i, j| f64::from(i % 2 == j) * 126f64.exp2()), real(2, 1, |i, _| [0.5, 1.0][i]));
    expect_fit::<f32>(device, [&a, &(&a * &x), &x], None, 2, 0.0)
}

/// The columns are orthogonal, and the second is a hundredth as long.
fn fit_with_cutoff<T: TestFloat>(device: &Device, rows: usize) -> Verdict {
    let (a, ones) = (real(rows, 2, |i, j| f64::from(i % 2 == j) * [100.0, 1.0][j]), real(2, 1, |_, _| 1.0));
    let b = &a * &ones;
    expect_fit::<T>(device, [&a, &b, &ones], Some(0.005), 2, 1e-4)?;
    let (a, b) = (upload::<T>(device, &a)?, upload::<T>(device, &b)?);
    let coarse = linalg::lstsq_with(&a, &b, 0.02)?;
    expect_all(&coarse.rank, 1)?;
    expect_near("x plus one", &(coarse.x + T::from_f64(1.0)).eval()?, &real(2, 1, |i, _| [2.0, 1.0][i]), 1e-4)?;
    expect_error(linalg::lstsq_with(&a, &b, f64::NAN), ErrorKind::InvalidArgument).map(drop)
}

/// A symmetric corner whose determinant is a rounding error of single precision.
fn small_singular_value<T: TestFloat>(device: &Device, n: usize) -> Verdict {
    let a =
        rounded::<T>(&real(n, n, |i, j| if i.max(j) < 2 { [3.0, 1.0, 1.0 / 3.0][i + j] } else { f64::from(i == j) }));
    let (det, trace) = (3.0 * a[(1, 1)].re - 1.0, 3.0 + a[(1, 1)].re);
    let a = upload::<T>(device, &a)?;
    expect_near("cond", &linalg::cond(&a)?, &one(trace * trace / det), 1e-5)?;
    expect_all(&linalg::matrix_rank_with(&a, 2e-9)?, n as i64)?;
    expect_all(&linalg::matrix_rank_with(&a, 3e-9)?, n as i64 - 1)
}
