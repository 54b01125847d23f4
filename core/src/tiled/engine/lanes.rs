//! Passes that work along some axes of an array, and so may cut it across all the others.

use std::ops::Range;

use super::{Host, Region, Run};
use crate::base::Result;
use crate::runtime::Tensor;

/// An array seen as `[outer, pitch, inner]`. A lane is the first `len` positions of the middle axis, and lanes are
/// numbered in row-major order over the other two.
#[derive(Clone)]
pub struct Lanes<'a> {
    pub host: Host<'a>,
    pub outer: usize,
    pub len: usize,
    pub inner: usize,
    pitch: usize,
}

impl<'a> Lanes<'a> {
    pub fn new(host: &Host<'a>, [outer, len, inner]: [usize; 3]) -> Self {
        Self { host: host.clone(), outer, len, inner, pitch: len }
    }

    /// Each lane takes in these neighbouring axes.
    pub fn along(host: &Host<'a>, axes: Range<usize>) -> Self {
        let parts = [0..axes.start, axes.clone(), axes.end..host.shape.len()];
        Self::new(host, parts.map(|axes| host.shape[axes].iter().product()))
    }

    /// Only the first `len` positions of each lane.
    pub fn shortened(&self, len: usize) -> Self {
        Self { len: len.min(self.len), ..self.clone() }
    }

    pub fn count(&self) -> usize {
        self.outer * self.inner
    }

    /// Some positions of some lanes, which have the same outer index.
    pub fn region(&self, lanes: &Range<usize>, positions: &Range<usize>) -> Region {
        let first = (lanes.start / self.inner * self.pitch + positions.start) * self.inner + lanes.start % self.inner;
        Region::strided(first, positions.len(), lanes.len(), self.inner)
    }

    /// As many of these lanes as make one region: all those of some outer indices, or some of those of one.
    fn cut(&self, lanes: Range<usize>) -> Range<usize> {
        let len = match lanes.start % self.inner {
            0 if lanes.len() >= self.inner => lanes.len() / self.inner * self.inner,
            skipped => lanes.len().min(self.inner - skipped),
        };
        lanes.start..lanes.start + len
    }

    /// The region of lanes that were [cut](Self::cut), and its shape.
    fn tile(&self, lanes: &Range<usize>) -> (Region, [usize; 3]) {
        if lanes.len() <= self.inner {
            return (self.region(lanes, &(0..self.len)), [1, self.len, lanes.len()]);
        }
        let outer = lanes.len() / self.inner;
        let region = Region::strided(lanes.start * self.pitch, outer, self.len * self.inner, self.pitch * self.inner);
        (region, [outer, self.len, self.inner])
    }
}

impl Run<'_> {
    /// Turns each lane of `input` into the lane of the same number in each output. `compute` gets the numbers and
    /// `[lanes, len]`, and the pass needs `fixed` bytes plus `each` for a lane.
    pub fn map_lanes(
        &self,
        stage: &'static str,
        (fixed, each): (f64, f64),
        input: &Lanes,
        outputs: &[Lanes],
        compute: impl Fn(&Range<usize>, Tensor) -> Result<Vec<Tensor>>,
    ) -> Result<()> {
        let width = self.tile_len(fixed, each);
        self.in_long_runs(width, input, outputs, |input, outputs| {
            let plan = |most| {
                let lanes = outputs.iter().fold(input.cut(most), |lanes, output| output.cut(lanes));
                let (region, shape) = input.tile(&lanes);
                (lanes.len(), vec![input.host.fetch(region, &shape)])
            };
            self.pass(stage, input.count(), width, &plan, &mut |lanes, tiles| {
                let results = compute(&lanes, tiles[0].transposed().reshape(&[lanes.len(), input.len])?)?;
                let parcels = results.into_iter().zip(outputs).map(|(result, output)| {
                    let (region, [outer, len, inner]) = output.tile(&lanes);
                    output.host.parcel(region, &result.reshape(&[outer, inner, len])?.transposed())
                });
                parcels.collect()
            })
        })
    }
}
