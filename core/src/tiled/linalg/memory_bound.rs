//! Upper bounds on the memory that the resident linear algebra holds for one matrix, results included.
//!
//! The bounds give the budget that `OutOfMemory` names. A trial run could not: it would have to exceed the budget that
//! is too small, and would show only the method that its own values lead to. So each bound takes the worst of the
//! methods that [`crate::linalg`] may choose, with the backend's scratch on top.

use crate::backend::job::Factorization;
use crate::base::DType;
use crate::linalg::{PROBES, gram_svd, svd};
use crate::runtime::Device;
use crate::tiled::engine::bytes;

/// The bytes for pivots, scales, singular values and statuses, for each row and each column.
const BYTES_PER_LINE: f64 = 16.0;

/// Each method gives the bound, in bytes, for the `linalg` function of its name.
pub(super) struct MemoryBound<'a> {
    pub device: &'a Device,
    pub dtype: DType,
}

impl MemoryBound<'_> {
    pub fn det(&self, n: usize) -> f64 {
        self.solve(n, 0)
    }

    pub fn solve(&self, n: usize, columns: usize) -> f64 {
        let (plain, sides) = (self.matrix(n, n), self.matrix(n, columns + PROBES));
        let at_first = self.scratch(Factorization::Lu, n, n).max(2.0 * sides);
        // The rescaled matrix and its factors, and beside them their scratch, an inverse or the steps of refinement.
        let redone = self.redo_in_double(|wide| {
            let square = wide.matrix(n, n);
            let peak = wide
                .scratch(Factorization::Lu, n, n)
                .max(square + wide.matrix(n, PROBES))
                .max(5.0 * wide.matrix(n, columns));
            2.0 * square + peak
        });
        plain + at_first.max(sides + redone)
    }

    pub fn inv(&self, n: usize) -> f64 {
        self.matrix(n, n) + self.solve(n, n)
    }

    pub fn cholesky(&self, n: usize) -> f64 {
        let factor = |bound: &MemoryBound| bound.matrix(n, n) + bound.scratch(Factorization::Cholesky, n, n);
        let redone = || self.matrix(n, n) + self.redo_in_double(|wide| wide.matrix(n, n) + factor(wide));
        if self.dtype.is_single() { factor(self).max(redone()) } else { factor(self) }
    }

    pub fn eigh(&self, n: usize) -> f64 {
        self.matrix(n, n) + self.scratch(Factorization::Eigh, n, n)
    }

    pub fn qr(&self, m: usize, n: usize) -> f64 {
        if m / 2 < n { self.qr_by_reflections(m, n) } else { self.qr_by_products(m, n) }
    }

    fn qr_by_reflections(&self, m: usize, n: usize) -> f64 {
        self.factors(m, n) + self.scratch(Factorization::Qr, m, n)
    }

    /// Two rounds of `q`, or one with its residual and its correction, and the partial Gram matrices. Beside them are
    /// the triangles of the rounds and their inverses.
    fn qr_by_products(&self, m: usize, n: usize) -> f64 {
        let refines = self.device.prefers_products(Factorization::Qr, self.dtype, [1, m, n]);
        let rounds = if refines { 3.25 } else { 2.25 } * self.matrix(m, n) + 7.0 * self.matrix(n, n);
        self.qr_by_reflections(m, n).max(rounds + self.scratch(Factorization::Cholesky, n, n))
    }

    pub fn svd(&self, m: usize, n: usize) -> f64 {
        let (m, n) = (m.max(n), m.min(n));
        let directly = if svd::is_tall(m, n) {
            self.qr(m, n).max(self.factors(m, n) + self.matrix(m, n) + self.svd(n, n))
        } else {
            self.factors(m, n) + self.scratch(Factorization::Svd, m, n)
        };
        directly.max(self.svd_by_products(m, n))
    }

    pub fn svdvals(&self, m: usize, n: usize) -> f64 {
        let (m, n) = (m.max(n), m.min(n));
        if svd::is_tall(m, n) {
            return self.qr(m, n).max(self.factors(m, n) + self.svdvals(n, n));
        }
        self.scratch(Factorization::SingularValues, m, n).max(self.svd_by_products(m, n))
    }

    /// Each level keeps its vectors while a later one, or the backend, decomposes its corner.
    fn svd_by_products(&self, m: usize, n: usize) -> f64 {
        if !svd::suits_products(self.device, self.dtype, [1, m, n]) {
            return 0.0;
        }
        let (square, scratch) = (self.matrix(n, n), |of| self.scratch(of, n, n));
        let last = scratch(Factorization::Eigh).max(scratch(Factorization::Svd)) + 3.0 * square;
        let levels = (2 * gram_svd::MAX_LEVELS) as f64 * square + last.max(self.qr_by_products(n, n));
        self.matrix(m, n) + (square + self.qr_by_products(m, n)).max(self.matrix(m, n) + levels)
    }

    /// The bound with a sketch of `width` vectors.
    pub fn svd_truncated(&self, m: usize, n: usize, width: usize) -> f64 {
        let bases = 2.0 * (self.matrix(m, width) + self.matrix(n, width));
        bases + self.qr(m, width).max(self.qr(n, width)).max(self.svd(n, width))
    }

    pub fn lstsq(&self, m: usize, n: usize, columns: usize) -> f64 {
        let fit =
            |bound: &MemoryBound| bound.svd(m, n).max(2.0 * (bound.factors(m, n) + 2.0 * bound.matrix(n, columns)));
        let wide_operands = |wide: &MemoryBound| 2.0 * wide.matrix(m, n) + wide.matrix(m, columns);
        let redone = || self.factors(m, n) + self.redo_in_double(|wide| wide_operands(wide) + fit(wide));
        if self.dtype.is_single() { fit(self).max(redone()) } else { fit(self) }
    }

    /// The memory that this device holds to redo a matrix in double precision, which is none if another device does
    /// that.
    fn redo_in_double(&self, peak: impl Fn(&MemoryBound) -> f64) -> f64 {
        let wide = MemoryBound { device: self.device.for_double_precision(), dtype: self.dtype.double() };
        if wide.device == self.device { peak(&wide) } else { 0.0 }
    }

    fn matrix(&self, rows: usize, columns: usize) -> f64 {
        bytes(self.dtype, &[rows, columns])
    }

    /// The two reduced factors of an `m` × `n` matrix.
    fn factors(&self, m: usize, n: usize) -> f64 {
        self.matrix(m, m.min(n)) + self.matrix(m.min(n), n)
    }

    fn scratch(&self, factorization: Factorization, rows: usize, columns: usize) -> f64 {
        let lines = BYTES_PER_LINE * (rows as f64 + columns as f64);
        lines + self.device.allocator().scratch_bound(factorization, self.dtype, [rows, columns]) as f64
    }
}
