//! Evaluating an expression into an array.

use std::cmp::Reverse;

use ndkeel_core::Result;
use ndkeel_core::backend::job::{self, Expression};
use smallvec::SmallVec;

use crate::interpreter::{Machine, Operand, Plan, TILE, evaluate_directly};
use crate::parallel::{self, piece};
use crate::raw::Region;
use crate::walk::{Grid, Tile, dense_strides, fastest_axis};

/// The side of the square tiles that use whole cache lines of both an array and a transposed one.
const SQUARE: usize = TILE.isqrt();

pub fn map(job: &job::Map) -> Result<()> {
    evaluate(&job.values, Region::of(&job.out)?, job.out.strides())
}

/// Writes `values` to the array of their shape that has these strides.
pub fn evaluate(values: &Expression, out: Region, strides: &[isize]) -> Result<()> {
    let (shape, dtype) = (values.shape, values.program.dtype());
    if strides == [1] && evaluate_directly(values, out)? {
        return Ok(());
    }
    if let [input] = values.inputs
        && values.program.is_copy()
        && input.is_contiguous()
        && *strides == *dense_strides(shape)
        && !out.shares_allocation(Region::of(input)?)
    {
        let bytes = 0..input.size() * dtype.size();
        parallel::copy(Region::of(input)?.slice(bytes.clone()), out.slice_mut(bytes));
        return Ok(());
    }

    // Columns run along the output's memory, and rows along that of a transposed input, if there is one.
    let mut axes: SmallVec<[usize; 6]> = (0..shape.len()).collect();
    axes.sort_by_key(|&axis| (shape[axis] > 1, Reverse(strides[axis].unsigned_abs())));
    let (row_axes, column_axes) = axes.split_at_mut(shape.len() - 1);
    let crosswise = (values.inputs.iter())
        .filter(|input| input.strides()[column_axes[0]] != 0)
        .filter_map(|input| fastest_axis(shape, input.strides()))
        .find_map(|fastest| row_axes.iter().position(|&axis| axis == fastest));
    let mut widest = TILE;
    if let Some(index) = crosswise {
        widest = TILE / shape[row_axes[index]].min(SQUARE);
        row_axes[index..].rotate_left(1);
    }

    let grid = Grid { shape, row_axes, column_axes };
    let plan = Plan::new(values, &grid, Some(out))?;
    let out = Operand::new(out, dtype, grid.place(strides))?;
    let (rows, columns) = (grid.rows(), grid.columns());
    let width = columns.min(widest);
    let height = rows.min(TILE / width);
    let across = columns.div_ceil(width);
    parallel::for_each_range(rows.div_ceil(height) * across, height * width * plan.cost(), &|tiles| {
        let mut machine = Machine::new(&plan);
        for index in tiles {
            let tile =
                Tile { rows: piece(index / across, height, rows), columns: piece(index % across, width, columns) };
            match out.placement.single_patch(&tile) {
                Some(patch) if patch.is_dense() => machine.evaluate_into(&tile, || out.bytes_mut(patch)),
                _ => out.store(&tile, machine.evaluate(&tile)),
            }
        }
        Ok(())
    })
}
