//! The loop for each operation and element type.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use ndkeel_core::backend::{BinaryOp, Instruction, Step, UnaryOp};
use ndkeel_core::{DType, Result};
use num_complex::Complex;
use num_traits::{AsPrimitive, Zero};

use super::elementary;
use super::math::{self, Integer};
use crate::dispatch::{unsupported, vectorised, with_type};

/// Fills its first argument from up to three others, which are at least as long.
pub type Kernel = fn(&mut [u8], &[&[u8]; 3]);

/// A [`Kernel`] that applies a formula to each element. A `scalar` one calls a function that no compiler can
/// vectorise, so one copy of it serves every processor.
macro_rules! kernel {
    (scalar |$a:ident: $A:ty| $formula:expr) => {
        |out, [a, ..]| apply1(out, a, |$a: $A| $formula)
    };
    (scalar |$a:ident, $b:ident: $A:ty| $formula:expr) => {
        |out, [a, b, _]| apply2(out, a, b, |$a: $A, $b: $A| $formula)
    };
    (|$a:ident: $A:ty| $formula:expr) => {
        |out, [a, ..]| {
            vectorised(
                #[inline(always)]
                || {
                    apply1(
                        out,
                        a,
                        #[inline(always)]
                        |$a: $A| $formula,
                    )
                },
            )
        }
    };
    (|$a:ident, $b:ident: $A:ty| $formula:expr) => {
        |out, [a, b, _]| {
            vectorised(
                #[inline(always)]
                || apply2(out, a, b, |$a: $A, $b: $A| $formula),
            )
        }
    };
}

#[inline(always)]
fn apply1<A: Pod, R: Pod>(out: &mut [u8], a: &[u8], formula: impl Fn(A) -> R) {
    for (out, &a) in cast_slice_mut(out).iter_mut().zip(cast_slice(a)) {
        *out = formula(a);
    }
}

#[inline(always)]
fn apply2<A: Pod, R: Pod>(out: &mut [u8], a: &[u8], b: &[u8], formula: impl Fn(A, A) -> R) {
    for ((out, &a), &b) in cast_slice_mut(out).iter_mut().zip(cast_slice(a)).zip(cast_slice(b)) {
        *out = formula(a, b);
    }
}

/// Applies `near` to each element, and then `far` to the rare ones that are too large for it.
fn periodic(out: &mut [u8], a: &[u8], near: impl Fn(f32) -> f32, far: fn(f32) -> f32) {
    let (out, a) = (cast_slice_mut::<_, f32>(out), cast_slice::<_, f32>(a));
    let is_far = |a: f32| a.abs() > elementary::SINE_LIMIT;
    let any_is_far = vectorised(
        #[inline(always)]
        || {
            let mut any = false;
            for (out, &a) in out.iter_mut().zip(a) {
                *out = near(a);
                any |= is_far(a);
            }
            any
        },
    );
    if any_is_far {
        out.iter_mut().zip(a).filter(|&(_, &a)| is_far(a)).for_each(|(out, &a)| *out = far(a));
    }
}

/// Roughly how many additions an instruction is worth.
pub fn cost(instruction: Instruction) -> usize {
    use {BinaryOp::*, UnaryOp::*};
    match instruction {
        Instruction::Scalar(_) | Instruction::Constant(_) => 0,
        Instruction::Unary(Cast | Bitcast | Negate | Abs | Not | Real | Imag | Round | Floor | Ceil | Trunc, _) => 1,
        Instruction::Unary(Sqrt, _) | Instruction::Binary(Divide, ..) => 4,
        Instruction::Unary(..) | Instruction::Binary(Remainder | Power | Atan2 | Hypot | Threefry, ..) => 24,
        _ => 1,
    }
}

/// The kernel of a step of `program`, unless it computes nothing.
pub fn of(step: Step, program: &[Step]) -> Result<Option<Kernel>> {
    match step.instruction {
        Instruction::Unary(op, a) => unary(op, program[a].dtype, step.dtype).map(Some),
        Instruction::Binary(op, a, _) => binary(op, program[a].dtype).map(Some),
        Instruction::Select(..) => select(step.dtype).map(Some),
        _ => Ok(None),
    }
}

fn unary(op: UnaryOp, from: DType, to: DType) -> Result<Kernel> {
    use UnaryOp::*;
    Ok(match op {
        Cast if to == DType::Bool => with_type!(from, T in ordered => kernel!(|a: T| u8::from(!a.is_zero()))),
        Cast => with_type!(from, T in ordered => with_type!(to, R in ordered => {
            kernel!(|a: T| AsPrimitive::<R>::as_(a))
        })),
        Bitcast => |out, [a, ..]| out.copy_from_slice(&a[..out.len()]),
        Real => with_type!(to, T in reals => kernel!(|a: Complex<T>| a.re)),
        Imag => with_type!(to, T in reals => kernel!(|a: Complex<T>| a.im)),
        Not if from == DType::Bool => kernel!(|a: u8| a ^ 1),
        Not => with_type!(from, T in integers => kernel!(|a: T| !a)),
        Negate if from.is_integer() => with_type!(from, T in integers => kernel!(|a: T| a.wrapping_neg())),
        Abs if from.is_integer() => with_type!(from, T in integers => kernel!(|a: T| a.magnitude())),
        Sin if from == DType::F32 => |out, [a, ..]| periodic(out, a, elementary::sin, f32::sin),
        Cos if from == DType::F32 => |out, [a, ..]| periodic(out, a, elementary::cos, f32::cos),
        _ => return real_function(op, from),
    })
}

fn real_function(op: UnaryOp, dtype: DType) -> Result<Kernel> {
    use UnaryOp::*;
    Ok(with_type!(dtype, T in reals => match op {
        Negate => kernel!(|a: T| -a),
        Abs => kernel!(|a: T| a.abs()),
        Round => kernel!(|a: T| a.round_ties_even()),
        Floor => kernel!(|a: T| a.floor()),
        Ceil => kernel!(|a: T| a.ceil()),
        Trunc => kernel!(|a: T| a.trunc()),
        Sqrt => kernel!(|a: T| a.sqrt()),
        Exp => kernel!(|a: T| AsPrimitive::<T>::as_(elementary::exp(a.as_()))),
        Expm1 => kernel!(scalar |a: T| a.exp_m1()),
        Log => kernel!(|a: T| AsPrimitive::<T>::as_(elementary::ln(a.as_()))),
        Log1p => kernel!(scalar |a: T| a.ln_1p()),
        Log2 => kernel!(scalar |a: T| a.log2()),
        Log10 => kernel!(scalar |a: T| a.log10()),
        Sin => kernel!(scalar |a: T| a.sin()),
        Cos => kernel!(scalar |a: T| a.cos()),
        Tan => kernel!(scalar |a: T| a.tan()),
        Asin => kernel!(scalar |a: T| a.asin()),
        Acos => kernel!(scalar |a: T| a.acos()),
        Atan => kernel!(scalar |a: T| a.atan()),
        Sinh => kernel!(scalar |a: T| a.sinh()),
        Cosh => kernel!(scalar |a: T| a.cosh()),
        Tanh => kernel!(|a: T| AsPrimitive::<T>::as_(elementary::tanh(a.as_()))),
        // The standard library's formulas for these three overflow early or cancel.
        Asinh => kernel!(scalar |a: T| libm::Libm::<T>::asinh(a)),
        Acosh => kernel!(scalar |a: T| if a < 1.0 { T::NAN } else { libm::Libm::<T>::acosh(a) }),
        Atanh => kernel!(scalar |a: T| libm::Libm::<T>::atanh(a)),
        _ => return Err(unsupported((op, dtype))),
    }))
}

fn binary(op: BinaryOp, dtype: DType) -> Result<Kernel> {
    use BinaryOp::*;
    Ok(match op {
        Maximum => with_type!(dtype, T in ordered => kernel!(|a, b: T| math::maximum(a, b))),
        Minimum => with_type!(dtype, T in ordered => kernel!(|a, b: T| math::minimum(a, b))),
        Equal => with_type!(dtype, T in ordered => kernel!(|a, b: T| u8::from(a == b))),
        NotEqual => with_type!(dtype, T in ordered => kernel!(|a, b: T| u8::from(a != b))),
        Less => with_type!(dtype, T in ordered => kernel!(|a, b: T| u8::from(a < b))),
        LessEqual => with_type!(dtype, T in ordered => kernel!(|a, b: T| u8::from(a <= b))),
        Threefry => kernel!(|key, counter: u64| math::threefry(key, counter)),
        _ if dtype.is_float() => return real_arithmetic(op, dtype),
        _ => return integer_arithmetic(op, dtype),
    })
}

fn real_arithmetic(op: BinaryOp, dtype: DType) -> Result<Kernel> {
    use BinaryOp::*;
    Ok(with_type!(dtype, T in reals => match op {
        Add => kernel!(|a, b: T| a + b),
        Subtract => kernel!(|a, b: T| a - b),
        Multiply => kernel!(|a, b: T| a * b),
        Divide => kernel!(|a, b: T| a / b),
        CopySign => kernel!(|a, b: T| a.copysign(b)),
        Complex => kernel!(|a, b: T| [a, b]),
        Remainder => kernel!(scalar |a, b: T| a % b),
        Power => kernel!(scalar |a, b: T| a.powf(b)),
        Atan2 => kernel!(scalar |a, b: T| a.atan2(b)),
        Hypot => kernel!(scalar |a, b: T| a.hypot(b)),
        _ => return Err(unsupported((op, dtype))),
    }))
}

fn integer_arithmetic(op: BinaryOp, dtype: DType) -> Result<Kernel> {
    use BinaryOp::*;
    Ok(with_type!(dtype, T in integers => match op {
        Add => kernel!(|a, b: T| a.wrapping_add(b)),
        Subtract => kernel!(|a, b: T| a.wrapping_sub(b)),
        Multiply => kernel!(|a, b: T| a.wrapping_mul(b)),
        And => kernel!(|a, b: T| a & b),
        Or => kernel!(|a, b: T| a | b),
        Xor => kernel!(|a, b: T| a ^ b),
        ShiftLeft => kernel!(|a, b: T| a.shift_left(b)),
        ShiftRight => kernel!(|a, b: T| a.shift_right(b)),
        Divide => kernel!(scalar |a, b: T| a.divide_down(b).0),
        Remainder => kernel!(scalar |a, b: T| a.divide_down(b).1),
        Power => kernel!(scalar |a, b: T| a.power(b)),
        _ => return Err(unsupported((op, dtype))),
    }))
}

fn select(dtype: DType) -> Result<Kernel> {
    Ok(with_type!(dtype, T in bits => |out, arguments| vectorised(#[inline(always)] || choose::<T>(out, arguments))))
}

#[inline(always)]
fn choose<T: Pod>(out: &mut [u8], [conditions, a, b]: &[&[u8]; 3]) {
    let choices = cast_slice::<_, T>(a).iter().zip(cast_slice(b));
    for ((out, &condition), (&a, &b)) in cast_slice_mut(out).iter_mut().zip(*conditions).zip(choices) {
        *out = std::hint::select_unpredictable(condition != 0, a, b);
    }
}
