//! QR by Householder reflections.

use ndkeel_core::backend::job::Qr;
use ndkeel_core::{DType, Result};

use super::staging::{StagingOptions, staging_kernel, team_for};
use super::{ACCESS_COST, JobPlanner, LOOP_BUDGET, items_per_dispatch};
use crate::kernel::KernelCall;
use crate::view::DeviceView;

/// Matrices after their reduction to a triangle, as `linalg/householder.wgsl` leaves them.
pub struct Reflections {
    dtype: DType,
    columns: DeviceView,
    reflectors: DeviceView,
}

impl Reflections {
    fn kernel(&self, entry: &'static str) -> KernelCall {
        KernelCall::new(&["linalg/householder", "team"], entry, self.dtype).argument("m", self.columns.shape()[2])
    }
}

impl JobPlanner<'_> {
    pub fn qr(&self, job: &Qr) -> Result<()> {
        let (dtype, [_, m, n]) = (job.a.dtype(), job.a.dims());
        let operands = DeviceView::all([&job.a, &job.q, &job.r, &job.status])?;
        self.in_batches(&operands, m.max(3) * n * dtype.size(), |[a, q, r, status]| {
            let columns = self.scratch(a.element, &[a.shape()[0], n, m])?;
            let how = StagingOptions { is_hermitian: false, scales: true };
            let staged = self.stage(dtype, how, [&a.transposed(), &columns, &status])?;
            if staged.has_work {
                let reflections = self.triangularise(dtype, columns)?;
                self.form_q(&reflections, &q, false)?;
                let kernel = (staging_kernel("extract_triangle", dtype).read("levels", &staged.levels))
                    .read("work", &reflections.columns)
                    .read("reflectors", &reflections.reflectors);
                self.for_elements(kernel.write("out", &r), &r)?;
            }
            self.fill_failed_with_nan(dtype, &status, &[&q, &r])
        })
    }

    /// `columns` is `[count, n, m]`.
    pub(super) fn triangularise(&self, dtype: DType, columns: DeviceView) -> Result<Reflections> {
        let [count, n, m] = columns.dims();
        let reflections =
            Reflections { dtype, reflectors: self.scratch(columns.element, &[count, m.min(n), 3])?, columns };
        let kernel = (reflections.kernel("reflect_columns").argument("n", n))
            .write("columns", &reflections.columns)
            .write("reflectors", &reflections.reflectors);
        (0..m.min(n))
            .try_for_each(|k| self.for_teams(kernel.clone().argument("k", k), count * (n - k), team_for(m)))?;
        Ok(reflections)
    }

    /// With `keeps_signs`, Q is the one that makes R's diagonal positive.
    pub(super) fn form_q(&self, reflections: &Reflections, q: &DeviceView, keeps_signs: bool) -> Result<()> {
        let ([count, m, n], steps) = (q.dims(), reflections.reflectors.shape()[1]);
        let team = team_for(m);
        // With a thread to a column, accesses to a row-major Q coalesce. A team needs its column to be dense.
        let columns = if team == 1 { q.transposed() } else { self.scratch(q.element, &[count, n, m])? };
        let kernel = (reflections.kernel("form_q").write("q", &columns))
            .read("columns", &reflections.columns)
            .read("reflectors", &reflections.reflectors)
            .argument("n", n)
            .argument("steps", steps)
            .argument("keeps_signs", keeps_signs);
        let step_cost = ACCESS_COST * q.layout.size() as u64;
        let run = (LOOP_BUDGET / (2 * m / team + 16)).clamp(1, items_per_dispatch(reflections.dtype, step_cost));
        for first in (0..steps).step_by(run).rev() {
            let kernel = kernel.clone().argument("first", first).argument("end", steps.min(first + run));
            self.for_teams(kernel, count * n, team)?;
        }
        if team == 1 { Ok(()) } else { self.copy(reflections.dtype, &columns.transposed(), q) }
    }
}
