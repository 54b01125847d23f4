//! Exact similarity transforms that make eigenvalues less sensitive to rounding (Parlett and Reinsch).

use std::ops::Range;

use ndkeel_core::Result;
use ndkeel_core::backend::Memory;
use num_complex::Complex64;

use crate::raw::Scratch;

/// No scale passes this power of two or its reciprocal, so that nothing overflows.
const MAX_EXPONENT: f64 = 200.0;

/// Element `[i, j]` of the balanced matrix is `a[order[i], order[j]] * scales[j] / scales[i]`. All is column-major.
pub struct Balance {
    order: Scratch<usize>,
    scales: Scratch<f64>,
}

impl Balance {
    pub fn new(memory: &Memory, n: usize) -> Result<Self> {
        Ok(Self { order: Scratch::new(memory, n)?, scales: Scratch::new(memory, n)? })
    }

    /// Writes `a` to `balanced`, as nearly triangular as exchanges can make it, and `scaled` if asked.
    pub fn apply(&mut self, a: &[Complex64], scaled: bool, balanced: &mut [Complex64]) {
        let (n, block) = (self.order.len(), self.isolate(a));
        for (column, &source) in balanced.chunks_exact_mut(n).zip(&*self.order) {
            column.iter_mut().zip(&*self.order).for_each(|(element, &row)| *element = a[source * n + row]);
        }
        self.scales.fill(1.0);
        while scaled && self.even_out(balanced, block.clone()) {}
    }

    /// Turns an eigenvector of the balanced matrix into one of `a`.
    pub fn restore(&self, balanced: impl Iterator<Item = Complex64>, vector: &mut [Complex64]) {
        for ((element, &row), scale) in balanced.zip(&*self.order).zip(&*self.scales) {
            vector[row] = element * scale;
        }
    }

    /// Moves eigenvalues that stand on the diagonal already to its ends. Returns the block between them.
    fn isolate(&mut self, a: &[Complex64]) -> Range<usize> {
        let n = self.order.len();
        self.order.iter_mut().enumerate().for_each(|(place, row)| *row = place);
        let mut block = 0..n;
        loop {
            let members = &self.order[block.clone()];
            let is_alone = |i: usize, [own, other]: [usize; 2]| {
                members.iter().all(|&j| i == j || a[i * own + j * other] == Complex64::ZERO)
            };
            if let Some(row) = members.iter().rposition(|&i| is_alone(i, [1, n])) {
                block.end -= 1;
                self.order.swap(block.start + row, block.end);
            } else if let Some(column) = members.iter().position(|&i| is_alone(i, [n, 1])) {
                self.order.swap(block.start + column, block.start);
                block.start += 1;
            } else {
                return block;
            }
        }
    }

    /// One sweep that brings each row of `block` near its column in size. Says whether it changed anything.
    fn even_out(&mut self, a: &mut [Complex64], block: Range<usize>) -> bool {
        let (n, mut has_changed) = (self.order.len(), false);
        for i in block.clone() {
            // Counting the diagonal in stops the scaling where it would only harm the vectors.
            let size = |own: usize, other: usize| block.clone().map(|j| a[i * own + j * other].l1_norm()).sum::<f64>();
            let (row, column) = (size(1, n), size(n, 1));
            let exponent = ((row.log2() - column.log2()) / 2.0).round();
            let (factor, is_in_range) = (exponent.exp2(), (self.scales[i].log2() + exponent).abs() <= MAX_EXPONENT);
            if is_in_range && column * factor + row / factor < 0.95 * (column + row) {
                for j in (0..n).filter(|&j| j != i) {
                    a[i * n + j] *= factor;
                    a[j * n + i] /= factor;
                }
                self.scales[i] *= factor;
                has_changed = true;
            }
        }
        has_changed
    }
}
