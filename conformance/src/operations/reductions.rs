//! Reductions.

use std::cmp::Ordering::{self, Greater, Less};

use ndkeel::{Complex64, DType, DTypeKind, ErrorKind, KeepDims, linalg};

use super::accumulator::Accumulator;
use super::formulas::truth;
use super::product::{self, ProductModel};
use super::shapes::{array, broadcast, broadcast_values, resolve};
use super::sizes;
use crate::data::{Fill, TestLayout, Value, epsilon, input};
use crate::model::Coverage::{self, Full, FullOne, Quick, QuickOne, Spread, SpreadF32};
use crate::model::Wanted::{self, Bits, Exactly, Near};
use crate::model::{OpSpec, SamplePlan, Trial, TypedCall, Verdict, typed};

/// Calls a reduction with the sample's axes, kept or not.
macro_rules! reduction {
    ($class:ident, |$array:ident, $axes:ident| $body:expr) => {
        reduction!($class, |call, $array, $axes| $body)
    };
    ($class:ident, |$call:ident, $array:ident, $axes:ident| $body:expr) => {
        $crate::model::typed!($class, |$call, $array| if $call.sample.keep_dims {
            let $axes = KeepDims(&$call.sample.axes);
            $body
        } else {
            let $axes = &$call.sample.axes;
            $body
        })
    };
}
pub(super) use reduction;

/// The fills that best expose a fold's faults, given the length folded. The first is used at every size.
pub(super) type Fills = fn(usize) -> Vec<Fill>;

/// Whole numbers show a single lost element, and positive ones show error that grows with the length.
pub(super) const TERMS: Fills =
    |len| vec![Fill::Whole(-3, 3), Fill::Hashed, Fill::Between(0.5, 1.0), Fill::Spiked(len)];
pub(super) const FACTORS: Fills = |_| vec![Fill::Factors];
const CANDIDATES: Fills =
    |len| vec![Fill::Hashed, Fill::Whole(-2, 2), Fill::Spiked(len / 3 + 1), Fill::Between(-2.0, -1.0)];
const SAMPLES: Fills = |len| vec![Fill::Hashed, Fill::Between(1000.0, 1001.0), Fill::Spiked(len)];
const MAGNITUDES: Fills = |_| vec![Fill::Hashed, Fill::Between(1e30, 1e31), Fill::Between(1e-30, 1e-29)];

pub fn specs() -> Vec<OpSpec> {
    let same = |dtype| dtype;
    let (index, boolean) = (|_| DType::I64, |_| DType::Bool);
    let fused = reduction!(REAL_NUMBERS, |a, axes| (a * a - a).sum(axes));
    let count_nonzero = reduction!(ALL, |a, axes| a.count_nonzero(axes));
    let corrected = reduction!(FLOATS, |call, a, axes| {
        let correction = call.sample.scalars[0];
        a.var_with(axes, correction).and_then(|variance| Ok((variance, a.std_with(axes, correction)?)))
    });
    vec![
        fold("sum", reduction!(ALL, |a, axes| a.sum(axes)), TERMS, widened, sum),
        fold("prod", reduction!(ALL, |a, axes| a.prod(axes)), FACTORS, widened, |t, x| ProductModel::of(x).wanted(t))
            .also(product::plan_order),
        fold(
            "any",
            reduction!(ALL, |a, axes| a.any(axes)),
            |len| vec![Fill::MostlyZero(len + 1)],
            boolean,
            |_, x| truth(x.iter().any(|value| !value.is_zero())),
        ),
        fold(
            "all",
            reduction!(ALL, |a, axes| a.all(axes)),
            |len| vec![Fill::RarelyZero(len + 1)],
            boolean,
            |_, x| truth(x.iter().all(|value| !value.is_zero())),
        ),
        extremum("max", reduction!(ORDERED, |a, axes| a.max(axes)), same, |_, x| {
            Near(x[first_extreme(x, Greater)], 0.0)
        }),
        extremum("min", reduction!(ORDERED, |a, axes| a.min(axes)), same, |_, x| Near(x[first_extreme(x, Less)], 0.0)),
        extremum("argmax", reduction!(ORDERED, |a, axes| a.argmax(axes)), index, |_, x| {
            Bits(first_extreme(x, Greater).into())
        }),
        extremum("argmin", reduction!(ORDERED, |a, axes| a.argmin(axes)), index, |_, x| {
            Bits(first_extreme(x, Less).into())
        }),
        fold("mean", reduction!(FLOATS, |a, axes| a.mean(axes)), SAMPLES, same, |t, x| {
            let (mean, slack) = mean(t, x);
            Near(if t.is_complex() { mean.into() } else { mean.re.into() }, slack)
        }),
        fold("var", reduction!(FLOATS, |a, axes| a.var(axes)), SAMPLES, DType::real, |t, x| {
            variance_and_std(t, x, 0.0)[0]
        }),
        fold("std", reduction!(FLOATS, |a, axes| a.std(axes)), SAMPLES, DType::real, |t, x| {
            variance_and_std(t, x, 0.0)[1]
        }),
        OpSpec::new("var_and_std_with", corrected, plan_corrected, judge_corrected),
        OpSpec::new("count_nonzero", count_nonzero, plan_count, |trial| {
            judge_fold(trial, DType::I64, &|_, x| Bits(x.iter().filter(|value| !value.is_zero()).count().into()))
        }),
        fold(
            "vector_norm",
            reduction!(FLOATS, |a, axes| linalg::vector_norm(a, axes)),
            MAGNITUDES,
            DType::real,
            |t, x| {
                let squares: Vec<_> = x.iter().map(|z| z.complex().norm_sqr().into()).collect();
                Wanted::within_epsilons(SumModel::of(&squares).float().re.sqrt().into(), pairwise_epsilons(x.len()), t)
            },
        ),
        fold(
            "fused_sum",
            fused,
            |_| vec![Fill::Whole(0, 3)],
            widened,
            |t, x| {
                let terms: Vec<_> = x.iter().map(|x| Value::Int(x.int() * x.int() - x.int()).cast(t)).collect();
                SumModel::of(&terms).wanted(t)
            },
        ),
        OpSpec::new("vecdot", typed!(FLOATS, |call, a, b| linalg::vecdot(a, b, -1)), plan_vecdot, judge_vecdot),
    ]
}

pub(super) fn sum(dtype: DType, values: &[Value]) -> Wanted {
    SumModel::of(values).wanted(dtype)
}

/// The dtype of a sum or a product.
pub(super) fn widened(dtype: DType) -> DType {
    match dtype.kind() {
        DTypeKind::Bool | DTypeKind::Signed => DType::I64,
        DTypeKind::Unsigned => DType::U64,
        DTypeKind::Real | DTypeKind::Complex => dtype,
    }
}

/// The error of a pairwise sum, in ε times the sum of magnitudes.
pub(super) fn pairwise_epsilons(len: usize) -> f64 {
    (len.max(1) as f64).log2() + 4.0
}

/// A running sum, exact for integers and compensated for floats.
#[derive(Default)]
pub(super) struct SumModel {
    integer: i128,
    /// For each part, the rounded sum and what rounding took from it.
    parts: [(f64, f64); 2],
    magnitude: f64,
    count: usize,
    has_fractions: bool,
}

impl SumModel {
    fn float(&self) -> Complex64 {
        let [re, im] = self.parts.map(|(sum, lost)| if sum.is_finite() { sum + lost } else { sum });
        Complex64::new(re, im)
    }

    fn slack(&self, dtype: DType) -> f64 {
        let is_exact = !self.has_fractions && self.magnitude * epsilon(dtype) < 1.0;
        if is_exact { 0.0 } else { pairwise_epsilons(self.count) * epsilon(dtype) * self.magnitude }
    }
}

impl Accumulator for SumModel {
    fn push(&mut self, value: Value) {
        self.count += 1;
        if let Value::Int(n) = value {
            self.integer += n;
            return;
        }
        for ((sum, lost), term) in self.parts.iter_mut().zip([value.complex().re, value.complex().im]) {
            let next = *sum + term;
            *lost += if sum.abs() >= term.abs() { (*sum - next) + term } else { (term - next) + *sum };
            *sum = next;
            self.magnitude += if term.is_finite() { term.abs() } else { 0.0 };
            self.has_fractions = self.has_fractions || term.fract() != 0.0;
        }
    }

    fn wanted(&self, dtype: DType) -> Wanted {
        if dtype.is_float() { Near(self.float().into(), self.slack(dtype)) } else { Exactly(Value::Int(self.integer)) }
    }
}

/// The position of the first NaN, or else of the first value that none lies on the `side` of.
fn first_extreme(values: &[Value], side: Ordering) -> usize {
    let better = |best: usize, at: usize| if values[at].compare(values[best]) == Some(side) { at } else { best };
    values.iter().position(|value| value.is_nan()).unwrap_or_else(|| (0..values.len()).fold(0, better))
}

/// The mean, and its tolerance.
fn mean(dtype: DType, values: &[Value]) -> (Complex64, f64) {
    let (sum, count) = (SumModel::of(values), values.len() as f64);
    (sum.float().unscale(count), (sum.slack(dtype) + epsilon(dtype) * sum.magnitude) / count)
}

/// The variance and its root. The error of the mean adds only its square to the tolerance.
fn variance_and_std(dtype: DType, values: &[Value], correction: f64) -> [Wanted; 2] {
    let (centre, drift) = mean(dtype, values);
    let squares: Vec<_> = values.iter().map(|z| (z.complex() - centre).norm_sqr().into()).collect();
    let variance = SumModel::of(&squares).float().re / (values.len() as f64 - correction).max(0.0);
    let slack = (pairwise_epsilons(values.len()) + 4.0) * epsilon(dtype) * variance + drift * drift;
    let root_slack = slack / variance.max(slack).max(f64::MIN_POSITIVE).sqrt();
    [Near(variance.into(), slack), Near(variance.sqrt().into(), root_slack)]
}

type Model = fn(DType, &[Value]) -> Wanted;

fn fold(name: &'static str, typed: TypedCall, fills: Fills, result: fn(DType) -> DType, model: Model) -> OpSpec {
    let plan = move |plan: &mut SamplePlan| {
        plan_fold(plan, fills);
        plan.add(Spread, [input(&[3, 0])]).axes(&[1]);
    };
    OpSpec::new(name, typed, plan, move |trial| judge_fold(trial, result(trial.dtype()), &model))
}

fn extremum(name: &'static str, typed: TypedCall, result: fn(DType) -> DType, model: Model) -> OpSpec {
    let plan = |plan: &mut SamplePlan| {
        plan_fold(plan, CANDIDATES);
        plan.add(Spread, [input(&[3]).fill(Fill::Given(vec![1.0, f64::NAN, 3.0]))]).axes(&[0]);
        for infinity in [f64::INFINITY, f64::NEG_INFINITY] {
            plan.add(Spread, [input(&[2, 70]).fill(Fill::Given(vec![infinity]))]).axes(&[1]);
        }
        plan.add(QuickOne, [input(&[3, 0])]).axes(&[1]).fails(ErrorKind::Shape);
    };
    OpSpec::new(name, typed, plan, move |trial| judge_fold(trial, result(trial.dtype()), &model))
}

fn plan_fold(plan: &mut SamplePlan, fills: Fills) {
    for (coverage, [outputs, len]) in sizes::REDUCTIONS.iter() {
        for (coverage, fill) in with_coverage(coverage, outputs * len, fills(len)) {
            plan.add(coverage, [input(&[outputs, len]).fill(fill.clone())]).axes(&[1]);
            if outputs > 1 {
                plan.add(coverage, [input(&[len, outputs]).fill(fill)]).axes(&[0]);
            }
        }
    }
    let operand = |shape: &[usize], len| input(shape).fill(fills(len).swap_remove(0));
    for len in 1..=33 {
        plan.add(FullOne, [operand(&[67, len], len)]).axes(&[-1]);
        plan.add(FullOne, [operand(&[len, 67], len)]).axes(&[0]);
    }
    for (coverage, axes) in
        [(QuickOne, &[0, 2][..]), (FullOne, &[1]), (FullOne, &[3, 1]), (FullOne, &[1, 2]), (QuickOne, &[0, 1, 2, 3])]
    {
        plan.add(coverage, [operand(&[5, 7, 9, 11], 60)]).axes(axes).keep_dims(axes.len() == 2);
    }
    for layout in TestLayout::VIEWS {
        plan.add(QuickOne, [operand(&[3, 35, 37], 37).layout(layout)]).axes(&[2]);
        plan.add(FullOne, [operand(&[3, 35, 37], 35).layout(layout)]).axes(&[1]);
        plan.add(FullOne, [operand(&[3, 135, 137], 50_000).layout(layout)]).axes(&[0, 1, 2]);
    }
    plan.add(FullOne, [operand(&[2; 12], 64).layout(TestLayout::ColumnMajor)]).axes(&[0, 2, 4, 6, 8, 10]);
    plan.add(QuickOne, [operand(&[], 1)]).axes(&[]);
    plan.add(FullOne, [operand(&[4, 5], 1)]).axes(&[]);
    plan.add(QuickOne, [input(&[0, 3])]).axes(&[1]);
    plan.add(QuickOne, [input(&[2, 3])]).axes(&[2]).fails(ErrorKind::Axis);
    plan.add(QuickOne, [input(&[2, 3])]).axes(&[1, -1]).fails(ErrorKind::Axis);
}

/// Gives the fills after the first less coverage. Only the first two are used at very large sizes.
pub(super) fn with_coverage(
    coverage: Coverage,
    size: usize,
    fills: Vec<Fill>,
) -> impl Iterator<Item = (Coverage, Fill)> {
    let later = match coverage {
        Quick => Spread,
        Spread => Full,
        _ => FullOne,
    };
    let reaches = std::iter::once(coverage).chain(std::iter::repeat(later));
    reaches.zip(fills).take(if size > 1_000_000 { 2 } else { usize::MAX })
}

/// The shape of a reduction's result, and the elements that go into each position.
pub(super) fn fold_lanes(trial: &Trial) -> (Vec<usize>, Vec<Vec<Value>>) {
    let (values, sample) = (&trial.inputs[0].values, trial.sample);
    let is_folded = |axis: &usize| sample.axes.iter().any(|&named| resolve(named, values.ndim()) == *axis);
    let (folded, kept): (Vec<_>, Vec<_>) = (0..values.ndim()).partition(is_folded);
    let size = |axes: &[usize]| axes.iter().map(|&axis| values.shape()[axis]).product::<usize>();
    let (outputs, len) = (size(&kept), size(&folded));
    let moved = values.view().permuted_axes([kept, folded].concat());
    let moved = moved.as_standard_layout();
    let flat = moved.as_slice().expect("row-major");
    let result_len = |axis| if is_folded(&axis) { sample.keep_dims.then_some(1) } else { Some(values.shape()[axis]) };
    let shape: Vec<_> = (0..values.ndim()).filter_map(result_len).collect();
    (shape, (0..outputs).map(|lane| flat[lane * len..][..len].to_vec()).collect())
}

pub(super) fn judge_fold(trial: &Trial, result: DType, model: &dyn Fn(DType, &[Value]) -> Wanted) -> Verdict {
    let (shape, lanes) = fold_lanes(trial);
    trial.expect(0, result, &array(&shape, lanes.iter().map(|lane| model(trial.dtype(), lane))))
}

fn plan_count(plan: &mut SamplePlan) {
    plan.add(SpreadF32, [input(&[5, 37]).fill(Fill::Specials(0))]).axes(&[1]);
    plan.add(SpreadF32, [input(&[5, 7, 9]).fill(Fill::Whole(0, 1)).layout(TestLayout::Reversed)])
        .axes(&[0, 2])
        .keep_dims(true);
    plan.add(SpreadF32, [input(&[3, 0])]).axes(&[1]);
    plan.add(SpreadF32, [input(&[])]).axes(&[]);
    plan.add(SpreadF32, [input(&[3])]).axes(&[1]).fails(ErrorKind::Axis);
}

fn plan_corrected(plan: &mut SamplePlan) {
    for correction in [1.0, 0.5, -2.0, 37.0, 50.0] {
        plan.add(SpreadF32, [input(&[5, 37]).fill(Fill::Spiked(150))]).axes(&[1]).scalars(&[correction]);
    }
    plan.add(SpreadF32, [input(&[5, 37]).layout(TestLayout::Stepped)]).axes(&[0]).keep_dims(true).scalars(&[1.0]);
    plan.add(SpreadF32, [input(&[3, 0])]).axes(&[1]).scalars(&[1.0]);
    plan.add(SpreadF32, [input(&[])]).axes(&[]).scalars(&[1.0]);
    plan.add(SpreadF32, [input(&[3])]).axes(&[0]).scalars(&[f64::NAN]).fails(ErrorKind::InvalidArgument);
}

fn judge_corrected(trial: &Trial) -> Verdict {
    let (dtype, (shape, lanes)) = (trial.dtype(), fold_lanes(trial));
    let both = array(&shape, lanes.iter().map(|lane| variance_and_std(dtype, lane, trial.sample.scalars[0])));
    (0..2).try_for_each(|place| trial.expect(place, dtype.real(), &both.map(|both| both[place])))
}

fn plan_vecdot(plan: &mut SamplePlan) {
    plan.add(Quick, [input(&[5, 300]), input(&[300])]);
    plan.add(Spread, [input(&[3, 1, 7]), input(&[4, 7]).layout(TestLayout::Transposed)]);
    plan.add(FullOne, [input(&[100_003]), input(&[100_003]).layout(TestLayout::Offset)]);
    plan.add(QuickOne, [input(&[2, 0]), input(&[0])]);
    plan.add(QuickOne, [input(&[4]), input(&[1])]).fails(ErrorKind::Shape);
}

fn judge_vecdot(trial: &Trial) -> Verdict {
    let shape = broadcast(trial.inputs.iter().map(|input| input.shape()));
    let [a, b] = [0, 1].map(|place| broadcast_values(&trial.inputs[place], &shape));
    let products: Vec<Value> = a.iter().zip(b).map(|(a, b)| (a.complex().conj() * b.complex()).into()).collect();
    let (&len, leading) = shape.split_last().expect("vectors have an axis");
    let sums =
        (0..leading.iter().product()).map(|lane| SumModel::of(&products[lane * len..][..len]).wanted(trial.dtype()));
    trial.expect(0, trial.dtype(), &array(leading, sums))
}
