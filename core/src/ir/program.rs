//! Fused elementwise expressions, as flat instruction lists.

use super::primitive::{BinaryOp, UnaryOp};
use crate::base::{DType, Scalar};

/// A list of steps, each of which defines one value from earlier ones. The last is the result, and none is dead.
///
/// A program holds no sizes and none of the user's scalar values, so it can key a kernel cache.
///
/// Complex arithmetic is already lowered to real arithmetic. A complex value only ever comes from `Input`, `Scalar`,
/// `Constant`, `Select` or [`BinaryOp::Complex`], and only goes to `Select`, [`UnaryOp::Real`], [`UnaryOp::Imag`] or
/// the result.
///
/// Every step rounds on its own: a backend must not fuse a multiplication into an addition, flush subnormals or
/// reassociate. That makes basic arithmetic, and the random numbers built on it, the same bits on every device.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Program {
    steps: Vec<Step>,
}

impl Program {
    /// The most arrays that a program reads. With the output, these fill WebGPU's eight bindings.
    pub const MAX_INPUTS: usize = 7;
    /// The most scalar arguments that a program takes.
    pub const MAX_SCALARS: usize = 48;

    /// The [weight](Self::weight) past which an expression is cut in two. Only one function of complex numbers, or
    /// the steps that a reduction adds, can take a program a little further.
    pub const MAX_WEIGHT: usize = 512;

    /// `steps` is never empty. Debug builds, and so all tests, verify the types of every program.
    pub(crate) fn new(steps: Vec<Step>) -> Self {
        debug_assert_eq!(
            (0..steps.len()).find(|&index| !is_well_typed(&steps[..index], steps[index])),
            None,
            "{steps:?}"
        );
        Self { steps }
    }

    /// The steps, in order.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The type of the result.
    pub fn dtype(&self) -> DType {
        self.steps[self.steps.len() - 1].dtype
    }

    /// Roughly the effort to compile the steps once, counted in additions. The figures are those of wgpu, where each
    /// quotient and root holds a loop, and loops are what slows a compiler most.
    pub fn weight(&self) -> usize {
        let weight = |step: &Step| match step.instruction {
            Instruction::Unary(op, _) => op.weight(),
            Instruction::Binary(op, ..) => op.weight(),
            Instruction::Input(_) | Instruction::Scalar(_) | Instruction::Constant(_) => 1,
            Instruction::Position | Instruction::Select(..) => 1,
        };
        self.steps.iter().map(weight).sum()
    }

    /// Whether the result is just input 0.
    pub fn is_copy(&self) -> bool {
        matches!(self.steps[..], [Step { instruction: Instruction::Input(_), .. }])
    }

    /// Whether the result depends on [`Instruction::Position`].
    pub fn reads_position(&self) -> bool {
        self.steps.iter().any(|step| step.instruction == Instruction::Position)
    }
}

/// Whether `step` reads only `earlier` steps, of types that its primitive accepts, and has the type that this gives.
fn is_well_typed(earlier: &[Step], step: Step) -> bool {
    let dtype = |index: usize| earlier.get(index).map(|step| step.dtype);
    match step.instruction {
        Instruction::Input(_) | Instruction::Scalar(_) => true,
        Instruction::Constant(value) => value.dtype() == step.dtype,
        Instruction::Position => step.dtype == DType::I64,
        Instruction::Unary(op, a) => {
            dtype(a).is_some_and(|a| op.accepts().contains(&a.kind()) && op.gives(a, step.dtype))
        }
        Instruction::Binary(op, a, b) => {
            let suits = |a: DType| op.accepts().contains(&a.kind()) && op.result(a) == step.dtype;
            dtype(a) == dtype(b) && dtype(a).is_some_and(suits)
        }
        Instruction::Select(condition, a, b) => {
            [condition, a, b].map(dtype) == [DType::Bool, step.dtype, step.dtype].map(Some)
        }
    }
}

/// One value of a [`Program`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Step {
    /// The type of the value.
    pub dtype: DType,
    /// How to compute it.
    pub instruction: Instruction,
}

/// How a [`Step`] is computed. Operands are the indices of earlier steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Instruction {
    /// The current element of the input with this index.
    Input(usize),
    /// The scalar argument with this index.
    Scalar(usize),
    /// A value that belongs to the formula itself.
    Constant(Scalar),
    /// The current element's row-major position, as `i64`. Only in [`Map`](crate::backend::job::Map) jobs.
    Position,
    /// A function of one value.
    Unary(UnaryOp, usize),
    /// A function of two values of one type.
    Binary(BinaryOp, usize, usize),
    /// The second value where the first, a `bool`, is true; otherwise the third.
    Select(usize, usize, usize),
}
