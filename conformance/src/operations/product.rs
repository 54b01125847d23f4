//! The model of a product, and the samples that show whether the order of its factors matters.

use ndkeel::{Complex64, DType};

use super::accumulator::Accumulator;
use crate::data::{Fill, TestLayout, Value, by_precision, epsilon, input};
use crate::model::Coverage::{self, Full, Quick, Spread};
use crate::model::SamplePlan;
use crate::model::Wanted::{self, Exactly};

/// A number as its nearest `f64`, and the remainder.
type DoubleDouble = [f64; 2];

/// A running product, exact for integers. Floats have twice the digits of `f64`, and are scaled to stay near 1.
pub(super) struct ProductModel {
    integer: i128,
    parts: [DoubleDouble; 2],
    exponent: i64,
    /// The product of the real factors, with all that are finite and not zero as ±1.
    sign: f64,
    count: usize,
}

impl Default for ProductModel {
    fn default() -> Self {
        Self { integer: 1, parts: [[1.0, 0.0], [0.0; 2]], exponent: 0, sign: 1.0, count: 0 }
    }
}

impl Accumulator for ProductModel {
    fn push(&mut self, value: Value) {
        self.count += 1;
        if let Value::Int(n) = value {
            self.integer = self.integer.wrapping_mul(n);
            return;
        }
        let (z, [re, im]) = (value.complex(), self.parts);
        self.sign *= if z.re == 0.0 || !z.re.is_finite() { z.re } else { z.re.signum() };
        let shift = magnitude(z.re, z.im);
        let [x, y] = [z.re, z.im].map(|part| scaled(part, -shift));
        let [re, im] = [dot([re, im], [x, -y]), dot([re, im], [y, x])];
        let growth = magnitude(re[0], im[0]);
        self.parts = [re, im].map(|pair| pair.map(|word| scaled(word, -growth)));
        self.exponent += shift + growth;
    }

    /// The product so far. Only this result is rounded to the dtype.
    fn wanted(&self, dtype: DType) -> Wanted {
        if !dtype.is_float() {
            return Exactly(Value::Int(self.integer));
        }
        if !dtype.is_complex() && self.sign.abs() != 1.0 {
            return Exactly(self.sign.into());
        }
        let [re, im] = self.parts.map(|[nearest, _]| scaled(nearest, self.exponent));
        Wanted::within_epsilons(Complex64::new(re, im).into(), 1.0 + self.count as f64 * epsilon(dtype), dtype)
    }
}

/// About the binary exponent of the larger part.
#[expect(clippy::cast_possible_truncation, reason = "any nearby integer will do")]
fn magnitude(re: f64, im: f64) -> i64 {
    let larger = re.abs().max(im.abs());
    if larger > 0.0 && larger.is_finite() { larger.log2() as i64 } else { 0 }
}

/// `x × 2^power`, in steps that are each in range.
fn scaled(x: f64, power: i64) -> f64 {
    let power = power.clamp(-3000, 3000);
    let factor = |power: i64| f64::from_bits((1023 + power).cast_unsigned() << 52);
    x * factor(power / 3) * factor(power / 3) * factor(power - power / 3 * 2)
}

fn dot([a, b]: [DoubleDouble; 2], [x, y]: [f64; 2]) -> DoubleDouble {
    let exact_sum = |a: f64, b: f64| [a + b, if a.abs() >= b.abs() { a - (a + b) + b } else { b - (a + b) + a }];
    let lost = |[nearest, rest]: DoubleDouble, x: f64| nearest.mul_add(x, -(nearest * x)) + rest * x;
    let [sum, rest] = exact_sum(a[0] * x, b[0] * y);
    exact_sum(sum, rest + lost(a, x) + lost(b, y))
}

/// `[outer, length, inner]`, with whole periods of [`Fill::Swinging`]: in one thread, one team, one block and several.
const SHAPES: [(Coverage, [usize; 3]); 9] = [
    (Quick, [3, 264, 1]),
    (Spread, [2, 264, 5]),
    (Spread, [70, 8, 1]),
    (Spread, [2, 9000, 1]),
    (Full, [2, 8, 300]),
    (Full, [2, 2040, 1]),
    (Full, [2, 300_000, 1]),
    (Full, [1, 100_000, 5]),
    (Full, [1, 9000, 33]),
];

/// Samples of `prod` and `cumulative_prod` that a plain product gets wrong in some order.
pub(super) fn plan_order(plan: &mut SamplePlan) {
    let dtype = plan.dtype;
    if !dtype.is_float() {
        return;
    }
    // The square of a step from 1 is then lost to rounding, always in the same direction.
    let near_one = Fill::NearOne(by_precision(dtype, 1e-4, 4e-9));
    // The hash might choose an integer dtype for `quick`, but only floats have these samples.
    let mut add = |coverage, operand, axis| {
        let coverage = if coverage == Spread && dtype == DType::F32 { Quick } else { coverage };
        plan.add(coverage, [operand]).axes(&[axis]);
    };
    for (coverage, shape) in SHAPES {
        add(coverage, input(&shape).fill(Fill::Swinging), 1);
        add(coverage, input(&shape).fill(near_one.clone()), 1);
        if !dtype.is_complex() {
            add(coverage, input(&shape).fill(Fill::Spiked(shape[1] / 2)), 1);
        }
    }
    for layout in TestLayout::VIEWS {
        add(Full, input(&[3, 40, 48]).fill(Fill::Swinging).layout(layout), 1);
        add(Full, input(&[3, 40, 48]).fill(Fill::Swinging).layout(layout), 2);
    }
    add(if dtype.is_complex() { Full } else { Quick }, input(&[100_000]).fill(near_one), 0);
    add(Quick, input(&[256]).fill(Fill::Given(vec![1000.0, 0.001])), 0);
    add(Quick, input(&[300]).fill(Fill::Given(vec![1e30, -1e30, 1e30, 0.0, -1e30])), 0);
    if !dtype.is_complex() {
        // Neighbours in the table of special values, and then zeros beside infinities.
        add(Quick, input(&[Fill::specials_len(dtype, 1), 3]).fill(Fill::Specials(0)), 1);
        add(
            Quick,
            input(&[9, 2]).fill(Fill::Given(vec![-0.0, f64::INFINITY, -1e-30, -0.0, f64::NEG_INFINITY, 1e30, 0.0])),
            1,
        );
    }
    if dtype == DType::F64 {
        // The exponent passes 2³¹.
        add(Full, input(&[3_000_000]).fill(Fill::Given(vec![1e300])), 0);
    }
}
