//! Distinct values.

use super::Array;
use crate::health::operation;
use crate::tensor::Runs;
use crate::{Element, Result};

/// The result of [`Array::unique_counts`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct UniqueCounts<T: Element> {
    /// The distinct values, ascending.
    pub values: Array<T>,
    /// How often each occurs.
    pub counts: Array<i64>,
}

/// The result of [`Array::unique_inverse`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct UniqueInverse<T: Element> {
    /// The distinct values, ascending.
    pub values: Array<T>,
    /// In the array's shape, each element's position in `values`.
    pub inverse_indices: Array<i64>,
}

/// The result of [`Array::unique_all`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct UniqueAll<T: Element> {
    /// The distinct values, ascending.
    pub values: Array<T>,
    /// The row-major position at which each first occurs.
    pub indices: Array<i64>,
    /// In the array's shape, each element's position in `values`.
    pub inverse_indices: Array<i64>,
    /// How often each occurs.
    pub counts: Array<i64>,
}

/// Distinct values of the whole array. They ascend, complex ones by their real and then their imaginary part. All NaNs
/// count as one value, the last. Each of these waits for the device.
impl<T: Element> Array<T> {
    /// The distinct values.
    pub fn unique_values(&self) -> Result<Self> {
        self.derive("unique_values", |values| values.unique_values())
    }

    /// The distinct values, and how often each occurs.
    ///
    /// ```
    /// # use ndkeel_core::{Array, Device};
    /// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
    /// let unique = Array::from_slice(&dev, &[7, 2, 7], &[3])?.unique_counts()?;
    /// assert_eq!((unique.values.to_vec()?, unique.counts.to_vec()?), (vec![2, 7], vec![1, 2]));
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    pub fn unique_counts(&self) -> Result<UniqueCounts<T>> {
        operation("unique_counts", &[self.shape()], || {
            let sorted = self.tensor.sorted_elements()?;
            let runs = Runs::of(&sorted)?;
            Ok(UniqueCounts { values: Self::wrap(runs.firsts(&sorted)?), counts: Array::wrap(runs.lengths()?) })
        })
    }

    /// The distinct values, and the indices with which [`take`](Self::take) makes the array from them.
    pub fn unique_inverse(&self) -> Result<UniqueInverse<T>> {
        operation("unique_inverse", &[self.shape()], || {
            let UniqueAll { values, inverse_indices, .. } = self.unique_all()?;
            Ok(UniqueInverse { values, inverse_indices })
        })
    }

    /// The distinct values, with where and how often each occurs.
    pub fn unique_all(&self) -> Result<UniqueAll<T>> {
        operation("unique_all", &[self.shape()], || {
            let (sorted, origins) = self.tensor.sorted_with_origins()?;
            let runs = Runs::of(&sorted)?;
            Ok(UniqueAll {
                values: Self::wrap(runs.firsts(&sorted)?),
                indices: Array::wrap(runs.firsts(&origins)?),
                inverse_indices: Array::wrap(runs.numbers(&origins, self.shape())?),
                counts: Array::wrap(runs.lengths()?),
            })
        })
    }
}
