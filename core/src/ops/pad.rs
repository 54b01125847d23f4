//! Padding.

use duplicate::duplicate_item;

use crate::array::{Array, DynArray};
use crate::base::{Dims, Element, Result, Scalar, check_shape, fail};
use crate::graph::{Lazy, Table, Term};
use crate::runtime::Tensor;

/// The elements that [`Array::pad`] puts beyond the ends of an axis. The examples pad `1 2 3` by two on each side.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Padding<T> {
    /// This value: `0 0 1 2 3 0 0`.
    Constant(T),
    /// The nearest element: `1 1 1 2 3 3 3`.
    Edge,
    /// The mirror image about the last element: `3 2 1 2 3 2 1`.
    Reflect,
    /// The mirror image about the end: `2 1 1 2 3 3 2`.
    Symmetric,
    /// The other end: `2 3 1 2 3 1 2`.
    Wrap,
}

#[duplicate_item(
    Generics      Owner       Value;
    [T: Element]  [Array<T>]  [T];
    []            [DynArray]  [Scalar];
)]
impl<Generics> Owner {
    /// Adds elements `(before, after)` each axis. One pair stands for all axes.
    ///
    /// ```
    /// # use ndkeel_core::{Array, Device, Padding};
    /// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
    /// let a = Array::from_slice(&dev, &[1, 2, 3], &[3])?;
    /// assert_eq!(a.pad(&[(2, 1)], Padding::Reflect)?.to_vec()?, [3, 2, 1, 2, 3, 2]);
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `Shape` for another number of pairs, or if anything but a constant is to extend an empty axis.
    pub fn pad(&self, widths: &[(usize, usize)], padding: Padding<Value>) -> Result<Self> {
        self.derive("pad", |tensor| {
            let widths = match *widths {
                [pair] => vec![pair; tensor.rank()],
                _ if widths.len() == tensor.rank() => widths.to_vec(),
                _ => fail!(Shape, "there are {} pairs of widths; give one, or one for each axis", widths.len()),
            };
            let shape = tensor.padded_shape(&widths)?;
            let extension = match padding {
                Padding::Constant(value) => {
                    let value: Scalar = Into::into(value);
                    let value = Term::scalar(value.convert(tensor.dtype())?);
                    let (all_widths, filler) = (widths.clone(), value.clone());
                    let by_parts = move |tensor: &Tensor| tensor.pad_with_value(&all_widths, filler.clone());
                    return tensor.pad_later(&shape, |table| load_or(table, &widths, &shape, value.clone()), by_parts);
                }
                _ if shape[..] == *tensor.shape() => return Ok(tensor.clone()),
                Padding::Edge => Extension::Edge,
                Padding::Reflect => Extension::Reflect,
                Padding::Symmetric => Extension::Symmetric,
                Padding::Wrap => Extension::Wrap,
            };
            let all_widths = widths.clone();
            let by_parts = move |tensor: &Tensor| tensor.pad_by_extension(&all_widths, extension);
            tensor.pad_later(&shape, |table| extension.load(table, &widths, &shape), by_parts)
        })
    }
}

/// The axes that grow, each with the index into the table that a place in the padded `shape` stands for.
fn inner_indices(table: &Table, widths: &[(usize, usize)], shape: &[usize]) -> Vec<(usize, Term)> {
    let growing = (0..shape.len()).filter(|&axis| widths[axis] != (0, 0));
    growing.map(|axis| (axis, table.index_along(axis, shape) - table.number(widths[axis].0.cast_signed()))).collect()
}

/// The table's element at these `indices`, and at the same place along the other axes.
fn load_at(table: &Table, indices: Vec<(usize, Term)>, is_inside: Option<&Term>) -> Term {
    let base = indices.iter().fold(table.layout.clone(), |base, (axis, _)| base.narrow(*axis, 0, 1));
    let shift = indices.into_iter().map(|(axis, index)| table.offset_along(axis, index)).reduce(|a, b| a + b);
    table.load(base, shift.unwrap_or_else(|| table.number(0)), is_inside)
}

fn load_or(table: &Table, widths: &[(usize, usize)], shape: &[usize], value: Term) -> Term {
    let indices = inner_indices(table, widths, shape);
    let is_inside = |(axis, index): &(usize, Term)| {
        index.greater_equal(0.0) & index.less(table.number(table.layout.shape[*axis].cast_signed()))
    };
    match indices.iter().map(is_inside).reduce(|a, b| a & b) {
        Some(is_inside) => is_inside.select(load_at(table, indices, Some(&is_inside)), value),
        None => load_at(table, indices, None),
    }
}

/// Where the elements beyond the ends of an axis come from.
#[derive(Clone, Copy)]
enum Extension {
    Edge,
    Reflect,
    Symmetric,
    Wrap,
}

impl Extension {
    fn load(self, table: &Table, widths: &[(usize, usize)], shape: &[usize]) -> Term {
        let source = |(axis, index): (usize, Term)| (axis, self.source(index, table.layout.shape[axis], widths[axis]));
        load_at(table, inner_indices(table, widths, shape).into_iter().map(source).collect(), None)
    }

    /// The position in `0..len` that stands for any in the padded axis.
    fn source(self, position: Term, len: usize, (before, after): (usize, usize)) -> Term {
        let number = |value: usize| Term::scalar(Scalar::from_integer(position.dtype(), value as i128));
        let (period, mirror) = match self {
            Self::Edge => return position.maximum(0.0).minimum(number(len - 1)),
            Self::Wrap => (len, None),
            Self::Reflect => ((2 * len - 2).max(1), Some(2 * len - 2)),
            Self::Symmetric => (2 * len, Some(2 * len - 1)),
        };
        let period = number(period);
        // Margins are seldom wider than the array, and then need no division.
        let phase = if before.max(after) < len - 1 {
            position
                .less(0.0)
                .select(&position + &period, position.less(&period).select(&position, &position - &period))
        } else {
            &position % period
        };
        mirror.map_or(phase.clone(), |mirror| phase.minimum(number(mirror) - &phase))
    }
}

impl Tensor {
    /// A pending array. Where its loads are adjacent or cached, the formula's one pass is quickest even alone.
    fn pad_later(
        &self,
        shape: &[usize],
        formula: impl Fn(&Table) -> Term,
        by_parts: impl Fn(&Self) -> Result<Self> + Clone + Send + Sync + 'static,
    ) -> Result<Self> {
        const CACHED_BYTES: usize = 8 << 20;
        let size = shape.iter().product();
        if (self.layout().strides.last() == Some(&1) || self.storage_bytes() <= CACHED_BYTES)
            && size >= self.device().info().program_limits.fused_from
            && let Some(table) = Table::of(self, size)?
            && let Some(pending) = Lazy::new(self.device(), shape, formula(&table)).postpone(None)?
        {
            return Ok(pending);
        }
        self.rearrange_later(shape, formula, by_parts)
    }

    fn padded_shape(&self, widths: &[(usize, usize)]) -> Result<Dims> {
        let padded =
            |(&len, &(before, after)): (&usize, &(usize, usize))| len.saturating_add(before).saturating_add(after);
        let shape: Dims = self.shape().iter().zip(widths).map(padded).collect();
        check_shape(&shape, self.dtype()).map(|()| shape)
    }

    /// `widths` has a pair for each axis.
    pub fn pad_with_value(&self, widths: &[(usize, usize)], value: Term) -> Result<Self> {
        let out = value.eval(self.device(), &self.padded_shape(widths)?)?;
        let inside = |part: Self, axis: usize| part.narrow(axis, widths[axis].0, self.shape()[axis]);
        (0..self.rank()).fold(out.clone(), inside).write(self.term())?;
        Ok(out)
    }

    /// `widths` has a pair for each axis.
    fn pad_by_extension(&self, widths: &[(usize, usize)], extension: Extension) -> Result<Self> {
        let shape = self.padded_shape(widths)?;
        let mut growing = (0..self.rank()).filter(|&axis| widths[axis] != (0, 0));
        if let Some(axis) = growing.clone().find(|&axis| self.shape()[axis] == 0) {
            fail!(Shape, "axis {axis} is empty, so only a constant can pad it");
        }
        if shape.contains(&0) {
            return Self::uninit(self.device(), self.dtype(), &shape);
        }
        growing.try_fold(self.clone(), |inner, axis| {
            let ((before, after), len) = (widths[axis], self.shape()[axis]);
            let margin = |start: usize, width: usize| {
                let position = Term::position() + Term::count(start) - Term::count(before);
                inner.take(
                    &Lazy::new(self.device(), &[width], extension.source(position, len, widths[axis])).eval()?,
                    axis,
                )
            };
            Self::concat(&[margin(0, before)?, inner.clone(), margin(before + len, after)?], axis)
        })
    }
}
