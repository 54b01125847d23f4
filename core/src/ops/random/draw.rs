//! One call of a generator: where it starts, the shape that it fills, and its parameters with their checks.

use super::stream::{Distribution, Stream};
use crate::array::{Domain, DynOperand, assignable};
use crate::base::{DType, Dims, Result, Scalar, broadcast_shapes, fail};
use crate::graph::{Lazy, Term};
use crate::runtime::{Device, Tensor};

pub struct Draw<'a> {
    pub device: &'a Device,
    pub shape: &'a [usize],
    pub seed: u64,
    /// The place of the first element in its stream.
    pub first: u64,
}

/// A distribution's parameter. An array broadcasts to the draw's shape.
#[derive(Clone)]
pub enum Parameter {
    Scalar(Scalar),
    Array(Tensor),
}

impl Parameter {
    pub fn term(&self) -> Term {
        match self {
            Self::Scalar(value) => Term::scalar(*value),
            Self::Array(values) => values.term(),
        }
    }

    pub fn dtype(&self) -> DType {
        self.term().dtype()
    }

    /// The value, if the host knows it. Integers are rounded.
    pub fn known(&self) -> Option<f64> {
        let Self::Scalar(value) = self else { return None };
        Some(value.as_integer().map_or_else(|| value.parts()[0], |whole| whole as f64))
    }
}

impl Draw<'_> {
    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn stream(&self, distribution: Distribution, dtype: DType) -> Stream {
        Stream::new(distribution, dtype, self.seed, self.first)
    }

    pub fn parameter(&self, operand: impl DynOperand, dtype: DType) -> Result<Parameter> {
        let values = assignable(operand, dtype)?;
        if let Some(value) = values.as_scalar() {
            return Ok(Parameter::Scalar(value));
        }
        if dtype.is_integer() && !values.term.dtype().can_cast(dtype) {
            fail!(DType, "parameters of {} may not fit {dtype}; `cast` them first", values.term.dtype());
        }
        let shape = values.shape.clone();
        let term = values.into_values_for(self.device, self.shape)?.cast(dtype);
        Lazy::new(self.device, &shape, term).materialize().map(Parameter::Array)
    }

    /// A parameter of a real distribution, which is not checked.
    pub fn real(&self, operand: impl DynOperand, dtype: DType) -> Result<Parameter> {
        self.parameter(operand, Domain::REAL_FLOAT.strict().dtype_for(&[dtype])?)
    }

    /// A real parameter that is finite and not negative.
    pub fn magnitude(&self, name: &str, operand: impl DynOperand, dtype: DType) -> Result<Parameter> {
        let parameter = self.real(operand, dtype)?;
        self.require_within(
            &[&parameter],
            [0.0, dtype.limits().max],
            &format!("{name} must be finite and at least 0"),
        )?;
        Ok(parameter)
    }

    /// Requires `least <= parameters[0] <= parameters[1] ... <= most`, which NaN fails.
    pub fn require_within(&self, parameters: &[&Parameter], ends: [f64; 2], rule: &str) -> Result<()> {
        let [least, most] = ends.map(|end| Parameter::Scalar(Scalar::from_f64(parameters[0].dtype(), end)));
        self.require_ascending(&[&[&least], parameters, &[&most]].concat(), false, rule)
    }

    /// Scalars are compared on the host, and all that involves arrays in one pass on the device.
    pub fn require_ascending(&self, chain: &[&Parameter], is_strict: bool, rule: &str) -> Result<()> {
        let (mut shape, mut holds) = (Dims::new(), None::<Term>);
        for pair in chain.windows(2) {
            if let [Parameter::Scalar(a), Parameter::Scalar(b)] = pair {
                let order = match a.as_integer().zip(b.as_integer()) {
                    Some((a, b)) => Some(a.cmp(&b)),
                    None => a.parts()[0].partial_cmp(&b.parts()[0]),
                };
                if !order.is_some_and(|order| order.is_lt() || order.is_eq() && !is_strict) {
                    fail!(InvalidArgument, "{rule}");
                }
                continue;
            }
            for parameter in pair {
                if let Parameter::Array(values) = parameter {
                    shape = broadcast_shapes(&shape, values.shape())?;
                }
            }
            let (a, b) = (pair[0].term(), pair[1].term());
            let ascends = if is_strict { a.less(b) } else { a.less_equal(b) };
            holds = Some(holds.into_iter().fold(ascends, |all, earlier| all & earlier));
        }
        let Some(holds) = holds.filter(|_| self.size() > 0) else { return Ok(()) };
        // Stored, so that broadcast views of more elements than a draw has room for are refused, and not read.
        require(&holds.eval(self.device, &shape)?.lazy(), rule)
    }
}

/// Requires all these `bool`s, of which there are some, to be true. Waits for the device, unless checks are deferred.
pub fn require(holds: &Lazy, rule: &str) -> Result<()> {
    let breaks = holds.map(|holds| !holds.clone());
    if holds.device.is_deferring() {
        return breaks.map(|breaks| breaks.cast(DType::U32)).expect_zeros();
    }
    if breaks.count_true()? > 0 {
        fail!(InvalidArgument, "{rule}");
    }
    Ok(())
}
