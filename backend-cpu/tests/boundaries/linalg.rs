use std::sync::LazyLock;

use ndarray::Array2;
use ndkeel_core::{Array, Complex32, Complex64, Device, ErrorKind, Float, Result, linalg, s};

use crate::{assert_same, cpu, filled, hash, noise, small_integer};

/// Every check is made in double-precision complex, whatever was computed in.
type Matrix = Array2<Complex64>;

trait Tested: Float {
    const ROUNDING: f64;
    /// Its square is out of range.
    const EXTREME: f64;
    fn from_exact(value: Complex64) -> Self;
    fn to_exact(self) -> Complex64;
}

macro_rules! tested {
    ($real:ty, $complex:ty, $extreme:expr) => {
        tested!($real, $real, $extreme, |z| z.re as $real, |x| f64::from(x).into());
        tested!($complex, $real, $extreme, |z| <$complex>::new(z.re as $real, z.im as $real), |x| {
            Complex64::new(x.re.into(), x.im.into())
        });
    };
    ($type:ty, $real:ty, $extreme:expr, |$z:ident| $from:expr, |$x:ident| $to:expr) => {
        impl Tested for $type {
            const ROUNDING: f64 = <$real>::EPSILON as f64;
            const EXTREME: f64 = $extreme;

            #[allow(clippy::cast_possible_truncation, reason = "rounds to the precision under test")]
            fn from_exact($z: Complex64) -> Self {
                $from
            }

            fn to_exact(self) -> Complex64 {
                let $x = self;
                $to
            }
        }
    };
}
tested!(f32, Complex32, 1e25);
tested!(f64, Complex64, 1e200);

fn upload<T: Tested>(matrix: &Matrix, scale: f64) -> Result<Array<T>> {
    let values: Vec<T> = matrix.iter().map(|value| T::from_exact(value * scale)).collect();
    static DEVICE: LazyLock<Device> = LazyLock::new(cpu);
    Array::from_slice(&DEVICE, &values, matrix.shape())
}

/// A vector becomes a diagonal matrix.
fn download<T: Tested>(array: &Array<T>, scale: f64) -> Result<Matrix> {
    let values: Vec<_> = array.to_vec()?.into_iter().map(|value| value.to_exact() / scale).collect();
    Ok(match *array.shape() {
        [rows, columns] => Matrix::from_shape_vec((rows, columns), values).unwrap(),
        _ => Matrix::from_diag(&ndarray::arr1(&values)),
    })
}

fn random<T: Tested>(m: usize, n: usize) -> Matrix {
    let entry = |p| T::from_exact(Complex64::new(noise(2 * p), noise(2 * p + 1))).to_exact();
    Matrix::from_shape_fn((m, n), |(i, j)| entry(i * n + j))
}

/// Matrices of each troublesome kind, with the scale at which to try them.
fn samples<T: Tested>(m: usize, n: usize) -> Vec<(&'static str, Matrix, f64)> {
    let a = random::<T>(m, n);
    let from = |entry: &dyn Fn(usize, usize) -> Complex64| Matrix::from_shape_fn((m, n), |(i, j)| entry(i, j));
    vec![
        ("random", a.clone(), 1.0),
        ("huge", a.clone(), T::EXTREME),
        ("tiny", a.clone(), T::EXTREME.recip()),
        ("zero", Matrix::zeros((m, n)), 1.0),
        ("ones", Matrix::ones((m, n)), 1.0),
        ("identity", from(&|i, j| f64::from(i == j).into()), 1.0),
        ("repeated columns", from(&|i, j| a[(i, j / 2)]), 1.0),
        ("blocks", from(&|i, j| f64::from(i % 5 == j % 5).into()), 1.0),
        ("graded", from(&|i, j| a[(i, j)] * T::ROUNDING.powf(2.0 * j as f64 / n as f64)), 1.0),
    ]
}

fn adjoint(a: &Matrix) -> Matrix {
    a.t().mapv(|value| value.conj())
}

fn norm(a: &Matrix) -> f64 {
    a.iter().map(Complex64::norm_sqr).sum::<f64>().sqrt()
}

/// Rounding errors grow as the root of the longest inner product in the factorization, which has `terms`.
#[track_caller]
fn assert_within<T: Tested>(terms: usize, actual: &Matrix, expected: &Matrix, case: impl std::fmt::Debug) {
    let (error, allowed) = (norm(&(actual - expected)), 16.0 * (terms as f64).sqrt() * T::ROUNDING * norm(expected));
    assert!(error <= allowed, "{case:?} of {:?}: off by {error:e}, {allowed:e} allowed", expected.shape());
}

#[track_caller]
fn assert_close<T: Tested>(actual: &Matrix, expected: &Matrix, case: impl std::fmt::Debug) {
    assert_within::<T>(expected.nrows(), actual, expected, case);
}

#[track_caller]
fn assert_orthonormal<T: Tested>(q: &Matrix, case: &str) {
    assert_within::<T>(q.nrows(), &adjoint(q).dot(q), &Matrix::eye(q.ncols()), (case, "orthonormality"));
}

/// Around the fast path, whole elimination, faer's switch to divide and conquer, and threads within a matrix.
const ORDERS: [usize; 9] = [1, 2, 16, 17, 48, 49, 127, 130, 300];
/// Also around blocked reflections, and the point at which the SVD goes by way of QR. Divide and conquer fails on the
/// larger "blocks".
const SHAPES: [[usize; 2]; 13] = [
    [1, 1],
    [5, 1],
    [3, 5],
    [19, 10],
    [20, 10],
    [32, 16],
    [57, 9],
    [40, 90],
    [127, 127],
    [128, 128],
    [225, 205],
    [292, 142],
    [3000, 9],
];

fn systems_are_solved<T: Tested>() -> Result<()> {
    for n in ORDERS {
        let (a, b) = (random::<T>(n, n), random::<T>(n, 3));
        let definite = a.dot(&adjoint(&a)) + Matrix::eye(n);
        for scale in [1.0, T::EXTREME, T::EXTREME.recip()] {
            let x = download(&linalg::solve(&upload::<T>(&a, scale)?, &upload(&b, scale)?)?, 1.0)?;
            let allowed = 16.0 * T::ROUNDING * norm(&a) * norm(&x);
            assert!(norm(&(a.dot(&x) - &b)) <= allowed, "order {n} at scale {scale:e}");

            let lower = download(&linalg::cholesky(&upload::<T>(&definite, scale)?)?, scale.sqrt())?;
            assert!(lower.indexed_iter().all(|((i, j), value)| i >= j || value.norm() == 0.0));
            assert_close::<T>(&lower.dot(&adjoint(&lower)), &definite, ("cholesky", scale));
        }
    }
    Ok(())
}

fn exact_singularity_is_found<T: Tested>() -> Result<()> {
    for n in ORDERS.into_iter().skip(1) {
        let integer = |p| Complex64::new(small_integer(2 * p) as f64, small_integer(2 * p + 1) as f64);
        let equal_rows = Matrix::from_shape_fn((n, n), |(i, j)| integer(i % (n - 1) * n + j));
        // 49 times its rounded reciprocal is not 1.
        for a in [equal_rows, Matrix::from_elem((n, n), Complex64::new(49.0, 3.0))] {
            let outcome = linalg::solve(&upload::<T>(&a, 1.0)?, &upload(&Matrix::ones((n, 1)), 1.0)?);
            assert_eq!(outcome.err().map(|error| error.kind()), Some(ErrorKind::Singular), "order {n}");
        }
    }
    Ok(())
}

fn factors_are_orthonormal_at_any_rank_and_scale<T: Tested<Real: Tested>>() -> Result<()> {
    for [m, n] in SHAPES {
        for (case, a, scale) in samples::<T>(m, n) {
            let input = upload::<T>(&a, scale)?;
            let qr = linalg::qr(&input)?;
            let (q, r) = (download(&qr.q, 1.0)?, download(&qr.r, scale)?);
            assert!(r.indexed_iter().all(|((i, j), value)| i <= j || value.norm() == 0.0), "{case}");
            assert_orthonormal::<T>(&q, case);
            assert_close::<T>(&q.dot(&r), &a, ("qr", case));

            let svd = linalg::svd(&input)?;
            let (u, s, vh) = (download(&svd.u, 1.0)?, download(&svd.s, scale)?, download(&svd.vh, 1.0)?);
            assert!(s.diag().iter().rev().map(|value| value.re).is_sorted(), "{case}");
            assert_orthonormal::<T>(&u, case);
            assert_orthonormal::<T>(&adjoint(&vh), case);
            assert_close::<T>(&u.dot(&s).dot(&vh), &a, ("svd", case));
        }
        for (case, a, scale) in samples::<T>(n, n) {
            let a = &a + adjoint(&a);
            let eigh = linalg::eigh(&upload::<T>(&a, scale)?)?;
            let (values, vectors) = (download(&eigh.values, scale)?, download(&eigh.vectors, 1.0)?);
            assert!(values.diag().iter().map(|value| value.re).is_sorted(), "{case}");
            assert_orthonormal::<T>(&vectors, case);
            assert_close::<T>(&vectors.dot(&values).dot(&adjoint(&vectors)), &a, ("eigh", case));
        }
    }
    Ok(())
}

macro_rules! for_each_type {
    ($($test:ident),+) => {$(
        mod $test {
            for_each_type!(@ $test: real32 f32, real64 f64, complex32 super::Complex32, complex64 super::Complex64);
        }
    )+};
    (@ $test:ident: $($name:ident $type:ty),+) => {$(
        #[test]
        fn $name() -> ndkeel_core::Result<()> {
            super::$test::<$type>()
        }
    )+};
}
for_each_type!(systems_are_solved, exact_singularity_is_found, factors_are_orthonormal_at_any_rank_and_scale);

#[test]
fn very_tall_single_precision_matrices_keep_their_columns() -> Result<()> {
    let a = random::<f32>(600_000, 2);
    let qr = linalg::qr(&upload::<f32>(&a, 1.0)?)?;
    assert_close::<f32>(&download(&qr.q, 1.0)?.dot(&download(&qr.r, 1.0)?), &a, "qr");
    let svd = linalg::svd(&upload::<f32>(&a, 1.0)?)?;
    let product = download(&svd.u, 1.0)?.dot(&download(&svd.s, 1.0)?).dot(&download(&svd.vh, 1.0)?);
    assert_close::<f32>(&product, &a, "svd");
    Ok(())
}

#[test]
fn subnormal_pivots_are_divided_by() -> Result<()> {
    for n in [3, 20] {
        let a = upload::<f64>(&Matrix::from_shape_fn((n, n), |(i, j)| f64::from(i <= j).into()), 1e-310)?;
        assert_eq!(download(&linalg::solve(&a, &a)?, 1.0)?, Matrix::eye(n));
    }
    Ok(())
}

#[test]
fn failures_in_a_shared_batch_touch_only_their_own_matrices() -> Result<()> {
    let device = cpu();
    for n in [3, 20] {
        let diagonal = |member: usize| [2.0, 0.0, f64::NAN][member % 3];
        let (a, _) = filled(&device, &[3000, n, n], |p| if p / n % n == p % n { diagonal(p / n / n) } else { 0.0 })?;
        let solved = linalg::solve_each(&a, &Array::ones(&device, &[3000, n, 1])?)?;
        assert_same(solved.ok.to_vec()?, (0..3000).map(|member| member % 3 == 0), n);
        let values = solved.value.to_vec()?.into_iter().map(|x| (!x.is_nan()).then_some(x)).collect();
        assert_same(values, (0..3000 * n).map(|p| (p / n % 3 == 0).then_some(0.5)), n);
    }
    Ok(())
}

#[test]
fn integer_products_wrap_in_either_layout() -> Result<()> {
    let device = cpu();
    for shape @ [count, m, k, n] in [[1, 1, 1, 1], [3, 4, 5, 1], [2, 1, 9, 6], [5, 41, 70, 63]] {
        let (a, left) = filled(&device, &[count, m, k], |i| hash(i).cast_signed())?;
        let (b, right) = filled(&device, &[k, n], |i| hash(i + 1).cast_signed())?;
        let (by_columns, _) = filled(&device, &[n, k], |p| right[p % k * n + p / k])?;
        let entry = |p: usize| {
            (0..k).map(|i| left[p / n * k + i].wrapping_mul(right[i * n + p % n])).fold(0, i64::wrapping_add)
        };
        for b in [b, by_columns.matrix_transpose()?] {
            assert_same(a.matmul(&b)?.to_vec()?, (0..count * m * n).map(entry), shape);
        }
    }
    Ok(())
}

#[test]
fn products_with_a_transpose_are_right_whether_or_not_it_is_their_own() -> Result<()> {
    let device = cpu();
    for shape @ [count, n, k] in [[2, 127, 128], [2, 128, 127], [2, 128, 128], [1, 161, 400]] {
        // Small integers, so that any order of summation is exact.
        let (x, host) = filled(&device, &[count, n + 1, k], |i| small_integer(i) as f64)?;
        let a = x.slice(s![.., ..n])?;
        for (first, columns) in [(0, n), (1, n), (0, n + 1)] {
            let b = x.slice(s![.., first..first + columns])?.matrix_transpose()?;
            let entry = |p: usize| {
                let row = |row: usize| &host[(p / (n * columns) * (n + 1) + row) * k..][..k];
                row(p / columns % n).iter().zip(row(first + p % columns)).map(|(a, b)| a * b).sum::<f64>()
            };
            assert_same(a.matmul(&b)?.to_vec()?, (0..count * n * columns).map(entry), (shape, first, columns));
        }
    }
    Ok(())
}

#[test]
fn an_empty_batch_of_huge_matrices_costs_nothing() -> Result<()> {
    let device = cpu();
    device.set_memory_budget(1 << 20)?;
    let (a, b) = (Array::<f64>::zeros(&device, &[0, 1 << 29, 1 << 29])?, Array::zeros(&device, &[0, 1 << 29, 1])?);
    assert_eq!(linalg::det(&a)?.shape(), [0]);
    assert_eq!(linalg::slogdet(&a)?.sign.shape(), [0]);
    assert_eq!(linalg::eig(&a)?.vectors.shape(), a.shape());
    assert_eq!(linalg::lu(&a)?.lower()?.shape(), a.shape());
    assert_eq!(linalg::cholesky_solve(&a, &b)?.shape(), b.shape());
    assert_eq!(linalg::pinv(&a)?.shape(), a.shape());
    assert_eq!(linalg::matrix_power(&a, -3)?.shape(), a.shape());
    assert_eq!(linalg::diagonal(&Array::<u8>::zeros(&device, &[0, usize::MAX / 2])?, 0)?.shape(), [0]);
    Ok(())
}

#[test]
fn balancing_recovers_eigenvalues_far_below_the_norm() -> Result<()> {
    // Similar to the matrix with 2 on its diagonal and 1 beside it.
    let a = Array::<f64>::from_slice(&cpu(), &[2.0, 1e-20, 0.0, 1e20, 2.0, 1e-20, 0.0, 1e20, 2.0], &[3, 3])?;
    for values in [linalg::eigvals(&a)?, linalg::eig(&a)?.values] {
        let got = values.real().eval()?.sort(0)?.to_vec()?;
        let errors = got.iter().zip([-1.0, 0.0, 1.0]).map(|(got, k)| (got - 2.0 - k * std::f64::consts::SQRT_2).abs());
        assert!(errors.fold(0.0, f64::max) < 1e-14, "{got:?}");
    }
    Ok(())
}

#[test]
fn a_long_jordan_block_keeps_its_exact_eigenvalue_and_its_one_vector() -> Result<()> {
    let n = 50;
    for (beside, end) in [(1, 0), (n, n - 1)] {
        let element =
            |place: usize| 3.0 * f64::from(place.is_multiple_of(n + 1)) + f64::from(place % (n + 1) == beside);
        let found = linalg::eig(&filled(&cpu(), &[n, n], element)?.0)?;
        assert_same(found.values.to_vec()?, vec![Complex64::from(3.0); n], beside);
        assert!(found.vectors.slice(s![end, ..])?.abs().min(0)?.item()? > 1.0 - 1e-12);
    }
    Ok(())
}
