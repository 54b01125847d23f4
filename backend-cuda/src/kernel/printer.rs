//! Prints an expression as the C++ that `expression.cuh` expects.

use std::fmt::Write;

use ndkeel_core::backend::{Instruction, Step, UnaryOp};

use super::argument::scalar_bits;
use super::instance::LoadPlan;

pub(super) fn print(plan: &LoadPlan) -> String {
    let LoadPlan { program, rank, pack_axis, width, depth, access } = plan;
    let (mut list, mut parameters, mut body) = (String::new(), String::new(), String::new());
    for (index, step) in program.steps().iter().enumerate() {
        let dtype = step.dtype.name();
        if let Instruction::Input(input) = step.instruction {
            let _ = write!(list, " X({input}, {dtype}, Access::{})", access[input].name());
            let _ = write!(parameters, "{dtype} input{input}, ");
        }
        let _ = writeln!(body, "    const {dtype} v{index} = {};", formula(step));
    }
    format!(
        "constexpr int RANK = {rank}, PACK_AXIS = {pack_axis}, WIDTH = {width}, DEPTH = {depth};\n\
         constexpr int INPUTS = {}, SCALARS = {};\n\
         #define FOR_EACH_INPUT(X){list}\n\
         using Value = {};\n\
         DEVICE Value evaluate({parameters}const Scalar* scalars, i64 position) {{\n{body}    return v{};\n}}\n",
        plan.extents().inputs,
        plan.extents().scalars,
        program.dtype().name(),
        program.steps().len() - 1,
    )
}

/// `ops.cuh` defines each primitive under its name in the table, so one that it lacks fails to compile.
fn formula(step: &Step) -> String {
    let dtype = step.dtype.name();
    match step.instruction {
        Instruction::Input(input) => format!("input{input}"),
        Instruction::Scalar(scalar) => format!("bit_cast<{dtype}>(scalars[{scalar}])"),
        Instruction::Constant(value) => {
            let [low, high] = scalar_bits(&value);
            format!("bit_cast<{dtype}>(Scalar{{{low:#x}ull, {high:#x}ull}})")
        }
        Instruction::Position => "position".into(),
        Instruction::Unary(op @ (UnaryOp::Cast | UnaryOp::Bitcast), a) => format!("op_{}<{dtype}>(v{a})", op.name()),
        Instruction::Unary(op, a) => format!("op_{}(v{a})", op.name()),
        Instruction::Binary(op, a, b) => format!("op_{}(v{a}, v{b})", op.name()),
        Instruction::Select(condition, a, b) => format!("v{condition} ? v{a} : v{b}"),
    }
}
