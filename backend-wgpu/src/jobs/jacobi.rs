//! Hermitian eigenproblems and singular values, by Jacobi rotations.

use ndkeel_core::backend::job::{Eigh, Svd};
use ndkeel_core::{DType, Result};

use super::staging::{StagedMatrices, StagingOptions, staging_kernel, team_for};
use super::{ACCESS_COST, JobPlanner, items_per_dispatch};
use crate::element::ElementType;
use crate::kernel::KernelCall;
use crate::view::DeviceView;

/// Convergence is quadratic, and takes about ten sweeps, or a few dozen on a graded matrix.
const MAX_SWEEPS: usize = 75;
/// One thread takes a matrix of up to this many columns through all its sweeps, and the host does not wait for it.
const MAX_COLUMNS_PER_THREAD: usize = 8;
/// The sweeps that such a thread's loop budget allows.
const SWEEPS_PER_DISPATCH: usize = 15;

fn fits_one_thread(m: usize, n: usize) -> bool {
    n <= MAX_COLUMNS_PER_THREAD && team_for(m) == 1
}

/// How many matrices one dispatch may take. A round reads and writes each of them and its basis.
fn max_per_dispatch(dtype: DType, m: usize, n: usize) -> usize {
    let rounds = if fits_one_thread(m, n) { SWEEPS_PER_DISPATCH * n } else { 1 };
    items_per_dispatch(dtype, ACCESS_COST * (rounds * (m + n) * n) as u64)
}

/// The state of `linalg/jacobi.wgsl`.
struct JacobiState {
    dtype: DType,
    /// `[count, n, m]`
    work: DeviceView,
    /// `[count, n, n]`: a vector in each row.
    basis: Option<DeviceView>,
    activity: DeviceView,
    status: DeviceView,
    staged: StagedMatrices,
}

impl JacobiState {
    fn kernel(&self, method: &'static str, entry: &'static str) -> KernelCall {
        let [count, n, m] = self.work.dims();
        (KernelCall::new(&[method, "linalg/jacobi", "team"], entry, self.dtype).write("work", &self.work))
            // Without a basis, this binding is never touched.
            .write("basis", self.basis.as_ref().unwrap_or(&self.work))
            .counters("activity", &self.activity)
            .argument("basis_len", self.basis_len())
            .argument("count", count)
            .argument("n", n)
            .argument("m", m)
    }

    fn basis_len(&self) -> usize {
        self.basis.as_ref().map_or(0, |basis| basis.shape()[2])
    }
}

impl JobPlanner<'_> {
    pub fn eigh(&self, job: &Eigh) -> Result<()> {
        let (dtype, [_, n], has_vectors) = (job.a.dtype(), job.a.dims(), job.vectors.is_some());
        let views = [&job.a, &job.values, job.vectors.as_ref().unwrap_or(&job.a), &job.status];
        let (most, scratch_bytes) = (max_per_dispatch(dtype, n, n), n * (n + 1) * dtype.size());
        self.in_batches_of(most, &DeviceView::all(views)?, scratch_bytes, |[a, values, vectors, status]| {
            let state = self.start_jacobi(dtype, &a, true, has_vectors, &status)?;
            if state.staged.has_work {
                self.diagonalise(&state, &values, &vectors)?;
            }
            self.fill_failed_with_nan(dtype.real(), &status, &[&values])?;
            self.fill_failed_with_nan(dtype, &status, &[&vectors][..has_vectors.into()])
        })
    }

    fn diagonalise(&self, state: &JacobiState, values: &DeviceView, vectors: &DeviceView) -> Result<()> {
        let [count, n] = state.work.dims();
        let pairs = n.div_ceil(2);
        let rotations = self.scratch(state.work.element, &[count, pairs, 2])?;
        let kernel = |entry| state.kernel("linalg/eigh", entry).write("rotations", &rotations);
        let (choose, apply) = (kernel("choose_rotations"), kernel("apply_rotations"));
        let round = [(choose, count * pairs, 1), (apply, count * pairs * (pairs + state.basis_len()), 1)];
        self.iterate(state, kernel("sweep_in_one_thread"), &round)?;

        let diagonal = state.work.narrowed(1, 0..1).changed(|layout| layout.strides[2] = n.cast_signed() + 1);
        let order = self.rank_values(state, &diagonal.leading_parts(values.element), values, false)?;
        let Some(basis) = &state.basis else { return Ok(()) };
        self.arrange(state.dtype, basis, &order, &vectors.transposed(), false)
    }

    pub fn svd(&self, job: &Svd) -> Result<()> {
        let (dtype, [_, m, n], has_vectors) = (job.a.dtype(), job.a.dims(), job.vectors.is_some());
        let [u, vh] = job.vectors.as_ref().map_or([&job.a; 2], <[_; 2]>::each_ref);
        let operands = DeviceView::all([&job.a, &job.values, u, vh, &job.status])?;
        let (most, scratch_bytes) = (max_per_dispatch(dtype, m, n), m.max(3) * n * dtype.size());
        self.in_batches_of(most, &operands, scratch_bytes, |[a, values, u, vh, status]| {
            let state = self.start_jacobi(dtype, &a.transposed(), false, has_vectors, &status)?;
            if state.staged.has_work {
                self.orthogonalise(state, &values, &u, &vh)?;
            }
            self.fill_failed_with_nan(dtype.real(), &status, &[&values])?;
            self.fill_failed_with_nan(dtype, &status, &[&u, &vh][..2 * usize::from(has_vectors)])
        })
    }

    fn orthogonalise(&self, state: JacobiState, values: &DeviceView, u: &DeviceView, vh: &DeviceView) -> Result<()> {
        let (dtype, [count, n, m]) = (state.dtype, state.work.dims());
        let (kernel, team) = (|entry| state.kernel("linalg/svd", entry), team_for(m));
        self.iterate(&state, kernel("sweep_in_one_thread"), &[(kernel("rotate_pairs"), count * n.div_ceil(2), team)])?;

        let lengths = self.scratch(values.element, &[count, 1, n])?;
        self.for_teams(kernel("normalise_columns").write("lengths", &lengths), count * n, team)?;
        let order = self.rank_values(&state, &lengths, values, true)?;
        let Some(basis) = &state.basis else { return Ok(()) };
        self.arrange(dtype, basis, &order, vh, true)?;
        // QR keeps the columns that are orthonormal already, and replaces the zeros that follow them.
        let sorted = self.scratch(u.element, state.work.shape())?;
        self.arrange(dtype, &state.work, &order, &sorted, false)?;
        drop(state);
        self.form_q(&self.triangularise(dtype, sorted)?, u, true)
    }

    fn start_jacobi(
        &self,
        dtype: DType,
        a: &DeviceView,
        is_hermitian: bool,
        has_basis: bool,
        status: &DeviceView,
    ) -> Result<JacobiState> {
        let ([count, n], work) = (a.dims(), self.scratch(a.element, a.shape())?);
        let staged = self.stage(dtype, StagingOptions { is_hermitian, scales: true }, [a, &work, status])?;
        let basis = (has_basis && staged.has_work).then(|| self.scratch(a.element, &[count, n, n])).transpose()?;
        if let Some(basis) = &basis {
            self.for_elements(staging_kernel("set_identity", dtype).write("out", basis), basis)?;
        }
        Ok(JacobiState { dtype, work, basis, activity: self.zeroed_words(count + 1)?, status: status.clone(), staged })
    }

    /// Sweeps until all matrices have converged. `round` lists the kernels of one round, each with its number of teams
    /// and their size; `alone` replaces them for matrices that fit one thread.
    fn iterate(&self, state: &JacobiState, alone: KernelCall, round: &[(KernelCall, usize, usize)]) -> Result<()> {
        let [count, n, m] = state.work.dims();
        if fits_one_thread(m, n) {
            return (0..MAX_SWEEPS).step_by(SWEEPS_PER_DISPATCH).try_for_each(|first| {
                self.for_teams(
                    alone.clone().argument("sweep", first).argument("end", first + SWEEPS_PER_DISPATCH),
                    count,
                    1,
                )
            });
        }
        for sweep in 0..MAX_SWEEPS {
            for turn in 0..(n - 1) | 1 {
                for (kernel, teams, team) in round {
                    self.for_teams(kernel.clone().argument("sweep", sweep).argument("turn", turn), *teams, *team)?;
                }
            }
            if self.words_on_host(&state.activity.narrowed(0, count..count + 1))?[0] as usize <= sweep {
                break;
            }
        }
        Ok(())
    }

    /// Writes the values in order, and the status of matrices that did not converge. Returns each value's old index.
    fn rank_values(
        &self,
        state: &JacobiState,
        unsorted: &DeviceView,
        values: &DeviceView,
        descends: bool,
    ) -> Result<DeviceView> {
        let order = self.scratch(ElementType::WORD, unsorted.shape())?;
        let kernel = (staging_kernel("rank_values", state.dtype.real()).read("unsorted", unsorted))
            .read("levels", &state.staged.levels)
            .read("activity", &state.activity)
            .write("order", &order)
            .write("out", &values.repeated(1, 1))
            .write("status", &state.status)
            .argument("descends", descends)
            .argument("sweeps", MAX_SWEEPS);
        self.for_elements(kernel, &order).map(|()| order)
    }

    fn arrange(
        &self,
        dtype: DType,
        source: &DeviceView,
        order: &DeviceView,
        out: &DeviceView,
        conjugates: bool,
    ) -> Result<()> {
        let kernel = staging_kernel("arrange", dtype).read("source", source).read("order", order).write("out", out);
        self.for_elements(kernel.argument("conjugates", conjugates), out)
    }
}
