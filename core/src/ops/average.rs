//! Weighted means.

use duplicate::duplicate_item;

use crate::array::{Array, Domain, DynArray, DynExpr, DynOperand, Expr, Float, Handle, Operand};
use crate::backend::job::Fold;
use crate::base::{Axes, AxisSet, Dims, Result, broadcast_shapes, fail};
use crate::graph::{Lazy, Term};
use crate::runtime::{Remedy, Tensor, check_same_device};

#[duplicate_item(
    Generics    Owner       Weights                       Values;
    [T: Float]  [Array<T>]  [Operand<Element = T::Real>]  [Array<T>];
    [T: Float]  [Expr<T>]   [Operand<Element = T::Real>]  [Array<T>];
    []          [DynArray]  [DynOperand]                  [DynArray];
    []          [DynExpr]   [DynOperand]                  [DynArray];
)]
impl<Generics> Owner {
    /// The weighted mean along `axes`. The weights have as many axes as the values and broadcast to them, or else
    /// have just the lengths of `axes`, in the order named.
    ///
    /// ```
    /// # use ndkeel_core::{Array, Device};
    /// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
    /// let a = Array::<f64>::from_slice(&dev, &[0.0, 4.0, 8.0, 8.0], &[2, 2])?;
    /// assert_eq!(a.average(0, &Array::from_slice(&dev, &[3.0, 1.0], &[2])?)?.to_vec()?, [2.0, 5.0]);
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `Shape` for other weights, and `InvalidArgument` if those of some lane sum to zero. Checking for that waits for
    /// the device.
    pub fn average(&self, axes: impl Axes, weights: impl Weights) -> Result<Values> {
        let (values, weights) = (Lazy::of("average", self)?, Lazy::of("average", weights)?);
        let average = |values: &Lazy, axes: &[usize]| values.average(&weights, axes);
        values.reduce(("average", Remedy::FoldRows), &AxisSet::of(axes), &average).map(Handle::from_tensor)
    }
}

impl Lazy {
    fn average(&self, weights: &Self, axes: &[usize]) -> Result<Tensor> {
        check_same_device(&self.device, &weights.device)?;
        let dtype = Domain::FLOAT.or_double().dtype_for(&[self.term.dtype(), weights.term.dtype()])?;
        let lengths: Dims = axes.iter().map(|&axis| self.shape[axis]).collect();
        let is_whole = weights.shape.len() == self.shape.len();
        let weight = if is_whole && broadcast_shapes(&weights.shape, &self.shape).is_ok_and(|it| it == self.shape) {
            weights.term.clone()
        } else if weights.shape == lengths {
            weights.with_rank(self.shape.len()).materialize()?.move_from_end(axes).term()
        } else {
            fail!(Shape, "the weights have shape {:?}; give them that of the values, or {lengths:?}", weights.shape);
        };
        let weight = weight.cast(if weight.dtype().is_complex() { dtype } else { dtype.real() });
        let is_real = !weight.dtype().is_complex();
        let terms =
            self.map(|x| if is_real { x.cast(dtype).map_parts(|it| it * &weight) } else { x.cast(dtype) * &weight });
        let [sum, total] = terms.sums_beside(&weight, axes)?;
        let mean = self.eval_folded(&if is_real { sum.map_parts(|part| part / &total) } else { sum / &total }, axes)?;
        if Self::new(&self.device, &self.shape_keeping(axes), total.equal(0.0)).finds_any()? {
            fail!(InvalidArgument, "the weights of a lane sum to zero");
        }
        Ok(mean)
    }

    /// The sums of these floats and of `others` of their precision, with `axes` kept. Real ones take one pass, as the
    /// parts of a complex number.
    pub(super) fn sums_beside(&self, others: &Term, axes: &[usize]) -> Result<[Term; 2]> {
        let sum = |term: Term| self.map(|_| term).fold_keeping_axes(Fold::Sum, axes).map(|sums| sums.term());
        if self.term.dtype().is_complex() {
            return Ok([sum(self.term.clone())?, sum(others.clone())?]);
        }
        sum(self.term.with_imag(others)).map(|both| [both.real(), both.imag()])
    }

    /// Evaluates a formula of folds that have kept their `axes`, and drops those.
    pub(super) fn eval_folded(&self, formula: &Term, axes: &[usize]) -> Result<Tensor> {
        let kept: Dims =
            (0..self.shape.len()).filter(|axis| !axes.contains(axis)).map(|axis| self.shape[axis]).collect();
        formula.eval(&self.device, &self.shape_keeping(axes))?.reshape(&kept)
    }
}
