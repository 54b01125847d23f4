//! Counts, sums and extremes of values that are grouped by a computed bin.
//!
//! Each is made of [`Tally`](crate::backend::job::Tally) jobs, which only add and compare integers. So no result
//! depends on the order in which a device takes the values.

use super::fixed_point::FixedPoint;
use crate::backend::in_shrinking_runs;
use crate::backend::job::Fold;
use crate::base::{DType, DTypeKind, Result};
use crate::graph::{Compiled, Fusion, Lazy, Term};
use crate::runtime::Tensor;

/// The tables of a sum of floats take several times the memory of the sums. If they do not fit, they are made for
/// part of the bins at a time, down to one of this many. Each part costs two passes over all values.
const MOST_PARTS: usize = 16;
/// With these, the bins, a table of scales and the output, a program has as many buffers as any device allows.
const MOST_FUSED_OPERANDS: usize = 4;
const MOST_FUSED_WEIGHT: usize = 64;

/// The elements of a shape, each of which belongs to one of `len` bins, or to none.
pub(super) struct Groups {
    /// `i64`. An element whose bin is not in `0..len` is left out.
    pub bins: Lazy,
    pub len: usize,
    /// The most elements that one bin can have.
    pub largest: usize,
}

impl Groups {
    /// The groups that these integers name.
    pub fn new(bins: &Lazy, len: usize) -> Self {
        Self { bins: bins.map(|bin| bin.cast(DType::I64)), len, largest: bins.shape.iter().product() }
    }

    fn tally(&self, fold: Fold, values: Term) -> Result<Tensor> {
        Ok(self.bins.tally(fold, &[values], self.len, Fusion::Elementwise)?.at(1, 0))
    }

    /// `values`, evaluated unless they are quick to compute twice and leave room in a program for a tally's own steps.
    fn light(&self, values: &Term) -> Result<Term> {
        let Compiled { program, arguments } = Compiled::of(&[values], &self.bins.shape);
        if arguments.operands() <= MOST_FUSED_OPERANDS && program.weight() <= MOST_FUSED_WEIGHT {
            return Ok(values.clone());
        }
        values.eval(&self.bins.device, &self.bins.shape).map(|values| values.term())
    }

    /// How many elements each bin has, as `i64`.
    pub fn counts(&self) -> Result<Tensor> {
        self.tally(Fold::Sum, Term::constant(DType::I64, 1.0))
    }

    /// For each bin, one more than the row-major position of its last element, or 0. The dtype is unsigned.
    pub fn ends(&self) -> Result<Tensor> {
        let dtype =
            if u32::try_from(self.bins.shape.iter().product::<usize>()).is_ok() { DType::U32 } else { DType::U64 };
        self.tally(Fold::Max, (Term::position() + 1.0).cast(dtype))
    }

    /// The sum of each bin's `values`. Floats give `empty`, a zero of either sign, where there is nothing but −0.
    pub fn sums(&self, values: &Term, empty: f64) -> Result<Tensor> {
        let (dtype, values) = (values.dtype(), &self.light(values)?);
        match dtype.kind() {
            DTypeKind::Bool | DTypeKind::Unsigned | DTypeKind::Signed => {
                self.tally(Fold::Sum, values.cast(if dtype.size() < 4 { DType::U32 } else { dtype }))?.cast(dtype)
            }
            DTypeKind::Real => self.real_sums(&values.widened(), empty)?.cast(dtype),
            DTypeKind::Complex => {
                let (real, imag) = (self.real_sums(&values.real(), empty)?, self.real_sums(&values.imag(), empty)?);
                real.map(|real| real.with_imag(imag.term())).eval()
            }
        }
    }

    fn real_sums(&self, values: &Term, empty: f64) -> Result<Tensor> {
        let (device, format) = (&self.bins.device, FixedPoint::new(values.dtype(), self.largest));
        let sums = Tensor::uninit(device, values.dtype(), &[self.len])?;
        let longest = device.info().program_limits.table_bytes / DType::U32.size();
        let part_len = self.len.div_ceil(MOST_PARTS).clamp(1, longest);
        in_shrinking_runs(self.len.div_ceil(part_len), longest / part_len, |first, count| {
            let (first, len) = (first * part_len, (count * part_len).min(self.len - first * part_len));
            let bins = self.bins.map(|bin| bin - Term::count(first));
            // A pending array is computed once, rather than in both passes.
            let ranks = bins.tally(Fold::Max, &[format.rank(values)], len, Fusion::None)?.at(1, 0);
            let digits = format.digits(values, &Term::load(ranks.clone(), bins.term.clone()));
            let totals = bins.tally(Fold::Sum, &digits, len, Fusion::None)?;
            let totals: Vec<_> = (0..digits.len()).map(|digit| totals.at(1, digit).term()).collect();
            sums.narrow(0, first, len).write(format.sum(&totals, &ranks.term(), empty))
        })?;
        Ok(sums)
    }

    /// The greatest of each bin's real `values`, or else the least. NaN wins, and +0 is greater than −0. An empty bin
    /// gives the value that loses to every other.
    pub fn extremes(&self, values: &Term, greatest: bool) -> Result<Tensor> {
        if values.dtype().is_storage_only() {
            let (dtype, wide) = (values.dtype(), self.extremes(&values.widened(), greatest)?);
            return wide.map(|x| if dtype.is_float() { x } else { x.clamped_to(dtype) }.cast(dtype)).eval();
        }
        let (dtype, values) = (values.dtype(), self.light(values)?);
        let word = if dtype.size() <= 4 { DType::U32 } else { DType::U64 };
        let top_bit = (1_u64 << (8 * word.size() - 1)) as f64;
        let (none, sign) = (Term::constant(word, 0.0), Term::constant(word, top_bit));
        // Keys are unsigned, and the winner has the greatest. Each of these steps is its own inverse.
        let directed = |key: Term| if greatest { key } else { !key };
        if !dtype.is_float() {
            let shifted = |bits: Term| if dtype.kind() == DTypeKind::Signed { bits ^ &sign } else { bits };
            let keys = self.tally(Fold::Max, directed(shifted(values.cast(word))))?;
            return keys.map(|key| shifted(directed(key)).cast(dtype)).materialize();
        }
        let flips = |is_negative: Term| is_negative.select(!none.clone(), &sign);
        let key = directed(values.bitcast(word) ^ flips(values.sign_bit()));
        let keys = self.tally(Fold::Max, values.is_nan().select(!none.clone(), key))?;
        let loser = values.like(if greatest { f64::NEG_INFINITY } else { f64::INFINITY });
        let value = |key: Term| (&key ^ flips(key.less(&sign))).bitcast(dtype);
        keys.map(|key| key.equal(0.0).select(loser, value(directed(key)))).eval()
    }
}
