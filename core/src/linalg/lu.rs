//! LU factorization, and solving by its factors.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use super::batch::Batch;
use super::call::{FLOATS, try_all};
use super::elimination::Elimination;
use super::rescue::NearlySingular;
use super::rhs::{as_columns, shaped_like};
use super::status::{Unchecked, check};
use crate::array::{Array, ArrayLike, DynArray, DynArrayLike, Float};
use crate::backend::job::Triangle;
use crate::base::Result;

/// The result of [`lu`]: row `i` of `lower upper` is row `rows[i]` of `a`.
///
/// Those are the factors of a plain elimination in `T`. Where they are unreliable, [`solve`](Lu::solve) uses
/// [better ones](super#accuracy).
#[derive(Clone)]
pub struct Lu<T: Float> {
    inner: DynLu,
    element: PhantomData<T>,
}

/// An [`Lu`] whose dtype is known only at run time.
#[derive(Clone)]
pub struct DynLu {
    /// The upper factor, and below the diagonal the lower one.
    packed: DynArray,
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
pub fn lu<T: Float>(a: &impl ArrayLike<T>) -> Result<Lu<T>> {
    lu_with(a, NearlySingular::Refuse)
}

/// [`lu`], which may accept a matrix that is singular to double precision.
pub fn lu_with<T: Float>(a: &impl ArrayLike<T>, policy: NearlySingular) -> Result<Lu<T>> {
    dynamic::lu_with(a, policy).map(|inner| Lu { inner, element: PhantomData })
}

pub mod dynamic {
    pub use super::DynLu;
    use super::*;

    /// The untyped [`lu`](super::lu).
    pub fn lu(a: &impl DynArrayLike) -> Result<DynLu> {
        lu_with(a, NearlySingular::Refuse)
    }

    /// The untyped [`lu_with`](super::lu_with).
    pub fn lu_with(a: &impl DynArrayLike, policy: NearlySingular) -> Result<DynLu> {
        FLOATS.call("lu", [a], |[a]| {
            a.square_size()?;
            let (batch, elimination) = (Batch::of(a)?, Elimination::of(a, policy)?);
            elimination.rescue.iter().try_for_each(|rescue| check(&batch.unflatten(&rescue.status)?))?;
            let (packed, rows) =
                (batch.unflatten(&elimination.plain.packed)?, batch.unflatten(&elimination.plain.rows)?);
            Ok(DynLu { packed: DynArray::wrap(packed), rows: Array::wrap(rows), elimination })
        })
    }
}

impl<T: Float> Lu<T> {
    /// The `x` for which `a x = b`. A `b` with exactly one axis is a vector.
    ///
    /// # Errors
    ///
    /// `Shape` if `b` does not suit `a`, and `NonFinite` for NaN or infinity in `b` or if the solution overflows.
    pub fn solve(&self, b: &impl ArrayLike<T>) -> Result<Array<T>> {
        self.inner.solve(b).map(Array::typed)
    }

    /// The lower triangular factor, which has ones on its diagonal.
    ///
    /// # Errors
    ///
    /// `Singular` or `NonFinite` if the plain elimination met a pivot of zero, or overflowed.
    pub fn lower(&self) -> Result<Array<T>> {
        self.inner.lower().map(Array::typed)
    }

    /// The upper triangular factor.
    ///
    /// # Errors
    ///
    /// As for [`lower`](Self::lower).
    pub fn upper(&self) -> Result<Array<T>> {
        self.inner.upper().map(Array::typed)
    }

    /// The order that pivoting gave the rows.
    pub fn rows(&self) -> &Array<i64> {
        &self.inner.rows
    }
}

impl DynLu {
    /// [`Lu::solve`]. The factors are promoted with `b`, but stay only as accurate as their own dtype made them.
    pub fn solve(&self, b: &impl DynArrayLike) -> Result<DynArray> {
        try_all("lu_solve", [&self.packed, b], |[packed, b]| {
            let mut elimination = Cow::Borrowed(&self.elimination);
            if b.dtype() != self.packed.dtype() {
                elimination.to_mut().promote(b.dtype())?;
            }
            let columns = as_columns(packed, b)?;
            Ok(elimination.solve(&Batch::of_both(packed, &columns)?, &columns)?.map(|x| shaped_like(x, b)))
        })
    }

    /// [`Lu::lower`]
    pub fn lower(&self) -> Result<DynArray> {
        self.triangle("lower", Triangle::UnitLower)
    }

    /// [`Lu::upper`]
    pub fn upper(&self) -> Result<DynArray> {
        self.triangle("upper", Triangle::Upper)
    }

    /// [`Lu::rows`]
    pub fn rows(&self) -> &DynArray {
        self.rows.as_dyn()
    }

    fn triangle(&self, name: &'static str, triangle: Triangle) -> Result<DynArray> {
        self.packed.derive(name, |packed| {
            let factor = triangle.of(packed)?;
            if self.elimination.rescue.is_none() {
                return Ok(factor);
            }
            let status = Batch::of(packed)?.unflatten(&self.elimination.plain.status.lazy().eval()?)?;
            Unchecked { value: factor, status }.fail_overflowed()?.checked()
        })
    }
}

impl<T: Float> fmt::Debug for Lu<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}

impl fmt::Debug for DynLu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lu").field("packed", &self.packed).field("rows", &self.rows).finish_non_exhaustive()
    }
}
