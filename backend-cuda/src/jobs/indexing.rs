//! Gather and scatter.

use std::ffi::CStr;

use ndkeel_core::backend::job::Indexed;
use ndkeel_core::backend::{Memory, View};
use ndkeel_core::{DType, Result};

use super::expression::{Operand, divisors};
use crate::CudaBackend;
use crate::kernel::{INDEXING_DEPTH, Kernel, THREADS};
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
        // Elements are only moved, so types of one size share a kernel.
        let dtype = match plain.dtype().size() {
            1 => DType::U8,
            4 => DType::U32,
            8 => DType::U64,
            _ => plain.dtype(),
        };
        let operands = [Operand::of(&indexed.base)?, Operand::of(&indexed.indices)?, Operand::of(plain)?];
        let words = parameters![divisors(plain.shape()), operands[..], indexed.len, indexed.stride, plain.size()];
        let kernel = self.kernels.get(&Kernel::Indexing { dtype, rank: plain.shape().len() }, memory)?;
        kernel.launch(entry, [plain.size().div_ceil(THREADS * INDEXING_DEPTH), 1], &words)
    }
}
