//! The elements that a list of slices, index arrays and masks names, by NumPy's rules.

use std::ops::Range;

use duplicate::duplicate_item;

use crate::array::{Array, DynArray, DynExpr, DynOperand, Expr};
use crate::base::{
    Axis, Bits, DType, Dims, Layout, Result, SliceItem, SliceRange, broadcast_shapes, check_shape, fail,
};
use crate::graph::{Lazy, Term};
use crate::runtime::{IntegerRange, Tensor, check_same_device};

/// Describes an index as NumPy has it, for [`Array::index`] and the methods that write by one.
///
/// | item | takes |
/// |---|---|
/// | any of [`s!`](crate::s) | what it takes in a slice |
/// | an array or expression of any integer type | those positions of one axis. Negative ones count from the end |
/// | one of `bool` | the positions at which it is true, of as many axes as it has, whose shape it must have |
///
/// A mask counts as a vector of those positions. All the arrays broadcast together, and that shape takes the place of
/// the axes that they index. If a range, `...` or `NewAxis` stands between two of them, it comes first instead. For
/// that rule an integer counts as an array.
#[macro_export]
macro_rules! idx {
    ($($items:tt)*) => { $crate::s!(@ IndexItem [] $($items)*) };
}

/// One item of an index. [`idx!`](crate::idx) builds these; build them yourself when they are only known at run time.
#[derive(Clone, Debug)]
pub struct IndexItem(Item);

#[derive(Clone, Debug)]
enum Item {
    Slice(SliceItem),
    Array(DynExpr),
}

impl IndexItem {
    /// As many whole axes as are needed.
    pub const ELLIPSIS: Self = Self(Item::Slice(SliceItem::ELLIPSIS));
    /// A new axis of length 1.
    pub const NEW_AXIS: Self = Self(Item::Slice(SliceItem::NEW_AXIS));

    /// Every `step`th position of `range`, from its end if `step` is negative.
    pub fn stepped(range: impl SliceRange, step: impl Axis) -> Self {
        SliceItem::stepped(range, step).into()
    }
}

impl<S: Into<SliceItem>> From<S> for IndexItem {
    fn from(item: S) -> Self {
        Self(Item::Slice(item.into()))
    }
}

#[duplicate_item(
    Generics   Source       untyped(source);
    [T: Bits]  [Array<T>]   [source.into_dyn().into()];
    [T: Bits]  [&Array<T>]  [source.as_dyn().into()];
    [T: Bits]  [Expr<T>]    [source.into_dyn()];
    [T: Bits]  [&Expr<T>]   [source.as_dyn().clone()];
    []         [DynArray]   [source.into()];
    []         [&DynArray]  [source.into()];
    []         [DynExpr]    [source];
    []         [&DynExpr]   [source.clone()];
)]
impl<Generics> From<Source> for IndexItem {
    fn from(array: Source) -> Self {
        Self(Item::Array(untyped([array])))
    }
}

/// An index, as a view and the arrays that index some neighbouring axes of that.
pub(super) struct Selection {
    /// The index with whole axes in the place of its arrays.
    pub slice: Vec<SliceItem>,
    /// The permutation of the slice's axes that gives the view's.
    order: Dims,
    /// The axes of the view that are indexed. The arrays' common shape takes their place.
    pub indexed: Range<usize>,
    pub arrays: Vec<Tensor>,
}

impl Selection {
    pub fn new(source: &Tensor, items: Vec<IndexItem>) -> Result<Self> {
        // `indexed` has places in `slice`. `advanced` has each array's or integer's place in `items` and in `slice`.
        let (mut slice, mut arrays, mut indexed, mut advanced) = (vec![], vec![], vec![], vec![]);
        for (place, IndexItem(item)) in items.into_iter().enumerate() {
            let first = slice.len();
            match item {
                Item::Slice(item) => {
                    advanced.extend(item.is_index().then_some((place, first)));
                    slice.push(item);
                }
                Item::Array(values) => {
                    let mut array = evaluated(values)?;
                    check_same_device(source.device(), array.device())?;
                    slice.resize(first + axes_under(&array), (..).into());
                    if slice.len() == first {
                        // A mask without axes keeps or drops a new one.
                        array = array.insert_axis(0);
                        slice.push(SliceItem::NEW_AXIS);
                    }
                    advanced.push((place, first));
                    indexed.extend(first..slice.len());
                    arrays.push(array);
                }
            }
        }
        let shape = source.layout().slice(&slice)?.shape;
        check_shape(&shape, source.dtype())?;
        let named = slice.iter().filter(|item| ![SliceItem::NEW_AXIS, SliceItem::ELLIPSIS].contains(item)).count();
        let axes_from = |item: &SliceItem| match *item == SliceItem::ELLIPSIS {
            true => source.rank() - named,
            false => usize::from(!item.is_index()),
        };
        let axis_of = |place: usize| slice[..place].iter().map(axes_from).sum::<usize>();
        let indexed: Dims = indexed.into_iter().map(axis_of).collect();
        let are_together = advanced.windows(2).all(|pair| pair[0].0 + 1 == pair[1].0);
        let first = advanced.first().filter(|_| are_together).map_or(0, |&(_, place)| axis_of(place));
        let mut order = Layout::order_ending_in(shape.len(), &indexed);
        order[first..].rotate_right(indexed.len());

        let selection = Self { slice, order, indexed: first..first + indexed.len(), arrays };
        for (array, axes) in selection.arrays_with_axes() {
            let covered: Dims = selection.order[axes].iter().map(|&axis| shape[axis]).collect();
            if array.dtype() == DType::Bool && array.shape() != &covered[..] {
                fail!(Shape, "a mask has shape {:?}, but the axes that it indexes have {covered:?}", array.shape());
            }
        }
        Ok(selection)
    }

    /// The mask, if it is the only array.
    pub fn only_mask(&self) -> Option<&Tensor> {
        self.arrays.first().filter(|array| self.arrays.len() == 1 && array.dtype() == DType::Bool)
    }

    fn arrays_with_axes(&self) -> impl Iterator<Item = (&Tensor, Range<usize>)> {
        self.arrays.iter().scan(self.indexed.start, |next, array| {
            let first = std::mem::replace(next, *next + axes_under(array));
            Some((array, first..*next))
        })
    }

    /// The view of an array that has this layout.
    pub fn view(&self, whole: &Layout) -> Result<Layout> {
        Ok(whole.slice(&self.slice)?.permute(&self.order))
    }

    /// The view's shape, with the indexed axes replaced by `block`.
    pub fn shape_with(&self, view: &Layout, block: &[usize]) -> Dims {
        [&view.shape[..self.indexed.start], block, &view.shape[self.indexed.end..]].concat()[..].into()
    }

    /// The view's shape, with the indexed axes merged into one.
    pub fn merged_shape(&self, view: &Layout) -> Dims {
        self.shape_with(view, &[view.shape[self.indexed.clone()].iter().product()])
    }

    /// Checks the indices and counts the masks, either of which may wait for the device.
    pub fn locate(&self, source: &Tensor) -> Result<Places> {
        let (view, mut parts, mut block) = (self.view(source.layout())?, Vec::new(), Dims::new());
        for (array, axes) in self.arrays_with_axes() {
            let len = view.shape[axes.clone()].iter().product();
            let part =
                if array.dtype() == DType::Bool { array.true_positions()? } else { array.checked_indices(len)? };
            block = broadcast_shapes(&block, part.shape())?;
            parts.push((part.within(IntegerRange::below(len)), axes));
        }
        let shape = self.shape_with(&view, &block);
        check_shape(&shape, source.dtype())?;
        Ok(Places { parts, indexed: self.indexed.clone(), block, shape })
    }
}

/// Where the elements of a [`Selection`] lie in its view.
pub(super) struct Places {
    /// For each array, row-major positions among the axes that it indexes, as `i64`, and those axes.
    parts: Vec<(Tensor, Range<usize>)>,
    indexed: Range<usize>,
    /// The shape to which the parts broadcast.
    pub block: Dims,
    /// The shape of all that is selected.
    pub shape: Dims,
}

impl Places {
    /// The row-major positions among all indexed axes of `view`, in the shape of the block.
    pub fn positions(&self, view: &Tensor, eval: fn(&Lazy) -> Result<Tensor>) -> Result<Tensor> {
        if let [(only, _)] = &self.parts[..] {
            return Ok(only.clone());
        }
        let len = |axes: &Range<usize>| view.shape()[axes.clone()].iter().product();
        let append = |outer: Term, (part, axes): &(Tensor, _)| outer * Term::count(len(axes)) + part.term();
        let position = self.parts.iter().fold(Term::constant(DType::I64, 0.0), append);
        Ok(eval(&Lazy::new(view.device(), &self.block, position))?.within(IntegerRange::below(len(&self.indexed))))
    }

    /// The elements of `view` at index 0, which broadcast to the selected shape, and the `i64` offsets from those.
    pub fn offsets(&self, view: &Layout) -> (Layout, Term) {
        let mut offset = Term::constant(DType::I64, 0.0);
        for (part, axes) in &self.parts {
            let spread = (self.indexed.end..view.rank()).fold(part.clone(), |it, _| it.insert_axis(it.rank()));
            let mut rest = spread.term();
            for axis in axes.clone().rev() {
                let (len, stride) = (Term::count(view.shape[axis]), Term::scalar((view.strides[axis] as i64).into()));
                offset = offset + if axis == axes.start { rest.clone() } else { &rest % &len } * stride;
                rest = rest / len;
            }
        }
        let without = self.indexed.clone().fold(view.clone(), |base, _| base.remove_axis(self.indexed.start));
        (self.block.iter().fold(without, |base, _| base.insert_axis(self.indexed.start)), offset)
    }
}

fn evaluated(values: impl DynOperand) -> Result<Tensor> {
    let values = values.into_fused()?.into_lazy()?;
    Ok(values.materialize()?.bounded_by(&values.term))
}

/// How many axes an array indexes.
fn axes_under(array: &Tensor) -> usize {
    if array.dtype() == DType::Bool { array.rank() } else { 1 }
}
