//! The records of running sums and products.

use ndkeel::ErrorKind;

use super::Reach::{Lead, Once, Rare};
use super::reductions::{Accumulator, FACTORS, Fills, Product, Sum, TERMS, widened, with_reach};
use super::shapes::{map_lanes, resolve};
use super::{Operation, Plan, Typed, sizes};
use crate::case::Trial;
use crate::data::{Fill, Layout, Value, input};
use crate::typed;
use crate::verdict::Verdict;

pub fn records() -> Vec<Operation> {
    let sum_from_zero = typed!(ALL, |call, a| a.cumulative_sum_with_initial(call.sample.axis()));
    let product_from_one = typed!(ALL, |call, a| a.cumulative_prod_with_initial(call.sample.axis()));
    vec![
        scan::<Sum>("cumulative_sum", typed!(ALL, |call, a| a.cumulative_sum(call.sample.axis())), TERMS),
        scan::<Product>("cumulative_prod", typed!(ALL, |call, a| a.cumulative_prod(call.sample.axis())), FACTORS),
        Operation::new("cumulative_sum_with_initial", sum_from_zero, plan_initial, |it| judge_scan::<Sum>(it, true)),
        Operation::new("cumulative_prod_with_initial", product_from_one, plan_initial, |trial| {
            judge_scan::<Product>(trial, true)
        }),
    ]
}

fn scan<A: Accumulator>(name: &'static str, typed: Typed, fills: Fills) -> Operation {
    Operation::new(name, typed, move |plan| plan_scan(plan, fills), |trial| judge_scan::<A>(trial, false))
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

fn plan_initial(plan: &mut Plan) {
    for axis in [0, -1] {
        plan.add(Lead, [input(&[5, 37]).fill(Fill::Factors)]).axes(&[axis]);
        plan.add(Rare, [input(&[35, 37]).fill(Fill::Factors).layout(Layout::Transposed)]).axes(&[axis]);
        plan.add(Lead, [input(&[0, 3])]).axes(&[axis]);
    }
    plan.add(Lead, [input(&[])]).axes(&[0]).fails(ErrorKind::Axis);
}

fn plan_scan(plan: &mut Plan, fills: Fills) {
    for (reach, shape) in sizes::SCANS.iter() {
        for (reach, fill) in with_reach(reach, shape.iter().product(), fills(shape[1])) {
            plan.add(reach, [input(&shape).fill(fill)]).axes(&[1]);
        }
    }
    let operand = |shape: &[usize]| input(shape).fill(fills(1).swap_remove(0));
    for len in 1..=33 {
        plan.add(Rare, [operand(&[67, len])]).axes(&[-1]);
    }
    for layout in Layout::VIEWS {
        plan.add(Once, [operand(&[3, 35, 37]).layout(layout)]).axes(&[2]);
        plan.add(Rare, [operand(&[3, 35, 37]).layout(layout)]).axes(&[0]);
        plan.add(Rare, [operand(&[3, 5000]).layout(layout)]).axes(&[1]);
    }
    for axis in [0, 1] {
        plan.add(Once, [input(&[0, 3])]).axes(&[axis]);
    }
    plan.add(Once, [input(&[])]).axes(&[0]).fails(ErrorKind::Axis);
}
