//! Running sums and products.

use ndkeel::ndarray::Axis;
use ndkeel::{DType, ErrorKind};

use super::accumulator::Accumulator;
use super::product::{self, ProductModel};
use super::reductions::{FACTORS, Fills, SumModel, TERMS, widened, with_coverage};
use super::shapes::{map_lanes, resolve};
use super::sizes;
use crate::data::{Fill, TestLayout, Value, input};
use crate::model::Coverage::{Full, FullOne, Quick, QuickOne, SpreadF32};
use crate::model::{OpSpec, SamplePlan, Trial, Verdict, ensure, typed};

pub fn specs() -> Vec<OpSpec> {
    let sum_from_zero = typed!(ALL, |call, a| a.cumulative_sum_with_initial(call.sample.axis()));
    let product_from_one = typed!(ALL, |call, a| a.cumulative_prod_with_initial(call.sample.axis()));
    let sum = typed!(ALL, |call, a| a.cumulative_sum(call.sample.axis()));
    let product = typed!(ALL, |call, a| a.cumulative_prod(call.sample.axis()));
    vec![
        OpSpec::new("cumulative_sum", sum, |plan| plan_scan(plan, TERMS), judge_sum).also(plan_weights),
        OpSpec::new(
            "cumulative_prod",
            product,
            |plan| plan_scan(plan, FACTORS),
            |it| judge_scan::<ProductModel>(it, false),
        )
        .also(product::plan_order),
        OpSpec::new("cumulative_sum_with_initial", sum_from_zero, plan_initial, |it| judge_scan::<SumModel>(it, true)),
        OpSpec::new("cumulative_prod_with_initial", product_from_one, plan_initial, |trial| {
            judge_scan::<ProductModel>(trial, true)
        }),
    ]
}

/// Until a lane has a negative value, its sums must also never fall, nor rise at a zero.
fn judge_sum(trial: &Trial) -> Verdict {
    judge_scan::<SumModel>(trial, false)?;
    if !trial.dtype().is_float() {
        return Ok(());
    }
    let (terms, sums) = (&trial.inputs[0].values, &trial.outputs[0].values);
    let axis = Axis(resolve(trial.sample.axis(), terms.ndim()));
    for (lane, (terms, sums)) in terms.lanes(axis).into_iter().zip(sums.lanes(axis)).enumerate() {
        for part in [Value::real, |z: Value| z.complex().im] {
            for at in (0..terms.len()).take_while(|&at| part(terms[at]) >= 0.0).skip(1) {
                let [term, before, after] = [terms[at], sums[at - 1], sums[at]].map(part);
                let is_in_order = if term == 0.0 { after == before } else { after >= before };
                ensure!(is_in_order, "element {at} of lane {lane} is {term:?}, but takes {before:?} to {after:?}");
            }
        }
    }
    Ok(())
}

fn judge_scan<A: Accumulator>(trial: &Trial, with_initial: bool) -> Verdict {
    let values = trial.inputs[0].values.view();
    let axis = resolve(trial.sample.axis(), values.ndim());
    let running = |lane: &[Value]| {
        let mut accumulator = A::default();
        let initial = with_initial.then(|| accumulator.wanted(trial.dtype()));
        let step = |&value| {
            accumulator.push(value);
            accumulator.wanted(trial.dtype())
        };
        initial.into_iter().chain(lane.iter().map(step)).collect()
    };
    let len = values.shape()[axis] + usize::from(with_initial);
    trial.expect(0, widened(trial.dtype()), &map_lanes(values.view(), axis, len, &running))
}

fn plan_initial(plan: &mut SamplePlan) {
    for axis in [0, -1] {
        plan.add(SpreadF32, [input(&[5, 37]).fill(Fill::Factors)]).axes(&[axis]);
        plan.add(FullOne, [input(&[35, 37]).fill(Fill::Factors).layout(TestLayout::Transposed)]).axes(&[axis]);
        plan.add(SpreadF32, [input(&[0, 3])]).axes(&[axis]);
    }
    plan.add(SpreadF32, [input(&[])]).axes(&[0]).fails(ErrorKind::Axis);
}

/// Samples of weights that are not negative, whose running sums must never fall, at every size.
fn plan_weights(plan: &mut SamplePlan) {
    if !plan.dtype.is_float() {
        return;
    }
    plan.add(Quick, [input(&[81]).fill(Fill::RampThenZeros(0.9, 80))]).axes(&[0]);
    for (coverage, shape) in sizes::SCANS.iter().chain(sizes::SPLIT_SCANS.iter()) {
        // A dtype chosen by hash would usually be an integer, which has no such sample.
        let is_f32 = plan.dtype == DType::F32;
        if is_f32 || shape.iter().product::<usize>() < 2_000_000 {
            let is_quick = coverage == Quick || (is_f32 && coverage <= QuickOne);
            plan.add(if is_quick { Quick } else { Full }, [input(&shape).fill(Fill::Weights)]).axes(&[1]);
        }
    }
    for layout in TestLayout::VIEWS {
        for axis in [1, 2] {
            plan.add(Full, [input(&[3, 135, 137]).fill(Fill::Weights).layout(layout)]).axes(&[axis]);
        }
    }
}

fn plan_scan(plan: &mut SamplePlan, fills: Fills) {
    for (coverage, shape) in sizes::SCANS.iter() {
        for (coverage, fill) in with_coverage(coverage, shape.iter().product(), fills(shape[1])) {
            plan.add(coverage, [input(&shape).fill(fill)]).axes(&[1]);
        }
    }
    let operand = |shape: &[usize]| input(shape).fill(fills(1).swap_remove(0));
    for len in 1..=33 {
        plan.add(FullOne, [operand(&[67, len])]).axes(&[-1]);
    }
    for layout in TestLayout::VIEWS {
        plan.add(QuickOne, [operand(&[3, 35, 37]).layout(layout)]).axes(&[2]);
        plan.add(FullOne, [operand(&[3, 35, 37]).layout(layout)]).axes(&[0]);
        plan.add(FullOne, [operand(&[3, 5000]).layout(layout)]).axes(&[1]);
    }
    for axis in [0, 1] {
        plan.add(QuickOne, [input(&[0, 3])]).axes(&[axis]);
    }
    plan.add(QuickOne, [input(&[])]).axes(&[0]).fails(ErrorKind::Axis);
}
