//! Running sums and products. On an expression they run fused with it.

use duplicate::duplicate_item;

use crate::array::{Array, DynArray, DynExpr, DynOperand, Expr, Handle};
use crate::backend::job::Fold;
use crate::base::{Axis, Element, Result, resolve_axis};
use crate::graph::Term;
use crate::runtime::{Remedy, Tensor, operation};

/// Scans. Each returns `Axis` for an axis that is out of range.
#[duplicate_item(
    Generics      Owner       Sums;
    [T: Element]  [Array<T>]  [Array<T::Sum>];
    [T: Element]  [Expr<T>]   [Array<T::Sum>];
    []            [DynArray]  [DynArray];
    []            [DynExpr]   [DynArray];
)]
impl<Generics> Owner {
    /// The running sum along an axis, each element included. Integers widen to 64 bits.
    ///
    /// Over floats that are not negative it never falls, and stays level at a zero. So a search in it never
    /// picks a weight of zero.
    pub fn cumulative_sum(&self, axis: impl Axis) -> Result<Sums> {
        scan("cumulative_sum", self, axis, Fold::Sum).map(Handle::from_tensor)
    }

    /// The running product along an axis, each element included. Integers widen to 64 bits. Each float is as
    /// [`prod`](Self::prod) describes, so later ones recover from one that is out of range.
    pub fn cumulative_prod(&self, axis: impl Axis) -> Result<Sums> {
        scan("cumulative_prod", self, axis, Fold::Product).map(Handle::from_tensor)
    }

    /// Like [`cumulative_sum`](Self::cumulative_sum), after a 0 that makes the axis one longer.
    pub fn cumulative_sum_with_initial(&self, axis: impl Axis) -> Result<Sums> {
        scan_with_initial("cumulative_sum_with_initial", self, axis, Fold::Sum).map(Handle::from_tensor)
    }

    /// Like [`cumulative_prod`](Self::cumulative_prod), after a 1 that makes the axis one longer.
    pub fn cumulative_prod_with_initial(&self, axis: impl Axis) -> Result<Sums> {
        scan_with_initial("cumulative_prod_with_initial", self, axis, Fold::Product).map(Handle::from_tensor)
    }
}

pub(super) fn scan(name: &'static str, operand: impl DynOperand, axis: impl Axis, fold: Fold) -> Result<Tensor> {
    let call = (name, Remedy::MapLanes);
    let values = operation(call, &[], || operand.into_fused()?.into_lazy())?.map(|x| x.cast(x.dtype().sum()));
    operation(call, &[&values.shape], || values.scan(fold, resolve_axis(axis, values.shape.len())?))
}

/// A scan that starts with the fold's identity.
fn scan_with_initial(name: &'static str, operand: impl DynOperand, axis: impl Axis, fold: Fold) -> Result<Tensor> {
    let running = scan(name, operand, axis, fold)?;
    operation(name, &[running.shape()], || {
        let mut widths = vec![(0, 0); running.rank()];
        widths[resolve_axis(axis, running.rank())?] = (1, 0);
        running.pad_with_value(&widths, Term::parameter(running.dtype(), f64::from(fold == Fold::Product)))
    })
}
