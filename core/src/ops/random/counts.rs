//! The Poisson and binomial distributions: by inversion for a small mean, and else by Hörmann's transformed rejection.
//!
//! A count is an integer plus a deviation from the mean, and probabilities are taken in Loader's saddle-point form. So
//! floats only ever hold numbers of the size of σ, and single precision serves any mean that fits an `i64`.

use std::f64::consts::TAU;

use super::arithmetic::{Logarithm, digits, power_of_two, share, wide_product};
use super::draw::{Draw, Parameter};
use super::rejection::{REJECTED, Sampler};
use super::stream::{Bits, Distribution, halves};
use crate::base::{DType, Result};
use crate::graph::Term;
use crate::ir::UnaryOp;
use crate::runtime::Tensor;
use crate::special::stirling_factor;

/// The least mean for which the hat of the rejection holds.
const LARGE_MEAN: f64 = 10.0;
/// A smaller mean exceeds this count with a probability below 2⁻⁵⁹.
const LARGEST_INVERTED: u32 = 48;
/// Each is accepted with a probability above 0.68.
const ATTEMPTS: usize = 39;
/// Past this rate, a count might not fit an `i64`.
const LARGEST_RATE: f64 = 9e18;

/// A distribution of counts, for one element.
trait Counts: Sized {
    const DISTRIBUTION: Distribution;

    fn new(parameters: &[Term]) -> Self;
    fn mean(&self) -> Term;
    /// `P(k) / P(k − 1)`
    fn ratio(&self, k: f64) -> Term;
    /// The mean as an `i64` and a small rest, with an error far below 1.
    fn exact_mean(&self) -> [Term; 2];
    fn variance(&self) -> Term;
    fn rarity(&self, count: &Term, deviation: &Term) -> Rarity;
}

/// `1 / P(k)` as `factor exp(exponent)`. It may be a little too large, by a factor that is the same for all `k`.
struct Rarity {
    is_possible: Term,
    factor: Term,
    exponent: Term,
}

impl Draw<'_> {
    pub fn poisson(&self, rate: Parameter) -> Result<Tensor> {
        self.require_within(&[&rate], [0.0, LARGEST_RATE], "the rate must be from 0 to 9e18")?;
        self.counts::<Poisson>(rate.known(), &[rate])
    }

    pub fn binomial(&self, n: Parameter, p: Parameter) -> Result<Tensor> {
        self.require_within(&[&n], [0.0, f64::INFINITY], "`n` must be at least 0")?;
        self.require_within(&[&p], [0.0, 1.0], "`p` must be from 0 to 1")?;
        let mean = n.known().zip(p.known()).map(|(n, p)| n * p.min(1.0 - p));
        let out = self.counts::<Binomial>(mean, &[p.clone(), n.clone()])?;
        if p.known().is_none_or(|p| p > 0.5) {
            out.modify(|count| p.term().greater(0.5).select(n.term() - &count, &count))?;
        }
        Ok(out)
    }

    /// The first of the `parameters` gives the precision. A `mean` that the host knows may save one of the methods.
    fn counts<C: Counts>(&self, mean: Option<f64>, parameters: &[Parameter]) -> Result<Tensor> {
        let stream = self.stream(C::DISTRIBUTION, parameters[0].dtype());
        let counts = C::new(&parameters.iter().map(Parameter::term).collect::<Vec<_>>());
        let inverted = || invert(&counts, &stream.bits_at(&Term::position()));
        // Close to the limit, the device's rounding of the mean decides.
        if mean.is_some_and(|mean| mean < 0.999 * LARGE_MEAN) {
            return inverted().eval(self.device, self.shape);
        }
        let attempt = &|parameters: &[Term], bits: &Bits| {
            let counts = C::new(parameters);
            counts.mean().greater_equal(LARGE_MEAN).select(attempt(&counts, bits), 0.0)
        };
        let out = Sampler { stream, parameters, attempt, attempts: ATTEMPTS }.fill(self)?;
        if mean.is_none_or(|mean| mean < 1.001 * LARGE_MEAN) {
            out.modify(|count| counts.mean().less(LARGE_MEAN).select(inverted(), count))?;
        }
        Ok(out)
    }
}

/// Counts the tails that a uniform number falls into. They are summed from the far end, so that small ones are right.
fn invert(counts: &impl Counts, bits: &Bits) -> Term {
    let mut tails = vec![counts.mean().like(1.0)];
    for k in 1..=LARGEST_INVERTED {
        tails.push(&tails[tails.len() - 1] * counts.ratio(k.into()));
    }
    for k in (1..tails.len()).rev() {
        tails[k - 1] = &tails[k - 1] + &tails[k];
    }
    let level = share(halves(&bits.word(2)), tails[0].dtype()) * &tails[0];
    let hits = tails[1..].iter().map(|tail| level.less(tail).cast(DType::U32));
    hits.fold(Term::constant(DType::U32, 0.0), |count, hit| count + hit).cast(DType::I64)
}

/// Bends a uniform `u` into the deviation `(2a / (½ − |u|) + b) u`, whose density lies above the distribution's.
fn attempt(counts: &impl Counts, bits: &Bits) -> Term {
    let (sigma, word, [whole, rest]) = (counts.variance().sqrt(), bits.word(0), counts.exact_mean());
    let dtype = sigma.dtype();
    // The middle of one of `2^width` steps within ±½.
    let centred = |step: Term, width: i32| {
        (step.cast(dtype.bits()).cast(dtype) - (power_of_two(width - 1) - 0.5)) * power_of_two(-width)
    };
    let u = centred(&word >> f64::from(64 - digits(dtype)), digits(dtype));
    let b = &sigma * 2.53 + 1.15;
    let (a, steepness) = (&b * 0.0248 - 0.0873, (u.like(0.5) - u.abs()).reciprocal());
    let bend = a * &steepness;
    let offset = ((&bend * 2.0 + &b) * u + (&rest + 0.5)).rounded(UnaryOp::Floor);
    let count = whole + offset.cast(DType::I64);

    // `height` bounds the product of a probability and the slope, for both distributions.
    let (slope, height) = (bend * steepness + &b, b.like(2.03) / &b + 1.126);
    let Rarity { is_possible, factor, exponent } = counts.rarity(&count, &(offset - rest));
    let level = share(halves(&bits.word(1)), dtype) * height * factor / slope;
    let is_accepted = is_possible & (Logarithm::of(&level, &(&level - 1.0)).value + exponent).less_equal(0.0);

    // Offsets lie about `σ ε` apart. A jitter of `σ √ε` fills the gaps, and adds under ε to the relative variance.
    let width = digits(dtype).min(64 - digits(dtype));
    let jitter = centred(word & (power_of_two(width) - 1.0), width) * sigma * dtype.limits().epsilon.sqrt();
    is_accepted.select(count + jitter.rounded(UnaryOp::Round).cast(DType::I64), REJECTED)
}

struct Poisson {
    rate: Term,
}

impl Counts for Poisson {
    const DISTRIBUTION: Distribution = Distribution::Poisson;

    fn new(parameters: &[Term]) -> Self {
        Self { rate: parameters[0].clone() }
    }

    fn mean(&self) -> Term {
        self.rate.clone()
    }

    fn ratio(&self, k: f64) -> Term {
        &self.rate * k.recip()
    }

    fn exact_mean(&self) -> [Term; 2] {
        let whole = self.rate.rounded(UnaryOp::Floor);
        [whole.cast(DType::I64), &self.rate - whole]
    }

    fn variance(&self) -> Term {
        self.mean()
    }

    /// `k! exp(λ) / λ^k`, with `k!` as `Γ(y)` in Stirling's form.
    fn rarity(&self, count: &Term, deviation: &Term) -> Rarity {
        let y = count.cast(self.rate.dtype()) + 1.0;
        let reciprocal = y.reciprocal();
        let logarithm = Logarithm::of(&(&self.rate * &reciprocal), &(-(deviation + 1.0) * &reciprocal));
        let factor = &self.rate * reciprocal.sqrt() * stirling_factor(&reciprocal);
        Rarity { is_possible: count.greater_equal(0.0), factor, exponent: y * logarithm.deficit }
    }
}

/// The count of the rarer outcome, whose probability is `p`.
struct Binomial {
    n: Term,
    p: Term,
    q: Term,
    odds: Term,
}

impl Binomial {
    fn real_n(&self) -> Term {
        self.n.cast(self.p.dtype())
    }
}

impl Counts for Binomial {
    const DISTRIBUTION: Distribution = Distribution::Binomial;

    fn new(parameters: &[Term]) -> Self {
        let (given, other) = (&parameters[0], parameters[0].like(1.0) - &parameters[0]);
        let (p, q) = (given.minimum(&other), given.maximum(&other));
        Self { n: parameters[1].clone(), odds: &p / &q, p, q }
    }

    fn mean(&self) -> Term {
        self.real_n() * &self.p
    }

    fn ratio(&self, k: f64) -> Term {
        (self.real_n() - (k - 1.0)) * (&self.odds * k.recip())
    }

    /// The first 64 binary places of `p` are multiplied as integers. The others add less than ½.
    fn exact_mean(&self) -> [Term; 2] {
        let scaled = &self.p * power_of_two(64);
        let places = scaled.rounded(UnaryOp::Floor);
        let [low, high] = wide_product(&self.n.cast(DType::U64), &places.cast(DType::U64));
        let beyond = self.real_n() * (scaled - places) * power_of_two(-64);
        [high.cast(DType::I64), share(halves(&low), self.p.dtype()) + beyond]
    }

    fn variance(&self) -> Term {
        self.mean() * &self.q
    }

    /// Two independent Poisson counts, given that their sum is `n`, which has a probability just under `1 / √2πn`.
    fn rarity(&self, count: &Term, deviation: &Term) -> Rarity {
        let hits = Poisson { rate: self.mean() }.rarity(count, deviation);
        let misses = Poisson { rate: self.real_n() * &self.q }.rarity(&(&self.n - count), &-deviation);
        Rarity {
            is_possible: hits.is_possible & misses.is_possible,
            factor: hits.factor * (misses.factor / (self.real_n() * TAU).sqrt()),
            exponent: hits.exponent + misses.exponent,
        }
    }
}
