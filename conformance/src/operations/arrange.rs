//! Copies that move, repeat and extend elements.

use ndkeel::ErrorKind::{Axis as BadAxis, InvalidArgument, Shape, SizeOverflow};
use ndkeel::ndarray::{ArrayD, Dimension, IxDyn};
use ndkeel::{DType, Padding};

use super::formulas;
use super::shapes::{broadcast_values, map_lanes, resolve};
use crate::data::{Fill, TestElement, TestLayout, Value, input};
use crate::model::Coverage::{FullOne, SpreadF32};
use crate::model::Wanted::{Bits, Exactly};
use crate::model::{OpSpec, SamplePlan, Trial, TypedCall, Verdict, typed};

const CONSTANT: Value = Value::Int(7);

/// Makes the spec for a mode of padding, and its model.
macro_rules! pad {
    ($name:literal, $padding:expr, $source:expr) => {
        pad($name, typed!(ALL, |call, a| a.pad(&call.sample.widths, $padding)), $source)
    };
}

pub fn specs() -> Vec<OpSpec> {
    let roll = typed!(ALL, |call, a| a.roll(call.sample.offset, call.sample.axis()));
    let repeat = typed!(ALL, |call, a| a.repeat(call.sample.k, call.sample.axis()));
    let repeat_by = typed!(ALL, |call, a| a.repeat_by(&call.operand(1), call.sample.axis()));
    let diff = typed!(ALL, |call, a| a.diff(call.sample.k, call.sample.axis()));
    vec![
        OpSpec::new("roll", roll, plan_roll, judge_roll),
        OpSpec::new("repeat", repeat, plan_repeat, |trial| judge_repeat(trial, &|len| vec![trial.sample.k; len])),
        OpSpec::new("repeat_by", repeat_by, plan_repeat_by, |trial| {
            judge_repeat(trial, &|len| {
                broadcast_values(&trial.inputs[1], &[len]).into_iter().map(Value::position).collect()
            })
        }),
        OpSpec::new("tile", typed!(ALL, |call, a| a.tile(&call.sample.shape)), plan_tile, judge_tile),
        pad!("pad_constant", Padding::Constant(T::from_value(CONSTANT)), |_, _| None),
        pad!("pad_edge", Padding::Edge, |at, len| Some(if at < 0 { 0 } else { len - 1 })),
        pad!("pad_wrap", Padding::Wrap, |at, len| Some(resolve(at, len))),
        pad!("pad_reflect", Padding::Reflect, |at, len| cycle((0..len).chain((1..len - 1).rev()), at)),
        pad!("pad_symmetric", Padding::Symmetric, |at, len| cycle((0..len).chain((0..len).rev()), at)),
        OpSpec::new("tril", typed!(ALL, |call, a| a.tril(call.sample.offset)), plan_triangle, |trial| {
            judge_triangle(trial, isize::le)
        }),
        OpSpec::new("triu", typed!(ALL, |call, a| a.triu(call.sample.offset)), plan_triangle, |trial| {
            judge_triangle(trial, isize::ge)
        }),
        OpSpec::new("diff", diff, plan_diff, judge_diff),
    ]
}

/// Compares the output with the first operand with each lane transformed, to the length that `new_len` gives.
fn expect_lanes(trial: &Trial, new_len: &dyn Fn(usize) -> usize, model: &dyn Fn(&[Value]) -> Vec<Value>) -> Verdict {
    let values = trial.inputs[0].values.view();
    let axis = resolve(trial.sample.axis(), values.ndim());
    let wanted = map_lanes(values.view(), axis, new_len(values.shape()[axis]), model);
    trial.expect(0, trial.dtype(), &wanted.mapv(Exactly))
}

fn plan_roll(plan: &mut SamplePlan) {
    for offset in [0, 3, -3, 37, 100, isize::MIN] {
        plan.add(SpreadF32, [input(&[5, 37])]).axes(&[-1]).offset(offset);
    }
    for layout in TestLayout::VIEWS {
        plan.add(FullOne, [input(&[3, 35, 37]).layout(layout)]).axes(&[1]).offset(4);
    }
    for axis in [0, 1] {
        plan.add(SpreadF32, [input(&[0, 3])]).axes(&[axis]).offset(1);
    }
    plan.add(SpreadF32, [input(&[])]).axes(&[0]).fails(BadAxis);
}

fn judge_roll(trial: &Trial) -> Verdict {
    expect_lanes(trial, &|len| len, &|lane| {
        let mut rolled = lane.to_vec();
        rolled.rotate_right(resolve(trial.sample.offset, lane.len().max(1)));
        rolled
    })
}

fn plan_repeat(plan: &mut SamplePlan) {
    for (axis, count) in [(0, 3), (-1, 2), (1, 1), (1, 0)] {
        plan.add(SpreadF32, [input(&[5, 37])]).axes(&[axis]).k(count);
    }
    for layout in TestLayout::VIEWS {
        plan.add(FullOne, [input(&[3, 35, 37]).layout(layout)]).axes(&[1]).k(2);
    }
    plan.add(SpreadF32, [input(&[1; 32])]).axes(&[5]).k(4);
    plan.add(SpreadF32, [input(&[0, 3])]).axes(&[1]).k(4);
    plan.add(SpreadF32, [input(&[4])]).axes(&[0]).k((1 << 62) + 1).fails(SizeOverflow);
    plan.add(SpreadF32, [input(&[])]).axes(&[0]).k(2).fails(BadAxis);
}

fn plan_repeat_by(plan: &mut SamplePlan) {
    let counts = |shape: &[usize], least, most| input(shape).dtype(DType::I64).fill(Fill::Whole(least, most));
    plan.add(SpreadF32, [input(&[5, 37]), counts(&[37], 0, 3)]).axes(&[1]);
    plan.add(SpreadF32, [input(&[37, 5]), counts(&[37], 0, 0).plant(20, 300.0)]).axes(&[0]);
    for layout in TestLayout::VIEWS {
        plan.add(FullOne, [input(&[3, 35, 7]).layout(layout), counts(&[35], 0, 3).layout(layout)]).axes(&[1]);
    }
    plan.add(FullOne, [input(&[70_001]), counts(&[70_001], 0, 2)]).axes(&[0]);
    plan.add(SpreadF32, [input(&[4]), counts(&[], 2, 2)]).axes(&[0]);
    plan.add(SpreadF32, [input(&[4]), counts(&[4], 0, 0)]).axes(&[0]);
    plan.add(SpreadF32, [input(&[0, 4]), counts(&[4], 1, 3)]).axes(&[1]);
    plan.add(SpreadF32, [input(&[0, 4]), counts(&[0], 1, 3)]).axes(&[0]);
    plan.add(SpreadF32, [input(&[4]), counts(&[3], 1, 3)]).axes(&[0]).fails(Shape);
    plan.add(SpreadF32, [input(&[4]), counts(&[4], 2, 3).plant(2, -1.0)]).axes(&[0]).fails(InvalidArgument);
    // The total wraps to 0.
    plan.add(SpreadF32, [input(&[4]), counts(&[4], 1 << 62, 1 << 62)]).axes(&[0]).fails(SizeOverflow);
}

fn judge_repeat(trial: &Trial, counts: &dyn Fn(usize) -> Vec<usize>) -> Verdict {
    expect_lanes(trial, &|len| counts(len).iter().sum(), &|lane| {
        lane.iter().zip(counts(lane.len())).flat_map(|(&value, count)| vec![value; count]).collect()
    })
}

fn plan_tile(plan: &mut SamplePlan) {
    for counts in [&[2, 3][..], &[3], &[2, 1, 2], &[], &[0, 2]] {
        plan.add(SpreadF32, [input(&[5, 7])]).shape(counts);
    }
    for layout in TestLayout::VIEWS {
        plan.add(FullOne, [input(&[3, 35, 37]).layout(layout)]).shape(&[2, 2]);
    }
    plan.add(SpreadF32, [input(&[])]).shape(&[3]);
    plan.add(SpreadF32, [input(&[0, 3])]).shape(&[2, 2]);
    plan.add(SpreadF32, [input(&[4])]).shape(&[1; 33]).fails(Shape);
    plan.add(SpreadF32, [input(&[4])]).shape(&[(1 << 62) + 1]).fails(SizeOverflow);
}

fn judge_tile(trial: &Trial) -> Verdict {
    let (source, counts) = (&trial.inputs[0], &trial.sample.shape);
    let rank = source.shape().len().max(counts.len());
    let [old, counts] = [source.shape(), counts].map(|lengths| [&vec![1; rank - lengths.len()], lengths].concat());
    let shape: Vec<_> = old.iter().zip(counts).map(|(len, count)| len * count).collect();
    let element =
        |at: IxDyn| Bits(source.flat()[(0..rank).fold(0, |flat, axis| flat * old[axis] + at[axis] % old[axis])]);
    trial.expect(0, trial.dtype(), &ArrayD::from_shape_fn(shape, element))
}

fn cycle(period: impl Iterator<Item = usize>, at: isize) -> Option<usize> {
    let period: Vec<_> = period.collect();
    Some(period[resolve(at, period.len())])
}

/// `source(at, len)` gives the position to copy for a position outside an axis, or `None` for the constant.
fn pad(name: &'static str, typed: TypedCall, source: fn(isize, usize) -> Option<usize>) -> OpSpec {
    let plan = move |plan: &mut SamplePlan| {
        plan.add(SpreadF32, [input(&[5, 7]).fill(Fill::Bits)]).widths(&[(2, 1), (0, 3)]);
        for len in [1, 2, 3] {
            plan.add(SpreadF32, [input(&[len])]).widths(&[(11, 14)]);
        }
        for layout in TestLayout::VIEWS {
            plan.add(FullOne, [input(&[3, 35, 37]).layout(layout)]).widths(&[(4, 2)]);
        }
        plan.add(SpreadF32, [input(&[])]).widths(&[(1, 1)]);
        plan.add(SpreadF32, [input(&[0, 3])]).widths(&[(0, 0), (1, 2)]);
        let of_nothing = plan.add(SpreadF32, [input(&[0, 3])]).widths(&[(1, 1)]);
        if source(-1, 1).is_some() {
            of_nothing.fails(Shape);
        }
        plan.add(SpreadF32, [input(&[3])]).widths(&[(1, 1), (1, 1)]).fails(Shape);
        plan.add(SpreadF32, [input(&[3])]).widths(&[(usize::MAX, 2)]).fails(SizeOverflow);
    };
    let judge = move |trial: &Trial| {
        let mut values = trial.inputs[0].values.clone();
        for (axis, &(before, after)) in (0..values.ndim()).zip(trial.sample.widths.iter().cycle()) {
            let len = values.shape()[axis];
            let places = -before.cast_signed()..(len + after).cast_signed();
            let place = |at: isize| usize::try_from(at).ok().filter(|&at| at < len).or_else(|| source(at, len));
            let element = |lane: &[Value], at| place(at).map_or(CONSTANT.cast(trial.dtype()), |at| lane[at]);
            let padded = |lane: &[Value]| places.clone().map(|at| element(lane, at)).collect();
            values = map_lanes(values.view(), axis, places.len(), &padded);
        }
        trial.expect(0, trial.dtype(), &values.mapv(Bits))
    };
    OpSpec::new(name, typed, plan, judge)
}

fn plan_triangle(plan: &mut SamplePlan) {
    for offset in [0, 2, -3, 40, isize::MIN, isize::MAX] {
        plan.add(SpreadF32, [input(&[2, 9, 37]).fill(Fill::Spiked(3))]).offset(offset);
    }
    for layout in TestLayout::VIEWS {
        plan.add(FullOne, [input(&[3, 37, 35]).layout(layout)]).offset(-1);
    }
    plan.add(SpreadF32, [input(&[3, 0])]);
    plan.add(SpreadF32, [input(&[3])]).fails(Shape);
}

fn judge_triangle(trial: &Trial, keeps: fn(&isize, &isize) -> bool) -> Verdict {
    let values = &trial.inputs[0].values;
    let element = |at: IxDyn| {
        let diagonal = at[at.ndim() - 1].cast_signed() - at[at.ndim() - 2].cast_signed();
        if keeps(&diagonal, &trial.sample.offset) { Bits(values[at]) } else { Exactly(Value::Int(0)) }
    };
    trial.expect(0, trial.dtype(), &ArrayD::from_shape_fn(values.shape(), element))
}

fn plan_diff(plan: &mut SamplePlan) {
    for (axis, order) in [(1, 1), (0, 3), (0, 0), (0, 5), (1, usize::MAX)] {
        plan.add(SpreadF32, [input(&[5, 37]).fill(Fill::Spiked(9))]).axes(&[axis]).k(order);
    }
    for layout in TestLayout::VIEWS {
        plan.add(FullOne, [input(&[3, 35, 37]).layout(layout)]).axes(&[1]).k(2);
    }
    plan.add(SpreadF32, [input(&[0, 3])]).axes(&[1]).k(1);
    plan.add(SpreadF32, [input(&[])]).axes(&[0]).k(1).fails(BadAxis);
}

fn judge_diff(trial: &Trial) -> Verdict {
    let (dtype, order) = (trial.dtype(), trial.sample.k);
    let difference = |pair: &[Value]| formulas::rounded(formulas::subtract(dtype, &[pair[1], pair[0]]), dtype);
    expect_lanes(trial, &|len| len.saturating_sub(order), &|lane| {
        (0..order.min(lane.len())).fold(lane.to_vec(), |values, _| values.windows(2).map(difference).collect())
    })
}
