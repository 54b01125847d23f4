//! Ranks only a few candidates for each query, and proves that they hold its neighbours.
//!
//! A filter bounds the exact key of every row that is no candidate. If that bound lies above the `k`th exact key among
//! the candidates, no such row can be a neighbour, or tie with one.

use super::points::Points;
use super::ranking::{Ranking, in_tiles};
use crate::base::{DType, Result};
use crate::graph::{Lazy, Term};
use crate::runtime::Tensor;

/// Data, prepared for picking candidates.
pub(super) trait Filter: Send + Sync {
    /// `count` rows for each query, and the bound for all other rows, of shape `[queries, 1]`. For distances it bounds
    /// their squares. The rows are distinct, unless the bound is −∞ or NaN.
    fn candidates(&self, queries: &Points, count: usize) -> Result<(Tensor, Term)>;

    /// The memory that `candidates` needs, besides a few indices and keys for each candidate.
    fn bytes_per_query(&self) -> usize;
}

impl dyn Filter + '_ {
    /// The nearest `k` of `count` candidates for each query, and the indices of the queries where that is not proved.
    pub fn rank_candidates(
        &self,
        data: &Points,
        queries: &Points,
        k: usize,
        count: usize,
    ) -> Result<(Ranking, Tensor)> {
        let (device, coordinates) = (data.coordinates.device(), &data.coordinates);
        let ranking = Ranking::uninit(device, queries.count(), k)?;
        let unproved = Tensor::uninit(device, DType::Bool, &[queries.count(), 1])?;
        let bytes_per_candidate = coordinates.shape()[1] * coordinates.dtype().size() + 192;
        let bytes_per_query = self.bytes_per_query().saturating_add(count.saturating_mul(bytes_per_candidate));
        in_tiles(queries, bytes_per_query, |start, queries| {
            let (candidates, bound) = self.candidates(queries, count)?;
            // In the order of the data, so that the stable selection below breaks ties by index.
            let candidates = candidates.sort(1, false)?;
            let (keys, positions) = queries.keys(&data.take(&candidates)?)?.top_k(k, 1, false)?;
            unproved
                .narrow(0, start, queries.count())
                .write(!data.is_below(&keys.narrow(1, k - 1, 1).term(), &bound))?;
            ranking.fill(start, &Ranking { keys, rows: candidates.take_along(&positions, 1)? })
        })?;
        Ok((ranking, true_indices(&unproved.at(1, 0).lazy())?))
    }
}

/// The positions at which `flags`, with one axis, are true. Waits for the device.
pub(super) fn true_indices(flags: &Lazy) -> Result<Tensor> {
    let indices = Tensor::uninit(&flags.device, DType::I64, &[flags.count_true()?])?;
    if indices.size() > 0 {
        flags.compress(&Tensor::positions(&flags.device, flags.shape[0], 0)?, &indices)?;
    }
    Ok(indices)
}
