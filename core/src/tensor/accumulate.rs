//! Adding by arrays of indices, without atomics: a sort brings equal indices together, and a tree sums each run.

use super::Tensor;
use crate::expr::Term;
use crate::{DType, Result};

impl Tensor {
    /// These indices into an axis of length `len`, in the type that sorts them fastest.
    pub fn index_keys(&self, len: usize) -> Result<Self> {
        let is_narrowed = self.dtype.size() > 4 && u32::try_from(len).is_ok();
        if is_narrowed { self.map(|index| index.cast(DType::U32)).eval() } else { Ok(self.clone()) }
    }

    /// Adds the slices of `values` along `axis` to those at `indices`, which have one axis and are in range. Only the
    /// last job writes.
    pub fn scatter_add(&self, indices: &Self, axis: usize, values: &Self) -> Result<()> {
        if values.size() == 0 {
            return Ok(());
        }
        let (keys, origins) = indices.index_keys(self.shape()[axis])?.sort_with_indices(0, false)?;
        let sums = values.take(&origins, axis)?;
        drop(origins);
        sums.accumulate_runs(&keys.along(axis, self.rank()), axis)?;
        // A run's total is at its end. The other places are out of range, for the gather and the scatter to skip.
        let is_end = keys.flip(0).run_starts()?.flip(0);
        let places = keys.map(|key| is_end.term().select(key.cast(DType::I64), -1.0)).eval()?;
        let before = self.take(&places, axis)?;
        sums.modify(|sum| before.term() + sum)?;
        self.scatter_slices(&places, axis, &sums)
    }

    /// Turns each run of equal `keys` along `axis` into its running sums, by Brent and Kung's scan: linear work, and
    /// an error that grows with the logarithm of a run's length, whatever the other runs hold.
    fn accumulate_runs(&self, keys: &Self, axis: usize) -> Result<()> {
        let len = self.shape()[axis];
        if len < 2 {
            return Ok(());
        }
        let alternate = |all: &Self, first, count| all.with_layout(all.layout.every_other(axis, first, count));
        // Every other element from `first` on, plus `earlier` where its run began before it.
        let continued = |first: usize, earlier: &Self| -> Term {
            let count = earlier.shape()[axis];
            let own = alternate(self, first, count).term();
            let continues = alternate(keys, first, count).term().equal(alternate(keys, first - 1, count).term());
            continues.select(earlier.term() + &own, own)
        };
        let (odd, even) = (len / 2, (len - 1) / 2);
        let leaders = alternate(self, 0, odd);
        let pairs = continued(1, &leaders).eval(self.device(), leaders.shape())?;
        pairs.accumulate_runs(&alternate(keys, 1, odd), axis)?;
        alternate(self, 1, odd).write(pairs.term())?;
        alternate(self, 2, even).write(continued(2, &pairs.narrow(axis, 0, even)))
    }
}
