//! Formulas for one element: a graph of primitive operations, with no shape and no device.

use std::borrow::Cow;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::base::{DType, Layout, Scalar};
use crate::ir::{BinaryOp, Fold, Instruction, UnaryOp};
use crate::runtime::{Snapshot, Tensor};

#[derive(Clone)]
pub(crate) struct Term(pub(super) Arc<Node>);

pub(super) struct Node {
    pub dtype: DType,
    pub definition: Definition,
}

/// Mirrors [`Instruction`](crate::backend::Instruction).
pub(super) enum Definition {
    Input(Snapshot),
    Scalar(Scalar),
    Constant(Scalar),
    Position,
    /// The offsets of a layout, which broadcasts as an input does.
    Coordinate(Layout),
    Load(Tensor, Term),
    Unary(UnaryOp, Term),
    Binary(BinaryOp, Term, Term),
    Select(Term, Term, Term),
    Fma(Term, Term, Term),
    /// Along the last axis, which has this length.
    Fold(Fold, Term, usize),
}

/// A term, or an `f64` that stands for a constant of the other operand's type.
pub(crate) trait IntoTerm {
    fn into_term(self, dtype: DType) -> Term;
}

impl IntoTerm for Term {
    fn into_term(self, _: DType) -> Term {
        self
    }
}

impl IntoTerm for &Term {
    fn into_term(self, _: DType) -> Term {
        self.clone()
    }
}

impl IntoTerm for f64 {
    fn into_term(self, dtype: DType) -> Term {
        Term::constant(dtype, self)
    }
}

impl Term {
    pub(super) fn new(dtype: DType, definition: Definition) -> Self {
        Self(Arc::new(Node { dtype, definition }))
    }

    pub fn input(tensor: Tensor) -> Self {
        Self::new(tensor.dtype(), Definition::Input(Snapshot::Fixed(tensor)))
    }

    pub(super) fn as_input(&self) -> Option<Cow<'_, Tensor>> {
        if let Definition::Input(array) = &self.0.definition { Some(array.tensor()) } else { None }
    }

    /// A value that varies from call to call, and so stays out of the program.
    pub fn scalar(value: Scalar) -> Self {
        Self::new(value.dtype(), Definition::Scalar(value))
    }

    /// A [scalar](Self::scalar) of `dtype`, converted from `value`.
    pub fn parameter(dtype: DType, value: f64) -> Self {
        Self::scalar(Scalar::from_f64(dtype, value))
    }

    /// A length or a position, as a [scalar](Self::scalar) of `i64`.
    pub fn count(value: usize) -> Self {
        Self::scalar(Scalar::from(value.cast_signed() as i64))
    }

    /// A value that is the same in every call, and so part of the program.
    pub fn constant(dtype: DType, value: f64) -> Self {
        Self::new(dtype, Definition::Constant(Scalar::from_f64(dtype, value)))
    }

    /// The element's row-major position in the array being written.
    pub fn position() -> Self {
        Self::new(DType::I64, Definition::Position)
    }

    /// The offsets of a layout's elements, as `i64`.
    pub fn coordinate(layout: Layout) -> Self {
        Self::new(DType::I64, Definition::Coordinate(layout))
    }

    /// The index along one axis of `shape`, as `i64`.
    pub fn index_along(axis: usize, shape: &[usize]) -> Self {
        let later = shape[axis + 1..].iter().map(|_| (1, 0));
        Self::coordinate(Layout::from_axes(0, [(shape[axis], 1)].into_iter().chain(later)))
    }

    /// The element of a dense vector at an `i64` offset, or zero outside it. [`Table`](super::Table) checks the
    /// device's limit.
    pub fn load(table: Tensor, offset: Self) -> Self {
        Self::new(table.dtype(), Definition::Load(table, offset))
    }

    /// `self * factor + addend` of real floats, rounded once.
    pub fn fma(&self, factor: &Self, addend: &Self) -> Self {
        if self.dtype().is_storage_only() {
            return self.widened().fma(&factor.widened(), &addend.widened()).cast(self.dtype());
        }
        Self::new(self.dtype(), Definition::Fma(self.clone(), factor.clone(), addend.clone()))
    }

    pub fn fold_along_row(&self, fold: Fold, length: usize) -> Self {
        Self::new(self.dtype(), Definition::Fold(fold, self.clone(), length))
    }

    /// The terms that this one is computed from.
    pub(super) fn operands(&self) -> impl Iterator<Item = &Self> {
        use Definition::*;
        let operands = match &self.0.definition {
            Input(_) | Scalar(_) | Constant(_) | Position | Coordinate(_) => [None; 3],
            Load(_, a) | Unary(_, a) | Fold(_, a, _) => [Some(a), None, None],
            Binary(_, a, b) => [Some(a), Some(b), None],
            Select(a, b, c) | Fma(a, b, c) => [Some(a), Some(b), Some(c)],
        };
        operands.into_iter().flatten()
    }

    pub fn dtype(&self) -> DType {
        self.0.dtype
    }

    /// A constant of this term's type.
    pub fn like(&self, value: f64) -> Self {
        Self::constant(self.dtype(), value)
    }

    pub(super) fn is_scalar(&self, value: f64) -> bool {
        matches!(self.0.definition, Definition::Scalar(scalar) if scalar == Scalar::from_f64(self.dtype(), value))
    }

    /// The real and the imaginary part, if this term is a float whose value the host knows.
    pub(super) fn known_parts(&self) -> Option<[f64; 2]> {
        match &self.0.definition {
            Definition::Scalar(value) | Definition::Constant(value) if value.dtype().is_float() => Some(value.parts()),
            Definition::Binary(BinaryOp::Complex, real, imag) => Some([real.known_parts()?[0], imag.known_parts()?[0]]),
            _ => None,
        }
    }

    /// The node's address, if a walk through a graph can reach it twice.
    pub(super) fn address_if_shared(&self) -> Option<*const Node> {
        (Arc::strong_count(&self.0) > 1).then_some(Arc::as_ptr(&self.0))
    }

    /// An upper bound on the [weight](crate::backend::Program::weight) that a formula has added to its `operands`.
    pub(super) fn weight_beyond(&self, operands: &[&Self]) -> usize {
        let mut counted = SmallVec::new();
        for operand in operands {
            counted.push(Arc::as_ptr(&operand.0));
            // A formula gets these from `real` and `imag`, without passing through the operand.
            if let Definition::Binary(BinaryOp::Complex, real, imag) = &operand.0.definition {
                counted.extend([real, imag].map(|part| Arc::as_ptr(&part.0)));
            }
        }
        self.uncounted_weight(&mut counted)
    }

    fn uncounted_weight(&self, counted: &mut SmallVec<[*const Node; 16]>) -> usize {
        if let Some(address) = self.address_if_shared() {
            if counted.contains(&address) {
                return 0;
            }
            counted.push(address);
        }
        use Definition::*;
        let own = match self.0.definition {
            Unary(op, _) => op.weight(),
            Binary(op, ..) => op.weight(),
            Load(..) => Instruction::Load(0, 0).weight(),
            Fma(..) => Instruction::Fma(0, 0, 0).weight(),
            Fold(fold, ..) => Instruction::Fold(fold, 0).weight(),
            Input(_) | Scalar(_) | Constant(_) | Position | Coordinate(_) | Select(..) => 1,
        };
        self.operands().fold(own, |weight, operand| weight + operand.uncounted_weight(counted))
    }

    pub fn unary(&self, op: UnaryOp) -> Self {
        if self.dtype().is_storage_only() {
            return self.widened_unary(op);
        }
        Self::new(self.dtype(), Definition::Unary(op, self.clone()))
    }

    pub fn binary(&self, op: BinaryOp, other: impl IntoTerm) -> Self {
        let other = other.into_term(self.dtype());
        debug_assert_eq!(self.dtype(), other.dtype(), "{op:?}");
        if self.dtype().is_storage_only() {
            return self.widened_binary(op, &other);
        }
        Self::new(op.result(self.dtype()), Definition::Binary(op, self.clone(), other))
    }

    /// `then` where this `bool` is true.
    pub fn select(&self, then: impl std::borrow::Borrow<Self>, otherwise: impl IntoTerm) -> Self {
        let then = then.borrow().clone();
        let otherwise = otherwise.into_term(then.dtype());
        debug_assert_eq!((self.dtype(), then.dtype()), (DType::Bool, otherwise.dtype()));
        Self::new(then.dtype(), Definition::Select(self.clone(), then, otherwise))
    }

    /// A complex value cast to a real type loses its imaginary part.
    pub fn cast(&self, dtype: DType) -> Self {
        if dtype == self.dtype() {
            self.clone()
        } else if dtype.is_complex() {
            let imag = if self.dtype().is_complex() { self.imag() } else { Self::constant(dtype.real(), 0.0) };
            self.real().cast(dtype.real()).with_imag(imag.cast(dtype.real()))
        } else if self.dtype().is_complex() {
            self.real().cast(dtype)
        } else if self.dtype().is_storage_only() {
            self.widened().cast(dtype)
        } else if dtype.is_storage_only() {
            self.narrowed(dtype)
        } else {
            Self::new(dtype, Definition::Unary(UnaryOp::Cast, self.clone()))
        }
    }

    pub fn bitcast(&self, dtype: DType) -> Self {
        Self::new(dtype, Definition::Unary(UnaryOp::Bitcast, self.clone()))
    }

    /// The real number of `dtype`, which has this one's size, that has its bits.
    pub fn with_bits_as(&self, dtype: DType) -> Self {
        let bits = if self.dtype().is_float() { self.bitcast(dtype.bits()) } else { self.cast(dtype.bits()) };
        if dtype.is_float() { bits.bitcast(dtype) } else { bits.cast(dtype) }
    }

    /// The complex number with this real part.
    pub fn with_imag(&self, imag: impl IntoTerm) -> Self {
        self.binary(BinaryOp::Complex, imag)
    }

    pub fn real(&self) -> Self {
        match &self.0.definition {
            Definition::Binary(BinaryOp::Complex, real, _) => real.clone(),
            _ if self.dtype().is_complex() => {
                Self::new(self.dtype().real(), Definition::Unary(UnaryOp::Real, self.clone()))
            }
            _ => self.clone(),
        }
    }

    pub fn imag(&self) -> Self {
        match &self.0.definition {
            Definition::Binary(BinaryOp::Complex, _, imag) => imag.clone(),
            _ if self.dtype().is_complex() => {
                Self::new(self.dtype().real(), Definition::Unary(UnaryOp::Imag, self.clone()))
            }
            _ => self.like(0.0),
        }
    }
}
