//! An array that is split by rows.

use std::fmt;
use std::ops::Range;
use std::path::Path;

use ndkeel::tiled::Source;
use ndkeel::tiled::parts::check_shape;
use ndkeel::{Element, npy};

use crate::call::{Collective, LocalResult};
use crate::error::fail;
use crate::partition::{Partition, row_len, with_rows};
use crate::window::ArrayWindow;
use crate::{Cluster, Result};

/// An array whose rows, the positions of its first axis, are shared out among the ranks in their order.
///
/// A `Split` comes from [`Cluster::split`] or [`Cluster::open`]. Shares may be uneven or empty.
pub struct Split<'a, T: Element> {
    share: ArrayWindow<Box<dyn Source<Element = T> + 'a>>,
    pub(crate) partition: Partition,
    shape: Vec<usize>,
    rank: usize,
}

impl<'a, T: Element> Split<'a, T> {
    /// This rank's share is the elements of `source` from `first` on.
    pub(crate) fn new(
        call: &Collective,
        source: impl Source<Element = T> + 'a,
        first: usize,
        shape: &[usize],
        partition: Partition,
    ) -> LocalResult<Self> {
        check_shape(shape, T::DTYPE)?;
        let share = ArrayWindow::new(Box::new(source) as _, first, &with_rows(shape, partition.of(call.rank).len()));
        Ok(Self { share, partition, shape: shape.into(), rank: call.rank })
    }

    /// The shape of the whole array.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The rows that this rank holds.
    pub fn rows(&self) -> Range<usize> {
        self.partition.of(self.rank)
    }

    /// This rank's rows, as the source of a tiled call.
    pub fn share(&self) -> &(dyn Source<Element = T> + '_) {
        &self.share
    }
}

/// The text is the same on all ranks, so that they can compare it in a vote.
impl<T: Element> fmt::Debug for Split<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?} in {:?}", T::DTYPE, self.shape, self.partition)
    }
}

impl Cluster {
    /// The array that the ranks' shares make, one after another. Nothing is read yet.
    ///
    /// # Errors
    ///
    /// `Shape` if a share has no axes, and [`Disagreed`](crate::Cause::Disagreed) if the shares differ in their type or
    /// in any axis but the first.
    pub fn split<'a, T: Element>(&self, share: impl Source<Element = T> + 'a) -> Result<Split<'a, T>> {
        self.call("split", |call| {
            let shape = share.shape().to_vec();
            let rows = rows_of(&shape)?;
            call.agree(format_args!("rows of {}{:?}", T::DTYPE, &shape[1..]))?;
            let partition = Partition::of_lengths(call.gather(&[rows])?);
            Split::new(call, share, 0, &with_rows(&shape, partition.total()), partition)
        })
    }

    /// The array in a `.npy` file that all ranks can see, split evenly. Each rank will read only its own rows.
    ///
    /// # Errors
    ///
    /// Those of [`npy::Reader::open`], and `Shape` if the array has no axes.
    pub fn open<T: Element>(&self, path: impl AsRef<Path>) -> Result<Split<'static, T>> {
        self.call("open", |call| {
            let reader = npy::Reader::<T>::open(path)?;
            let shape = reader.shape().to_vec();
            call.agree(format_args!("{}{shape:?}", T::DTYPE))?;
            let partition = Partition::even(rows_of(&shape)?, call.size);
            Split::new(call, reader, partition.of(call.rank).start * row_len(&shape), &shape, partition)
        })
    }
}

fn rows_of(shape: &[usize]) -> LocalResult<usize> {
    match shape.first() {
        Some(&rows) => Ok(rows),
        None => fail!(Shape, "a 0-d array has no rows to split"),
    }
}
