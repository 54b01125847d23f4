//! Products of sparse matrices with dense ones.

use ndkeel_core::backend::job::SparseMatmul;
use ndkeel_core::{DType, Result};

use super::expression::PACK_BYTES;
use crate::kernel::{Kernel, THREADS, signatures};
use crate::operand::{TempBuffer, ptr_of};
use crate::{CudaBackend, limits};

/// The most threads that share an entry. More would each have too long a run of entries.
const MAX_LANES: usize = 16;

impl CudaBackend {
    pub(crate) fn run_sparse_matmul(&self, job: &SparseMatmul) -> Result<()> {
        let ([rows, n], dtype, tiles) = (job.out.dims(), job.out.dtype(), job.tile_rows.size() - 1);
        let (dense, out) = (ptr_of(&job.dense)?, ptr_of(&job.out)?);
        let suits = |width: &usize| {
            n.is_multiple_of(*width) && [dense, out].iter().all(|it| it.is_aligned_to(width * dtype.size()))
        };
        let width = [4, 2].into_iter().filter(|width| width * dtype.size() <= PACK_BYTES).find(suits).unwrap_or(1);
        let packs = n / width;
        let (lanes, is_narrow) = (packs.next_power_of_two().min(MAX_LANES), job.indices.dtype() == DType::I32);
        let kernel = self.kernels.get(&Kernel::SparseMatmul { dtype, is_narrow, lanes, width }, job.memory)?;

        let a = signatures::Csr {
            values: ptr_of(&job.values)?,
            indices: ptr_of(&job.indices)?,
            offsets: ptr_of(&job.offsets)?,
            tile_rows: ptr_of(&job.tile_rows)?,
            rows,
            columns: job.dense.shape()[0],
            entries: job.values.size(),
        };
        let carries = TempBuffer::new(job.memory, tiles.saturating_mul(n * dtype.size()))?;
        let carries = carries.ptr();
        if n == 1 {
            // SAFETY: each tile has a carry, and the kernel bounds all that it follows.
            unsafe { kernel.launch([tiles, 1], signatures::times_vector { a, dense, out, carries })? };
        } else {
            for (first_pack, count) in limits::runs(packs, limits::GRID[1] * lanes) {
                let arguments = signatures::times_matrix { a, dense, packs, first_pack, out, carries };
                // SAFETY: as above, and the packs are aligned.
                unsafe { kernel.launch([tiles, count.div_ceil(lanes)], arguments)? };
            }
        }
        if tiles == 1 {
            return Ok(());
        }
        let arguments = signatures::add_carries { a, carries, tiles, packs, out };
        // SAFETY: as above.
        unsafe { kernel.launch([(tiles * packs).div_ceil(THREADS), 1], arguments) }
    }
}
