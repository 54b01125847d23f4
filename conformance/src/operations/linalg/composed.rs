//! Functions that are built on the factorizations. Those run at every size, so a few sizes are enough here.

use ndkeel::ErrorKind::{InvalidArgument, NonFinite, Shape, Singular};
use ndkeel::linalg::{self, Triangle};
use ndkeel::{Complex64, DType};

use super::family::{Family, LinalgForm};
use super::jacobi::{pseudo_inverse, singular_values};
use super::judges;
use super::matrix_trial::{MatrixJudge, MatrixTrial};
use super::samples::plan_overflow;
use crate::data::Spectrum::{self, Clustered, Conditioned, Deficient};
use crate::data::{
    Fill, Matrix, OperandSpec, Structure, TestLayout, Value, epsilon, frobenius_norm, input, smallest_normal,
};
use crate::model::Coverage::{Full, FullOne, QuickOne, Spread};
use crate::model::{OpSpec, SamplePlan, TypedCall, Verdict, ensure, typed};

/// The triangles, indexed by a sample's `k`. Samples hold lower ones, which the call transposes for the upper.
const TRIANGLES: [Triangle; 4] = [Triangle::Lower, Triangle::Upper, Triangle::UnitLower, Triangle::UnitUpper];

pub fn specs() -> [OpSpec; 8] {
    let factors =
        typed!(FLOATS, |call, a| linalg::lu(a).and_then(|it| Ok(((it.lower()?, it.upper()?), it.rows().clone()))));
    let by_factors = typed!(FLOATS, |call, a, b| linalg::lu(a).and_then(|factors| factors.solve(b)));
    let upper = typed!(FLOATS, |call, a| a.adjoint().and_then(|a| linalg::cholesky_upper(&a)?.adjoint()));
    let by_triangle = typed!(FLOATS, |call, a, b| {
        let turned = if call.sample.k % 2 == 1 { a.matrix_transpose() } else { Ok(a.clone()) };
        turned.and_then(|a| linalg::solve_triangular(&a, b, TRIANGLES[call.sample.k]))
    });
    let by_cholesky = typed!(FLOATS, |call, a, b| linalg::cholesky_solve(a, b));
    let inverse = typed!(FLOATS, |call, a| match call.sample.scalars[..] {
        [rtol] => linalg::pinv_with(a, rtol),
        _ => linalg::pinv(a),
    });
    let rank = typed!(FLOATS, |call, a| match call.sample.scalars[..] {
        [rtol] => linalg::matrix_rank_with(a, rtol),
        _ => linalg::matrix_rank(a),
    });
    // The exponent stands in the place of an axis.
    let power = typed!(NUMBERS, |call, a| linalg::matrix_power(a, call.sample.axis() as i64));
    [
        spec("lu", Family::Inverse, factors, LinalgForm::plan_briefly, lu),
        spec("lu_solve", Family::Solve, by_factors, plan_lu_solve, judges::solve),
        spec("cholesky_upper", Family::Cholesky, upper, LinalgForm::plan_briefly, judges::cholesky),
        spec("solve_triangular", Family::Triangular, by_triangle, |_, plan| plan_triangles(plan, 4), solve_triangular),
        spec("cholesky_solve", Family::Triangular, by_cholesky, |_, plan| plan_triangles(plan, 1), cholesky_solve),
        spec("pinv", Family::Rank, inverse, plan_pinv, pinv),
        spec("matrix_rank", Family::Rank, rank, plan_ranks, matrix_rank),
        spec("matrix_power", Family::Determinant, power, |_, plan| plan_powers(plan), matrix_power),
    ]
}

fn spec(
    name: &'static str,
    family: Family,
    typed: TypedCall,
    plan: fn(LinalgForm, &mut SamplePlan),
    judge: MatrixJudge,
) -> OpSpec {
    let form = LinalgForm::plain(family);
    OpSpec::new(name, typed, move |samples| plan(form, samples), move |trial| form.judge(trial, judge))
        .quick_only_for(&[DType::Complex32])
}

fn general(shape: &[usize], spectrum: Spectrum) -> OperandSpec {
    input(shape).fill(Fill::Matrices(Structure::General, spectrum))
}

fn plan_lu_solve(form: LinalgForm, plan: &mut SamplePlan) {
    form.plan_briefly(plan);
    plan_overflow(plan).fails_at(NonFinite, 0);
}

fn lu(it: &MatrixTrial) -> Verdict {
    let n = it.a.nrows();
    let (lower, upper) = (it.matrix(0, n, n)?, it.matrix(1, n, n)?);
    it.expect_upper_triangular("the upper factor", &upper)?;
    it.expect_upper_triangular("the transposed lower factor", &lower.transpose())?;
    ensure!(lower.diagonal().iter().all(|&z| z == Complex64::ONE), "the lower factor's diagonal is not all ones");
    // Complex pivots are chosen by their parts, which may be off by √2.
    ensure!(lower.iter().all(|z| z.norm() <= 1.5), "the lower factor is too large for partial pivoting");
    let rows = it.reals(2, &[n])?;
    let permutation = Matrix::from_fn(n, n, |i, j| f64::from(rows[i] == j as f64).into());
    it.expect_orthonormal(&format!("the rows {rows:?} as a permutation"), &permutation)?;
    it.expect_close("L U against the rows of a", &(lower * upper), &(permutation * &it.a), frobenius_norm(&it.a))
}

/// Samples for the first `count` of [`TRIANGLES`]. The elements above the diagonal are noise, which must not be read.
fn plan_triangles(plan: &mut SamplePlan, count: usize) {
    let lower = |shape: &[usize]| input(shape).fill(Fill::Matrices(Structure::PositiveDefinite, Clustered));
    for k in 0..count {
        let shapes: [(_, &[usize], &[usize]); 14] = [
            (Spread, &[5, 5], &[5]),
            (Spread, &[3, 33, 33], &[3, 33, 3]),
            (Spread, &[5, 5], &[4, 5, 3]),
            (Spread, &[2, 1, 5, 5], &[3, 5, 1]),
            (Full, &[1, 1], &[1, 35]),
            (Full, &[11, 8, 8], &[11, 8, 1]),
            (Full, &[3, 32, 32], &[3, 32, 8]),
            (Full, &[65, 65], &[65, 2]),
            (FullOne, &[2, 130, 130], &[130, 8]),
            (FullOne, &[130, 130], &[130, 9]),
            (QuickOne, &[0, 5, 5], &[5, 2]),
            (QuickOne, &[5, 5], &[0, 5, 2]),
            (QuickOne, &[2, 0, 0], &[0, 2]),
            (QuickOne, &[5, 5], &[5, 0]),
        ];
        for (coverage, a, b) in shapes {
            plan.add(coverage, [lower(a), input(b)]).k(k);
        }
        for layout in TestLayout::VIEWS.into_iter().filter(|&it| it != TestLayout::Repeated).skip(k).step_by(count) {
            plan.add(QuickOne, [lower(&[3, 5, 5]).layout(layout), input(&[3, 5, 3]).layout(layout)]).k(k);
        }
        let (a, b) = (lower(&[3, 5, 5]), input(&[3, 5, 3]));
        plan.add(Spread, [a.clone().plant(26, f64::NAN), b.clone()]).k(k);
        plan.add(Spread, [a.clone().plant(30, f64::NAN), b.clone()]).k(k).fails_at(NonFinite, 1);
        plan.add(QuickOne, [a.clone(), b.clone().plant(31, f64::INFINITY)]).k(k).fails_at(NonFinite, 2);
        let zero_pivot = plan.add(Spread, [a.plant(31, 0.0), b]).k(k);
        if k < 2 {
            zero_pivot.fails_at(Singular, 1);
            plan_overflow(plan).k(k).fails_at(NonFinite, 0);
        }
    }
    let mismatched: [[&[usize]; 2]; 4] = [[&[3], &[3]], [&[3, 4], &[3]], [&[3, 3], &[4]], [&[2, 3, 3], &[3, 3, 1]]];
    for shapes in mismatched {
        plan.add(QuickOne, shapes.map(input)).fails(Shape);
    }
}

fn solve_triangular(it: &MatrixTrial) -> Verdict {
    let (mut triangle, x) = (it.a.clone(), it.solutions()?);
    if it.trial.sample.k >= 2 {
        triangle.fill_diagonal(Complex64::ONE);
    }
    if it.trial.sample.k % 2 == 1 {
        triangle.transpose_mut();
    }
    it.expect_close("a x against b", &(&triangle * &x), &it.b, frobenius_norm(&triangle) * frobenius_norm(&x))
}

fn cholesky_solve(it: &MatrixTrial) -> Verdict {
    let x = it.solutions()?;
    it.expect_close(
        "L Lᴴ x against b",
        &(&it.a * it.a.ad_mul(&x)),
        &it.b,
        frobenius_norm(&it.a).powi(2) * frobenius_norm(&x),
    )
}

fn plan_ranks(form: LinalgForm, plan: &mut SamplePlan) {
    form.plan_briefly(plan);
    for shape in [[130, 40], [40, 130]] {
        plan.add(Full, [general(&shape, Deficient)]);
    }
    // The singular values are 1, 0.18, 0.03, 0.006 and 0.001.
    for rtol in [0.0, 0.1, 2.0] {
        plan.add(Spread, [general(&[2, 9, 5], Conditioned(1000))]).scalars(&[rtol]);
    }
    for rtol in [-1.0, f64::NAN, f64::INFINITY] {
        plan.add(QuickOne, [input(&[3, 3])]).scalars(&[rtol]).fails(InvalidArgument);
    }
}

fn plan_pinv(form: LinalgForm, plan: &mut SamplePlan) {
    plan_ranks(form, plan);
    // Only the second singular value's reciprocal overflows.
    let tiny = smallest_normal(plan.dtype);
    let nearly_singular = Fill::Given(vec![16.0 * tiny, 16.0 * tiny, 16.0 * tiny, 16.125 * tiny]);
    plan.add(Full, [input(&[2, 2]).fill(nearly_singular)]).fails_at(NonFinite, 0);
}

/// The singular values that count, and the ratio to the largest that they exceed.
fn significant(it: &MatrixTrial) -> (Vec<f64>, f64) {
    let usual = epsilon(it.trial.dtype()) * it.a.nrows().max(it.a.ncols()) as f64;
    let (values, rtol) = (singular_values(&it.a), it.trial.sample.scalars.first().copied().unwrap_or(usual));
    (values.iter().copied().filter(|&value| value > rtol * values[0]).collect(), rtol)
}

fn matrix_rank(it: &MatrixTrial) -> Verdict {
    let (got, wanted) = (it.scalar(0)?, Value::from(significant(it).0.len()));
    ensure!(got == wanted, "the rank is {got}, wanted {wanted}");
    Ok(())
}

fn pinv(it: &MatrixTrial) -> Verdict {
    let ((m, n), (values, rtol)) = (it.a.shape(), significant(it));
    let got = it.matrix(0, n, m)?;
    let Some((&largest, &least)) = values.first().zip(values.last()) else {
        return it.expect_close("a⁺ against zero", &got, &Matrix::zeros(n, m), 0.0);
    };
    let wanted = pseudo_inverse(&it.a.unscale(largest), rtol).unscale(largest);
    it.expect_close("a⁺ against Jacobi's", &got, &wanted, frobenius_norm(&wanted) * (largest / least))
}

fn plan_powers(plan: &mut SamplePlan) {
    let is_float = plan.dtype.is_float();
    // Powers of these integers are exact in the model, and wrap in 8 and in 32 bits.
    let usual =
        |shape: &[usize]| if is_float { general(shape, Clustered) } else { input(shape).fill(Fill::Whole(0, 3)) };
    for exponent in [0, 1, 2, 3, 8, 13, -1, -3] {
        for (coverage, shape) in [(Spread, [2, 5, 5]), (QuickOne, [0, 5, 5]), (QuickOne, [2, 0, 0])] {
            let sample = plan.add(coverage, [usual(&shape)]).axes(&[exponent]);
            if exponent < 0 && !is_float {
                sample.fails(InvalidArgument);
            }
        }
    }
    plan.add(Full, [usual(&[33, 33])]).axes(&[5]);
    for layout in TestLayout::VIEWS {
        plan.add(QuickOne, [usual(&[2, 5, 5]).layout(layout)]).axes(&[3]);
    }
    if is_float {
        let swap = input(&[2, 2]).fill(Fill::Given(vec![0.0, 1.0, 1.0, 0.0]));
        plan.add(Full, [swap.clone()]).axes(&[isize::MAX]);
        plan.add(Full, [swap]).axes(&[isize::MIN]);
        plan.add(QuickOne, [usual(&[2, 5, 5]).plant(30, f64::NAN)]).axes(&[4]);
        plan.add(QuickOne, [usual(&[2, 5, 5]).plant(30, f64::NAN)]).axes(&[-2]).fails_at(NonFinite, 1);
        plan.add(QuickOne, [usual(&[2, 5, 5]).plant_run(25..50, 0.0)]).axes(&[-2]).fails_at(Singular, 1);
    }
    plan.add(QuickOne, [input(&[3, 4])]).axes(&[0]).fails(Shape);
    plan.add(QuickOne, [input(&[3])]).axes(&[1]).fails(Shape);
}

fn matrix_power(it: &MatrixTrial) -> Verdict {
    let (n, dtype, exponent) = (it.a.nrows(), it.trial.dtype(), it.trial.sample.axis());
    let base =
        if exponent < 0 && n > 0 { it.a.clone().lu().try_inverse().expect("it is regular") } else { it.a.clone() };
    // The huge exponents are those of a matrix whose square is the identity.
    let count = if exponent.unsigned_abs() > 100 { exponent.unsigned_abs() % 2 } else { exponent.unsigned_abs() };
    let wanted = (0..count).fold(Matrix::identity(n, n), |power, _| power * &base);
    if dtype.is_float() {
        return it.expect_close("the power", &it.matrix(0, n, n)?, &wanted, count as f64 * frobenius_norm(&wanted));
    }
    let wrapped = wanted.map(|z| Value::Int(Value::from(z).int()).cast(dtype).complex());
    it.expect_close("the power", &it.matrix(0, n, n)?, &wrapped, 0.0)
}
