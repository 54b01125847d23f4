//! Decides how a kernel loads the inputs of an expression, and builds the expression's kernel argument.

use ndkeel_core::Result;
use ndkeel_core::backend::job::Expression;
use ndkeel_core::backend::{Instruction, Program, Scalar, Step, UnaryOp, View};
use smallvec::SmallVec;

use crate::kernel::{
    Access, Coordinate, Divisor, LoadPlan, Operands, PerAxis, ScalarOperands, StridedArray, Table, signatures,
};
use crate::operand::ptr_of;

/// The widest access to global memory.
pub const PACK_BYTES: usize = 16;
/// Past this weight of arithmetic a kernel is bound by it, and unrolled copies of the program only slow the compiler.
const HEAVY_PROGRAM: usize = 72;
/// Past this weight, the overhead of an element is lost in its arithmetic.
const HEAVY_FUNCTION: usize = 256;
/// The most bytes of its inputs that a thread has in flight, since they take registers.
const MAX_LOADED_BYTES: usize = 448;
/// Positions and offsets below this leave room in an `i32` for the threads past the end.
const MAX_NARROW: usize = 1 << 30;

pub fn operand_of<'a>(view: &View<'a>) -> Result<StridedArray<'a>> {
    let mut strides = PerAxis::new();
    view.shape().iter().zip(view.strides()).for_each(|(&len, &stride)| strides.push(if len == 1 { 0 } else { stride }));
    Ok(StridedArray { data: ptr_of(view)?, dtype: view.dtype(), strides })
}

/// How a kernel can access packs of `width` elements along `axis`.
pub fn access_of(operand: &StridedArray, axis: usize, width: usize) -> Access {
    let keeps_alignment =
        |(other, stride): (usize, &isize)| other == axis || stride.unsigned_abs().is_multiple_of(width);
    let is_aligned = || {
        width.is_power_of_two()
            && operand.data.is_aligned_to(width * operand.dtype.size())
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

/// Whether all positions and offsets of an array of this shape fit a narrow index.
pub fn is_narrow(shape: &[usize], strides: &[isize]) -> bool {
    let reach: usize = shape.iter().zip(strides).map(|(len, stride)| (len - 1) * stride.unsigned_abs()).sum();
    reach.max(shape.iter().product()) < MAX_NARROW
}

/// An expression whose arrays are resolved to device pointers.
pub struct DeviceExpression<'a> {
    pub program: &'a Program,
    pub shape: PerAxis<usize>,
    pub inputs: SmallVec<[StridedArray<'a>; 2]>,
    coordinates: Vec<Coordinate>,
    tables: Vec<Table<'a>>,
    scalars: &'a [Scalar],
    /// The weight of the steps that compute.
    pub arithmetic: usize,
}

fn arithmetic_of(step: &Step) -> usize {
    match step.instruction {
        Instruction::Unary(UnaryOp::Cast, _) => 0,
        // One instruction here, however long it takes wgpu.
        Instruction::Fma(..) => 1,
        instruction => instruction.operands().next().map_or(0, |_| instruction.weight()),
    }
}

impl<'a> DeviceExpression<'a> {
    pub fn of(values: &Expression<'a>) -> Result<Self> {
        let Expression { program, shape, scalars, .. } = *values;
        let mut inputs = SmallVec::new();
        for input in values.inputs {
            inputs.push(operand_of(input)?);
        }
        let coordinates =
            values.coordinates.iter().map(|it| Coordinate { origin: it.origin, strides: it.strides.into() }).collect();
        let table = |view: &View<'a>| Ok(Table { data: ptr_of(view)?, length: view.size() });
        let tables = values.tables.iter().map(table).collect::<Result<_>>()?;
        let arithmetic = program.steps().iter().map(arithmetic_of).sum();
        Ok(Self { program, shape: shape.into(), inputs, coordinates, tables, scalars, arithmetic })
    }

    /// The [arithmetic](Self::arithmetic) for each element of a row, without what follows from its folds alone.
    pub fn row_arithmetic(&self) -> usize {
        let mut varies = SmallVec::<[bool; 64]>::new();
        let weight = |step: &Step| {
            let reads_row = step.instruction.operands().any(|operand| varies[operand]);
            varies.push(match step.instruction {
                Instruction::Input(_) | Instruction::Coordinate(_) => true,
                instruction => reads_row && !matches!(instruction, Instruction::Fold(..)),
            });
            if reads_row { arithmetic_of(step) } else { 0 }
        };
        self.program.steps().iter().map(weight).sum()
    }

    pub fn swap_axes(&mut self, a: usize, b: usize) {
        self.shape.swap(a, b);
        self.inputs.iter_mut().for_each(|input| input.strides.swap(a, b));
        self.coordinates.iter_mut().for_each(|coordinate| coordinate.strides.swap(a, b));
    }

    pub fn has_tables(&self) -> bool {
        !self.tables.is_empty()
    }

    /// The size of the widest input or result.
    pub fn widest_bytes(&self) -> usize {
        let results = self.program.results().iter().map(|&step| self.program.steps()[step].dtype);
        self.inputs.iter().map(|input| input.dtype).chain(results).fold(1, |most, it| most.max(it.size()))
    }

    /// The most elements that a thread takes as one pack. Loads from a table lie side by side only without packs.
    pub fn full_width(&self) -> usize {
        if self.arithmetic > HEAVY_PROGRAM || self.has_tables() { 1 } else { PACK_BYTES / self.widest_bytes() }
    }

    /// The same for a map. There packs pay for a heavy function of few arrays too, since they share its overhead.
    pub fn mapped_width(&self) -> usize {
        let is_function = self.inputs.len() <= 4 && self.program.results().len() == 1 && !self.has_tables();
        if is_function && self.arithmetic <= HEAVY_FUNCTION {
            PACK_BYTES / self.widest_bytes()
        } else {
            self.full_width()
        }
    }

    /// The same for a sum, whose terms are never stored, and so may be wider than a pack of the inputs.
    pub fn summed_width(&self) -> usize {
        let term_bytes = self.program.dtype().size().div_ceil(4);
        let widest = self.inputs.iter().fold(term_bytes, |most, input| most.max(input.dtype.size()));
        if self.arithmetic > HEAVY_PROGRAM || self.has_tables() { 1 } else { PACK_BYTES / widest }
    }

    /// A `width` for narrow elements, reduced to four at the least if that aligns every pack.
    pub fn aligned_width(&self, axis: usize, width: usize) -> usize {
        let aligns = |&width: &usize| self.inputs.iter().all(|it| access_of(it, axis, width) != Access::Adjacent);
        [width, width / 2, width / 4].into_iter().filter(|&width| width >= 4).find(aligns).unwrap_or(width)
    }

    /// A plan with at most this `depth`.
    pub fn load_plan(&self, pack_axis: usize, width: usize, mut depth: usize) -> LoadPlan {
        let pack_bytes = width * self.inputs.iter().map(|input| input.dtype.size()).sum::<usize>();
        while depth > 1 && (self.arithmetic > HEAVY_PROGRAM || depth * pack_bytes > MAX_LOADED_BYTES) {
            depth /= 2;
        }
        // One axis takes next to no arithmetic, and is not worth more instances.
        let rank = self.shape.len();
        let first_like = |own: u8, input: &StridedArray| {
            (0..own).find(|&other| rank > 1 && self.inputs[usize::from(other)].strides == input.strides).unwrap_or(own)
        };
        let (mut access, mut strides_like) = (SmallVec::new(), SmallVec::new());
        for (own, input) in (0..).zip(&self.inputs) {
            access.push(access_of(input, pack_axis, width));
            strides_like.push(first_like(own, input));
        }
        LoadPlan {
            program: self.program.clone(),
            rank,
            pack_axis,
            width,
            depth,
            access,
            strides_like,
            is_narrow: (rank > 1 || !self.tables.is_empty())
                && is_narrow(&self.shape, &[])
                && self.inputs.iter().all(|input| is_narrow(&self.shape, &input.strides))
                && self
                    .coordinates
                    .iter()
                    .all(|it| it.origin.unsigned_abs() < MAX_NARROW && is_narrow(&self.shape, &it.strides))
                && self.tables.iter().all(|table| table.length < MAX_NARROW),
        }
    }

    /// The shape, with the packed axis counted in packs.
    pub fn packs(&self, plan: &LoadPlan) -> PerAxis<usize> {
        let mut packs = self.shape.clone();
        packs[plan.pack_axis] = packs[plan.pack_axis].div_ceil(plan.width);
        packs
    }

    pub fn argument(&self, plan: &LoadPlan) -> signatures::Expression<'_> {
        signatures::Expression {
            shape: Divisor::each(&self.packs(plan)),
            length: self.shape[plan.pack_axis],
            inputs: Operands { list: &self.inputs, padding: 1 + self.shape.len() },
            coordinates: Operands { list: &self.coordinates, padding: 1 + self.shape.len() },
            tables: Operands { list: &self.tables, padding: 2 },
            scalars: ScalarOperands(self.scalars),
        }
    }
}
