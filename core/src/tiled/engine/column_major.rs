//! Sources that store their elements in column-major order, such as Fortran-order files.
//!
//! Reading some rows of such a source takes a call for each column. Where tiles have too few rows to pay for that, the
//! source is transposed into scratch once, and from then on read from there.

use super::host_array::HostArray;
use super::lanes::Lanes;
use super::transfer::Fetch;
use super::{Attempt, SHORTEST_RUN};
use crate::base::Result;

impl<'a> Lanes<'a> {
    /// The same lanes, if they are the columns of a column-major matrix, in which they lie end to end.
    pub(super) fn as_stored(&self) -> Option<Self> {
        let columns = self.array.column_major().filter(|columns| *columns.shape == [self.len, self.inner])?;
        Some(Self::new(&columns.stored, [self.inner, self.len, 1]))
    }
}

impl Attempt<'_> {
    /// Makes a row-major copy of a column-major source, if fetches like this one would read it in short runs.
    pub(super) fn transpose_if_scattered(&self, Fetch { from, ranges, .. }: &Fetch) -> Result<()> {
        let Some(columns) = from.column_major().filter(|columns| columns.copy.get().is_none()) else { return Ok(()) };
        let (shape, size) = (&columns.shape, columns.stored.size());
        let is_short = |len: usize| len > 0 && len / (size / shape[0]) < SHORTEST_RUN;
        if !ranges.first().is_some_and(|&range| is_short(from.read_len(range))) {
            return Ok(());
        }
        // Each pass brings one more axis from the back to its place.
        let place = |from: &HostArray, axis: usize| -> Result<HostArray<'static>> {
            let (placed, to) = (shape[..axis].iter().product(), self.scratch(from.dtype, &[size])?);
            self.transpose(from, &to, [placed, size / placed / shape[axis], shape[axis]]).map(|()| to)
        };
        let copy = (1..shape.len() - 1).try_fold(place(&columns.stored, 0)?, |from, axis| place(&from, axis))?;
        columns.copy.get_or_init(|| copy);
        Ok(())
    }
}
