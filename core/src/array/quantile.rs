//! Medians and quantiles.

use super::Array;
use crate::health::operation;
use crate::layout::{AxisSet, join};
use crate::{Axes, RealFloat, Result};

/// Statistics of order. These take axes as [reductions](Self::sum) do, and sort a copy. The result is NaN where there
/// is a NaN, or no element.
impl<T: RealFloat> Array<T> {
    /// The middle element, or the mean of the middle two.
    pub fn median(&self, axes: impl Axes) -> Result<Self> {
        self.tensor.lazy().reduce("median", &AxisSet::of(axes), &|_, axes| self.tensor.median(axes)).map(Self::wrap)
    }

    /// The value that lies `fraction` of the way through the sorted elements, interpolated linearly. As in NumPy,
    /// interpolating beside an infinity may give NaN.
    ///
    /// # Errors
    ///
    /// `InvalidArgument` unless `fraction` is from 0 to 1.
    pub fn quantile(&self, fraction: f64, axes: impl Axes) -> Result<Self> {
        let quantile = |_: &_, axes: &[usize]| Ok(self.tensor.quantiles::<T>(&[fraction], axes)?.at(0, 0));
        self.tensor.lazy().reduce("quantile", &AxisSet::of(axes), &quantile).map(Self::wrap)
    }

    /// Several [quantiles](Self::quantile) from one sort, along a new first axis.
    ///
    /// ```
    /// # use ndkeel_core::{Array, Device};
    /// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
    /// let a = Array::from_slice(&dev, &[4.0, 0.0, 2.0], &[3])?;
    /// assert_eq!(a.quantiles(&[0.25, 1.0], ..)?.to_vec()?, [1.0, 4.0]);
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `InvalidArgument` unless all `fractions` are from 0 to 1.
    pub fn quantiles(&self, fractions: &[f64], axes: impl Axes) -> Result<Self> {
        operation("quantiles", &[self.shape()], || {
            let named = AxisSet::of(axes);
            let axes = named.resolve(self.ndim())?;
            let out = self.tensor.quantiles::<T>(fractions, &axes)?;
            let kept = join(&[fractions.len()], &self.tensor.lazy().shape_keeping(&axes));
            if named.keep_dims { out.reshape(&kept) } else { Ok(out) }.map(Self::wrap)
        })
    }
}
