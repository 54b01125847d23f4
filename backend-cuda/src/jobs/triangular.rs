//! Triangular solves: by `substitute.cu` for a few right-hand sides, and otherwise by cuBLAS.

use ndkeel_core::backend::job::{Triangle, TriangularSolve};
use ndkeel_core::{DType, Result};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use crate::kernel::{Divisor, Kernel, SUBSTITUTION_TILE, signatures};
use crate::operand::{Matrices, TempBuffer};
use crate::{CudaBackend, limits};

/// Our kernels read a matrix once for each right-hand side.
const FEW_SIDES: usize = 8;
/// From this size on, one triangular solve does as well as a batch of eight.
const LARGE_TRIANGLE: usize = 512;

/// The triangular solves for which cuBLAS has loaded its kernels, with the logarithms of their sizes.
#[derive(Default)]
pub struct WarmSolves(Mutex<FxHashSet<(DType, Triangle, [u32; 3])>>);

impl CudaBackend {
    /// A solve overwrites its operand, so it cannot be repeated if cuBLAS finds no room for a kernel halfway. The first
    /// of each kind therefore makes room beforehand.
    pub(crate) fn run_triangular_solve(&self, job: &TriangularSolve) -> Result<()> {
        let [_, n, sides] = job.x.dims();
        if n <= SUBSTITUTION_TILE && sides <= FEW_SIDES {
            return self.substitute_in_teams(job);
        }
        if n > 2 * SUBSTITUTION_TILE && sides <= FEW_SIDES {
            return self.substitute_in_tiles(job);
        }
        let kind = (job.x.dtype(), job.triangle, job.x.dims().map(usize::ilog2));
        if self.warm_solves.0.lock().contains(&kind) {
            return self.substitute_by_blas(job);
        }
        drop(self.blas(job.memory)?);
        self.context.make_headroom(job.memory, 0)?;
        self.substitute_by_blas(job)?;
        self.warm_solves.0.lock().insert(kind);
        Ok(())
    }

    fn substitute_by_blas(&self, job: &TriangularSolve) -> Result<()> {
        let (a, x) = (Matrices::of(&job.a)?, Matrices::of(&job.x)?);
        if x.count == 1 || x.rows.max(x.columns) >= LARGE_TRIANGLE * x.count.div_ceil(8) {
            return self.blas(job.memory)?.triangular_solve(job.triangle, &a, &x);
        }
        let lists = [self.list_addresses(&a, job.memory)?, self.list_addresses(&x, job.memory)?];
        let mut blas = self.blas(job.memory)?;
        limits::runs(x.count, limits::max_batch(x.rows * x.rows.max(x.columns))).try_for_each(|(first, count)| {
            let addresses = lists.each_ref().map(|list| list.view().ptr_at(first));
            // SAFETY: the lists have the addresses of the job's matrices, which are dense and row-major.
            unsafe { blas.triangular_solve_batch(job.triangle, &x.slice(first, count), addresses) }
        })
    }

    fn substitute_in_teams(&self, job: &TriangularSolve) -> Result<()> {
        let (a, x) = (Matrices::of(&job.a)?, Matrices::of(&job.x)?);
        let (n, columns, systems) = (x.rows, Divisor(x.columns), x.count * x.columns);
        let (lanes, is_upper, is_unit) = (n.next_power_of_two(), job.triangle.is_upper(), job.triangle.is_unit());
        let blocks = systems.div_ceil(SUBSTITUTION_TILE / lanes);
        let arguments = signatures::substitute_short { a, x, n, columns, systems, is_upper, is_unit, lanes };
        // SAFETY: there is a team for each of the job's systems, with a lane for each unknown.
        unsafe { self.kernels.get(&Kernel::Substitute(x.dtype), job.memory)?.launch([blocks, 1], arguments) }
    }

    fn substitute_in_tiles(&self, job: &TriangularSolve) -> Result<()> {
        let (a, x) = (Matrices::of(&job.a)?, Matrices::of(&job.x)?);
        let (n, systems) = (x.rows, x.count * x.columns);
        let tiles = systems * n.div_ceil(SUBSTITUTION_TILE);
        // The ticket counter, and then the unknowns with a flag beside each of their words.
        let state = TempBuffer::new(job.memory, size_of::<u64>() + tiles * SUBSTITUTION_TILE * 2 * x.dtype.size())?;
        state.zero(&self.context)?;
        let (columns, systems) = (Divisor(x.columns), Divisor(systems));
        let (is_upper, is_unit) = (job.triangle.is_upper(), job.triangle.is_unit());
        let (tickets, posts) = (state.ptr(), state.ptr().byte_add(size_of::<u64>()));
        let arguments = signatures::substitute { a, x, n, columns, systems, is_upper, is_unit, tickets, posts };
        // SAFETY: there is a block and a post for each tile of each of the job's systems.
        unsafe { self.kernels.get(&Kernel::Substitute(x.dtype), job.memory)?.launch([tiles, 1], arguments) }
    }
}
