//! Gather and scatter.

use std::ffi::CStr;

use ndkeel_core::backend::job::Indexed;
use ndkeel_core::backend::{Memory, View};
use ndkeel_core::{DType, Result};
use smallvec::SmallVec;

use super::expression::{Operand, PACK_BYTES, divisors};
use crate::CudaBackend;
use crate::kernel::{Access, INDEXING_DEPTH, Kernel, THREADS};
use crate::operand::parameters;

impl CudaBackend {
    /// `entry` is `gather` or `scatter`, and `plain` the side that has no indices.
    pub(crate) fn run_indexing(
        &self,
        entry: &'static CStr,
        indexed: &Indexed,
        plain: &View,
        memory: &Memory,
    ) -> Result<()> {
        let mut operands = [Operand::of(&indexed.base)?, Operand::of(&indexed.indices)?, Operand::of(plain)?];
        let (mut shape, mut stride) = (SmallVec::<[_; 4]>::from_slice(plain.shape()), indexed.stride);
        let (last, width) = (shape.len() - 1, PACK_BYTES / plain.dtype().size());
        // Elements are only moved, so types of one size share a kernel, and whole rows move as packs if they can.
        let moves_packs = operands[1].strides[last] == 0
            && [shape[last], stride.unsigned_abs()].iter().all(|count| count.is_multiple_of(width))
            && [&operands[0], &operands[2]].iter().all(|operand| operand.access(last, width) == Access::Packed);
        if moves_packs {
            shape[last] /= width;
            let outer_strides = operands.iter_mut().step_by(2).flat_map(|operand| &mut operand.strides[..last]);
            outer_strides.chain([&mut stride]).for_each(|stride| *stride /= width.cast_signed());
        }
        let dtype = match plain.dtype().size() {
            _ if moves_packs => DType::Complex64,
            1 => DType::U8,
            4 => DType::U32,
            8 => DType::U64,
            _ => plain.dtype(),
        };
        let size: usize = shape.iter().product();
        let words = parameters![divisors(&shape), operands[..], indexed.len, stride, size];
        let kernel = self.kernels.get(&Kernel::Indexing { dtype, rank: shape.len() }, memory)?;
        kernel.launch(entry, [size.div_ceil(THREADS * INDEXING_DEPTH), 1], &words)
    }
}
