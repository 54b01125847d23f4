//! Matrices in host memory, for the jobs that do not fit the device.

use std::marker::PhantomData;

use bytemuck::Pod;
use memmap2::MmapMut;
use ndkeel::backend::ask_for_huge_pages;
use ndkeel::ndarray::{ArrayView2, ArrayViewMut2};
use ndkeel::{Error, ErrorKind, Result};
use rayon::prelude::*;

/// A row-major matrix in host memory. Like NumPy's arrays it lies on huge pages, because tens of gigabytes are slow to
/// fault in 4 KiB at a time.
pub struct HostMatrix<T> {
    pages: MmapMut,
    shape: [usize; 2],
    element: PhantomData<T>,
}

impl<T: Pod + Send + Sync> HostMatrix<T> {
    /// A matrix of zeros, whose pages are not touched yet.
    pub fn zeros(rows: usize, columns: usize) -> Result<Self> {
        let pages =
            MmapMut::map_anon(rows.saturating_mul(columns).saturating_mul(size_of::<T>())).map_err(|error| {
                Error::new(
                    ErrorKind::OutOfMemory,
                    format!("the host has no room for {rows}×{columns} elements: {error}"),
                )
            })?;
        ask_for_huge_pages(&raw const *pages);
        Ok(Self { pages, shape: [rows, columns], element: PhantomData })
    }

    /// A matrix whose rows `fill` writes, given their numbers, on all cores.
    pub fn generate(rows: usize, columns: usize, fill: impl Fn(usize, &mut [T]) + Sync) -> Result<Self> {
        let mut matrix = Self::zeros(rows, columns)?;
        matrix.rows_mut().enumerate().for_each(|(number, row)| fill(number, row));
        Ok(matrix)
    }

    /// The rows and the columns.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// A view that a tiled call can read.
    pub fn view(&self) -> ArrayView2<'_, T> {
        ArrayView2::from_shape(self.shape, bytemuck::cast_slice(&self.pages)).expect("allocated for this shape")
    }

    /// A view that a tiled call can write.
    pub fn view_mut(&mut self) -> ArrayViewMut2<'_, T> {
        ArrayViewMut2::from_shape(self.shape, bytemuck::cast_slice_mut(&mut self.pages))
            .expect("allocated for this shape")
    }

    /// A parallel iterator over the rows.
    pub fn rows(&self) -> impl IndexedParallelIterator<Item = &[T]> {
        bytemuck::cast_slice::<u8, T>(&self.pages).par_chunks(self.shape[1])
    }

    /// A parallel iterator over the rows, for changing them.
    pub fn rows_mut(&mut self) -> impl IndexedParallelIterator<Item = &mut [T]> {
        bytemuck::cast_slice_mut::<u8, T>(&mut self.pages).par_chunks_mut(self.shape[1])
    }
}
