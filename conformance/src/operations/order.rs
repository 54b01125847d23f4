//! The records of sorting and selection.

use std::cmp::Ordering;

use ndkeel::Order::{self, Ascending, Descending};
use ndkeel::{DType, ErrorKind};

use super::Reach::{Always, Once, Rare, Spread};
use super::shapes::{map_lanes, resolve};
use super::{Operation, Plan, sizes};
use crate::case::Trial;
use crate::compare::Wanted::Bits;
use crate::data::{Fill, Layout, Value, input};
use crate::typed;
use crate::verdict::Verdict;

/// Few distinct keys show an unstable sort, and runs that are in order already take shortcuts.
pub(super) const KEYS: [Fill; 6] =
    [Fill::Whole(-2, 2), Fill::Spiked(2), Fill::Specials(0), Fill::Whole(7, 7), Fill::Ramp(1), Fill::Ramp(-1)];

pub fn records() -> Vec<Operation> {
    let sort = typed!(ORDERED, |call, a| a.sort_with(call.sample.axis(), call.sample.order));
    let argsort = typed!(ORDERED, |call, a| a.argsort_with(call.sample.axis(), call.sample.order));
    let top_k = typed!(ORDERED, |call, a| a.top_k(call.sample.k, call.sample.axis(), call.sample.order));
    vec![
        Operation::new("sort", sort, plan_sort, |trial| judge_ranking(trial, None, Some(0), None)),
        Operation::new("argsort", argsort, plan_sort, |trial| judge_ranking(trial, None, None, Some(0))),
        Operation::new("top_k", top_k, plan_top_k, |trial| {
            judge_ranking(trial, Some(trial.sample.k), Some(0), Some(1))
        }),
    ]
}

pub(super) fn precedence(a: Value, b: Value, order: Order) -> Ordering {
    match a.compare(b) {
        Some(ordering) if order == Descending => ordering.reverse(),
        Some(ordering) => ordering,
        None => a.is_nan().cmp(&b.is_nan()),
    }
}

/// The keys with their positions, stably sorted.
pub(super) fn ranked(keys: &[Value], order: Order) -> Vec<(usize, Value)> {
    let mut pairs: Vec<_> = keys.iter().copied().enumerate().collect();
    pairs.sort_by(|a, b| precedence(a.1, b.1, order));
    pairs
}

/// `values` and `indices` are the places of those outputs.
fn judge_ranking(trial: &Trial, k: Option<usize>, values: Option<usize>, indices: Option<usize>) -> Verdict {
    let keys = trial.inputs[0].values.view();
    let axis = resolve(trial.sample.axis(), keys.ndim());
    let k = k.unwrap_or(keys.shape()[axis]);
    let pairs = map_lanes(keys, axis, k, &|lane| ranked(lane, trial.sample.order)[..k].to_vec());
    indices.map_or(Ok(()), |place| trial.expect(place, DType::I64, &pairs.mapv(|(index, _)| Bits(index.into()))))?;
    values.map_or(Ok(()), |place| trial.expect(place, trial.dtype(), &pairs.mapv(|(_, key)| Bits(key))))
}

fn plan_sort(plan: &mut Plan) {
    for (reach, shape) in sizes::SORTS.iter() {
        plan.add(reach, [input(&shape).fill(Fill::Bits)]).axes(&[-1]).order(Ascending);
        plan.add(reach.max(Spread), [input(&shape).fill(Fill::Spiked(3))]).axes(&[-1]).order(Descending);
        plan.add(reach.max(Spread), [input(&shape).fill(Fill::Whole(-2, 2))]).axes(&[-1]).order(Ascending);
    }
    for (reach, len) in [(Spread, 200), (Spread, 5000), (Rare, 70_000)] {
        for (keys, order) in KEYS.iter().flat_map(|keys| [(keys, Ascending), (keys, Descending)]) {
            plan.add(reach, [input(&[len]).fill(keys.clone())]).axes(&[0]).order(order);
        }
    }
    for len in [10, 100, 5000] {
        plan.add(Always, [input(&[len]).fill(Fill::Ramp(1)).plant_run(0..6, -f64::NAN)]).axes(&[0]);
    }
    for layout in Layout::VIEWS {
        plan.add(Once, [input(&[3, 35, 37]).layout(layout)]).axes(&[1]);
        plan.add(Rare, [input(&[2, 4100]).layout(layout)]).axes(&[1]);
    }
    for axis in [0, 1] {
        plan.add(Once, [input(&[0, 3])]).axes(&[axis]);
    }
    plan.add(Once, [input(&[])]).axes(&[0]).fails(ErrorKind::Axis);
}

fn plan_top_k(plan: &mut Plan) {
    for (reach, [rows, len, k]) in sizes::SELECTIONS.iter() {
        plan.add(reach, [input(&[rows, len]).fill(Fill::Bits)]).k(k).axes(&[1]).order(Descending);
        for (keys, order) in [(Fill::Whole(-2, 2), Ascending), (Fill::Spiked(3), Descending), (Fill::Hashed, Ascending)]
        {
            plan.add(reach.max(Spread), [input(&[rows, len]).fill(keys)]).k(k).axes(&[1]).order(order);
        }
    }
    for (keys, order) in KEYS.iter().flat_map(|keys| [(keys, Ascending), (keys, Descending)]) {
        plan.add(Spread, [input(&[3000]).fill(keys.clone())]).k(2900).axes(&[0]).order(order);
        plan.add(Rare, [input(&[2, 70_000]).fill(keys.clone())]).k(20).axes(&[1]).order(order);
    }
    plan.add(Spread, [input(&[4]).fill(Fill::Whole(1, 1))]).k(2).axes(&[0]).order(Descending);
    for layout in Layout::VIEWS {
        plan.add(Once, [input(&[3, 35, 37]).layout(layout)]).k(4).axes(&[1]);
    }
    plan.add(Once, [input(&[3, 5])]).k(0).axes(&[1]);
    plan.add(Once, [input(&[0, 5])]).k(2).axes(&[1]);
    plan.add(Once, [input(&[3, 5])]).k(6).axes(&[1]).fails(ErrorKind::InvalidArgument);
    plan.add(Once, [input(&[3, 5])]).k(1).axes(&[-3]).fails(ErrorKind::Axis);
}
