//! Exponentials that are normalised along some axes. Each is taken of `x` less the maximum, and so cannot overflow.
//!
//! The folds are postponed where they are short, so that one kernel holds a row and reads it once.

use crate::backend::job::Fold;
use crate::base::Result;
use crate::graph::{Lazy, Term};

/// `finish` of a fold, which broadcasts to `x`.
fn folded(x: &Lazy, fold: Fold, axes: &[usize], finish: fn(Term) -> Term) -> Result<Term> {
    Ok(x.restore_axes(&x.fold_then(fold, axes, Some(&finish))?, axes)?.term())
}

pub fn softmax(x: &Lazy, axes: &[usize]) -> Result<Lazy> {
    if x.shape.contains(&0) {
        return Ok(x.clone());
    }
    let peak = folded(x, Fold::Max, axes, |peak| peak)?;
    let powers = x.map(|x| (x - peak).exp());
    let scale = folded(&powers, Fold::Sum, axes, |sum| sum.reciprocal())?;
    Ok(powers.map(|power| power * scale))
}

pub fn log_softmax(x: &Lazy, axes: &[usize]) -> Result<Lazy> {
    let [shift, logarithm] = shift_and_logarithm(x, axes)?;
    Ok(x.map(|x| x - shift - logarithm))
}

/// It keeps the axes, with length 1.
pub fn logsumexp(x: &Lazy, axes: &[usize]) -> Result<Lazy> {
    let [shift, logarithm] = shift_and_logarithm(x, axes)?;
    Ok(Lazy::new(&x.device, &x.shape_keeping(axes), shift + logarithm))
}

/// The maximum, or 0 if that is not finite; and `ln Σ exp` of `x` less that.
fn shift_and_logarithm(x: &Lazy, axes: &[usize]) -> Result<[Term; 2]> {
    let shift = match x.count_along(axes) {
        0 => x.term.like(0.0),
        _ => folded(x, Fold::Max, axes, |peak| peak.is_finite().select(&peak, 0.0))?,
    };
    let logarithm = folded(&x.map(|x| (x - &shift).exp()), Fold::Sum, axes, |sum| sum.log())?;
    Ok([shift, logarithm])
}
