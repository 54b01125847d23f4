//! NumPy 2's rules for the type in which a function computes, and the building of a [`DynExpr`] by them.

use std::borrow::Cow;

use super::expr::DynExpr;
use super::operand::DynOperand;
use crate::base::DTypeKind::{self, Bool, Complex, Real, Signed, Unsigned};
use crate::base::{DType, Result, Scalar, fail};
use crate::graph::{Fused, Lazy, Term};
use crate::runtime::Tensor;

/// The element types that a function computes in: at run time, what a trait bound is for `Array<T>`.
#[derive(Clone, Copy)]
pub(crate) struct Domain {
    kinds: &'static [DTypeKind],
    description: &'static str,
    lesser: Lesser,
    /// Whether `f16` and `bf16` belong to it, or else count as a lesser kind than `f32`.
    has_halves: bool,
}

/// The fate of operands that are all of a lesser kind than the domain's, such as integers given to `sqrt`.
#[derive(Clone, Copy, PartialEq)]
enum Lesser {
    /// They take the first type of the domain that holds them.
    Widened,
    Double,
    Refused,
}

impl Domain {
    pub const ANY: Self = Self::of(&[Bool, Unsigned, Signed, Real, Complex], "any type");
    pub const ORDERED: Self = Self::of(&[Bool, Unsigned, Signed, Real], "real values");
    pub const NUMBER: Self = Self::of(&[Unsigned, Signed, Real, Complex], "numbers");
    pub const ORDERED_NUMBER: Self = Self::of(&[Unsigned, Signed, Real], "real numbers");
    pub const BITS: Self = Self::of(&[Bool, Unsigned, Signed], "bool, or integers that fit one integer type");
    pub const INTEGER: Self = Self::of(&[Unsigned, Signed], "integers that fit one integer type");
    pub const INEXACT: Self = Self::of(&[Real, Complex], "floats");
    pub const REAL_INEXACT: Self = Self::of(&[Real], "real numbers");
    pub const FLOAT: Self = Self { has_halves: false, ..Self::of(&[Real, Complex], "floats of 32 bits or more") };
    pub const REAL_FLOAT: Self = Self { has_halves: false, ..Self::of(&[Real], "real floats of 32 bits or more") };
    pub const MASK: Self = Self::of(&[Bool], "a mask of bool");
    pub const INDEX: Self = Self::of(&[Unsigned, Signed], "integers as indices or counts").strict();

    const fn of(kinds: &'static [DTypeKind], description: &'static str) -> Self {
        Self { kinds, description, lesser: Lesser::Widened, has_halves: true }
    }

    /// Takes `bool` and integers in `f64`, however narrow they are.
    pub const fn or_double(self) -> Self {
        Self { lesser: Lesser::Double, ..self }
    }

    /// Needs at least one operand of the domain's own kinds.
    pub const fn strict(self) -> Self {
        Self { lesser: Lesser::Refused, ..self }
    }

    /// The type in which to compute on operands of these types.
    pub fn dtype_for(self, operands: &[DType]) -> Result<DType> {
        let accepts = |dtype: &DType| self.kinds.contains(&dtype.kind()) && (self.has_halves || !dtype.is_half());
        if let [first, others @ ..] = operands
            && accepts(first)
            && others.iter().all(|other| other == first)
        {
            return Ok(*first);
        }
        let holds_all = |dtype: &DType| operands.iter().all(|operand| operand.can_cast(*dtype));
        let found = match self.lesser {
            Lesser::Double if !operands.iter().any(|operand| operand.is_float()) => Some(DType::F64),
            Lesser::Refused if !operands.iter().any(accepts) => None,
            _ => DType::ALL.iter().copied().filter(accepts).find(holds_all),
        };
        let Some(dtype) = found else {
            let names: Vec<_> = operands.iter().map(|operand| operand.name()).collect();
            fail!(DType, "it takes {}, not {}; `cast` first", self.description, names.join(" with "));
        };
        Ok(dtype)
    }

    /// The tensors in their common type. Only those of another type are copied.
    ///
    /// Each enters the domain by itself before they are promoted together, as in `numpy.linalg.solve`: under
    /// [`or_double`](Self::or_double), `u8` with `f32` gives `f64`.
    pub fn promote<const N: usize>(self, tensors: [&Tensor; N]) -> Result<[Cow<'_, Tensor>; N]> {
        let mut dtypes = tensors.map(Tensor::dtype);
        for dtype in &mut dtypes {
            *dtype = self.dtype_for(&[*dtype])?;
        }
        let dtype = self.dtype_for(&dtypes)?;
        let mut promoted = tensors.map(Cow::Borrowed);
        for tensor in promoted.iter_mut().filter(|tensor| tensor.dtype() != dtype) {
            *tensor = Cow::Owned(tensor.cast(dtype)?);
        }
        Ok(promoted)
    }

    /// The values in this domain, still unevaluated.
    pub fn promote_lazy(self, values: &Lazy) -> Result<Cow<'_, Lazy>> {
        let dtype = self.dtype_for(&[values.term.dtype()])?;
        Ok(if dtype == values.term.dtype() { Cow::Borrowed(values) } else { Cow::Owned(values.map(|x| x.cast(dtype))) })
    }

    /// Finds the common type of an expression's operands, and converts those that are scalars to it.
    fn unify<const N: usize>(self, operands: [&mut Fused; N]) -> Result<DType> {
        let arrays = operands.iter().filter(|operand| operand.as_scalar().is_none());
        let beside = arrays.map(|array| array.term.dtype()).reduce(DType::promote);
        let dtype = self.dtype_for(&operands.each_ref().map(|operand| match operand.as_scalar() {
            Some(value) => weak_dtype(value, beside),
            None => operand.term.dtype(),
        }))?;
        operands.into_iter().try_for_each(|operand| convert_scalar(operand, dtype)).map(|()| dtype)
    }
}

/// The type that a scalar counts as, beside arrays of a type: theirs, unless its own kind is a greater one.
fn weak_dtype(value: Scalar, beside: Option<DType>) -> DType {
    match (value.dtype().kind(), beside) {
        (Bool, Some(dtype)) => dtype,
        (Unsigned | Signed, Some(dtype)) if dtype.kind() != Bool => dtype,
        (Real, Some(dtype)) if dtype.is_float() => dtype,
        (Complex, Some(dtype)) => dtype.complex(),
        (Bool, None) => DType::Bool,
        (Unsigned | Signed, _) => DType::I64,
        (Real, _) => DType::F64,
        (Complex, None) => DType::Complex64,
    }
}

/// Converting on the host checks the range, and lets formulas see the value, as `pow` does for 2.
fn convert_scalar(operand: &mut Fused, dtype: DType) -> Result<()> {
    if let Some(value) = operand.as_scalar().filter(|value| value.dtype() != dtype) {
        *operand = Fused::scalar(value.convert(dtype)?);
    }
    Ok(())
}

/// Values that may be written to an array of `target`, by NumPy's `same_kind` rule. The caller casts them.
pub(crate) fn assignable(values: impl DynOperand, target: DType) -> Result<Fused> {
    let mut values = values.into_fused()?;
    let dtype = values.as_scalar().map_or(values.term.dtype(), |value| weak_dtype(value, Some(target)));
    if dtype.kind() > target.kind() {
        fail!(DType, "an array of {target} does not take values of {}; `cast` them first", values.term.dtype());
    }
    convert_scalar(&mut values, target).map(|()| values)
}

/// Builders of untyped expressions. Each promotes its operands into `domain`, and applies `formula` to them.
impl DynExpr {
    fn promoted<const N: usize>(
        domain: Domain,
        mut operands: [Fused; N],
        formula: &dyn Fn([Term; N]) -> Term,
    ) -> Result<Fused> {
        let dtype = domain.unify(operands.each_mut())?;
        Fused::apply(operands, &|terms| formula(terms.map(|term| term.cast(dtype))))
    }

    #[track_caller]
    pub(crate) fn unary(name: &'static str, domain: Domain, x: impl DynOperand, formula: fn(&Term) -> Term) -> Self {
        Self::build(name, [x.into_fused()], &|operands| Self::promoted(domain, operands, &|[x]| formula(&x)))
    }

    #[track_caller]
    pub(crate) fn binary(
        name: &'static str,
        domain: Domain,
        a: impl DynOperand,
        b: impl DynOperand,
        formula: fn(&Term, &Term) -> Term,
    ) -> Self {
        let operands = [a.into_fused(), b.into_fused()];
        Self::build(name, operands, &|operands| Self::promoted(domain, operands, &|[a, b]| formula(&a, &b)))
    }

    #[track_caller]
    pub(crate) fn ternary(
        name: &'static str,
        domain: Domain,
        a: impl DynOperand,
        b: impl DynOperand,
        c: impl DynOperand,
        formula: fn(&Term, &Term, &Term) -> Term,
    ) -> Self {
        let operands = [a.into_fused(), b.into_fused(), c.into_fused()];
        Self::build(name, operands, &|operands| Self::promoted(domain, operands, &|[a, b, c]| formula(&a, &b, &c)))
    }

    #[track_caller]
    pub(crate) fn clipping(x: impl DynOperand, min: impl DynOperand, max: impl DynOperand) -> Self {
        Self::build("clip", [x.into_fused(), min.into_fused(), max.into_fused()], &|[x, mut min, mut max]| {
            let arrays = [&min, &max].into_iter().filter(|bound| bound.as_scalar().is_none());
            let dtype = arrays.fold(x.term.dtype(), |dtype, bound| dtype.promote(bound.term.dtype()));
            let is_whole = dtype.is_integer() && !min.term.dtype().is_float() && !max.term.dtype().is_float();
            for (bound, end) in [(&mut min, dtype.limits().min), (&mut max, dtype.limits().max)] {
                let (value, end) = (bound.as_scalar().and_then(|it| it.as_integer()), Scalar::from_f64(dtype, end));
                let is_beyond = |(value, end): (i128, i128)| if end > 0 { value > end } else { value < end };
                if is_whole && value.zip(end.as_integer()).is_some_and(is_beyond) {
                    *bound = Fused::scalar(end);
                }
            }
            Self::promoted(Domain::ORDERED, [x, min, max], &|[x, min, max]| x.maximum(min).minimum(max))
        })
    }

    /// Integers compare exactly, even where no integer type holds both: `i64` with `u64`, or `u8` with 300.
    #[track_caller]
    pub(crate) fn comparison(
        name: &'static str,
        domain: Domain,
        a: impl DynOperand,
        b: impl DynOperand,
        formula: fn(&Term, &Term) -> Term,
    ) -> Self {
        Self::build(name, [a.into_fused(), b.into_fused()], &|operands| {
            let has_integers = operands.iter().all(|operand| !operand.term.dtype().is_float());
            if !has_integers || Domain::BITS.unify(operands.clone().each_mut()).is_ok() {
                return Self::promoted(domain, operands, &|[a, b]| formula(&a, &b));
            }
            Fused::apply(operands, &|terms| {
                // Integers of one sign are ordered as their bits are, and those of two signs as their signs are.
                let [a_sign, b_sign] = terms.map(|term| term.greater_equal(0.0));
                let [a_bits, b_bits] = terms.map(|term| term.cast(DType::U64));
                a_sign.equal(&b_sign).select(formula(&a_bits, &b_bits), formula(&a_sign, &b_sign))
            })
        })
    }

    /// Only the two choices are promoted.
    #[track_caller]
    pub(crate) fn choice(mask: impl DynOperand, then: impl DynOperand, otherwise: impl DynOperand) -> Self {
        Self::build("select", [mask.into_fused(), then.into_fused(), otherwise.into_fused()], &|[
            mask,
            mut a,
            mut b,
        ]| {
            Domain::MASK.dtype_for(&[mask.term.dtype()])?;
            let dtype = Domain::ANY.unify([&mut a, &mut b])?;
            Fused::apply([mask, a, b], &|[mask, a, b]| mask.select(a.cast(dtype), b.cast(dtype)))
        })
    }

    #[track_caller]
    pub(crate) fn conversion(x: impl DynOperand, dtype: DType) -> Self {
        Self::build("cast", [x.into_fused()], &|[x]| {
            if x.term.dtype().is_complex() && !dtype.is_complex() {
                fail!(DType, "complex values cannot be cast to {dtype}; choose `real`, `imag` or `abs`");
            }
            Fused::apply([x], &|[x]| x.cast(dtype))
        })
    }

    #[track_caller]
    pub(crate) fn with_bits_of(x: impl DynOperand, dtype: DType) -> Self {
        Self::build("bitcast", [x.into_fused()], &|[x]| {
            let from = x.term.dtype();
            [from, dtype].iter().try_for_each(|&it| Domain::ORDERED_NUMBER.strict().dtype_for(&[it]).map(drop))?;
            if from.size() != dtype.size() {
                fail!(DType, "{from} and {dtype} differ in size; `reinterpret` regroups the bytes of an array");
            }
            Fused::apply([x], &|[x]| x.with_bits_as(dtype))
        })
    }
}
