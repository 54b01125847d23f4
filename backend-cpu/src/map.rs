//! Evaluating an expression into an array.

#![expect(unsafe_code, reason = "tasks share an output that may be strided, and may be an input too")]

use std::cmp::Reverse;

use bytemuck::{Pod, cast_slice};
use ndkeel_core::Result;
use smallvec::SmallVec;

use crate::dispatch::with_type;
use crate::interpreter::{Interpreter, TILE, TileProgram, evaluate_directly};
use crate::parallel::{self, piece};
use crate::raw::{BoundExpression, SharedOutput};
use crate::walk::{Grid, GridTile, Placement, dense_strides, fastest_axis};

/// The side of the square tiles that use whole cache lines of both an array and a transposed one.
const SQUARE: usize = TILE.isqrt();

/// Writes `values` to `out` in row-major order.
pub fn evaluate_dense(values: &BoundExpression, out: &mut [u8]) -> Result<()> {
    if evaluate_directly(values, out)? {
        return Ok(());
    }
    if let [input] = values.inputs[..]
        && values.program.is_copy()
        && input.view.is_contiguous()
    {
        parallel::copy(input.elements(), out);
        return Ok(());
    }
    // SAFETY: dense strides give each position its own element, and `out` is borrowed exclusively, so it is no input.
    unsafe { evaluate_tiles(values, SharedOutput::from_dense(out), &dense_strides(values.shape)) }
}

/// Writes `values` to the array of their shape that has these strides, a tile at a time.
///
/// # Safety
///
/// No two positions may be one element of `out`. An input that shares an element with `out` must be the very same view.
pub unsafe fn evaluate_tiles(values: &BoundExpression, out: SharedOutput, strides: &[isize]) -> Result<()> {
    let (shape, dtype) = (values.shape, values.program.dtype());
    // Columns run along the output's memory, and rows along that of a transposed input, if there is one.
    let mut axes: SmallVec<[usize; 6]> = (0..shape.len()).collect();
    axes.sort_by_key(|&axis| (shape[axis] > 1, Reverse(strides[axis].unsigned_abs())));
    let (row_axes, column_axes) = axes.split_at_mut(shape.len() - 1);
    let transposed_axis = (values.inputs.iter().map(|input| input.view.strides()))
        .filter(|strides| strides[column_axes[0]] != 0)
        .filter_map(|strides| fastest_axis(shape, strides))
        .find_map(|fastest| row_axes.iter().position(|&axis| axis == fastest));
    let mut widest = TILE;
    if let Some(index) = transposed_axis {
        widest = TILE / shape[row_axes[index]].min(SQUARE);
        row_axes[index..].rotate_left(1);
    }

    let grid = Grid { shape, row_axes, column_axes };
    let (program, placement) = (TileProgram::new(values, &grid, Some(out))?, grid.place(strides));
    let store = with_type!(dtype, T in bits => store_tile::<T> as unsafe fn(_, &_, &_, &_));
    let (rows, columns) = (grid.rows(), grid.columns());
    let width = columns.min(widest);
    let height = rows.min(TILE / width);
    let across = columns.div_ceil(width);
    parallel::for_each_part(rows.div_ceil(height) * across, height * width * program.cost(), (), &|tiles, ()| {
        let mut interpreter = Interpreter::new(&program);
        for index in tiles {
            let tile =
                GridTile { rows: piece(index / across, height, rows), columns: piece(index % across, width, columns) };
            // SAFETY: tiles share no position, and so no element of `out`, and each goes to one task. An input that
            // overlaps `out` is read only at this tile, and is copied to a register before `out` is touched.
            unsafe {
                match placement.single_patch(&tile).filter(|patch| patch.is_dense()) {
                    Some(patch) => interpreter.evaluate_into(&tile, || out.patch_bytes(patch, dtype.size())),
                    None => store(out, &placement, &tile, interpreter.evaluate(&tile)),
                }
            }
        }
        Ok(())
    })
}

/// # Safety
///
/// Nothing else may read or write the tile's elements of `out` meanwhile.
unsafe fn store_tile<T: Pod>(out: SharedOutput, placement: &Placement, tile: &GridTile, values: &[u8]) {
    let (values, pitch) = (cast_slice::<_, T>(values), tile.columns.len());
    // SAFETY: the patches lie in the tile.
    placement.for_each_patch(tile, |patch, start| unsafe { out.fill_patch(patch, &values[start..], pitch) });
}
