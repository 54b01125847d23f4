//! Reductions over the rows: of each tile on its device, then of the tiles and of the ranks, both in pairs.

use ndkeel::tiled::{self, parts};
use ndkeel::{Array, Axes, Element, Float, KeepDims, Ordered};

use crate::call::{Collective, LocalResult};
use crate::error::fail;
use crate::tree::MergeFn;
use crate::{Cluster, Result, Split};

/// Defines the public form of each [`SplitReduction`] method.
macro_rules! reductions {
    ($($name:ident<$bound:ident> -> $out:ty;)+) => {$(
        #[doc = concat!("[`Array::", stringify!($name), "`] over `axes`, on the device of every rank.")]
        ///
        /// # Errors
        ///
        /// `Axis` unless the first axis is among them; `tiled::map_rows` on each share reduces the others.
        pub fn $name<T: $bound>(cluster: &Cluster, x: &Split<T>, axes: impl Axes) -> Result<Array<$out>> {
            cluster.call(stringify!($name), |call| {
                let parts::Resolved { mut axes, keep_dims, .. } = parts::resolve(axes, x.shape().len())?;
                axes.sort_unstable();
                call.agree(format_args!("{x:?} over {axes:?}, keeping them: {keep_dims}"))?;
                let result = SplitReduction::new(call, x, &axes)?.$name()?;
                if keep_dims { Ok(result) } else { result.squeeze(axes) }
            })
        }
    )+};
}

reductions! {
    sum<Element> -> T::Sum;
    mean<Float> -> T;
    var<Float> -> T::Real;
    std<Float> -> T::Real;
    max<Ordered> -> T;
    min<Ordered> -> T;
    argmax<Ordered> -> i64;
    argmin<Ordered> -> i64;
}

/// A reduction over axes that include the first. Its results keep the reduced axes, with length 1.
struct SplitReduction<'a, T: Element> {
    call: &'a Collective<'a>,
    x: &'a Split<'a, T>,
    /// The reduced axes in ascending order, starting with 0.
    axes: KeepDims<&'a [usize]>,
}

impl<'a, T: Element> SplitReduction<'a, T> {
    fn new(call: &'a Collective<'a>, x: &'a Split<'a, T>, axes: &'a [usize]) -> LocalResult<Self> {
        if axes.first() != Some(&0) {
            fail!(Axis, "axes {axes:?} leave the rows apart; reduce each share with `tiled::map_rows` instead");
        }
        Ok(Self { call, x, axes: KeepDims(axes) })
    }

    /// `reduce` gets a tile, and the number of its first row in the whole array.
    fn fold<U: Element>(
        &self,
        reduce: &dyn Fn(Array<T>, usize) -> LocalResult<Array<U>>,
        merge: MergeFn<U>,
    ) -> LocalResult<Array<U>> {
        let Self { call, x, axes } = *self;
        if x.shape()[0] == 0 {
            return reduce(Array::zeros(call.runner.device(), x.shape())?, 0);
        }
        // Only results of equally many tiles are merged, which keeps a sum's pairwise accuracy.
        let partials = tiled::fold_rows(call.runner, x.share(), Vec::new(), |partials, rows, tile| {
            let mut partials: Vec<(usize, Array<U>)> = partials.clone();
            let (mut tiles, mut latest) = (1, reduce(tile, x.rows().start + rows.start)?);
            while let Some((_, earlier)) = partials.pop_if(|partial| partial.0 == tiles) {
                (tiles, latest) = (2 * tiles, merge(&earlier, &latest)?);
            }
            partials.push((tiles, latest));
            Ok(partials)
        })?;
        let own = partials.into_iter().try_rfold(None, |later, (_, earlier)| match later {
            Some(later) => merge(&earlier, &later).map(Some),
            None => Ok(Some(earlier)),
        })?;
        let mut shape = x.shape().to_vec();
        axes.0.iter().for_each(|&axis| shape[axis] = 1);
        call.combine(own, &shape, &x.partition, merge)
    }

    /// How many elements of one row go into each element of the result.
    fn count_in_row(&self) -> usize {
        self.axes.0[1..].iter().map(|&axis| self.x.shape()[axis]).product()
    }

    fn sum(&self) -> LocalResult<Array<T::Sum>> {
        self.fold(&|tile, _| tile.sum(self.axes), &|a, b| (a + b).eval())
    }
}

impl<T: Float> SplitReduction<'_, T> {
    fn count(&self) -> T::Real {
        T::Real::from_f64((self.x.shape()[0] * self.count_in_row()) as f64)
    }

    fn mean(&self) -> LocalResult<Array<T>> {
        (self.sum()? / self.count()).eval()
    }

    /// The variance takes two passes, since the one-pass formula cancels where the mean is large.
    fn var(&self) -> LocalResult<Array<T::Real>> {
        let mean = self.mean()?;
        let squares = self.fold(&|tile, _| (tile - &mean).abs().square().sum(self.axes), &|a, b| (a + b).eval())?;
        (squares / self.count()).eval()
    }

    fn std(&self) -> LocalResult<Array<T::Real>> {
        self.var()?.sqrt().eval()
    }
}

impl<T: Ordered> SplitReduction<'_, T> {
    fn max(&self) -> LocalResult<Array<T>> {
        self.fold(&|tile, _| tile.max(self.axes), &|a, b| a.maximum(b).eval())
    }

    fn min(&self) -> LocalResult<Array<T>> {
        self.fold(&|tile, _| tile.min(self.axes), &|a, b| a.minimum(b).eval())
    }

    fn argmax(&self) -> LocalResult<Array<i64>> {
        self.first_position_of(&self.max()?)
    }

    fn argmin(&self) -> LocalResult<Array<i64>> {
        self.first_position_of(&self.min()?)
    }

    /// The first position that holds `extreme`. Where there is a NaN, that is the extreme.
    fn first_position_of(&self, extreme: &Array<T>) -> LocalResult<Array<i64>> {
        let in_tile = |tile: Array<T>, first_row: usize| {
            let is_extreme = tile.equal(extreme) | tile.isnan();
            let position = is_extreme.argmax(self.axes)? + (first_row * self.count_in_row()) as i64;
            is_extreme.any(self.axes)?.select(position, i64::MAX).eval()
        };
        self.fold(&in_tile, &|a, b| a.minimum(b).eval())
    }
}
