//! Norms other than the Euclidean one.

use ndkeel::linalg::{self, MatrixNorm};
use ndkeel::ndarray::Axis;
use ndkeel::{DType, ErrorKind};

use super::family::{Family, LinalgForm};
use super::jacobi::singular_values;
use super::matrix_trial::MatrixTrial;
use crate::data::Spectrum::{Huge, Random, Tiny, Zero};
use crate::data::{Fill, Structure, TestLayout, frobenius_norm, input};
use crate::model::Coverage::{Full, QuickOne, Spread};
use crate::model::{OpSpec, SamplePlan, Trial, Verdict, Wanted, typed};
use crate::operations::shapes::{map_lanes, resolve};

const ORDERS: [f64; 11] = [0.0, 1.0, 2.0, 3.0, 0.5, 400.0, 1e300, f64::INFINITY, -1.0, -2.5, f64::NEG_INFINITY];

/// The norms, indexed by a sample's `k`.
const NORMS: [MatrixNorm; 8] = {
    use MatrixNorm::*;
    [Frobenius, MaxColumnSum, MinColumnSum, MaxRowSum, MinRowSum, Nuclear, MaxSingularValue, MinSingularValue]
};

pub fn specs() -> [OpSpec; 2] {
    let of_vectors = typed!(FLOATS, |call, a| linalg::vector_norm_with(a, &call.sample.axes, call.sample.scalars[0]));
    let of_matrices = typed!(FLOATS, |call, a| match call.sample.k {
        0 => linalg::matrix_norm(a),
        k => linalg::matrix_norm_with(a, NORMS[k]),
    });
    let judge_matrices = |trial: &Trial| LinalgForm::plain(Family::Rank).judge(trial, judge_matrix);
    [
        OpSpec::new("vector_norm_with", of_vectors, plan_vectors, judge_vectors),
        OpSpec::new("matrix_norm", of_matrices, plan_matrices, judge_matrices),
    ]
    .map(|spec| spec.quick_only_for(&[DType::F32]))
}

fn plan_vectors(plan: &mut SamplePlan) {
    for ord in ORDERS {
        for spectrum in [Random, Huge, Tiny] {
            let operand = input(&[3, 40]).fill(Fill::Matrices(Structure::General, spectrum));
            plan.add(Spread, [operand]).axes(&[-1]).scalars(&[ord]);
        }
        let special = input(&[5, 4]).plant(1, f64::NAN).plant(6, f64::INFINITY).plant_run(11..16, 0.0);
        plan.add(Spread, [special]).axes(&[1]).scalars(&[ord]);
        plan.add(Full, [input(&[4, 3, 5])]).axes(&[2, 0]).scalars(&[ord]);
        plan.add(QuickOne, [input(&[0, 3])]).axes(&[1]).scalars(&[ord]);
        let of_nothing = plan.add(QuickOne, [input(&[2, 0])]).axes(&[1]).scalars(&[ord]);
        if ord == f64::NEG_INFINITY {
            of_nothing.fails(ErrorKind::Shape);
        }
    }
    for layout in TestLayout::VIEWS {
        plan.add(QuickOne, [input(&[3, 40]).layout(layout)]).axes(&[1]).scalars(&[3.0]);
    }
    plan.add(QuickOne, [input(&[3])]).axes(&[0]).scalars(&[f64::NAN]).fails(ErrorKind::InvalidArgument);
    plan.add(QuickOne, [input(&[3])]).axes(&[1]).scalars(&[1.0]).fails(ErrorKind::Axis);
}

/// The norm of magnitudes. A norm of norms is the norm of the whole, for every order but 0.
fn norm_of_order(sizes: &[f64], ord: f64) -> f64 {
    let (largest, least) = sizes.iter().fold((0.0, f64::INFINITY), |(high, low), x| (x.max(high), x.min(low)));
    let unit = if ord > 0.0 { largest } else { least };
    match ord {
        _ if sizes.iter().any(|x| x.is_nan()) => f64::NAN,
        _ if ord.is_infinite() || unit == 0.0 || unit.is_infinite() => unit,
        _ => unit * sizes.iter().map(|x| (x / unit).powf(ord)).sum::<f64>().powf(ord.recip()),
    }
}

fn judge_vectors(trial: &Trial) -> Verdict {
    let (ord, dtype, shape) = (trial.sample.scalars[0], trial.dtype().real(), trial.inputs[0].shape());
    let mut axes: Vec<_> = trial.sample.axes.iter().map(|&axis| resolve(axis, shape.len())).collect();
    axes.sort_unstable();
    let mut norms =
        trial.inputs[0].values.mapv(|x| if ord == 0.0 { f64::from(!x.is_zero()) } else { x.complex().norm() });
    for &axis in axes.iter().rev() {
        let measure = |lane: &[f64]| vec![if ord == 0.0 { lane.iter().sum() } else { norm_of_order(lane, ord) }];
        norms = map_lanes(norms.view(), axis, 1, &measure).remove_axis(Axis(axis));
    }
    // A root below 1 magnifies the error of the sum.
    let epsilons = if ord == 0.0 { 0.0 } else { 12.0 / ord.abs().min(1.0) };
    trial.expect(0, dtype, &norms.mapv(|norm| Wanted::within_epsilons(norm.into(), epsilons, dtype)))
}

fn plan_matrices(plan: &mut SamplePlan) {
    for (k, norm) in NORMS.into_iter().enumerate() {
        for (shape, spectrum) in [([2, 9, 5], Random), ([2, 3, 5], Huge), ([2, 5, 5], Tiny), ([2, 5, 5], Zero)] {
            plan.add(Spread, [input(&shape).fill(Fill::Matrices(Structure::General, spectrum))]).k(k);
        }
        plan.add(Full, [input(&[40, 33])]).k(k);
        plan.add(QuickOne, [input(&[2, 9, 5]).layout(TestLayout::VIEWS[k])]).k(k);
        plan.add(QuickOne, [input(&[0, 5, 5])]).k(k);
        plan.add(QuickOne, [input(&[5])]).k(k).fails(ErrorKind::Shape);
        let spoilt = plan.add(QuickOne, [input(&[2, 5, 5]).plant(30, f64::NAN)]).k(k);
        if matches!(norm, MatrixNorm::Nuclear | MatrixNorm::MaxSingularValue | MatrixNorm::MinSingularValue) {
            spoilt.fails_at(ErrorKind::NonFinite, 1);
        }
        let without_rows = plan.add(QuickOne, [input(&[2, 0, 3])]).k(k);
        if matches!(norm, MatrixNorm::MinRowSum | MatrixNorm::MinSingularValue) {
            without_rows.fails(ErrorKind::Shape);
        }
    }
}

fn judge_matrix(it: &MatrixTrial) -> Verdict {
    let sizes = it.a.map(|z| z.norm());
    let columns: Vec<f64> = sizes.column_iter().map(|column| column.sum()).collect();
    let rows: Vec<f64> = sizes.row_iter().map(|row| row.sum()).collect();
    let (values, ord) = match NORMS[it.trial.sample.k] {
        MatrixNorm::MaxColumnSum => (columns, f64::INFINITY),
        MatrixNorm::MinColumnSum => (columns, f64::NEG_INFINITY),
        MatrixNorm::MaxRowSum => (rows, f64::INFINITY),
        MatrixNorm::MinRowSum => (rows, f64::NEG_INFINITY),
        MatrixNorm::Nuclear => (singular_values(&it.a), 1.0),
        MatrixNorm::MaxSingularValue => (singular_values(&it.a), f64::INFINITY),
        MatrixNorm::MinSingularValue => (singular_values(&it.a), f64::NEG_INFINITY),
        _ => (singular_values(&it.a), 2.0),
    };
    let wanted = norm_of_order(&values, ord);
    super::judges::expect_scalar(it, 0, wanted.into(), it.tolerance() * frobenius_norm(&it.a).max(wanted))
}
