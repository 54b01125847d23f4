//! Fourier transforms.

mod frequencies;

use std::f64::consts::TAU;

use ndkeel::backend::job::FftKind;
use ndkeel::fft::{self, Norm, Options};
use ndkeel::ndarray::ArrayD;
use ndkeel::{Complex64, DType, ErrorKind};

use super::shapes::{map_lanes, resolve};
use super::sizes;
use crate::data::{TestLayout, epsilon, input};
use crate::model::Coverage::{self, FullOne, Quick, QuickOne, Spread};
use crate::model::Wanted::Near;
use crate::model::{Invocation, OpSpec, Sample, SamplePlan, Trial, TypedCall, Verdict, typed};

pub fn specs() -> Vec<OpSpec> {
    use FftKind::{Forward, Inverse, RealForward, RealInverse};
    let irfftn = typed!(FLOATS, |call, x| match call.sample.shape[..] {
        [] => fft::irfftn(x, call.sample.k, &call.sample.axes),
        _ => fft::irfftn_with(x, &call.sample.axes, &options(call)),
    });
    let along_one = [
        ("fft", Forward, typed!(FLOATS, |call, x| fft::fft(x, call.sample.axis()))),
        ("ifft", Inverse, typed!(FLOATS, |call, x| fft::ifft(x, call.sample.axis()))),
        ("rfft", RealForward, typed!(REAL_FLOATS, |call, x| fft::rfft(x, call.sample.axis()))),
        ("irfft", RealInverse, typed!(FLOATS, |call, x| fft::irfft(x, call.sample.k, call.sample.axis()))),
    ];
    let along_several = [
        ("fftn", Forward, typed!(FLOATS, |call, x| fft::fftn_with(x, &call.sample.axes, &options(call)))),
        ("ifftn", Inverse, typed!(FLOATS, |call, x| fft::ifftn_with(x, &call.sample.axes, &options(call)))),
        ("rfftn", RealForward, typed!(REAL_FLOATS, |call, x| fft::rfftn_with(x, &call.sample.axes, &options(call)))),
        ("irfftn", RealInverse, irfftn),
    ];
    // The Hermitian transforms have the shapes of the real transforms, and run the other way.
    let hermitian: [(_, fn(&mut FftSamples)); 4] = [
        (("hfft", RealInverse, typed!(FLOATS, |call, x| fft::hfft(x, call.sample.k, call.sample.axis()))), plan_views),
        (("ihfft", RealForward, typed!(REAL_FLOATS, |call, x| fft::ihfft(x, call.sample.axis()))), plan_views),
        (
            ("hfftn", RealInverse, typed!(FLOATS, |call, x| fft::hfftn_with(x, &call.sample.axes, &options(call)))),
            plan_options,
        ),
        (
            (
                "ihfftn",
                RealForward,
                typed!(REAL_FLOATS, |call, x| fft::ihfftn_with(x, &call.sample.axes, &options(call))),
            ),
            plan_options,
        ),
    ];
    let spec = |(name, kind, typed): (_, FftKind, TypedCall), plan: fn(&mut FftSamples), is_reversed: bool| {
        let plan = move |samples: &mut SamplePlan| plan(&mut FftSamples(samples, kind));
        OpSpec::new(name, typed, plan, move |trial| judge(trial, kind, is_reversed))
    };
    let quick = |kind| if kind == RealInverse { &[DType::Complex32] } else { &[DType::F32] };
    let hermitian = hermitian.map(|(it, plan)| {
        let dtypes = quick(it.1);
        spec(it, plan, true).quick_only_for(dtypes)
    });
    let plain = along_one
        .map(|it| spec(it, plan_one, false))
        .into_iter()
        .chain(along_several.map(|it| spec(it, plan_several, false)));
    plain.chain(hermitian).chain(frequencies::specs()).collect()
}

fn options(call: &Invocation) -> Options {
    let options = Options::default().norm(call.sample.norm);
    if call.sample.shape.is_empty() { options } else { options.lengths(&call.sample.shape) }
}

/// Adds samples by the shape of the signal. An inverse real transform gets the half spectrum of that shape.
struct FftSamples<'a>(&'a mut SamplePlan, FftKind);

impl FftSamples<'_> {
    fn add(&mut self, coverage: Coverage, shape: &[usize], layout: TestLayout, axes: &[isize]) -> &mut Sample {
        if self.1 != FftKind::RealInverse {
            return self.0.add(coverage, [input(shape).layout(layout)]).axes(axes);
        }
        let (mut bins, halved) = (shape.to_vec(), resolve(axes[axes.len() - 1], shape.len()));
        bins[halved] = shape[halved] / 2 + 1;
        self.0.add(coverage, [input(&bins).layout(layout)]).axes(axes).k(shape[halved])
    }
}

fn plan_one(plan: &mut FftSamples) {
    for (coverage, len) in sizes::FFT_LENGTHS.iter() {
        plan.add(coverage, &[if len > 8192 { 1 } else { 2 }, len], TestLayout::Dense, &[-1]);
    }
    // Real input at an odd offset is misaligned for a library that reads it in pairs.
    plan.add(Quick, &[2, 12], TestLayout::Offset, &[1]);
    plan.add(Spread, &[1100, 15], TestLayout::Offset, &[1]);
    for batch in sizes::LARGE_BATCHES {
        plan.add(FullOne, &[batch, 3], TestLayout::Dense, &[1]);
    }
    plan_views(plan);
}

/// Views, degenerate lengths and errors, along one axis.
fn plan_views(plan: &mut FftSamples) {
    for layout in TestLayout::VIEWS {
        plan.add(QuickOne, &[3, 15], layout, &[1]);
        plan.add(QuickOne, &[3, 12, 5], layout, &[1]);
    }
    for len in [1, 2] {
        plan.add(Spread, &[2, len], TestLayout::Dense, &[-1]);
    }
    plan.add(QuickOne, &[0, 4], TestLayout::Dense, &[1]);
    plan.add(QuickOne, &[4, 0], TestLayout::Dense, &[1]).fails(ErrorKind::InvalidArgument);
    plan.0.add(QuickOne, [input(&[4])]).axes(&[1]).k(6).fails(ErrorKind::Axis);
    if plan.1 == FftKind::RealInverse {
        for len in [5, 30] {
            plan.0.add(Spread, [input(&[2, 9])]).axes(&[1]).k(len);
        }
    }
}

fn plan_several(plan: &mut FftSamples) {
    let transforms: [(_, &[usize], &[isize]); 11] = [
        (Quick, &[6, 10], &[0, 1]),
        (Spread, &[2, 7, 9], &[2, 1]),
        (Spread, &[4, 5, 6], &[0, 1, 2]),
        (Spread, &[4, 3, 5], &[0, 2]),
        (Spread, &[3, 4, 5, 6], &[0, 1, 2, 3]),
        (Spread, &[5, 1, 4, 1], &[0, 1, 2, 3]),
        (Spread, &[130, 127], &[0, 1]),
        (FullOne, &[24, 25, 28], &[2, 0, 1]),
        (FullOne, &[11, 12, 13, 10], &[0, 1, 2, 3]),
        (FullOne, &[66, 128, 125], &[1, 2]),
        (FullOne, &[65_537, 2, 2], &[1, 2]),
    ];
    for (coverage, shape, axes) in transforms {
        plan.add(coverage, shape, TestLayout::Dense, axes);
    }
    for layout in TestLayout::VIEWS {
        plan.add(QuickOne, &[2, 6, 10], layout, &[1, 2]);
    }
    plan_options(plan);
}

fn plan_options(plan: &mut FftSamples) {
    for (lengths, norm) in [([4, 13], Norm::Ortho), ([9, 6], Norm::Forward), ([6, 10], Norm::Backward)] {
        plan.add(Spread, &[6, 10], TestLayout::Dense, &[0, 1]).shape(&lengths).norm(norm);
    }
    plan.add(QuickOne, &[4, 4], TestLayout::Dense, &[0, 0]).fails(ErrorKind::Axis);
    plan.add(QuickOne, &[4, 4], TestLayout::Dense, &[0, 1]).shape(&[4]).fails(ErrorKind::InvalidArgument);
}

fn judge(trial: &Trial, kind: FftKind, is_reversed: bool) -> Verdict {
    let (sample, mut values) = (trial.sample, trial.inputs[0].values.mapv(|value| value.complex()));
    let is_inverse = matches!(kind, FftKind::Inverse | FftKind::RealInverse) != is_reversed;
    let mut points = 1.0;
    // In the order given, so that the halved axis of a real transform comes last.
    for (place, &axis) in sample.axes.iter().enumerate() {
        let (axis, is_last) = (resolve(axis, values.ndim()), place + 1 == sample.axes.len());
        let is_mirrored = is_last && kind == FftKind::RealInverse;
        let len = sample.shape.get(place).copied().unwrap_or(if is_mirrored { sample.k } else { values.shape()[axis] });
        let kept = if is_last && kind == FftKind::RealForward { len / 2 + 1 } else { len };
        let turn = if is_inverse { TAU } else { -TAU };
        let roots: Vec<_> = (0..len).map(|k| Complex64::cis(turn * signed_fraction(k, len))).collect();
        values = map_lanes(values.view(), axis, kept, &|lane| {
            let given = |k: usize| lane.get(k).copied().unwrap_or_default();
            let point = |k| if is_mirrored && k > len / 2 { given(len - k).conj() } else { given(k) };
            dft(&(0..len).map(point).collect::<Vec<_>>(), &roots)[..kept].to_vec()
        });
        points *= len as f64;
    }
    let scale = match (sample.norm, is_inverse) {
        (Norm::Ortho, _) => points.sqrt().recip(),
        (Norm::Backward, true) | (Norm::Forward, false) => points.recip(),
        _ => 1.0,
    };
    // Inputs are of size 1, so outputs are of size √n.
    let slack = 3.0 * (points.log2() + 2.0) * epsilon(trial.dtype()) * points.sqrt() * scale;
    let is_real = kind == FftKind::RealInverse;
    let wanted: ArrayD<_> =
        values.mapv(|z| Near(if is_real { (z.re * scale).into() } else { (z * scale).into() }, slack));
    trial.expect(0, if is_real { trial.dtype().real() } else { trial.dtype().complex() }, &wanted)
}

/// `k / len`, reduced to within ±½ so that its angle rounds least.
fn signed_fraction(k: usize, len: usize) -> f64 {
    (k as f64 - if 2 * k > len { len as f64 } else { 0.0 }) / len as f64
}

/// The defining sum, split by the length's smallest factor. `roots` are those of unity for a multiple of the length.
fn dft(x: &[Complex64], roots: &[Complex64]) -> Vec<Complex64> {
    let (len, spacing) = (x.len(), roots.len() / x.len());
    let factor = (2..len).find(|&factor| len.is_multiple_of(factor)).unwrap_or(len);
    let parts: Vec<_> = match factor == len {
        true => x.to_vec(),
        false => {
            let part = |first| dft(&x[first..].iter().step_by(factor).copied().collect::<Vec<_>>(), roots);
            (0..factor).flat_map(part).collect()
        }
    };
    let part_len = len / factor;
    let bin = |k: usize| {
        // Kahan's sum, since a prime length has no pairwise structure.
        let (mut sum, mut lost, mut root) = (Complex64::ZERO, Complex64::ZERO, 0);
        for value in parts[k % part_len..].iter().step_by(part_len) {
            let term = value * roots[root * spacing] - lost;
            (sum, lost) = (sum + term, (sum + term) - sum - term);
            root += k;
            root -= if root >= len { len } else { 0 };
        }
        sum
    };
    (0..len).map(bin).collect()
}
