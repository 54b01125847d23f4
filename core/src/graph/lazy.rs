//! An untyped expression, and the ways to run one: evaluate, reduce, scan and compress.

use std::cmp::Reverse;

use super::compile::{Compiled, Fusion, Layouts};
use super::term::Term;
use crate::backend::View;
use crate::backend::job::{Compress, Expression, Fold, Reduce, Scan, Statistic, StatisticKind};
use crate::base::{DType, Dims, Layout, Result, check_shape, coalesce, fail};
use crate::runtime::{Device, Tensor};

/// With at least this many elements to a result, it pays to fold in the order of memory and then transpose the results.
const REORDER_FROM: usize = 8;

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

    /// These values, with leading axes of length 1 up to this `rank`.
    pub fn with_rank(&self, rank: usize) -> Self {
        let added = (self.shape.len()..rank).map(|_| 1);
        Self { shape: added.chain(self.shape.iter().copied()).collect(), ..self.clone() }
    }

    /// Computes the values into fresh, dense, row-major storage.
    pub fn eval(&self) -> Result<Tensor> {
        self.term.eval(&self.device, &self.shape)
    }

    /// Like [`Self::eval`], but a term that only reads a tensor gives that tensor.
    pub fn materialize(&self) -> Result<Tensor> {
        self.term.as_input().map_or_else(|| self.eval(), |tensor| tensor.broadcast_to(&self.shape))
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
        folded.reshape(&self.shape_keeping(axes))
    }

    /// The shape with `axes` at length 1.
    pub fn shape_keeping(&self, axes: &[usize]) -> Dims {
        let mut shape = self.shape.clone();
        axes.iter().for_each(|&axis| shape[axis] = 1);
        shape
    }

    pub fn fold(&self, fold: Fold, axes: &[usize]) -> Result<Tensor> {
        let finds_position = matches!(fold, Fold::ArgMax | Fold::ArgMin);
        let dtype = if finds_position { DType::I64 } else { self.term.dtype() };
        if self.term.dtype().is_storage_only() {
            return self.map(Term::widened).fold(fold, axes)?.cast(dtype);
        }
        let kept: Dims =
            (0..self.shape.len()).filter(|axis| !axes.contains(axis)).map(|axis| self.shape[axis]).collect();
        if self.count_along(axes) == 0 {
            return match fold {
                Fold::Sum => Tensor::filled(&self.device, dtype, &kept, 0.0),
                Fold::Product => Tensor::filled(&self.device, dtype, &kept, 1.0),
                Fold::Max | Fold::Min | Fold::ArgMax | Fold::ArgMin => {
                    fail!(Shape, "an axis of length 0 has no maximum or minimum")
                }
            };
        }
        if kept.contains(&0) {
            return Tensor::uninit(&self.device, dtype, &kept);
        }
        self.reduce_by(fold, dtype, axes, &mut |values, kept, out| {
            self.device.submit_light(|backend, memory| backend.reduce(&Reduce { fold, values, kept, out, memory }))
        })?
        .contiguous()
    }

    /// A [`Statistic`] of these floats, if there are any and the backend has a fast path.
    pub fn offer_statistic(&self, kind: StatisticKind, count: f64, axes: &[usize]) -> Result<Option<Tensor>> {
        if self.shape.contains(&0) || self.term.dtype().is_storage_only() {
            return Ok(None);
        }
        let (fold, mut is_taken) = (Fold::Sum, false);
        let dtype = if kind == StatisticKind::Norm { self.term.dtype().real() } else { self.term.dtype() };
        let found = self.reduce_by(fold, dtype, axes, &mut |values, kept, out| {
            is_taken = self.device.offer_light("one-pass statistic", |backend, memory| {
                backend.statistic(&Statistic { kind, sum: Reduce { fold, values, kept, out, memory }, count })
            })?;
            Ok(())
        })?;
        is_taken.then(|| found.contiguous()).transpose()
    }

    /// Orders and merges the axes of a reduction, for `submit` to run. The result may be transposed.
    fn reduce_by(
        &self,
        fold: Fold,
        dtype: DType,
        axes: &[usize],
        submit: &mut dyn FnMut(Expression, usize, View) -> Result<()>,
    ) -> Result<Tensor> {
        let (compiled, mut layouts) = self.compile_to_fold(fold)?;
        let (mut order, kept) = (Layout::order_ending_in(self.shape.len(), axes), self.shape.len() - axes.len());
        let (kept_axes, folded) = order.split_at_mut(kept);
        folded.sort_unstable();
        if !matches!(fold, Fold::ArgMax | Fold::ArgMin) {
            // Any order gives the same result, so take that of memory.
            sort_as_in_memory(folded, &layouts);
        }
        if self.count_along(axes) >= REORDER_FROM && is_transposed(kept_axes, axes, &layouts) {
            sort_as_in_memory(kept_axes, &layouts);
        }
        layouts.iter_mut().for_each(|layout| *layout = layout.permute(&order));
        let out = Tensor::uninit(&self.device, dtype, &layouts[0].shape[..kept])?;
        coalesce(&mut layouts, kept..order.len());
        let merged = coalesce(&mut layouts, 0..kept);
        compiled.bind(&layouts, |values| {
            let out = out.view_shaped(&values.shape[..merged])?;
            submit(values, merged, out)
        })?;
        Ok(out.unpermute(&order[..kept]))
    }

    /// Accumulates along `axis`. If the inputs are transposed, so is the result.
    pub fn scan(&self, fold: Fold, axis: usize) -> Result<Tensor> {
        if self.term.dtype().is_storage_only() {
            return self.map(Term::widened).scan(fold, axis)?.cast(self.term.dtype());
        }
        if self.shape.contains(&0) {
            return Tensor::uninit(&self.device, self.term.dtype(), &self.shape);
        }
        let (compiled, mut layouts) = self.compile_to_fold(fold)?;
        let mut order: Dims = (0..self.shape.len()).collect();
        if is_transposed(&order, &[], &layouts) {
            sort_as_in_memory(&mut order, &layouts);
            layouts.iter_mut().for_each(|layout| *layout = layout.permute(&order));
        }
        let out = Tensor::uninit(&self.device, self.term.dtype(), &layouts[0].shape)?;
        coalesce(&mut layouts, 0..self.shape.len());
        let outer = order.iter().take_while(|&&other| other != axis).map(|&other| self.shape[other]).product();
        compiled.bind(&layouts, |values| {
            let out = out.view_shaped(&[outer, self.shape[axis], out.size() / outer / self.shape[axis]])?;
            self.device.submit(|backend, memory| backend.scan(&Scan { fold, values, out, memory }))
        })?;
        Ok(out.unpermute(&order))
    }

    /// How many of these `bool`s are true. Waits for the device.
    pub fn count_true(&self) -> Result<usize> {
        self.map(|flag| flag.cast(DType::I64)).fold_all(Fold::Sum)?.to_count()
    }

    /// Offers the backend a [`Compress`] job with these `bool`s as its mask, and says whether it was taken.
    pub fn offer_compress(&self, values: Option<&Tensor>, out: &Tensor) -> Result<bool> {
        let (compiled, layouts) = self.compile_over(Fusion::Elementwise)?;
        compiled.bind(&layouts, |keep| {
            let (values, out) = (values.map(Tensor::view).transpose()?, out.view()?);
            self.device.offer("one-pass compression", |backend, memory| {
                backend.compress(&Compress { keep, values, out, memory })
            })
        })
    }

    fn compile_to_fold(&self, fold: Fold) -> Result<(Compiled, Layouts)> {
        let rounds = self.term.dtype().is_float() && matches!(fold, Fold::Sum | Fold::Product);
        self.compile_over(if rounds { Fusion::None } else { Fusion::Elementwise })
    }

    /// The program, and its operands broadcast to the shape.
    pub(super) fn compile_over(&self, fusion: Fusion) -> Result<(Compiled, Layouts)> {
        let (lead, compiled) = (self.bare_layout()?, self.term.compile(&self.device, &self.shape, fusion)?);
        compiled.layouts(lead).map(|layouts| (compiled, layouts))
    }

    /// The shape with all strides zero, so that it never stops two axes from merging.
    pub(super) fn bare_layout(&self) -> Result<Layout> {
        check_shape(&self.shape, DType::U8)?;
        Layout::contiguous(&[]).broadcast_to(&self.shape)
    }
}

/// The longest step that any input takes along an axis.
fn spacing(axis: usize, layouts: &[Layout]) -> usize {
    layouts.iter().map(|layout| layout.strides[axis].unsigned_abs()).max().unwrap_or(0)
}

fn sort_as_in_memory(axes: &mut [usize], layouts: &[Layout]) {
    axes.sort_by_key(|&axis| Reverse(spacing(axis, layouts)));
}

/// Whether the inputs' smallest stride, among `axes` and `others`, lies on one of `axes` other than the last.
fn is_transposed(axes: &[usize], others: &[usize], layouts: &[Layout]) -> bool {
    let moves = |axis: &&usize| spacing(**axis, layouts) > 0;
    let densest = others.iter().chain(axes.iter().rev()).filter(moves).min_by_key(|&&axis| spacing(axis, layouts));
    densest.is_some_and(|densest| axes.contains(densest) && Some(densest) != axes.iter().rfind(moves))
}
