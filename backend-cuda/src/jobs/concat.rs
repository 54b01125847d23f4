//! Joining many arrays in few launches.

use ndkeel_core::backend::Offer;
use ndkeel_core::backend::job::Concat;
use ndkeel_core::{DType, Result};

use super::expression::{PACK_BYTES, is_narrow};
use super::indexing::moved_as;
use crate::CudaBackend;
use crate::kernel::{Divisor, INDEXING_DEPTH, Kernel, Operands, Part, THREADS, signatures};
use crate::operand::ptr_of;

/// The parts that a launch lists. The longest list about fills a kernel's 4 KiB of parameters.
const CAPACITIES: [usize; 2] = [8, 32];
const MOST_PARTS: usize = 128;
/// The driver copies quickly at any alignment. That repays a copy for each dense part from this size, times the square
/// of the unit in which the kernel would move it.
const LARGE_PART_BYTES: usize = 1 << 20;
/// Every block reads the list, so there are only enough of them to even out their differences in speed.
const BLOCKS_PER_MULTIPROCESSOR: usize = 64;

impl CudaBackend {
    pub(crate) fn run_concat(&self, job: &Concat) -> Result<Offer> {
        let ([rows, _], element) = (job.out.dims(), job.out.dtype().size());
        // Bytes move in the widest units on which every row starts and ends.
        let (mut bits, mut list) = (PACK_BYTES as u64, Vec::with_capacity(job.parts.len() + 1));
        for view in [&job.out].into_iter().chain(job.parts) {
            let row_stride = if rows == 1 { 0 } else { view.strides()[0] * element.cast_signed() };
            let part = Part { data: ptr_of(view)?, row_stride, first_column: 0 };
            bits |= part.data.address() | ((view.shape()[1] * element) | row_stride.unsigned_abs()) as u64;
            list.push(part);
        }
        let units = DType::ALL.iter().copied().filter(|it| bits.is_multiple_of(it.size() as u64));
        let dtype = moved_as(units.max_by_key(|it| it.size()).unwrap_or(job.out.dtype()));
        let shift = dtype.size().ilog2();
        let is_large = rows == 1 && job.out.size() * element / job.parts.len() >= LARGE_PART_BYTES << (2 * shift);
        if is_large || !is_narrow(job.out.shape(), &[]) {
            return Ok(Offer::Declined);
        }

        let capacity = CAPACITIES.into_iter().find(|&capacity| job.parts.len() <= capacity).unwrap_or(MOST_PARTS);
        let kernel = self.kernels.get(&Kernel::Concat { dtype, capacity }, job.memory)?;
        let (mut out, row_stride) = (list[0].data, list[0].row_stride >> shift);
        for (list, views) in list[1..].chunks_mut(capacity).zip(job.parts.chunks(capacity)) {
            let mut columns = 0;
            for (part, view) in list.iter_mut().zip(views) {
                (part.row_stride, part.first_column) = (part.row_stride >> shift, columns);
                columns += (view.shape()[1] * element) >> shift;
            }
            let (count, size) = (list.len(), rows * columns);
            let parts = signatures::Parts { list: Operands { list, padding: 3 * (capacity + 1 - count) } };
            let blocks = size.div_ceil(THREADS * INDEXING_DEPTH).min(BLOCKS_PER_MULTIPROCESSOR * self.multiprocessors);
            let arguments = signatures::concat { parts, count, columns: Divisor(columns), size, out, row_stride };
            // SAFETY: these parts fill `columns` of `out`, and all rows are dense and aligned for the unit.
            unsafe { kernel.launch([blocks, 1], arguments)? };
            out = out.byte_add(columns << shift);
        }
        Ok(Offer::Taken)
    }
}
