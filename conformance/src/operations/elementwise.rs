//! The records of elementwise functions and operators.

use std::cmp::Ordering::{self, Greater, Less};
use std::f64::consts::FRAC_PI_2;

use ndkeel::{Array, CastTo, Complex32, Complex64, DType, ErrorKind, Expr, Result};

use super::Reach::{Always, Once, Rare, Spread};
use super::formulas::{self as f, each_part, function, library, rounded, truth};
use super::shapes::{array, broadcast, spread};
use super::{Call, Operation, Plan, Typed, sizes};
use crate::case::Trial;
use crate::compare::Wanted::{self, Bits, Exactly};
use crate::data::{AnyArray, Fill, Layout, Operand, Stored, Value, input};
use crate::verdict::Verdict;
use crate::{typed, with_element};

type Formula = fn(DType, &[Value]) -> Wanted;
type ResultType = fn(DType) -> DType;

const SAME: ResultType = |dtype| dtype;
const REAL: ResultType = DType::real;
const BOOL: ResultType = |_| DType::Bool;

/// A record from an expression of its operands, its result type and its formula.
macro_rules! record {
    ($name:literal, $class:ident, |$($operand:ident),*| $expression:expr, $result:expr, $formula:expr) => {{
        let typed = typed!($class, |call $(, $operand)*| $expression.eval());
        record($name, typed, [$(stringify!($operand)),*].len(), $result, $formula)
    }};
}

/// Records of functions of one argument, each with its real and its complex formula.
macro_rules! delicate_functions {
    ($($name:ident: $real:expr, $complex:expr;)*) => {[$(
        delicate(stringify!($name), typed!(FLOATS, |call, a| a.$name().eval()), |t, x| {
            f::delicate(t, x, $real, $complex)
        })
    ),*]};
}

pub fn records() -> Vec<Operation> {
    let delicate = delicate_functions! {
        expm1: libm::expm1, |z| z.exp() - 1.0;
        log1p: libm::log1p, |z| (z + 1.0).ln();
        log2: libm::log2, Complex64::log2;
        log10: libm::log10, Complex64::log10;
        asin: libm::asin, Complex64::asin;
        acos: libm::acos, |z| FRAC_PI_2 - z.asin();
        atan: libm::atan, Complex64::atan;
        asinh: libm::asinh, Complex64::asinh;
        // Below −1, `libm` does not give NaN.
        acosh: |x| libm::acosh(x.clamp(0.0, f64::INFINITY)), Complex64::acosh;
        atanh: libm::atanh, Complex64::atanh;
    };
    [arithmetic(), functions(), delicate.into(), logic(), compound()].into_iter().flatten().collect()
}

/// The complex kernels are long, so of those `quick` runs only the ones that NumPy's recorded values need.
fn delicate(name: &'static str, typed: Typed, formula: Formula) -> Operation {
    let plan = |plan: &mut Plan| {
        plan_specials(plan, 1);
        plan_general(plan, 1, &Fill::Wide);
        if plan.dtype.is_complex() {
            plan.leave_to_full();
        }
    };
    Operation { plan: Box::new(plan), ..record(name, typed, 1, SAME, formula) }
}

fn arithmetic() -> Vec<Operation> {
    let exact = [
        record!("subtract", NUMBERS, |a, b| a - b, SAME, f::subtract),
        record!("multiply", NUMBERS, |a, b| a * b, SAME, f::multiply),
        record!("divide", NUMBERS, |a, b| a / b, SAME, f::divide),
        record!("floor_divide", REAL_NUMBERS, |a, b| a.floor_divide(b), SAME, |t, x| f::divmod(t, x)[0]),
        record!("remainder", REAL_NUMBERS, |a, b| a % b, SAME, |t, x| f::divmod(t, x)[1]),
        record!("negative", NUMBERS, |a| -a, SAME, |_, x| each_part(x, |n| -n, |x| -x)),
        record!("square", NUMBERS, |a| a.square(), SAME, |t, x| f::multiply(t, &[x[0], x[0]])),
        record!("reciprocal", FLOATS, |a| a.reciprocal(), SAME, |t, x| f::divide(t, &[Value::Real(1.0), x[0]])),
        record!("round", NUMBERS, |a| a.round(), SAME, |_, x| each_part(x, |n| n, f64::round_ties_even)),
        record!("floor", REAL_NUMBERS, |a| a.floor(), SAME, |_, x| each_part(x, |n| n, f64::floor)),
        record!("ceil", REAL_NUMBERS, |a| a.ceil(), SAME, |_, x| each_part(x, |n| n, f64::ceil)),
        record!("trunc", REAL_NUMBERS, |a| a.trunc(), SAME, |_, x| each_part(x, |n| n, f64::trunc)),
        record!("real", NUMBERS, |a| a.real(), REAL, |_, x| Exactly(x[0])),
        record!("imag", FLOATS, |a| a.imag(), REAL, |_, x| Exactly(x[0].complex().im.into())),
        record!("conj", NUMBERS, |a| a.conj(), SAME, |t, x| {
            Exactly(if t.is_complex() { x[0].complex().conj().into() } else { x[0] })
        }),
        record!("copysign", REAL_FLOATS, |a, b| a.copysign(b), SAME, |_, x| {
            Exactly(x[0].real().copysign(x[1].real()).into())
        }),
        record!("nextafter", REAL_FLOATS, |a, b| a.nextafter(b), SAME, f::next_after),
        record!("signbit", REAL_FLOATS, |a| a.signbit(), BOOL, |_, x| truth(x[0].real().is_sign_negative())),
        record!("with_imag", REAL_FLOATS, |a, b| a.with_imag(b), DType::complex, |_, x| {
            Exactly(Complex64::new(x[0].real(), x[1].real()).into())
        }),
        Operation::new("add", typed!(NUMBERS, |call, a, b| (a + b).eval()), plan_add, |t| judge(t, t.dtype(), &f::add)),
    ];
    exact.map(Operation::with_same_bits).into()
}

fn functions() -> Vec<Operation> {
    vec![
        record!("abs", NUMBERS, |a| a.abs(), REAL, f::abs),
        record!("sign", NUMBERS, |a| a.sign(), SAME, f::sign),
        record!("sqrt", FLOATS, |a| a.sqrt(), SAME, f::sqrt),
        record!("log", FLOATS, |a| a.log(), SAME, f::log),
        record!("exp", FLOATS, |a| a.exp(), SAME, |t, x| function(t, x, libm::exp, Complex64::exp)),
        record!("sin", FLOATS, |a| a.sin(), SAME, |t, x| function(t, x, libm::sin, Complex64::sin)),
        record!("cos", FLOATS, |a| a.cos(), SAME, |t, x| function(t, x, libm::cos, Complex64::cos)),
        record!("tan", FLOATS, |a| a.tan(), SAME, |t, x| function(t, x, libm::tan, |z| z.sin() / z.cos())),
        record!("sinh", FLOATS, |a| a.sinh(), SAME, |t, x| function(t, x, libm::sinh, Complex64::sinh)),
        record!("cosh", FLOATS, |a| a.cosh(), SAME, |t, x| function(t, x, libm::cosh, Complex64::cosh)),
        record!("tanh", FLOATS, |a| a.tanh(), SAME, |t, x| function(t, x, libm::tanh, |z| z.sinh() / z.cosh())),
        record!("angle", FLOATS, |a| a.angle(), REAL, |t, x| library(t, x, x[0].complex().arg())),
        record!("logaddexp", REAL_FLOATS, |a, b| a.logaddexp(b), SAME, f::log_add_exp),
        record!("atan2", REAL_FLOATS, |a, b| a.atan2(b), SAME, |t, x| library(t, x, x[0].real().atan2(x[1].real()))),
        record!("hypot", REAL_FLOATS, |a, b| a.hypot(b), SAME, |t, x| library(t, x, x[0].real().hypot(x[1].real()))),
        Operation::new("pow", typed!(NUMBERS, |call, a, b| a.pow(b).eval()), plan_pow, |t| {
            judge(t, t.dtype(), &f::power)
        }),
    ]
}

fn logic() -> Vec<Operation> {
    vec![
        record!("equal", ALL, |a, b| a.equal(b), BOOL, |_, x| truth(x[0] == x[1])),
        record!("not_equal", ALL, |a, b| a.not_equal(b), BOOL, |_, x| truth(x[0] != x[1])),
        record!("less", ORDERED, |a, b| a.less(b), BOOL, |_, x| f::comparison(x, Ordering::is_lt)),
        record!("less_equal", ORDERED, |a, b| a.less_equal(b), BOOL, |_, x| f::comparison(x, Ordering::is_le)),
        record!("greater", ORDERED, |a, b| a.greater(b), BOOL, |_, x| f::comparison(x, Ordering::is_gt)),
        record!("greater_equal", ORDERED, |a, b| a.greater_equal(b), BOOL, |_, x| f::comparison(x, Ordering::is_ge)),
        record!("isnan", ALL, |a| a.isnan(), BOOL, |_, x| truth(x[0].is_nan())),
        record!("isfinite", ALL, |a| a.isfinite(), BOOL, |_, x| truth(x[0].is_finite())),
        record!("isinf", ALL, |a| a.isinf(), BOOL, |_, x| {
            truth(x[0].real().is_infinite() || x[0].complex().im.is_infinite())
        }),
        record!("maximum", ORDERED, |a, b| a.maximum(b), SAME, |_, x| Exactly(f::extreme(x[0], x[1], Greater))),
        record!("minimum", ORDERED, |a, b| a.minimum(b), SAME, |_, x| Exactly(f::extreme(x[0], x[1], Less))),
        record!("clip", ORDERED, |a, low, high| a.clip(low, high), SAME, |_, x| {
            Exactly(f::extreme(f::extreme(x[0], x[1], Greater), x[2], Less))
        }),
        record!("bitwise_and", BITS, |a, b| a & b, SAME, |_, x| f::bitwise(x, |a, b| a & b)),
        record!("bitwise_or", BITS, |a, b| a | b, SAME, |_, x| f::bitwise(x, |a, b| a | b)),
        record!("bitwise_xor", BITS, |a, b| a ^ b, SAME, |_, x| f::bitwise(x, |a, b| a ^ b)),
        record!("bitwise_invert", BITS, |a| !a, SAME, |t, x| {
            if t == DType::Bool { truth(x[0].is_zero()) } else { Exactly(Value::Int(!x[0].int())) }
        }),
        record!("left_shift", INTEGERS, |a, b| a << b, SAME, |t, x| f::shift(t, x, |a, b| a << b)),
        record!("right_shift", INTEGERS, |a, b| a >> b, SAME, |t, x| f::shift(t, x, |a, b| a >> b)),
    ]
}

/// Operations with operands of other types, and expressions of several steps.
fn compound() -> Vec<Operation> {
    let select = typed!(ALL, |call, a, b| call.operands[2].typed::<bool>().select(a, b).eval());
    let mixed = typed!(COMPLEX, |call, z| {
        let x = call.operands[1].typed::<<T as ndkeel::Float>::Real>();
        (x - z + x).eval()
    });
    let scalars = typed!(NUMBERS, |call, a| {
        let [p, q] = [0, 1].map(|place| T::from_value(call.sample.scalars[place].into()));
        (p - a * q).eval()
    });
    let long = typed!(REAL_NUMBERS, |call, a| {
        call.operands[1..].iter().fold(Expr::from(a), |sum, next| sum * a - next.typed::<T>()).eval()
    });
    vec![
        Operation::new("select", select, plan_select, |t| {
            judge(t, t.dtype(), &|_, x| Bits(x[usize::from(x[2].is_zero())]))
        }),
        Operation::new("cast", Typed { dtypes: DType::ALL, invoke: cast }, plan_cast, |trial| {
            judge(trial, trial.sample.target.expect("a cast has a target"), &|_, x| Exactly(x[0]))
        }),
        Operation::new("complex_with_real", mixed, plan_mixed, |trial| {
            judge(trial, trial.dtype(), &|t, x| f::add(t, &[rounded(f::subtract(t, &[x[1], x[0]]), t), x[1]]))
        }),
        Operation::new("scalar_operands", scalars, plan_scalars, |trial| {
            let [p, q] = [0, 1].map(|place| Value::Real(trial.sample.scalars[place]).cast(trial.dtype()));
            judge(trial, trial.dtype(), &|t, x| f::subtract(t, &[p, rounded(f::multiply(t, &[x[0], q]), t)]))
        }),
        // Each step rounds on its own, so a fused multiply-add fails here.
        Operation::new("fused_chain", long, plan_chain, |trial| {
            judge(trial, trial.dtype(), &|t, x| {
                let step = |sum, &next| f::subtract(t, &[rounded(f::multiply(t, &[rounded(sum, t), x[0]]), t), next]);
                x[1..].iter().fold(Exactly(x[0]), step)
            })
        }),
    ]
}

fn record(name: &'static str, typed: Typed, arity: usize, result: ResultType, formula: Formula) -> Operation {
    let plan = move |plan: &mut Plan| {
        plan_specials(plan, arity);
        plan_general(plan, arity, &Fill::Wide);
    };
    Operation::new(name, typed, plan, move |trial| judge(trial, result(trial.dtype()), &formula))
}

fn judge(trial: &Trial, result: DType, formula: &dyn Fn(DType, &[Value]) -> Wanted) -> Verdict {
    let shape = broadcast(trial.inputs.iter().map(|input| input.shape()));
    let operands: Vec<_> = trial.inputs.iter().map(|input| spread(input, &shape)).collect();
    let mut arguments = Vec::new();
    let element = |position: usize| {
        arguments.clear();
        arguments.extend(operands.iter().map(|operand| operand[position]));
        formula(trial.dtype(), &arguments)
    };
    trial.expect(0, result, &array(&shape, (0..shape.iter().product()).map(element)))
}

fn plan_specials(plan: &mut Plan, arity: usize) {
    let places = 0..u32::try_from(arity).expect("a few operands");
    let len = Fill::specials_len(plan.dtype, places.end);
    plan.add(Always, places.map(|place| input(&[len]).fill(Fill::Specials(place))).collect::<Vec<_>>());
}

fn plan_general(plan: &mut Plan, arity: usize, wide: &Fill) {
    let all = |operand: Operand| vec![operand; arity];
    plan.add(Always, all(input(&[1031])));
    plan.add(Spread, all(input(&[1031]).fill(wide.clone())));
    for shape in [&[][..], &[0], &[3, 0, 2]] {
        plan.add(if shape.is_empty() { Once } else { Rare }, all(input(shape)));
    }
    for layout in Layout::VIEWS {
        let mut operands = all(input(&[3, 35, 37]));
        operands[0] = input(&[3, 35, 37]).layout(layout);
        plan.add(Rare, operands);
    }
    if arity == 2 {
        plan.add(Once, [input(&[3, 4]), input(&[3])]).fails(ErrorKind::Shape);
    }
}

/// Addition stands for all maps in the cross with sizes and layouts.
fn plan_add(plan: &mut Plan) {
    plan_specials(plan, 2);
    plan_general(plan, 2, &Fill::Wide);
    for (reach, len) in sizes::MAP_LENGTHS.iter() {
        plan.add(reach, [input(&[len]), input(&[len])]);
        plan.add(reach, [input(&[len]), input(&[len]).layout(Layout::Offset)]);
    }
    for (reach, shape) in sizes::TRANSPOSES.iter() {
        plan.add(reach, [input(shape), input(shape).layout(Layout::Transposed)]);
    }
    for (left, right) in Layout::VIEWS.into_iter().zip(Layout::VIEWS.into_iter().cycle().skip(3)) {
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

fn plan_pow(plan: &mut Plan) {
    // A complex power with a huge exponent has no correct digits to compare.
    if !plan.dtype.is_complex() {
        plan_specials(plan, 2);
    }
    plan_general(plan, 2, &Fill::Whole(-3, 3));
}

fn plan_select(plan: &mut Plan) {
    let mask = |shape| input(shape).dtype(DType::Bool);
    plan.add(Always, [input(&[1031]).fill(Fill::Spiked(4)), input(&[1031]), mask(&[1031])]);
    plan.add(Spread, [input(&[5, 1]), input(&[]), mask(&[7]).layout(Layout::Reversed)]);
    plan.add(Once, [input(&[5]), input(&[5]), mask(&[4])]).fails(ErrorKind::Shape);
}

fn plan_mixed(plan: &mut Plan) {
    let real = plan.dtype.real();
    plan.add(Always, [input(&[9, 35]), input(&[35]).dtype(real)]);
}

fn plan_scalars(plan: &mut Plan) {
    // The second call must reuse the first one's kernel with other values.
    for scalars in [[7.0, 3.0], [0.5, 100.0]] {
        plan.add(Always, [input(&[131]).fill(Fill::Whole(-9, 9))]).scalars(&scalars);
    }
}

fn plan_chain(plan: &mut Plan) {
    // Past six arrays, an expression is cut in two.
    for (reach, count) in [(Always, 2), (Spread, 6), (Spread, 7), (Rare, 20)] {
        plan.add(reach, vec![input(&[517]); count]);
    }
    plan.add(Spread, Layout::STRIDED.map(|layout| input(&[2, 33, 35]).layout(layout)));
}

fn plan_cast(plan: &mut Plan) {
    let dtype = plan.dtype;
    for &target in DType::ALL.iter().filter(|target| target.is_complex() || !dtype.is_complex()) {
        plan.add(Always, [input(&[Fill::specials_len(dtype, 1) * 9]).fill(Fill::Specials(0))]).target(target);
        plan.add(Spread, [input(&[1031]).fill(Fill::Wide)]).target(target);
        plan.add(Rare, [input(&[35, 37]).layout(Layout::Transposed)]).target(target);
    }
}

fn cast(call: &Call) -> Result<Vec<AnyArray>> {
    fn convert<S: Stored + CastTo<U>, U: Stored>(array: &Array<S>) -> Result<AnyArray> {
        array.cast::<U>().eval().map(AnyArray::new)
    }
    let (operand, target) = (&call.operands[0], call.sample.target.expect("a cast has a target"));
    let converted = match call.sample.dtype {
        DType::Complex32 => with_element!(COMPLEX, target, convert::<Complex32, T>(operand.typed())),
        DType::Complex64 => with_element!(COMPLEX, target, convert::<Complex64, T>(operand.typed())),
        source => with_element!(ORDERED, source, {
            let array = operand.typed::<T>();
            with_element!(ALL, target, convert::<_, T>(array))
        }),
    };
    Ok(vec![converted?])
}
