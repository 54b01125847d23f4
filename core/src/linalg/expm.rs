//! The matrix exponential, by scaling and squaring of a Taylor polynomial.
//!
//! Each matrix is halved until the third root of `‖a³‖` and the fourth of `‖a⁴‖` are below 1. Those bound all later
//! powers, and can be far less than `‖a‖`, whose extra squarings would cost accuracy (Al-Mohy and Higham). The
//! polynomial is one in `a⁴`, with cubics for coefficients (Paterson and Stockmeyer), so all the work is products.

use super::batch::Batch;
use super::call::try_all;
use super::status::Unchecked;
use crate::array::{Array, ArrayLike, DynArray, DynArrayLike, Float};
use crate::backend::job::Fold;
use crate::base::{DType, Result};
use crate::graph::Term;
use crate::ir::UnaryOp;
use crate::runtime::{Remedy, Tensor};

/// The exponential of a square matrix. Waits for the device.
///
/// ```
/// # use ndkeel_core::{Array, Device, linalg};
/// # let device = Device::new(ndkeel_cpu::CpuBackend::new());
/// let shear = Array::<f64>::from_slice(&device, &[0.0, 3.0, 0.0, 0.0], &[2, 2])?;
/// assert_eq!(linalg::expm(&shear)?.to_vec()?, [1.0, 3.0, 0.0, 1.0]);
/// # Ok::<(), ndkeel_core::Error>(())
/// ```
///
/// # Errors
///
/// [The usual ones](super#failures), and `NonFinite` also if the result overflows.
pub fn expm<T: Float>(a: impl ArrayLike<T>) -> Result<Array<T>> {
    dynamic::expm(a).map(Array::typed)
}

pub mod dynamic {
    use super::*;

    /// The untyped [`expm`](super::expm).
    pub fn expm(a: impl DynArrayLike) -> Result<DynArray> {
        try_all(("expm", Remedy::MapBatch), [&*a.evaluated()?], |[a]| exponential(a))
    }
}

fn exponential(a: &Tensor) -> Result<Unchecked<Tensor>> {
    let (batch, n) = (Batch::of(a)?, a.square_size()?);
    if a.size() == 0 {
        return batch.all_ok(a.clone());
    }
    let a = batch.flatten(a)?;
    let norm = |x: &Tensor| x.map(|x| x.abs()).fold(Fold::Sum, &[1])?.lazy().fold(Fold::Max, &[1]);
    let power_above = |x: Term| (x.power_of_two_below() * 2.0).maximum(1.0);
    let each = |numbers: &Tensor| numbers.along(0, 3).term();

    // The first divisor only keeps the fourth power in range. It spreads NaN over a matrix without a finite norm.
    let largest = a.dtype().limits().max.sqrt().sqrt() / 8.0;
    let first = norm(&a)?.map(|norm| norm.is_finite().select(power_above(norm * largest.recip()), f64::NAN)).eval()?;
    let a = a.map(|a| a.map_parts(|part| part / each(&first))).eval()?;
    let square = a.matmul(&a)?;
    let (cube, fourth) = (square.matmul(&a)?, square.matmul(&square)?);
    let radius = (norm(&cube)?.term().log() * (1.0 / 3.0)).maximum(norm(&fourth)?.term().log() * 0.25).exp();
    let second = power_above(radius).eval(a.device(), first.shape())?;
    let halvings = |first: Term| (first.log2() + second.term().log2()).unary(UnaryOp::Round).cast(DType::I64);
    let squarings =
        first.map(|first| first.is_nan().select(Term::constant(DType::I64, 0.0), halvings(first))).eval()?;

    let (half, powers) = (second.map(|it| it.reciprocal()).eval()?, [a, square, cube, fourth]);
    for (earlier, power) in powers.iter().enumerate() {
        power.modify(|x| x.map_parts(|part| (0..=earlier).fold(part, |part, _| part * each(&half))))?;
    }
    let less_identity = taylor(&powers, n)?;
    drop(powers);
    batch.all_ok(batch.unflatten(&squared_often(less_identity, &squarings)?)?)?.fail_overflowed()
}

/// Squares each matrix of `rest + I` as often as its count says. The ones of the diagonal stay apart for as long as
/// `rest` is small there, since adding them would round away the slow modes of a stiff matrix.
fn squared_often(mut rest: Tensor, counts: &Tensor) -> Result<Tensor> {
    let dtype = rest.dtype();
    let mut ones = Tensor::filled(rest.device(), dtype.real(), &rest.shape()[..2], 1.0)?;
    for done in 0..counts.lazy().fold_all(Fold::Max)?.to_count()? {
        let kept = ones.map(|one| rest.diagonal().term().abs().less(0.5).select(one, 0.0)).eval()?;
        rest.diagonal().modify(|x| x + (ones.term() - kept.term()).cast(dtype))?;
        let (square, is_due) = (rest.matmul(&rest)?, counts.along(0, 3).term().greater(Term::count(done)));
        let crossed = rest.term().map_parts(|part| part * (kept.insert_axis(1).term() + kept.insert_axis(2).term()));
        square.modify(|square| is_due.select(square + crossed, rest.term()))?;
        (rest, ones) = (square, kept);
    }
    rest.diagonal().modify(|x| x + ones.term().cast(dtype)).map(|()| rest)
}

/// The series of `exp(a) - I` as far as rounding error, for matrices of order `n` whose later powers are below 1.
fn taylor([a, square, cube, fourth]: &[Tensor; 4], n: usize) -> Result<Tensor> {
    let (dtype, shape) = (a.dtype(), a.shape());
    let identity = Term::index_along(0, &[n, n]).equal(Term::index_along(1, &[n, n])).cast(dtype);
    let cubic = |block: u32, higher: Term| {
        let terms =
            [cube.term(), square.term(), a.term(), identity.clone()].into_iter().zip((4 * block..4 * block + 4).rev());
        terms.fold(higher, |sum, (power, degree)| {
            let weight = if degree == 0 { 0.0 } else { (1..=degree).map(f64::from).product::<f64>().recip() };
            sum + power.map_parts(|part| part * Term::parameter(dtype.real(), weight))
        })
    };
    // 1 / 12! is below the precision of `f32`, and 1 / 20! below that of `f64`.
    let last = if dtype.real() == DType::F64 { 4 } else { 2 };
    (0..last).rev().try_fold(cubic(last, Term::constant(dtype, 0.0)).eval(a.device(), shape)?, |higher, block| {
        let sum = higher.matmul(fourth)?;
        sum.modify(|higher| cubic(block, higher)).map(|()| sum)
    })
}
