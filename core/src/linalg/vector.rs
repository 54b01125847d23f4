//! Inner, outer and cross products.

use crate::array::{Array, ArrayLike, Domain, DynArray, DynArrayLike, Inexact, multiply_or_both};
use crate::base::{Axis, AxisSet, Number, Result, broadcast_shapes, fail};
use crate::graph::Lazy;
use crate::runtime::{Tensor, check_same_device};

/// The sum of `conj(a) * b` along an axis of each. The other axes broadcast.
///
/// # Errors
///
/// `Shape` if that axis has different lengths in the two.
pub fn vecdot<T: Inexact>(a: &impl ArrayLike<T>, b: &impl ArrayLike<T>, axis: impl Axis) -> Result<Array<T>> {
    dynamic::vecdot(a, b, axis).map(Array::typed)
}

/// The matrices `a[.., i] * b[.., j]`. The leading axes broadcast, and nothing is conjugated.
///
/// # Errors
///
/// `Shape` if an operand has no axes, or the leading ones do not broadcast.
pub fn outer<T: Number>(a: &impl ArrayLike<T>, b: &impl ArrayLike<T>) -> Result<Array<T>> {
    dynamic::outer(a, b).map(Array::typed)
}

/// The cross product of vectors of length 3, which lie along `axis` of each operand and of the result. The other axes
/// broadcast.
///
/// # Errors
///
/// `Axis` if an operand lacks that axis, and `Shape` if its length is not 3 or the others do not broadcast.
pub fn cross<T: Number>(a: &impl ArrayLike<T>, b: &impl ArrayLike<T>, axis: impl Axis) -> Result<Array<T>> {
    dynamic::cross(a, b, axis).map(Array::typed)
}

pub mod dynamic {
    use super::*;

    /// The untyped [`vecdot`](super::vecdot).
    pub fn vecdot(a: &impl DynArrayLike, b: &impl DynArrayLike, axis: impl Axis) -> Result<DynArray> {
        Domain::ANY.derive("vecdot", [a, b], |[a, b]| inner_product(a, b, &AxisSet::of(axis)))
    }

    /// The untyped [`outer`](super::outer).
    pub fn outer(a: &impl DynArrayLike, b: &impl DynArrayLike) -> Result<DynArray> {
        Domain::ANY.derive("outer", [a, b], |[a, b]| outer_product(a, b))
    }

    /// The untyped [`cross`](super::cross). Two arrays of `bool` are a `DType` error.
    pub fn cross(a: &impl DynArrayLike, b: &impl DynArrayLike, axis: impl Axis) -> Result<DynArray> {
        Domain::ANY.derive("cross", [a, b], |[a, b]| cross_product(a, b, &AxisSet::of(axis)))
    }
}

fn inner_product(a: &Tensor, b: &Tensor, axis: &AxisSet) -> Result<Tensor> {
    let ([a, b], [a_len, b_len]) = with_vectors_last(a, b, axis)?;
    if a_len != b_len {
        fail!(Shape, "the vectors have lengths {a_len} and {b_len}");
    }
    let shape = broadcast_shapes(a.shape(), b.shape())?;
    let products = multiply_or_both(&a.term().widened().conj(), &b.term().widened());
    Lazy::new(a.device(), &shape, products).wrapping_sum(&[shape.len() - 1])?.cast(a.dtype())
}

fn outer_product(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    check_same_device(a.device(), b.device())?;
    if a.rank().min(b.rank()) == 0 {
        fail!(Shape, "a vector needs an axis; multiply by a 0-d array with `*`");
    }
    let (column, row) = (a.insert_axis(a.rank()), b.insert_axis(b.rank() - 1));
    multiply_or_both(&column.term(), &row.term()).eval(a.device(), &broadcast_shapes(column.shape(), row.shape())?)
}

fn cross_product(a: &Tensor, b: &Tensor, axis: &AxisSet) -> Result<Tensor> {
    Domain::NUMBER.strict().dtype_for(&[a.dtype()])?;
    let ([a, b], lengths) = with_vectors_last(a, b, axis)?;
    if lengths != [3, 3] {
        fail!(Shape, "the vectors must have length 3, but have {} and {}", lengths[0], lengths[1]);
    }
    let out = Tensor::uninit(a.device(), a.dtype(), &broadcast_shapes(a.shape(), b.shape())?)?;
    let component = |x: &Tensor, i: usize| x.at(x.rank() - 1, i % 3);
    for i in 0..3 {
        let product = |j, k| component(&a, i + j).term() * component(&b, i + k).term();
        component(&out, i).write(product(1, 2) - product(2, 1))?;
    }
    Ok(out.move_from_end(&axis.resolve(out.rank())?))
}

/// The operands with `axis` moved to the end, and its length in each.
fn with_vectors_last(a: &Tensor, b: &Tensor, axis: &AxisSet) -> Result<([Tensor; 2], [usize; 2])> {
    check_same_device(a.device(), b.device())?;
    let operands = [a.move_to_end(&axis.resolve(a.rank())?), b.move_to_end(&axis.resolve(b.rank())?)];
    let lengths = operands.each_ref().map(|x| x.shape()[x.rank() - 1]);
    Ok((operands, lengths))
}
