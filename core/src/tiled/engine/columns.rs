//! Sources that store their elements in column-major order, such as Fortran-order files.
//!
//! Reading some rows of one takes a call for each column. Where tiles have too few rows for that, the source is
//! transposed into scratch once, and from then on read from there.

use std::sync::OnceLock;

use super::host::Medium;
use super::{Fetch, Host, Lanes, Run, SHORTEST_RUN};
use crate::base::{Dims, Result};

pub(super) struct Columns<'a> {
    /// The source as it reads in row-major order.
    by_rows: Medium<'a>,
    stored: Host<'a>,
    /// The source's axes, but for those of length 1.
    shape: Dims,
    copy: OnceLock<Host<'static>>,
}

impl<'a> Columns<'a> {
    pub fn new(by_rows: Medium<'a>, stored: Host<'a>, shape: &[usize]) -> Self {
        Self { by_rows, stored, shape: shape.iter().copied().filter(|&len| len != 1).collect(), copy: OnceLock::new() }
    }

    /// The best place to read it from in row-major order.
    pub fn medium(&self) -> &Medium<'a> {
        self.copy.get().map_or(&self.by_rows, |copy| copy.medium())
    }
}

impl<'a> Lanes<'a> {
    /// The same lanes, if they are the columns of a column-major matrix, in which they lie end to end.
    pub(super) fn as_stored(&self) -> Option<Self> {
        let columns = self.host.columns().filter(|columns| *columns.shape == [self.len, self.inner])?;
        Some(Self::new(&columns.stored, [self.inner, self.len, 1]))
    }
}

impl Run<'_> {
    /// Makes a row-major copy of a column-major source, if fetches like this one would read it in short runs.
    pub(super) fn prepare_for(&self, Fetch { from, regions, .. }: &Fetch) -> Result<()> {
        let Some(columns) = from.columns().filter(|columns| columns.copy.get().is_none()) else { return Ok(()) };
        let (shape, size) = (&columns.shape, columns.stored.size());
        let is_short = |len: usize| len > 0 && len / (size / shape[0]) < SHORTEST_RUN;
        if !regions.first().is_some_and(|&region| is_short(from.read_len(region))) {
            return Ok(());
        }
        // Each pass brings one more axis from the back to its place.
        let place = |from: &Host, axis: usize| -> Result<Host<'static>> {
            let (placed, to) = (shape[..axis].iter().product(), self.scratch(from.dtype, &[size])?);
            self.transpose(from, &to, [placed, size / placed / shape[axis], shape[axis]]).map(|()| to)
        };
        let copy = (1..shape.len() - 1).try_fold(place(&columns.stored, 0)?, |from, axis| place(&from, axis))?;
        columns.copy.get_or_init(|| copy);
        Ok(())
    }
}
