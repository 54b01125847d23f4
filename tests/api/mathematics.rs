//! Linear algebra, transforms, order and neighbours, on inputs small enough to check by hand.

use ndkeel::{Array, Complex32, Complex64, Device, ErrorKind, Order, fft, linalg, neighbors, npy, random, s};

use crate::{assert_close, cpu, matrix, vector};

#[test]
fn leading_axes_broadcast_in_products_and_solves() -> ndkeel::Result<()> {
    let dev: Device = cpu();
    let a = Array::from_slice(&dev, &[1.0, 2.0, 3.0, 4.0, 0.0, 1.0, 2.0, 0.0], &[2, 2, 2])?;
    let b = matrix(&dev, &[[2.0], [6.0]]);
    assert_eq!((a.matmul(&b)?.shape(), a.matmul(&b)?.to_vec()?), (&[2, 2, 1][..], vec![14.0, 30.0, 6.0, 4.0]));
    assert_close(&linalg::solve(&a, &b)?, &[2.0, 0.0, 3.0, 2.0]);
    assert_close(&linalg::inv(&a)?, &[-2.0, 1.0, 1.5, -0.5, 0.0, 0.5, 1.0, 0.0]);
    Ok(())
}

#[test]
fn symmetric_factorizations_give_a_lower_factor_and_ascending_values() -> ndkeel::Result<()> {
    let dev = cpu();
    assert_close(&linalg::cholesky(&matrix(&dev, &[[4.0, 2.0], [2.0, 10.0]]))?, &[2.0, 0.0, 1.0, 3.0]);
    let a = matrix(&dev, &[[5.0, 2.0], [2.0, 2.0]]);
    let eigh = linalg::eigh(&a)?;
    assert_close(&eigh.values, &[1.0, 6.0]);
    assert_close(&(&eigh.vectors * &eigh.values).eval()?.matmul(&eigh.vectors.matrix_transpose()?)?, &a.to_vec()?);
    Ok(())
}

#[test]
fn qr_and_svd_are_reduced() -> ndkeel::Result<()> {
    let a = matrix(&cpu(), &[[3.0, 0.0], [4.0, 5.0], [0.0, 0.0]]);
    let (qr, svd) = (linalg::qr(&a)?, linalg::svd(&a)?);
    assert_eq!([qr.q.shape(), qr.r.shape(), svd.u.shape(), svd.vh.shape()], [[3, 2], [2, 2], [3, 2], [2, 2]]);
    assert_close(&qr.r.abs().eval()?, &[5.0, 4.0, 0.0, 3.0]);
    assert_close(&qr.q.matmul(&qr.r)?, &a.to_vec()?);
    assert_close(&svd.s, &[45f64.sqrt(), 5f64.sqrt()]);
    assert_close(&(&svd.u * &svd.s).eval()?.matmul(&svd.vh)?, &a.to_vec()?);
    Ok(())
}

#[test]
fn lstsq_picks_the_shortest_solution() -> ndkeel::Result<()> {
    let dev = cpu();
    let (a, b) = (matrix(&dev, &[[1.0, 2.0], [1.0, 2.0]]), vector(&dev, &[4.0, 6.0]));
    assert_close(&linalg::lstsq(&a, &b)?.x, &[1.0, 2.0]);
    Ok(())
}

#[test]
fn a_failing_matrix_fails_the_call_or_only_itself() -> ndkeel::Result<()> {
    let dev = cpu();
    let a = Array::<f64>::from_slice(&dev, &[4.0, 0.0, 0.0, 4.0, 1.0, 1.0, 1.0, 1.0], &[2, 2, 2])?;
    let b = vector(&dev, &[4.0, 8.0]);
    let error = linalg::solve(&a, &b).unwrap_err();
    assert_eq!((error.kind(), error.batch_index()), (ErrorKind::Singular, Some(1)));
    assert_eq!(linalg::cholesky(&a).unwrap_err().kind(), ErrorKind::NotPositiveDefinite);
    assert_eq!(linalg::svd(&(&a / 0.0).eval()?).unwrap_err().kind(), ErrorKind::NonFinite);

    let each = linalg::solve_each(&a, &b)?;
    let ok: Array<bool> = each.ok;
    assert_eq!((ok.to_vec()?, linalg::cholesky_each(&a)?.ok.to_vec()?), (vec![true, false], vec![true, false]));
    assert_close(&each.value.slice(s![0])?, &[1.0, 2.0]);
    assert!(each.value.slice(s![1])?.isnan().all(..)?.item()?);
    Ok(())
}

#[test]
fn transforms_have_numpys_signs_and_scales() -> ndkeel::Result<()> {
    let (dev, c, n) = (cpu(), Complex64::new, 4);
    let x = vector(&dev, &[1.0, 2.0, 3.0, 4.0]);
    let bins = [c(10.0, 0.0), c(-2.0, 2.0), c(-2.0, 0.0), c(-2.0, -2.0)];
    assert_close(&fft::fft(&x, -1)?, &bins);
    assert_close(&fft::ifft(&x, -1)?, &bins.map(|bin| bin.conj() / 4.0));
    let spectrum = fft::rfft(&x, -1)?;
    assert_close(&spectrum, &bins[..3]);
    assert_close(&fft::irfft(&spectrum, n, -1)?, &[1.0, 2.0, 3.0, 4.0]);

    let x = matrix(&dev, &[[1f32, 2.0], [3.0, 4.0]]);
    assert_close(&fft::ifftn(&x, [0, 1])?, &[2.5, -0.5, -1.0, 0.0].map(Complex32::from));
    Ok(())
}

#[test]
fn order_is_stable_and_puts_nan_last() -> ndkeel::Result<()> {
    let (a, k) = (vector(&cpu(), &[2.0, -f64::NAN, 1.0, 2.0, f64::NAN, -3.0]), 3);
    let shown = |values: Array<f64>| format!("{:?}", values.to_vec().unwrap());
    assert_eq!(shown(a.sort(-1)?), "[-3.0, 1.0, 2.0, 2.0, NaN, NaN]");
    assert_eq!(a.argsort(-1)?.to_vec()?, [5, 2, 0, 3, 1, 4]);
    assert_eq!(shown(a.unique_values()?), "[-3.0, 1.0, 2.0, NaN]");
    let smallest = a.top_k(k, -1, Order::Ascending)?;
    assert_eq!((smallest.values.to_vec()?, smallest.indices.to_vec()?), (vec![-3.0, 1.0, 2.0], vec![5, 2, 0]));
    assert_eq!(a.top_k(k, -1, Order::Descending)?.indices.to_vec()?, [0, 3, 2]);
    Ok(())
}

#[test]
fn neighbours_come_nearest_first_even_far_from_the_origin() -> ndkeel::Result<()> {
    let (dev, k) = (cpu(), 3);
    let data = (matrix(&dev, &[[3f32, 4.0], [0.0, 0.0], [9.0, 9.0], [-4.0, 3.0]]) + 1e7).eval()?;
    let queries = data.slice(s![1..2])?;
    let found = neighbors::knn(&data, &queries, k, neighbors::Metric::Euclidean)?;
    assert_eq!((found.distances.to_vec()?, found.indices.to_vec()?), (vec![0.0, 5.0, 5.0], vec![1, 0, 3]));
    let error = neighbors::knn(&data, &queries, 5, neighbors::Metric::Euclidean).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidArgument);
    Ok(())
}

#[test]
fn a_strided_result_survives_a_file() -> ndkeel::Result<()> {
    let (dev, path) = (cpu(), tempfile::NamedTempFile::new()?.into_temp_path());
    let x = random::normal::<Complex64>(&dev, &[7, 3], 1)?;
    npy::save(&path, &fft::fft(&x, 0)?)?;
    assert_close(&fft::ifft(&npy::load::<Complex64>(&dev, &path)?, 0)?, &x.to_vec()?);
    Ok(())
}

#[test]
fn equal_values_are_close_by_any_tolerance() {
    let values = vector(&cpu(), &[0.0, 1.0, f64::INFINITY]);
    assert!(values.allclose_with(&values, f64::INFINITY, 0.0).unwrap());
}
