//! Elementwise functions and operators.

use std::cmp::Ordering::{self, Greater, Less};
use std::f64::consts::FRAC_PI_2;

use ndkeel::{Array, CastTo, Complex64, DType, DynArray, ErrorKind, Expr, Result};

use super::formulas::{self as f, each_part, function, library, rounded, swap_parts, truth};
use super::shapes::{array, broadcast, broadcast_values};
use super::{complex_specials, sizes};
use crate::data::{Fill, OperandSpec, TestElement, TestLayout, Value, class, input, with_element};
use crate::model::Coverage::{FullOne, Quick, QuickOne, Spread};
use crate::model::Wanted::{self, Bits, Exactly};
use crate::model::{Invocation, OpSpec, SamplePlan, Trial, TypedCall, Verdict, typed};

type ElementModel = fn(DType, &[Value]) -> Wanted;
type ResultType = fn(DType) -> DType;

const CAST: &[DType] = class!(ALL, list);
const SAME: ResultType = |dtype| dtype;
const REAL: ResultType = DType::real;
const BOOL: ResultType = |_| DType::Bool;

/// Makes a spec from an expression of the operands, the result's dtype and the model of one element.
macro_rules! spec {
    ($name:literal, $class:ident, |$($operand:ident),*| $expression:expr, $result:expr, $formula:expr) => {{
        let typed = typed!($class, |call $(, $operand)*| $expression.eval());
        spec($name, typed, [$(stringify!($operand)),*].len(), $result, $formula)
    }};
}

/// Functions of one argument, each with its kind of model, and its real and its complex formula.
macro_rules! long_functions {
    ($($name:ident: $model:ident, $real:expr, $complex:expr;)*) => {[$(
        long_function(stringify!($name), typed!(FLOATS, |call, a| a.$name().eval()), |t, x| {
            f::$model(t, x, $real, $complex)
        })
    ),*]};
}

pub fn specs() -> Vec<OpSpec> {
    let long = long_functions! {
        expm1: cancelling, libm::expm1, |z| f::complex_exp(z) - 1.0;
        log1p: cancelling, libm::log1p, |z| (z + 1.0).ln();
        log2: cancelling, libm::log2, Complex64::log2;
        log10: cancelling, libm::log10, Complex64::log10;
        asin: inverse, libm::asin, Complex64::asin;
        acos: inverse, libm::acos, |z| FRAC_PI_2 - z.asin();
        atan: inverse, libm::atan, Complex64::atan;
        asinh: inverse, libm::asinh, Complex64::asinh;
        // Below −1, `libm` does not give NaN.
        acosh: inverse, |x| libm::acosh(x.clamp(0.0, f64::INFINITY)), Complex64::acosh;
        atanh: inverse, libm::atanh, Complex64::atanh;
    };
    [arithmetic(), functions(), long.into(), logic(), compound()].into_iter().flatten().collect()
}

/// A function whose complex kernels take long to compile. Of those, `quick` runs only what the `numpy/` cases need.
fn long_function(name: &'static str, typed: TypedCall, formula: ElementModel) -> OpSpec {
    spec(name, typed, 1, SAME, formula).also(|plan| {
        if plan.dtype.is_complex() {
            plan.leave_to_full();
        }
    })
}

fn arithmetic() -> Vec<OpSpec> {
    let exact = [
        spec!("subtract", NUMBERS, |a, b| a - b, SAME, f::subtract),
        spec!("multiply", NUMBERS, |a, b| a * b, SAME, f::multiply),
        spec!("divide", NUMBERS, |a, b| a / b, SAME, f::divide),
        spec!("floor_divide", REAL_NUMBERS, |a, b| a.floor_divide(b), SAME, |t, x| f::divmod(t, x)[0]),
        spec!("remainder", REAL_NUMBERS, |a, b| a % b, SAME, |t, x| f::divmod(t, x)[1]),
        spec!("negative", NUMBERS, |a| -a, SAME, |_, x| each_part(x, |n| -n, |x| -x)),
        spec!("square", NUMBERS, |a| a.square(), SAME, |t, x| f::multiply(t, &[x[0], x[0]])),
        spec!("reciprocal", FLOATS, |a| a.reciprocal(), SAME, |t, x| f::divide(t, &[Value::Real(1.0), x[0]])),
        spec!("round", NUMBERS, |a| a.round(), SAME, |_, x| each_part(x, |n| n, f64::round_ties_even)),
        spec!("floor", REAL_NUMBERS, |a| a.floor(), SAME, |_, x| each_part(x, |n| n, f64::floor)),
        spec!("ceil", REAL_NUMBERS, |a| a.ceil(), SAME, |_, x| each_part(x, |n| n, f64::ceil)),
        spec!("trunc", REAL_NUMBERS, |a| a.trunc(), SAME, |_, x| each_part(x, |n| n, f64::trunc)),
        spec!("real", NUMBERS, |a| a.real(), REAL, |_, x| Exactly(x[0])),
        spec!("imag", FLOATS, |a| a.imag(), REAL, |_, x| Exactly(x[0].complex().im.into())),
        spec!("conj", NUMBERS, |a| a.conj(), SAME, |t, x| {
            Exactly(if t.is_complex() { x[0].complex().conj().into() } else { x[0] })
        }),
        spec!("copysign", REAL_FLOATS, |a, b| a.copysign(b), SAME, |_, x| {
            Exactly(x[0].real().copysign(x[1].real()).into())
        }),
        spec!("nextafter", REAL_FLOATS, |a, b| a.nextafter(b), SAME, f::next_after),
        spec!("signbit", REAL_FLOATS, |a| a.signbit(), BOOL, |_, x| truth(x[0].real().is_sign_negative())),
        spec!("with_imag", REAL_FLOATS, |a, b| a.with_imag(b), DType::complex, |_, x| {
            Exactly(Complex64::new(x[0].real(), x[1].real()).into())
        }),
        OpSpec::new("add", typed!(NUMBERS, |call, a, b| (a + b).eval()), plan_add, |t| judge(t, t.dtype(), &f::add)),
    ];
    exact.map(OpSpec::with_same_bits).into()
}

fn functions() -> Vec<OpSpec> {
    vec![
        spec!("abs", NUMBERS, |a| a.abs(), REAL, f::abs),
        spec!("sign", NUMBERS, |a| a.sign(), SAME, f::sign),
        spec!("sqrt", FLOATS, |a| a.sqrt(), SAME, f::sqrt),
        spec!("log", FLOATS, |a| a.log(), SAME, f::log),
        spec!("exp", FLOATS, |a| a.exp(), SAME, |t, x| function(t, x, libm::exp, f::complex_exp)),
        spec!("sin", FLOATS, |a| a.sin(), SAME, |t, x| function(t, x, libm::sin, |z| swap_parts(f::complex_sinh(
            swap_parts(z)
        )))),
        spec!("cos", FLOATS, |a| a.cos(), SAME, |t, x| function(t, x, libm::cos, |z| f::complex_cosh(
            swap_parts(z).conj()
        ))),
        spec!("tan", FLOATS, |a| a.tan(), SAME, |t, x| function(t, x, libm::tan, |z| swap_parts(f::complex_tanh(
            swap_parts(z)
        )))),
        spec!("sinh", FLOATS, |a| a.sinh(), SAME, |t, x| function(t, x, libm::sinh, f::complex_sinh)),
        spec!("cosh", FLOATS, |a| a.cosh(), SAME, |t, x| function(t, x, libm::cosh, f::complex_cosh)),
        spec!("tanh", FLOATS, |a| a.tanh(), SAME, |t, x| function(t, x, libm::tanh, f::complex_tanh)),
        spec!("angle", FLOATS, |a| a.angle(), REAL, |t, x| library(t, x, x[0].complex().arg())),
        spec!("logaddexp", REAL_FLOATS, |a, b| a.logaddexp(b), SAME, f::log_add_exp),
        spec!("atan2", REAL_FLOATS, |a, b| a.atan2(b), SAME, |t, x| library(t, x, x[0].real().atan2(x[1].real()))),
        spec!("hypot", REAL_FLOATS, |a, b| a.hypot(b), SAME, |t, x| library(t, x, x[0].real().hypot(x[1].real()))),
        OpSpec::new("pow", typed!(NUMBERS, |call, a, b| a.pow(b).eval()), plan_pow, |t| judge(t, t.dtype(), &f::power)),
    ]
}

fn logic() -> Vec<OpSpec> {
    vec![
        spec!("equal", ALL, |a, b| a.equal(b), BOOL, |_, x| truth(x[0] == x[1])),
        spec!("not_equal", ALL, |a, b| a.not_equal(b), BOOL, |_, x| truth(x[0] != x[1])),
        spec!("less", ORDERED, |a, b| a.less(b), BOOL, |_, x| f::comparison(x, Ordering::is_lt)),
        spec!("less_equal", ORDERED, |a, b| a.less_equal(b), BOOL, |_, x| f::comparison(x, Ordering::is_le)),
        spec!("greater", ORDERED, |a, b| a.greater(b), BOOL, |_, x| f::comparison(x, Ordering::is_gt)),
        spec!("greater_equal", ORDERED, |a, b| a.greater_equal(b), BOOL, |_, x| f::comparison(x, Ordering::is_ge)),
        spec!("isnan", ALL, |a| a.isnan(), BOOL, |_, x| truth(x[0].is_nan())),
        spec!("isfinite", ALL, |a| a.isfinite(), BOOL, |_, x| truth(x[0].is_finite())),
        spec!("isinf", ALL, |a| a.isinf(), BOOL, |_, x| {
            truth(x[0].real().is_infinite() || x[0].complex().im.is_infinite())
        }),
        spec!("maximum", ORDERED, |a, b| a.maximum(b), SAME, |_, x| Exactly(f::extreme(x[0], x[1], Greater))),
        spec!("minimum", ORDERED, |a, b| a.minimum(b), SAME, |_, x| Exactly(f::extreme(x[0], x[1], Less))),
        spec!("clip", ORDERED, |a, low, high| a.clip(low, high), SAME, |_, x| {
            Exactly(f::extreme(f::extreme(x[0], x[1], Greater), x[2], Less))
        }),
        spec!("bitwise_and", BITS, |a, b| a & b, SAME, |_, x| f::bitwise(x, |a, b| a & b)),
        spec!("bitwise_or", BITS, |a, b| a | b, SAME, |_, x| f::bitwise(x, |a, b| a | b)),
        spec!("bitwise_xor", BITS, |a, b| a ^ b, SAME, |_, x| f::bitwise(x, |a, b| a ^ b)),
        spec!("bitwise_invert", BITS, |a| !a, SAME, |t, x| {
            if t == DType::Bool { truth(x[0].is_zero()) } else { Exactly(Value::Int(!x[0].int())) }
        }),
        spec!("left_shift", INTEGERS, |a, b| a << b, SAME, |t, x| f::shift(t, x, |a, b| a << b)),
        spec!("right_shift", INTEGERS, |a, b| a >> b, SAME, |t, x| f::shift(t, x, |a, b| a >> b)),
    ]
}

/// Operations with operands of other types, and expressions of several steps.
fn compound() -> Vec<OpSpec> {
    let select = typed!(ALL, |call, a, b| call.operand::<bool>(2).select(a, b).eval());
    let mixed = typed!(COMPLEX, |call, z| {
        let x = &call.operand::<<T as ndkeel::Float>::Real>(1);
        (x - z + x).eval()
    });
    let scalars = typed!(NUMBERS, |call, a| {
        let [p, q] = [0, 1].map(|place| T::from_value(call.sample.scalars[place].into()));
        (p - a * q).eval()
    });
    let long = typed!(REAL_NUMBERS, |call, a| {
        call.all_operands::<T>()[1..].iter().fold(Expr::from(a), |sum, next| sum * a - next).eval()
    });
    vec![
        OpSpec::new("select", select, plan_select, |t| {
            judge(t, t.dtype(), &|_, x| Bits(x[usize::from(x[2].is_zero())]))
        }),
        OpSpec::new("cast", TypedCall { dtypes: CAST, invoke: cast }, plan_cast, |trial| {
            judge(trial, trial.sample.target.expect("a cast has a target"), &|_, x| Exactly(x[0]))
        }),
        OpSpec::new("complex_with_real", mixed, plan_mixed, |trial| {
            judge(trial, trial.dtype(), &|t, x| f::add(t, &[rounded(f::subtract(t, &[x[1], x[0]]), t), x[1]]))
        }),
        OpSpec::new("scalar_operands", scalars, plan_scalars, |trial| {
            let [p, q] = [0, 1].map(|place| Value::Real(trial.sample.scalars[place]).cast(trial.dtype()));
            judge(trial, trial.dtype(), &|t, x| f::subtract(t, &[p, rounded(f::multiply(t, &[x[0], q]), t)]))
        }),
        // Each step rounds on its own, so a fused multiply-add fails here.
        OpSpec::new("fused_chain", long, plan_chain, |trial| {
            judge(trial, trial.dtype(), &|t, x| {
                let step = |sum, &next| f::subtract(t, &[rounded(f::multiply(t, &[rounded(sum, t), x[0]]), t), next]);
                x[1..].iter().fold(Exactly(x[0]), step)
            })
        }),
    ]
}

fn spec(name: &'static str, typed: TypedCall, arity: usize, result: ResultType, formula: ElementModel) -> OpSpec {
    let plan = move |plan: &mut SamplePlan| {
        plan_specials(plan, arity);
        plan_general(plan, arity, &Fill::Wide);
    };
    OpSpec::new(name, typed, plan, move |trial| {
        complex_specials::judge(name, trial).unwrap_or_else(|| judge(trial, result(trial.dtype()), &formula))
    })
}

fn judge(trial: &Trial, result: DType, formula: &dyn Fn(DType, &[Value]) -> Wanted) -> Verdict {
    let shape = broadcast(trial.inputs.iter().map(|input| input.shape()));
    let operands: Vec<_> = trial.inputs.iter().map(|input| broadcast_values(input, &shape)).collect();
    let mut arguments = Vec::new();
    let element = |position: usize| {
        arguments.clear();
        arguments.extend(operands.iter().map(|operand| operand[position]));
        formula(trial.dtype(), &arguments)
    };
    trial.expect(0, result, &array(&shape, (0..shape.iter().product()).map(element)))
}

fn plan_specials(plan: &mut SamplePlan, arity: usize) {
    let places = 0..u32::try_from(arity).expect("a few operands");
    let len = Fill::specials_len(plan.dtype, places.end);
    plan.add(Quick, places.map(|place| input(&[len]).fill(Fill::Specials(place))).collect::<Vec<_>>());
}

fn plan_general(plan: &mut SamplePlan, arity: usize, wide: &Fill) {
    let all = |operand: OperandSpec| vec![operand; arity];
    plan.add(Quick, all(input(&[1031])));
    plan.add(Spread, all(input(&[1031]).fill(wide.clone())));
    for shape in [&[][..], &[0], &[3, 0, 2]] {
        plan.add(if shape.is_empty() { QuickOne } else { FullOne }, all(input(shape)));
    }
    for layout in TestLayout::VIEWS {
        let mut operands = all(input(&[3, 35, 37]));
        operands[0] = input(&[3, 35, 37]).layout(layout);
        plan.add(FullOne, operands);
    }
    if arity == 2 {
        plan.add(QuickOne, [input(&[3, 4]), input(&[3])]).fails(ErrorKind::Shape);
    }
}

/// Only addition is crossed with every size and layout, since all maps share the code for those.
fn plan_add(plan: &mut SamplePlan) {
    plan_specials(plan, 2);
    plan_general(plan, 2, &Fill::Wide);
    for (coverage, len) in sizes::MAP_LENGTHS.iter() {
        plan.add(coverage, [input(&[len]), input(&[len])]);
        plan.add(coverage, [input(&[len]), input(&[len]).layout(TestLayout::Offset)]);
    }
    for (coverage, shape) in sizes::TRANSPOSES.iter() {
        plan.add(coverage, [input(shape), input(shape).layout(TestLayout::Transposed)]);
    }
    for (left, right) in TestLayout::VIEWS.into_iter().zip(TestLayout::VIEWS.into_iter().cycle().skip(3)) {
        plan.add(Spread, [input(&[3, 35, 37]).layout(left), input(&[3, 35, 37]).layout(right)]);
    }
    let broadcasts: [[&[usize]; 2]; 6] = [
        [&[37, 1], &[1, 41]],
        [&[33, 64], &[64]],
        [&[1000], &[]],
        [&[2, 1, 3, 1, 2, 1, 3, 1, 2], &[3, 1, 2, 1, 3, 1, 2, 1]],
        [&[0, 3], &[1, 3]],
        [&[1; 32], &[3]],
    ];
    for shapes in broadcasts {
        plan.add(Spread, shapes.map(input));
    }
}

fn plan_pow(plan: &mut SamplePlan) {
    // A complex power with a huge exponent has no correct digits to compare.
    if !plan.dtype.is_complex() {
        plan_specials(plan, 2);
    }
    plan_general(plan, 2, &Fill::Whole(-3, 3));
}

fn plan_select(plan: &mut SamplePlan) {
    let mask = |shape| input(shape).dtype(DType::Bool);
    plan.add(Quick, [input(&[1031]).fill(Fill::Spiked(4)), input(&[1031]), mask(&[1031])]);
    plan.add(Spread, [input(&[5, 1]), input(&[]), mask(&[7]).layout(TestLayout::Reversed)]);
    plan.add(QuickOne, [input(&[5]), input(&[5]), mask(&[4])]).fails(ErrorKind::Shape);
}

fn plan_mixed(plan: &mut SamplePlan) {
    let real = plan.dtype.real();
    plan.add(Quick, [input(&[9, 35]), input(&[35]).dtype(real)]);
}

fn plan_scalars(plan: &mut SamplePlan) {
    // The second call must reuse the first one's kernel with other values.
    for scalars in [[7.0, 3.0], [0.5, 100.0]] {
        plan.add(Quick, [input(&[131]).fill(Fill::Whole(-9, 9))]).scalars(&scalars);
    }
}

fn plan_chain(plan: &mut SamplePlan) {
    // Past six arrays, an expression is cut in two.
    for (coverage, count) in [(Quick, 2), (Spread, 6), (Spread, 7), (FullOne, 20)] {
        plan.add(coverage, vec![input(&[517]); count]);
    }
    plan.add(Spread, TestLayout::STRIDED.map(|layout| input(&[2, 33, 35]).layout(layout)));
}

fn plan_cast(plan: &mut SamplePlan) {
    let dtype = plan.dtype;
    for &target in CAST.iter().filter(|target| target.is_complex() || !dtype.is_complex()) {
        plan.add(Quick, [input(&[Fill::specials_len(dtype, 1) * 9]).fill(Fill::Specials(0))]).target(target);
        plan.add(Spread, [input(&[1031]).fill(Fill::Wide)]).target(target);
        plan.add(FullOne, [input(&[35, 37]).layout(TestLayout::Transposed)]).target(target);
    }
}

fn cast(call: &Invocation) -> Result<Vec<DynArray>> {
    fn convert<S: TestElement + CastTo<U>, U: TestElement>(array: &Array<S>) -> Result<DynArray> {
        array.cast::<U>().eval().map(Array::into_dyn)
    }
    let (source, target) = (call.sample.dtype, call.sample.target.expect("a cast has a target"));
    let converted = if source.is_complex() {
        with_element!(COMPLEX, source, {
            let array = &call.operand::<T>(0);
            with_element!(COMPLEX, target, convert::<_, T>(array))
        })
    } else {
        with_element!(ORDERED, source, {
            let array = &call.operand::<T>(0);
            with_element!(ALL, target, convert::<_, T>(array))
        })
    };
    Ok(vec![converted?])
}
