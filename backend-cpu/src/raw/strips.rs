//! Splits a dense array into strips of columns, which interleave in memory and so cannot be subslices.
//!
//! The proof: [`Strips::new`] borrows the whole array. Different strip numbers differ in their outer index or in their
//! columns, so they share no element; and iterating or splitting hands out each number once. A [`Strip`] splits into
//! disjoint rows, and lends its rows only under a borrow of itself.

use std::marker::PhantomData;
use std::ops::Range;
use std::slice;

use crate::parallel::{SplitOff, piece};

/// Some of the strips of `[outer, length, inner]`: for each outer index, the columns `0..inner` cut into `width`s.
pub struct Strips<'a, T> {
    array: *mut T,
    length: usize,
    inner: usize,
    width: usize,
    numbers: Range<usize>,
    borrow: PhantomData<&'a mut [T]>,
}

/// Rows of `width` elements that start `pitch` apart, where `width <= pitch`.
pub struct Strip<'a, T> {
    first: *mut T,
    height: usize,
    width: usize,
    pitch: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: it stands for exclusive references to elements.
unsafe impl<T: Send> Send for Strips<'_, T> {}
// SAFETY: it stands for exclusive references to elements.
unsafe impl<T: Send> Send for Strip<'_, T> {}

impl<'a, T> Strips<'a, T> {
    pub fn new(array: &'a mut [T], [outer, length, inner]: [usize; 3], width: usize) -> Self {
        assert!(!array.is_empty() && outer.saturating_mul(length).saturating_mul(inner) == array.len());
        let (width, borrow) = (width.min(inner), PhantomData);
        Self { array: array.as_mut_ptr(), length, inner, width, numbers: 0..outer * inner.div_ceil(width), borrow }
    }
}

impl<'a, T> Iterator for Strips<'a, T> {
    type Item = Strip<'a, T>;

    #[inline]
    fn next(&mut self) -> Option<Strip<'a, T>> {
        let (number, across) = (self.numbers.next()?, self.inner.div_ceil(self.width));
        let columns = piece(number % across, self.width, self.inner);
        let first = self.array.wrapping_add(number / across * self.length * self.inner + columns.start);
        Some(Strip { first, height: self.length, width: columns.len(), pitch: self.inner, borrow: PhantomData })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.numbers.size_hint()
    }
}

impl<T> ExactSizeIterator for Strips<'_, T> {}

impl<T: Send> SplitOff for Strips<'_, T> {
    fn split_off(&mut self, at: usize) -> Self {
        let later = self.numbers.start + at.min(self.numbers.len())..self.numbers.end;
        self.numbers.end = later.start;
        Self { numbers: later, ..*self }
    }
}

impl<T> Strip<'_, T> {
    pub fn height(&self) -> usize {
        self.height
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// The elements from the start of one row to that of the next.
    pub fn pitch(&self) -> usize {
        self.pitch
    }

    #[inline(always)]
    pub fn row(&self, index: usize) -> &[T] {
        assert!(index < self.height);
        // SAFETY: the row is in this strip.
        unsafe { slice::from_raw_parts(self.first.add(index * self.pitch), self.width) }
    }

    /// The `N` rows from `top` on.
    #[inline(always)]
    pub fn rows_mut<const N: usize>(&mut self, top: usize) -> [&mut [T]; N] {
        assert!(top.saturating_add(N) <= self.height);
        // SAFETY: the rows are in this strip, and are apart since `width <= pitch`.
        std::array::from_fn(|row| unsafe {
            slice::from_raw_parts_mut(self.first.add((top + row) * self.pitch), self.width)
        })
    }

    /// The strip's only column, if that is contiguous.
    #[inline(always)]
    pub fn as_column_mut(&mut self) -> Option<&mut [T]> {
        // SAFETY: with a pitch of 1, the rows are single elements that follow one another.
        (self.pitch == 1).then(|| unsafe { slice::from_raw_parts_mut(self.first, self.height) })
    }
}

/// Splits between rows.
impl<T: Send> SplitOff for Strip<'_, T> {
    fn split_off(&mut self, at: usize) -> Self {
        assert!(at < self.height);
        let later = Self { first: self.first.wrapping_add(at * self.pitch), height: self.height - at, ..*self };
        self.height = at;
        later
    }
}
