//! The ways in which a caller can name axes.

use std::ops::RangeFull;

use smallvec::SmallVec;

use super::Dims;
use crate::base::error::{Result, fail};

/// One axis, as `i32`, `isize` or `usize`. Negative axes count from the end.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not one axis",
    note = "an axis is an `i32`, `isize` or `usize`; for all the elements, `.flatten()?` first"
)]
pub trait Axis: Copy + sealed::Axis {}

/// Some axes: one [`Axis`], an array, slice or vector of them, or `..` for all. For a reduction, wrap any of these
/// in [`KeepDims`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not name axes",
    note = "write `1`, `[0, 2]`, `..` for all, or `KeepDims(1)`"
)]
pub trait Axes: sealed::Axes {}

/// Makes a reduction leave its axes in place with length 1, so that the result broadcasts against the input:
/// `a.mean(KeepDims(-1))`.
#[derive(Clone, Copy, Debug)]
pub struct KeepDims<A>(pub A);

pub(super) mod sealed {
    pub trait Axis {
        fn signed(self) -> i128;
    }

    pub trait Axes {
        fn set(&self) -> super::AxisSet;
    }
}

/// The axes that a caller named, not yet checked.
#[derive(Clone, Debug)]
pub struct AxisSet {
    /// `None` stands for all.
    axes: Option<SmallVec<[i128; 2]>>,
    pub(crate) keep_dims: bool,
}

impl AxisSet {
    pub(crate) fn of(axes: impl Axes) -> Self {
        axes.set()
    }

    pub(crate) fn is_all(&self) -> bool {
        self.axes.is_none()
    }

    /// How many are named, unless it is all.
    pub(crate) fn count(&self) -> Option<usize> {
        self.axes.as_ref().map(SmallVec::len)
    }

    /// The axes, in the order given.
    pub(crate) fn resolve(&self, rank: usize) -> Result<Dims> {
        let Some(axes) = &self.axes else { return Ok((0..rank).collect()) };
        let mut resolved = Dims::new();
        for &axis in axes {
            let axis = resolve_signed(axis, rank)?;
            if resolved.contains(&axis) {
                fail!(Axis, "axis {axis} is named twice");
            }
            resolved.push(axis);
        }
        Ok(resolved)
    }

    /// The axes that are added to `rank` others, as ascending axes of the result.
    pub(crate) fn resolve_added(&self, rank: usize) -> Result<Dims> {
        let Some(count) = self.count() else { fail!(Axis, "`..` does not say where to add axes; name them") };
        let mut axes = self.resolve(rank + count)?;
        axes.sort_unstable();
        Ok(axes)
    }
}

pub(crate) fn resolve_axis(axis: impl Axis, rank: usize) -> Result<usize> {
    resolve_signed(axis.signed(), rank)
}

fn resolve_signed(axis: i128, rank: usize) -> Result<usize> {
    match usize::try_from(if axis < 0 { axis + rank as i128 } else { axis }) {
        Ok(resolved) if resolved < rank => Ok(resolved),
        _ if rank == 0 => fail!(Axis, "axis {axis} is out of range: a 0-d array has no axes"),
        _ => fail!(Axis, "axis {axis} is out of range: it must be in -{rank}..{rank}"),
    }
}

macro_rules! integer_axes {
    ($($integer:ty),*) => {$(
        impl Axis for $integer {}
        impl sealed::Axis for $integer {
            fn signed(self) -> i128 {
                self as i128
            }
        }
    )*};
}
integer_axes!(i32, isize, usize);

fn listed<A: Axis>(axes: &[A]) -> AxisSet {
    AxisSet { axes: Some(axes.iter().map(|axis| axis.signed()).collect()), keep_dims: false }
}

macro_rules! axes {
    ($([$($generics:tt)*] $axes:ty, |$this:ident| $set:expr;)*) => {$(
        impl<$($generics)*> Axes for $axes {}
        impl<$($generics)*> sealed::Axes for $axes {
            fn set(&self) -> AxisSet {
                let $this = self;
                $set
            }
        }
    )*};
}
axes! {
    [A: Axis] A, |axis| listed(&[*axis]);
    [A: Axis, const N: usize] [A; N], |axes| listed(axes);
    [A: Axis, const N: usize] &[A; N], |axes| listed(*axes);
    [A: Axis] &[A], |axes| listed(axes);
    [A: Axis] Vec<A>, |axes| listed(axes);
    [A: Axis] &Vec<A>, |axes| listed(axes);
    [] RangeFull, |_all| AxisSet { axes: None, keep_dims: false };
    [A: Axes] KeepDims<A>, |inner| AxisSet { keep_dims: true, ..inner.0.set() };
}
