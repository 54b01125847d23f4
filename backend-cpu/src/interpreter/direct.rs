//! The fast path for one primitive on dense arrays, which needs no registers.

use ndkeel_core::Result;
use ndkeel_core::backend::Instruction;

use super::kernels;
use super::plan::operands;
use crate::parallel::{self, Chunks};
use crate::raw::BoundExpression;

/// Writes `values` to `out` if they are one primitive on dense inputs, and says whether they were.
pub fn evaluate_directly(values: &BoundExpression, out: &mut [u8]) -> Result<bool> {
    let (&[len], steps) = (values.shape, values.program.steps()) else { return Ok(false) };
    let last = steps[steps.len() - 1];
    let kernel = match last.instruction {
        Instruction::Unary(op, a) => kernels::unary(op, steps[a].dtype, last.dtype)?,
        Instruction::Binary(op, a, _) => kernels::binary(op, steps[a].dtype)?,
        Instruction::Select(..) => kernels::select(last.dtype),
        Instruction::Input(_) | Instruction::Scalar(_) | Instruction::Constant(_) | Instruction::Position => {
            return Ok(false);
        }
    };
    let mut sources: [(&[u8], usize); 3] = Default::default();
    for (source, operand) in sources.iter_mut().zip(operands(last.instruction)) {
        let Instruction::Input(index) = steps[operand].instruction else { return Ok(false) };
        let input = values.inputs[index];
        if input.view.strides() != [1] {
            return Ok(false);
        }
        *source = (input.elements(), input.view.dtype().size());
    }
    let (cost, out) = (kernels::cost(last.instruction) + steps.len(), Chunks::new(out, last.dtype.size()));
    parallel::for_each_part(len, cost, out, &|range, out| {
        kernel(out.elements, &sources.map(|(bytes, size)| &bytes[range.start * size..range.end * size]));
        Ok(())
    })?;
    Ok(true)
}
