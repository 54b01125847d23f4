//! Inner, outer and cross products.

use crate::array::{Array, Float};
use crate::base::{Axis, AxisSet, Number, Result, broadcast_shapes, fail, resolve_axis};
use crate::runtime::{Tensor, check_same_device, operation};

/// The sum of `conj(a) * b` along an axis of each. The other axes broadcast.
///
/// # Errors
///
/// `Shape` if that axis has different lengths in the two.
pub fn vecdot<T: Float>(a: &Array<T>, b: &Array<T>, axis: impl Axis) -> Result<Array<T>> {
    operation("vecdot", &[a.shape(), b.shape()], || {
        let vectors = |x: &Array<T>| -> Result<(Array<T>, usize)> {
            let axis = resolve_axis(axis, x.ndim())?;
            Ok((Array::wrap(x.tensor().move_to_end(&[axis])), x.shape()[axis]))
        };
        let ((a, a_len), (b, b_len)) = (vectors(a)?, vectors(b)?);
        if a_len != b_len {
            fail!(Shape, "the vectors have lengths {a_len} and {b_len}");
        }
        (a.conj() * b).sum(-1)
    })
}

/// The matrices `a[.., i] * b[.., j]`. The leading axes broadcast, and nothing is conjugated.
///
/// # Errors
///
/// `Shape` if an operand has no axes, or the leading ones do not broadcast.
pub fn outer<T: Number>(a: &Array<T>, b: &Array<T>) -> Result<Array<T>> {
    operation("outer", &[a.shape(), b.shape()], || outer_product(a.tensor(), b.tensor()).map(Array::wrap))
}

/// The cross product of vectors of length 3, which lie along `axis` of each operand and of the result. The other axes
/// broadcast.
///
/// # Errors
///
/// `Axis` if an operand lacks that axis, and `Shape` if its length is not 3 or the others do not broadcast.
pub fn cross<T: Number>(a: &Array<T>, b: &Array<T>, axis: impl Axis) -> Result<Array<T>> {
    let axis = AxisSet::of(axis);
    operation("cross", &[a.shape(), b.shape()], || cross_product(a.tensor(), b.tensor(), &axis).map(Array::wrap))
}

fn outer_product(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    check_same_device(a.device(), b.device())?;
    if a.rank().min(b.rank()) == 0 {
        fail!(Shape, "a vector needs an axis; multiply by a 0-d array with `*`");
    }
    let (column, row) = (a.insert_axis(a.rank()), b.insert_axis(b.rank() - 1));
    (column.term() * row.term()).eval(a.device(), &broadcast_shapes(column.shape(), row.shape())?)
}

fn cross_product(a: &Tensor, b: &Tensor, axis: &AxisSet) -> Result<Tensor> {
    check_same_device(a.device(), b.device())?;
    let (a, b) = (a.move_to_end(&axis.resolve(a.rank())?), b.move_to_end(&axis.resolve(b.rank())?));
    let lengths = [&a, &b].map(|x| x.shape()[x.rank() - 1]);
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
