//! Prints an expression as the C++ that `expression.cuh` expects.

use std::fmt::Write;

use ndkeel_core::DType;
use ndkeel_core::backend::job::Fold;
use ndkeel_core::backend::{Instruction, Program, Step, UnaryOp};

use super::argument::{Extents, scalar_bits};
use super::arms;
use super::instance::LoadPlan;

pub(super) fn print(plan: &LoadPlan) -> String {
    let LoadPlan { program, rank, pack_axis, width, depth, access, strides_like, is_narrow } = plan;
    let Extents { inputs, coordinates, tables, scalars, results, .. } = plan.extents();
    let (mut input_list, mut result_list, mut parameters, mut likes) = <(String, String, String, String)>::default();
    for step in program.steps() {
        if let Instruction::Input(input) = step.instruction {
            let _ = write!(input_list, " X({input}, {}, Access::{})", step.dtype.name(), access[input].name());
            let _ = write!(parameters, "{} input{input}, ", step.dtype.name());
            let _ = writeln!(likes, "constexpr int LIKE_{input} = {};", strides_like[input]);
        }
    }
    for (result, &step) in program.results().iter().enumerate() {
        let dtype = program.steps()[step].dtype.name();
        let _ = write!(result_list, " X({result}, {dtype})");
        let _ = write!(parameters, "{dtype}& result{result}, ");
    }
    let constants = match long_constants(program.steps()).map(|bits| format!("{bits:#x}ull")).collect::<Vec<_>>() {
        list if list.is_empty() => String::new(),
        list => format!("__constant__ u64 long_constants[] = {{{}}};\n", list.join(", ")),
    };
    let function = if program.folds_rows() { print_for_rows(program) } else { print_for_element(program, &parameters) };
    format!(
        "constexpr int RANK = {rank}, PACK_AXIS = {pack_axis}, WIDTH = {width}, DEPTH = {depth};\n\
         constexpr int INPUTS = {inputs}, COORDINATES = {coordinates}, TABLES = {tables}, SCALARS = {scalars};\n\
         constexpr int RESULTS = {results};\n\
         #define FOR_EACH_INPUT(X){input_list}\n\
         #define FOR_EACH_RESULT(X){result_list}\n\
         #define FOLDS_ROWS {}\n\
         {}\
         using Value = {};\n\
         {likes}{constants}{function}",
        u8::from(program.folds_rows()),
        define_index(*is_narrow),
        program.dtype().name(),
    )
}

/// The bits of each `f64` constant that needs both its words. As a literal it would take two instructions at each use,
/// and from constant memory it takes one.
fn long_constants(steps: &[Step]) -> impl Iterator<Item = u64> {
    let bits = |step: &Step| match step.instruction {
        Instruction::Constant(value) if step.dtype == DType::F64 => Some(scalar_bits(&value)[0]),
        _ => None,
    };
    steps.iter().filter_map(bits).filter(|bits| bits << 32 != 0)
}

pub(super) fn define_index(is_narrow: bool) -> &'static str {
    if is_narrow { "using Index = i32;\n" } else { "using Index = i64;\n" }
}

fn print_for_element(program: &Program, parameters: &str) -> String {
    let mut body = arms::print(program, &|step| formula(program.steps(), step, &|step| format!("v{step}")));
    for (result, step) in program.results().iter().enumerate() {
        let _ = writeln!(body, "    result{result} = v{step};");
    }
    format!(
        "DEVICE void evaluate({parameters}const i64* at, const Table* tables, const Scalar* scalars) {{\n{body}}}\n"
    )
}

/// For `map_rows.cu`. A step that varies along the row is an array, with the value of each element that a thread holds.
fn print_for_rows(program: &Program) -> String {
    let (mut body, mut varies) = (String::new(), Vec::new());
    let name = |varies: &[bool], step: usize| format!("v{step}{}", if varies[step] { "[i]" } else { "" });
    for (index, step) in program.steps().iter().enumerate() {
        let dtype = step.dtype.name();
        let (is_array, value) = match step.instruction {
            Instruction::Input(input) => (true, format!("row.loaded[i / WIDTH].input{input}.at[i % WIDTH]")),
            Instruction::Coordinate(coordinate) => (true, format!("row.coordinate({coordinate}, i)")),
            Instruction::Fold(fold, a) => {
                let _ = writeln!(body, "    EACH({dtype}, terms{index}, {})", name(&varies, a));
                (false, format!("row.template fold<fold::{}<{dtype}>>(terms{index})", fold_name(fold)))
            }
            local => {
                (local.operands().any(|step| varies[step]), formula(program.steps(), step, &|step| name(&varies, step)))
            }
        };
        let _ = match is_array {
            true => writeln!(body, "    EACH({dtype}, v{index}, {value})"),
            false => writeln!(body, "    const {dtype} v{index} = {value};"),
        };
        varies.push(is_array);
    }
    for (result, &step) in program.results().iter().enumerate() {
        let target = format!("row.results[i / WIDTH].result{result}.at[i % WIDTH]");
        let _ = writeln!(body, "    UNROLLED for (int i = 0; i < HELD; ++i) {target} = {};", name(&varies, step));
    }
    format!(
        "constexpr int HELD = WIDTH * DEPTH;\n\
         template <class Row> DEVICE void evaluate_row(Row& row, const Table* tables, const Scalar* scalars) {{\n{body}}}\n"
    )
}

/// One of the folds of `fold.cuh`.
pub(super) fn fold_name(fold: Fold) -> &'static str {
    match fold {
        Fold::Sum => "Sum",
        Fold::Product => "Product",
        Fold::Max => "Max",
        Fold::Min => "Min",
        Fold::ArgMax => "ArgMax",
        Fold::ArgMin => "ArgMin",
    }
}

/// One element's value, from the `value` of earlier steps. `ops.cuh` defines each primitive under its name in the
/// table, so one that it lacks fails to compile.
fn formula(steps: &[Step], step: &Step, value: &dyn Fn(usize) -> String) -> String {
    let dtype = step.dtype.name();
    match step.instruction {
        Instruction::Input(input) => format!("input{input}"),
        Instruction::Scalar(scalar) => format!("bit_cast<{dtype}>(scalars[{scalar}])"),
        Instruction::Constant(value) => {
            let [low, high] = scalar_bits(&value);
            match long_constants(steps).position(|bits| step.dtype == DType::F64 && bits == low) {
                Some(place) => format!("bit_cast<f64>(long_constants[{place}])"),
                None => format!("bit_cast<{dtype}>(Scalar{{{low:#x}ull, {high:#x}ull}})"),
            }
        }
        Instruction::Coordinate(coordinate) => format!("at[{coordinate}]"),
        Instruction::Load(table, offset) => {
            // The compiler would not see that a widened offset takes only 32 bits to check.
            let offset = match steps[offset].instruction {
                Instruction::Unary(UnaryOp::Cast, narrow) if steps[narrow].dtype == DType::I32 => narrow,
                _ => offset,
            };
            format!("tables[{table}].load<{dtype}>({})", value(offset))
        }
        Instruction::Unary(op @ (UnaryOp::Cast | UnaryOp::Bitcast), a) => {
            format!("op_{}<{dtype}>({})", op.name(), value(a))
        }
        Instruction::Unary(op, a) => format!("op_{}({})", op.name(), value(a)),
        Instruction::Binary(op, a, b) => format!("op_{}({}, {})", op.name(), value(a), value(b)),
        Instruction::Select(condition, a, b) => format!("{} ? {} : {}", value(condition), value(a), value(b)),
        Instruction::Fma(a, b, c) => format!("fma({}, {}, {})", value(a), value(b), value(c)),
        Instruction::Fold(..) => unreachable!("a fold belongs to a row"),
    }
}
