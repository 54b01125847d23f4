//! Equilibration: powers of two for rows and columns that bring the largest element of each near 1.
//!
//! Scales are held as exponents, since a row's times a column's may lie far outside the range of a float.

use crate::backend::job::Fold;
use crate::base::Result;
use crate::graph::Term;
use crate::ir::UnaryOp;
use crate::runtime::Tensor;

/// Whole numbers, as real floats: element `[i, j]` is to be divided by `2^(rows[i] + columns[j])`.
#[derive(Clone)]
pub(super) struct Scales {
    /// `[count, n, 1]`
    pub rows: Tensor,
    /// `[count, 1, n]`
    pub columns: Tensor,
}

impl Scales {
    /// The scales of finite `[count, n, n]`. Largest elements can mislead where a matrix has many zeros; some `sweeps`
    /// that first even out the geometric means make up for that.
    pub fn of(a: &Tensor, sweeps: usize) -> Result<Self> {
        let logarithms = |other: &Term| a.map(|x| log_magnitude(&x) - other);
        let mut columns = Term::constant(a.dtype().real(), 0.0);
        if sweeps > 0 {
            let is_counted = a.map(|x| x.not_equal(0.0).cast(x.dtype().real()));
            let [in_column, in_row] = [1, 2].map(|axis| is_counted.fold_keeping_axes(Fold::Sum, &[axis]));
            let counts = [in_column?.term(), in_row?.term()].map(|count| count.maximum(1.0));
            let mean = |other: &Term, axis: usize| {
                let sums =
                    logarithms(other).map(|it| it.is_finite().select(it, 0.0)).fold_keeping_axes(Fold::Sum, &[axis]);
                sums.map(|sums| sums.term() / &counts[axis - 1])
            };
            columns = (0..sweeps).try_fold(columns, |columns, _| mean(&mean(&columns, 2)?, 1))?;
        }
        let peak = |other: &Term, axis| {
            let peaks = logarithms(other).fold_keeping_axes(Fold::Max, &[axis])?;
            peaks.map(|peak| peak.is_finite().select(peak.rounded(UnaryOp::Floor), 0.0)).eval()
        };
        let rows = peak(&columns, 2)?;
        Ok(Self { columns: peak(&rows.term(), 1)?, rows })
    }

    /// `[count, 1, k]`: a further exponent for each right-hand side that the scales of the rows would take near an end
    /// of the range, and 0 for the others.
    pub fn of_rhs(&self, rhs: &Tensor) -> Result<Tensor> {
        let peaks = rhs.map(|x| log_magnitude(&x) - self.rows.term()).fold_keeping_axes(Fold::Max, &[1])?;
        let is_extreme = |peak: &Term| peak.is_finite() & peak.abs().greater(peak.dtype().limits().max.log2() / 2.0);
        peaks.map(|peak| is_extreme(&peak).select(peak.rounded(UnaryOp::Floor), 0.0)).eval()
    }
}

/// The binary logarithm of the larger part, which is −∞ for zero.
fn log_magnitude(x: &Term) -> Term {
    x.real().abs().maximum(x.imag().abs()).log2()
}

/// `x / 2^exponent`, which is exact unless the result is out of range.
pub(super) fn scaled_down(x: &Tensor, exponent: Term) -> Result<Tensor> {
    let [first, second, third] = powers_of_two(&-exponent);
    x.map(|x| x.map_parts(|part| part * &first * &second * &third)).eval()
}

/// Three normal numbers, all on one side of 1, whose product is `2^exponent`.
pub(super) fn powers_of_two(exponent: &Term) -> [Term; 3] {
    let dtype = exponent.dtype();
    let (bits, fraction_bits) = (dtype.bits(), -dtype.limits().epsilon.log2());
    let limit = -dtype.limits().min_positive.log2();
    let third = (exponent / 3.0).rounded(UnaryOp::Trunc);
    [third.clone(), third.clone(), exponent - third * 2.0]
        .map(|part| ((part.maximum(-limit).minimum(limit) + (limit + 1.0)).cast(bits) << fraction_bits).bitcast(dtype))
}
