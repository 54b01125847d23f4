//! An array seen as the lanes along which a sort or a transform works.

use std::ops::Range;

use super::host_array::HostArray;
use super::strided_range::StridedRange;

/// An array seen as `[outer, pitch, inner]`. A lane is the first `len` positions of the middle axis, and lanes are
/// numbered in row-major order over the other two.
#[derive(Clone)]
pub struct Lanes<'a> {
    pub array: HostArray<'a>,
    pub outer: usize,
    pub len: usize,
    pub inner: usize,
    pitch: usize,
}

impl<'a> Lanes<'a> {
    pub fn new(array: &HostArray<'a>, [outer, len, inner]: [usize; 3]) -> Self {
        Self { array: array.clone(), outer, len, inner, pitch: len }
    }

    /// The lanes that run over these neighbouring axes.
    pub fn along(array: &HostArray<'a>, axes: Range<usize>) -> Self {
        let parts = [0..axes.start, axes.clone(), axes.end..array.shape.len()];
        Self::new(array, parts.map(|axes| array.shape[axes].iter().product()))
    }

    /// Only the first `len` positions of each lane.
    pub fn shortened(&self, len: usize) -> Self {
        Self { len: len.min(self.len), ..self.clone() }
    }

    pub fn count(&self) -> usize {
        self.outer * self.inner
    }

    /// The range of some positions of some lanes, which must have the same outer index.
    pub fn range_of(&self, lanes: &Range<usize>, positions: &Range<usize>) -> StridedRange {
        let first = (lanes.start / self.inner * self.pitch + positions.start) * self.inner + lanes.start % self.inner;
        StridedRange::strided(first, positions.len(), lanes.len(), self.inner)
    }

    /// The first of these lanes that make one range: all the lanes of some outer indices, or some lanes of one.
    pub(super) fn cut(&self, lanes: Range<usize>) -> Range<usize> {
        let len = match lanes.start % self.inner {
            0 if lanes.len() >= self.inner => lanes.len() / self.inner * self.inner,
            skipped => lanes.len().min(self.inner - skipped),
        };
        lanes.start..lanes.start + len
    }

    /// The range of lanes that were [cut](Self::cut), and its shape.
    pub(super) fn tile(&self, lanes: &Range<usize>) -> (StridedRange, [usize; 3]) {
        if lanes.len() <= self.inner {
            return (self.range_of(lanes, &(0..self.len)), [1, self.len, lanes.len()]);
        }
        let outer = lanes.len() / self.inner;
        let range =
            StridedRange::strided(lanes.start * self.pitch, outer, self.len * self.inner, self.pitch * self.inner);
        (range, [outer, self.len, self.inner])
    }
}
