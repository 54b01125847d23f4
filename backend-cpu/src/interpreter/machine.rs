//! Runs a [`TileProgram`] on one thread.

use std::ops::Range;

use bytemuck::cast_slice_mut;
use smallvec::{SmallVec, smallvec};

use super::plan::{Action, TileProgram};
use crate::raw::Patch;
use crate::walk::{GridTile, Placement};

/// One thread's registers for a program, and what they hold.
pub struct Interpreter<'a> {
    plan: &'a TileProgram<'a>,
    /// The register file, with some words to spare so that the registers can start on a cache line.
    file: Vec<u64>,
    /// Where each step's value is.
    values: SmallVec<[StepValue<'a>; 8]>,
}

#[derive(Clone, Copy)]
enum StepValue<'a> {
    InRegister,
    /// In the register, as a copy of this patch. A broadcast input often needs the same patch again.
    Copied(Patch),
    /// In the input itself, where the tile is dense.
    Borrowed(&'a [u8]),
}

impl<'a> Interpreter<'a> {
    pub fn new(plan: &'a TileProgram<'a>) -> Self {
        let file = vec![0; (plan.registers * plan.register_bytes + 64) / size_of::<u64>()];
        let mut machine = Self { plan, file, values: smallvec![StepValue::InRegister; plan.steps.len()] };
        for step in &plan.steps {
            if let Action::Repeat(scalar) = &step.action {
                repeat(scalar.bytes(), &mut registers(&mut machine.file)[plan.span(step.register)]);
            }
        }
        machine
    }

    /// The expression's values on `tile`.
    pub fn evaluate(&mut self, tile: &GridTile) -> &[u8] {
        let last = self.plan.steps.len() - 1;
        (0..=last).for_each(|index| self.run(index, tile, None));
        let step = &self.plan.steps[last];
        match self.values[last] {
            StepValue::Borrowed(bytes) => bytes,
            _ => &registers(&mut self.file)[self.plan.span(step.register)][..tile.size() * step.element_size],
        }
    }

    /// Writes the expression's values on `tile` to the memory that `target` gives. `target` is called only once the
    /// inputs have been read, since its memory may be one of them.
    pub fn evaluate_into<'t>(&mut self, tile: &GridTile, target: impl FnOnce() -> &'t mut [u8]) {
        let last = self.plan.steps.len() - 1;
        if let Action::Compute(..) = self.plan.steps[last].action {
            (0..last).for_each(|index| self.run(index, tile, None));
            self.run(last, tile, Some(target()));
        } else {
            let values = self.evaluate(tile);
            target().copy_from_slice(values);
        }
    }

    /// Runs one step, into `target` or else into its register.
    #[inline(always)]
    fn run(&mut self, index: usize, tile: &GridTile, target: Option<&mut [u8]>) {
        let (plan, step) = (self.plan, &self.plan.steps[index]);
        let own = plan.span(step.register);
        let (before, rest) = registers(&mut self.file).split_at_mut(own.start);
        let (register, after) = rest.split_at_mut(own.len());
        let target = target.unwrap_or(&mut register[..tile.size() * step.element_size]);
        match &step.action {
            Action::Repeat(_) => {}
            Action::Position(placement) => fill_positions(placement, tile, cast_slice_mut(target)),
            Action::Load { input, overwritten } => match (input.placement.single_patch(tile), self.values[index]) {
                (Some(patch), _) if patch.is_dense() && !overwritten => {
                    self.values[index] = StepValue::Borrowed(input.input.patch_bytes(patch));
                }
                (Some(patch), StepValue::Copied(held)) if patch == held => {}
                (patch, _) => {
                    input.load(tile, target);
                    self.values[index] = patch.map_or(StepValue::InRegister, StepValue::Copied);
                }
            },
            Action::Compute(kernel, steps) => {
                let mut operands: [&[u8]; 3] = [&[]; 3];
                for (operand, &source) in operands.iter_mut().zip(steps) {
                    let span = plan.span(plan.steps[source].register);
                    *operand = match self.values[source] {
                        StepValue::Borrowed(bytes) => bytes,
                        _ if span.start < own.start => &before[span],
                        _ => &after[span.start - own.end..span.end - own.end],
                    };
                }
                kernel(target, &operands);
            }
        }
    }
}

impl TileProgram<'_> {
    /// The bytes of a register in the file.
    fn span(&self, register: usize) -> Range<usize> {
        register * self.register_bytes..(register + 1) * self.register_bytes
    }
}

fn registers(file: &mut [u64]) -> &mut [u8] {
    let bytes: &mut [u8] = cast_slice_mut(file);
    let padding = bytes.as_ptr().addr().wrapping_neg() % 64;
    &mut bytes[padding..]
}

/// Fills `target` with copies of `value`, doubling the filled part each time.
fn repeat(value: &[u8], target: &mut [u8]) {
    target[..value.len()].copy_from_slice(value);
    let mut done = value.len();
    while done < target.len() {
        target.copy_within(..done.min(target.len() - done), done);
        done *= 2;
    }
}

fn fill_positions(placement: &Placement, tile: &GridTile, offsets: &mut [i64]) {
    placement.for_each_patch(tile, |Patch { offset, shape: [rows, columns], strides: [down, across] }, start| {
        for (row, offsets) in (0..rows.cast_signed()).zip(offsets[start..].chunks_mut(tile.columns.len())) {
            for (column, slot) in (0..columns.cast_signed()).zip(offsets) {
                *slot = (offset + row * down + column * across) as i64;
            }
        }
    });
}
