//! An expression made ready to run: a kernel and a register for each step.

use ndkeel_core::Result;
use ndkeel_core::backend::{Instruction, Scalar};
use smallvec::SmallVec;

use super::TILE;
use super::input::PlacedInput;
use super::kernels::{self, StepKernel};
use crate::raw::{BoundExpression, SharedOutput};
use crate::walk::{Grid, Placement, dense_strides};

/// An expression's steps, with their kernels and registers. All the threads of a job share it.
pub struct TileProgram<'a> {
    pub(super) steps: Vec<PlannedStep<'a>>,
    pub(super) registers: usize,
    pub(super) register_bytes: usize,
    cost: usize,
}

pub(super) struct PlannedStep<'a> {
    pub action: Action<'a>,
    pub register: usize,
    pub element_size: usize,
}

pub(super) enum Action<'a> {
    /// Reads an input. One that is `overwritten` by the job is always copied, never borrowed, as `map`'s safety needs.
    Load { input: PlacedInput<'a>, overwritten: bool },
    /// Repeats a value. The register is filled once and for all.
    Repeat(Scalar),
    /// Gives the row-major positions, which are the offsets in a dense array.
    Position(Placement),
    /// Applies a kernel to the values of earlier steps.
    Compute(StepKernel, StepOperands),
}

pub(super) type StepOperands = SmallVec<[usize; 3]>;

impl<'a> TileProgram<'a> {
    /// Prepares `values` for tiles of `grid`. `out` is the job's output, if that could be an input too.
    pub fn new(values: &BoundExpression<'a>, grid: &Grid, out: Option<SharedOutput>) -> Result<Self> {
        let program = values.program.steps();
        let mut last_use = SmallVec::<[usize; 16]>::from_elem(0, program.len());
        for (index, step) in program.iter().enumerate() {
            operands(step.instruction).into_iter().for_each(|operand| last_use[operand] = index);
        }

        let widest = program.iter().map(|step| step.dtype.size()).max().unwrap_or(1);
        let register_bytes = (TILE.min(grid.rows() * grid.columns()) * widest).next_multiple_of(64);
        let mut plan = Self { steps: Vec::with_capacity(program.len()), registers: 0, register_bytes, cost: 0 };
        let mut free = SmallVec::<[usize; 8]>::new();
        for (index, step) in program.iter().enumerate() {
            let operands = operands(step.instruction);
            let compute = |kernel| Action::Compute(kernel, operands.clone());
            let action = match step.instruction {
                Instruction::Input(input) => {
                    let input = values.inputs[input];
                    let overwritten = out.is_some_and(|out| out.overlaps(&input));
                    Action::Load { input: PlacedInput::new(input, grid.place(input.view.strides())), overwritten }
                }
                Instruction::Scalar(scalar) => Action::Repeat(values.scalars[scalar]),
                Instruction::Constant(constant) => Action::Repeat(constant),
                Instruction::Position => Action::Position(grid.place(&dense_strides(grid.shape))),
                Instruction::Unary(op, a) => compute(kernels::unary(op, program[a].dtype, step.dtype)?),
                Instruction::Binary(op, a, _) => compute(kernels::binary(op, program[a].dtype)?),
                Instruction::Select(..) => compute(kernels::select(step.dtype)),
            };

            let reused = if action.is_temporary() { free.pop() } else { None };
            let register = reused.unwrap_or(plan.registers);
            plan.registers += usize::from(reused.is_none());
            for operand in operands.into_iter().filter(|&operand| last_use[operand] == index) {
                let spent = &plan.steps[operand];
                if spent.action.is_temporary() && !free.contains(&spent.register) {
                    free.push(spent.register);
                }
            }
            plan.cost += kernels::cost(step.instruction);
            plan.steps.push(PlannedStep { action, register, element_size: step.dtype.size() });
        }
        Ok(plan)
    }

    /// The cost of one element, with that of storing or folding it.
    pub fn cost(&self) -> usize {
        self.cost + 1
    }
}

impl Action<'_> {
    /// Whether later steps may reuse the register. Other actions keep their values from one tile to the next.
    fn is_temporary(&self) -> bool {
        matches!(self, Self::Position(_) | Self::Compute(..))
    }
}

/// The earlier steps that an instruction reads.
pub(super) fn operands(instruction: Instruction) -> StepOperands {
    match instruction {
        Instruction::Unary(_, a) => StepOperands::from_slice(&[a]),
        Instruction::Binary(_, a, b) => StepOperands::from_slice(&[a, b]),
        Instruction::Select(condition, a, b) => StepOperands::from_slice(&[condition, a, b]),
        Instruction::Input(_) | Instruction::Scalar(_) | Instruction::Constant(_) | Instruction::Position => {
            StepOperands::new()
        }
    }
}
