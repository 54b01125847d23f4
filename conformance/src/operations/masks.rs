//! Reading and writing where a mask is true.

use ndkeel::{DType, ErrorKind::Shape};

use super::shapes::{array, broadcast_values};
use crate::data::{Fill, OperandSpec, TestArray, TestLayout, input};
use crate::model::Coverage::{FullOne, SpreadF32};
use crate::model::Wanted::Bits;
use crate::model::{OpSpec, SamplePlan, Trial, Verdict, ensure, typed, unravel};

pub fn specs() -> Vec<OpSpec> {
    let take = typed!(ALL, |call, a| a.take_masked(call.operand::<bool>(1)));
    let put = typed!(ALL, |call, a| {
        let mut target = a.clone();
        target.put_masked(call.operand::<bool>(1), call.operand::<T>(2)).map(|()| target)
    });
    vec![
        OpSpec::new("nonzero", typed!(ALL, |call, a| a.nonzero()), plan_nonzero, judge_nonzero).with_fast_path(),
        OpSpec::new("take_masked", take, plan_take, judge_take).with_fast_path(),
        OpSpec::new("put_masked", put, plan_put, judge_put),
    ]
}

fn mask(shape: &[usize]) -> OperandSpec {
    input(shape).dtype(DType::Bool)
}

fn nonzero_positions(host: &TestArray) -> Vec<usize> {
    (0..host.flat().len()).filter(|&at| !host.flat()[at].is_zero()).collect()
}

/// The shape of what the second operand chooses from the first, and the row-major positions of its elements.
fn chosen(trial: &Trial) -> (Vec<usize>, Vec<usize>) {
    let (rows, rest) = (nonzero_positions(&trial.inputs[1]), &trial.inputs[0].shape()[trial.inputs[1].shape().len()..]);
    let width: usize = rest.iter().product();
    ([&[rows.len()], rest].concat(), rows.iter().flat_map(|row| row * width..(row + 1) * width).collect())
}

fn plan_nonzero(plan: &mut SamplePlan) {
    plan.add(SpreadF32, [input(&[3, 5, 37]).fill(Fill::MostlyZero(3))]);
    for fill in [Fill::Specials(0), Fill::Whole(0, 0), Fill::Whole(1, 1)] {
        plan.add(SpreadF32, [input(&[300]).fill(fill)]);
    }
    for layout in TestLayout::VIEWS {
        plan.add(FullOne, [input(&[35, 37]).fill(Fill::Whole(0, 1)).layout(layout)]);
    }
    plan.add(FullOne, [input(&[600, 1001]).fill(Fill::MostlyZero(50))]);
    plan.add(SpreadF32, [input(&[3, 0])]);
    plan.add(SpreadF32, [input(&[])]).fails(Shape);
}

fn judge_nonzero(trial: &Trial) -> Verdict {
    let (shape, positions) = (trial.inputs[0].shape(), nonzero_positions(&trial.inputs[0]));
    ensure!(trial.outputs.len() == shape.len(), "got {} arrays for {} axes", trial.outputs.len(), shape.len());
    (0..shape.len()).try_for_each(|axis| {
        let coordinates = positions.iter().map(|&at| Bits(unravel(at, shape)[axis].into()));
        trial.expect(axis, DType::I64, &array(&[positions.len()], coordinates))
    })
}

/// Shapes of an array and of its mask.
const COVERINGS: [[&[usize]; 2]; 8] = [
    [&[9, 37], &[9, 37]],
    [&[37, 9], &[37]],
    [&[5, 7, 3], &[5, 7]],
    [&[3], &[]],
    [&[], &[]],
    [&[0, 3], &[0, 3]],
    [&[0, 3], &[0]],
    [&[9, 0], &[9]],
];

fn plan_take(plan: &mut SamplePlan) {
    for [shape, covered] in COVERINGS {
        plan.add(SpreadF32, [input(shape).fill(Fill::Bits), mask(covered)]);
    }
    for all in [0, 1] {
        plan.add(SpreadF32, [input(&[50]), mask(&[50]).fill(Fill::Whole(all, all))]);
    }
    for layout in TestLayout::VIEWS {
        for covered in [&[3, 35, 37][..], &[3, 35]] {
            plan.add(FullOne, [input(&[3, 35, 37]).layout(layout), mask(covered).layout(layout)]);
        }
        plan.add(FullOne, [input(&[20_000]).layout(layout), mask(&[20_000]).layout(layout)]);
    }
    plan.add(FullOne, [input(&[600_000]), mask(&[600_000])]);
    for covered in [&[4][..], &[1, 4], &[3, 4, 1]] {
        plan.add(SpreadF32, [input(&[3, 4]), mask(covered)]).fails(Shape);
    }
}

fn judge_take(trial: &Trial) -> Verdict {
    let (shape, positions) = chosen(trial);
    trial.expect(0, trial.dtype(), &array(&shape, positions.iter().map(|&at| Bits(trial.inputs[0].flat()[at]))))
}

fn plan_put(plan: &mut SamplePlan) {
    let every_third = |shape: &[usize]| mask(shape).fill(Fill::Given(vec![0.0, 1.0, 0.0]));
    plan.add(SpreadF32, [input(&[9, 37]), every_third(&[9, 37]), input(&[111]).fill(Fill::Bits)]);
    plan.add(SpreadF32, [input(&[9, 37]), every_third(&[9]), input(&[3, 1])]);
    for [shape, covered] in COVERINGS {
        let rest = &shape[covered.len()..];
        plan.add(SpreadF32, [input(shape), mask(covered), input(rest)]);
        plan.add(SpreadF32, [input(shape), mask(covered), input(&[&[1], rest].concat())]);
    }
    for layout in TestLayout::VIEWS {
        let target = input(&[3, 35, 37]).layout(layout);
        plan.add(FullOne, [target.clone(), mask(&[3, 35]).layout(layout), input(&[])]);
        plan.add(FullOne, [target, every_third(&[3, 35]), input(&[35, 37]).layout(layout)]);
    }
    plan.add(SpreadF32, [input(&[9]), every_third(&[9]), input(&[9])]).fails(Shape);
    plan.add(SpreadF32, [input(&[9, 2]), mask(&[9]), input(&[3])]).fails(Shape);
    plan.add(SpreadF32, [input(&[9]), mask(&[8]), input(&[])]).fails(Shape);
}

fn judge_put(trial: &Trial) -> Verdict {
    let (mut target, (shape, positions)) = (trial.inputs[0].flat().to_vec(), chosen(trial));
    positions.into_iter().zip(broadcast_values(&trial.inputs[2], &shape)).for_each(|(at, value)| target[at] = value);
    trial.expect(0, trial.dtype(), &array(trial.inputs[0].shape(), target.into_iter().map(Bits)))
}
