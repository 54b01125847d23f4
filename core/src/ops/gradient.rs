//! Derivatives by finite differences.

use duplicate::duplicate_item;

use crate::array::{Array, Domain, DynArray, DynExpr, DynOperand, Expr, Float, Handle, Operand, assignable};
use crate::base::{Axis, Result, fail, resolve_axis};
use crate::graph::{Fused, Lazy, Term};
use crate::runtime::{Tensor, operation};

const FLOATS: Domain = Domain::FLOAT.or_double();

#[duplicate_item(
    Generics    Owner       Spacing                       Values;
    [T: Float]  [Array<T>]  [Operand<Element = T::Real>]  [Array<T>];
    [T: Float]  [Expr<T>]   [Operand<Element = T::Real>]  [Array<T>];
    []          [DynArray]  [DynOperand]                  [DynArray];
    []          [DynExpr]   [DynOperand]                  [DynArray];
)]
impl<Generics> Owner {
    /// The derivative along an axis: by central differences of the second order, and at the ends by one-sided ones of
    /// the first. `spacing` is the distance between neighbours, or a vector of their coordinates.
    ///
    /// ```
    /// # use ndkeel_core::{Array, Device};
    /// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
    /// let squares = Array::<f64>::from_slice(&dev, &[0.0, 1.0, 4.0, 9.0], &[4])?;
    /// assert_eq!(squares.gradient(1.0, 0)?.to_vec()?, [1.0, 2.0, 4.0, 5.0]);
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `Axis` if the axis is out of range. `Shape` unless it has at least two elements, and any coordinates as many.
    pub fn gradient(&self, spacing: impl Spacing, axis: impl Axis) -> Result<Values> {
        self.gradient_with(spacing, axis, 1)
    }

    /// [`gradient`](Self::gradient), with differences of this order at the ends.
    ///
    /// # Errors
    ///
    /// Also `InvalidArgument` unless `edge_order` is 1 or 2, and `Shape` unless the axis is longer than that.
    pub fn gradient_with(&self, spacing: impl Spacing, axis: impl Axis, edge_order: usize) -> Result<Values> {
        let values = Lazy::of("gradient", self)?;
        operation("gradient", &[&values.shape], || {
            let spacing = assignable(spacing, FLOATS.dtype_for(&[values.term.dtype()])?.real())?;
            gradient(&values, spacing, resolve_axis(axis, values.shape.len())?, edge_order).map(Handle::from_tensor)
        })
    }
}

/// The places of the samples along an axis.
enum Grid {
    Step(Term),
    /// With as many axes as the samples.
    Coordinates(Tensor),
}

fn gradient(values: &Lazy, spacing: Fused, axis: usize, edge_order: usize) -> Result<Tensor> {
    let (len, values) = (values.shape[axis], FLOATS.promote_lazy(values)?);
    if !(1..=2).contains(&edge_order) {
        fail!(InvalidArgument, "the order at the ends is {edge_order}, but must be 1 or 2");
    }
    if len <= edge_order {
        fail!(Shape, "differences of order {edge_order} need more elements than the {len} along axis {axis}");
    }
    let (device, real, shape) = (&values.device, values.term.dtype().real(), spacing.shape.clone());
    let spacing = spacing.into_values_for(device, &shape)?;
    let grid = match shape[..] {
        [] => Grid::Step(spacing.cast(real)),
        [count] if count == len => {
            // Their differences may have digits that a cast of the coordinates would lose.
            let coordinates = Lazy::new(
                device,
                &shape,
                if spacing.dtype().is_float() { spacing.widened() } else { spacing.cast(real.double()) },
            );
            Grid::Coordinates(coordinates.materialize()?.along(axis, values.shape.len()))
        }
        _ => fail!(Shape, "the spacing has shape {shape:?}; give one number, or {len} coordinates"),
    };
    let (samples, out) = (values.materialize()?, Tensor::uninit(device, values.term.dtype(), &values.shape)?);
    // The slope from each of `count` samples to another, with their distance.
    let secants = |from: usize, to: usize, count: usize| {
        let change = |x: &Tensor| x.narrow(axis, to, count).term() - x.narrow(axis, from, count).term();
        let run = match &grid {
            Grid::Step(step) => step * Term::parameter(real, to as f64 - from as f64),
            Grid::Coordinates(coordinates) => change(coordinates).cast(real),
        };
        (change(&samples).map_parts(|rise| rise / &run), run)
    };
    // The slope at a sample of the parabola through it and two others.
    let tangents = |at: usize, [first, second]: [usize; 2], count: usize| {
        let ((a, a_run), (b, b_run)) = (secants(at, first, count), secants(at, second, count));
        let share = &a_run / (&a_run - b_run);
        &a + (b - &a).map_parts(|part| part * &share)
    };
    out.narrow(axis, 1, len - 2).write(match grid {
        Grid::Step(_) => secants(0, 2, len - 2).0,
        Grid::Coordinates(_) => tangents(1, [0, 2], len - 2),
    })?;
    for (end, others) in [(0, [1, 2]), (len - 1, [len - 2, len.saturating_sub(3)])] {
        let slope = if edge_order == 1 { secants(end, others[0], 1).0 } else { tangents(end, others, 1) };
        out.narrow(axis, end, 1).write(slope)?;
    }
    Ok(out)
}
