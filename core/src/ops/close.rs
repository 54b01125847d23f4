//! Comparison within a tolerance.

use duplicate::duplicate_item;

use crate::array::{Array, Domain, DynArray, DynExpr, DynOperand, Expr, Float, Operand};
use crate::base::Result;
use crate::graph::Term;
use crate::runtime::operation;

const RTOL: f64 = 1e-5;
const ATOL: f64 = 1e-8;

#[duplicate_item(
    Generics    Owner       Other                   Truths        typed(expr);
    [T: Float]  [Array<T>]  [Operand<Element = T>]  [Expr<bool>]  [expr.into_typed()];
    [T: Float]  [Expr<T>]   [Operand<Element = T>]  [Expr<bool>]  [expr.into_typed()];
    []          [DynArray]  [DynOperand]            [DynExpr]     [expr];
    []          [DynExpr]   [DynOperand]            [DynExpr]     [expr];
)]
impl<Generics> Owner {
    /// [`isclose_with`](Self::isclose_with) NumPy's tolerances: 10⁻⁵ relative, and 10⁻⁸ absolute.
    #[track_caller]
    pub fn isclose(&self, other: impl Other) -> Truths {
        self.isclose_with(other, RTOL, ATOL)
    }

    /// Whether `|self − other| ≤ atol + rtol |other|`. An infinity is close only to itself, and NaN to nothing.
    #[track_caller]
    pub fn isclose_with(&self, other: impl Other, rtol: f64, atol: f64) -> Truths {
        typed([closeness(self, other, rtol, atol)])
    }

    /// Whether all elements are [close](Self::isclose). Waits for the device.
    ///
    /// ```
    /// # use ndkeel_core::{Array, Device};
    /// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
    /// let a = Array::<f32>::from_slice(&dev, &[2.0, 3.0, f32::INFINITY], &[3])?;
    /// assert!(a.sqrt().square().allclose(&a)?);
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    pub fn allclose(&self, other: impl Other) -> Result<bool> {
        self.allclose_with(other, RTOL, ATOL)
    }

    /// Whether all elements are [close](Self::isclose_with) by these tolerances. Waits for the device.
    pub fn allclose_with(&self, other: impl Other, rtol: f64, atol: f64) -> Result<bool> {
        all(&closeness(self, other, rtol, atol))
    }
}

/// The two as the parts of one term, which the program never joins. A distance of −∞ is within any tolerance, and one
/// of NaN within none.
fn distance_and_size(a: &Term, b: &Term) -> Term {
    let distance = b.is_finite().select((a - b).abs(), f64::NAN);
    a.not_equal(b).select(distance, f64::NEG_INFINITY).with_imag(b.is_finite().select(b.abs(), 0.0))
}

#[track_caller]
fn closeness(a: impl DynOperand, b: impl DynOperand, rtol: f64, atol: f64) -> DynExpr {
    let both = DynExpr::binary("isclose", Domain::FLOAT.or_double(), a, b, distance_and_size);
    both.real().less_equal(both.imag() * rtol + atol) | both.real().less(0.0)
}

fn all(truths: &DynExpr) -> Result<bool> {
    let shape = operation("allclose", &[], || truths.shape())?;
    operation("allclose", &[shape], || truths.all(..)?.into_typed()?.item())
}
