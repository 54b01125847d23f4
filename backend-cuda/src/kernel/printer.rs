//! Prints an expression as the C++ that `expression.cuh` expects.

use std::fmt::Write;

use ndkeel_core::backend::{Instruction, Scalar, Step, UnaryOp};

use super::Reading;

/// A scalar as the kernels' `Scalar`.
pub fn scalar_words(scalar: &Scalar) -> [u64; 2] {
    let mut words = [0u64; 2];
    bytemuck::bytes_of_mut(&mut words)[..scalar.bytes().len()].copy_from_slice(scalar.bytes());
    words
}

pub(super) fn print(reading: &Reading) -> String {
    let Reading { program, rank, pack_axis, width, depth, access } = reading;
    let (mut inputs, mut scalars, mut body) = (Vec::new(), 0, String::new());
    for (index, step) in program.steps().iter().enumerate() {
        match step.instruction {
            Instruction::Input(input) => inputs.push((input, step.dtype)),
            Instruction::Scalar(_) => scalars += 1,
            _ => {}
        }
        let _ = writeln!(body, "    const {} v{index} = {};", step.dtype, formula(step));
    }
    let (mut list, mut parameters) = (String::new(), String::new());
    for (input, dtype) in &inputs {
        let _ = write!(list, " X({input}, {dtype}, Access::{:?})", access[*input]);
        let _ = write!(parameters, "{dtype} input{input}, ");
    }
    format!(
        "constexpr int RANK = {rank}, PACK_AXIS = {pack_axis}, WIDTH = {width}, DEPTH = {depth};\n\
         constexpr int INPUTS = {}, SCALARS = {scalars};\n\
         #define FOR_EACH_INPUT(X){list}\n\
         using Value = {};\n\
         DEVICE Value evaluate({parameters}const Scalar* scalars, i64 position) {{\n{body}    return v{};\n}}\n",
        inputs.len(),
        program.dtype(),
        program.steps().len() - 1,
    )
}

/// Operations carry the names that `ops.cuh` defines, so one that it lacks fails to compile.
fn formula(step: &Step) -> String {
    let dtype = step.dtype;
    match step.instruction {
        Instruction::Input(input) => format!("input{input}"),
        Instruction::Scalar(scalar) => format!("bit_cast<{dtype}>(scalars[{scalar}])"),
        Instruction::Constant(value) => {
            let [low, high] = scalar_words(&value);
            format!("bit_cast<{dtype}>(Scalar{{{low:#x}ull, {high:#x}ull}})")
        }
        Instruction::Position => "position".into(),
        Instruction::Unary(op @ (UnaryOp::Cast | UnaryOp::Bitcast), a) => format!("op::{op:?}<{dtype}>(v{a})"),
        Instruction::Unary(op, a) => format!("op::{op:?}(v{a})"),
        Instruction::Binary(op, a, b) => format!("op::{op:?}(v{a}, v{b})"),
        Instruction::Select(condition, a, b) => format!("v{condition} ? v{a} : v{b}"),
        other => format!("op::{other:?}"),
    }
}
