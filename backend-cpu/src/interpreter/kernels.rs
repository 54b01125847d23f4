//! The loop for each primitive and dtype.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use ndkeel_core::backend::job::Fold;
use ndkeel_core::backend::{BinaryOp, Instruction, Step, UnaryOp};
use ndkeel_core::half::slice::{HalfBitsSliceExt, HalfFloatSliceExt};
use ndkeel_core::{DType, Error, ErrorKind, Result, bf16, f16};
use num_complex::Complex;
use num_traits::{AsPrimitive, WrappingAdd, Zero};

use super::elementary;
use crate::dispatch::{vectorised, with_type};
use crate::math::{self, IntegerMath};
use crate::raw::{Input, Patch};
use crate::reducers::{Extreme, SumReducer, reduce_rows};

/// Fills its first argument from up to three others. Those have as many elements, except for a fold or a spread.
pub type StepKernel = fn(&mut [u8], &[&[u8]; 3]);

/// A [`StepKernel`] that applies a formula to each element. A `scalar` one calls a function that no compiler can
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

/// Applies `near` to each element, and then `far` to the rare ones that are past [`elementary::SINE_LIMIT`].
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
        Instruction::Input(_) | Instruction::Coordinate(_) | Instruction::Select(..) | Instruction::Fma(..) => 1,
        Instruction::Fold(..) => 2,
        Instruction::Load(..) => 4,
        Instruction::Unary(op, _) => match op {
            Cast | Bitcast | Negate | Abs | Not | Real | Imag | Round | Floor | Ceil | Trunc => 1,
            Sqrt => 4,
            Exp | Expm1 | Log | Log1p | Log2 | Log10 | Sin | Cos | Tan | Asin | Acos | Atan => 24,
            Sinh | Cosh | Tanh | Asinh | Acosh | Atanh => 24,
        },
        Instruction::Binary(op, ..) => match op {
            Add | Subtract | Multiply | CopySign | Maximum | Minimum | Complex => 1,
            And | Or | Xor | ShiftLeft | ShiftRight | Equal | NotEqual | Less | LessEqual => 1,
            Divide => 4,
            Remainder | Power | Atan2 | Hypot | Threefry => 24,
        },
    }
}

/// The kernel of a step that is a function of earlier steps alone.
#[inline]
pub fn of(step: Step, steps: &[Step]) -> Result<StepKernel> {
    match step.instruction {
        Instruction::Unary(op, a) => unary(op, steps[a].dtype, step.dtype),
        Instruction::Binary(op, a, _) => binary(op, steps[a].dtype),
        Instruction::Select(..) => Ok(select(step.dtype)),
        Instruction::Fma(..) => Ok(with_type!(step.dtype, T in reals => |out, operands| {
            vectorised(#[inline(always)] || multiply_add::<T>(out, operands));
        })),
        Instruction::Fold(op, _) => fold(op, step.dtype),
        Instruction::Input(_) | Instruction::Scalar(_) | Instruction::Constant(_) => Err(no_kernel(step)),
        Instruction::Coordinate(_) | Instruction::Load(..) => Err(no_kernel(step)),
    }
}

fn no_kernel(step: impl std::fmt::Debug) -> Error {
    Error::new(ErrorKind::Internal, format!("the CPU backend has no kernel for the step {step:?}"))
}

fn unary(op: UnaryOp, from: DType, to: DType) -> Result<StepKernel> {
    use UnaryOp::*;
    Ok(match op {
        Cast if from.is_storage_only() || to.is_storage_only() => storage_cast(from, to)?,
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
        Negate => with_type!(from, T in reals => kernel!(|a: T| -a)),
        Abs if from.is_integer() => with_type!(from, T in integers => kernel!(|a: T| a.magnitude())),
        Abs => with_type!(from, T in reals => kernel!(|a: T| a.abs())),
        Round => with_type!(from, T in reals => kernel!(|a: T| a.round_ties_even())),
        Floor => with_type!(from, T in reals => kernel!(|a: T| a.floor())),
        Ceil => with_type!(from, T in reals => kernel!(|a: T| a.ceil())),
        Trunc => with_type!(from, T in reals => kernel!(|a: T| a.trunc())),
        Sqrt => with_type!(from, T in reals => kernel!(|a: T| a.sqrt())),
        Exp => with_type!(from, T in reals => kernel!(|a: T| AsPrimitive::<T>::as_(elementary::exp(a.as_())))),
        Expm1 => with_type!(from, T in reals => kernel!(scalar |a: T| a.exp_m1())),
        Log => with_type!(from, T in reals => kernel!(|a: T| AsPrimitive::<T>::as_(elementary::ln(a.as_())))),
        Log1p => with_type!(from, T in reals => kernel!(scalar |a: T| a.ln_1p())),
        Log2 => with_type!(from, T in reals => kernel!(scalar |a: T| a.log2())),
        Log10 => with_type!(from, T in reals => kernel!(scalar |a: T| a.log10())),
        Sin if from == DType::F32 => |out, [a, ..]| periodic(out, a, elementary::sin, f32::sin),
        Sin => with_type!(from, T in reals => kernel!(scalar |a: T| a.sin())),
        Cos if from == DType::F32 => |out, [a, ..]| periodic(out, a, elementary::cos, f32::cos),
        Cos => with_type!(from, T in reals => kernel!(scalar |a: T| a.cos())),
        Tan => with_type!(from, T in reals => kernel!(scalar |a: T| a.tan())),
        Asin => with_type!(from, T in reals => kernel!(scalar |a: T| a.asin())),
        Acos => with_type!(from, T in reals => kernel!(scalar |a: T| a.acos())),
        Atan => with_type!(from, T in reals => kernel!(scalar |a: T| a.atan())),
        Sinh => with_type!(from, T in reals => kernel!(scalar |a: T| a.sinh())),
        Cosh => with_type!(from, T in reals => kernel!(scalar |a: T| a.cosh())),
        Tanh => with_type!(from, T in reals => kernel!(|a: T| AsPrimitive::<T>::as_(elementary::tanh(a.as_())))),
        // The standard library's formulas for these three overflow early or cancel.
        Asinh => with_type!(from, T in reals => kernel!(scalar |a: T| libm::Libm::<T>::asinh(a))),
        Acosh => with_type!(from, T in reals => {
            kernel!(scalar |a: T| if a < 1.0 { T::NAN } else { libm::Libm::<T>::acosh(a) })
        }),
        Atanh => with_type!(from, T in reals => kernel!(scalar |a: T| libm::Libm::<T>::atanh(a))),
    })
}

/// The casts between a dtype that is only stored and the one that it is computed in.
#[expect(clippy::cast_possible_truncation, reason = "integers wrap")]
fn storage_cast(from: DType, to: DType) -> Result<StepKernel> {
    use DType::{BF16, F16, I8, I16, U16};
    Ok(match (from, to) {
        (I8, _) => kernel!(|a: i8| i32::from(a)),
        (I16, _) => kernel!(|a: i16| i32::from(a)),
        (U16, _) => kernel!(|a: u16| u32::from(a)),
        (F16, _) => |out, [a, ..]| {
            let out = cast_slice_mut(out);
            cast_slice::<_, u16>(a)[..out.len()].reinterpret_cast::<f16>().convert_to_f32_slice(out);
        },
        (BF16, _) => kernel!(|a: u16| bf16::from_bits(a).to_f32()),
        (_, I8) => kernel!(|a: u32| a as u8),
        (_, I16 | U16) => kernel!(|a: u32| a as u16),
        (_, F16) => |out, [a, ..]| {
            let out = cast_slice_mut::<_, u16>(out).reinterpret_cast_mut::<f16>();
            out.convert_from_f32_slice(&cast_slice(a)[..out.len()]);
        },
        (_, BF16) => kernel!(|a: f32| bf16::from_f32(a).to_bits()),
        other => return Err(no_kernel(other)),
    })
}

fn binary(op: BinaryOp, dtype: DType) -> Result<StepKernel> {
    use BinaryOp::*;
    let is_float = dtype.is_float();
    Ok(match op {
        Add if is_float => with_type!(dtype, T in reals => kernel!(|a, b: T| a + b)),
        Add => with_type!(dtype, T in integers => kernel!(|a, b: T| a.wrapping_add(b))),
        Subtract if is_float => with_type!(dtype, T in reals => kernel!(|a, b: T| a - b)),
        Subtract => with_type!(dtype, T in integers => kernel!(|a, b: T| a.wrapping_sub(b))),
        Multiply if is_float => with_type!(dtype, T in reals => kernel!(|a, b: T| a * b)),
        Multiply => with_type!(dtype, T in integers => kernel!(|a, b: T| a.wrapping_mul(b))),
        Divide if is_float => with_type!(dtype, T in reals => kernel!(|a, b: T| a / b)),
        Divide => with_type!(dtype, T in integers => kernel!(scalar |a, b: T| a.divide_down(b).0)),
        Remainder if is_float => with_type!(dtype, T in reals => kernel!(scalar |a, b: T| a % b)),
        Remainder => with_type!(dtype, T in integers => kernel!(scalar |a, b: T| a.divide_down(b).1)),
        Power if is_float => with_type!(dtype, T in reals => kernel!(scalar |a, b: T| a.powf(b))),
        Power => with_type!(dtype, T in integers => kernel!(scalar |a, b: T| a.power(b))),
        Atan2 => with_type!(dtype, T in reals => kernel!(scalar |a, b: T| a.atan2(b))),
        Hypot => with_type!(dtype, T in reals => kernel!(scalar |a, b: T| a.hypot(b))),
        CopySign => with_type!(dtype, T in reals => kernel!(|a, b: T| a.copysign(b))),
        Complex => with_type!(dtype, T in reals => kernel!(|a, b: T| [a, b])),
        And => with_type!(dtype, T in integers => kernel!(|a, b: T| a & b)),
        Or => with_type!(dtype, T in integers => kernel!(|a, b: T| a | b)),
        Xor => with_type!(dtype, T in integers => kernel!(|a, b: T| a ^ b)),
        ShiftLeft => with_type!(dtype, T in integers => kernel!(|a, b: T| a.shift_left(b))),
        ShiftRight => with_type!(dtype, T in integers => kernel!(|a, b: T| a.shift_right(b))),
        Maximum => with_type!(dtype, T in ordered => kernel!(|a, b: T| math::maximum(a, b))),
        Minimum => with_type!(dtype, T in ordered => kernel!(|a, b: T| math::minimum(a, b))),
        Equal => with_type!(dtype, T in ordered => kernel!(|a, b: T| u8::from(a == b))),
        NotEqual => with_type!(dtype, T in ordered => kernel!(|a, b: T| u8::from(a != b))),
        Less => with_type!(dtype, T in ordered => kernel!(|a, b: T| u8::from(a < b))),
        LessEqual => with_type!(dtype, T in ordered => kernel!(|a, b: T| u8::from(a <= b))),
        Threefry => kernel!(|key, counter: u64| math::threefry(key, counter)),
    })
}

fn select(dtype: DType) -> StepKernel {
    with_type!(dtype, T in bits => |out, operands| vectorised(#[inline(always)] || choose::<T>(out, operands)))
}

#[inline(always)]
fn choose<T: Pod>(out: &mut [u8], [conditions, a, b]: &[&[u8]; 3]) {
    let choices = cast_slice::<_, T>(a).iter().zip(cast_slice(b));
    for ((out, &condition), (&a, &b)) in cast_slice_mut(out).iter_mut().zip(*conditions).zip(choices) {
        *out = std::hint::select_unpredictable(condition != 0, a, b);
    }
}

/// Without the instruction, `mul_add` calls the C library, which gives the same bits.
#[inline(always)]
fn multiply_add<T: num_traits::Float + Pod>(out: &mut [u8], [a, b, c]: &[&[u8]; 3]) {
    let factors = cast_slice::<_, T>(a).iter().zip(cast_slice(b));
    for ((out, (&a, &b)), &c) in cast_slice_mut(out).iter_mut().zip(factors).zip(cast_slice(c)) {
        *out = a.mul_add(b, c);
    }
}

/// Gives one value for each row.
fn fold(fold: Fold, dtype: DType) -> Result<StepKernel> {
    Ok(match fold {
        Fold::Sum => with_type!(dtype, T in sums => |out, [a, ..]| reduce_rows::<SumReducer<T>>(out, a)),
        Fold::Max => with_type!(dtype, T in ordered => |out, [a, ..]| reduce_rows::<Extreme<T, true>>(out, a)),
        Fold::Min => with_type!(dtype, T in ordered => |out, [a, ..]| reduce_rows::<Extreme<T, false>>(out, a)),
        Fold::Product | Fold::ArgMax | Fold::ArgMin => return Err(no_kernel(fold)),
    })
}

/// Fills each row with its one value.
pub fn spread(dtype: DType) -> StepKernel {
    with_type!(dtype, T in bits => |out, [values, ..]| {
        let (out, values) = (cast_slice_mut::<_, T>(out), cast_slice::<_, T>(values));
        let rows = out.chunks_exact_mut(out.len() / values.len());
        vectorised(#[inline(always)] || rows.zip(values).for_each(|(row, &value)| row.fill(value)));
    })
}

/// Fills `out` with copies of a scalar's bytes.
pub fn repeat(dtype: DType, out: &mut [u8], value: &[u8]) {
    with_type!(dtype, T in bits => cast_slice_mut::<_, T>(out).fill(bytemuck::pod_read_unaligned(value)));
}

#[cfg(test)]
thread_local! {
    /// The elements that this thread has read by [`load`].
    pub static LOADED_SINGLY: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
}

/// Reads a table at each of the `i64` offsets.
pub fn load(table: Input, offsets: &[u8], out: &mut [u8]) {
    #[cfg(test)]
    LOADED_SINGLY.set(LOADED_SINGLY.get() + out.len() / table.view.dtype().size());
    with_type!(table.view.dtype(), T in bits => table.look_up::<T>(cast_slice(offsets), cast_slice_mut(out)));
}

/// Reads a table into rows of `width`, given the first two offsets of each. Those wrap at 32 bits if they `are_narrow`.
#[expect(clippy::cast_possible_truncation, reason = "narrow offsets wrap, and others are inside the table")]
pub fn load_rows(table: Input, offsets: &[u8], are_narrow: bool, out: &mut [u8], width: usize) {
    let (len, steps) = (table.view.size().cast_signed() as i64, width.cast_signed() as i64 - 1);
    let inside = 0..if are_narrow { len.min(1 << 31) } else { len };
    let pairs = cast_slice::<_, i64>(offsets).chunks_exact(width.min(2));
    with_type!(table.view.dtype(), T in bits => {
        for (row, pair) in cast_slice_mut::<_, T>(out).chunks_exact_mut(width).zip(pairs) {
            let (first, stride) = (pair[0], pair[pair.len() - 1].wrapping_sub(pair[0]));
            if inside.contains(&first) && inside.contains(&first.saturating_add(stride.saturating_mul(steps))) {
                let patch = Patch { offset: first as isize, shape: [1, width], strides: [0, stride as isize] };
                table.copy_patch(patch, row, 0);
                continue;
            }
            for (step, value) in (0..).zip(row.chunks_exact_mut(1)) {
                let offset = first.wrapping_add(stride.wrapping_mul(step));
                table.look_up(&[if are_narrow { (offset as i32).into() } else { offset }], value);
            }
        }
    });
}

/// Writes `origin` plus the patch's offsets, wrapped to `dtype`, into a tile's rows from the index `start` on.
pub fn count(dtype: DType, origin: isize, patch: Patch, tile: &mut [u8], start: usize, pitch: usize) {
    let first = origin.wrapping_add(patch.offset);
    match dtype.size() {
        1 => count_as::<u8>(first, patch, &mut tile[start..], pitch),
        4 => count_as::<i32>(first, patch, &mut cast_slice_mut(tile)[start..], pitch),
        _ => count_as::<i64>(first, patch, &mut cast_slice_mut(tile)[start..], pitch),
    }
}

fn count_as<T: WrappingAdd + Copy + 'static>(first: isize, patch: Patch, out: &mut [T], pitch: usize)
where
    isize: AsPrimitive<T>,
{
    let (mut first, [down, across]): (T, [T; 2]) = (first.as_(), patch.strides.map(AsPrimitive::as_));
    vectorised(
        #[inline(always)]
        || {
            for row in 0..patch.shape[0] {
                let mut value = first;
                for slot in &mut out[row * pitch..][..patch.shape[1]] {
                    (*slot, value) = (value, value.wrapping_add(&across));
                }
                first = first.wrapping_add(&down);
            }
        },
    );
}
