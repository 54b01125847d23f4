//! Strided arrays in device memory, as planners see them: a job's views, scratch, and parts of either.

use std::ops::Range;
use std::rc::Rc;

use ndkeel_core::backend::{Block, Memory, View};
use ndkeel_core::{Error, ErrorKind, Result};
use smallvec::SmallVec;

use crate::element::ElementType;
use crate::exit_guard::ExitGuarded;

pub type AxisList<T = usize> = SmallVec<[T; 4]>;

/// A device allocation. wgpu keeps it alive for the work queued on it.
#[derive(Clone, PartialEq, Eq)]
pub struct GpuBuffer(pub ExitGuarded<wgpu::Buffer>);

/// Where an array's elements lie in its buffer, counted in elements.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ViewLayout {
    pub offset: usize,
    pub shape: AxisList,
    pub strides: AxisList<isize>,
}

impl ViewLayout {
    pub fn dense(offset: usize, shape: &[usize]) -> Self {
        let stride = |axis: usize| shape[axis + 1..].iter().product::<usize>().cast_signed();
        Self { offset, shape: shape.into(), strides: (0..shape.len()).map(stride).collect() }
    }

    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }

    /// From the lowest position to just past the highest.
    pub fn extent(&self) -> Range<usize> {
        let reaches = self.shape.iter().zip(&self.strides).map(|(len, stride)| (len - 1).cast_signed() * stride);
        let (down, up) = reaches.fold((0, 0), |(down, up), reach| (down + reach.min(0), up + reach.max(0)));
        self.offset.wrapping_add_signed(down)..self.offset.wrapping_add_signed(up) + 1
    }

    pub fn narrow(&mut self, axis: usize, range: Range<usize>) {
        self.offset = self.offset.wrapping_add_signed(range.start.cast_signed() * self.strides[axis]);
        self.shape[axis] = range.len();
    }

    pub fn insert_axis(&mut self, axis: usize, len: usize, stride: isize) {
        self.shape.insert(axis, len);
        self.strides.insert(axis, stride);
    }

    /// Leaves `axis` counting whole runs, and inserts an axis at `place` that counts within one.
    pub fn split_axis(&mut self, axis: usize, run: usize, place: usize) {
        let stride = self.strides[axis];
        self.shape[axis] /= run;
        self.strides[axis] *= run.cast_signed();
        self.insert_axis(place, run, stride);
    }

    pub fn swap_axes(&mut self, first: usize, second: usize) {
        self.shape.swap(first, second);
        self.strides.swap(first, second);
    }
}

/// A strided array in a buffer.
#[derive(Clone)]
pub struct DeviceView {
    pub storage: GpuBuffer,
    pub element: ElementType,
    pub layout: ViewLayout,
    /// Keeps the ledger from reusing scratch while any view of it lives.
    _block: Option<Rc<Block>>,
}

impl DeviceView {
    pub fn in_storage(storage: &GpuBuffer, element: ElementType, offset: usize, shape: &[usize]) -> Self {
        Self { storage: storage.clone(), element, layout: ViewLayout::dense(offset, shape), _block: None }
    }

    /// A job's operand, with its elements as [bits](ElementType::bits).
    pub fn bits(operand: &View) -> Result<Self> {
        let element = ElementType::bits(operand.dtype());
        let mut view =
            Self::in_storage(operand.buffer().storage()?, element, operand.byte_offset() / element.size, &[]);
        for (axis, (&len, &stride)) in operand.shape().iter().zip(operand.strides()).enumerate() {
            view.layout.insert_axis(axis, len, if len == 1 { 0 } else { stride });
        }
        Ok(view)
    }

    /// A job's operand, with its elements as [numbers](ElementType::number).
    pub fn numbers(view: &View) -> Result<Self> {
        Ok(Self { element: ElementType::number(view.dtype()), ..Self::bits(view)? })
    }

    /// [`Self::numbers`] for several operands.
    pub fn all<const N: usize>(views: [&View; N]) -> Result<[Self; N]> {
        let views = views.into_iter().map(Self::numbers).collect::<Result<Vec<_>>>()?;
        Ok(std::array::from_fn(|index| views[index].clone()))
    }

    /// A dense, uninitialised array from the ledger.
    pub fn scratch(memory: &Memory, element: ElementType, shape: &[usize]) -> Result<Self> {
        let bytes = shape.iter().try_fold(element.size, |bytes, &len| bytes.checked_mul(len));
        let overflow = || Error::new(ErrorKind::SizeOverflow, format!("scratch of shape {shape:?} is too large"));
        let block = memory.alloc(bytes.ok_or_else(overflow)?)?;
        let view = Self::in_storage(block.buffer().storage()?, element, block.buffer().start() / element.size, shape);
        Ok(Self { _block: Some(Rc::new(block)), ..view })
    }

    pub fn shape(&self) -> &[usize] {
        &self.layout.shape
    }

    /// The lengths of the first `N` axes, with 1 for axes that the view lacks.
    pub fn dims<const N: usize>(&self) -> [usize; N] {
        std::array::from_fn(|axis| self.shape().get(axis).copied().unwrap_or(1))
    }

    pub fn changed(&self, change: impl FnOnce(&mut ViewLayout)) -> Self {
        let mut view = self.clone();
        change(&mut view.layout);
        view
    }

    pub fn narrowed(&self, axis: usize, range: Range<usize>) -> Self {
        self.changed(|layout| layout.narrow(axis, range))
    }

    /// Part of each matrix of `[batch, rows, columns]`.
    pub fn block(&self, rows: Range<usize>, columns: Range<usize>) -> Self {
        self.narrowed(1, rows).narrowed(2, columns)
    }

    pub fn transposed(&self) -> Self {
        self.changed(|layout| layout.swap_axes(1, 2))
    }

    /// Broadcasts the view along a new axis.
    pub fn repeated(&self, axis: usize, len: usize) -> Self {
        self.changed(|layout| layout.insert_axis(axis, len, 0))
    }

    /// Gives a dense view another shape.
    pub fn reshaped(&self, shape: &[usize]) -> Self {
        self.changed(|layout| *layout = ViewLayout::dense(layout.offset, shape))
    }

    /// The first part of each element, for an `element` whose size divides this one's.
    pub fn leading_parts(&self, element: ElementType) -> Self {
        let parts = self.element.size / element.size;
        let view = self.changed(|layout| {
            layout.offset *= parts;
            layout.strides.iter_mut().for_each(|stride| *stride *= parts.cast_signed());
        });
        Self { element, ..view }
    }

    /// Dense rows of reals as complex numbers, if their length and alignment allow that.
    pub fn paired(&self, complex: ElementType) -> Option<Self> {
        let ([rows, len], offset) = (self.dims(), self.layout.offset);
        let layout = ViewLayout::dense(offset / 2, &[rows, len / 2]);
        (len.is_multiple_of(2) && offset.is_multiple_of(2)).then(|| Self { element: complex, layout, ..self.clone() })
    }

    /// Whether both views start at one byte.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.storage == other.storage
            && self.layout.offset * self.element.size == other.layout.offset * other.element.size
    }
}
