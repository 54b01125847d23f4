//! Looking values up in a sorted vector.

use ndkeel_core::Result;
use ndkeel_core::backend::job::Search;

use super::expression::operand_of;
use crate::CudaBackend;
use crate::kernel::{Divisor, INDEXING_DEPTH, Kernel, SEARCH_SAMPLES, THREADS, signatures};
use crate::operand::ptr_of;

/// As many as fit with their samples. More blocks would only load those more often.
const BLOCKS_PER_MULTIPROCESSOR: usize = 6;
/// A block loads at most one sample for so many values.
const VALUES_PER_SAMPLE: usize = 4;

impl CudaBackend {
    pub(crate) fn run_search(&self, job: &Search) -> Result<()> {
        let (length, size, [_, columns]) = (job.sorted.size(), job.out.size(), job.values.dims());
        let blocks = size.div_ceil(THREADS * INDEXING_DEPTH).min(BLOCKS_PER_MULTIPROCESSOR * self.multiprocessors);
        let spacing = length / (size / blocks / VALUES_PER_SAMPLE).clamp(THREADS, SEARCH_SAMPLES) + 1;
        let (sorted, values, out) = (operand_of(&job.sorted)?, operand_of(&job.values)?, ptr_of(&job.out)?);
        let (samples, columns, counts_equal) = (length / spacing, Divisor(columns), job.counts_equal);
        let kernel = self.kernels.get(&Kernel::Search(job.sorted.dtype()), job.memory)?;
        let (sorted, stride) = (sorted.data, sorted.strides[0]);
        let arguments =
            signatures::search { sorted, stride, length, samples, spacing, values, columns, size, counts_equal, out };
        // SAFETY: there are fewer samples than a block has room for, and no probe passes `length`.
        unsafe { kernel.launch([blocks, 1], arguments) }
    }
}
