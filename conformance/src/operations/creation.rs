//! The records of functions that make arrays, and that move them between the host and devices.

use std::f64::consts::PI;

use ndkeel::ErrorKind::{InvalidArgument, Shape, SizeOverflow};
use ndkeel::backends::CpuBackend;
use ndkeel::{Array, Complex64, DType, Device, npy, random};

use super::Reach::{Always, Lead, Once, Rare, Spread};
use super::shapes::array;
use super::{Operation, Plan, Sample, sizes};
use crate::case::Trial;
use crate::compare::Wanted::{self, Bits, Exactly, Near};
use crate::data::{Fill, Layout, Stored, Value, epsilon, input, smallest_normal};
use crate::typed;
use crate::verdict::Verdict;

pub fn records() -> Vec<Operation> {
    let full = typed!(ALL, |call| Array::full(call.device, &call.sample.shape, T::from_value(FILLER)));
    let arange = typed!(REAL_NUMBERS, |call| {
        let [start, stop, step] = [0, 1, 2].map(|place| T::from_value(call.sample.scalars[place].into()));
        Array::arange(call.device, start, stop, step)
    });
    let uniform = typed!(FLOATS, |call| random::uniform::<T>(call.device, &call.sample.shape, call.sample.seed));
    let normal = typed!(FLOATS, |call| random::normal::<T>(call.device, &call.sample.shape, call.sample.seed));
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
        Operation::new("zeros", zeros, plan_filled, |trial| generated(trial, &|_| Exactly(Value::Int(0)))),
        Operation::new("ones", ones, plan_filled, |trial| generated(trial, &|_| Exactly(Value::Int(1)))),
        Operation::new("full", full, plan_filled, |trial| generated(trial, &|_| Exactly(FILLER))),
        Operation::new("eye", eye, plan_eye, judge_eye),
        Operation::new("eye_with", eye_with, plan_eye_with, |trial| {
            let diagonal = |at: usize, columns: usize| (at % columns).cast_signed() - (at / columns).cast_signed();
            generated(trial, &|at| Exactly((diagonal(at, trial.sample.shape[1]) == trial.sample.offset).into()))
        }),
        Operation::new("filled_like", like, plan_like, |trial| {
            let filled = |value: Value| trial.inputs[0].values.mapv(|_| value.cast(trial.dtype()));
            trial.expect_list(&[Value::Int(0), Value::Int(1), FILLER].map(filled).each_ref().map(|it| it.view()))
        }),
        Operation::new("linspace", closed, plan_linspace, |trial| judge_linspace(trial, true)).with_same_bits(),
        Operation::new("linspace_without_endpoint", open, plan_linspace, |trial| judge_linspace(trial, false)),
        Operation::new("arange", arange, plan_arange, judge_arange),
        Operation::new("uniform", uniform, plan_random, |trial| judge_random(trial, uniform_part)).with_same_bits(),
        Operation::new("normal", normal, plan_random, |trial| judge_random(trial, normal_part)).with_same_bits(),
        Operation::new("from_slice", from_slice, plan_from_slice, unchanged),
        Operation::new("copy", typed!(ALL, |call, a| a.copy()), plan_copy, unchanged),
        Operation::new("to_device", to_device, plan_transfer, unchanged),
        Operation::new("item", item, plan_item, unchanged),
        Operation::new("ndarray", ndarray, plan_transfer, unchanged),
        Operation::new("npy", npy, plan_transfer, unchanged),
        Operation::new("nalgebra", nalgebra, plan_nalgebra, unchanged),
    ]
}

const FILLER: Value = Value::Complex(Complex64::new(77.25, -3.5));

fn generated(trial: &Trial, element: &dyn Fn(usize) -> Wanted) -> Verdict {
    let shape = &trial.sample.shape;
    trial.expect(0, trial.dtype(), &array(shape, (0..shape.iter().product()).map(element)))
}

fn unchanged(trial: &Trial) -> Verdict {
    trial.expect(0, trial.dtype(), &trial.inputs[0].values.mapv(Bits))
}

fn plan_filled(plan: &mut Plan) {
    plan.add(Always, []).shape(&[7, 19]);
    for shape in [&[][..], &[0], &[2, 0, 3], &[1; 32], &[70_001]] {
        plan.add(Once, []).shape(shape);
    }
    plan.add(Once, []).shape(&[1; 33]).fails(Shape);
    // The second product wraps to 0, and the third to 4.
    for shape in [&[1 << 63][..], &[1 << 32, 1 << 32], &[(1 << 62) + 1, 4]] {
        plan.add(Spread, []).shape(shape).fails(SizeOverflow);
    }
}

fn plan_eye(plan: &mut Plan) {
    for n in [0, 1, 2, 33] {
        plan.add(Spread, []).k(n);
    }
    plan.add(Once, []).k(1 << 32).fails(SizeOverflow);
}

fn judge_eye(trial: &Trial) -> Verdict {
    let n = trial.sample.k;
    trial.expect(0, trial.dtype(), &array(&[n, n], (0..n * n).map(|at| Exactly((at / n == at % n).into()))))
}

fn plan_eye_with(plan: &mut Plan) {
    for offset in [0, 1, -2, 5, -5, isize::MIN, isize::MAX] {
        for shape in [[3, 6], [6, 3], [0, 2]] {
            plan.add(Lead, []).shape(&shape).offset(offset);
        }
    }
}

fn plan_like(plan: &mut Plan) {
    for operand in [input(&[3, 5]).layout(Layout::Broadcast), input(&[]), input(&[2, 0])] {
        plan.add(Lead, [operand]);
    }
}

/// The sample's two scalars. The imaginary parts run the other way.
fn ends(sample: &Sample) -> [Value; 2] {
    [0, 1].map(|place| Value::from(Complex64::new(sample.scalars[place], sample.scalars[1 - place])).cast(sample.dtype))
}

fn plan_linspace(plan: &mut Plan) {
    for len in [11, 0, 1, 2, 1031] {
        plan.add(Lead, []).scalars(&[-0.3, 0.9]).k(len);
    }
    // No span, one whose step underflows, and one that overflows.
    let (least, large) = if plan.dtype.real() == DType::F32 { (1.4e-45, 3e38) } else { (5e-324, 1.7e308) };
    for ends in [[2.5, 2.5], [0.0, 10.0 * least], [large, -large]] {
        plan.add(Lead, []).scalars(&ends).k(41);
    }
    for odd in [f64::INFINITY, f64::NAN] {
        plan.add(Lead, []).scalars(&[0.0, odd]).k(3).fails(InvalidArgument);
    }
    plan.add(Lead, []).scalars(&[0.0, 1.0]).k(usize::MAX).fails(SizeOverflow);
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

fn plan_arange(plan: &mut Plan) {
    for bounds in [[0.0, 200.0, 1.0], [3.0, 250.0, 7.0], [9.0, 9.0, 1.0], [9.0, 2.0, 1.0]] {
        plan.add(Spread, []).scalars(&bounds);
    }
    if plan.dtype.is_float() || matches!(plan.dtype, DType::I32 | DType::I64) {
        plan.add(Always, []).scalars(&[40.0, -5000.0, -3.0]);
    }
    if plan.dtype.is_float() {
        plan.add(Always, []).scalars(&[-1.0, 1.1, 0.125]);
        plan.add(Always, []).scalars(&[0.0, f64::INFINITY, 1.0]).fails(InvalidArgument);
        plan.add(Always, []).scalars(&[0.0, 1e30, 1.0]).fails(SizeOverflow);
    }
    plan.add(Once, []).scalars(&[0.0, 5.0, 0.0]).fails(InvalidArgument);
}

fn judge_arange(trial: &Trial) -> Verdict {
    let [start, stop, step] = [0, 1, 2].map(|place| trial.sample.scalars[place]);
    let values = (0..).map(|index| start + f64::from(index) * step).take_while(|value| (stop - value) * step > 0.0);
    let values: Vec<_> = values.map(|value| Exactly(value.into())).collect();
    trial.expect(0, trial.dtype(), &array(&[values.len()], values))
}

fn plan_random(plan: &mut Plan) {
    plan.add(Always, []).shape(&[41, 53]).seed(0x0123_4567_89ab_cdef);
    for shape in [&[][..], &[0, 3], &[3]] {
        plan.add(Spread, []).shape(shape).seed(0);
    }
    plan.add(Rare, []).shape(&[1_000_003]).seed(u64::MAX);
}

/// Threefry-2×32-20, after Salmon and others, "Parallel random numbers: as easy as 1, 2, 3".
fn threefry(key: u64, counter: u64) -> u64 {
    #[expect(clippy::cast_possible_truncation, reason = "splits a value into its words")]
    let words = |value: u64| [value as u32, (value >> 32) as u32];
    let ([k0, k1], [mut x, mut y]) = (words(key), words(counter));
    let keys = [k0, k1, k0 ^ k1 ^ 0x1bd1_1bda];
    (x, y) = (x.wrapping_add(k0), y.wrapping_add(k1));
    for group in 1..=5u8 {
        for rotation in if group % 2 == 1 { [13, 15, 26, 6] } else { [17, 29, 16, 24] } {
            x = x.wrapping_add(y);
            y = y.rotate_left(rotation) ^ x;
        }
        x = x.wrapping_add(keys[usize::from(group) % 3]);
        y = y.wrapping_add(keys[usize::from(group + 1) % 3]).wrapping_add(group.into());
    }
    u64::from(x) | u64::from(y) << 32
}

/// One real part, and its tolerance, from the bits of its two streams.
type RandomPart = fn(DType, [u64; 2]) -> (f64, f64);

fn judge_random(trial: &Trial, part: RandomPart) -> Verdict {
    generated(trial, &|position| {
        let bits = |stream: u64| threefry(trial.sample.seed, position as u64 | stream << 62);
        let [(re, re_slack), (im, im_slack)] = [0, 2].map(|it| part(trial.dtype().real(), [bits(it), bits(it + 1)]));
        match trial.dtype().is_complex() {
            true => Near(Complex64::new(re, im).into(), re_slack.max(im_slack)),
            false => Near(re.into(), re_slack),
        }
    })
}

fn uniform_part(dtype: DType, [bits, _]: [u64; 2]) -> (f64, f64) {
    let digits = if dtype == DType::F32 { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS };
    ((bits >> (64 - digits)) as f64 / f64::from(digits).exp2(), 0.0)
}

/// Box and Muller's transform, by the host's own logarithm and sine.
fn normal_part(dtype: DType, [bits, more]: [u64; 2]) -> (f64, f64) {
    let (radius_bits, angle_bits) = if dtype == DType::F32 { (40, bits << 40) } else { (53, more) };
    let above_zero = Value::Int(((bits >> (64 - radius_bits)) + 1).into()).cast(dtype).real();
    let radius = (-2.0 * (above_zero / f64::from(radius_bits).exp2()).ln()).sqrt();
    let angle = (uniform_part(dtype, [angle_bits, 0]).0 - 0.5) * PI;
    (radius * angle.sin(), 8.0 * epsilon(dtype) * radius)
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

#[cfg(test)]
mod tests {
    /// From Random123's `kat_vectors`.
    #[test]
    fn the_model_of_threefry_gives_the_published_answers() {
        assert_eq!(super::threefry(0, 0), 0x99ba_4efe_6b20_0159);
        assert_eq!(super::threefry(u64::MAX, u64::MAX), 0xbb00_2be7_1cb9_96fc);
        assert_eq!(super::threefry(0x0370_7344_1319_8a2e, 0x85a3_08d3_243f_6a88), 0x483d_f7a0_c492_3a9c);
    }
}
