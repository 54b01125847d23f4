//! Gather and scatter.

use bytemuck::Pod;
use faer::ColRef;
use ndkeel_core::Result;
use ndkeel_core::backend::View;
use ndkeel_core::backend::job::{self, Indexed};

use crate::dispatch::with_type;
use crate::parallel;
use crate::raw::{Patch, Region};
use crate::walk::Walk;

/// An element at an unpredictable address costs about this many in sequence.
const RANDOM_ACCESS_COST: usize = 8;

pub fn gather(job: &job::Gather) -> Result<()> {
    with_type!(job.out.dtype(), T in bits => gather_as::<T>(job))
}

pub fn scatter(job: &job::Scatter) -> Result<()> {
    with_type!(job.values.dtype(), T in bits => scatter_as::<T>(job))
}

fn gather_as<T: Pod>(job: &job::Gather) -> Result<()> {
    let (source, out) = (Region::of(&job.source.base)?, Region::of(&job.out)?);
    for_each_run(&job.source, &job.out, |run| {
        let out = out.at::<T>(run.plain.offset).slice_mut::<T>(0..run.len());
        if run.indices.row_stride() != 0 {
            let choices = source.matrix::<T>(run.choices);
            for (step, out) in out.iter_mut().enumerate() {
                *out = run.index(step).map_or(T::zeroed(), |index| choices[(step, index)]);
            }
        } else if let Some(index) = run.index(0) {
            // Neighbours share their index, as when whole rows are taken.
            let Patch { offset, strides: [along, across], .. } = run.choices;
            let offset = offset + index.cast_signed() * across;
            source.read(Patch { offset, shape: [1, run.len()], strides: [0, along] }, out, 0);
        } else {
            out.fill(T::zeroed());
        }
    })
}

fn scatter_as<T: Pod>(job: &job::Scatter) -> Result<()> {
    let (target, values) = (Region::of(&job.target.base)?, Region::of(&job.values)?);
    for_each_run(&job.target, &job.values, |run| {
        let (values, Patch { offset, strides: [along, across], .. }) = (values.matrix::<T>(run.plain), run.choices);
        for step in 0..run.len() {
            if let Some(index) = run.index(step) {
                let place = offset + step.cast_signed() * along + index.cast_signed() * across;
                target.at::<T>(place).slice_mut(0..1)[0] = values[(step, 0)];
            }
        }
    })
}

/// Consecutive positions along which every array of a job steps evenly. Each has a row for every position.
struct Run<'a> {
    indices: ColRef<'a, i64>,
    /// In the indexed array, with a column for every index.
    choices: Patch,
    /// In the other array.
    plain: Patch,
}

impl Run<'_> {
    fn len(&self) -> usize {
        self.indices.nrows()
    }

    /// Unless it is out of range.
    #[inline(always)]
    fn index(&self, step: usize) -> Option<usize> {
        usize::try_from(self.indices[step]).ok().filter(|&index| index < self.choices.shape[1])
    }
}

fn for_each_run(indexed: &Indexed, plain: &View, visit: impl Fn(Run) + Sync) -> Result<()> {
    let indices = Region::of(&indexed.indices)?;
    let walks = [&indexed.indices, &indexed.base, plain]
        .map(|view| Walk::new(view.shape(), view.strides(), 0..view.shape().len()));

    parallel::for_each_range(plain.size(), RANDOM_ACCESS_COST, &|mut positions| {
        while !positions.is_empty() {
            let starts = walks.each_ref().map(|walk| walk.locate(positions.start));
            let len = starts.iter().fold(positions.len(), |len, &(_, even)| len.min(even));
            let patch = |array: usize, columns, across| Patch {
                offset: starts[array].0,
                shape: [len, columns],
                strides: [walks[array].stride(), across],
            };
            let indices = indices.matrix(patch(0, 1, 0)).col(0);
            visit(Run { indices, choices: patch(1, indexed.len, indexed.stride), plain: patch(2, 1, 0) });
            positions.start += len;
        }
        Ok(())
    })
}
