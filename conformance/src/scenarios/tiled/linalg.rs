//! Products, tall factorizations and batches. Vectors have arbitrary signs, so factors are judged by what defines them.

use ndkeel::linalg::{self, Sketch};
use ndkeel::ndarray::{ArrayD, Axis, IxDyn};
use ndkeel::{Array, Complex32, Complex64, ErrorKind, Float, Result, f16, tiled};

use super::{HostLayout, Scenario, TightDevice, case, expect_close, expect_same};
use crate::model::Tier::{Full, Quick};
use crate::model::{Verdict, ensure, expect_error};

const EPSILONS: f64 = 64.0;

pub fn all() -> Vec<Scenario> {
    let mut cases = vec![
        case::<f32>(Quick, "matmul/blocks", 16, |it| matmul::<f32>(it, &[40, 50], &[50, 30])),
        case::<f32>(Quick, "qr/tall", 16, |it| qr(it, &it.normal::<f32>(&[200, 4], 1)?)),
        case::<f32>(Quick, "solve/batch", 16, |it| solve::<f32>(it, &[90, 3, 3], &[90, 3, 1])),
        case::<i32>(Full, "matmul/wrapping", 16, integer_matmul),
        case::<f16>(Full, "matmul/rounded_once", 16, half_matmul),
        case::<f64>(Full, "svd/rank_deficient", 24, |it| svd(it, &rank_deficient(it)?)),
        case::<f64>(Full, "qr/rank_deficient", 24, |it| qr(it, &rank_deficient(it)?)),
        case::<f64>(Full, "lstsq/rank_deficient", 24, |it| lstsq(it, &rank_deficient(it)?, &[900])),
        case::<f64>(Full, "failing_matrix", 16, failing_matrix),
        case::<f64>(Full, "svd/large_tiles", 16 << 10, large_tiles),
    ];
    cases.extend([of_type::<f64>(), of_type::<Complex32>(), of_type::<Complex64>()].into_iter().flatten());
    cases
}

fn of_type<T: Float>() -> Vec<Scenario> {
    let products: [(_, &[_], &[_]); 6] = [
        ("blocks", &[37, 51], &[51, 43]),
        ("tall", &[700, 5], &[5, 3]),
        ("long_sum", &[3000], &[3000]),
        ("vector", &[60, 70], &[70]),
        ("broadcast", &[7, 1, 3, 4], &[9, 4, 2]),
        ("large_members", &[2, 30, 40], &[40, 20]),
    ];
    let products =
        products.map(|(name, a, b)| case::<T>(Full, format!("matmul/{name}"), 24, move |it| matmul::<T>(it, a, b)));
    let shapes: [(_, &[_]); 3] = [("tall", &[1201, 5]), ("tall_members", &[2, 150, 4]), ("batch", &[70, 3, 4])];
    let factorizations = shapes.into_iter().flat_map(|(name, shape)| {
        let b = [&shape[..shape.len() - 1], &[2]].concat();
        [
            case::<T>(Full, format!("qr/{name}"), 32, move |it| qr(it, &it.normal::<T>(shape, 1)?)),
            case::<T>(Full, format!("svd/{name}"), 32, move |it| svd(it, &it.normal::<T>(shape, 1)?)),
            case::<T>(Full, format!("lstsq/{name}"), 32, move |it| lstsq(it, &it.normal::<T>(shape, 1)?, &b)),
        ]
    });
    let others = [
        case::<T>(Full, "svd_truncated", 64, truncated::<T>),
        case::<T>(Full, "solve/shared_matrix", 24, |it| solve::<T>(it, &[3, 3], &[150, 3, 2])),
        case::<T>(Full, "solve/vector", 24, |it| solve::<T>(it, &[5, 30, 3, 3], &[3])),
        case::<T>(Full, "square/batch", 24, square::<T>),
    ];
    products.into_iter().chain(factorizations).chain(others).collect()
}

fn matmul<T: Float>(it: &TightDevice, a: &[usize], b: &[usize]) -> Verdict {
    let (a, b) = (it.normal::<T>(a, 1)?, it.normal::<T>(b, 2)?);
    let wanted = it.resident(&a)?.matmul(&it.resident(&b)?)?.to_ndarray()?;
    HostLayout::BOTH.into_iter().try_for_each(|storage| {
        let mut out = storage.blank(wanted.shape());
        it.run(|runner| tiled::matmul(runner, &storage.copy(&a), &b, &mut out))?;
        expect_close("the product", &out, &wanted, EPSILONS)
    })
}

fn integer_matmul(it: &TightDevice) -> Verdict {
    let (a, b) = (random_bits(it, &[40, 70])?, random_bits(it, &[70, 30])?);
    let mut out = HostLayout::Dense.blank(&[40, 30]);
    it.run(|runner| tiled::matmul(runner, &a, &b, &mut out))?;
    expect_same(&out, &it.resident(&a)?.matmul(&it.resident(&b)?)?.to_ndarray()?)
}

/// The sums are exact in `f32`, and too long for `f16`. So rounding between blocks would show.
fn half_matmul(it: &TightDevice) -> Verdict {
    let whole = |shape| random_bits(it, shape).map(|bits| bits.mapv(|x| f16::from_f64((x & 31).into())));
    let (a, b) = (whole(&[30, 400])?, whole(&[400, 20])?.mapv(|x| x / f16::from_f32(4.0)));
    let mut out = HostLayout::Dense.blank(&[30, 20]);
    it.run(|runner| tiled::matmul(runner, &a, &b, &mut out))?;
    expect_same(&out, &it.on_reference(&a)?.matmul(&it.on_reference(&b)?)?.to_ndarray()?)
}

fn random_bits(it: &TightDevice, shape: &[usize]) -> Result<ArrayD<i32>> {
    Ok(it.normal::<f32>(shape, 1)?.mapv(|x| x.to_bits().cast_signed()))
}

/// One column is zero, another repeats the first, and whole blocks of rows are zero.
fn rank_deficient(it: &TightDevice) -> Result<ArrayD<f64>> {
    let mut a = it.normal::<f64>(&[900, 5], 1)?;
    a.rows_mut().into_iter().for_each(|mut row| (row[2], row[4]) = (0.0, row[0]));
    a.slice_axis_mut(Axis(0), (200..500).into()).fill(0.0);
    Ok(a)
}

fn adjoint<T: Float>(a: &Array<T>) -> Result<Array<T>> {
    a.conj().eval()?.matrix_transpose()
}

fn expect_orthonormal<T: Float>(what: &str, columns: &Array<T>) -> Verdict {
    let gram = adjoint(columns)?.matmul(columns)?;
    let identity = Array::eye(gram.device(), gram.shape()[gram.ndim() - 1])?.broadcast_to(gram.shape())?;
    expect_close(what, &gram.to_ndarray()?, &identity.to_ndarray()?, EPSILONS)
}

fn qr<T: Float>(it: &TightDevice, a: &ArrayD<T>) -> Verdict {
    let resident = linalg::qr(&it.on_reference(a)?)?;
    HostLayout::BOTH.into_iter().try_for_each(|storage| {
        let (mut q, mut r) = (storage.blank(resident.q.shape()), storage.blank(resident.r.shape()));
        it.with_solver().run(|runner| tiled::qr(runner, &storage.copy(a), &mut q, &mut r))?;
        let is_below = |index: &IxDyn| index[a.ndim() - 2] > index[a.ndim() - 1];
        ensure!(r.indexed_iter().all(|(index, &x)| !is_below(&index) || x == T::default()), "r is not triangular");
        expect_orthonormal("qᴴq", &it.on_reference(&q)?)?;
        expect_close("q r", &it.on_reference(&q)?.matmul(&it.on_reference(&r)?)?.to_ndarray()?, a, EPSILONS)
    })
}

/// `u diag(s) vh`, once the vectors are known to be orthonormal.
fn recomposed<T: Float>(u: &Array<T>, s: &Array<T::Real>, vh: &Array<T>) -> Verdict<ArrayD<T>> {
    expect_orthonormal("uᴴu", u)?;
    expect_orthonormal("vᴴv", &adjoint(vh)?)?;
    Ok((u * s.expand_dims(-2)?).eval()?.matmul(vh)?.to_ndarray()?)
}

fn blanks<T: Float>(storage: HostLayout, resident: &linalg::Svd<T>) -> (ArrayD<T>, ArrayD<T::Real>, ArrayD<T>) {
    (storage.blank(resident.u.shape()), storage.blank(resident.s.shape()), storage.blank(resident.vh.shape()))
}

fn svd<T: Float>(it: &TightDevice, a: &ArrayD<T>) -> Verdict {
    let resident = linalg::svd(&it.resident(a)?)?;
    let (mut u, mut s, mut vh) = blanks(HostLayout::Dense, &resident);
    it.with_solver().run(|runner| tiled::svd(runner, a, &mut u, &mut s, &mut vh))?;
    expect_close("s", &s, &resident.s.to_ndarray()?, EPSILONS)?;
    expect_close(
        "u s vh",
        &recomposed(&it.on_reference(&u)?, &it.on_reference(&s)?, &it.on_reference(&vh)?)?,
        a,
        EPSILONS,
    )?;
    let mut values = HostLayout::Strided.blank(s.shape());
    it.with_solver().run(|runner| tiled::svdvals(runner, a, &mut values))?;
    expect_close("svdvals", &values, &s, EPSILONS)
}

/// Blocks of megabytes, which take the routes of large matrices. No step is small enough for a kernel of its own.
fn large_tiles(it: &TightDevice) -> Verdict {
    let a = it.normal::<f64>(&[16_000, 40], 1)?;
    qr(it, &a).and_then(|()| svd(it, &a))
}

/// The sketch is too poor to converge, so only the very same iteration gives the resident answer.
fn truncated<T: Float>(it: &TightDevice) -> Verdict {
    let mut a = it.normal::<T>(&[400, 24], 1)?;
    a.indexed_iter_mut().for_each(|(index, x)| *x /= T::from_f64(1.0 + index[1] as f64));
    let sketch = Sketch::default().oversampling(2).iterations(2).seed(5);
    let resident = linalg::svd_truncated_with(&it.resident(&a)?, 3, sketch)?;
    let (mut u, mut s, mut vh) = blanks(HostLayout::Strided, &resident);
    it.with_solver().run(|runner| tiled::svd_truncated_with(runner, &a, 3, sketch, &mut u, &mut s, &mut vh))?;
    expect_close("s", &s, &resident.s.to_ndarray()?, EPSILONS)?;
    let product = recomposed(&it.on_reference(&u)?, &it.on_reference(&s)?, &it.on_reference(&vh)?)?;
    expect_close("u s vh", &product, &recomposed(&resident.u, &resident.s, &resident.vh)?, EPSILONS)
}

fn lstsq<T: Float>(it: &TightDevice, a: &ArrayD<T>, b: &[usize]) -> Verdict {
    let b = it.normal::<T>(b, 2)?;
    let resident = linalg::lstsq(&it.resident(a)?, &it.resident(&b)?)?;
    let (mut x, mut rank) =
        (HostLayout::Strided.blank(resident.x.shape()), HostLayout::Dense.blank(resident.rank.shape()));
    let mut s = HostLayout::Dense.blank(resident.singular_values.shape());
    it.with_solver().run(|runner| tiled::lstsq(runner, a, &b, &mut x, &mut rank, &mut s))?;
    expect_same(&rank, &resident.rank.to_ndarray()?)?;
    expect_close("the singular values", &s, &resident.singular_values.to_ndarray()?, EPSILONS)?;
    expect_close("x", &x, &resident.x.to_ndarray()?, EPSILONS)
}

/// Matrices that are Hermitian, positive definite and well conditioned.
fn definite<T: Float>(it: &TightDevice, shape: &[usize]) -> Result<ArrayD<T>> {
    let a = it.on_reference(&it.normal::<T>(shape, 1)?)?;
    (adjoint(&a)?.matmul(&a)? + T::from_f64(4.0) * Array::<T>::eye(it.reference, 3)?).eval()?.to_ndarray()
}

fn solve<T: Float>(it: &TightDevice, a: &[usize], b: &[usize]) -> Verdict {
    let (a, b) = (definite::<T>(it, a)?, it.normal::<T>(b, 2)?);
    let wanted = linalg::solve(&it.resident(&a)?, &it.resident(&b)?)?.to_ndarray()?;
    let mut x = HostLayout::Strided.blank(wanted.shape());
    it.run(|runner| tiled::solve(runner, &a, &b, &mut x))?;
    expect_close("x", &x, &wanted, EPSILONS)
}

fn square<T: Float>(it: &TightDevice) -> Verdict {
    let a = definite::<T>(it, &[4, 25, 3, 3])?;
    let (resident, mut out) = (it.resident(&a)?, HostLayout::Dense.blank(a.shape()));
    it.run(|runner| tiled::inv(runner, &a, &mut out))?;
    expect_close("inv", &out, &linalg::inv(&resident)?.to_ndarray()?, EPSILONS)?;
    it.run(|runner| tiled::cholesky(runner, &a, &mut out))?;
    expect_close("cholesky", &out, &linalg::cholesky(&resident)?.to_ndarray()?, EPSILONS)?;
    let mut det = HostLayout::Strided.blank(&[4, 25]);
    it.run(|runner| tiled::det(runner, &a, &mut det))?;
    expect_close("det", &det, &linalg::det(&resident)?.to_ndarray()?, EPSILONS)?;
    let mut values = HostLayout::Dense.blank(&[4, 25, 3]);
    it.run(|runner| tiled::eigh(runner, &a, &mut values, &mut out))?;
    let vectors = it.on_reference(&out)?;
    expect_close("v w vᴴ", &recomposed(&vectors, &it.on_reference(&values)?, &adjoint(&vectors)?)?, &a, EPSILONS)
}

/// Errors count matrices from the start of the batch, not of the tile.
fn failing_matrix(it: &TightDevice) -> Verdict {
    let mut a = definite::<f64>(it, &[200, 3, 3])?;
    [150, 180].into_iter().for_each(|index| a.index_axis_mut(Axis(0), index).fill(0.0));
    let error = expect_error(it.outcome(|runner| tiled::inv(runner, &a, &mut Vec::new()))?, ErrorKind::Singular)?;
    ensure!(error.batch_index() == Some(150) && error.to_string().contains("matrix 150 "), "{error}");

    let (a, mut b) = (it.normal::<f64>(&[2, 300, 3], 1)?, it.normal::<f64>(&[2, 300, 1], 2)?);
    b[[1, 222, 0]] = f64::INFINITY;
    let fit = it
        .with_solver()
        .outcome(|runner| tiled::lstsq(runner, &a, &b, &mut Vec::new(), &mut Vec::new(), &mut Vec::new()))?;
    ensure!(expect_error(fit, ErrorKind::NonFinite)?.batch_index() == Some(1), "the wrong system is blamed");
    let values = it.with_solver().outcome(|runner| tiled::svdvals(runner, &b, &mut Vec::new()))?;
    ensure!(expect_error(values, ErrorKind::NonFinite)?.batch_index() == Some(1), "the wrong matrix is blamed");
    Ok(())
}
