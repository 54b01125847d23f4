//! Views, joins and writes. Their model is ndarray.

use ndkeel::ErrorKind::{Axis as BadAxis, Index, InvalidArgument, Shape, SizeOverflow};
use ndkeel::ndarray::{self, ArrayD, ArrayViewD, ArrayViewMutD, Axis, Dimension, IxDyn, Slice};
use ndkeel::{Array, Indexing};

use super::shapes::{array, broadcast, resolve};
use crate::data::{TestLayout, Value, input};
use crate::model::Coverage::{FullOne, Quick, QuickOne, Spread, SpreadF32};
use crate::model::SliceArg::{self, At, NewAxis, Rest, Run};
use crate::model::Wanted::Bits;
use crate::model::{OpSpec, SamplePlan, Trial, TypedCall, Verdict, typed};

const END: isize = isize::MAX;

const SLICES: [&[SliceArg]; 9] = [
    &[Run(1, -1, 1), Run(0, END, 2)],
    &[At(-1)],
    &[Rest, At(3)],
    &[Run(0, END, -1), At(2), Run(2, 30, -3)],
    &[NewAxis, At(0), Rest, NewAxis, Run(-100, 100, 7)],
    &[At(1), At(2), At(3)],
    &[Run(3, 1, 1)],
    &[Rest, Run(0, END, isize::MIN)],
    &[],
];

pub fn specs() -> Vec<OpSpec> {
    let assign = typed!(ALL, |call, a, b| {
        let mut target = a.clone();
        target.assign_slice(&call.sample.slice_items(), b).map(|()| target)
    });
    // The first update moves the array to storage of its own, and the others work in place.
    let update = typed!(BITS, |call, a, b| {
        let mut target = a.clone();
        target.update(|x| x ^ b)?;
        target.update(|x| x & a)?;
        target.update(|x| x | (b & !a)).map(|()| target)
    });
    let concat = typed!(ALL, |call| Array::<T>::concat(&call.all_operands(), call.sample.axis()));
    let stack = typed!(ALL, |call| Array::<T>::stack(&call.all_operands(), call.sample.axis()));
    let moveaxis = typed!(ALL, |call, a| a.moveaxis(&call.sample.axes, &call.sample.destinations));
    let windows = typed!(ALL, |call, a| a.sliding_window_view(call.sample.k, call.sample.axis()));
    let broadcast_arrays = typed!(ALL, |call| Array::<T>::broadcast_arrays(&call.all_operands()));
    let meshgrid = typed!(ALL, |call| Array::<T>::meshgrid(&call.all_operands(), call.sample.indexing));
    vec![
        view("slice", typed!(ALL, |call, a| a.slice(&call.sample.slice_items())), plan_slice, |trial, a| {
            cut(a, &trial.sample.cuts)
        }),
        view("permute_dims", typed!(ALL, |call, a| a.permute_dims(&call.sample.axes)), plan_permute, |trial, a| {
            a.permuted_axes(axes(trial, 0))
        }),
        view("matrix_transpose", typed!(ALL, |call, a| a.matrix_transpose()), plan_transpose, |_, mut a| {
            a.swap_axes(a.ndim() - 2, a.ndim() - 1);
            a
        }),
        view("expand_dims", typed!(ALL, |call, a| a.expand_dims(&call.sample.axes)), plan_expand, |trial, a| {
            let mut added = axes(trial, trial.sample.axes.len());
            added.sort_unstable();
            added.into_iter().fold(a, |a, axis| a.insert_axis(Axis(axis)))
        }),
        view("squeeze", typed!(ALL, |call, a| a.squeeze(&call.sample.axes)), plan_squeeze, |trial, a| {
            axes(trial, 0).into_iter().rev().fold(a, |a, axis| a.remove_axis(Axis(axis)))
        }),
        view("flip", typed!(ALL, |call, a| a.flip(&call.sample.axes)), plan_flip, |trial, mut a| {
            axes(trial, 0).into_iter().for_each(|axis| a.invert_axis(Axis(axis)));
            a
        }),
        OpSpec::new("reshape", typed!(ALL, |call, a| a.reshape(&call.sample.shape)), plan_reshape, |trial| {
            expect(trial, array(&trial.sample.shape, trial.inputs[0].flat().iter().copied()).view())
        }),
        OpSpec::new("broadcast_to", typed!(ALL, |call, a| a.broadcast_to(&call.sample.shape)), plan_broadcast, |t| {
            expect(t, t.inputs[0].values.broadcast(&t.sample.shape[..]).expect("the shapes broadcast"))
        }),
        view("moveaxis", moveaxis, plan_moveaxis, |trial, a| {
            let moved = axes(trial, 0);
            let mut others = (0..a.ndim()).filter(|axis| !moved.contains(axis));
            let arriving = |place| trial.sample.destinations.iter().position(|&to| resolve(to, a.ndim()) == place);
            let source = |place| arriving(place).map(|which| moved[which]).or_else(|| others.next());
            let order: Vec<_> = (0..a.ndim()).filter_map(source).collect();
            a.permuted_axes(order)
        }),
        OpSpec::new("flatten", typed!(ALL, |call, a| a.flatten()), plan_flatten, |trial| {
            expect(trial, ndarray::aview1(trial.inputs[0].flat()).into_dyn())
        }),
        OpSpec::new("sliding_window_view", windows, plan_windows, judge_windows),
        OpSpec::new("broadcast_arrays", broadcast_arrays, plan_broadcast_arrays, |trial| {
            let shape = broadcast(trial.inputs.iter().map(|input| input.shape()));
            trial.expect_list(&trial.inputs.iter().flat_map(|it| it.values.broadcast(&shape[..])).collect::<Vec<_>>())
        }),
        OpSpec::new("meshgrid", meshgrid, plan_meshgrid, judge_meshgrid),
        OpSpec::new("unstack", typed!(ALL, |call, a| a.unstack(call.sample.axis())), plan_unstack, |trial| {
            trial.expect_list(&trial.inputs[0].values.axis_iter(Axis(axes(trial, 0)[0])).collect::<Vec<_>>())
        }),
        OpSpec::new("concat", concat, plan_concat, |trial| {
            let parts: Vec<_> = trial.inputs.iter().map(|input| input.values.view()).collect();
            expect(trial, ndarray::concatenate(Axis(axes(trial, 0)[0]), &parts).expect("they line up").view())
        }),
        OpSpec::new("stack", stack, plan_stack, |trial| {
            let parts: Vec<_> = trial.inputs.iter().map(|input| input.values.view()).collect();
            expect(trial, ndarray::stack(Axis(axes(trial, 1)[0]), &parts).expect("they line up").view())
        }),
        OpSpec::new("assign_slice", assign, plan_assign, |trial| {
            let mut target = trial.inputs[0].values.clone();
            cut(target.view_mut(), &trial.sample.cuts).assign(&trial.inputs[1].values);
            expect(trial, target.view())
        }),
        OpSpec::new("update", update, plan_update, |trial| {
            let mut target = trial.inputs[0].values.clone();
            target.zip_mut_with(&trial.inputs[1].values, |a, b| *a = Value::Int(a.int() ^ b.int()));
            expect(trial, target.view())
        }),
    ]
}

fn expect(trial: &Trial, wanted: ArrayViewD<Value>) -> Verdict {
    trial.expect(0, trial.dtype(), &wanted.mapv(Bits))
}

type Rearrangement = for<'a> fn(&Trial, ArrayViewMutD<'a, Value>) -> ArrayViewMutD<'a, Value>;

fn view(name: &'static str, typed: TypedCall, plan: fn(&mut SamplePlan), model: Rearrangement) -> OpSpec {
    OpSpec::new(name, typed, plan, move |trial| {
        expect(trial, model(trial, trial.inputs[0].values.clone().view_mut()).view())
    })
}

/// The sample's axes, in a result with `added` more than the first operand.
fn axes(trial: &Trial, added: usize) -> Vec<usize> {
    trial.sample.axes.iter().map(|&axis| resolve(axis, trial.inputs[0].shape().len() + added)).collect()
}

fn cut<'a>(mut view: ArrayViewMutD<'a, Value>, cuts: &[SliceArg]) -> ArrayViewMutD<'a, Value> {
    let unnamed = view.ndim() - cuts.iter().filter(|cut| matches!(cut, At(_) | Run(..))).count();
    let mut axis = 0;
    for &cut in cuts {
        match cut {
            At(index) => view.index_axis_inplace(Axis(axis), resolve(index, view.shape()[axis])),
            Run(start, end, step) => {
                let len = view.shape()[axis].cast_signed();
                let [start, end] =
                    [start, end].map(|bound| (if bound < 0 { bound + len } else { bound }).clamp(0, len));
                let step = step.clamp(-len - 1, len + 1);
                view.slice_axis_inplace(Axis(axis), Slice::new(start, Some(end.max(start)), step));
                axis += 1;
            }
            NewAxis => {
                view.insert_axis_inplace(Axis(axis));
                axis += 1;
            }
            Rest => axis += unnamed,
        }
    }
    view
}

fn plan_slice(plan: &mut SamplePlan) {
    for cuts in SLICES {
        plan.add(Spread, [input(&[4, 5, 37])]).cuts(cuts);
        plan.add(QuickOne, [input(&[4, 5, 37]).layout(TestLayout::Reversed)]).cuts(cuts);
    }
    for cuts in [&[At(4)][..], &[At(-5)], &[At(0), At(0)], &[Rest, Rest]] {
        plan.add(QuickOne, [input(&[4])]).cuts(cuts).fails(Index);
    }
    plan.add(QuickOne, [input(&[4])]).cuts(&[Run(0, 4, 0)]).fails(InvalidArgument);
    plan.add(QuickOne, [input(&[1; 32])]).cuts(&[NewAxis]).fails(Shape);
}

fn plan_permute(plan: &mut SamplePlan) {
    for axes in [[0, 2, 1], [1, 0, 2], [1, 2, 0], [-1, 0, 1], [2, 1, 0]] {
        plan.add(Spread, [input(&[33, 5, 34])]).axes(&axes);
    }
    plan.add(QuickOne, [input(&[])]).axes(&[]);
    for axes in [&[0][..], &[0, 0], &[0, 2]] {
        plan.add(QuickOne, [input(&[2, 3])]).axes(axes).fails(BadAxis);
    }
}

fn plan_transpose(plan: &mut SamplePlan) {
    plan.add(Spread, [input(&[2, 3, 4])]);
    plan.add(QuickOne, [input(&[0, 4])]);
    plan.add(QuickOne, [input(&[4])]).fails(Shape);
}

fn plan_expand(plan: &mut SamplePlan) {
    for axis in [0, 1, -1] {
        plan.add(Spread, [input(&[3, 4])]).axes(&[axis]);
    }
    plan.add(QuickOne, [input(&[])]).axes(&[0]);
    plan.add(SpreadF32, [input(&[3, 4])]).axes(&[-1, 0, 2]);
    plan.add(QuickOne, [input(&[3])]).axes(&[2]).fails(BadAxis);
    plan.add(QuickOne, [input(&[3])]).axes(&[0, -3]).fails(BadAxis);
}

fn plan_squeeze(plan: &mut SamplePlan) {
    plan.add(Spread, [input(&[1, 3, 1, 1])]).axes(&[0, -1]);
    plan.add(QuickOne, [input(&[1, 3])]).axes(&[1]).fails(Shape);
    plan.add(QuickOne, [input(&[1, 3])]).axes(&[2]).fails(BadAxis);
}

fn plan_flip(plan: &mut SamplePlan) {
    for axes in [&[0][..], &[-1], &[0, 1, 2], &[]] {
        plan.add(Spread, [input(&[3, 4, 5]).layout(TestLayout::Stepped)]).axes(axes);
    }
    plan.add(QuickOne, [input(&[0, 4])]).axes(&[0, 1]);
    plan.add(QuickOne, [input(&[3])]).axes(&[0, -1]).fails(BadAxis);
}

fn plan_reshape(plan: &mut SamplePlan) {
    for layout in TestLayout::VIEWS {
        for shape in [&[120][..], &[2, 2, 1, 30], &[24, 5]] {
            plan.add(QuickOne, [input(&[4, 6, 5]).layout(layout)]).shape(shape);
        }
    }
    plan.add(Spread, [input(&[1, 1])]).shape(&[]);
    plan.add(QuickOne, [input(&[0, 3])]).shape(&[5, 0]);
    plan.add(QuickOne, [input(&[4])]).shape(&[5]).fails(Shape);
    plan.add(QuickOne, [input(&[4])]).shape(&[(1 << 62) + 1, 4]).fails(SizeOverflow);
}

fn plan_broadcast(plan: &mut SamplePlan) {
    plan.add(Spread, [input(&[3, 1])]).shape(&[2, 3, 35]);
    plan.add(QuickOne, [input(&[])]).shape(&[7]);
    plan.add(QuickOne, [input(&[1])]).shape(&[0]);
    plan.add(QuickOne, [input(&[3])]).shape(&[3, 2]).fails(Shape);
    plan.add(QuickOne, [input(&[1])]).shape(&[1 << 40, 1 << 40]).fails(SizeOverflow);
}

fn plan_concat(plan: &mut SamplePlan) {
    plan.add(Quick, [input(&[5]), input(&[0]), input(&[131]), input(&[16])]).axes(&[0]);
    for layout in TestLayout::VIEWS {
        plan.add(Spread, [input(&[35, 3]), input(&[35, 37]).layout(layout)]).axes(&[-1]);
    }
    plan.add(QuickOne, []).axes(&[0]).fails(InvalidArgument);
    plan.add(QuickOne, [input(&[2, 3]), input(&[2, 4])]).axes(&[0]).fails(Shape);
    plan.add(QuickOne, [input(&[]), input(&[])]).axes(&[0]).fails(BadAxis);
}

fn plan_stack(plan: &mut SamplePlan) {
    for axis in [0, 1, -1] {
        plan.add(Spread, [input(&[5, 7]), input(&[5, 7]).layout(TestLayout::Transposed), input(&[5, 7])]).axes(&[axis]);
    }
    plan.add(QuickOne, [input(&[]), input(&[])]).axes(&[0]);
    plan.add(QuickOne, [input(&[2]), input(&[3])]).axes(&[0]).fails(Shape);
}

fn plan_assign(plan: &mut SamplePlan) {
    const SHAPE: &[usize] = &[4, 5, 37];
    for cuts in SLICES {
        let mut probe = array(SHAPE, vec![Value::Int(0); SHAPE.iter().product()]);
        let part = cut(probe.view_mut(), cuts).shape().to_vec();
        plan.add(Spread, [input(SHAPE), input(&part)]).cuts(cuts);
        plan.add(QuickOne, [input(SHAPE).layout(TestLayout::Broadcast), input(&[])]).cuts(cuts);
    }
    plan.add(QuickOne, [input(&[4]), input(&[3])]).cuts(&[Run(0, 2, 1)]).fails(Shape);
    plan.add(QuickOne, [input(&[4]), input(&[])]).cuts(&[At(4)]).fails(Index);
}

fn plan_update(plan: &mut SamplePlan) {
    plan.add(Spread, [input(&[1031]), input(&[1031])]);
    plan.add(QuickOne, [input(&[35, 37]).layout(TestLayout::Transposed), input(&[37])]);
    plan.add(QuickOne, [input(&[37]), input(&[2, 37])]).fails(Shape);
}

fn plan_moveaxis(plan: &mut SamplePlan) {
    for (from, to) in [(&[0][..], &[-1][..]), (&[-1], &[1]), (&[3, 0], &[0, 2]), (&[0, 1], &[2, 1]), (&[], &[])] {
        plan.add(SpreadF32, [input(&[2, 3, 4, 5])]).axes(from).destinations(to);
    }
    plan.add(SpreadF32, [input(&[2, 0, 3]).layout(TestLayout::Reversed)]).axes(&[1]).destinations(&[0]);
    for to in [&[0][..], &[1, -1], &[0, 2]] {
        plan.add(SpreadF32, [input(&[2, 3])]).axes(&[0, 1]).destinations(to).fails(BadAxis);
    }
}

fn plan_flatten(plan: &mut SamplePlan) {
    for operand in [input(&[3, 5]), input(&[3, 5]).layout(TestLayout::Transposed), input(&[]), input(&[2, 0])] {
        plan.add(SpreadF32, [operand]);
    }
}

fn plan_windows(plan: &mut SamplePlan) {
    for (axis, len) in [(1, 3), (0, 2), (0, 5), (-1, 1), (1, 0)] {
        plan.add(SpreadF32, [input(&[5, 37])]).axes(&[axis]).k(len);
    }
    for layout in TestLayout::VIEWS {
        plan.add(FullOne, [input(&[3, 70, 37]).layout(layout)]).axes(&[1]).k(33);
    }
    plan.add(SpreadF32, [input(&[0, 3])]).axes(&[1]).k(2);
    plan.add(SpreadF32, [input(&[3])]).axes(&[0]).k(4).fails(Shape);
    plan.add(SpreadF32, [input(&[1; 32])]).axes(&[0]).k(1).fails(Shape);
    plan.add(SpreadF32, [input(&[])]).axes(&[0]).k(1).fails(BadAxis);
}

fn judge_windows(trial: &Trial) -> Verdict {
    let (values, axis, len) = (&trial.inputs[0].values, axes(trial, 0)[0], trial.sample.k);
    let mut shape = [values.shape(), &[len]].concat();
    shape[axis] = shape[axis] + 1 - len;
    let element = |mut at: IxDyn| {
        at[axis] += at[values.ndim()];
        values[&at.slice()[..values.ndim()]]
    };
    expect(trial, ArrayD::from_shape_fn(shape, element).view())
}

fn plan_broadcast_arrays(plan: &mut SamplePlan) {
    plan.add(SpreadF32, [input(&[3, 1]), input(&[]), input(&[2, 1, 4]).layout(TestLayout::Reversed)]);
    plan.add(SpreadF32, [input(&[0, 1]), input(&[3])]);
    plan.add(SpreadF32, []);
    plan.add(SpreadF32, [input(&[2]), input(&[1]), input(&[3])]).fails(Shape);
}

fn plan_meshgrid(plan: &mut SamplePlan) {
    for indexing in [Indexing::Xy, Indexing::Ij] {
        for lengths in [&[3, 4][..], &[2, 3, 4], &[3], &[], &[0, 2]] {
            let vectors: Vec<_> = lengths.iter().map(|&len| input(&[len]).layout(TestLayout::Stepped)).collect();
            plan.add(SpreadF32, vectors).indexing(indexing);
        }
    }
    for odd in [&[][..], &[2, 2]] {
        plan.add(SpreadF32, [input(&[3]), input(odd)]).fails(Shape);
    }
}

fn judge_meshgrid(trial: &Trial) -> Verdict {
    let shape: Vec<_> = trial.inputs.iter().map(|vector| vector.flat().len()).collect();
    let grid = |axis: usize| {
        let mut grid = ArrayD::from_shape_fn(&shape[..], |at| trial.inputs[axis].flat()[at[axis]]);
        if trial.sample.indexing == Indexing::Xy && shape.len() > 1 {
            grid.swap_axes(0, 1);
        }
        grid
    };
    let grids: Vec<_> = (0..shape.len()).map(grid).collect();
    trial.expect_list(&grids.iter().map(|grid| grid.view()).collect::<Vec<_>>())
}

fn plan_unstack(plan: &mut SamplePlan) {
    for axis in [0, -1] {
        for operand in [input(&[3, 4]).layout(TestLayout::Reversed), input(&[3]), input(&[0, 2])] {
            plan.add(SpreadF32, [operand]).axes(&[axis]);
        }
    }
    plan.add(SpreadF32, [input(&[])]).axes(&[0]).fails(BadAxis);
}
