//! Functions that copy arrays, and that move them between the host and devices.

use ndkeel::ErrorKind::Shape;
use ndkeel::backends::CpuBackend;
use ndkeel::{Array, Device, npy};

use super::sizes;
use crate::data::{Fill, TestLayout, input};
use crate::model::Coverage::{FullOne, Quick, QuickOne, Spread};
use crate::model::Wanted::Bits;
use crate::model::{OpSpec, SamplePlan, Trial, Verdict, typed};

pub fn specs() -> Vec<OpSpec> {
    let from_slice = typed!(ALL, |call, a| Array::from_slice(call.device, &a.to_vec()?, &call.sample.shape));
    let to_device = typed!(ALL, |call, a| a.to_device(&Device::new(CpuBackend::new()))?.to_device(call.device));
    let item = typed!(ALL, |call, a| Array::full(call.device, a.shape(), a.item()?));
    let ndarray = typed!(ALL, |call, a| {
        let reversed: Vec<_> = (0..a.ndim()).rev().collect();
        Array::from_ndarray(call.device, &a.to_ndarray()?.t())?.permute_dims(&reversed)
    });
    let nalgebra = typed!(REAL_FLOATS, |call, a| Array::from_nalgebra(call.device, &a.to_nalgebra()?));
    let npy = typed!(ALL, |call, a| tempfile::tempdir().map_err(Into::into).and_then(|folder| {
        let path = folder.path().join("array.npy");
        npy::save(&path, a).and_then(|()| npy::load::<T>(call.device, &path))
    }));
    vec![
        OpSpec::new("from_slice", from_slice, plan_from_slice, unchanged),
        OpSpec::new("copy", typed!(ALL, |call, a| a.copy()), plan_copy, unchanged),
        OpSpec::new("to_device", to_device, plan_transfer, unchanged),
        OpSpec::new("item", item, plan_item, unchanged),
        OpSpec::new("ndarray", ndarray, plan_transfer, unchanged),
        OpSpec::new("npy", npy, plan_transfer, unchanged),
        OpSpec::new("nalgebra", nalgebra, plan_nalgebra, unchanged),
    ]
}

fn unchanged(trial: &Trial) -> Verdict {
    trial.expect(0, trial.dtype(), &trial.inputs[0].values.mapv(Bits))
}

fn plan_from_slice(plan: &mut SamplePlan) {
    plan.add(Quick, [input(&[7, 19]).fill(Fill::Bits)]).shape(&[7, 19]);
    for shape in [&[][..], &[0, 2], &[70_001]] {
        plan.add(QuickOne, [input(shape)]).shape(shape);
    }
    plan.add(FullOne, [input(&[3_000_001])]).shape(&[3_000_001]);
    plan.add(QuickOne, [input(&[5])]).shape(&[2, 3]).fails(Shape);
}

fn plan_copy(plan: &mut SamplePlan) {
    for layout in TestLayout::VIEWS {
        plan.add(Quick, [input(&[3, 35, 37]).layout(layout).fill(Fill::Bits)]);
        plan.add(Spread, [input(&[2, 3, 2, 2, 3, 2, 2, 3, 2]).layout(layout)]);
        plan.add(QuickOne, [input(&[3, 0]).layout(layout)]);
        plan.add(FullOne, [input(&[2; 17]).layout(layout)]);
    }
    for (coverage, len) in sizes::MAP_LENGTHS.iter() {
        for layout in [TestLayout::Dense, TestLayout::Offset, TestLayout::Reversed] {
            plan.add(coverage, [input(&[len]).layout(layout)]);
        }
    }
    for (coverage, shape) in sizes::TRANSPOSES.iter() {
        plan.add(coverage, [input(shape).layout(TestLayout::Transposed)]);
    }
}

fn plan_transfer(plan: &mut SamplePlan) {
    for layout in [TestLayout::Dense, TestLayout::Offset, TestLayout::Stepped] {
        plan.add(Spread, [input(&[3, 4, 5]).layout(layout)]);
    }
    plan.add(QuickOne, [input(&[])]);
    plan.add(QuickOne, [input(&[0, 2])]);
}

fn plan_item(plan: &mut SamplePlan) {
    plan.add(Quick, [input(&[]).layout(TestLayout::Offset)]);
    plan.add(QuickOne, [input(&[1, 1])]);
    plan.add(QuickOne, [input(&[2])]).fails(Shape);
    plan.add(QuickOne, [input(&[0])]).fails(Shape);
}

fn plan_nalgebra(plan: &mut SamplePlan) {
    plan.add(Quick, [input(&[4, 7])]);
    plan.add(QuickOne, [input(&[0, 7])]);
    plan.add(QuickOne, [input(&[2, 2, 2])]).fails(Shape);
}
