//! Products of sparse matrices with dense ones. Tasks take the rows that end in equal parts of the matrix's path.

use std::ops::Range;

use bytemuck::Pod;
use ndkeel_core::backend::Offer;
use ndkeel_core::backend::job::SparseMatmul;
use ndkeel_core::{DType, Result};

use super::field::Field;
use crate::dispatch::with_type;
use crate::parallel::{SplitOff, for_each_part};
use crate::raw::{DenseOutput, Input};

/// The entries that are added in order. Longer rows are halved, for pairwise accuracy.
const RUN: usize = 64;
/// The columns of a dense matrix that are summed at once.
const WIDTH: usize = 16;

pub fn sparse_matmul(
    job: &SparseMatmul,
    values: Input,
    indices: Input,
    offsets: Input,
    tile_rows: Input,
    dense: Input,
    out: DenseOutput,
) -> Result<Offer> {
    let (offsets, tile_rows, n) = (offsets.elements::<usize>(), tile_rows.elements::<usize>(), job.out.shape()[1]);
    with_type!(out.dtype, T in floats => {
        let (values, dense) = (values.elements::<T>(), dense.elements::<T>());
        by_tiles(job, tile_rows, out, &|first, out| match job.indices.dtype() == DType::I32 {
            true => Product::<T, u32> { values, indices: indices.elements(), dense, n }.write(&offsets[first..], out),
            false => Product::<T, u64> { values, indices: indices.elements(), dense, n }.write(&offsets[first..], out),
        })
    })
}

/// `write` gets the number of a row, and some rows of `out` from that one on.
fn by_tiles(
    job: &SparseMatmul,
    tile_rows: &[usize],
    out: DenseOutput,
    write: &(dyn Fn(usize, DenseOutput) + Sync),
) -> Result<Offer> {
    let [rows, n] = job.out.dims();
    let task = |_, tiles: Tiles| {
        write(tiles.rows.start, tiles.out);
        Ok(())
    };
    let tiles = Tiles { tile_rows, rows: 0..rows, out };
    for_each_part(tile_rows.len() - 1, SparseMatmul::TILE * (3 + n), tiles, &task).map(|()| Offer::Taken)
}

/// The rows that end in some tiles.
struct Tiles<'a> {
    tile_rows: &'a [usize],
    rows: Range<usize>,
    out: DenseOutput<'a>,
}

impl SplitOff for Tiles<'_> {
    fn split_off(&mut self, at: usize) -> Self {
        let middle = self.tile_rows[at].clamp(self.rows.start, self.rows.end);
        let (out, rows) = (self.out.split_off(middle - self.rows.start), middle..self.rows.end);
        self.rows.end = middle;
        Self { tile_rows: &self.tile_rows[at..], rows, out }
    }
}

struct Product<'a, T, I> {
    values: &'a [T],
    indices: &'a [I],
    dense: &'a [T],
    n: usize,
}

impl<T: Field, I: Pod + TryInto<usize>> Product<'_, T, I> {
    fn write(&self, offsets: &[usize], out: DenseOutput) {
        for (row, ends) in out.into_elements::<T>().chunks_exact_mut(self.n).zip(offsets.windows(2)) {
            let end = ends[1].min(self.values.len());
            let entries = ends[0].min(end)..end;
            if let [only] = row {
                [*only] = self.sums(entries, 0, 1);
                continue;
            }
            for (first, part) in (0..).step_by(WIDTH).zip(row.chunks_mut(WIDTH)) {
                part.copy_from_slice(&self.sums::<WIDTH>(entries.clone(), first, part.len())[..part.len()]);
            }
        }
    }

    /// The sums over some `entries`, for `width` columns from the `first` on.
    #[inline(always)]
    fn sums<const N: usize>(&self, entries: Range<usize>, first: usize, width: usize) -> [T; N] {
        if entries.len() > RUN {
            return self.sums_by_halves(entries, first, width);
        }
        let (mut sums, inner) = ([T::zeroed(); N], self.dense.len() / self.n);
        for (&value, &index) in self.values[entries.clone()].iter().zip(&self.indices[entries]) {
            let factors = &self.dense[index.try_into().unwrap_or(0).min(inner - 1) * self.n + first..][..width];
            sums.iter_mut().zip(factors).for_each(|(sum, &factor)| *sum += value * factor);
        }
        sums
    }

    fn sums_by_halves<const N: usize>(&self, entries: Range<usize>, first: usize, width: usize) -> [T; N] {
        let middle = entries.start.midpoint(entries.end);
        let [earlier, later] =
            [entries.start..middle, middle..entries.end].map(|half| self.sums::<N>(half, first, width));
        std::array::from_fn(|column| earlier[column] + later[column])
    }
}
