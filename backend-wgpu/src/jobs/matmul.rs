//! Matrix products, of any size.

use ndkeel_core::backend::job::Matmul;
use ndkeel_core::{DType, Result};

use super::{ACCESS_COST, LOOP_BUDGET, Planner, THREADS, affordable};
use crate::kernel::Kernel;
use crate::region::Region;
use crate::tiling::MAX_ELEMENTS;

/// Large tiles need this many to fill a GPU.
const MIN_LARGE_TILES: usize = 128;

/// From this inner length, a matrix times a vector is faster as a reduction.
const LONG_SUM: usize = 256;

/// What becomes of the product.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Update {
    /// `out = a b`
    Assign,
    /// `out −= a b`
    Subtract,
    /// `out −= a conj(b)`
    SubtractConjugated,
}

impl Planner<'_> {
    /// A reduction spreads a long sum over the whole device, and keeps pairwise accuracy.
    pub fn prefers_reduction(job: &Matmul) -> bool {
        job.a.shape()[2] >= LONG_SUM && job.out.dtype().is_float()
    }

    pub fn matmul(&self, job: &Matmul) -> Result<()> {
        let [a, b, out] = Region::all([&job.a, &job.b, &job.out])?;
        self.multiply(job.out.dtype(), &a, &b, &out, Update::Assign)
    }

    pub(super) fn multiply(&self, dtype: DType, a: &Region, b: &Region, out: &Region, update: Update) -> Result<()> {
        let ([batch, m, n], k) = (out.dims(), a.shape()[2]);
        let (entry, constant, inner_per_turn) = match (m.min(n), k) {
            (16.., 8..) if m * n >= 1024 => {
                let is_large = dtype == DType::F32 && batch * (m / 128) * (n / 128) >= MIN_LARGE_TILES;
                ("multiply_tiles", ("QUADS", if is_large { 2 } else { 1 }), 1)
            }
            // Lanes share a long sum if there are few of those, or if they then read neighbours.
            (_, 128..) if batch * m * n < 1 << 14 || (n == 1 && a.layout.strides[2] == 1) => {
                ("multiply_directly", ("LANES", 32), 32)
            }
            _ => ("multiply_directly", ("LANES", 1), 1),
        };
        let run = k.min(LOOP_BUDGET * inner_per_turn);
        // The tiles divide `[batch, m, n, k]`.
        let operands = [a.repeated(2, n), b.transposed().repeated(1, m), out.repeated(3, k)];
        let mut tiling = self.gpu.tiling(&[batch, m, n, k], &operands.each_ref(), usize::MAX)?;
        tiling.limit(3..4, run);
        let cost = if entry == "multiply_tiles" { 1 } else { ACCESS_COST };
        tiling.limit(0..3, MAX_ELEMENTS.min(affordable(dtype, cost * run as u64)));

        tiling.tiles().try_for_each(|tile| {
            let [members, rows, columns, inner] = [0, 1, 2, 3].map(|axis| tile.0[axis].clone());
            let part = |whole: &Region, rows, columns| whole.narrowed(0, members.clone()).block(rows, columns);
            let [count, m, n] = [members.len(), rows.len(), columns.len()];
            let kernel = (Kernel::new(&["matmul"], entry, dtype).constant(constant.0, constant.1))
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
