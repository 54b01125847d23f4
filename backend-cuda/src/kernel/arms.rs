//! Prints a program's steps, with the costly arms of its selects under branches.
//!
//! A piecewise function computes all its pieces, and then selects one. Under a branch, a piece that no thread of a warp
//! needs is skipped. The values are the same, since no step has an effect.

use std::fmt::Write;

use ndkeel_core::backend::{BinaryOp, Instruction, Program, Step};

/// An arm of at least this cost repays a branch, and the overlap between elements that the branch prevents.
const COSTLY: usize = 20;
/// A long chain of selects would otherwise be mostly branches.
const MAX_NESTING: usize = 4;

/// The select whose arm is the only use of a step, and whether that is its first arm. `None` is the whole program.
type Arm = Option<(usize, bool)>;

/// Defines each step as `v` and its index, by its `formula`.
pub(super) fn print(program: &Program, formula: &dyn Fn(&Step) -> String) -> String {
    let (steps, arms) = (program.steps(), arms_of(program));
    let mut costs: Vec<_> = steps.iter().map(|step| cost(step.instruction)).collect();
    for (index, arm) in arms.iter().enumerate() {
        if let Some((select, _)) = *arm {
            costs[select] += costs[index];
        }
    }
    let mut printer = Printer { steps, arms: &arms, costs: &costs, formula, text: String::new() };
    printer.print(None, 0);
    printer.text
}

/// The steps' weight, but for those that take far fewer instructions here than on wgpu, or far more.
fn cost(instruction: Instruction) -> usize {
    match instruction {
        Instruction::Fma(..) => 1,
        Instruction::Binary(BinaryOp::Threefry, ..) => 40,
        _ if instruction.operands().next().is_none() => 0,
        _ => instruction.weight(),
    }
}

/// For each step, the innermost arm that holds all its uses. Loads stay outside, where they overlap with each other.
fn arms_of(program: &Program) -> Vec<Arm> {
    let steps = program.steps();
    let (mut arms, mut is_used) = (vec![None; steps.len()], vec![false; steps.len()]);
    program.results().iter().for_each(|&result| is_used[result] = true);
    for (index, step) in steps.iter().enumerate().rev() {
        if matches!(step.instruction, Instruction::Load(..)) {
            arms[index] = None;
        }
        for (place, operand) in step.instruction.operands().enumerate() {
            let is_choice = matches!(step.instruction, Instruction::Select(..)) && place > 0;
            let arm = if is_choice { Some((index, place == 1)) } else { arms[index] };
            arms[operand] = if is_used[operand] { enclosing(&arms, [arm, arms[operand]]) } else { arm };
            is_used[operand] = true;
        }
    }
    arms
}

/// The innermost arm that holds both. A select comes before any whose arm it is in.
fn enclosing(arms: &[Arm], mut both: [Arm; 2]) -> Arm {
    while both[0] != both[1] {
        both.sort_by_key(|arm| arm.map_or(usize::MAX, |(select, _)| select));
        both[0] = both[0].and_then(|(select, _)| arms[select]);
    }
    both[0]
}

struct Printer<'a> {
    steps: &'a [Step],
    arms: &'a [Arm],
    /// That of a select includes its arms.
    costs: &'a [usize],
    formula: &'a dyn Fn(&Step) -> String,
    text: String,
}

impl Printer<'_> {
    fn print(&mut self, arm: Arm, nesting: usize) {
        let (arms, costs, indent) = (self.arms, self.costs, "    ".repeat(1 + nesting));
        let within = |arm: Arm| (0..arms.len()).filter(move |&index| arms[index] == arm);
        for index in within(arm) {
            let (step, choices) = (self.steps[index], [Some((index, true)), Some((index, false))]);
            let dtype = step.dtype.name();
            if let Instruction::Select(condition, a, b) = step.instruction {
                let is_costly = |&arm: &Arm| within(arm).map(|index| costs[index]).sum::<usize>() >= COSTLY;
                if nesting < MAX_NESTING && choices.iter().any(is_costly) {
                    let _ = writeln!(self.text, "{indent}{dtype} v{index};\n{indent}if (v{condition}) {{");
                    self.print(choices[0], nesting + 1);
                    let _ = writeln!(self.text, "{indent}    v{index} = v{a};\n{indent}}} else {{");
                    self.print(choices[1], nesting + 1);
                    let _ = writeln!(self.text, "{indent}    v{index} = v{b};\n{indent}}}");
                    continue;
                }
                choices.into_iter().for_each(|choice| self.print(choice, nesting));
            }
            let _ = writeln!(self.text, "{indent}const {dtype} v{index} = {};", (self.formula)(&step));
        }
    }
}
