//! Prints an expression as WGSL. Each step is a call into `kernels/math/`, on values that are held as bits.

use ndkeel_core::backend::{BinaryOp, Instruction, Program, Scalar, Step, UnaryOp};
use ndkeel_core::{DType, DTypeKind, Result};

use super::binding::ArrayBinding;
use super::linker::kernel_bug;
use crate::element::{ElementType, WgslBits, WgslDType};

/// The value that a kernel computes from its inputs, which are its first arrays.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Formula {
    /// The only input, whatever its type.
    Copy,
    Program(Program),
}

impl Formula {
    pub const INPUTS: [&str; Program::MAX_INPUTS] = ["in0", "in1", "in2", "in3", "in4", "in5", "in6"];

    pub fn steps(&self) -> &[Step] {
        match self {
            Self::Copy => &[],
            Self::Program(program) => program.steps(),
        }
    }

    /// Whether a kernel may hold so many `copies` of the formula, and still compile in reasonable time.
    pub fn can_be_unrolled(&self, copies: usize) -> bool {
        match self {
            Self::Copy => true,
            Self::Program(program) => program.weight() * copies <= Program::MAX_WEIGHT,
        }
    }

    /// A scalar as a row of `args.scalars`.
    pub fn words(scalar: &Scalar) -> [u32; 4] {
        let mut words = [0; 4];
        bytemuck::bytes_of_mut(&mut words)[..scalar.bytes().len()].copy_from_slice(scalar.bytes());
        words
    }

    /// Prints `fetch`, which loads a pack of each input, and `evaluate`, which computes one result from those.
    pub(super) fn print(&self, arrays: &[ArrayBinding]) -> Result<String> {
        let inputs = || arrays.iter().filter(|array| Self::INPUTS.contains(&array.name)).enumerate();
        let (mut fields, mut loads, mut packed_inputs) = (String::new(), String::new(), String::new());
        for (slot, ArrayBinding { name, element, .. }) in inputs() {
            fields += &format!(" {name}_value: {},", element.name);
            loads +=
                &format!("\n    let pack{slot} = load_pack_{name}(offset_of(place, {slot}u), spacing_of({slot}u));");
            packed_inputs += &format!(", pack{slot}[i]");
        }
        let (mut body, steps) = (String::new(), self.steps());
        for (index, step) in steps.iter().enumerate() {
            body += &format!("\n    let v{index} = {};", print_step(step, steps));
        }
        let (evaluated, result) = match (steps.last(), inputs().next()) {
            (Some(last), _) => (ElementType::bits(last.dtype).name, format!("v{}", steps.len() - 1)),
            (None, Some((_, only))) => (only.element.name, "inputs.in0_value".into()),
            (None, None) => return Err(kernel_bug("a copy has no input")),
        };
        Ok(format!(
            "alias Evaluated = {evaluated};
struct Inputs {{ never_empty: u32,{fields} }}
fn fetch(place: Place) -> array<Inputs, WIDTH> {{{loads}
    var inputs: array<Inputs, WIDTH>;
    @unroll for (var i = 0u; i < WIDTH; i++) {{ inputs[i] = Inputs(0u{packed_inputs}); }}
    return inputs;
}}
fn evaluate(inputs: Inputs, position: Wide) -> Evaluated {{{body}
    return {result};
}}"
        ))
    }
}

fn print_step(step: &Step, steps: &[Step]) -> String {
    let value = match step.instruction {
        Instruction::Input(slot) => format!("inputs.in{slot}_value"),
        Instruction::Scalar(slot) => from_words(&format!("args.scalars[{slot}]"), step.dtype),
        Instruction::Constant(scalar) => {
            let [x, y, z, w] = Formula::words(&scalar);
            // A float constant that the optimiser can see invites rewrites that lose the sign of a zero.
            let zero = if step.dtype.is_float() { "args.zero" } else { "0u" };
            from_words(&format!("(vec4({x}u, {y}u, {z}u, {w}u) + {zero})"), step.dtype)
        }
        Instruction::Position => "position".into(),
        Instruction::Unary(op, a) => unary(op, &format!("v{a}"), steps[a].dtype, step.dtype),
        Instruction::Binary(op, a, b) => binary(op, &format!("v{a}"), &format!("v{b}"), steps[a].dtype),
        Instruction::Select(condition, a, b) => format!("select(v{b}, v{a}, v{condition} != 0u)"),
    };
    match WgslDType::of(step.dtype).mask {
        Some(mask) => format!("({value}) & {mask:#x}u"),
        None => value,
    }
}

/// Reads a value of `dtype` from a `vec4<u32>`.
fn from_words(words: &str, dtype: DType) -> String {
    match WgslDType::of(dtype).bits {
        WgslBits::Word => format!("{words}.x"),
        WgslBits::WordPair => format!("{words}.xy"),
        WgslBits::Long => format!("from_wide64({words}.xy)"),
        WgslBits::LongPair => format!("vec2(from_wide64({words}.xy), from_wide64({words}.zw))"),
    }
}

fn unary(op: UnaryOp, a: &str, from: DType, to: DType) -> String {
    use UnaryOp::*;
    let WgslDType { bits, suffix, signless_suffix, .. } = WgslDType::of(from);
    match op {
        Cast => cast(a, from, to),
        Bitcast if bits == WgslBits::Long => format!("to_wide64({a})"),
        Bitcast if WgslDType::of(to).bits == WgslBits::Long => format!("from_wide64({a})"),
        Bitcast => a.into(),
        Abs if from.kind() == DTypeKind::Unsigned => a.into(),
        Not if from == DType::Bool => format!("{a} ^ 1u"),
        Not => format!("~{a}"),
        Real => format!("{a}.x"),
        Imag => format!("{a}.y"),
        Negate => format!("{}_{signless_suffix}({a})", op.name()),
        Abs | Round | Floor | Ceil | Trunc | Sqrt | Exp | Expm1 | Log | Log1p | Log2 | Log10 | Sin | Cos | Tan
        | Asin | Acos | Atan | Sinh | Cosh | Tanh | Asinh | Acosh | Atanh => format!("{}_{suffix}({a})", op.name()),
    }
}

fn cast(a: &str, from: DType, to: DType) -> String {
    let (source, target) = (WgslDType::of(from), WgslDType::of(to));
    if from == to {
        a.into()
    } else if to == DType::Bool {
        format!("u32(!equal_{}({a}, {}()))", source.signless_suffix, source.bits.name())
    } else if from.is_float() || to.is_float() {
        format!("{}_from_{}({a})", to.name(), source.suffix)
    } else if source.bits == target.bits {
        a.into()
    } else if target.bits == WgslBits::Word {
        format!("{a}.x")
    } else if from.kind() == DTypeKind::Signed {
        format!("extend_{}({a})", source.suffix)
    } else {
        format!("Wide({a}, 0u)")
    }
}

fn binary(op: BinaryOp, a: &str, b: &str, dtype: DType) -> String {
    use BinaryOp::*;
    let WgslDType { suffix: signed, signless_suffix: signless, .. } = WgslDType::of(dtype);
    let at_most = |a, b| match dtype.is_float() {
        true => format!("less_equal_{signed}({a}, {b})"),
        false => format!("!less_{signed}({b}, {a})"),
    };
    match op {
        And => format!("{a} & {b}"),
        Or => format!("{a} | {b}"),
        Xor => format!("{a} ^ {b}"),
        Complex => format!("vec2({a}, {b})"),
        Equal => format!("u32(equal_{signless}({a}, {b}))"),
        NotEqual => format!("u32(!equal_{signless}({a}, {b}))"),
        Less => format!("u32(less_{signed}({a}, {b}))"),
        LessEqual => format!("u32({})", at_most(a, b)),
        Maximum => format!("select({b}, {a}, {} | !equal_{signless}({a}, {a}))", at_most(b, a)),
        Minimum => format!("select({b}, {a}, {} | !equal_{signless}({a}, {a}))", at_most(a, b)),
        Add | Subtract | Multiply | ShiftLeft => format!("{}_{signless}({a}, {b})", op.name()),
        Divide | Remainder | Power | Atan2 | Hypot | CopySign | ShiftRight | Threefry => {
            format!("{}_{signed}({a}, {b})", op.name())
        }
    }
}
