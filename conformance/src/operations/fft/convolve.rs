//! Convolution, judged by the defining sum.

use ndkeel::fft::{self, ConvolveMode};
use ndkeel::ndarray::{ArrayD, Axis, Dimension, IxDyn, Slice};
use ndkeel::{Complex64, DType, ErrorKind};

use crate::data::{TestLayout, Value, epsilon, input};
use crate::model::Coverage::{FullOne, QuickOne, Spread};
use crate::model::Wanted::Near;
use crate::model::{OpSpec, SamplePlan, Trial, Verdict, typed};
use crate::operations::shapes::{broadcast, resolve};

/// The modes, indexed by a sample's `k`.
const MODES: [ConvolveMode; 3] = [ConvolveMode::Full, ConvolveMode::Same, ConvolveMode::Valid];

pub fn spec() -> OpSpec {
    let typed = typed!(FLOATS, |call, a, b| fft::convolve(a, b, &call.sample.axes, MODES[call.sample.k]));
    OpSpec::new("convolve", typed, plan, judge).quick_only_for(&[DType::F32, DType::Complex32])
}

fn plan(plan: &mut SamplePlan) {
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
    plan.add(QuickOne, [input(&[3, 9]).plant(11, f64::NAN), input(&[4])]).axes(&[1]);
    plan.add(QuickOne, [input(&[4, 2]), input(&[2, 4])]).axes(&[0, 1]).k(1);
    plan.add(QuickOne, [input(&[4, 2]), input(&[2, 4])]).axes(&[0, 1]).k(2).fails(ErrorKind::Shape);
    plan.add(QuickOne, [input(&[3, 9]), input(&[2, 4])]).axes(&[1]).fails(ErrorKind::Shape);
    plan.add(QuickOne, [input(&[9]), input(&[0])]).axes(&[0]).fails(ErrorKind::InvalidArgument);
    plan.add(QuickOne, [input(&[9]), input(&[4])]).axes(&[1]).fails(ErrorKind::Axis);
}

fn judge(trial: &Trial) -> Verdict {
    let rank = trial.inputs[0].shape().len().max(trial.inputs[1].shape().len());
    let axes: Vec<_> = trial.sample.axes.iter().map(|&axis| resolve(axis, rank)).collect();
    let own = [0, 1].map(|i| [&vec![1; rank - trial.inputs[i].shape().len()][..], trial.inputs[i].shape()].concat());
    let (n, m) = (&own[0], &own[1]);
    let shape = |along: &dyn Fn(usize) -> usize| -> Vec<usize> {
        let len = |i| if axes.contains(&i) { along(i) } else { broadcast([&n[i..=i], &m[i..=i]])[0] };
        (0..rank).map(len).collect()
    };
    let [a, b] = [0, 1].map(|i| {
        trial.inputs[i].values.broadcast(shape(&|axis| own[i][axis])).expect("they broadcast").mapv(|x| x.complex())
    });

    let mut full = ArrayD::<Complex64>::zeros(shape(&|i| n[i] + m[i] - 1));
    for (at, x) in a.indexed_iter() {
        let lane = |axis: usize| if axes.contains(&axis) { Slice::from(..) } else { Slice::from(at[axis]..=at[axis]) };
        for (shift, y) in b.slice_each_axis(|it| lane(it.axis.index())).indexed_iter() {
            let place: Vec<_> = at.slice().iter().zip(shift.slice()).map(|(at, shift)| at + shift).collect();
            full[IxDyn(&place)] += x * y;
        }
    }
    let kept = full.slice_each_axis(|it| match (it.axis.index(), MODES[trial.sample.k]) {
        (i, ConvolveMode::Same) if axes.contains(&i) => Slice::from((m[i] - 1) / 2..(m[i] - 1) / 2 + n[i]),
        (i, ConvolveMode::Valid) if axes.contains(&i) => Slice::from(n[i].min(m[i]) - 1..n[i].max(m[i])),
        _ => Slice::from(..),
    });

    // Inputs are of size 1, so that is the size of each term of a sum.
    let points: f64 = axes.iter().map(|&i| (n[i] + m[i]) as f64).product();
    let terms: f64 = axes.iter().map(|&i| n[i].min(m[i]) as f64).product();
    let slack = 6.0 * (points.log2() + 2.0) * epsilon(trial.dtype()) * terms.sqrt();
    let mut wanted = kept.mapv(|z| Near(z.into(), slack));
    // The sample with NaN has a batch of rows. The NaN spoils its own row, and no other.
    if let Some((at, _)) = kept.indexed_iter().find(|(_, z)| z.is_nan()) {
        let nan = Value::from(Complex64::new(f64::NAN, f64::NAN)).cast(trial.dtype());
        wanted.index_axis_mut(Axis(0), at[0]).fill(Near(nan, slack));
    }
    trial.expect(0, trial.dtype(), &wanted)
}
