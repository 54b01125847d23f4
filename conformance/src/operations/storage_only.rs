//! The operations on the dtypes that backends only store, by the samples and the models that they have for others.
//!
//! Core computes these dtypes in 32 bits, so only their loads, stores, casts and keys are new to a backend. They
//! therefore run each operation's plainest samples and a few of the others, and `quick` reaches each of those once.

use std::sync::Arc;

use ndkeel::DType::{self, BF16, F16, I8, I16, U16};
use ndkeel::{DynArray, DynExpr, Result};

use crate::data::Seed;
use crate::model::{Coverage, Invocation, OpSpec, SamplePlan, TypedCall};

const ALL: &[DType] = &[I8, I16, U16, F16, BF16];
const INTEGERS: &[DType] = &[I8, I16, U16];
const HALVES: &[DType] = &[F16, BF16];

/// A dtype runs one in this many of an operation's further samples.
const THINNING: usize = 16;

/// Makes a spec from each row: an operation's name, its dtypes, those of them in `quick`, and its untyped call.
macro_rules! specs {
    ($originals:ident, $results:path: $(
        $name:literal $dtypes:ident [$($quick:ident)*] |$sample:pat_param, $operands:pat_param| $body:expr;
    )*) => {
        vec![$(thinned($originals, $name, &[$($quick),*], TypedCall {
            dtypes: $dtypes,
            invoke: |call: &Invocation| {
                let ($sample, $operands) = (call.sample, call.operands) else { unreachable!("too few operands") };
                $results($body)
            },
        })),*]
    };
}

pub fn specs(originals: &[Arc<OpSpec>]) -> Vec<OpSpec> {
    let formulas = specs! { originals, evaluated:
        "add"           ALL      [I16 F16] |_, [a, b, ..]| a + b;
        "subtract"      ALL      []        |_, [a, b, ..]| a - b;
        "multiply"      ALL      [BF16]    |_, [a, b, ..]| a * b;
        "divide"        HALVES   []        |_, [a, b, ..]| a / b;
        "floor_divide"  ALL      [I8]      |_, [a, b, ..]| a.floor_divide(b);
        "remainder"     ALL      []        |_, [a, b, ..]| a % b;
        "pow"           ALL      []        |_, [a, b, ..]| a.pow(b);
        "negative"      ALL      []        |_, [a, ..]| -a;
        "abs"           ALL      []        |_, [a, ..]| a.abs();
        "sign"          ALL      []        |_, [a, ..]| a.sign();
        "round"         HALVES   []        |_, [a, ..]| a.round();
        "sqrt"          HALVES   []        |_, [a, ..]| a.sqrt();
        "exp"           HALVES   []        |_, [a, ..]| a.exp();
        "logaddexp"     HALVES   []        |_, [a, b, ..]| a.logaddexp(b);
        "copysign"      HALVES   []        |_, [a, b, ..]| a.copysign(b);
        "signbit"       HALVES   []        |_, [a, ..]| a.signbit();
        "isfinite"      HALVES   []        |_, [a, ..]| a.isfinite();
        "less"          ALL      [U16]     |_, [a, b, ..]| a.less(b);
        "maximum"       ALL      []        |_, [a, b, ..]| a.maximum(b);
        "left_shift"    INTEGERS []        |_, [a, b, ..]| a << b;
        "right_shift"   INTEGERS []        |_, [a, b, ..]| a >> b;
        "select"        ALL      [F16]     |_, [a, b, mask, ..]| mask.select(a, b);
    };
    let arrays = specs! { originals, only:
        "sum"             ALL    [F16]     |it, [a, ..]| a.sum(&it.axes);
        "prod"            HALVES []        |it, [a, ..]| a.prod(&it.axes);
        "max"             ALL    [I8]      |it, [a, ..]| a.max(&it.axes);
        "argmin"          ALL    []        |it, [a, ..]| a.argmin(&it.axes);
        "mean"            HALVES []        |it, [a, ..]| a.mean(&it.axes);
        "std"             HALVES []        |it, [a, ..]| a.std(&it.axes);
        "cumulative_sum"  ALL    []        |it, [a, ..]| a.cumulative_sum(it.axis());
        "sort"            ALL    [I8 F16]  |it, [a, ..]| a.sort_with(it.axis(), it.order);
        "argsort"         ALL    [I16]     |it, [a, ..]| a.argsort_with(it.axis(), it.order);
        "unique_values"   ALL    []        |_, [a, ..]| a.unique_values();
        "searchsorted"    ALL    []        |it, [a, values, ..]| a.searchsorted(values, it.side);
        "isin"            ALL    []        |_, [a, members, ..]| a.isin(members);
        "take"            ALL    [U16]     |it, [a, indices, ..]| a.take(indices, it.axis());
        "take_masked"     ALL    [BF16]    |_, [a, mask, ..]| a.take_masked(mask);
        "roll"            ALL    [I16]     |it, [a, ..]| a.roll(it.offset, it.axis());
        "matmul"          ALL    [F16]     |_, [a, b, ..]| a.matmul(b);
        "assign_slice"    ALL    [U16]     |it, [a, b, ..]| written(a, |a| a.assign_slice(&it.slice_items(), b));
        "put"             ALL    []        |it, [a, b, at, ..]| written(a, |a| a.put(at, it.axis(), b));
        "scatter_add"     ALL    []        |it, [a, b, at, ..]| written(a, |a| a.scatter_add(at, it.axis(), b));
    };
    let pairs = specs! { originals, both:
        "top_k"               ALL [BF16] |it, [a, ..]| a.top_k(it.k, it.axis(), it.order);
        "unique_inverse"      ALL []     |_, [a, ..]| a.unique_inverse();
        "scatter_max_and_min" ALL []     |it, [a, b, at, ..]| written(a, |a| a.scatter_max(at, it.axis(), b))
            .and_then(|highest| Ok((highest, written(a, |a| a.scatter_min(at, it.axis(), b))?)));
    };
    [formulas, arrays, pairs].into_iter().flatten().collect()
}

fn evaluated(expression: DynExpr) -> Result<Vec<DynArray>> {
    only(expression.eval())
}

fn only(result: Result<DynArray>) -> Result<Vec<DynArray>> {
    result.map(|array| vec![array])
}

fn both(result: Result<(DynArray, DynArray)>) -> Result<Vec<DynArray>> {
    result.map(|(first, second)| vec![first, second])
}

fn written(array: &DynArray, write: impl FnOnce(&mut DynArray) -> Result<()>) -> Result<DynArray> {
    let mut target = array.clone();
    write(&mut target).map(|()| target)
}

/// The operation of this name, by another call. Its plainest samples are the first, and those that all dtypes have in
/// `quick`.
fn thinned(originals: &[Arc<OpSpec>], name: &'static str, quick: &'static [DType], call: TypedCall) -> OpSpec {
    let original = originals.iter().find(|it| it.name == name).expect("a known operation");
    let (planner, judge) = (original.clone(), original.clone());
    let plan = move |plan: &mut SamplePlan| {
        let dtype = plan.dtype;
        for (place, mut sample) in planner.listed(dtype).into_iter().filter(|it| !it.keep_dims).enumerate() {
            let is_plain = place == 0 || sample.coverage == Coverage::Quick;
            if is_plain || Seed::of(&format!("{name}{dtype}{sample}")).below(THINNING) == 0 {
                sample.coverage = if is_plain && quick.contains(&dtype) { Coverage::Quick } else { Coverage::Full };
                *plan.add(Coverage::Quick, []) = sample;
            }
        }
    };
    let mut spec = OpSpec::new(name, call, plan, move |trial| (judge.judge)(trial));
    (spec.same_bits_everywhere, spec.has_fast_path) = (original.same_bits_everywhere, original.has_fast_path);
    spec
}
