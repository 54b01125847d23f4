//! Sums of products over named axes.

mod factor;
mod order;
mod subscripts;

use self::factor::Factor;
use self::subscripts::Subscripts;
use crate::array::{Array, ArrayLike, Domain, DynArray, DynArrayLike, all_evaluated};
use crate::base::{Axes, AxisSet, Dims, Number, Result, check_shape, fail};
use crate::runtime::{Tensor, check_same_device, operation};

/// A sum of products in Einstein's notation, with NumPy's subscripts: `"ij,jk->ik"` is a matrix product.
///
/// - Each operand has a letter for each axis, and `...` may stand for several that broadcast.
/// - A letter that is repeated within an operand takes a diagonal. Between operands, a length of 1 broadcasts.
/// - Letters that the output lacks are summed over. Without `->`, the output is `...` and then the letters that
///   appear only once, in alphabetical order with capitals first.
///
/// Operands are multiplied in pairs, by batched matrix products. Up to ten go in the order that takes the fewest
/// multiplications, and more are first reduced to ten greedily. Nothing is conjugated, and integers wrap.
///
/// ```
/// # use ndkeel_core::{Array, Device, linalg};
/// # let device = Device::new(ndkeel_cpu::CpuBackend::new());
/// let a = Array::from_slice(&device, &[1, 2, 3, 4], &[2, 2])?;
/// let x = Array::from_slice(&device, &[1, -1], &[2])?;
/// assert_eq!(linalg::einsum("ii", &[&a])?.item()?, 5);
/// assert_eq!(linalg::einsum("...ij,jk,k->...i", &[&a, &a, &x])?.to_vec()?, [-3, -7]);
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
///
/// # Errors
///
/// `InvalidArgument` for over 64 operands, or subscripts that are malformed or for another number. `Shape` if they do
/// not suit an operand's axes, or if the lengths of one letter disagree.
pub fn einsum<T: Number>(subscripts: &str, operands: &[impl ArrayLike<T>]) -> Result<Array<T>> {
    dynamic::einsum(subscripts, operands).map(Array::typed)
}

/// The sum of products over `a_axes` of `a` and `b_axes` of `b`, which pair up in order. The result has the other axes
/// of `a`, and then those of `b`.
///
/// # Errors
///
/// `Axis` for an axis that is out of range or repeated, and `Shape` if paired axes differ in number or in length.
pub fn tensordot<T: Number>(
    a: &impl ArrayLike<T>,
    b: &impl ArrayLike<T>,
    a_axes: impl Axes,
    b_axes: impl Axes,
) -> Result<Array<T>> {
    dynamic::tensordot(a, b, a_axes, b_axes).map(Array::typed)
}

pub mod dynamic {
    use super::*;

    /// The untyped [`einsum`](super::einsum).
    pub fn einsum(subscripts: &str, operands: &[impl DynArrayLike]) -> Result<DynArray> {
        let arrays = all_evaluated(operands)?;
        let operands: Vec<_> = arrays.iter().map(|array| array.tensor()).collect();
        let shapes: Vec<_> = operands.iter().map(|operand| operand.shape()).collect();
        operation("einsum", &shapes, || {
            evaluate(&Subscripts::parse(subscripts, &shapes)?, &operands.iter().map(AsRef::as_ref).collect::<Vec<_>>())
                .map(DynArray::wrap)
        })
    }

    /// The untyped [`tensordot`](super::tensordot).
    pub fn tensordot(
        a: &impl DynArrayLike,
        b: &impl DynArrayLike,
        a_axes: impl Axes,
        b_axes: impl Axes,
    ) -> Result<DynArray> {
        let axes = [AxisSet::of(a_axes), AxisSet::of(b_axes)];
        Domain::ANY.derive("tensordot", [a, b], |[a, b]| contract(a, b, &axes))
    }
}

fn contract(a: &Tensor, b: &Tensor, [a_axes, b_axes]: &[AxisSet; 2]) -> Result<Tensor> {
    let (a_axes, b_axes) = (a_axes.resolve(a.rank())?, b_axes.resolve(b.rank())?);
    let (a, b) = (a.move_to_end(&a_axes), b.move_to_end(&b_axes));
    let (rows, a_summed) = a.shape().split_at(a.rank() - a_axes.len());
    let (columns, b_summed) = b.shape().split_at(b.rank() - b_axes.len());
    if a_summed != b_summed {
        fail!(Shape, "the axes to sum over have lengths {a_summed:?} and {b_summed:?}, which must be equal");
    }
    factor::multiply(&a, &b, [&[], rows, columns, a_summed])
}

fn evaluate(subscripts: &Subscripts, operands: &[&Tensor]) -> Result<Tensor> {
    let (Subscripts { inputs, output, lengths }, first) = (subscripts, operands[0]);
    operands.iter().try_for_each(|operand| check_same_device(first.device(), operand.device()))?;
    let shape: Dims = output.iter().map(|&label| lengths[label]).collect();
    let dtype = Domain::ANY.dtype_for(&operands.iter().map(|operand| operand.dtype()).collect::<Vec<_>>())?;
    check_shape(&shape, dtype)?;
    if operands.iter().any(|operand| operand.size() == 0) {
        return Tensor::filled(first.device(), dtype, &shape, 0.0);
    }
    let factors = operands.iter().zip(inputs).map(|(operand, labels)| Factor::new(operand, labels, dtype));
    let mut factors = factors.collect::<Result<Vec<_>>>()?;
    let wanted = order::set_of(output);
    let needed_by = |others: &[Factor]| others.iter().fold(wanted, |needed, other| needed | other.set());
    for index in 0..factors.len() {
        let factor = factors.remove(index);
        factors.insert(index, factor.summed_to(needed_by(&factors))?);
    }
    while factors.len() > 1 {
        let [earlier, later] = order::next_pair(&factors.iter().map(Factor::set).collect::<Vec<_>>(), wanted, lengths);
        let (right, left) = (factors.remove(later), factors.remove(earlier));
        factors.insert(earlier, left.times(&right, needed_by(&factors), lengths)?);
    }
    factors[0].arranged(output).reshape(&shape)
}
