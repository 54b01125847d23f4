//! Matrices that are built from smaller arrays: diagonal ones, and Kronecker products.

use crate::array::{Array, ArrayLike, Domain, DynArray, DynArrayLike, multiply_or_both};
use crate::base::{Dims, Element, Layout, Number, Result, fail};
use crate::runtime::{Tensor, check_same_device};

/// For a vector, the square matrix that has it on a diagonal, and zeros elsewhere. For a matrix, a view of that
/// diagonal. The main one has `offset` 0, and those above it more.
///
/// # Errors
///
/// `Shape` unless there are one or two axes.
pub fn diag<T: Element>(a: &impl ArrayLike<T>, offset: isize) -> Result<Array<T>> {
    dynamic::diag(a, offset).map(Array::typed)
}

/// The Kronecker product: a block `a[i, j] * b` for each element of `a`, and likewise along any other axes. An operand
/// with fewer axes gains leading ones. Integers wrap.
///
/// ```
/// # use ndkeel_core::{Array, Device, linalg};
/// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
/// let (a, b) = (Array::from_slice(&dev, &[1, 10], &[2])?, Array::from_slice(&dev, &[2, 3], &[2])?);
/// assert_eq!(linalg::kron(&a, &b)?.to_vec()?, [2, 3, 20, 30]);
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
pub fn kron<T: Number>(a: &impl ArrayLike<T>, b: &impl ArrayLike<T>) -> Result<Array<T>> {
    dynamic::kron(a, b).map(Array::typed)
}

pub mod dynamic {
    use super::*;

    /// The untyped [`diag`](super::diag).
    pub fn diag(a: &impl DynArrayLike, offset: isize) -> Result<DynArray> {
        let a = a.evaluated()?;
        if a.ndim() == 2 {
            return crate::linalg::matrix::dynamic::diagonal(&*a, offset);
        }
        a.derive("diag", |vector| diagonal_matrix(vector, offset))
    }

    /// The untyped [`kron`](super::kron).
    pub fn kron(a: &impl DynArrayLike, b: &impl DynArrayLike) -> Result<DynArray> {
        Domain::ANY.derive("kron", [a, b], |[a, b]| kronecker_product(a, b))
    }
}

fn diagonal_matrix(vector: &Tensor, offset: isize) -> Result<Tensor> {
    let &[len] = vector.shape() else { fail!(Shape, "it takes a vector or a matrix") };
    let out = Tensor::filled(vector.device(), vector.dtype(), &[len + offset.unsigned_abs(); 2], 0.0)?;
    let square = out.narrow(0, offset.min(0).unsigned_abs(), len).narrow(1, offset.max(0).unsigned_abs(), len);
    square.diagonal().write(vector.term())?;
    Ok(out)
}

fn kronecker_product(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    check_same_device(a.device(), b.device())?;
    let rank = a.rank().max(b.rank());
    let [a, b] = [a, b].map(|x| (x.rank()..rank).fold(x.clone(), |x, _| x.insert_axis(0)));
    let shape: Dims = a.shape().iter().zip(b.shape()).map(|(outer, &inner)| outer.saturating_mul(inner)).collect();
    let out = Tensor::uninit(a.device(), a.dtype(), &shape)?;
    if out.size() == 0 {
        return Ok(out);
    }
    // Each axis of the result is split in two: one of `a`, and then one of `b`.
    let split = (0..rank).flat_map(|axis| [(0, axis), (1, axis)]);
    let split: Vec<_> = split.filter(|&(side, axis)| [&a, &b][side].shape()[axis] > 1).collect();
    let [left, right] = [(0, &a), (1, &b)].map(|(own, x)| {
        let along = |axis: usize| (x.shape()[axis], x.layout().strides[axis]);
        let axes = split.iter().map(|&(side, axis)| if side == own { along(axis) } else { (1, 0) });
        x.with_layout(Layout::from_axes(x.layout().offset, axes)).term()
    });
    let lengths: Dims = split.iter().map(|&(side, axis)| [&a, &b][side].shape()[axis]).collect();
    out.reshape(&lengths)?.write(multiply_or_both(&left, &right))?;
    Ok(out)
}
