//! The methods of arrays that need their elements in memory, on expressions.

use super::histogram::{Bins, DynBins, Histogram};
use super::pad::Padding;
use super::search::Side;
use super::selection::IndexItem;
use super::sets::{UniqueAll, UniqueCounts, UniqueInverse};
use super::sort::{Order, TopK};
use crate::array::{
    Array, ArrayLike, DynArray, DynArrayLike, DynExpr, DynOperand, Expr, Operand, RealFloat, on_expressions,
};
use crate::base::{Axes, Axis, DType, Element, Integer, NewShape, Number, Ordered, Scalar, SliceItem};
use crate::runtime::Device;

duplicate::duplicate! {
    [
        Generics      Owner      Values      Indices       Mask           Value     Index;
        [T: Element]  [Expr<T>]  [Array<T>]  [Array<i64>]  [Array<bool>]  [T]       [i64];
        []            [DynExpr]  [DynArray]  [DynArray]    [DynArray]     [Scalar]  [Scalar];
    ]
    on_expressions! { impl [Generics] Owner {
        fn slice(items: &[SliceItem]) -> Values;
        fn reshape(shape: impl NewShape) -> Values;
        fn flatten() -> Values;
        fn permute_dims(axes: &[impl Axis]) -> Values;
        fn moveaxis(source: impl Axes, destination: impl Axes) -> Values;
        fn matrix_transpose() -> Values;
        fn broadcast_to(shape: &[usize]) -> Values;
        fn sliding_window_view(len: usize, axis: impl Axis) -> Values;
        fn unstack(axis: impl Axis) -> Vec<Values>;
        fn squeeze(axes: impl Axes) -> Values;
        fn flip(axes: impl Axes) -> Values;
        fn roll(shift: isize, axis: impl Axis) -> Values;
        fn repeat(count: usize, axis: impl Axis) -> Values;
        fn repeat_by(counts: &impl ArrayLike<Index>, axis: impl Axis) -> Values;
        fn tile(counts: &[usize]) -> Values;
        fn tril(diagonal: isize) -> Values;
        fn triu(diagonal: isize) -> Values;
        fn diff(order: usize, axis: impl Axis) -> Values;
        fn pad(widths: &[(usize, usize)], padding: Padding<Value>) -> Values;
        fn take(indices: &impl ArrayLike<Index>, axis: impl Axis) -> Values;
        fn take_along_axis(indices: &impl ArrayLike<Index>, axis: impl Axis) -> Values;
        fn index(items: impl IntoIterator<Item = IndexItem>) -> Values;
        fn nonzero() -> Vec<Indices>;
        fn unique_values() -> Values;
        fn isin(members: &impl ArrayLike<Value>) -> Mask;
        fn item() -> Value;
        fn to_device(device: &Device) -> Values;
    }}
}

duplicate::duplicate! {
    [
        Generics      Owner      Values      Indices       Value     Top;
        [T: Ordered]  [Expr<T>]  [Array<T>]  [Array<i64>]  [T]       [TopK<T>];
        []            [DynExpr]  [DynArray]  [DynArray]    [Scalar]  [(DynArray, DynArray)];
    ]
    on_expressions! { impl [Generics] Owner {
        fn sort(axis: impl Axis) -> Values;
        fn sort_with(axis: impl Axis, order: Order) -> Values;
        fn argsort(axis: impl Axis) -> Indices;
        fn argsort_with(axis: impl Axis, order: Order) -> Indices;
        fn top_k(k: usize, axis: impl Axis, order: Order) -> Top;
        fn searchsorted(values: &impl ArrayLike<Value>, side: Side) -> Indices;
    }}
}

on_expressions! {
    impl [T: Element] Expr<T> {
        fn to_vec() -> Vec<T>;
        fn take_masked(mask: impl Operand<Element = bool>) -> Array<T>;
        fn unique_counts() -> UniqueCounts<T>;
        fn unique_inverse() -> UniqueInverse<T>;
        fn unique_all() -> UniqueAll<T>;
    }
    impl [T: Integer] Expr<T> {
        fn unravel_index(shape: &[usize]) -> Vec<Array<i64>>;
        fn bincount(min_length: usize) -> Array<i64>;
        fn bincount_weighted[W: Element](weights: &impl ArrayLike<W>, min_length: usize) -> Array<W::Sum>;
    }
    impl [T: Number + Ordered] Expr<T> {
        fn reinterpret[U: Number + Ordered]() -> Array<U>;
    }
    impl [T: RealFloat] Expr<T> {
        fn histogram(bins: Bins<T>) -> Histogram<T>;
        fn histogram_weighted[W: Element](weights: &impl ArrayLike<W>, bins: Bins<T>) -> Histogram<T, W::Sum>;
    }
    impl [] DynExpr {
        fn to_vec[T: Element]() -> Vec<T>;
        fn take_masked(mask: impl DynOperand) -> DynArray;
        fn unique_counts() -> (DynArray, DynArray);
        fn unique_inverse() -> (DynArray, DynArray);
        fn unique_all() -> (DynArray, DynArray, DynArray, DynArray);
        fn reinterpret(dtype: DType) -> DynArray;
        fn unravel_index(shape: &[usize]) -> Vec<DynArray>;
        fn bincount(min_length: usize) -> DynArray;
        fn bincount_weighted(weights: &impl DynArrayLike, min_length: usize) -> DynArray;
        fn histogram(bins: DynBins) -> (DynArray, DynArray);
        fn histogram_weighted(weights: &impl DynArrayLike, bins: DynBins) -> (DynArray, DynArray);
    }
}
