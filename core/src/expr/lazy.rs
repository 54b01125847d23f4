//! An untyped expression, and the ways to run one: evaluate, reduce, scan and compress.

use std::cmp::Reverse;

use super::term::Term;
use crate::backend::job::{Compress, Fold, Reduce, Scan};
use crate::error::fail;
use crate::layout::{Dims, Layout, check_shape, coalesce};
use crate::tensor::Tensor;
use crate::{DType, Device, Result};

/// A term at every position of a shape, to which its inputs broadcast.
#[derive(Clone)]
pub(crate) struct Lazy {
    pub device: Device,
    pub shape: Dims,
    pub term: Term,
}

impl Lazy {
    pub fn new(device: &Device, shape: &[usize], term: Term) -> Self {
        Self { device: device.clone(), shape: shape.into(), term }
    }

    pub fn map(&self, formula: impl FnOnce(&Term) -> Term) -> Self {
        Self::new(&self.device, &self.shape, formula(&self.term))
    }

    /// Always into fresh, dense, row-major storage.
    pub fn eval(&self) -> Result<Tensor> {
        let out = Tensor::uninit(&self.device, self.term.dtype(), &self.shape)?;
        self.term.compile().write_to(&out)?;
        Ok(out)
    }

    /// How many elements go into each result of a fold over `axes`.
    pub fn count_along(&self, axes: &[usize]) -> usize {
        axes.iter().map(|&axis| self.shape[axis]).product()
    }

    pub fn fold_all(&self, fold: Fold) -> Result<Tensor> {
        self.fold(fold, &(0..self.shape.len()).collect::<Dims>())
    }

    /// The row-major position of the first maximum. Waits for the device.
    pub fn first_maximum(&self) -> Result<usize> {
        self.fold_all(Fold::ArgMax)?.to_count()
    }

    /// Like [`Self::fold`], but the axes stay, with length 1.
    pub fn fold_keeping_axes(&self, fold: Fold, axes: &[usize]) -> Result<Tensor> {
        self.restore_axes(&self.fold(fold, axes)?, axes)
    }

    /// Gives the result of a fold its `axes` back, with length 1.
    pub fn restore_axes(&self, folded: &Tensor, axes: &[usize]) -> Result<Tensor> {
        let mut shape = self.shape.clone();
        axes.iter().for_each(|&axis| shape[axis] = 1);
        folded.reshape(&shape)
    }

    pub fn fold(&self, fold: Fold, axes: &[usize]) -> Result<Tensor> {
        let finds_position = matches!(fold, Fold::ArgMax | Fold::ArgMin);
        let dtype = if finds_position { DType::I64 } else { self.term.dtype() };
        let kept: Dims =
            (0..self.shape.len()).filter(|axis| !axes.contains(axis)).map(|axis| self.shape[axis]).collect();
        if self.count_along(axes) == 0 {
            return match fold {
                Fold::Sum => Tensor::filled(&self.device, dtype, &kept, 0.0),
                Fold::Product => Tensor::filled(&self.device, dtype, &kept, 1.0),
                _ => fail!(Shape, "an axis of length 0 has no maximum or minimum"),
            };
        }
        let out = Tensor::uninit(&self.device, dtype, &kept)?;
        if out.size() == 0 {
            return Ok(out);
        }
        let compiled = self.term.compile();
        let mut layouts = compiled.layouts(self.bare_layout()?)?;
        let mut folded = Dims::from_slice(axes);
        folded.sort_unstable();
        if !finds_position {
            // Any order gives the same result, so take that of memory.
            let spacing = |axis: usize| layouts.iter().map(|layout| layout.strides[axis].unsigned_abs()).max();
            folded.sort_by_key(|&axis| Reverse(spacing(axis)));
        }
        let order = Layout::order_ending_in(self.shape.len(), &folded);
        layouts.iter_mut().for_each(|layout| *layout = layout.permute(&order));
        coalesce(&mut layouts, kept.len()..order.len());
        let kept = coalesce(&mut layouts, 0..kept.len());
        compiled.bind(&layouts, |values| {
            let target = out.view_shaped(&values.shape[..kept])?;
            self.device.submit(|backend, memory| backend.reduce(&Reduce { fold, values, kept, out: target, memory }))
        })?;
        Ok(out)
    }

    pub fn scan(&self, fold: Fold, axis: usize) -> Result<Tensor> {
        let out = Tensor::uninit(&self.device, self.term.dtype(), &self.shape)?;
        if out.size() == 0 {
            return Ok(out);
        }
        let compiled = self.term.compile();
        let mut layouts = compiled.layouts(self.bare_layout()?)?;
        coalesce(&mut layouts, 0..self.shape.len());
        let (outer, inner) = (self.shape[..axis].iter().product(), self.shape[axis + 1..].iter().product());
        compiled.bind(&layouts, |values| {
            let target = out.view_shaped(&[outer, self.shape[axis], inner])?;
            self.device.submit(|backend, memory| backend.scan(&Scan { fold, values, out: target, memory }))
        })?;
        Ok(out)
    }

    /// How many of these `bool`s are true. Waits for the device.
    pub fn count_true(&self) -> Result<usize> {
        self.map(|flag| flag.cast(DType::I64)).fold_all(Fold::Sum)?.to_count()
    }

    /// Fills the dense `out` with the `values` at which these `bool`s are true. All have one axis.
    pub fn compress(&self, values: &Tensor, out: &Tensor) -> Result<()> {
        if out.size() == 0 {
            return Ok(());
        }
        let compiled = self.term.compile();
        let is_done = compiled.bind(&compiled.layouts(self.bare_layout()?)?, |keep| {
            let (values, out) = (values.view()?, out.view()?);
            self.device.offer(|backend, memory| backend.compress(&Compress { keep, values, out, memory }))
        })?;
        if is_done {
            return Ok(());
        }
        let places = self.map(|flag| flag.cast(DType::I64)).scan(Fold::Sum, 0)?;
        places.modify(|count| self.term.select(count - 1.0, -1.0))?;
        out.scatter_along(&places, 0, values)
    }

    /// The shape with all strides zero, which stands in the way of no merge.
    fn bare_layout(&self) -> Result<Layout> {
        check_shape(&self.shape, DType::U8)?;
        Layout::contiguous(&[]).broadcast_to(&self.shape)
    }
}
