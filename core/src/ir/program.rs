//! Fused elementwise expressions, as flat instruction lists.

use smallvec::SmallVec;

use super::primitive::{BinaryOp, Fold, UnaryOp};
use crate::base::DTypeKind::Real;
use crate::base::{DType, Scalar};

/// A list of steps, each of which defines one value from earlier ones. Some are results, and none is dead.
///
/// A program holds no sizes and none of the user's scalar values, so it can key a kernel cache.
///
/// Complex arithmetic is already lowered to real arithmetic. A complex value only ever comes from `Input`, `Load`,
/// `Scalar`, `Constant`, `Select` or [`BinaryOp::Complex`], and only goes to `Select`, [`UnaryOp::Real`],
/// [`UnaryOp::Imag`] or a result.
///
/// So is arithmetic on the dtypes that are [only stored](DType::is_storage_only). Such a value is moved as a complex
/// one is, and otherwise meets only [`UnaryOp::Bitcast`], and [`UnaryOp::Cast`] to and from its
/// [computed](DType::computed) dtype.
///
/// Every step rounds on its own: a backend must not fuse a multiplication into an addition, flush subnormals or
/// reassociate. That makes basic arithmetic, and the random numbers built on it, the same bits on every device.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Program {
    steps: Vec<Step>,
    results: SmallVec<[usize; 2]>,
}

/// The programs that a backend takes. `ndkeel-core` splits those that exceed any of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProgramLimits {
    /// The most inputs, coordinates, tables and outputs together: from 8 to [`Program::MAX_OPERANDS`].
    pub operands: usize,
    /// The most buffers: at least 8. Each output counts as one. Inputs and tables in one buffer count once, if that
    /// has at most `table_bytes`.
    pub buffers: usize,
    /// The size of the largest table.
    pub table_bytes: usize,
    /// The most results of a [`Map`](crate::backend::job::Map).
    pub outputs: usize,
    /// The longest row of an [`Instruction::Fold`], or 0 if the backend has no such step.
    pub row_length: usize,
    /// From this size on, fusing a rearranged array into its reader saves more than it costs to plan.
    pub fused_from: usize,
}

impl Default for ProgramLimits {
    fn default() -> Self {
        let most = Program::MAX_OPERANDS;
        Self { operands: most, buffers: most, table_bytes: usize::MAX, outputs: 1, row_length: 0, fused_from: 32 }
    }
}

impl Program {
    /// The most inputs, coordinates, tables and outputs that a job has together.
    pub const MAX_OPERANDS: usize = 32;
    /// The most scalar arguments that a program takes.
    pub const MAX_SCALARS: usize = 96;

    /// The [weight](Self::weight) past which an expression is cut in two. Only one function of complex numbers, or
    /// the steps that a reduction adds, can take a program a little further.
    pub const MAX_WEIGHT: usize = 512;

    /// `results` is never empty. Debug builds, and so all tests, verify the types of every program.
    pub(crate) fn new(steps: Vec<Step>, results: SmallVec<[usize; 2]>) -> Self {
        debug_assert_eq!(
            (0..steps.len()).find(|&index| !is_well_typed(&steps[..index], steps[index])),
            None,
            "{steps:?}"
        );
        Self { steps, results }
    }

    /// The program that gives its only input.
    pub(crate) fn copy(dtype: DType) -> Self {
        Self::new(vec![Step { dtype, instruction: Instruction::Input(0) }], SmallVec::from_elem(0, 1))
    }

    /// The steps, in order.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The step that gives each result. Only maps and [tallies](crate::backend::job::Tally) have several, of which two
    /// may be one step. An only result is the last step.
    pub fn results(&self) -> &[usize] {
        &self.results
    }

    /// The type of the first result.
    pub fn dtype(&self) -> DType {
        self.steps[self.results[0]].dtype
    }

    /// Roughly the effort to compile the steps once, counted in additions. The figures are those of wgpu, where each
    /// quotient and root holds a loop, and loops are what slows a compiler most.
    pub fn weight(&self) -> usize {
        self.steps.iter().map(|step| step.instruction.weight()).sum()
    }

    /// Whether the only result is just input 0.
    pub fn is_copy(&self) -> bool {
        matches!((&self.steps[..], self.results.len()), ([Step { instruction: Instruction::Input(_), .. }], 1))
    }

    /// Whether a step is an [`Instruction::Fold`].
    pub fn folds_rows(&self) -> bool {
        self.steps.iter().any(|step| matches!(step.instruction, Instruction::Fold(..)))
    }
}

/// Whether `step` reads only `earlier` steps, of types that its primitive accepts, and has the type that this gives.
fn is_well_typed(earlier: &[Step], step: Step) -> bool {
    let dtype = |index: usize| earlier.get(index).map(|step| step.dtype);
    let is_computed = |index: usize| dtype(index).is_some_and(|dtype| !dtype.is_storage_only());
    match step.instruction {
        Instruction::Binary(_, a, _) | Instruction::Fma(a, ..) | Instruction::Fold(_, a) if !is_computed(a) => false,
        Instruction::Input(_) | Instruction::Scalar(_) => true,
        Instruction::Constant(value) => value.dtype() == step.dtype,
        Instruction::Coordinate(_) => step.dtype == DType::I64,
        Instruction::Load(_, offset) => dtype(offset) == Some(DType::I64),
        Instruction::Fma(a, b, c) => [a, b, c].map(dtype) == [Some(step.dtype); 3] && step.dtype.kind() == Real,
        Instruction::Fold(fold, a) => dtype(a) == Some(step.dtype) && fold.is_a_step_for(step.dtype),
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
    /// The current value of the [`Coordinate`](crate::backend::job::Coordinate) with this index, as `i64`.
    Coordinate(usize),
    /// The element of the table with the first index, at the `i64` offset that the step gives. Zero outside the table.
    Load(usize, usize),
    /// A function of one value.
    Unary(UnaryOp, usize),
    /// A function of two values of one type.
    Binary(BinaryOp, usize, usize),
    /// The second value where the first, a `bool`, is true; otherwise the third.
    Select(usize, usize, usize),
    /// `a * b + c` of real floats, rounded once.
    Fma(usize, usize, usize),
    /// The `Sum`, `Max` or `Min` of a value, which is not complex, along the last axis. Every element of a row gets the
    /// same bits. They depend on the row's values alone, and not on the rest of the program or on layouts. Only in
    /// [`Map`](crate::backend::job::Map) jobs.
    Fold(Fold, usize),
}

impl Instruction {
    /// The earlier steps that this one reads.
    pub fn operands(self) -> impl Iterator<Item = usize> {
        let (steps, count) = match self {
            Self::Input(_) | Self::Scalar(_) | Self::Constant(_) | Self::Coordinate(_) => ([0; 3], 0),
            Self::Load(_, a) | Self::Unary(_, a) | Self::Fold(_, a) => ([a; 3], 1),
            Self::Binary(_, a, b) => ([a, b, b], 2),
            Self::Select(a, b, c) | Self::Fma(a, b, c) => ([a, b, c], 3),
        };
        steps.into_iter().take(count)
    }

    /// This step's share of a [`Program::weight`].
    pub fn weight(self) -> usize {
        match self {
            Self::Unary(op, _) => op.weight(),
            Self::Binary(op, ..) => op.weight(),
            Self::Input(_) | Self::Scalar(_) | Self::Constant(_) | Self::Coordinate(_) | Self::Select(..) => 1,
            Self::Load(..) => 2,
            Self::Fma(..) | Self::Fold(..) => 4,
        }
    }
}
