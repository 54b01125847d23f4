//! Prints an expression as WGSL. Each step is a call into `kernels/math/`, on values that are held as bits.

use std::sync::{Arc, LazyLock};

use ndkeel_core::backend::job::Fold;
use ndkeel_core::backend::{BinaryOp, Instruction, Program, Scalar, Step, UnaryOp};
use ndkeel_core::{DType, DTypeKind, Result};

use super::binding::ArrayBinding;
use super::files;
use super::linker::kernel_bug;
use crate::element::{ElementType, WgslBits, WgslDType};

/// The part that an array plays in a formula.
#[derive(Clone, Copy)]
pub enum OperandKind {
    Input,
    Output,
    Table,
}

impl OperandKind {
    /// The names of the arrays of this kind.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        static NAMES: LazyLock<[[String; Program::MAX_OPERANDS]; 3]> =
            LazyLock::new(|| ["in", "out", "table"].map(|kind| std::array::from_fn(|index| format!("{kind}{index}"))));
        NAMES[self as usize].iter().map(String::as_str)
    }

    fn among(self, arrays: &[ArrayBinding]) -> Vec<&ArrayBinding> {
        self.names().map_while(|name| arrays.iter().find(|array| array.name == name)).collect()
    }
}

/// The values that a kernel computes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Formula {
    /// The only input, whatever its type.
    Copy,
    Program(Arc<Program>),
}

impl Formula {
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

    /// Prints `fetch`, which loads a pack of each input; `evaluate` or `evaluate_row`, which computes the results from
    /// those; and `store`, which writes a pack of each result. For a tally, `later_results` lists all but the first.
    pub(super) fn print(&self, arrays: &[ArrayBinding]) -> Result<String> {
        let (inputs, outputs) = (OperandKind::Input.among(arrays), OperandKind::Output.among(arrays));
        let (mut input_fields, mut loads, mut packed_inputs) = (String::new(), String::new(), String::new());
        for (slot, ArrayBinding { name, element, .. }) in inputs.iter().enumerate() {
            input_fields += &format!(" {name}_value: {},", element.name);
            loads +=
                &format!("\n    let pack{slot} = load_pack_{name}(offset_of(place, {slot}u), spacing_of({slot}u));");
            packed_inputs += &format!(", pack{slot}[i]");
        }
        let mut stores = String::new();
        for (index, ArrayBinding { name, element, .. }) in outputs.iter().enumerate() {
            let (slot, element) = (inputs.len() + index, element.name);
            stores += &format!(
                "
    var pack{slot}: array<{element}, WIDTH>;
    @unroll for (var i = 0u; i < WIDTH; i++) {{ pack{slot}[i] = results[i].result{index}; }}
    store_pack_{name}(offset_of(place, {slot}u), spacing_of({slot}u), pack{slot});"
            );
        }
        let (result_types, evaluation) = match self {
            Self::Copy => {
                let only = inputs.first().ok_or_else(|| kernel_bug("a copy has no input"))?;
                (vec![only.element.name], print_evaluate("", "inputs.in0_value"))
            }
            Self::Program(program) => {
                let types = program.results().iter().map(|&result| type_of(&program.steps()[result])).collect();
                (types, if program.folds_rows() { print_row(program)? } else { print_element(program) })
            }
        };
        let later: Vec<_> = (1..result_types.len()).map(|index| format!("results.result{index}")).collect();
        let (later_count, later) = (later.len(), later.join(", "));
        let result_fields: String =
            (0..).zip(result_types).map(|(index, it)| format!(" result{index}: {it},")).collect();
        Ok(format!(
            "struct Inputs {{ never_empty: u32,{input_fields} }}
struct Results {{{result_fields} }}
fn later_results(results: Results) -> array<Value, {later_count}> {{ return array({later}); }}
fn fetch(place: Place) -> array<Inputs, WIDTH> {{{loads}
    var inputs: array<Inputs, WIDTH>;
    @unroll for (var i = 0u; i < WIDTH; i++) {{ inputs[i] = Inputs(0u{packed_inputs}); }}
    return inputs;
}}
fn store(place: Place, results: array<Results, WIDTH>) {{{stores}
}}
{evaluation}"
        ))
    }
}

fn type_of(step: &Step) -> &'static str {
    ElementType::bits(step.dtype).name
}

fn print_evaluate(body: &str, results: &str) -> String {
    format!("fn evaluate(inputs: Inputs, place: Place) -> Results {{{body}\n    return Results({results});\n}}")
}

fn print_element(program: &Program) -> String {
    let (steps, value) = (program.steps(), |step: usize| format!("v{step}"));
    let line = |(index, step)| format!("\n    let v{index} = {};", print_step(step, steps, &value));
    let results: Vec<_> = program.results().iter().copied().map(value).collect();
    print_evaluate(&steps.iter().enumerate().map(line).collect::<String>(), &results.join(", "))
}

/// Prints `evaluate_row` and its folds. A value that is the same along a row is computed once, and any other in a loop
/// over the thread's elements.
fn print_row(program: &Program) -> Result<String> {
    /// As many copies as a thread has elements, at most.
    const COPIES: usize = 8;
    let steps = program.steps();
    let mut varies = Vec::<bool>::new();
    for step in steps {
        varies.push(match step.instruction {
            Instruction::Input(_) | Instruction::Coordinate(_) => true,
            Instruction::Fold(..) => false,
            other => other.operands().any(|operand| varies[operand]),
        });
    }
    let value = |step: usize| if varies[step] { format!("v{step}[i]") } else { format!("v{step}") };
    let unroll = if program.weight() * COPIES <= Program::MAX_WEIGHT { "@unroll " } else { "" };
    let header = format!("{unroll}for (var i = 0u; i < DEPTH; i++) {{ let inputs = row[i]; let place = places[i];");
    let each = |body: &str| format!("\n    {header}{body}\n    }}");
    // Steps that vary wait in `pending` for the next fold, so that one loop holds them all.
    let (mut folds, mut body, mut pending) = (String::new(), String::new(), String::new());
    for (index, step) in steps.iter().enumerate() {
        let element = type_of(step);
        if let Instruction::Fold(fold, operand) = step.instruction {
            let op = combining(fold)?;
            let name = format!("{}_{}", op.name(), step.dtype.name());
            folds += &(files::text("fold/row")?.replace("NAME", &name).replace("ELEMENT", element))
                .replace("SUFFIX", WgslDType::of(step.dtype).signless_suffix)
                .replace("COMBINED", &binary(op, "a", "b", step.dtype));
            pending += &format!("\n        folded{index}[i] = {};", value(operand));
            body += &format!("\n    var folded{index}: array<{element}, DEPTH>;");
            body += &each(&std::mem::take(&mut pending));
            body += &format!("\n    let v{index} = fold_{name}(folded{index});");
        } else if varies[index] {
            body += &format!("\n    var v{index}: array<{element}, DEPTH>;");
            pending += &format!("\n        v{index}[i] = {};", print_step(step, steps, &value));
        } else {
            body += &format!("\n    let v{index} = {};", print_step(step, steps, &value));
        }
    }
    let results: Vec<_> = program.results().iter().copied().map(value).collect();
    let last_loop = each(&format!("{pending}\n        results[i] = Results({});", results.join(", ")));
    Ok(format!(
        "{folds}
fn evaluate_row(row: array<Inputs, DEPTH>, places: array<Place, DEPTH>) -> array<Results, DEPTH> {{{body}
    var results: array<Results, DEPTH>;{last_loop}
    return results;
}}"
    ))
}

fn combining(fold: Fold) -> Result<BinaryOp> {
    match fold {
        Fold::Sum => Ok(BinaryOp::Add),
        Fold::Max => Ok(BinaryOp::Maximum),
        Fold::Min => Ok(BinaryOp::Minimum),
        Fold::Product | Fold::ArgMax | Fold::ArgMin => Err(kernel_bug(format_args!("{fold:?} is no step"))),
    }
}

/// `value` names the value of an earlier step.
fn print_step(step: &Step, steps: &[Step], value: &dyn Fn(usize) -> String) -> String {
    let text = match step.instruction {
        Instruction::Input(slot) => format!("inputs.in{slot}_value"),
        Instruction::Scalar(slot) => from_words(&format!("args.scalars[{slot}]"), step.dtype),
        Instruction::Constant(scalar) => {
            let [x, y, z, w] = Formula::words(&scalar);
            // A float constant that the optimiser can see invites rewrites that lose the sign of a zero.
            let zero = if step.dtype.is_float() { "args.zero" } else { "0u" };
            from_words(&format!("(vec4({x}u, {y}u, {z}u, {w}u) + {zero})"), step.dtype)
        }
        Instruction::Coordinate(index) => format!("coordinate_of(place, {}u)", index + 1),
        Instruction::Load(table, at) => format!("look_up_table{table}({}, args.table_lengths[{table}].x)", value(at)),
        Instruction::Unary(op, a) => unary(op, &value(a), steps[a].dtype, step.dtype),
        Instruction::Binary(op, a, b) => binary(op, &value(a), &value(b), steps[a].dtype),
        Instruction::Select(condition, a, b) => {
            format!("select({}, {}, {} != 0u)", value(b), value(a), value(condition))
        }
        Instruction::Fma(a, b, c) => {
            format!("fma_{}({})", WgslDType::of(step.dtype).suffix, [a, b, c].map(value).join(", "))
        }
        Instruction::Fold(..) => unreachable!("`print_row` prints the folds"),
    };
    match WgslDType::of(step.dtype).mask {
        Some(mask) => format!("({text}) & {mask:#x}u"),
        None => text,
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
    } else if from.is_float() || to.is_float() || matches!(from, DType::I8 | DType::I16) {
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
