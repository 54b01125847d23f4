//! From a graph of terms to a job: one flat program, and operands with as few axes as possible.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::term::{Definition, Node, Term};
use crate::backend::View;
use crate::backend::job::{Expression, Map};
use crate::base::{Dims, Layout, Result, Scalar, check_shape, coalesce, copied};
use crate::ir::{Instruction, Program, Step};
use crate::runtime::{Device, Tensor};

/// A leading layout that carries the shape, then one for each input.
pub(super) type Layouts = SmallVec<[Layout; 4]>;

/// A program with its arguments.
pub(crate) struct Compiled<'a> {
    pub program: Program,
    pub inputs: SmallVec<[&'a Tensor; 3]>,
    pub scalars: SmallVec<[Scalar; 2]>,
}

#[derive(Default)]
struct Flattener<'a> {
    steps: Vec<Step>,
    inputs: SmallVec<[&'a Tensor; 3]>,
    scalars: SmallVec<[Scalar; 2]>,
    /// The steps of the nodes that may be reached again.
    visited: BTreeMap<*const Node, usize>,
}

impl<'a> Flattener<'a> {
    fn visit(&mut self, term: &'a Term) -> usize {
        // An input is as quickly found by its view.
        let address = term.address_if_shared().filter(|_| !matches!(term.0.definition, Definition::Input(_)));
        if let Some(&index) = address.and_then(|address| self.visited.get(&address)) {
            return index;
        }
        let instruction = match &term.0.definition {
            Definition::Input(tensor) => {
                let known = self.inputs.iter().position(|input| input.is_same_view(tensor));
                Instruction::Input(known.unwrap_or_else(|| {
                    self.inputs.push(tensor);
                    self.inputs.len() - 1
                }))
            }
            // Equal scalars are not merged: the program must not depend on their values.
            Definition::Scalar(value) => {
                self.scalars.push(*value);
                Instruction::Scalar(self.scalars.len() - 1)
            }
            Definition::Constant(value) => Instruction::Constant(*value),
            Definition::Position => Instruction::Position,
            Definition::Unary(op, a) => Instruction::Unary(*op, self.visit(a)),
            Definition::Binary(op, a, b) => Instruction::Binary(*op, self.visit(a), self.visit(b)),
            Definition::Select(condition, a, b) => {
                Instruction::Select(self.visit(condition), self.visit(a), self.visit(b))
            }
        };
        let index = self.index_of(Step { dtype: term.dtype(), instruction });
        self.visited.extend(address.map(|address| (address, index)));
        index
    }

    /// Adds the step, unless an equal one is there. That would come after its operands.
    fn index_of(&mut self, step: Step) -> usize {
        let first = match step.instruction {
            Instruction::Unary(_, a) => a + 1,
            Instruction::Binary(_, a, b) => a.max(b) + 1,
            Instruction::Select(condition, a, b) => condition.max(a).max(b) + 1,
            Instruction::Scalar(_) => self.steps.len(),
            Instruction::Input(_) | Instruction::Constant(_) | Instruction::Position => 0,
        };
        (first..self.steps.len()).find(|&index| self.steps[index] == step).unwrap_or_else(|| {
            self.steps.push(step);
            self.steps.len() - 1
        })
    }
}

impl Term {
    /// The values, in a new dense tensor.
    pub fn eval(&self, device: &Device, shape: &[usize]) -> Result<Tensor> {
        let out = Tensor::uninit(device, self.dtype(), shape)?;
        self.compile().write_to(&out)?;
        Ok(out)
    }

    /// A new dense real tensor, which holds the parts of this complex term's first values. The term reads no input.
    pub fn eval_as_parts(&self, device: &Device, shape: &[usize]) -> Result<Tensor> {
        check_shape(shape, self.dtype().real())?;
        let size = Layout::contiguous(shape).size();
        let (pairs, compiled) = ([size.div_ceil(2)], self.compile());
        let parts = Tensor::uninit(device, self.dtype().real(), &[2 * pairs[0]])?;
        if size > 0 {
            let out = View::new(parts.view()?.buffer(), self.dtype(), Layout::contiguous(&pairs))?;
            compiled.bind(&compiled.layouts(Layout::contiguous(&pairs))?, |values| {
                device.submit(|backend, memory| backend.map(&Map { values, out, memory }))
            })?;
        }
        Ok(parts.with_layout(Layout::contiguous(shape)))
    }

    pub fn compile(&self) -> Compiled<'_> {
        let mut flat = Flattener::default();
        flat.visit(self);
        Compiled { program: Program::new(flat.steps), inputs: flat.inputs, scalars: flat.scalars }
    }
}

impl Compiled<'_> {
    pub(super) fn layouts(&self, lead: Layout) -> Result<Layouts> {
        let mut layouts = Layouts::from_iter([lead]);
        for input in &self.inputs {
            layouts.push(input.layout().broadcast_to(&layouts[0].shape)?);
        }
        Ok(layouts)
    }

    /// Calls `submit` with the expression under the final layouts.
    pub(super) fn bind<R>(&self, layouts: &Layouts, submit: impl FnOnce(Expression) -> Result<R>) -> Result<R> {
        // Not checked on compiling, since a term is also compiled to find out that it must be cut.
        debug_assert!(self.inputs.len() <= Program::MAX_INPUTS && self.scalars.len() <= Program::MAX_SCALARS);
        let mut inputs = SmallVec::<[_; 3]>::new();
        for (input, layout) in self.inputs.iter().zip(&layouts[1..]) {
            inputs.push(input.view_as(layout.clone())?);
        }
        submit(Expression { program: &self.program, shape: &layouts[0].shape, inputs: &inputs, scalars: &self.scalars })
    }

    pub fn write_to(&self, out: &Tensor) -> Result<()> {
        let is_dense = |tensor: &Tensor| tensor.layout().is_contiguous() && tensor.shape().iter().eq(out.shape());
        if out.size() > 0 && is_dense(out) && self.inputs.iter().all(|input| is_dense(input)) {
            return self.write_dense(out);
        }
        let mut layouts = self.layouts(out.layout().clone())?;
        if out.size() == 0 {
            return Ok(());
        }
        if !out.layout().is_contiguous() && !self.program.reads_position() {
            follow_memory_order(&mut layouts);
        }
        coalesce(&mut layouts, 0..out.rank());
        self.bind(&layouts, |values| {
            let target = out.view_as(layouts[0].clone())?;
            out.device().submit(|backend, memory| backend.map(&Map { values, out: target, memory }))
        })
    }

    /// The commonest case, which has nothing to broadcast or merge: every array is one run.
    fn write_dense(&self, out: &Tensor) -> Result<()> {
        let (shape, mut inputs) = (&[out.size()], SmallVec::<[_; 3]>::new());
        let run =
            |tensor: &Tensor| Layout { shape: copied(shape), strides: copied(&[1]), offset: tensor.layout().offset };
        for input in &self.inputs {
            inputs.push(input.view_as(run(input))?);
        }
        let values = Expression { program: &self.program, shape, inputs: &inputs, scalars: &self.scalars };
        let target = out.view_as(run(out))?;
        out.device().submit(|backend, memory| backend.map(&Map { values, out: target, memory }))
    }
}

/// Reorders and reverses axes so that the leading layout runs forwards through its memory.
fn follow_memory_order(layouts: &mut Layouts) {
    let strides = layouts[0].strides.clone();
    let mut order: Dims = (0..strides.len()).collect();
    order.sort_by_key(|&axis| Reverse(strides[axis].unsigned_abs()));
    for layout in layouts {
        for axis in (0..strides.len()).filter(|&axis| strides[axis] < 0) {
            *layout = layout.flip(axis);
        }
        *layout = layout.permute(&order);
    }
}
