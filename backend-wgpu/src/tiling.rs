//! Cuts work into tiles, so that each operand's part fits one binding and 32-bit indices are enough.

use std::ops::Range;

use ndkeel_core::Result;

use crate::limits::BufferLimits;
use crate::view::{AxisList, DeviceView, ViewLayout};

/// The most elements of a tile.
pub const MAX_ELEMENTS: usize = 1 << 30;
/// Long axes are cut at multiples of this, so that packs stay aligned.
const ALIGNMENT: usize = 256;

/// Equal tiles that cover a shape, but for those at its far edges.
pub struct Tiling {
    shape: AxisList,
    pub tile: AxisList,
}

/// One tile: a range along each of the leading axes.
#[derive(Clone)]
pub struct TileRanges(pub AxisList<Range<usize>>);

impl TileRanges {
    pub fn narrow(&self, layout: &mut ViewLayout) {
        self.0.iter().enumerate().for_each(|(axis, range)| layout.narrow(axis, range.clone()));
    }

    pub fn of(&self, view: &DeviceView) -> DeviceView {
        view.changed(|layout| self.narrow(layout))
    }
}

impl BufferLimits {
    /// Cuts `shape` into tiles of at most `most` elements, in which each operand fits a binding. The shape of every
    /// operand begins with `shape`, and its further axes are not cut.
    pub fn tiling(&self, shape: &[usize], operands: &[&DeviceView], most: usize) -> Result<Tiling> {
        let mut tiling = Tiling { shape: shape.into(), tile: shape.into() };
        operands.iter().try_for_each(|operand| self.fit(&mut tiling, operand))?;
        tiling.limit(0..shape.len(), most);
        Ok(tiling)
    }

    /// Shrinks the tiles for one more operand, along the axes on which it is not broadcast.
    pub fn fit(&self, tiling: &mut Tiling, operand: &DeviceView) -> Result<()> {
        tiling
            .fit(&operand.layout, operand.element.size, self.max_operand_bytes())
            .map_err(|bytes| self.past_binding(bytes))
    }
}

impl Tiling {
    /// Halves the axis that spans most until the operand fits. Fails with the bytes that one element of the tiled
    /// shape spans.
    fn fit(&mut self, operand: &ViewLayout, element_size: usize, limit: usize) -> Result<(), usize> {
        let mut part = operand.clone();
        loop {
            part.shape[..self.tile.len()].copy_from_slice(&self.tile);
            let bytes = part.extent().len() * element_size;
            if bytes <= limit {
                return Ok(());
            }
            let span = |axis: &usize| (self.tile[*axis] - 1) * part.strides[*axis].unsigned_abs();
            self.halve((0..self.tile.len()).filter(|axis| span(axis) > 0).max_by_key(span).ok_or(bytes)?);
        }
    }

    /// Leaves at most `most` elements across some axes. The outer ones are cut first, which keeps runs in memory long.
    pub fn limit(&mut self, axes: Range<usize>, most: usize) {
        let size = |tile: &[usize]| tile[axes.clone()].iter().fold(1, |size, &len| len.saturating_mul(size));
        for axis in axes.clone() {
            while self.tile[axis] > 1 && size(&self.tile) > most {
                self.halve(axis);
            }
        }
    }

    fn halve(&mut self, axis: usize) {
        let half = self.tile[axis].div_ceil(2);
        self.tile[axis] = if half > ALIGNMENT { half.next_multiple_of(ALIGNMENT) } else { half };
    }

    fn count_along(&self, axis: usize) -> usize {
        self.shape[axis].div_ceil(self.tile[axis])
    }

    /// How many tiles there are across some axes.
    pub fn count(&self, axes: Range<usize>) -> usize {
        axes.map(|axis| self.count_along(axis)).product()
    }

    /// The tiles, in row-major order.
    pub fn tiles(&self) -> impl Iterator<Item = TileRanges> {
        let rank = self.shape.len();
        (0..self.count(0..rank)).map(move |number| {
            let range = |axis: usize| {
                let start = number / self.count(axis + 1..rank) % self.count_along(axis) * self.tile[axis];
                start..self.shape[axis].min(start + self.tile[axis])
            };
            TileRanges((0..rank).map(range).collect())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn whole(shape: &[usize]) -> Tiling {
        Tiling { shape: shape.into(), tile: shape.into() }
    }

    #[test]
    fn tiles_of_opposite_layouts_fit_and_cover_everything_once() {
        let rows = ViewLayout::dense(5, &[700, 900]);
        let columns = ViewLayout { offset: 699, shape: rows.shape.clone(), strides: [-1, 700][..].into() };
        let mut tiling = whole(&rows.shape);
        for layout in [&rows, &columns] {
            tiling.fit(layout, 4, 100_000).unwrap();
        }
        let mut visits = vec![0; 700 * 900];
        for tile in tiling.tiles() {
            for mut layout in [rows.clone(), columns.clone()] {
                tile.narrow(&mut layout);
                assert!(layout.extent().len() * 4 <= 100_000);
            }
            tile.0[0].clone().for_each(|i| tile.0[1].clone().for_each(|j| visits[i * 900 + j] += 1));
        }
        assert!(visits.iter().all(|&count| count == 1));
    }

    #[test]
    fn a_batch_element_that_cannot_be_cut_reports_its_size() {
        assert_eq!(whole(&[3]).fit(&ViewLayout::dense(0, &[3, 100, 100]), 4, 39_999), Err(40_000));
    }

    #[test]
    fn a_broadcast_shape_of_any_size_is_limited() {
        let mut tiling = whole(&[1 << 40, 1 << 40, 3]);
        tiling.limit(0..3, MAX_ELEMENTS);
        assert_eq!(tiling.tile[..], [1, 1 << 28, 3]);
    }
}
