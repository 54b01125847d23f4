//! Counting and summing by bins.

use super::Tensor;
use crate::expr::Term;
use crate::{DType, Result};

impl Tensor {
    /// How often each of `0..len` occurs among these integers, of which the greatest is `used - 1`.
    pub fn bin_counts(&self, used: usize, len: usize) -> Result<Self> {
        let counts = Self::filled(self.device(), DType::I64, &[len], 0.0)?;
        let sorted = self.index_keys(used)?.sorted_elements()?;
        let bins = Term::position().cast(sorted.dtype).eval(self.device(), &[used])?;
        let ends = sorted.count_before(&bins, true)?.pad_with_value(&[(1, 0)], Term::count(0))?;
        counts.narrow(0, 0, used).write(ends.narrow(0, 1, used).term() - ends.narrow(0, 0, used).term())?;
        Ok(counts)
    }

    /// Likewise, the sum of their `weights`, as `dtype`.
    pub fn bin_sums(&self, len: usize, weights: &Self, dtype: DType) -> Result<Self> {
        let sums = Self::filled(self.device(), dtype, &[len], 0.0)?;
        sums.scatter_add(&self.flatten()?, 0, &weights.map(|weight| weight.cast(dtype)).materialize()?.flatten()?)?;
        Ok(sums)
    }

    /// How many elements lie from each of the ascending `edges` up to the next. The last bin includes its end.
    pub fn histogram_counts(&self, edges: &Self) -> Result<Self> {
        let (sorted, bins) = (self.sorted_elements()?, edges.size() - 1);
        let below = sorted.count_before(&edges.narrow(0, 0, bins), false)?;
        let up_to_end = sorted.count_before(&edges.narrow(0, bins, 1), true)?;
        Self::concat(&[below, up_to_end], 0)?.differences(0)
    }

    /// Likewise, the sum of their `weights`, as `dtype`.
    pub fn histogram_sums(&self, edges: &Self, weights: &Self, dtype: DType) -> Result<Self> {
        let bins = edges.size() - 1;
        // Slot 0 takes all that lies outside.
        let slots = edges.narrow(0, 0, bins).count_before(self, true)?;
        slots.modify(|slot| self.term().less_equal(edges.at(0, bins).term()).select(slot, 0.0))?;
        Ok(slots.bin_sums(1 + bins, weights, dtype)?.narrow(0, 1, bins))
    }
}
