//! Which bits an element gets. The key tells streams apart, and the counter is the place within one.

use crate::base::{DType, Scalar};
use crate::graph::Term;
use crate::ir::{BinaryOp, threefry};

/// The distance between the keys of an element's words: 2⁶⁴ over the golden ratio, as an `f64` holds it.
const KEY_STEP: f64 = 0x9E37_79B9_7F4A_7800_u64 as f64;
const WORDS_OF_AN_ATTEMPT: f64 = 4.0;

/// The numbers go into the keys, and so never change.
#[derive(Clone, Copy)]
pub enum Distribution {
    Seeds = 0,
    Uniform = 1,
    Normal = 2,
    Exponential = 3,
    Integers = 4,
    Permutation = 5,
    Choice = 6,
    Gamma = 7,
    BetaShare = 8,
    BetaRest = 9,
    Poisson = 10,
    Binomial = 11,
}

/// The stream of one seed, distribution and dtype, from some place on.
#[derive(Clone, Copy)]
pub struct Stream {
    pub key: u64,
    pub first: u64,
}

impl Stream {
    /// Threefry permutes its counters, so no two seeds share a key, and neighbouring seeds get unrelated ones.
    pub fn new(distribution: Distribution, dtype: DType, seed: u64, first: u64) -> Self {
        let parts = 1 + u64::from(dtype.is_complex());
        Self { key: threefry((distribution as u64) << 32 | parts << 8 | dtype.real().size() as u64, seed), first }
    }

    /// A whole stream that belongs to the first place of this one.
    pub fn nested(self) -> Self {
        Self { key: threefry(self.key, self.first), first: 0 }
    }

    /// The bits of the element that lies `offset` past the first.
    pub fn bits_at(self, offset: &Term) -> Bits {
        let [key, first] = [self.key, self.first].map(|word| Term::scalar(Scalar::from(word)));
        Bits { key, counter: offset.cast(DType::U64) + first }
    }
}

/// As many random words as one element needs.
pub struct Bits {
    key: Term,
    counter: Term,
}

impl Bits {
    /// A `u64`.
    pub fn word(&self, number: u32) -> Term {
        (&self.key + self.key.like(number.into()) * KEY_STEP).binary(BinaryOp::Threefry, &self.counter)
    }

    /// The words from four times `number` on.
    pub fn attempt(&self, number: &Term) -> Self {
        let key = &self.key + number.cast(DType::U64) * WORDS_OF_AN_ATTEMPT * KEY_STEP;
        Self { key, counter: self.counter.clone() }
    }

    /// The bits of another place, which a `u64` gives.
    pub fn at(&self, place: &Term) -> Self {
        Self { key: self.key.clone(), counter: place.clone() }
    }

    /// The bits of the places `2i` and `2i + 1`, where these are those of `i`.
    pub fn doubled(&self) -> [Self; 2] {
        let even = &self.counter + &self.counter;
        [self.at(&even), self.at(&(even + 1.0))]
    }
}

/// The low and the high half of a word, as `u32`.
pub fn halves(word: &Term) -> [Term; 2] {
    [word.cast(DType::U32), (word >> 32.0).cast(DType::U32)]
}
