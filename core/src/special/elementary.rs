//! The functions that are a few steps from an exponential or a logarithm.

use super::fits::{I0, I0_FAR};
use crate::graph::Term;

/// The exponential of `−|x|` cannot overflow, so subnormal results are kept.
pub fn expit(x: &Term) -> Term {
    let odds = (-x.abs()).exp();
    x.less(0.0).select(&odds, 1.0) / (&odds + 1.0)
}

/// Near ½ the logarithm is small, and the rounding of the odds would swamp it. So that is measured, and added.
pub fn logit(p: &Term) -> Term {
    let (one, two) = (p.like(1.0), p.like(2.0));
    let (rest, lead) = (&one - p, p.fma(&two, &-&one));
    let odds = p / &rest;
    let (logarithm, lost) = (odds.log(), (one - &odds).fma(&rest, &lead));
    lead.abs().less(0.5).select(lost.fma(&two, &logarithm), &logarithm)
}

pub fn xlogy(x: &Term, y: &Term) -> Term {
    (x.equal(0.0) & !y.is_nan()).select(x.like(0.0), x * y.log())
}

/// The far fit holds a factor of `exp(8)`, so that the exponential overflows no sooner than the result.
pub fn i0(x: &Term) -> Term {
    let size = x.abs();
    let reciprocal = size.reciprocal();
    let far = (&size - 8.0).exp() * (I0_FAR.at(&reciprocal) * reciprocal.sqrt());
    size.less(8.0).select(I0.at(&size.square()), far)
}
