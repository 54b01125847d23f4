//! The records of factorizations and solvers. Signs and phases differ between devices, so factors are judged by their
//! residuals, on the host and in `f64`.

mod composed;
mod eig;
mod einsum;
mod jacobi;
mod judges;
mod member;
mod norms;
mod plans;
mod products;

use ndkeel::linalg::{self, Factors};

use self::judges::{cholesky, cond, det, eigh, eigvalsh, inv, lstsq, qr, slogdet, solve, svd, svd_truncated, svdvals};
use self::member::{Member, Signature};
use self::plans::Family;
use super::{Operation, Typed};
use crate::typed;
use crate::verdict::Verdict;

pub fn records() -> Vec<Operation> {
    let built_on_them = composed::records().into_iter().chain(norms::records());
    factorizations().into_iter().chain(built_on_them).chain(products::records()).chain(einsum::records()).collect()
}

fn factorizations() -> Vec<Operation> {
    use Family::{Cholesky, Condition, Determinant, Eigen, GeneralEigen, Inverse, LeastSquares, Orthogonal, Solve};
    let sketched = typed!(FLOATS, |call, a| linalg::svd_truncated(a, call.sample.k));
    let eig_each = typed!(FLOATS, |call, a| linalg::eig_each(a).map(|it| ((it.value.values, it.value.vectors), it.ok)));
    vec![
        record("solve", Solve, typed!(FLOATS, |call, a, b| linalg::solve(a, b)), solve),
        record("solve_each", Solve, typed!(FLOATS, |call, a, b| linalg::solve_each(a, b)), solve),
        record("inv", Inverse, typed!(FLOATS, |call, a| linalg::inv(a)), inv),
        record("inv_each", Inverse, typed!(FLOATS, |call, a| linalg::inv_each(a)), inv),
        record("det", Determinant, typed!(FLOATS, |call, a| linalg::det(a)), det),
        record(
            "slogdet",
            Determinant,
            typed!(FLOATS, |call, a| linalg::slogdet(a).map(|it| (it.sign, it.logabsdet))),
            slogdet,
        ),
        record("cholesky", Cholesky, typed!(FLOATS, |call, a| linalg::cholesky(a)), cholesky),
        record("cholesky_each", Cholesky, typed!(FLOATS, |call, a| linalg::cholesky_each(a)), cholesky),
        record("qr", Orthogonal, typed!(FLOATS, |call, a| linalg::qr(a)), |it| qr(it, false)),
        record("qr_full", Orthogonal, typed!(FLOATS, |call, a| linalg::qr_with(a, Factors::Full)), |it| qr(it, true)),
        record("qr_each", Orthogonal, typed!(FLOATS, |call, a| linalg::qr_each(a)), |it| qr(it, false)),
        record("eigh", Eigen, typed!(FLOATS, |call, a| linalg::eigh(a)), eigh),
        record("eigh_each", Eigen, typed!(FLOATS, |call, a| linalg::eigh_each(a)), eigh),
        record("eigvalsh", Eigen, typed!(FLOATS, |call, a| linalg::eigvalsh(a)), eigvalsh),
        record(
            "eig",
            GeneralEigen,
            typed!(FLOATS, |call, a| linalg::eig(a).map(|it| (it.values, it.vectors))),
            eig::eig,
        ),
        record("eig_each", GeneralEigen, eig_each, eig::eig),
        record("eigvals", GeneralEigen, typed!(FLOATS, |call, a| linalg::eigvals(a)), eig::eigvals),
        record("svd", Orthogonal, typed!(FLOATS, |call, a| linalg::svd(a)), |it| svd(it, false)),
        record("svd_full", Orthogonal, typed!(FLOATS, |call, a| linalg::svd_with(a, Factors::Full)), |it| {
            svd(it, true)
        }),
        record("svd_each", Orthogonal, typed!(FLOATS, |call, a| linalg::svd_each(a)), |it| svd(it, false)),
        record("svdvals", Orthogonal, typed!(FLOATS, |call, a| linalg::svdvals(a)), svdvals),
        record("cond", Condition, typed!(FLOATS, |call, a| linalg::cond(a)), cond),
        record("lstsq", LeastSquares, typed!(FLOATS, |call, a, b| linalg::lstsq(a, b)), lstsq),
        record("lstsq_each", LeastSquares, typed!(FLOATS, |call, a, b| linalg::lstsq_each(a, b)), lstsq),
        record("svd_truncated", Family::Truncated, sketched, svd_truncated),
    ]
}

fn record(name: &'static str, family: Family, typed: Typed, judge: fn(&Member) -> Verdict) -> Operation {
    let signature = Signature { family, has_verdicts: name.ends_with("_each"), is_full: name.ends_with("_full") };
    Operation::new(name, typed, move |plan| signature.plan(plan), move |trial| signature.judge(trial, judge))
}
