//! Copies that move, repeat and mask an array's elements.

use duplicate::duplicate_item;

use crate::array::{Array, ArrayLike, DynArray, DynArrayLike};
use crate::backend::job::Fold;
use crate::base::{Axis, DType, Dims, Element, Layout, Result, Scalar, check_shape, fail, resolve_axis};
use crate::graph::{Lazy, Table, Term};
use crate::runtime::{Tensor, check_same_device, operation};

/// Rearranged copies. Those that take an axis return `Axis` for one out of range.
#[duplicate_item(
    Generics      Owner       Counts;
    [T: Element]  [Array<T>]  [impl ArrayLike<i64>];
    []            [DynArray]  [impl DynArrayLike];
)]
impl<Generics> Owner {
    /// Moves the elements `shift` places along an axis. Those that leave one end come back at the other.
    pub fn roll(&self, shift: isize, axis: impl Axis) -> Result<Self> {
        self.derive("roll", |tensor| tensor.pending_roll(shift, resolve_axis(axis, tensor.rank())?))
    }

    /// Repeats each element `count` times along an axis: `1 2` becomes `1 1 2 2`.
    pub fn repeat(&self, count: usize, axis: impl Axis) -> Result<Self> {
        self.derive("repeat", |tensor| tensor.repeat(count, resolve_axis(axis, tensor.rank())?))
    }

    /// Like [`repeat`](Self::repeat), with a count for each position of the axis. Waits for the device.
    ///
    /// # Errors
    ///
    /// `Shape` unless `counts` broadcasts to the axis's length, and `InvalidArgument` if one is negative.
    pub fn repeat_by(&self, counts: &Counts, axis: impl Axis) -> Result<Self> {
        let counts = counts.evaluated()?;
        operation("repeat_by", &[self.shape(), counts.shape()], || {
            check_same_device(self.device(), counts.device())?;
            self.tensor().repeat_by(&counts.tensor().as_indices()?, resolve_axis(axis, self.ndim())?).map(Self::wrap)
        })
    }

    /// Repeats the whole array along each of the last axes: `1 2` becomes `1 2 1 2`. Missing axes are added in front.
    pub fn tile(&self, counts: &[usize]) -> Result<Self> {
        self.derive("tile", |tensor| {
            let mut shape = vec![1; counts.len().saturating_sub(tensor.rank())];
            shape.extend(tensor.shape());
            let first = shape.len() - counts.len();
            tensor.reshape(&shape)?.replicate(|axis| [axis.checked_sub(first).map_or(1, |place| counts[place]), 1])
        })
    }

    /// The matrices in the last two axes, with zeros above a diagonal: the main one for 0, a higher one for more.
    ///
    /// # Errors
    ///
    /// `Shape` if there are fewer axes.
    pub fn tril(&self, diagonal: isize) -> Result<Self> {
        self.band("tril", isize::MIN, diagonal)
    }

    /// The matrices in the last two axes, with zeros below a diagonal: the main one for 0, a higher one for more.
    ///
    /// # Errors
    ///
    /// `Shape` if there are fewer axes.
    pub fn triu(&self, diagonal: isize) -> Result<Self> {
        self.band("triu", diagonal, isize::MAX)
    }

    fn band(&self, name: &'static str, first: isize, last: isize) -> Result<Self> {
        self.derive(name, |tensor| {
            tensor.as_matrices()?;
            tensor.force()?;
            tensor.banded(first, last).postpone_or_eval()
        })
    }

    /// Each element less the one before it along an axis, taken `order` times over. Each time shortens the axis by one,
    /// until it is empty. For `bool`, the difference is whether they differ.
    pub fn diff(&self, order: usize, axis: impl Axis) -> Result<Self> {
        self.derive("diff", |tensor| {
            let axis = resolve_axis(axis, tensor.rank())?;
            let result = tensor.narrow(axis, 0, tensor.shape()[axis].saturating_sub(order));
            if result.size() == 0 {
                return Tensor::uninit(tensor.device(), tensor.dtype(), result.shape());
            }
            (0..order).try_fold(tensor.clone(), |values, _| values.differences(axis))
        })
    }
}

impl Tensor {
    pub fn roll(&self, shift: isize, axis: usize) -> Result<Self> {
        let len = self.shape()[axis];
        let wrapped = shift.rem_euclid(len.max(1).cast_signed()).cast_unsigned();
        Self::concat(&[self.narrow(axis, len - wrapped, wrapped), self.narrow(axis, 0, len - wrapped)], axis)
    }

    /// [`Self::roll`], for a public call.
    pub fn pending_roll(&self, shift: isize, axis: usize) -> Result<Self> {
        let len = self.shape()[axis].cast_signed();
        let wrapped = shift.rem_euclid(len.max(1));
        if wrapped == 0 {
            return self.contiguous();
        }
        // Rolls along several axes become one formula.
        let places = || {
            let [limit, from_end, from_start] =
                [wrapped, len - wrapped, -wrapped].map(|it| Term::scalar((it as i64).into()));
            Term::index_along(axis, self.shape()).less(limit).select(from_end, from_start)
        };
        if let Some(term) = self.shifted_formula(axis, places) {
            return Lazy::new(self.device(), self.shape(), term).postpone_or_eval();
        }
        let formula = |table: &Table| {
            let [from_end, from_start] = [len - wrapped, -wrapped].map(|steps| table.offset_of(axis, steps));
            let is_wrapped = table.index_along(axis, self.shape()).less(table.number(wrapped));
            table.load(table.layout.clone(), is_wrapped.select(from_end, from_start), None)
        };
        self.rearrange_later(self.shape(), formula, move |tensor| tensor.roll(shift, axis))
    }

    /// Repeats each axis as a whole, and each of its elements in place, as often as `times(axis)` says.
    pub fn replicate(&self, times: impl Fn(usize) -> [usize; 2]) -> Result<Self> {
        let (mut shape, mut axes) = (Dims::new(), Vec::new());
        for (axis, &len) in self.shape().iter().enumerate() {
            let [whole, each] = times(axis);
            shape.push(len.saturating_mul(whole).saturating_mul(each));
            axes.extend([(whole, 0), (len, self.layout().strides[axis]), (each, 0)]);
        }
        let out = Self::uninit(self.device(), self.dtype(), &shape)?;
        if out.size() > 0 {
            let spread = Layout::from_axes(self.layout().offset, axes.into_iter().filter(|&(len, _)| len > 1));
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
        let mut shape = self.layout().shape.clone();
        shape[axis] = ends.at(0, ends.size() - 1).to_count()?;
        check_shape(&shape, self.dtype())?;
        if shape.contains(&0) {
            return Self::uninit(self.device(), self.dtype(), &shape);
        }
        // Where each slice that appears at all starts, note how far it lies from the one before.
        let present = counts.map(|count| count.greater(0.0)).eval()?.true_positions()?;
        let starts = ends.map(|end| end - counts.term()).eval()?.take(&present, 0)?;
        let jumps = Self::filled(self.device(), DType::I64, &[shape[axis]], 0.0)?;
        jumps.scatter_along(&starts, 0, &Self::concat(&[present.narrow(0, 0, 1), present.differences(0)?], 0)?)?;
        self.take(&jumps.lazy().scan(Fold::Sum, 0)?, axis)
    }

    /// A copy of these matrices with zeros off the diagonals from `first` to `last`. The main one is 0, and those
    /// above it are positive.
    pub fn band(&self, first: isize, last: isize) -> Result<Self> {
        self.banded(first, last).eval()
    }

    fn banded(&self, first: isize, last: isize) -> Lazy {
        let sides = self.shape()[self.rank() - 2..].iter().copied();
        let diagonal = Term::coordinate(Layout::from_axes(0, sides.zip([-1, 1])));
        let [first, last] = [first, last].map(|bound| Term::scalar(Scalar::from(bound as i64)));
        self.map(|x| (first.less_equal(&diagonal) & diagonal.less_equal(last)).select(x, 0.0))
    }

    /// Each element less the one before it along an axis that is not empty. For `bool`, whether they differ.
    pub fn differences(&self, axis: usize) -> Result<Self> {
        let pairs = self.shape()[axis] - 1;
        let before = self.narrow(axis, 0, pairs).term();
        let difference = |here: Term| if self.dtype() == DType::Bool { here ^ before } else { here - before };
        self.narrow(axis, 1, pairs).map(difference).eval()
    }
}

fn checked_count(count: i64) -> Result<usize> {
    usize::try_from(count).or_else(|_| fail!(InvalidArgument, "a count is {count}, but none can be negative"))
}
