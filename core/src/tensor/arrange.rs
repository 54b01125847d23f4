//! Copies that move, repeat and extend a tensor's elements.

use super::Tensor;
use crate::backend::job::Fold;
use crate::error::fail;
use crate::expr::{Lazy, Term};
use crate::layout::{Dims, Layout, check_shape};
use crate::{DType, Result};

/// Where the elements beyond the ends of an axis come from.
#[derive(Clone, Copy)]
pub(crate) enum Extension {
    Edge,
    Reflect,
    Symmetric,
    Wrap,
}

impl Extension {
    /// The position in `0..len` that stands for one outside.
    fn source(self, position: Term, len: usize) -> Term {
        let (period, mirror) = match self {
            Self::Edge => return position.less(0.0).select(position.like(0.0), Term::count(len - 1)),
            Self::Wrap => return position % Term::count(len),
            Self::Reflect => ((2 * len - 2).max(1), 2 * len - 2),
            Self::Symmetric => (2 * len, 2 * len - 1),
        };
        let phase = position % Term::count(period);
        phase.minimum(Term::count(mirror) - &phase)
    }
}

impl Tensor {
    pub fn roll(&self, shift: isize, axis: usize) -> Result<Self> {
        let len = self.shape()[axis];
        let wrapped = shift.rem_euclid(len.max(1).cast_signed()).cast_unsigned();
        Self::concat(&[self.narrow(axis, len - wrapped, wrapped), self.narrow(axis, 0, len - wrapped)], axis)
    }

    /// Repeats each axis as a whole, and each of its elements in place, as often as `times(axis)` says.
    pub fn replicate(&self, times: impl Fn(usize) -> [usize; 2]) -> Result<Self> {
        let (mut shape, mut axes) = (Dims::new(), Vec::new());
        for (axis, &len) in self.shape().iter().enumerate() {
            let [whole, each] = times(axis);
            shape.push(len.saturating_mul(whole).saturating_mul(each));
            axes.extend([(whole, 0), (len, self.layout.strides[axis]), (each, 0)]);
        }
        let out = Self::uninit(self.device(), self.dtype, &shape)?;
        if out.size() > 0 {
            let spread = Layout::from_axes(self.layout.offset, axes.into_iter().filter(|&(len, _)| len > 1));
            out.reshape(&spread.shape)?.write(self.with_layout(spread).term())?;
        }
        Ok(out)
    }

    pub fn repeat(&self, count: usize, axis: usize) -> Result<Self> {
        self.replicate(|other| [1, if other == axis { count } else { 1 }])
    }

    /// Repeats each slice along `axis` as often as its count says. Waits for the device.
    pub fn repeat_by(&self, counts: &Self, axis: usize) -> Result<Self> {
        if counts.size() == 1 && counts.rank() <= 1 {
            let count = checked_count(counts.item()?)?;
            return self.repeat(count, axis);
        }
        let counts = counts.broadcast_to(&[self.shape()[axis]])?;
        if counts.size() == 0 {
            return Ok(self.clone());
        }
        let ends = counts.lazy().scan(Fold::Sum, 0)?;
        // The first sum to overflow is negative.
        if ends.map(|end| end.minimum(counts.term())).fold_all(Fold::Min)?.item::<i64>()? < 0 {
            checked_count(counts.lazy().fold_all(Fold::Min)?.item()?)?;
            fail!(SizeOverflow, "the counts add up to 2^63 or more; check how they were computed");
        }
        let mut shape = self.layout.shape.clone();
        shape[axis] = ends.at(0, ends.size() - 1).to_count()?;
        check_shape(&shape, self.dtype)?;
        if shape.contains(&0) {
            return Self::uninit(self.device(), self.dtype, &shape);
        }
        // Where each slice that appears at all starts, note how far it lies from the one before.
        let present = counts.map(|count| count.greater(0.0)).eval()?.true_positions()?;
        let starts = ends.map(|end| end - counts.term()).eval()?.take(&present, 0)?;
        let jumps = Self::filled(self.device(), DType::I64, &[shape[axis]], 0.0)?;
        jumps.scatter_along(&starts, 0, &Self::concat(&[present.narrow(0, 0, 1), present.differences(0)?], 0)?)?;
        self.take(&jumps.lazy().scan(Fold::Sum, 0)?, axis)
    }

    fn padded_shape(&self, widths: &[(usize, usize)]) -> Result<Dims> {
        let padded =
            |(&len, &(before, after)): (&usize, &(usize, usize))| len.saturating_add(before).saturating_add(after);
        let shape: Dims = self.shape().iter().zip(widths).map(padded).collect();
        check_shape(&shape, self.dtype).map(|()| shape)
    }

    /// `widths` has a pair for each axis.
    pub fn pad_with_value(&self, widths: &[(usize, usize)], value: Term) -> Result<Self> {
        let out = value.eval(self.device(), &self.padded_shape(widths)?)?;
        let inside = |part: Self, axis: usize| part.narrow(axis, widths[axis].0, self.shape()[axis]);
        (0..self.rank()).fold(out.clone(), inside).write(self.term())?;
        Ok(out)
    }

    /// `widths` has a pair for each axis.
    pub fn pad_by_extension(&self, widths: &[(usize, usize)], extension: Extension) -> Result<Self> {
        let shape = self.padded_shape(widths)?;
        let mut growing = (0..self.rank()).filter(|&axis| widths[axis] != (0, 0));
        if let Some(axis) = growing.clone().find(|&axis| self.shape()[axis] == 0) {
            fail!(Shape, "axis {axis} is empty, so only a constant can pad it");
        }
        if shape.contains(&0) {
            return Self::uninit(self.device(), self.dtype, &shape);
        }
        growing.try_fold(self.clone(), |inner, axis| {
            let ((before, after), len) = (widths[axis], self.shape()[axis]);
            let margin = |start: usize, width: usize| {
                let position = Term::position() + Term::count(start) - Term::count(before);
                inner.take(&Lazy::new(self.device(), &[width], extension.source(position, len)).eval()?, axis)
            };
            Self::concat(&[margin(0, before)?, inner.clone(), margin(before + len, after)?], axis)
        })
    }

    /// Each element less the one before it along an axis that is not empty. For `bool`, whether they differ.
    pub fn differences(&self, axis: usize) -> Result<Self> {
        let pairs = self.shape()[axis] - 1;
        let before = self.narrow(axis, 0, pairs).term();
        let difference = |here: Term| if self.dtype == DType::Bool { here ^ before } else { here - before };
        self.narrow(axis, 1, pairs).map(difference).eval()
    }
}

fn checked_count(count: i64) -> Result<usize> {
    usize::try_from(count).or_else(|_| fail!(InvalidArgument, "a count is {count}, but none can be negative"))
}
