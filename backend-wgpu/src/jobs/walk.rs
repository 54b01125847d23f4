//! Operands of one shape that a kernel goes through together, by `walk.wgsl`.

use std::ops::Range;

use ndkeel_core::backend::job::Expression;
use ndkeel_core::{DType, Result};

use super::affordable;
use crate::kernel::{Formula, Kernel, halves};
use crate::region::{Layout, Region};
use crate::tiling::MAX_ELEMENTS;

/// Smaller jobs gain nothing from packs or unrolling, and would wait longer for them to compile.
pub const BULK: usize = 1 << 16;

#[derive(Clone)]
pub struct Walk {
    /// Row-major positions in the job's own shape, which no cut or reordering changes.
    pub positions: Layout,
    /// At most eight.
    pub operands: Vec<Region>,
}

impl Walk {
    pub fn new(shape: &[usize], operands: Vec<Region>) -> Self {
        Self { positions: Layout::dense(0, shape), operands }
    }

    pub fn shape(&self) -> &[usize] {
        &self.positions.shape
    }

    pub fn regions(&self) -> Vec<&Region> {
        self.operands.iter().collect()
    }

    pub fn changed(&self, change: impl Fn(&mut Layout)) -> Self {
        let mut walk = self.clone();
        change(&mut walk.positions);
        walk.operands.iter_mut().for_each(|operand| change(&mut operand.layout));
        walk
    }

    pub fn narrowed(&self, axis: usize, range: Range<usize>) -> Self {
        self.changed(|layout| layout.narrow(axis, range.clone()))
    }

    /// Adds the axis that runs within a pack. `width` divides the last length.
    pub fn in_packs(&self, width: usize) -> Self {
        let rank = self.shape().len();
        self.changed(|layout| layout.split_axis(rank - 1, width, rank))
    }

    /// Tells a kernel the shape, which is in packs.
    pub fn describe(&self, kernel: Kernel, leading: usize) -> Kernel {
        let rank = self.shape().len();
        let rows = |axis: usize| {
            let stride = |slot: usize| self.operands.get(slot).map_or(0, |it| halves(it.layout.strides[axis])[0]);
            let ([len, _], [low, high]) =
                (halves(self.shape()[axis].cast_signed()), halves(self.positions.strides[axis]));
            [[len, 0, low, high], [0, 1, 2, 3].map(stride), [4, 5, 6, 7].map(stride)]
        };
        let [low, high] = halves(self.positions.offset.cast_signed());
        kernel
            .constant("LEADING", leading)
            .constant("TRAILING", rank - 1 - leading)
            .constant("WIDTH", self.shape()[rank - 1])
            .table("axes", (0..rank).flat_map(rows))
            .argument("position_low", low)
            .argument("position_high", high)
    }
}

/// A formula with its scalars. Its inputs are the first operands of a walk.
pub struct Values {
    pub formula: Formula,
    pub dtype: DType,
    scalars: Vec<[u32; 4]>,
}

impl Values {
    pub fn copied(dtype: DType) -> Self {
        Self { formula: Formula::Copy, dtype, scalars: Vec::new() }
    }

    /// Also returns the inputs.
    pub fn of(expression: &Expression) -> Result<(Self, Vec<Region>)> {
        let Expression { program, inputs, scalars, .. } = expression;
        let formula = if program.is_copy() { Formula::Copy } else { Formula::Program((*program).clone()) };
        let values = Self { formula, dtype: program.dtype(), scalars: scalars.iter().map(Formula::words).collect() };
        Ok((values, inputs.iter().map(Region::bits).collect::<Result<_>>()?))
    }

    /// How many values one dispatch may compute.
    pub fn most_at_once(&self) -> usize {
        /// Between an addition and a power.
        const STEP_COST: u64 = 16;
        let steps = self.formula.steps();
        let cost = STEP_COST * steps.len() as u64;
        steps.iter().map(|step| affordable(step.dtype.real(), cost)).fold(MAX_ELEMENTS, usize::min)
    }

    pub fn bind(&self, kernel: Kernel, inputs: &[Region]) -> Kernel {
        let kernel = kernel.formula(self.formula.clone()).table("scalars", self.scalars.iter().copied());
        Formula::INPUTS.iter().zip(inputs).fold(kernel, |kernel, (name, input)| kernel.packs(name, input, false))
    }
}
