//! Slicing: the [`s!`](crate::s) macro and what it does to a layout.

use std::ops::Bound::{self, Excluded, Included, Unbounded};
use std::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

use super::{Axis, Dims, Layout, MAX_RANK, Strides};
use crate::base::error::{Result, fail};

/// Describes a slice, with one item for each leading axis. Axes left over are taken whole.
///
/// | item | takes |
/// |---|---|
/// | `3`, `-1` | one position, and drops the axis; out of range is an `Index` error |
/// | `2..5`, `..-1`, `1..=3`, `..` | a range, clamped to the axis |
/// | `2..9;3`, `..;-1` | a range, then every so many of it; a negative step starts at the range's end |
/// | `...` | as many whole axes as are needed |
/// | `NewAxis` | adds an axis of length 1 |
///
/// As in ndarray, the range comes before the step: NumPy's `a[4:1:-1]` is `s![2..5;-1]`. Typed as it stands,
/// `s![4..1;-1]` is an `InvalidArgument` error that shows this spelling.
///
/// ```
/// # use ndkeel_core::{Array, Device, s};
/// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
/// let a = Array::arange(&dev, 0, 12, 1)?.reshape(&[3, 4])?;
/// assert_eq!(a.slice(s![-1, ..;-2])?.to_vec()?, [11, 9]);
/// assert_eq!(a.slice(s![1.., NewAxis, ...])?.shape(), [2, 1, 4]);
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
#[macro_export]
macro_rules! s {
    (@ $kind:ident [$($done:expr,)*]) => { [$($done),*] };
    (@ $kind:ident [$($done:expr,)*] ... $(, $($rest:tt)*)?) => {
        $crate::s!(@ $kind [$($done,)* $crate::$kind::ELLIPSIS,] $($($rest)*)?)
    };
    (@ $kind:ident [$($done:expr,)*] NewAxis $(, $($rest:tt)*)?) => {
        $crate::s!(@ $kind [$($done,)* $crate::$kind::NEW_AXIS,] $($($rest)*)?)
    };
    (@ $kind:ident [$($done:expr,)*] $range:expr; $step:expr $(, $($rest:tt)*)?) => {
        $crate::s!(@ $kind [$($done,)* {
            #[allow(clippy::reversed_empty_ranges)]
            let range = $range;
            $crate::$kind::stepped(range, $step)
        },] $($($rest)*)?)
    };
    (@ $kind:ident [$($done:expr,)*] $item:expr $(, $($rest:tt)*)?) => {
        $crate::s!(@ $kind [$($done,)* {
            #[allow(clippy::reversed_empty_ranges)]
            let item = $item;
            $crate::$kind::from(item)
        },] $($($rest)*)?)
    };
    (@ $($malformed:tt)*) => { compile_error!("expected an index, a range, `range;step`, `...` or `NewAxis`") };
    ($($items:tt)*) => { &$crate::s!(@ SliceItem [] $($items)*) as &[$crate::SliceItem] };
}

/// One item of a slice. [`s!`](crate::s) builds these; build them yourself when the rank is only known at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SliceItem(Item);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Item {
    Index(i128),
    Range { start: Option<i128>, end: Bound<i128>, step: i128 },
    NewAxis,
    Ellipsis,
}

impl SliceItem {
    /// As many whole axes as are needed.
    pub const ELLIPSIS: Self = Self(Item::Ellipsis);
    /// A new axis of length 1.
    pub const NEW_AXIS: Self = Self(Item::NewAxis);

    /// Every `step`th position of `range`, from its end if `step` is negative.
    pub fn stepped(range: impl SliceRange, step: impl Axis) -> Self {
        let (start, end) = range.bounds();
        Self(Item::Range { start, end, step: step.signed() })
    }

    pub(crate) fn is_index(self) -> bool {
        matches!(self.0, Item::Index(_))
    }
}

/// A range of `i32`, `isize` or `usize`.
pub trait SliceRange: sealed::Bounds {}

mod sealed {
    pub trait Bounds {
        /// The start and the end, as they were written.
        fn bounds(self) -> (Option<i128>, super::Bound<i128>);
    }
}

macro_rules! ranges {
    ($([$($generics:tt)*] $range:ty, |$this:ident| $bounds:expr;)*) => {$(
        impl<$($generics)*> SliceRange for $range {}
        impl<$($generics)*> sealed::Bounds for $range {
            fn bounds(self) -> (Option<i128>, Bound<i128>) {
                let $this = self;
                $bounds
            }
        }
        impl<$($generics)*> From<$range> for SliceItem {
            fn from(range: $range) -> Self {
                Self::stepped(range, 1)
            }
        }
    )*};
}
ranges! {
    [] RangeFull, |_all| (None, Unbounded);
    [I: Axis] Range<I>, |range| (Some(range.start.signed()), Excluded(range.end.signed()));
    [I: Axis] RangeFrom<I>, |range| (Some(range.start.signed()), Unbounded);
    [I: Axis] RangeTo<I>, |range| (None, Excluded(range.end.signed()));
    [I: Axis] RangeInclusive<I>, |range| (Some(range.start().signed()), Included(range.end().signed()));
    [I: Axis] RangeToInclusive<I>, |range| (None, Included(range.end.signed()));
}

macro_rules! indices {
    ($($integer:ty),*) => {$(
        impl From<$integer> for SliceItem {
            fn from(index: $integer) -> Self {
                Self(Item::Index(index as i128))
            }
        }
    )*};
}
indices!(i32, i64, isize, usize);

impl From<ndarray::NewAxis> for SliceItem {
    fn from(_: ndarray::NewAxis) -> Self {
        Self::NEW_AXIS
    }
}

impl Layout {
    pub fn slice(&self, items: &[SliceItem]) -> Result<Self> {
        let named = items.iter().filter(|item| matches!(item.0, Item::Index(_) | Item::Range { .. })).count();
        if named > self.rank() {
            fail!(Index, "the slice names {named} axes, but the array has {}", self.rank());
        }
        if items.iter().filter(|item| item.0 == Item::Ellipsis).count() > 1 {
            fail!(Index, "a slice can have only one `...`");
        }
        let added = items.iter().filter(|item| item.0 == Item::NewAxis).count();
        if added > MAX_RANK {
            fail!(Shape, "{added} new axes are more than the limit of {MAX_RANK}");
        }
        let mut part = Self { shape: Dims::new(), strides: Strides::new(), offset: self.offset };
        let mut axes = self.axes();
        for item in items {
            match item.0 {
                Item::Index(index) => axes.next().map_or(Ok(()), |axis| part.step_to(axis, index))?,
                Item::Range { start, end, step } => {
                    axes.next().map_or(Ok(()), |axis| part.push_range(axis, start, end, step))?
                }
                Item::NewAxis => part.push_axis((1, 0)),
                Item::Ellipsis => axes.by_ref().take(self.rank() - named).for_each(|axis| part.push_axis(axis)),
            }
        }
        axes.for_each(|axis| part.push_axis(axis));
        Ok(part)
    }

    fn push_axis(&mut self, (len, stride): (usize, isize)) {
        self.shape.push(len);
        self.strides.push(stride);
    }

    fn advance(&mut self, steps: usize, stride: isize) {
        self.offset = self.offset.wrapping_add_signed(steps.cast_signed() * stride);
    }

    fn step_to(&mut self, (len, stride): (usize, isize), index: i128) -> Result<()> {
        match usize::try_from(from_start(index, len)) {
            Ok(position) if position < len => self.advance(position, stride),
            _ => fail!(Index, "index {index} is out of range for an axis of length {len}"),
        }
        Ok(())
    }

    fn push_range(
        &mut self,
        (len, stride): (usize, isize),
        start: Option<i128>,
        end: Bound<i128>,
        step: i128,
    ) -> Result<()> {
        if step == 0 {
            fail!(InvalidArgument, "a slice's step cannot be 0");
        }
        if let Some(start) = start.filter(|_| step < 0) {
            check_not_backwards(start, end, step, len)?;
        }
        let clamp = |bound: i128| usize::try_from(bound).map_or(0, |position| position.min(len));
        let start = start.map_or(0, |start| clamp(from_start(start, len)));
        let end = match end {
            Excluded(end) => clamp(from_start(end, len)),
            Included(last) => clamp(from_start(last, len) + 1),
            Unbounded => len,
        };
        let count = end.saturating_sub(start);
        if count > 0 {
            self.advance(if step < 0 { end - 1 } else { start }, stride);
        }
        // A step past the end picks one element, and must not overflow the stride.
        let distance = usize::try_from(step.abs()).unwrap_or(usize::MAX);
        let stride = if distance < count { stride * distance.cast_signed() } else { stride };
        let taken = if distance == 1 { count } else { count.div_ceil(distance) };
        self.push_axis((taken, if step < 0 { -stride } else { stride }));
        Ok(())
    }
}

/// Refuses a range that was typed in NumPy's order for a negative step, unless NumPy's slice is empty too. Otherwise
/// the slice would be silently empty.
fn check_not_backwards(start: i128, end: Bound<i128>, step: i128, len: usize) -> Result<()> {
    let (dots, end, lowest) = match end {
        Excluded(end) => ("..", end, from_start(end, len) + 1),
        Included(last) => ("..=", last, from_start(last, len)),
        Unbounded => return Ok(()),
    };
    let meant = lowest.max(0)..(from_start(start, len) + 1).min(len as i128);
    if from_start(start, len) > from_start(end, len) && !meant.is_empty() {
        fail!(
            InvalidArgument,
            "the range in `{start}{dots}{end};{step}` runs backwards. A range goes from low to high, and a negative \
             step then starts at its end: write `s![{meant:?};{step}]`"
        );
    }
    Ok(())
}

fn from_start(index: i128, len: usize) -> i128 {
    if index < 0 { index + len as i128 } else { index }
}
