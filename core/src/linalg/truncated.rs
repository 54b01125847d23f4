//! The leading singular triplets, by randomized subspace iteration.

use super::call::FLOATS;
use super::qr::{self, Factors};
use super::svd::{self, Svd};
use crate::array::{ArrayLike, DynArray, DynArrayLike, Float};
use crate::base::{Result, fail};
use crate::ops::random::normal_tensor;
use crate::runtime::{Remedy, Tensor};

/// The settings of [`svd_truncated_with`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sketch {
    pub(crate) oversampling: usize,
    pub(crate) iterations: usize,
    pub(crate) seed: u64,
}

impl Default for Sketch {
    fn default() -> Self {
        Self { oversampling: 20, iterations: 6, seed: 0 }
    }
}

impl Sketch {
    /// How many vectors are iterated beyond the `k` wanted. The default is 20.
    #[must_use]
    pub fn oversampling(self, oversampling: usize) -> Self {
        Self { oversampling, ..self }
    }

    /// How many times the vectors are multiplied by `a aᴴ`. The default is 6.
    #[must_use]
    pub fn iterations(self, iterations: usize) -> Self {
        Self { iterations, ..self }
    }

    /// The seed of the random vectors that the iteration starts from. The default is 0.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }
}

/// The `k` largest singular values and their vectors, approximately, with the default [`Sketch`].
///
/// With `p` for the oversampling and `q` for the iterations, it reads `a` `2q + 2` times and needs memory for a few
/// times `k + p` rows and columns. The values are never too large, and the relative error of `σᵢ` is of the order of
/// `(σₖ₊ₚ₊₁ / σᵢ)^(4q + 2)`: at rounding level where the spectrum falls off, and some percent where it is flat.
///
/// ```
/// # use ndkeel_core::{Array, Device, linalg};
/// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
/// let top = linalg::svd_truncated(&Array::<f64>::ones(&dev, &[400, 100])?, 2)?;
/// assert_eq!((top.u.shape(), top.vh.shape()), (&[400, 2][..], &[2, 100][..]));
/// assert_eq!(top.s.round().eval()?.to_vec()?, [200.0, 0.0]);
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
///
/// # Errors
///
/// `InvalidArgument` if `k` exceeds the number of rows or of columns.
pub fn svd_truncated<T: Float>(a: &impl ArrayLike<T>, k: usize) -> Result<Svd<T>> {
    svd_truncated_with(a, k, Sketch::default())
}

/// [`svd_truncated`], with other settings.
pub fn svd_truncated_with<T: Float>(a: &impl ArrayLike<T>, k: usize, sketch: Sketch) -> Result<Svd<T>> {
    dynamic::svd_truncated_with(a, k, sketch).map(Svd::typed)
}

pub mod dynamic {
    use super::*;

    /// The `u`, `s` and `vh` of [`svd_truncated`](super::svd_truncated).
    pub fn svd_truncated(a: &impl DynArrayLike, k: usize) -> Result<(DynArray, DynArray, DynArray)> {
        svd_truncated_with(a, k, Sketch::default())
    }

    /// The `u`, `s` and `vh` of [`svd_truncated_with`](super::svd_truncated_with).
    pub fn svd_truncated_with(
        a: &impl DynArrayLike,
        k: usize,
        sketch: Sketch,
    ) -> Result<(DynArray, DynArray, DynArray)> {
        FLOATS.derive(("svd_truncated", Remedy::Tiled), [a], |[a]| decompose(a, k, sketch))
    }
}

fn decompose(a: &Tensor, k: usize, sketch: Sketch) -> Result<[Tensor; 3]> {
    let (batch, m, n) = a.as_matrices()?;
    if k > m.min(n) {
        fail!(InvalidArgument, "k is {k}, but the matrix has only {} singular values", m.min(n));
    }
    // A QR that fails leaves NaN, which fails the SVD, so only that is checked.
    let basis = |vectors: Tensor| qr::factor(&vectors, Factors::Reduced).map(|found| found.value).map(|[q, _]| q);
    let width = k.saturating_add(sketch.oversampling).min(m.min(n));
    let mut left = basis(a.matmul(&normal_tensor(a.device(), a.dtype(), &[n, width], sketch.seed)?)?)?;
    for _ in 0..sketch.iterations {
        // Conjugating the thin factors instead of `a` saves a copy of it.
        let right = basis(left.adjoint()?.matmul(a)?.adjoint()?)?;
        left = basis(a.matmul(&right)?)?;
    }
    let [u, s, vh] = svd::decompose(&left.adjoint()?.matmul(a)?, Factors::Reduced)?.checked()?;
    let axis = batch.len();
    Ok([left.matmul(&u.narrow(axis + 1, 0, k))?, s.narrow(axis, 0, k), vh.narrow(axis, 0, k)])
}
