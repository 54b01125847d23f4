//! The records of distinct values, and of looking values up.

use std::cmp::Ordering;

use ndkeel::Order::Ascending;
use ndkeel::{DType, ErrorKind, Side};

use super::Reach::{Always, Lead, Once, Rare, Spread};
use super::formulas::truth;
use super::order::{KEYS, precedence};
use super::shapes::array;
use super::{Operation, Plan};
use crate::case::Trial;
use crate::compare::Wanted::{self, Bits, Near};
use crate::data::{Fill, Layout, Value, input};
use crate::typed;
use crate::verdict::Verdict;

#[derive(Clone, Copy)]
enum Field {
    Values,
    Indices,
    Inverse,
    Counts,
}

pub fn records() -> Vec<Operation> {
    use Field::*;
    let values = typed!(ALL, |call, a| a.unique_values());
    let counts = typed!(ALL, |call, a| a.unique_counts().map(|it| (it.values, it.counts)));
    let inverse = typed!(ALL, |call, a| a.unique_inverse().map(|it| (it.values, it.inverse_indices)));
    let all =
        typed!(ALL, |call, a| a.unique_all().map(|it| ((it.values, it.indices), (it.inverse_indices, it.counts))));
    let search = typed!(ORDERED, |call, sorted, values| sorted.searchsorted(values, call.sample.side));
    vec![
        Operation::new("unique_values", values, plan_values, |trial| judge_unique(trial, &[Values])),
        Operation::new("unique_counts", counts, plan_runs, |trial| judge_unique(trial, &[Values, Counts])),
        Operation::new("unique_inverse", inverse, plan_runs, |trial| judge_unique(trial, &[Values, Inverse])),
        Operation::new("unique_all", all, plan_runs, |trial| judge_unique(trial, &[Values, Indices, Inverse, Counts])),
        Operation::new("searchsorted", search, plan_search, judge_search),
        Operation::new("isin", typed!(ALL, |call, a, members| a.isin(members)), plan_isin, |trial| {
            trial.expect(0, DType::Bool, &trial.inputs[0].values.map(|x| truth(trial.inputs[1].flat().contains(x))))
        }),
    ]
}

fn plan_values(plan: &mut Plan) {
    plan.add(Always, [input(&[7, 50]).fill(Fill::Whole(-40, 40))]);
    plan.add(Spread, [input(&[6]).fill(Fill::Given(vec![0.0, f64::NAN, 2.0, f64::NAN, 2.0, 1.0]))]);
    for keys in KEYS {
        plan.add(Spread, [input(&[5000]).fill(keys)]);
    }
    for layout in Layout::VIEWS {
        plan.add(Once, [input(&[35, 37]).layout(layout).fill(Fill::Whole(0, 500))]);
    }
    // CUDA compresses in tiles of 16,384, and links 32 of them under a node.
    plan.add(Once, [input(&[16_386]).fill(Fill::Ramp(-1))]);
    plan.add(Rare, [input(&[600_000]).fill(Fill::Bits)]);
    plan.add(Rare, [input(&[300_000]).fill(Fill::Whole(0, 100_000))]);
    for shape in [&[][..], &[1], &[2, 0]] {
        plan.add(Once, [input(shape)]);
    }
}

fn plan_runs(plan: &mut Plan) {
    plan.add(Lead, [input(&[7, 50]).fill(Fill::Whole(-4, 4))]);
    for keys in KEYS {
        plan.add(Lead, [input(&[500]).fill(keys)]);
    }
    for layout in Layout::VIEWS {
        plan.add(Rare, [input(&[35, 37]).layout(layout).fill(Fill::Whole(0, 50))]);
    }
    plan.add(Rare, [input(&[100_000]).fill(Fill::Whole(0, 30_000))]);
    for shape in [&[][..], &[2, 0]] {
        plan.add(Lead, [input(shape)]);
    }
}

/// Ascending, with complex values by their real and then their imaginary part, and with all NaNs equal and last.
fn lexical(a: Value, b: Value) -> Ordering {
    if a.is_nan() || b.is_nan() {
        return a.is_nan().cmp(&b.is_nan());
    }
    precedence(a, b, Ascending).then(precedence(a.complex().im.into(), b.complex().im.into(), Ascending))
}

fn judge_unique(trial: &Trial, fields: &[Field]) -> Verdict {
    let (shape, keys) = (trial.inputs[0].shape(), trial.inputs[0].flat());
    let mut order: Vec<_> = (0..keys.len()).collect();
    order.sort_by(|&a, &b| lexical(keys[a], keys[b]));
    let runs: Vec<_> = order.chunk_by(|&a, &b| lexical(keys[a], keys[b]).is_eq()).collect();
    let mut inverse = vec![0usize; keys.len()];
    runs.iter().enumerate().for_each(|(number, run)| run.iter().for_each(|&at| inverse[at] = number));
    let of_runs = |model: &dyn Fn(&[usize]) -> Wanted| array(&[runs.len()], runs.iter().map(|run| model(run)));
    fields.iter().enumerate().try_for_each(|(place, field)| match field {
        Field::Values => trial.expect(place, trial.dtype(), &of_runs(&|run| Near(keys[run[0]], 0.0))),
        Field::Indices => trial.expect(place, DType::I64, &of_runs(&|run| Bits(run[0].into()))),
        Field::Inverse => trial.expect(place, DType::I64, &array(shape, inverse.iter().map(|&run| Bits(run.into())))),
        Field::Counts => trial.expect(place, DType::I64, &of_runs(&|run| Bits(run.len().into()))),
    })
}

fn plan_search(plan: &mut Plan) {
    let sorted = |len, fill| input(&[len]).fill(Fill::Sorted(Box::new(fill)));
    for side in [Side::Left, Side::Right] {
        for len in [20, 0, 1, 2, 3, 31, 32, 33] {
            plan.add(Lead, [sorted(len, Fill::Whole(0, 12)), input(&[3, 37]).fill(Fill::Whole(-1, 13))]).side(side);
        }
        plan.add(Lead, [sorted(150, Fill::Specials(0)), input(&[99]).fill(Fill::Specials(0))]).side(side);
        plan.add(Rare, [sorted(70_001, Fill::Hashed), input(&[100])]).side(side);
    }
    for layout in Layout::VIEWS {
        plan.add(Rare, [sorted(50, Fill::Hashed).layout(layout), input(&[35, 37]).layout(layout)]);
    }
    for shape in [&[][..], &[2, 0]] {
        plan.add(Lead, [sorted(5, Fill::Hashed), input(shape)]);
        plan.add(Lead, [input(shape), input(&[3])]).fails(ErrorKind::Shape);
    }
}

fn judge_search(trial: &Trial) -> Verdict {
    let counts = if trial.sample.side == Side::Left { Ordering::is_lt } else { Ordering::is_le };
    let place = |value| trial.inputs[0].flat().iter().filter(|&&key| counts(lexical(key, value))).count();
    trial.expect(0, DType::I64, &trial.inputs[1].values.mapv(|value| Bits(place(value).into())))
}

fn plan_isin(plan: &mut Plan) {
    let few = |shape: &[usize]| input(shape).fill(Fill::Whole(-4, 4));
    for members in [&[2, 9][..], &[], &[0]] {
        plan.add(Lead, [few(&[5, 37]), few(members)]);
    }
    for len in [7, 150] {
        plan.add(Lead, [input(&[150]).fill(Fill::Specials(0)), input(&[len]).fill(Fill::Specials(0))]);
    }
    for layout in Layout::VIEWS {
        plan.add(Rare, [few(&[35, 37]).layout(layout), few(&[3, 2]).layout(layout)]);
    }
    for shape in [&[][..], &[2, 0]] {
        plan.add(Lead, [few(shape), few(&[5])]);
    }
}
