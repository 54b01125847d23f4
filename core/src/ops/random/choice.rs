//! Indices that are chosen by weight. Both methods turn the weights into integers, whose sums and order are exact.

use super::arithmetic::{bias, digits, exponential, power_of_two, split};
use super::draw::{Draw, require};
use super::integers::up_to;
use super::stream::{Distribution, halves};
use crate::array::Domain;
use crate::backend::job::Fold;
use crate::base::{DType, Result, fail};
use crate::graph::{Lazy, Term};
use crate::ir::UnaryOp;
use crate::ops::search::Side;
use crate::runtime::{IntegerRange, Tensor, check_same_device};

impl Draw<'_> {
    /// Scales the weights to a total near 2⁶², and looks uniform integers up in their running sum.
    pub fn choice(&self, weights: &Lazy) -> Result<Tensor> {
        let weights = self.checked_weights(weights, 1)?;
        let (dtype, last) = (weights.dtype(), weights.size() - 1);
        let peak = weights.lazy().fold_all(Fold::Max)?;
        let shares = weights.map(|weight| weight / peak.term());
        // A sum of floats would differ between devices. This one is at least 2²⁰ times the total.
        let bound = shares.map(|it| (it * power_of_two(20)).rounded(UnaryOp::Ceil).cast(DType::U64));
        let scale = Term::constant(dtype, power_of_two(82)) / bound.fold_all(Fold::Sum)?.term().cast(dtype);
        let sums = shares.map(|share| (share * scale).cast(DType::U64)).scan(Fold::Sum, 0)?;

        let bits = self.stream(Distribution::Choice, DType::U64).bits_at(&Term::position());
        let levels = up_to(&(sums.at(0, last).term() - 1.0), &bits).eval(self.device, self.shape)?;
        Ok(sums.narrow(0, 0, last).searchsorted(&levels, Side::Right)?.within(IntegerRange::below(last + 1)))
    }

    /// A race (Efraimidis and Spirakis): each index takes an exponential time at the rate of its weight, and the first
    /// to finish win. The times are floats with one more bit of exponent, so that no ratio of weights is too large.
    pub fn choice_without_replacement(&self, weights: &Lazy) -> Result<Tensor> {
        let weights = self.checked_weights(weights, self.size().max(1))?;
        let (dtype, weight) = (weights.dtype(), weights.term());
        let bits = self.stream(Distribution::Choice, dtype).nested().bits_at(&Term::position());
        let is_subnormal = weight.less(dtype.limits().min_positive);
        let (exponent, m) = split(&is_subnormal.select(&weight * power_of_two(digits(dtype)), &weight));
        let delay = is_subnormal.cast(DType::U32) * f64::from(digits(dtype)) + (2.0 * bias(dtype) + 1.0) - exponent;
        let time = (exponential(halves(&bits.word(0)), dtype) / m).bitcast(dtype.bits()).cast(DType::U64);
        let mut time = time + (delay.cast(DType::U64) << f64::from(digits(dtype) - 1));
        if dtype.is_single() {
            // Ties would go to the lower index.
            time = (time << 32.0) | (bits.word(1) >> 32.0);
        }
        let times = weight.greater(0.0).select(time, f64::INFINITY).eval(self.device, weights.shape())?;
        Ok(times.top_k(self.size(), 0, false)?.1.within(IntegerRange::below(weights.size())))
    }

    fn checked_weights(&self, weights: &Lazy, least_positive: usize) -> Result<Tensor> {
        check_same_device(self.device, &weights.device)?;
        if weights.shape.len() != 1 {
            fail!(Shape, "the weights must have one axis, but have shape {:?}", weights.shape);
        }
        let rule = format!("the weights must be finite and at least 0, and at least {least_positive} above 0");
        if weights.shape[0] < least_positive {
            fail!(InvalidArgument, "{rule}");
        }
        let weights = Domain::REAL_FLOAT.or_double().promote_lazy(weights)?.materialize()?.contiguous()?;
        let has_invalid = weights.map(|weight| !(weight.greater_equal(0.0) & weight.is_finite())).any(&[0])?;
        let positive = weights.lazy().count_nonzero(&[0])?;
        require(&positive.map(|count| count.greater_equal(Term::count(least_positive)) & !has_invalid.term()), &rule)?;
        Ok(weights)
    }
}
