//! Solves, inverses, determinants and Cholesky factors.

use ndkeel::linalg::{self, NearlySingular};
use ndkeel::{Array, Complex32, Complex64, Device, ErrorKind, random, s};

use super::{Scenario, TestFloat, case, digits, download, expect_below, expect_near, one, real, rounded, upload};
use crate::data::{Matrix, Seed, by_precision, epsilon, smallest_normal};
use crate::model::Tier::{self, Full, Quick};
use crate::model::{Verdict, ensure, expect_error};
use crate::scenarios::expect_all;

pub fn all() -> Vec<Scenario> {
    let mut cases = vec![
        case::<f32>(Quick, "hard/doubtful_among_many", 5, |device, n| doubtful_among_many::<f32>(device, 1100, n)),
        case::<f32>(Full, "hard/million_systems", 5, million_systems),
        case::<f64>(Quick, "hard/growth", 60, growth::<f64>),
        case::<f64>(Full, "hard/growth", 200, growth::<f64>),
        case::<f32>(Full, "hard/growth", 30, growth::<f32>),
        case::<f64>(Quick, "hard/vanishing_side", 2, vanishing_side),
    ];
    for n in [9, 24, 32, 33, 65] {
        cases.push(case::<f32>(
            if n == 32 { Quick } else { Full },
            "hard/ill_conditioned_lower",
            n,
            ill_conditioned_lower,
        ));
        cases.push(case::<f64>(Full, "hard/singular_cholesky", n, singular_cholesky));
    }
    // A thread, a part of a warp, a warp, a block and cuSOLVER each take a matrix of one of these sizes.
    for n in [2, 3, 5, 12, 17, 32, 33, 70, 300] {
        let tier = |sizes: &[usize]| if sizes.contains(&n) { Quick } else { Full };
        cases.extend(of_size::<f32>(tier(&[2, 17, 33]), n).into_iter().chain(of_size::<f64>(tier(&[3]), n)));
        cases.extend(of_size::<Complex32>(tier(&[3]), n).into_iter().chain(of_size::<Complex64>(Full, n)));
        cases.push(case::<Complex32>(tier(&[2, 17]), "hard/huge_pivot", n, huge_pivot::<Complex32>));
        cases.push(case::<Complex64>(tier(&[3]), "hard/huge_pivot", n, huge_pivot::<Complex64>));
        cases.push(case::<f32>(tier(&[2, 17, 33, 300]), "hard/lost_cholesky_pivot", n, lost_cholesky_pivot::<f32>));
        cases.push(case::<Complex32>(Full, "hard/lost_cholesky_pivot", n, lost_cholesky_pivot::<Complex32>));
    }
    for n in [3, 9, 12, 32, 40] {
        let many: fn(&Device, usize) -> Verdict = |device, n| doubtful_among_many::<Complex32>(device, 1100, n);
        cases.push(case::<Complex32>(Full, "hard/doubtful_among_many", n, many));
        cases.push(case::<f32>(Full, "hard/doubtful_among_many", n, |device, n| {
            doubtful_among_many::<f32>(device, 9000, n)
        }));
    }
    cases
}

fn of_size<T: TestFloat>(tier: Tier, n: usize) -> [Scenario; 8] {
    [
        case::<T>(tier, "hard/underflowing_multiplier", n, underflowing_multiplier::<T>),
        case::<T>(tier, "hard/misleading_pivot", n, misleading_pivot::<T>),
        case::<T>(tier, "hard/singular_to_precision", n, singular_to_precision::<T>),
        case::<T>(tier, "hard/badly_scaled", n, badly_scaled::<T>),
        case::<T>(tier, "hard/cancelled_pivot", n, cancelled_pivot::<T>),
        case::<T>(tier, "hard/inverse_iteration", n, inverse_iteration::<T>),
        case::<T>(tier, "hard/subnormal_sides", n, subnormal_sides::<T>),
        case::<T>(Full, "hard/long_triangle", n, long_triangle::<T>),
    ]
}

/// The identity, with `corner` at its top left.
fn embedded<T: TestFloat>(corner: [f64; 4], n: usize) -> Matrix {
    rounded::<T>(&real(n, n, |i, j| if i.max(j) < 2 { corner[2 * i + j] } else { f64::from(i == j) }))
}

/// Checks `a x = b` and the determinant, alone and in a batch, by every route.
fn expect_solved<T: TestFloat>(
    device: &Device,
    a: &Matrix,
    x: &Matrix,
    b: &Matrix,
    det: Complex64,
    tolerance: f64,
) -> Verdict {
    let (n, a, b) = (a.nrows(), upload::<T>(device, a)?, upload::<T>(device, b)?);
    expect_near("x", &linalg::solve(&a, &b)?, x, tolerance)?;
    expect_near("x by kept factors", &linalg::lu(&a)?.solve(&b)?, x, tolerance)?;
    expect_near("det", &linalg::det(&a)?, &one(det), tolerance)?;
    let parts = linalg::slogdet(&a)?;
    expect_near("the sign", &parts.sign, &one(det / det.norm()), tolerance)?;
    let logarithm = download(&parts.logabsdet)?[0].re;
    expect_below("the logarithm's error", (logarithm - det.norm().ln()).abs(), tolerance.max(1e-4))?;

    let batch = Array::stack(&[Array::eye(device, n)?, a], 0)?;
    let each = linalg::solve_each(&batch, &b.broadcast_to(&[3, 1, n, 1])?)?;
    expect_all(&each.ok, true)?;
    expect_near("x in a batch", &each.value.slice(s![2, 1])?, x, tolerance)?;
    expect_near("det in a batch", &linalg::det(&batch)?.slice(s![1])?, &one(det), tolerance)
}

fn underflowing_multiplier<T: TestFloat>(device: &Device, n: usize) -> Verdict {
    let large = by_precision(T::DTYPE, 1e25, 1e200);
    let (a, x) = (embedded::<T>([2.0 / large, 1.0 / large, large, 2.0 * large], n), real(n, 1, |_, _| 1.0));
    expect_solved::<T>(device, &a, &x, &(&a * &x), 3.0.into(), 0.0)?;
    let inverse = embedded::<T>([2.0 * large / 3.0, -1.0 / large / 3.0, -large / 3.0, 2.0 / large / 3.0], n);
    expect_near("the inverse", &linalg::inv(&upload::<T>(device, &a)?)?, &inverse, 0.0)
}

/// The first row is the pivot only by its scale, and swamps the second. Double precision alone leaves `ε` times that.
fn misleading_pivot<T: TestFloat>(device: &Device, n: usize) -> Verdict {
    let large = by_precision(T::DTYPE, 2e10, 2e20);
    let (a, x) = (embedded::<T>([2.0, large, 1.0, 1.0], n), real(n, 1, |_, _| 1.0));
    expect_solved::<T>(
        device,
        &a,
        &x,
        &(&a * &x),
        (2.0 - large).into(),
        by_precision(T::DTYPE, large * f64::EPSILON, 0.0),
    )
}

/// Both parts of the first pivot are near the largest float, so Smith's division by it would overflow and give 0.
fn huge_pivot<T: TestFloat>(device: &Device, n: usize) -> Verdict {
    let part = by_precision(T::DTYPE, 1.5 * 2f64.powi(127), 1.5 * 2f64.powi(1023));
    let (mut a, mut x, mut b) = (Matrix::identity(n, n), real(n, 1, |_, _| 1.0), real(n, 1, |_, _| 1.0));
    (a[0], x[0], b[0]) = (Complex64::new(part, part), Complex64::new(0.125, -0.125), (part / 4.0).into());
    let (a, b) = (upload::<T>(device, &a)?, upload::<T>(device, &b)?);
    expect_near("x", &linalg::solve(&a, &b)?, &x, 0.0)?;
    expect_near("x by kept factors", &linalg::lu(&a)?.solve(&b)?, &x, 0.0)
}

/// Hardware that flushes subnormals would give zeros.
fn subnormal_sides<T: TestFloat>(device: &Device, n: usize) -> Verdict {
    let (a, x) = (embedded::<T>([2.0, 1.0, 1.0, 2.0], n), real(n, 1, |_, _| smallest_normal(T::DTYPE) / 256.0));
    let solved = linalg::solve(&upload::<T>(device, &a)?, &upload(device, &(&a * &x))?)?;
    ensure!(download(&solved)? == x.as_slice(), "got {solved}, wanted {:e} throughout", x[0]);
    Ok(())
}

/// In single precision the second pivot is 0 or all rounding error.
fn cancelled_pivot<T: TestFloat>(device: &Device, n: usize) -> Verdict {
    let (a, b) = (embedded::<f32>([3.0, 1.0, 1.0, 1.0 / 3.0], n), real(n, 1, |i, _| f64::from(i != 1)));
    let det = 3.0 * a[(1, 1)].re - 1.0;
    let x = real(n, 1, |i, _| [a[(1, 1)].re / det, -1.0 / det, 1.0][i.min(2)]);
    expect_solved::<T>(device, &a, &x, &b, det.into(), 1e-7)
}

fn singular_to_precision<T: TestFloat>(device: &Device, n: usize) -> Verdict {
    let products = (0..6).map(|seed| digits::<T>(n, n - 1, seed) * digits::<T>(n - 1, n, seed + 6));
    let ramp = (n > 2).then(|| real(n, n, |i, j| (n * i + j + 1) as f64));
    for a in ramp.into_iter().chain(products) {
        let (a, b) = (upload::<T>(device, &a)?, upload::<T>(device, &(&a * real(n, 1, |_, _| 1.0)))?);
        expect_error(linalg::inv(&a), ErrorKind::Singular)?;
        expect_error(linalg::solve(&a, &b), ErrorKind::Singular)?;
        expect_error(linalg::lu(&a), ErrorKind::Singular)?;
        expect_near("det", &linalg::det(&a)?, &one(0.0), 0.0)?;
        expect_all(&linalg::slogdet(&a)?.logabsdet.isinf().eval()?, true)?;
        let each = linalg::solve_each(&Array::stack(&[a, Array::eye(device, n)?], 0)?, &b)?;
        ensure!(each.ok.to_vec()? == [false, true], "the verdicts are {}", each.ok);
        expect_all(&each.value.slice(s![0])?.isnan().eval()?, true)?;
    }
    Ok(())
}

/// Diagonally dominant matrices, dense or not, with rows and columns times powers of two from all over the range.
fn badly_scaled<T: TestFloat>(device: &Device, n: usize) -> Verdict {
    let reach = by_precision(T::DTYPE, 50, 150);
    let patterns: [fn(usize, usize) -> bool; 4] = [|_, _| true, |i, j| i <= j, |i, j| i >= j, |i, j| i.min(j) == 0];
    for (seed, is_filled) in patterns.into_iter().enumerate() {
        // Each power's reciprocal is there too, so the determinant stays in range.
        let power = |line: usize| (Seed(1).at(seed).at(line / 2).below(reach) as f64 * [1.0, -1.0][line % 2]).exp2();
        let off_diagonal =
            digits::<T>(n, n, seed).map_with_location(|i, j, z| z * f64::from(i != j && is_filled(i, j)));
        let core = off_diagonal.unscale(16.0 * n.next_power_of_two() as f64) + Matrix::identity(n, n);
        let a = core.map_with_location(|i, j, z| z * power(i) * power(n + j));
        let x = real(n, 1, |j, _| power(n + j).recip());
        expect_solved::<T>(device, &a, &x, &(&a * &x), core.determinant(), 8.0 * n as f64 * epsilon(T::DTYPE))?;
    }
    Ok(())
}

/// The triangle's inverse grows sixteenfold with each row, yet every element of that is well determined.
fn long_triangle<T: TestFloat>(device: &Device, n: usize) -> Verdict {
    let upper = real(n, n, |i, j| f64::from(i == j) - 16.0 * f64::from(i + 1 == j));
    for a in [upper.transpose(), upper] {
        expect_near("det", &linalg::det(&upload::<T>(device, &a)?)?, &one(1.0), 0.0)?;
    }
    Ok(())
}

/// Wilkinson's matrix, whose last column doubles with each step of partial pivoting.
fn growth<T: TestFloat>(device: &Device, n: usize) -> Verdict {
    let a = real(n, n, |i, j| if i == j || j == n - 1 { 1.0 } else { -f64::from(i > j) });
    let x = real(n, 1, |i, _| 1.0 + (i % 7) as f64 / 8.0);
    let (a, b, tolerance) = (upload::<T>(device, &a)?, upload(device, &(&a * &x))?, n as f64 * epsilon(T::DTYPE));
    expect_near("x", &linalg::solve(&a, &b)?, &x, tolerance)?;
    expect_near("x, whatever the pivots", &linalg::solve_with(&a, &b, NearlySingular::Accept)?, &x, tolerance)
}

/// All pivots are 1. The loss is in the lower factor, whose inverse nearly doubles with each row.
fn ill_conditioned_lower(device: &Device, n: usize) -> Verdict {
    let lower = real(n, n, |i, j| f64::from(i == j) - 0.9 * f64::from(i > j));
    let upper = real(n, n, |i, j| f64::from(i == j) + f64::from(i < j) * ((n * i + j) as f64).sin() / 8.0);
    let a = rounded::<f32>(&(lower * upper));
    let b = rounded::<f32>(&(&a * real(n, 1, |_, _| 1.0)));
    let wanted = a.clone().lu().solve(&b).expect("it is regular in double precision");
    let solved = download(&linalg::solve(&upload::<f32>(device, &a)?, &upload(device, &b)?)?)?;
    expect_below("the error", (Matrix::from_vec(n, 1, solved) - &wanted).camax(), 0.01 * wanted.camax())
}

/// Scaling the right-hand side as the rows are scaled would leave nothing of it.
fn vanishing_side(device: &Device, n: usize) -> Verdict {
    let (a, b) = (embedded::<f64>([1e200, 1.0, 1e200, 2.0], n), real(n, 1, |i, _| [1e-200, 0.0][i]));
    let solved = linalg::solve(&upload::<f64>(device, &a)?, &upload(device, &b)?)?;
    expect_near("x", &solved, &real(n, 1, |i, _| [0.0, -1e-200][i]), 0.0)
}

/// The second pivot is positive, but all rounding error.
fn singular_cholesky(device: &Device, n: usize) -> Verdict {
    let a = upload::<f64>(device, &embedded::<f64>([1.0, 1.0, 1.0, 1.0 + 2.0 * f64::EPSILON], n))?;
    expect_error(linalg::cholesky(&a), ErrorKind::NotPositiveDefinite).map(drop)
}

/// With the eigenvalue itself for a shift, one step finds the vector of ones.
fn inverse_iteration<T: TestFloat>(device: &Device, n: usize) -> Verdict {
    let shifted = upload::<T>(device, &real(n, n, |i, j| 1.0 - n as f64 * f64::from(i == j)))?;
    let start = upload::<T>(device, &real(n, 1, |i, _| f64::from(i == 0)))?;
    expect_error(linalg::solve(&shifted, &start), ErrorKind::Singular)?;
    let by_factors = linalg::lu_with(&shifted, NearlySingular::Accept)?.solve(&start)?;
    for x in [linalg::solve_with(&shifted, &start, NearlySingular::Accept)?, by_factors] {
        expect_near("the vector", &x, &Matrix::from_element(n, 1, download(&x)?[0]), 1e-12)?;
    }
    let zeros = Array::<T>::zeros(device, &[n, n])?;
    expect_error(linalg::solve_with(&zeros, &start, NearlySingular::Accept), ErrorKind::Singular).map(drop)
}

/// Every seventh matrix needs double precision, and one is singular.
fn doubtful_among_many<T: TestFloat>(device: &Device, count: usize, n: usize) -> Verdict {
    let hard = embedded::<T>([1.0, 1.0 / 3.0, 3.0, 1.0], n);
    let det = 1.0 - 3.0 * hard[(0, 1)].re;
    let mut a = Array::<T>::eye(device, n)?.broadcast_to(&[count, n, n])?;
    a.assign_slice(s![..;7], upload::<T>(device, &hard)?)?;
    a.assign_slice(s![40], upload::<T>(device, &embedded::<T>([3.0, 1.0, 9.0, 3.0], n))?)?;
    let (inverses, dets) = (linalg::inv_each(&a)?, linalg::det(&a)?);
    let each = |of_hard: f64, of_singular: f64| {
        real(count, 1, |index, _| {
            if index == 40 {
                of_singular
            } else if index % 7 == 0 {
                of_hard
            } else {
                1.0
            }
        })
    };
    expect_near("det", &dets, &each(det, 0.0), 0.0)?;
    ensure!(inverses.ok.to_vec()?.iter().enumerate().all(|(index, &ok)| ok == (index != 40)), "a verdict is wrong");
    let corners = inverses.ok.select(inverses.value.slice(s![.., 0, 0])?, T::from_f64(0.0)).eval()?;
    expect_near("the inverses' corners", &corners, &each(det.recip(), 0.0), 0.0)?;
    let error = expect_error(linalg::inv(&a), ErrorKind::Singular)?;
    ensure!(error.batch_index() == Some(40), "the wrong matrix is named: {error}");
    Ok(())
}

/// None is refused, and none loses every digit, although single precision alone would for a few.
fn million_systems(device: &Device, n: usize) -> Verdict {
    let a = random::normal::<f32>(device, &[1_000_000, n, n], 1)?;
    let b = random::normal::<f32>(device, &[1_000_000, n, 1], 2)?;
    let (x, cpu) = (linalg::solve(&a, &b)?, ndkeel::open("cpu")?);
    let [a, b, x] = [a, b, x].map(|it| it.to_device(&cpu)?.cast::<f64>().eval());
    let wanted = linalg::solve(&a?, &b?)?;
    let errors = (x? - &wanted).abs().max(1)? / wanted.abs().max(1)?;
    expect_below("the worst relative error", errors.max(..)?.item()?, 0.05)
}

/// The last pivot is about one unit in the last place of its diagonal element.
fn lost_cholesky_pivot<T: TestFloat>(device: &Device, n: usize) -> Verdict {
    for (extra, is_definite) in [(0.0, true), (f64::from(f32::EPSILON), true), (-f64::from(f32::EPSILON) / 2.0, false)]
    {
        let a = embedded::<T>([3.0, 1.0, 1.0, 1.0 / 3.0 + extra], n);
        let batch = upload::<T>(device, &a)?.broadcast_to(&[2, n, n])?;
        for given in [batch.slice(s![..1])?, batch] {
            match linalg::cholesky(&given) {
                outcome if !is_definite => expect_error(outcome, ErrorKind::NotPositiveDefinite).map(drop)?,
                lower => {
                    let wanted = (a[(1, 1)].re - 1.0 / 3.0).sqrt();
                    expect_near("the second pivot's root", &lower?.slice(s![-1, 1, 1])?, &one(wanted), 0.0)?;
                }
            }
        }
    }
    Ok(())
}
