//! The methods of [`Tensor`] that run a term: fills, maps, writes and copies.

use super::compile::Fusion;
use super::lazy::Lazy;
use super::term::Term;
use crate::base::{DType, Layout, Result, check_shape, fail};
use crate::runtime::{Device, Tensor};

impl Tensor {
    pub fn filled(device: &Device, dtype: DType, shape: &[usize], value: f64) -> Result<Self> {
        Lazy::new(device, shape, Term::parameter(dtype, value)).eval()
    }

    /// `first`, `first + 1` and so on, as `i64`.
    pub fn positions(device: &Device, count: usize, first: usize) -> Result<Self> {
        Lazy::new(device, &[count], Term::position() + Term::count(first)).eval()
    }

    pub fn term(&self) -> Term {
        Term::input(self.clone())
    }

    pub fn lazy(&self) -> Lazy {
        self.map(|x| x)
    }

    /// An expression of this shape. `formula` may bring in other tensors of this device that broadcast to it.
    pub fn map(&self, formula: impl FnOnce(Term) -> Term) -> Lazy {
        Lazy::new(self.device(), self.shape(), formula(self.term()))
    }

    /// Overwrites every element. `values` may read this very view, but no other that overlaps it.
    pub fn write(&self, values: Term) -> Result<()> {
        values.compile(self.device(), self.shape(), Fusion::Elementwise)?.write_to(&[self])
    }

    /// Changes every element in place.
    pub fn modify(&self, formula: impl FnOnce(Term) -> Term) -> Result<()> {
        self.write(formula(self.term()))
    }

    /// The elements, dense and row-major; copied only if they lie otherwise.
    pub fn contiguous(&self) -> Result<Self> {
        if self.layout().is_contiguous() { Ok(self.clone()) } else { self.lazy().eval() }
    }

    /// The elements as `dtype`; copied only if they are of another type.
    pub fn cast(&self, dtype: DType) -> Result<Self> {
        if dtype == self.dtype() { Ok(self.clone()) } else { self.map(|x| x.cast(dtype)).eval() }
    }

    /// The elements in their [computed](DType::computed) dtype. Those that the view repeats are converted once.
    pub fn widened(&self) -> Result<Self> {
        if !self.dtype().is_storage_only() {
            return Ok(self.clone());
        }
        self.without_repeats()?.cast(self.dtype().computed())?.broadcast_to(self.shape())
    }

    /// Moves to storage of its own, unless it can be written where it is.
    pub fn make_writable(&mut self) -> Result<()> {
        if !self.clear_for_writing(self.layout(), 0)? {
            *self = self.lazy().eval()?;
        }
        Ok(())
    }

    /// All elements along one axis. Copies if strides cannot express that.
    pub fn flatten(&self) -> Result<Self> {
        self.reshape(&[self.size()])
    }

    /// The elements under another shape; copied only if strides cannot express it.
    pub fn reshape(&self, shape: &[usize]) -> Result<Self> {
        check_shape(shape, self.dtype())?;
        let size: usize = shape.iter().product();
        if size != self.size() {
            fail!(Shape, "shape {shape:?} has {size} elements, but the array has {}", self.size());
        }
        match self.layout().reshape(shape) {
            Some(layout) => Ok(self.with_layout(layout)),
            None => Ok(self.lazy().eval()?.with_layout(Layout::contiguous(shape))),
        }
    }
}
