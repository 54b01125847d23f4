//! Shapes and strides: where each element of an array lies in its buffer.

mod axes;
mod axis_map;
mod coalesce;
mod new_shape;
mod overlap;
mod packed;
mod slice;

pub use axes::{Axes, Axis, KeepDims};
pub(crate) use axes::{AxisSet, resolve_axis};
pub(crate) use axis_map::AxisMap;
pub(crate) use coalesce::coalesce;
pub use new_shape::NewShape;
pub use slice::{SliceItem, SliceRange};

use smallvec::SmallVec;
use tinyvec::{ArrayVec, TinyVec};

use super::dtype::DType;
use super::error::{Result, fail};

/// The most axes that an array can have.
pub const MAX_RANK: usize = 32;

// Every call clones many of these, which a `TinyVec` does in a few instructions, and a `SmallVec` in dozens.
pub(crate) type Dims = TinyVec<[usize; 4]>;
pub(crate) type Strides = TinyVec<[isize; 4]>;

/// Element `[i, j, ..]` is at `offset + i * strides[0] + j * strides[1] + ..`.
///
/// A layout starts out dense, with a size that [`check_shape`] accepted, and every method keeps it within the
/// elements that it already reached. So the arithmetic here cannot overflow.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Layout {
    pub shape: Dims,
    pub strides: Strides,
    pub offset: usize,
}

/// Accepts a shape whose axes, leaving out the empty ones, span a number of bytes that fits an `isize`.
///
/// # Errors
///
/// `SizeOverflow` if they do not, and `Shape` for too many axes.
pub fn check_shape(shape: &[usize], dtype: DType) -> Result<()> {
    if shape.len() > MAX_RANK {
        fail!(Shape, "{} axes are more than the limit of {MAX_RANK}; merge some", shape.len());
    }
    let bytes = shape.iter().try_fold(dtype.size(), |bytes, &len| bytes.checked_mul(len.max(1)));
    if bytes.is_none_or(|bytes| isize::try_from(bytes).is_err()) {
        fail!(SizeOverflow, "shape {shape:?} of {dtype} needs 2^63 bytes or more; check how it was computed");
    }
    Ok(())
}

/// The shape that both broadcast to.
pub(crate) fn broadcast_shapes(a: &[usize], b: &[usize]) -> Result<Dims> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut shape = copied(long);
    for (len, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        if *len == 1 {
            *len = other;
        } else if other != 1 && other != *len {
            fail!(Shape, "shapes {a:?} and {b:?} do not broadcast: from the last axis on, lengths must match or be 1");
        }
    }
    Ok(shape)
}

/// `leading` followed by `trailing`.
pub(crate) fn join(leading: &[usize], trailing: &[usize]) -> Dims {
    leading.iter().chain(trailing).copied().collect()
}

/// A value for each of `rank` axes. For a few axes, this costs far less than to collect them or to copy a slice.
#[inline]
fn per_axis<T: Default>(rank: usize, value: impl Fn(usize) -> T) -> TinyVec<[T; 4]> {
    if rank > 4 {
        return (0..rank).map(value).collect();
    }
    let values = std::array::from_fn(|axis| if axis < rank { value(axis) } else { T::default() });
    TinyVec::Inline(ArrayVec::from_array_len(values, rank))
}

#[inline]
pub(crate) fn copied<T: Copy + Default>(values: &[T]) -> TinyVec<[T; 4]> {
    per_axis(values.len(), |axis| values[axis])
}

impl Layout {
    /// A dense, row-major layout. The shape must have passed [`check_shape`].
    pub fn contiguous(shape: &[usize]) -> Self {
        let (mut strides, mut dense) = (per_axis(shape.len(), |_| 1), 1);
        for (stride, &len) in strides.iter_mut().zip(shape).rev() {
            *stride = dense;
            dense *= len.max(1).cast_signed();
        }
        Self { shape: copied(shape), strides, offset: 0 }
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }

    fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> {
        self.shape.iter().copied().zip(self.strides.iter().copied())
    }

    /// A layout from the length and the stride of each axis.
    pub fn from_axes(offset: usize, axes: impl IntoIterator<Item = (usize, isize)>) -> Self {
        let (shape, strides) = axes.into_iter().unzip();
        Self { shape, strides, offset }
    }

    pub fn is_contiguous(&self) -> bool {
        let mut moving = self.axes().rev().filter(|&(len, _)| len > 1);
        moving.try_fold(1, |dense, (len, stride)| (stride == dense).then(|| dense * len.cast_signed())).is_some()
    }

    /// Whether no element appears twice, as broadcasting and sliding windows make them. May err towards false.
    pub fn has_distinct_elements(&self) -> bool {
        if self.is_contiguous() {
            return true;
        }
        let moving = self.axes().filter(|&(len, _)| len > 1);
        let mut axes: SmallVec<[_; 4]> = moving.map(|(len, stride)| (stride.unsigned_abs(), len)).collect();
        axes.sort_unstable();
        // Each axis must step past all that the denser ones reach.
        axes.iter().try_fold(0, |reach, &(step, len)| (step > reach).then(|| reach + step * (len - 1))).is_some()
    }

    /// Whether an axis is broadcast, and so repeats its elements.
    pub fn repeats_elements(&self) -> bool {
        self.axes().any(|(len, stride)| len > 1 && stride == 0)
    }

    /// The size without the axes that are broadcast.
    pub fn distinct_size(&self) -> usize {
        self.axes().filter(|&(_, stride)| stride != 0).map(|(len, _)| len).product()
    }

    /// Whether there are elements, and all of them lie in `0..capacity`. The layout itself may be malformed.
    pub fn fits(&self, capacity: usize) -> bool {
        let reach = self.axes().try_fold((self.offset, self.offset), |(low, high), (len, stride)| {
            let span = len.checked_sub(1)?.checked_mul(stride.unsigned_abs())?;
            Some(if stride < 0 { (low.checked_sub(span)?, high) } else { (low, high.checked_add(span)?) })
        });
        self.shape.len() == self.strides.len() && reach.is_some_and(|(_, high)| high < capacity)
    }

    /// Axis `i` of the result is axis `order[i]`.
    pub fn permute(&self, order: &[usize]) -> Self {
        Self::from_axes(self.offset, order.iter().map(|&axis| (self.shape[axis], self.strides[axis])))
    }

    /// The permutation that puts `axes` last, in the order given.
    pub fn order_ending_in(rank: usize, axes: &[usize]) -> Dims {
        (0..rank).filter(|axis| !axes.contains(axis)).chain(axes.iter().copied()).collect()
    }

    /// Positions `start..start + len` of one axis, which must have them.
    pub fn narrow(&self, axis: usize, start: usize, len: usize) -> Self {
        let mut layout = self.clone();
        layout.shape[axis] = len;
        if len > 0 {
            layout.offset = self.offset.wrapping_add_signed(start.cast_signed() * self.strides[axis]);
        }
        layout
    }

    /// Positions `start`, `start + 2` and so on of one axis, which must have `count` of them.
    pub fn every_other(&self, axis: usize, start: usize, count: usize) -> Self {
        let mut layout = self.narrow(axis, start, count);
        if count > 1 {
            layout.strides[axis] *= 2;
        }
        layout
    }

    /// Every run of `len` along an axis, which must be that long. The runs lie along a new last axis.
    pub fn windows(&self, axis: usize, len: usize) -> Self {
        let mut layout = self.clone();
        layout.shape[axis] = self.shape[axis] - len + 1;
        layout.shape.push(len);
        layout.strides.push(self.strides[axis]);
        layout
    }

    pub fn flip(&self, axis: usize) -> Self {
        let last = self.shape[axis].saturating_sub(1).cast_signed();
        let mut layout = self.clone();
        layout.offset = self.offset.wrapping_add_signed(last * self.strides[axis]);
        layout.strides[axis] = -self.strides[axis];
        layout
    }

    pub fn insert_axis(&self, axis: usize) -> Self {
        let mut layout = self.clone();
        layout.shape.insert(axis, 1);
        layout.strides.insert(axis, 0);
        layout
    }

    /// Keeps position 0 of the axis.
    pub fn remove_axis(&self, axis: usize) -> Self {
        let mut layout = self.clone();
        layout.shape.remove(axis);
        layout.strides.remove(axis);
        layout
    }

    /// The shape must have passed [`check_shape`].
    pub fn broadcast_to(&self, shape: &[usize]) -> Result<Self> {
        let added = shape.len().saturating_sub(self.rank());
        let stretches = |(&from, &to): (&usize, &usize)| from == to || from == 1;
        if shape.len() < self.rank() || !self.shape.iter().zip(&shape[added..]).all(stretches) {
            fail!(Shape, "shape {:?} does not broadcast to {shape:?}: only axes of length 1 can stretch", self.shape);
        }
        let stride = |axis: usize| {
            axis.checked_sub(added).filter(|&own| self.shape[own] != 1).map_or(0, |own| self.strides[own])
        };
        Ok(Self { shape: copied(shape), strides: per_axis(shape.len(), stride), offset: self.offset })
    }

    /// The same elements in the same row-major order under a shape of the same size, if strides can express that.
    pub fn reshape(&self, shape: &[usize]) -> Option<Self> {
        if self.size() == 0 {
            // An offset that was kept could grow without bound, since nothing ties the new shape to the old.
            return Some(Self::contiguous(shape));
        }
        if self.is_contiguous() {
            return Some(Self { offset: self.offset, ..Self::contiguous(shape) });
        }
        let mut merged = [self.clone()];
        coalesce(&mut merged, 0..self.rank());
        // Each new axis must be a factor of one evenly spaced run of the old ones.
        let mut runs = merged[0].axes().rev();
        let (mut left, mut step) = (1, 1);
        let mut strides = per_axis(shape.len(), |_| 0);
        for (stride, &len) in strides.iter_mut().zip(shape).rev().filter(|(_, len)| **len > 1) {
            if left == 1 {
                (left, step) = runs.next()?;
            }
            if !left.is_multiple_of(len) {
                return None;
            }
            *stride = step;
            left /= len;
            step = step.wrapping_mul(len.cast_signed());
        }
        Some(Self { shape: shape.into(), strides, offset: self.offset })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    pub fn offsets(layout: &Layout) -> Vec<usize> {
        layout.axes().fold(vec![layout.offset], |starts, (len, stride)| {
            let along = |start: usize| (0..len).map(move |i| start.wrapping_add_signed(i.cast_signed() * stride));
            starts.into_iter().flat_map(along).collect()
        })
    }

    #[test]
    fn a_view_fits_only_if_both_of_its_ends_do() {
        let layout = Layout::contiguous(&[3, 4]);
        assert!(layout.fits(12) && !layout.fits(11));
        assert!(layout.flip(0).fits(12) && !layout.flip(0).fits(11));
        assert!(!Layout { offset: 7, ..layout.flip(0) }.fits(100));
        assert!(!Layout::from_axes(0, [((1 << 33) + 1, 1 << 31)]).fits(usize::MAX));
        assert!(!Layout::contiguous(&[3, 0]).fits(12));
    }

    #[test]
    fn overlapping_windows_are_not_distinct() {
        let dense = Layout::contiguous(&[3, 7]);
        let (pairs, broadcast) = (dense.windows(1, 2), dense.broadcast_to(&[2, 3, 7]).unwrap());
        let (apart, stepped) = (pairs.every_other(1, 0, 3), dense.every_other(1, 0, 4));
        for view in [dense.windows(0, 2), dense.windows(0, 3), pairs.flip(1), pairs, apart, stepped, broadcast] {
            let distinct: std::collections::HashSet<_> = offsets(&view).into_iter().collect();
            assert_eq!(view.has_distinct_elements(), distinct.len() == view.size(), "{view:?}");
        }
    }

    #[test]
    fn reshaping_keeps_the_order_or_refuses() {
        let dense = Layout::contiguous(&[4, 6, 2]);
        let views = [dense.flip(0), dense.narrow(1, 1, 3), dense.permute(&[2, 0, 1]), dense.flip(0).flip(1).flip(2)];
        for view in views {
            let (size, order) = (view.size(), offsets(&view));
            for shape in [vec![size], vec![2, 1, size / 2], vec![2, 2, size / 4], vec![size / 2, 2], vec![3, size / 3]]
            {
                // If any strides can express the shape, these do: the step to each axis's second position.
                let step = |dense: isize| order[dense.unsigned_abs()].cast_signed() - order[0].cast_signed();
                let strides = Layout::contiguous(&shape).strides.into_iter().map(step);
                let is_possible = offsets(&Layout::from_axes(order[0], shape.iter().copied().zip(strides))) == order;
                let reshaped = view.reshape(&shape).map(|reshaped| offsets(&reshaped));
                assert_eq!(reshaped, is_possible.then(|| order.clone()), "{view:?} as {shape:?}");
            }
        }
    }
}
