//! The records of random arrays, against a model of the generator on the host.

use std::f64::consts::PI;

use ndkeel::{Complex64, DType, random};

use super::Reach::{Always, Rare, Spread};
use super::creation::generated;
use super::{Operation, Plan};
use crate::case::Trial;
use crate::compare::Wanted::Near;
use crate::data::{Value, epsilon};
use crate::typed;
use crate::verdict::Verdict;

pub fn records() -> Vec<Operation> {
    let uniform = typed!(FLOATS, |call| random::uniform::<T>(call.device, &call.sample.shape, call.sample.seed));
    let normal = typed!(FLOATS, |call| random::normal::<T>(call.device, &call.sample.shape, call.sample.seed));
    vec![
        Operation::new("uniform", uniform, plan_random, |trial| judge_random(trial, uniform_part)).with_same_bits(),
        Operation::new("normal", normal, plan_random, |trial| judge_random(trial, normal_part)).with_same_bits(),
    ]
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
