//! Between row-major positions and an index for each axis.

use duplicate::duplicate_item;

use crate::array::{Array, ArrayLike, Domain, DynArray, DynArrayLike, Handle, all_evaluated};
use crate::base::{DType, Dims, Integer, Result, Scalar, broadcast_shapes, check_shape, fail};
use crate::graph::{Lazy, Term};
use crate::runtime::{IntegerRange, Tensor, check_same_device, operation};

/// Positions and indices. Negative ones are out of range here. One that is out of range is an `Index` error; checking
/// for that waits for the device, unless their range is known.
#[duplicate_item(
    Generics      Owner       Indices       Part;
    [T: Integer]  [Array<T>]  [Array<i64>]  [ArrayLike<T>];
    []            [DynArray]  [DynArray]    [DynArrayLike];
)]
impl<Generics> Owner {
    /// The index along each axis of `shape`, for these row-major positions in it.
    ///
    /// ```
    /// # use ndkeel_core::{Array, Device};
    /// # let dev = Device::new(ndkeel_cpu::CpuBackend::new());
    /// let a = Array::from_slice(&dev, &[1, 2, 3, 4, 9, 6], &[3, 2])?;
    /// let place = a.argmax(..)?.unravel_index(a.shape())?;
    /// assert_eq!((place[0].item()?, place[1].item()?), (2, 0));
    /// # Ok::<(), ndkeel_core::Error>(())
    /// ```
    pub fn unravel_index(&self, shape: &[usize]) -> Result<Vec<Indices>> {
        operation("unravel_index", &[self.shape()], || {
            Ok(unravelled(&self.tensor(), shape)?.into_iter().map(Handle::from_tensor).collect())
        })
    }

    /// The inverse of [`unravel_index`](Self::unravel_index). The indices broadcast.
    ///
    /// # Errors
    ///
    /// `Shape` if they do not, or unless there is an array of them for each axis, and at least one.
    pub fn ravel_multi_index(indices: &[impl Part], shape: &[usize]) -> Result<Indices> {
        let indices: Vec<_> = all_evaluated(indices)?.iter().map(|it| it.tensor().into_owned()).collect();
        let shapes: Vec<_> = indices.iter().map(Tensor::shape).collect();
        operation("ravel_multi_index", &shapes, || ravelled(&indices, shape).map(Handle::from_tensor))
    }
}

/// Requires each array of `indices`, which broadcast to `shape`, to be below its length and not negative.
fn check_range(indices: &[Tensor], lengths: &[usize], shape: &[usize]) -> Result<()> {
    indices.iter().try_for_each(|it| Domain::INDEX.dtype_for(&[it.dtype()]).map(drop))?;
    // A broadcast view may have more elements than a result has room for, or this check has time for.
    Tensor::uninit(indices[0].device(), DType::I64, shape)?;
    let unknown =
        indices.iter().zip(lengths).filter(|&(it, &len)| !IntegerRange::below(len).contains(it.known_range()));
    let outside = unknown.map(|(it, &len)| it.term().cast(DType::U64).greater_equal(Term::count(len).cast(DType::U64)));
    if let Some(is_outside) = outside.reduce(|a, b| a | b)
        && Lazy::new(indices[0].device(), shape, is_outside).finds_any()?
    {
        fail!(Index, "an index is negative, or not below its bound in {lengths:?}");
    }
    Ok(())
}

fn unravelled(positions: &Tensor, shape: &[usize]) -> Result<Vec<Tensor>> {
    check_shape(shape, DType::U8)?;
    let size = shape.iter().product();
    check_range(std::slice::from_ref(positions), &[size], positions.shape())?;
    // A GPU divides 32 bits several times faster than 64.
    let dtype = if u32::try_from(size).is_ok() { DType::U32 } else { DType::U64 };
    let (mut rest, mut indices) = (positions.term().cast(dtype), Vec::new());
    for &len in shape.iter().rev() {
        let len = Term::scalar(Scalar::from_integer(dtype, len as i128));
        let quotient = &rest / &len;
        indices.insert(0, (rest - &quotient * len).cast(DType::I64));
        rest = quotient;
    }
    if indices.is_empty() {
        return Ok(Vec::new());
    }
    let indices = Term::eval_together(&indices.iter().collect::<Vec<_>>(), positions.device(), positions.shape())?;
    // Each is a remainder, and so in range even while the check is deferred.
    let bounded =
        |(index, &len): (Tensor, &usize)| if len > 0 { index.within(IntegerRange::below(len)) } else { index };
    Ok(indices.into_iter().zip(shape).map(bounded).collect())
}

fn ravelled(indices: &[Tensor], shape: &[usize]) -> Result<Tensor> {
    check_shape(shape, DType::U8)?;
    if indices.len() != shape.len() || shape.is_empty() {
        fail!(Shape, "there are {} arrays of indices for shape {shape:?}; give one for each axis", indices.len());
    }
    let (device, mut common, mut position) = (indices[0].device(), Dims::new(), Term::constant(DType::I64, 0.0));
    for (index, &len) in indices.iter().zip(shape) {
        check_same_device(device, index.device())?;
        common = broadcast_shapes(&common, index.shape())?;
        position = position * Term::count(len) + index.term().cast(DType::I64);
    }
    check_range(indices, shape, &common)?;
    let positions = position.eval(device, &common)?;
    // A deferred check has not proved anything yet.
    Ok(if device.is_deferring() { positions } else { positions.within(IntegerRange::below(shape.iter().product())) })
}
