//! Uniform integers and permutations.

use super::arithmetic::wide_product;
use super::draw::{Draw, Parameter};
use super::stream::{Bits, Distribution};
use crate::base::{DType, Result, Scalar, fail};
use crate::graph::Term;
use crate::runtime::{IntegerRange, Tensor};

/// A longer permutation has a grid with sides of at least 32.
const LONGEST_SORTED: usize = 4096;
/// Each multiplies the chance that two elements keep their relative places by one over a side of the grid.
const ROUNDS: u32 = 6;

impl Draw<'_> {
    pub fn integers(&self, low: &Parameter, high: &Parameter, excludes_high: bool) -> Result<Tensor> {
        if self.size() == 0 {
            // As in NumPy, an empty draw may have an empty range.
            return Tensor::uninit(self.device, low.dtype(), self.shape);
        }
        let rule = if excludes_high { "`low` must be below `high`" } else { "`low` must be at most `high`" };
        self.require_ascending(&[low, high], excludes_high, rule)?;
        let known = |end: &Parameter| if let Parameter::Scalar(value) = end { value.as_integer() } else { None };
        let range = known(low).zip(known(high));
        let range = range.map(|(low, high)| IntegerRange { low, high: high - i128::from(excludes_high) });
        let [first, end] = [low, high].map(|end| end.term().cast(DType::U64));
        let last = match range.and_then(|range| u32::try_from(range.high - range.low).ok()) {
            // This spares a GPU half of the product.
            Some(narrow) => Term::scalar(Scalar::from(narrow)).cast(DType::U64),
            None => end - &first - f64::from(excludes_high),
        };
        let bits = self.stream(Distribution::Integers, DType::U64).bits_at(&Term::position());
        let out = (first + up_to(&last, &bits)).cast(low.dtype()).eval(self.device, self.shape)?;
        Ok(range.into_iter().fold(out, Tensor::within))
    }

    /// The first elements of a permutation of `0..len`, as many as this draw's one axis has.
    ///
    /// A long one is a Feistel network, which gives any element without the others. The numbers lie in a grid that is
    /// nearly square, with a last row that may be short. A round rotates each row at random, and then each column.
    pub fn permutation(&self, len: usize) -> Result<Tensor> {
        let (count, stream) = (self.size(), self.stream(Distribution::Permutation, DType::U64).nested());
        if count > len || i64::try_from(len).is_err() {
            fail!(InvalidArgument, "{count} distinct indices, of `i64`, cannot be chosen from {len}");
        }
        if len <= LONGEST_SORTED {
            let keys = stream.bits_at(&Term::position()).word(0).eval(self.device, &[len])?;
            return Ok(keys.argsort(0, false)?.narrow(0, 0, count).within(IntegerRange::below(len)));
        }
        let shift = len.ilog2().div_ceil(2);
        let [shift, width, full_rows, last_width] = [shift as usize, 1 << shift, len >> shift, len % (1 << shift)]
            .map(|size| Term::scalar(Scalar::from(size as u64)));
        let (bits, position) = (stream.bits_at(&Term::position()), Term::position().cast(DType::U64));
        let rotated = |place: Term, line: &Term, length: Term, word| {
            let sum = place + (((bits.at(line).word(word) >> 32.0) * &length) >> 32.0);
            sum.minimum(&sum - length)
        };
        let (mut row, mut column) = (&position >> &shift, position & (&width - 1.0));
        for round in 0..ROUNDS {
            column = rotated(column, &row, row.less(&full_rows).select(&width, &last_width), 2 * round);
            row = rotated(row, &column, &full_rows + column.less(&last_width).cast(DType::U64), 2 * round + 1);
        }
        let out = ((row << shift) | column).cast(DType::I64).eval(self.device, self.shape)?;
        Ok(out.within(IntegerRange::below(len)))
    }
}

/// A `u64` from 0 to `last`: their number times a fraction of 128 bits, rounded down. No probability is off by more
/// than 2⁻⁶⁴ of itself. The second word matters only where it could carry, which for most ranges is next to never.
pub fn up_to(last: &Term, bits: &Bits) -> Term {
    let scaled = |word: Term| {
        let [low, high] = wide_product(&word, last);
        let low = low + &word;
        [high + low.less(word).cast(DType::U64), low]
    };
    let ([whole, fraction], [finer, _]) = (scaled(bits.word(0)), scaled(bits.word(1)));
    let carries = |addend: &Term| (&fraction + addend).less(&fraction);
    whole + carries(last).select(carries(&finer).cast(DType::U64), 0.0)
}
