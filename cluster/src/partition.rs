//! How rows are shared out among ranks.

use std::ops::Range;

/// Where each part starts, and where the last one ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partition(Vec<usize>);

impl Partition {
    pub fn even(total: usize, parts: usize) -> Self {
        Self((0..=parts).map(|part| even_start(total, parts, part)).collect())
    }

    /// Parts of these lengths. A total that overflows saturates, for `check_shape` to refuse.
    pub fn of_lengths(lengths: impl IntoIterator<Item = usize>) -> Self {
        let ends = lengths.into_iter().scan(0usize, |end, len| {
            *end = end.saturating_add(len);
            Some(*end)
        });
        Self(std::iter::once(0).chain(ends).collect())
    }

    /// How a result of `total` rows is split: like this if it has as many, and otherwise evenly.
    pub fn resized(&self, total: usize) -> Self {
        if total == self.total() { self.clone() } else { Self::even(total, self.parts()) }
    }

    pub fn total(&self) -> usize {
        self.0[self.parts()]
    }

    pub fn of(&self, part: usize) -> Range<usize> {
        self.spanned_by(part..part + 1)
    }

    /// The rows of several parts, of which those past the last are empty.
    pub fn spanned_by(&self, parts: Range<usize>) -> Range<usize> {
        self.0[parts.start.min(self.parts())]..self.0[parts.end.min(self.parts())]
    }

    fn parts(&self) -> usize {
        self.0.len() - 1
    }
}

/// The first row of an even part. The earlier parts take the rows that are left over.
pub fn even_start(total: usize, parts: usize, part: usize) -> usize {
    total / parts * part + part.min(total % parts)
}

/// `shape`, with this many rows.
pub fn with_rows(shape: &[usize], rows: usize) -> Vec<usize> {
    std::iter::once(rows).chain(shape.iter().skip(1).copied()).collect()
}

/// The elements in one row.
pub fn row_len(shape: &[usize]) -> usize {
    shape.iter().skip(1).product()
}
