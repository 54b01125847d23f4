//! Strided arrays in device memory, as planners see them: a job's views, scratch, and parts of either.

use std::ops::Range;
use std::rc::Rc;

use ndkeel_core::backend::{Block, Memory, View};
use ndkeel_core::{DType, Error, ErrorKind, Result};
use smallvec::SmallVec;

use crate::driver::Storage;

pub type Dims<T = usize> = SmallVec<[T; 4]>;

/// How a kernel sees an element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Element {
    pub size: usize,
    /// Its type in WGSL, where a byte is widened to `u32`.
    pub name: &'static str,
}

impl Element {
    pub const WORD: Self = Self::bits(DType::U32);

    /// As unsigned integers, which no driver flushes or canonicalises.
    pub const fn bits(dtype: DType) -> Self {
        let name = match dtype {
            DType::I64 | DType::U64 | DType::Complex32 => "vec2<u32>",
            DType::F64 => "u64",
            DType::Complex64 => "vec2<u64>",
            _ => "u32",
        };
        Self { size: dtype.size(), name }
    }

    /// With floats as the hardware's own.
    pub const fn number(dtype: DType) -> Self {
        let name = match dtype {
            DType::F32 => "f32",
            DType::F64 => "f64",
            DType::Complex32 => "vec2<f32>",
            DType::Complex64 => "vec2<f64>",
            _ => Self::bits(dtype).name,
        };
        Self { size: dtype.size(), name }
    }
}

/// Positions, counted in elements.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    pub offset: usize,
    pub shape: Dims,
    pub strides: Dims<isize>,
}

impl Layout {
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

#[derive(Clone)]
pub struct Region {
    pub storage: Storage,
    pub element: Element,
    pub layout: Layout,
    /// Keeps scratch from being lent again while any part of it is in use.
    _lease: Option<Rc<Block>>,
}

impl Region {
    pub fn in_storage(storage: &Storage, element: Element, offset: usize, shape: &[usize]) -> Self {
        Self { storage: storage.clone(), element, layout: Layout::dense(offset, shape), _lease: None }
    }

    pub fn bits(view: &View) -> Result<Self> {
        let element = Element::bits(view.dtype());
        let mut region = Self::in_storage(view.buffer().storage()?, element, view.byte_offset() / element.size, &[]);
        for (axis, (&len, &stride)) in view.shape().iter().zip(view.strides()).enumerate() {
            region.layout.insert_axis(axis, len, if len == 1 { 0 } else { stride });
        }
        Ok(region)
    }

    pub fn numbers(view: &View) -> Result<Self> {
        Ok(Self { element: Element::number(view.dtype()), ..Self::bits(view)? })
    }

    /// [`Self::numbers`] of each.
    pub fn all<const N: usize>(views: [&View; N]) -> Result<[Self; N]> {
        let regions = views.into_iter().map(Self::numbers).collect::<Result<Vec<_>>>()?;
        Ok(std::array::from_fn(|index| regions[index].clone()))
    }

    /// Dense and uninitialised.
    pub fn scratch(memory: &Memory, element: Element, shape: &[usize]) -> Result<Self> {
        let bytes = shape.iter().try_fold(element.size, |bytes, &len| bytes.checked_mul(len));
        let overflow = || Error::new(ErrorKind::SizeOverflow, format!("scratch of shape {shape:?} is too large"));
        let block = memory.alloc(bytes.ok_or_else(overflow)?)?;
        let region = Self::in_storage(block.buffer().storage()?, element, block.buffer().start() / element.size, shape);
        Ok(Self { _lease: Some(Rc::new(block)), ..region })
    }

    pub fn shape(&self) -> &[usize] {
        &self.layout.shape
    }

    /// The lengths of the first `N` axes, with 1 for those that it lacks.
    pub fn dims<const N: usize>(&self) -> [usize; N] {
        std::array::from_fn(|axis| self.shape().get(axis).copied().unwrap_or(1))
    }

    pub fn changed(&self, change: impl FnOnce(&mut Layout)) -> Self {
        let mut region = self.clone();
        change(&mut region.layout);
        region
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

    /// With a new axis, along which it repeats.
    pub fn repeated(&self, axis: usize, len: usize) -> Self {
        self.changed(|layout| layout.insert_axis(axis, len, 0))
    }

    /// For a dense region.
    pub fn reshaped(&self, shape: &[usize]) -> Self {
        self.changed(|layout| *layout = Layout::dense(layout.offset, shape))
    }

    /// The first part of each element, for an `element` whose size divides this one's.
    pub fn leading_parts(&self, element: Element) -> Self {
        let parts = self.element.size / element.size;
        let region = self.changed(|layout| {
            layout.offset *= parts;
            layout.strides.iter_mut().for_each(|stride| *stride *= parts.cast_signed());
        });
        Self { element, ..region }
    }

    /// Dense rows of reals as complex numbers, if their length and alignment allow that.
    pub fn paired(&self, complex: Element) -> Option<Self> {
        let ([rows, len], offset) = (self.dims(), self.layout.offset);
        let layout = Layout::dense(offset / 2, &[rows, len / 2]);
        (len.is_multiple_of(2) && offset.is_multiple_of(2)).then(|| Self { element: complex, layout, ..self.clone() })
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.storage == other.storage
            && self.layout.offset * self.element.size == other.layout.offset * other.element.size
    }
}
