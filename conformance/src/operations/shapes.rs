//! Shape arithmetic that the models share.

use ndkeel::ndarray::{ArrayD, ArrayViewD};

use crate::data::{TestArray, Value};

/// An axis that is known to be in range, counted from the start.
pub fn resolve(axis: isize, rank: usize) -> usize {
    axis.rem_euclid(rank.cast_signed()).cast_unsigned()
}

/// The shape to which these shapes are known to broadcast.
pub fn broadcast<'a>(shapes: impl IntoIterator<Item = &'a [usize]>) -> Vec<usize> {
    let mut backwards = Vec::new();
    for shape in shapes {
        backwards.resize(backwards.len().max(shape.len()), 1);
        backwards.iter_mut().zip(shape.iter().rev()).filter(|(_, own)| **own != 1).for_each(|(len, own)| *len = *own);
    }
    backwards.into_iter().rev().collect()
}

pub fn array<T>(shape: &[usize], values: impl IntoIterator<Item = T>) -> ArrayD<T> {
    ArrayD::from_shape_vec(shape, values.into_iter().collect()).expect("one value for each position")
}

/// The elements of `host`, broadcast to `shape`, in row-major order.
pub fn broadcast_values(host: &TestArray, shape: &[usize]) -> Vec<Value> {
    host.values.broadcast(shape).expect("the sample's shapes broadcast").iter().copied().collect()
}

/// Replaces each lane along `axis` by the `len` values that `transform` makes of it.
pub fn map_lanes<T: Copy, U: Copy>(
    values: ArrayViewD<T>,
    axis: usize,
    len: usize,
    transform: &dyn Fn(&[T]) -> Vec<U>,
) -> ArrayD<U> {
    let mut moved = values;
    let last = moved.ndim() - 1;
    moved.swap_axes(axis, last);
    let (mut shape, dense) = (moved.shape().to_vec(), moved.as_standard_layout());
    let (flat, old_len) = (dense.as_slice().expect("row-major"), std::mem::replace(&mut shape[last], len));
    let lanes = 0..shape[..last].iter().product();
    let mut out = array(&shape, lanes.flat_map(|lane| transform(&flat[lane * old_len..][..old_len])));
    out.swap_axes(axis, last);
    out
}
