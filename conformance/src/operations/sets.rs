//! Distinct values, and of looking values up.

use std::cmp::Ordering;

use ndkeel::Order::Ascending;
use ndkeel::{DType, ErrorKind, Side};

use super::formulas::truth;
use super::order::{KEYS, precedence};
use super::shapes::array;
use crate::data::{Fill, TestLayout, Value, input};
use crate::model::Coverage::{FullOne, Quick, QuickOne, Spread, SpreadF32};
use crate::model::Wanted::{self, Bits, Near};
use crate::model::{OpSpec, SamplePlan, Trial, Verdict, typed};

#[derive(Clone, Copy)]
enum UniqueOutput {
    Values,
    Indices,
    Inverse,
    Counts,
}

pub fn specs() -> Vec<OpSpec> {
    use UniqueOutput::*;
    let values = typed!(ALL, |call, a| a.unique_values());
    let counts = typed!(ALL, |call, a| a.unique_counts().map(|it| (it.values, it.counts)));
    let inverse = typed!(ALL, |call, a| a.unique_inverse().map(|it| (it.values, it.inverse_indices)));
    let all =
        typed!(ALL, |call, a| a.unique_all().map(|it| ((it.values, it.indices), (it.inverse_indices, it.counts))));
    let search = typed!(ORDERED, |call, sorted, values| sorted.searchsorted(values, call.sample.side));
    vec![
        OpSpec::new("unique_values", values, plan_values, |trial| judge_unique(trial, &[Values])).with_fast_path(),
        OpSpec::new("unique_counts", counts, plan_runs, |trial| judge_unique(trial, &[Values, Counts])),
        OpSpec::new("unique_inverse", inverse, plan_runs, |trial| judge_unique(trial, &[Values, Inverse])),
        OpSpec::new("unique_all", all, plan_runs, |trial| judge_unique(trial, &[Values, Indices, Inverse, Counts])),
        OpSpec::new("searchsorted", search, plan_search, judge_search),
        OpSpec::new("isin", typed!(ALL, |call, a, set| a.isin(set)), plan_isin, |trial| {
            trial.expect(0, DType::Bool, &trial.inputs[0].values.map(|x| truth(trial.inputs[1].flat().contains(x))))
        }),
    ]
}

fn plan_values(plan: &mut SamplePlan) {
    plan.add(Quick, [input(&[7, 50]).fill(Fill::Whole(-40, 40))]);
    plan.add(Spread, [input(&[6]).fill(Fill::Given(vec![0.0, f64::NAN, 2.0, f64::NAN, 2.0, 1.0]))]);
    for keys in KEYS {
        plan.add(Spread, [input(&[5000]).fill(keys)]);
    }
    for layout in TestLayout::VIEWS {
        plan.add(QuickOne, [input(&[35, 37]).layout(layout).fill(Fill::Whole(0, 500))]);
    }
    // CUDA compresses in tiles of 16,384, and links 32 of them under a node.
    plan.add(QuickOne, [input(&[16_386]).fill(Fill::Ramp(-1))]);
    plan.add(FullOne, [input(&[600_000]).fill(Fill::Bits)]);
    plan.add(FullOne, [input(&[300_000]).fill(Fill::Whole(0, 100_000))]);
    for shape in [&[][..], &[1], &[2, 0]] {
        plan.add(QuickOne, [input(shape)]);
    }
}

fn plan_runs(plan: &mut SamplePlan) {
    plan.add(SpreadF32, [input(&[7, 50]).fill(Fill::Whole(-4, 4))]);
    for keys in KEYS {
        plan.add(SpreadF32, [input(&[500]).fill(keys)]);
    }
    for layout in TestLayout::VIEWS {
        plan.add(FullOne, [input(&[35, 37]).layout(layout).fill(Fill::Whole(0, 50))]);
    }
    plan.add(FullOne, [input(&[100_000]).fill(Fill::Whole(0, 30_000))]);
    for shape in [&[][..], &[2, 0]] {
        plan.add(SpreadF32, [input(shape)]);
    }
}

/// The order of `unique`: complex values by their real and then their imaginary part, and all NaNs equal and last.
fn lexical(a: Value, b: Value) -> Ordering {
    if a.is_nan() || b.is_nan() {
        return a.is_nan().cmp(&b.is_nan());
    }
    precedence(a, b, Ascending).then(precedence(a.complex().im.into(), b.complex().im.into(), Ascending))
}

fn judge_unique(trial: &Trial, fields: &[UniqueOutput]) -> Verdict {
    let (shape, keys) = (trial.inputs[0].shape(), trial.inputs[0].flat());
    let mut order: Vec<_> = (0..keys.len()).collect();
    order.sort_by(|&a, &b| lexical(keys[a], keys[b]));
    let runs: Vec<_> = order.chunk_by(|&a, &b| lexical(keys[a], keys[b]).is_eq()).collect();
    let mut inverse = vec![0usize; keys.len()];
    runs.iter().enumerate().for_each(|(number, run)| run.iter().for_each(|&at| inverse[at] = number));
    let of_runs = |model: &dyn Fn(&[usize]) -> Wanted| array(&[runs.len()], runs.iter().map(|run| model(run)));
    fields.iter().enumerate().try_for_each(|(place, field)| match field {
        UniqueOutput::Values => trial.expect(place, trial.dtype(), &of_runs(&|run| Near(keys[run[0]], 0.0))),
        UniqueOutput::Indices => trial.expect(place, DType::I64, &of_runs(&|run| Bits(run[0].into()))),
        UniqueOutput::Inverse => {
            trial.expect(place, DType::I64, &array(shape, inverse.iter().map(|&run| Bits(run.into()))))
        }
        UniqueOutput::Counts => trial.expect(place, DType::I64, &of_runs(&|run| Bits(run.len().into()))),
    })
}

fn plan_search(plan: &mut SamplePlan) {
    let sorted = |len, fill| input(&[len]).fill(Fill::Sorted(Box::new(fill)));
    for side in [Side::Left, Side::Right] {
        for len in [20, 0, 1, 2, 3, 31, 32, 33] {
            plan.add(SpreadF32, [sorted(len, Fill::Whole(0, 12)), input(&[3, 37]).fill(Fill::Whole(-1, 13))])
                .side(side);
        }
        plan.add(SpreadF32, [sorted(150, Fill::Specials(0)), input(&[99]).fill(Fill::Specials(0))]).side(side);
        plan.add(FullOne, [sorted(70_001, Fill::Hashed), input(&[100])]).side(side);
    }
    for layout in TestLayout::VIEWS {
        plan.add(FullOne, [sorted(50, Fill::Hashed).layout(layout), input(&[35, 37]).layout(layout)]);
    }
    for shape in [&[][..], &[2, 0]] {
        plan.add(SpreadF32, [sorted(5, Fill::Hashed), input(shape)]);
        plan.add(SpreadF32, [input(shape), input(&[3])]).fails(ErrorKind::Shape);
    }
}

fn judge_search(trial: &Trial) -> Verdict {
    let counts = if trial.sample.side == Side::Left { Ordering::is_lt } else { Ordering::is_le };
    let place = |value| trial.inputs[0].flat().iter().filter(|&&key| counts(lexical(key, value))).count();
    trial.expect(0, DType::I64, &trial.inputs[1].values.mapv(|value| Bits(place(value).into())))
}

fn plan_isin(plan: &mut SamplePlan) {
    let few = |shape: &[usize]| input(shape).fill(Fill::Whole(-4, 4));
    for set in [&[2, 9][..], &[], &[0]] {
        plan.add(SpreadF32, [few(&[5, 37]), few(set)]);
    }
    for len in [7, 150] {
        plan.add(SpreadF32, [input(&[150]).fill(Fill::Specials(0)), input(&[len]).fill(Fill::Specials(0))]);
    }
    for layout in TestLayout::VIEWS {
        plan.add(FullOne, [few(&[35, 37]).layout(layout), few(&[3, 2]).layout(layout)]);
    }
    for shape in [&[][..], &[2, 0]] {
        plan.add(SpreadF32, [few(shape), few(&[5])]);
    }
}
