//! A rank's share of a matrix, in host memory.

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::Pod;
use memmap2::MmapMut;
use ndkeel::Result;
use ndkeel::ndarray::{ArrayView2, ArrayViewMut2};
use rayon::prelude::*;

/// Row-major, and on huge pages: gigabytes are slow to fault in 4 KiB at a time.
pub struct Share<T> {
    pages: MmapMut,
    rows: Range<usize>,
    columns: usize,
    element: PhantomData<T>,
}

impl<T: Pod + Send + Sync> Share<T> {
    pub fn zeros(rows: Range<usize>, columns: usize) -> Result<Self> {
        let pages = MmapMut::map_anon((rows.len() * columns).saturating_mul(size_of::<T>()))?;
        #[cfg(target_os = "linux")]
        let _ = pages.advise(memmap2::Advice::HugePage);
        Ok(Self { pages, rows, columns, element: PhantomData })
    }

    /// Has `value` make each element from its row and its column in the whole matrix.
    pub fn generate(rows: Range<usize>, columns: usize, value: impl Fn(usize, usize) -> T + Sync) -> Result<Self> {
        let mut share = Self::zeros(rows, columns)?;
        share.rows_mut().for_each(|(number, row)| row.iter_mut().zip(0..).for_each(|(x, j)| *x = value(number, j)));
        Ok(share)
    }

    pub fn view(&self) -> ArrayView2<'_, T> {
        ArrayView2::from_shape([self.rows.len(), self.columns], bytemuck::cast_slice(&self.pages))
            .expect("allocated for this shape")
    }

    pub fn view_mut(&mut self) -> ArrayViewMut2<'_, T> {
        ArrayViewMut2::from_shape([self.rows.len(), self.columns], bytemuck::cast_slice_mut(&mut self.pages))
            .expect("allocated for this shape")
    }

    /// Each row with its number in the whole matrix, on all cores.
    pub fn rows(&self) -> impl IndexedParallelIterator<Item = (usize, &[T])> {
        self.rows.clone().into_par_iter().zip(bytemuck::cast_slice(&self.pages).par_chunks(self.columns))
    }

    pub fn rows_mut(&mut self) -> impl IndexedParallelIterator<Item = (usize, &mut [T])> {
        self.rows.clone().into_par_iter().zip(bytemuck::cast_slice_mut(&mut self.pages).par_chunks_mut(self.columns))
    }
}

/// Uniform with mean 0 and variance 1, by SplitMix64 of the position. So any rank can make any element.
pub fn noise(row: usize, column: usize) -> f64 {
    let z = ((row as u64) << 32 | column as u64).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    z.cast_signed() as f64 * (3f64.sqrt() / 2f64.powi(63))
}
