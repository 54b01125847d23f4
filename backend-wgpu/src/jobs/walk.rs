//! Operands of one shape that a kernel goes through together, by `walk.wgsl`.

use std::ops::Range;

use ndkeel_core::backend::job::Expression;
use ndkeel_core::{DType, Result};

use super::items_per_dispatch;
use crate::kernel::{Formula, KernelCall, low_and_high_words};
use crate::tiling::MAX_ELEMENTS;
use crate::view::{DeviceView, ViewLayout};

/// Smaller jobs gain nothing from packs or unrolling, and would wait longer for them to compile.
pub const BULK: usize = 1 << 16;

#[derive(Clone)]
pub struct Walk {
    /// Row-major positions in the job's own shape, which no cut or reordering changes.
    pub positions: ViewLayout,
    /// There are at most eight.
    pub operands: Vec<DeviceView>,
}

impl Walk {
    pub fn new(shape: &[usize], operands: Vec<DeviceView>) -> Self {
        Self { positions: ViewLayout::dense(0, shape), operands }
    }

    pub fn shape(&self) -> &[usize] {
        &self.positions.shape
    }

    pub fn views(&self) -> Vec<&DeviceView> {
        self.operands.iter().collect()
    }

    pub fn changed(&self, change: impl Fn(&mut ViewLayout)) -> Self {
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

    /// Gives a kernel the shape and strides of a walk [in packs](Self::in_packs).
    pub fn describe(&self, kernel: KernelCall, leading: usize) -> KernelCall {
        let rank = self.shape().len();
        let rows = |axis: usize| {
            let stride =
                |slot: usize| self.operands.get(slot).map_or(0, |it| low_and_high_words(it.layout.strides[axis])[0]);
            let ([len, _], [low, high]) = (
                low_and_high_words(self.shape()[axis].cast_signed()),
                low_and_high_words(self.positions.strides[axis]),
            );
            [[len, 0, low, high], [0, 1, 2, 3].map(stride), [4, 5, 6, 7].map(stride)]
        };
        let [low, high] = low_and_high_words(self.positions.offset.cast_signed());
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
pub struct BoundFormula {
    pub formula: Formula,
    pub dtype: DType,
    scalars: Vec<[u32; 4]>,
}

impl BoundFormula {
    pub fn copied(dtype: DType) -> Self {
        Self { formula: Formula::Copy, dtype, scalars: Vec::new() }
    }

    /// The formula of an expression, and its inputs.
    pub fn of(expression: &Expression) -> Result<(Self, Vec<DeviceView>)> {
        let Expression { program, inputs, scalars, .. } = expression;
        let formula = if program.is_copy() { Formula::Copy } else { Formula::Program((*program).clone()) };
        let values = Self { formula, dtype: program.dtype(), scalars: scalars.iter().map(Formula::words).collect() };
        Ok((values, inputs.iter().map(DeviceView::bits).collect::<Result<_>>()?))
    }

    /// How many values one dispatch may compute.
    pub fn max_per_dispatch(&self) -> usize {
        /// A step's cost lies between that of an addition and that of a power.
        const STEP_COST: u64 = 16;
        let steps = self.formula.steps();
        let cost = STEP_COST * steps.len() as u64;
        steps.iter().map(|step| items_per_dispatch(step.dtype.real(), cost)).fold(MAX_ELEMENTS, usize::min)
    }

    pub fn bind(&self, kernel: KernelCall, inputs: &[DeviceView]) -> KernelCall {
        let kernel = kernel.formula(self.formula.clone()).table("scalars", self.scalars.iter().copied());
        Formula::INPUTS.iter().zip(inputs).fold(kernel, |kernel, (name, input)| kernel.packs(name, input, false))
    }
}
