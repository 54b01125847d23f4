//! Medians and quantiles.

use ndkeel::ErrorKind::{Axis as BadAxis, InvalidArgument};
use ndkeel::{DType, KeepDims, Order};

use super::order::ranked;
use super::reductions::{fold_lanes, judge_fold, reduction};
use super::shapes::array;
use crate::data::{Fill, TestLayout, Value, epsilon, input};
use crate::model::Coverage::{FullOne, SpreadF32};
use crate::model::Wanted::{self, Exactly, Near};
use crate::model::{OpSpec, SamplePlan, Trial, Verdict};

pub fn specs() -> Vec<OpSpec> {
    let one = reduction!(REAL_FLOATS, |call, a, axes| a.quantile(call.sample.scalars[0], axes));
    let several = reduction!(REAL_FLOATS, |call, a, axes| a.quantiles(&call.sample.scalars, axes));
    vec![
        OpSpec::new("median", reduction!(REAL_FLOATS, |a, axes| a.median(axes)), plan_median, |trial| {
            judge_fold(trial, trial.dtype(), &median)
        }),
        OpSpec::new(
            "quantile",
            one,
            |plan| plan_quantiles(plan, &[0.3]),
            |trial| judge_fold(trial, trial.dtype(), &|dtype, lane| quantile(dtype, lane, trial.sample.scalars[0])),
        ),
        OpSpec::new("quantiles", several, |plan| plan_quantiles(plan, &[0.5, 0.0, 1.0, 0.99, 0.25]), judge_quantiles),
    ]
}

fn plan_lanes(plan: &mut SamplePlan, fractions: &[f64]) {
    for shape in [[5, 37], [37, 6], [3, 1], [3, 2], [3, 0], [0, 3]] {
        plan.add(SpreadF32, [input(&shape)]).axes(&[-1]).scalars(fractions);
    }
    plan.add(SpreadF32, [input(&[9, 40]).fill(Fill::Whole(-2, 2)).plant(50, f64::NAN)]).axes(&[0]).scalars(fractions);
    for (axes, keep_dims) in [(&[2, 0][..], true), (&[0, 1, 2], false), (&[], false)] {
        plan.add(SpreadF32, [input(&[3, 4, 5])]).axes(axes).keep_dims(keep_dims).scalars(fractions);
    }
    for layout in TestLayout::VIEWS {
        plan.add(FullOne, [input(&[3, 35, 37]).layout(layout)]).axes(&[1]).scalars(fractions);
    }
    plan.add(FullOne, [input(&[100_003])]).axes(&[0]).scalars(fractions);
    plan.add(SpreadF32, [input(&[])]).axes(&[]).scalars(fractions);
    plan.add(SpreadF32, [input(&[3])]).axes(&[1]).scalars(fractions).fails(BadAxis);
}

fn plan_median(plan: &mut SamplePlan) {
    plan_lanes(plan, &[]);
    for len in [1, 2, 3] {
        plan.add(SpreadF32, [input(&[108, len]).fill(Fill::Specials(0))]).axes(&[1]);
    }
    plan.add(SpreadF32, [input(&[4]).fill(Fill::Between(2e38, 3e38))]).axes(&[0]);
}

fn plan_quantiles(plan: &mut SamplePlan, fractions: &[f64]) {
    plan_lanes(plan, fractions);
    for fraction in [-0.1, 1.1, f64::NAN] {
        plan.add(SpreadF32, [input(&[3])]).axes(&[0]).scalars(&[fraction]).fails(InvalidArgument);
    }
    if fractions.len() > 1 {
        plan.add(SpreadF32, [input(&[3, 4])]).axes(&[0]).scalars(&[]);
    }
}

/// The lane in order, or `None` if it is empty or holds NaN.
fn sorted(lane: &[Value]) -> Option<Vec<f64>> {
    let sorted: Vec<_> = ranked(lane, Order::Ascending).iter().map(|(_, value)| value.real()).collect();
    (!sorted.last()?.is_nan()).then_some(sorted)
}

fn median(_: DType, lane: &[Value]) -> Wanted {
    Exactly(sorted(lane).map_or(f64::NAN, |x| x[(x.len() - 1) / 2].midpoint(x[x.len() / 2])).into())
}

fn quantile(dtype: DType, lane: &[Value], fraction: f64) -> Wanted {
    let Some(x) = sorted(lane) else { return Exactly(f64::NAN.into()) };
    let place = fraction * (x.len() - 1) as f64;
    let [low, high] = [place.floor(), place.ceil()].map(|at| x[Value::Real(at).position()]);
    let slack = if low == high { 0.0 } else { 2.0 * epsilon(dtype) * (low.abs() + high.abs()) };
    Near((low + (high - low) * place.fract()).into(), slack)
}

fn judge_quantiles(trial: &Trial) -> Verdict {
    let (fractions, (shape, lanes)) = (&trial.sample.scalars, fold_lanes(trial));
    let wanted = fractions.iter().flat_map(|&q| lanes.iter().map(move |lane| quantile(trial.dtype(), lane, q)));
    trial.expect(0, trial.dtype(), &array(&[&[fractions.len()], &shape[..]].concat(), wanted))
}
