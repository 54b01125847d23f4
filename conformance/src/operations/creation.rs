//! Functions that make arrays from a rule.

use ndkeel::ErrorKind::{InvalidArgument, Shape, SizeOverflow};
use ndkeel::{Array, Complex64, DTypeKind};

use super::shapes::array;
use crate::data::{TestElement, TestLayout, Value, by_precision, epsilon, input, smallest_normal};
use crate::model::Coverage::{Quick, QuickOne, Spread, SpreadF32};
use crate::model::Wanted::{self, Exactly, Near};
use crate::model::{OpSpec, Sample, SamplePlan, Trial, Verdict, typed};

pub fn specs() -> Vec<OpSpec> {
    let full = typed!(ALL, |call| Array::full(call.device, &call.sample.shape, T::from_value(FILLER)));
    let arange = typed!(REAL_NUMBERS, |call| {
        let [start, stop, step] = [0, 1, 2].map(|place| T::from_value(call.sample.scalars[place].into()));
        Array::arange(call.device, start, stop, step)
    });
    let zeros = typed!(ALL, |call| Array::<T>::zeros(call.device, &call.sample.shape));
    let ones = typed!(ALL, |call| Array::<T>::ones(call.device, &call.sample.shape));
    let eye = typed!(ALL, |call| Array::<T>::eye(call.device, call.sample.k));
    let eye_with = typed!(ALL, |call| {
        Array::<T>::eye_with(call.device, call.sample.shape[0], call.sample.shape[1], call.sample.offset)
    });
    let like = typed!(ALL, |call, a| {
        [a.zeros_like(), a.ones_like(), a.full_like(T::from_value(FILLER))]
            .into_iter()
            .collect::<ndkeel::Result<Vec<_>>>()
    });
    let closed = typed!(FLOATS, |call| {
        let [start, stop] = ends(call.sample).map(T::from_value);
        Array::linspace(call.device, start, stop, call.sample.k)
    });
    let open = typed!(FLOATS, |call| {
        let [start, stop] = ends(call.sample).map(T::from_value);
        Array::linspace_without_endpoint(call.device, start, stop, call.sample.k)
    });
    vec![
        OpSpec::new("zeros", zeros, plan_filled, |trial| generated(trial, &|_| Exactly(Value::Int(0)))),
        OpSpec::new("ones", ones, plan_filled, |trial| generated(trial, &|_| Exactly(Value::Int(1)))),
        OpSpec::new("full", full, plan_filled, |trial| generated(trial, &|_| Exactly(FILLER))),
        OpSpec::new("eye", eye, plan_eye, judge_eye),
        OpSpec::new("eye_with", eye_with, plan_eye_with, |trial| {
            let diagonal = |at: usize, columns: usize| (at % columns).cast_signed() - (at / columns).cast_signed();
            generated(trial, &|at| Exactly((diagonal(at, trial.sample.shape[1]) == trial.sample.offset).into()))
        }),
        OpSpec::new("filled_like", like, plan_like, |trial| {
            let filled = |value: Value| trial.inputs[0].values.mapv(|_| value.cast(trial.dtype()));
            trial.expect_list(&[Value::Int(0), Value::Int(1), FILLER].map(filled).each_ref().map(|it| it.view()))
        }),
        OpSpec::new("linspace", closed, plan_linspace, |trial| judge_linspace(trial, true)).with_same_bits(),
        OpSpec::new("linspace_without_endpoint", open, plan_linspace, |trial| judge_linspace(trial, false)),
        OpSpec::new("arange", arange, plan_arange, judge_arange),
    ]
}

const FILLER: Value = Value::Complex(Complex64::new(77.25, -3.5));

pub(super) fn generated(trial: &Trial, element: &dyn Fn(usize) -> Wanted) -> Verdict {
    let shape = &trial.sample.shape;
    trial.expect(0, trial.dtype(), &array(shape, (0..shape.iter().product()).map(element)))
}

fn plan_filled(plan: &mut SamplePlan) {
    plan.add(Quick, []).shape(&[7, 19]);
    for shape in [&[][..], &[0], &[2, 0, 3], &[1; 32], &[70_001]] {
        plan.add(QuickOne, []).shape(shape);
    }
    plan.add(QuickOne, []).shape(&[1; 33]).fails(Shape);
    // The second product wraps to 0, and the third to 4.
    for shape in [&[1 << 63][..], &[1 << 32, 1 << 32], &[(1 << 62) + 1, 4]] {
        plan.add(Spread, []).shape(shape).fails(SizeOverflow);
    }
}

fn plan_eye(plan: &mut SamplePlan) {
    for n in [0, 1, 2, 33] {
        plan.add(Spread, []).k(n);
    }
    plan.add(QuickOne, []).k(1 << 32).fails(SizeOverflow);
}

fn judge_eye(trial: &Trial) -> Verdict {
    let n = trial.sample.k;
    trial.expect(0, trial.dtype(), &array(&[n, n], (0..n * n).map(|at| Exactly((at / n == at % n).into()))))
}

fn plan_eye_with(plan: &mut SamplePlan) {
    for offset in [0, 1, -2, 5, -5, isize::MIN, isize::MAX] {
        for shape in [[3, 6], [6, 3], [0, 2]] {
            plan.add(SpreadF32, []).shape(&shape).offset(offset);
        }
    }
}

fn plan_like(plan: &mut SamplePlan) {
    for operand in [input(&[3, 5]).layout(TestLayout::Broadcast), input(&[]), input(&[2, 0])] {
        plan.add(SpreadF32, [operand]);
    }
}

/// The start and stop: the sample's two scalars, which swap places in the imaginary parts.
fn ends(sample: &Sample) -> [Value; 2] {
    [0, 1].map(|place| Value::from(Complex64::new(sample.scalars[place], sample.scalars[1 - place])).cast(sample.dtype))
}

fn plan_linspace(plan: &mut SamplePlan) {
    for len in [11, 0, 1, 2, 1031] {
        plan.add(SpreadF32, []).scalars(&[-0.3, 0.9]).k(len);
    }
    // An empty range, one whose step underflows, and one whose width overflows.
    let (least, large) = by_precision(plan.dtype, (1.4e-45, 3e38), (5e-324, 1.7e308));
    for ends in [[2.5, 2.5], [0.0, 10.0 * least], [large, -large]] {
        plan.add(SpreadF32, []).scalars(&ends).k(41);
    }
    for odd in [f64::INFINITY, f64::NAN] {
        plan.add(SpreadF32, []).scalars(&[0.0, odd]).k(3).fails(InvalidArgument);
    }
    plan.add(SpreadF32, []).scalars(&[0.0, 1.0]).k(usize::MAX).fails(SizeOverflow);
}

fn judge_linspace(trial: &Trial, has_end: bool) -> Verdict {
    let ([start, stop], len, dtype) = (ends(trial.sample), trial.sample.k, trial.dtype());
    let size = start.real().abs().max(stop.real().abs()).max(smallest_normal(dtype));
    let element = |at: usize| match at {
        0 => Near(start, 0.0),
        _ if has_end && at == len - 1 => Exactly(stop),
        _ => {
            let share = at as f64 / (len - usize::from(has_end)) as f64;
            Near((start.complex() * (1.0 - share) + stop.complex() * share).into(), 4.0 * epsilon(dtype) * size)
        }
    };
    trial.expect(0, dtype, &array(&[len], (0..len).map(element)))
}

fn plan_arange(plan: &mut SamplePlan) {
    for bounds in [[0.0, 200.0, 1.0], [3.0, 250.0, 7.0], [9.0, 9.0, 1.0], [9.0, 2.0, 1.0]] {
        plan.add(Spread, []).scalars(&bounds);
    }
    if plan.dtype.is_float() || plan.dtype.kind() == DTypeKind::Signed {
        plan.add(Quick, []).scalars(&[40.0, -5000.0, -3.0]);
    }
    if plan.dtype.is_float() {
        plan.add(Quick, []).scalars(&[-1.0, 1.1, 0.125]);
        plan.add(Quick, []).scalars(&[0.0, f64::INFINITY, 1.0]).fails(InvalidArgument);
        plan.add(Quick, []).scalars(&[0.0, 1e30, 1.0]).fails(SizeOverflow);
    }
    plan.add(QuickOne, []).scalars(&[0.0, 5.0, 0.0]).fails(InvalidArgument);
}

fn judge_arange(trial: &Trial) -> Verdict {
    let [start, stop, step] = [0, 1, 2].map(|place| trial.sample.scalars[place]);
    let values = (0..).map(|index| start + f64::from(index) * step).take_while(|value| (stop - value) * step > 0.0);
    let values: Vec<_> = values.map(|value| Exactly(value.into())).collect();
    trial.expect(0, trial.dtype(), &array(&[values.len()], values))
}
