//! Random arrays, against a model of the generator on the host.

use std::f64::consts::FRAC_PI_2;

use ndkeel::{Complex64, DType, random};

use super::creation::generated;
use crate::data::{Value, by_precision, epsilon};
use crate::model::Coverage::{FullOne, Quick, Spread};
use crate::model::Wanted::Near;
use crate::model::{OpSpec, SamplePlan, Trial, Verdict, typed};

pub fn specs() -> Vec<OpSpec> {
    let uniform = typed!(FLOATS, |call| random::uniform::<T>(call.device, &call.sample.shape, call.sample.seed));
    let normal = typed!(FLOATS, |call| random::normal::<T>(call.device, &call.sample.shape, call.sample.seed));
    vec![
        OpSpec::new("uniform", uniform, plan_random, |trial| judge_random(trial, 1, uniform_pair)).with_same_bits(),
        OpSpec::new("normal", normal, plan_random, |trial| judge_random(trial, 2, normal_pair)).with_same_bits(),
    ]
}

fn plan_random(plan: &mut SamplePlan) {
    plan.add(Quick, []).shape(&[41, 53]).seed(0x0123_4567_89ab_cdef);
    for shape in [&[][..], &[0, 3], &[3]] {
        plan.add(Spread, []).shape(shape).seed(0);
    }
    plan.add(FullOne, []).shape(&[1_000_003]).seed(u64::MAX);
}

/// Threefry-2×32-13, after Salmon and others, "Parallel random numbers: as easy as 1, 2, 3".
fn threefry(key: u64, counter: u64) -> u64 {
    #[expect(clippy::cast_possible_truncation, reason = "splits a value into its words")]
    let words = |value: u64| [value as u32, (value >> 32) as u32];
    let ([k0, k1], [mut x, mut y]) = (words(key), words(counter));
    let keys = [k0, k1, k0 ^ k1 ^ 0x1bd1_1bda];
    for (round, rotation) in (0..13u8).zip([13, 15, 26, 6, 17, 29, 16, 24].into_iter().cycle()) {
        if round % 4 == 0 {
            let injection = round / 4;
            x = x.wrapping_add(keys[usize::from(injection) % 3]);
            y = y.wrapping_add(keys[usize::from(injection + 1) % 3]).wrapping_add(injection.into());
        }
        x = x.wrapping_add(y);
        y = y.rotate_left(rotation) ^ x;
    }
    u64::from(x) | u64::from(y) << 32
}

/// Two real numbers, and their tolerance, from two words that are as wide as the real type.
type RandomPair = fn(DType, [u64; 2]) -> ([f64; 2], f64);

fn judge_random(trial: &Trial, distribution: u64, pair: RandomPair) -> Verdict {
    let (real, is_complex) = (trial.dtype().real(), trial.dtype().is_complex());
    let key = threefry(distribution << 32 | (1 + u64::from(is_complex)) << 8 | real.size() as u64, trial.sample.seed);
    generated(trial, &|position| {
        let number = (if is_complex { position } else { position / 2 }) as u64;
        let narrow = [0, 32].map(|shift| threefry(key, number) >> shift & 0xffff_ffff);
        let words = by_precision(real, narrow, [0, 1].map(|half| threefry(key, 2 * number + half)));
        let (parts, slack) = pair(real, words);
        Near(if is_complex { Complex64::new(parts[0], parts[1]).into() } else { parts[position % 2].into() }, slack)
    })
}

fn uniform_pair(dtype: DType, words: [u64; 2]) -> ([f64; 2], f64) {
    let (digits, spare) = by_precision(dtype, (24, 8), (53, 11));
    (words.map(|word| (word >> spare) as f64 / f64::from(digits).exp2()), 0.0)
}

/// Box and Muller's transform, by the host's own logarithm, sine and cosine.
fn normal_pair(dtype: DType, words: [u64; 2]) -> ([f64; 2], f64) {
    let ([u, v], _) = uniform_pair(dtype, words);
    let (round, step) = (|x: f64| Value::Real(x).cast(dtype).real(), epsilon(dtype) / 2.0);
    let from_40_bits = round(round(words[0] as f64) * 256.0 + (words[1] % 256 + 1) as f64) / 40f64.exp2();
    let above_zero = by_precision(dtype, from_40_bits, u + step);
    let radius = (-2.0 * above_zero.ln()).sqrt();
    let (sine, cosine) = (((4.0 * v).fract() - 0.5 + 2.0 * step) * FRAC_PI_2).sin_cos();
    let direction = if (2.0 * v).fract() < 0.5 { [cosine, sine] } else { [sine, cosine] };
    (direction.map(|part| part * if v < 0.5 { radius } else { -radius }), 4.0 * epsilon(dtype) * radius)
}

#[cfg(test)]
mod tests {
    /// From Random123's `kat_vectors`.
    #[test]
    fn the_model_of_threefry_gives_the_published_answers() {
        assert_eq!(super::threefry(0, 0), 0x8bd5_0731_9d1c_5ec6);
        assert_eq!(super::threefry(u64::MAX, u64::MAX), 0x2d17_272c_fd36_d048);
        assert_eq!(super::threefry(0x0370_7344_1319_8a2e, 0x85a3_08d3_243f_6a88), 0xf27d_669e_ba3e_4725);
    }
}
