//! The distributions of a generator.

use super::generator::Generator;
use crate::array::{Array, Float, Operand, RealFloat};
use crate::base::{Integer, Result};

/// Defines each method by the untyped one of its name. Each parameter is an operand of the element type given.
macro_rules! distributions {
    ($($(#[$doc:meta])* fn $name:ident<T: $bound:ident>($($parameter:ident: $element:ty),*) -> $out:ty;)*) => {$(
        $(#[$doc])*
        pub fn $name<T: $bound>(
            &mut self,
            $($parameter: impl Operand<Element = $element>,)*
            shape: &[usize],
        ) -> Result<Array<$out>> {
            self.as_dyn().$name($($parameter,)* shape, T::DTYPE).map(Array::typed)
        }
    )*};
}

impl Generator {
    distributions! {
        /// Uniform on `[0, 1)`: the numbers of [`uniform`](super::uniform).
        fn random<T: Float>() -> T;
        /// Normal, with mean 0 and variance 1: the numbers of [`normal`](super::normal).
        fn standard_normal<T: Float>() -> T;
        /// Uniform from `low` up to `high`, which is never drawn unless it is `low`.
        fn uniform<T: RealFloat>(low: T, high: T) -> T;
        /// Normal, with this mean and standard deviation. As in NumPy, the mean is not checked, so NaN gives NaN.
        fn normal<T: RealFloat>(mean: T, scale: T) -> T;
        /// Exponential, with the mean `scale`. It reaches from 2⁻⁶⁵ to 45 times that.
        fn exponential<T: RealFloat>(scale: T) -> T;
        /// Gamma, with the mean `alpha * scale`. It rejects some numbers.
        fn gamma<T: RealFloat>(alpha: T, scale: T) -> T;
        /// Beta, with the mean `a / (a + b)`, for `a` and `b` above 0. It draws two gamma arrays.
        fn beta<T: RealFloat>(a: T, b: T) -> T;
        /// Poisson, for a rate from 0 to 9 × 10¹⁸. It is computed in `T`, and each probability is right to about
        /// `T`'s ε. It rejects some numbers, unless the rate is a scalar below 9.9.
        fn poisson<T: RealFloat>(rate: T) -> i64;
        /// The successes in `n` trials, each with the probability `p`. It is computed as [`poisson`](Self::poisson) is.
        fn binomial<T: RealFloat>(n: i64, p: T) -> i64;
        /// Uniform from `low` up to `high`, which is left out. No probability is off by more than 2⁻⁶⁴ of itself, and
        /// the values do not depend on `T`.
        fn integers<T: Integer>(low: T, high: T) -> T;
        /// Like [`integers`](Self::integers), but with `high`, so that it can cover all of `T`.
        fn integers_inclusive<T: Integer>(low: T, high: T) -> T;
    }

    /// `0..len` in random order, which [`take`](Array::take) needs no wait to check.
    pub fn permutation(&mut self, len: usize) -> Result<Array<i64>> {
        self.as_dyn().permutation(len).map(Array::typed)
    }

    /// Indices below `len`, all equally likely.
    pub fn choice(&mut self, len: usize, shape: &[usize]) -> Result<Array<i64>> {
        self.as_dyn().choice(len, shape).map(Array::typed)
    }

    /// The first `count` indices of a [`permutation`](Self::permutation), in a time that does not grow with `len`.
    pub fn choice_without_replacement(&mut self, len: usize, count: usize) -> Result<Array<i64>> {
        self.as_dyn().choice_without_replacement(len, count).map(Array::typed)
    }

    /// Indices into a vector of `weights`, each as likely as its share of their sum, which need not be 1.
    pub fn choice_weighted<T: RealFloat>(
        &mut self,
        weights: impl Operand<Element = T>,
        shape: &[usize],
    ) -> Result<Array<i64>> {
        self.as_dyn().choice_weighted(weights, shape).map(Array::typed)
    }

    /// Distinct indices, each [chosen by weight](Self::choice_weighted) among those that the earlier ones have left. At
    /// least `count` weights must be above 0.
    pub fn choice_weighted_without_replacement<T: RealFloat>(
        &mut self,
        weights: impl Operand<Element = T>,
        count: usize,
    ) -> Result<Array<i64>> {
        self.as_dyn().choice_weighted_without_replacement(weights, count).map(Array::typed)
    }
}
