//! Decides how a kernel loads the inputs of an expression, and builds the expression's kernel argument.

use ndkeel_core::Result;
use ndkeel_core::backend::job::Expression;
use ndkeel_core::backend::{Program, Scalar, View};
use smallvec::SmallVec;

use crate::kernel::{Access, Divisor, InputOperands, LoadPlan, PerAxis, ScalarOperands, StridedArray, signatures};
use crate::operand::ptr_of;

/// The widest access to global memory.
pub const PACK_BYTES: usize = 16;
/// Past this many steps a kernel is bound by arithmetic, and unrolled copies of the program only slow the compiler.
const LONG_PROGRAM: usize = 48;
/// Past this weight the same holds for fewer steps, such as a chain of sines.
const HEAVY_PROGRAM: usize = 96;

pub fn operand_of<'a>(view: &View<'a>) -> Result<StridedArray<'a>> {
    let stride_of = |(&len, &stride): (&usize, &isize)| if len == 1 { 0 } else { stride };
    let strides = view.shape().iter().zip(view.strides()).map(stride_of).collect();
    Ok(StridedArray { data: ptr_of(view)?, dtype: view.dtype(), strides })
}

/// How a kernel can access packs of `width` elements along `axis`.
pub fn access_of(operand: &StridedArray, axis: usize, width: usize) -> Access {
    let keeps_alignment =
        |(other, stride): (usize, &isize)| other == axis || stride.unsigned_abs().is_multiple_of(width);
    let is_aligned = || {
        operand.data.is_aligned_to(width * operand.dtype.size())
            && operand.strides.iter().enumerate().all(keeps_alignment)
    };
    match operand.strides[axis] {
        _ if width == 1 => Access::Strided,
        0 => Access::Broadcast,
        1 if is_aligned() => Access::Packed,
        1 => Access::Adjacent,
        _ => Access::Strided,
    }
}

/// An expression whose inputs are resolved to device pointers.
pub struct DeviceExpression<'a> {
    pub program: &'a Program,
    pub shape: PerAxis<usize>,
    pub inputs: SmallVec<[StridedArray<'a>; 3]>,
    scalars: &'a [Scalar],
}

impl<'a> DeviceExpression<'a> {
    pub fn of(values: &Expression<'a>) -> Result<Self> {
        let mut inputs = SmallVec::new();
        for input in values.inputs {
            inputs.push(operand_of(input)?);
        }
        Ok(Self { program: values.program, shape: SmallVec::from_slice(values.shape), inputs, scalars: values.scalars })
    }

    fn is_long(&self) -> bool {
        self.program.steps().len() > LONG_PROGRAM || self.program.weight() > HEAVY_PROGRAM
    }

    /// The most elements that a thread takes as one pack.
    pub fn full_width(&self) -> usize {
        let widest =
            self.inputs.iter().fold(self.program.dtype().size(), |widest, input| widest.max(input.dtype.size()));
        if self.is_long() { 1 } else { PACK_BYTES / widest }
    }

    pub fn load_plan(&self, pack_axis: usize, width: usize, depth: usize) -> LoadPlan {
        let access = self.inputs.iter().map(|input| access_of(input, pack_axis, width)).collect();
        let depth = if self.is_long() { 1 } else { depth };
        LoadPlan { program: self.program.clone(), rank: self.shape.len(), pack_axis, width, depth, access }
    }

    /// The shape, with the packed axis counted in packs.
    pub fn packs(&self, plan: &LoadPlan) -> PerAxis<usize> {
        let mut packs = PerAxis::from_slice(&self.shape);
        packs[plan.pack_axis] = packs[plan.pack_axis].div_ceil(plan.width);
        packs
    }

    pub fn argument(&self, plan: &LoadPlan) -> signatures::Expression<'_> {
        signatures::Expression {
            shape: Divisor::each(&self.packs(plan)),
            length: self.shape[plan.pack_axis],
            inputs: InputOperands { operands: &self.inputs, rank: self.shape.len() },
            scalars: ScalarOperands(self.scalars),
        }
    }
}
