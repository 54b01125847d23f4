//! QR factorization, in blocks of rows where a matrix is very tall.

use std::ops::Range;

use super::batch::Batch;
use super::call::{Each, try_all, try_each};
use super::status::Unchecked;
use super::tall;
use crate::array::{Array, ArrayLike, DynArray, DynArrayLike, Float};
use crate::backend::{in_span, job};
use crate::base::Result;
use crate::runtime::{Remedy, Tensor};

/// The most rows, and elements, in one block of a tall matrix. Vendor routines count both in 32 bits, multiplied by
/// factors of their own; blocks also keep their scratch modest.
const BLOCK_ROWS: usize = 1 << 21;
const BLOCK_ELEMENTS: usize = 1 << 29;

/// The result of [`qr`]: `a = q r`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Qr<T: Float> {
    /// Orthonormal columns. Their signs or phases may differ between devices.
    pub q: Array<T>,
    /// Upper triangular.
    pub r: Array<T>,
}

impl<T: Float> Qr<T> {
    fn typed((q, r): (DynArray, DynArray)) -> Self {
        Self { q: Array::typed(q), r: Array::typed(r) }
    }
}

/// How many columns the orthonormal factors of an m × n matrix have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Factors {
    /// `min(m, n)`, which is all that the product needs.
    #[default]
    Reduced,
    /// As many as rows, so that the factors are square.
    Full,
}

/// The reduced QR factorization.
///
/// ```
/// # use ndkeel_core::{Array, Device, linalg};
/// # let device = Device::new(ndkeel_cpu::CpuBackend::new());
/// let a = Array::<f64>::from_slice(&device, &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], &[3, 2])?;
/// let found = linalg::qr(&a)?;
/// assert_eq!(found.q.matmul(&found.r)?.round().eval()?.to_vec()?, a.to_vec()?);
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
///
/// # Errors
///
/// [The usual ones](super#failures). Any rank will do.
pub fn qr<T: Float>(a: &impl ArrayLike<T>) -> Result<Qr<T>> {
    qr_with(a, Factors::Reduced)
}

/// The QR factorization, reduced or full.
pub fn qr_with<T: Float>(a: &impl ArrayLike<T>, factors: Factors) -> Result<Qr<T>> {
    dynamic::qr_with(a, factors).map(Qr::typed)
}

/// [`qr`], with a status for each matrix.
pub fn qr_each<T: Float>(a: &impl ArrayLike<T>) -> Result<Each<Qr<T>>> {
    dynamic::qr_each(a).map(|each| each.map(Qr::typed))
}

pub mod dynamic {
    use super::*;

    /// The `q` and `r` of [`qr`](super::qr).
    pub fn qr(a: &impl DynArrayLike) -> Result<(DynArray, DynArray)> {
        qr_with(a, Factors::Reduced)
    }

    /// The `q` and `r` of [`qr_with`](super::qr_with).
    pub fn qr_with(a: &impl DynArrayLike, factors: Factors) -> Result<(DynArray, DynArray)> {
        try_all(("qr", Remedy::TiledTall), [a], |[a]| factor(a, factors))
    }

    /// The `q` and `r` of [`qr_each`](super::qr_each).
    pub fn qr_each(a: &impl DynArrayLike) -> Result<Each<(DynArray, DynArray)>> {
        try_each("qr_each", [a], |[a]| factor(a, Factors::Reduced))
    }
}

/// `[q, r]`
pub(crate) fn factor(a: &Tensor, factors: Factors) -> Result<Unchecked<[Tensor; 2]>> {
    factor_trying_products(a, factors, tall::is_worthwhile)
}

/// The reduced `[q, r]` of matrices whose columns are so nearly orthogonal that products pay at any shape.
pub(super) fn factor_nearly_orthogonal(a: &Tensor) -> Result<Unchecked<[Tensor; 2]>> {
    factor_trying_products(a, Factors::Reduced, |_, _| true)
}

fn factor_trying_products(
    a: &Tensor,
    factors: Factors,
    at_shape: fn(usize, usize) -> bool,
) -> Result<Unchecked<[Tensor; 2]>> {
    let (batch, (_, m, n)) = (Batch::of(a)?, a.as_matrices()?);
    let inner = if factors == Factors::Full { m } else { m.min(n) };
    if n == 0 && inner > 0 {
        let q = Tensor::identity(a.device(), a.dtype(), &batch.shape, m)?;
        return batch.all_ok([q, batch.output(a.dtype(), &[m, 0])?]);
    }
    if a.size() > 0 && inner == n {
        let height = BLOCK_ROWS.min(BLOCK_ELEMENTS / n).max(n.saturating_mul(4));
        if m > height {
            let q = batch.output(a.dtype(), &[m, n])?;
            return in_span("QR of row blocks", || factor_in_blocks(a, q, m.div_ceil(height)));
        }
        if at_shape(m, n)
            && let Some(factors) = in_span("CholeskyQR2", || tall::factor(a))?
        {
            return batch.all_ok(factors);
        }
    }
    let (orthonormal, triangular) = (batch.output(a.dtype(), &[m, inner])?, batch.output(a.dtype(), &[inner, n])?);
    if a.size() == 0 {
        return batch.all_ok([orthonormal, triangular]);
    }
    let (a, statuses) = (batch.flatten(a)?, batch.status()?);
    let (a, q, r, status) = (a.view()?, batch.view(&orthonormal)?, batch.view(&triangular)?, batch.view(&statuses)?);
    in_span("Householder QR", || {
        batch.device.submit(|backend, memory| backend.qr(&job::Qr { a, q, r, status, memory }))
    })?;
    Ok(Unchecked { value: [orthonormal, triangular], status: statuses })
}

/// TSQR: factors each block of rows, and then their stacked triangles. That is as stable as factoring the whole.
fn factor_in_blocks(a: &Tensor, q: Tensor, blocks: usize) -> Result<Unchecked<[Tensor; 2]>> {
    let ((_, m, n), row_axis) = (a.as_matrices()?, a.rank() - 2);
    let rows_of = |whole: &Tensor, block| {
        let rows = block_rows(m, blocks, block);
        whole.narrow(row_axis, rows.start, rows.len())
    };
    let mut triangles = Vec::new();
    for block in 0..blocks {
        // A block that fails leaves NaN in its triangle, which fails the last step.
        let [block_q, block_r] = factor(&rows_of(a, block), Factors::Reduced)?.value;
        rows_of(&q, block).write(block_q.term())?;
        triangles.push(block_r);
    }
    let Unchecked { value: [stacked_q, r], status } = factor(&Tensor::concat(&triangles, row_axis)?, Factors::Reduced)?;
    for block in 0..blocks {
        let rows = rows_of(&q, block);
        rows.write(rows.matmul(&stacked_q.narrow(row_axis, block * n, n))?.term())?;
    }
    Ok(Unchecked { value: [q, r], status })
}

/// The rows of one `block`, when `rows` are split evenly into `blocks`.
pub(crate) fn block_rows(rows: usize, blocks: usize, block: usize) -> Range<usize> {
    let start = |block: usize| block * (rows / blocks) + block.min(rows % blocks);
    start(block)..start(block + 1)
}
