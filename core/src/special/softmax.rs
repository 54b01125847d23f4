//! Exponentials that are normalised along some axes. Each is taken of `x` less the maximum, and so cannot overflow.
//!
//! The folds are postponed where they are short, so that one kernel holds a row and reads it once. A longer row is cut
//! into pieces that a kernel can hold, which gives both folds in one pass.

use crate::backend::in_span;
use crate::backend::job::Fold;
use crate::base::{Layout, MAX_RANK, Result, join};
use crate::graph::{Compiled, Lazy, Term};
use crate::runtime::Tensor;

/// A smaller array is read again in less time than the pieces take to launch.
const CUT_FROM: usize = 1 << 23;
const PIECE_LENGTH: usize = 1024;

type Formula = fn(Term) -> Term;

pub fn softmax(x: &Lazy, axes: &[usize]) -> Result<Lazy> {
    let [peak, scale] = shift_and_sum(x, axes, |peak| peak, |sum| sum.reciprocal())?;
    Ok(x.map(|x| (x - peak).exp() * scale))
}

pub fn log_softmax(x: &Lazy, axes: &[usize]) -> Result<Lazy> {
    let [shift, logarithm] = shift_and_sum(x, axes, finite_or_zero, |sum| sum.log())?;
    Ok(x.map(|x| x - shift - logarithm))
}

/// It keeps the axes, with length 1.
pub fn logsumexp(x: &Lazy, axes: &[usize]) -> Result<Lazy> {
    let [shift, logarithm] = shift_and_sum(x, axes, finite_or_zero, |sum| sum.log())?;
    Ok(Lazy::new(&x.device, &x.shape_keeping(axes), shift + logarithm))
}

fn finite_or_zero(peak: Term) -> Term {
    peak.is_finite().select(&peak, 0.0)
}

/// `shift` of the maximum, and `finish` of `Σ exp` of `x` less that. Both broadcast to `x`.
fn shift_and_sum(x: &Lazy, axes: &[usize], shift: Formula, finish: Formula) -> Result<[Term; 2]> {
    let folded = |x: &Lazy, fold, finish: Formula| x.restore_axes(&x.fold_then(fold, axes, Some(&finish))?, axes);
    let (peaks, sums) = match pieces(x, axes)? {
        Some(pieces) => (pieces.map(|piece| piece.real()), Some(pieces.term().imag())),
        None => (x.clone(), None),
    };
    let shift = if x.count_along(axes) == 0 { x.term.like(0.0) } else { folded(&peaks, Fold::Max, shift)?.term() };
    let powers = peaks.map(|peak| sums.into_iter().fold((peak - &shift).exp(), |power, sum| power * sum));
    Ok([shift, folded(&powers, Fold::Sum, finish)?.term()])
}

/// For each piece of each row, its maximum and its sum as one complex number, if the rows are worth cutting.
fn pieces(x: &Lazy, axes: &[usize]) -> Result<Option<Tensor>> {
    let (longest, Some((&len, leading))) = (x.device.info().program_limits.row_length, x.shape.split_last()) else {
        return Ok(None);
    };
    let last = leading.len();
    let is_dense = |input: &Tensor| input.layout().strides.last().is_none_or(|stride| stride.abs() <= 1);
    let is_large = x.shape.iter().product::<usize>() >= CUT_FROM && x.shape.len() < MAX_RANK;
    if axes != [last] || !(2 * PIECE_LENGTH..len).contains(&longest) || !is_large {
        return Ok(None);
    }
    if !Compiled::of(&[&x.term], &x.shape).arguments.inputs.iter().all(is_dense) {
        return Ok(None);
    }
    let summarise = |first: usize, count: usize, width: usize| {
        let cut = |row: Layout| {
            if row.shape[last] == 1 {
                return row.insert_axis(last);
            }
            let mut pieces = row.narrow(last, first, width).insert_axis(last);
            (pieces.shape[last], pieces.strides[last]) = (count, row.strides[last] * width.cast_signed());
            pieces
        };
        let values = x.term.viewed(&x.shape, &cut);
        let peak = values.fold_along_row(Fold::Max, width);
        let sum = (values - finite_or_zero(peak.clone())).exp().fold_along_row(Fold::Sum, width);
        Lazy::new(&x.device, &join(leading, &[count, 1]), peak.with_imag(sum)).postpone(None)
    };
    // The last piece takes what is left over too, and so never has a single element.
    let whole = len / PIECE_LENGTH - 1;
    let out = Tensor::uninit(&x.device, x.term.dtype().complex(), &join(leading, &[whole + 1]))?;
    for (place, count, width) in [(0, whole, PIECE_LENGTH), (whole, 1, len - whole * PIECE_LENGTH)] {
        let Some(summaries) = summarise(place * PIECE_LENGTH, count, width)? else { return Ok(None) };
        in_span("pieces of rows", || out.narrow(last, place, count).write(summaries.term()))?;
    }
    Ok(Some(out))
}
