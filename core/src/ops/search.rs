//! Looking values up in a sorted array.

use std::iter::successors;

use duplicate::duplicate_item;

use crate::array::{Array, ArrayLike, Domain, DynArray, DynArrayLike, Handle};
use crate::backend::job::Search;
use crate::base::{DType, Ordered, Result, Scalar, fail};
use crate::graph::{Table, Term};
use crate::runtime::{IntegerRange, Tensor, check_same_device, operation};

/// The halvings in one program.
const HALVINGS_AT_ONCE: usize = 20;

/// On which side of equal elements [`Array::searchsorted`] puts a value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Side {
    /// Before them.
    #[default]
    Left,
    /// After them.
    Right,
}

#[duplicate_item(
    Generics      Owner       Indices       Values;
    [T: Ordered]  [Array<T>]  [Array<i64>]  [impl ArrayLike<T>];
    []            [DynArray]  [DynArray]    [impl DynArrayLike];
)]
impl<Generics> Owner {
    /// Where each of `values` would go in this array, which is [sorted](Self::sort), to keep it so.
    ///
    /// ```
    /// # use ndkeel_core::{Array, Device, Side};
    /// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
    /// let (sorted, values) = (Array::from_slice(&dev, &[1, 3, 3], &[3])?, Array::from_slice(&dev, &[3, 0], &[2])?);
    /// assert_eq!(sorted.searchsorted(&values, Side::Left)?.to_vec()?, [1, 0]);
    /// assert_eq!(sorted.searchsorted(&values, Side::Right)?.to_vec()?, [3, 0]);
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `Shape` unless this array has one axis. That it is sorted is not checked.
    pub fn searchsorted(&self, values: &Values, side: Side) -> Result<Indices> {
        let values = values.evaluated()?;
        operation("searchsorted", &[self.shape(), values.shape()], || {
            check_same_device(self.device(), values.device())?;
            if self.ndim() != 1 {
                fail!(Shape, "the sorted array must have one axis");
            }
            let (sorted, values) = (self.tensor(), values.tensor());
            let [sorted, values] = Domain::ORDERED.promote([&sorted, &values])?;
            sorted.searchsorted(&values, side).map(Handle::from_tensor)
        })
    }
}

impl Tensor {
    /// How many elements of this sorted vector come before each of `values`.
    ///
    /// All searches halve their range together, many times in one program. The steps are scalars, and are padded with
    /// zeros, so that a few programs serve all lengths.
    pub fn searchsorted(&self, values: &Self, side: Side) -> Result<Self> {
        if self.size() == 0 {
            return Self::filled(self.device(), DType::I64, values.shape(), 0.0);
        }
        let counts = Self::uninit(self.device(), DType::I64, values.shape())?;
        if values.size() == 0 || self.offer_search(values, side, &counts)? {
            return Ok(counts.within(IntegerRange::below(self.size() + 1)));
        }
        // Before each step, an answer lies between its count so far and `open` more.
        let opens = successors(Some(self.size()), |open| (*open > 1).then_some(open / 2));
        let mut steps: Vec<_> = opens.map(|open| open.div_ceil(2)).collect();
        let table = Table::of(self, values.size())?;
        let (dtype, at_once) = table.as_ref().map_or((DType::I64, 1), |table| (table.dtype, HALVINGS_AT_ONCE));
        steps.resize(steps.len().next_multiple_of(at_once.div_ceil(4)), 0);
        let element_at = |index: Term| match &table {
            Some(table) => Ok(table.load(table.layout.remove_axis(0), table.offset_along(0, index), None)),
            // The vector is too large for a program to load from.
            None => self.take(&index.eval(self.device(), values.shape())?, 0).map(|elements| elements.term()),
        };
        let (value, mut count) = (values.term(), Term::constant(dtype, 0.0));
        for steps in steps.chunks(at_once) {
            for &step in steps {
                let further = &count + Term::scalar(Scalar::from_integer(dtype, step as i128));
                let probe = element_at(&further - 1.0)?;
                let passes = match side {
                    Side::Left => probe.sorts_before(&value),
                    Side::Right => !value.sorts_before(&probe),
                };
                count = passes.select(further, count);
            }
            counts.write(count.cast(DType::I64))?;
            count = counts.term().cast(dtype);
        }
        Ok(counts.within(IntegerRange::below(self.size() + 1)))
    }

    /// Offers the backend a [`Search`] for real values that strides can make a matrix, and says whether it was taken.
    fn offer_search(&self, values: &Self, side: Side, counts: &Self) -> Result<bool> {
        let columns = values.shape().last().copied().unwrap_or(1);
        let (shape, counts_equal) = ([values.size() / columns, columns], side == Side::Right);
        let Some(matrix) = values.layout().reshape(&shape).filter(|_| !self.dtype().is_complex()) else {
            return Ok(false);
        };
        let (sorted, values, out) = (self.view()?, values.view_as(matrix)?, counts.view_shaped(&shape)?);
        self.device().offer_light("search", |backend, memory| {
            backend.search(&Search { sorted, values, counts_equal, out, memory })
        })
    }
}
