//! LU factorization, and solving by its factors.

use std::fmt;

use super::batch::{Batch, Outcome, all, check};
use super::elimination::Elimination;
use super::rescue::NearlySingular;
use super::sides::{as_columns, shaped_like};
use super::triangular::Triangle;
use crate::array::{Array, Float};
use crate::base::Result;
use crate::runtime::operation;

/// The result of [`lu`]: row `i` of `lower upper` is row `rows[i]` of `a`.
///
/// Those are the factors of a plain elimination in `T`. Where that is in doubt, [`solve`](Lu::solve) uses
/// [better ones](super#accuracy).
#[derive(Clone)]
pub struct Lu<T: Float> {
    /// The upper factor, and below the diagonal the lower one.
    packed: Array<T>,
    rows: Array<i64>,
    elimination: Elimination,
}

/// Factors a square matrix with partial pivoting, so that each later [`solve`](Lu::solve) costs only `n²` steps for
/// a right-hand side.
///
/// ```
/// # use ndkeel_core::{Array, Device, linalg};
/// # let device = Device::new(ndkeel_cpu::CpuBackend::new());
/// let factors = linalg::lu(&Array::from_slice(&device, &[0.0, 2.0, 4.0, 0.0], &[2, 2])?)?;
/// let x = factors.solve(&Array::from_slice(&device, &[8.0, 16.0], &[2])?)?;
/// assert_eq!(factors.solve(&x)?.to_vec()?, [1.0, 2.0]);
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
///
/// # Errors
///
/// `Singular` if the matrix is singular to double precision.
pub fn lu<T: Float>(a: &Array<T>) -> Result<Lu<T>> {
    lu_with(a, NearlySingular::Refuse)
}

/// [`lu`], which may accept a matrix that is singular to double precision.
pub fn lu_with<T: Float>(a: &Array<T>, policy: NearlySingular) -> Result<Lu<T>> {
    operation("lu", &[a.shape()], || {
        a.tensor().square_size()?;
        let (batch, elimination) = (Batch::of(a.tensor())?, Elimination::of(a.tensor(), policy)?);
        elimination.rescue.iter().try_for_each(|rescue| check(&batch.unflatten(&rescue.status)?))?;
        let (packed, rows) = (batch.unflatten(&elimination.plain.packed)?, batch.unflatten(&elimination.plain.rows)?);
        Ok(Lu { packed: Array::wrap(packed), rows: Array::wrap(rows), elimination })
    })
}

impl<T: Float> Lu<T> {
    /// The `x` for which `a x = b`. A `b` with exactly one axis is a vector.
    ///
    /// # Errors
    ///
    /// `Shape` if `b` does not suit `a`, and `NonFinite` for NaN or infinity in `b` or if the solution overflows.
    pub fn solve(&self, b: &Array<T>) -> Result<Array<T>> {
        let (packed, b) = (self.packed.tensor(), b.tensor());
        all("lu_solve", &[packed.shape(), b.shape()], || {
            let columns = as_columns(packed, b)?;
            let solved = self.elimination.solve(&Batch::of_both(packed, &columns)?, &columns)?;
            Ok(solved.map(|x| Array::wrap(shaped_like(x, b))))
        })
    }

    /// The lower triangular factor, which has ones on its diagonal.
    ///
    /// # Errors
    ///
    /// `Singular` or `NonFinite` if the plain elimination met a pivot of zero, or overflowed.
    pub fn lower(&self) -> Result<Array<T>> {
        self.triangle("lower", Triangle::UnitLower)
    }

    /// The upper triangular factor.
    ///
    /// # Errors
    ///
    /// As for [`lower`](Self::lower).
    pub fn upper(&self) -> Result<Array<T>> {
        self.triangle("upper", Triangle::Upper)
    }

    /// The order that pivoting gave the rows.
    pub fn rows(&self) -> &Array<i64> {
        &self.rows
    }

    fn triangle(&self, name: &'static str, triangle: Triangle) -> Result<Array<T>> {
        self.packed.derive(name, |packed| {
            let factor = triangle.of(packed)?;
            if self.elimination.rescue.is_none() {
                return Ok(factor);
            }
            let status = Batch::of(packed)?.unflatten(&self.elimination.plain.status.lazy().eval()?)?;
            Outcome { value: factor, status }.fail_overflowed()?.checked()
        })
    }
}

impl<T: Float> fmt::Debug for Lu<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lu").field("packed", &self.packed).field("rows", &self.rows).finish_non_exhaustive()
    }
}
