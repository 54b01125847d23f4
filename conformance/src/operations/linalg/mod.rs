//! Factorizations and solvers. Signs and phases differ between devices, so factors are judged by their
//! residuals, on the host and in `f64`.

mod composed;
mod eig;
mod einsum;
mod family;
mod jacobi;
mod judges;
mod matrix_trial;
mod norms;
mod products;
mod samples;

use ndkeel::backend::Operation;
use ndkeel::linalg::{self, Factors};

use self::family::{Family, LinalgForm};
use self::judges::{cholesky, cond, det, eigh, eigvalsh, inv, lstsq, qr, slogdet, solve, svd, svd_truncated, svdvals};
use self::matrix_trial::MatrixJudge;
use crate::model::{OpSpec, TypedCall, typed};

pub fn specs() -> Vec<OpSpec> {
    let built_on_them = composed::specs().into_iter().chain(norms::specs());
    factorizations().into_iter().chain(built_on_them).chain(products::specs()).chain(einsum::specs()).collect()
}

fn factorizations() -> Vec<OpSpec> {
    use Family::{Cholesky, Condition, Determinant, Eigen, GeneralEigen, Inverse, LeastSquares, Orthogonal, Solve};
    let sketched = typed!(FLOATS, |call, a| linalg::svd_truncated(a, call.sample.k));
    let eig_each = typed!(FLOATS, |call, a| linalg::eig_each(a).map(|it| ((it.value.values, it.value.vectors), it.ok)));
    vec![
        spec("solve", Solve, typed!(FLOATS, |call, a, b| linalg::solve(a, b)), solve).with_fast_path(),
        each("solve_each", Solve, typed!(FLOATS, |call, a, b| linalg::solve_each(a, b)), solve).with_fast_path(),
        spec("inv", Inverse, typed!(FLOATS, |call, a| linalg::inv(a)), inv).with_fast_path(),
        each("inv_each", Inverse, typed!(FLOATS, |call, a| linalg::inv_each(a)), inv),
        spec("det", Determinant, typed!(FLOATS, |call, a| linalg::det(a)), det).with_fast_path(),
        spec(
            "slogdet",
            Determinant,
            typed!(FLOATS, |call, a| linalg::slogdet(a).map(|it| (it.sign, it.logabsdet))),
            slogdet,
        )
        .with_fast_path(),
        spec("cholesky", Cholesky, typed!(FLOATS, |call, a| linalg::cholesky(a)), cholesky),
        each("cholesky_each", Cholesky, typed!(FLOATS, |call, a| linalg::cholesky_each(a)), cholesky),
        spec("qr", Orthogonal, typed!(FLOATS, |call, a| linalg::qr(a)), |it| qr(it, false)),
        full("qr_full", Orthogonal, typed!(FLOATS, |call, a| linalg::qr_with(a, Factors::Full)), |it| qr(it, true)),
        each("qr_each", Orthogonal, typed!(FLOATS, |call, a| linalg::qr_each(a)), |it| qr(it, false)),
        spec("eigh", Eigen, typed!(FLOATS, |call, a| linalg::eigh(a)), eigh),
        each("eigh_each", Eigen, typed!(FLOATS, |call, a| linalg::eigh_each(a)), eigh),
        spec("eigvalsh", Eigen, typed!(FLOATS, |call, a| linalg::eigvalsh(a)), eigvalsh),
        spec("eig", GeneralEigen, typed!(FLOATS, |call, a| linalg::eig(a).map(|it| (it.values, it.vectors))), eig::eig)
            .needs(Operation::Eig),
        each("eig_each", GeneralEigen, eig_each, eig::eig).needs(Operation::Eig),
        spec("eigvals", GeneralEigen, typed!(FLOATS, |call, a| linalg::eigvals(a)), eig::eigvals).needs(Operation::Eig),
        spec("svd", Orthogonal, typed!(FLOATS, |call, a| linalg::svd(a)), |it| svd(it, false)),
        full("svd_full", Orthogonal, typed!(FLOATS, |call, a| linalg::svd_with(a, Factors::Full)), |it| svd(it, true)),
        each("svd_each", Orthogonal, typed!(FLOATS, |call, a| linalg::svd_each(a)), |it| svd(it, false)),
        spec("svdvals", Orthogonal, typed!(FLOATS, |call, a| linalg::svdvals(a)), svdvals),
        spec("cond", Condition, typed!(FLOATS, |call, a| linalg::cond(a)), cond),
        spec("lstsq", LeastSquares, typed!(FLOATS, |call, a, b| linalg::lstsq(a, b)), lstsq),
        each("lstsq_each", LeastSquares, typed!(FLOATS, |call, a, b| linalg::lstsq_each(a, b)), lstsq),
        spec("svd_truncated", Family::Truncated, sketched, svd_truncated).with_many_jobs(),
    ]
}

fn spec_of(name: &'static str, form: LinalgForm, typed: TypedCall, judge: MatrixJudge) -> OpSpec {
    OpSpec::new(name, typed, move |plan| form.plan(plan), move |trial| form.judge(trial, judge))
}

fn spec(name: &'static str, family: Family, typed: TypedCall, judge: MatrixJudge) -> OpSpec {
    spec_of(name, LinalgForm::plain(family), typed, judge)
}

/// An operation that flags the matrices that fail, and returns no error for them.
fn each(name: &'static str, family: Family, typed: TypedCall, judge: MatrixJudge) -> OpSpec {
    spec_of(name, LinalgForm { has_ok_flags: true, ..LinalgForm::plain(family) }, typed, judge)
}

/// A factorization with square orthonormal factors.
fn full(name: &'static str, family: Family, typed: TypedCall, judge: MatrixJudge) -> OpSpec {
    spec_of(name, LinalgForm { is_full: true, ..LinalgForm::plain(family) }, typed, judge)
}
