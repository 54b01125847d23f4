//! The bins' frequencies, and of shifts.

use ndkeel::{DType, ErrorKind, fft};

use crate::data::{Fill, TestLayout, input};
use crate::model::Coverage::{Full, QuickOne, Spread};
use crate::model::{OpSpec, SamplePlan, Trial, Verdict, Wanted, typed};
use crate::operations::shapes::{array, map_lanes, resolve};

pub fn specs() -> [OpSpec; 4] {
    let whole = typed!(REAL_FLOATS, |call| fft::fftfreq::<T>(call.device, call.sample.k, call.sample.scalars[0]));
    let half = typed!(REAL_FLOATS, |call| fft::rfftfreq::<T>(call.device, call.sample.k, call.sample.scalars[0]));
    let forth = typed!(ALL, |call, x| fft::fftshift(x, &call.sample.axes));
    let back = typed!(ALL, |call, x| fft::ifftshift(x, &call.sample.axes));
    [
        OpSpec::new("fftfreq", whole, plan_frequencies, |trial| judge_frequencies(trial, false)),
        OpSpec::new("rfftfreq", half, plan_frequencies, |trial| judge_frequencies(trial, true)),
        OpSpec::new("fftshift", forth, plan_shifts, |trial| judge_shifts(trial, <[_]>::rotate_right)),
        OpSpec::new("ifftshift", back, plan_shifts, |trial| judge_shifts(trial, <[_]>::rotate_left)),
    ]
    .map(|spec| spec.quick_only_for(&[DType::F32]))
}

fn plan_frequencies(plan: &mut SamplePlan) {
    for (n, spacing) in [(1, 1.0), (2, 1.0), (7, 0.1), (8, -3.0), (4097, 1e-5)] {
        plan.add(Spread, []).k(n).scalars(&[spacing]);
    }
    for (n, spacing) in [(0, 1.0), (4, 0.0), (4, f64::NAN), (4, f64::INFINITY), (4, 1e-320)] {
        plan.add(QuickOne, []).k(n).scalars(&[spacing]).fails(ErrorKind::InvalidArgument);
    }
    plan.add(QuickOne, []).k(usize::MAX).scalars(&[1.0]).fails(ErrorKind::SizeOverflow);
}

fn judge_frequencies(trial: &Trial, is_half: bool) -> Verdict {
    let (n, dtype) = (trial.sample.k, trial.dtype());
    let bins = if is_half { n / 2 + 1 } else { n };
    let cycles = (0..bins).map(|k| if is_half || 2 * k < n { k as f64 } else { k as f64 - n as f64 });
    let frequencies = cycles.map(|cycles| cycles / n as f64 / trial.sample.scalars[0]);
    trial.expect(0, dtype, &array(&[bins], frequencies.map(|f| Wanted::within_epsilons(f.into(), 2.0, dtype))))
}

fn plan_shifts(plan: &mut SamplePlan) {
    let cases: [(&[usize], &[isize]); 6] =
        [(&[7], &[0]), (&[8], &[-1]), (&[3, 4, 5], &[2, 0]), (&[1, 3], &[0, 1]), (&[0, 3], &[0, 1]), (&[], &[])];
    for (shape, axes) in cases {
        plan.add(Spread, [input(shape)]).axes(axes);
    }
    for layout in TestLayout::VIEWS {
        plan.add(QuickOne, [input(&[5, 6]).layout(layout)]).axes(&[0, 1]);
    }
    plan.add(Full, [input(&[9, 11]).fill(Fill::Spiked(4))]).axes(&[0, 1]);
    plan.add(QuickOne, [input(&[4])]).axes(&[1]).fails(ErrorKind::Axis);
    plan.add(QuickOne, [input(&[4])]).axes(&[0, -1]).fails(ErrorKind::Axis);
}

fn judge_shifts(trial: &Trial, rotate: fn(&mut [Wanted], usize)) -> Verdict {
    let mut wanted = trial.inputs[0].values.mapv(Wanted::Exactly);
    for &axis in &trial.sample.axes {
        let axis = resolve(axis, wanted.ndim());
        wanted = map_lanes(wanted.view(), axis, wanted.shape()[axis], &|lane| {
            let mut lane = lane.to_vec();
            let half = lane.len() / 2;
            rotate(&mut lane, half);
            lane
        });
    }
    trial.expect(0, trial.dtype(), &wanted)
}
