//! Gather and scatter.

use bytemuck::Pod;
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
    for_each_run(&job.source, &job.out, |indexed, plain| {
        let out = out.at::<T>(plain.offset).slice_mut::<T>(0..plain.shape[1]);
        match (indexed, out) {
            (None, out) => out.fill(T::zeroed()),
            (Some(indexed), [out]) => *out = source.at::<T>(indexed.offset).slice(0..1)[0],
            (Some(indexed), out) => source.read(indexed, out, 0),
        }
    })
}

fn scatter_as<T: Pod>(job: &job::Scatter) -> Result<()> {
    let (target, values) = (Region::of(&job.target.base)?, Region::of(&job.values)?);
    for_each_run(&job.target, &job.values, |indexed, plain| {
        let Some(indexed) = indexed else { return };
        for step in 0..plain.shape[1].cast_signed() {
            let value = values.at::<T>(plain.offset + step * plain.strides[1]).slice::<T>(0..1);
            target.at::<T>(indexed.offset + step * indexed.strides[1]).slice_mut(0..1).copy_from_slice(value);
        }
    })
}

/// Calls `visit` with matching one-row patches of `indexed` (`None` where the index is out of range) and of `plain`.
/// A patch is one element, unless neighbours share their index, as when whole rows are taken.
fn for_each_run(indexed: &Indexed, plain: &View, visit: impl Fn(Option<Patch>, Patch) + Sync) -> Result<()> {
    let indices = Region::of(&indexed.indices)?;
    let walks = [&indexed.indices, &indexed.base, plain]
        .map(|view| Walk::new(view.shape(), view.strides(), 0..view.shape().len()));
    let [index_stride, base_stride, plain_stride] = walks.each_ref().map(Walk::stride);

    parallel::for_each_range(plain.size(), RANDOM_ACCESS_COST, &|mut positions| {
        while !positions.is_empty() {
            let starts = walks.each_ref().map(|walk| walk.locate(positions.start));
            let len = starts.iter().fold(positions.len(), |len, &(_, even)| len.min(even));
            let [index_offset, base_offset, plain_offset] = starts.map(|(offset, _)| offset);
            let run = |step: isize, len: usize| {
                let patch =
                    |offset, stride| Patch { offset: offset + step * stride, shape: [1, len], strides: [0, stride] };
                let index = indices.at::<i64>(index_offset + step * index_stride).slice::<i64>(0..1)[0];
                let index = usize::try_from(index).ok().filter(|&index| index < indexed.len);
                let found = index.map(|index| patch(base_offset + index.cast_signed() * indexed.stride, base_stride));
                visit(found, patch(plain_offset, plain_stride));
            };
            if index_stride == 0 {
                run(0, len);
            } else {
                (0..len.cast_signed()).for_each(|step| run(step, 1));
            }
            positions.start += len;
        }
        Ok(())
    })
}
