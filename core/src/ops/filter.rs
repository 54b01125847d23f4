//! Sums of weighted neighbours, term by term: the direct method of convolutions and filters.

use super::pad::Padding;
use crate::array::DynArray;
use crate::backend::job::Outside;
use crate::base::{DType, Dims, Layout, Result, Scalar};
use crate::graph::{Lazy, Term};
use crate::ir::Program;
use crate::runtime::Tensor;

/// Up to this many weights, a few maps over shifted views beat a reduction along such short axes.
const MAX_UNROLLED: usize = 128;
/// Fewer results than this, of more weights each, leave most of a GPU idle unless their sums are split.
const FEW_RESULTS: usize = 1 << 14;

/// `out[i] = Σ weights[k] * values[origins + i + k]` along `axes`. The other axes broadcast.
pub(crate) struct Filter {
    pub values: Lazy,
    /// With the dtype and the rank of the values.
    pub weights: Tensor,
    pub axes: Dims,
    /// One for every axis, and 0 for those that broadcast.
    pub origins: Vec<isize>,
    pub outside: Outside,
    /// That of the result, which has elements.
    pub shape: Dims,
}

impl Filter {
    pub fn apply(&self) -> Result<Tensor> {
        self.by_backend()?.map_or_else(|| self.composed(), Ok)
    }

    /// The terms of one result.
    pub fn taps(&self) -> usize {
        self.axes.iter().map(|&axis| self.weights.shape()[axis]).product()
    }

    /// The result, if the backend has a fast path for it.
    pub fn by_backend(&self) -> Result<Option<Tensor>> {
        let repeats = matches!(self.outside, Outside::Reflect | Outside::Symmetric | Outside::Wrap);
        let reaches_far = |(&(before, after), &len): (&(usize, usize), &usize)| before.max(after) >= len;
        if self.weights.size() > self.taps()
            || self.shape.iter().product::<usize>() < self.taps().min(FEW_RESULTS)
            || repeats && self.margins().iter().zip(&self.values.shape).any(reaches_far)
        {
            return Ok(None);
        }
        let out = Tensor::uninit(&self.values.device, self.weights.dtype(), &self.shape)?;
        let is_taken = self.values.offer_correlate(&self.weights.contiguous()?, &self.origins, self.outside, &out)?;
        Ok(is_taken.then_some(out))
    }

    /// All values that the weights meet, with zeros for [`Outside::Nothing`].
    pub fn extended_values(&self) -> Result<Tensor> {
        self.extended(self.values.materialize()?)
    }

    /// The positions that the weights meet along an axis.
    fn reach(&self, axis: usize) -> usize {
        self.shape[axis] + self.weights.shape()[axis] - 1
    }

    /// How far the weights reach before and after each axis.
    fn margins(&self) -> Vec<(usize, usize)> {
        let mut margins = vec![(0, 0); self.shape.len()];
        for &axis in &self.axes {
            let end = self.reach(axis).saturating_add_signed(self.origins[axis]);
            margins[axis] = (self.origins[axis].min(0).unsigned_abs(), end.saturating_sub(self.values.shape[axis]));
        }
        margins
    }

    fn has_margins(&self) -> bool {
        self.margins().iter().any(|&margin| margin != (0, 0))
    }

    fn extended(&self, mut values: Tensor) -> Result<Tensor> {
        if self.has_margins() {
            let padding = match self.outside {
                Outside::Nothing => Padding::Constant(Scalar::from_f64(values.dtype(), 0.0)),
                Outside::Constant(value) => Padding::Constant(Scalar::from_f64(values.dtype(), value)),
                Outside::Edge => Padding::Edge,
                Outside::Reflect => Padding::Reflect,
                Outside::Symmetric => Padding::Symmetric,
                Outside::Wrap => Padding::Wrap,
            };
            values = DynArray::wrap(values).pad(&self.margins(), padding)?.into_tensor();
            values.force()?;
        }
        let start = |axis: usize| self.origins[axis].max(0).unsigned_abs();
        Ok(self.axes.iter().fold(values, |part, &axis| part.narrow(axis, start(axis), self.reach(axis))))
    }

    /// Multiplies sliding windows of the extended values by the weights, and sums each.
    fn composed(&self) -> Result<Tensor> {
        let (device, dtype, rank) = (&self.values.device, self.weights.dtype(), self.shape.len());
        let sliding: Dims = self.axes.iter().copied().filter(|&axis| self.weights.shape()[axis] > 1).collect();
        let windows = |tensor: &Tensor| {
            let slide = |layout: Layout, &axis: &usize| layout.windows(axis, self.weights.shape()[axis]);
            tensor.with_layout(sliding.iter().fold(tensor.layout().clone(), slide)).term()
        };
        let mut product = windows(&self.weights) * windows(&self.extended_values()?);
        let is_masked = self.outside == Outside::Nothing && dtype.is_float() && self.has_margins();
        if is_masked {
            let len = |axis| if self.axes.contains(&axis) { self.values.shape[axis] } else { 1 };
            let exists = Tensor::filled(device, DType::Bool, &(0..rank).map(len).collect::<Dims>(), 1.0)?;
            product = windows(&self.extended(exists)?).select(product, 0.0);
        }
        let lengths = sliding.iter().map(|&axis| self.weights.shape()[axis]);
        let terms = Lazy::new(device, &self.shape.iter().copied().chain(lengths).collect::<Dims>(), product);
        let summed: Dims = (rank..terms.shape.len()).collect();
        if self.taps() > MAX_UNROLLED {
            return terms.wrapping_sum(&summed);
        }
        let passes = self.taps().div_ceil((Program::MAX_OPERANDS - 2) / (2 + usize::from(is_masked)));
        let (out, mut so_far) = (Tensor::uninit(device, dtype, &self.shape)?, Term::constant(dtype, 0.0));
        for part in terms.slices_along(&summed).chunks(self.taps().div_ceil(passes)) {
            out.write(part.iter().fold(so_far, |sum, term| sum + term))?;
            so_far = out.term();
        }
        Ok(out)
    }
}
