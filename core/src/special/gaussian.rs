//! The error function, the normal distribution, and their inverses.

use std::f64::consts::SQRT_2;

use super::fits::{ERF, ERFC, ERFCINV, ERFINV, NDTR};
use super::horner::{Quotient, at_most};
use crate::graph::Term;

/// `exp(−6)`, the least `1 − y²` that `ERFINV` covers.
const CENTRAL_FROM: f64 = 0.002_478_752_176_666_358;

/// As `1 − exp(−z)`, which keeps the relative error of `z` near 0, and damps it further out.
pub fn erf(x: &Term) -> Term {
    let size = at_most(&x.abs(), [4.0, 6.0]);
    (-size.fma(&ERF.at(&size), &size)).expm1().copysign(x)
}

pub fn erfc(x: &Term) -> Term {
    let tail = tail(&at_most(&x.abs(), [10.5, 27.5]), -1.0, &ERFC);
    x.less(0.0).select(x.like(2.0) - &tail, &tail)
}

pub fn ndtr(x: &Term) -> Term {
    let tail = tail(&at_most(&x.abs(), [14.5, 39.0]), -0.5, &NDTR);
    x.greater(0.0).select(x.like(1.0) - &tail, &tail)
}

/// `exp(rate x²) factor(x)`, for a rate that is a power of two. Uncorrected, the rounding of `x²` would cost `x²` ulps.
fn tail(x: &Term, rate: f64, factor: &Quotient) -> Term {
    let (scaled, factor) = (x * rate, factor.at(x));
    let exponent = &scaled * x;
    exponent.exp() * factor.fma(&scaled.fma(x, &-&exponent), &factor)
}

pub fn erfinv(y: &Term) -> Term {
    inverse(y, &(-y).fma(y, &y.like(1.0)), &(y.like(1.0) - y.abs()))
}

pub fn ndtri(p: &Term) -> Term {
    let (twice, fourfold) = (p + p, p * 4.0);
    inverse(&(&twice - 1.0), &(-&fourfold).fma(p, &fourfold), &twice.minimum(p.like(2.0) - &twice)) * SQRT_2
}

/// `erfinv(y)`, given `1 − y²` and `1 − |y|`, which hold the digits that `y` has lost.
fn inverse(y: &Term, square_gap: &Term, gap: &Term) -> Term {
    let is_central = square_gap.greater_equal(CENTRAL_FROM);
    let depth = -is_central.select(square_gap, gap).log();
    let far = gap.equal(0.0).select(y.like(f64::INFINITY), ERFCINV.at(&(depth.sqrt() - 2.0)));
    is_central.select(y * ERFINV.at(&(&depth - 3.0)), far.copysign(y))
}
