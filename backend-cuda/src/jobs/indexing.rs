//! Gather and scatter.

use ndkeel_core::backend::job::{Gather, Indexed, Scatter};
use ndkeel_core::backend::{Memory, View};
use ndkeel_core::{DType, DTypeKind, Result};

use super::expression::{PACK_BYTES, access_of, is_narrow, operand_of};
use crate::CudaBackend;
use crate::kernel::{Access, Divisor, INDEXING_DEPTH, Kernel, Launcher, PerAxis, THREADS, signatures};

/// A dtype of [`PACK_BYTES`], as which whole packs move.
const PACK: DType = DType::Complex64;

/// Elements are only moved, so all dtypes of one size share the kernel of the unsigned integer, if there is one.
pub(super) fn moved_as(dtype: DType) -> DType {
    let has_its_size = |other: &DType| other.kind() == DTypeKind::Unsigned && other.size() == dtype.size();
    DType::ALL.iter().copied().find(has_its_size).unwrap_or(dtype)
}

impl CudaBackend {
    pub(crate) fn run_gather(&self, job: &Gather) -> Result<()> {
        let (kernel, grid, job) = self.plan_indexing(&job.source, &job.out, job.memory)?;
        // SAFETY: the operands are the job's, and the kernel follows no index that is out of range.
        unsafe { kernel.launch(grid, signatures::gather { job }) }
    }

    pub(crate) fn run_scatter(&self, job: &Scatter) -> Result<()> {
        let (kernel, grid, job) = self.plan_indexing(&job.target, &job.values, job.memory)?;
        // SAFETY: the operands are the job's, and the kernel follows no index that is out of range.
        unsafe { kernel.launch(grid, signatures::scatter { job }) }
    }

    /// The kernel, its grid and its argument. `plain` is the side that has no indices.
    fn plan_indexing<'a>(
        &self,
        indexed: &Indexed<'a>,
        plain: &View<'a>,
        memory: &'a Memory,
    ) -> Result<(Launcher<'a>, [usize; 2], signatures::Indexed<'a>)> {
        let (mut shape, mut stride) = (PerAxis::from(plain.shape()), indexed.stride);
        let (mut base, indices, mut plain) =
            (operand_of(&indexed.base)?, operand_of(&indexed.indices)?, operand_of(plain)?);
        let (last, width) = (shape.len() - 1, PACK_BYTES / plain.dtype.size());
        // Where one index serves a whole aligned row, the row moves in packs.
        let moves_packs = indices.strides[last] == 0
            && [shape[last], stride.unsigned_abs()].iter().all(|count| count.is_multiple_of(width))
            && [&base, &plain].iter().all(|operand| access_of(operand, last, width) == Access::Packed);
        if moves_packs {
            shape[last] /= width;
            let outer_strides = base.strides[..last].iter_mut().chain(&mut plain.strides[..last]);
            outer_strides.chain([&mut stride]).for_each(|stride| *stride /= width.cast_signed());
        }
        let (dtype, size) = (if moves_packs { PACK } else { moved_as(plain.dtype) }, shape.iter().product());
        let is_narrow = [&base, &indices, &plain].iter().all(|operand| is_narrow(&shape, &operand.strides));
        let kernel = self.kernels.get(&Kernel::Indexing { dtype, rank: shape.len(), is_narrow }, memory)?;
        let (shape, length) = (Divisor::each(&shape), indexed.len);
        let argument = signatures::Indexed { shape, base, indices, plain, length, stride, size };
        Ok((kernel, [size.div_ceil(THREADS * INDEXING_DEPTH), 1], argument))
    }
}
