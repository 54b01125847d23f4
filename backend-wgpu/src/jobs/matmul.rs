//! Matrix products, of any size.

use ndkeel_core::backend::job::Matmul;
use ndkeel_core::{DType, Result};

use super::{ACCESS_COST, JobPlanner, LOOP_BUDGET, THREADS, items_per_dispatch};
use crate::kernel::KernelCall;
use crate::tiling::MAX_ELEMENTS;
use crate::view::DeviceView;

/// The fewest large tiles that fill a GPU.
const MIN_LARGE_TILES: usize = 128;

/// From this inner length, a matrix times a vector is faster as a reduction.
const LONG_SUM: usize = 256;

/// How a product changes its output.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Update {
    /// `out = a b`
    Assign,
    /// `out −= a b`
    Subtract,
    /// `out −= a conj(b)`
    SubtractConjugated,
}

impl JobPlanner<'_> {
    /// A reduction spreads a long sum over the whole device, and keeps pairwise accuracy.
    pub fn prefers_reduction(job: &Matmul) -> bool {
        job.a.shape()[2] >= LONG_SUM && job.out.dtype().is_float()
    }

    pub fn matmul(&self, job: &Matmul) -> Result<()> {
        let [a, b, out] = DeviceView::all([&job.a, &job.b, &job.out])?;
        self.multiply(job.out.dtype(), &a, &b, &out, Update::Assign)
    }

    pub(super) fn multiply(
        &self,
        dtype: DType,
        a: &DeviceView,
        b: &DeviceView,
        out: &DeviceView,
        update: Update,
    ) -> Result<()> {
        let ([batch, m, n], k) = (out.dims(), a.shape()[2]);
        let (entry, constant, terms_per_iteration) = match (m.min(n), k) {
            (16.., 8..) if m * n >= 1024 => {
                let is_large = dtype == DType::F32 && batch * (m / 128) * (n / 128) >= MIN_LARGE_TILES;
                ("multiply_tiles", ("QUADS", if is_large { 2 } else { 1 }), 1)
            }
            // Lanes share a long sum if the sums are few, or if that coalesces their loads.
            (_, 128..) if batch * m * n < 1 << 14 || (n == 1 && a.layout.strides[2] == 1) => {
                ("multiply_directly", ("LANES", 32), 32)
            }
            _ => ("multiply_directly", ("LANES", 1), 1),
        };
        let run = k.min(LOOP_BUDGET * terms_per_iteration);
        // The tiles divide `[batch, m, n, k]`.
        let operands = [a.repeated(2, n), b.transposed().repeated(1, m), out.repeated(3, k)];
        let mut tiling = self.gpu.limits.tiling(&[batch, m, n, k], &operands.each_ref(), usize::MAX)?;
        tiling.limit(3..4, run);
        let cost = if entry == "multiply_tiles" { 1 } else { ACCESS_COST };
        tiling.limit(0..3, MAX_ELEMENTS.min(items_per_dispatch(dtype, cost * run as u64)));

        tiling.tiles().try_for_each(|tile| {
            let [matrices, rows, columns, inner] = [0, 1, 2, 3].map(|axis| tile.0[axis].clone());
            let part = |whole: &DeviceView, rows, columns| whole.narrowed(0, matrices.clone()).block(rows, columns);
            let [count, m, n] = [matrices.len(), rows.len(), columns.len()];
            let kernel = (KernelCall::new(&["matmul"], entry, dtype).constant(constant.0, constant.1))
                .constant("HAS_SPARE", (dtype.size() <= 4).into())
                .read("a", &part(a, rows.clone(), inner.clone()))
                .read("b", &part(b, inner.clone(), columns.clone()))
                .write("out", &part(out, rows, columns))
                .argument("m", m)
                .argument("n", n)
                .argument("k", inner.len())
                .argument("elements", count * m * n)
                .argument("accumulates", update != Update::Assign || inner.start > 0)
                .argument("subtracts", update != Update::Assign)
                .argument("conjugates", update == Update::SubtractConjugated);
            let groups = match constant {
                ("QUADS", quads) => count * m.div_ceil(64 * quads) * n.div_ceil(64 * quads),
                (_, lanes) => (count * m * n).div_ceil(THREADS / lanes),
            };
            self.gpu.launch(kernel, groups)
        })
    }
}
