//! Gather and scatter.

use std::ops::Range;

use bytemuck::Pod;
use faer::ColRef;
use ndkeel_core::Result;
use ndkeel_core::backend::View;
use ndkeel_core::backend::job::{self, Indexed};

use crate::dispatch::with_type;
use crate::parallel::{self, Chunks};
use crate::raw::{AtomicElement, DenseOutput, IndexedInput, IndexedOutput, Input, Patch};
use crate::walk::MergedAxes;

/// An element at an unpredictable address costs about this many in sequence.
const RANDOM_ACCESS_COST: usize = 8;

pub fn gather(job: &job::Gather, source: IndexedInput, out: DenseOutput) -> Result<()> {
    with_type!(out.dtype, T in bits => gather_as::<T>(job, source, out.into_elements()))
}

pub fn scatter(job: &job::Scatter, values: Input, target: IndexedOutput) -> Result<()> {
    with_type!(job.values.dtype(), T in bits => scatter_as::<T>(job, values, target))
}

fn gather_as<T: Pod + Send>(job: &job::Gather, source: IndexedInput, out: &mut [T]) -> Result<()> {
    parallel::for_each_part(out.len(), RANDOM_ACCESS_COST, Chunks::new(out, 1), &|positions, part| {
        let mut rest = part.elements;
        for_each_run(&job.source, source.indices, &job.out, positions, |run| {
            let out;
            (out, rest) = std::mem::take(&mut rest).split_at_mut(run.len());
            if run.indices.row_stride() != 0 {
                let choices = source.elements.patch_matrix::<T>(run.choices);
                for (step, out) in out.iter_mut().enumerate() {
                    *out = run.index(step).map_or(T::zeroed(), |index| choices[(step, index)]);
                }
            } else if let Some(index) = run.index(0) {
                // The whole run has one index, as when rows are taken.
                let Patch { offset, strides: [along, across], .. } = run.choices;
                let offset = offset + index.cast_signed() * across;
                source.elements.copy_patch(Patch { offset, shape: [1, run.len()], strides: [0, along] }, out, 0);
            } else {
                out.fill(T::zeroed());
            }
        });
        Ok(())
    })
}

fn scatter_as<T: AtomicElement>(job: &job::Scatter, values: Input, target: IndexedOutput) -> Result<()> {
    parallel::for_each_part(job.values.size(), RANDOM_ACCESS_COST, (), &|positions, ()| {
        for_each_run(&job.target, target.indices, &job.values, positions, |run| {
            // A copy on the stack cannot be changed by the stores, so its fields stay in registers.
            let (target, values) = (target, values.patch_matrix::<T>(run.plain));
            let Patch { offset, strides: [along, across], .. } = run.choices;
            for step in 0..run.len() {
                if let Some(index) = run.index(step) {
                    target.store(offset + step.cast_signed() * along + index.cast_signed() * across, values[(step, 0)]);
                }
            }
        });
        Ok(())
    })
}

/// Consecutive positions along which every array of a job has a constant stride. Its patches have a row for each.
struct IndexRun<'a> {
    indices: ColRef<'a, i64>,
    /// In the indexed array, with a column for every index.
    choices: Patch,
    /// In the array that is not indexed: a gather's output, or a scatter's values.
    plain: Patch,
}

impl IndexRun<'_> {
    fn len(&self) -> usize {
        self.indices.nrows()
    }

    /// The index at `step`, unless it is out of range.
    #[inline(always)]
    fn index(&self, step: usize) -> Option<usize> {
        usize::try_from(self.indices[step]).ok().filter(|&index| index < self.choices.shape[1])
    }
}

/// Visits the runs that cover the row-major `positions`, in order.
fn for_each_run(
    indexed: &Indexed,
    indices: Input,
    plain: &View,
    mut positions: Range<usize>,
    mut visit: impl FnMut(IndexRun),
) {
    let axes = [&indexed.indices, &indexed.base, plain]
        .map(|view| MergedAxes::new(view.shape(), view.strides(), 0..view.shape().len()));
    while !positions.is_empty() {
        let starts = axes.each_ref().map(|axes| axes.locate(positions.start));
        let len = starts.iter().fold(positions.len(), |len, &(_, run_len)| len.min(run_len));
        let patch = |array: usize, columns, across| Patch {
            offset: starts[array].0,
            shape: [len, columns],
            strides: [axes[array].stride(), across],
        };
        let indices = indices.patch_matrix(patch(0, 1, 0)).col(0);
        visit(IndexRun { indices, choices: patch(1, indexed.len, indexed.stride), plain: patch(2, 1, 0) });
        positions.start += len;
    }
}
