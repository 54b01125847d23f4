//! From a graph of terms to one flat program with its arguments.

use std::borrow::Cow;
use std::cell::Cell;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::term::{Definition, Node, Term};
use crate::base::{Layout, Scalar};
use crate::ir::{Instruction, Program, ProgramLimits, Step};
use crate::runtime::Tensor;

/// A leading layout that carries the shape, then one for each input, and then one for each coordinate.
pub(super) type Layouts = SmallVec<[Layout; 4]>;

/// The pending arrays that a job can take in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fusion {
    /// None, since the job rounds in an order that depends on its inputs.
    None,
    /// All but the folds of rows.
    Elementwise,
    All,
}

/// A program with its arguments.
pub(crate) struct Compiled {
    pub program: Program,
    pub arguments: Arguments,
}

#[derive(Default)]
pub(crate) struct Arguments {
    pub inputs: SmallVec<[Tensor; 3]>,
    pub coordinates: Vec<Layout>,
    pub tables: Vec<Tensor>,
    pub scalars: SmallVec<[Scalar; 2]>,
    /// The length of the last axis, if the program folds along it.
    pub row_length: Option<usize>,
    /// Whether that axis is an extra one, which the results lack.
    pub has_extra_axis: bool,
}

impl Compiled {
    /// Flattens terms of this `shape` as they are, whatever a device's limits.
    pub fn of(terms: &[&Term], shape: &[usize]) -> Self {
        let (steps, visited) = (Vec::with_capacity(24), SPARE_MAP.try_with(Cell::take).unwrap_or_default());
        let mut flat = Flattener { shape, steps, arguments: Arguments::default(), visited, of_inputs: SmallVec::new() };
        let mut results = SmallVec::new();
        terms.iter().for_each(|term| results.push(flat.visit(term)));
        flat.visited.clear();
        let _ = SPARE_MAP.try_with(|spare| spare.set(flat.visited));
        Self { program: Program::new(flat.steps, results), arguments: flat.arguments }
    }

    pub fn fits(&self, limits: &ProgramLimits) -> bool {
        let (arguments, outputs) = (&self.arguments, self.program.results().len());
        let has_few_buffers = || {
            let shareable = |array: &Tensor| array.storage_bytes() <= limits.table_bytes;
            arguments.buffers(shareable).count() + outputs <= limits.buffers
        };
        outputs <= limits.outputs
            && arguments.operands() + outputs <= limits.operands
            && arguments.scalars.len() <= Program::MAX_SCALARS
            && (arguments.operands() + outputs <= limits.buffers || has_few_buffers())
    }
}

impl Arguments {
    pub fn operands(&self) -> usize {
        self.inputs.len() + self.coordinates.len() + self.tables.len()
    }

    pub fn arrays(&self) -> impl Iterator<Item = &Tensor> {
        self.inputs.iter().chain(&self.tables)
    }

    /// The arrays, but only the first of those that share a storage and are `shareable`.
    fn buffers(&self, shareable: impl Fn(&Tensor) -> bool) -> impl Iterator<Item = &Tensor> {
        let is_repeat = |place, array: &Tensor| self.arrays().take(place).any(|other| other.shares_storage_with(array));
        let is_new = move |&(place, array): &(usize, &Tensor)| !shareable(array) || !is_repeat(place, array);
        self.arrays().enumerate().filter(is_new).map(|(_, array)| array)
    }

    /// One array for each storage.
    pub fn distinct_arrays(&self) -> impl Iterator<Item = &Tensor> {
        self.buffers(|_| true)
    }

    /// The size of each storage that the arrays keep alive.
    pub fn held_bytes(&self) -> impl Iterator<Item = usize> {
        self.distinct_arrays().map(Tensor::storage_bytes)
    }
}

thread_local! {
    /// Growing a new map took a fifth of the time to flatten a large term.
    static SPARE_MAP: Cell<FxHashMap<*const Node, usize>> = Cell::default();
}

struct Flattener<'a> {
    shape: &'a [usize],
    steps: Vec<Step>,
    arguments: Arguments,
    /// The steps of the nodes that may be reached again.
    visited: FxHashMap<*const Node, usize>,
    /// The step of each input.
    of_inputs: SmallVec<[usize; 8]>,
}

impl Flattener<'_> {
    fn visit(&mut self, term: &Term) -> usize {
        // An input is as quickly found by its view.
        let address = term.address_if_shared().filter(|_| !matches!(term.0.definition, Definition::Input(_)));
        if let Some(&index) = address.and_then(|address| self.visited.get(&address)) {
            return index;
        }
        let instruction = match &term.0.definition {
            Definition::Input(array) => return self.input(array.tensor()),
            // Equal scalars are not merged: the program must not depend on their values.
            Definition::Scalar(value) => {
                self.arguments.scalars.push(*value);
                Instruction::Scalar(self.arguments.scalars.len() - 1)
            }
            Definition::Constant(value) => Instruction::Constant(*value),
            Definition::Position => self.coordinate(&Layout::contiguous(self.shape)),
            Definition::Coordinate(layout) => self.coordinate(layout),
            Definition::Load(table, offset) => {
                let index = place_in(&mut self.arguments.tables, table, Tensor::is_same_view);
                Instruction::Load(index, self.visit(offset))
            }
            Definition::Unary(op, a) => Instruction::Unary(*op, self.visit(a)),
            Definition::Binary(op, a, b) => Instruction::Binary(*op, self.visit(a), self.visit(b)),
            Definition::Select(condition, a, b) => {
                Instruction::Select(self.visit(condition), self.visit(a), self.visit(b))
            }
            Definition::Fma(a, b, c) => Instruction::Fma(self.visit(a), self.visit(b), self.visit(c)),
            Definition::Fold(fold, a, length) => {
                self.arguments.row_length = Some(*length);
                Instruction::Fold(*fold, self.visit(a))
            }
        };
        let index = self.index_of(Step { dtype: term.dtype(), instruction });
        if let Some(address) = address {
            self.visited.insert(address, index);
        }
        index
    }

    fn input(&mut self, tensor: Cow<Tensor>) -> usize {
        let inputs = &mut self.arguments.inputs;
        let place = inputs.iter().position(|input| input.is_same_view(&tensor)).unwrap_or_else(|| {
            self.of_inputs.push(self.steps.len());
            self.steps.push(Step { dtype: tensor.dtype(), instruction: Instruction::Input(inputs.len()) });
            inputs.push(tensor.into_owned());
            inputs.len() - 1
        });
        self.of_inputs[place]
    }

    fn coordinate(&mut self, layout: &Layout) -> Instruction {
        Instruction::Coordinate(place_in(&mut self.arguments.coordinates, layout, Layout::eq))
    }

    /// Adds the step, unless an equal one is there. That would come after its operands.
    fn index_of(&mut self, step: Step) -> usize {
        let first = match step.instruction {
            Instruction::Scalar(_) => self.steps.len(),
            Instruction::Binary(_, a, b) => a.max(b) + 1,
            instruction => instruction.operands().max().map_or(0, |last| last + 1),
        };
        (first..self.steps.len()).find(|&index| self.steps[index] == step).unwrap_or_else(|| {
            self.steps.push(step);
            self.steps.len() - 1
        })
    }
}

/// The place of `item` in the list, to which it is added if it is new.
fn place_in<T: Clone>(list: &mut Vec<T>, item: &T, is_same: fn(&T, &T) -> bool) -> usize {
    list.iter().position(|known| is_same(known, item)).unwrap_or_else(|| {
        list.push(item.clone());
        list.len() - 1
    })
}
