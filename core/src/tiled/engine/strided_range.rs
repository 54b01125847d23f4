//! The part of a host array that one tile holds.

use std::ops::Range;

/// Equally long runs of consecutive positions, equally far apart. The runs do not overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StridedRange {
    first: usize,
    runs: usize,
    len: usize,
    stride: usize,
}

impl StridedRange {
    pub fn contiguous(first: usize, len: usize) -> Self {
        Self { first, runs: 1, len, stride: len }
    }

    /// `runs` runs of `len`, whose starts are `stride` apart. Runs that touch are merged.
    pub fn strided(first: usize, runs: usize, len: usize, stride: usize) -> Self {
        if runs <= 1 || len == 0 || stride <= len {
            Self::contiguous(first, runs * len)
        } else {
            Self { first, runs, len, stride }
        }
    }

    pub fn size(self) -> usize {
        self.runs * self.len
    }

    pub fn is_contiguous(self) -> bool {
        self.runs == 1
    }

    /// One past the last position.
    pub fn end(self) -> usize {
        self.first + (self.runs - 1) * self.stride + self.len
    }

    pub fn runs(self) -> impl Iterator<Item = Range<usize>> {
        (0..self.runs).map(move |run| self.first + run * self.stride).map(move |start| start..start + self.len)
    }

    /// The bytes of these elements, in an array that starts `offset` elements into its storage.
    pub fn in_bytes(self, offset: usize, size: usize) -> Self {
        Self { first: (offset + self.first) * size, len: self.len * size, stride: self.stride * size, ..self }
    }

    /// Parts of at most `most` positions, in order.
    pub fn pieces(self, most: usize) -> impl Iterator<Item = Self> {
        let len = most.min(self.len).max(1);
        let runs = (most / len).max(1);
        (0..self.runs).step_by(runs).flat_map(move |run| {
            (0..self.len).step_by(len).map(move |skipped| {
                let first = self.first + run * self.stride + skipped;
                Self::strided(first, runs.min(self.runs - run), len.min(self.len - skipped), self.stride)
            })
        })
    }

    /// Whether the ranges provably share no position: one ends before the other starts, or they are different columns.
    pub fn is_disjoint_from(self, other: Self) -> bool {
        let (low, high) = if self.first <= other.first { (self, other) } else { (other, self) };
        let interleave = || {
            let shift = (high.first - low.first) % low.stride;
            low.len <= shift && shift + high.len <= low.stride
        };
        low.end() <= high.first || ((high.is_contiguous() || high.stride == low.stride) && interleave())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn small_ranges() -> Vec<StridedRange> {
        let shapes = [(1, 0, 0), (1, 1, 1), (1, 7, 7), (3, 1, 4), (3, 2, 4), (2, 3, 4), (4, 2, 5)];
        (0..9)
            .flat_map(|first| shapes.map(|(runs, len, stride)| StridedRange::strided(first, runs, len, stride)))
            .collect()
    }

    fn positions(range: StridedRange) -> Vec<usize> {
        range.runs().flatten().collect()
    }

    #[test]
    fn ranges_that_count_as_disjoint_share_no_position() {
        for (a, b) in small_ranges().into_iter().flat_map(|a| small_ranges().into_iter().map(move |b| (a, b))) {
            let share = positions(a).iter().any(|position| positions(b).contains(position));
            assert!(!(a.is_disjoint_from(b) && share), "{a:?} and {b:?}");
        }
        assert!(StridedRange::strided(0, 3, 2, 4).is_disjoint_from(StridedRange::strided(2, 3, 2, 4)));
    }

    #[test]
    fn pieces_make_up_the_whole_in_order() {
        for (range, most) in small_ranges().into_iter().flat_map(|range| (1..9).map(move |most| (range, most))) {
            assert!(range.pieces(most).all(|piece| piece.size() <= most));
            assert_eq!(range.pieces(most).flat_map(positions).collect::<Vec<_>>(), positions(range));
        }
    }
}
