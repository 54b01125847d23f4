//! The records of functions that copy arrays, and that move them between the host and devices.

use ndkeel::ErrorKind::Shape;
use ndkeel::backends::CpuBackend;
use ndkeel::{Array, Device, npy};

use super::Reach::{Always, Once, Rare, Spread};
use super::{Operation, Plan, sizes};
use crate::case::Trial;
use crate::compare::Wanted::Bits;
use crate::data::{Fill, Layout, input};
use crate::typed;
use crate::verdict::Verdict;

pub fn records() -> Vec<Operation> {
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
        Operation::new("from_slice", from_slice, plan_from_slice, unchanged),
        Operation::new("copy", typed!(ALL, |call, a| a.copy()), plan_copy, unchanged),
        Operation::new("to_device", to_device, plan_transfer, unchanged),
        Operation::new("item", item, plan_item, unchanged),
        Operation::new("ndarray", ndarray, plan_transfer, unchanged),
        Operation::new("npy", npy, plan_transfer, unchanged),
        Operation::new("nalgebra", nalgebra, plan_nalgebra, unchanged),
    ]
}

fn unchanged(trial: &Trial) -> Verdict {
    trial.expect(0, trial.dtype(), &trial.inputs[0].values.mapv(Bits))
}

fn plan_from_slice(plan: &mut Plan) {
    plan.add(Always, [input(&[7, 19]).fill(Fill::Bits)]).shape(&[7, 19]);
    for shape in [&[][..], &[0, 2], &[70_001]] {
        plan.add(Once, [input(shape)]).shape(shape);
    }
    plan.add(Rare, [input(&[3_000_001])]).shape(&[3_000_001]);
    plan.add(Once, [input(&[5])]).shape(&[2, 3]).fails(Shape);
}

fn plan_copy(plan: &mut Plan) {
    for layout in Layout::VIEWS {
        plan.add(Always, [input(&[3, 35, 37]).layout(layout).fill(Fill::Bits)]);
        plan.add(Spread, [input(&[2, 3, 2, 2, 3, 2, 2, 3, 2]).layout(layout)]);
        plan.add(Once, [input(&[3, 0]).layout(layout)]);
        plan.add(Rare, [input(&[2; 17]).layout(layout)]);
    }
    for (reach, len) in sizes::MAP_LENGTHS.iter() {
        for layout in [Layout::Dense, Layout::Offset, Layout::Reversed] {
            plan.add(reach, [input(&[len]).layout(layout)]);
        }
    }
    for (reach, shape) in sizes::TRANSPOSES.iter() {
        plan.add(reach, [input(shape).layout(Layout::Transposed)]);
    }
}

fn plan_transfer(plan: &mut Plan) {
    for layout in [Layout::Dense, Layout::Offset, Layout::Stepped] {
        plan.add(Spread, [input(&[3, 4, 5]).layout(layout)]);
    }
    plan.add(Once, [input(&[])]);
    plan.add(Once, [input(&[0, 2])]);
}

fn plan_item(plan: &mut Plan) {
    plan.add(Always, [input(&[]).layout(Layout::Offset)]);
    plan.add(Once, [input(&[1, 1])]);
    plan.add(Once, [input(&[2])]).fails(Shape);
    plan.add(Once, [input(&[0])]).fails(Shape);
}

fn plan_nalgebra(plan: &mut Plan) {
    plan.add(Always, [input(&[4, 7])]);
    plan.add(Once, [input(&[0, 7])]);
    plan.add(Once, [input(&[2, 2, 2])]).fails(Shape);
}
