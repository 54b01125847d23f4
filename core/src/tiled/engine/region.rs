//! The part of a host array that one tile holds.

use std::ops::Range;

/// Equally long runs of positions, equally far apart. They do not overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    first: usize,
    runs: usize,
    len: usize,
    stride: usize,
}

impl Region {
    pub fn run(first: usize, len: usize) -> Self {
        Self { first, runs: 1, len, stride: len }
    }

    /// `runs` runs of `len`, whose starts are `stride` apart. Runs that touch are merged.
    pub fn strided(first: usize, runs: usize, len: usize, stride: usize) -> Self {
        if runs <= 1 || len == 0 || stride <= len {
            Self::run(first, runs * len)
        } else {
            Self { first, runs, len, stride }
        }
    }

    pub fn size(self) -> usize {
        self.runs * self.len
    }

    pub fn is_one_run(self) -> bool {
        self.runs == 1
    }

    /// One past its last position.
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

    /// Whether they provably share no position: one ends before the other, or they are different columns.
    pub fn is_apart_from(self, other: Self) -> bool {
        let (low, high) = if self.first <= other.first { (self, other) } else { (other, self) };
        let interleave = || {
            let shift = (high.first - low.first) % low.stride;
            low.len <= shift && shift + high.len <= low.stride
        };
        low.end() <= high.first || ((high.is_one_run() || high.stride == low.stride) && interleave())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn small_regions() -> Vec<Region> {
        let shapes = [(1, 0, 0), (1, 1, 1), (1, 7, 7), (3, 1, 4), (3, 2, 4), (2, 3, 4), (4, 2, 5)];
        (0..9).flat_map(|first| shapes.map(|(runs, len, stride)| Region::strided(first, runs, len, stride))).collect()
    }

    fn positions(region: Region) -> Vec<usize> {
        region.runs().flatten().collect()
    }

    #[test]
    fn regions_that_count_as_apart_share_no_position() {
        for (a, b) in small_regions().into_iter().flat_map(|a| small_regions().into_iter().map(move |b| (a, b))) {
            let share = positions(a).iter().any(|position| positions(b).contains(position));
            assert!(!(a.is_apart_from(b) && share), "{a:?} and {b:?}");
        }
        assert!(Region::strided(0, 3, 2, 4).is_apart_from(Region::strided(2, 3, 2, 4)));
    }

    #[test]
    fn pieces_make_up_the_whole_in_order() {
        for (region, most) in small_regions().into_iter().flat_map(|region| (1..9).map(move |most| (region, most))) {
            assert!(region.pieces(most).all(|piece| piece.size() <= most));
            assert_eq!(region.pieces(most).flat_map(positions).collect::<Vec<_>>(), positions(region));
        }
    }
}
