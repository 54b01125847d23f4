//! Matrix products, with all three lengths cut into blocks where need be.

use std::ops::Range;

use super::batch::{BlockedPath, ResidentPath, TiledBatch, matrix_size};
use crate::base::{DType, Dims, Number, Result, fail};
use crate::runtime::{Tensor, operation};
use crate::tiled::engine::{AnySink, Attempt, HostArray, StridedRange, bytes, footprint};
use crate::tiled::{Runner, Sink, Source};

/// Smaller blocks would be all overhead.
const SMALLEST_BLOCK: usize = 4;

/// [`Array::matmul`](crate::Array::matmul), in tiles. Neither operand needs to fit the device, nor does the result.
pub fn matmul<T: Number>(
    device: impl Into<Runner>,
    a: &(impl Source<Element = T> + ?Sized),
    b: &(impl Source<Element = T> + ?Sized),
    mut out: &mut (impl Sink<Element = T> + ?Sized),
) -> Result<()> {
    operation("tiled::matmul", &[a.shape(), b.shape()], || {
        call(&device.into(), &HostArray::of(a)?, &HostArray::of(b)?, &mut out)
    })
}

fn call(runner: &Runner, a: &HostArray, b: &HostArray, out: &mut dyn AnySink) -> Result<()> {
    let (is_row, is_column) = (a.shape.len() == 1, b.shape.len() == 1);
    let a = if is_row { a.window(0, &[1, a.size()]) } else { a.clone() };
    let b = if is_column { b.window(0, &[b.size(), 1]) } else { b.clone() };
    let ([m, k], [inner, n]) = (matrix_size(&a)?, matrix_size(&b)?);
    if k != inner {
        fail!(Shape, "the left operand has {k} columns, but the right one has {inner} rows");
    }
    let product: Dims = [(!is_row).then_some(m), (!is_column).then_some(n)].into_iter().flatten().collect();
    let least_room = cost(a.dtype, [SMALLEST_BLOCK; 3]);
    let resident = ResidentPath {
        temporaries: 1.0 + widened_bytes(a.dtype, [1; 3]) / bytes(a.dtype, &[2]),
        peak: &|_| bytes(a.dtype, &[m, n]) + widened_bytes(a.dtype, [m, k, n]),
        compute: &|it, _| Ok(vec![it[0].matmul(&it[1])?]),
    };
    let blocked = BlockedPath {
        least_room,
        peak: &|_| least_room,
        stacks_rows: true,
        compute: &|attempt, it, out| in_blocks(attempt, &it[0], &it[1], &out[0].window(0, &[it[0].shape[0], n])),
    };
    TiledBatch::new(&[&a, &b])?.call(runner, vec![(out, &product)], resident, Some(blocked))
}

fn cost(dtype: DType, [m, k, n]: [usize; 3]) -> f64 {
    let temporaries = bytes(dtype.computed(), &[m, n]) + widened_bytes(dtype, [m, k, n]);
    footprint(bytes(dtype, &[m, k]) + bytes(dtype, &[k, n]), temporaries, bytes(dtype, &[m, n]))
}

/// The copies of both factors and the product that a dtype needs if it is computed in a wider one.
fn widened_bytes(dtype: DType, [m, k, n]: [usize; 3]) -> f64 {
    let copies = [[m, k], [k, n], [m, n]].map(|shape| bytes(dtype.computed(), &shape));
    if dtype.is_storage_only() { copies.iter().sum() } else { 0.0 }
}

fn in_blocks(attempt: &Attempt, a: &HostArray, b: &HostArray, out: &HostArray) -> Result<()> {
    let lengths = [a.shape[0], a.shape[1], b.shape[1]];
    // Halving the longest side leaves blocks that are near cubes, which do the most work for their traffic.
    let mut block = lengths.map(|len| len.max(1));
    while attempt.tile_len(0.0, cost(a.dtype, block) / 2.0) < 2 {
        let Some(longest) = block.iter_mut().max().filter(|len| **len > SMALLEST_BLOCK) else { break };
        *longest = longest.div_ceil(2);
    }
    let [rows, terms, columns] = [0, 1, 2].map(|side| lengths[side].div_ceil(block[side]));
    let terms = terms.max(1);
    let Some(count) = (rows * columns).checked_mul(terms) else {
        fail!(SizeOverflow, "the product takes 2^64 tiles or more");
    };
    let spans = |tile: usize| {
        let numbers = [tile / terms / columns, tile % terms, tile / terms % columns];
        [0, 1, 2].map(|side| numbers[side] * block[side]..lengths[side].min((numbers[side] + 1) * block[side]))
    };
    // A right operand that is a single block is uploaded once.
    let whole_b = (terms * columns == 1).then(|| attempt.load(&b.fetch_all())).transpose()?;
    let fetch = |tile| {
        let [i, l, j] = spans(tile);
        let right = whole_b.is_none().then(|| b.fetch(part(b, &l, &j), &[l.len(), j.len()]));
        std::iter::once(a.fetch(part(a, &i, &l), &[i.len(), l.len()])).chain(right).collect()
    };
    let mut partial: Option<Tensor> = None;
    attempt.pass_fixed("matmul", count, fetch, |tile, blocks| {
        let sum = blocks[0].widened()?.matmul(&whole_b.as_ref().unwrap_or_else(|| &blocks[1]).widened()?)?;
        if let Some(earlier) = partial.take() {
            sum.modify(|term| earlier.term() + term)?;
        }
        let [i, l, j] = spans(tile);
        if l.end < lengths[1] {
            partial = Some(sum);
            return Ok(Vec::new());
        }
        Ok(vec![out.writeback(part(out, &i, &j), &sum.cast(a.dtype)?)?])
    })
}

fn part(matrix: &HostArray, rows: &Range<usize>, columns: &Range<usize>) -> StridedRange {
    StridedRange::strided(rows.start * matrix.shape[1] + columns.start, rows.len(), columns.len(), matrix.shape[1])
}
