//! An expression made ready to run: a kernel and a register for each step.

use ndkeel_core::Result;
use ndkeel_core::backend::job::Expression;
use ndkeel_core::backend::{Instruction, Scalar};
use smallvec::SmallVec;

use super::kernels::{self, Kernel};
use super::{Operand, TILE};
use crate::dispatch::unsupported;
use crate::raw::Region;
use crate::walk::{Grid, Placement, dense_strides};

/// What all the threads of a job share.
pub struct Plan<'a> {
    pub(super) steps: Vec<Step<'a>>,
    pub(super) registers: usize,
    pub(super) register_bytes: usize,
    cost: usize,
}

pub(super) struct Step<'a> {
    pub action: Action<'a>,
    pub register: usize,
    pub element_size: usize,
}

pub(super) enum Action<'a> {
    /// Reads an input. One that is `overwritten` by the job is always copied, never borrowed.
    Load { input: Operand<'a>, overwritten: bool },
    /// Repeats a value. The register is filled once and for all.
    Repeat(Scalar),
    /// Gives the offsets that a dense array has, which are the positions.
    Count(Placement),
    /// Applies a kernel to the values of earlier steps.
    Compute(Kernel, Arguments),
}

pub(super) type Arguments = SmallVec<[usize; 3]>;

impl<'a> Plan<'a> {
    /// For tiles of `grid`. `out` is what the job writes while it evaluates, if that could be an input.
    pub fn new(values: &Expression<'a>, grid: &Grid, out: Option<Region>) -> Result<Self> {
        let program = values.program.steps();
        let mut last_use = SmallVec::<[usize; 16]>::from_elem(0, program.len());
        for (index, step) in program.iter().enumerate() {
            arguments(step.instruction).into_iter().for_each(|argument| last_use[argument] = index);
        }

        let widest = program.iter().map(|step| step.dtype.size()).max().unwrap_or(1);
        let register_bytes = (TILE.min(grid.rows() * grid.columns()) * widest).next_multiple_of(64);
        let mut plan = Self { steps: Vec::with_capacity(program.len()), registers: 0, register_bytes, cost: 0 };
        let mut free = SmallVec::<[usize; 8]>::new();
        for (index, step) in program.iter().enumerate() {
            let arguments = arguments(step.instruction);
            let action = match step.instruction {
                Instruction::Input(input) => {
                    let view = &values.inputs[input];
                    let input = Operand::new(Region::of(view)?, view.dtype(), grid.place(view.strides()))?;
                    Action::Load { overwritten: out.is_some_and(|out| out.shares_allocation(input.region)), input }
                }
                Instruction::Scalar(scalar) => Action::Repeat(values.scalars[scalar]),
                Instruction::Constant(constant) => Action::Repeat(constant),
                Instruction::Position => Action::Count(grid.place(&dense_strides(grid.shape))),
                other => {
                    Action::Compute(kernels::of(*step, program)?.ok_or_else(|| unsupported(other))?, arguments.clone())
                }
            };

            let reused = if action.is_temporary() { free.pop() } else { None };
            let register = reused.unwrap_or(plan.registers);
            plan.registers += usize::from(reused.is_none());
            for argument in arguments.into_iter().filter(|&argument| last_use[argument] == index) {
                let spent = &plan.steps[argument];
                if spent.action.is_temporary() && !free.contains(&spent.register) {
                    free.push(spent.register);
                }
            }
            plan.cost += kernels::cost(step.instruction);
            plan.steps.push(Step { action, register, element_size: step.dtype.size() });
        }
        Ok(plan)
    }

    /// The work for one element, with that of storing or folding it.
    pub fn cost(&self) -> usize {
        self.cost + 1
    }
}

impl Action<'_> {
    /// Whether other steps may use its register. The rest keep their values from one tile to the next.
    fn is_temporary(&self) -> bool {
        matches!(self, Self::Count(_) | Self::Compute(..))
    }
}

pub(super) fn arguments(instruction: Instruction) -> Arguments {
    match instruction {
        Instruction::Unary(_, a) => Arguments::from_slice(&[a]),
        Instruction::Binary(_, a, b) => Arguments::from_slice(&[a, b]),
        Instruction::Select(condition, a, b) => Arguments::from_slice(&[condition, a, b]),
        _ => Arguments::new(),
    }
}
