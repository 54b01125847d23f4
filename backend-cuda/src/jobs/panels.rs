//! LU by cuSOLVER, in panels where its own pivoting would count the elements in 32 bits (NVIDIA bug 5411488).

use ndkeel_core::backend::{Memory, even_run};
use ndkeel_core::{DType, Result};

use super::staging::StagedBatch;
use crate::kernel::{Kernel, THREADS, signatures};
use crate::operand::TempMatrices;
use crate::{CudaBackend, limits};

impl CudaBackend {
    /// Factors square staged matrices of any size in place. Returns their row exchanges, as cuSOLVER gives them.
    pub(super) fn lu_in_panels(&self, staged: &StagedBatch, memory: &Memory) -> Result<TempMatrices> {
        let (work, infos) = (staged.work(), staged.infos());
        let (n, widest) = (work.rows, limits::LU_PANEL_ELEMENTS / work.rows);
        let pivots = TempMatrices::new(memory, DType::I64, [work.count, n, 1])?;
        if n <= widest {
            return self.solver(memory)?.lu(memory, &work, &pivots.view(), &infos).map(|()| pivots);
        }
        let panel_pivots = TempMatrices::new(memory, DType::I64, [1, n, 1])?;
        let panel_info = TempMatrices::new(memory, DType::I32, [1, 1, 1])?;
        let (panel_pivots, panel_info) = (panel_pivots.view(), panel_info.view());
        let kernel = self.kernels.get(&Kernel::Panels(work.dtype), memory)?;
        for index in 0..work.count {
            let matrix = work.slice(index, 1).first_columns(n);
            for (first, width) in limits::runs(n, even_run(n, widest)) {
                let rest = matrix.corner_from([first, first]);
                self.solver(memory)?.lu(memory, &rest.first_columns(width), &panel_pivots, &panel_info)?;
                let (a, pivots, info) = (matrix.ptr(), pivots.view().ptr_at(index), infos.ptr_at(index));
                let (panel_pivots, panel_info) = (panel_pivots.ptr(), panel_info.ptr());
                let arguments =
                    signatures::exchange_rows { a, n, first, width, panel_pivots, panel_info, pivots, info };
                // SAFETY: `a` is dense and n × n, both lists have n entries, and the kernel checks each exchange.
                unsafe { kernel.launch([n.div_ceil(THREADS), 1], arguments)? };
                if width < rest.columns {
                    self.blas(memory)?.eliminate_panel(&rest, width)?;
                }
            }
        }
        Ok(pivots)
    }
}
