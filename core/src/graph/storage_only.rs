//! Arithmetic on the dtypes that backends only store: `i8`, `i16`, `u16` and the halves.
//!
//! Each primitive widens its operands to 32 bits, and converts its result back. Integers wrap there as they would
//! have. `f32` has more than twice the digits of a half, so a sum, product, quotient or root is correctly rounded.

use super::term::{Definition, Term};
use crate::base::DType;
use crate::ir::{BinaryOp, UnaryOp};

/// The sign bit of a half.
const SIGN: f64 = 32768.0;

impl Term {
    /// The same value, in the dtype in which this one's is [computed](DType::computed).
    pub fn widened(&self) -> Self {
        let wide = self.dtype().computed();
        match self.0.definition {
            _ if wide == self.dtype() => self.clone(),
            Definition::Constant(value) => Self::constant(wide, value.parts()[0]),
            _ => Self::new(wide, Definition::Unary(UnaryOp::Cast, self.clone())),
        }
    }

    /// A formula of several steps, which rounds halves only at its end, as NumPy's functions do.
    pub(super) fn rounded_once(&self, other: &Self, formula: impl FnOnce(&Self, &Self) -> Self) -> Self {
        formula(&self.widened(), &other.widened()).cast(self.dtype())
    }

    /// A conversion may lose the sign of a NaN, so halves change their signs as bits.
    pub(super) fn widened_unary(&self, op: UnaryOp) -> Self {
        let dtype = self.dtype();
        match op {
            UnaryOp::Negate if dtype.is_half() => (self.bits() ^ SIGN).bitcast(dtype),
            UnaryOp::Abs if dtype.is_half() => (self.bits() & (SIGN - 1.0)).bitcast(dtype),
            _ => self.widened().unary(op).cast(dtype),
        }
    }

    pub(super) fn widened_binary(&self, op: BinaryOp, other: &Self) -> Self {
        if op == BinaryOp::CopySign {
            return ((self.bits() & (SIGN - 1.0)) | (other.bits() & SIGN)).bitcast(self.dtype());
        }
        self.widened().binary(op, other.widened()).cast(op.result(self.dtype()))
    }

    /// The cast of a real value, which backends compute with, to a `dtype` that they only store.
    pub(super) fn narrowed(&self, dtype: DType) -> Self {
        let (from, wide) = (self.dtype(), dtype.computed());
        // An integer that `f32` cannot hold is far beyond the range of `f16`.
        let may_round_twice = from.limits().digits > wide.limits().digits && (from.is_float() || dtype == DType::BF16);
        let value = match dtype.is_float() {
            true if may_round_twice => self.rounded_to_odd(),
            false if from.is_float() => self.cast(wide).clamped_to(dtype),
            _ => self.cast(wide),
        };
        Self::new(dtype, Definition::Unary(UnaryOp::Cast, value))
    }

    /// This integer, moved into the range of a narrower `dtype`.
    pub fn clamped_to(&self, dtype: DType) -> Self {
        self.maximum(dtype.limits().min).minimum(dtype.limits().max)
    }

    /// The value as `f32`, truncated, and with its last bit set unless it is exact. Rounding that to a half gives what
    /// rounding the value itself would, which the nearest `f32` does not where it is a tie.
    fn rounded_to_odd(&self) -> Self {
        let nearest = self.cast(DType::F32);
        let back = nearest.cast(self.dtype());
        let has_grown = self.less(0.0).select(back.less(self), self.less(&back));
        ((nearest.bits() - has_grown.cast(DType::U32)) | back.not_equal(self).cast(DType::U32)).bitcast(DType::F32)
    }
}
