//! One operation on dense arrays, which needs neither a plan nor registers.

use ndkeel_core::Result;
use ndkeel_core::backend::Instruction;
use ndkeel_core::backend::job::Expression;

use super::kernels;
use super::plan::arguments;
use crate::parallel;
use crate::raw::Region;

/// Writes `values` to `out`, which is dense, if they are of that kind. Says whether they were.
pub fn evaluate_directly(values: &Expression, out: Region) -> Result<bool> {
    let (&[len], steps) = (values.shape, values.program.steps()) else { return Ok(false) };
    let last = steps[steps.len() - 1];
    let Some(kernel) = kernels::of(last, steps)? else { return Ok(false) };
    let mut sources = [None; 3];
    for (source, argument) in sources.iter_mut().zip(arguments(last.instruction)) {
        let Instruction::Input(input) = steps[argument].instruction else { return Ok(false) };
        let (view, region) = (&values.inputs[input], Region::of(&values.inputs[input])?);
        if view.strides() != [1] || region.shares_allocation(out) {
            return Ok(false);
        }
        *source = Some((region, view.dtype().size()));
    }
    parallel::for_each_range(len, kernels::cost(last.instruction) + steps.len(), &|range| {
        let bytes = |size| range.start * size..range.end * size;
        let arguments = sources.map(|source| source.map_or(&[][..], |(region, size)| region.slice(bytes(size))));
        kernel(out.slice_mut(bytes(last.dtype.size())), &arguments);
        Ok(())
    })?;
    Ok(true)
}
