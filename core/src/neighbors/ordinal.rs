//! Keys on a device without `f64`.
//!
//! Each term of a key is computed in a [`FloatPair`] of `f32`, under a power of two that brings the largest near 1. The
//! terms are added as integers, which is exact in any order. The key is then put together as an `f64` would hold it,
//! and kept as that float's *ordinal*: its magnitude's bits as an `i64`, with its sign. Ordinals sort as keys do.

use super::float_pair::FloatPair;
use super::options::Metric;
use crate::backend::job::Fold;
use crate::base::{DType, Result, join};
use crate::graph::{Lazy, Term};
use crate::runtime::{Device, Tensor};

/// The last bit of an `f64`'s exponent, in its ordinal.
const BINADE: f64 = (1u64 << 52) as f64;
const INFINITE: f64 = 2047.0 * BINADE;
const NOT_A_NUMBER: f64 = 2047.5 * BINADE;

pub(crate) fn to_ordinal(key: f64) -> i64 {
    let size = key.abs().to_bits().cast_signed();
    if key < 0.0 { -size } else { size }
}

pub(crate) fn from_ordinal(ordinal: i64) -> f64 {
    f64::from_bits(ordinal.unsigned_abs()).copysign(ordinal as f64)
}

/// The ordinal of a key of either kind. All NaNs get the same.
pub(super) fn of(key: &Term) -> Term {
    if key.dtype() != DType::F64 {
        return key.clone();
    }
    let size = key.abs().bitcast(DType::U64).cast(DType::I64);
    key.is_nan().select(size.like(NOT_A_NUMBER), key.less(0.0).select(-&size, &size))
}

/// NaN, as a key of the same kind.
pub(super) fn nan_like(key: &Term) -> Term {
    key.like(if key.dtype() == DType::F64 { f64::NAN } else { NOT_A_NUMBER })
}

/// `[points, 2]`, complex only to hold two numbers each: for each point a power of two to scale it by, and the pair
/// that then brings it to the unit sphere.
pub(super) fn normalisers(points: &Tensor) -> Result<Tensor> {
    let out = Tensor::uninit(points.device(), DType::Complex32, &[points.shape()[0], 2])?;
    if points.size() == 0 {
        return out.write(Term::nan(DType::Complex32)).map(|()| out);
    }
    let (features, x) = (Features { device: points.device(), shape: points.shape() }, points.term().cast(DType::F32));
    let peak = features.fold(Fold::Max, x.abs())?;
    let scale = peak.is_finite().select(two_to(&-exponent(&peak)), f64::NAN);
    let scaled = FloatPair::from(x * &scale);
    let (total, point) = features.fixed_sum(&(&scaled * &scaled))?;
    let squared_length = FloatPair::from_integer(&total).scaled(&two_to(&-point));
    out.narrow(1, 0, 1).write(scale.with_imag(0.0))?;
    out.narrow(1, 1, 1).write(squared_length.reciprocal_root().packed())?;
    Ok(out)
}

/// A coordinate on the unit sphere, given its point's [`normalisers`].
pub(super) fn direction(x: &Term, normalisers: &Tensor) -> FloatPair {
    let [scale, factor] = [0, 1].map(|column| normalisers.narrow(normalisers.rank() - 1, column, 1).term());
    // Rows along one axis must tie, whatever their lengths, as they do in `f64`.
    (&FloatPair::from(x * scale.real()) * &FloatPair::unpacked(&factor)).without_noise()
}

/// The keys of Euclidean and cosine searches. Both sides broadcast to `shape`, whose last axis is summed.
pub(super) fn squared_distances(
    device: &Device,
    shape: &[usize],
    query: &FloatPair,
    other: &FloatPair,
) -> Result<Tensor> {
    let features = Features { device, shape };
    // A difference of halves cannot overflow. The bit that a halved subnormal loses is below the least scale.
    let half = query.high() * 0.5 - other.high() * 0.5 + (query.low() - other.low()) * 0.5;
    let peak = features.fold(Fold::Max, half.abs())?;
    let power = (exponent(&peak) + 1.0).minimum(126.0);
    // Scaling down goes before the subtraction, and scaling up after it, so that neither overflows.
    let [down, up] = [power.maximum(0.0), power.minimum(0.0)].map(|power| two_to(&-power));
    let difference = (&query.scaled(&down) - &other.scaled(&down)).scaled(&up);
    features.keys(&(&difference * &difference), &(power * 2.0), &peak)
}

/// The keys of searches by inner product. Products of `f32` leave its range, so their exponents are added apart.
pub(super) fn negated_products(device: &Device, shape: &[usize], query: &Term, other: &Term) -> Result<Tensor> {
    /// Below the exponent of any product.
    const NONE: f64 = -300.0;
    let features = Features { device, shape };
    let power = (query.equal(0.0) | other.equal(0.0))
        .select(Term::constant(DType::I32, NONE), exponent(query) + exponent(other));
    let peak = features.fold(Fold::Max, power.clone())?;
    let unbounded =
        features.fold(Fold::Sum, (!(query.is_finite() & other.is_finite())).select(-(query * other), 0.0))?;
    let [left, right] = [-query, other.clone()].map(|x| FloatPair::from(&x * two_to(&-exponent(&x))));
    features.keys(&(&left * &right).scaled(&two_to(&(power - &peak))), &peak, &unbounded)
}

/// A shape whose last axis runs over the features.
struct Features<'a> {
    device: &'a Device,
    shape: &'a [usize],
}

impl Features<'_> {
    fn axis(&self) -> usize {
        self.shape.len() - 1
    }

    /// Folds `term` over the features. Their axis stays, with length 1.
    fn fold(&self, fold: Fold, term: Term) -> Result<Term> {
        Ok(Lazy::new(self.device, self.shape, term).fold_keeping_axes(fold, &[self.axis()])?.term())
    }

    /// The sums of `terms`, times `2^power`. Where `unbounded` is infinite or NaN, that is the key.
    fn keys(&self, terms: &FloatPair, power: &Term, unbounded: &Term) -> Result<Tensor> {
        let (total, point) = self.fixed_sum(terms)?;
        let size = total.abs();
        // The cast may have rounded up to the next power of two.
        let top = exponent(&size.cast(DType::F32)).cast(DType::I64);
        let top = &top - (&size >> &top).equal(0.0).cast(DType::I64);
        // The significand's leading bit carries into the exponent.
        let bits =
            (((power - point).cast(DType::I64) + &top + 1022.0) << 52.0) + ((&size << (top.like(62.0) - top)) >> 10.0);
        let bounded = total.sign() * bits;
        let infinite = unbounded.less(0.0).select(total.like(-INFINITE), INFINITE);
        let key = unbounded.is_nan().select(total.like(NOT_A_NUMBER), unbounded.is_inf().select(infinite, bounded));
        Ok(key.eval(self.device, &join(&self.shape[..self.axis()], &[1]))?.at(self.axis(), 0))
    }

    /// The sums in fixed point, and the binary digits after that point. No term may be larger than 64.
    fn fixed_sum(&self, terms: &FloatPair) -> Result<(Term, Term)> {
        let point = Term::parameter(DType::I32, f64::from(56 - self.shape[self.axis()].next_power_of_two().ilog2()));
        let integers = terms.scaled(&two_to(&point)).to_integer();
        Ok((self.fold(Fold::Sum, integers)?, point))
    }
}

/// The key as `f32`.
pub(super) fn rounded(ordinal: &Term) -> Term {
    let (significand, power) = unpacked(ordinal);
    times_two_to(&significand, &power)
}

/// The distance, or the inner product, as `f32`. A key may be outside that range although its root is not.
pub(super) fn distance(ordinal: &Term, metric: Metric) -> Term {
    let (significand, power) = unpacked(ordinal);
    match metric {
        Metric::Euclidean => times_two_to(&(significand * two_to(&(&power & 1.0))).sqrt(), &(power >> 1.0)),
        Metric::Cosine => times_two_to(&significand, &(power - 1.0)),
        // Not a negation, which would make a product of 0 into −0.
        Metric::InnerProduct => significand.like(0.0) - times_two_to(&significand, &power),
    }
}

/// The key as a significand of size 1 to 2, or NaN, and a power of two. Those of 0 and ∞ are far outside `f32`.
fn unpacked(ordinal: &Term) -> (Term, Term) {
    let bits = ordinal.abs();
    let size = ((&bits & (BINADE - 1.0)) | BINADE).cast(DType::F32) * BINADE.recip();
    let significand = bits.greater(INFINITE).select(size.like(f64::NAN), ordinal.less(0.0).select(-&size, size));
    (significand, (bits >> 52.0).cast(DType::I32) - 1023.0)
}

/// The exponent of an `f32`, as `i32`, clamped to ±126.
fn exponent(x: &Term) -> Term {
    ((x.abs().bitcast(DType::U32) >> 23.0).cast(DType::I32) - 127.0).maximum(-126.0).minimum(126.0)
}

/// `2^power` as `f32`, for a power of at most 127. It is 0 below the normal numbers.
fn two_to(power: &Term) -> Term {
    ((power + 127.0).maximum(0.0) << 23.0).cast(DType::U32).bitcast(DType::F32)
}

/// `x * 2^power`, in two steps, so that the result can be subnormal or infinite.
fn times_two_to(x: &Term, power: &Term) -> Term {
    let power = power.maximum(-250.0).minimum(250.0);
    let half = &power >> 1.0;
    x * two_to(&half) * two_to(&(power - half))
}
