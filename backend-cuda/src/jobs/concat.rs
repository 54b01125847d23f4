//! Joining many arrays in few launches.

use ndkeel_core::backend::Offer;
use ndkeel_core::backend::job::Concat;
use ndkeel_core::{DType, Result};

use super::expression::{PACK_BYTES, is_narrow};
use super::indexing::moved_as;
use crate::CudaBackend;
use crate::kernel::{Divisor, INDEXING_DEPTH, Kernel, Operands, Part, THREADS, signatures};
use crate::operand::ptr_of;

/// The parts that a launch lists. The longer list about fills a kernel's 4 KiB of parameters.
const FEW_PARTS: usize = 8;
const MOST_PARTS: usize = 128;
/// Dense parts of this size take longer than a launch, and the driver copies them quickly at any alignment.
const LARGE_PART_BYTES: usize = 4 << 20;
/// Every block reads the list, so there are only enough of them to even out their differences in speed.
const BLOCKS_PER_MULTIPROCESSOR: usize = 64;

impl CudaBackend {
    pub(crate) fn run_concat(&self, job: &Concat) -> Result<Offer> {
        let ([rows, _], element) = (job.out.dims(), job.out.dtype().size());
        let is_large = rows == 1 && job.out.size() * element / job.parts.len() >= LARGE_PART_BYTES;
        if is_large || !is_narrow(job.out.shape(), &[]) {
            return Ok(Offer::Declined);
        }
        // Bytes move in the widest units on which every row starts and ends.
        let mut bits = PACK_BYTES as u64;
        for view in job.parts.iter().chain([&job.out]) {
            let row_step = if rows == 1 { 0 } else { view.strides()[0].unsigned_abs() };
            bits |= ptr_of(view)?.address() | ((view.shape()[1] | row_step) * element) as u64;
        }
        let units = DType::ALL.iter().copied().filter(|it| bits.is_multiple_of(it.size() as u64));
        let dtype = moved_as(units.max_by_key(|it| it.size()).unwrap_or(job.out.dtype()));
        let unit = dtype.size();
        let in_units = |stride: isize| if rows == 1 { 0 } else { stride * element.cast_signed() / unit.cast_signed() };

        let capacity = if job.parts.len() <= FEW_PARTS { FEW_PARTS } else { MOST_PARTS };
        let kernel = self.kernels.get(&Kernel::Concat { dtype, capacity }, job.memory)?;
        let (mut out, row_stride) = (ptr_of(&job.out)?, in_units(job.out.strides()[0]));
        for views in job.parts.chunks(capacity) {
            let (mut list, mut columns) = (Vec::with_capacity(views.len()), 0);
            for view in views {
                list.push(Part { data: ptr_of(view)?, row_stride: in_units(view.strides()[0]), first_column: columns });
                columns += view.shape()[1] * element / unit;
            }
            let (count, size) = (list.len(), rows * columns);
            let parts = signatures::Parts { list: Operands { list: &list, padding: 3 * (capacity + 1 - count) } };
            let blocks = size.div_ceil(THREADS * INDEXING_DEPTH).min(BLOCKS_PER_MULTIPROCESSOR * self.multiprocessors);
            let arguments = signatures::concat { parts, count, columns: Divisor(columns), size, out, row_stride };
            // SAFETY: these parts fill `columns` of `out`, and all rows are dense and aligned for the unit.
            unsafe { kernel.launch([blocks, 1], arguments)? };
            out = out.byte_add(columns * unit);
        }
        Ok(Offer::Taken)
    }
}
