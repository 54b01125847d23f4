//! An expression as the values of a filter.

use super::compile::Fusion;
use super::lazy::Lazy;
use crate::backend::job::{Correlate, Outside};
use crate::base::{Dims, Result, coalesce};
use crate::runtime::Tensor;

impl Lazy {
    /// Offers the backend a [`Correlate`] job on these values, and says whether it was taken.
    pub fn offer_correlate(&self, weights: &Tensor, origins: &[isize], outside: Outside, out: &Tensor) -> Result<bool> {
        let (compiled, mut layouts) = self.compile_over(Fusion::Elementwise)?;
        // Each axis as its weights, its origin and its results.
        let mut axes: Vec<_> = (0..out.rank()).map(|it| (weights.shape()[it], origins[it], out.shape()[it])).collect();
        let is_batch: Vec<_> = axes.iter().zip(&self.shape).map(|(axis, &len)| *axis == (1, 0, len)).collect();
        let mut start = 0;
        for run in is_batch.chunk_by(|a, b| a & b) {
            let merged = if run[0] { coalesce(&mut layouts, start..start + run.len()) } else { 1 };
            if run[0] {
                axes.splice(start..start + run.len(), layouts[0].shape[start..][..merged].iter().map(|&n| (1, 0, n)));
            }
            start += merged;
        }
        while axes.len() < 2 {
            axes.insert(0, (1, 0, 1));
            layouts.iter_mut().for_each(|layout| *layout = layout.insert_axis(0));
        }
        let (taps, origins, shape): (Dims, Vec<_>, Dims) = axes.into_iter().collect();
        compiled.bind(&layouts, |values| {
            let (weights, origins, out) = (weights.view_shaped(&taps)?, &origins[..], out.view_shaped(&shape)?);
            self.device.offer("filter in tiles", |backend, memory| {
                backend.correlate(&Correlate { values, weights, origins, outside, out, memory })
            })
        })
    }
}
