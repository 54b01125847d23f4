//! Piecewise linear functions of one variable.

use duplicate::duplicate_item;

use super::lookup::Lookup;
use super::search::Side;
use crate::array::{Array, ArrayLike, Domain, DynArray, DynArrayLike, DynExpr, Expr, Handle, RealFloat};
use crate::base::{Result, fail};
use crate::graph::{Lazy, Term};
use crate::runtime::{Tensor, check_same_device, operation};

#[duplicate_item(
    Generics        Owner       Points          Values;
    [T: RealFloat]  [Array<T>]  [ArrayLike<T>]  [Array<T>];
    [T: RealFloat]  [Expr<T>]   [ArrayLike<T>]  [Array<T>];
    []              [DynArray]  [DynArrayLike]  [DynArray];
    []              [DynExpr]   [DynArrayLike]  [DynArray];
)]
impl<Generics> Owner {
    /// At each of these places, the piecewise linear function that has the values `fp` at the ascending places `xp`.
    /// Beyond those it keeps its first or its last value.
    ///
    /// ```
    /// # use ndkeel_core::{Array, Device};
    /// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
    /// let vector = |values: &[f64]| Array::from_slice(&dev, values, &[values.len()]);
    /// let found = vector(&[0.0, 1.5, 9.0])?.interp(&vector(&[1.0, 2.0])?, &vector(&[10.0, 20.0])?)?;
    /// assert_eq!(found.to_vec()?, [10.0, 15.0, 20.0]);
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `Shape` unless `xp` and `fp` are vectors of one length, which is not 0. That `xp` ascends is not checked.
    pub fn interp(&self, xp: &impl Points, fp: &impl Points) -> Result<Values> {
        self.interp_with(xp, fp, None, None)
    }

    /// [`interp`](Self::interp), with other values to the `left` and to the `right` of `xp`.
    ///
    /// # Errors
    ///
    /// Those of [`interp`](Self::interp).
    pub fn interp_with(
        &self,
        xp: &impl Points,
        fp: &impl Points,
        left: Option<f64>,
        right: Option<f64>,
    ) -> Result<Values> {
        let (x, xp, fp) = (Lazy::of("interp", self)?, xp.evaluated()?, fp.evaluated()?);
        operation("interp", &[&x.shape, xp.shape(), fp.shape()], || {
            interpolated(&x.materialize()?, &xp.tensor(), &fp.tensor(), [left, right]).map(Handle::from_tensor)
        })
    }
}

fn interpolated(x: &Tensor, xp: &Tensor, fp: &Tensor, beyond: [Option<f64>; 2]) -> Result<Tensor> {
    [xp, fp].iter().try_for_each(|points| check_same_device(x.device(), points.device()))?;
    if xp.rank() != 1 || xp.shape() != fp.shape() || xp.size() == 0 {
        fail!(Shape, "`xp` and `fp` must be vectors of one length, with at least one point");
    }
    let [x, xp, fp] = Domain::REAL_FLOAT.or_double().promote([x, xp, fp])?;
    let (places, values) = (Lookup::new(&xp, 1, x.shape())?, Lookup::new(&fp, 1, x.shape())?);
    let (passed, last, x) = (xp.searchsorted(&x, Side::Right)?.term(), xp.size() - 1, x.term());
    // Beyond an end, both points are that end.
    let points = |lookup: &Lookup| -> Result<[Term; 2]> {
        let passed = passed.cast(lookup.dtype());
        let at = |index: Term| lookup.at(lookup.offset(0, index));
        Ok([at((&passed - 1.0).maximum(0.0))?, at(passed.minimum(lookup.number(last)))?])
    };
    let ([x0, x1], [f0, f1]) = (points(&places)?, points(&values)?);
    let slope = (&f1 - &f0) / (&x1 - &x0);
    // As in NumPy, a line from an infinity is tried from its other end too.
    let (forwards, backwards) = (&slope * (&x - &x0) + &f0, &slope * (&x - &x1) + &f1);
    let line = forwards.is_nan().select((backwards.is_nan() & f0.equal(&f1)).select(&f0, &backwards), &forwards);
    let mut value = (x.equal(&x0) | x0.equal(&x1)).select(&f0, line);
    for (other, is_beyond) in beyond.into_iter().zip([x.less(&x0), x.greater(&x1)]) {
        value = other.map_or(value.clone(), |other| is_beyond.select(Term::parameter(x.dtype(), other), value));
    }
    values.finish(x.is_nan().select(&x, value))
}
