//! The gamma distribution, by Marsaglia and Tsang's method, and the beta distribution as a ratio of two.
//!
//! A shape `α` below 1 is drawn as `α + 1`, and then shrunk by `exp(−E / α)` for an exponential `E`.

use super::arithmetic::{Logarithm, decay, exponential};
use super::draw::{Draw, Parameter};
use super::pairs::lone_normal;
use super::rejection::{REJECTED, Sampler};
use super::stream::{Bits, Distribution, Stream, halves};
use crate::base::Result;
use crate::graph::Term;
use crate::runtime::Tensor;

/// Each is accepted with a probability above 0.95.
const ATTEMPTS: usize = 15;

impl Draw<'_> {
    pub fn gamma(&self, alpha: &Parameter, scale: &Parameter) -> Result<Tensor> {
        let stream = self.stream(Distribution::Gamma, alpha.dtype());
        let out = self.unshrunk_gamma(stream, alpha)?;
        if alpha.known().is_none_or(|alpha| alpha < 1.0) {
            let alpha = alpha.term();
            let factor = alpha.less(1.0).select(decay(&(shrinkage(stream, &alpha) / alpha.abs())), 1.0);
            out.modify(|x| x * factor * scale.term())?;
        } else if scale.known() != Some(1.0) {
            out.modify(|x| x * scale.term())?;
        }
        Ok(out)
    }

    pub fn beta(&self, shapes: [Parameter; 2]) -> Result<Tensor> {
        let (dtype, limits) = (shapes[0].dtype(), shapes[0].dtype().limits());
        for shape in &shapes {
            let ends = [limits.min_positive * limits.epsilon, limits.max];
            self.require_within(&[shape], ends, "`a` and `b` must be finite and above 0")?;
        }
        let streams = [Distribution::BetaShare, Distribution::BetaRest].map(|it| self.stream(it, dtype));
        let (out, rest) = (self.unshrunk_gamma(streams[0], &shapes[0])?, self.unshrunk_gamma(streams[1], &shapes[1])?);
        // Halved, so that their sum is finite.
        let (mut share, mut rest) = (out.term() * 0.5, rest.term() * 0.5);
        if shapes.iter().any(|shape| shape.known().is_none_or(|shape| shape < 1.0)) {
            // Both might shrink to 0, so only their ratio does. Both exponents might overflow, so they are scaled.
            let [a, b] = shapes.each_ref().map(Parameter::term);
            let least = a.minimum(&b);
            let scaled =
                |stream, shape: &Term| shape.less(1.0).select(shrinkage(stream, shape) * (&least / shape), 0.0);
            let lag = (scaled(streams[0], &a) - scaled(streams[1], &b)) / &least;
            let (factor, lags) = (decay(&lag.abs()), lag.greater(0.0));
            (share, rest) = (lags.select(&share * &factor, &share), lags.select(&rest, &rest * &factor));
        }
        out.write(&share / (&share + rest)).map(|()| out)
    }

    fn unshrunk_gamma(&self, stream: Stream, alpha: &Parameter) -> Result<Tensor> {
        let (parameters, attempt) = (std::slice::from_ref(alpha), &|it: &[Term], bits: &Bits| attempt(&it[0], bits));
        Sampler { stream, parameters, attempt, attempts: ATTEMPTS }.fill(self)
    }
}

/// The exponential `E`, from the word that the first attempt leaves.
fn shrinkage(stream: Stream, alpha: &Term) -> Term {
    exponential(halves(&stream.bits_at(&Term::position()).word(3)), alpha.dtype())
}

/// Proposes `d (1 + t)³` for a normal `t`. The test is arranged so that nothing of the size of `d` cancels.
fn attempt(alpha: &Term, bits: &Bits) -> Term {
    let d = alpha.less(1.0).select(alpha + 1.0, alpha) - 1.0 / 3.0;
    let t = lone_normal(bits, d.dtype()) / (d.sqrt() * 3.0);
    let base = &t + 1.0;
    let surprise = &d * (Logarithm::of(&base, &t).deficit * 3.0 + t.square() * (&t - 1.5));
    let is_accepted = base.greater(0.0) & surprise.less_equal(exponential(halves(&bits.word(2)), d.dtype()));
    let near = &d + &d * &t * ((&t + 3.0) * &t + 3.0);
    is_accepted.select(t.abs().less(0.25).select(near, d * base.square() * &base), REJECTED)
}
