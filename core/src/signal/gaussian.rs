//! Gaussian smoothing and its derivatives, one axis at a time.

use num_traits::AsPrimitive;

use super::boundary::Boundary;
use crate::array::{Array, Domain, DynArray, DynOperand, Float, Operand};
use crate::base::{Dims, Result, fail};
use crate::graph::Lazy;
use crate::ops::Filter;
use crate::runtime::{Tensor, operation};

/// SciPy leaves an axis alone up to this standard deviation.
const NEGLIGIBLE_SIGMA: f64 = 1e-15;
const MAX_ORDER: usize = 32;

/// Smooths `x` with a Gaussian that ends at four standard deviations. `sigmas` holds that deviation for each axis, or
/// one for all. An axis with 0 is left alone.
///
/// ```
/// # use ndkeel_core::{Array, Device, signal};
/// # let device = Device::new(ndkeel_cpu::CpuBackend::new());
/// let pixels = Array::<u8>::from_slice(&device, &[0, 0, 100, 0, 0], &[1, 5])?;
/// let blurred = signal::gaussian_filter(pixels.cast::<f32>(), &[0.0, 1.0], signal::Boundary::Nearest)?;
/// assert_eq!(blurred.round().eval()?.to_vec()?, [5.0, 24.0, 40.0, 24.0, 5.0]);
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
///
/// # Errors
///
/// `Shape` for another number of `sigmas`, and `InvalidArgument` for one that is negative or not finite.
pub fn gaussian_filter<T: Float>(x: impl Operand<Element = T>, sigmas: &[f64], boundary: Boundary) -> Result<Array<T>> {
    dynamic::gaussian_filter(x, sigmas, boundary).map(Array::typed)
}

/// [`gaussian_filter`] with the Gaussian's derivatives of these `orders`, one for each axis or one for all, which end
/// at `truncate` standard deviations.
///
/// # Errors
///
/// Also `InvalidArgument` for an order above 32, or if `truncate` is negative or not finite.
pub fn gaussian_filter_with<T: Float>(
    x: impl Operand<Element = T>,
    sigmas: &[f64],
    boundary: Boundary,
    orders: &[usize],
    truncate: f64,
) -> Result<Array<T>> {
    dynamic::gaussian_filter_with(x, sigmas, boundary, orders, truncate).map(Array::typed)
}

pub mod dynamic {
    use super::*;

    /// The untyped [`gaussian_filter`](super::gaussian_filter).
    pub fn gaussian_filter(x: impl DynOperand, sigmas: &[f64], boundary: Boundary) -> Result<DynArray> {
        gaussian_filter_with(x, sigmas, boundary, &[0], 4.0)
    }

    /// The untyped [`gaussian_filter_with`](super::gaussian_filter_with).
    pub fn gaussian_filter_with(
        x: impl DynOperand,
        sigmas: &[f64],
        boundary: Boundary,
        orders: &[usize],
        truncate: f64,
    ) -> Result<DynArray> {
        let x = Lazy::of("gaussian_filter", x)?;
        operation("gaussian_filter", &[&x.shape], || smoothed(&x, sigmas, boundary, orders, truncate))
            .map(DynArray::wrap)
    }
}

fn smoothed(x: &Lazy, sigmas: &[f64], boundary: Boundary, orders: &[usize], truncate: f64) -> Result<Tensor> {
    let (mut values, rank) = (Domain::FLOAT.or_double().promote_lazy(x)?.into_owned(), x.shape.len());
    if let Some(count) = [sigmas.len(), orders.len()].into_iter().find(|count| ![1, rank].contains(count)) {
        fail!(Shape, "there are {count} sigmas or orders; give one, or one for each axis");
    }
    if let Some(odd) = sigmas.iter().chain([&truncate]).find(|it| !(0.0..f64::INFINITY).contains(*it)) {
        fail!(InvalidArgument, "each sigma, and `truncate`, must be finite and not negative, but one is {odd}");
    }
    if let Some(order) = orders.iter().find(|&&order| order > MAX_ORDER) {
        fail!(InvalidArgument, "a derivative has order {order}, but the limit is {MAX_ORDER}");
    }
    for axis in 0..rank {
        let (sigma, order) = (sigmas[axis % sigmas.len()], orders[axis % orders.len()]);
        if sigma <= NEGLIGIBLE_SIGMA || x.shape.contains(&0) {
            continue;
        }
        let radius: usize = (truncate * sigma + 0.5).as_();
        let (weights, mut origins) = (weights(&values, sigma, order, radius)?.along(axis, rank), vec![0; rank]);
        origins[axis] = -radius.cast_signed();
        let (axes, outside) = (Dims::from(&[axis][..]), boundary.outside());
        values = Filter { values, weights, axes, origins, outside, shape: x.shape.clone() }.apply()?.lazy();
    }
    values.materialize()
}

/// The derivative of a Gaussian whose samples sum to 1, reversed, as weights for these `values`.
fn weights(values: &Lazy, sigma: f64, order: usize, radius: usize) -> Result<Tensor> {
    let len = radius.saturating_mul(2).saturating_add(1);
    // This fails at once for a radius that the loops below would never finish.
    let room = Tensor::uninit(&values.device, values.term.dtype(), &[len])?;
    let places = || (0..len).map(|tap| (tap as f64 - radius as f64) / sigma);
    let bell = |u: f64| (-0.5 * u * u).exp();
    let divisor = places().map(bell).sum::<f64>() * sigma.powf(order as f64);
    let hermite = |u: f64| (0..order).fold((0.0, 1.0), |(before, last), k| (last, u * last - k as f64 * before)).1;
    room.rounded_vector_beside(room.dtype(), places().map(|u| hermite(u) * bell(u) / divisor))
}
