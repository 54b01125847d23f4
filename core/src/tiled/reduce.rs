//! Reductions: of each block of rows on the device, and then of the blocks' results, in pairs.

use super::rows::fold_rows;
use super::{Runner, Source};
use crate::array::{Array, DynArray, DynExpr, Inexact};
use crate::base::{Axes, AxisSet, DType, Dims, Element, KeepDims, Ordered, Result, check_shape, fail};
use crate::runtime::operation;

macro_rules! reductions {
    ($($name:ident<$bound:ident> -> $out:ty;)+) => {$(
        #[doc = concat!("[`Array::", stringify!($name), "`] over `axes`. The result is an array on the device.")]
        pub fn $name<T: $bound>(
            device: impl Into<Runner>,
            x: &(impl Source<Element = T> + ?Sized),
            axes: impl Axes,
        ) -> Result<Array<$out>> {
            operation(concat!("tiled::", stringify!($name)), &[x.shape()], || {
                let (runner, share, shape) = (&device.into(), &x, x.shape());
                let named = AxisSet::of(axes);
                let axes = resolve(&named, shape)?;
                let result = match axes.contains(&0) {
                    true => Reduction::new(runner, share, 0, shape, &axes, Alone)?.$name(),
                    false => block_by_block(runner, share, &|block| block.$name(KeepDims(&axes[..]))),
                };
                if named.keep_dims { result } else { result?.squeeze(&axes[..]) }
            })
        }
    )+};
}

reductions! {
    sum<Element> -> T::Sum;
    mean<Inexact> -> T;
    var<Inexact> -> T::Magnitude;
    std<Inexact> -> T::Magnitude;
    max<Ordered> -> T;
    min<Ordered> -> T;
    argmax<Ordered> -> i64;
    argmin<Ordered> -> i64;
}

/// Joins the result of some rows with that of the rows which follow them.
pub type Merge<'a, U> = &'a dyn Fn(&Array<U>, &Array<U>) -> Result<Array<U>>;

/// The holders of all parts of an array, as one of them sees them.
pub trait Peers {
    /// Merges the parts' results in the order of their rows. All have this `shape`. A part without rows has none, but
    /// some part has rows.
    fn combine<U: Element>(&self, own: Option<Array<U>>, shape: &[usize], merge: Merge<U>) -> Result<Array<U>>;
}

/// The holder of a whole array.
struct Alone;

impl Peers for Alone {
    fn combine<U: Element>(&self, own: Option<Array<U>>, _: &[usize], _: Merge<U>) -> Result<Array<U>> {
        Ok(own.expect("the only part has the rows"))
    }
}

/// One part's side of a reduction over axes that include the first. Its results keep those axes, with length 1.
pub struct Reduction<'a, T: Element, P> {
    runner: &'a Runner,
    share: &'a dyn Source<Element = T>,
    first_row: usize,
    shape: &'a [usize],
    axes: KeepDims<&'a [usize]>,
    peers: P,
}

impl<'a, T: Element, P: Peers> Reduction<'a, T, P> {
    /// `share` has the rows from `first_row` on of an array of this `shape`.
    ///
    /// # Errors
    ///
    /// `Axis` if one is out of range or repeated, or the first is not among them.
    pub fn new(
        runner: &'a Runner,
        share: &'a dyn Source<Element = T>,
        first_row: usize,
        shape: &'a [usize],
        axes: &'a [usize],
        peers: P,
    ) -> Result<Self> {
        if !resolve(&AxisSet::of(axes), shape)?.contains(&0) {
            fail!(Axis, "axes {axes:?} leave the rows apart; reduce each share with `tiled` instead");
        }
        Ok(Self { runner, share, first_row, shape, axes: KeepDims(axes), peers })
    }

    /// `reduce` gets a block, and the number of its first row in the whole array.
    fn fold<U: Element>(
        &self,
        reduce: &dyn Fn(Array<T>, usize) -> Result<Array<U>>,
        merge: Merge<U>,
    ) -> Result<Array<U>> {
        if self.shape[0] == 0 {
            return reduce(Array::zeros(self.runner.device(), self.shape)?, 0);
        }
        let own = in_pairs(self.runner, self.share, &|block, row| reduce(block, self.first_row + row), merge)?;
        let mut shape = self.shape.to_vec();
        self.axes.0.iter().for_each(|&axis| shape[axis] = 1);
        self.peers.combine(own, &shape, merge)
    }

    /// How many elements of one row go into each element of the result.
    fn count_in_row(&self) -> usize {
        self.axes.0.iter().filter(|&&axis| axis > 0).map(|&axis| self.shape[axis]).product()
    }

    /// The sum of the `terms` that the elements give, which is of type `U`, except that halves are summed as `f32`.
    fn sum_of<U: Element>(&self, terms: &dyn Fn(DynExpr) -> DynExpr) -> Result<DynArray> {
        if T::DTYPE.is_half() { self.sum_as::<f32>(&|x| terms(x.cast(DType::F32))) } else { self.sum_as::<U>(terms) }
    }

    fn sum_as<U: Element>(&self, terms: &dyn Fn(DynExpr) -> DynExpr) -> Result<DynArray> {
        let of_block = |block: Array<T>, _| terms(block.into_dyn().into()).sum(self.axes)?.into_typed::<U>();
        self.fold(&of_block, &|a, b| (a.as_dyn() + b).into_typed().eval()).map(Array::into_dyn)
    }

    /// [`Array::sum`]
    pub fn sum(&self) -> Result<Array<T::Sum>> {
        rounded(self.sum_of::<T::Sum>(&|x| x)?.into())
    }
}

impl<T: Inexact, P: Peers> Reduction<'_, T, P> {
    fn mean_of<U: Element>(&self, terms: &dyn Fn(DynExpr) -> DynExpr) -> Result<DynExpr> {
        Ok(self.sum_of::<U>(terms)? / (self.shape[0] as f64 * self.count_in_row() as f64))
    }

    /// In two passes, since the formula for one cancels where the mean is large.
    fn variance(&self) -> Result<DynExpr> {
        let mean = self.mean_of::<T>(&|x| x)?.eval()?;
        self.mean_of::<T::Magnitude>(&|x| (x - &mean).abs().square())
    }

    /// [`Array::mean`]
    pub fn mean(&self) -> Result<Array<T>> {
        rounded(self.mean_of::<T>(&|x| x)?)
    }

    /// [`Array::var`], in two passes.
    pub fn var(&self) -> Result<Array<T::Magnitude>> {
        rounded(self.variance()?)
    }

    /// [`Array::std`], in two passes.
    pub fn std(&self) -> Result<Array<T::Magnitude>> {
        rounded(self.variance()?.sqrt())
    }
}

fn rounded<U: Element>(values: DynExpr) -> Result<Array<U>> {
    values.cast(U::DTYPE).into_typed().eval()
}

impl<T: Ordered, P: Peers> Reduction<'_, T, P> {
    /// [`Array::max`]
    pub fn max(&self) -> Result<Array<T>> {
        self.fold(&|block, _| block.max(self.axes), &|a, b| a.maximum(b).eval())
    }

    /// [`Array::min`]
    pub fn min(&self) -> Result<Array<T>> {
        self.fold(&|block, _| block.min(self.axes), &|a, b| a.minimum(b).eval())
    }

    /// [`Array::argmax`], in two passes.
    pub fn argmax(&self) -> Result<Array<i64>> {
        self.first_position_of(&self.max()?)
    }

    /// [`Array::argmin`], in two passes.
    pub fn argmin(&self) -> Result<Array<i64>> {
        self.first_position_of(&self.min()?)
    }

    /// The first position that holds `extreme`. Where there is a NaN, that is the extreme.
    fn first_position_of(&self, extreme: &Array<T>) -> Result<Array<i64>> {
        let in_block = |block: Array<T>, first_row: usize| {
            let is_extreme = block.equal(extreme) | block.isnan();
            let position = is_extreme.argmax(self.axes)? + (first_row * self.count_in_row()) as i64;
            is_extreme.any(self.axes)?.select(position, i64::MAX).eval()
        };
        self.fold(&in_block, &|a, b| a.minimum(b).eval())
    }
}

fn resolve(axes: &AxisSet, shape: &[usize]) -> Result<Dims> {
    check_shape(shape, DType::U8).and_then(|()| axes.resolve(shape.len()))
}

/// A reduction that leaves the rows apart.
fn block_by_block<T: Element, U: Element>(
    runner: &Runner,
    x: &dyn Source<Element = T>,
    reduce: &dyn Fn(Array<T>) -> Result<Array<U>>,
) -> Result<Array<U>> {
    let joined = in_pairs(runner, x, &|block, _| reduce(block), &|a, b| Array::concat(&[a, b], 0))?;
    joined.map_or_else(|| reduce(Array::zeros(runner.device(), x.shape())?), Ok)
}

/// Merges only the results of equally many blocks, which keeps a sum's pairwise accuracy. `None` without rows.
fn in_pairs<T: Element, U: Element>(
    runner: &Runner,
    x: &dyn Source<Element = T>,
    reduce: &dyn Fn(Array<T>, usize) -> Result<Array<U>>,
    merge: Merge<U>,
) -> Result<Option<Array<U>>> {
    let partials = fold_rows(runner, x, Vec::new(), |partials, rows, block| {
        let mut partials: Vec<(usize, Array<U>)> = partials.clone();
        let (mut blocks, mut latest) = (1, reduce(block, rows.start)?);
        while let Some((_, earlier)) = partials.pop_if(|partial| partial.0 == blocks) {
            (blocks, latest) = (2 * blocks, merge(&earlier, &latest)?);
        }
        partials.push((blocks, latest));
        Ok(partials)
    })?;
    partials.into_iter().try_rfold(None, |later, (_, earlier)| match later {
        Some(later) => merge(&earlier, &later).map(Some),
        None => Ok(Some(earlier)),
    })
}
