//! Joins a user's operands into one expression, and cuts one that outgrows a kernel.

use super::compile::Compiled;
use super::lazy::Lazy;
use super::term::{Definition, Term};
use crate::base::{DType, Dims, Result, Scalar, broadcast_shapes, check_shape, copied, fail};
use crate::ir::Program;
use crate::runtime::{Device, Snapshot, Tensor, check_same_device};

/// An expression may hold this many storages whatever their size. More must fit a sixteenth of the budget.
const FEW_STORAGES: usize = 6;
/// From this weight on, an operand that a large result repeats many times is evaluated once instead.
const HOISTED_FROM: usize = 32;

/// An upper estimate of the size of a term's program. All that two operands share counts twice.
#[derive(Clone, Copy, Default)]
struct Cost {
    weight: usize,
    scalars: usize,
    operands: usize,
    storages: usize,
    held_bytes: usize,
}

impl Cost {
    fn measure(term: &Term) -> Self {
        let Compiled { program, arguments } = Compiled::of(&[term], &[]);
        Self {
            weight: program.weight(),
            scalars: arguments.scalars.len(),
            operands: arguments.operands(),
            storages: arguments.held_bytes().count(),
            held_bytes: arguments.held_bytes().sum(),
        }
    }

    /// Adds up the operands' costs, in a time that does not grow with them, unlike [`Self::measure`].
    fn estimate<const N: usize>(term: &Term, operands: &[Fused; N]) -> Self {
        let sum = |field: fn(&Self) -> usize| operands.iter().map(|it| field(&it.cost)).fold(0, usize::saturating_add);
        Self {
            weight: term.weight_beyond(&operands.each_ref().map(|it| &it.term)) + sum(|it| it.weight),
            scalars: sum(|it| it.scalars),
            operands: sum(|it| it.operands),
            storages: sum(|it| it.storages),
            held_bytes: sum(|it| it.held_bytes),
        }
    }

    /// The weight bounds the time to compile, and the depth of recursion over a term. The counts leave room for an
    /// output, and for the input and the scalar that a reduction such as `var` adds.
    fn fits(&self, device: Option<&Device>) -> bool {
        let is_small = |device: &Device| device.can_spare(self.held_bytes);
        self.weight <= Program::MAX_WEIGHT
            && self.operands + 2 <= Program::MAX_OPERANDS
            && self.scalars < Program::MAX_SCALARS
            && (self.storages <= FEW_STORAGES || device.is_some_and(is_small))
    }
}

/// A user's expression, or an operand of one. It has no device until it holds an array.
#[derive(Clone)]
pub struct Fused {
    pub(crate) device: Option<Device>,
    pub(crate) shape: Dims,
    pub(crate) term: Term,
    cost: Cost,
}

impl Fused {
    pub(crate) fn scalar(value: Scalar) -> Self {
        let term = Term::scalar(value);
        Self { device: None, shape: Dims::new(), term, cost: Cost { weight: 1, scalars: 1, ..Cost::default() } }
    }

    pub(crate) fn array(array: Snapshot) -> Self {
        let (device, shape) = (Some(array.device().clone()), copied(array.shape()));
        let (formula, held_bytes) = match &array {
            Snapshot::Fixed(tensor) => (tensor.abandoned_formula(), tensor.storage_bytes()),
            Snapshot::Movable(_) => (None, 0),
        };
        let plain = Cost { weight: 1, scalars: 0, operands: 1, storages: 1, held_bytes };
        let cost = formula.as_ref().map_or(plain, Cost::measure);
        Self {
            device,
            shape,
            term: formula.unwrap_or_else(|| Term::new(array.dtype(), Definition::Input(array))),
            cost,
        }
    }

    /// The value, if this is a bare scalar.
    pub(crate) fn as_scalar(&self) -> Option<Scalar> {
        if let (None, Definition::Scalar(value)) = (&self.device, &self.term.0.definition) {
            Some(*value)
        } else {
            None
        }
    }

    /// This expression with axes of length 1 added, which become the ascending `axes`.
    pub(crate) fn with_axes(self, axes: &[usize]) -> Self {
        let term = self.term.viewed(&self.shape, &|layout| axes.iter().fold(layout, |it, &axis| it.insert_axis(axis)));
        let mut shape = self.shape;
        axes.iter().for_each(|&axis| shape.insert(axis, 1));
        Self { term, shape, ..self }
    }

    /// Whether a result of `size` elements repeats this one so often that it is better evaluated first.
    fn is_worth_hoisting(&self, size: usize) -> bool {
        let own_size = || self.shape.iter().product::<usize>();
        let fits = |device: &Device| device.can_spare(own_size().saturating_mul(self.term.dtype().size()));
        self.cost.weight >= HOISTED_FROM && size >= 1 << 22 && size / 8 >= own_size() && self.device.iter().all(fits)
    }

    fn evaluate_early(&mut self) -> Result<()> {
        self.eval().map(|values| *self = Self::array(Snapshot::Fixed(values)))
    }

    pub(crate) fn into_lazy(self) -> Result<Lazy> {
        Ok(Lazy { device: self.device()?.clone(), shape: self.shape, term: self.term })
    }

    pub(crate) fn eval(&self) -> Result<Tensor> {
        Ok(self.term.eval(self.device()?, &self.shape)?.bounded_by(&self.term))
    }

    pub(crate) fn postponed(&self) -> Result<Tensor> {
        check_shape(&self.shape, self.term.dtype())?;
        let has_elements = !self.shape.contains(&0);
        match if has_elements { self.clone().into_lazy()?.postpone(None)? } else { None } {
            Some(array) => Ok(array.bounded_by(&self.term)),
            None => self.eval(),
        }
    }

    fn device(&self) -> Result<&Device> {
        match &self.device {
            Some(device) => Ok(device),
            None => fail!(InvalidArgument, "an expression needs at least one array"),
        }
    }

    /// The term, once it is known to suit an array of this `device` and `shape`.
    pub(crate) fn into_values_for(self, device: &Device, shape: &[usize]) -> Result<Term> {
        self.device.iter().try_for_each(|own| check_same_device(device, own))?;
        if broadcast_shapes(&self.shape, shape)?[..] != *shape {
            fail!(Shape, "values of shape {:?} do not fit into shape {shape:?}", self.shape);
        }
        Ok(self.term)
    }

    /// Applies `formula` to the operands, broadcast together.
    pub(crate) fn apply<const N: usize>(mut operands: [Self; N], formula: &dyn Fn([&Term; N]) -> Term) -> Result<Self> {
        let device = operands.iter().find_map(|operand| operand.device.as_ref());
        for operand in &operands {
            if let (Some(first), Some(own)) = (device, &operand.device) {
                check_same_device(first, own)?;
            }
        }
        let mut shapes = operands.iter().map(|operand| &operand.shape).filter(|shape| !shape.is_empty());
        let mut shape = shapes.next().cloned().unwrap_or_default();
        if shapes.clone().any(|other| *other != shape) {
            shape = shapes.try_fold(shape, |common, other| broadcast_shapes(&common, other))?;
            check_shape(&shape, DType::U8)?;
        }
        let size = shape.iter().product();
        for operand in operands.iter_mut().filter(|it| it.is_worth_hoisting(size)) {
            // An operand that finds no room stays as it is.
            operand.evaluate_early().or_else(|error| if error.is_too_large() { Ok(()) } else { Err(error) })?;
        }
        loop {
            let term = formula(operands.each_ref().map(|operand| &operand.term));
            let mut cost = Cost::estimate(&term, &operands);
            let device = operands.iter().find_map(|operand| operand.device.as_ref());
            let fits = cost.fits(device) || {
                cost = Cost::measure(&term);
                cost.fits(device)
            };
            let evaluable = operands.iter_mut().filter(|operand| operand.cost.weight > 1);
            match evaluable.max_by_key(|operand| operand.cost.weight) {
                Some(largest) if !fits => largest.evaluate_early()?,
                _ => {
                    let device = operands.iter_mut().find_map(|operand| operand.device.take());
                    return Ok(Self { device, shape, term, cost });
                }
            }
        }
    }
}
