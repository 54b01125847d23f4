//! Which products our kernels do faster than cuBLAS, and into how many parts they cut the inner axis.
//!
//! A plan depends on shapes and on the card alone, so the same call gives the same bits.

use ndkeel_core::DType;

use super::steps_along;
use crate::kernel::{ProductKernel, reals_in};
use crate::operand::MatrixLayout;

const PANEL: usize = ProductKernel::PANEL;
/// The kernels count rows, columns, terms and tiles in 32 bits.
const MAX_SIZE: usize = 1 << 29;
/// Beside a short side, a factor of this many elements repays our launches.
const LARGE_FACTOR: usize = 1 << 18;
/// With fewer real terms than this, splitting would lose more than a plain sum does.
const FEWEST_TERMS: usize = 64;
/// The fewest steps in a part of a product in halves.
const SHORTEST_PART: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    Halves,
    Doubles { columns: usize, transposed: bool },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Plan {
    pub method: Method,
    pub parts: usize,
}

/// A product, as a real one.
struct Sizes {
    count: usize,
    /// The distinct matrices of each factor.
    distinct: [usize; 2],
    sides: [usize; 2],
    steps: usize,
}

impl Plan {
    pub fn fastest(a: &MatrixLayout, b: &MatrixLayout, multiprocessors: usize) -> Option<Self> {
        let (reals, steps, transposed) = (reals_in(a.dtype), steps_along(a), a.rows < b.columns);
        let (large, long, short) = if transposed { (b, b.columns, a.rows) } else { (a, a.rows, b.columns) };
        let (tiles, is_single) = (a.count * long.div_ceil(PANEL), a.dtype.real() == DType::F32);
        if long.max(a.columns).max(tiles * short.div_ceil(PANEL)) > MAX_SIZE {
            return None;
        }
        let columns = (short * reals).next_power_of_two().max(8);
        if columns <= ProductKernel::MAX_COLUMNS {
            // In `f64`, cuBLAS reaches the speed of memory itself, unless rows are misaligned.
            let gains = is_single || (reals == 1 && large.strides[1].max(large.strides[2]) % 2 == 1);
            let is_large = long >= PANEL && steps > 1 && (a.count * long).saturating_mul(a.columns) >= LARGE_FACTOR;
            // The parts' results take at most a quarter of the large factor's memory.
            let parts = (multiprocessors * ProductKernel::doubles_at_once(columns) / tiles).min(steps * 4 / columns);
            let method = Method::Doubles { columns, transposed };
            return (gains && is_large).then_some(Self { method, parts: parts.max(1) });
        }
        if !is_single || a.columns * reals < FEWEST_TERMS {
            return None;
        }
        let distinct = [a, b].map(|factor| if factor.strides[0] == 0 { 1 } else { a.count });
        let sizes = Sizes { count: a.count, distinct, sides: [a.rows, b.columns * reals], steps };
        let most_parts = (2 * multiprocessors / sizes.tiles(PANEL)).min(steps / SHORTEST_PART).max(1);
        let (time, parts) = (1..=most_parts).map(|parts| (sizes.in_halves(parts, multiprocessors), parts)).min()?;
        (time < sizes.in_cublas(multiprocessors)).then_some(Self { method: Method::Halves, parts })
    }
}

/// The estimates are in nanoseconds, and were fitted on an H200.
impl Sizes {
    fn tiles(&self, side: usize) -> usize {
        self.count * self.sides[0].div_ceil(side) * self.sides[1].div_ceil(side)
    }

    fn in_cublas(&self, multiprocessors: usize) -> usize {
        8000 + self.tiles(PANEL / 2).saturating_mul(self.steps).saturating_mul(790) / multiprocessors
    }

    fn in_halves(&self, parts: usize, multiprocessors: usize) -> usize {
        let panels: usize = (0..2).map(|side| self.distinct[side] * self.sides[side].div_ceil(PANEL)).sum();
        let splitting = 4000 + 11 * panels * self.steps;
        let waves = (self.tiles(PANEL) * parts).div_ceil(multiprocessors);
        // Misaligned rows of the result are stored an element at a time.
        let storing = if self.sides[1].is_multiple_of(4) { 2000 } else { 9000 };
        let multiplying = 4200 + waves * (550 * self.steps.div_ceil(parts) + storing);
        let adding = if parts > 1 { 2300 + 26 * self.tiles(PANEL) * (parts + 1) } else { 0 };
        splitting + multiplying + adding
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(dtype: DType, [count, m, k, n]: [usize; 4]) -> Option<(Method, usize)> {
        let dense = |rows: usize, columns| {
            let strides = [rows * columns, columns, 1].map(usize::cast_signed);
            MatrixLayout { dtype, count, rows, columns, strides }
        };
        Plan::fastest(&dense(m, k), &dense(k, n), 132).map(|plan| (plan.method, plan.parts))
    }

    #[test]
    fn each_shape_goes_to_the_method_that_was_measured_fastest() {
        for sizes in [[1, 8192, 8192, 8192], [1, 2048, 2048, 2048], [128, 2048, 64, 2048], [100, 200, 200, 200]] {
            assert_eq!(plan(DType::F32, sizes), Some((Method::Halves, 1)), "{sizes:?}");
        }
        assert_eq!(plan(DType::F32, [1, 512, 200_000, 512]), Some((Method::Halves, 8)));
        let doubles = |columns, transposed, parts| Some((Method::Doubles { columns, transposed }, parts));
        assert_eq!(plan(DType::F32, [1, 16_000, 2000, 16]), doubles(16, false, 4));
        assert_eq!(plan(DType::F32, [1, 16, 16_000, 2000]), doubles(16, true, 33));
        assert_eq!(plan(DType::Complex32, [128, 2048, 2048, 16]), doubles(32, false, 1));
        assert_eq!(plan(DType::F64, [1, 16_001, 2001, 15]), doubles(16, false, 4));
        for sizes in [[1, 512, 512, 512], [1, 1024, 784, 256], [1000, 128, 128, 128], [1, 1 << 30, 64, 2]] {
            assert_eq!(plan(DType::F32, sizes), None, "{sizes:?}");
        }
        assert_eq!(plan(DType::Complex32, [1, 1024, 32, 6573]), None);
        assert_eq!([8192, 16].map(|n| plan(DType::F64, [1, 8192, 8192, n])), [None; 2]);
    }
}
