//! The distributions of a generator, for types that are known only at run time.

use super::draw::{Draw, Parameter};
use super::generator::Generator;
use crate::array::{Domain, DynArray, DynOperand};
use crate::base::{DType, Result, Scalar, fail};
use crate::runtime::Tensor;

/// The draws of a [`Generator`], for types that are known only at run time.
///
/// `dtype` is the `T` of the typed method, and one that `T` cannot be is a `DType` error. The parameters are converted
/// to it.
#[derive(Debug)]
pub struct DynGenerator<'a>(&'a mut Generator);

impl Generator {
    /// The same draws, for types that are known only at run time.
    pub fn as_dyn(&mut self) -> DynGenerator<'_> {
        DynGenerator(self)
    }
}

impl DynGenerator<'_> {
    /// See [`Generator::random`].
    pub fn random(self, shape: &[usize], dtype: DType) -> Result<DynArray> {
        self.0.draw("random", shape, |draw| draw.standard_uniform(dtype))
    }

    /// See [`Generator::standard_normal`].
    pub fn standard_normal(self, shape: &[usize], dtype: DType) -> Result<DynArray> {
        self.0.draw("standard_normal", shape, |draw| draw.standard_normal(dtype))
    }

    /// See [`Generator::uniform`].
    pub fn uniform(
        self,
        low: impl DynOperand,
        high: impl DynOperand,
        shape: &[usize],
        dtype: DType,
    ) -> Result<DynArray> {
        self.0.draw("uniform", shape, |draw| draw.uniform(draw.real(low, dtype)?, draw.real(high, dtype)?))
    }

    /// See [`Generator::normal`].
    pub fn normal(
        self,
        mean: impl DynOperand,
        scale: impl DynOperand,
        shape: &[usize],
        dtype: DType,
    ) -> Result<DynArray> {
        self.0.draw("normal", shape, |draw| {
            draw.normal(draw.real(mean, dtype)?, draw.magnitude("`scale`", scale, dtype)?)
        })
    }

    /// See [`Generator::exponential`].
    pub fn exponential(self, scale: impl DynOperand, shape: &[usize], dtype: DType) -> Result<DynArray> {
        self.0.draw("exponential", shape, |draw| draw.exponential(draw.magnitude("`scale`", scale, dtype)?))
    }

    /// See [`Generator::gamma`].
    pub fn gamma(
        self,
        alpha: impl DynOperand,
        scale: impl DynOperand,
        shape: &[usize],
        dtype: DType,
    ) -> Result<DynArray> {
        self.0.draw("gamma", shape, |draw| {
            draw.gamma(&draw.magnitude("`alpha`", alpha, dtype)?, &draw.magnitude("`scale`", scale, dtype)?)
        })
    }

    /// See [`Generator::beta`].
    pub fn beta(self, a: impl DynOperand, b: impl DynOperand, shape: &[usize], dtype: DType) -> Result<DynArray> {
        self.0.draw("beta", shape, |draw| draw.beta([draw.real(a, dtype)?, draw.real(b, dtype)?]))
    }

    /// See [`Generator::poisson`].
    pub fn poisson(self, rate: impl DynOperand, shape: &[usize], dtype: DType) -> Result<DynArray> {
        self.0.draw("poisson", shape, |draw| draw.poisson(draw.real(rate, dtype)?))
    }

    /// See [`Generator::binomial`].
    pub fn binomial(self, n: impl DynOperand, p: impl DynOperand, shape: &[usize], dtype: DType) -> Result<DynArray> {
        self.0.draw("binomial", shape, |draw| draw.binomial(draw.parameter(n, DType::I64)?, draw.real(p, dtype)?))
    }

    /// See [`Generator::integers`].
    pub fn integers(
        self,
        low: impl DynOperand,
        high: impl DynOperand,
        shape: &[usize],
        dtype: DType,
    ) -> Result<DynArray> {
        self.0.draw("integers", shape, |draw| between(draw, low, high, dtype, true))
    }

    /// See [`Generator::integers_inclusive`].
    pub fn integers_inclusive(
        self,
        low: impl DynOperand,
        high: impl DynOperand,
        shape: &[usize],
        dtype: DType,
    ) -> Result<DynArray> {
        self.0.draw("integers_inclusive", shape, |draw| between(draw, low, high, dtype, false))
    }

    /// See [`Generator::permutation`].
    pub fn permutation(self, len: usize) -> Result<DynArray> {
        self.0.take(1, "permutation", &[len], |draw| draw.permutation(len))
    }

    /// See [`Generator::choice`].
    pub fn choice(self, len: usize, shape: &[usize]) -> Result<DynArray> {
        self.0.draw("choice", shape, |draw| {
            let Some(end) = i64::try_from(len).ok().filter(|&end| end > 0 || draw.size() == 0) else {
                fail!(InvalidArgument, "indices of `i64` cannot be chosen from {len}");
            };
            draw.integers(&Parameter::Scalar(Scalar::from(0_i64)), &Parameter::Scalar(Scalar::from(end)), true)
        })
    }

    /// See [`Generator::choice_without_replacement`].
    pub fn choice_without_replacement(self, len: usize, count: usize) -> Result<DynArray> {
        self.0.take(1, "choice_without_replacement", &[count], |draw| draw.permutation(len))
    }

    /// See [`Generator::choice_weighted`]. Integer weights are taken as `f64`.
    pub fn choice_weighted(self, weights: impl DynOperand, shape: &[usize]) -> Result<DynArray> {
        self.0.draw("choice_weighted", shape, |draw| draw.choice(&weights.into_fused()?.into_lazy()?))
    }

    /// See [`Generator::choice_weighted_without_replacement`]. Integer weights are taken as `f64`.
    pub fn choice_weighted_without_replacement(self, weights: impl DynOperand, count: usize) -> Result<DynArray> {
        self.0.take(1, "choice_weighted_without_replacement", &[count], |draw| {
            draw.choice_without_replacement(&weights.into_fused()?.into_lazy()?)
        })
    }
}

fn between(draw: &Draw, low: impl DynOperand, high: impl DynOperand, dtype: DType, is_open: bool) -> Result<Tensor> {
    Domain::INTEGER.strict().dtype_for(&[dtype])?;
    draw.integers(&draw.parameter(low, dtype)?, &draw.parameter(high, dtype)?, is_open)
}
