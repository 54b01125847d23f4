//! Convolution and correlation, judged by the defining sum.

use ndkeel::ndarray::{ArrayD, Dimension, IxDyn, indices};
use ndkeel::signal::{self, Boundary, ConvolveMode, Method, Options};
use ndkeel::{DType, ErrorKind, fft};

use super::shapes::{broadcast, resolve};
use crate::data::{Fill, TestLayout, Value, epsilon, input};
use crate::model::Coverage::{FullOne, QuickOne, Spread, SpreadF32};
use crate::model::Wanted::Near;
use crate::model::{OpSpec, Sample, SamplePlan, Trial, Verdict, typed};

/// The modes, indexed by a sample's `k`.
pub(super) const MODES: [ConvolveMode; 3] = [ConvolveMode::Full, ConvolveMode::Same, ConvolveMode::Valid];
/// The boundaries, numbered from 1 by a sample's `offset`.
pub(super) const BOUNDARIES: [Boundary; 7] = {
    use Boundary::*;
    [Reflect, Mirror, Nearest, GridWrap, Constant(2.0), Wrap, GridConstant(2.0)]
};
const INFINITY: f64 = f64::INFINITY;

pub fn specs() -> Vec<OpSpec> {
    let by_transforms = typed!(FLOATS, |call, a, b| fft::convolve(a, b, &call.sample.axes, MODES[call.sample.k]));
    let direct = typed!(NUMBERS, |call, a, b| {
        signal::convolve_with(a, b, &call.sample.axes, &options(call.sample).method(Method::Direct))
    });
    let correlate = typed!(FLOATS, |call, a, b| signal::correlate_with(a, b, &call.sample.axes, &options(call.sample)));
    vec![
        OpSpec::new("convolve", by_transforms, plan_transforms, |trial| judge(trial, false))
            .quick_only_for(&[DType::F32, DType::Complex32]),
        OpSpec::new("convolve_directly", direct, plan_direct, |trial| judge(trial, false)).with_fast_path(),
        OpSpec::new("correlate", correlate, plan_choice, |trial| judge(trial, true)),
    ]
}

fn boundary(sample: &Sample) -> Option<Boundary> {
    sample.offset.unsigned_abs().checked_sub(1).map(|place| BOUNDARIES[place])
}

fn options(sample: &Sample) -> Options {
    boundary(sample).into_iter().fold(Options::default().mode(MODES[sample.k]), Options::boundary)
}

fn plan_transforms(plan: &mut SamplePlan) {
    let cases: [(_, &[usize], &[usize], &[isize]); 13] = [
        (Spread, &[9], &[4], &[0]),
        (Spread, &[4], &[9], &[0]),
        (Spread, &[10], &[3], &[-1]),
        (Spread, &[1], &[4], &[0]),
        (Spread, &[3, 9], &[4], &[-1]),
        (Spread, &[9, 1], &[4, 3], &[0]),
        (Spread, &[9, 10], &[4, 3], &[1, 0]),
        (Spread, &[9, 1], &[4, 3], &[0, 1]),
        (QuickOne, &[2, 3], &[3], &[]),
        (QuickOne, &[0, 9], &[4], &[1]),
        (FullOne, &[3], &[20], &[0]),
        (FullOne, &[4, 3, 4, 3], &[2, 2, 3, 2], &[0, 1, 2, 3]),
        (FullOne, &[10_007], &[31], &[0]),
    ];
    for mode in 0..MODES.len() {
        for (coverage, a, b, axes) in cases {
            plan.add(coverage, [input(a), input(b)]).axes(axes).k(mode);
        }
    }
    for layout in TestLayout::VIEWS {
        plan.add(QuickOne, [input(&[3, 9]).layout(layout), input(&[3, 4]).layout(layout)]).axes(&[1]);
    }
    plan.add(SpreadF32, [input(&[3, 9]).plant(11, f64::NAN), input(&[4])]).axes(&[1]);
    plan_odd_values(plan);
    plan.add(FullOne, [input(&[40_000]).plant(7, INFINITY), input(&[40_001])]).axes(&[0]).k(2);
    plan.add(QuickOne, [input(&[4, 2]), input(&[2, 4])]).axes(&[0, 1]).k(1);
    plan_errors(plan);
}

/// Infinities that meet zeros and each other, and weights that are not finite beside the ends.
fn plan_odd_values(plan: &mut SamplePlan) {
    if !plan.dtype.is_float() {
        return;
    }
    let whole = |shape: &[usize]| input(shape).fill(Fill::Whole(-2, 2));
    let infinities = whole(&[3, 90]).plant(5, INFINITY).plant(7, -INFINITY).plant_run(120..122, INFINITY);
    plan.add(FullOne, [infinities.clone(), whole(&[4])]).axes(&[1]);
    plan.add(FullOne, [infinities, whole(&[4]).plant(3, -INFINITY)]).axes(&[1]);
    plan.add(FullOne, [input(&[3, 90]), input(&[4]).plant(0, f64::NAN)]).axes(&[1]);
    plan.add(FullOne, [input(&[4, 9, 10]), input(&[2, 4, 3]).plant(2, INFINITY)]).axes(&[0, 1, 2]);
}

fn plan_errors(plan: &mut SamplePlan) {
    plan.add(QuickOne, [input(&[4, 2]), input(&[2, 4])]).axes(&[0, 1]).k(2).fails(ErrorKind::Shape);
    plan.add(QuickOne, [input(&[3, 9]), input(&[2, 4])]).axes(&[1]).fails(ErrorKind::Shape);
    plan.add(QuickOne, [input(&[9]), input(&[0])]).axes(&[0]).fails(ErrorKind::InvalidArgument);
    plan.add(QuickOne, [input(&[9]), input(&[4])]).axes(&[1]).fails(ErrorKind::Axis);
}

fn plan_direct(plan: &mut SamplePlan) {
    if matches!(plan.dtype, DType::F32 | DType::U8 | DType::I64 | DType::Complex64) {
        plan.add(SpreadF32, [input(&[70, 90]), input(&[3, 2])]).axes(&[0, 1]).k(1).offset(2);
        plan.add(SpreadF32, [input(&[3, 900]).plant(1000, f64::NAN), input(&[4]).plant(0, INFINITY)]).axes(&[1]);
    }
    for (mode, boundary) in (0..MODES.len()).flat_map(|mode| (0..=5).map(move |boundary| (mode, boundary))) {
        if plan.dtype == DType::F32 {
            plan.add(FullOne, [input(&[2, 70, 90]), input(&[3, 2])]).axes(&[1, 2]).k(mode).offset(boundary);
        }
    }
    let cases: [(&[usize], &[usize], &[isize], _, _); 15] = [
        // Several tiles, of which some lie inside.
        (&[300_007], &[17], &[0], 1, 1),
        (&[2, 440, 300], &[17, 1], &[1], 1, 2),
        (&[500, 3], &[32, 1], &[0], 0, 4),
        (&[460, 600], &[3, 3], &[0, 1], 2, 0),
        // Several stages of weights.
        (&[3000], &[601], &[0], 0, 0),
        (&[90, 40], &[67, 35], &[0, 1], 1, 3),
        (&[12, 300], &[9, 20], &[0, 1], 0, 5),
        (&[5, 2, 9, 11], &[3, 1, 2, 3], &[0, 2, 3], 1, 4),
        // Margins that are wider than the array, swapped operands, a batch of weights, and few results.
        (&[40, 3], &[1, 9], &[1], 1, 1),
        (&[4], &[90], &[0], 1, 0),
        (&[4], &[90], &[0], 0, 0),
        (&[3, 1, 9], &[2, 4], &[2], 0, 0),
        (&[5000], &[4990], &[0], 2, 0),
        (&[], &[], &[], 0, 0),
        (&[0, 9], &[4], &[1], 0, 0),
    ];
    for (a, b, axes, mode, boundary) in cases {
        plan.add(FullOne, [input(a), input(b)]).axes(axes).k(mode).offset(boundary);
    }
    for layout in [TestLayout::ColumnMajor, TestLayout::Reversed, TestLayout::Padded, TestLayout::Broadcast] {
        plan.add(FullOne, [input(&[3, 4, 50]).layout(layout), input(&[1, 4]).layout(layout)]).axes(&[2]);
    }
    plan_errors(plan);
}

/// Lengths on both sides of each backend's choice.
fn plan_choice(plan: &mut SamplePlan) {
    for (mode, boundary) in [(0, 0), (1, 0), (2, 0), (1, 1)] {
        for (a, b) in [(900, 4), (2000, 300)] {
            plan.add(FullOne, [input(&[a]).plant(40, f64::NAN), input(&[b])]).axes(&[0]).k(mode).offset(boundary);
        }
    }
    plan.add(FullOne, [input(&[7000]), input(&[6000])]).axes(&[0]).k(1).offset(4);
    plan.add(FullOne, [input(&[4, 3]), input(&[2, 9, 10])]).axes(&[1, 2]).k(1);
    plan_odd_values(plan);
}

/// The element that a position stands for, on an axis of this length.
fn source(position: isize, len: usize, boundary: Option<Boundary>) -> Option<usize> {
    let last = len.cast_signed() - 1;
    let next = match boundary {
        _ if (0..=last).contains(&position) => return Some(position.unsigned_abs()),
        Some(Boundary::Nearest) => position.clamp(0, last),
        Some(Boundary::GridWrap) => position.rem_euclid(last + 1),
        Some(Boundary::Reflect) if position < 0 => -1 - position,
        Some(Boundary::Reflect) => 2 * last + 1 - position,
        Some(Boundary::Mirror) if position < 0 => -position,
        Some(Boundary::Mirror) => 2 * last - position,
        _ => return None,
    };
    source(next, len, boundary)
}

fn multiply_add(x: Value, y: Value, sum: Value) -> Value {
    match (x, y) {
        (Value::Int(x), Value::Int(y)) => Value::Int(x.wrapping_mul(y).wrapping_add(sum.int())),
        (Value::Real(x), Value::Real(y)) => (x * y + sum.real()).into(),
        _ => (x.complex() * y.complex() + sum.complex()).into(),
    }
}

fn judge(trial: &Trial, is_correlation: bool) -> Verdict {
    let (dtype, boundary) = (trial.dtype(), boundary(trial.sample));
    let rank = trial.inputs[0].shape().len().max(trial.inputs[1].shape().len());
    let axes: Vec<_> = trial.sample.axes.iter().map(|&axis| resolve(axis, rank)).collect();
    let own = [0, 1].map(|i| [&vec![1; rank - trial.inputs[i].shape().len()][..], trial.inputs[i].shape()].concat());
    let (n, m) = (&own[0], &own[1]);
    // The first result of the full convolution that is kept, and their number.
    let kept = |i: usize| match MODES[trial.sample.k] {
        _ if !axes.contains(&i) => (0, broadcast([&n[i..=i], &m[i..=i]])[0]),
        ConvolveMode::Same => ((m[i] - 1) / 2, n[i]),
        ConvolveMode::Valid => (n[i].min(m[i]) - 1, n[i].abs_diff(m[i]) + 1),
        _ => (0, n[i] + m[i] - 1),
    };
    let (starts, shape): (Vec<_>, Vec<_>) = (0..rank).map(kept).unzip();
    let is_convolved: Vec<_> = (0..rank).map(|i| axes.contains(&i)).collect();
    let taps: Vec<_> = (0..rank).map(|i| if is_convolved[i] { m[i] } else { 1 }).collect();
    let taps: Vec<_> = indices(IxDyn(&taps)).into_iter().map(|tap| tap.slice().to_vec()).collect();
    let (a, b) = (trial.inputs[0].flat(), trial.inputs[1].flat());

    let term = |sum: Value, at: &[usize], tap: &[usize]| {
        let (mut in_a, mut in_b) = (Some(0), 0);
        for i in 0..rank {
            let (j, k) = match is_convolved[i] {
                true => (source((at[i] + starts[i]).cast_signed() - tap[i].cast_signed(), n[i], boundary), tap[i]),
                false => (Some(at[i] % n[i]), at[i] % m[i]),
            };
            in_a = in_a.zip(j).map(|(so_far, j)| so_far * n[i] + j);
            in_b = in_b * m[i] + if is_correlation && is_convolved[i] { m[i] - 1 - k } else { k };
        }
        let weight = if is_correlation && dtype.is_complex() { b[in_b].complex().conj().into() } else { b[in_b] };
        match (in_a, boundary) {
            (Some(in_a), _) => multiply_add(a[in_a], weight, sum),
            (None, Some(Boundary::Constant(value))) => multiply_add(Value::Real(value).cast(dtype), weight, sum),
            (None, _) => sum,
        }
    };

    // Inputs are of size 1, so that is the size of each term of a sum.
    let points: f64 = axes.iter().map(|&i| (n[i] + m[i]) as f64).product();
    let terms: f64 = axes.iter().map(|&i| if boundary.is_some() { m[i] } else { n[i].min(m[i]) } as f64).product();
    let slack = 6.0 * (points.log2() + 2.0) * epsilon(dtype) * terms.sqrt();
    let sum_at = |at: IxDyn| taps.iter().fold(Value::Int(0), |sum, tap| term(sum, at.slice(), tap));
    trial.expect(0, dtype, &ArrayD::from_shape_fn(shape, |at| Near(sum_at(at), slack)))
}
