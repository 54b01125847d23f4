//! Joins a user's operands into one expression, and cuts one that outgrows a kernel.

use super::lazy::Lazy;
use super::term::Term;
use crate::backend::Program;
use crate::error::fail;
use crate::layout::{Dims, broadcast_shapes, check_shape, copied};
use crate::tensor::{Tensor, check_same_device};
use crate::{DType, Device, Result};

/// Bounds the time to compile a kernel, and the depth of recursion over a term.
const MAX_STEPS: usize = 512;
/// Roughly the steps that one real, and one complex, function lowers to at most.
const STEPS_PER_FUNCTION: [usize; 2] = [8, 128];

/// An upper estimate of a term's program.
#[derive(Clone, Copy, Default)]
struct Cost {
    steps: usize,
    inputs: usize,
    scalars: usize,
}

impl Cost {
    fn measure(term: &Term) -> Self {
        let compiled = term.compile();
        Self { steps: compiled.program.steps().len(), inputs: compiled.inputs.len(), scalars: compiled.scalars.len() }
    }

    /// Leaves room for the input and the scalar that a reduction such as `var` adds.
    fn fits(self) -> bool {
        self.steps <= MAX_STEPS && self.inputs < Program::MAX_INPUTS && self.scalars < Program::MAX_SCALARS
    }
}

/// An operand of a user's expression. A scalar has no device.
#[derive(Clone)]
pub struct Piece {
    pub(crate) device: Option<Device>,
    pub(crate) shape: Dims,
    pub(crate) term: Term,
    cost: Cost,
}

impl Piece {
    pub(crate) fn scalar(term: Term) -> Self {
        Self { device: None, shape: Dims::new(), term, cost: Cost { steps: 1, inputs: 0, scalars: 1 } }
    }

    pub(crate) fn array(tensor: Tensor) -> Self {
        let (device, shape) = (Some(tensor.device().clone()), copied(tensor.shape()));
        Self { device, shape, term: Term::input(tensor), cost: Cost { steps: 1, inputs: 1, scalars: 0 } }
    }

    pub(crate) fn into_lazy(self) -> Result<Lazy> {
        Ok(Lazy { device: self.device()?.clone(), shape: self.shape, term: self.term })
    }

    pub(crate) fn eval(&self) -> Result<Tensor> {
        self.term.eval(self.device()?, &self.shape)
    }

    fn device(&self) -> Result<&Device> {
        match &self.device {
            Some(device) => Ok(device),
            None => fail!(InvalidArgument, "an expression needs at least one array"),
        }
    }

    /// Its term, once it is known to suit `target`.
    pub(crate) fn into_values_for(self, device: &Device, shape: &[usize]) -> Result<Term> {
        self.device.iter().try_for_each(|own| check_same_device(device, own))?;
        if broadcast_shapes(&self.shape, shape)?[..] != *shape {
            fail!(Shape, "values of shape {:?} do not fit into shape {shape:?}", self.shape);
        }
        Ok(self.term)
    }

    /// Applies `formula` to the operands, broadcast together.
    pub(crate) fn fuse<const N: usize>(mut operands: [Self; N], formula: &dyn Fn([&Term; N]) -> Term) -> Result<Self> {
        let device = operands.iter().find_map(|operand| operand.device.as_ref());
        let mut shape = Dims::new();
        for operand in &operands {
            if let (Some(first), Some(own)) = (device, &operand.device) {
                check_same_device(first, own)?;
            }
            shape = broadcast_shapes(&shape, &operand.shape)?;
        }
        check_shape(&shape, DType::U8)?;
        loop {
            let term = formula(operands.each_ref().map(|operand| &operand.term));
            let mut cost = Self::estimate(&operands);
            if !cost.fits() {
                cost = Cost::measure(&term);
            }
            let evaluable = operands.iter_mut().filter(|operand| operand.cost.steps > 1);
            match evaluable.max_by_key(|operand| operand.cost.steps) {
                Some(largest) if !cost.fits() => *largest = Self::array(largest.eval()?),
                _ => {
                    let device = operands.iter_mut().find_map(|operand| operand.device.take());
                    return Ok(Self { device, shape, term, cost });
                }
            }
        }
    }

    fn estimate(operands: &[Self]) -> Cost {
        let is_complex = operands.iter().any(|operand| operand.term.dtype().is_complex());
        let own = Cost { steps: STEPS_PER_FUNCTION[usize::from(is_complex)], ..Cost::default() };
        operands.iter().fold(own, |total, Self { cost, .. }| Cost {
            steps: total.steps + cost.steps,
            inputs: total.inputs + cost.inputs,
            scalars: total.scalars + cost.scalars,
        })
    }
}
