//! Folds that are short enough to be a formula, and so can be postponed: unrolled, or along a row that a kernel holds.

use super::compile::Compiled;
use super::lazy::Lazy;
use super::term::Term;
use crate::base::{Dims, Layout, Result, join};
use crate::ir::{Fold, Program};
use crate::runtime::Tensor;

/// Smaller folds would not repay the compiling of kernels for their lengths.
const MIN_ELEMENTS: usize = 1 << 15;
/// Up to this many elements that lie side by side in memory, a thread may as well read them all.
const MAX_ADJACENT: usize = 4;

impl Lazy {
    /// `finish` of a fold over `axes`, for a public call: postponed where the fold is short. `finish` gets the
    /// fold in the [computed](crate::DType::computed) dtype.
    pub fn fold_then(&self, fold: Fold, axes: &[usize], finish: Option<&dyn Fn(Term) -> Term>) -> Result<Tensor> {
        let dtype = self.term.dtype();
        if dtype.is_storage_only() {
            let narrow = |folded| finish.into_iter().fold(folded, |folded, finish| finish(folded)).cast(dtype);
            return self.map(Term::widened).fold_then(fold, axes, Some(&narrow));
        }
        if let Some(mut values) = self.fold_as_formula(fold, axes) {
            values.term = finish.into_iter().fold(values.term, |folded, finish| finish(folded));
            if let Some(pending) = values.postpone(None)? {
                return Ok(pending);
            }
        }
        let folded = self.fold(fold, axes)?;
        match finish.map(|finish| folded.map(finish)) {
            Some(finished) if finished.term.dtype() != dtype => finished.eval(),
            Some(finished) => folded.write(finished.term).map(|()| folded),
            None => Ok(folded),
        }
    }

    pub fn fold_as_formula(&self, fold: Fold, axes: &[usize]) -> Option<Self> {
        let (count, longest_row) = (self.count_along(axes), self.device.info().program_limits.row_length);
        let is_short = (2..=longest_row.max(Program::MAX_OPERANDS)).contains(&count);
        if !is_short || self.shape.iter().product::<usize>() < MIN_ELEMENTS {
            return None;
        }
        let join_two: fn(&Term, &Term) -> Term = match fold {
            Fold::Sum => |a, b| a + b,
            Fold::Max => |a, b| a.maximum(b),
            Fold::Min => |a, b| a.minimum(b),
            Fold::Product | Fold::ArgMax | Fold::ArgMin => return None,
        };
        let compiled = Compiled::of(&[&self.term], &self.shape);
        let layouts = compiled.layouts(self.bare_layout().ok()?).ok()?;
        let inputs = &layouts[1..=compiled.arguments.inputs.len()];
        let spacing = |axis: usize| inputs.iter().map(|it| it.strides[axis].unsigned_abs()).max().unwrap_or(0);
        let kept: Dims = (0..self.shape.len()).filter(|axis| !axes.contains(axis)).collect();
        let densest =
            |axes: &[usize]| axes.iter().filter(|&&axis| self.shape[axis] > 1).map(|&axis| spacing(axis)).min();
        let (shape, last) = (kept.iter().map(|&axis| self.shape[axis]).collect::<Dims>(), self.shape.len() - 1);

        let is_light = count.saturating_mul(compiled.program.weight()) <= Program::MAX_WEIGHT;
        let (term, shape) = if count < Program::MAX_OPERANDS
            && is_light
            && (count <= MAX_ADJACENT || densest(&kept) <= densest(axes))
        {
            (pairwise(&self.slices_along(axes), join_two), shape)
        } else if axes == [last] && count <= longest_row && spacing(last) <= 1 && fold.is_a_step_for(self.term.dtype())
        {
            (self.term.fold_along_row(fold, count), join(&shape, &[1]))
        } else {
            return None;
        };
        // As in a reduction, a sum of negative zeros is positive.
        let term = if fold == Fold::Sum && term.dtype().is_float() { term + 0.0 } else { term };
        Some(Self::new(&self.device, &shape, term))
    }

    /// The terms at each position of `axes`, without those axes.
    pub fn slices_along(&self, axes: &[usize]) -> Vec<Term> {
        let slice = |mut position: usize, mut layout: Layout| {
            for axis in (0..self.shape.len()).rev().filter(|axis| axes.contains(axis)) {
                layout = layout.narrow(axis, position % self.shape[axis] % layout.shape[axis], 1).remove_axis(axis);
                position /= self.shape[axis];
            }
            layout
        };
        (0..self.count_along(axes)).map(|position| self.term.viewed(&self.shape, &|it| slice(position, it))).collect()
    }
}

fn pairwise(terms: &[Term], join_two: fn(&Term, &Term) -> Term) -> Term {
    let (first, rest) = terms.split_at(terms.len() / 2);
    if first.is_empty() { rest[0].clone() } else { join_two(&pairwise(first, join_two), &pairwise(rest, join_two)) }
}
